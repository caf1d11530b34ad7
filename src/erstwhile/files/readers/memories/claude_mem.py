"""claude-mem's database: each session's prompts, and the observations and summaries that its model wrote of it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from erstwhile.files.readers.database import Database, Row, is_store, opened
from erstwhile.files.readers.file import File
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.memories.values import date, moment, names, words
from erstwhile.model.imports import Entry, ForeignMemory, Keep, LeftOut, Part, Ref, Say, SourceText
from erstwhile.model.replies import headline, shorten
from erstwhile.model.secrets import scrub

NAME = "claude-mem's database"

_FILE = "claude-mem.db"
_TABLES = {"sdk_sessions", "observations", "session_summaries"}
_TYPES = {"decision": "decision", "bugfix": "event", "feature": "event", "refactor": "event", "change": "event"}
_LISTS = {"files_read": "Read", "files_modified": "Changed", "files_edited": "Changed"}
_SUMMARY = ("request", "investigated", "learned", "completed", "next_steps", "notes")
_CLAIM_CHARS = 600


@dataclass(slots=True)
class _Session:
    row: Row = field(default_factory=dict)
    prompts: list[Row] = field(default_factory=list)
    observations: list[Row] = field(default_factory=list)
    summaries: list[Row] = field(default_factory=list)


def claims(folder: Folder) -> bool:
    """Take claude-mem's own folder whole, so that its logs and settings aren't imported as documents."""
    return folder.path.name == ".claude-mem" and folder.file(_FILE) is not None


def read_folder(folder: Folder) -> Iterator[ForeignMemory]:
    file = folder.file(_FILE)
    if file:
        yield from read(file)


def recognises(file: File) -> bool:
    return is_store(file, lambda database: database.tables >= _TABLES, _FILE)


def read(file: File) -> Iterator[ForeignMemory]:
    with opened(file) as database:
        sessions = _sessions(database)
    entries = (entry for id, session in sessions.items() for entry in _entries(id, session))
    yield ForeignMemory("claude-mem", entries, names_folders=True)


def _sessions(database: Database) -> dict[str, _Session]:
    """Return the sessions by the client's id. Observations and summaries name theirs by the observer's."""
    sessions: dict[str, _Session] = defaultdict(_Session)
    observed = {}
    for row in database.rows("sdk_sessions"):
        sessions[_client_id(row)].row = row
        observed[_observer_id(row)] = _client_id(row)
    for row in database.rows("user_prompts"):
        sessions[_client_id(row)].prompts.append(row)
    for row in database.rows("observations"):
        sessions[observed.get(_observer_id(row), _observer_id(row))].observations.append(row)
    for row in database.rows("session_summaries"):
        sessions[observed.get(_observer_id(row), _observer_id(row))].summaries.append(row)
    return sessions


def _client_id(row: Row) -> str:
    return words(row.get("content_session_id") or row.get("claude_session_id"))


def _observer_id(row: Row) -> str:
    return words(row.get("memory_session_id") or row.get("sdk_session_id"))


def _entries(id: str, session: _Session) -> Iterator[Entry]:
    """Yield a session as a conversation that holds every text whole, and then a claim for each observation."""
    parts = [_part(id, "prompt", row, "user", words(row.get("prompt_text"))) for row in session.prompts]
    first_prompt = words(session.row.get("user_prompt"))
    started = moment(session.row.get("started_at_epoch"))
    if not parts:  # early versions kept only the first
        parts.append(Part(first_prompt, "prompt", "user", started, f"claude-mem:{id}:prompt"))
    parts += [_part(id, "observation", row, "assistant", _observation(row)) for row in session.observations]
    parts += [_part(id, "summary", row, "assistant", _summary(row)) for row in session.summaries]
    parts = sorted((part for part in parts if part.text), key=lambda part: part.at or 0)
    rows = [*session.observations, *session.summaries, session.row]
    project = next(filter(None, map(_project, rows)), "")
    key = f"session {id}"
    if parts:
        title = headline(scrub(words(session.row.get("custom_title")) or first_prompt or parts[0].text).text, 80)
        source = SourceText(f"claude-mem:{id}", "conversation", title, parts, parts[0].at, tags=("claude-mem",))
        yield Keep(key, source, project=project)
    for row in session.observations:
        yield _claim(key, row, project)


def _part(session: str, kind: str, row: Row, speaker: str, text: str) -> Part:
    return Part(text, _locator(kind, row), speaker, _at(row), f"claude-mem:{session}:{_locator(kind, row)}")


def _locator(kind: str, row: Row) -> str:
    return f"{kind} {words(row.get('id'))}"


def _at(row: Row) -> int | None:
    return moment(row.get("created_at_epoch")) or moment(row.get("created_at"))


def _project(row: Row) -> str:
    """Return the name of the repository's folder. A worktree's rows have `repository/worktree`."""
    name = words(row.get("merged_into_project") or row.get("project")).partition("/")[0]
    return "" if name == "unknown-project" else name


def _listed(value: object) -> list[str]:
    """Return the items of a column that holds a JSON list."""
    try:
        items = json.loads(words(value))
    except (ValueError, RecursionError):
        items = value
    return list(filter(None, map(words, items if isinstance(items, list) else [items])))


def _files(row: Row) -> list[str]:
    listed = ((label, _listed(row.get(column))) for column, label in _LISTS.items())
    return [f"{label}: {', '.join(paths)}" for label, paths in listed if paths]


def _observation(row: Row) -> str:
    lines = [words(row.get(column)) for column in ("title", "subtitle", "narrative", "text")]
    lines += [f"- {fact}" for fact in _listed(row.get("facts"))]
    return "\n".join(dict.fromkeys(filter(None, [*lines, *_files(row)])))


def _summary(row: Row) -> str:
    said = ((column.replace("_", " ").capitalize(), words(row.get(column))) for column in _SUMMARY)
    return "\n".join([*(f"{label}: {text}" for label, text in said if text), *_files(row)])


def _claim(session: str, row: Row, project: str) -> Entry:
    heading = ": ".join(filter(None, [words(row.get("title")).rstrip("."), words(row.get("subtitle"))]))
    text = heading or words(row.get("narrative")) or words(row.get("text")) or " ".join(_listed(row.get("facts")))
    if not text:
        return LeftOut("observations without text")
    kind = words(row.get("type"))
    type = _TYPES.get(kind, "fact")
    locator = _locator("observation", row)
    memory = {
        "text": shorten(scrub(text).text, _CLAIM_CHARS),  # in that order, since half a secret can't be told
        "type": type,
        "project": _project(row) or project,
        "tags": names([kind, *_listed(row.get("concepts"))]),
        "valid_from": date(row.get("created_at")) if type == "event" else "",
        "evidence": [{"passage": Ref(session, locator=locator)}],
    }
    return Say(f"{session} {locator}", memory, _at(row))
