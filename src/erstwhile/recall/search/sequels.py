"""What a coding session adds to one of its hits: what led to it, what came of it, and where the matter came back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from erstwhile.model.records import Passage
from erstwhile.model.steps import Command, files_in

_TURNS_TO_A_FIX = 5
_MOST_STEPS_OF_A_FIX = 8
_MOST_REJECTIONS = 2
_CAME_BACK = 0.75  # a later passage must match this well, as a share of how the hit does

_NEXT_COMMAND = re.compile(r"&&|\|\||[;\n]")
_VARIABLE = re.compile(r"\w+=")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_WORDS_OF_A_TASK = 3
_NO_TASK = frozenset({"cd", "echo", "export", "source", ".", "true", "sleep", "set"})
_WRAPPERS = frozenset({"sudo", "env", "time", "-m"})


@dataclass(frozen=True, slots=True)
class Sequel:
    """The parts of a session that are shown under one of its passages."""

    continued: Sequence[Passage] = ()
    before: Sequence[Passage] = ()
    then: Sequence[Passage] = ()
    files: Sequence[str] = ()
    later: Sequence[Passage] = ()
    runs: int = 0


class SessionTurns:
    """A session's passages by turn, with how well each of those that were ranked matches the question."""

    def __init__(self, passages: Sequence[Passage], relevance: Mapping[str, float]) -> None:
        self._relevance = relevance
        self._turns: list[list[Passage]] = []
        self._turn_of: dict[str, int] = {}
        has_prompts = any(map(_is_prompt, passages))
        for passage in sorted(passages, key=lambda passage: passage.ordinal):
            begins_turn = _is_prompt(passage) if has_prompts else passage.step == "commit"
            if not self._turns or (begins_turn and not passage.piece):
                self._turns.append([])
            self._turns[-1].append(passage)
            self._turn_of[passage.id] = len(self._turns) - 1

    def sequel(self, passage: Passage, runs: int) -> Sequel:
        """Return what to show under a passage."""
        number = self._turn_of.get(passage.id)
        if number is None:
            return Sequel(runs=runs)
        turn = self._turns[number]
        if passage.step == "files":
            commits = [other for other in turn if other.step == "commit" and other.ordinal > passage.ordinal]
            return Sequel(before=turn[:1], then=[*commits[:1], *self._answer(turn)])
        if passage.outcome == "failed":
            return Sequel(then=self._fix(passage, number), runs=runs)
        if passage.step == "command":
            return Sequel(runs=runs)
        then = [other for other in turn if other.step == "rejection" and other.ordinal > passage.ordinal]
        then = then[:_MOST_REJECTIONS]
        if _is_prompt(passage):
            then += self._answer(turn)
        return Sequel(
            continued=self._other_piece(passage, turn),
            then=then,
            files=_files_of(turn),
            later=self._later(passage, number),
        )

    def _other_piece(self, passage: Passage, turn: list[Passage]) -> list[Passage]:
        """Return the next piece of a long message, or after its last piece the other that matches best."""
        start = passage.ordinal - passage.piece
        pieces = [other for other in turn if other.ordinal - other.piece == start and other.id != passage.id]
        following = [other for other in pieces if other.piece == passage.piece + 1]
        return following or sorted(pieces, key=self._relevance_of, reverse=True)[:1]

    def _answer(self, turn: list[Passage]) -> list[Passage]:
        """Return the opening of a turn's closing answer, if it has one."""
        openings = [passage for passage in turn if not (passage.step or passage.piece or _is_prompt(passage))]
        return openings[-1:]

    def _fix(self, failure: Passage, number: int) -> list[Passage]:
        """Return the edits and commands up to the next success of a failed command, and the answer that followed.

        If it never succeeded, another command may have replaced it, so the rest of its turn is given.
        """
        turns = self._turns[number : number + _TURNS_TO_A_FIX]
        work = [passage for turn in turns for passage in turn if passage.step in ("command", "files")]
        work = [passage for passage in work if passage.ordinal > failure.ordinal]
        success = next((passage for passage in work if succeeds_at(passage, failure)), None)
        if success is None:
            rest = _distinct([passage for passage in work if self._turn_of[passage.id] == number])
            return [*rest[:_MOST_STEPS_OF_A_FIX], *self._answer(self._turns[number])]
        between = _distinct([passage for passage in work if passage.ordinal < success.ordinal])
        edits_first = sorted(between, key=lambda passage: (passage.step != "files", -passage.ordinal))
        kept = sorted(edits_first[: _MOST_STEPS_OF_A_FIX - 1], key=lambda passage: passage.ordinal)
        return [*kept, success, *self._answer(self._turns[self._turn_of[success.id]])]

    def _later(self, passage: Passage, number: int) -> list[Passage]:
        """Return the last thing said in a later turn that matches nearly as well as the passage."""
        least = _CAME_BACK * self._relevance_of(passage)
        if not least:
            return []
        for turn in reversed(self._turns[number + 1 :]):
            said = [other for other in turn if other.step not in ("command", "files", "todo")]
            matching = [other for other in said if self._relevance_of(other) >= least]
            if matching:
                return [max(matching, key=self._relevance_of)]
        return []

    def _relevance_of(self, passage: Passage) -> float:
        return self._relevance.get(passage.id, 0)


def _is_prompt(passage: Passage) -> bool:
    return not passage.step and passage.speaker == "user"


def _files_of(turn: list[Passage]) -> list[str]:
    paths = [change.path for passage in turn if passage.step == "files" for change in files_in(passage.text)]
    return list(dict.fromkeys(paths))


def _distinct(steps: list[Passage]) -> list[Passage]:
    """Return the last of the steps that do the same, in order."""
    last = {Command.of(step.text).line: step for step in steps}
    return sorted(last.values(), key=lambda step: step.ordinal)


def succeeds_at(step: Passage, failure: Passage) -> bool:
    """Tell whether a step did what a failed command was for, whatever its flags and paths."""
    if step.step != "command" or step.outcome != "ok":
        return False
    done = _tasks(step)
    return any(task[: len(other)] == other[: len(task)] for task in _tasks(failure)[-1:] for other in done)


def _tasks(command: Passage) -> list[list[str]]:
    """Return each program that a command line runs, with its subcommands: `go test` of `cd a && go test -v | tail`."""
    tasks = []
    for part in _NEXT_COMMAND.split(Command.of(command.text).line):
        words = [word for word in part.partition("|")[0].split() if word not in _WRAPPERS and not _VARIABLE.match(word)]
        if words and words[0] not in _NO_TASK:
            subcommands = takewhile(_SUBCOMMAND.fullmatch, words[1:_WORDS_OF_A_TASK])
            tasks.append([words[0].rpartition("/")[2], *subcommands])
    return tasks
