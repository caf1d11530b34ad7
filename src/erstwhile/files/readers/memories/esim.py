"""ESIM's backup, `esim-backup-<time>.json`, read into the `intent` vocabulary.

- An agent, role, need, resource, constraint, output, stock, session or discrepancy becomes an entity of that type. Its
  content is the text, its other properties are fields, and `created_at` is when it was said. Namesakes stay apart:
  the later ones are numbered.
- A signal becomes a source of type signal. Its observation is the text, and the observer's fields never change again.
  Its status and disposition follow a later backup; one that the vocabulary refuses is named and left out.
- A relationship becomes a claim with its properties as fields, so parts keep their `order`. Several of one type between
  two nodes become one claim, which lists the others' properties under `parallel_edges`.
- Older names are brought up to date: belief, structure, change, concrete_data, interpretation and source_type.
- ESIM checks nothing on its way in. A value or an edge that the vocabulary refuses is kept under `imported_<name>`.

ESIM overwrites in place, so a backup has no earlier wordings.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at
from erstwhile.files.readers.memories import values
from erstwhile.files.readers.memories.values import moment
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key, slug
from erstwhile.model.imports import Alter, Entry, ForeignMemory, LeftOut, Ref, Say
from erstwhile.model.replies import headline
from erstwhile.model.secrets import scrub

NAME = "ESIM backups"

_NODE = re.compile(r'"n"\s*:\s*\{')
_EMPTY = re.compile(r'"nodes"\s*:\s*\[\s*\]')
_EDGES_FIRST = re.compile(r'"relationships"\s*:\s*\[\s*\{[^{}]*"props"')
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_NUMBERS = ("order", "cost", "capacity", "level", "max", "structural_impact")
_NOT_FIELDS = frozenset({"id", "labels", "name", "content", "created_at", "embedding"})
_OLDER_FIELDS = {"concrete_data": "observation", "interpretation": "context", "source_type": "how_observed"}
_OLDER_LAYERS = {"belief": "understanding", "structure": "mechanics"}
_OLDER_VALUES = {"constraint_type": _OLDER_LAYERS, "altitude": _OLDER_LAYERS, "purpose_type": {"change": "transform"}}
_PHRASES = {
    "purpose": "exists to serve",
    "signals": "is about",
    "has_stock": "has the stock",
    "related_to": "is related to",
    "scoped_to": "is scoped to",
    "governed_by": "is governed by",
    "defined_by": "is defined by",
}
_PASSIVE = ("ed_by", "ed_in", "ed_to", "ed_at", "ed_against")
_PROCESSING = ("status", "disposition", "disposition_note", "system_interpretation", "structural_impact", "updated_at")


@dataclass(frozen=True, slots=True)
class _End:
    """A node as the end of a relationship: the words for it, and when it was made."""

    mention: str
    at: int | None


def recognises(file: File) -> bool:
    head = file.head or ""
    has_nodes = '"nodes"' in head and '"labels"' in head and bool(_NODE.search(head))
    is_empty = '"exportedAt"' in head and '"relationships"' in head and bool(_EMPTY.search(head))
    return head.lstrip().startswith("{") and bool(has_nodes or is_empty or _EDGES_FIRST.search(head))


def read(file: File) -> Iterator[ForeignMemory]:
    backup = json_stream.whole(file, "Make a new backup with ESIM.")
    nodes = backup.get("nodes")
    edges = backup.get("relationships") or []
    if not (isinstance(nodes, list) and isinstance(edges, list)):
        raise Refused(f"Can't import {file.name}: an ESIM backup lists `nodes` and `relationships`. Make a new one.")
    yield ForeignMemory("esim", _entries(nodes, edges))


def _entries(rows: list[object], edges: list[object]) -> Iterator[Entry]:
    nodes = [object_at(row, "n") | {"labels": _labels(row)} for row in rows if isinstance(row, dict)]
    ends: dict[str, _End] = {}
    names: Counter[str] = Counter()
    # Oldest first, so that a namesake has the same number in every backup.
    for node in sorted(nodes, key=lambda node: (moment(node.get("created_at")) or 0, _id(node, "id"))):
        id = _id(node, "id")
        if not id or id in ends:
            continue
        at = moment(node.get("created_at"))
        text = _text(node)
        title = _id(node, "name") or headline(scrub(text).text, 80) or f"Unnamed {_type(node)}"
        if _type(node) == "signal":
            yield from _signal(id, node, text or title, at)
            title = f'The signal "{title}"'
        else:
            names[name_key(title)] += 1
            number = names[name_key(title)]
            if number > 1:
                title += f" ({number})"
            memory = {"kind": "entity", "type": _type(node), "title": title, "text": text, "fields": _fields(node)}
            yield Say(id, memory, at)
        ends[id] = _End(title, at)
    if len(rows) > len(ends):
        yield LeftOut("nodes without an id of their own", len(rows) - len(ends))
    yield from _relationships(edges, ends)


def _id(record: JsonObject, key: str) -> str:
    return str(record[key]) if isinstance(record.get(key), int) else text_at(record, key).strip()


def _labels(row: JsonObject) -> list[str]:
    labels = row.get("labels") or object_at(row, "n").get("labels")
    if not isinstance(labels, list):
        labels = [labels]
    return [slug(label) for label in labels if isinstance(label, str)]


def _type(node: JsonObject) -> str:
    return next((label for label in node["labels"] if label not in ("entity", "artifact")), "thing")


def _text(node: JsonObject) -> str:
    observation = text_at(_fields(node), "observation") if _type(node) == "signal" else ""
    return observation or text_at(node, "content")


def _fields(properties: JsonObject) -> JsonObject:
    """Return a node's or an edge's properties under today's names."""
    fields = values.fields(properties, *_NOT_FIELDS)
    for name in _NUMBERS:  # ESIM stores what its caller sent, and models often send numbers as text
        text = text_at(fields, name).strip()
        if _NUMBER.fullmatch(text):
            fields[name] = float(text) if "." in text else int(text)
    if "labels" in properties and _type(properties) == "signal":
        for old, new in _OLDER_FIELDS.items():
            if old in fields and new not in fields:
                fields[new] = fields.pop(old)
    for name, renamed in _OLDER_VALUES.items():
        value = renamed.get(slug(text_at(fields, name)))
        if value:
            fields[name] = value
    return fields


