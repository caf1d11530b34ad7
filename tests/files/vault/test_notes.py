import os
import re
import shutil

import pytest

from erstwhile.model.errors import NotFound, Refused
from tests.app.erase.scanning import holding
from tests.driving import DATA, needs_data, revise, run, store
from tests.files.vault.own_vault import OwnVault

PLAN = "# Plan\n\n## Budget\n\nThe kiln costs nine hundred euros.\n\n## Dates\n\nThe first firing is in May.\n"


@pytest.fixture
def vault(tmp_path, home):
    with OwnVault(tmp_path / "Notes", home) as opened:
        yield opened


def test_a_note_is_indexed_by_heading_with_its_properties_tags_and_aliases(vault):
    header = "---\nstage: draft\ntags: [pottery]\naliases:\n  - Kiln plan\n---\n"
    vault.write("Projects/Plan.md", "\ufeff" + header + PLAN + "\n#studio/kiln #2024 `#no`\n\n```\n#neither\n```\n")

    assert vault.sync()["notes"] == {"added": 1}
    note = vault.memory.fetch("Kiln plan")
    assert (note["title"], note["tags"], note["fields"]["stage"]) == ("Plan", ["pottery", "studio/kiln"], "draft")
    assert "Budget" in vault.memory.search("kiln costs euros")["results"][0]["locator"]


@needs_data
def test_a_real_vault_is_read_and_not_one_byte_changes(vault):
    shutil.copytree(DATA / "samples" / "obsidian", vault.root, dirs_exist_ok=True)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in vault.root.rglob("*.md")}

    assert vault.sync()["notes"] == {"added": 6}
    revise(vault.memory, "Kevin Kelly", "archive")
    vault.sync()

    assert "Blade Runner, director: Ridley Scott" in vault.claims()
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in vault.root.rglob("*.md")} == before


@pytest.mark.parametrize(
    ("link", "leads_to"),
    [
        ("[[plan]]", "Work/Plan.md"),
        ("[[Home/Plan#Budget|the plan]]", "Home/Plan.md"),
        ("![[Home/Plan.md#^block]]", "Home/Plan.md"),
        ("| [[Home/Plan\\|plan]] |", "Home/Plan.md"),
        ("[it](../Home/Old%20plan.md)", "Home/Old plan.md"),
        ("- a\n    - [[Old plan]]", "Home/Old plan.md"),
        ("`[[Plan]]`", None),
        ("```\n[[Plan]]\n```", None),
        ("[it](https://example.org/Plan)", None),
        ("[[#Plan]]", None),
    ],
)
def test_a_link_leads_where_it_does_in_obsidian(vault, link, leads_to):
    for path in ("Home/Plan.md", "Work/Plan.md", "Home/Old plan.md"):
        vault.write(path, path)
    vault.write("Work/Index.md", link)
    vault.sync()

    assert vault.links("Work/Index.md") == ([leads_to] if leads_to else [])


def test_links_find_a_note_that_appears_later(vault):
    vault.write("Film.md", '---\ndirector: "[[Ridley]]"\n---\nSee [[Review]].')
    vault.sync()
    vault.write("People/Ridley.md", "He directs.")
    vault.write("Review.md", "Good.")
    vault.sync()

    assert vault.links("Film.md") == ["People/Ridley.md", "Review.md"]
    assert vault.claims() == ["Film, director: Ridley"]
    assert vault.memory.fetch("Ridley")["text"] == "He directs."


def test_a_link_in_a_property_is_a_claim_until_it_is_removed(vault):
    vault.write("Film.md", '---\ncast: ["[[Ford]]", "[[Young]]", "[[Hauer]]"]\n---\nA film.')
    vault.sync()
    (wrong,) = [hit for hit in vault.memory.search(kinds=["claim"])["results"] if "Hauer" in hit["text"]]
    revise(vault.memory, wrong["id"], "retract")
    vault.write("Film.md", '---\ncast: ["[[Ford]]", "[[Hauer]]"]\n---\nA film.')
    vault.sync()

    assert vault.claims() == ["Film, cast: Ford"]


def test_an_edit_makes_a_revision_and_a_touch_does_not(vault):
    vault.write("Plan.md", PLAN)
    vault.sync()
    first = vault.note("Plan.md")
    os.utime(vault.root / "Plan.md", (1e9, 1e9))
    assert "notes" not in vault.sync()
    vault.write("Plan.md", PLAN.replace("May", "June"))

    assert vault.sync()["notes"] == {"updated": 1}
    assert vault.note("Plan.md")["citation"] == f"{first['id']}@2"
    assert "May" in vault.memory.fetch(first["citation"])["text"]


@pytest.mark.parametrize("how", ["renamed", "written anew", "renamed and edited"])
def test_a_rename_keeps_id_and_inbound_links(vault, how):
    vault.write("inbox/plan.md", PLAN)
    vault.write("Index.md", "See [[inbox/plan]].")
    vault.sync()
    id = vault.note("inbox/plan.md")["id"]
    if how == "written anew":
        vault.write("Kiln.md", PLAN)
        (vault.root / "inbox/plan.md").unlink()
    else:
        (vault.root / "inbox/plan.md").rename(vault.root / "Kiln.md")
        if "edited" in how:
            vault.write("Kiln.md", PLAN + "More.\n")

    assert vault.sync()["notes"] == {"moved": 1}
    vault.write("Index.md", "Do see [[inbox/plan]].")
    vault.sync()
    assert vault.note("Kiln.md")["id"] == id
    assert vault.links("Index.md") == ["Kiln.md"]


