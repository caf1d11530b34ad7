"""Finds the commit at which a document first said something.

Blame would date a line that was only wrapped again, or moved, at that edit, and so hide all that went stale before it.
Here a phrase is looked for in the document's versions, and followed into any document that it was moved from.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from erstwhile.files.readers.decoding import decode
from erstwhile.model.code.documents import is_prose, words_of
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.repository import GitRepository

_MOST_MOVES = 8
_MOST_SOURCES = 200


class Dating:
    """The history of one repository's documents. Phrases are in the form that `words_of` gives."""

    def __init__(self, repository: GitRepository, head: str) -> None:
        self._repository = repository
        self._head = head
        self._words: dict[tuple[str, str], str] = {}

    def first_said(self, path: str, phrases: set[str]) -> dict[str, Commit]:
        """Return the commit that brought each phrase of a file. One that is new in uncommitted work has none."""
        dates = self._in_history(path, self._head, phrases, _MOST_MOVES)
        if len(dates) < len(phrases):
            sources = [other for other in self._repository.working().changed_paths() if other != path]
            for source in _documents(sources):
                moved = _among(phrases - dates.keys(), self._words_at(self._head, source))
                dates |= self._in_history(source, self._head, moved, _MOST_MOVES)
        return dates

    def _in_history(self, path: str, tip: str, phrases: set[str], moves: int) -> dict[str, Commit]:
        dates: dict[str, Commit] = {}
        for commit_id, brought in self._brought_by_commit(path, tip, phrases).items():
            commit = self._repository.history.commit(commit_id)
            dates |= dict.fromkeys(brought, commit)
            if moves and commit.parents:
                dates |= self._before_move(path, commit, brought, moves - 1)
        return dates

    def _brought_by_commit(self, path: str, tip: str, phrases: set[str]) -> dict[str, set[str]]:
        """Read a file's versions from the oldest on, and search only the paragraphs that are new in each."""
        brought: dict[str, set[str]] = defaultdict(set)
        if not phrases:
            return brought
        pending = set(phrases)
        seen: set[str] = set()
        commits = self._repository.git.run("rev-list", "--topo-order", "--reverse", tip, "--", path).decode().split()
        for commit in commits:
            paragraphs = set(self._text_at(commit, path).split("\n\n")) - seen
            seen |= paragraphs
            found = _among(pending, "\n".join(map(words_of, paragraphs)))
            if found:
                brought[commit] = found
                pending -= found
            if not pending:
                break
        return brought

    def _before_move(self, path: str, commit: Commit, phrases: set[str], moves: int) -> dict[str, Commit]:
        """Date the phrases that a commit took out of another document."""
        parent = commit.parents[0]
        changed = [change.old_path for change in self._repository.history.diff(parent, commit.id)]
        dates: dict[str, Commit] = {}
        for source in _documents(other for other in changed if other != path):
            held = _among(phrases - dates.keys(), self._words_at(parent, source))
            if held:
                moved = held - _among(held, self._words_at(commit.id, source))
                dates |= self._in_history(source, parent, moved, moves)
        return dates

    def _words_at(self, commit: str, path: str) -> str:
        if (commit, path) not in self._words:
            self._words[commit, path] = words_of(self._text_at(commit, path))
        return self._words[commit, path]

    def _text_at(self, commit: str, path: str) -> str:
        snapshot = self._repository.at(commit)
        content = snapshot.content(path)
        if content is None and snapshot.version(path):  # git takes UTF-16 for binary
            content = self._repository.git.run("cat-file", "blob", snapshot.version(path))
        return decode(content or b"") or ""


def _documents(paths: Iterable[str]) -> Iterable[str]:
    return islice(filter(is_prose, paths), _MOST_SOURCES)


def _among(phrases: set[str], words: str) -> set[str]:
    return {phrase for phrase in phrases if phrase in words}
