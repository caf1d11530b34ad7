"""Agent Engrams: one lesson to a Markdown file."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.folder import beside
from erstwhile.files.readers.memories.values import moment, names
from erstwhile.model.imports import Alter, Entry, ForeignMemory, LeftOut, Ref, Say

NAME = "Agent Engrams"

_DURABILITIES = ("permanent", "workaround", "hypothesis")
_TITLE = re.compile(r"\A\s*#[ \t]+(.+)\n?")
_SUPERSEDES = re.compile(r"^##[ \t]+Supersedes[ \t]*$(.*?)(?=^#|\Z)", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_TRIGGER = re.compile(r"^[-* \t]{0,8}\*\*((?:anti-)?trigger)(?::\*\*|\*\*:)(.+)", re.MULTILINE | re.IGNORECASE)
_SEPARATOR = re.compile(r"[\n,()\[\]`<>]|^\s*[-*] ", re.MULTILINE)


def recognises(file: File) -> bool:
    """Return whether the file is such a lesson. A note on a tent has a category and a durability too."""
    properties = _properties(front_matter.split((file.head or "").lstrip())[0])
    if not {"category", "durability"} <= properties.keys():
        return False
    return properties["durability"].lower() in _DURABILITIES or {"agent", "date"} <= properties.keys()


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory("agent-engrams", _entries(file))


def _entries(file: File) -> Iterator[Entry]:
    lesson, superseded = _lesson(file)
    yield lesson
    for name in superseded:
        other = beside(file).file(name)
        if other and other.path != file.path and recognises(other):
            older, _ = _lesson(other)
            yield older  # its own turn may come later
            ending = {"id": Ref(older.key), "action": "end", "others": [Ref(lesson.key)]}
            yield Alter(f"{lesson.key} supersedes {older.key}", ending, lesson.at, lesson.by)
        else:
            yield LeftOut("superseded lessons that are missing")


def _properties(header: str) -> dict[str, str]:
    """Return a header's properties. Values are unquoted, so YAML would cut `Task #123` and refuse `fix: a bug`."""
    found: dict[str, str] = {}
    name = ""
    for line in header.splitlines()[1:-1]:
        if line.lstrip().startswith("- ") and name:
            found[name] += f",{line.lstrip()[2:]}"
        elif ":" in line:
            name, _, value = line.partition(":")
            name = name.strip().lower()
            value = value.strip()
            found[name] = value[1:-1] if value[:1] in ("'", '"') and value.endswith(value[0]) else value
    return found


def _lesson(file: File) -> tuple[Say, list[str]]:
    """Return the lesson, and the names of the files that it supersedes."""
    header, body = front_matter.split(file.text().lstrip())
    properties = _properties(header)
    heading = _TITLE.match(body)
    title = heading[1].strip() if heading else printable(file.path.stem)
    paths = _SEPARATOR.split("\n".join([properties.pop("supersedes", ""), *_SUPERSEDES.findall(body)]))
    superseded = [PureWindowsPath(path.strip()).name for path in paths if path.strip().endswith(".md")]
    text = _SUPERSEDES.sub(_unless_empty, body[heading.end() :] if heading else body).strip()
    triggers = {name.lower().replace("-", "_"): value.strip() for name, value in _TRIGGER.findall(body)}
    tags = names(properties.pop("tags", "").strip("[]"))
    at = moment(properties.pop("date", ""))
    fields = {name: value for name, value in (properties | triggers).items() if value}
    memory = {"kind": "note", "type": "lesson", "title": title, "text": text or title, "tags": tags, "fields": fields}
    # File names alone collide: every title in another script has the same empty slug.
    key = f"{printable(file.path.name)} {title}"
    return Say(key, memory, at, properties.get("agent", "")), list(dict.fromkeys(superseded))


def _unless_empty(section: re.Match[str]) -> str:
    return "" if section[1].strip().lower() in ("", "none") else section[0]
