"""The graph's page: a neighbourhood, some records lit among their neighbours, or the map of communities."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL, Link, Record, Row, record_id
from erstwhile.model.replies import headline
from erstwhile.recall.explore.graph import Edge
from erstwhile.recall.state.merges import root
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.atlas import atlas
from erstwhile.server.dashboard.graph.drawing import drawn
from erstwhile.server.dashboard.graph.scene import (
    Filters,
    Scene,
    Timeless,
    latest,
    neighbourhood,
    records_of,
    through_time,
    type_of,
)
from erstwhile.server.dashboard.mistakes import Mistake
from erstwhile.server.dashboard.request import Shown, Visit, page

_CHANGES = 40
_OPERATIONS = 60
_SAMPLE = 100
_MOST_LIT = 200
_MOST_OPENED = 6
_MOST_CHOSEN = 100
_DEPTHS = ("1", "2", "3")


@page("/graph", section="graph", timed=True)
def graph(visit: Visit) -> Shown:
    wants_map = _wants_map(visit)
    opened = visit.texts("open")[-_MOST_OPENED:]
    with visit.view() as view:
        today = latest(view)
        lit = _lit(visit, view)
        reference = visit.text("id")
        world = visit.text("world") or REAL
        centre = None
        mistake = None
        try:
            if reference and not wants_map:
                centre = _named([today, view], reference, world)
        except Refused as refusal:
            mistake = visit.mistake(refusal)
        is_map = wants_map or not (reference or lit or visit.text("change"))
        ids = [centre.id] if centre else lit
        if is_map:
            ids = []
        seeds = records_of(today, ids) or records_of(view, ids)
        depth = 2 if centre else 1
        if visit.text("depth") in _DEPTHS:
            depth = visit.number("depth")
        elif visit.text("depth"):
            mistake = mistake or Mistake(f"The graph goes 1, 2 or 3 steps far. It shows {depth}.", "depth")
        filters = _filters(visit, seeds, depth)

        def gather(known: View) -> Scene:
            return atlas(known, filters) if is_map else neighbourhood(known, records_of(known, ids), filters)

        base, scene = through_time(view, today, gather, opened, filters)
        drawing = drawn(
            view,
            scene,
            base=base,
            lit={record.id for record in records_of(view, lit)},
            valid_at=visit.text("valid_at"),
            only_holding=visit.text("past") == "hide",
            key=visit.here(valid_at="", known_at="", open="", past=""),
        )
        choices = _filter_choices(today, seeds, filters, scene.edges.values())
        values = {"centre": view.find(centre.id) if centre else None, "is_map": is_map, "is_early": bool(scene.nodes)}

    def expand(*ids: str) -> str:
        return visit.here(open=[*opened, *ids]) if len(opened) + len(ids) <= _MOST_OPENED else ""

    shown = values | {"drawing": drawing, "filters": filters, "choices": choices, "expand": expand}
    return Shown("graph.html", "Graph", shown, mistake)


def _wants_map(visit: Visit) -> bool:
    if visit.text("view") not in ("", "communities"):
        raise Refused("`view` can only be `communities`. Leave it out for a neighbourhood.")
    return bool(visit.text("view"))


def _lit(visit: Visit, view: View) -> list[str]:
    ids = [id.strip() for given in visit.texts("lit") for id in given.split(",")]
    if visit.text("change"):
        ids += _touched(view, visit.text("change"))
    return ids[:_MOST_LIT]


def _filters(visit: Visit, seeds: list[Record], depth: int) -> Filters:
    worlds = sorted({seed.world for seed in seeds}) or [visit.text("world") or REAL]
    relations = tuple(visit.texts("relation")[:_MOST_CHOSEN])
    types = tuple(visit.texts("type")[:_MOST_CHOSEN])
    return Filters(relations, types, worlds, depth)


def _named(views: Sequence[View], reference: str, world: str) -> Record:
    """Return the record with an id or a name, from the first view that has it."""
    for view in views:
        found = records_of(view, [reference])
        if found:
            return found[0]
        with suppress(NotFound):
            return root(view, view.named(reference, world).id)
    return views[-1].named(reference, world)


def _touched(view: View, id: str) -> list[str]:
    """Return the ids of the records that a change wrote, or that the last changes of a batch did."""
    changes = view.ledger.changes(id=id) or view.ledger.changes(batch=id, limit=_CHANGES)
    if not changes:
        raise NotFound(f'No change has the id "{headline(id)}". The activity page lists them.')
    found: dict[str, None] = {}
    for change in changes:
        if len(found) < _OPERATIONS:
            operations = view.ledger.operations(change.position, limit=_OPERATIONS)
            found |= dict.fromkeys(record for operation in operations for record in _concerned(operation.row))
    return list(found)


def _concerned(row: Row) -> list[str]:
    other_end = row.target if isinstance(row, Link) and row.kind != "about" else ""
    return [id for id in (record_id(row), other_end) if id]


def _filter_choices(
    view: View, seeds: Sequence[Record], filters: Filters, drawn: Iterable[Edge]
) -> dict[str, list[str]]:
    """Return what each filter can choose among: what is drawn, and what would be without the filters."""
    edges = list(drawn)
    unfiltered = Filters(worlds=filters.worlds, depth=filters.depth)
    if not seeds:
        edges += Timeless(view, unfiltered, _SAMPLE).all_edges()
    elif filters != unfiltered:
        edges += neighbourhood(view, seeds, unfiltered).edges.values()
    return {
        "relation": sorted({*filters.relations, *(edge.relation for edge in edges)}),
        "type": sorted({*filters.types, *(type_of(end) for edge in edges for end in (edge.source, edge.target))}),
        "world": sorted({*filters.worlds, *view.ledger.ever_used("world", 200)}),
    }
