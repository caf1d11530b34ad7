"""What is said in a checkout keeps the state of its code, through every later change."""

import json
import shutil

import pytest

from erstwhile import Memory
from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.cli.options import owners_memory
from erstwhile.files.export.restore import restore
from erstwhile.files.export.save import save
from erstwhile.files.vault.sync import sync
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.sought import digests_in
from erstwhile.recall.state.code import statement_of
from erstwhile.system.settings import load_settings
from tests.app.erase.scanning import holding
from tests.driving import in_store, revise, store
from tests.files.vault.own_vault import OwnVault
from tests.repositories import GitRepository
from tests.writing.reviewing import accept, labels

PARSER = "def parse_timestamp(text):\n    day, hour = text.split('T')\n    return combine(day, hour)\n"
RENAMED = PARSER.replace("parse_timestamp", "read_time")
PARSED = "Timestamps are parsed by parse_timestamp() in parser.py"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    repository = GitRepository(tmp_path / "shop")
    repository.commit({"parser.py": PARSER}, when="2025-01-01")
    monkeypatch.chdir(repository.root)
    return repository


@pytest.fixture
def agent(shop):
    with Memory(actor="claude") as opened:
        yield opened


@pytest.fixture
def ana(shop):
    with owners_memory(actor="ana") as opened:
        yield opened


def statement(memory, id, known_at=""):
    with memory.session.space().view(known_at) as view:
        return statement_of(view, view.find(id) or view.passage(id))


def commit_of(memory, id, known_at=""):
    return statement(memory, id, known_at).state.commit


def head(repository):
    return repository.git("rev-parse", "HEAD")


@pytest.mark.slow_on_postgres
def test_a_claim_is_anchored_anew_by_whatever_vouches_for_it_and_undo_takes_that_back(agent, shop):
    first = head(shop)
    said = store(agent, PARSED)
    assert (commit_of(agent, said["id"]), statement(agent, said["id"]).state.branch) == (first, "main")
    shop.commit()
    revise(agent, said["id"], "weaken")
    revise(agent, said["id"], "amend", tags=["time"])
    assert commit_of(agent, said["id"]) == first

    for vouch in (
        lambda: revise(agent, said["id"], "confirm"),
        lambda: store(agent, PARSED),
        lambda: revise(agent, said["id"], "correct", text=f"{PARSED}, in UTC"),
    ):
        later = shop.commit()
        change = vouch()["change"]
        assert commit_of(agent, said["id"]) == later
        assert commit_of(agent, said["id"], known_at=said["change"]) == first
        revise(agent, change, "undo")
        assert commit_of(agent, said["id"]) == first


@pytest.mark.sqlite
def test_confirming_clears_the_label_until_the_code_changes_again(agent, shop):
    id = store(agent, PARSED, evidence=[{"path": "parser.py", "commit": head(shop)}])["id"]
    shop.commit({"parser.py": RENAMED})
    assert "code_changed" in labels(agent, id)

    revise(agent, id, "confirm")
    assert "code_changed" not in labels(agent, id)

    shop.commit({"parser.py": None})
    assert "code_changed" in labels(agent, id)


@pytest.mark.sqlite
def test_other_words_for_the_same_thing_do_not_vouch_for_a_claims_own(agent, shop):
    first = head(shop)
    old = store(agent, PARSED)["id"]
    later = shop.commit({"parser.py": RENAMED})
    new = store(agent, "read_time() parses timestamps")["id"]
    revise(agent, old, "merge", others=[new])
    assert commit_of(agent, old) == first

    revise(agent, old, "unmerge")
    assert commit_of(agent, new) == later


@pytest.mark.sqlite
def test_an_agent_does_not_vouch_for_what_is_the_owners(agent, ana, shop):
    first = head(shop)
    id = store(ana, PARSED)["id"]
    shop.commit()
    revise(agent, id, "confirm")
    assert commit_of(ana, id) == first


@pytest.mark.sqlite
def test_history_and_other_projects_are_not_anchored_here(agent):
    assert statement(agent, store(agent, PARSED, project="blog")["id"]).state == CodeState()
    assert statement(agent, store(agent, "We profiled parse_timestamp()", type="event")["id"]) is None
    assert statement(agent, store(agent, PARSED, valid_from="2020", valid_until="2021")["id"]) is None
    with Memory(actor="claude", project="blog") as elsewhere:
        assert statement(elsewhere, store(elsewhere, "Feeds use parse_timestamp()")["id"]).state == CodeState()


def test_a_proposal_keeps_the_state_in_which_it_was_made(ana, shop):
    first = head(shop)
    with Memory(actor="intern", mode="inbox") as intern:
        proposal = intern.remember([{"text": PARSED}])["proposal"]
    shop.commit({"parser.py": RENAMED})

    (memory,) = accept(ana, proposal)["memories"]
    assert commit_of(ana, memory["id"]) == first


