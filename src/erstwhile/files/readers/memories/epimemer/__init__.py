"""Epimemer's export, version 1: a `.epimemer.tar.gz`, or the folder that `--plain` writes.

- A document becomes a source with its publisher and date, and its segments the passages.
- A fact or an inference becomes a claim by its judge, with its confidence and importance. It has one saying for each
  source and period, citing its passage. An unknown or unbounded end is open, and a named one is a label. An inference
  has its premises, and is `stale` where one changed and no judge has kept it since. As after any import, what cites
  a document is `untrusted` unless you pass `--trust`.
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

The files of an export, checked against its manifest before anything is taken from them.
"""

from collections import Counter
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.json_stream import JsonObject, object_at
from erstwhile.files.readers.memories.epimemer import records
from erstwhile.files.readers.memories.epimemer.graph import Graph
from erstwhile.model.errors import Refused
from erstwhile.model.imports import Entry, ForeignMemory, LeftOut

VERSION = 1
_FIX = "Run `epimemer graphs export` again."
SECTIONS = (
    *("documents", "segments", "nodes", "edges", "metacontexts", "agents", "approved_agents", "decisions"),
    *("relation_labels", "relation_verdicts", "timelines", "settings"),
)


def load(folder: Folder) -> dict[str, list[JsonObject]]:
    manifest = _manifest(folder)
    version = manifest.get("format_version")
    if version not in (VERSION, str(VERSION)):
        raise Refused(
            f"Can't import {folder.name}: its format version is {str(version)[:20]}, and Erstwhile reads Epimemer's "
            f"version {VERSION}. Upgrade Erstwhile."
        )
    sections = {}
    for name in SECTIONS:
        rows = sections[name] = list(json_stream.records(_file(folder, f"{name}.jsonl"), Counter()))
        stated = object_at(manifest, "counts").get(name, 0)
        if stated not in (len(rows), str(len(rows))):
            raise _damaged(folder, f"{name}.jsonl has {len(rows)} readable rows, but the manifest counts {stated}")
    return sections


def _manifest(folder: Folder) -> JsonObject:
    manifest = json_stream.whole(_file(folder, "manifest.json"), _FIX)
    if not isinstance(manifest, dict):
        raise _damaged(folder, "manifest.json isn't an object")
    return manifest


def _file(folder: Folder, name: str) -> File:
    if file := folder.file(name):
        return file
    raise _damaged(folder, f"{name} is missing")


def _damaged(folder: Folder, cause: str) -> Refused:
    return Refused(f"Can't import {folder.name}: {cause}. {_FIX}")


NAME = "Epimemer exports"


def claims(folder: Folder) -> bool:
    manifest = folder.file("manifest.json")
    return manifest is not None and '"epimemer_version"' in (manifest.head or "")


def read_folder(folder: Folder) -> Iterator[ForeignMemory]:
    """What befell the nodes is committed after them, or an inference would seem drawn from what was already over."""
    graph = Graph(load(folder))
    yield ForeignMemory("epimemer", _said(graph))
    yield ForeignMemory("epimemer", _since(graph))


def _said(graph: Graph) -> Iterator[Entry]:
    yield from records.documents(graph)
    yield from records.descriptions(graph)
    yield from records.entities(graph)
    yield from records.nodes(graph)
    yield from records.relations(graph)
    yield from records.contents(graph)
    yield from records.pairs(graph)


def _since(graph: Graph) -> Iterator[Entry]:
    yield from records.retirements(graph)
    yield from records.retentions(graph)
    for reason, count in graph.left_out().items():
        if count:
            yield LeftOut(reason, count)
