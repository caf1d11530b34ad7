"""A copy of a note's earlier revision never passes for a current note."""

import pytest

from tests.driving import revise
from tests.files.vault.own_vault import OwnVault

OLD, NEW = "The office is on the third floor.\n", "The office is on the fifth floor.\n"


@pytest.fixture
def vault(home, tmp_path):
    with OwnVault(tmp_path / "Notes", home) as own:
        own.write("office.md", OLD)
        own.sync()
        yield own


def titles(vault):
    return sorted(hit["title"] for hit in vault.memory.search(kinds=["note"])["results"])


def test_copies_under_any_name_are_reported_until_they_are_edited(vault):
    vault.write("office.md", NEW)
    vault.sync()
    copies = ["office 2.md", "office (1).md", "office-LAPTOP.md", "Kopie von office.md", "old/Büro.md"]
    for path in copies:
        vault.write(path, OLD)
    vault.write("office 3.md", "The annex has no lift.\n")

    for _ in range(2):
        assert [problem["path"] for problem in vault.sync()["problems"]] == sorted(copies)
    assert titles(vault) == ["office", "office 3"]

    vault.write("office 2.md", OLD + "That is the second office.\n")
    vault.sync()
    assert titles(vault) == ["office", "office 2", "office 3"]


def test_a_duplicate_is_a_copy_once_the_original_moves_on_and_a_note_once_that_is_gone(vault):
    vault.write("office 2.md", OLD)
    assert "problems" not in vault.sync()
    vault.write("office.md", "We work from home.\n")
    vault.sync()
    assert titles(vault) == ["office"]

    (vault.root / "office.md").unlink()
    assert "problems" not in vault.sync()
    assert titles(vault) == ["office 2"]


@pytest.mark.parametrize("syncs_between", [False, True])
def test_the_old_file_is_renamed_and_the_new_one_takes_its_place(vault, syncs_between):
    (vault.root / "office.md").rename(vault.root / "office-LAPTOP.md")
    if syncs_between:
        vault.sync()
    vault.write("office.md", NEW)
    vault.sync()

    assert titles(vault) == ["office"]


def test_a_conflict_copy_is_known_in_other_languages(vault):
    for label in ("In Konflikt stehende Kopie von Ana", "copie en conflit de Ana", "Ana の競合コピー"):
        vault.write(f"office ({label} 2026-03-01).md", "An edit that only this copy has.\n")
    vault.write("Peace (conflict resolution).md", "Talk first.\n")

    assert len(vault.sync()["problems"]) == 3
    assert titles(vault) == ["Peace (conflict resolution)", "office"]


def test_templates_and_text_that_was_moved_out_stay_notes(vault):
    vault.write("annex/office.md", OLD)
    vault.write("Journal.md", "Sailed to Faro in May.\n")
    vault.write("Inbox.md", "Pack the tent and the stove.\n")
    vault.sync()
    vault.write("office.md", NEW)
    vault.write("Journal 2025.md", "Sailed to Faro in May.\n")
    vault.write("Trip.md", "Pack the tent and the stove.\n")
    for path in ("Journal.md", "Inbox.md"):
        vault.write(path, "Nothing yet.\n")

    assert "problems" not in vault.sync()
    assert len(titles(vault)) == 6


def test_a_copy_makes_no_claims_and_the_owner_can_restore_it(vault):
    for path, city in [("office.md", "Lisbon"), ("office.md", "Porto"), ("office 2.md", "Lisbon")]:
        vault.write(path, f'---\ncity: "[[{city}]]"\n---\nOur office.\n')
        vault.sync()
    assert vault.claims() == ["office, city: Porto"]

    revise(vault.memory, vault.memory.fetch("office 2")["id"], "restore")
    vault.write("Other.md", "Anything.\n")
    assert "problems" not in vault.sync()
    assert titles(vault) == ["Other", "office", "office 2"]
