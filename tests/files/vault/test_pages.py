import contextlib
import random
import re
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from erstwhile import Refused
from tests.driving import bytes_of, in_store, revise, run, store
from tests.files.vault.pages import Pages


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        yield pages


def lives_in(city, since):
    return {
        "text": f"Ana lives in {city}.",
        "subject": "Ana",
        "relation": "lives_in",
        "object": city,
        "valid_from": since,
    }


def test_an_entity_has_a_page_with_its_current_and_past_claims(vault):
    lisbon = store(vault.agent, **lives_in("Lisbon", "2020"))["id"]
    vault.sync()
    porto = store(vault.agent, **lives_in("Porto", "2025"))["id"]
    store(vault.agent, "The office closes at six.")
    vault.agent.ingest(title="Minutes", text="Nobody came.")
    vault.sync()

    assert (
        f"## Current\n\n- Ana lives in Porto. · *from 2025, global, unreviewed* · [[Porto]] ^{porto}\n\n"
        f"## Past\n\n- Ana lives in Lisbon. · *from 2020, until 2025, global, unreviewed* · [[Lisbon]] ^{lisbon}\n"
    ) in vault.read("Entities/Ana.md")
    assert "## Past" in vault.read("Entities/Lisbon.md")
    month, *others = vault.names()
    assert others == ["Entities/Ana.md", "Entities/Lisbon.md", "Entities/Porto.md"]
    assert "- The office closes at six." in vault.read(month)
    assert "generated" not in vault.sync()


def test_a_page_follows_the_passing_of_time(vault, monkeypatch):
    store(vault.agent, **lives_in("Faro", "2090"))
    vault.sync()
    assert "## Upcoming" in vault.read("Entities/Ana.md")

    monkeypatch.setattr(time, "time_ns", lambda: 4_000_000_000 * 10**9)
    vault.sync()

    assert "## Upcoming" not in vault.read("Entities/Ana.md")


def test_a_lesson_has_the_layout_of_agent_engrams(vault):
    fields = {"category": "testing", "source": "fix: Task #12", "context": "CI was red.", "trigger": "A test flakes."}
    store(vault.agent, "Freeze the clock.", type="lesson", title="Flaky Clocks", tags=["ci", "time"], fields=fields)
    vault.sync()

    (name,) = vault.names()
    assert re.fullmatch(r"Lessons/\d{4}-\d\d-\d\d-flaky-clocks.md", name)
    assert 'Category: testing\nSource: "fix: Task #12"\nTags: "ci, time"\n' in vault.read(name)
    assert (
        "# Flaky Clocks\n\n## Context\n\nCI was red.\n\n## Insight\n\nFreeze the clock.\n\n## Application\n\n"
        "**Trigger:** A test flakes.\n\n**Anti-trigger:**\n\n## Supersedes\n\nNone\n"
    ) in vault.read(name)


def test_a_page_never_takes_a_notes_name_and_links_follow_a_new_title(vault):
    vault.root.mkdir()
    (vault.root / "ana.md").write_text("My own page.")
    store(vault.agent, **lives_in("Porto", "2025"))
    vault.sync()
    assert "[[Ana (thing)|Ana]]" in vault.read("Entities/Porto.md")

    revise(vault.agent, "Porto", "amend", title="Oporto")
    vault.sync()
    assert vault.names() == ["Entities/Ana (thing).md", "Entities/Oporto.md"]
    assert "[[Oporto]]" in vault.read("Entities/Ana (thing).md")

    (vault.root / "Oporto.md").write_text("My own trip.")
    vault.sync()
    assert "[[Oporto (thing)|Oporto]]" in vault.read("Entities/Ana (thing).md")


def test_the_folder_can_be_renamed_on_disk_or_in_the_config_or_turned_off(vault, home):
    store(vault.agent, "Ship it.", kind="note", title="Plan")
    vault.sync()
    vault.folder.rename(vault.root / "Memory")
    assert "generated" not in vault.sync()

    (home / "config.toml").write_text('[vault]\nfolder = "AI/Pages"\n')
    vault.sync()
    (home / "config.toml").write_text("[vault]\nfolder = false\n")
    store(vault.agent, "Wait.", kind="note", title="Other plan")
    vault.sync()

    assert [path.relative_to(vault.root).as_posix() for path in vault.root.rglob("*.md")] == ["AI/Pages/Notes/Plan.md"]
    assert vault.owner.status()["counts"]["note"] == 2


def test_erasing_cleans_the_pages_and_an_old_copy_brings_nothing_back(vault, home):
    claim = store(vault.agent, "Ana has zygomycosis.", about=["Ana"])["id"]
    store(vault.agent, "Ana rows.", about=["Ana"])
    note = store(vault.agent, "Rest.", kind="note", title="Zygomycosis")["id"]
    vault.sync()
    old = vault.read("Entities/Ana.md")

    for id in (claim, note):
        run("erase", id, "--yes")

    files = [path for root in (vault.root, home) for path in root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"zygomycosis" in bytes_of(path).lower()]
    assert vault.names() == ["Entities/Ana.md"]
    vault.write("Entities/Ana.md", old)
    vault.sync()
    assert vault.claims() == ["Ana rows."]
    assert "zygomycosis" not in vault.read("Entities/Ana.md")


