"""Erasure: a preview of all that goes, a typed word, and then no way back."""

from dataclasses import replace

from starlette.responses import Response

from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request, is_too_short
from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.replies import Reply
from erstwhile.server.dashboard.mistakes import Mistake
from erstwhile.server.dashboard.pages.record import id_in
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page
from erstwhile.server.dashboard.templating import html

_WORD = "erase"
_WHOLLY = "Erased for good, from the history, the index and the backups."
_IN_PART = (
    "Erased from the history, the index and this server's backups. It may remain in the database's logs and "
    "replicas, and in other backups: tell whoever runs this server."
)


@page("/records/{id}/erase", section="search", for_owner=True)
def preview(visit: Visit) -> Shown:
    """Show all that erasing a record would remove."""
    values = _previewed(visit, Request(ids=[id_in(visit)]))
    if values is None:
        raise NotFound("That was erased already, and can't be brought back.")
    return Shown("erase.html", "Erase", values | {"id": id_in(visit)})


@action("/records/{id}/erase")
def erase(visit: Visit) -> Done:
    return _erase(visit, Request(ids=[id_in(visit)]), f"erstwhile erase {id_in(visit)}")


@page("/erase", section="search", for_owner=True)
def by_text(visit: Visit) -> Shown:
    return Shown("erase_text.html", "Erase by text")


@action("/erase/preview")
def preview_by_text(visit: Visit) -> Response:
    """Show all that holds a text. It is posted, or the browser's history would keep what is to be erased."""
    values = _previewed(visit, _matching(visit))
    if values is None:
        raise Mistake("Nothing in this space holds that text.", "matching")
    return html("erase_text_preview.html", "Erase by text", visit=visit, id="", **values)


@action("/erase")
def erase_by_text(visit: Visit) -> Done:
    return _erase(visit, _matching(visit), "erstwhile erase --matching TEXT")


def _matching(visit: Visit) -> Request:
    if is_too_short(visit.text("matching")):
        raise Mistake("Type more of it: so little would match nearly everything.", "matching")
    return Request(matching=visit.text("matching"))


def _previewed(visit: Visit, request: Request) -> Reply | None:
    """Return the template's values, or None if there is nothing to erase."""
    erasure = _erasure(visit, request)
    found = erasure.preview()
    if not (found.counts or found.unfinished):
        return None
    return {"preview": found.as_reply(), "shown": " ".join(sorted(erasure.shown or ())), "word": _WORD}


def _erase(visit: Visit, request: Request, command: str) -> Done:
    """Erase what the preview showed, once the word is typed. `command` would do the same."""
    if visit.text("confirmation").lower() != _WORD:
        raise Mistake(f'Nothing was erased. Type "{_WORD}" to confirm.', "confirmation")
    try:
        done = _erasure(visit, request, shown=set(visit.text("shown").split())).run()
    except Unavailable:
        if visit.visitor.is_local:
            raise
        # Its own words name the server's files, whose names may be what is being erased, so they aren't logged.
        command += f" --space {visit.space}"
        raise Refused(f"The erasure is not finished. Ask whoever runs this server to run `{command}`.") from None
    return Done(_IN_PART if done.taken.beyond_reach else _WHOLLY, go=visit.url("/search"))


def _erasure(visit: Visit, request: Request, shown: set[str] | None = None) -> Erasure:
    request = replace(
        request,
        with_passages=bool(visit.text("with_passages")),
        keep_copies=bool(visit.text("keep_copies")),
        keep_files=bool(visit.text("keep_files")),
    )
    owned = None if visit.visitor.is_local else [name for name, owns in visit.visitor.spaces.items() if owns]
    return Erasure(visit.session, request, shown=shown, owned=owned)
