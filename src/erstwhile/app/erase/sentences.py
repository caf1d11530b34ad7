"""Finds the other places where the very sentence of an erased claim stands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from erstwhile.app.erase.matching import clue, folded, has_code, plain
from erstwhile.model.records import Passage, Record
from erstwhile.recall.view import View

# Scripts without spaces count a character as a word.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
_FEWEST_WORDS = 3
_FEWEST_BYTES = 15
_OPENING_WORDS = 2
_MOST_SCREENED = 200  # sentences. With more, going through a text word by word is quicker.

Words = tuple[str, ...]


class Sentences:
    """Claims' sentences, as whole words, whatever their case, spacing and punctuation."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_opening: defaultdict[Words, set[Words]] = defaultdict(set)
        self._distinctive: set[Words] = set()
        self._longest_first: set[Words] = set()
        for text in texts:
            words = _words(text)
            if words:
                self._by_opening[words[:_OPENING_WORDS]].add(words)
                self._longest_first.add(tuple(sorted(words, key=len, reverse=True)))
            if has_code(text) or (len(words) >= _FEWEST_WORDS and len(plain(text).encode()) >= _FEWEST_BYTES):
                self._distinctive.add(words)

    def held_by(self, text: str) -> set[Words]:
        """Return the sentences that stand in a text."""
        if not self._may_be_in(text):
            return set()
        words = _words(text)
        found = set()
        for start in range(len(words)):
            for size in range(1, _OPENING_WORDS + 1):
                for sentence in self._by_opening.get(words[start : start + size], ()):
                    if words[start : start + len(sentence)] == sentence:
                        found.add(sentence)
        return found

    def _may_be_in(self, text: str) -> bool:
        """Return False for a text that lacks a word of each sentence, as nearly all do."""
        if len(self._longest_first) > _MOST_SCREENED:
            return True
        text = folded(text)
        return any(words[0] in text and all(word in text for word in words) for words in self._longest_first)

    def is_distinctive(self, held: set[Words]) -> bool:
        """Return whether any of these sentences is particular to its claim.

        A short sentence, such as "Use pnpm", stands in messages that have nothing to do with the claim.
        """
        return not self._distinctive.isdisjoint(held)

    def passages(self, view: View) -> Iterator[tuple[Passage, bool]]:
        """Yield each passage of a source that holds one, and whether that is distinctive."""
        if not self._by_opening:
            return
        for pieces in view.tables.eraser.messages(self._may_be_in):
            held = self.held_by("".join(piece.text for piece in pieces))
            if not held or view.ledger.versions(Record, view.position, id=pieces[0].record)[0].kind != "source":
                continue
            # Where no piece holds it alone, a cut divides it.
            holding = [piece for piece in pieces if self.held_by(piece.text)] or pieces
            for piece in holding:
                yield piece, self.is_distinctive(self.held_by(piece.text) or held)

    def records(self, view: View) -> Iterator[Record]:
        """Yield the claims, entities and notes whose text holds a distinctive one."""
        if not self._distinctive:
            return
        clues = {clue(" ".join(words)) for words in self._distinctive}
        for record in view.tables.eraser.maybe_holding(Record, ["text"], clues):
            if self.is_distinctive(self.held_by(record.text)):
                yield record


def _words(text: str) -> Words:
    return tuple(_WORD.findall(plain(text)))
