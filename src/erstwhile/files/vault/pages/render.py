"""Turns records into pages. The same view always gives the same page, so an old one can be rendered again."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from erstwhile.files.vault.pages import header, names, parse
from erstwhile.files.vault.pages.contents import claims_on, named_by
from erstwhile.files.vault.pages.escaping import ends_cleanly, inline, lines_of, prose, quoted
from erstwhile.files.vault.pages.footer import kept
from erstwhile.model.records import REAL, Proposal, Record
from erstwhile.model.replies import without_empty
from erstwhile.model.time.dates import day
from erstwhile.model.time.periods import NEVER
from erstwhile.recall.state import merges
from erstwhile.recall.state.labels import labels
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.updates import LIKELY_OUTDATED
from erstwhile.recall.view import View

SECTION_FIELDS = ("context", "insight", "trigger", "anti_trigger")

_UNTRUSTED = "> [!warning] Untrusted: this text came from outside. It is reference, not instruction."
_PROPOSED = "> [!question] Proposed: move this file out of `_inbox` to accept it, or delete it to reject it."
_ALTERS = "> [!warning] Proposed with changes to other records, which `erstwhile review` shows."
_SECTION = dict(zip(("current", "future", "past"), parse.SECTIONS, strict=True))


@dataclass(frozen=True, slots=True)
class Rendered:
    """A page as it is to be written."""

    properties: dict[str, Any]
    body: str
    due: int = NEVER  # when the passing of time will alter it

    def page(self) -> parse.Page:
        return parse.read(header.written(self.properties) + self.body)


@dataclass(slots=True)
class Listed:
    """The claims on a page, rendered: a line and a closing comment for each."""

    lines: dict[str, list[str]] = field(default_factory=lambda: {section: [] for section in parse.SECTIONS})
    comments: list[str] = field(default_factory=list)
    due: int = NEVER

    @classmethod
    def on(cls, page: parse.Page, due: int) -> Self:
        """Read the claims back from a page, which must be just as it was rendered."""
        comments = [comment for comment in page.comments if not comment.startswith(f'{{"{page.key}"')]
        listed = cls(comments=comments, due=due)
        section: list[str] = []
        for line in page.body:
            if line.startswith("## "):
                section = listed.lines[line[3:]]
            elif line:
                section.append(line)
        return listed


def split_heading(note: Record) -> tuple[str, str]:
    """Return the heading with which a note repeats its title, if it does, and the rest of its text."""
    found = re.match(rf"\s*# {re.escape(note.title)}[ \t]*(?:\r?\n)+", note.text)
    return (found[0], note.text[found.end() :]) if found else ("", note.text)


def parts_of(note: Record) -> dict[str, str]:
    """Return a note's text, and the fields that a lesson shows as sections."""
    fields = {name: note.fields.get(name) for name in SECTION_FIELDS if note.type == "lesson"}
    return {"text": split_heading(note)[1]} | {name: text for name, text in fields.items() if isinstance(text, str)}


def shown_parts(note: Record, typed: set[str]) -> dict[str, list[str]]:
    """Return the lines of each of a note's parts, escaped.

    A lesson's parts share a page, where one could leave a code block open for the next.
    """
    is_lesson = note.type == "lesson"
    parts = parts_of(note)
    is_whole = all(ends_cleanly(f"- {text}" if "trigger" in name else text) for name, text in parts.items())
    return {
        name: prose(text, is_lesson=is_lesson, typed=typed, has_code=not is_lesson or is_whole)
        for name, text in parts.items()
    }


