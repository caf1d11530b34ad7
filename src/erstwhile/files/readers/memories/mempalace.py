"""MemPalace's drawers, which lie in Chroma's SQLite file, and its knowledge graph, which has a file of its own."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from itertools import groupby
from pathlib import PureWindowsPath

from erstwhile.files.readers.database import Database, Row, is_store, opened
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.memories.values import date, fields, moment, names, share, words
from erstwhile.model.identity import triple_text
from erstwhile.model.imports import Entry, ForeignMemory, Keep, LeftOut, Part, Ref, Say, SourceText
from erstwhile.model.time.zones import in_zone

NAME = "MemPalace's palace and knowledge graph"

_FOLDERS = (".mempalace", "palace")
_FILES = ("chroma.sqlite3", "palace/chroma.sqlite3", "knowledge_graph.sqlite3", "palace/knowledge_graph.sqlite3")
_CHROMA_TABLES = ("collections", "segments", "embeddings", "embedding_metadata")
_DRAWERS = "mempalace_drawers"  # its other collections are indexes of this one
_DOCUMENT = "chroma:document"
_VALUES = """
    SELECT embeddings.id, embedding_id, key, coalesce(string_value, int_value, float_value) AS value
    FROM embeddings
    JOIN embedding_metadata ON embedding_metadata.id = embeddings.id
    WHERE segment_id IN (
        SELECT segments.id FROM segments JOIN collections ON collections.id = collection WHERE collections.name = ?
    )
    ORDER BY embeddings.id
"""


def claims(folder: Folder) -> bool:
    """Take MemPalace's own folders whole, so that its settings and vector files aren't imported as documents."""
    return folder.path.name in _FOLDERS and any(_stores(folder))


def read_folder(folder: Folder) -> Iterator[ForeignMemory]:
    for file in _stores(folder):
        yield from read(file)


def recognises(file: File) -> bool:
    return is_store(file, lambda database: _has_drawers(database) or _has_graph(database), *_FILES)


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory("mempalace", _entries(file), names_folders=True)


def _stores(folder: Folder) -> Iterator[File]:
    return (file for file in map(folder.file, _FILES) if file and recognises(file))


def _has_drawers(database: Database) -> bool:
    if not database.tables.issuperset(_CHROMA_TABLES):
        return False
    return any(row.get("name") == _DRAWERS for row in database.rows("collections"))


def _has_graph(database: Database) -> bool:
    if not database.tables.issuperset(("entities", "triples")):
        return False
    return any(row["name"] == "source_closet" for row in database.query("PRAGMA table_info(triples)"))


def _entries(file: File) -> Iterator[Entry]:
    with opened(file) as database:
        yield from _sources(database) if _has_drawers(database) else _graph(database)


def _sources(database: Database) -> Iterator[Entry]:
    """Yield a source for the drawers of each mined file, and one for each drawer that was filed by itself."""
    filed: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for (_, id), values in groupby(database.query(_VALUES, _DRAWERS), lambda row: (row["id"], row["embedding_id"])):
        drawer = {row["key"]: row["value"] for row in values}
        # A long drawer is stored in slices, which name it as their parent.
        drawer["id"] = words(drawer.get("parent_drawer_id") or drawer.get("parent_entry_id") or id)
        if drawer.get("room") == "_registry":  # a note to itself that a file was mined
            continue
        if words(drawer.get(_DOCUMENT)):
            filed[words(drawer.get("wing")), words(drawer.get("source_file")) or drawer["id"]].append(drawer)
        else:
            yield LeftOut("drawers without text")
    for (wing, name), drawers in filed.items():
        yield _source(wing, name, drawers)


def _source(wing: str, name: str, drawers: list[Row]) -> Keep:
    slices = defaultdict(list)
    for drawer in sorted(drawers, key=_chunk_index):
        slices[drawer["id"]].append(drawer)
    parts = list(map(_part, slices.values()))
    first = drawers[0]
    rooms = list(dict.fromkeys(part.locator for part in parts))
    file_name = PureWindowsPath(words(first.get("source_file"))).name  # it takes both kinds of slash
    title = " / ".join(filter(None, [wing, rooms[0], file_name or words(first.get("topic"))]))
    kept = fields({"wing": wing, "source_file": first.get("source_file") and name})
    tags = tuple(names([wing, *rooms]))
    source = SourceText("", "document", title or "MemPalace", parts, parts[0].at, tags=tags, fields=kept)
    return Keep(f"drawers {wing!r} {name}", source, project=wing.removeprefix("wing_"))


def _chunk_index(drawer: Row) -> int:
    index = drawer.get("chunk_index")
    return index if isinstance(index, int) else 0


def _part(slices: list[Row]) -> Part:
    first = slices[0]
    text = clean("".join(str(piece[_DOCUMENT]) for piece in slices))
    speaker = "assistant" if first.get("type") == "diary_entry" else ""
    at = moment(first.get("authored_at")) or moment(first.get("filed_at"))
    return Part(text, words(first.get("room")), speaker, at)


def _stamped(value: object) -> int | None:
    """Return the instant that SQLite stamped a row with, which is in UTC. A drawer's times are local."""
    with in_zone(UTC):
        return moment(value)


def _graph(database: Database) -> Iterator[Entry]:
    titles = {}
    for row in database.rows("entities"):
        id = words(row.get("id"))
        titles[id] = words(row.get("name")) or id
        type = words(row.get("type"))
        entity = {"kind": "entity", "title": titles[id], "type": "" if type == "unknown" else type}
        yield Say(f"entity {id}", entity | {"fields": _properties(row)}, _stamped(row.get("created_at")))
    for row in database.rows("triples"):
        yield _triple(row, titles)


def _properties(row: Row) -> Row:
    try:
        return fields(json.loads(words(row.get("properties"))))
    except (ValueError, RecursionError):
        return {}


def _triple(row: Row, titles: dict[str, str]) -> Entry:
    subject, relation, object = (words(row.get(column)) for column in ("subject", "predicate", "object"))
    if not (subject and relation and object):
        return LeftOut("incomplete relations")
    start, end = (Ref(f"entity {id}", titles.get(id, id)) for id in (subject, object))
    memory = {
        "text": triple_text(start.name, relation, end.name),
        "subject": start,
        "relation": relation,
        "object": end,
        "valid_from": date(row.get("valid_from")),
        "valid_until": date(row.get("valid_to")) or ("unknown" if words(row.get("valid_to")) else ""),
        "confidence": share(row.get("confidence")),
        "evidence": [{"path": words(row.get("source_file"))}],
    }
    return Say(f"triple {words(row.get('id'))}", memory, _stamped(row.get("extracted_at")))
