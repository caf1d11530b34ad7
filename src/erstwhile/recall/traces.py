"""Traces of calls: `Call` records one while it runs, and `keep` stores it without what must not be kept.

`Call` is all the work that tracing puts on a reply's path.
"""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.records import Author, parse_citation
from erstwhile.model.replies import Reply, ReplyRecord, compact, headline, members, shorten
from erstwhile.model.requests.validation import UNSTORABLE, check_size
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.time.dates import HOUR
from erstwhile.model.tombstones import ERASE
from erstwhile.model.traces import MOST_IDS, Pipeline, Trace, Visit, is_recording, recording
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store import traces
from erstwhile.store.engine import Connection
from erstwhile.system import clock
from erstwhile.system.background import log_failure
from erstwhile.system.settings.sections import TraceSettings

_REPLY_CHARS = 64_000
_ARGUMENT_CHARS = 8_000
_VALUE_CHARS = 2_000
# A source is kept verbatim anyway, and the part of it that was left out as erased must not come back this way.
_SOURCE_ARGUMENTS = ("title", "text", "messages")


@dataclass(frozen=True, slots=True)
class Pending:
    """A trace as its call left it. Scrubbing and cutting it is left to whoever writes it."""

    trace: Trace
    arguments: str  # as JSON, since the caller may go on to change its own
    visit: Visit
    shown: Sequence[ReplyRecord]


class Call:
    """One call, hook, import or dream run, recorded while it runs."""

    def __init__(self, settings: TraceSettings, author: Author, tool: str, arguments: Mapping[str, Any]) -> None:
        self._settings = settings
        self._author = author
        self._tool = tool
        self._at = clock.now()
        self._failed = False
        self._seconds = 0.0
        self.arguments = arguments
        self.pipeline = Pipeline()
        # What runs inside another call, as an import does in a dream, only adds stages to that call's trace.
        self.is_traced = settings.enabled and not is_recording()
        self.reply: Reply | str = ""  # as it was sent
        self.shown: Sequence[ReplyRecord] = ()  # what the reply was made from

    @contextmanager
    def running(self) -> Iterator["Call"]:
        """Record the block's stages, its time, and its failure if it fails."""
        if not self.is_traced:
            yield self
            return
        try:
            with recording(self.pipeline):
                yield self
        except BaseException as error:
            cause = str(error) if isinstance(error, ErstwhileError) else f"It failed with {type(error).__name__}."
            self._failed = True
            self.reply = {"error": cause}
            self.shown = ()
            raise
        finally:
            self._seconds = time.perf_counter() - self.pipeline.started

    def pending(self) -> dict[str, Pending]:
        """Return a trace for each space that the call used."""
        visits = self.pipeline.visits
        stages = tuple(self.pipeline.in_order())
        reply = self.reply if isinstance(self.reply, str) else compact(self.reply)
        arguments = self._arguments_as_json()
        has_failed_job = self._tool == "dream" and any(timing.failed for timing in stages)
        omitted = []
        if self._failed:
            omitted.append("refusal")
        if len(visits) > 1 and self._tool not in ("import", "dream"):  # whose replies are only counts
            omitted.append("spaces")
        pending = {}
        for space, visit in visits.items():
            trace = Trace(
                at=self._at,
                expires=self._at + round(self._settings.hours * HOUR),
                tool=self._tool,
                actor=self._author.actor,
                channel=self._author.channel,
                position=visit.position,
                failed=self._failed or has_failed_job,
                seconds=self._seconds,
                arguments={},
                reply=reply,
                reply_chars=len(reply),
                omitted=tuple(omitted),
                ids=(),
                stages=stages,
            )
            pending[space] = Pending(trace, arguments, visit, self.shown)
        return pending

    def _arguments_as_json(self) -> str:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        if self._tool == "ingest":
            given |= {name: _size_in_words(given[name]) for name in _SOURCE_ARGUMENTS if name in given}
        if self._failed:
            try:
                check_size(given)
            except Refused:  # and so was the call, in words that quote nothing
                return "{}"
        return json.dumps(given, skipkeys=True, default=_json_stand_in)


def keep(space: Space, settings: TraceSettings, pending: Sequence[Pending]) -> None:
    """Store traces in their space. Losing one does no harm, so a failure is only logged."""
    finished = [(_finished(item, space.name, settings), item.visit.first_head) for item in pending]
    try:
        with space.database.writing(durable=False) as connection:
            view = space.latest(connection)
            cleared_at = traces.cleared_at(connection)
            erasure = _recent_erasure(view, [head for _, head in finished])
            kept = []
            for trace, head in finished:
                # A call that read the space before an erasure may hold what was erased.
                if trace.at > cleared_at and head >= erasure:
                    kept.append(_with_record_ids(connection, trace))
            # The next thing that people do after erasing something is to search for it.
            if erasure:
                kept = [_without_text(trace, "erasure") for trace in kept]
            table = kept_traces(view, settings)
            table.add(kept)
            table.drop_lapsed()
    except ErstwhileError as error:
        log_failure("recording traces", error, logging.DEBUG)


