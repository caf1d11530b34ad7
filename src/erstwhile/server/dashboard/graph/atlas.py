"""The map of communities: the largest few, each with its most connected members."""

from collections import defaultdict

import networkx  # type: ignore[import-untyped]

from erstwhile.model.records import Record
from erstwhile.recall.explore.graph import Edge, communities
from erstwhile.recall.view import View
from erstwhile.server.dashboard.graph.scene import Community, Filters, Scene, Timeless, is_repetition, is_sentence

_WORK = 450
_COMMUNITIES = 9
_MEMBERS = 5
_WITH_SENTENCES = 3  # a community is filled up with claims only to this size
_BRIDGES = 12


def atlas(view: View, filters: Filters) -> Scene:
    """Return the scene of the map."""
    graph = Timeless(view, filters, _WORK)
    found = [edge for edge in graph.all_edges(filters.relations) if not is_repetition(edge)]
    edges = _without_sentences([edge for edge in found if graph.passes(edge.source) and graph.passes(edge.target)])
    edges, islands = _largest_parts(edges)
    groups = sorted(communities(edges), key=lambda group: -sum(member.kind != "claim" for member in group))
    neighbours = defaultdict(set)
    for edge in edges:
        neighbours[edge.source.id].add(edge.target.id)
        neighbours[edge.target.id].add(edge.source.id)
    scene = Scene(is_sample=graph.exhausted)
    drawn = _side_by_side(groups[:_COMMUNITIES], neighbours)
    for group in drawn:
        members = _core(group, neighbours, max(_MEMBERS, 24 // len(drawn)))
        scene.nodes |= members
        scene.communities.append(Community(list(members), len(group)))
    _join(scene, edges)
    total = len(groups) + islands
    notes = []
    if total > len(drawn):
        notes.append(f"The {len(drawn)} largest of {total:,} communities.")
    if sum(map(len, drawn)) > len(scene.nodes):
        notes.append("Only the most connected members are drawn.")
    if len(scene.edges) < sum(not scene.lacks(edge) for edge in edges):
        notes.append("Not every tie is shown.")
    if graph.exhausted:
        notes.append(f"It covers the newest {_WORK} connections.")
    if notes:
        scene.left_out = " ".join(notes)
    return scene


def _without_sentences(edges: list[Edge]) -> list[Edge]:
    """Drop the edges of sentences, except to names with no other tie. A crowd would make a community of each name."""
    tied = {end.id for edge in edges if not is_sentence(edge) for end in (edge.source, edge.target)}
    return [edge for edge in edges if not (is_sentence(edge) and edge.target.id in tied)]


def _join(scene: Scene, edges: list[Edge]) -> None:
    """Add the edges among the drawn members. One is enough to show that two communities are tied."""
    home = {id: number for number, community in enumerate(scene.communities) for id in community.members}
    bridges: dict[frozenset[int], Edge] = {}
    for edge in edges:
        if scene.lacks(edge):
            continue
        homes = frozenset((home[edge.source.id], home[edge.target.id]))
        if len(homes) == 1:
            scene.add(edge)
        else:
            bridges.setdefault(homes, edge)
    for edge in list(bridges.values())[:_BRIDGES]:
        scene.add(edge)


def _largest_parts(edges: list[Edge]) -> tuple[list[Edge], int]:
    """Return the edges of the largest connected parts, and the number of smaller islands.

    Only those parts are searched for communities, which is slow. Each island counts as one.
    """
    graph = networkx.Graph((edge.source.id, edge.target.id) for edge in edges)
    parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
    kept = set().union(*parts[:_COMMUNITIES])
    return [edge for edge in edges if edge.source.id in kept], len(parts[_COMMUNITIES:])


def _side_by_side(groups: list[list[Record]], neighbours: dict[str, set[str]]) -> list[list[Record]]:
    """Order the groups: after the largest, each is the one with most ties to those before it."""
    ordered = []
    waiting = list(groups)
    reached: set[str] = set()
    while waiting:
        group = max(waiting, key=lambda group: sum(member.id in reached for member in group))
        waiting.remove(group)
        ordered.append(group)
        reached.update(*(neighbours[member.id] for member in group))
    return ordered


def _core(group: list[Record], neighbours: dict[str, set[str]], size: int) -> dict[str, Record]:
    """Return the most connected members that hang together."""
    core = {group[0].id: group[0]}
    while len(core) < size:
        touching = (member for member in group if member.id not in core and neighbours[member.id] & core.keys())
        member = next(touching, None)
        if member is None or (member.kind == "claim" and len(core) >= _WITH_SENTENCES):
            break
        core[member.id] = member
    return core
