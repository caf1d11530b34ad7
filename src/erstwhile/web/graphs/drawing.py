"""Draws a scene as it stood at the two times."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from erstwhile.model.dates import Moment, parse_moment
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import headline
from erstwhile.recall.graph import Edge
from erstwhile.recall.labels import labels
from erstwhile.recall.merges import root
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View
from erstwhile.web.graphs.figures import Drawing, Facts, Line, Node, Region
from erstwhile.web.graphs.geometry import Box, bounds, lines_of
from erstwhile.web.graphs.scenes import Filters, Scene, expand, neighbourhood, records_of, type_of

__all__ = ["Drawing", "around", "drawn"]

_TONES = {"person": "blue", "project": "teal", "technology": "amber", "organization": "pink", "place": "green"}
_KINDS = ("claim", "note", "source")
_SPARE = ("indigo", "orange", "cyan", "olive", "green", "pink", "amber", "teal", "blue")
_HOLDING = ("current", "disputed")
_MOST_IDS = 200


def around(view: View, ids: Iterable[str], *, lit: Iterable[str], valid_at: str = "") -> Drawing:
    """Some records, passages or citations, with what lies next to them. Those in `lit` stand out."""
    seeds = records_of(view, islice(ids, _MOST_IDS))
    filters = Filters(worlds=sorted({seed.world for seed in seeds}) or [REAL], depth=1)
    bright = {record.id for record in records_of(view, islice(lit, _MOST_IDS))}
    return drawn(view, neighbourhood(view, seeds, filters), lit=bright, valid_at=valid_at)


def through_time(
    view: View, gather: Callable[[View], Scene], opened: Sequence[str], filters: Filters
) -> tuple[Scene, Scene]:
    """The scene as it is known today, which fixes the layout; and with it what was opened, or known only then."""
    head = view.ledger.head()
    is_earlier = head is not None and head.position > view.position
    today = view.at(head.position, max(head.at, time.time_ns() // 1000)) if head and is_earlier else view
    base = gather(today)
    whole = base.copy()
    for id in opened:
        expand(whole, today, id, filters)
    if is_earlier:
        _recall(whole, gather(view), view)
        for id in opened:
            if not today.find(id) or id not in base.nodes:
                expand(whole, view, id, filters)
    return base, whole


def _recall(whole: Scene, then: Scene, view: View) -> None:
    """Adds what has since been retracted, merged, corrected or crowded out, as far as there is room."""
    view.preload(whole.nodes)
    room = max(len(then.nodes) - sum(view.find(id) is not None for id in whole.nodes), 0) + 6
    full = len(whole.nodes) + room
    for id in then.centres:
        whole.nodes.setdefault(id, then.nodes[id])
    for key, edge in then.edges.items():
        if key in whole.edges and _ends(whole.edges[key]) != _ends(edge):
            edge = _Former(edge.source, edge.relation, edge.target, edge.claim)
        if len(whole.nodes) < full or not whole.lacks(edge):
            whole.add(edge)


class _Former(Edge):
    """The edge that a claim was before it was corrected, or one of its ends merged."""

    @property
    def key(self) -> tuple[str, ...]:
        return (self.claim.id if self.claim else "", *_ends(self))


def _ends(edge: Edge) -> tuple[str, str, str]:
    return edge.source.id, edge.relation, edge.target.id


def drawn(
    view: View,
    scene: Scene,
    *,
    base: Scene | None = None,
    lit: Collection[str] = (),
    valid_at: str = "",
    only_holding: bool = False,
) -> Drawing:
    from erstwhile.web.graphs.placing import caption, shape, wording

    moment, shaped, tones = parse_moment(valid_at) if valid_at else None, shape(base or scene, scene), _tones(scene)
    view.preload([*scene.nodes, *(edge.claim.id for edge in scene.edges.values() if edge.claim)])
    known = {key: (edge, _facts(view, _maker(edge), moment)) for key, edge in scene.edges.items() if _is_in(view, edge)}
    holding = {key: pair for key, pair in known.items() if pair[1].standing in _HOLDING}
    shown = holding if only_holding else known
    tied, busy, ever = _touched(e for e, _ in shown.values()), _touched(e for e, _ in holding.values()), scene.pairs
    nodes = {}
    for id in scene.nodes:
        is_alone = not any(id in pair for pair in ever)
        if (record := view.find(id)) and (id in tied or is_alone or id in scene.centres or id in lit):
            facts, is_centre = _facts(view, id, moment), id in scene.centres
            is_idle = facts.standing not in _HOLDING or not (id in busy or is_alone or is_centre)
            tone = tones[type_of(scene.nodes[id])]
            nodes[id] = Node(facts, record.kind, shaped.boxes[id], caption(record), tone, is_centre, id in lit, is_idle)
    lines = []
    for key, (edge, facts) in shown.items():
        route, ends = shaped.routes[key], (nodes[edge.source.id], nodes[edge.target.id])
        name = facts.id if edge.claim else "-".join((edge.source.id, edge.relation.encode().hex(), edge.target.id))
        look = route.curve, route.label, facts.id in lit, route.is_crowded, route.is_bridge
        lines.append(Line(name, facts, ends, wording(edge.relation), *look))
    regions = [
        Region(members[0].facts.id, _named(members), community.size, box)
        for community, box in zip(scene.communities, shaped.regions, strict=True)
        if (members := [nodes[id] for id in community.members if id in nodes])
    ]
    frame = bounds([*shaped.boxes.values(), *shaped.regions, *(route.label for route in shaped.routes.values())])
    frame = Box(frame.at, max(frame.width + 40, 820), max(frame.height + 40, 440))
    used = {type_of(scene.nodes[id]) for id in nodes}
    legend = {"other" if tone == "grey" else name: tone for name, tone in tones.items() if name in used}
    drawing = Drawing(view.space, valid_at, frame, list(nodes.values()), lines, regions, legend, scene.left_out)
    return replace(drawing, key=" ".join(islice(scene.nodes, 1)))


def _maker(edge: Edge) -> str:
    """The record whose standing an edge has."""
    if edge.claim:
        return edge.claim.id
    return edge.target.id if edge.target.subject and edge.source.kind != "claim" else edge.source.id


def _is_in(view: View, edge: Edge) -> bool:
    """Whether the view knows this edge, with these ends."""
    ends = edge.source.id, edge.target.id
    if not all(view.find(id) and root(view, id).id == id for id in ends):
        return False
    if edge.claim is None:
        is_link = edge.relation in ("about", "premise")
        return not is_link or edge.source.since > view.position or _is_linked(view, edge)
    claim = view.find(edge.claim.id)
    if claim is None or not claim.relation:
        return claim is not None
    then = [root(view, id).id for id in (claim.subject, claim.object) if id and view.find(id)]
    return claim.relation == edge.relation and tuple(then) == ends


def _is_linked(view: View, edge: Edge) -> bool:
    from erstwhile.recall import merges

    links = merges.links_from(view, edge.source.id, "about" if edge.relation == "about" else "premise")
    return any(record.id == edge.target.id for record in merges.roots(view, [link.target for link in links]))


def _touched(edges: Iterable[Edge]) -> set[str]:
    return {end.id for edge in edges for end in (edge.source, edge.target)}


def _facts(view: View, id: str, moment: Moment | None) -> Facts:
    record = view.record(id)
    marks, tense = labels(view, record, moment), _tense(view, record, moment)
    word = "disputed" if tense == "current" and "disputed" in marks else tense
    name, text = (record.text, "") if record.kind == "claim" else (record.title or record.text, record.text)
    period = standing(view, id).period(moment) if record.status == "active" else {}
    marks = [mark for mark in marks if mark != word]
    return Facts(id, record.type, headline(name, 300), headline(text, 240) * (text != name), word, marks, period)


def _tense(view: View, record: Record, moment: Moment | None) -> str:
    if record.status != "active":
        return record.status
    own = standing(view, record.id)
    if moment is None:
        return own.status
    if own.holds(moment) != "no":
        return "current"
    return "future" if all(span.start and span.start.earliest > moment.latest for span in own.spans) else "past"


def _tones(scene: Scene) -> dict[str, str]:
    """The usual types always have the same colour. The commonest of the others share out what is left."""
    counts = Counter(map(type_of, scene.nodes.values()))
    tones = {name: tone for name, tone in _TONES.items() if name in counts}
    spare = iter([tone for tone in _SPARE if tone not in tones.values()])
    tones |= {name: next(spare, "grey") for name, _ in counts.most_common() if name not in (*tones, *_KINDS)}
    return tones | {kind: kind for kind in _KINDS if kind in counts}


def _named(members: list[Node]) -> str:
    names = [member.facts.name for member in members if member.kind != "claim"] or [members[0].facts.name]
    both = " and ".join(names[:2])
    return lines_of(both if len(both) <= 28 else names[0], 28, 1)[0]
