"""Groups of records that have more to do with each other than with the rest."""

from collections import Counter
from collections.abc import Sequence

from erstwhile.model.records import Record
from erstwhile.recall.graph import Edge


def communities(edges: Sequence[Edge]) -> list[list[Record]]:
    """Largest first, each with its best-connected named records first. The same edges give the same answer."""
    import networkx  # type: ignore[import-untyped]

    records = {end.id: end for edge in edges for end in (edge.source, edge.target)}
    # Louvain iterates over sets, and only those of integers have the same order in every process.
    numbers = {id: number for number, id in enumerate(records)}
    weights = Counter(tuple(sorted((numbers[edge.source.id], numbers[edge.target.id]))) for edge in edges)
    graph = networkx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items())
    members = list(records.values())

    def prominence(number: int) -> tuple[bool, int, str]:
        return members[number].kind == "claim", -graph.degree[number], members[number].title

    found = networkx.community.louvain_communities(graph, seed=0) if edges else []
    groups = [[members[number] for number in sorted(group, key=prominence)] for group in found]
    return sorted(groups, key=lambda group: (-len(group), group[0].title))
