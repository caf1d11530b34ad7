"""The audit log: one line for each call, which says who did what and how it ended, and never holds anyone's text."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.records import Author, parse_citation
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.system.logs import append_to_log
from erstwhile.system.settings import Settings

_BYTES = 5_000_000
_OUTCOMES = {NotFound: "not_found", Refused: "refused", Unavailable: "unavailable", KeyboardInterrupt: "interrupted"}


@dataclass(slots=True)
class _Call:
    tool: str
    noted: Reply = field(default_factory=dict)
    is_logged: bool = False


_current: ContextVar[_Call | None] = ContextVar("audited_call", default=None)


@contextmanager
def call(settings: Settings, author: Author, tool: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Log the block as one call. Where an edge hands the same tool on to `Memory`, the inner block writes the line."""
    outer = _current.get()
    this = _Call(tool)
    token = _current.set(this)
    started = time.perf_counter()
    outcome = "ok"
    try:
        yield
    except BaseException as error:
        outcome = _outcome(error)
        raise
    finally:
        _current.reset(token)
        if outer and outer.tool == tool:
            outer.is_logged = True
        if not this.is_logged:
            ms = round((time.perf_counter() - started) * 1000, 1)
            line = _caller(settings, author, arguments) | {"tool": tool, "outcome": outcome, "ms": ms} | this.noted
            append_to_log(_file(settings), json.dumps(line, separators=(",", ":")), _BYTES)


def note(reply: Reply) -> None:
    """Add to the present call's line the ids of what it did, and the length of each list in the reply that it sent."""
    this = _current.get()
    if not this:
        return
    for name in ("change", "proposal", "batch"):
        id = reply.get(name)
        if isinstance(id, str) and parse_citation(id):
            this.noted[name] = id
    counts = {name: len(items) for name, items in reply.items() if isinstance(items, list)}
    if counts:
        this.noted["counts"] = counts


def acknowledged(settings: Settings) -> list[str]:
    """Return the changes that callers were lately told of, since the last command that may have replaced a space."""
    changes: list[str] = []
    with suppress(FileNotFoundError):
        for text in _file(settings).read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                line = json.loads(text)
                if line["tool"].startswith(("backup", "spaces create", "spaces delete")):
                    changes.clear()
                elif line["outcome"] == "ok" and parse_citation(line["change"]):
                    changes.append(line["change"])
    return changes


def spaces_of_changes(settings: Settings) -> dict[str, str]:
    """Return the space in which each logged change was made."""
    spaces = {}
    for path in _file(settings).parent.glob("audit.jsonl*"):
        with suppress(OSError):
            for text in path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):
                    line = json.loads(text)
                    spaces[str(line["change"])] = str(line["space"])
    return spaces


def _file(settings: Settings) -> Path:
    return settings.home / "logs" / "audit.jsonl"


def _outcome(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return "failed" if error.code else "ok"
    for kind, outcome in _OUTCOMES.items():
        if isinstance(error, kind):
            return outcome
    return "failed"


def _caller(settings: Settings, author: Author, arguments: Mapping[str, Any]) -> Reply:
    """Return who called, when, and on which space. A space that was not granted is the caller's text, and left out."""
    grants = settings.grants
    asked = arguments.get("space")
    space = asked.lower() if asked and isinstance(asked, str) else next(iter(grants))
    return without_empty(
        at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z",
        actor=_scrubbed_actor(author.actor),
        channel=author.channel,
        space=space if space in grants else None,
        mode=grants.get(space) if author.authority == "agent" else author.authority,
    )


@lru_cache(maxsize=64)
def _scrubbed_actor(actor: str) -> str:
    return headline(scrub(actor).text, 100)
