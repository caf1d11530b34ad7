"""One open space: its database, and what this process keeps in memory to search it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from erstwhile.model.errors import NotFound
from erstwhile.model.records import parse_citation
from erstwhile.model.requests.types import read_date
from erstwhile.model.traces import note_position
from erstwhile.recall.cache import KeptRows
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.view import SharedReads, View
from erstwhile.store.engine import Connection, Database
from erstwhile.store.ledger import Edition, Ledger
from erstwhile.store.tables import Tables
from erstwhile.system import clock

if TYPE_CHECKING:
    from erstwhile.recall.index.arrays import IndexArrays
    from erstwhile.recall.index.pairs_by_vector import SentenceSketches


class Space:
    """A space's database, and the caches that outlast a single read of it."""

    def __init__(self, name: str, database: Database) -> None:
        self.name = name
        self.database = database
        self.kept_rows = KeptRows()
        self._shared_results: dict[object, object] = {}  # of the functions that are `per_position`

    @cached_property
    def index_arrays(self) -> "IndexArrays":
        from erstwhile.recall.index.arrays import IndexArrays

        return IndexArrays()

    @cached_property
    def sentence_sketches(self) -> "SentenceSketches":
        from erstwhile.recall.index.pairs_by_vector import SentenceSketches

        return SentenceSketches()

    @contextmanager
    def view(self, known_at: str = "", *, beside: View | None = None, code: CallerCode | None = None) -> Iterator[View]:
        """Open a snapshot, and yield a view of its latest position or of the one that `known_at` names.

        `beside` is an open view of another space, whose connection this one may share. With `code`, what the view shows
        is checked against that checkout: as it is, or as it was at the time that is asked about.
        """
        reading = beside.tables.read_beside(self.database) if beside else self.database.reading()
        with reading as connection:
            edition = Ledger(connection).edition()
            view = self._view_of(connection, edition)
            if known_at:
                today = view.now
                view = _as_known_at(view, known_at)
                view.code_at = view.now if view.now < today else None
                note_position(self.name, view.position)
            view.shared = SharedReads(edition, self._shared_results)
            view.code = code
            if code and code.moment:
                view.code_at = code.moment.latest if code.moment.latest < clock.now() else None
            yield view

    def latest(self, connection: Connection) -> View:
        """Return a view of the latest position in the caller's transaction, which may be a write."""
        return self._view_of(connection, Ledger(connection).edition())

    def _view_of(self, connection: Connection, edition: Edition) -> View:
        now = max(clock.now(), edition.at)  # time never runs backwards here, even if the machine's clock does
        note_position(self.name, edition.position)
        return View(Tables(connection), space=self.name, position=edition.position, now=now)


@contextmanager
def views_of(spaces: Sequence[Space], known_at: str = "", code: CallerCode | None = None) -> Iterator[list[View]]:
    """Open a view of each space, all on one connection where the database allows it.

    A view of the latest position starts with the rows that the last such view read, and leaves its own.
    """
    with ExitStack() as stack:
        views: list[View] = []
        for space in spaces:
            first = views[0] if views else None
            views.append(stack.enter_context(space.view(known_at, beside=first, code=code)))
        latest = [
            (space, view, view.edition)
            for space, view in zip(spaces, views, strict=True)
            if view.edition and not known_at
        ]
        for space, view, edition in latest:
            view.known.rows = space.kept_rows.take(edition)
        yield views
    for space, view, edition in latest:
        space.kept_rows.keep(edition, view.known.rows)


def _as_known_at(view: View, known_at: str) -> View:
    """Return the view at a date, or just after the change with this id."""
    if not parse_citation(known_at):
        then = min(read_date(known_at).latest, view.now)
        return view.at(view.ledger.position_at(then), then)
    change = view.ledger.change(id=known_at)
    if change:
        return view.at(change.position, change.at)
    raise NotFound(f"No change has the id {known_at}. Give `known_at` a date, or the `change` of an earlier reply.")
