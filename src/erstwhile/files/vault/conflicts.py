"""Tells what a sync service or a merge left half done. Such a file is reported, and never applied."""

import re

from erstwhile.files.readers.documents import front_matter

# Dropbox and Nextcloud, Obsidian Sync, Syncthing, ownCloud, Seafile, and git's merge tool. Services that translate
# their label keep the brackets, and the date after it.
_COPY = re.compile(
    r"\([^()/]*conflicted copy[^()/]*\)|\.sync-conflict-\d{8}|_conflict-\d{8}|\(SFConflict "
    r"|\([^()/]*(?:[ck]onfli[ckt]|конфликт|競合|冲突|衝突|충돌)[^()/]*\d{4}-\d\d-\d\d[^()/]*\)"
    r"|_(?:BASE|LOCAL|REMOTE|BACKUP)_\d+\.md$",
    re.IGNORECASE,
)

_MARK = re.compile(r"^(?:<{7} |={7}[ \t\r]*$|>{7} | {0,3}(?:```|~~~))", re.MULTILINE)

_OPEN_HEADER = re.compile(r"-{1,3}|---[ \t]*\n(?:[\w-]*|[\w -]+:.*)", re.DOTALL)

UNFINISHED = "It looks half-written, and was not applied. Save the whole file again."

COPY = "It is a conflict copy, and was not applied. Merge it into the original by hand, then delete it."

MARKERS = "It has merge markers, and was not applied. Finish the merge."


def is_copy(path: str) -> bool:
    """Return whether a file's name is that of a conflict copy."""
    return bool(_COPY.search(path))


def is_unfinished(text: str) -> bool:
    """Return whether a file ends inside its front matter, or has the NULs that a crash leaves for unwritten text."""
    return "\0" in text or (bool(_OPEN_HEADER.fullmatch(text)) and not front_matter.split(text)[0])


def has_markers(text: str) -> bool:
    """Return whether a text has merge markers. Those inside a code block belong to a note about merging."""
    in_code = False
    expected = "<=>"
    for found in _MARK.finditer(text):
        mark = found[0].lstrip()[0]
        if mark in "`~":
            in_code = not in_code
        elif mark == expected[0] and not (in_code and mark == "<"):
            expected = expected[1:]
            if not expected:
                return True
    return False