def kept_traces(view: View, settings: TraceSettings) -> traces.Traces:
    """Return the space's traces that the settings still keep."""
    now = clock.now()
    count = settings.keep if settings.enabled else 0
    return view.tables.traces(now=now, since=now - round(settings.hours * HOUR), keep=count)


def clear(space: Space) -> None:
    with space.database.writing() as connection:
        traces.clear(connection, clock.now())


def drop_lapsed(space: Space, settings: TraceSettings) -> None:
    with space.database.writing(durable=False) as connection:
        kept_traces(space.latest(connection), settings).drop_lapsed()


def _recent_erasure(view: View, heads: list[int]) -> int:
    """Return the position of the last erasure, if it came within the hour or after one of these heads. Otherwise 0."""
    after = min([view.ledger.position_at(view.now - HOUR), *heads])
    return max((change.position for change in view.ledger.changes(after=after, verb=ERASE)), default=0)


def _finished(pending: Pending, space: str, settings: TraceSettings) -> Trace:
    """Return the trace as it may be stored in `space`: with its ids, scrubbed, and cut to size."""
    trace = pending.trace
    if "spaces" in trace.omitted and trace.reply:
        trace = replace(trace, reply=_share_of(space, json.loads(trace.reply)))
    shown = list(pending.shown) if trace.reply else []
    ids = tuple(dict.fromkeys([*_shown_ids(shown, space), *pending.visit.changed]))
    given = json.loads(pending.arguments)
    arguments, _ = scrub_value(given)
    trace = replace(
        trace,
        actor=headline(scrub(trace.actor).text, 100),
        # A call may be refused for a secret that only its tool can tell, so none of its arguments are kept.
        arguments={} if trace.failed else _capped(arguments),
        ids=ids[:MOST_IDS],
    )
    if not settings.text:
        return _without_text(trace, "setting")
    # What the memory holds is clean, but a reply may quote the caller, and cut a secret so that it can't be told.
    if arguments != given:
        return replace(trace, reply="", omitted=(*trace.omitted, "secret"))
    if len(trace.reply) > _REPLY_CHARS:
        trace = replace(trace, reply=trace.reply[:_REPLY_CHARS], omitted=(*trace.omitted, "size"))
    return replace(trace, reply=UNSTORABLE.sub("\ufffd", trace.reply))


def _share_of(space: str, reply: Reply) -> str:
    """Return the part of a sent reply that is from `space`: erasing in one must not leave its text in another."""
    if "results" in reply:
        return compact(reply | {"results": [hit for hit in reply["results"] if hit.get("space") == space]})
    return compact(reply) if reply.get("space") == space else ""


def _shown_ids(level: list[Any], space: str) -> Iterator[str]:
    """Yield the ids that a result shows from `space`, level by level: the hits, then what is folded under them."""
    while level:
        below: list[Any] = []
        for part in level:
            if isinstance(part, list | tuple):
                below += part
                continue
            values = dict(members(part)) if isinstance(part, ReplyRecord) else part
            if isinstance(part, ReplyRecord) and (values.get("space") or space) != space:
                continue
            id = values.get("id")
            citation = parse_citation(id) if isinstance(id, str) else None
            if citation:
                yield citation[0]
            below += [value for name, value in values.items() if name != "fields"]
        level = [part for part in below if isinstance(part, ReplyRecord | dict | list | tuple)]


def _with_record_ids(connection: Connection, trace: Trace) -> Trace:
    """Return the trace with only records' ids, in which a passage counts for its record."""
    records = traces.records_of(connection, list(trace.ids))
    return replace(trace, ids=tuple(dict.fromkeys(records[id] for id in trace.ids if id in records)))


def _capped(arguments: Reply) -> Reply:
    """Return the arguments with long values shortened, and with only characters that can be stored."""

    def cut(value: Any) -> Any:
        if isinstance(value, str):
            return shorten(value, _VALUE_CHARS)
        return value if len(compact(value)) <= _ARGUMENT_CHARS else shorten(compact(value), _VALUE_CHARS)

    shortened = {name: cut(value) for name, value in arguments.items()}
    return dict(json.loads(UNSTORABLE.sub("\ufffd", compact(shortened))))


def _without_text(trace: Trace, why: str) -> Trace:
    numbers = {name: value for name, value in trace.arguments.items() if name in ("limit", "offset", "max_chars")}
    return replace(trace, arguments=numbers, reply="", omitted=(why,))


def _size_in_words(value: object) -> str:
    return f"[a list of {len(value):,}]" if isinstance(value, list | tuple) else f"[{len(str(value)):,} characters]"


def _json_stand_in(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else f"[{type(value).__name__}]"
