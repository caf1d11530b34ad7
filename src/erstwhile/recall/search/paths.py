"""The `paths` filter: the entries that name a file or a folder, and the turns that changed it."""

import re
from collections.abc import Sequence

import numpy as np

from erstwhile.model.steps import files_in
from erstwhile.model.text.terms import fold, query_terms
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask
from erstwhile.recall.index.entries import FILES, MESSAGE, STEP
from erstwhile.recall.search.fold import Candidate
from erstwhile.recall.search.keywords import Keywords
from erstwhile.recall.search.query import Question
from erstwhile.recall.search.turns import turn_numbers
from erstwhile.recall.view import View

_MOST_CHECKED = 20_000  # of the entries that have a path's last word, the newest
_SEPARATOR = re.compile(r"[/\\]")
_DRIVE = re.compile(r"[A-Za-z]:")
_WORD = re.compile(r"[^\W_]+")


class PathFilter:
    """Finds the entries in `mask` that concern any of the paths."""

    def __init__(self, view: View, snapshot: IndexSnapshot, mask: Mask, paths: Sequence[str]) -> None:
        self._view = view
        self._snapshot = snapshot
        self._mask = mask
        self._is_files = snapshot.flagged(FILES)
        self._keywords = Keywords(view.index, snapshot, Question())
        self._naming = np.unique(np.concatenate([self._entries_naming(path) for path in paths]))
        self._turns = turn_numbers(snapshot, mask, snapshot["record"][self._naming])

    def selected(self) -> Mask:
        """Return which entries name one of the paths, or belong to a turn or a commit that changed it."""
        changes = self._naming[self._is_files[self._naming]]
        selected: Mask = np.isin(self._turns, self._turns[changes])
        selected[self._naming] = True
        return selected

    def story(self) -> list[Candidate]:
        """Return each session's last change to a path, each commit's, and the records that name it, the newest first.

        A conversation that only speaks of the path counts if nothing changed it.
        """
        snapshot = self._snapshot
        keys = self._naming
        is_message = snapshot.flagged(MESSAGE)
        if self._is_files[keys].any():
            keys = keys[self._is_files[keys] | ~snapshot.flagged(MESSAGE | STEP)[keys]]
        keys = keys[np.lexsort((-keys, -snapshot["at"][keys]))]
        is_of_commit = self._is_files[keys] & ~is_message[keys]
        chapters = np.where(is_of_commit, -self._turns[keys], snapshot["record"][keys])
        newest_first = keys[np.sort(np.unique(chapters, return_index=True)[1])].tolist()
        entries = self._view.index.entries(newest_first, texts=False)
        are_steps = snapshot.flagged(STEP)
        return [
            Candidate(entries[key].record, 1 - place / len(keys), entries[key].passage, has_steps=bool(are_steps[key]))
            for place, key in enumerate(newest_first)
        ]

    def _entries_naming(self, path: str) -> Keys:
        names = _names_in(path)
        terms = query_terms(" ".join(_WORD.findall(_SEPARATOR.split(path.rstrip("/\\"))[-1])))
        if not terms:
            return np.zeros(0, np.int64)
        self._keywords.read(terms)
        keys = self._keywords.with_all(terms, self._mask)[-_MOST_CHECKED:]
        mention = _mention_of(names)
        found = []
        for key, entry in self._view.index.entries(keys.tolist()).items():
            if self._is_files[key]:
                if changes_path(entry.text, path):
                    found.append(key)
            elif mention.search(fold(entry.text)):
                found.append(key)
        return np.array(found, np.int64)


def changes_path(text: str, path: str) -> bool:
    """Tell whether the text of a `files` step lists this file, or one in this folder."""
    names = _names_in(path)
    is_absolute = bool(_SEPARATOR.match(path) or _DRIVE.match(path))
    return any(_lies_in(_names_in(change.path), names, is_absolute=is_absolute) for change in files_in(text))


def _names_in(path: str) -> list[str]:
    return [name for name in _SEPARATOR.split(fold(path)) if name not in ("", ".")]


def _mention_of(names: list[str]) -> re.Pattern[str]:
    """Return a pattern for a path in prose. A plain word such as `docs` is a path only beside a slash."""
    path = r"[/\\]".join(map(re.escape, names))
    if _WORD.fullmatch("/".join(names)):
        return re.compile(rf"(?<![\w.-]){path}[/\\`]|[/\\]{path}(?![\w-]|\.\w)")
    return re.compile(rf"(?<![\w.-]){path}(?![\w-]|\.\w)")


def _lies_in(file: list[str], wanted: list[str], *, is_absolute: bool) -> bool:
    """Tell whether a changed file is the wanted path, or lies under it.

    The file counts from its repository's root, which an absolute path has somewhere inside it.
    """
    if any(file[start : start + len(wanted)] == wanted for start in range(len(file))):
        return True
    return is_absolute and any(file[:size] == wanted[-size:] for size in range(1, len(file) + 1))
