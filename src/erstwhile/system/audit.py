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
from erstwhile.system.disk import append_line
from erstwhile.system.settings import Settings

_BYTES, _OLD_FILES = 5_000_000, 3
_OUTCOMES = {NotFound: "not_found", Refused: "refused", Unavailable: "unavailable", KeyboardInterrupt: "interrupted"}


@dataclass(slots=True)
class _Call:
    tool: str
    noted: Reply = field(default_factory=dict)
    is_logged: bool = False


_current: ContextVar[_Call | None] = ContextVar("audited_call", default=None)


@contextmanager
def call(settings: Settings, author: Author, tool: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """Logs the block. Where an edge hands the same tool on to `Memory`, the inner block writes the one line."""
    outer, this = _current.get(), _Call(tool)
    token, started, outcome = _current.set(this), time.perf_counter(), "ok"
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
            line = _who(settings, author, arguments) | {"tool": tool, "outcome": outcome, "ms": ms} | this.noted
            _write(_file(settings), line)


def note(reply: Reply) -> None:
    """Adds to the present call's line the ids of what it did, and the length of each list in its reply."""
    if this := _current.get():
        ids = {name: reply.get(name) for name in ("change", "proposal", "batch")}
        this.noted |= {name: id for name, id in ids.items() if isinstance(id, str) and parse_citation(id)}
        this.noted |= without_empty(
            counts={name: len(items) for name, items in reply.items() if isinstance(items, list)}
        )


def acknowledged(settings: Settings) -> list[str]:
    """The changes that callers were lately told of, since the last command that may have replaced a space."""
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
    return next((outcome for kind, outcome in _OUTCOMES.items() if isinstance(error, kind)), "failed")


def _who(settings: Settings, author: Author, arguments: Mapping[str, Any]) -> Reply:
    """The name of a space that was not granted is the caller's text, and is left out."""
    grants, asked = settings.grants, arguments.get("space")
    space = asked.lower() if asked and isinstance(asked, str) else next(iter(grants))
    return without_empty(
        at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z",
        actor=_shown(author.actor),
        channel=author.channel,
        space=space in grants and space,
        mode=grants.get(space) if author.authority == "agent" else author.authority,
    )


@lru_cache(maxsize=64)
def _shown(actor: str) -> str:
    return headline(scrub(actor).text, 100)


def _write(path: Path, line: Reply) -> None:
    """A log that can't be written is no reason to fail a call."""
    with suppress(OSError):
        if append_line(path, json.dumps(line, separators=(",", ":"))) > _BYTES:
            _rotate(path)


def _rotate(path: Path) -> None:
    """Only renames, so a line that another process is writing just now lands in the older file."""
    from filelock import FileLock

    with FileLock(path.with_name(".audit.lock"), blocking=False, mode=0o600):
        if path.stat().st_size > _BYTES:
            for number in range(_OLD_FILES, 0, -1):
                with suppress(FileNotFoundError):
                    Path(f"{path}.{number - 1}" if number > 1 else path).replace(f"{path}.{number}")
