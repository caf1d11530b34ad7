"""What goes into a picture of the graph.

It is chosen over all times, so that the sliders change its look and not its shape: today's graph is laid out, and an
earlier one is a part of it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from erstwhile.model.records import REAL, Link, Record, parse_citation
from erstwhile.recall.explore.graph import LINKS, Edge, Graph, in_turns
from erstwhile.recall.state.merges import links_from, root, roots
from erstwhile.recall.view import View

MOST_SEEDS = 30
_NODES = 24
_NEIGHBOURS = 20
_SENTENCES = 4
_OPENED = 8  # neighbours that expanding a node adds
_EDGES_FOR_A_NODE = 2
_PARALLEL = 4  # edges between the same two nodes
_WORK = 400
_BATCH = 32


@dataclass(frozen=True, slots=True)
class Filters:
    """Which relations, types and worlds are drawn, and how many steps from the start."""

    relations: Sequence[str] = ()
    types: Sequence[str] = ()
    worlds: Sequence[str] = (REAL,)
    depth: int = 2


@dataclass(frozen=True, slots=True)
class Community:
    """A group of nodes on the map."""

    members: list[str]  # those that are drawn, the most connected first
    size: int  # 0 where it is not known


@dataclass(slots=True)
class Scene:
    """The records and edges to draw."""

    nodes: dict[str, Record] = field(default_factory=dict)
    edges: dict[tuple[str, ...], Edge] = field(default_factory=dict)
    centres: list[str] = field(default_factory=list)
    communities: list[Community] = field(default_factory=list)
    left_out: str = ""
    is_sample: bool = False  # a map of only the newest part of a large graph
    pairs: Counter[frozenset[str]] = field(default_factory=Counter)

    def add(self, edge: Edge) -> None:
        """Add an edge with its ends, unless the picture is too crowded for it."""
        pair = frozenset((edge.source.id, edge.target.id))
        if edge.key in self.edges:
            return
        is_crowded = len(self.edges) >= 12 + _EDGES_FOR_A_NODE * len(self.nodes)
        if self.pairs[pair] >= _PARALLEL or (is_crowded and pair <= self.nodes.keys()):
            self.left_out = self.left_out or "Some connections are left out. Choose a relation to see them."
            return
        self.pairs[pair] += 1
        self.edges[edge.key] = edge
        for end in (edge.source, edge.target):
            self.nodes.setdefault(end.id, end)

    def lacks(self, edge: Edge) -> bool:
        """Tell whether an end of the edge is not in the scene."""
        return edge.source.id not in self.nodes or edge.target.id not in self.nodes

    def copy(self) -> "Scene":
        return replace(self, nodes=dict(self.nodes), edges=dict(self.edges), pairs=self.pairs.copy())


class Timeless(Graph):
    """Every edge that holds, held or will hold, and passes the filters."""

    def __init__(self, view: View, filters: Filters, work: int = _WORK) -> None:
        super().__init__(view, worlds=filters.worlds, work=work)
        self.filters = filters

    def holds(self, record: Record) -> bool:
        return True

    def around(self, id: str) -> Iterator[Edge]:
        """Yield a node's edges. A claim that gives a plain value is a node, tied to its subject."""
        relations = self.filters.relations
        subject = root(self.view, id)
        values = (Edge(subject, claim.relation, claim) for claim in self.values(id, relations))
        found = in_turns([self.edges(id, relations), values])
        return (edge for edge in found if self.passes(edge.other(id)) and not is_repetition(edge))

    def among(self, ids: Iterable[str]) -> Iterator[Edge]:
        """Yield the edges with both ends among these ids."""
        ends = list(ids)
        relations = self.filters.relations
        rows = self.view.ledger.rows(Record, self.view.position, subject=ends, object=ends, limit=_WORK)
        live = (row for row in rows if row.status in ("active", "merged") and row.world in self.worlds)
        wanted = (row for row in live if not relations or row.relation in relations)
        return filter(None, map(self._of_claim, wanted))

    def passes(self, record: Record) -> bool:
        return not self.filters.types or type_of(record) in self.filters.types

    def _edges(self, rows: Iterable[Record | Link], start: str = "") -> Iterator[Edge]:
        return super()._edges(rows if start else self._read_ahead(iter(rows)), start)

    def _read_ahead(self, rows: Iterator[Record | Link]) -> Iterator[Record | Link]:
        while batch := list(islice(rows, _BATCH)):
            ends = ((row.source, row.target) if isinstance(row, Link) else (row.subject, row.object) for row in batch)
            self.view.records(id=list(set(chain.from_iterable(ends))))
            yield from batch


