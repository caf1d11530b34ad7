"""A change being planned. Its operations apply as they are made, so each step sees the steps before it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from erstwhile.model.changes import Author, Operation
from erstwhile.model.records import Record, Row
from erstwhile.recall.projects import project_name
from erstwhile.recall.view import View

R = TypeVar("R", bound=Row)


class Draft:
    def __init__(self, before: View, author: Author, project: str) -> None:
        self.before = before
        self.view = before.at(before.position + 1)
        self.author = author
        self.project = project_name(before, project)  # where the author is working
        self.earlier_items: dict[str, str] = {}  # lets a memory name one before it in the batch: "memories[0]"
        self.steps = 0
        self._net: dict[str, Operation] = {}

    @property
    def now(self) -> int:
        return self.view.now

    @property
    def operations(self) -> list[Operation]:
        """The net effect on each row."""
        return [operation for operation in self._net.values() if operation.before or operation.after]

    def apply(self, operations: Sequence[Operation]) -> None:
        for _, same_type in groupby(operations, key=lambda operation: type(operation.row)):
            self.view.ledger.apply(self.view.position, list(same_type))
        for operation in operations:
            first = self._net.get(operation.row.id, operation)
            self._net[operation.row.id] = Operation(first.before, operation.after)
        self.steps += len(operations)
        self.view.known.clear()

    def add(self, row: R) -> R:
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
