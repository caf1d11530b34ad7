"""`report_use`: counts the results that helped. It is no change, so it has no history and no undo."""

from erstwhile.model.errors import NotFound
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.writes import ReportUse
from erstwhile.recall import merges
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.usage import add_uses, uses

_NAMED = 10


def report_use(space: Space, request: ReportUse) -> Reply:
    with space.view() as view:
        ids = {given: _known(view, given) for given in request.ids}
    known = list(dict.fromkeys(filter(None, ids.values())))
    unknown = [headline(given) for given, id in ids.items() if not id]
    if not known:
        raise NotFound(
            f"No record or passage in the space {space.name} has any of these ids: {', '.join(unknown[:_NAMED])}. "
            "Pass the `id` or `citation` of each result that helped."
        )
    # Not durable: a count is not worth waiting for the disk.
    with space.database.writing(durable=False) as connection:
        add_uses(connection, known, view.now)
    return filled(recorded=known, unknown=unknown)


def helped(view: View, id: str) -> int:
    """A record's count includes those of whatever was merged into it."""
    return uses(view.ledger.connection, merges.ids(view, id) if view.find(id) else [id])


def _known(view: View, given: str) -> str:
    id, _ = parse_citation(given) or ("", None)
    return id if id and (view.find(id) or view.passage(id)) else ""
