"""`explore`: walks, paths, trees, communities and intent frames, bounded in work and in size.

An entity's intent frame: six layers from why to how, and what has been observed against them.

Groups of records that have more to do with each other than with the rest.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import slug
from erstwhile.model.records import REAL, Record, parse_citation
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests.reads import Explore
from erstwhile.recall.budget import fit
from erstwhile.recall.explore.graph import WORK, Direction, Edge, Graph, Step, Tree, in_order, in_turns, path, walk
from erstwhile.recall.hits import record_hit
from erstwhile.recall.state.labels import labels
from erstwhile.recall.state.merges import named_in, root
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.view import View

LAYERS = ("purpose", "understanding", "priorities", "approaches", "composition", "mechanics")

_TIES: dict[str, Direction] = {
    "purpose": "out",
    "governs": "in",
    "governed_by": "out",
    "owns": "out",
    "contains": "out",
    "part_of": "in",
}
_LAYER_OF_RELATION = {"purpose": "purpose", "contains": "composition", "part_of": "composition"}
_LAYER_OF_CONSTRAINT = {
    "understanding": "understanding",
    "priority": "priorities",
    "approach": "approaches",
    "mechanics": "mechanics",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """A record in a frame, and the edge that puts it there."""

    record: Record
    edge: Edge


@dataclass(frozen=True, slots=True)
class Frame:
    roles: list[Entry]
    layers: dict[str, list[Entry]]

    @property
    def empty(self) -> list[str]:
        return [layer for layer, entries in self.layers.items() if not entries]


def frame(graph: Graph, entity: Record) -> Frame:
    """What is declared of a role counts for whoever fills it."""
    roles = [Entry(edge.target, edge) for edge in in_order(graph.edges(entity.id, ["fills"], "out"))]
    layers: dict[str, dict[tuple[str, str], Entry]] = {layer: {} for layer in LAYERS}
    holders = [entity.id, *(role.record.id for role in roles)]
    ties = (graph.edges(id, [relation], direction) for id in holders for relation, direction in _TIES.items())
    for edge in in_order(in_turns(ties)):
        record = edge.target if _TIES[edge.relation] == "out" else edge.source
        if layer := _LAYER_OF_RELATION.get(edge.relation) or _layer_of(record):
            # One record may be served in several ways, but governs or is a part only once.
            layers[layer].setdefault((record.id, edge.key[0] if layer == "purpose" else ""), Entry(record, edge))
    return Frame(roles, {layer: list(entries.values()) for layer, entries in layers.items()})


def _layer_of(record: Record) -> str | None:
    kind = record.fields.get("constraint_type") if record.type == "constraint" else None
    return _LAYER_OF_CONSTRAINT.get(slug(str(kind)))


def observations(graph: Graph, entity: Record, declared: Frame) -> tuple[list[Entry], list[Entry]]:
    """The signals and the discrepancies that concern the entity, its roles, its constraints or its parts."""
    inner = [entries for layer, entries in declared.layers.items() if layer != "purpose"]
    concerned = {entity.id: entity} | {e.record.id: e.record for entries in [declared.roles, *inner] for e in entries}
    signals: dict[str, Entry] = {}
    discrepancies: dict[str, Entry] = {}
    for entry in in_turns(_beside(graph, id) for id in concerned):
        if entry.record.type == "discrepancy":
            discrepancies.setdefault(entry.record.id, entry)
        # To have seen something is not to be concerned by it.
        elif entry.record.type == "signal" and entry.edge.relation != "observed_by":
            signals.setdefault(entry.record.id, entry)
    return list(signals.values()), list(discrepancies.values())


def _beside(graph: Graph, id: str) -> Iterator[Entry]:
    """A discrepancy may be a claim, and so the edge itself."""
    for edge in graph.edges(id, types=["signal", "discrepancy"]):
        yield Entry(edge.claim if edge.claim and edge.claim.type == "discrepancy" else edge.other(id), edge)


def communities(edges: Sequence[Edge]) -> list[list[Record]]:
    """Largest first, each with its best-connected named records first. The same edges give the same answer."""
    import networkx  # type: ignore[import-untyped]

    records = {end.id: end for edge in edges for end in (edge.source, edge.target)}
    # Louvain iterates over sets, and only those of integers have the same order in every process.
    numbers = {id: number for number, id in enumerate(records)}
    weights = Counter(tuple(sorted((numbers[edge.source.id], numbers[edge.target.id]))) for edge in edges)
    graph = networkx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items())
    members = list(records.values())

    def prominence(number: int) -> tuple[bool, int, str]:
        return members[number].kind == "claim", -graph.degree[number], members[number].title

    found = networkx.community.louvain_communities(graph, seed=0) if edges else []
    groups = [[members[number] for number in sorted(group, key=prominence)] for group in found]
    return sorted(groups, key=lambda group: (-len(group), group[0].title))


_WALK_DEPTH = 2
# Trees and frames are put in order before they are cut, so at a hub they spend all that they are allowed.
_SORTED_WORK = 2_000
_HUBS = 5
_TEXT_CHARS = 400


def explore(view: View, request: Explore) -> Reply:
    shape = "path" if request.to and request.view == "walk" else request.view
    _check(shape, request)
    start = _named(view, request.id, request.worlds) if request.id else None
    # An id says which world is meant as clearly as `worlds` does.
    worlds = request.worlds or [start.world if start else REAL]
    work = _SORTED_WORK if start and shape in ("tree", "frame") else WORK
    graph = Graph(view, valid_at=request.valid_at, worlds=worlds, work=work)
    if shape == "communities":
        return _communities(graph, request, start)
    if start is None:
        return _roots(graph, request)
    return {"walk": _walk, "path": _path, "tree": _tree, "frame": _frame}[shape](graph, request, start)


def _check(shape: str, request: Explore) -> None:
    if request.to and shape != "path":
        raise Refused(f"`to` is the other end of a path. Leave it out, or leave out the view {shape}.")
    if shape == "path" and not (request.id and request.to):
        raise Refused("A path needs both ends. Give `id` and `to`.")
    if shape in ("walk", "frame") and not request.id:
        raise Refused(f"A {shape} needs `id`: a name or an id. For an overview, use the view tree or communities.")


def _named(view: View, reference: str, worlds: Sequence[str]) -> Record:
    cited = parse_citation(reference)
    if cited and (passage := view.passage(cited[0])):
        reference = passage.record
    record = named_in(view, reference, worlds)
    if worlds and record.world not in worlds:
        raise Refused(f"{view.label(record)} is in the world {record.world}. Add that to `worlds`.")
    return record


def _walk(graph: Graph, request: Explore, start: Record) -> Reply:
    # A claim with a triple is an edge, so to start there is to start at its ends too.
    ends = [root(graph.view, id) for id in (start.subject, start.object) if id and graph.view.find(id)]
    starts = list({record.id: record for record in [start, *ends]}.values())
    found = list(
        islice(graph.values(start.id, request.relations), request.limit + 1 if request.direction != "in" else 0)
    )
    values = [
        _claim(graph, claim) | {"relation": claim.relation, "value": headline(claim.value, 200)} for claim in found
    ]
    walked = walk(graph, starts, request.relations, request.direction, request.depth or _WALK_DEPTH)
    steps, more = _first(walked, request.limit)
    picture = _picture(graph, steps)

    def page(count: int) -> Reply:
        return {"view": "walk", **picture(count), **without_empty(values=values[: min(count, request.limit)])}

    return _fitted(graph, request, page, max(len(steps), len(values)), more or len(values) > request.limit)


def _path(graph: Graph, request: Explore, start: Record) -> Reply:
    end, depth = _named(graph.view, request.to, graph.worlds), request.depth or limits.DEPTH
    steps = path(graph, start, end, request.relations, request.direction, depth)
    if steps is None:
        note = f"No path of length {depth} or less joins them."
        if graph.exhausted:
            note = "No path was found before the search reached its bound; there may be one. Narrow it by `relations`."
        picture = _picture(graph, [Step(start), Step(end)])
        return _fitted(graph, request, lambda n: {"view": "path", "found": False, "note": note, **picture(n)}, 2)
    picture, head = _picture(graph, steps), {"view": "path", "found": True, "length": len(steps) - 1}
    shown = min(len(steps), request.limit)
    return _fitted(graph, request, lambda count: head | picture(count), shown, shown < len(steps))


def _tree(graph: Graph, request: Explore, start: Record) -> Reply:
    tree = Tree(graph, request.relations, request.direction)
    return _forest(graph, request, *_first(tree.below([start], request.depth or limits.DEPTH), request.limit))


def _roots(graph: Graph, request: Explore) -> Reply:
    tree, whole = Tree(graph, request.relations, request.direction), _afresh(graph, request)
    roots: Iterable[Record] = tree.roots(list(whole.all_edges(tree.relations)))
    if whole.exhausted:
        roots = (record for record in roots if not tree.has_parent(record.id) and not graph.exhausted)
    steps, more = _first(tree.below(list(islice(roots, request.limit + 1)), request.depth or 0), request.limit)
    return _forest(graph, request, steps, more or whole.exhausted)


def _forest(graph: Graph, request: Explore, steps: list[Step], more: bool) -> Reply:
    picture = _picture(graph, steps, parents=True)
    return _fitted(graph, request, lambda count: {"view": "tree", **picture(count)}, len(steps), more)


def _communities(graph: Graph, request: Explore, start: Record | None) -> Reply:
    edges = list(graph.all_edges(request.relations))
    if start and graph.exhausted:
        near = walk(_afresh(graph, request), [start], request.relations, "both", request.depth or limits.DEPTH)
        edges = [step.edge for step in near if step.edge]
    groups, members = communities(edges), []
    if start:
        groups = [next((group for group in groups if any(member.id == start.id for member in group)), [start])]
        members = groups[0]
    listed = [{"size": len(group), "hubs": [_title(hub) for hub in group[:_HUBS]]} for group in groups[: request.limit]]
    nodes = [_node(graph, member) for member in members[: request.limit]]
    for group, community in zip(groups, listed, strict=False):
        community["id"] = group[0].id

    def page(count: int) -> Reply:
        return {"view": "communities", "communities": listed[:count], **without_empty(nodes=nodes[:count])}

    return _fitted(graph, request, page, max(len(listed), len(nodes)), max(len(groups), len(members)) > request.limit)


def _frame(graph: Graph, request: Explore, start: Record) -> Reply:
    declared, around = frame(graph, start), _afresh(graph, request)
    signals, discrepancies = observations(around, start, declared)
    parts = {**declared.layers, "roles": declared.roles, "signals": signals, "discrepancies": discrepancies}
    shown = {name: [_entry(graph, start, entry) for entry in part[: request.limit]] for name, part in parts.items()}

    def page(count: int) -> Reply:
        cut = {name: entries[:count] for name, entries in shown.items()}
        layers = without_empty(**{layer: cut.pop(layer) for layer in LAYERS})
        return {"view": "frame", **_node(graph, start), **without_empty(layers=layers, empty=declared.empty, **cut)}

    longest = max(map(len, parts.values()))
    return _fitted(graph, request, page, min(longest, request.limit), longest > request.limit or around.exhausted)


def _afresh(graph: Graph, request: Explore) -> Graph:
    """The same graph, with an allowance of its own."""
    return Graph(graph.view, valid_at=request.valid_at, worlds=graph.worlds, work=graph.work)


def _first(steps: Iterable[Step], limit: int) -> tuple[list[Step], bool]:
    """The steps that bring at most `limit` nodes and `limit` edges, and whether there are more."""
    taken: list[Step] = []
    nodes, edges = set(), 0
    for step in steps:
        nodes.add(step.record.id)
        edges += step.edge is not None
        if max(len(nodes), edges) > limit:
            return taken, True
        taken.append(step)
    return taken, False


def _fitted(graph: Graph, request: Explore, page: Callable[[int], Reply], count: int, more: bool = False) -> Reply:
    def build(items: int) -> Reply:
        return page(items) | without_empty(truncated=more or graph.exhausted, notice=items > 0 and REFERENCE)

    return fit(build, count, request.max_chars)


def _picture(graph: Graph, steps: list[Step], *, parents: bool = False) -> Callable[[int], Reply]:
    """Gives the nodes and edges of the first so many steps. An edge's near end always came with an earlier step."""
    nodes = [
        _node(graph, step.record)
        | without_empty(depth=step.depth, parent=parents and step.edge and step.edge.other(step.record.id).id)
        for step in steps
    ]
    edges = [step.edge and _edge(graph, step.edge) for step in steps]

    def first(count: int) -> Reply:
        once: dict[str, Reply] = {}
        for node in nodes[:count]:
            once.setdefault(node["id"], node)
        return {"nodes": list(once.values()), "edges": list(filter(None, edges[:count]))}

    return first


