"""Which changes have been undone. Nothing stores that: it follows from the versions of the rows that they wrote.

An undo returns a row to an earlier version, and so to the changes that had led to that one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from erstwhile.model.records import Change, Record, Row
from erstwhile.recall.view import View, per_view
from erstwhile.store.queries.changes import Version

_UNDO = "undo"
_ROWS_ASKED = 5  # of each table. A change is undone as a whole, so a few of its rows speak for it
_CHANGES_ASKED = 12  # of a batch


@dataclass(frozen=True, slots=True)
class _State:
    """A row from one position on."""

    position: int
    row: Row | None
    is_undo: bool
    led_here: tuple[int, ...]  # the positions of the changes that are in effect on it


def undone_by(view: View, change: Change) -> Change | None:
    """Return the change that undid this one, unless that was undone in turn."""
    if _last_undo(view) <= change.position:
        return None
    for versions in view.tables.changes.histories(change.position, _ROWS_ASKED):
        states = _states(view, versions)
        standing = [place for place, state in enumerate(states) if change.position in state.led_here]
        if standing and standing[-1] + 1 < len(states):
            return view.ledger.change(position=states[standing[-1] + 1].position)
    return None


def batch_undone_by(view: View, batch: str) -> Change | None:
    """Return the last undo of a batch of which nothing stands. Changes from all through a long one speak for it."""
    changes = view.ledger.changes(batch=batch, upto=view.position)
    stride = len(changes) // _CHANGES_ASKED + 1
    undos = []
    for change in [*changes[::stride], *changes[-1:]]:
        undo = undone_by(view, change)
        if undo:
            undos.append(undo)
        elif view.ledger.operations(change.position, limit=1):
            return None
    return max(undos, key=lambda undo: undo.position, default=None)


def last_shaped_at(view: View, row: Row) -> int:
    """Return the position of the last change that is in effect on a row and is no undo, or 0.

    `view` may be that of an undo which is still being planned.
    """
    states = _states(view, view.tables.changes.history(row))
    undos = {state.position for state in states if state.is_undo}
    return max(set(states[-1].led_here) - undos, default=0)


@per_view
def _last_undo(view: View) -> int:
    """Return the position of the last change that may have undone another. A `revise` has several actions."""
    last = view.ledger.changes(upto=view.position, limit=1, verb=[_UNDO, "revise"])
    return last[0].position if last else 0


def _states(view: View, versions: Sequence[Version]) -> list[_State]:
    """Return what a row has been up to the view's position, beginning with its absence."""
    rows = {position: row for position, row in _steps(versions) if position <= view.position}
    verbs = {change.position: change.verb for change in view.ledger.changes(position=list(rows))}
    states = [_State(0, None, False, ())]
    for position, row in rows.items():
        is_taken_back = isinstance(row, Record) and row.status == "undone"
        is_undo = is_taken_back or verbs.get(position, _UNDO) == _UNDO
        standing = None if is_taken_back else row
        origin = states[-1]
        if is_undo:
            origin = next((state for state in reversed(states) if state.row == standing), origin)
        states.append(_State(position, standing, is_undo, (*origin.led_here, position)))
    return states


def _steps(versions: Sequence[Version]) -> Iterator[tuple[int, Row | None]]:
    """Yield each position at which a row was written or removed. Of two at one position, the later counts."""
    for row, until in versions:
        yield row.since, row
        if until is not None:
            yield until, None