def type_of(record: Record) -> str:
    return record.type if record.kind == "entity" else record.kind


def is_repetition(edge: Edge) -> bool:
    """Tell whether an edge only says that a triple is about its own end, which is drawn already."""
    return edge.claim is None and edge.target.id in (edge.source.subject, edge.source.object)


def is_sentence(edge: Edge) -> bool:
    return "claim" in (edge.source.kind, edge.target.kind)


def records_of(view: View, ids: Iterable[str]) -> list[Record]:
    """Return the records that the view holds of these. A citation stands for its record, a passage for its source."""
    record_ids = []
    for cited in map(parse_citation, ids):
        if cited:
            id = cited[0]
            passage = None if view.find(id) else view.passage(id)
            record_ids.append(passage.record if passage else id)
    return roots(view, record_ids)


def neighbourhood(view: View, seeds: Sequence[Record], filters: Filters) -> Scene:
    """Return the seeds, with as many of their neighbours as fit."""
    scene = Scene()
    for seed in seeds[:MOST_SEEDS]:
        _plant(scene, view, seed)
    _tie_to_sources(scene, view)
    frontier = [id for id, node in scene.nodes.items() if len(seeds) == 1 or node.kind != "claim"]
    if len(seeds) == 1:
        scene.centres = [seeds[0].id] if seeds[0].id in scene.nodes else frontier
    for level in range(filters.depth):
        known = set(scene.nodes)
        graph = Timeless(view, filters)
        capacity = _NEIGHBOURS + 1 if level == 0 else _NODES + 8 * (level - 1)
        room = capacity - len(known)
        if len(seeds) > 1:
            room = max(room, 6)
        if room > 0 and _grow(scene, graph, frontier, room, _SENTENCES if level == 0 else 0):
            scene.left_out = "There is more than fits. Expand a node, or use the filters, to see it."
        frontier = [id for id, node in scene.nodes.items() if id not in known and node.kind != "claim"]
    close(scene, Timeless(view, filters))
    if len(seeds) > MOST_SEEDS:
        scene.left_out = f"Only the first {MOST_SEEDS} of the records are drawn."
    return scene


def expand(scene: Scene, view: View, id: str, filters: Filters) -> bool:
    """Add a few more of a node's neighbours, and tell whether there were any."""
    before = len(scene.edges)
    if id in scene.nodes and view.find(id):
        graph = Timeless(view, filters)
        for edge in _own_edges(view, scene.nodes[id]):
            scene.add(edge)
        _grow(scene, graph, [id], _OPENED, _SENTENCES)
        close(scene, graph)
    return len(scene.edges) > before


def close(scene: Scene, graph: Timeless) -> None:
    """Add the edges between nodes that the scene has already."""
    for edge in graph.among(scene.nodes):
        if not scene.lacks(edge):
            scene.add(edge)


def _grow(scene: Scene, graph: Timeless, frontier: list[str], room: int, sentences: int) -> bool:
    """Add the frontier's neighbours, and tell whether some didn't fit.

    Named things come before sentences, which take more room and lead nowhere.
    """
    full = len(scene.nodes) + room
    waiting = []
    is_cut = False
    for edge in in_turns(map(graph.around, frontier)):
        if not scene.lacks(edge):
            scene.add(edge)
        elif is_sentence(edge):
            waiting.append(edge)
        elif len(scene.nodes) >= full:
            is_cut = True
            break
        else:
            scene.add(edge)
    if sentences and len(scene.nodes) <= 3:
        sentences *= 2
    for edge in waiting[:sentences]:
        scene.add(edge)
    return is_cut or graph.exhausted or 0 < sentences < len(waiting)


