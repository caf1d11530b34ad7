"""A conversation's page: what a session did, and then its turns."""

from dataclasses import dataclass

from erstwhile.model.errors import NotFound
from erstwhile.model.records import Passage, Record, parse_citation
from erstwhile.model.replies import Reply
from erstwhile.recall.hits import RecordHit
from erstwhile.recall.sessions import Digest, ShownDigest, digests_of, is_session
from erstwhile.recall.view import View
from erstwhile.server.dashboard.pages.files import ChangedFile, changed_files
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.server.dashboard.transcript import transcript

_LISTED = 40  # of a digest's files, commits and open items
_CHECKED = 6  # of those files, against the code


@dataclass(frozen=True, slots=True)
class _Summary:
    """A session's digest, with what its links need."""

    digest: ShownDigest
    files: list[ChangedFile]
    failure: str  # the id of the command on which it ended


@page("/sessions/{id}", section="sessions")
def session(visit: Visit) -> Shown:
    cited = parse_citation(visit.parts["id"])
    if not cited:
        raise NotFound("That is not the id of a session. Choose one under Sessions.")
    with visit.view() as view:
        source = view.record(cited[0])
        if source.kind != "source" or source.type != "conversation":
            raise NotFound("That record is not a conversation. Choose one under Sessions.")
        return Shown("session.html", "Session", reading(visit, view, source))


def reading(visit: Visit, view: View, source: Record, opened: Passage | None = None) -> Reply:
    """Return the values for `session.html`, which also shows a passage of any other source in its place."""
    return {
        "source": RecordHit.of(view, source, text="").as_reply(),
        "publisher": source.publisher,
        "summary": _summary(view, digests_of(view, [source])[source.id]) if is_session(source) else None,
        "transcript": transcript(visit, view, source, opened),
    }


def _summary(view: View, digest: Digest) -> _Summary:
    shown = digest.shown(_LISTED, digest.code_changes(view, _CHECKED))
    return _Summary(shown, changed_files(digest, _LISTED), digest.failure.id if digest.failure else "")