@pytest.mark.sqlite
def test_a_notes_untouched_section_stays_anchored_where_it_was_written(agent, shop):
    first = head(shop)
    text = f"# Parsing\n\n{PARSED}.\n\n# Zones\n\nAll are local."
    id = store(agent, text, kind="note", title="Time")["id"]
    later = shop.commit({"parser.py": RENAMED})
    revise(agent, id, "correct", text=text.replace("local", "UTC"))

    with agent.session.space().view() as view:
        assert [statement_of(view, passage).state.commit for passage in view.passages(id)] == [first, later]
    assert commit_of(agent, id) == later


@pytest.mark.sqlite
def test_a_vault_in_the_repository_anchors_each_revision(shop, home):
    with OwnVault(shop.root / "notes", home) as vault:
        for text in (PARSED, f"{PARSED}, in UTC"):
            commit = shop.commit()
            vault.write("Time.md", text)
            sync(vault.memory.session.space(), load_settings(), vault.memory.session.author)
            assert commit_of(vault.memory, vault.note("Time.md")["id"]) == commit


@pytest.mark.sqlite
def test_only_what_is_ingested_as_said_now_gets_the_checkouts_state(agent, shop):
    messages = [{"speaker": "user", "text": PARSED, "at": "2025-02-01"}, {"speaker": "user", "text": "See parser.py"}]
    earlier, now = (passage["id"] for passage in agent.ingest(messages=messages)["passages"])
    assert (commit_of(agent, earlier), commit_of(agent, now)) == ("", head(shop))

    cited = store(agent, "parse_timestamp() reads times", evidence=[{"passage": earlier}])["id"]
    assert (commit_of(agent, cited), statement(agent, cited).said_at) == ("", statement(agent, earlier).said_at)


@pytest.mark.sqlite
def test_each_memory_keeps_only_its_own_uncommitted_names(agent, shop):
    shop.write({"zones.py": "def guess_zone():\n    pass\n\n\ndef quokka_offset():\n    pass\n"})
    texts = ["guess_zone() picks the zone", "quokka_offset() shifts it"]
    stored = agent.remember([{"text": text} for text in texts])["memories"]

    for text, memory in zip(texts, stored, strict=True):
        digests = set(statement(agent, memory["id"]).state.uncommitted)
        assert digests and digests <= digests_in(text)


@pytest.mark.sqlite
def test_a_damaged_repository_fails_no_write(agent, shop):
    shutil.rmtree(shop.root / ".git/objects")
    (shop.root / ".git/index").write_text("nonsense")
    id = store(agent, PARSED)["id"]
    assert revise(agent, id, "confirm")["change"]


def test_what_was_stored_without_a_state_is_anchored_by_its_last_wording(agent):
    id = store(agent, "Times are parsed somewhere")["id"]
    said_at = statement(agent, id).said_at
    change = revise(agent, id, "correct", text=PARSED)["change"]
    for table in ("records", "assertions"):
        in_store(f"UPDATE {table} SET code = ''")

    ((corrected_at,),) = in_store("SELECT at FROM changes WHERE id = ?", change)
    assert (statement(agent, id).said_at, commit_of(agent, id)) == (corrected_at, "")
    revise(agent, change, "undo")
    assert statement(agent, id).said_at == said_at


@pytest.mark.slow_on_postgres
def test_an_export_keeps_every_state(agent, shop, tmp_path):
    shop.write({"parser.py": RENAMED})
    claim = store(agent, "Times are parsed somewhere")["id"]
    revise(agent, claim, "correct", text="read_time() and parse_timestamp() parse times")
    passage = agent.ingest(text="read_time() parses times")["passages"][0]["id"]
    with Memory(actor="intern", mode="inbox") as intern:
        intern.remember([{"text": PARSED}])
    save(agent.session.space(), "jsonl", tmp_path / "one.jsonl", overwrite=False)

    with owners_memory("copy") as copy:
        restore(copy.session.space(), tmp_path / "one.jsonl")
        save(copy.session.space(), "jsonl", tmp_path / "two.jsonl", overwrite=False)
        for id in (claim, passage):
            assert statement(copy, id) == statement(agent, id)
            assert statement(copy, id).state.uncommitted
    lines = (tmp_path / "two.jsonl").read_text().splitlines()
    assert lines == (tmp_path / "one.jsonl").read_text().splitlines()
    stamped = {kind for line in lines[1:] for kind, row in json.loads(line).items() if "code" in row}
    assert stamped == {"record", "passage", "assertion", "proposal"}


@pytest.mark.sqlite
def test_erasing_a_word_takes_it_from_branches_and_from_the_digests_of_evidence(ana, shop, home):
    shop.git("switch", "--create", "fix/zanzibar")
    shop.write({"zanzibar.py": "OFFSET = 3\n"})
    id = store(ana, PARSED, evidence=[{"path": "zanzibar.py"}])["id"]
    ana.ingest(text="See parser.py")
    with Memory(actor="intern", mode="inbox") as intern:
        intern.remember([{"text": "parser.py is slow"}])
    assert statement(ana, id).state.uncommitted

    Erasure(ana.session, Request(matching="zanzibar")).run()

    state = statement(ana, id).state
    assert (state.commit, state.branch, state.uncommitted) == (head(shop), "", ())
    assert holding(home, "zanzibar") == []
