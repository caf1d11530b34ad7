"""Tells what a sync service or a merge left half done. Such a file is reported, and never applied."""

import re

# Dropbox and Nextcloud, Obsidian Sync, Syncthing, ownCloud, Seafile, and git's merge tool.
_COPY = re.compile(
    r"\([^()/]*conflicted copy[^()/]*\)|\.sync-conflict-\d{8}|_conflict-\d{8}|\(SFConflict "
    r"|_(?:BASE|LOCAL|REMOTE|BACKUP)_\d+\.md$",
    re.IGNORECASE,
)
_MARK = re.compile(r"^(?:<{7} |={7}[ \t\r]*$|>{7} | {0,3}(?:```|~~~))", re.MULTILINE)

COPY = "It is a conflict copy, and was not applied. Merge it into the original by hand, then delete it."
MARKERS = "It has merge markers, and was not applied. Finish the merge."


def is_copy(path: str) -> bool:
    return bool(_COPY.search(path))


def has_markers(text: str) -> bool:
    """Markers inside a code block belong to a note about merging."""
    in_code, expected = False, "<=>"
    for found in _MARK.finditer(text):
        mark = found[0].lstrip()[0]
        if mark in "`~":
            in_code = not in_code
        elif mark == expected[0] and not (in_code and mark == "<") and not (expected := expected[1:]):
            return True
    return False
