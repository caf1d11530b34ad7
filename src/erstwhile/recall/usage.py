"""What calls leave behind: their traces, which records were retrieved or helped, the query log, the last reflection,
and the judgements that searches made.

None of it is a change, so it has no history and no undo. But for `report_use`, a call only notes it in memory.
A worker writes it soon after, and losing some of it does no harm.
"""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from erstwhile.model.errors import ErstwhileError, NotFound
from erstwhile.model.identity import digest
from erstwhile.model.records import Change, parse_citation
from erstwhile.model.replies import ReplyRecord, headline, records_in
from erstwhile.model.requests.writes import ReportUse
from erstwhile.model.secrets import scrub
from erstwhile.model.text.terms import query_terms
from erstwhile.model.time.dates import DAY
from erstwhile.model.tombstones import ERASE
from erstwhile.recall import traces
from erstwhile.recall.hits import PassageHit
from erstwhile.recall.index import judging
from erstwhile.recall.search.sentence_judge import NewJudgements, SentenceJudge
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.view import View
from erstwhile.store.ledger import Ledger
from erstwhile.store.usage import Query, UsageTables
from erstwhile.system import clock
from erstwhile.system.background import Worker, log_failure
from erstwhile.system.settings import Settings

_GATHERING_SECONDS = 2
_GIVES_WAY_SECONDS = 5
_CLOSING_SECONDS = 1
# A stamp this fresh is not written again, so asking for the same things stays a pure read.
_FRESH = 7 * DAY
_QUERY_CHARS = 200
_MOST_NAMED_IDS = 10


@dataclass(slots=True)
class _Noted:
    """What calls have noted of one space since it was last written."""

    ids: set[str] = field(default_factory=set)
    searches: list[tuple[str, bool]] = field(default_factory=list)  # each query, and whether it missed
    judgements: list[NewJudgements] = field(default_factory=list)
    reflected_at: int = 0
    began: int = field(default_factory=clock.now)


@dataclass(frozen=True, slots=True)
class UsageRecorder:
    """Notes what one caller's calls leave behind. Nothing is left in a space that the caller may only read."""

    usage_writer: "UsageWriter"
    writable: Collection[str]
    is_repeat: bool = False  # a device asks again after it has checked the code, which is one call to its agent

    def traced(self, space: Space, pending: traces.Pending) -> None:
        if space.name in self.writable:
            self.usage_writer.note_trace(space, pending, is_repeat=self.is_repeat)

    def retrieved(self, space: Space, result: ReplyRecord) -> None:
        """Note that the records which a result cites were retrieved."""
        self._note(space, _Noted(ids=set(_cited_ids(result))))

    def searched(self, space: Space, query: str, *, missed: bool) -> None:
        """Note a query for the query log, if that is on."""
        if self.usage_writer.settings.query_log and query and not self.is_repeat:
            self._note(space, _Noted(searches=[(query, missed)]))

    def judged(self, space: Space, judge: SentenceJudge) -> None:
        """Note the judgements that a search made, for the index."""
        if space.name in judge.new:
            self._note(space, _Noted(judgements=judge.new[space.name]))

    def reflected(self, space: Space, position: int) -> None:
        """Note that someone reflected on the space as it stood at `position`."""
        self._note(space, _Noted(reflected_at=position))

    def flush(self) -> None:
        """Write what was noted so far, for a call that is about to read it."""
        self.usage_writer.flush()

    def is_time_to_reflect(self, space: Space, view: View, change: Change) -> bool:
        """Tell whether this change is the one `remember` since the last reflection that should suggest another.

        It takes no lock, so it may be asked inside the write's own transaction.
        """
        count = self.usage_writer.settings.suggest_after
        if not count:
            return False
        unwritten = self.usage_writer.unwritten_reflection(space)
        after = max(unwritten, view.tables.usage.reflected_at())
        return view.tables.usage.nth_store(change.actor, after, count) == change.position

    def _note(self, space: Space, new: _Noted) -> None:
        if space.name in self.writable:
            self.usage_writer.note(space, new)


