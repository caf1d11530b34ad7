"""Takes secrets and private text out of what is restored: the file may be another program's, or older than a rule."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from erstwhile.model import tombstones
from erstwhile.model.code.stamps import CodeStamp
from erstwhile.model.records import GROWING_TYPES, Assertion, Mark, Passage, Record
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import Span, private_spans
from erstwhile.store.dump import Item

Numbered = tuple[int, Item]

_PRIVATE_NOTE = "[redacted: private]"

_SHORT = 100

# Most members are short, and the same on line after line.
_scrub_short = lru_cache(maxsize=4096)(scrub)


class Redactor:
    """Redacts the items of one file, and counts what it took out."""

    def __init__(self) -> None:
        self.count = 0
        self._conversations: set[str] = set()
        self._private: dict[str, str] = {}  # by passage: the private text that was taken from it

    def redacted(self, items: Iterable[Numbered]) -> Iterator[Numbered]:
        """Yield the items without their secrets and private text.

        The passages of one message or document are read together, because what is taken may lie across a cut.
        """
        pieces: list[tuple[int, Item, Passage]] = []
        for number, item in items:
            row = self._row(item.row)
            if isinstance(row, Record) and row.type in GROWING_TYPES:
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
        """Yield the passages of one message or document, redacted."""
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
        """Yield the passages of one section, without their secrets."""
        texts = [passage.text for _, _, passage in pieces]
        whole = scrub("".join(texts))
        if whole.found:
            self.count += len(whole.found)
            texts = _recut(whole.text, [scrub(text).text for text in texts])
        for (number, item, passage), text in zip(pieces, texts, strict=True):
            yield number, item._replace(row=passage if text == passage.text else replace(passage, text=text))

    def _row(self, row: Any) -> Any:
        """Return a row with its attributes redacted, apart from a passage's text."""
        if isinstance(row, Mark) and row.kind == tombstones.KEY:
            return row  # it looks like a credential, and the tombstones are useless without it
        before = self.count
        apart = ("id", "text") if isinstance(row, Passage) else ("id",)
        clean = {field.name: self._value(getattr(row, field.name)) for field in fields(row) if field.name not in apart}
        # A triple is an assignment too: relation "password", value "hunter2".
        if isinstance(row, Record) and row.value:
            triple, found = scrub_value({clean["relation"]: clean["value"]})
            if found:
                (note,) = triple.values()
                clean |= {"value": note, "text": clean["text"].replace(clean["value"], note)}
                self.count += 1
        return row if self.count == before else replace(row, **clean)

    def _value(self, value: Any) -> Any:
        if isinstance(value, CodeStamp) and value.state.branch:
            return replace(value, state=replace(value.state, branch=self._value(value.state.branch)))
        if value and isinstance(value, str):
            spans = private_spans(value)
            self.count += len(spans)
            value = _noted(value, spans)
            scrubbed = _scrub_short(value) if len(value) < _SHORT else scrub(value)
            value = scrubbed.text
            found = scrubbed.found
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
    """Cut a redacted text into as many pieces as it had.

    The pieces that it begins and ends with are kept. The first of the others takes all between.
    """
    start = 0
    stop = len(pieces)
    while start < stop - 1 and whole.startswith(pieces[start]):
        whole = whole.removeprefix(pieces[start])
        start += 1
    while start < stop - 1 and whole.endswith(pieces[stop - 1]):
        whole = whole.removesuffix(pieces[stop - 1])
        stop -= 1
    emptied = [""] * (stop - start - 1)
    return [*pieces[:start], whole, *emptied, *pieces[stop:]]
