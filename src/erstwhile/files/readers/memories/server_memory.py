"""The `memory.jsonl` of MCP's reference memory server: entities with observations, and relations."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File
from erstwhile.files.readers.memories.values import fields, keyword, left_out, moment, words
from erstwhile.model.identity import name_key, slug, text_key, triple_text
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut, Ref, Say
from erstwhile.model.records import THING, parse_citation
from erstwhile.model.server_memory import (
    SPELLING,
    Edge,
    entity_spelling,
    numbered,
    numbered_relations,
    observation_spelling,
    observation_text,
)

NAME = "the reference server's memory.jsonl"

_KEYS = ("type", "name", "entityType", "observations", "from", "to", "relationType", "createdAt", "version")


def recognises(file: File) -> bool:
    return any(
        (_kind(record) == "entity" and "entityType" in record)
        or (_kind(record) == "relation" and "relationType" in record)
        for record in json_stream.first_records(file)
    )


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory("server-memory", _entries(file))


def _entries(file: File) -> Iterator[Entry]:
    skipped: Counter[str] = Counter()
    names = _Names()
    for record in json_stream.records(file, skipped):
        if _kind(record) == "entity" and words(record.get("name")):
            yield from _entity(record, names)
        elif _kind(record) != "relation":
            skipped["records of other kinds"] += 1
    # A second pass, since a relation may stand before its ends.
    for record in json_stream.records(file, Counter()):
        if _kind(record) == "relation":
            yield _relation(record, names)
    yield from left_out(skipped)


class _Names:
    """Keeps apart what the file tells apart, and a memory would take for the same."""

    def __init__(self) -> None:
        self._holders: dict[object, str] = {}

    def title(self, name: str) -> str:
        titles = (title for title in numbered(name) if not parse_citation(title))
        return next(title for title in titles if self._claims(("name", name_key(title)), name))

    def text(self, sentence: str, key: str) -> str:
        return next(text for text in numbered(sentence) if self._claims(("text", text_key(text)), key))

    def relation(self, edge: Edge) -> str:
        names = numbered_relations(edge.type)
        return next(name for name in names if self._claims((edge.start, name, edge.end), edge.type))

    def reference(self, name: str) -> Ref:
        return Ref(f"entity {name}", self.title(name))

    def _claims(self, identity: object, holder: str) -> bool:
        return self._holders.setdefault(identity, holder) == holder


def _kind(record: json_stream.JsonObject) -> str:
    return keyword(record.get("type"))


def _exact(value: object) -> str:
    """Return text with the spaces around it, which the reference server keeps."""
    return clean(value) if isinstance(value, str) else words(value)


def _entity(record: json_stream.JsonObject, names: _Names) -> Iterator[Entry]:
    name = _exact(record["name"])
    type = _exact(record.get("entityType"))
    reference = names.reference(name)
    title = reference.name
    at = moment(record.get("createdAt"))
    kept = fields(record, *_KEYS) | entity_spelling(title, slug(type) or THING, name, type)
    yield Say(reference.key, {"kind": "entity", "title": title, "type": type.strip(), "fields": kept}, at)
    observations = record.get("observations") or []
    if not isinstance(observations, list):
        observations = [observations]
    for observation in map(_exact, observations):
        if not observation.strip():
            yield LeftOut("observations without text")
            continue
        key = f"observation {name!r} {observation}"
        text = names.text(observation_text(title, observation), key)
        memory: dict[str, Any] = {"text": text, "about": [reference]}
        spelling = observation_spelling(title, text, observation)
        if spelling:
            memory["fields"] = spelling
        yield Say(key, memory, at)


def _relation(record: json_stream.JsonObject, names: _Names) -> Entry:
    edge = Edge(*(_exact(record.get(key)) for key in ("from", "to", "relationType")))
    triple = [edge.start, edge.type, edge.end]
    if not all(part.strip() for part in triple):
        return LeftOut("incomplete relations")
    key = f"relation {triple}"
    subject = names.reference(edge.start)
    object = names.reference(edge.end)
    memory = {"subject": subject, "relation": names.relation(edge), "object": object}
    text = names.text(triple_text(subject.name, edge.type, object.name), key)
    said = {"text": text, "fields": fields(record, *_KEYS) | {SPELLING: edge.as_json()}}
    return Say(key, memory | said, moment(record.get("createdAt")))
