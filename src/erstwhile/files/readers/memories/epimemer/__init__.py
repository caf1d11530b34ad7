"""Epimemer's export, version 1: a `.epimemer.tar.gz`, or the folder that `--plain` writes.

- A document becomes a source with its publisher and date, and its segments the passages.
- A fact or an inference becomes a claim by its judge, with its confidence and importance. It has one assertion for
  each source and period, citing its passage. An unknown or unbounded end is open, and a named one is a label. An
  inference has its premises, and is `stale` where one changed and no judge has kept it since. As after any import,
  what cites a document is `untrusted` unless you pass `--trust`.
- A topic or a tag becomes an entity of type topic, which claims are `about`. The tree is kept as `subtopic_of`, and a
  labelled edge as a claim with that relation.
- A metacontext becomes a world of its name. `the-real`, and a node in none, are `real`. A node in several has a copy in
  each, and the copies are variants.
- A correction becomes a revision, or a retraction if a node that was there already took its place. A historical fact
  is past, and names its successor. Merges, archiving, contradictions and variants stay what they are.
- A timeline becomes an entity with its own present, its points events, and their order `precedes` claims. A recurrence
  is one claim with its rule in the fields. Dates on the timeline "Extracted" go to the real one.
- Similarity edges, verdicts on pairs and labels, the decision journal and the settings are left out.

An export of a newer version, with a file missing, or with other counts than its manifest states is refused whole.
"""

from collections import Counter
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.json_stream import JsonObject, object_at
from erstwhile.files.readers.memories.epimemer import history, records, timelines
from erstwhile.files.readers.memories.epimemer.graph import Graph
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut

VERSION = 1
_FIX = "Run `epimemer graphs export` again."
SECTIONS = (
    *("documents", "segments", "nodes", "edges", "metacontexts", "agents", "approved_agents", "decisions"),
    *("relation_labels", "relation_verdicts", "timelines", "settings"),
)


NAME = "Epimemer exports"


def load(folder: Folder) -> dict[str, list[JsonObject]]:
    """Return the rows of each file of an export, checked against its manifest."""
    manifest = _manifest(folder)
    version = manifest.get("format_version")
    if version not in (VERSION, str(VERSION)):
        raise Refused(
            f"Can't import {folder.name}: its format version is {str(version)[:20]}, and Erstwhile reads Epimemer's "
            f"version {VERSION}. Upgrade Erstwhile."
        )
    sections = {}
    for name in SECTIONS:
        rows = list(json_stream.records(_file(folder, f"{name}.jsonl"), Counter()))
        sections[name] = rows
        stated = object_at(manifest, "counts").get(name, 0)
        if stated not in (len(rows), str(len(rows))):
            raise _damaged(folder, f"{name}.jsonl has {len(rows)} readable rows, but the manifest counts {stated}")
    return sections


def claims(folder: Folder) -> bool:
    manifest = folder.file("manifest.json")
    return manifest is not None and '"epimemer_version"' in (manifest.head or "")


def read_folder(folder: Folder) -> Iterator[ForeignMemory]:
    """Yield what was said, and apart what became of it, or an inference would seem drawn from what was over."""
    graph = Graph(load(folder))
    yield ForeignMemory("epimemer", _statements(graph))
    yield ForeignMemory("epimemer", _later_events(graph))


def _manifest(folder: Folder) -> JsonObject:
    manifest = json_stream.whole(_file(folder, "manifest.json"), _FIX)
    if not isinstance(manifest, dict):
        raise _damaged(folder, "manifest.json isn't an object")
    return manifest


def _file(folder: Folder, name: str) -> File:
    file = folder.file(name)
    if file:
        return file
    raise _damaged(folder, f"{name} is missing")


def _damaged(folder: Folder, cause: str) -> Refused:
    return Refused(f"Can't import {folder.name}: {cause}. {_FIX}")


def _statements(graph: Graph) -> Iterator[Entry]:
    yield from records.documents(graph)
    yield from records.descriptions(graph)
    yield from timelines.entities(graph)
    yield from records.nodes(graph)
    yield from records.relations(graph)
    yield from timelines.contents(graph)
    yield from history.pairs(graph)


def _later_events(graph: Graph) -> Iterator[Entry]:
    yield from history.retirements(graph)
    yield from history.retentions(graph)
    for reason, count in graph.left_out().items():
        if count:
            yield LeftOut(reason, count)
