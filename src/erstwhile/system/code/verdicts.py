"""Keeps each statement's verdicts, and says whether one still holds after an edit, a commit or a switch of branch."""

from contextlib import suppress
from dataclasses import dataclass, replace

from erstwhile.model.code.anchors import CodeChange, CodeName, Statement
from erstwhile.model.code.syntax import definition_of
from erstwhile.system.code.examination import Target, Verdict
from erstwhile.system.code.origins import SOON
from erstwhile.system.code.places import Code, Place
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.reports import Trail, change_of
from erstwhile.system.code.repository import GitRepository
from erstwhile.system.code.working_tree import WorkingSnapshot

_MOST_VERDICTS = 20_000


@dataclass(frozen=True, slots=True)
class _Kept:
    """A verdict, and what was checked out when it was last found to hold."""

    verdict: Verdict
    tip: str
    branch: str
    work: int | None  # the uncommitted work in which its missing names were last sought


class Verdicts:
    """The latest verdict on each statement in the working tree, and those at earlier times, by the statement's hash."""

    def __init__(self, repository: GitRepository) -> None:
        self._repository = repository
        self._kept: dict[int, _Kept] = {}

    def keep(self, statement: Statement, target: Target, verdict: Verdict, work: int | None = None) -> None:
        if len(self._kept) > _MOST_VERDICTS:
            self._kept.clear()
        self._kept[_key(statement, target)] = _Kept(verdict, target.tip, target.branch, work)

    def holding(self, statement: Statement, target: Target) -> Verdict | None:
        """Return an earlier verdict, unless the checkout has changed in a way that bears on it."""
        kept = self._kept.get(_key(statement, target))
        if kept and self._has_fetched(statement, kept.verdict):
            return None
        if not kept or not isinstance(target.snapshot, WorkingSnapshot):
            return kept.verdict if kept else None
        verdict = kept.verdict
        with suppress(CannotTell, OSError):
            if any(target.snapshot.version(path) != version for path, version in verdict.versions.items()):
                return None
            if not _is_at(kept, target) and not self._carries_over(statement, kept, target):
                return None
            if verdict.uncommitted is not None and verdict.uncommitted != target.snapshot.changed_paths():
                return None
            work = work_under(verdict, target)
            if work != kept.work and any(map(Code(target.snapshot, self._repository.root).find, verdict.missing)):
                return None
            self.keep(statement, target, verdict, work)
            return verdict
        return None

    def interim(self, statement: Statement, target: Target) -> tuple[CodeChange, ...] | None:
        """Return what can be said at once of a statement that was last checked at another commit, or else None.

        Only the files in which its names stood are read, so this says that they went, and not what became of them.
        """
        kept = self._kept.get(_key(statement, target))
        if not kept or kept.tip == target.tip:
            return None
        today = Code(target.snapshot, self._repository.root)
        before = Code(self._repository.at(kept.tip), self._repository.root)
        trails = [finding.trail for finding in kept.verdict.findings if finding.trail]
        with suppress(CannotTell, OSError):
            for name, place in kept.verdict.standing:
                is_edited = target.snapshot.version(place.path) != kept.verdict.versions.get(place.path)
                if is_edited and _is_home(name, place, before):
                    trails.append(Trail(name, kept.tip, place))
            return tuple(_missing(trail) for trail in trails if today.line_in(trail.place.path, trail.name) is None)
        return None

    def _has_fetched(self, statement: Statement, verdict: Verdict) -> bool:
        """Say whether the commit or the branch that a verdict had to do without has arrived since."""
        if verdict.awaited_tip is None:
            return False
        history = self._repository.history
        state = statement.state
        with suppress(CannotTell, OSError):
            tip = history.branch_tip(state.branch) if state.branch else ""
            return tip != verdict.awaited_tip or bool(history.resolve(state.commit))
        return False

    def _carries_over(self, statement: Statement, kept: _Kept, target: Target) -> bool:
        """Say whether the history that a verdict rests on is the same from another commit."""
        verdict = kept.verdict
        if not verdict.has_asked_history:
            return True
        if kept.branch != target.branch or verdict.uncommitted is not None:
            return False
        if not all(finding.change.commit for finding in verdict.findings):
            return False
        history = self._repository.history
        is_exact = bool(statement.state.worktree) and not statement.state.uncommitted and not statement.evidence
        if not is_exact and history.commit(kept.tip).at < statement.said_at + SOON:
            return False  # the new commits may be the first to hold what it names
        return kept.tip in history.commit(target.tip).parents or history.is_ancestor(kept.tip, target.tip)


def work_under(verdict: Verdict, target: Target) -> int | None:
    """Return a number that changes when a verdict's missing names may have been written again."""
    if not verdict.missing or not isinstance(target.snapshot, WorkingSnapshot):
        return None
    former_places = [finding.trail.place.path for finding in verdict.findings if finding.trail]
    return target.snapshot.work_version(former_places)


def _key(statement: Statement, target: Target) -> int:
    return hash(statement if target.worktree else (statement, target.tip, target.branch))


def _is_at(kept: _Kept, target: Target) -> bool:
    return (kept.tip, kept.branch) == (target.tip, target.branch)


def _is_home(name: CodeName, place: Place, code: Code) -> bool:
    """Say whether a name belonged to a file, and wasn't only used there."""
    if name.kind in ("path", "value") or name.path:
        return True
    return name.kind == "identifier" and definition_of(name.text, code.code(place.path)) is not None


def _missing(trail: Trail) -> CodeChange:
    """A value is told by its name alone, since only its line can show that it is no secret."""
    name = replace(trail.name, text=trail.name.owner) if trail.name.kind == "value" else trail.name
    return replace(change_of(Trail(name, trail.commit, trail.place), None), kind="missing")
