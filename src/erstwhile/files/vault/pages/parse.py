"""Takes a generated file apart. An edit is the difference between two such readings."""

import json
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.vault.pages.escaping import from_inline, lines_of
from erstwhile.model.errors import Refused
from erstwhile.model.records import parse_citation

SECTIONS = ("Current", "Upcoming", "Past")
MONTH = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])")
WIKILINK = re.compile(r"(?<![\\!])\[\[([^\[\]|#]+)(?:#[^\[\]|]*)?(?:\|([^\[\]]*))?\]\]")

HALF_WRITTEN = (
    "It is cut off or lacks its closing comments, and was not applied. Put the whole file back. "
    "If it is whole, add `<!-- erstwhile {} -->` as its last line."
)

_FOOTER_START = "<!-- erstwhile {"
_FOOTER = re.compile(r"^<!-- erstwhile (\{.*\}) -->", re.MULTILINE)
_NOTICE = re.compile(r"> \[!\w+\] (?:Untrusted|Proposed)\b.*")
_BULLET = re.compile(r"\s*(?:[-*+]|[0-9]+[.)])(?:\s+|$)")
_BLOCK_ID = re.compile(r"(?<!\S)\^([a-z][0-9][a-z0-9]{10})\b")
_PERIOD = re.compile(r"\b(from|until) ([^,*]+)")
_LESSON_PARTS = {
    "## Context": "context",
    "## Insight": "insight",
    "## Application": "application",
    "## Supersedes": "supersedes",
}
_TRIGGERS = {"**Trigger:**": "trigger", "**Anti-trigger:**": "anti_trigger"}


@dataclass(frozen=True, slots=True)
class Line:
    """One claim's line on a page."""

    id: str  # empty where the owner added it
    text: str
    section: str
    period: dict[str, str]
    links: tuple[str, ...]
    notes: tuple[str, ...] = field(compare=False)  # the words in italics, such as its project


@dataclass(frozen=True, slots=True)
class Page:
    """A generated file, in its parts."""

    header: str
    title: str
    body: list[str]
    comments: list[str]  # the JSON in each closing one

    def own(self, name: str) -> str:
        """Return one of the properties that identify the page. They can be read even where the YAML is broken."""
        found = re.search(rf"""^{name}: *["']?([\w-]+)["']? *(?:#.*)?$""", self.header, re.MULTILINE)
        return found[1] if found and (parse_citation(found[1]) or MONTH.fullmatch(found[1])) else ""

    @property
    def key(self) -> str:
        return self.own("proposal") or self.own("id")

    def properties(self) -> dict[str, Any]:
        found = front_matter.properties(self.header) if self.header else {}
        if found is None:
            raise Refused("Its front matter is not valid YAML. Mend that.")
        return found

    def block_ids(self) -> set[str]:
        return {id for line in self.body for id in _BLOCK_ID.findall(line)}

    def has_its_end(self, rendered_ids: Container[str] | None = None) -> bool:
        """Return whether every line has its closing comment, or every line that the page was written with."""
        last = self.body[-1] if self.body else ""
        if last.startswith(_FOOTER_START) or (last and _FOOTER_START.startswith(last)):
            return False
        if "{}" in self.comments:
            return True
        is_list = MONTH.fullmatch(self.key) or f"## {SECTIONS[0]}" in self.body
        kept = self.kept()
        if not is_list or kept.get(self.key, {}).get("kind") == "note":
            return bool(self.comments)
        lacking = [id for id in self.block_ids() - kept.keys() if rendered_ids is None or id in rendered_ids]
        return bool(self.comments) and not lacking

    def kept(self) -> dict[str, Any]:
        """Return what the page holds for `sync --adopt`, by id."""
        found: dict[str, Any] = {}
        for comment in self.comments:
            with suppress(ValueError, RecursionError):
                found |= {id: kept for id, kept in json.loads(comment).items() if isinstance(kept, dict)}
        return found

    def parts(self, *, is_lesson: bool, has_insight: bool) -> dict[str, str]:
        """Return a note's text, and the fields that a lesson shows as sections."""
        found: dict[str, list[str]] = {"text": []}
        name = "text"
        for line in self.body:
            label = next((label for label in _TRIGGERS if line.startswith(label)), "")
            if is_lesson and line.rstrip() in _LESSON_PARTS:
                name = _LESSON_PARTS[line.rstrip()]
            elif is_lesson and label:
                name = _TRIGGERS[label]
                found.setdefault(name, []).append(line.removeprefix(label).removeprefix(" "))
            elif name != "supersedes" or not re.fullmatch(r"None|(?:\[\[.*\]\])?", line.strip()):
                is_text = name in ("application", "supersedes") or (name == "insight" and not has_insight)
                found.setdefault("text" if is_text else name, []).append(line)
        return {name: "\n".join(lines_of("\n".join(lines))) for name, lines in found.items()}

    def claims(self, *, has_description: bool) -> tuple[str, list[Line]]:
        """Return the description above the first list, and the lines from there on."""
        description = []
        lines = []
        section = "" if has_description else SECTIONS[0]
        for line in filter(str.strip, self.body):
            heading = re.match(r"#+ +(.*)", line)
            if heading:
                section = heading[1].strip()
                if section not in SECTIONS:
                    raise Refused(f"This page can't keep headings other than {', '.join(SECTIONS)}. Use a note.")
            elif section or _BULLET.match(line):
                lines.append(_line(line, section or SECTIONS[0]))
            else:
                description.append(from_inline(line))
        return "\n".join(description), [line for line in lines if line.text]


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Refused("It is not UTF-8 text. Save it as UTF-8.") from None


def read(text: str) -> Page:
    """Take a page's text apart."""
    header, rest = front_matter.split(text)
    without_gap = re.sub(r"\n(?=\n<!-- erstwhile \{)", "", rest)
    body = lines_of(_FOOTER.sub("", without_gap))
    title = ""
    if body and body[0].startswith("# "):
        title = from_inline(body.pop(0)[2:])
    while body and (not body[0].strip() or _NOTICE.fullmatch(body[0])):
        body.pop(0)
    return Page(header, title, body, _FOOTER.findall(rest))


def _line(line: str, section: str) -> Line:
    """Read a line of the form `- text · *notes* · links ^id`, in which all but the text may be missing."""
    bullet = _BULLET.match(line)
    if bullet:
        line = line[bullet.end() :]
    id = ""
    added = ""  # what was typed after the id
    found = _BLOCK_ID.search(line)
    if found:
        id = found[1]
        added = line[found.end() :]
        line = line[: found.start()]
    pieces = line.strip().split(" · ")
    notes = ""
    links = [link[1].strip() for link in WIKILINK.finditer(line + added)]
    if len(pieces) > 1 and not WIKILINK.sub("", pieces[-1]).strip(", "):
        pieces.pop()
    if len(pieces) > 1 and re.fullmatch(r"\*.*\*", pieces[-1]):
        notes = pieces.pop()
    period = {f"valid_{bound}": date.strip() for bound, date in _PERIOD.findall(notes)}
    words = [from_inline(word) for word in notes.strip("*").split(",") if word.strip()]
    text = WIKILINK.sub(lambda link: link[2] or link[1], " · ".join(pieces) + added)
    return Line(id, from_inline(text), section, period, tuple(links), tuple(words))
