"""Turns an export back into its space. This is the one write that keeps positions and times, and so is no change.

What the items of a file must satisfy beyond their types, so that every later read of the space works.

Takes secrets and private text out of what is restored: the file may be another program's, or older than a rule.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from erstwhile.files.export import jsonl
from erstwhile.files.export.jsonl import NAMES, ROWS, explained
from erstwhile.files.readers.file import printable
from erstwhile.model import tombstones
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Change, Mark, Passage, Proposal, Record, Row
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import Span, private_spans
from erstwhile.model.time.periods import dated
from erstwhile.model.vocabulary import VocabularyFile
from erstwhile.recall.index import update
from erstwhile.recall.space import Space
from erstwhile.recall.state import judges, projects, vocabulary
from erstwhile.store import dump
from erstwhile.store.dump import Item
from erstwhile.store.engine import Connection
from erstwhile.writing.plans import PLANS

_NEEDED_BY_MARKS = {projects.RENAMED: ("to",), judges.VERDICT: ("by", "verdict"), tombstones.KEY: ("key",)}
_ORDER = list(ROWS.values())


class Checker:
    """Takes the items in the file's order. How versions fit with each other is left to the store."""

    def __init__(self) -> None:
        self._head: Change | None = None
        self._section = 0

    def check(self, item: Item) -> None:
        row = item.row
        if (section := _ORDER.index(type(row))) < self._section:
            raise Refused(f"{NAMES[type(row)]} lines come before {NAMES[_ORDER[self._section]]} lines.")
        self._section = section
        if isinstance(row, Row):
            self._check_positions(row.since, row.since if item.until is None else item.until)
        match row:
            case Change():
                self._check_change(row)
            case Assertion():
                dated(row.valid_from), dated(row.valid_until)
            case Mark():
                _check_mark(row)
            case Proposal():
                _check_steps(row)

    @property
    def _position(self) -> int:
        return self._head.position if self._head else 0

    def _check_change(self, change: Change) -> None:
        if change.position != self._position + 1:
            raise Refused(f"this change has position {change.position}, where {self._position + 1} is due.")
        if self._head and change.at < self._head.at:
            raise Refused("this change is earlier than the one before it.")
        self._head = change

    def _check_positions(self, since: int, until: int) -> None:
        if not 1 <= since <= until <= self._position:
            raise Refused(f"its positions should be in order, and from 1 to that of the last change, {self._position}.")


def _check_mark(mark: Mark) -> None:
    for name in _NEEDED_BY_MARKS.get(mark.kind, ()):
        if not isinstance(mark.value.get(name), str):
            raise Refused(f"the value of a {mark.kind} mark needs the text `{name}`.")
    if mark.kind == tombstones.KEY and not re.fullmatch("[0-9a-f]{64}", str(mark.value["key"])):
        raise Refused("the `key` of the tombstones should be 64 hexadecimal digits.")
    if mark.kind == vocabulary.MARK:
        try:
            VocabularyFile.model_validate(mark.value)
        except ValidationError as error:
            raise Refused(f"in this vocabulary, {explained(error)}") from None


def _check_steps(proposal: Proposal) -> None:
    for step in proposal.steps:
        is_shaped = step.keys() == {"tool", "arguments"} and isinstance(step["arguments"], dict)
        if not is_shaped or str(step["tool"]) not in PLANS:
            raise Refused(f"a proposal's step should have `arguments` and a `tool`, one of {', '.join(PLANS)}.")


Numbered = tuple[int, Item]

_PRIVATE_NOTE = "[redacted: private]"
_SHORT = 100
# Most members are short, and the same on line after line.
_scrub_short = lru_cache(maxsize=4096)(scrub)