class UsageWriter:
    """Gathers what all of a process's callers have noted, and writes it in the background."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings.reflect
        self._trace_settings = settings.traces
        self._noted: defaultdict[Space, _Noted] = defaultdict(_Noted)
        self._being_written: dict[Space, _Noted] = {}
        self._traces: defaultdict[Space, deque[traces.Pending]] = defaultdict(
            lambda: deque(maxlen=settings.traces.keep)
        )
        self._noting = threading.Lock()
        self._writing = threading.Lock()
        self._worker = Worker(
            "usage",
            self._write_everything,
            delay=_GATHERING_SECONDS,
            gives_way=_GIVES_WAY_SECONDS,
            runs_on_closing=True,
        )

    def note(self, space: Space, new: _Noted) -> None:
        with self._noting:
            noted = self._noted[space]
            noted.ids |= new.ids
            noted.searches += new.searches
            noted.judgements += new.judgements
            noted.reflected_at = max(noted.reflected_at, new.reflected_at)
        self._worker.wake()

    def note_trace(self, space: Space, pending: traces.Pending, *, is_repeat: bool = False) -> None:
        """Note a call's trace. That of a repeated call takes the place of the earlier one, if that is unwritten."""
        with self._noting:
            unwritten = self._traces[space]
            if is_repeat:
                earlier = [place for place, other in enumerate(unwritten) if _is_same_call(other, pending)]
                if earlier:
                    del unwritten[earlier[-1]]
            unwritten.append(pending)
        self._worker.wake()

    def unwritten_reflection(self, space: Space) -> int:
        """Return the position of the last reflection that the space may not hold yet, or 0."""
        with self._noting:
            unwritten = [self._noted.get(space), self._being_written.get(space)]
            return max((noted.reflected_at for noted in unwritten if noted), default=0)

    def flush(self) -> None:
        """Write all that was noted but the traces, which no call waits for."""
        with self._writing:
            with self._noting:
                self._being_written = self._noted
                self._noted = defaultdict(_Noted)
            for space, noted in self._being_written.items():
                try:
                    self._write(space, noted)
                except ErstwhileError as error:
                    log_failure("recording usage", error, logging.DEBUG)
            self._being_written = {}

    def close(self) -> None:
        """Write what is left, without waiting for long behind another writer."""
        self._worker.close(_CLOSING_SECONDS)

    def _write_everything(self) -> None:
        self.flush()
        with self._noting:
            taken = dict(self._traces)
            self._traces.clear()
        for space, pending in taken.items():
            traces.keep(space, self._trace_settings, pending)

    def _write(self, space: Space, noted: _Noted) -> None:
        for new in noted.judgements:
            judging.store(space, new.fingerprint, new.epoch, new.pairs)
        now = clock.now()
        with space.database.reading() as connection:
            tables = UsageTables(connection)
            ids = tables.unstamped(list(noted.ids), now - _FRESH)
            has_reflected = noted.reflected_at > tables.reflected_at()
        if not (ids or has_reflected or noted.searches):
            return
        expires = now + self.settings.query_days * DAY
        queries = [_logged_query(query, missed, expires) for query, missed in noted.searches]
        with space.database.writing(durable=False) as connection:
            tables = UsageTables(connection)
            tables.stamp(ids, now)
            ledger = Ledger(connection)
            # An erasure empties the log, and what was asked before it must not arrive afterwards.
            if not ledger.changes(after=ledger.position_at(noted.began), verb=ERASE, limit=1):
                tables.log(queries)
            if has_reflected:
                tables.set_reflected_at(noted.reflected_at)


@dataclass(frozen=True, slots=True)
class UseReport(ReplyRecord):
    """The reply of `report_use`: the ids that were counted, and those that name nothing."""

    recorded: tuple[str, ...]
    unknown: tuple[str, ...]


def report_use(space: Space, request: ReportUse) -> UseReport:
    """Count one use of each record or passage that the request names."""
    with space.view() as view:
        ids = {given: _existing_id(view, given) for given in request.ids}
    known = tuple(dict.fromkeys(id for id in ids.values() if id))
    unknown = tuple(headline(given) for given, id in ids.items() if not id)
    if not known:
        named = ", ".join(unknown[:_MOST_NAMED_IDS])
        raise NotFound(
            f"No record or passage in the space {space.name} has any of these ids: {named}. "
            "Pass the `id` or `citation` of each result that helped."
        )
    # Not durable: a count is not worth waiting for the disk.
    with space.database.writing(durable=False) as connection:
        UsageTables(connection).add_uses(known, view.now)
    return UseReport(known, unknown)


def helped(view: View, id: str) -> int:
    """Return how often a record or a passage helped. A record's count includes whatever was merged into it."""
    ids = merges.ids(view, id) if view.find(id) else [id]
    return view.tables.usage.uses(ids)


def _is_same_call(one: traces.Pending, other: traces.Pending) -> bool:
    return (one.trace.actor, one.trace.tool, one.arguments) == (other.trace.actor, other.trace.tool, other.arguments)


def _existing_id(view: View, given: str) -> str:
    """Return the id of the record or passage that `given` cites, or "" if there is none."""
    citation = parse_citation(given)
    if citation is None:
        return ""
    id, _ = citation
    return id if view.find(id) or view.passage(id) else ""


def _logged_query(query: str, missed: bool, expires: int) -> Query:
    text = headline(scrub(query).text, _QUERY_CHARS)
    key = digest(*sorted(set(query_terms(text))))
    return Query(key, text if missed else "", expires)


def _cited_ids(result: ReplyRecord) -> Iterator[str]:
    """Yield the ids of the records that a result cites, and of those whose passages it cites."""
    for part in records_in(result):
        if isinstance(part, PassageHit):
            yield part.source
        elif citation := getattr(part, "citation", ""):
            yield citation.partition("@")[0]