def _plant(scene: Scene, view: View, seed: Record) -> None:
    """Add a seed: a triple as an edge, and anything else as a node."""
    ends = [root(view, id) for id in (seed.subject, seed.object) if id and view.find(id)]
    if len(ends) == 2:
        scene.add(Edge(ends[0], seed.relation, ends[1], seed))
        return
    scene.nodes.setdefault(seed.id, seed)
    for edge in _own_edges(view, seed):
        scene.add(edge)


def _own_edges(view: View, record: Record) -> Iterator[Edge]:
    """Yield a record's edges to its subject, and to what it is about or rests on."""
    for subject in roots(view, [record.subject]):
        yield Edge(subject, record.relation if record.value else "subject of", record)
    for link in islice((link for link in view.links_from(record.id) if link.kind in LINKS), 3):
        edges = (Edge(record, link.kind, target) for target in roots(view, [link.target]))
        yield from (edge for edge in edges if not is_repetition(edge))


def _tie_to_sources(scene: Scene, view: View) -> None:
    for claim in [node for node in scene.nodes.values() if node.kind == "claim"]:
        for source in records_of(view, [assertion.passage for assertion in view.assertions(claim.id)[:5]]):
            if source.id in scene.nodes:
                scene.add(Edge(claim, "cites", source))


def latest(view: View) -> View:
    """Return the view at the ledger's latest position."""
    head = view.ledger.head()
    return view.at(head.position, head.at) if head and head.position > view.position else view


def through_time(
    view: View, today: View, gather: Callable[[View], Scene], opened: Sequence[str], filters: Filters
) -> tuple[Scene, Scene]:
    """Return today's scene, which fixes the layout, and the same with what was opened, or known only then."""
    then = gather(view)
    base = then if today is view or then.is_sample else gather(today)
    if base.is_sample:  # today's newest connections say nothing of an earlier time
        base = then
        today = view
    whole = base.copy()
    for id in opened:
        expand(whole, today, id, filters)
    if today is not view:
        _recall(whole, then, view)
        for id in opened:
            if not today.find(id):
                expand(whole, view, id, filters)
    return base, whole


def _recall(whole: Scene, then: Scene, view: View) -> None:
    """Add what has since been retracted, merged, corrected or crowded out, as far as there is room."""
    view.preload(whole.nodes)
    room = max(len(then.nodes) - sum(view.find(id) is not None for id in whole.nodes), 0) + 6
    # A map has no place for strays, and the sizes of its communities are today's.
    full = 0 if whole.communities else len(whole.nodes) + room
    whole.communities = [Community(community.members, 0) for community in whole.communities]
    for id in then.centres:
        whole.nodes.setdefault(id, then.nodes[id])
    for key, edge in then.edges.items():
        if key in whole.edges and _ends(whole.edges[key]) != _ends(edge):
            edge = _Former(edge.source, edge.relation, edge.target, edge.claim)
        if len(whole.nodes) < full or not whole.lacks(edge):
            whole.add(edge)


class _Former(Edge):
    """The edge that a claim was before it was corrected, or one of its ends merged."""

    @property
    def key(self) -> tuple[str, ...]:
        return (self.claim.id if self.claim else "", *_ends(self))


def _ends(edge: Edge) -> tuple[str, str, str]:
    return edge.source.id, edge.relation, edge.target.id


def is_known(view: View, edge: Edge) -> bool:
    """Tell whether the view knows this edge, with these ends."""
    ends = edge.source.id, edge.target.id
    if not all(view.find(id) and root(view, id).id == id for id in ends):
        return False
    if edge.claim is None:
        return edge.relation not in LINKS or _is_linked(view, edge)
    claim = view.find(edge.claim.id)
    if claim is None or not claim.relation:
        return claim is not None
    then = [root(view, id).id for id in (claim.subject, claim.object) if id and view.find(id)]
    return claim.relation == edge.relation and tuple(then) == ends


def _is_linked(view: View, edge: Edge) -> bool:
    links = links_from(view, edge.source.id, "about" if edge.relation == "about" else "premise")
    return any(record.id == edge.target.id for record in roots(view, [link.target for link in links]))
