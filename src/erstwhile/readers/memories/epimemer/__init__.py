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
"""

from collections.abc import Iterator

from erstwhile.model.holdings import Entry, Holdings, LeftOut
from erstwhile.readers.folder import Folder
from erstwhile.readers.memories.epimemer import export, history, records, timelines
from erstwhile.readers.memories.epimemer.graph import Graph

NAME = "Epimemer exports"


def claims(folder: Folder) -> bool:
    manifest = folder.file("manifest.json")
    return manifest is not None and '"epimemer_version"' in (manifest.head or "")


def read_folder(folder: Folder) -> Iterator[Holdings]:
    """What befell the nodes is committed after them, or an inference would seem drawn from what was already over."""
    graph = Graph(export.load(folder))
    yield Holdings("epimemer", _said(graph))
    yield Holdings("epimemer", _since(graph))


def _said(graph: Graph) -> Iterator[Entry]:
    yield from records.documents(graph)
    yield from records.descriptions(graph)
    yield from timelines.entities(graph)
    yield from records.nodes(graph)
    yield from records.relations(graph)
    yield from timelines.contents(graph)
    yield from history.pairs(graph)


def _since(graph: Graph) -> Iterator[Entry]:
    yield from history.retirements(graph)
    yield from history.retentions(graph)
    for reason, count in graph.left_out().items():
        if count:
            yield LeftOut(reason, count)
