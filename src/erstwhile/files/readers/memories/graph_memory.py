"""graph-memory's JSON Lines backup: a line of counts, then nodes and edges."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.memories.values import (
    date,
    fields,
    keyword,
    left_out,
    moment,
    names,
    share,
    words,
)
from erstwhile.model.identity import slug, triple_text
from erstwhile.model.imports import Alter, Entry, ForeignMemory, LeftOut, Ref, Say
from erstwhile.model.replies import headline

NAME = "graph-memory backups"

_SIGNS = {"meta": "node_count", "node": "props", "edge": "from_id"}
_STATEMENTS = ("fact", "decision", "preference", "event", "reasoning")
_TEXTS = ("content", "description", "what", "summary")
_DETAILS = {"why": "Why", "approach": "Approach", "outcome": "Outcome", "outcome_summary": "Outcome"}
_OVER = ("superseded", "reversed", "cancelled")
_BEGINNINGS = {"event": ("date", "event_date", "when"), "decision": ("decided_date",)}
# `props` repeats the columns, and holds counters that move every night.
_SPENT = (
    *("id", "type", "name", "aliases", "tenant_id", "embedding", "confidence", "weight", "times_mentioned"),
    *("first_seen", "last_seen", "last_confirmed", "ingested_at", "valid_at", "invalid_at"),
    *("evidence", "source_transcript", "relationship_type"),
)


@dataclass(frozen=True, slots=True)
class _Node:
    key: str
    name: str
    is_statement: bool
    is_over: bool = False


def recognises(file: File) -> bool:
    return any(_SIGNS.get(keyword(record.get("record"))) in record for record in json_stream.first_records(file))


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory("graph-memory", _entries(file))


def _entries(file: File) -> Iterator[Entry]:
    skipped: Counter[str] = Counter()
    nodes: dict[str, _Node] = {}
    for values in _lines(file, "node", skipped):
        if words(values.get("name")) or words(values.get("id")):
            node, entry = _node(values)
            nodes.setdefault(_id(values, "id"), node)  # one id may stand under two types, and an edge doesn't say which
            yield entry
        else:
            skipped["nodes without a name"] += 1
    for values in _lines(file, "edge", Counter()):
        yield from _edge(values, nodes)
    yield from left_out(skipped)


def _lines(file: File, kind: str, skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    """Yield the records of one kind, each with its `props` and its columns together."""
    for record in json_stream.records(file, skipped):
        if keyword(record.get("record")) == kind:
            yield fields(record.get("props"), "embedding") | fields(record, "record", "props")
        elif keyword(record.get("record")) not in _SIGNS:
            skipped["records of other kinds"] += 1


def _id(values: dict[str, Any], column: str) -> str:
    return f"{words(values.get('tenant_id'))}/{words(values.get(column))}"


def _node(values: dict[str, Any]) -> tuple[_Node, Say]:
    name = words(values.get("name")) or words(values["id"])
    type = slug(words(values.get("type")))
    is_statement = type in _STATEMENTS
    is_over = is_statement and keyword(values.get("status")) in _OVER
    node = _Node(f"{type} {_id(values, 'id')}", headline(name, 200), is_statement, is_over)
    column = next((column for column in _TEXTS if words(values.get(column))), "")
    text = words(values.get(column))
    memory: dict[str, Any] = {
        "type": type,
        "confidence": share(values.get("confidence")),
        "pinned": True if values.get("subtype") == "rule" else None,
        "fields": fields(values, *_SPENT, column),
    }
    if not node.is_statement:
        memory |= {"kind": "entity", "title": name, "text": text, "aliases": names(values.get("aliases"))}
    else:
        memory |= {"kind": "claim", "text": _statement(name, text, values)}
    if type in _BEGINNINGS:
        memory["valid_from"] = next(filter(None, (date(values.get(key)) for key in _BEGINNINGS[type])), "")
    if is_over:
        memory["valid_until"] = "unknown"
    return node, Say(node.key, memory, moment(values.get("first_seen")))


def _statement(name: str, text: str, values: dict[str, Any]) -> str:
    """Return all that a node states: its name and text, a preference's value, the reason and the outcome."""
    said = text if name in text else ": ".join(filter(None, [name, text]))
    value = _spelt(values.get("value"))
    if value and not re.search(rf"(?<!\w){re.escape(value)}(?!\w)", said, re.IGNORECASE):
        said = f"{said} ({value})" if text else f"{said}: {value}"
    details = {label: _spelt(values[key]) for key, label in _DETAILS.items() if key in values}
    if keyword(values.get("status")) == "cancelled":
        details["Status"] = "cancelled"
    for label, detail in details.items():
        if detail and detail not in said:
            said = f"{said.removesuffix('.')}. {label}: {detail}"
    return said


def _spelt(value: object) -> str:
    """Return a property as words, also a list or a truth value."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(names(value)) if isinstance(value, list) else words(value)


def _edge(values: dict[str, Any], nodes: dict[str, _Node]) -> Iterator[Entry]:
    ends = [(words(values.get(column)), nodes.get(_id(values, column))) for column in ("from_id", "to_id")]
    label = slug(words(values.get("relation")))
    if not label or not all(id or node for id, node in ends):
        yield LeftOut("incomplete relations")
        return
    start, end = (node or _Node(f"missing {id}", id, False) for id, node in ends)
    key = f"{start.key} {label} {end.key}"
    at = moment(values.get("ingested_at") or values.get("last_confirmed"))
    relation = words(values.get("relationship_type")) if label == "related_to" else ""
    quote = words(values.get("evidence"))
    path = words(values.get("source_transcript"))
    memory = {
        "text": triple_text(start.name, relation or label, end.name),
        "subject": Ref(start.key, start.name),
        "relation": relation or label,
        "object": Ref(end.key, end.name),
        "valid_from": date(values.get("valid_at")),
        "valid_until": _until(values),
        "confidence": share(values.get("weight")),
        "evidence": [{"path": path, "quote": quote}],
        "fields": fields(values, *_SPENT, "from_id", "to_id", "relation") | fields({"evidence": "" if path else quote}),
    }
    if start.is_over and label == "decided_for":
        memory["valid_until"] = memory["valid_until"] or "unknown"
    yield Say(key, memory, at)
    if start.is_statement and end.is_statement and not values.get("invalid_at"):
        pair = {"id": Ref(end.key), "others": [Ref(start.key)]}
        if label == "supersedes":
            yield Alter(f"{key} applied", pair | {"action": "end"}, at)
        elif label == "contradicts" and not values.get("resolved"):
            yield Alter(f"{key} applied", pair | {"action": "contradict"}, at)


def _until(values: dict[str, Any]) -> str:
    """Return an edge's end. graph-memory never checks the order of dates: one that ends before it starts is over."""
    start = moment(values.get("valid_at"))
    end = moment(values.get("invalid_at"))
    if end is not None and (start is None or start < end):
        return date(values["invalid_at"])
    return "unknown" if values.get("invalid_at") else ""
