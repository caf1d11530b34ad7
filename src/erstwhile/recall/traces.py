"""Keeps traces in their space, without what must not be kept, and reads them back."""

import json
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import Reply, compact, headline, shorten
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.stages import MOST_IDS, Visit
from erstwhile.model.tombstones import ERASE
from erstwhile.model.traces import Trace
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.settings import TraceSettings
from erstwhile.store import traces

HOUR = 3_600_000_000
_REPLY_CHARS, _ARGUMENT_CHARS, _VALUE_CHARS = 64_000, 8_000, 2_000
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

logger = logging.getLogger("erstwhile.traces")


@dataclass(frozen=True, slots=True)
class Pending:
    """A trace as its call left it. Scrubbing and cutting it is left to whoever writes it."""

    trace: Trace
    arguments: str  # as JSON, since the caller may go on to change its own
    visit: Visit


def standing(view: View, settings: TraceSettings) -> traces.Traces:
    now, keep = time.time_ns() // 1000, settings.keep * settings.enabled
    return traces.Traces(view.ledger.connection, now=now, since=now - round(settings.hours * HOUR), keep=keep)


def clear(space: Space) -> None:
    with space.database.writing() as connection:
        traces.clear(connection, time.time_ns() // 1000)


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
            kept = [trace for trace, head in made if trace.at > cleared and head >= erased]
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
    arguments, secrets = scrub_value(json.loads(pending.arguments))
    actor = headline(scrub(trace.actor).text, 100)
    trace = replace(trace, actor=actor, arguments=_capped(arguments), ids=tuple(ids)[:MOST_IDS])
    if not settings.text:
        return _without_text(trace, "setting")
    # What the memory holds is clean already, so a reply has a secret only where it repeats the caller.
    reply = _UNSTORABLE.sub("\ufffd", _scrubbed(trace.reply) if secrets or trace.failed else trace.reply)
    omitted = ("secret",) * (bool(secrets) or reply != trace.reply) + ("size",) * (len(reply) > _REPLY_CHARS)
    return replace(trace, reply=reply[:_REPLY_CHARS], omitted=trace.omitted + omitted)


def _scrubbed(reply: str) -> str:
    """Value by value, since JSON's escapes would hide a secret."""
    lines = reply.split("\n")
    clean = (scrub_value(json.loads(line)) if line.startswith("{") else (None, ()) for line in lines)
    return "\n".join(compact(value) if found else line for line, (value, found) in zip(lines, clean, strict=True))


def parts_of(reply: str) -> list[Any]:
    """A tool's reply is one line of JSON, and a hook's has several among other lines."""
    return [json.loads(line) for line in reply.split("\n") if line.startswith("{")]


def _share_of(space: str, reply: Reply) -> str:
    """Erasing in one space must not leave its text in another's traces."""
    if "results" in reply:
        return compact(reply | {"results": [hit for hit in reply["results"] if hit.get("space") == space]})
    return compact(reply) if reply.get("space") == space else ""


def _ids_in(part: Any) -> Iterator[str]:
    """A passage stands for its record."""
    if isinstance(part, dict):
        id = part.get("source", part.get("id"))
        if isinstance(id, str) and (cited := parse_citation(id)):
            yield cited[0]
        part = [value for name, value in part.items() if name not in ("fields", "passages")]
    for inner in part if isinstance(part, list) else ():
        if isinstance(inner, dict | list):
            yield from _ids_in(inner)


def _capped(arguments: Reply) -> Reply:
    def cut(value: Any) -> Any:
        if isinstance(value, str):
            return shorten(value, _VALUE_CHARS)
        return value if len(compact(value)) <= _ARGUMENT_CHARS else shorten(compact(value), _VALUE_CHARS)

    storable = _UNSTORABLE.sub("\ufffd", compact({name: cut(value) for name, value in arguments.items()}))
    return dict(json.loads(storable))


def _without_text(trace: Trace, why: str) -> Trace:
    numbers = {name: value for name, value in trace.arguments.items() if name in ("limit", "offset", "max_chars")}
    return replace(trace, arguments=numbers, reply="", omitted=(why,))
