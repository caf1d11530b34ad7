"""Find credentials in text and replace each with a note of its kind.

A write that holds a hit is refused whole, so a string is never condemned for looking random: it needs a
known shape, or a name, word or position beside it that says what it is.

Every imported passage comes through here. So each finder locates candidates by substring search and only
then applies a pattern, whose repeats are bounded or cannot be entered twice: time stays linear.
"""

import re
from binascii import a2b_base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from string import ascii_lowercase, digits
from typing import Any

from erstwhile.model.secrets.assignments import find_columns, find_named
from erstwhile.model.secrets.names import mark_of
from erstwhile.model.secrets.nearby import find_beside_ids, find_commented, find_nearby
from erstwhile.model.secrets.patterns import Hit, runs
from erstwhile.model.secrets.positions import find_by_position, find_cookies, find_in_connections, find_in_manifests
from erstwhile.model.secrets.tokens import find_private_keys, find_tokens
from erstwhile.model.secrets.values import Doubt
from erstwhile.model.secrets.wallets import find_cards, find_seed_phrases
from erstwhile.model.text.private import without_private

__all__ = ["Hit", "Scrubbed", "find_secrets", "scrub", "scrub_value"]


@dataclass(frozen=True, slots=True)
class Scrubbed:
    """A text without its secrets, and the kinds that were found."""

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
        pieces = []
        done = 0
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


def find_secrets(text: str) -> list[Hit]:
    """Return where each secret is, in order and without overlaps."""
    # Unlike str.lower, this keeps every offset the same as in the text.
    folded = text.encode("ascii", "replace").lower()
    if "[redacted: " in text:  # a note names a kind of secret, which must not mark what stands beside it
        folded = re.sub(rb"\[redacted: [\w .]{1,40}\]", lambda note: b" " * len(note[0]), folded)
    candidates = [hit for finder in _FINDERS for hit in finder(text, folded)]
    hits: list[Hit] = []
    for hit in sorted(candidates, key=lambda hit: hit.start):
        if hits and hit.start < hits[-1].end:
            hits[-1] = hits[-1]._replace(end=max(hit.end, hits[-1].end))
        else:
            hits.append(hit)
    return hits


def _scrub_under(name: str, value: Any, found: list[str]) -> Any:
    """Return a value scrubbed as one that is assigned to `name`, and add the kinds to `found`."""
    if isinstance(value, dict):
        entries: dict[Any, Any] = {}
        for position, (key, item) in enumerate(value.items(), start=1):
            label = _scrub_under("", key, found)
            while label in entries:  # two redacted keys must not collapse into one entry
                label = f"{label} ({position})"
            # In {"name": "DB_PASSWORD", "value": ...}, it is the other entry that names the value.
            named = value.get("name", value.get("key", label)) if label == "value" else label
            entries[label] = _scrub_under(str(named), item, found)
        return entries
    if isinstance(value, list | tuple):
        items = [_scrub_under(name, item, found) for item in value]
        return items if isinstance(value, list) else tuple(items)
    mark = mark_of(name[-96:])
    if isinstance(value, str):
        value = without_private(value)
        # A header's name is all that marks its value as a credential.
        header = f"{name[-13:]}: " if name.lower().endswith(("authorization", "cookie")) else ""
        scrubbed = scrub(header + value)
        if scrubbed.found or mark is None or not mark.fits(value):
            found += scrubbed.found
            return scrubbed.text.removeprefix(header)
    elif mark is None or mark.doubt != Doubt.NONE or type(value) is not int or value < 1000:
        return value
    found.append(mark.kind)
    return _note(mark.kind)


def _note(kind: str) -> str:
    return f"[redacted: {kind}]"


def _find_encoded(text: str, folded: bytes) -> Iterator[Hit]:
    """Find base64 that decodes to text with a secret in it."""
    for start, end in runs(folded, ascii_lowercase + digits + "+/", 24):
        if (end - start) % 4 == 1:  # no base64 has such a length
            continue
        decoded = a2b_base64(text[start:end] + "==")
        if decoded.isascii() and find_secrets(decoded.decode()):
            padding = text[end : end + 2]
            yield Hit(start, end + len(padding) - len(padding.lstrip("=")), "encoded secret")


# Where two finders start at the same place, the earlier one names the kind.
_FINDERS: tuple[Callable[[str, bytes], Iterator[Hit]], ...] = (
    find_private_keys,
    find_tokens,
    find_seed_phrases,
    find_cards,
    find_by_position,
    find_in_connections,
    find_cookies,
    find_named,
    find_columns,
    find_in_manifests,
    find_beside_ids,
    _find_encoded,
    find_commented,
    find_nearby,
)
