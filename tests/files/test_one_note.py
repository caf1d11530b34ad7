"""A note gives the same date, tags and properties through the vault and through `import`."""

import os
import zipfile
from importlib import import_module
from pathlib import PurePosixPath

import pytest

from erstwhile.files import readers
from erstwhile.files.readers.documents import note as note_reader
from erstwhile.files.readers.documents.note import parse_note
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText
from erstwhile.model.time.dates import day, iso
from erstwhile.model.time.zones import in_zone, zone_named
from erstwhile.recall.index.update import rebuild
from tests.app.erase.scanning import holding
from tests.driving import revise, run, run_json
from tests.files.vault.own_vault import OwnVault

pytestmark = pytest.mark.sqlite


@pytest.fixture
def vault(tmp_path, home):
    with OwnVault(tmp_path / "Notes", home) as opened:
        yield opened


@pytest.fixture(params=["sync", "import"])
def take_in(request, vault):
    return vault.sync if request.param == "sync" else lambda: run_json("import", vault.root, "--no-embed")


def found(vault, query="", **filters):
    return [hit["text"].strip() for hit in vault.memory.search(query, **filters).get("results", [])]


def dated(path, text="Words."):
    at = parse_note(text, PurePosixPath(path)).at
    return None if at is None else day(at)


@pytest.mark.parametrize(
    "path",
    [
        *("2024-03-05.md", "journals/2024_03_05.org", "daily.journal.2024.03.05.md", "20240305.md"),
        *("202403051430 Tides.md", "20240305T143000--tides.md", "2024-03-05-standup.md", "Standup 2024-03-05.md"),
        *("Mar 5th, 2024.md", "Tuesday, 5 March 2024.md", "2024年3月5日.md", "2024-03-05-trip/index.md"),
        *("2024/03/05.md", "2024/03-March/05.md", "2024/March/05 Tuesday.md", "2024/03/05/standup.md", "2024/03-05.md"),
    ],
)
def test_a_name_dates_a_note(path):
    assert dated(path) == "2024-03-05"


@pytest.mark.parametrize(
    "path",
    [
        *("05-03-2024.md", "2024-02-30.md", "2024-03-05 to 2024-03-09.md", "1984.md", "2011-12.md", "v2024.03.05.md"),
        *("PAY-20240305.md", "backup-2024-03-05/Plan.md", "2024/03/05/vault/Plan.md", "0002-use-queues.md"),
    ],
)
def test_an_unclear_name_gives_no_date(path):
    assert dated(path) is None


@pytest.mark.parametrize(
    "text",
    [
        "---\ndateCreated: Tuesday, March 5th 2024, 2:30:00 pm\n---\nA",
        '---\ncreated: "[[Daily/2024-03-05]]"\n---\nA',
        "---\ncreated: [[2024-03-05]]\n---\nA",
        "---\ncreated: 1709640000000\nupdated: 1809640000000\n---\nA",
        "---\ndate: 03/04/2024\ncreated: 2024-03-05\n---\nA",
        "date:: [[Mar 5th, 2024]]\n\n- A",
        "# 2. Use queues\n\nDate: 2024-03-05\n",
        "# Use queues\n\n* **Date:** 5 March 2024 (accepted)\n",
    ],
)
def test_properties_and_date_lines_date_a_note(text):
    assert dated("Plan.md", text) == "2024-03-05"


def test_properties_come_before_the_name_and_the_name_before_a_line():
    assert dated("2023-01-01.md", "---\ndate: 2024-03-05\n---\nDate: 2022-01-01") == "2024-03-05"
    assert dated("2023-01-01.md", "Date: 2022-01-01") == "2023-01-01"
    assert dated("2024-W10.md") == "2024-03-04"
    assert dated("Log.md", "Date: 2022-01-01\nMet.\n\nDate: 2022-02-01\nMet again.") is None
    assert dated("Headers.md", "```\nDate: 2022-01-01\n```") is None


def test_a_notes_day_and_time_are_the_persons():
    with in_zone(zone_named("America/Los_Angeles")):
        assert dated("2024-03-05.md") == "2024-03-05"
        assert iso(parse_note("A", PurePosixPath("202403052257.md")).at) == "2024-03-06T06:57:00Z"


def test_tags_and_properties_are_found_as_typed(vault, take_in):
    header = "tags: [work/billing]\naliases: [Zephyr]\nversion: 1.10\nzip: 01234\nticket: 5412\npaid: no\nby: Okonkwo"
    vault.write("a.md", f"---\n{header}\n---\nRelease notes. #studio/kiln")
    vault.write("b.md", "tags:: [[deep sea]], workshop\nalias:: Mistral\n\n- Tides")
    take_in()

    release = ["Release notes. #studio/kiln"]
    for query in ("billing", "Zephyr", "01234", "5412", "Okonkwo"):
        assert found(vault, query)[:1] == release
    assert found(vault, "kiln").count(release[0]) == 1
    for tag in ("work", "work/billing", "#studio"):
        assert found(vault, tags=[tag]) == release
    assert found(vault, fields={"version": "1.10", "zip": "01234", "paid": "no", "aliases": "Zephyr"}) == release
    assert found(vault, tags=["billing"]) == found(vault, fields={"version": "1.1"}) == []
    assert "Tides" in found(vault, tags=["deep sea"], fields={"aliases": "Mistral"})[0]


