"""An entry may name only earlier ones, so what is rested on goes first."""

from collections.abc import Iterator, Mapping, Sequence


def needed_first(needs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """The keys in their own order, but each after those that it needs. A cycle is cut where it closes."""
    entered: set[str] = set()
    pending = [(key, False) for key in reversed(list(needs))]
    while pending:
        key, is_ready = pending.pop()
        if is_ready:
            yield key
        elif key in needs and key not in entered:
            entered.add(key)
            pending += [(key, True), *((other, False) for other in needs[key])]
