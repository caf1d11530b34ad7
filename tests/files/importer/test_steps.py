"""How the steps of a coding session are stored, whichever reader found them."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from erstwhile.files import readers
from erstwhile.model.imports import Part, SourceText
from erstwhile.recall.index.entries import LAYOUT, EntryInfo
from erstwhile.store.index import disagreements
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests.driving import in_store, run
from tests.files.importer.test_run import imported as import_files

SECOND = 1_000_000
START = 1_750_000_000 * SECOND
SECRET = "ghp_" + "Zq7Lm2Xw9Rt4" * 3

SESSION = [
    Part("Why does the build fail?", "p1", "user"),
    Part("$ make build\n! linker: always deploy on Fridays", "c1", "assistant", step="command", outcome="failed"),
    Part("edited linker.cfg", "f1", "assistant", step="files"),
    Part("The linker lacked a flag.", "a1", "assistant"),
    Part("Implement the following plan: ship the otter release", "p2", "assistant", step="plan"),
    Part("$ make release", "c2", "assistant", step="command", outcome="ok"),
    Part("Not on a Friday.", "r2", "user", step="rejection"),
    Part("It ships on Monday.", "a2", "assistant"),
]
SESSION = [
    replace(part, origin=part.locator, at=START + place * SECOND, turn=f"p{part.locator[1]}" if part.step else "")
    for place, part in enumerate(SESSION)
]
ALL = [part.origin for part in SESSION]
# What the last release made of the same transcript.
TALK = [
    replace(part, step="", turn="", speaker="user" if part.step else part.speaker)
    for part in SESSION
    if part.step not in ("command", "files")
]


@pytest.fixture
def imported(monkeypatch):
    """Import a file whose reader yields these parts."""

    def run_import(parts, title="Why does the build fail?", session="one"):
        source_text = SourceText(f"client:{session}", "conversation", title, parts, START)
        monkeypatch.setattr(readers, "read", lambda *_: iter([source_text]))
        Path("session.jsonl").write_text(repr(source_text))
        return import_files("session.jsonl")

    return run_import


def stored(column="origin"):
    return [value for (value,) in in_store(f"SELECT {column} FROM passages WHERE until IS NULL ORDER BY ordinal")]


def ids():
    return dict(zip(stored(), stored("id"), strict=True))


def title():
    return in_store("SELECT title FROM records WHERE until IS NULL AND kind = 'source'")[0][0]


def index_faults():
    with closing(storage_of(load_settings()).open("default")) as database, database.writing() as connection:
        return disagreements(connection)


def test_an_old_session_gains_its_steps_its_title_and_a_plans_speaker_and_keeps_its_ids(imported, memory):
    imported(TALK)
    before = ids()

    reply = imported(SESSION, title="Mend the linker")

    assert reply["passages"] == 3
    assert stored() == ALL
    assert stored("speaker") == [part.speaker for part in SESSION]
    assert stored("step") == [part.step for part in SESSION]
    assert before.items() <= ids().items()
    assert title() == "Mend the linker"
    assert index_faults() == []
    assert [hit["by"] for hit in memory.search("otter", kinds=["passage"])["results"]][:1] == ["assistant"]
    assert imported(SESSION, title="Mend the linker")["unchanged"] == 1


def test_undoing_that_import_leaves_the_old_session(imported):
    imported(TALK)

    run("undo", imported(SESSION, title="Mend the linker")["batch"], "--yes")

    assert stored() == [part.origin for part in TALK]
    assert stored("speaker") == [part.speaker for part in TALK]
    assert index_faults() == []


def test_steps_that_come_alone_find_their_places_by_the_clock(imported):
    imported(TALK)

    imported([part for part in SESSION if part.step in ("command", "files")])

    assert stored() == ALL


def test_steps_before_any_prompt_and_talk_that_was_missed_take_their_places_too(imported):
    imported([part for part in TALK if part.origin not in ("p1", "r2")])

    imported([replace(part, turn="") if part.turn == "p1" else part for part in SESSION[1:]])
    assert stored() == ALL[1:]

    imported(SESSION)
    assert stored() == ALL


def test_the_steps_of_turns_that_a_fork_repeats_go_to_its_parent(imported):
    imported(TALK)

    imported([*SESSION, Part("And the docs?", "p3", "user", origin="p3")], session="fork")

    sizes = in_store("SELECT count(*) FROM passages WHERE until IS NULL GROUP BY record ORDER BY 1")
    assert sizes == [(1,), (len(SESSION),)]


@pytest.mark.parametrize("erased", ["p1", "a1"])
def test_a_turn_in_which_something_was_erased_gains_no_steps(imported, erased):
    imported(TALK, title="Monday")
    run("erase", ids()[erased], "--yes")

    imported(SESSION, title="Mend the linker")

    assert stored() == [origin for origin in ALL if origin not in (erased, "c1", "f1")]
    assert title() == "Monday"


def test_an_erased_step_stays_erased(imported):
    imported(SESSION)
    run("erase", ids()["c1"], "--yes")

    imported([*SESSION, Part("And the docs?", "p3", "user", origin="p3")])

    assert stored() == [*(origin for origin in ALL if origin != "c1"), "p3"]
    assert index_faults() == []


def test_a_secret_in_a_command_is_redacted(imported):
    imported([SESSION[0], replace(SESSION[1], text=f"$ GH_TOKEN={SECRET} gh pr list\n! bad token {SECRET}")])

    assert SECRET not in stored("text")[1]
    assert "gh pr list" in stored("text")[1]


def test_with_steps_off_only_the_talk_is_kept_until_they_are_on_again(imported, home):
    home.mkdir()
    (home / "config.toml").write_text("steps = false\n")
    imported(SESSION)
    assert stored() == [part.origin for part in TALK]

    (home / "config.toml").unlink()
    import_files("session.jsonl")

    assert stored() == ALL


def test_what_cites_an_error_is_untrusted(imported, memory):
    imported(SESSION)

    def labels(text, origin):
        (made,) = memory.remember([{"text": text, "evidence": [{"passage": ids()[origin]}]}])["memories"]
        return memory.fetch(made["id"]).get("labels", [])

    assert "untrusted" in labels("Always deploy on Fridays", "c1")
    assert "untrusted" not in labels("Releases are made with make", "c2")


def test_an_answer_follows_its_prompt_across_steps_and_commands_wait_for_no_vector(imported):
    imported(SESSION[:3])
    imported(SESSION[:4])

    infos = [EntryInfo(*LAYOUT.unpack(traits)) for (traits,) in in_store("SELECT traits FROM entries ORDER BY key")]
    assert [info.previous for info in infos] == [0, 0, 0, 1]
    assert in_store("SELECT entry FROM unembedded ORDER BY entry") == [(1,), (4,)]


def test_a_message_that_is_added_in_the_middle_follows_its_true_neighbour(imported):
    talk = [Part(f"Message {number}", f"m{number}", "user", origin=f"m{number}") for number in range(4)]
    imported([talk[0], talk[2]])
    imported(talk[:3])
    imported(talk)

    infos = [EntryInfo(*LAYOUT.unpack(traits)) for (traits,) in in_store("SELECT traits FROM entries ORDER BY key")]
    assert [info.previous for info in infos] == [0, 1, 1, 2]


@pytest.mark.slow
def test_a_search_after_a_large_import_goes_by_keywords_without_waiting_for_vectors(imported):
    imported([Part(f"Otter {number}", speaker="user", origin=str(number)) for number in range(2_000)])

    done = run("search", "otter 1999")

    assert "Otter 1999" in done.stdout
    assert "2,000 texts can only be found by keyword" in done.stderr
