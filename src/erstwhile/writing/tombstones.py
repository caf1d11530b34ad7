"""Keeps erased text from coming back through an import or `ingest`."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace

from erstwhile.model import tombstones
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import Mark, Record
from erstwhile.model.text.passages import sections
from erstwhile.model.tombstones import BLANK, KEY, OPENING, SENTENCE, TOKEN, TOMBSTONE, Hasher
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft


@dataclass(frozen=True, slots=True)
class Screened:
    """A source without what the owner has erased."""

    source_text: SourceText
    skipped: int = 0  # messages and sections that were left out, wholly or in part
    tombstones: tuple[Mark, ...] = ()  # those that kept something out


@dataclass(frozen=True, slots=True)
class ScreenedNote:
    """A note without what the owner has erased."""

    note: Record | None  # None where nothing is left of it
    is_closed: bool = False  # the owner erased this whole note
    skipped: int = 0  # sections, names and fields that were left out
    tombstones: tuple[Mark, ...] = ()


def hasher_of(view: View) -> Hasher | None:
    """Return the hasher of a space's tombstones, or None if nothing was ever erased there."""
    marks = view.ledger.rows(Mark, view.position, kind=KEY)
    return Hasher(bytes.fromhex(marks[0].value["key"])) if marks else None


def ensure_hasher(draft: Draft) -> Hasher:
    """Return the space's hasher, giving the space a key for it if it has none."""
    hasher = hasher_of(draft.view)
    if hasher:
        return hasher
    key = secrets.token_bytes(32)
    draft.add(Mark(kind=KEY, name="", value={"key": key.hex()}))
    return Hasher(key)


def veiled(hasher: Hasher, origin: str) -> str:
    """Return a keyed hash of an origin. A plain hash of a source's text would confirm a guess at an erased part."""
    return "veiled:" + hasher.label("veiled", origin)


def is_erased_source(view: View, origin: str) -> bool:
    """Tell whether the owner erased the whole source with this origin."""
    hasher = hasher_of(view)
    return hasher is not None and _Sieve(view, hasher).closes(origin)


def screen(view: View, source: SourceText) -> Screened:
    """Return the source without what the owner has erased."""
    hasher = hasher_of(view)
    if hasher is None:
        return Screened(source)
    sieve = _Sieve(view, hasher)
    if sieve.closes(source.origin):
        return Screened(replace(source, parts=[]), len(source.parts), tuple(sieve.met))
    left, skipped = sieve.sift(source)
    return Screened(left, skipped, tuple(sieve.met))


def screen_note(view: View, note: Record) -> ScreenedNote:
    """Return a note that was read from a file, without what the owner has erased."""
    hasher = hasher_of(view)
    if hasher is None:
        return ScreenedNote(note)
    sieve = _Sieve(view, hasher)
    if sieve.closes(note.origin):
        return ScreenedNote(None, is_closed=True, tombstones=tuple(sieve.met))
    read = SourceText(note.origin, "document", note.title, sections(note.text), tags=note.tags, fields=note.fields)
    left, skipped = sieve.sift(read)
    if not left.parts:
        return ScreenedNote(None, skipped=skipped, tombstones=tuple(sieve.met))
    text = "".join(part.text for part in left.parts) if skipped else note.text
    aliases = sieve.names(note.aliases)
    kept = replace(note, title=left.title, text=text, tags=left.tags, aliases=aliases, fields=left.fields)
    if kept != note:
        skipped = max(skipped, 1)
    return ScreenedNote(kept, skipped=skipped, tombstones=tuple(sieve.met))


