"""`explore`: walks, paths, trees, communities and intent frames, bounded in work and in size."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import REAL, Record, parse_citation
from erstwhile.model.replies import REFERENCE
from erstwhile.model.requests.reads import Explore
from erstwhile.recall.budget import fit_reply
from erstwhile.recall.explore.frames import Entry, frame, observations
from erstwhile.recall.explore.graph import WORK, Graph, communities
from erstwhile.recall.explore.replies import (
    CommunitiesView,
    CommunityHit,
    Content,
    EdgeHit,
    EntryHit,
    ExploreResult,
    FrameView,
    NodeHit,
    PathView,
    Subgraph,
    ValueHit,
    WalkView,
    title_of,
)
from erstwhile.recall.explore.traversal import Step, Tree, path, walk
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.state.merges import named_in, root
from erstwhile.recall.view import View

_WALK_DEPTH = 2
# Trees and frames are put in order before they are cut, so at a hub they spend all that they are allowed.
_SORTED_WORK = 2_000
_HUBS = 5


def explore(view: View, request: Explore) -> ExploreResult:
    """Return the part of the graph that a request asks for."""
    shape = _shape(request)
    start = _named(view, request.id, request.worlds) if request.id else None
    # An id says which world is meant as clearly as `worlds` does.
    worlds = request.worlds or [start.world if start else REAL]
    work = _SORTED_WORK if start and shape in ("tree", "frame") else WORK
    graph = Graph(view, valid_at=request.valid_at, worlds=worlds, work=work)
    if shape == "communities":
        return _communities(graph, request, start)
    if start is None or shape == "tree":
        return _tree(graph, request, start)
    if shape == "path":
        return _path(graph, request, start)
    if shape == "frame":
        return _frame(graph, request, start)
    return _walk(graph, request, start)


class _StepHits:
    """The nodes and edges of some steps. An edge's near end always came with an earlier step."""

    def __init__(self, graph: Graph, steps: list[Step], *, with_parents: bool = False) -> None:
        self._nodes: list[NodeHit] = []
        self._edges: list[EdgeHit | None] = []
        claims = [step.edge.claim for step in steps if step.edge and step.edge.claim]
        preload_code(graph.view, [*(step.record for step in steps), *claims])
        for step in steps:
            parent = step.edge.other(step.record.id).id if with_parents and step.edge else ""
            self._nodes.append(replace(NodeHit.of(graph, step.record), depth=step.depth, parent=parent))
            self._edges.append(EdgeHit.of(graph, step.edge) if step.edge else None)

    def first(self, count: int) -> Subgraph:
        """Return the subgraph of the first so many steps, with each node as it was first reached."""
        nodes: dict[str, NodeHit] = {}
        for node in self._nodes[:count]:
            nodes.setdefault(node.id, node)
        return Subgraph(nodes=list(nodes.values()), edges=[edge for edge in self._edges[:count] if edge])


def _shape(request: Explore) -> str:
    """Return the view that a request means, or refuse one that lacks what that view needs."""
    shape = "path" if request.to and request.view == "walk" else request.view
    if request.to and shape != "path":
        raise Refused(f"`to` is the other end of a path. Leave it out, or leave out the view {shape}.")
    if shape == "path" and not (request.id and request.to):
        raise Refused("A path needs both ends. Give `id` and `to`.")
    if shape in ("walk", "frame") and not request.id:
        raise Refused(f"A {shape} needs `id`: a name or an id. For an overview, use the view tree or communities.")
    return shape


def _named(view: View, reference: str, worlds: Sequence[str]) -> Record:
    """Find a record by its name or id. A passage stands for its record."""
    cited = parse_citation(reference)
    passage = view.passage(cited[0]) if cited else None
    record = named_in(view, passage.record if passage else reference, worlds)
    if worlds and record.world not in worlds:
        raise Refused(f"{view.label(record)} is in the world {record.world}. Add that to `worlds`.")
    return record


def _walk(graph: Graph, request: Explore, start: Record) -> ExploreResult:
    # A claim with a triple is an edge, so to start there is to start at its ends too.
    ends = [root(graph.view, id) for id in (start.subject, start.object) if id and graph.view.find(id)]
    starts = list({record.id: record for record in [start, *ends]}.values())
    values = []
    if request.direction != "in":
        claims = islice(graph.values(start.id, request.relations), request.limit + 1)
        values = [ValueHit.of(graph, claim) for claim in claims]
    walked = walk(graph, starts, request.relations, request.direction, request.depth or _WALK_DEPTH)
    steps, has_more = _first_steps(walked, request.limit)
    hits = _StepHits(graph, steps)

    def page(count: int) -> WalkView:
        return WalkView(subgraph=hits.first(count), values=values[: min(count, request.limit)])

    has_more = has_more or len(values) > request.limit
    return _fitted("walk", page, max(len(steps), len(values)), request, has_more or graph.exhausted)


