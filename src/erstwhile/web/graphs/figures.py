"""A picture as the template takes it."""

from dataclasses import dataclass, field

from erstwhile.web.graphs.geometry import Box, Curve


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
