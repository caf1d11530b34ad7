"""What was erased doesn't come back with the next import."""

import json

import pytest

from erstwhile import Memory
from erstwhile.model.errors import Refused
from tests.app.erase.scanning import holding
from tests.driving import run, run_json, texts

SKIPPED = "erased messages and sections"


def imported(path, *more):
    return run_json("import", path, "--no-embed", *more)


def transcript(path, *said):
    lines = (
        {"parentUuid": None, "type": "user", "uuid": f"u{n}", "sessionId": "s1", "message": {"content": text}}
        for n, text in enumerate(said)
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_transcript_that_has_grown_brings_only_its_new_messages(home, memory, erase, tmp_path):
    said = ["My diagnosis is Quokkitis", "Now fix the parser"]
    imported(path := transcript(tmp_path / "s1.jsonl", *said))
    assert erase(matching="quokkitis")["your_files"] == [str(path)]

    again = imported(transcript(path, *said, "Then ship it"))

    assert (again["passages"], again["skipped"][SKIPPED]) == (1, 1)
    assert holding(home, "Quokkitis") == []

    erase(sources=[str(path)])
    assert imported(transcript(path, *said, "Then ship it", "And rest"))["passages"] == 0
    assert texts(memory.search()) == []


def test_a_passage_stays_out_of_a_file_that_was_moved_edited_and_saved_anew(home, memory, erase, tmp_path):
    lines = [f"Paragraph {n} tells of the harbour and of the boats that lie in it all winter. " * 3 for n in range(20)]
    lines[9] += "The Quokkitis came in March."
    (tmp_path / "a.txt").write_text("\n\n".join(lines))
    imported(tmp_path / "a.txt")
    assert erase(matching="quokkitis")["counts"] == {"passage": 1}
    (tmp_path / "b.txt").write_bytes("\r\n\r\n".join(["A new opening that moves every cut. " * 12, *lines]).encode())

    again = imported(tmp_path / "b.txt")

    assert again["skipped"][SKIPPED] == 1
    assert holding(home, "Quokkitis") == []
    assert "Paragraph 19" in memory.fetch("b")["text"]


def test_an_erased_source_stays_out_of_the_space_that_an_export_makes(home, erase, tmp_path):
    (note := tmp_path / "note.md").write_text("# Quokkitis\nIt itches.\n\n## Cure\nRest.\n")
    imported(note)
    erase("Quokkitis")
    run("export", tmp_path / "out.jsonl")
    run("import", tmp_path / "out.jsonl", "--space", "copy", "--no-embed")

    again = imported(note.rename(tmp_path / "moved.md"), "--space", "copy")

    assert (again["sources"], again["skipped"][SKIPPED]) == (0, 2)
    assert holding(home, "Quokkitis") == []


def test_ingest_skips_an_erased_message_but_not_the_same_short_words_elsewhere(home, memory, erase):
    said = [{"id": "1", "speaker": "Ana", "text": "I have Quokkitis"}, {"id": "2", "speaker": "Bo", "text": "Oh no"}]
    erase(memory.ingest(messages=said)["source"])

    again = memory.ingest(title="Again", messages=[*said, {"id": "7", "speaker": "Bo", "text": "Oh no"}])

    assert (again["skipped"], [passage["locator"] for passage in again["passages"]]) == (2, ["7"])
    with Memory(actor="guest", mode="inbox") as guest, pytest.raises(Refused, match="has erased"):
        guest.ingest(messages=[*said, {"id": "8", "speaker": "Bo", "text": "Get well"}])
    assert holding(home, "Quokkitis") == []


@pytest.mark.slow
def test_a_note_that_held_the_text_comes_back_without_it(home, memory, erase):
    note = home / "vault" / "Visit.md"
    note.parent.mkdir(parents=True, exist_ok=True)
    body = "# Monday\n\nThe train left at nine, and was quite full.\n\n# Tuesday\n\nThe doctor said that it is {}.\n"
    note.write_text("---\nillness: Quokkitis\n---\n" + body.format("Quokkitis"))
    run("sync")

    erase(matching="quokkitis")
    run("sync", check=False)

    assert "The train left at nine" in memory.fetch("Visit")["text"]
    assert holding(home, "Quokkitis") == ["Visit.md"]
    note.write_text(body.format("nothing"))
    run("sync")
    assert memory.fetch("Visit")["text"] == body.format("nothing")


def test_a_document_that_held_the_text_is_read_again_once_cleaned(memory, erase, tmp_path):
    path = tmp_path / "visit.md"
    path.write_text("---\ntags: [Quokkitis]\n---\n# Visit\n\nThe train left at nine, and was quite full.\n")
    imported(path)
    erase(matching="quokkitis")

    path.write_text("# Visit\n\nThe train left at nine, and was quite full.\n")

    assert imported(path)["passages"] == 1
    assert memory.search("train")["results"][0]["title"] == "Visit"


@pytest.mark.slow
@pytest.mark.parametrize("by", ["path", "change"])
def test_the_owner_can_lift_a_tombstone(memory, erase, tmp_path, by):
    path = transcript(tmp_path / "s1.jsonl", "My diagnosis is Quokkitis", "Now fix the parser")
    imported(path)
    change = erase(sources=[str(path)])["change"]
    assert imported(path)["passages"] == 0

    assert run_json("erase", "--lift", path if by == "path" else change)["lifted"]

    assert imported(path)["passages"] == 2
    assert memory.search("parser")["results"][0]["title"] != "[erased]"


def test_an_edit_beside_the_erased_text_does_not_bring_it_back(home, memory, erase, tmp_path):
    path = tmp_path / "list.md"
    path.write_text("Buy milk. It is Quokkitis. Call Bo.\n")
    imported(path)
    erase(matching="quokkitis")

    path.write_text("Buy bread. It is Quokkitis. Call Bo.\n")
    imported(path)

    assert texts(memory.search("bread"))[0].strip() == "Buy bread. Call Bo."
    assert holding(home, "Quokkitis") == []
