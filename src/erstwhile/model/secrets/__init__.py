"""Find credentials in text and replace each with a note of its kind.

A write that holds a hit is refused whole, so a string is never condemned for looking random: it needs a
known shape, or a name beside it that says what it is.

Every imported passage comes through here. So each finder locates candidates by substring search and only
then applies a pattern, whose repeats are bounded or cannot be entered twice: time stays linear.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from erstwhile.model.private import without_private
from erstwhile.model.secrets.checksummed import find_cards, find_seed_phrases
from erstwhile.model.secrets.named import find_assignments, find_headers, find_urls, is_secret, kind_named
from erstwhile.model.secrets.scanning import Hit
from erstwhile.model.secrets.tokens import find_private_keys, find_tokens

__all__ = ["Hit", "Scrubbed", "find_secrets", "scrub", "scrub_value"]


@dataclass(frozen=True, slots=True)
class Scrubbed:
    text: str
    found: tuple[str, ...]  # one kind for each redaction


def scrub(text: str) -> Scrubbed:
    """Leave out private text, and replace each secret with "[redacted: <kind>]".

    Only secrets are counted in `found`. Scrubbing the result finds nothing.
    """
    text = without_private(text)
    found: list[str] = []
    # A redaction can uncover a secret that was glued to it, so look again until the text is clean.
    while hits := find_secrets(text):
        pieces, done = [], 0
        for hit in hits:
            pieces += [text[done : hit.start], _note(hit.kind)]
            found.append(hit.kind)
            done = hit.end
        text = "".join(pieces) + text[done:]
    return Scrubbed(text, tuple(found))


def scrub_value(value: Any) -> tuple[Any, tuple[str, ...]]:
    """Scrub every string and key in a JSON-like value, reading each entry of a mapping as an assignment."""
    found: list[str] = []
    return _scrub_under("", value, found), tuple(found)


def _scrub_under(name: str, value: Any, found: list[str]) -> Any:
    if isinstance(value, dict):
        entries: dict[Any, Any] = {}
        for position, (key, item) in enumerate(value.items(), start=1):
            label = _scrub_under("", key, found)
            while label in entries:  # two redacted keys must not collapse into one entry
                label = f"{label} ({position})"
            entries[label] = _scrub_under(str(label), item, found)
        return entries
    if isinstance(value, list | tuple):
        items = [_scrub_under(name, item, found) for item in value]
        return items if isinstance(value, list) else tuple(items)
    kind = kind_named(name)
    if isinstance(value, str):
        value = without_private(value)
        # A header's name is all that marks its value as a credential.
        header = "Authorization: " if name.lower().endswith("authorization") else ""
        scrubbed = scrub(header + value)
        if scrubbed.found or not (kind and is_secret(value, kind, "literal")):
            found += scrubbed.found
            return scrubbed.text.removeprefix(header)
    elif not (kind == "password" and type(value) is int and value >= 1000):
        return value
    found.append(kind)
    return _note(kind)


def _note(kind: str) -> str:
    return f"[redacted: {kind}]"


def find_secrets(text: str) -> list[Hit]:
    """Return where each secret is, in order and without overlaps."""
    # Unlike str.lower, this keeps every offset the same as in the text.
    folded = text.encode("ascii", "replace").lower()
    candidates = [hit for finder in _FINDERS for hit in finder(text, folded)]
    hits: list[Hit] = []
    for hit in sorted(candidates, key=lambda hit: hit.start):
        if hits and hit.start < hits[-1].end:
            hits[-1] = hits[-1]._replace(end=max(hit.end, hits[-1].end))
        else:
            hits.append(hit)
    return hits


# Where two finders start at the same place, the earlier one names the kind.
_FINDERS: tuple[Callable[[str, bytes], Iterator[Hit]], ...] = (
    find_private_keys,
    find_tokens,
    find_seed_phrases,
    find_cards,
    find_headers,
    find_urls,
    find_assignments,
)