class _Sieve:
    """Holds text against a space's tombstones, and notes which of them it met."""

    def __init__(self, view: View, hasher: Hasher) -> None:
        self._view = view
        self._hasher = hasher
        self.met: list[Mark] = []

    def closes(self, origin: str) -> bool:
        """Tell whether the whole source with this origin was erased."""
        return bool(origin and self._known([self._hasher.label("source", origin)]))

    def sift(self, source: SourceText) -> tuple[SourceText, int]:
        """Return what is left of it, and how many of its parts lost text."""
        sifted = [self._part(part) for part in source.parts]
        gone = [text for _, texts in sifted for text in texts]
        erased_turns = self._erased_turns(sifted)
        headings = {name for text in gone for name in tombstones.headings_in(text)}
        parts = [
            replace(part, locator=tombstones.without_headings(part.locator, headings))
            for part, _ in sifted
            if part.text and not (part.step and part.turn in erased_turns)
        ]
        fields = {
            name: value for name, value in source.fields.items() if not self._known([self._hasher.field(name, value)])
        }
        # A tag or a property that was read from the text goes with that text.
        erased = "\n".join(gone)
        tags = tuple(tag for tag in self.names(source.tags) if f"#{tag}" not in erased and f"[[{tag}]]" not in erased)
        fields = {name: value for name, value in fields.items() if f"{name}:: " not in erased}
        title = self._title(source, gone)
        left = replace(source, parts=parts, title=title, tags=tags, fields=fields)
        return left, sum(bool(texts) for _, texts in sifted)

    def _erased_turns(self, sifted: list[tuple[Part, list[str]]]) -> set[str]:
        """Return the turns in which something that was said is erased. They gain no steps, which may repeat it."""
        hashes = {part.turn: self._hasher.label("origin", part.turn) for part, _ in sifted if part.step}
        if not hashes:
            return set()
        known = self._known(hashes.values())
        erased = {turn for turn, name in hashes.items() if name in known}
        turn = ""  # a session that a slash command began has steps before any prompt
        for part, taken in sifted:
            if part.turn or part.speaker == "user":
                turn = part.turn or part.origin
            if taken and part.step in ("", "plan", "rejection"):
                erased.add(turn)
        return erased

    def names(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return those of these tags or aliases that weren't erased."""
        return tuple(name for name in names if not self._known([self._hasher.label("name", name)]))

    def _title(self, source: SourceText, gone: list[str]) -> str:
        """Return the title, or a blank if it was erased.

        Many files share a title, so one that was erased elsewhere counts only beside erased text.
        """
        scopes = [source.origin] if source.origin else []
        if gone:
            scopes.append("")
        is_erased = self._known(self._hasher.label("title", source.title, scope) for scope in scopes)
        if is_erased or any(tombstones.is_taken_from(source.title, text) for text in gone):
            return BLANK
        return source.title

    def _known(self, hashes: Iterable[str]) -> set[str]:
        """Return those of these hashes that have a tombstone."""
        marks = self._view.ledger.rows(Mark, self._view.position, kind=TOMBSTONE, name=list(hashes))
        self.met += marks
        return {mark.name for mark in marks}

    def _part(self, part: Part) -> tuple[Part, list[str]]:
        """Return what is left of a part, and the texts that were taken out of it."""
        whole = [self._hasher.message(part), self._hasher.label("origin", part.origin)]
        if not part.speaker:
            whole.append(self._hasher.text(TOKEN.findall(part.text)))
        if self._known(whole):
            return replace(part, text=""), [part.text]
        spans = self._erased_spans(part.text)
        if not part.speaker:
            spans = _joined([*spans, *self._erased_sentences(part.text)])
        if not spans:
            return part, []
        edges = [0, *(edge for span in spans for edge in span), len(part.text)]
        left = "".join(part.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        taken = [part.text[start:end] for start, end in spans]
        return replace(part, text=left if left.strip() else "", cuts=None), taken

    def _erased_sentences(self, text: str) -> list[tuple[int, int]]:
        hashes = {sentence.span(): self._hasher.sentence(sentence[0]) for sentence in SENTENCE.finditer(text)}
        known = self._known(set(hashes.values()))
        return [span for span, name in hashes.items() if name in known]

    def _erased_spans(self, text: str) -> list[tuple[int, int]]:
        """Return where erased passages stand in a text, wherever that is now: an edit before one moves every cut."""
        view = self._view
        if not view.ledger.rows(Mark, view.position, kind=OPENING, limit=1):
            return []
        tokens = TOKEN.findall(text)
        openings = [self._hasher.opening(tokens, start) for start in range(len(tokens))]
        known = {mark.name for mark in view.ledger.rows(Mark, view.position, kind=OPENING, name=list(set(openings)))}
        if not known:
            return []
        offsets = [*(token.start() for token in TOKEN.finditer(text)), len(text)]
        spans = []
        end = 0
        for start, opening in enumerate(openings):
            if start >= end and opening in known:
                runs = dict(self._hasher.runs(tokens, start))
                found = self._known(runs)
                if found:
                    end = max(runs[name] for name in found)
                    spans.append((offsets[start], offsets[end]))
        return spans


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the spans in order, with those that overlap as one."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