def test_a_note_keeps_its_id_when_a_new_file_takes_its_old_name(vault):
    vault.write("Today.md", PLAN)
    vault.sync()
    id = vault.note("Today.md")["id"]
    (vault.root / "Today.md").rename(vault.root / "Yesterday.md")
    vault.write("Today.md", "A new day.")

    assert vault.sync()["notes"] == {"moved": 1, "added": 1}
    assert vault.note("Yesterday.md")["id"] == id


def test_neither_a_copy_nor_a_new_file_on_a_freed_inode_is_a_move(vault):
    vault.write("Plan.md", PLAN)
    vault.write("Old.md", "Something that has had its day by now.")
    vault.sync()
    (vault.root / "Old.md").unlink()
    vault.write("Other.md", "Wholly different words fill this page.")
    vault.write("Copy.md", PLAN)

    assert vault.sync()["notes"] == {"added": 2, "archived": 1}


def test_a_deleted_file_archives_its_note_and_its_return_restores_it(vault):
    vault.write("Plan.md", PLAN)
    vault.write("Other.md", "Other.")
    vault.sync()
    id = vault.note("Plan.md")["id"]
    (vault.root / "Plan.md").unlink()
    vault.sync()
    assert vault.memory.fetch(id)["status"] == "archived"
    vault.write("Plan.md", PLAN)

    assert vault.sync()["notes"] == {"restored": 1}
    assert vault.memory.fetch(id)["status"] == "current"


@pytest.mark.parametrize(("action", "status"), [("archive", "archived"), ("end", "past")])
def test_a_file_does_not_revive_what_the_owner_put_away(vault, action, status):
    vault.write("Plan.md", PLAN)
    vault.sync()
    id = revise(vault.memory, "Plan", action)["id"]
    vault.write("Plan.md", PLAN + "More.")
    vault.sync()

    assert vault.memory.fetch(id)["status"] == status


def test_only_the_file_corrects_a_note_and_an_agent_may_only_propose(vault, memory):
    vault.write("Plan.md", PLAN)
    vault.sync()

    with pytest.raises(Refused, match="Edit that file"):
        revise(vault.memory, "Plan", "correct", text="Other.")
    assert revise(memory, "Plan", "archive")["outcome"] == "proposed"
    assert store(memory, "Another plan.", kind="note", title="Second plan")["outcome"] == "created"


def test_rules_dot_folders_and_links_leave_files_out(vault, tmp_path):
    vault.configure(f'ignore = ["Templates/"]\n[[routes]]\nfolder = "{vault.root.as_posix()}/Diary"\nspace = "ignore"')
    vault.write(".gitignore", "target/\n")
    vault.write(".obsidian/app.json", '{"userIgnoreFilters": ["Attic/"]}')
    for path in (".trash/a", "target/a", "Templates/a", "Diary/a", "Attic/a", "../Outside/a", "Kept", "Later"):
        vault.write(f"{path}.md", PLAN)
    (vault.root / "folder").symlink_to(tmp_path / "Outside")
    (vault.root / "file.md").symlink_to(tmp_path / "Outside/a.md")

    assert vault.sync()["notes"] == {"added": 2}
    vault.write(".gitignore", "target/\nLater.md\n")
    assert vault.sync()["notes"] == {"archived": 1}


def test_a_folder_can_be_marked_untrusted_afterwards(vault):
    vault.write("Clippings/Page.md", PLAN)
    vault.write("Mine.md", PLAN)
    vault.sync()
    vault.configure('untrusted = ["Clippings"]')
    vault.sync()

    assert vault.note("Clippings/Page.md")["labels"] == ["untrusted"]
    assert vault.note("Mine.md")["text"] == PLAN and "labels" not in vault.note("Mine.md")


def test_secrets_are_redacted(vault):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
    vault.write("Keys.md", f"---\nkey: {token}\n---\nUse {token} to push.")
    vault.sync()

    note = vault.note("Keys.md")
    assert token not in str(note)
    assert re.fullmatch(r"Use \[redacted: [^]]+\] to push\.", note["text"].strip())
    assert note["fields"]["key"].startswith("[redacted: ")


def test_odd_files_are_reported_and_stop_nothing(vault):
    vault.write("Plan.md", PLAN)
    vault.sync()
    vault.write("Plan.md", "<<<<<<< HEAD\nMay\n=======\nJune\n>>>>>>> other\n")
    vault.write("Plan (Ana's conflicted copy 2025-01-01).md", PLAN)
    (vault.root / "binary.md").write_bytes(bytes(range(256)) * 9)
    for name, text in {"🦊": "Fox.", "[": "---\n: [\n---\nBad.", "Empty": "", "Git": "```\n<<<<<<< a\n```"}.items():
        vault.write(f"{name}.md", text)
    reply = vault.sync()

    assert reply["notes"] == {"added": 4}
    assert [problem["path"][:6] for problem in reply["problems"]] == ["Plan (", "Plan.m", "binary"]
    assert vault.note("Plan.md")["text"] == PLAN


def test_erased_text_does_not_come_back(vault):
    vault.write("Diagnosis.md", PLAN)
    vault.sync()
    erased = run("erase", vault.note("Diagnosis.md")["id"], "--yes", "--json")
    vault.write("Diagnosis.md", PLAN + "\n")
    vault.write("Copy.md", PLAN + "\n## New\n\nThis part is new.\n")
    vault.sync()

    assert "Diagnosis.md" in erased.stdout
    assert vault.note("Copy.md")["text"].strip() == "## New\n\nThis part is new."
    with pytest.raises(NotFound):
        vault.memory.fetch("Diagnosis")
    assert holding(vault.home / "spaces", "Diagnosis") == []
