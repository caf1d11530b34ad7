"""The checkout that a caller works in, as one call may consult it."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Protocol, Self

from erstwhile.model.time.dates import Moment
from erstwhile.recall.projects import checkout_root, known
from erstwhile.recall.projects.routes import IGNORE, Workplace
from erstwhile.system.background import Task
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.model.code.anchors import ChangedLines, CodeChange, CodeState, Statement

# How long one call waits for its checks, all together. What isn't finished by then goes on in the background.
SEARCH_PATIENCE_SECONDS = 0.15
PATIENCE_SECONDS = 5.0
# A call with less patience still waits this long, rather than show a stale hit of which nothing is known yet.
_FIRST_SIGHT_SECONDS = 2.0


class CodeReader(Protocol):
    """A checkout on this machine, or one that answers for a checkout on the caller's."""

    def state_for(self, texts: Iterable[str], /) -> "CodeState": ...

    def changes(
        self,
        statements: "Sequence[Statement]",
        /,
        *,
        at: int | None = None,
        patience: float | None,
        overtime: float | None = None,
    ) -> "list[tuple[CodeChange, ...] | None]": ...

    def lines(self, statement: "Statement", change: "CodeChange", /) -> "ChangedLines | None": ...

    def warm(self) -> None: ...


class CallerCode:
    """A checkout, the projects whose memory is about it, and the time that is left to wait for it.

    Nothing is read until a record of one of those projects is checked.
    """

    def __init__(
        self,
        open_checkout: Callable[[], CodeReader | None],
        projects: Callable[[], Iterable[str]],
        *,
        patience: float | None,
        moment: Moment | None = None,
        others: Callable[[str], CodeReader | None] | None = None,
    ) -> None:
        """Prepare a call's checks. Without `patience` they take as long as they need.

        `others` gives the checkout of any other project. Only the dashboard, which shows them all, has those.
        """
        self.patience = patience
        self._overtime = None
        if patience is not None and patience < _FIRST_SIGHT_SECONDS:
            self._overtime = _FIRST_SIGHT_SECONDS - patience
        self.moment = moment  # the call's `valid_at`
        self.checkout_of_other = cache(others) if others else None
        self._open_checkout = open_checkout
        self._projects = projects

    @classmethod
    def in_folder(
        cls, settings: Settings, folder: str, project: str, *, patience: float | None, moment: Moment | None = None
    ) -> Self | None:
        """Return the code of someone who works on `project` in `folder`, or None if it is not to be checked."""
        if not (settings.check_code and folder):
            return None
        checkout = partial(checkout_in, settings, folder)
        return cls(checkout, partial(_names_of, settings, project), patience=patience, moment=moment)

    @cached_property
    def checkout(self) -> CodeReader | None:
        return self._open_checkout()

    @cached_property
    def projects(self) -> list[str]:
        """The names under which the checkout's memory lies."""
        return list(self._projects())

    def changes(
        self, checkout: CodeReader, statements: "Sequence[Statement]", at: int | None
    ) -> "list[tuple[CodeChange, ...] | None]":
        """Check statements, and take the time that this took from the call's patience."""
        started = time.monotonic()
        found = checkout.changes(statements, at=at, patience=self.patience, overtime=self._overtime)
        if self.patience is not None:
            left = self.patience - (time.monotonic() - started)
            self.patience = max(left, 0)
            if self._overtime and left < 0:
                self._overtime = max(self._overtime + left, 0)
        return found


def checkout_in(settings: Settings, folder: str) -> CodeReader | None:
    """Return the checkout that a folder lies in. Of a linked worktree that is the worktree, not its main folder."""
    root = checkout_root(folder)
    if root is None:
        return None
    from erstwhile.system.code.checkout import open_checkout

    return open_checkout(root, settings.home)


def start_indexing(settings: Settings, workplace: Workplace) -> None:
    """Read a caller's checkout in the background, so that the first search needn't wait. An ignored one isn't read."""
    if settings.check_code:
        Task("code", partial(_index, settings, workplace))


def _index(settings: Settings, workplace: Workplace) -> None:
    checkout = None if workplace.route(settings) == IGNORE else checkout_in(settings, workplace.folder)
    if checkout:
        checkout.warm()


def _names_of(settings: Settings, project: str) -> list[str]:
    return sorted(known.load(settings).names(project) | {project})
