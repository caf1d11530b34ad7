"""Makes a space's erasures again in a copy of it."""

from collections.abc import Callable
from dataclasses import dataclass

from erstwhile.erasing.choosing import Chosen
from erstwhile.erasing.planning import plan
from erstwhile.erasing.secrets import redaction_of
from erstwhile.erasing.wiping import wipe
from erstwhile.model.changes import Author, Operation
from erstwhile.model.records import Mark
from erstwhile.model.tombstones import BLANK, ERASE, ERASED, KEY, MAY_RETURN, OPENING, SECRETS, TOMBSTONE
from erstwhile.recall.space import Space
from erstwhile.recall.ties import TIE
from erstwhile.recall.view import View
from erstwhile.settings import user_name
from erstwhile.store import queries, traces
from erstwhile.store.engine import Connection
from erstwhile.store.erasure import LedgerEraser
from erstwhile.store.ledger import Ledger
from erstwhile.writing.commit import Intent, commit
from erstwhile.writing.draft import Draft

_LATEST = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Erasures:
    """What a space records of all that was ever erased from it."""

    marks: list[Mark]  # one for each erased row
    tombstones: list[Mark]  # with their key
    reasons: list[str]  # the changes that lost theirs
    ties: list[str]  # that were emptied

    @property
    def ids(self) -> list[str]:
        return [mark.name for mark in self.marks if mark.name]


def erasures_in(connection: Connection) -> Erasures:
    """It reads only what every format has."""
    ledger = Ledger(connection)
    return Erasures(
        marks=ledger.rows(Mark, _LATEST, kind=ERASED),
        tombstones=ledger.rows(Mark, _LATEST, kind=[KEY, TOMBSTONE, OPENING]),
        reasons=LedgerEraser(connection).changes_with_reason(BLANK),
        ties=[mark.id for mark in ledger.rows(Mark, _LATEST, kind=TIE) if not mark.value],
    )


def erase_again(copy: Space, later: Connection) -> int:
    """Take from a copy what a later state of the same memory has erased, and return how many things went."""
    erasures = erasures_in(later)

    def choose(view: View) -> Chosen:
        if any(mark.value.get(SECRETS) for mark in erasures.marks):
            return Chosen(redaction=redaction_of(view, {}), keep_copies=True)
        return Chosen(keep_copies=True)

    return repeat(copy, Intent(Author(user_name(), "cli", "owner"), ERASE), erasures, choose)


def repeat(copy: Space, intent: Intent, erasures: Erasures, choose: Callable[[View], Chosen]) -> int:
    """`choose` adds what only the copy holds. Returns how many things went."""

    def wipe_copy(draft: Draft) -> int:
        view = draft.view
        _carry_tombstones(draft, erasures.tombstones)
        chosen = choose(view)
        chosen.add_ids(view, [mark.name for mark in erasures.marks if mark.name and not mark.value.get(MAY_RETURN)])
        returning = [mark.name for mark in erasures.marks if mark.value.get(MAY_RETURN)]
        chosen.add_records(view, returning)
        chosen.reasons.update(erasures.reasons)
        chosen.ties.update(erasures.ties)
        made = plan(view, chosen)
        traces.clear(view.ledger.connection, draft.now)
        queries.clear(view.ledger.connection)
        if made.is_empty:
            return 0
        wipe(draft, made)
        return len(made.touched) or 1

    return commit(copy, intent, wipe_copy).result


def _carry_tombstones(draft: Draft, tombstones: list[Mark]) -> None:
    """They mean nothing in a copy that has a key of its own."""
    held = draft.view.ledger.rows(Mark, draft.view.position, kind=[KEY, TOMBSTONE, OPENING])
    if len({mark.value["key"] for mark in (*held, *tombstones) if mark.kind == KEY}) > 1:
        return
    names = {(mark.kind, mark.name) for mark in held}
    missing = [mark for mark in tombstones if (mark.kind, mark.name) not in names]
    new = [Mark(kind=mark.kind, name=mark.name, value=mark.value, authority="owner") for mark in missing]
    draft.apply([Operation(None, mark) for mark in new])
