"""Turns an export back into its space. This is the one write that keeps positions and times, and so is no change."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from erstwhile.files.export import jsonl
from erstwhile.files.export.jsonl import NAMES, ROWS, explained
from erstwhile.files.export.redact import Numbered, Redactor
from erstwhile.files.readers.file import printable
from erstwhile.model import tombstones
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Change, Mark, Proposal, Row
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.time.periods import dated
from erstwhile.model.vocabulary import VocabularyFile
from erstwhile.recall.index import update
from erstwhile.recall.space import Space
from erstwhile.recall.state import judges, mutes, projects, vocabulary
from erstwhile.store import dump
from erstwhile.store.dump import Item
from erstwhile.store.engine import Connection
from erstwhile.writing.plans import PLANS

_NEEDED_BY_MARKS = {
    projects.RENAMED: ("to",),
    mutes.MUTED: ("project",),
    judges.VERDICT: ("by", "verdict"),
    tombstones.KEY: ("key",),
}
_ORDER = list(ROWS.values())


class Checker:
    """Checks what items must satisfy beyond their types, so that every later read of the space works.

    It takes them in the file's order. How versions fit with each other is left to the store.
    """

    def __init__(self) -> None:
        self._head: Change | None = None
        self._section = 0

    def check(self, item: Item) -> None:
        row = item.row
        section = _ORDER.index(type(row))
        if section < self._section:
            raise Refused(f"{NAMES[type(row)]} lines come before {NAMES[_ORDER[self._section]]} lines.")
        self._section = section
        if isinstance(row, Row):
            self._check_positions(row.since, row.since if item.until is None else item.until)
        match row:
            case Change():
                self._check_change(row)
            case Assertion():
                # Each refuses a date that can't be read.
                dated(row.valid_from)
                dated(row.valid_until)
            case Mark():
                _check_mark(row)
            case Proposal():
                _check_steps(row)

    @property
    def _position(self) -> int:
        return self._head.position if self._head else 0

    def _check_change(self, change: Change) -> None:
        if change.position != self._position + 1:
            raise Refused(f"this change has position {change.position}, where {self._position + 1} is due.")
        if self._head and change.at < self._head.at:
            raise Refused("this change is earlier than the one before it.")
        self._head = change

    def _check_positions(self, since: int, until: int) -> None:
        if not 1 <= since <= until <= self._position:
            raise Refused(f"its positions should be in order, and from 1 to that of the last change, {self._position}.")


def _check_mark(mark: Mark) -> None:
    for name in _NEEDED_BY_MARKS.get(mark.kind, ()):
        if not isinstance(mark.value.get(name), str):
            raise Refused(f"the value of a {mark.kind} mark needs the text `{name}`.")
    if mark.kind == tombstones.KEY and not re.fullmatch("[0-9a-f]{64}", str(mark.value["key"])):
        raise Refused("the `key` of the tombstones should be 64 hexadecimal digits.")
    if mark.kind == vocabulary.MARK:
        try:
            VocabularyFile.model_validate(mark.value)
        except ValidationError as error:
            raise Refused(f"in this vocabulary, {explained(error)}") from None


def _check_steps(proposal: Proposal) -> None:
    for step in proposal.steps:
        is_shaped = step.keys() == {"tool", "arguments"} and isinstance(step["arguments"], dict)
        if not is_shaped or str(step["tool"]) not in PLANS:
            raise Refused(f"a proposal's step should have `arguments` and a `tool`, one of {', '.join(PLANS)}.")


def restore(space: Space, path: Path) -> Reply:
    """Load an export into an empty space, all or nothing.

    The reply's `restored` counts the lines of each kind, and is empty where the space has them already.
    """
    with space.database.reading() as connection:
        if not dump.is_empty(connection):
            if not all(dump.holds(connection, item) for _, item in _checked(path)):
                raise _occupied(space, path)
            return {"space": space.name, "restored": {}}
    redactor = Redactor()
    with space.database.writing() as connection:
        if not dump.is_empty(connection):
            raise _occupied(space, path)
        counts = _load(connection, path, redactor.redacted(_checked(path)))
        update.rebuild(space.latest(connection))
    return {"space": space.name, "restored": dict(counts)} | without_empty(redacted=redactor.count or None)


def _occupied(space: Space, path: Path) -> Refused:
    return Refused(
        f"{printable(path)} is an export of a whole space, which can only go into an empty one, and the space "
        f"{space.name} is not empty. Nothing was imported. Add `--space NEW`, with a name that is not in use."
    )


def _checked(path: Path) -> Iterator[Numbered]:
    checker = Checker()
    for number, item in jsonl.read(path):
        with jsonl.at_line(path, number):
            checker.check(item)
        yield number, item


def _load(connection: Connection, path: Path, items: Iterator[Numbered]) -> Counter[str]:
    loader = dump.Loader(connection)
    counts = Counter[str]()
    for number, item in items:
        name = NAMES[type(item.row)]
        if not loader.add(item):
            raise jsonl.refusal(path, number, f"an earlier {name} line has the id {item.row.id} too.")
        counts[name] += 1
    flaw = loader.finish()
    if flaw:
        # Reading again is cheaper than keeping every line's number.
        alike = (numbered for numbered in jsonl.read(path) if type(numbered[1].row) is flaw.row)
        number, item = next(islice(alike, flaw.ordinal - 1, None))
        raise jsonl.refusal(path, number, f"the {NAMES[flaw.row]} {item.row.id} {flaw.problem}.")
    return counts
