"""An entity's intent frame: six layers from why to how, and what has been observed against them."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.recall.explore.graph import Direction, Edge, Graph, in_turns
from erstwhile.recall.explore.traversal import in_order

LAYERS = ("purpose", "understanding", "priorities", "approaches", "composition", "mechanics")

# The relations that put a record into an entity's frame, and their direction as seen from the entity.
_DIRECTIONS: dict[str, Direction] = {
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
    """What is declared of an entity: the roles that it fills, and the entries of each layer."""

    roles: list[Entry]
    layers: dict[str, list[Entry]]

    @property
    def empty(self) -> list[str]:
        """The names of the layers that have no entry."""
        return [layer for layer, entries in self.layers.items() if not entries]


def frame(graph: Graph, entity: Record) -> Frame:
    """Return an entity's frame. What is declared of a role counts for whoever fills it."""
    roles = [Entry(edge.target, edge) for edge in in_order(graph.edges(entity.id, ["fills"], "out"))]
    holders = [entity.id, *(role.record.id for role in roles)]
    streams = [graph.edges(id, [relation], direction) for id in holders for relation, direction in _DIRECTIONS.items()]
    layers: dict[str, dict[tuple[str, str], Entry]] = {layer: {} for layer in LAYERS}
    for edge in in_order(in_turns(streams)):
        record = edge.target if _DIRECTIONS[edge.relation] == "out" else edge.source
        layer = _LAYER_OF_RELATION.get(edge.relation) or _layer_of_constraint(record)
        if layer:
            # One record may be served in several ways, but governs or is a part only once.
            way = edge.key[0] if layer == "purpose" else ""
            layers[layer].setdefault((record.id, way), Entry(record, edge))
    return Frame(roles, {layer: list(entries.values()) for layer, entries in layers.items()})


def observations(graph: Graph, entity: Record, declared: Frame) -> tuple[list[Entry], list[Entry]]:
    """Return the signals and the discrepancies that concern an entity, its roles, its constraints or its parts."""
    concerned = [entity.id, *(role.record.id for role in declared.roles)]
    for layer, entries in declared.layers.items():
        if layer != "purpose":
            concerned += [entry.record.id for entry in entries]
    signals: dict[str, Entry] = {}
    discrepancies: dict[str, Entry] = {}
    for entry in in_turns(_observed_at(graph, id) for id in dict.fromkeys(concerned)):
        if entry.record.type == "discrepancy":
            discrepancies.setdefault(entry.record.id, entry)
        # To have seen something is not to be concerned by it.
        elif entry.record.type == "signal" and entry.edge.relation != "observed_by":
            signals.setdefault(entry.record.id, entry)
    return list(signals.values()), list(discrepancies.values())


def _layer_of_constraint(record: Record) -> str | None:
    if record.type != "constraint":
        return None
    return _LAYER_OF_CONSTRAINT.get(slug(str(record.fields.get("constraint_type"))))


def _observed_at(graph: Graph, id: str) -> Iterator[Entry]:
    """Yield what may be a signal or a discrepancy beside a record. A discrepancy may be the edge's own claim."""
    for edge in graph.edges(id, types=["signal", "discrepancy"]):
        if edge.claim and edge.claim.type == "discrepancy":
            yield Entry(edge.claim, edge)
        else:
            yield Entry(edge.other(id), edge)
