"""What calls leave behind: their traces, when records were retrieved, the query log, and the last reflection.

A call only notes it in memory. A thread writes it soon after, and losing some of it does no harm.

`report_use`: counts the results that helped. It is no change, so it has no history and no undo.
"""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from erstwhile.model.errors import ErstwhileError, NotFound
from erstwhile.model.identity import digest
from erstwhile.model.records import Change, parse_citation
from erstwhile.model.replies import Reply, ReplyRecord, headline, without_empty
from erstwhile.model.requests.writes import ReportUse
from erstwhile.model.secrets import scrub
from erstwhile.model.text.terms import query_terms
from erstwhile.model.time.dates import DAY
from erstwhile.model.tombstones import ERASE
from erstwhile.recall import traces
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.view import View
from erstwhile.store import usage
from erstwhile.store.ledger import Ledger
from erstwhile.store.usage import UsageTables
from erstwhile.system import clock
from erstwhile.system.settings import Settings

_GATHERING_SECONDS, _CLOSING_SECONDS = 2, 1
# A stamp this fresh is not written again, so asking for the same things stays a pure read.
_FRESH = 7 * DAY
_QUERY_CHARS = 200

R = TypeVar("R")

logger = logging.getLogger("erstwhile.trail")


@dataclass(slots=True)
class _Noted:
    ids: set[str] = field(default_factory=set)
    searches: list[tuple[str, bool]] = field(default_factory=list)  # each query, and whether it missed
    reflected_at: int = 0
    began: int = field(default_factory=clock.now)


@dataclass(frozen=True, slots=True)
class UsageRecorder:
    """One caller's, who leaves nothing in a space that it may only read."""

    usage_writer: "UsageWriter"
    writable: Collection[str]

    def traced(self, space: Space, pending: traces.Pending) -> None:
        if space.name in self.writable:
            self.usage_writer.trace(space, pending)

    def retrieved(self, space: Space, reply: R) -> R:
        self._note(space, _Noted(ids=set(_ids_in(reply.as_reply() if isinstance(reply, ReplyRecord) else reply))))
        return reply

    def flush(self) -> None:
        self.usage_writer.flush()

    def is_time_to_reflect(self, space: Space, change: Change) -> bool:
        return self.usage_writer.is_time_to_reflect(space, change)

    def searched(self, space: Space, query: str, *, missed: bool) -> None:
        if self.usage_writer.settings.query_log and query:
            self._note(space, _Noted(searches=[(query, missed)]))

    def reflected(self, space: Space, position: int) -> None:
        self._note(space, _Noted(reflected_at=position))

    def _note(self, space: Space, new: _Noted) -> None:
        if space.name in self.writable:
            self.usage_writer.note(space, new)


class UsageWriter:
    """Writes the trails of all of a process's callers."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._tracing = settings.reflect, settings.traces
        self._noted: defaultdict[Space, _Noted] = defaultdict(_Noted)
        self._traces: defaultdict[Space, deque[traces.Pending]] = defaultdict(
            lambda: deque(maxlen=settings.traces.keep)
        )
        self._noting, self._writing = threading.Lock(), threading.Lock()
        self._due, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="trail", daemon=True)

    def trace(self, space: Space, pending: traces.Pending) -> None:
        with self._noting:
            self._traces[space].append(pending)
            self._wake()

    def is_time_to_reflect(self, space: Space, change: Change) -> bool:
        """True of one store only, until someone reflects again."""
        if not self.settings.suggest_after:
            return False
        with self._writing, space.database.reading() as connection:
            after = max(UsageTables(connection).reflected_at(), self._noted.get(space, _Noted()).reflected_at)
            return (
                UsageTables(connection).nth_store(change.actor, after, self.settings.suggest_after) == change.position
            )

    def flush(self) -> None:
        """All but the traces, which no call waits for."""
        with self._writing:
            with self._noting:
                taken, self._noted = self._noted, defaultdict(_Noted)
            for space, noted in taken.items():
                try:
                    self._write(space, noted)
                except ErstwhileError as error:
                    logger.debug("usage not recorded: %s", type(error).__name__)

    def close(self) -> None:
        """It doesn't wait for long behind another writer."""
        self._closing.set()
        self._due.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(_CLOSING_SECONDS)

    def note(self, space: Space, new: _Noted) -> None:
        with self._noting:
            noted = self._noted[space]
            noted.ids |= new.ids
            noted.searches += new.searches
            noted.reflected_at = max(noted.reflected_at, new.reflected_at)
            self._wake()

    def _wake(self) -> None:
        self._due.set()
        if self._thread.ident is None:
            self._thread.start()

    def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            self._due.wait()
            self._closing.wait(_GATHERING_SECONDS)
            self._due.clear()
            is_last = self._closing.is_set()
            self.flush()
            self._flush_traces()

    def _flush_traces(self) -> None:
        with self._noting:
            taken = dict(self._traces)
            self._traces.clear()
        for space, pending in taken.items():
            traces.keep(space, self._tracing, pending)

    def _write(self, space: Space, noted: _Noted) -> None:
        now = clock.now()
        with space.database.reading() as connection:
            ids = UsageTables(connection).unstamped([*noted.ids], now - _FRESH)
            has_reflected = noted.reflected_at > UsageTables(connection).reflected_at()
        if not (ids or has_reflected or noted.searches):
            return
        expires = now + self.settings.query_days * DAY
        logged = [_logged(query, missed, expires) for query, missed in noted.searches]
        with space.database.writing(durable=False) as connection:
            UsageTables(connection).stamp(ids, now)
            ledger = Ledger(connection)
            # An erasure empties the log, and what was asked before it must not arrive afterwards.
            if not ledger.changes(after=ledger.position_at(noted.began), verb=ERASE, limit=1):
                UsageTables(connection).log(logged)
            if has_reflected:
                UsageTables(connection).set_reflected_at(noted.reflected_at)


def _logged(query: str, missed: bool, expires: int) -> usage.Query:
    text = headline(scrub(query).text, _QUERY_CHARS)
    return usage.Query(digest(*sorted(set(query_terms(text)))), text if missed else "", expires)


def _ids_in(part: Any) -> Iterator[str]:
    """The records that a reply cites, and those whose passages it cites."""
    if isinstance(part, dict):
        if isinstance(citation := part.get("citation"), str):
            yield str(part["source"]) if part.get("kind") == "passage" else citation.partition("@")[0]
        part = [value for name, value in part.items() if name != "fields"]
    for inner in part if isinstance(part, list) else ():
        if isinstance(inner, dict | list):
            yield from _ids_in(inner)


_NAMED = 10


def report_use(space: Space, request: ReportUse) -> Reply:
    with space.view() as view:
        ids = {given: _known(view, given) for given in request.ids}
    known = list(dict.fromkeys(filter(None, ids.values())))
    unknown = [headline(given) for given, id in ids.items() if not id]
    if not known:
        raise NotFound(
            f"No record or passage in the space {space.name} has any of these ids: {', '.join(unknown[:_NAMED])}. "
            "Pass the `id` or `citation` of each result that helped."
        )
    # Not durable: a count is not worth waiting for the disk.
    with space.database.writing(durable=False) as connection:
        UsageTables(connection).add_uses(known, view.now)
    return without_empty(recorded=known, unknown=unknown)


def helped(view: View, id: str) -> int:
    """A record's count includes those of whatever was merged into it."""
    return view.tables.usage.uses(merges.ids(view, id) if view.find(id) else [id])


def _known(view: View, given: str) -> str:
    id, _ = parse_citation(given) or ("", None)
    return id if id and (view.find(id) or view.passage(id)) else ""
