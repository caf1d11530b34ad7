"""The whole graph as GraphML, for Gephi, or as Cypher, for Neo4j.

It has every world and the past as well as the present, with merges followed and nothing retracted. The GraphML is
written here because networkx would hold all of it in memory first.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args
from xml.sax.saxutils import escape

from erstwhile.model.records import LinkKind, Record
from erstwhile.model.replies import without_empty
from erstwhile.recall.hits import RecordHit
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import periods_of, triple_of
from erstwhile.recall.view import View

Properties = dict[str, str | float | list[str]]

_OF_A_HIT = ("citation", "kind", "type", "text", "status", "valid_from", "valid_until", "labels", "at", "by", "tags")
_OF_A_RECORD = ("world", "project", "aliases", "value", "confidence", "importance")
_OF_A_LINK = ("status", "valid_from", "valid_until", "periods", "labels", "world", "project")
PROPERTIES = ("label", "relation", *_OF_A_HIT, "periods", *_OF_A_RECORD)
NUMBERS = ("confidence", "importance")

_MOST_KNOWN = 200_000  # reads kept: not the whole space, but enough that a long succession is worked out once
_SHOWN = ("active", "archived")
_LINKS = [kind for kind in get_args(LinkKind) if kind != "merged"]

# XML 1.0 has no way to write these, not even as references.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_TO_ESCAPE = re.compile("[\\\\'\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Cypher reads \u0060 as a backtick even inside a name, so a name gets neither. A property keeps the spelling.
_UNFIT_FOR_A_NAME = re.compile("[`\\\\\x00-\x1f\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class Node:
    """A record, as a node of the exported graph."""

    id: str
    properties: Properties


@dataclass(frozen=True, slots=True)
class Edge:
    """A claim with two ends, or a link, as an edge of the exported graph."""

    id: str
    source: str
    target: str
    properties: Properties


def nodes(view: View) -> Iterator[Node]:
    for record in _records(view):
        if _is_node(view, record):
            yield Node(record.id, _properties(view, record))


def edges(view: View) -> Iterator[Edge]:
    for record in _records(view):
        triple = triple_of(view, record.id)
        linked = _linked(view, record)
        if not (triple or linked):
            continue
        properties = _properties(view, record)
        ends = _ends(view, record, triple) if triple else None
        if triple and ends:
            yield Edge(record.id, *ends, properties | {"label": triple.relation, "relation": triple.relation})
            if triple.object and _is_node(view, record):
                linked |= dict.fromkeys(("about", end) for end in ends)
        # A link holds as long as the record that makes it.
        held = {name: properties[name] for name in _OF_A_LINK if name in properties}
        for kind, target in linked:
            named: Properties = {"label": kind, "relation": kind, "kind": "link"}
            yield Edge(f"{record.id}-{kind}-{target}", record.id, target, named | held)


def _records(view: View) -> Iterator[Record]:
    for page in view.tables.latest_records():
        if len(view.known) > _MOST_KNOWN:
            view.known.clear()
        shown = [record for record in page if record.status in _SHOWN]
        view.preload(record.id for record in shown)
        yield from shown


def _shown_id(view: View, id: str) -> str:
    """Return the id under which a record is in the graph, or "" if it isn't."""
    return next((root.id for root in merges.roots(view, [id]) if root.status in _SHOWN), "")


def _ends(view: View, claim: Record, triple: Record) -> tuple[str, str] | None:
    """Return the ids of a claim's two ends, or None where one is gone or a merge has made the two one.

    A claim with a plain value is its own far end.
    """
    source = _shown_id(view, triple.subject)
    target = _shown_id(view, triple.object or claim.id)
    if not (source and target):
        return None
    if source == target and triple.subject != triple.object:
        return None
    return source, target


def _linked(view: View, record: Record) -> dict[tuple[str, str], None]:
    """Return the kind and target of each of a record's links, as an ordered set."""
    found = (
        (kind, _shown_id(view, link.target)) for kind in _LINKS for link in merges.links_from(view, record.id, kind)
    )
    return dict.fromkeys((kind, target) for kind, target in found if target not in ("", record.id))


