"""What an erasure leaves behind: ids, and keyed hashes by which the same text is known if it comes again."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from erstwhile.model.identity import text_key
from erstwhile.model.imports import Part
from erstwhile.model.text.passages import sections

# Stands where a title, a heading, a speaker or a reason stood.
BLANK = "[erased]"

ERASE = "erase"  # the verb

# Kinds of mark.
ERASED = "erased"
TOMBSTONE = "tombstone"
OPENING = "tombstone opening"
KEY = "tombstone key"
# In the value of an `erased` mark: the row only went along with what the owner meant, and may be read in again.
MAY_RETURN = "may_return"
# In the value of an `erased` mark without an id: the erasure took the secrets.
SECRETS = "secrets"

TOKEN = re.compile(r"\w+|\S")
SENTENCE = re.compile(r"(?:[^\n.!?。]|[.!?](?=\S))++[.!?。]? *")
OPENING_TOKENS = 6
_DISTINCTIVE_TOKENS = 12
_LONGEST_PASSAGE = 1_200


@dataclass(frozen=True, slots=True)
class Hasher:
    """Makes keyed hashes of texts by their tokens, so line endings, wrapping and indentation make no difference."""

    key: bytes

    def _new(self, data: str = "") -> hashlib.blake2b:
        return hashlib.blake2b(data.encode(errors="replace"), key=self.key, digest_size=16)

    def label(self, *parts: str) -> str:
        """Return the hash of a kind and its values, which no text's hash can equal."""
        return self._new("\0" + json.dumps(parts)).hexdigest()

    def sentence(self, text: str) -> str:
        """Return the hash of a sentence's words, so a new bullet or final stop makes no difference."""
        return self.label("sentence", *re.findall(r"\w+", text.casefold()))

    def field(self, name: str, value: object) -> str:
        return self.label("field", name, json.dumps(value, sort_keys=True, default=str))

    def text(self, tokens: Sequence[str]) -> str:
        return self._new("".join(tokens)).hexdigest()

    def opening(self, tokens: Sequence[str], start: int = 0) -> str:
        """Return the hash of the first few tokens from `start`."""
        return self.text(tokens[start : start + OPENING_TOKENS])

    def runs(self, tokens: Sequence[str], start: int) -> Iterator[tuple[str, int]]:
        """Yield the hash and the end of each run of tokens from `start` that could have been a passage."""
        running = self._new()
        size = 0
        for end, token in enumerate(tokens[start : start + _LONGEST_PASSAGE], start + 1):
            size += len(token)
            if size > _LONGEST_PASSAGE:
                return
            running.update(token.encode(errors="replace"))
            if end - start >= OPENING_TOKENS:
                yield running.hexdigest(), end

    def message(self, part: Part) -> str:
        """Return a message's hash. A short one is known by its place too.

        Erasing one "yes, do that" must not silence every later one.
        """
        tokens = TOKEN.findall(part.text)
        if len(tokens) >= _DISTINCTIVE_TOKENS:
            return self.text(tokens)
        return self.label("message", part.speaker, part.locator or str(part.at), "".join(tokens))


def headings_in(text: str) -> set[str]:
    """Return a text's headings, as the locators of other passages repeat them."""
    return {name for part in sections(text) for name in part.locator.split(" > ") if name}


def without_headings(locator: str, headings: set[str]) -> str:
    """Return the locator with these headings blanked."""
    return " > ".join(BLANK if name in headings else name for name in locator.split(" > "))


def is_taken_from(title: str, text: str) -> bool:
    """Return whether the title is the text's first words or one of its headings, as an untitled source's is."""
    opening = text_key(title.rstrip("…"))
    return bool(opening) and (text_key(text.lstrip("# \n")).startswith(opening) or title in headings_in(text))