def test_a_note_that_was_dated_by_its_file_gets_its_date_and_keeps_its_ids(vault, take_in, monkeypatch):
    vault.write("2024-03-05.md", "Called the plumber.")
    with monkeypatch.context() as earlier:
        earlier.setattr(note_reader, "stated_date", lambda *_: None)
        earlier.setattr(import_module("erstwhile.files.vault.notes.scan"), "_READING", "")
        earlier.setattr("erstwhile.files.importer.run._FILING", "")
        take_in()
    (before,) = vault.memory.search("plumber")["results"]

    with vault.memory.session.space().view() as view:
        ids = [passage.id for passage in view.passages(before.get("source", before["id"]))]

    take_in()

    (after,) = vault.memory.search("plumber", after="2024-03-05", before="2024-03-06")["results"]
    assert (after["id"], after["at"][:10]) == (before["id"], "2024-03-05")
    assert found(vault, after="2024-03-05", before="2024-03-06") == ["Called the plumber."]
    assert found(vault, "plumber", after="2025") == []
    assert vault.memory.fetch(ids[0])["text"] == "Called the plumber."


def test_a_question_about_a_month_finds_its_daily_note(vault, take_in):
    for name, called in [("2024-03-05", "plumber"), ("2024-07-19", "dentist"), ("2024-09-02", "bank")]:
        vault.write(f"{name}.md", f"Called the {called}.")
    take_in()

    for month, called in [("March", "plumber"), ("July", "dentist"), ("September", "bank")]:
        assert found(vault, f"who did I call in {month} 2024?")[0] == f"Called the {called}."


def test_an_edit_does_not_redate_a_note_without_a_date(vault):
    vault.write("Plan.md", "One.")
    os.utime(vault.root / "Plan.md", (1_700_000_000, 1_700_000_000))
    vault.sync()
    vault.write("Plan.md", "Two.")
    vault.sync()

    assert found(vault, before="2024") == ["Two."]


def test_a_parent_tag_finds_what_an_earlier_release_stored(vault, monkeypatch):
    vault.write("a.md", "Glaze. #studio/kiln")
    with monkeypatch.context() as earlier:
        earlier.setattr("erstwhile.model.identity._DEEPEST_PARENT_TAG", 0)
        vault.sync()
    assert found(vault, tags=["studio"]) == []

    space = vault.memory.session.space()
    with space.database.writing() as connection:
        rebuild(space.latest(connection))

    assert found(vault, tags=["studio"]) == ["Glaze. #studio/kiln"]


def test_erased_words_leave_a_documents_properties_and_tags(vault, take_in, home):
    vault.write("a.md", "---\nby: Okonkwo\n---\nRelease notes.\n\n# More\nAsk #okonkwo about it.")
    take_in()
    run("erase", "--matching", "Okonkwo", "--yes")
    assert not holding(home, "konkwo")


BACKUPS = [
    *("logseq/bak/pages/Ferry/2024.md", "logseq/version-files/base/Ferry.md", "logseq/.recycle/Ferry.md"),
    *(".trash/Ferry.md", ".stversions/Ferry.md", ".history/Ferry.md", "Ferry~20240305-101500.md"),
    *("Ferry.md~", "Ferry.md.bak", "Ferry.bak.md", "Ferry.md.orig", "#Ferry.md#", "nppBackup/Ferry.md"),
]


def test_backups_are_left_out(vault, take_in):
    for path in BACKUPS:
        vault.write(path, "The ferry leaves at seven in the morning from the old harbour.")
    vault.write("bak/Ferry.md", "The ferry leaves at nine.")
    take_in()

    assert found(vault, "ferry") == ["The ferry leaves at nine."]


def test_backups_are_left_out_of_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "graph.zip", "w") as archive:
        for path in [*BACKUPS, "pages/Boat.md"]:
            archive.writestr(path, "The ferry leaves at seven in the morning from the old harbour.")

    assert [source.title for source in readers.read(tmp_path / "graph.zip")] == ["Boat"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", "---\npermalink: packing\n---\n- Read [[Ferry]] first.\n- [Map](map.md) too"),
        ("a.md", "---\ntitle: Hi\ntype: post\npermalink: hi\n---\n- Hello #world"),
        ("a.md", "# Titration\n## Observations\n- [sample A] turned blue"),
        ("a.md", "---\ncategory: tents\ndurability: high\n---\nIt held in a storm."),
        ("feedback-001/a.md", "The readers liked it."),
    ],
)
def test_a_note_is_not_taken_for_another_systems(tmp_path, path, text):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text(text)

    (source,) = readers.read(tmp_path / path)
    assert isinstance(source, SourceText)
    assert source.parts


def test_a_vault_notes_name_is_not_given_to_a_second_note(vault):
    vault.write("release-plan.md", "---\naliases: [Launch]\n---\nIt goes out in May.")
    vault.sync()
    id = vault.memory.fetch("Release Plan")["id"]
    vault.memory.remember([{"kind": "note", "title": "Other", "text": "June."}])

    for title in ("Release Plan", "launch"):
        with pytest.raises(Refused, match=id):
            vault.memory.remember([{"kind": "note", "title": title, "text": "June."}])
        with pytest.raises(Refused, match=id):
            revise(vault.memory, "Other", "amend", title=title)