def _path(graph: Graph, request: Explore, start: Record) -> ExploreResult:
    end = _named(graph.view, request.to, graph.worlds)
    depth = request.depth or limits.DEPTH
    steps = path(graph, start, end, request.relations, request.direction, depth)
    if steps is None:
        return _no_path(graph, request, [Step(start), Step(end)], depth)
    hits = _StepHits(graph, steps)
    length = len(steps) - 1

    def page(count: int) -> PathView:
        return PathView(found=True, length=length, subgraph=hits.first(count))

    has_more = len(steps) > request.limit
    return _fitted("path", page, min(len(steps), request.limit), request, has_more or graph.exhausted)


def _no_path(graph: Graph, request: Explore, ends: list[Step], depth: int) -> ExploreResult:
    if graph.exhausted:
        note = "No path was found before the search reached its bound; there may be one. Narrow it by `relations`."
    else:
        note = f"No path of length {depth} or less joins them."
    hits = _StepHits(graph, ends)

    def page(count: int) -> PathView:
        return PathView(found=False, note=note, subgraph=hits.first(count))

    return _fitted("path", page, len(ends), request, graph.exhausted)


def _tree(graph: Graph, request: Explore, start: Record | None) -> ExploreResult:
    """Show what lies below a record, or without one the roots of all hierarchies."""
    tree = Tree(graph, request.relations, request.direction)
    if start:
        steps, has_more = _first_steps(tree.below([start], request.depth or limits.DEPTH), request.limit)
    else:
        whole = graph.afresh()
        roots: Iterable[Record] = tree.roots(list(whole.all_edges(tree.relations)))
        if whole.exhausted:  # the edge to a parent may not have been read
            roots = (record for record in roots if not tree.has_parent(record.id) and not graph.exhausted)
        first_roots = list(islice(roots, request.limit + 1))
        steps, has_more = _first_steps(tree.below(first_roots, request.depth or 0), request.limit)
        has_more = has_more or whole.exhausted
    hits = _StepHits(graph, steps, with_parents=True)
    return _fitted("tree", hits.first, len(steps), request, has_more or graph.exhausted)


def _communities(graph: Graph, request: Explore, start: Record | None) -> ExploreResult:
    edges = list(graph.all_edges(request.relations))
    if start and graph.exhausted:
        near = walk(graph.afresh(), [start], request.relations, "both", request.depth or limits.DEPTH)
        edges = [step.edge for step in near if step.edge]
    groups = communities(edges)
    members = []
    if start:
        members = next((group for group in groups if any(member.id == start.id for member in group)), [start])
        groups = [members]
    listed = [
        CommunityHit(size=len(group), hubs=[title_of(hub) for hub in group[:_HUBS]], id=group[0].id)
        for group in groups[: request.limit]
    ]
    nodes = [NodeHit.of(graph, member) for member in members[: request.limit]]

    def page(count: int) -> CommunitiesView:
        return CommunitiesView(communities=listed[:count], nodes=nodes[:count])

    has_more = max(len(groups), len(members)) > request.limit
    return _fitted("communities", page, max(len(listed), len(nodes)), request, has_more or graph.exhausted)


def _frame(graph: Graph, request: Explore, start: Record) -> ExploreResult:
    declared = frame(graph, start)
    around = graph.afresh()
    signals, discrepancies = observations(around, start, declared)

    def hits(entries: list[Entry]) -> list[EntryHit]:
        return [EntryHit.of(graph, start, entry) for entry in entries[: request.limit]]

    whole = FrameView(
        node=NodeHit.of(graph, start),
        layers={layer: hits(entries) for layer, entries in declared.layers.items()},
        empty=declared.empty,
        roles=hits(declared.roles),
        signals=hits(signals),
        discrepancies=hits(discrepancies),
    )

    def page(count: int) -> FrameView:
        return replace(
            whole,
            layers={layer: entries[:count] for layer, entries in whole.layers.items() if entries[:count]},
            roles=whole.roles[:count],
            signals=whole.signals[:count],
            discrepancies=whole.discrepancies[:count],
        )

    longest = max(map(len, [*declared.layers.values(), declared.roles, signals, discrepancies]))
    is_partial = longest > request.limit or around.exhausted or graph.exhausted
    return _fitted("frame", page, min(longest, request.limit), request, is_partial)


def _first_steps(steps: Iterable[Step], limit: int) -> tuple[list[Step], bool]:
    """Return the steps that bring at most `limit` nodes and `limit` edges, and whether there are more."""
    taken: list[Step] = []
    nodes = set()
    edges = 0
    for step in steps:
        nodes.add(step.record.id)
        if step.edge:
            edges += 1
        if max(len(nodes), edges) > limit:
            return taken, True
        taken.append(step)
    return taken, False


def _fitted(
    shape: str, page: Callable[[int], Content], count: int, request: Explore, is_partial: bool
) -> ExploreResult:
    """Return the reply with as many of `count` items as the request has room for."""

    def build(items: int) -> ExploreResult:
        return ExploreResult(view=shape, content=page(items), truncated=is_partial, notice=REFERENCE if items else "")

    return fit_reply(build, count, request.max_chars)
