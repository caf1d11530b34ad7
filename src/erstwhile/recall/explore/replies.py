"""The replies of `explore`, and how records and edges are shown in them."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from erstwhile.model.records import Record
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, Detail, Reply, ReplyRecord, headline
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.explore.frames import Entry
from erstwhile.recall.explore.graph import Edge, Graph
from erstwhile.recall.hits import RecordHit, code_of, shown_world
from erstwhile.recall.state.labels import labels
from erstwhile.recall.state.status import periods_of, status_of

_TITLE_CHARS = 120
_VALUE_CHARS = 200
_TEXT_CHARS = 400
_MOST_FIELDS = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeHit(ReplyRecord):
    """A record as a node of the graph."""

    id: str
    title: str = field(metadata=ALWAYS_SHOWN)
    type: str = field(metadata=ALWAYS_SHOWN)
    status: str  # empty if it is current
    labels: tuple[str, ...]
    code: tuple[str, ...]
    world: str
    depth: int | None = None
    parent: str = ""

    @classmethod
    def of(cls, graph: Graph, record: Record) -> Self:
        status = status_of(graph.view, record)
        return cls(
            id=record.id,
            title=title_of(record),
            type=record.type,
            status="" if status == "current" else status,
            labels=tuple(labels(graph.view, record, graph.moment)),
            code=code_of(graph.view, record),
            world=shown_world(record),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ClaimHit(ReplyRecord):
    """The claim behind an edge or a value."""

    id: str
    citation: str
    text: str
    status: str
    valid_from: str
    valid_until: str
    labels: tuple[str, ...]
    code: tuple[str, ...]

    @classmethod
    def of(cls, graph: Graph, claim: Record) -> Self:
        period = periods_of(graph.view, claim.id).period(graph.moment)
        return cls(
            id=claim.id,
            citation=claim.citation,
            text=headline(claim.text, _TEXT_CHARS),
            status=status_of(graph.view, claim),
            valid_from=local_bound(period.get("valid_from", "")),
            valid_until=local_bound(period.get("valid_until", "")),
            labels=tuple(labels(graph.view, claim, graph.moment)),
            code=code_of(graph.view, claim),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ValueHit(ReplyRecord):
    """A claim that gives a record a plain value."""

    claim: ClaimHit = field(metadata=INLINE)
    relation: str
    value: str = field(metadata=ALWAYS_SHOWN)

    @classmethod
    def of(cls, graph: Graph, claim: Record) -> Self:
        return cls(claim=ClaimHit.of(graph, claim), relation=claim.relation, value=headline(claim.value, _VALUE_CHARS))


@dataclass(frozen=True, slots=True, kw_only=True)
class EdgeHit(ReplyRecord):
    """An edge between two nodes, with its claim unless it is a link."""

    origin: str
    relation: str
    to: str
    claim: ClaimHit | None = field(metadata=INLINE)

    @classmethod
    def of(cls, graph: Graph, edge: Edge) -> Self:
        claim = ClaimHit.of(graph, edge.claim) if edge.claim else None
        return cls(origin=edge.source.id, relation=edge.relation, to=edge.target.id, claim=claim)

    def as_reply(self, detail: Detail = "full") -> Reply:
        """Return the JSON object, in which `origin` is called `from`: a name that no field can have."""
        reply = ReplyRecord.as_reply(self, detail)
        return {"from": reply.pop("origin"), **reply}


@dataclass(frozen=True, slots=True, kw_only=True)
class EntryHit(ReplyRecord):
    """A record in a frame."""

    node: NodeHit = field(metadata=INLINE)
    text: str  # unless the title says it all
    via: str  # the title of the role or part that it belongs to, if not to the entity itself
    fields: dict[str, object]
    claim: ClaimHit | None  # that puts it there

    @classmethod
    def of(cls, graph: Graph, entity: Record, entry: Entry) -> Self:
        record = entry.record
        claim = entry.edge.claim
        holder = entry.edge.other(record.id)
        is_the_edge = claim is record
        text = RecordHit.of(graph.view, record).text
        # An edge's fields say what kind of purpose it is, and which place a part has.
        fields = record.fields | claim.fields if claim else record.fields
        return cls(
            node=NodeHit.of(graph, record),
            text="" if text == title_of(record) else headline(text, _TEXT_CHARS),
            via="" if is_the_edge or holder.id == entity.id else title_of(holder),
            fields=_brief_fields(fields, text),
            claim=ClaimHit.of(graph, claim) if claim and not is_the_edge else None,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class CommunityHit(ReplyRecord):
    """A community: its size, and the titles of its best-connected members."""

    size: int
    hubs: list[str]
    id: str  # of its first member


@dataclass(frozen=True, slots=True, kw_only=True)
class Subgraph(ReplyRecord):
    """Some nodes, and the edges among them."""

    nodes: list[NodeHit] = field(metadata=ALWAYS_SHOWN)
    edges: list[EdgeHit] = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True, kw_only=True)
class WalkView(ReplyRecord):
    """What lies around a record."""

    subgraph: Subgraph = field(metadata=INLINE)
    values: list[ValueHit]


@dataclass(frozen=True, slots=True, kw_only=True)
class PathView(ReplyRecord):
    """A shortest path, or its two ends and a note if there is none."""

    found: bool = field(metadata=ALWAYS_SHOWN)
    length: int | None = None
    note: str = ""
    subgraph: Subgraph = field(metadata=INLINE)


@dataclass(frozen=True, slots=True, kw_only=True)
class CommunitiesView(ReplyRecord):
    """All communities, or that of one record with its members."""

    communities: list[CommunityHit] = field(metadata=ALWAYS_SHOWN)
    nodes: list[NodeHit]


@dataclass(frozen=True, slots=True, kw_only=True)
class FrameView(ReplyRecord):
    """An entity's intent frame."""

    node: NodeHit = field(metadata=INLINE)
    layers: dict[str, list[EntryHit]]
    empty: list[str]
    roles: list[EntryHit]
    signals: list[EntryHit]
    discrepancies: list[EntryHit]


Content = WalkView | PathView | Subgraph | CommunitiesView | FrameView


@dataclass(frozen=True, slots=True, kw_only=True)
class ExploreResult(ReplyRecord):
    """The reply of `explore`."""

    view: str
    content: Content = field(metadata=INLINE)
    truncated: bool
    notice: str


def title_of(record: Record) -> str:
    return headline(record.title or record.text, _TITLE_CHARS)


def _brief_fields(fields: dict[str, object], text: str) -> dict[str, object]:
    """Return the first fields, without those that are nested or only repeat the text. `fetch` has them all."""
    brief: dict[str, object] = {}
    for name, value in islice(fields.items(), _MOST_FIELDS):
        if isinstance(value, str) and value != text:
            brief[name] = headline(value, _VALUE_CHARS)
        elif isinstance(value, int | float):
            brief[name] = value
    return brief
