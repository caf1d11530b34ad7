"""The commits that show how the code stood when something was said."""

from collections.abc import Callable, Iterator
from functools import cached_property
from heapq import heappop, heappush

from erstwhile.model.code.anchors import Statement
from erstwhile.model.time.dates import DAY
from erstwhile.system.code.history import History
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.process import CannotTell

# A session speaks of work that is committed soon after it, or that reaches the main branch as a squashed commit.
SOON = 7 * DAY
# Where its own branch shows what came next, a name that is first written later than this was only planned.
_SAME_SITTING = DAY // 2
_FIRST_TRIED = 4
_MOST_COMMITS = 30_000


class Timeline:
    """All the commits in one commit's history, read backwards only as far as they are asked for."""

    def __init__(self, history: History, tip: str) -> None:
        self._history = history
        self._tip = tip
        self._read: tuple[int, list[Commit]] | None = None

    def since(self, at: int) -> list[Commit]:
        """Return the commits from a time on, oldest first."""
        if not self._read or at < self._read[0]:
            start = at - SOON
            self._read = (start, self._walk(start))
        return [commit for commit in self._read[1] if commit.at >= at]

    def _walk(self, start: int) -> list[Commit]:
        commits = []
        seen = {self._tip}
        queue = [(-self._history.commit(self._tip).at, self._tip)]
        while queue and -queue[0][0] >= start:
            commit = self._history.commit(heappop(queue)[1])
            commits.append(commit)
            if len(commits) > _MOST_COMMITS:
                raise CannotTell("Too many commits lie between.")
            for parent in set(commit.parents) - seen:
                seen.add(parent)
                heappush(queue, (-self._history.commit(parent).at, parent))
        return commits[::-1]


class Origins:
    """The commits at which a statement's names are looked for, the likeliest first."""

    def __init__(self, statement: Statement, history: History, timeline: Callable[[str], Timeline], tip: str) -> None:
        self._statement = statement
        self._history = history
        self._timeline = timeline
        self._tip = tip
        self._later: dict[tuple[str, bool], list[str]] = {}

    @cached_property
    def recorded(self) -> str:
        """The commit that was checked out, if this clone has it."""
        return self._history.resolve(self._statement.state.commit)

    @cached_property
    def branch_tip(self) -> str:
        branch = self._statement.state.branch
        return self._history.branch_tip(branch) if branch else ""

    def commits(self, *, was_uncommitted: bool, is_evidence: bool) -> Iterator[str]:
        """Yield each commit once. Later ones count only for a name that may have stood in uncommitted work."""
        is_known = self.recorded and self._statement.state.worktree and not was_uncommitted and not is_evidence
        done = {""}
        for commit in self._exact() if is_known else self._likely(was_uncommitted=was_uncommitted):
            if commit not in done:
                done.add(commit)
                yield commit

    def _exact(self) -> Iterator[str]:
        yield self.recorded
        for evidence in self._statement.evidence:
            yield self._history.resolve(evidence.commit)

    def _likely(self, *, was_uncommitted: bool) -> Iterator[str]:
        yield from self._exact()
        for tip in filter(None, (self.branch_tip, self._tip)):
            if not self.recorded:
                yield self._history.commit_at(self._statement.said_at, tip)
            yield from self._after(tip, was_uncommitted=was_uncommitted)

    def _after(self, tip: str, *, was_uncommitted: bool) -> list[str]:
        """Return a few of the commits that followed the statement in one commit's history."""
        if (tip, was_uncommitted) not in self._later:
            said_at = self._statement.said_at
            later = self._timeline(tip).since(said_at)
            soon = later if was_uncommitted else [commit for commit in later if self._may_show_the_work(commit)]
            self._later[tip, was_uncommitted] = [commit.id for commit in _thinned(soon)]
        return self._later[tip, was_uncommitted]

    def _may_show_the_work(self, commit: Commit) -> bool:
        """Whether a later commit may hold what was already written when the statement was made."""
        said_at = self._statement.said_at
        if commit.at > said_at + SOON:
            return False
        has_gone_on = self.branch_tip and self._history.commit(self.branch_tip).at >= said_at
        return not has_gone_on or commit.authored_at <= said_at + _SAME_SITTING


def _thinned(commits: list[Commit]) -> list[Commit]:
    """Return the first few commits, and then ever fewer of them up to the last."""
    kept = commits[:_FIRST_TRIED]
    place = _FIRST_TRIED + 1
    while place < len(commits):
        kept.append(commits[place])
        place *= 2
    return kept + commits[-1:]
