"""An entity's intent frame: six layers from why to how, and what has been observed against them."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.recall.graph import Direction, Edge, Graph, in_turns
from erstwhile.recall.trees import in_order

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
