"""The map of communities: the largest few, each with its most connected members."""

from collections import defaultdict

import networkx  # type: ignore[import-untyped]

from erstwhile.model.records import Record
from erstwhile.recall.communities import communities
from erstwhile.recall.graph import Edge
from erstwhile.recall.view import View
from erstwhile.web.graphs.scenes import Community, Filters, Scene, Timeless, is_repetition, is_sentence

_WORK = 450
_COMMUNITIES, _MEMBERS, _WITH_SENTENCES, _BRIDGES = 9, 5, 3, 12


def atlas(view: View, filters: Filters) -> Scene:
    graph = Timeless(view, filters, _WORK)
    found = [edge for edge in graph.all_edges(filters.relations) if not is_repetition(edge)]
    edges = _telling([edge for edge in found if graph.passes(edge.source) and graph.passes(edge.target)])
    edges, islands = _largest_parts(edges)
    groups = sorted(communities(edges), key=lambda group: -sum(member.kind != "claim" for member in group))
    neighbours = defaultdict(set)
    for edge in edges:
        neighbours[edge.source.id].add(edge.target.id)
        neighbours[edge.target.id].add(edge.source.id)
    scene, drawn = Scene(is_sample=graph.exhausted), _side_by_side(groups[:_COMMUNITIES], neighbours)
    for group in drawn:
        members = _core(group, neighbours, max(_MEMBERS, 24 // len(drawn)))
        scene.nodes |= members
        scene.communities.append(Community(list(members), len(group)))
    _join(scene, edges)
    total = len(groups) + islands
    notes = (
        (total > len(drawn), f"The {len(drawn)} largest of {total:,} communities."),
        (sum(map(len, drawn)) > len(scene.nodes), "Only the most connected members are drawn."),
        (len(scene.edges) < sum(not scene.lacks(edge) for edge in edges), "Not every tie is shown."),
        (graph.exhausted, f"It covers the newest {_WORK} connections."),
    )
    scene.left_out = " ".join(note for applies, note in notes if applies) or scene.left_out
    return scene


def _telling(edges: list[Edge]) -> list[Edge]:
    """A crowd of sentences would make a community of each name. They count only for names with no other tie."""
    tied = {end.id for edge in edges if not is_sentence(edge) for end in (edge.source, edge.target)}
    return [edge for edge in edges if not (is_sentence(edge) and edge.target.id in tied)]


def _join(scene: Scene, edges: list[Edge]) -> None:
    """One edge is enough to show that two communities are tied."""
    home = {id: number for number, community in enumerate(scene.communities) for id in community.members}
    bridges: dict[frozenset[int], Edge] = {}
    for edge in (edge for edge in edges if not scene.lacks(edge)):
        if len(homes := frozenset((home[edge.source.id], home[edge.target.id]))) == 1:
            scene.add(edge)
        else:
            bridges.setdefault(homes, edge)
    for edge in list(bridges.values())[:_BRIDGES]:
        scene.add(edge)


def _largest_parts(edges: list[Edge]) -> tuple[list[Edge], int]:
    """Only these are searched for communities, which is slow. Each smaller island counts as one."""
    graph = networkx.Graph((edge.source.id, edge.target.id) for edge in edges)
    parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
    kept = set().union(*parts[:_COMMUNITIES])
    return [edge for edge in edges if edge.source.id in kept], len(parts[_COMMUNITIES:])


def _side_by_side(groups: list[list[Record]], neighbours: dict[str, set[str]]) -> list[list[Record]]:
    """After the largest, each is the one with most ties to those before it."""
    ordered, waiting = [], list(groups)
    reached: set[str] = set()
    while waiting:
        group = max(waiting, key=lambda group: sum(member.id in reached for member in group))
        waiting.remove(group)
        ordered.append(group)
        reached.update(*(neighbours[member.id] for member in group))
    return ordered


def _core(group: list[Record], neighbours: dict[str, set[str]], size: int) -> dict[str, Record]:
    """The most connected members that hang together."""
    core = {group[0].id: group[0]}
    while len(core) < size:
        touching = (member for member in group if member.id not in core and neighbours[member.id] & core.keys())
        member = next(touching, None)
        if member is None or (member.kind == "claim" and len(core) >= _WITH_SENTENCES):
            break
        core[member.id] = member
    return core
