"""One open space: its database, and what this process keeps in memory to search it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from erstwhile.model.errors import NotFound
from erstwhile.model.records import parse_citation
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.traces import note_position
from erstwhile.recall.view import View
from erstwhile.store.engine import Connection, Database
from erstwhile.store.ledger import Ledger
from erstwhile.store.tables import Tables
from erstwhile.system import clock

if TYPE_CHECKING:
    from erstwhile.recall.index.arrays import IndexArrays
    from erstwhile.recall.index.pairs_by_vector import Neighbours


class Space:
    def __init__(self, name: str, database: Database) -> None:
        self.name = name
        self.database = database
        self._lasting: dict[object, object] = {}

    @cached_property
    def index_arrays(self) -> "IndexArrays":
        from erstwhile.recall.index.arrays import IndexArrays

        return IndexArrays()

    @cached_property
    def neighbours(self) -> "Neighbours":
        from erstwhile.recall.index.pairs_by_vector import Neighbours

        return Neighbours()

    @contextmanager
    def view(self, known_at: str = "", *, beside: View | None = None) -> Iterator[View]:
        reading = beside.tables.read_beside(self.database) if beside else self.database.reading()
        with reading as connection:
            view = self.latest(connection)
            if known_at:
                view = _as_known_at(view, known_at)
                note_position(self.name, view.position)
            view.lasting = self._lasting
            yield view

    def latest(self, connection: Connection) -> View:
        """Time never runs backwards here, even if the machine's clock does."""
        head = Ledger(connection).head()
        now = max(clock.now(), head.at if head else 0)
        note_position(self.name, position := head.position if head else 0)
        return View(Tables(connection), space=self.name, position=position, now=now)


def _as_known_at(view: View, known_at: str) -> View:
    if not parse_citation(known_at):
        then = min(parse_moment(known_at).latest, view.now)
        return view.at(view.ledger.position_at(then), then)
    if change := view.ledger.change(id=known_at):
        return view.at(change.position, change.at)
    raise NotFound(f"No change has the id {known_at}. Give `known_at` a date, or the `change` of an earlier reply.")
