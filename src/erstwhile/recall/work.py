"""The work of a period, as `timeline` lists it: coding sessions with their digests, and imported commits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import PureWindowsPath

from erstwhile.model.code.labels import CODE_LABELS, code_labels
from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, ReplyRecord, headline
from erstwhile.recall.commits import counterparts
from erstwhile.recall.hits import shown_project, trust_labels, when
from erstwhile.recall.search.paths import changes_path
from erstwhile.recall.sessions import ListedCommit, ShownDigest, digests_of, is_session
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_LISTED = 3  # of a session's files, commits and open items
_SHORT_TITLE = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionEntry(ReplyRecord):
    """A session that was at work in the period, from `at` on. The digest is that of the whole session."""

    id: str
    at: str
    title: str = field(metadata=ALWAYS_SHOWN)
    project: str
    labels: tuple[str, ...]
    digest: ShownDigest | None = field(metadata=INLINE)

    def thinned(self) -> "SessionEntry":
        """Return the entry as a line of an overview: its day and the start of its title."""
        title = headline(self.title, _SHORT_TITLE)
        labels = tuple(label for label in self.labels if label not in CODE_LABELS)
        return replace(self, at=self.at[:10], title=title, project="", labels=labels, digest=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class CommitEntry(ReplyRecord):
    """An imported commit, with the id of the session that made it."""

    commit: ListedCommit = field(metadata=INLINE)
    at: str
    by: str
    project: str
    session: str
    labels: tuple[str, ...]

    def thinned(self) -> "CommitEntry":
        """Return the entry as a line of an overview: its day and the start of its subject."""
        commit = replace(self.commit, subject=headline(self.commit.subject, _SHORT_TITLE))
        return replace(self, commit=commit, at=self.at[:10], by="", project="", session="")


@dataclass(frozen=True, slots=True)
class Period:
    """Which work is asked for: that from `start` to before `end` in these sources, and with `path` only on that."""

    selection: Selection
    start: int
    end: int
    newest_first: bool
    path: str = ""


@dataclass(frozen=True, slots=True)
class Work:
    """All the work of a period, in the order asked for. Each session comes with the time that it set to work."""

    sessions: Sequence[tuple[Record, int]] = ()
    commits: Sequence[Passage] = ()


def work_in(view: View, period: Period) -> Work:
    """Return the sessions that were at work in a period, and its imported commits."""
    sessions = _sessions_in(view, period)
    commits = _commits_in(view, period)
    if period.newest_first:
        return Work(sessions[::-1], commits[::-1])
    return Work(sessions, commits)


def session_entries(view: View, sessions: Sequence[tuple[Record, int]], checked: int) -> list[SessionEntry]:
    """Return the sessions' entries. Only the first `checked` are held against the code: an overview lists no files."""
    view.preload(source.id for source, _ in sessions)
    digests = digests_of(view, [source for source, _ in sessions])
    leading = [digests[source.id] for source, _ in sessions[:checked]]
    preload_code(view, [step for digest in leading for step in digest.listed_steps(_LISTED)])
    changes = {digest.source.id: digest.code_changes(view, _LISTED) for digest in leading}
    return [
        SessionEntry(
            id=source.id,
            at=when(at),
            title=source.title,
            project=shown_project(source),
            labels=tuple(dict.fromkeys([*code_labels(changes.get(source.id, ())), *digests[source.id].labels(view)])),
            digest=digests[source.id].shown(_LISTED, changes.get(source.id, ())),
        )
        for source, at in sessions
    ]


def commit_entries(view: View, commits: Sequence[Passage]) -> list[CommitEntry]:
    steps = counterparts(view, list(commits), "conversation")
    return [
        CommitEntry(
            commit=ListedCommit.of(commit),
            at=when(commit.at or 0),
            by=commit.speaker,
            project=shown_project(view.record(commit.record)),
            session=steps[commit.id].record if commit.id in steps else "",
            labels=trust_labels(view, view.record(commit.record)),
        )
        for commit in commits
    ]


def _sessions_in(view: View, period: Period) -> list[tuple[Record, int]]:
    selection = replace(period.selection, kinds=["source"], types=["conversation"])
    if period.path:
        began = {step.record: step.at or 0 for step in reversed(_changes_of_path(view, period, selection))}
    else:
        began = dict(view.tables.sessions.active(view.position, selection, period.start, period.end))
    sessions = [(source, began[source.id]) for source in view.records(id=list(began)) if is_session(source)]
    return sorted(sessions, key=lambda session: session[1])


def _commits_in(view: View, period: Period) -> list[Passage]:
    selection = replace(period.selection, kinds=["source"], types=["commits"])
    commits = view.tables.sessions.commits(view.position, selection, period.start, period.end)
    if not period.path:
        return commits
    # A commit's files follow it in its source.
    steps = [*commits, *_changes_of_path(view, period, selection)]
    steps.sort(key=lambda step: (step.record, step.ordinal))
    followed = {step.id for step, following in pairwise(steps) if following.step == "files"}
    return [commit for commit in commits if commit.id in followed]


def _changes_of_path(view: View, period: Period, selection: Selection) -> list[Passage]:
    """Return the `files` steps that changed the period's path, the oldest first."""
    name = PureWindowsPath(period.path).name  # it splits at either kind of slash
    if not name:
        return []
    steps = view.tables.sessions.files_naming(view.position, selection, period.start, period.end, name)
    return [step for step in steps if changes_path(step.text, period.path)]
