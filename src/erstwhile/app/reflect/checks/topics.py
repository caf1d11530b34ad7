"""Checks for topics that belong under one broader topic, and topics that hold two subjects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from erstwhile.app.reflect.findings import Finding, Scope, check, memory, no_change, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Record, Step
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.explore.graph import Graph
from erstwhile.recall.hits import trust_labels
from erstwhile.recall.view import View

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

_MOST_TOPICS = 300
_RELATED = 0.6
_SMALLEST_PART = 4
_MOST_MEMBERS = 60  # of one topic
_MOST_MEMBERS_IN_ALL = 1_000
# How much closer, in cosine, the records of each part must be to each other than to those of the other part.
_APART = 0.2
_ROUNDS = 5
_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class Example(ReplyRecord):
    """One of the records that show what a part of a topic is about."""

    text: str = field(metadata=ALWAYS_SHOWN)
    labels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Part(ReplyRecord):
    """The records of one of a topic's two subjects."""

    examples: list[Example]
    ids: list[str]


@dataclass(frozen=True, slots=True)
class Parts(ReplyRecord):
    """The details of `topics_to_split`."""

    parts: list[Part]


def _compared(view: View, records: list[Record]) -> tuple[list[Record], "Vectors"]:
    """Return those of the records whose vectors show their meaning, and the cosines between their openings."""
    import numpy as np

    from erstwhile.recall.index.arrays import load
    from erstwhile.system.embedders.languages import misreads

    embedder = view.index.summary().embedder
    owners = {}
    for record in records:
        entries = view.index.open_entries(record.id)
        if entries and not misreads(embedder, f"{record.title} {record.text}"):
            owners[entries[0].key] = record
    packed = next(filter(None, (view.index.vectors([key]) for key in owners)), b"")
    keys, vectors = load(view.index, [*owners], max(len(packed) - 8, 1))  # a vector follows its key's 8 bytes
    # Not `@`: on a busy machine, its threads take far longer to meet than so small a product takes.
    return [owners[key] for key in keys.tolist()], np.einsum("ik,jk->ij", vectors, vectors)


def _has_parent(view: View, topic: Record) -> bool:
    return any(Graph(view).edges(topic.id, ["subtopic_of"], "out"))


def _under(parent: str, child: str, world: str) -> Step:
    text = f"{child} is a subtopic of {parent}."
    return memory(text=text, subject=child, relation="subtopic_of", object=parent, world=world)


def _group(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the broader topic's name as `text`. It may be one of the two.")
    world = finding.subjects[0].world
    children = [topic for topic in finding.subjects if name_key(topic.title) != name_key(verdict.text)]
    return [
        memory(type="topic", title=verdict.text, world=world),
        *(_under(verdict.text, topic.title, world) for topic in children),
    ]


@check(waits=False, group=_group, keep=no_change)
def topics_to_group(scope: Scope) -> Iterator[Finding]:
    """Find close topics that have no broader one. Each is set beside its nearest one only."""
    view = scope.view
    loose = [topic for topic in scope.records(types=["topic"], most=_MOST_TOPICS) if not _has_parent(view, topic)]
    if len(loose) < 2:
        return
    topics, rows = _compared(view, loose)
    pairs = {}
    for place, (topic, cosines) in enumerate(zip(topics, rows, strict=True)):
        cosines[[other is topic or other.world != topic.world for other in topics]] = 0
        nearest = int(cosines.argmax())
        if cosines[nearest] >= _RELATED:
            pairs[min(place, nearest), max(place, nearest)] = float(cosines[nearest])
    for pair in sorted(pairs, key=lambda pair: -pairs[pair]):
        summary = "These topics are close, and neither has a broader one. To group them, name it in `text`."
        yield Finding([topics[place] for place in pair], summary, weight=0.2)


def _members(view: View, topic: Record) -> list[Record]:
    newest = islice(view.tables.records.links(view.position, kind="about", at=("target", topic.id)), _MOST_MEMBERS)
    return [record for record in view.records(id=[link.source for link in newest]) if record.status == "active"]


def _parts(view: View, members: list[Record]) -> list[list[Record]]:
    """Split records in two, or return no parts unless both are large and clearly apart.

    The method is two-means, started from the two records that differ most.
    """
    if len(members) < 2 * _SMALLEST_PART:
        return []
    members, cosines = _compared(view, members)
    if len(members) < 2 * _SMALLEST_PART:
        return []
    first, second = divmod(int(cosines.argmin()), len(members))
    side = cosines[first] >= cosines[second]
    for _ in range(_ROUNDS):
        if side.all() or not side.any():
            return []
        side = cosines[side].mean(axis=0) >= cosines[~side].mean(axis=0)
    sides = [side == side[0], side != side[0]]
    if min(part.sum() for part in sides) < _SMALLEST_PART:
        return []
    within = min(_mean_of_pairs(cosines[part][:, part]) for part in sides)
    between = cosines[side][:, ~side].mean()
    if within - between < _APART:
        return []
    return [[member for member, is_in in zip(members, part, strict=True) if is_in] for part in sides]


def _mean_of_pairs(cosines: "Vectors") -> float:
    """Return the mean cosine between different records: the diagonal, which is all ones, doesn't count."""
    count = len(cosines)
    return float((cosines.sum() - count) / (count * (count - 1)))


def _split(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    (topic,) = finding.subjects
    names = [name.strip() for name in verdict.text.split(";")]
    if len(names) != 2 or not all(names) or len({*map(name_key, [*names, topic.title])}) < 3:
        raise Refused('Give two new names as `text`, in the order of the parts, such as "Baking; Brewing".')
    assert isinstance(finding.details, Parts)
    steps = []
    for name, part in zip(names, finding.details.parts, strict=True):
        steps += [memory(type="topic", title=name, world=topic.world), _under(topic.title, name, topic.world)]
        steps += [revision(id, "amend", about=[name], remove=[topic.id]) for id in part.ids]
    return steps


def _part(view: View, records: list[Record]) -> Part:
    examples = [
        Example(headline(record.title or record.text, 150), trust_labels(view, record))
        for record in records[:_EXAMPLES]
    ]
    return Part(examples, [record.id for record in records])


@check(waits=False, split=_split, keep=no_change)
def topics_to_split(scope: Scope) -> Iterator[Finding]:
    """Find topics whose records fall into two subjects."""
    view = scope.view
    room = _MOST_MEMBERS_IN_ALL
    for topic in scope.records(types=["topic"], most=_MOST_TOPICS):
        members = _members(view, topic)
        parts = _parts(view, members)
        if parts:
            yield Finding(
                [topic],
                'This topic holds two subjects. To split it, name both parts in `text`, as "First; Second".',
                weight=0.2,
                details=Parts([_part(view, part) for part in parts]),
                state=str(len(members).bit_length()),  # a topic that was kept comes back when it has doubled
            )
        room -= len(members)
        if room < 0:
            return
