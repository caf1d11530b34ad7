"""What the items of a file must satisfy beyond their types, so that every later read of the space works."""

import re

from pydantic import ValidationError

from erstwhile.exporting.lines import NAMES, ROWS, explained
from erstwhile.model import tombstones
from erstwhile.model.changes import Change
from erstwhile.model.declarations import VocabularyFile
from erstwhile.model.errors import Refused
from erstwhile.model.periods import dated
from erstwhile.model.proposals import Proposal
from erstwhile.model.records import Assertion, Mark, Row
from erstwhile.recall import judges, projects, vocabulary
from erstwhile.store.dump import Item
from erstwhile.writing.plans import PLANS

_NEEDED_BY_MARKS = {projects.RENAMED: ("to",), judges.VERDICT: ("by", "verdict"), tombstones.KEY: ("key",)}
_ORDER = list(ROWS.values())


class Checker:
    """Takes the items in the file's order. How versions fit with each other is left to the store."""

    def __init__(self) -> None:
        self._head: Change | None = None
        self._section = 0

    def check(self, item: Item) -> None:
        row = item.row
        if (section := _ORDER.index(type(row))) < self._section:
            raise Refused(f"{NAMES[type(row)]} lines come before {NAMES[_ORDER[self._section]]} lines.")
        self._section = section
        if isinstance(row, Row):
            self._check_positions(row.since, row.since if item.until is None else item.until)
        match row:
            case Change():
                self._check_change(row)
            case Assertion():
                dated(row.valid_from), dated(row.valid_until)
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
