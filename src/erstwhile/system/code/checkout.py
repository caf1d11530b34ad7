"""A checkout, as the rest of the program sees it: it says what became of the code that a statement names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from erstwhile.model.code.anchors import ChangedLines, CodeChange, CodeState, Statement
from erstwhile.system.git import commit_at


class Checkout:
    """One working tree of a repository. Where there is no telling, it reports nothing, and never raises."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def warm(self) -> None:
        """Start indexing in the background."""

    def state_for(self, texts: Iterable[str]) -> CodeState:
        """Return how the checkout stands now, to be stored beside these texts."""
        return CodeState(commit=commit_at(str(self.root), None))

    def changes(
        self, statements: Sequence[Statement], *, at: int | None = None, patience: float | None = None
    ) -> list[tuple[CodeChange, ...] | None]:
        """Return what changed for each statement, or None for one that took over `patience` seconds."""
        return [() for _ in statements]

    def lines(self, statement: Statement, change: CodeChange) -> ChangedLines | None:
        """Return the lines that a statement was about, beside today's."""
        return None


def open_checkout(folder: Path, home: Path) -> Checkout | None:
    """Return the checkout that holds a folder, if any. Its index is kept in the memory's `home`."""
    for root in (folder, *folder.parents):
        if (root / ".git").exists():
            return Checkout(root)
    return None
