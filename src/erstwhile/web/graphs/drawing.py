"""Draws a scene as it stood at the two times."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice

from erstwhile.model.dates import Moment, parse_moment
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import headline
from erstwhile.recall.graph import LINKS, Edge
from erstwhile.recall.labels import labels
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View
from erstwhile.web.graphs.figures import Drawing, Facts, Line, Node, Region, Route
from erstwhile.web.graphs.geometry import Box, lines_of
from erstwhile.web.graphs.hindsight import is_known
from erstwhile.web.graphs.placing import caption, shape, wording
from erstwhile.web.graphs.scenes import Filters, Scene, neighbourhood, records_of, type_of

__all__ = ["Drawing", "around", "drawn"]

_TONES = {"person": "blue", "project": "teal", "technology": "amber", "organization": "pink", "place": "green"}
_KINDS = ("claim", "note", "source")
_SPARE = ("indigo", "orange", "cyan", "olive", "green", "pink", "amber", "teal", "blue")
_HOLDING = ("current", "disputed")
_MOST_IDS = 200


def around(view: View, ids: Iterable[str], *, lit: Iterable[str], valid_at: str = "") -> Drawing:
    """Some records, passages or citations, with what lies next to them. Those in `lit` stand out."""
    seeds = records_of(view, islice(ids, _MOST_IDS))
    filters = Filters(worlds=sorted({seed.world for seed in seeds}) or [REAL], depth=1)
    bright = {record.id for record in records_of(view, islice(lit, _MOST_IDS))}
    return drawn(view, neighbourhood(view, seeds, filters), lit=bright, valid_at=valid_at)


def drawn(
    view: View,
    scene: Scene,
    *,
    base: Scene | None = None,
    lit: Collection[str] = (),
    valid_at: str = "",
    only_holding: bool = False,
    key: str = "",
) -> Drawing:
    moment, shaped, tones = (
        parse_moment(valid_at) if valid_at else None,
        shape(base or scene, scene),
        _tones(base or scene, scene),
    )
    view.preload([*scene.nodes, *(edge.claim.id for edge in scene.edges.values() if edge.claim)])
    edges = [(edge, _facts(view, _maker(edge), moment)) for edge in scene.edges.values() if is_known(view, edge)]
    holding = [(edge, facts) for edge, facts in edges if facts.standing in _HOLDING]
    edges = holding if only_holding else edges
    always = {*scene.centres, *lit} | (scene.nodes.keys() - _touched(scene.edges.values()))
    shown, busy = always | _touched(edge for edge, _ in edges), always | _touched(edge for edge, _ in holding)
    nodes = {}
    for record in filter(None, (view.find(id) for id in scene.nodes if id in shown)):
        id, facts, tone = record.id, _facts(view, record.id, moment), tones[type_of(scene.nodes[record.id])]
        is_idle = facts.standing not in _HOLDING or id not in busy
        nodes[id] = Node(
            facts, record.kind, shaped.boxes[id], caption(record), tone, id in scene.centres, id in lit, is_idle
        )
    used = {type_of(scene.nodes[id]) for id in nodes}
    return Drawing(
        shaped.frame,
        nodes=list(nodes.values()),
        edges=[_line(edge, facts, nodes, shaped.routes[edge.key], is_lit=facts.id in lit) for edge, facts in edges],
        regions=_regions(scene, shaped.regions, nodes),
        legend={"other" if tone == "grey" else name: tone for name, tone in tones.items() if name in used},
        left_out=scene.left_out,
        key=key or next(iter(scene.nodes), ""),
    )


def _line(edge: Edge, facts: Facts, nodes: dict[str, Node], route: Route, *, is_lit: bool) -> Line:
    key = facts.id if edge.claim else "-".join((edge.source.id, edge.relation.encode().hex(), edge.target.id))
    return Line(key, facts, (nodes[edge.source.id], nodes[edge.target.id]), wording(edge.relation), route, is_lit)


def _regions(scene: Scene, boxes: list[Box], nodes: dict[str, Node]) -> list[Region]:
    return [
        Region(members[0].facts.id, _named(members), community.size, box)
        for community, box in zip(scene.communities, boxes, strict=True)
        if (members := [nodes[id] for id in community.members if id in nodes])
    ]


def _maker(edge: Edge) -> str:
    """The record whose standing an edge has."""
    if edge.claim:
        return edge.claim.id
    return edge.source.id if edge.relation in (*LINKS, "cites") else edge.target.id


def _touched(edges: Iterable[Edge]) -> set[str]:
    return {end.id for edge in edges for end in (edge.source, edge.target)}


def _facts(view: View, id: str, moment: Moment | None) -> Facts:
    record = view.record(id)
    marks, tense = labels(view, record, moment), _tense(view, record, moment)
    word = "disputed" if tense == "current" and "disputed" in marks else tense
    name, text = (record.text, "") if record.kind == "claim" else (record.title or record.text, record.text)
    period = standing(view, id).period(moment) if record.status == "active" else {}
    marks = [mark for mark in marks if mark != word]
    return Facts(id, record.type, headline(name, 300), headline(text, 240) * (text != name), word, marks, period)


def _tense(view: View, record: Record, moment: Moment | None) -> str:
    if record.status != "active":
        return record.status
    own = standing(view, record.id)
    if moment is None:
        return own.status
    if own.holds(moment) != "no":
        return "current"
    return "future" if all(span.start and span.start.earliest > moment.latest for span in own.spans) else "past"


def _tones(base: Scene, scene: Scene) -> dict[str, str]:
    """The usual types always have the same colour. The commonest of the others share out what is left."""
    counts = Counter(map(type_of, base.nodes.values()))
    counts.update(dict.fromkeys(map(type_of, scene.nodes.values()), 0))
    tones = {name: tone for name, tone in _TONES.items() if name in counts}
    spare = iter([tone for tone in _SPARE if tone not in tones.values()])
    tones |= {name: next(spare, "grey") for name, _ in counts.most_common() if name not in (*tones, *_KINDS)}
    return tones | {kind: kind for kind in _KINDS if kind in counts}


def _named(members: list[Node]) -> str:
    names = [member.facts.name for member in members if member.kind != "claim"] or [members[0].facts.name]
    both = " and ".join(names[:2])
    return lines_of(both if len(both) <= 28 else names[0], 28, 1)[0]
