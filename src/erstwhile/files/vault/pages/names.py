"""File names that are safe on every disk, and that a wikilink can carry."""

import re
import unicodedata
from collections.abc import Container
from itertools import chain, count

from erstwhile.files.vault import conflicts

_LONGEST_BYTES = 100

_UNSAFE = re.compile(r'[\\/:*?"<>|#^\[\]%`$·\s]+')

_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(?=\.|$)", re.IGNORECASE)

# Coding agents obey files of these names, wherever they lie.
_OBEYED = {"agents", "agents.override", "claude", "claude.local", "gemini", "skill"}


def stem_of(path: str) -> str:
    return path.rpartition("/")[2][:-3]


def folded(name: str) -> str:
    """Return a form that is equal for names that some disk takes for one."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).upper().casefold())


def plain(title: str) -> str:
    """Return a title without the characters that a file's name or a wikilink can't have."""
    shown = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", title))
    return _UNSAFE.sub(" ", shown).strip()


def free_name(title: str, hint: str, taken: Container[str]) -> str:
    """Return a file name for a title that is safe and not in use.

    `taken` holds folded names. The hint, such as a type, tells namesakes apart.
    """
    name = plain(title).lstrip(". ").encode()[:_LONGEST_BYTES].decode(errors="ignore").rstrip(". ") or "Untitled"
    if _DEVICE.match(name):
        name = _DEVICE.sub(r"\g<0>_", name, count=1)
    if conflicts.is_copy(f"{name}.md") or name.lower().endswith(".md"):
        name = re.sub(r"[().\-_]+", " ", name).strip()
    hint = re.sub(r"[\W_]+", " ", hint)[:15].strip() or "page"
    choices = chain([name, f"{name} ({hint})"], (f"{name} ({hint} {number})" for number in count(2)))
    return next(choice for choice in choices if folded(choice) not in taken and folded(choice) not in _OBEYED)


def slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:80]
