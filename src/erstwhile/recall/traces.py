"""Keeps traces in their space, without what must not be kept, and reads them back.

Records a call while it runs. This is all the work that tracing puts on a reply's path.
"""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.records import Author, parse_citation
from erstwhile.model.replies import Reply, compact, headline, shorten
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
from erstwhile.system.settings.sections import TraceSettings

_REPLY_CHARS, _ARGUMENT_CHARS, _VALUE_CHARS = 64_000, 8_000, 2_000

logger = logging.getLogger("erstwhile.traces")


@dataclass(frozen=True, slots=True)
class Pending:
    """A trace as its call left it. Scrubbing and cutting it is left to whoever writes it."""

    trace: Trace
    arguments: str  # as JSON, since the caller may go on to change its own
    visit: Visit


def standing(view: View, settings: TraceSettings) -> traces.Traces:
    now, keep = clock.now(), settings.keep * settings.enabled
    return view.tables.traces(now=now, since=now - round(settings.hours * HOUR), keep=keep)


def clear(space: Space) -> None:
    with space.database.writing() as connection:
        traces.clear(connection, clock.now())


def drop_lapsed(space: Space, settings: TraceSettings) -> None:
    with space.database.writing(durable=False) as connection:
        standing(space.latest(connection), settings).drop_lapsed()


def keep(space: Space, settings: TraceSettings, pending: Sequence[Pending]) -> None:
    """Losing a trace does no harm, so a failure is only logged."""
    made = [(_finished(one, space.name, settings), one.visit.first_head) for one in pending]
    try:
        with space.database.writing(durable=False) as connection:
            view = space.latest(connection)
            cleared, erased = traces.cleared_at(connection), _lately_erased(view, made)
            # A call that read the space before an erasure may hold what was erased.
            kept = [_with_records(connection, trace) for trace, head in made if trace.at > cleared and head >= erased]
            # And the next thing that people do is to search for it.
            table = standing(view, settings)
            table.add(_without_text(trace, "erasure") if erased else trace for trace in kept)
            table.drop_lapsed()
    except ErstwhileError as error:
        logger.debug("traces not recorded: %s", type(error).__name__)


def briefly(work: Callable[[], None], seconds: float) -> None:
    """Behind another writer, the work goes on without its caller."""

    def attempt() -> None:
        try:
            work()
        except ErstwhileError as error:
            logger.debug("traces left as they are: %s", type(error).__name__)

    thread = threading.Thread(target=attempt, name="traces", daemon=True)
    thread.start()
    thread.join(seconds)


def _lately_erased(view: View, made: list[tuple[Trace, int]]) -> int:
    """The position of the last erasure, if it came within the hour or after one of these calls began."""
    after = min([view.ledger.position_at(view.now - HOUR), *(head for _, head in made)])
    return max((change.position for change in view.ledger.changes(after=after, verb=ERASE)), default=0)


def _finished(pending: Pending, space: str, settings: TraceSettings) -> Trace:
    trace = pending.trace
    if "spaces" in trace.omitted and trace.reply:
        trace = replace(trace, reply=_share_of(space, json.loads(trace.reply)))
    ids = dict.fromkeys([*_ids_in(parts_of(trace.reply)), *pending.visit.changed])
    given = json.loads(pending.arguments)
    arguments, _ = scrub_value(given)
    actor = headline(scrub(trace.actor).text, 100)
    # A call may be refused for a secret that only its tool can tell, so none of its arguments are kept.
    trace = replace(trace, actor=actor, arguments={} if trace.failed else _capped(arguments), ids=tuple(ids)[:MOST_IDS])
    if not settings.text:
        return _without_text(trace, "setting")
    # What the memory holds is clean, but a reply may quote the caller, and cut a secret so that it can't be told.
    if arguments != given:
        return replace(trace, reply="", omitted=(*trace.omitted, "secret"))
    omitted = trace.omitted + ("size",) * (len(trace.reply) > _REPLY_CHARS)
    return replace(trace, reply=UNSTORABLE.sub("\ufffd", trace.reply[:_REPLY_CHARS]), omitted=omitted)


def parts_of(reply: str) -> list[Any]:
    """A tool's reply is one line of JSON, and a hook's has several among other lines."""
    return [json.loads(line) for line in reply.split("\n") if line.startswith("{")]


