"""Reads together the rows that the status, history and labels of many records rest on.

It only saves statements: whatever it misses, a view reads when it is asked for.
"""

from collections.abc import Iterable

from erstwhile.model.records import Record
from erstwhile.recall.cache import PRELOADED_LINKS
from erstwhile.recall.view import View

_MOST_ROUNDS = 4
# An entity may be `about` thousands of things, and no status depends on them.
_NOT_FOLLOWED = "about"


def preload_state(view: View, ids: Iterable[str]) -> None:
    """Read records and their relations' other values, then what those are linked to or cite, a few steps far."""
    for _ in range(_MOST_ROUNDS):
        records = view.preload(ids, with_values=True)
        if not records:
            return
        ids = [*_linked(view, records), *_cited(view, records)]


def _linked(view: View, records: list[Record]) -> list[str]:
    ids = []
    for record in records:
        ids += [assertion.successor for assertion in view.assertions(record.id) if assertion.successor]
        ids += [link.target for link in view.links_from(record.id) if link.kind != _NOT_FOLLOWED]
        ids += [link.source for kind in PRELOADED_LINKS for link in view.links_to(record.id, kind)]
    return ids


def _cited(view: View, records: list[Record]) -> list[str]:
    """Read the passages that these records cite, and return the ids of the records that hold them."""
    assertions = [assertion for record in records for assertion in view.assertions(record.id)]
    passages = view.read_passages(assertion.passage for assertion in assertions if assertion.passage)
    return [passage.record for passage in passages]
