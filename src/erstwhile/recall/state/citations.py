"""From a passage back to the claims that cite it or were made in its turn, whose fate it shares."""

import re
from collections import defaultdict

from erstwhile.model.records import Mark, Passage, Record
from erstwhile.model.text.casing import cased_words
from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.recall.state.merges import group, roots
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.trust import ASSISTANTS, MACHINERY
from erstwhile.recall.view import View, per_position, per_view

TIE = "tie"
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|nobody|none|without)\b|n['’]t\b", re.IGNORECASE)


def claims_citing(view: View, passage: Passage) -> list[Record]:
    """Return the claims that have the passage as evidence, without the archived ones."""
    return [claim for claim in _claims(view, passage, _citing(view, passage)) if claim.status != "archived"]


def claims_from(view: View, passage: Passage) -> list[Record]:
    """Return the claims that cite the passage, and those that were made in its turn."""
    view.preload(_read_ties(view, [passage.id]))
    return _claims(view, passage, [*_citing(view, passage), *_tied(view).get(passage.id, ())])


def ids_from(view: View, passages: list[str]) -> list[str]:
    """Return the ids of the records that cite these passages or were made in their turns, all read together."""
    view.preload_citing(passages)
    _read_ties(view, passages)
    tied = _tied(view)
    ids = [assertion.record for id in passages for assertion in view.citing(id)]
    return [*ids, *(record for id in passages for record in tied.get(id, ()))]


def outdating(view: View, passage: Passage) -> list[Record]:
    """Return the claims from a passage that have ended, been retracted, or been corrected away from it."""
    return [claim for claim in claims_from(view, passage) if _is_over(view, claim) or _corrects(view, claim, passage)]


def _citing(view: View, passage: Passage) -> list[str]:
    return [assertion.record for assertion in view.citing(passage.id) if assertion.stance in ("says", "confirms")]


def _claims(view: View, passage: Passage, ids: list[str]) -> list[Record]:
    """Return the claims of the passage's own world: what a novel makes of a passage says nothing about it."""
    world = view.record(passage.record).world
    return [claim for claim in roots(view, ids) if claim.kind == "claim" and claim.world == world]


def _is_over(view: View, claim: Record) -> bool:
    return claim.status == "retracted" or periods_of(view, claim.id).status == "past"


def _corrects(view: View, claim: Record, passage: Passage) -> bool:
    """Tell whether the passage has what a correction took out. Mending a misreading of it leaves it current."""
    for member in group(view, claim.id):
        for earlier in _earlier_versions(view, member.id):
            said = _words(passage.text)
            old = _claim_words(view, earlier)
            new = _claim_words(view, member)
            has_the_new = bool(new - old) and new - old <= said
            if (old - new) & said and not has_the_new:
                return True
            if old & said and _is_negated(passage.text) == _is_negated(earlier.text) != _is_negated(member.text):
                return True
    return False


def _is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


@per_view
def _earlier_versions(view: View, id: str) -> list[Record]:
    revision = view.record(id).rev
    if revision <= 1:
        return []
    return [version for version in view.ledger.versions(Record, view.position, id=id) if version.rev < revision]


def _claim_words(view: View, claim: Record) -> set[str]:
    names = [end.title for end in roots(view, [claim.object])]
    return _words(" ".join([claim.text, claim.value, *names]))


def _words(text: str) -> set[str]:
    return {term for term in terms(text) if not is_stop_term(term)} | set(cased_words(text))


def _read_ties(view: View, passages: list[str]) -> list[str]:
    """Note which records were made in the turns of those passages that are new, and return their ids."""
    tied = _tied(view)
    unread = [id for id in passages if id not in tied]
    if not (unread and _ties(view)):
        return []
    turns = view.tables.ties.turns_of(view.position, unread, sorted(ASSISTANTS | MACHINERY))
    made = {id: _ties(view).get(turns.get(id, ""), []) for id in unread}
    changes = sorted({change for some in made.values() for change in some})
    said = view.tables.ties.said_in(view.position, changes) if changes else []
    for id in unread:
        tied[id] = [record for change, record in said if change in made[id]]
    return [record for _, record in said]


@per_view
def _tied(view: View) -> dict[str, list[str]]:
    """Return the records that were made in the turn of each passage that `_read_ties` has seen."""
    return {}


@per_view
@per_position
def _ties(view: View) -> dict[str, list[str]]:
    """Return the ids of the changes and proposals that were made in each turn."""
    made = defaultdict(list)
    for mark in view.ledger.rows(Mark, view.position, kind=TIE):
        if "turn" in mark.value:
            made[mark.value["turn"]].append(mark.name)
    return dict(made)
