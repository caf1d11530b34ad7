"""Topics that belong under one broader topic, and topics that hold two subjects."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from erstwhile.app.reflect.findings import Finding, Scope, check, memory, no_change, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Record, Step
from erstwhile.model.replies import Reply, headline
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.explore.graph import Graph
from erstwhile.recall.state.trust import taint
from erstwhile.recall.view import View

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

_TOPICS = 300
_RELATED = 0.6
_SIDE, _MEMBERS, _ALL_MEMBERS = 4, 60, 1_000
# How much closer, in cosine, the records of each part must be to each other than to those of the other part.
_APART = 0.2
_ROUNDS, _EXAMPLES = 5, 3


def _compared(view: View, records: list[Record]) -> tuple[list[Record], "Vectors"]:
    """Those that have a vector, and the cosines between their openings."""
    import numpy as np

    from erstwhile.recall.index.arrays import load

    owners = {entries[0].key: one for one in records if (entries := view.index.open_entries(one.id))}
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
    """Each topic is set beside its nearest one only."""
    view = scope.view
    loose = [topic for topic in scope.records(types=["topic"], most=_TOPICS) if not _has_parent(view, topic)]
    if len(loose) < 2:
        return
    topics, rows = _compared(view, loose)
    pairs = {}
    for one, cosines in enumerate(rows):
        cosines[[other == one or topic.world != topics[one].world for other, topic in enumerate(topics)]] = 0
        if cosines.max() >= _RELATED:
            pairs[tuple(sorted([one, int(cosines.argmax())]))] = float(cosines.max())
    for pair in sorted(pairs, key=lambda pair: -pairs[pair]):
        summary = "These topics are close, and neither has a broader one. To group them, name it in `text`."
        yield Finding([topics[place] for place in pair], summary, weight=0.2)


def _members(view: View, topic: Record) -> list[Record]:
    newest = islice(view.tables.records.links(view.position, kind="about", at=("target", topic.id)), _MEMBERS)
    return [record for record in view.records(id=[link.source for link in newest]) if record.status == "active"]


def _parts(view: View, members: list[Record]) -> list[list[Record]]:
    """Two-means, started from the two that differ most. Empty unless the parts are large and clearly apart."""
    if len(members) < 2 * _SIDE:
        return []
    members, cosines = _compared(view, members)
    if len(members) < 2 * _SIDE:
        return []
    one, other = divmod(int(cosines.argmin()), len(members))
    side = cosines[one] >= cosines[other]
    for _ in range(_ROUNDS):
        if side.all() or not side.any():
            return []
        side = cosines[side].mean(axis=0) >= cosines[~side].mean(axis=0)
    sides = [side == side[0], side != side[0]]
    if min(part.sum() for part in sides) < _SIDE:
        return []
    within = min((cosines[part][:, part].sum() - part.sum()) / (part.sum() * (part.sum() - 1)) for part in sides)
    if within - cosines[side][:, ~side].mean() < _APART:
        return []
    return [[member for member, is_in in zip(members, part, strict=True) if is_in] for part in sides]


def _split(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    (topic,) = finding.subjects
    names = [name.strip() for name in verdict.text.split(";")]
    if len(names) != 2 or not all(names) or len({*map(name_key, [*names, topic.title])}) < 3:
        raise Refused('Give two new names as `text`, in the order of the parts, such as "Baking; Brewing".')
    steps = []
    for name, part in zip(names, finding.detail["parts"], strict=True):
        steps += [memory(type="topic", title=name, world=topic.world), _under(topic.title, name, topic.world)]
        steps += [revision(id, "amend", about=[name], remove=[topic.id]) for id in part["ids"]]
    return steps


def _shown(view: View, part: list[Record]) -> Reply:
    examples = [{"text": headline(one.title or one.text, 150)} | taint(view, one) for one in part[:_EXAMPLES]]
    return {"examples": examples, "ids": [one.id for one in part]}


@check(waits=False, split=_split, keep=no_change)
def topics_to_split(scope: Scope) -> Iterator[Finding]:
    view, room = scope.view, _ALL_MEMBERS
    for topic in scope.records(types=["topic"], most=_TOPICS):
        members = _members(view, topic)
        if parts := _parts(view, members):
            yield Finding(
                [topic],
                'This topic holds two subjects. To split it, name both parts in `text`, as "First; Second".',
                weight=0.2,
                detail={"parts": [_shown(view, part) for part in parts]},
                state=str(len(members).bit_length()),  # a topic that was kept comes back when it has doubled
            )
        if (room := room - len(members)) < 0:
            return
