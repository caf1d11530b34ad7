"""A change being planned. Its operations apply as they are made, so each step sees the steps before it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.narrowing import narrowed
from erstwhile.model.code.stamps import NO_STATE
from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, Assertion, Author, Link, Mark, Operation, Passage, Record, Row, Step, new_id
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View

R = TypeVar("R", bound=Row)


@dataclass(slots=True)
class Attempt:
    """The part of a draft that was planned inside `Draft.attempt`."""

    _log: list[Operation]
    _start: int
    is_abandoned: bool = False

    @property
    def operations(self) -> list[Operation]:
        return _net(self._log[self._start :])

    def abandon(self) -> None:
        self.is_abandoned = True


class Draft:
    """One change before its commit: `before` is the space without it, and `view` the space with it so far."""

    def __init__(
        self, before: View, author: Author, project: str, *, trusts: bool = False, erases: bool = False
    ) -> None:
        self.before = before
        self.view = before.next()
        self.author = author
        self.project = project_name(before, project)  # where the author is working
        self.trusts = trusts  # the owner answers for the documents that it brings in
        self.change_id = new_id()
        self.said_at = self.now  # earlier, where a proposal has waited
        self.code = NO_STATE  # how the checkout of the author's project stood then
        self.earlier_items: dict[str, str] = {}  # lets a memory name one before it in the batch: "memories[0]"
        self.held: list[Step] = []  # what must wait for the owner
        self.overrules_owner = False  # it takes back a change of theirs
        self.vouched: list[str] | None = None  # inside `vouching_together`
        self._erases = erases  # an erasure alters rows without operations, which no cache can follow
        self._log: list[Operation] = []
        self._quotable: dict[str, list[tuple[Passage, str]]] = {}

    @property
    def now(self) -> int:
        return self.view.now

    @property
    def steps(self) -> int:
        """How many operations were applied, counting several on one row each."""
        return len(self._log)

    @property
    def operations(self) -> list[Operation]:
        """The draft's net effect on each row."""
        return _net(self._log)

    def touched(self) -> Iterator[Row]:
        """Yield every row that an operation closed or opened, also where a later one took that back."""
        for operation in self._log:
            yield from filter(None, (operation.before, operation.after))

    def apply(self, operations: Sequence[Operation]) -> None:
        """Write operations, and keep the views' caches true."""
        for row_type, same_type in groupby(operations, key=lambda operation: type(operation.row)):
            if row_type is Passage:
                self._quotable.clear()
            self.view.ledger.apply(self.view.position, list(same_type))
        self._log += operations
        if self._erases:
            self._forget_reads()
            return
        self.view.known.follow(operations, self.view.position)
        for operation in operations:
            if operation.before is None and isinstance(operation.after, Record):
                self.before.known.rows.records.setdefault(operation.after.id, None)

    def add(self, row: R) -> R:
        """Add a row, with the author's authority."""
        if isinstance(row, Record | Assertion | Link | Mark):
            row = replace(row, authority=self.author.authority)
        self.apply([Operation(None, row)])
        return row

    def remove(self, *rows: Row) -> None:
        self.apply([Operation(row, None) for row in rows])

    def amend(self, before: R, after: R) -> R:
        """Put a new version of a row in place of the latest, and return it. A reworded record gets a new revision."""
        if after == before:
            return before
        if isinstance(before, Record) and isinstance(after, Record):
            # Counting on from the latest version, whatever `after` was copied from, never reuses a revision.
            rev = before.rev if after.wording == before.wording else before.rev + 1
            after = replace(after, rev=rev)
        self.apply([Operation(before, after)])
        return after

    def code_for(self, record: Record, *texts: str) -> CodeState:
        """Return the state of the code in which a record's text, and these, are said. Another project's is unknown."""
        if record.project not in (self.project, GLOBAL):
            return NO_STATE
        if not (self.code.uncommitted or self.code.withdrawn):
            return self.code
        earlier = self.view.assertions(record.id)
        evidence = (text for assertion in earlier for text in (assertion.path, assertion.quote))
        return narrowed(self.code, record.text, *evidence, *texts)

    def take_held(self) -> list[Step]:
        """Return the steps that wait for the owner, and hold them no longer."""
        steps = self.held
        self.held = []
        return steps

    def quoting(self, source: str, quote: str) -> Iterator[Passage]:
        """Yield a record's passages in which a quote stands, whatever its spacing. Many quotes share one reading."""
        if source not in self._quotable:
            passages = self.view.passages(source)
            self._quotable[source] = [(passage, " ".join(passage.text.split())) for passage in passages]
        wanted = " ".join(quote.split())
        return (passage for passage, text in self._quotable[source] if wanted in text)

    @contextmanager
    def attempt(self, *, as_accepted: bool = False) -> Iterator[Attempt]:
        """Plan something that can be looked at and then abandoned. A refusal abandons it too.

        `as_accepted` plans it with the owner's authority, as accepting a proposal would.
        """
        attempt = Attempt(self._log, len(self._log))
        author = self.author
        trusts = self.trusts
        overruled = self.overrules_owner
        held = len(self.held)

        def finish() -> None:
            self.author = author
            self.trusts = trusts
            if attempt.is_abandoned:
                del self._log[attempt._start :]
                del self.held[held:]
                self.overrules_owner = overruled
                self._forget_reads()
                self._quotable.clear()
            self.view.tables.end_attempt(keep=not attempt.is_abandoned)

        if as_accepted:
            self.author = replace(author, authority="owner")
            self.trusts = True
        self.view.tables.begin_attempt()
        try:
            yield attempt
        except Refused:
            attempt.abandon()
            finish()
            raise
        finish()

    def _forget_reads(self) -> None:
        self.view.known.clear()
        self.view.ledger.forget_keys()


def _net(operations: Iterable[Operation]) -> list[Operation]:
    """Return one operation for each row, from its first version to its last."""
    net: dict[str, Operation] = {}
    for operation in operations:
        id = operation.row.id
        first = net.get(id, operation)
        net[id] = Operation(first.before, operation.after)
    return [operation for operation in net.values() if operation.before or operation.after]