def _is_node(view: View, record: Record) -> bool:
    """Return whether a record is a node. A claim with two ends is an edge, and a node only if others meet it."""
    triple = triple_of(view, record.id)
    if not (triple and triple.object) or _linked(view, record):
        return True
    ids = merges.ids(view, record.id)
    if any(view.links_to(id, *_LINKS) for id in ids):
        return True
    rows = view.ledger.rows
    return bool(rows(Record, view.position, subject=ids, limit=1) or rows(Record, view.position, object=ids, limit=1))


def _properties(view: View, record: Record) -> Properties:
    hit = RecordHit.of(view, record, text=record.text)
    shown = {name: getattr(hit, name) for name in _OF_A_HIT} | {"labels": list(hit.labels), "tags": list(hit.tags)}
    own = {name: getattr(record, name) for name in _OF_A_RECORD} | {"aliases": list(record.aliases)}
    return without_empty(label=hit.title, **shown, **own, periods=_periods(view, record))


def _periods(view: View, record: Record) -> list[str]:
    """Return each period as `from/until`, if a claim held more than once. Assertions that share an end are one."""
    starts: dict[str, str] = {}
    for span in sorted(periods_of(view, record.id).spans, key=lambda span: span.begins):
        starts[span.end.text] = starts.get(span.end.text) or span.assertion.valid_from
    if len(starts) <= 1:
        return []
    return [f"{start or '..'}/{end or '..'}" for end, start in starts.items()]


def as_graphml(view: View, counts: Counter[str]) -> Iterator[str]:
    """Yield the graph as GraphML, piece by piece, and count its nodes and edges."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for part in ("node", "edge"):
        for name in PROPERTIES:
            kind = "double" if name in NUMBERS else "string"
            yield f'<key id="{part}_{name}" for="{part}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for node in nodes(view):
        counts["node"] += 1
        yield f'<node id="{node.id}">{_data("node", node.properties)}</node>\n'
    for edge in edges(view):
        counts["edge"] += 1
        ends = f'source="{edge.source}" target="{edge.target}"'
        yield f'<edge id="{edge.id}" {ends}>{_data("edge", edge.properties)}</edge>\n'
    yield "</graph>\n</graphml>\n"


def _data(part: str, properties: Properties) -> str:
    return "".join(f'<data key="{part}_{name}">{_text(value)}</data>' for name, value in properties.items())


def _text(value: str | float | list[str]) -> str:
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return escape(_UNWRITABLE.sub("\ufffd", text), {"\r": "&#13;", "\n": "&#10;"})


def as_cypher(view: View, counts: Counter[str]) -> Iterator[str]:
    """Yield one Cypher statement for each line, and count the nodes and edges. Running them again adds nothing."""
    yield "CREATE CONSTRAINT erstwhile_id IF NOT EXISTS FOR (n:Erstwhile) REQUIRE n.id IS UNIQUE;\n"
    for node in nodes(view):
        counts["node"] += 1
        kinds = dict.fromkeys(_label(str(node.properties.get(name, ""))) for name in ("kind", "type"))
        labels = "".join(f":{_name(label)}" for label in kinds if label)
        yield f"MERGE {_node('n', node.id)} SET n = {_map(node.id, node.properties)}, n{labels};\n"
    for edge in edges(view):
        counts["edge"] += 1
        relation = f"[r:{_name(str(edge.properties['relation']).upper())} {{id: {_literal(edge.id)}}}]"
        ends = f"MATCH {_node('a', edge.source)} MATCH {_node('b', edge.target)}"
        yield f"{ends} MERGE (a)-{relation}->(b) SET r = {_map(edge.id, edge.properties)};\n"


def _node(variable: str, id: str) -> str:
    return f"({variable}:Erstwhile {{id: {_literal(id)}}})"


def _label(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def _name(name: str) -> str:
    return f"`{_UNFIT_FOR_A_NAME.sub('_', name)}`"


def _map(id: str, properties: Properties) -> str:
    return "{" + ", ".join(f"{name}: {_literal(value)}" for name, value in {"id": id, **properties}.items()) + "}"


def _literal(value: str | float | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, str):
        return "'" + _TO_ESCAPE.sub(lambda match: _ESCAPES.get(match[0], f"\\u{ord(match[0]):04X}"), value) + "'"
    return repr(value)
