"""Keeps traces in their space, without what must not be kept, and reads them back."""

import json
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from erstwhile import clock
from erstwhile.model.dates import HOUR
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.intake import UNSTORABLE
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import Reply, compact, headline, shorten
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.stages import MOST_IDS, Visit
from erstwhile.model.tombstones import ERASE
from erstwhile.model.traces import Trace
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.settings.tables import TraceSettings
from erstwhile.store import traces
from erstwhile.store.engine import Connection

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
    return traces.Traces(view.ledger.connection, now=now, since=now - round(settings.hours * HOUR), keep=keep)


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
