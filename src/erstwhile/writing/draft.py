"""A change being planned. Its operations apply as they are made, so each step sees the steps before it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Author, Link, Mark, Operation, Passage, Record, Row, Step, new_id
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View

R = TypeVar("R", bound=Row)


@dataclass(slots=True)
class Attempt:
    _log: list[Operation]
    _start: int
    is_abandoned: bool = False

    @property
    def operations(self) -> list[Operation]:
        return _net(self._log[self._start :])

    def abandon(self) -> None:
        self.is_abandoned = True


class Draft:
    def __init__(self, before: View, author: Author, project: str, *, trusts: bool = False) -> None:
        self.before = before
        self.view = before.at(before.position + 1)
        self.author = author
        self.project = project_name(before, project)  # where the author is working
        self.trusts = trusts  # the owner answers for the documents that it brings in
        self.change_id = new_id()
        self.said_at = self.now  # earlier, where a proposal has waited
        self.earlier_items: dict[str, str] = {}  # lets a memory name one before it in the batch: "memories[0]"
        self.held: list[Step] = []  # what must wait for the owner
        self.overrules_owner = False  # it takes back a change of theirs
        self.vouched: list[str] | None = None  # inside `vouching_together`
        self._log: list[Operation] = []
        self._quotable: dict[str, list[tuple[Passage, str]]] = {}

    @property
    def now(self) -> int:
        return self.view.now

    @property
    def steps(self) -> int:
        return len(self._log)

    @property
    def operations(self) -> list[Operation]:
        return _net(self._log)

    def apply(self, operations: Sequence[Operation]) -> None:
        for row, same_type in groupby(operations, key=lambda operation: type(operation.row)):
            if row is Passage:
                self._quotable.clear()
            self.view.ledger.apply(self.view.position, list(same_type))
        self._log += operations
        self.view.known.clear()

    def quoting(self, source: str, quote: str) -> Iterator[Passage]:
        """A record's passages in which a quote stands, whatever its spacing. Many quotes share one reading."""
        if source not in self._quotable:
            self._quotable[source] = [(one, " ".join(one.text.split())) for one in self.view.passages(source)]
        wanted = " ".join(quote.split())
        return (passage for passage, text in self._quotable[source] if wanted in text)

    def add(self, row: R) -> R:
        if isinstance(row, Record | Assertion | Link | Mark):
            row = replace(row, authority=self.author.authority)
        self.apply([Operation(None, row)])
        return row

    def remove(self, *rows: Row) -> None:
        self.apply([Operation(row, None) for row in rows])

    def amend(self, before: R, after: R) -> R:
        if after == before:
            return before
        if isinstance(before, Record) and isinstance(after, Record):
            # Counting on from the latest version, whatever `after` was copied from, never reuses a revision.
            after = replace(after, rev=before.rev + (after.wording != before.wording))
        self.apply([Operation(before, after)])
        return after

    @contextmanager
    def attempt(self, *, as_accepted: bool = False) -> Iterator[Attempt]:
        """What is planned inside can be looked at, and then abandoned. An error abandons it too."""
        attempt = Attempt(self._log, len(self._log))
        author, trusts, overruled, held = self.author, self.trusts, self.overrules_owner, len(self.held)

        def finish() -> None:
            self.author, self.trusts = author, trusts
            if attempt.is_abandoned:
                del self._log[attempt._start :], self.held[held:]
                self.overrules_owner = overruled
                self.view.known.clear()
                self._quotable.clear()
            self.view.tables.end_attempt(keep=not attempt.is_abandoned)

        if as_accepted:
            self.author, self.trusts = replace(author, authority="owner"), True
        self.view.tables.begin_attempt()
        try:
            yield attempt
        except Refused:
            attempt.abandon()
            finish()
            raise
        finish()


def _net(operations: Iterable[Operation]) -> list[Operation]:
    """The net effect on each row."""
    net: dict[str, Operation] = {}
    for operation in operations:
        id = operation.row.id
        net[id] = Operation(net.get(id, operation).before, operation.after)
    return [operation for operation in net.values() if operation.before or operation.after]
