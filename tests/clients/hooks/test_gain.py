"""`stop` reads what a transcript has gained, and stores what a whole reading would."""

import json

import pytest

from erstwhile.clients.hooks import progress
from erstwhile.files.readers.chats import claude_code, claude_code_gain
from erstwhile.files.readers.chats.claude_code_gain import Settled
from erstwhile.files.readers.file import File
from tests.clients.hooks.test_hooks import claude, shop  # noqa: F401 - fixtures
from tests.driving import run_json

pytestmark = pytest.mark.slow_on_postgres

# ruff: noqa: F811


def chat(claude, *numbers):
    for number in numbers:
        claude.turn(f"What about shelf {number}?", f"Shelf {number} is full.")


def call(claude, tool, result, **given):
    claude.write("assistant", [{"type": "tool_use", "id": tool, "name": tool, "input": given}])
    claude.write("user", [{"type": "tool_result", "tool_use_id": tool, "content": result}])


def append(claude, line):
    with claude.transcript.open("a") as file:
        print(line, file=file)


def gain_after(claude, settled):
    """Reads the gain, and checks that it says what a whole reading says of those turns."""
    file = File(claude.transcript)
    gain = claude_code_gain.read(file, settled)
    (whole,) = claude_code.read(file)
    origins = {part.origin for part in gain.source_text.parts}
    assert gain.source_text.parts == [part for part in whole.parts if part.origin in origins]
    assert (gain.source_text.title, gain.source_text.parts[-1]) == (whole.title, whole.parts[-1])
    return gain


def shelves(gain):
    return [int(part.text.split()[1]) for part in gain.source_text.parts if part.text.startswith("Shelf")]


@pytest.mark.no_space
def test_only_the_turns_that_later_ones_depend_on_are_read_again(claude):
    chat(claude, 1, 2, 3)
    call(claude, "TaskCreate", "Task #1 created", subject="Count the stock")
    chat(claude, 4, 5)
    append(claude, json.dumps({"type": "ai-title", "aiTitle": "Shelves"}))
    chat(claude, 6, 7)
    settled = gain_after(claude, Settled()).settled

    claude.write("user", "Are we done?")
    call(claude, "TaskUpdate", "Updated", taskId="1", status="completed")
    claude.write("assistant", "Yes.")
    gain = gain_after(claude, settled)

    assert "- [x] Count the stock" in [part.text for part in gain.source_text.parts]
    assert (gain.source_text.title, shelves(gain)) == ("Shelves", [1, 5, 7])


@pytest.mark.no_space
@pytest.mark.parametrize("change", ["rewritten", "truncated", "repeated"])
def test_a_transcript_whose_settled_turns_have_changed_or_come_back_is_read_whole(claude, change):
    chat(claude, 1, 2, 3, 4)
    settled = gain_after(claude, Settled()).settled
    assert shelves(gain_after(claude, settled)) == [1, 4]

    lines = claude.transcript.read_text().splitlines(keepends=True)
    changed = {
        "rewritten": [line.replace("3 is full", "3 is bare") for line in lines],
        "truncated": lines[:6],
        "repeated": [*lines, lines[3]],
    }
    claude.transcript.write_text("".join(changed[change]))
    chat(claude, 5)

    assert shelves(gain_after(claude, settled))[:3] == [1, 2, 3]


def test_stop_stores_each_turn_once_and_again_after_an_undo(claude, home):
    def stored():
        return [text for (text,) in run_json("sql", "SELECT text FROM passages ORDER BY ordinal")["rows"]]

    chat(claude, 1, 2, 3)
    claude.hook("stop")
    chat(claude, 4)
    claude.hook("stop")
    whole = [part.text for part in next(claude_code.read(File(claude.transcript))).parts]
    assert stored() == whole
    assert len(progress.load(home, claude.transcript).settled.records) == 4

    for change in run_json("log")["changes"]:
        run_json("undo", change["id"])
    assert stored() == []
    claude.hook("stop")
    assert stored() == whole
