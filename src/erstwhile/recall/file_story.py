"""A file's story in one project: the turns and commits that changed it, the fixes among them, and what was decided."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import PureWindowsPath

from erstwhile.model.code.anchors import CodeChange
from erstwhile.model.code.mentions import Nearness, names_in, nearness, short_names_of
from erstwhile.model.records import REAL, Passage, Record
from erstwhile.model.steps import Command, FileAction, files_in
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.sequels import succeeds_at
from erstwhile.recall.sessions import is_prompt
from erstwhile.recall.state import merges
from erstwhile.recall.state.citations import ids_from
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_FAR = 2**62  # beyond any stored time
_MOST_READ = 500
_MOST_MEMORIES = 30
_PIECES_OF_A_COMMIT = 30


@dataclass(frozen=True, slots=True)
class Fix:
    """A command that failed before an edit of the file, and its run that passed afterwards."""

    failed: Passage
    passed: Passage


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode:
    """A turn of a session, or an imported commit, that changed the file."""

    step: Passage  # its last change of the file
    action: FileAction
    cause: Passage | None  # the prompt, or the commit
    answer: Passage | None = None  # that closed the turn
    fixes: Sequence[Fix] = ()
    rejections: Sequence[Passage] = ()
    commits: Sequence[Passage] = ()
    memories: Sequence[Record] = ()  # that were made in the turn, or that cite it


@dataclass(frozen=True, slots=True)
class Chapter:
    """What one session, or one imported commit, did to the file, in order."""

    source: Record
    episodes: list[Episode]

    @property
    def at(self) -> int:
        return self.episodes[-1].step.at or self.source.at


class FileStory:
    """Reads the story of the file at `path`, which counts from the repository's root."""

    def __init__(self, view: View, project: str, path: str) -> None:
        self._view = view
        self._reach = Reach(project)
        self._path = path
        self._name = PureWindowsPath(path).name  # it splits at either kind of slash
        own = Selection(kinds=["source"], types=["conversation", "commits"], projects=[project])
        self._near = view.tables.sessions.files_naming(view.position, own, -_FAR, _FAR, self._name)
        self._steps = [step for step in self._near if self._action_of(step)]
        self._sources = {source.id: source for source in view.records(id=list({step.record for step in self._steps}))}
        by_chapter: dict[str, list[Passage]] = defaultdict(list)
        for step in reversed(self._steps):
            by_chapter[step.id if self._is_of_commit(step) else step.record].append(step)
        self._chapters = [steps[::-1] for steps in by_chapter.values()]

    @property
    def commit_count(self) -> int:
        return sum(map(self._is_of_commit, self._steps))

    @property
    def session_count(self) -> int:
        return len(self._chapters) - self.commit_count

    @property
    def last_change(self) -> Passage | None:
        """The last step in which a session changed the file, or without any, the last commit's."""
        of_sessions = [step for step in self._steps if not self._is_of_commit(step)]
        return next(reversed(of_sessions or self._steps), None)

    def fate(self) -> list[CodeChange]:
        """Return what the checkout shows to have become of the file since its last change, such as a move."""
        changes = code_changes(self._view, self.last_change) if self.last_change else ()
        return [change for change in changes if change.kind == "unmerged" or change.name == self._path]

    def chapters(self, start: int, count: int) -> list[Chapter]:
        """Return one page of the sessions and commits that changed the file, the latest first."""
        return [self._chapter(steps) for steps in self._chapters[start : start + count]]

    def memories(self) -> list[Record]:
        """Return the claims and notes that name the file in their text or their evidence, the decisions first."""
        view = self._view
        scope = Selection(shares=self._reach.shares, worlds=[REAL], kinds=["claim", "note"])
        known_files = {change.path for step in self._near for change in files_in(step.text)}
        short_names = cache(partial(short_names_of, self._path, known_files))
        naming = view.tables.brief.naming_any(view.position, scope, [self._name], limit=_MOST_READ)
        texts = [(record.id, f"{record.title}\n{record.text}") for record in naming]
        texts += view.tables.brief.cited_paths(view.position, scope, [self._name], limit=_MOST_READ)
        ids = [id for id, text in texts if nearness(names_in(text), self._path, short_names) == Nearness.FILE]
        records = view.records(id=ids)
        records.sort(key=lambda record: (record.type != "decision", -record.at))
        return records[:_MOST_MEMORIES]

    def _is_of_commit(self, step: Passage) -> bool:
        return self._sources[step.record].type == "commits"

    def _action_of(self, step: Passage) -> FileAction | None:
        return next((change.action for change in files_in(step.text) if change.path == self._path), None)

    def _chapter(self, steps: list[Passage]) -> Chapter:
        source = self._sources[steps[0].record]
        if source.type == "commits":
            return Chapter(source, [self._commit_episode(steps[0])])
        passages = self._view.passages(source.id)
        by_turn: dict[str, list[Passage]] = defaultdict(list)
        for step in steps:
            by_turn[step.turn].append(step)
        return Chapter(source, [self._turn_episode(edits, passages) for edits in by_turn.values()])

    def _commit_episode(self, step: Passage) -> Episode:
        """Return the episode of an imported commit, whose files follow it in its source."""
        view = self._view
        start = max(step.ordinal - _PIECES_OF_A_COMMIT, 0)
        before = view.ledger.passages(view.position, step.record, start=start, limit=_PIECES_OF_A_COMMIT)
        commits = [passage for passage in before if _is_a(passage, "commit") and passage.ordinal < step.ordinal]
        return Episode(step=step, action=self._action_of(step) or "edited", cause=next(reversed(commits), None))

    def _turn_episode(self, edits: list[Passage], passages: list[Passage]) -> Episode:
        turn = edits[0].turn
        cause = next((passage for passage in passages if turn and passage.origin == turn), None)
        steps = [passage for passage in passages if passage.step and passage.turn == turn]
        later = [step for step in steps if step.ordinal > edits[0].ordinal]
        actions = [self._action_of(edit) or "edited" for edit in edits]
        episode = Episode(
            step=edits[-1],
            action="created" if actions[0] == "created" and actions[-1] != "deleted" else actions[-1],
            cause=cause,
            answer=_answer_after(edits[-1], passages),
            fixes=_fixes(edits, [step for step in steps if _is_a(step, "command")]),
            rejections=[step for step in steps if _is_a(step, "rejection")],
            commits=[step for step in later if _is_a(step, "commit")],
        )
        said = [passage.id for passage in (cause, *steps) if passage]
        made = merges.roots(self._view, ids_from(self._view, said))
        return replace(episode, memories=[record for record in made if record.status == "active"])


def _is_a(passage: Passage, step: str) -> bool:
    return passage.step == step and not passage.piece


def _answer_after(edit: Passage, passages: list[Passage]) -> Passage | None:
    """Return the answer that closed an edit's turn, unless the next prompt came first."""
    for passage in passages:
        if passage.ordinal <= edit.ordinal:
            continue
        if is_prompt(passage) or (passage.step and passage.turn != edit.turn):
            return None
        if not passage.step:
            return passage
    return None


def _fixes(edits: list[Passage], commands: list[Passage]) -> list[Fix]:
    """Return the failures whose next success came after one of the edits. Of several tries, the last counts."""
    fixes: dict[str, Fix] = {}
    for place, failed in enumerate(commands):
        if failed.outcome != "failed":
            continue
        passed = next((later for later in commands[place + 1 :] if succeeds_at(later, failed)), None)
        if passed and any(failed.ordinal < edit.ordinal < passed.ordinal for edit in edits):
            fixes[passed.id] = Fix(failed, passed)
    by_line = {Command.of(fix.failed.text).line: fix for fix in fixes.values()}
    return list(by_line.values())
