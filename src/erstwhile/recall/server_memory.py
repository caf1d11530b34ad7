"""A space as the reference memory server's graph: entities with observations, and relations between names."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import Detail, Reply, ReplyRecord
from erstwhile.model.server_memory import Edge, name_of, observation_of, relation_of, spelled, type_of
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import in_force, periods_of
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View


@dataclass(slots=True)
class Node:
    """An entity of the graph, with the records that stand behind each observation."""

    name: str
    type: str
    entity: Record | None  # None for a project, which gathers the claims that name no entity
    observations: dict[str, list[Record]] = field(default_factory=dict)

    def observe(self, text: str, record: Record) -> None:
        self.observations.setdefault(text, []).append(record)

    def mentions(self, query: str) -> bool:
        query = query.lower()
        return any(query in text.lower() for text in (self.name, self.type, *self.observations))

    def as_json(self) -> Reply:
        return {"name": self.name, "entityType": self.type, "observations": list(self.observations)}


@dataclass(frozen=True, slots=True)
class Graph(ReplyRecord):
    """Nodes by name, and relations with their claims, each in the order in which they were added."""

    nodes: dict[str, Node]
    edges: dict[Edge, list[Record]]

    def around(self, names: Iterable[str]) -> "Graph":
        """Return the nodes with these names, and each relation that has one of them at either end."""
        wanted = set(names)
        nodes = {name: node for name, node in self.nodes.items() if name in wanted}
        edges = {edge: claims for edge, claims in self.edges.items() if edge.start in nodes or edge.end in nodes}
        return Graph(nodes, edges)

    def as_reply(self, detail: Detail = "full") -> Reply:
        entities = [node.as_json() for node in self.nodes.values()]
        return {"entities": entities, "relations": [edge.as_json() for edge in self.edges]}


def graph_of(view: View) -> Graph:
    """Return what holds now in the real world, in every project.

    The graph has no place for a label, so what is past or untrusted is left out.
    """
    records = view.records(kind=["entity", "claim"], status="active", world=REAL)
    view.preload((record.id for record in records), with_values=True)
    records = [record for record in records if not is_untrusted(view, record)]
    records.sort(key=lambda record: _place(view, record))
    claims = [record for record in records if record.kind == "claim" and _holds(view, record)]
    # The end of a relation is no entity to the reference server, until it is created.
    named = {end.id for claim in claims if not _is_given_relation(claim) for end in merges.mentioned(view, claim)}
    graph = Graph({}, {})
    by_id = {}
    for record in records:
        if record.kind == "entity" and (record.id in named or is_created(view, record)):
            by_id[record.id] = _add_node(graph, record)
    for claim in claims:
        edge = _edge(view, claim, by_id)
        if edge:
            graph.edges.setdefault(edge, []).append(claim)
            continue
        nodes = [by_id[end.id] for end in merges.mentioned(view, claim) if end.id in by_id]
        if not nodes:
            nodes = [graph.nodes.setdefault(claim.project, Node(claim.project, "project", None))]
        for node in nodes:
            node.observe(observation_of(claim, node.entity.title if node.entity else node.name), claim)
    return graph


def is_created(view: View, entity: Record) -> bool:
    """Tell whether anyone stated an entity, and didn't just name it in a claim."""
    return bool(merges.assertions_of(view, entity.id))


def _place(view: View, record: Record) -> tuple[int, int]:
    """Return a key that puts what was deleted and added again last. What was only named comes after the rest."""
    said = [assertion.ordinal for assertion in view.assertions(record.id) if assertion.stance == "says"]
    if not said:
        return 1, record.at
    return 0, said[0] if record.kind == "entity" else said[-1]


def _is_given_relation(claim: Record) -> bool:
    return spelled(claim, "relationType") is not None


def _holds(view: View, claim: Record) -> bool:
    """Tell whether a claim is shown. To the reference server a second employer doesn't end the first."""
    seen = set()
    while periods_of(view, claim.id).status == "past":
        successor = periods_of(view, claim.id).successor
        is_ended = any(said.stance == "ends" or said.valid_until for said in in_force(view, claim.id))
        if is_ended or not successor or successor in seen or not _is_given_relation(claim):
            return False
        seen.add(successor)
        claim = merges.root(view, successor)
    return not seen or _is_given_relation(claim)


def _add_node(graph: Graph, entity: Record) -> Node:
    names = (name_of(entity, spelled(entity, "name")), entity.title, f"{entity.title} ({entity.id})")
    name = next(name for name in names if name not in graph.nodes)
    node = Node(name, type_of(entity), entity)
    if entity.text:
        node.observe(entity.text, entity)
    graph.nodes[name] = node
    return node


def _edge(view: View, claim: Record, by_id: dict[str, Node]) -> Edge | None:
    """Return a claim as a relation, if it joins two entities."""
    names = []
    for id, part in ((claim.subject, "from"), (claim.object, "to")):
        end = next(iter(merges.roots(view, [id])), None)
        if end is None or end.kind != "entity":
            return None
        given = spelled(claim, part)
        names.append(by_id[end.id].name if given is None and end.id in by_id else name_of(end, given))
    return Edge(names[0], names[1], relation_of(claim))
