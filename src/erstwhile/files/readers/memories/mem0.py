"""mem0, which has no one export: lists from its library or platform, OpenMemory's zip, and its plugin's Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import LIST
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
from erstwhile.model.identity import triple_text
from erstwhile.model.imports import Alter, Entry, ForeignMemory, LeftOut, Ref, Say

NAME = "mem0 exports"
SYSTEM = "mem0"

_SIGNS = {"hash", "created_at", "user_id", "agent_id", "run_id", "categories"}
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_KEPT = ("agent_id", "run_id", "role", "type", "branch", "files")
_MEMORY_PATHS = ((LIST,), ("results", LIST), (LIST, "results", LIST), ("memories", LIST))
_PUT_AWAY = {"deleted": "retract", "archived": "archive", "paused": "archive"}
_BLOCK = re.compile(r"^---[ \t]*\n(id:.*\n(?:\w+:.*\n|[ \t]*- .*\n){1,200})---[ \t]*$", re.MULTILINE)


def recognises(file: File) -> bool:
    return _is_markdown(file) or _is_lines(file) or _is_json(file)


def read(file: File) -> Iterator[ForeignMemory]:
    skipped: Counter[str] = Counter()

    def entries() -> Iterator[Entry]:
        if _is_markdown(file):
            yield from (entry for item in _blocks(file.text()) for entry in _memory(item))
        elif _is_lines(file):
            yield from (entry for item in json_stream.records(file, skipped) for entry in _memory(item))
        else:
            yield from _listing(json_stream.whole(file, "Export it from mem0 again."))
        yield from left_out(skipped)

    yield ForeignMemory(SYSTEM, entries())


def put_away(key: str, action: str, at: int | None) -> Alter:
    """Return the revision that retracts or archives a memory, unless another entry said the same."""
    return Alter(f"{action} {key}", {"id": Ref(key), "action": action}, at, unless_shared=True)


def _is_markdown(file: File) -> bool:
    """Return whether the file is the plugin's export. A note that only quotes one has prose or a fence before it."""
    head = file.head or ""
    block = _BLOCK.search(head)
    if block is None or not all(line.startswith("#") for line in head[: block.start()].splitlines() if line.strip()):
        return False
    return {"created_at", "confidence", "categories"} <= _properties(block[1]).keys()


def _is_lines(file: File) -> bool:
    keys = next(json_stream.first_records(file), {}).keys()
    return ({"id", "memory"} <= keys and _has_sign(keys)) or {"id", "content", "categories", "app"} <= keys


def _is_json(file: File) -> bool:
    """Return whether the file is mem0's JSON, by its keys: Claude.ai's export has a `memories.json` too."""
    keys = json_stream.keys_in_head(file)
    items = (keys.get(path, set()) for path in _MEMORY_PATHS)
    top = keys.get((), set())
    is_open_memory = {"apps", "categories"} <= top and bool({"user", "export_meta"} & top)
    return is_open_memory or any({"id", "memory"} <= item and _has_sign(item) for item in items)


def _has_sign(keys: Iterable[str]) -> bool:
    return not _SIGNS.isdisjoint(map(_snake_case, keys))


def _snake_case(key: str) -> str:
    """Return a key as the Python library writes it. The TypeScript clients write `createdAt`."""
    return _CAPITAL.sub("_", key).lower()


def _listing(listing: Any) -> Iterator[Entry]:
    """Yield the entries of a list of memories, or of pages of them."""
    for page in json_stream.objects_in(listing if isinstance(listing, list) else [listing]):
        if not page.keys() & {"results", "memories"}:
            yield from _memory(page)
            continue
        categories = {
            words(category.get("id")): category.get("name")
            for category in json_stream.objects_in(page.get("categories"))
        }
        user = fields(page.get("user")).get("user_id")
        for item in json_stream.objects_in(page.get("results") or page.get("memories")):
            if "content" in item:  # OpenMemory's, whose `user_id` is a row's
                tags = [categories.get(id) for id in names(item.get("category_ids"))]
                item |= {"user_id": user, "categories": tags}
            yield from _memory(item)
        yield from map(_relation, json_stream.objects_in(page.get("relations")))


def _blocks(text: str) -> Iterator[dict[str, Any]]:
    """Yield each memory of the plugin's Markdown, in the form that the JSON has."""
    _, *pieces = _BLOCK.split(text)
    for header, body in zip(pieces[::2], pieces[1::2], strict=True):
        yield _properties(header) | {"memory": body.strip().removesuffix("\n---")}


def _properties(header: str) -> dict[str, Any]:
    pairs = (line.partition(":") for line in re.sub(r"\n[ \t]*- ", ",", header).splitlines())
    found: dict[str, Any] = {name: value.strip().strip("\"'") for name, _, value in pairs}
    lists = (name for name in ("categories", "files") if name in found)
    return found | {name: names(re.sub(r"[\[\]\"']", "", found[name])) for name in lists}


def _memory(given: dict[str, Any]) -> Iterator[Entry]:
    item = {_snake_case(key): value for key, value in given.items()}
    text = words(item.get("memory") or item.get("content"))
    if not text:
        yield LeftOut("memories without text")
        return
    key = words(item.get("id")) or text
    user = words(item.get("user_id"))
    at = moment(item.get("updated_at")) or moment(item.get("created_at"))
    metadata = fields(item.get("metadata"))
    expiry = item.get("expiration_date") or metadata.get("expiration_date")  # the TypeScript library's is metadata
    memory = {
        "text": text,
        "type": item["type"] if item.get("type") in ("decision", "preference") else "",
        "about": [user] if user else [],
        "tags": sorted(names(item.get("categories"))),
        "confidence": share(item.get("confidence")),
        "valid_until": date(expiry),
        "fields": metadata | fields({name: item.get(name) for name in _KEPT}),
    }
    yield Say(key, memory, at, words(item.get("actor_id") or item.get("attributed_to") or user or item.get("agent_id")))
    action = _PUT_AWAY.get(keyword(item.get("state")))
    if action:
        yield put_away(key, action, moment(item.get("deleted_at") or item.get("archived_at")) or at)


def _relation(item: dict[str, Any]) -> Entry:
    subject = words(item.get("source"))
    relation = words(item.get("relationship"))
    object = words(item.get("target") or item.get("destination"))
    if not (subject and relation and object):
        return LeftOut("incomplete relations")
    text = triple_text(subject, relation, object)
    return Say(f"relation {text}", {"text": text, "subject": subject, "relation": relation, "object": object})
