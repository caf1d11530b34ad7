"""Keeps the picture still while "known on" moves: today's graph is laid out, and an earlier one is a part of it."""

from collections.abc import Callable, Sequence

from erstwhile.recall.graph import LINKS, Edge
from erstwhile.recall.merges import links_from, root, roots
from erstwhile.recall.view import View
from erstwhile.web.graphs.scenes import Community, Filters, Scene, expand


def latest(view: View) -> View:
    head = view.ledger.head()
    return view.at(head.position, head.at) if head and head.position > view.position else view


def through_time(
    view: View, today: View, gather: Callable[[View], Scene], opened: Sequence[str], filters: Filters
) -> tuple[Scene, Scene]:
    """The scene as it is known today, which fixes the layout; and with it what was opened, or known only then."""
    then = gather(view)
    base = then if today is view or then.is_sample else gather(today)
    if base.is_sample:  # today's newest connections say nothing of an earlier time
        base, today = then, view
    whole = base.copy()
    for id in opened:
        expand(whole, today, id, filters)
    if today is not view:
        _recall(whole, then, view)
        for id in opened:
            if not today.find(id):
                expand(whole, view, id, filters)
    return base, whole


def _recall(whole: Scene, then: Scene, view: View) -> None:
    """Adds what has since been retracted, merged, corrected or crowded out, as far as there is room."""
    view.preload(whole.nodes)
    room = max(len(then.nodes) - sum(view.find(id) is not None for id in whole.nodes), 0) + 6
    # A map has no place for strays, and the sizes of its communities are today's.
    full = 0 if whole.communities else len(whole.nodes) + room
    whole.communities = [Community(community.members, 0) for community in whole.communities]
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


def is_known(view: View, edge: Edge) -> bool:
    """Whether the view knows this edge, with these ends."""
    ends = edge.source.id, edge.target.id
    if not all(view.find(id) and root(view, id).id == id for id in ends):
        return False
    if edge.claim is None:
        return edge.relation not in LINKS or _is_linked(view, edge)
    claim = view.find(edge.claim.id)
    if claim is None or not claim.relation:
        return claim is not None
    then = [root(view, id).id for id in (claim.subject, claim.object) if id and view.find(id)]
    return claim.relation == edge.relation and tuple(then) == ends


def _is_linked(view: View, edge: Edge) -> bool:
    links = links_from(view, edge.source.id, "about" if edge.relation == "about" else "premise")
    return any(record.id == edge.target.id for record in roots(view, [link.target for link in links]))
