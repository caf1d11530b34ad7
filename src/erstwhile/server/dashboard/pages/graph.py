"""The graph: a neighbourhood, some records lit among their neighbours, or the map of communities.

Finds what an address asks the graph to start from, and what its filters can choose among.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import REAL, Link, Record, Row, record_id
from erstwhile.model.replies import headline
from erstwhile.recall.explore.graph import Edge
from erstwhile.recall.state.merges import root
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.drawing import atlas, drawn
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
from erstwhile.server.dashboard.request import Shown, Visit, page

_CHANGES, _OPERATIONS, _SAMPLE = 40, 60, 100


def named(views: Sequence[View], reference: str, world: str) -> Record:
    """By id or name, in the first view that has it."""
    for view in views:
        if found := records_of(view, [reference]):
            return found[0]
        with suppress(NotFound):
            return root(view, view.named(reference, world).id)
    return views[-1].named(reference, world)


def touched(view: View, id: str) -> list[str]:
    """The records that a change wrote, or the last changes of a batch."""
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


def filter_choices(
    view: View, seeds: Sequence[Record], filters: Filters, drawn: Iterable[Edge]
) -> dict[str, list[str]]:
    """What is drawn, and what would be without the filters."""
    edges, unfiltered = list(drawn), Filters(worlds=filters.worlds, depth=filters.depth)
    if not seeds:
        edges += Timeless(view, unfiltered, _SAMPLE).all_edges()
    elif filters != unfiltered:
        edges += neighbourhood(view, seeds, unfiltered).edges.values()
    return {
        "relation": sorted({*filters.relations, *(edge.relation for edge in edges)}),
        "type": sorted({*filters.types, *(type_of(end) for edge in edges for end in (edge.source, edge.target))}),
        "world": sorted({*filters.worlds, *view.ledger.ever_used("world", 200)}),
    }


_MOST_LIT, _MOST_OPENED, _MOST_CHOSEN = 200, 6, 100


@page("/graph", section="graph", timed=True)
def graph(visit: Visit) -> Shown:
    wants_map, opened = _wants_map(visit), visit.texts("open")[-_MOST_OPENED:]
    with visit.view() as view:
        today, lit = latest(view), _lit(visit, view)
        reference, world = visit.text("id"), visit.text("world") or REAL
        centre = named([today, view], reference, world) if reference and not wants_map else None
        is_map = wants_map or not (centre or lit or visit.text("change"))
        ids = [] if is_map else [centre.id] if centre else lit
        seeds = records_of(today, ids) or records_of(view, ids)
        filters = _filters(visit, seeds, depth=2 if centre else 1)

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
        choices = filter_choices(today, seeds, filters, scene.edges.values())
        values = {"centre": centre and view.find(centre.id), "is_map": is_map, "is_early": bool(scene.nodes)}

    def expand(*ids: str) -> str:
        return visit.here(open=[*opened, *ids]) if len(opened) + len(ids) <= _MOST_OPENED else ""

    return Shown(
        "graph.html", "Graph", values | {"drawing": drawing, "filters": filters, "choices": choices, "expand": expand}
    )


def _wants_map(visit: Visit) -> bool:
    if visit.text("view") not in ("", "communities"):
        raise Refused("`view` can only be `communities`. Leave it out for a neighbourhood.")
    return bool(visit.text("view"))


def _lit(visit: Visit, view: View) -> list[str]:
    ids = [id.strip() for given in visit.texts("lit") for id in given.split(",")]
    return [*ids, *(touched(view, change) if (change := visit.text("change")) else [])][:_MOST_LIT]


def _filters(visit: Visit, seeds: list[Record], *, depth: int) -> Filters:
    if not 1 <= (depth := visit.number("depth", depth)) <= 3:
        raise Refused("`depth` must be 1, 2 or 3.")
    worlds = sorted({seed.world for seed in seeds}) or [visit.text("world") or REAL]
    relations, types = (tuple(visit.texts(name)[:_MOST_CHOSEN]) for name in ("relation", "type"))
    return Filters(relations, types, worlds, depth)