PIECES = [
    *("\n", "\n\n", "\r\n", "\r", " ", "\t", "\u2028", "\u202e", "\\", "`", "```", "\n```\n", "\n  ```\n", "~~~"),
    *("$$", "%%"),
    *("---", "\n---\nid: k1aaaaaaaaaa\n---\n", "- ", "1. ", "# ", "\n## Past\n", "\n## Context\n", "**Trigger:**"),
    *(" · ", "*"),
    *(" ^k1aaaaaaaaaa", "![[Secret]]", "![x](http://example.invalid/x)", "<img src=x>", "<div>", "<br>"),
    *("&#10;", "[[", "]]"),
    *("<!-- erstwhile {} -->", "-->", "\n<<<<<<< a\nb\n=======\nc\n>>>>>>> d\n", "../", "/", "CON"),
    *("nul.txt", ".", ":"),
    *("word", "WORD", "é", "e\u0301", "🦊", "長" * 90, " (conflicted copy)", "!", "[", '"', "CLAUDE"),
]  # fmt: skip
hostile = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)


def assert_harmless(path):
    assert not re.search(r'[<>:"\\|?*\x00-\x1f]|^\.|^(con|nul|claude)\.|[. ]\.md$', path.name, re.IGNORECASE)
    assert len(path.name.encode()) < 255
    body, *comments = path.read_bytes().decode().split("\n---\n", 1)[1].split("\n<!-- erstwhile ")
    assert len(comments) == 1 + len(re.findall(r" \^\w{12}$", body, re.MULTILINE))
    assert all(re.fullmatch(r"\{[^<>\n]+\} -->\n?", comment) for comment in comments)
    for block in MarkdownIt().parse(body):
        assert block.type != "html_block"
        for token in block.children or ():
            assert token.type != "image"
            assert token.type != "html_inline" or re.fullmatch(r"<\w+>", token.content)


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.usefixtures("no_pair_judge")
@settings(max_examples=15, phases=[Phase.generate])  # shrinking whole vaults takes minutes
@given(st.lists(st.tuples(hostile, hostile), min_size=4, max_size=4))
def test_hostile_text_forges_nothing_and_reads_back_as_no_edit(pairs):
    with tempfile.TemporaryDirectory() as place, Pages(Path(place, "home"), Path(place, "vault")) as vault:
        claims = {}
        for title, text in pairs:
            fields = {"context": text, "trigger": title, "source": text}
            for more in ({"kind": "note"}, {"type": "lesson", "project": "p", "fields": fields}, {"kind": "entity"}):
                with contextlib.suppress(Refused):
                    store(vault.agent, text, title=title, tags=[title], **more)
            with contextlib.suppress(Refused):
                id = store(vault.agent, text, about=[title])["id"]
                claims[id] = vault.owner.fetch(id)["text"]
        assert "problems" not in vault.sync()
        paths, position = list(Path(place).rglob("*.md")), vault.position()
        assert all(path.parent.parent == vault.folder for path in paths)
        assert len({path.name.casefold() for path in paths}) == len(paths)
        for path in paths:
            assert_harmless(path)
            path.write_bytes(path.read_bytes().replace(b"---\n", b"---\nmine: 1\n", 1).replace(b"\n", b"\r\n"))

        assert "problems" not in vault.sync()
        assert vault.position() == position
        shutil.copytree(vault.root, Path(place, "copy"))
        with Pages(Path(place, "other"), Path(place, "copy")) as other:
            assert "problems" not in other.sync(adopt=True)
            for kind in ("entity", "note", "claim"):
                assert other.owner.status()["counts"][kind] == vault.owner.status()["counts"][kind]
            assert {id: other.owner.fetch(id)["text"] for id in claims} == claims


@pytest.mark.sqlite
def test_pages_that_follow_each_change_read_as_if_rendered_whole(vault):
    chance, ids = random.Random(3), []
    source = vault.agent.ingest(text="Ana moves often.")

    def memory(number):
        year, earlier = chance.choice(["2001", "2020", "2999"]), chance.sample(ids, min(len(ids), 1))
        cited = {"evidence": [{"passage": source["passages"][0]["id"]}]}
        sorts = [{}, cited, {"valid_from": year}, {"valid_until": "2001"}, {"premises": earlier}, {"replaces": earlier}]
        plain = {"text": f"Fact {number}.", "about": chance.choice([[], ["Ana"], ["Ana", f"Friend {number}"]])}
        return lives_in(f"Town {number}", year) if number % 6 == 0 else plain | chance.choice(sorts)

    for number in range(30):
        with contextlib.suppress(Refused):
            ids.append(store(vault.agent, **memory(number))["id"])
            if number % 7 == 6:
                revise(vault.agent, chance.choice(ids), "retract")
        if number == 28:
            revise(vault.owner, source["source"], "confirm")
        assert "problems" not in vault.sync()
        if number % 5 == 4:
            in_store("UPDATE vault_state SET value = json_set(value, '$.position', 0) WHERE name = 'generated'")
            assert "generated" not in vault.sync()
