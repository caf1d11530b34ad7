"""The `memory.jsonl` of MCP's reference memory server: entities with observations, and relations."""

from collections import Counter
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.memories.values import fields, keyword, left_out, moment, sentence, words
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut, Ref, Say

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
    for record in json_stream.records(file, skipped):
        if _kind(record) == "entity" and words(record.get("name")):
            yield from _entity(record)
        elif _kind(record) != "relation":
            skipped["records of other kinds"] += 1
    # A second pass, since a relation may stand before its ends.
    yield from (_relation(record) for record in json_stream.records(file, Counter()) if _kind(record) == "relation")
    yield from left_out(skipped)


def _kind(record: json_stream.JsonObject) -> str:
    return keyword(record.get("type"))


def _named(name: str) -> Ref:
    return Ref(f"entity {name}", name)


def _entity(record: json_stream.JsonObject) -> Iterator[Entry]:
    name = words(record["name"])
    at = moment(record.get("createdAt"))
    entity = {"kind": "entity", "title": name, "type": words(record.get("entityType"))}
    yield Say(_named(name).key, entity | {"fields": fields(record, *_KEYS)}, at)
    observations = record.get("observations") or []
    if not isinstance(observations, list):
        observations = [observations]
    for text in map(words, observations):
        # "Uses cgo" means nothing alone, and would be one claim for every entity that it was said of.
        memory = {"text": text if text.startswith(f"{name} ") else f"{name}: {text}", "about": [_named(name)]}
        yield Say(f"observation {name!r} {text}", memory, at) if text else LeftOut("observations without text")


def _relation(record: json_stream.JsonObject) -> Entry:
    triple = [words(record.get(key)) for key in ("from", "relationType", "to")]
    subject, relation, object = triple
    if not all(triple):
        return LeftOut("incomplete relations")
    memory = {"subject": _named(subject), "relation": relation, "object": _named(object)}
    said = {"text": sentence(subject, relation, object), "fields": fields(record, *_KEYS)}
    return Say(f"relation {triple}", memory | said, moment(record.get("createdAt")))