class Redactor:
    def __init__(self) -> None:
        self.count = 0
        self._conversations: set[str] = set()
        self._private: dict[str, str] = {}  # by passage: the private text that was taken from it

    def redacted(self, items: Iterable[Numbered]) -> Iterator[Numbered]:
        """The passages of one message or document are read together, because what is taken may lie across a cut."""
        pieces: list[tuple[int, Item, Passage]] = []
        for number, item in items:
            row = self._row(item.row)
            if isinstance(row, Record) and row.type == "conversation":
                self._conversations.add(row.id)
            if pieces and not (isinstance(row, Passage) and self._continues(pieces[-1][2], row)):
                yield from self._whole(pieces)
                pieces = []
            if isinstance(row, Assertion) and self._is_private(row.quote, row.passage):
                row = replace(row, quote=_PRIVATE_NOTE)
            if isinstance(row, Passage):
                pieces.append((number, item, row))
            else:
                yield number, item._replace(row=row, keys=self._value(list(item.keys)))
        yield from self._whole(pieces)

    def _continues(self, last: Passage, passage: Passage) -> bool:
        if (passage.record, passage.since) != (last.record, last.since):
            return False
        return passage.record not in self._conversations or passage.piece == last.piece + 1

    def _is_private(self, quote: str, passage: str) -> bool:
        """Say whether a quote is of a passage that lost private text, and has words of that text at either end."""
        private = self._private.get(passage, "").split()
        words = quote.split()
        return bool(words) and (words[0] in private or words[-1] in private)

    def _whole(self, pieces: list[tuple[int, Item, Passage]]) -> Iterator[Numbered]:
        passages = self._without_private([passage for _, _, passage in pieces])
        pieces = [(number, item, passage) for (number, item, _), passage in zip(pieces, passages, strict=True)]
        for _, section in groupby(pieces, key=lambda piece: piece[2].ordinal - piece[2].piece):
            yield from self._passages(list(section))

    def _without_private(self, passages: list[Passage]) -> list[Passage]:
        """Put a note in the place of private text, and drop the headings that stood only inside it."""
        whole = "".join(passage.text for passage in passages)
        spans = private_spans(whole)
        if not spans:
            return passages
        self.count += len(spans)
        public = _noted(whole, spans)
        cleaned = []
        start = 0
        for passage in passages:
            end = start + len(passage.text)
            within = [(max(first - start, 0), last - start) for first, last in spans if first < end and last > start]
            taken = " ".join(passage.text[first:last] for first, last in within)
            self._private[passage.id] = taken.replace("<", " ").replace(">", " ")
            locator = passage.locator
            if passage.record not in self._conversations:
                locator = " > ".join(name for name in locator.split(" > ") if name in public or name not in whole)
            cleaned.append(replace(passage, text=_noted(passage.text, within), locator=locator))
            start = end
        return cleaned

    def _passages(self, pieces: list[tuple[int, Item, Passage]]) -> Iterator[Numbered]:
        texts = [passage.text for _, _, passage in pieces]
        if (whole := scrub("".join(texts))).found:
            self.count += len(whole.found)
            texts = _recut(whole.text, [scrub(text).text for text in texts])
        for (number, item, passage), text in zip(pieces, texts, strict=True):
            yield number, item._replace(row=passage if text == passage.text else replace(passage, text=text))

    def _row(self, row: Any) -> Any:
        if isinstance(row, Mark) and row.kind == tombstones.KEY:
            return row  # it looks like a credential, and the tombstones are useless without it
        before = self.count
        apart = ("id", "text") if isinstance(row, Passage) else ("id",)
        clean = {field.name: self._value(getattr(row, field.name)) for field in fields(row) if field.name not in apart}
        # A triple is an assignment too: relation "password", value "hunter2".
        if isinstance(row, Record) and row.value and (found := scrub_value({clean["relation"]: clean["value"]}))[1]:
            (note,) = found[0].values()
            clean |= {"value": note, "text": clean["text"].replace(clean["value"], note)}
            self.count += 1
        return row if self.count == before else replace(row, **clean)

    def _value(self, value: Any) -> Any:
        if value and isinstance(value, str):
            spans = private_spans(value)
            self.count += len(spans)
            value = _noted(value, spans)
            scrubbed = _scrub_short(value) if len(value) < _SHORT else scrub(value)
            value, found = scrubbed.text, scrubbed.found
        elif value and isinstance(value, dict | list | tuple):
            clean, found = scrub_value(value)
            if clean != value and not found:  # only private text was left out
                self.count += 1
            value = clean
        else:
            return value
        self.count += len(found)
        return value


def _noted(text: str, spans: list[Span]) -> str:
    """Return the text with a note in the place of each private span."""
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return _PRIVATE_NOTE.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def _recut(whole: str, pieces: list[str]) -> list[str]:
    """Keeps the pieces that the redacted whole begins and ends with. The first of the others takes all between."""
    start, stop = 0, len(pieces)
    while start < stop - 1 and whole.startswith(pieces[start]):
        whole, start = whole.removeprefix(pieces[start]), start + 1
    while start < stop - 1 and whole.endswith(pieces[stop - 1]):
        whole, stop = whole.removesuffix(pieces[stop - 1]), stop - 1
    return [*pieces[:start], whole, *[""] * (stop - start - 1), *pieces[stop:]]


def restore(space: Space, path: Path) -> Reply:
    """All or nothing. `restored` counts the lines of each kind, and is empty where the space has them already."""
    with space.database.reading() as connection:
        if not dump.is_empty(connection):
            if not all(dump.holds(connection, item) for _, item in _checked(path)):
                raise _occupied(space, path)
            return {"space": space.name, "restored": {}}
    redactor = Redactor()
    with space.database.writing() as connection:
        if not dump.is_empty(connection):
            raise _occupied(space, path)
        counts = _load(connection, path, redactor.redacted(_checked(path)))
        update.rebuild(space.latest(connection))
    return {"space": space.name, "restored": dict(counts)} | without_empty(redacted=redactor.count or None)


def _occupied(space: Space, path: Path) -> Refused:
    return Refused(
        f"{printable(path)} is an export of a whole space, which can only go into an empty one, and the space "
        f"{space.name} is not empty. Nothing was imported. Add `--space NEW`, with a name that is not in use."
    )


def _checked(path: Path) -> Iterator[Numbered]:
    checker = Checker()
    for number, item in jsonl.read(path):
        with jsonl.at_line(path, number):
            checker.check(item)
        yield number, item


def _load(connection: Connection, path: Path, items: Iterator[Numbered]) -> Counter[str]:
    loader, counts = dump.Loader(connection), Counter[str]()
    for number, item in items:
        name = NAMES[type(item.row)]
        if not loader.add(item):
            raise jsonl.refusal(path, number, f"an earlier {name} line has the id {item.row.id} too.")
        counts[name] += 1
    if flaw := loader.finish():
        # Reading again is cheaper than keeping every line's number.
        alike = (numbered for numbered in jsonl.read(path) if type(numbered[1].row) is flaw.row)
        number, item = next(islice(alike, flaw.ordinal - 1, None))
        raise jsonl.refusal(path, number, f"the {NAMES[flaw.row]} {item.row.id} {flaw.problem}.")
    return counts
