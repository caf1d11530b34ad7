"""Finds a Cursor project's folder from its name, which is the path with dashes for all but letters and digits."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from erstwhile.files.readers.chats.gemini import folders_around
from erstwhile.files.readers.file import printable

_TELLING_DEPTH = 3  # the root and two folders: `/home` alone is on most machines


def folder_named(name: str, mentioned: Iterable[object]) -> tuple[str, bool]:
    """Return the folder with this dashed name, and whether it is certain.

    It is one around a path that the session mentions, or else one on this disk. A folder that is gone is placed in the
    deepest one that is left.
    """
    wanted = _dashed(name)
    if not wanted:
        return "", False
    for path in mentioned:
        for around in folders_around(path):
            if _dashed(around) == wanted:
                return around, True
    root = Path("/")
    if os.name == "nt":
        drive, _, wanted = wanted.partition("-")
        root = Path(f"{drive.upper()}:/")
    matches = list(_matches(root, wanted))
    folder, rest = min(matches, key=lambda match: (len(match[1]), not os.path.lexists(match[0] / ".git")))
    if not rest:
        return printable(folder), sum(not left for _, left in matches) == 1
    guess = printable(folder / rest) if len(folder.parts) >= _TELLING_DEPTH else ""
    return guess, False


def _matches(folder: Path, rest: str) -> Iterator[tuple[Path, str]]:
    """Yield each folder that spells a start of the name, with what is left of the name."""
    yield folder, rest
    try:
        names = sorted(child.name for child in folder.iterdir()) if rest else []
    except OSError:
        return
    for name in names:
        dashed = _dashed(name)
        if dashed and f"{rest}-".startswith(f"{dashed}-") and os.path.isdir(folder / name):  # noqa: PTH112 - Path's raises without access
            yield from _matches(folder / name, rest[len(dashed) + 1 :])


def _dashed(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]++", "-", path).strip("-").lower()
