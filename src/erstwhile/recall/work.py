"""The work of a period, as `timeline` lists it: coding sessions with their digests, and imported commits."""

from dataclasses import dataclass, field, replace

from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, ReplyRecord
from erstwhile.recall.commits import counterparts
from erstwhile.recall.hits import shown_project, trust_labels, when
from erstwhile.recall.sessions import ListedCommit, ShownDigest, digests_of, is_session
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_LISTED = 3  # of a session's files, commits and open items


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionEntry(ReplyRecord):
    """A session that was at work in the period, from `at` on. The digest is that of the whole session."""

    id: str
    at: str
    title: str = field(metadata=ALWAYS_SHOWN)
    project: str
    labels: tuple[str, ...]
    digest: ShownDigest = field(metadata=INLINE)


@dataclass(frozen=True, slots=True, kw_only=True)
class CommitEntry(ReplyRecord):
    """An imported commit, with the id of the session that made it."""

    commit: ListedCommit = field(metadata=INLINE)
    at: str
    by: str
    project: str
    session: str
    labels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Period:
    """Which work is asked for: that from `start` to before `end`, in these sources, and one page of it."""

    selection: Selection
    start: int
    end: int
    newest_first: bool
    page: slice


def sessions_in(view: View, period: Period) -> list[SessionEntry]:
    """Return a page of the sessions that were at work in a period."""
    selection = replace(period.selection, kinds=["source"], types=["conversation"])
    began = dict(view.tables.sessions.active(view.position, selection, period.start, period.end))
    sources = [source for source in view.records(id=list(began)) if is_session(source)]
    sources.sort(key=lambda source: began[source.id], reverse=period.newest_first)
    sources = sources[period.page]
    view.preload(source.id for source in sources)
    return [
        SessionEntry(
            id=id,
            at=when(began[id]),
            title=digest.source.title,
            project=shown_project(digest.source),
            labels=digest.labels(view),
            digest=digest.shown(_LISTED),
        )
        for id, digest in digests_of(view, sources).items()
    ]


def commits_in(view: View, period: Period) -> list[CommitEntry]:
    """Return a page of the imported commits of a period."""
    selection = replace(period.selection, kinds=["source"], types=["commits"])
    commits = view.tables.sessions.commits(view.position, selection, period.start, period.end)
    if period.newest_first:
        commits.reverse()
    commits = commits[period.page]
    steps = counterparts(view, commits, "conversation")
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
