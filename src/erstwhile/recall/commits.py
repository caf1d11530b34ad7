"""Ties an imported commit to the step of the session that made it. Either may be imported first, so it is derived."""

from collections import defaultdict
from dataclasses import dataclass

from erstwhile.model.records import Passage
from erstwhile.model.steps import Commit
from erstwhile.model.time.dates import DAY, HOUR
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

# An amended commit keeps the date of the first, so a hash is looked for well beyond the moment of the step.
_HASH_REACH = 14 * DAY
_SUBJECT_REACH = HOUR
_SHORTEST_HASH = 7


@dataclass(frozen=True, slots=True)
class _Likeness:
    """What a commit is known by. A rebase changes the hash, and keeps the subject and the author's date."""

    hash: str
    subject: tuple[str, str]  # with its project


def counterparts(view: View, commits: list[Passage], source_type: str) -> dict[str, Passage]:
    """Return for each `commit` step, by its id, the step of the same commit in the sources of a type, if any."""
    times = [commit.at for commit in commits if commit.at is not None]
    if not times:
        return {}
    selection = Selection(kinds=["source"], types=[source_type])
    others = view.tables.sessions.commits(view.position, selection, min(times) - _HASH_REACH, max(times) + _HASH_REACH)
    view.preload(passage.record for passage in [*commits, *others])
    by_hash = {}
    by_subject = defaultdict(list)
    for other in others:
        likeness = _likeness(view, other)
        by_hash[likeness.hash] = other
        by_subject[likeness.subject].append(other)
    by_hash.pop("", None)

    found = {}
    for commit in commits:
        likeness = _likeness(view, commit)
        same = by_hash.get(likeness.hash) or _nearest(commit, by_subject[likeness.subject])
        if same:
            found[commit.id] = same
    return found


def _likeness(view: View, passage: Passage) -> _Likeness:
    commit = Commit.of(passage.text)
    subject = commit.message.partition("\n")[0].strip()
    return _Likeness(commit.hash[:_SHORTEST_HASH], (view.record(passage.record).project, subject))


def _nearest(commit: Passage, others: list[Passage]) -> Passage | None:
    def distance(other: Passage) -> int:
        return abs((other.at or 0) - (commit.at or 0))

    return min((other for other in others if distance(other) <= _SUBJECT_REACH), key=distance, default=None)
