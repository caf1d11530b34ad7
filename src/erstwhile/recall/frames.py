"""An entity's intent frame: six layers from why to how, and what has been observed against them."""

from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.model.identity import slug
from erstwhile.model.records import Record
from erstwhile.recall.graph import Edge, Graph, in_turns
from erstwhile.recall.trees import order_of

LAYERS = ("purpose", "understanding", "priorities", "approaches", "composition", "mechanics")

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
    roles = [Entry(edge.target, edge) for edge in graph.edges(entity.id, ["fills"], "out")][::-1]
    holders = [entity, *(role.record for role in roles)]
    layers: dict[str, list[Entry]] = {layer: [] for layer in LAYERS}
    for layer, entry in in_turns(stream for holder in holders for stream in _declared(graph, holder)):
        layers[layer].append(entry)
    for entries in layers.values():
        entries.reverse()
        entries.sort(key=lambda entry: order_of(entry.edge))
    return Frame(roles, layers)


def _declared(graph: Graph, holder: Record) -> list[Iterator[tuple[str, Entry]]]:
    def entries(layer: str, relations: list[str], outward: bool) -> Iterator[tuple[str, Entry]]:
        for edge in graph.edges(holder.id, relations, "out" if outward else "in"):
            record = edge.other(holder.id)
            if found := layer or _layer_of(record):
                yield found, Entry(record, edge)

    return [
        entries("purpose", ["purpose"], outward=True),
        entries("", ["governs"], outward=False),
        entries("", ["governed_by", "owns"], outward=True),
        entries("composition", ["contains"], outward=True),
        entries("composition", ["part_of"], outward=False),
    ]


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
    return (Entry(edge.other(id), edge) for edge in graph.edges(id))