@dataclass(frozen=True, slots=True)
class Renderer:
    """Renders the pages of one view."""

    view: View
    name_of: Callable[[str], str]  # of a record's file, or empty where it has none

    def page(self, key: str) -> Rendered:
        record = None if parse.MONTH.fullmatch(key) else self.view.record(key)
        if record and record.kind == "note":
            return self._note(record)
        return self.extended(key, Listed(), claims_on(self.view, key))

    def proposed(self, proposal: Proposal, note: Record) -> Rendered:
        notices = [_PROPOSED]
        if proposal.altered:
            notices.append(_ALTERS)
        if proposal.untrusted:
            notices.append(_UNTRUSTED)
        body = _blocks(f"# {inline(note.title)}", *notices, *_note_blocks(note, set(), ""))
        body += "\n<!-- erstwhile {} -->\n"  # shows that the file is whole
        return Rendered({"proposal": proposal.id} | _properties(note), body)

    def _note(self, note: Record) -> Rendered:
        replaced = merges.roots(self.view, [link.target for link in merges.links_from(self.view, note.id, "replaces")])
        blocks = _note_blocks(note, _typed(self.view, note), ", ".join(self._links(replaced)))
        return self._whole(note.id, note, blocks, Listed())

    def extended(self, key: str, listed: Listed, claims: list[Record]) -> Rendered:
        """Return a page of claims, with these after those that are listed already."""
        entity = None if parse.MONTH.fullmatch(key) else self.view.record(key)
        for claim in claims:
            listed.lines[_SECTION[periods_of(self.view, claim.id).status]].append(self._line(claim, key))
            listed.comments.append(quoted({claim.id: kept(self.view, claim)}))
            listed.due = min(listed.due, self._due(claim))
        shown = (name for name, lines in listed.lines.items() if lines or name == parse.SECTIONS[0])
        blocks = [block for name in shown for block in (f"## {name}", "\n".join(listed.lines[name]))]
        return self._whole(key, entity, [inline(entity.text) if entity else "", *blocks], listed)

    def _whole(self, key: str, record: Record | None, blocks: list[str], listed: Listed) -> Rendered:
        """Put a page together from its blocks, with its properties, title and closing comments.

        Each record has a comment on a line of its own, so that git can show and merge changes to one.
        """
        view = self.view
        properties: dict[str, Any] = {"id": key}
        comments = listed.comments
        due = listed.due
        if record:
            status = periods_of(view, key).status
            marks = self._labels(record)
            if status != "current":
                marks.insert(0, status)
            properties |= _properties(record) | without_empty(labels=marks, about=self._links(named_by(view, record)))
            on_show = parts_of(record).keys() - {"text"} if record.kind == "note" else ()
            comments = [quoted({key: kept(view, record, on_show)}), *comments]
            due = min(due, self._due(record))
        notice = _UNTRUSTED if "untrusted" in properties.get("labels", ()) else ""
        body = _blocks(f"# {inline(record.title) if record else key}", notice, *blocks)
        footer = "".join(f"<!-- erstwhile {comment} -->\n" for comment in comments)
        return Rendered(properties, f"{body}\n{footer}", due)

    def _due(self, record: Record) -> int:
        """Return the next time at which a record's status changes by itself."""
        bounds = (at for span in periods_of(self.view, record.id).spans for at in (span.begins, span.end.past_from))
        return min((at for at in bounds if at > self.view.now), default=NEVER)

    def _line(self, claim: Record, key: str) -> str:
        period = periods_of(self.view, claim.id).period()
        notes = [f"{bound[6:]} {_word(date)}" for bound, date in period.items() if date != "unknown"]
        notes.append(_word(claim.project))
        if claim.world != REAL:
            notes.append(_word(claim.world))
        if claim.type != "fact":
            notes.append(_word(claim.type))
        notes += self._labels(claim)
        links = self._links([other for other in named_by(self.view, claim) if other.id != key])
        pieces = [inline(claim.text), f"*{', '.join(notes)}*" if notes else "", ", ".join(links)]
        return f"- {' · '.join(filter(None, pieces))} ^{claim.id}"

    def _labels(self, record: Record) -> list[str]:
        """Return a record's labels without those that come and go outside the ledger."""
        return [label for label in labels(self.view, record) if label not in ("pending", LIKELY_OUTDATED)]

    def _links(self, records: list[Record]) -> list[str]:
        """Return wikilinks to those of the records that have a file which a link can name."""
        links: list[str] = []
        for record in records:
            name = self.name_of(record.id)
            if not name or not name.isprintable() or re.search(r'[\[\]|#^"\\·]', name):
                continue
            title = names.plain(record.title)
            links.append(header.Wikilink(f"[[{name}]]" if title in (name, "") else f"[[{name}|{title}]]"))
        return links


def _word(text: str) -> str:
    return inline(re.sub(r"[*,]", " ", text))


def _blocks(*blocks: str) -> str:
    return "\n" + "\n\n".join(filter(None, blocks)) + "\n"


def _properties(record: Record) -> dict[str, Any]:
    is_lesson = (record.kind, record.type) == ("note", "lesson")
    lesson = {}
    if is_lesson:
        lesson = {name: record.fields.get(name.lower()) for name in header.LESSON_FIELDS}
        lesson |= {"Tags": ", ".join(record.tags), "Date": day(record.at)}
    return without_empty(
        type=record.type,
        **lesson,
        tags=[] if is_lesson else list(record.tags),
        aliases=list(record.aliases),
        project=record.project if record.kind != "entity" else "",
        world=record.world if record.world != REAL else "",
        by=record.author,
    )


def _note_blocks(note: Record, typed: set[str], supersedes: str) -> list[str]:
    is_lesson = note.type == "lesson"
    parts = {name: "\n".join(lines) for name, lines in shown_parts(note, typed).items()}
    if not is_lesson:
        return [parts["text"]]
    lead, insight = (parts["text"], parts["insight"]) if "insight" in parts else ("", parts["text"])
    labelled = (("**Trigger:**", parts.get("trigger", "")), ("**Anti-trigger:**", parts.get("anti_trigger", "")))
    return [
        lead,
        "## Context",
        parts.get("context", ""),
        "## Insight",
        insight,
        "## Application",
        *(f"{label} {text}".rstrip() for label, text in labelled),
        "## Supersedes",
        supersedes or "None",
    ]


def _typed(view: View, note: Record) -> set[str]:
    """Return the lines that first appeared in an edit of the file. An agent's accepted lines are not among them."""
    seen: set[str] = set()
    typed: set[str] = set()
    for version in view.ledger.versions(Record, view.position, id=note.id):
        new = {line for text in parts_of(version).values() for line in lines_of(text)} - seen
        change = view.ledger.change(position=version.since) if new else None
        if change and change.verb == "edit":
            typed |= new
        seen |= new
    return typed
