"""Erasure: a preview of all that goes, a typed word, and then no way back."""

from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.server.dashboard.pages.record import id_in
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page

_WORD = "erase"
_WHOLLY = "Erased for good, from the history, the index and the backups."
_IN_PART = (
    "Erased from the history, the index and this server's backups. It may remain in the database's logs and "
    "replicas, and in other backups: tell whoever runs this server."
)


@page("/records/{id}/erase", section="search", for_owner=True)
def preview(visit: Visit) -> Shown:
    """Show all that erasing a record would remove."""
    erasure = _erasure(visit)
    found = erasure.preview()
    if not (found.counts or found.unfinished):
        raise NotFound("That was erased already, and can't be brought back.")
    shown = " ".join(sorted(erasure.shown or ()))
    values = {"id": id_in(visit), "preview": found.as_reply(), "shown": shown, "word": _WORD}
    return Shown("erase.html", "Erase", values)


@action("/records/{id}/erase")
def erase(visit: Visit) -> Done:
    """Erase what the preview showed, once the word is typed."""
    if visit.text("confirmation").lower() != _WORD:
        raise Refused(f'Nothing was erased. Type "{_WORD}" to confirm.')
    try:
        done = _erasure(visit, shown=set(visit.text("shown").split())).run()
    except Unavailable:
        if visit.visitor.is_local:
            raise
        # Its own words name the server's files, whose names may be what is being erased, so they aren't logged.
        command = f"erstwhile erase {id_in(visit)} --space {visit.space}"
        raise Refused(f"The erasure is not finished. Ask whoever runs this server to run `{command}`.") from None
    return Done(_IN_PART if done.taken.beyond_reach else _WHOLLY, go=visit.url("/search"))


def _erasure(visit: Visit, shown: set[str] | None = None) -> Erasure:
    request = Request(
        ids=[id_in(visit)],
        with_passages=bool(visit.text("with_passages")),
        keep_copies=bool(visit.text("keep_copies")),
        keep_files=bool(visit.text("keep_files")),
    )
    owned = None if visit.visitor.is_local else [name for name, owns in visit.visitor.spaces.items() if owns]
    return Erasure(visit.session, request, shown=shown, owned=owned)