def _share_of(space: str, reply: Reply) -> str:
    """Erasing in one space must not leave its text in another's traces."""
    if "results" in reply:
        return compact(reply | {"results": [hit for hit in reply["results"] if hit.get("space") == space]})
    return compact(reply) if reply.get("space") == space else ""


def _ids_in(level: list[Any]) -> Iterator[str]:
    """Level by level, so that the hits come before what is folded under them."""
    while level:
        below: list[Any] = []
        for part in level:
            if isinstance(part, dict):
                if isinstance(id := part.get("id"), str) and (cited := parse_citation(id)):
                    yield cited[0]
                below += (value for name, value in part.items() if name != "fields")
            else:
                below += part
        level = [part for part in below if isinstance(part, dict | list)]


def _with_records(connection: Connection, trace: Trace) -> Trace:
    records = traces.records_of(connection, list(trace.ids))
    return replace(trace, ids=tuple(dict.fromkeys(records[id] for id in trace.ids if id in records)))


def _capped(arguments: Reply) -> Reply:
    def cut(value: Any) -> Any:
        if isinstance(value, str):
            return shorten(value, _VALUE_CHARS)
        return value if len(compact(value)) <= _ARGUMENT_CHARS else shorten(compact(value), _VALUE_CHARS)

    storable = UNSTORABLE.sub("\ufffd", compact({name: cut(value) for name, value in arguments.items()}))
    return dict(json.loads(storable))


def _without_text(trace: Trace, why: str) -> Trace:
    numbers = {name: value for name, value in trace.arguments.items() if name in ("limit", "offset", "max_chars")}
    return replace(trace, arguments=numbers, reply="", omitted=(why,))


# A source is kept verbatim anyway, and the part of it that was left out as erased must not come back this way.
_MATERIAL = ("title", "text", "messages")


class Call:
    def __init__(self, settings: TraceSettings, author: Author, tool: str, arguments: Mapping[str, Any]) -> None:
        self._settings, self._author, self._tool, self.arguments = settings, author, tool, arguments
        self._at = clock.now()
        self._failed = False
        self._seconds = 0.0
        self.pipeline = Pipeline()
        # What runs inside another call, as an import does in a dream, only adds stages to that call's trace.
        self.is_traced = settings.enabled and not is_recording()
        self.reply: Reply | str = ""
        self.result: object = None

    @contextmanager
    def running(self) -> Iterator["Call"]:
        if not self.is_traced:
            yield self
            return
        try:
            with recording(self.pipeline):
                yield self
        except BaseException as error:
            cause = str(error) if isinstance(error, ErstwhileError) else f"It failed with {type(error).__name__}."
            self._failed, self.reply = True, {"error": cause}
            raise
        finally:
            self._seconds = time.perf_counter() - self.pipeline.started

    def pending(self) -> dict[str, Pending]:
        """One for each space that it used."""
        visits, stages = self.pipeline.visits, tuple(self.pipeline.in_order())
        reply = self.reply if isinstance(self.reply, str) else compact(self.reply)
        arguments = self._spelt_arguments()
        is_shared = len(visits) > 1 and self._tool not in ("import", "dream")  # whose replies are only counts
        return {
            space: Pending(
                Trace(
                    at=self._at,
                    expires=self._at + round(self._settings.hours * HOUR),
                    tool=self._tool,
                    actor=self._author.actor,
                    channel=self._author.channel,
                    position=visit.position,
                    failed=self._failed or any(timing.failed for timing in stages if self._tool == "dream"),
                    seconds=self._seconds,
                    arguments={},
                    reply=reply,
                    reply_chars=len(reply),
                    omitted=("refusal",) * self._failed + ("spaces",) * is_shared,
                    ids=(),
                    stages=stages,
                ),
                arguments,
                visit,
            )
            for space, visit in visits.items()
        }

    def _spelt_arguments(self) -> str:
        given = {name: value for name, value in self.arguments.items() if value is not None}
        given |= {name: _size(given[name]) for name in _MATERIAL if self._tool == "ingest" and name in given}
        try:
            if self._failed:
                check_size(given)
        except Refused:  # and so was the call, in words that quote nothing
            return "{}"
        return json.dumps(given, skipkeys=True, default=_plain)


def _size(value: object) -> str:
    return f"[a list of {len(value):,}]" if isinstance(value, list | tuple) else f"[{len(str(value)):,} characters]"


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else f"[{type(value).__name__}]"
