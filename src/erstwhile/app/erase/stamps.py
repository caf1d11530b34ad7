"""Erases from the stamps of rows that stay: a branch's name, and the digests of names that a row no longer holds."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from erstwhile.app.erase.matching import Needle, strings
from erstwhile.model.code.narrowing import narrowed
from erstwhile.model.records import Assertion, Passage, Proposal, Record
from erstwhile.model.steps import checked_text
from erstwhile.recall.view import View

Stamped = TypeVar("Stamped", bound=Record | Passage | Assertion | Proposal)

_STAMPED_ROWS = (Record, Passage, Assertion)


@dataclass(frozen=True, slots=True)
class Branches:
    """The names of branches that hold an erased text, and the ids of the rows that were said on them."""

    names: frozenset[str] = frozenset()
    rows: frozenset[str] = frozenset()


def branches_holding(view: View, needle: Needle) -> Branches:
    eraser = view.tables.eraser
    known = {*eraser.branches(), *(proposal.code.state.branch for proposal in eraser.proposals())}
    if not needle.is_in(*known):
        return Branches()
    by_name: dict[str, set[str]] = {}
    for rows in (eraser.every(Record), eraser.every(Passage), eraser.every(Assertion), eraser.proposals()):
        for row in rows:
            if row.code.state.branch:
                by_name.setdefault(row.code.state.branch, set()).add(row.id)
    names = frozenset(name for name in by_name if needle.is_in(name))
    return Branches(names, frozenset(id for name in names for id in by_name[name]))


def forget_branches(view: View, branches: Branches) -> None:
    """Take these names out of every stamp. Its commit stays, so what was said there is still anchored."""
    if not branches.names:
        return
    eraser = view.tables.eraser
    for row in _STAMPED_ROWS:
        eraser.rewrite(row, sorted(branches.rows), partial(_without_branches, branches.names))
    for proposal in [proposal for proposal in eraser.proposals() if proposal.id in branches.rows]:
        view.tables.proposals.update(_without_branches(branches.names, proposal))


def _without_branches(names: frozenset[str], row: Stamped) -> Stamped:
    if row.code.state.branch not in names:
        return row
    return replace(row, code=replace(row.code, state=replace(row.code.state, branch="")))


def forget_names_of_code(view: View, ids: set[str]) -> None:
    """Narrow the stamps of rows that have just lost some text, and of their assertions, to the text that is left."""
    eraser = view.tables.eraser
    wanted = sorted(ids)
    texts: dict[str, list[str]] = {}
    assertions = [
        *view.ledger.versions(Assertion, view.position, id=wanted),
        *view.ledger.versions(Assertion, view.position, record=wanted),
    ]
    owners = sorted({assertion.record for assertion in assertions})
    for record in view.ledger.versions(Record, view.position, id=owners):
        texts.setdefault(record.id, []).append(record.text)
    siblings = view.ledger.versions(Assertion, view.position, record=owners)
    for assertion in siblings:
        texts.setdefault(assertion.record, []).extend([assertion.path, assertion.quote])
    eraser.rewrite(Assertion, [row.id for row in siblings], lambda row: _narrowed(row, texts[row.record]))
    eraser.rewrite(Record, owners, lambda row: _narrowed(row, texts[row.id]))
    eraser.rewrite(Passage, wanted, lambda row: _narrowed(row, [checked_text(row.text, row.step, row.outcome)]))
    for proposal in [proposal for proposal in eraser.proposals() if proposal.id in ids]:
        view.tables.proposals.update(_narrowed(proposal, list(strings(proposal.steps))))


def _narrowed(row: Stamped, texts: list[str]) -> Stamped:
    return replace(row, code=replace(row.code, state=narrowed(row.code.state, *texts)))