def _title(record: Record) -> str:
    return headline(record.title or record.text, 120)


def _node(graph: Graph, record: Record) -> Reply:
    status = status_of(graph.view, record)
    return {"id": record.id, "title": _title(record), "type": record.type} | without_empty(
        status=status != "current" and status,
        labels=labels(graph.view, record, graph.moment),
        world=record.world != REAL and record.world,
    )


def _edge(graph: Graph, edge: Edge) -> Reply:
    ends = {"from": edge.source.id, "relation": edge.relation, "to": edge.target.id}
    return ends | _claim(graph, edge.claim) if edge.claim else ends


def _claim(graph: Graph, claim: Record) -> Reply:
    return without_empty(
        id=claim.id,
        citation=claim.citation,
        text=headline(claim.text, _TEXT_CHARS),
        status=status_of(graph.view, claim),
        **standing(graph.view, claim.id).period(graph.moment),
        labels=labels(graph.view, claim, graph.moment),
    )


def _entry(graph: Graph, entity: Record, entry: Entry) -> Reply:
    record, claim = entry.record, entry.edge.claim
    text, holder = record_hit(graph.view, record)["text"], entry.edge.other(record.id)
    # An edge's fields say what kind of purpose it is, and which place a part has.
    fields = record.fields | (claim.fields if claim else {})
    return _node(graph, record) | without_empty(
        text=text != _title(record) and headline(text, _TEXT_CHARS),
        via=claim is not record and holder.id != entity.id and _title(holder),
        fields={
            name: short for name, value in islice(fields.items(), 12) if (short := _brief(value, text)) is not None
        },
        claim=claim and claim is not record and _claim(graph, claim),
    )


def _brief(value: object, text: str) -> object:
    """A field's value, unless it is nested or only repeats the text. `fetch` has them all."""
    if isinstance(value, str):
        return headline(value, 200) if value != text else None
    return value if isinstance(value, int | float) else None
