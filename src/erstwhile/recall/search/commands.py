"""The commands among a search's entries. All runs of one command line are one hit, with a count."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from erstwhile.model.steps import Command
from erstwhile.model.text.terms import query_terms
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask
from erstwhile.recall.index.entries import COMMAND, FAILED
from erstwhile.recall.search.keywords import Keywords, Scores
from erstwhile.store.index import Index

_TERMS_OF_A_LINE = 16
_MOST_RUNS_COUNTED = 10_000


class Commands:
    """Tells which of the entries in `mask` are runs of the same command line."""

    def __init__(self, index: Index, snapshot: IndexSnapshot, keywords: Keywords, mask: Mask) -> None:
        is_command = snapshot.flagged(COMMAND)
        self.mask = mask & is_command if snapshot.has_any(COMMAND) else is_command
        self._has_failed = snapshot.flagged(FAILED)
        self._index = index
        self._keywords = keywords
        self._lines: dict[int, str] = {}

    def first_runs(self, keys: Keys) -> Keys:
        """Return the first of these commands that has each line."""
        self._read(keys.tolist())
        first: dict[str, int] = {}
        for key in keys.tolist():
            first.setdefault(self._lines[key], key)
        return np.array(list(first.values()), np.int64)

    def successes(self, keys: Keys) -> Scores:
        """Return how often each entry's line succeeded among the runs that were read. Other entries have 0."""
        if not self._lines:
            return np.zeros(len(keys), np.float32)
        counts = Counter(line for key, line in self._lines.items() if not self._has_failed[key])
        succeeded = [0 if self._has_failed[key] else counts[self._lines.get(key, "")] for key in keys.tolist()]
        return np.array(succeeded, np.float32)

    def count_runs(self, lines: Collection[str]) -> Counter[str]:
        """Return how often each of these lines was run."""
        terms_by_line = [query_terms(line)[:_TERMS_OF_A_LINE] for line in lines]
        self._keywords.read([term for terms in terms_by_line for term in terms])
        keys: set[int] = set()
        for terms in filter(None, terms_by_line):
            keys.update(self._keywords.with_all(terms, self.mask)[-_MOST_RUNS_COUNTED:].tolist())
        self._read(keys)
        return Counter(self._lines[key] for key in keys)

    def _read(self, keys: Collection[int]) -> None:
        unread = [key for key in keys if key not in self._lines]
        if unread:
            for key, entry in self._index.entries(unread).items():
                self._lines[key] = Command.of(entry.text).line
