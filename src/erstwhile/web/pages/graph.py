"""The graph: a neighbourhood, some records lit among their neighbours, or the map of communities."""

from erstwhile.model.errors import Refused
from erstwhile.model.records import REAL, Record
from erstwhile.recall.view import View
from erstwhile.web.graphs import asking
from erstwhile.web.graphs.atlas import atlas
from erstwhile.web.graphs.drawing import drawn
from erstwhile.web.graphs.hindsight import latest, through_time
from erstwhile.web.graphs.scenes import Filters, Scene, neighbourhood, records_of
from erstwhile.web.routing import Shown, page
from erstwhile.web.visit import Visit

_MOST_LIT, _MOST_OPENED, _MOST_CHOSEN = 200, 6, 100


@page("/graph", section="graph", timed=True)
def graph(visit: Visit) -> Shown:
    wants_map, opened = _wants_map(visit), visit.texts("open")[-_MOST_OPENED:]
    with visit.view() as view:
        today, lit = latest(view), _lit(visit, view)
        reference, world = visit.text("id"), visit.text("world") or REAL
        centre = asking.named([today, view], reference, world) if reference and not wants_map else None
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
        choices = asking.choices(today, seeds, filters, scene.edges.values())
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
    return [*ids, *(asking.touched(view, change) if (change := visit.text("change")) else [])][:_MOST_LIT]


def _filters(visit: Visit, seeds: list[Record], *, depth: int) -> Filters:
    if not 1 <= (depth := visit.number("depth", depth)) <= 3:
        raise Refused("`depth` must be 1, 2 or 3.")
    worlds = sorted({seed.world for seed in seeds}) or [visit.text("world") or REAL]
    relations, types = (tuple(visit.texts(name)[:_MOST_CHOSEN]) for name in ("relation", "type"))
    return Filters(relations, types, worlds, depth)
