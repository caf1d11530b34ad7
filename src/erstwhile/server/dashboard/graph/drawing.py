"""Draws a scene as it stood at the two times.

A picture as the template takes it.

Gives a scene its shape: a box for each node, a curve and a label for each edge.

The map of communities: the largest few, each with its most connected members.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

import networkx  # type: ignore[import-untyped]
import numpy as np

from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import headline
from erstwhile.model.time.dates import Moment, parse_moment
from erstwhile.recall.explore import communities
from erstwhile.recall.explore.graph import LINKS, Edge
from erstwhile.recall.state.labels import labels
from erstwhile.recall.state.status import standing
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.layout import (
    LABEL_HEIGHT,
    Box,
    Curve,
    Tie,
    arranged,
    bounds,
    curve,
    joined,
    lines_of,
    shelved,
    width_of,
    within,
)
from erstwhile.server.dashboard.graph.scene import (
    Community,
    Filters,
    Scene,
    Timeless,
    is_known,
    is_repetition,
    is_sentence,
    neighbourhood,
    records_of,
    type_of,
)

__all__ = ["Drawing", "around", "drawn"]


@dataclass(frozen=True, slots=True)
class Facts:
    """What the side panel says of a record."""

    id: str
    type: str
    name: str
    text: str
    standing: str  # current, past, future or disputed; else retracted or archived
    labels: list[str]
    period: dict[str, str]


@dataclass(frozen=True, slots=True)
class Node:
    facts: Facts
    kind: str
    box: Box
    lines: list[str]
    tone: str
    is_centre: bool
    is_lit: bool
    is_idle: bool  # nothing that ties it in holds at the time


@dataclass(frozen=True, slots=True)
class Route:
    curve: Curve
    label: Box
    is_crowded: bool  # its label has no room, and shows only when it is pointed at
    is_bridge: bool  # between communities


@dataclass(frozen=True, slots=True)
class Line:
    key: str
    facts: Facts  # of its claim, or of the record that makes the link
    ends: tuple[Node, Node]
    relation: str
    route: Route
    is_lit: bool


@dataclass(frozen=True, slots=True)
class Region:
    id: str
    name: str
    size: int
    box: Box


@dataclass(frozen=True, slots=True)
class Drawing:
    frame: Box
    nodes: list[Node] = field(default_factory=list)
    edges: list[Line] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)  # type to tone
    left_out: str = ""
    key: str = ""  # pan and zoom are kept for as long as this stays the same

    @property
    def has_lit(self) -> bool:
        return any(node.is_lit for node in self.nodes) or any(edge.is_lit for edge in self.edges)

    @property
    def lit_ends(self) -> set[str]:
        return {end.facts.id for edge in self.edges if edge.is_lit for end in edge.ends}


_ALONG = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74)
_BENDS = (0, 14, -14, 26, -26, 40, -40, 56, -56, 76, -76)
_HEADING, _LENGTH, _MAP_LENGTH = 24, 92, 62


@dataclass(frozen=True, slots=True)
class Shape:
    boxes: dict[str, Box]
    routes: dict[tuple[str, ...], Route]
    regions: list[Box]

    @property
    def frame(self) -> Box:
        """A small picture is not blown up."""
        whole = bounds([*self.boxes.values(), *self.regions, *(route.label for route in self.routes.values())])
        return Box(whole.at, max(whole.width + 40, 820), max(whole.height + 40, 440))


def caption(record: Record) -> list[str]:
    if record.kind == "claim":
        return lines_of(record.value or record.text, 27, 2)
    return lines_of(record.title or record.text, 24, 1)


def wording(relation: str) -> str:
    return lines_of(relation.replace("_", " "), 22, 1)[0]


def shape(base: Scene, whole: Scene) -> Shape:
    """What `whole` adds to `base` is fitted in around it, and moves nothing."""
    numbers = {id: number for number, id in enumerate(whole.nodes)}
    sizes = [_size(node, node.id in whole.centres) for node in whole.nodes.values()]
    ties = [Tie(numbers[edge.source.id], numbers[edge.target.id], _label(edge).width) for edge in whole.edges.values()]
    first = ties[: len(base.edges)]
    if base.communities:
        placed, regions = _mapped([[numbers[id] for id in group.members] for group in base.communities], sizes, first)
    else:
        placed, regions = list(arranged(tuple(sizes[: len(base.nodes)]), tuple(first), _LENGTH)), []
    for size in sizes[len(placed) :]:
        placed.append(joined(placed, size, ties))
    boxes = dict(zip(whole.nodes, placed, strict=True))
    return Shape(boxes, _routes(whole, boxes), regions)


def _size(record: Record, is_centre: bool) -> Box:
    lines = caption(record)
    if record.kind == "claim":
        return Box(0, max(width_of(line, 11.5) for line in lines) + 22, 15 * len(lines) + 12)
    return Box(0, width_of(lines[0], 16.5) + 48, 38) if is_centre else Box(0, width_of(lines[0], 13) + 38, 28)


def _label(edge: Edge) -> Box:
    return Box(0, width_of(wording(edge.relation), 11) + 8, LABEL_HEIGHT)


def _mapped(groups: list[list[int]], sizes: list[Box], ties: list[Tie]) -> tuple[list[Box], list[Box]]:
    laid = [arranged(tuple(sizes[number] for number in group), within(group, ties), _MAP_LENGTH) for group in groups]
    outlines = [bounds(members) for members in laid]
    cells = shelved([Box(0, max(box.width, 280) + 48, box.height + 48 + _HEADING) for box in outlines])
    placed = [
        box.moved(cell.at + 0.5j * _HEADING - outline.at)
        for members, outline, cell in zip(laid, outlines, cells, strict=True)
        for box in members
    ]
    return placed, [cell.grown(-7) for cell in cells]


def _routes(scene: Scene, boxes: dict[str, Box]) -> dict[tuple[str, ...], Route]:
    """A label goes where it covers no node or other label, and if it can, no other edge."""
    home = {id: number for number, group in enumerate(scene.communities) for id in group.members}
    bridges = {key for key, edge in scene.edges.items() if _crosses(home, edge)}
    curves, routes, taken = _curves(scene, boxes, bridges), {}, [box.grown(2) for box in boxes.values()]
    points = np.array([[line.at(step / 20) for step in range(21)] for line in curves.values()])
    for number, (key, line) in enumerate(curves.items()):
        label, free = _label(scene.edges[key]), None
        if key not in bridges:
            places = np.array([*map(line.at, _ALONG), line.at(0.5) - 10j, line.at(0.5) + 10j])
            gaps = places[:, None] - np.delete(points, number, axis=0).ravel()
            is_crossed = ((2 * abs(gaps.real) < label.width + 4) & (2 * abs(gaps.imag) < label.height + 6)).any(axis=1)
            is_crossed[len(_ALONG) :] = True
            tried = (label.moved(complex(place)) for place in places[is_crossed.argsort(kind="stable")])
            free = next((box for box in tried if not any(map(box.meets, taken))), None)
            taken += [free] if free else []
        routes[key] = Route(line, free or label.moved(line.at(0.5)), free is None, key in bridges)
    return routes


def _crosses(home: dict[str, int], edge: Edge) -> bool:
    return len({home[end.id] for end in (edge.source, edge.target) if end.id in home}) > 1


def _curves(scene: Scene, boxes: dict[str, Box], bridges: set[tuple[str, ...]]) -> dict[tuple[str, ...], Curve]:
    parallel, curves = defaultdict(list), {}
    for edge in scene.edges.values():
        parallel[min(edge.source.id, edge.target.id), max(edge.source.id, edge.target.id)].append(edge)
    for (one, other), edges in parallel.items():
        middle = 30 if edges[0].key in bridges else _clearest(boxes[one], boxes[other], boxes.values())
        for place, edge in enumerate(edges):
            bend = 16 * place if one == other else middle + 22 * (place - (len(edges) - 1) / 2)
            source, target = boxes[edge.source.id], boxes[edge.target.id]
            curves[edge.key] = curve(source, target, bend if edge.source.id == one else -bend)
    return curves


def _clearest(one: Box, other: Box, boxes: Iterable[Box]) -> float:
    """The slightest bend that takes an edge past the nodes in its way."""
    span = bounds([one, other]).grown(80)
    near = [box.grown(5) for box in boxes if box is not one and box is not other and box.meets(span)]
    for bend in _BENDS:
        line = curve(one, other, bend)
        if not any(any(map(Box(line.at(step / 12), 0, 0).meets, near)) for step in range(1, 12)):
            return bend
    return 0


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


_WORK = 450
_COMMUNITIES, _MEMBERS, _WITH_SENTENCES, _BRIDGES = 9, 5, 3, 12


def atlas(view: View, filters: Filters) -> Scene:
    graph = Timeless(view, filters, _WORK)
    found = [edge for edge in graph.all_edges(filters.relations) if not is_repetition(edge)]
    edges = _telling([edge for edge in found if graph.passes(edge.source) and graph.passes(edge.target)])
    edges, islands = _largest_parts(edges)
    groups = sorted(communities(edges), key=lambda group: -sum(member.kind != "claim" for member in group))
    neighbours = defaultdict(set)
    for edge in edges:
        neighbours[edge.source.id].add(edge.target.id)
        neighbours[edge.target.id].add(edge.source.id)
    scene, drawn = Scene(is_sample=graph.exhausted), _side_by_side(groups[:_COMMUNITIES], neighbours)
    for group in drawn:
        members = _core(group, neighbours, max(_MEMBERS, 24 // len(drawn)))
        scene.nodes |= members
        scene.communities.append(Community(list(members), len(group)))
    _join(scene, edges)
    total = len(groups) + islands
    notes = (
        (total > len(drawn), f"The {len(drawn)} largest of {total:,} communities."),
        (sum(map(len, drawn)) > len(scene.nodes), "Only the most connected members are drawn."),
        (len(scene.edges) < sum(not scene.lacks(edge) for edge in edges), "Not every tie is shown."),
        (graph.exhausted, f"It covers the newest {_WORK} connections."),
    )
    scene.left_out = " ".join(note for applies, note in notes if applies) or scene.left_out
    return scene


def _telling(edges: list[Edge]) -> list[Edge]:
    """A crowd of sentences would make a community of each name. They count only for names with no other tie."""
    tied = {end.id for edge in edges if not is_sentence(edge) for end in (edge.source, edge.target)}
    return [edge for edge in edges if not (is_sentence(edge) and edge.target.id in tied)]


def _join(scene: Scene, edges: list[Edge]) -> None:
    """One edge is enough to show that two communities are tied."""
    home = {id: number for number, community in enumerate(scene.communities) for id in community.members}
    bridges: dict[frozenset[int], Edge] = {}
    for edge in (edge for edge in edges if not scene.lacks(edge)):
        if len(homes := frozenset((home[edge.source.id], home[edge.target.id]))) == 1:
            scene.add(edge)
        else:
            bridges.setdefault(homes, edge)
    for edge in list(bridges.values())[:_BRIDGES]:
        scene.add(edge)


def _largest_parts(edges: list[Edge]) -> tuple[list[Edge], int]:
    """Only these are searched for communities, which is slow. Each smaller island counts as one."""
    graph = networkx.Graph((edge.source.id, edge.target.id) for edge in edges)
    parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
    kept = set().union(*parts[:_COMMUNITIES])
    return [edge for edge in edges if edge.source.id in kept], len(parts[_COMMUNITIES:])


def _side_by_side(groups: list[list[Record]], neighbours: dict[str, set[str]]) -> list[list[Record]]:
    """After the largest, each is the one with most ties to those before it."""
    ordered, waiting = [], list(groups)
    reached: set[str] = set()
    while waiting:
        group = max(waiting, key=lambda group: sum(member.id in reached for member in group))
        waiting.remove(group)
        ordered.append(group)
        reached.update(*(neighbours[member.id] for member in group))
    return ordered


def _core(group: list[Record], neighbours: dict[str, set[str]], size: int) -> dict[str, Record]:
    """The most connected members that hang together."""
    core = {group[0].id: group[0]}
    while len(core) < size:
        touching = (member for member in group if member.id not in core and neighbours[member.id] & core.keys())
        member = next(touching, None)
        if member is None or (member.kind == "claim" and len(core) >= _WITH_SENTENCES):
            break
        core[member.id] = member
    return core
