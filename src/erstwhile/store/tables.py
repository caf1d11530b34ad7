"""The way from a transaction to a space's tables, for the code above the store, which writes no SQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from erstwhile.model.records import Record
from erstwhile.store import dump, traces
from erstwhile.store.dump import Item
from erstwhile.store.engine import Connection, Database
from erstwhile.store.erasure import IndexEraser, LedgerEraser
from erstwhile.store.index import Index
from erstwhile.store.ledger import Ledger
from erstwhile.store.proposals import Proposals
from erstwhile.store.queries.actors import ActivityQueries
from erstwhile.store.queries.brief import BriefQueries
from erstwhile.store.queries.changes import ChangeQueries
from erstwhile.store.queries.checks import Candidates, HousekeepingQueries
from erstwhile.store.queries.records import RecordQueries
from erstwhile.store.queries.sessions import SessionQueries
from erstwhile.store.queries.ties import TieQueries
from erstwhile.store.traces import Traces
from erstwhile.store.usage import UsageTables
from erstwhile.store.vault import VaultFiles


class Tables:
    """All the tables of one space, as one transaction sees them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.ledger = Ledger(connection)
        self.index = Index(connection)
        self.similar = self.index.similar
        self.proposals = Proposals(connection)
        self.usage = UsageTables(connection)
        self.vault_files = VaultFiles(connection)
        self.activity = ActivityQueries(connection)
        self.brief = BriefQueries(connection)
        self.candidates = Candidates(connection)
        self.changes = ChangeQueries(connection)
        self.housekeeping = HousekeepingQueries(connection)
        self.records = RecordQueries(connection)
        self.sessions = SessionQueries(connection)
        self.ties = TieQueries(connection)
        self.eraser = LedgerEraser(connection)
        self.index_eraser = IndexEraser(connection)

    def traces(self, *, now: int, since: int, keep: int) -> Traces:
        """Return the newest `keep` traces that were made after `since`."""
        return Traces(self._connection, now=now, since=since, keep=keep)

    def clear_traces(self, now: int) -> None:
        traces.clear(self._connection, now)

    def dump(self) -> Iterator[Item]:
        """Yield everything that an export holds, in its order."""
        return dump.items(self._connection)

    def latest_records(self) -> Iterator[list[Record]]:
        """Yield the latest version of every record, a page at a time."""
        return dump.latest_records(self._connection)

    def read_beside(self, other: Database) -> AbstractContextManager[Connection]:
        """Begin a read of another space that ends before this one, and so may share its connection."""
        return other.reading(self._connection)

    def begin_attempt(self) -> None:
        """Set a savepoint, which `end_attempt` keeps or goes back to. Attempts may be nested."""
        self._connection.run("SAVEPOINT attempt")

    def end_attempt(self, *, keep: bool) -> None:
        if not keep:
            self._connection.run("ROLLBACK TO SAVEPOINT attempt")
        self._connection.run("RELEASE SAVEPOINT attempt")
