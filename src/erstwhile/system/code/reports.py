"""Turns what became of a name into what is shown: a change, and its old and new lines. All of it is scrubbed."""

import posixpath
from dataclasses import dataclass, replace

from erstwhile.model.code.anchors import ChangedLines, CodeChange, CodeName
from erstwhile.model.code.renames import likeness
from erstwhile.model.code.syntax import offsets_of, tokens_of
from erstwhile.model.secrets import find_secrets, scrub
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.places import Code, Place

_LINES_BEFORE = 2
_LINES_SHOWN = 9
_LINES_SCANNED = 150  # on either side, since a secret may start above the lines that are shown
_LINE_CHARS = 300
_NAME_CHARS = 120


@dataclass(frozen=True, slots=True)
class Trail:
    """Where a name stood when it was said, and what it is today, if it is anything."""

    name: CodeName
    commit: str
    place: Place
    became: CodeName | None = None
    new_place: Place | None = None
    new_line: str = ""  # of a value: what stands around it, which may show that it is a secret

    @property
    def is_a_change(self) -> bool:
        """A quote or a value that only stands in another file says nothing new."""
        if not self.became or self.became.text != self.name.text:
            return True
        return self.name.kind == "identifier" and self.new_place is not None and self.new_place.path != self.place.path


def change_of(trail: Trail, commit: Commit | None) -> CodeChange:
    """Return the change at the end of a trail. Without a commit, it is uncommitted."""
    name, became = trail.name, trail.became
    change = CodeChange(
        kind="gone",
        name=_shown(name.text),
        name_kind=name.kind,
        path=scrub(trail.place.path).text,
        new_path=scrub(trail.new_place.path).text if trail.new_place else "",
        commit=commit.id if commit else "",
        at=commit.at if commit else None,
    )
    if not became:
        return change
    if name.kind == "value":
        old_value = _shown_value(name.owner, name.text, "")
        now = _shown_value(name.owner, became.text, trail.new_line)
        return replace(change, kind="value", name=_shown(name.owner), old_value=old_value, now=now)
    if name.kind == "path":
        is_beside = posixpath.dirname(became.text) == posixpath.dirname(trail.place.path)
        return replace(change, kind="renamed" if is_beside else "moved", now=change.new_path)
    if became.text == name.text:
        return replace(change, kind="moved", now=change.new_path)
    return replace(change, kind="renamed", now=_shown(became.text))


def _shown(text: str) -> str:
    return " ".join(scrub(text).text.split())[:_NAME_CHARS]


def _shown_value(owner: str, value: str, line: str) -> str:
    """A value may be known as a secret only by its name, or by the line that it stands in."""
    for context in (f'{owner} = "{value}"', line):
        scrubbed = scrub(context)
        if scrubbed.found or (value in context and value not in scrubbed.text):
            return f"[redacted: {next(iter(scrubbed.found), 'private')}]"
    return _shown(value)


def without_repeats(changes: list[CodeChange]) -> list[int]:
    """Return the places of the changes that say something of their own, in order."""
    kept: dict[tuple[str, ...], int] = {}
    for place, change in enumerate(changes):
        if not any(_explains(other, change) for other in changes):
            subject = change.path if change.name_kind == "path" else change.name
            kept.setdefault((change.kind, subject), place)
    return list(kept.values())


def _explains(change: CodeChange, other: CodeChange) -> bool:
    """Whether one change is the reason for another, which then needs no words."""
    if change.name_kind == "path" and change.path and change.path == other.path:
        has_moved_along = other.kind == "moved" and other.name_kind == "identifier" and other.now == change.now
        return has_moved_along or (other.name_kind == "quote" and change.kind == "gone")
    if other.name_kind == "quote" and change.name_kind != "quote" and change.name:
        return change.kind != "moved" and bool(offsets_of(change.name, other.name))
    return False


def lines_of(trail: Trail, then: Code, today: Code) -> ChangedLines | None:
    """Return the lines at which a name stood, beside those at which its successor does."""
    old_text = then.text(trail.place.path)
    if not old_text:
        return None
    new_place = trail.new_place or _nearest_to_quote(trail, today)
    old_first, old = _excerpt(old_text, trail.place.line)
    new_first, new = _excerpt(today.text(new_place.path), new_place.line) if new_place else (0, ())
    return ChangedLines(
        old_path=scrub(trail.place.path).text,
        old_first_line=old_first,
        old=old,
        new_path=scrub(new_place.path).text if new_place else "",
        new_first_line=new_first,
        new=new,
    )


def _nearest_to_quote(trail: Trail, today: Code) -> Place | None:
    """Return the line of today's file that is most like a quote which no longer stands."""
    if trail.name.kind != "quote":
        return None
    quoted = tokens_of(trail.name.text)
    scores = [likeness(quoted, tokens_of(line)) for line in today.text(trail.place.path).split("\n")]
    return Place(trail.place.path, scores.index(max(scores)) + 1) if max(scores) else None


def _excerpt(text: str, line: int) -> tuple[int, tuple[str, ...]]:
    """Return the number of the first line around a line, and those lines."""
    first = max(line - 1 - _LINES_BEFORE, 0)
    start = max(first - _LINES_SCANNED, 0)
    region = "\n".join(text.removesuffix("\n").split("\n")[start : first + _LINES_SCANNED])
    lines = _redacted(region).split("\n")[first - start :][:_LINES_SHOWN]
    shown = scrub("\n".join(lines)).text.split("\n")
    return first + 1, tuple(one[:_LINE_CHARS] for one in shown)


def _redacted(text: str) -> str:
    """Return a text without its secrets, in which every line keeps its number."""
    for hit in reversed(find_secrets(text)):
        breaks = "\n" * text.count("\n", hit.start, hit.end)
        text = f"{text[: hit.start]}[redacted: {hit.kind}]{breaks}{text[hit.end :]}"
    return text
