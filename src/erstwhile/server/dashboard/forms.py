"""Undoes what a browser's form does to line endings and NUL, so that what the owner didn't touch stays as it was."""

import re
from collections import defaultdict, deque

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def retyped(stored: str, sent: str) -> str:
    """Return the text that was sent, as it should be stored.

    Lines that were there keep their own characters, and new ones end as most of the others do.
    """
    kept: dict[str, deque[str]] = defaultdict(deque)
    for line in _LINE.findall(stored):
        kept[_as_in_a_form(line)].append(line)
    ending = "\r\n" if 2 * stored.count("\r\n") > stored.count("\n") else "\n"
    lines = _LINE.findall(_as_in_a_form(sent))
    return "".join(kept[line].popleft() if kept[line] else line.replace("\n", ending) for line in lines)


def is_untouched(stored: str, sent: str) -> bool:
    """Tell whether a field of one line, which drops line breaks, came back as it was shown."""
    return _as_in_a_form(stored).replace("\n", "").strip() == sent.strip()


def listed(sent: str) -> list[str]:
    """Return the names in a field that has commas between them."""
    return [name.strip() for name in sent.split(",") if name.strip()]


def _as_in_a_form(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")