def _phrase(relation: str) -> str:
    if relation in _PHRASES:
        return _PHRASES[relation]
    words = relation.replace("_", " ")
    return f"was {words}" if relation.endswith(_PASSIVE) else words


def _signal(id: str, node: JsonObject, text: str, at: int | None) -> Iterator[Entry]:
    """Yield a signal as a source, and as amendments what moves on between backups, since a source is said once."""
    fields = _fields(node)
    processing = {name: fields.pop(name) for name in _PROCESSING if name in fields}
    yield Say(id, {"kind": "source", "type": "signal", "title": _id(node, "name"), "text": text, "fields": fields}, at)
    changed = moment(node.get("updated_at")) or at
    for name, value in processing.items():  # one by one, so that a value that is refused costs no other
        if (name, value) != ("status", "unprocessed"):
            revision = {"id": Ref(id), "action": "amend", "fields": {name: value}}
            yield Alter(f"{id} {name} {value} {changed}", revision, changed)


def _relationships(edges: list[object], ends: dict[str, _End]) -> Iterator[Entry]:
    found: dict[tuple[str, str, str], list[JsonObject]] = {}
    for edge in edges:
        edge = edge if isinstance(edge, dict) else {}
        source = _id(edge, "from")
        relation = slug(text_at(edge, "type"))
        target = _id(edge, "to")
        if relation and source in ends and target in ends:
            found.setdefault((source, relation, target), []).append(object_at(edge, "props"))
        else:
            yield LeftOut("relationships without a type or an end")
    for (source, relation, target), (first, *others) in found.items():
        fields = _fields(first)
        parallel = [other for other in map(_fields, others) if other and other != fields]
        if parallel:
            fields["parallel_edges"] = parallel
        text = f"{ends[source].mention} {_phrase(relation)} {ends[target].mention}."
        memory = {"text": text, "subject": Ref(source), "relation": relation, "object": Ref(target), "fields": fields}
        # Most edges bear no time. None is older than its ends.
        at = moment(first.get("created_at")) or max(filter(None, (ends[source].at, ends[target].at)), default=None)
        yield Say(f"{source} {relation} {target}", memory, at)
