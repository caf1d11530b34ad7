"""Decisions and their outcomes, as e3d-brain's evidence JSONL: lines of `{kind, id, occurred, summary, attributes}`.

- A `thesis` or a `decision` becomes a claim of type decision, and an `outcome` one of type outcome. Any other kind
  becomes a fact. The summary is its text, `occurred` is when it was said, and the attributes are its fields.
- An outcome is tied by `outcome_of` to the decision that its attribute `thesis` or `decision` names: one in the same
  file, one from an earlier import, or one that Erstwhile holds under that id. Without one it stands alone.
- A later line with the same kind and id replaces the earlier, whose wording stays as a revision.
- Where lines with different ids have one summary, each later one has its id added, so that they stay apart.
- A line without a kind, an id, a summary or a readable time is counted and left out.
"""

from collections import Counter
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at
from erstwhile.files.readers.memories import values
from erstwhile.files.readers.memories.values import moment
from erstwhile.model.identity import slug, text_key
from erstwhile.model.imports import Entry, ForeignMemory, Ref, Say, Wording
from erstwhile.model.records import parse_citation

NAME = "outcomes as evidence JSONL"
SYSTEM = "e3d-brain"  # shared with its vault, whose lessons cite these lines

_TYPES = {"thesis": "decision", "outcome": "outcome"}


def recognises(file: File) -> bool:
    return any(line.keys() >= {"kind", "id", "occurred", "summary"} for line in json_stream.first_records(file))


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory(SYSTEM, entries(file))


def entries(file: File) -> Iterator[Entry]:
    """Yield a claim for each id in the file, decisions first, so that outcomes can name them."""
    skipped: Counter[str] = Counter()
    versions: dict[str, list[JsonObject]] = {}
    for line in json_stream.records(file, skipped):
        if not (_kind(line) and _id(line.get("id")) and text_at(line, "summary").strip()):
            skipped["lines without a kind, an id or a summary"] += 1
        elif moment(line.get("occurred")) is None:
            skipped["lines whose `occurred` is no time like 2025-03-01T10:00:00Z"] += 1
        else:
            versions.setdefault(f"{_kind(line)}:{_id(line['id'])}", []).append(line)
    seen: set[str] = set()
    for key in sorted(versions, key=lambda key: not key.startswith("thesis:")):
        *earlier, line = versions[key]
        summary = text_at(line, "summary").strip()
        suffix = f" ({_id(line['id'])})" if text_key(summary) in seen else ""
        seen.add(text_key(summary))
        wordings = [Wording(text_at(old, "summary").strip() + suffix, moment(old["occurred"])) for old in earlier]
        memory = {"text": summary + suffix, "type": _TYPES.get(_kind(line), "fact"), "fields": _fields(line)}
        yield Say(key, memory, moment(line["occurred"]), text_at(object_at(line, "attributes"), "agent"), wordings)
    yield from values.left_out(skipped)


def _kind(line: JsonObject) -> str:
    kind = slug(text_at(line, "kind").strip(". "))
    return "thesis" if kind == "decision" else kind


def _id(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int) else ""


def _fields(line: JsonObject) -> JsonObject:
    fields = values.fields(line.get("attributes"))
    if _kind(line) not in _TYPES:
        return fields | {"evidence_kind": _kind(line)}
    id = _id(fields.get("thesis")) or _id(fields.get("decision"))
    if _kind(line) == "outcome" and id:
        return fields | {"thesis": id, "decision": Ref(f"thesis:{id}", name=id if parse_citation(id) else "")}
    return fields
