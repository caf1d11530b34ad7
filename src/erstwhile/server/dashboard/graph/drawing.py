"""Draws a scene as it stood at the two times, in the form that the template takes."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from erstwhile.model.code.labels import code_words
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import headline
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.explore.graph import LINKS, Edge
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.recall.state.labels import labels
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.geometry import Box, lines_of
from erstwhile.server.dashboard.graph.scene import Filters, Scene, is_known, neighbourhood, records_of, type_of
from erstwhile.server.dashboard.graph.shape import Route, caption, shape, wording

_TONES = {"person": "blue", "project": "teal", "technology": "amber", "organization": "pink", "place": "green"}
_KINDS = ("claim", "note", "source")
_SPARE = ("indigo", "orange", "cyan", "olive", "green", "pink", "amber", "teal", "blue")
_HOLDING = ("current", "disputed")
_MOST_IDS = 200


@dataclass(frozen=True, slots=True)
class Facts:
    """What the side panel says of a record."""

    id: str
    type: str
    name: str
    text: str
    status: str  # current, past, future or disputed; else retracted or archived
    labels: list[str]
    code: Sequence[str]  # what became of the code that it names
    period: dict[str, str]


@dataclass(frozen=True, slots=True)
class Node:
    """A record as it is drawn."""

    facts: Facts
    kind: str
    box: Box
    lines: list[str]
    tone: str
    is_centre: bool
    is_lit: bool
    is_idle: bool  # nothing that ties it in holds at the time


@dataclass(frozen=True, slots=True)
class Line:
    """An edge as it is drawn."""

    key: str
    facts: Facts  # of its claim, or of the record that makes the link
    ends: tuple[Node, Node]
    relation: str
    route: Route
    is_lit: bool


@dataclass(frozen=True, slots=True)
class Region:
    """A community's area on the map."""

    id: str
    name: str
    size: int
    box: Box


@dataclass(frozen=True, slots=True)
class Drawing:
    """A whole picture."""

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


def around(view: View, ids: Iterable[str], *, lit: Iterable[str], valid_at: str = "") -> Drawing:
    """Draw some records, passages or citations, with what lies next to them. Those in `lit` stand out."""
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
    """Draw what the view knows of a scene, as it stood at `valid_at`. The layout is that of `base`, if it is given."""
    moment = read_date(valid_at) if valid_at else None
    shaped = shape(base or scene, scene)
    tones = _tones(base or scene, scene)
    view.preload([*scene.nodes, *(edge.claim.id for edge in scene.edges.values() if edge.claim)])
    edges = [(edge, _facts(view, _maker(edge), moment)) for edge in scene.edges.values() if is_known(view, edge)]
    holding = [(edge, facts) for edge, facts in edges if facts.status in _HOLDING]
    if only_holding:
        edges = holding
    unconnected = scene.nodes.keys() - _touched(scene.edges.values())
    always_shown = {*scene.centres, *lit, *unconnected}
    shown = always_shown | _touched(edge for edge, _ in edges)
    busy = always_shown | _touched(edge for edge, _ in holding)
    nodes = {}
    for id in scene.nodes:
        record = view.find(id) if id in shown else None
        if record is None:
            continue
        facts = _facts(view, id, moment)
        nodes[id] = Node(
            facts=facts,
            kind=record.kind,
            box=shaped.boxes[id],
            lines=caption(record),
            tone=tones[type_of(scene.nodes[id])],
            is_centre=id in scene.centres,
            is_lit=id in lit,
            is_idle=facts.status not in _HOLDING or id not in busy,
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
    regions = []
    for community, box in zip(scene.communities, boxes, strict=True):
        members = [nodes[id] for id in community.members if id in nodes]
        if members:
            regions.append(Region(members[0].facts.id, _named(members), community.size, box))
    return regions


def _maker(edge: Edge) -> str:
    """Return the id of the record whose status an edge has."""
    if edge.claim:
        return edge.claim.id
    return edge.source.id if edge.relation in (*LINKS, "cites") else edge.target.id


def _touched(edges: Iterable[Edge]) -> set[str]:
    return {end.id for edge in edges for end in (edge.source, edge.target)}


def _facts(view: View, id: str, moment: Moment | None) -> Facts:
    record = view.record(id)
    record_labels = labels(view, record, moment)
    status = _tense(view, record, moment)
    if status == "current" and "disputed" in record_labels:
        status = "disputed"
    name = record.text if record.kind == "claim" else record.title or record.text
    period = periods_of(view, id).period(moment) if record.status == "active" else {}
    return Facts(
        id=id,
        type=record.type,
        name=headline(name, 300),
        text="" if record.text == name else headline(record.text, 240),
        status=status,
        labels=[label for label in record_labels if label != status],
        code=code_words(code_changes(view, record)),
        period={edge: local_bound(bound) for edge, bound in period.items()},
    )


def _tense(view: View, record: Record, moment: Moment | None) -> str:
    if record.status != "active":
        return record.status
    own = periods_of(view, record.id)
    if moment is None:
        return own.status
    if own.holds(moment) != "no":
        return "current"
    return "future" if all(span.start and span.start.earliest > moment.latest for span in own.spans) else "past"


def _tones(base: Scene, scene: Scene) -> dict[str, str]:
    """Return each type's colour. The usual types always have the same, and the commonest others share the rest."""
    counts = Counter(map(type_of, base.nodes.values()))
    counts.update(dict.fromkeys(map(type_of, scene.nodes.values()), 0))
    tones = {name: tone for name, tone in _TONES.items() if name in counts}
    spare = iter([tone for tone in _SPARE if tone not in tones.values()])
    tones |= {name: next(spare, "grey") for name, _ in counts.most_common() if name not in (*tones, *_KINDS)}
    return tones | {kind: kind for kind in _KINDS if kind in counts}


def _named(members: list[Node]) -> str:
    """Return a community's name, from its first members."""
    names = [member.facts.name for member in members if member.kind != "claim"] or [members[0].facts.name]
    both = " and ".join(names[:2])
    return lines_of(both if len(both) <= 28 else names[0], 28, 1)[0]
