"""Takes secrets out of what is restored: the file may be another program's, or older than a rule that finds them."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from erstwhile.model import tombstones
from erstwhile.model.records import Mark, Passage, Record
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.store.dump import Item

Numbered = tuple[int, Item]

_SHORT = 100
# Most members are short, and the same on line after line.
_scrub_short = lru_cache(maxsize=4096)(scrub)


class Redactor:
    def __init__(self) -> None:
        self.count = 0

    def redacted(self, items: Iterable[Numbered]) -> Iterator[Numbered]:
        """The passages of one message or section are read together, because a secret may lie across a cut."""
        pieces: list[tuple[int, Item, Passage]] = []
        for number, item in items:
            row = self._row(item.row)
            if pieces and not (isinstance(row, Passage) and _continues(pieces[-1][2], row)):
                yield from self._passages(pieces)
                pieces = []
            if isinstance(row, Passage):
                pieces.append((number, item, row))
            else:
                yield number, item._replace(row=row, keys=self._value(list(item.keys)))
        yield from self._passages(pieces)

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
            scrubbed = _scrub_short(value) if len(value) < _SHORT else scrub(value)
            value, found = scrubbed.text, scrubbed.found
        elif value and isinstance(value, dict | list | tuple):
            value, found = scrub_value(value)
        else:
            return value
        self.count += len(found)
        return value


def _continues(last: Passage, passage: Passage) -> bool:
    return (passage.record, passage.since, passage.piece) == (last.record, last.since, last.piece + 1)


def _recut(whole: str, pieces: list[str]) -> list[str]:
    """Keeps the pieces that the redacted whole begins and ends with. The first of the others takes all between."""
    start, stop = 0, len(pieces)
    while start < stop - 1 and whole.startswith(pieces[start]):
        whole, start = whole.removeprefix(pieces[start]), start + 1
    while start < stop - 1 and whole.endswith(pieces[stop - 1]):
        whole, stop = whole.removesuffix(pieces[stop - 1]), stop - 1
    return [*pieces[:start], whole, *[""] * (stop - start - 1), *pieces[stop:]]
