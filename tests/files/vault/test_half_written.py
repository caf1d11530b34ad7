"""A file that is only partly on disk changes nothing."""

import os
import random

import pytest

from tests.driving import store
from tests.files.vault.pages import Pages

pytestmark = pytest.mark.slow_on_postgres

ANA = "Entities/Ana.md"


@pytest.fixture
def vault(home, tmp_path):
    with Pages(home, tmp_path / "Notes") as pages:
        store(pages.agent, "Rows at dawn.", kind="entity", title="Ana")
        store(pages.agent, "Ana drank café au lait.", about=["Ana"], valid_until="2020")
        store(pages.agent, "Ana drinks tea.", about=["Ana"])
        pages.agent.remember([{"text": "The office closes at six."}, {"text": "Lunch is at noon."}])
        store(pages.agent, "First.\n\n---\n\n日本語のメモ", kind="note", title="Plan")
        store(pages.agent, "Freeze it.", type="lesson", title="Clocks", fields={"context": "In CI."})
        pages.opened("guest", "agent", mode="inbox").remember([{"kind": "note", "title": "Idea", "text": "Ship it."}])
        pages.sync()
        yield pages


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["Entities", "Claims", "Notes", "Lessons", "_inbox"])
def test_a_page_cut_at_any_byte_changes_nothing(vault, folder):
    (page,) = (vault.folder / folder).iterdir()
    whole, position = page.read_bytes(), vault.position()
    if folder == "_inbox":  # on its way out, which would accept it
        page = page.rename(vault.folder / "Notes" / page.name)
    line_ends = [at + step for at, byte in enumerate(whole[:-1]) if byte == ord("\n") for step in (0, 1)]
    cuts = {0, 1, 3, *line_ends, *random.Random(folder).sample(range(len(whole) - 1), 30)}
    if folder == "_inbox":
        cuts = {cut for cut in cuts if whole.index(b"\n---\n") + 4 < cut < whole.index(b"Ship it.") + 8}

    for cut in sorted(cuts):
        for partial in (whole[:cut], whole[:cut].ljust(len(whole), b"\0")):
            page.write_bytes(partial)
            assert vault.sync()["problems"], partial
            assert (vault.position(), page.read_bytes()) == (position, partial)

    page.write_bytes(whole)
    assert "problems" not in vault.sync()
    assert vault.position() == position + (folder == "_inbox")


def test_an_edit_counts_once_its_page_is_whole(vault):
    edited = vault.read(ANA).replace("tea.", "mate.") + "- Ana rows daily.\n"
    for end in (edited.index("mate") + 2, edited.index("daily") + 2, len(edited)):
        vault.write(ANA, edited[:end])
        vault.sync()

    assert vault.claims()[:-2] == ["Ana drank café au lait.", "Ana drinks mate.", "Ana rows daily."]


def test_a_half_written_note_of_the_owners_changes_nothing(vault):
    note, whole = vault.root / "Alien.md", b'---\ndirector: "[[Scott]]"\n---\n' + b"In space.\n" * 2_000
    note.write_bytes(whole)
    vault.sync()
    position = vault.position()

    for partial in (b"", whole[:2], whole[:16], whole[:-20] + b"\0" * 20, b"\0" * len(whole), whole):
        note.write_bytes(partial)
        assert ("problems" in vault.sync()) == (partial != whole)
        assert vault.position() == position


def test_a_note_that_stays_empty_is_emptied(vault):
    note = vault.root / "Alien.md"
    note.write_text("In space.")
    vault.sync()
    note.write_text("")
    os.utime(note, (0, note.stat().st_mtime - 60))
    vault.sync()

    assert vault.owner.fetch("Alien")["text"] == "Alien"
