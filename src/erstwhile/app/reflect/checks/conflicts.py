"""Checks for claims that may not both hold: one is wrong, or it was true once."""

from collections.abc import Iterator
from itertools import chain
from operator import gt

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, acting, check
from erstwhile.model.records import Record
from erstwhile.model.text.terms import terms
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, labels, merges, similar
from erstwhile.recall.view import View

_MOST_CLAIMS = 500
_HOW = "End one that was true once; retract one that never was."
_ENDINGS = {"end_first": pairs.end(0), "end_second": pairs.end(1)}
_RETRACTIONS = {"retract_first": acting("retract", 0), "retract_second": acting("retract", 1)}


@check(waits=True, **_ENDINGS, **_RETRACTIONS, contradict=pairs.contradict, merge=pairs.merge)
def contradictions(scope: Scope) -> Iterator[Finding]:
    """Find claims that the pair judge takes to be at odds, where nothing in the later one tells of a change."""
    summary = (
        f"They seem to be at odds. {_HOW} If they say the same, merge them. "
        "If you can't tell, `contradict` labels both as disputed."
    )
    for first, second in pairs.judged(scope, "contradictions", "replaces", _differ_in_one_word_either_way):
        if _differ_in_one_word(first, second):
            without = _impossible_endings(scope.view, first, second)
            if pairs.are_events(scope.view, first, second) or second in labels.disputes(scope.view, first):
                without.append("merge")
            yield Finding((first, second), summary, 0.8, without=without)


def _differ_in_one_word_either_way(one: Record, other: Record) -> bool:
    return _differ_in_one_word(one, other) or _differ_in_one_word(other, one)


def _differ_in_one_word(first: Record, second: Record) -> bool:
    """Tell whether the later claim has one new word at most, such as a value or a "not".

    To say also that something has changed takes a second word.
    """
    known = set(terms(first.text))
    new_words = [word for word in second.text.split() if not known.issuperset(terms(word))]
    return len(new_words) <= 1


@check(waits=False, end_first=pairs.end(0), merge=pairs.merge, contradict=pairs.contradict)
def successions(scope: Scope) -> Iterator[Finding]:
    """Find claims that a later one likely outdates, and then close ones on which the pair judge has no opinion."""
    view = scope.view
    summary = "The second was said later, and likely outdates the first. If both hold, dismiss this."
    for first, second in pairs.judged(scope, "successions", "replaces"):
        if not _differ_in_one_word(first, second) and not pairs.are_events(view, first):
            yield Finding((first, second), summary, 0.5)
    summary = "They are alike. The second may outdate the first, or say the same. If both hold, dismiss this."
    for first, second in chain(pairs.judged(scope, "successions", "unsure"), pairs.unjudged(scope, "successions")):
        if not pairs.are_events(view, first):
            yield Finding((first, second), summary, 0.15)
    yield from _across_projects(scope)


def _across_projects(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    relations = pairs.one_at_a_time(view)
    ids = list(scope.among or view.tables.candidates.with_other_values(relations, _MOST_CLAIMS, elsewhere=True))
    view.preload(ids, with_values=True)
    summary = "Another project gave another value later. If the two mean different things by this name, dismiss this."
    for first in merges.roots(view, ids):
        for second in similar.values_elsewhere(view, first, gt):
            if not are_seen_together(first, second):
                yield Finding((first, second), summary, 0.15)


@check(waits=True, **_ENDINGS, **_RETRACTIONS)
def disputes(scope: Scope) -> Iterator[Finding]:
    """Find the pairs of records that are labelled as disputed."""
    view = scope.view
    ids = list(scope.among or _maybe_disputed(view))
    view.preload(ids, with_values=True)
    seen = set()
    for record in merges.roots(view, ids):
        if record.status != "active":
            continue
        for other in labels.disputes(view, record):
            pair = frozenset((record.id, other.id))
            if pair in seen:
                continue
            seen.add(pair)
            by_id = sorted((record, other), key=lambda disputed: disputed.id)
            first, second = pairs.in_order_said(view, *by_id)
            without = _impossible_endings(view, first, second)
            yield Finding((first, second), f"They are in dispute. {_HOW}", 0.9, without=without)


def _maybe_disputed(view: View) -> list[str]:
    table = view.tables.candidates
    return [
        *table.linked("contradicts", _MOST_CLAIMS),
        *table.with_other_values(pairs.one_at_a_time(view), _MOST_CLAIMS),
        *table.linked("replaces", _MOST_CLAIMS),
    ]


def _impossible_endings(view: View, *pair: Record) -> list[str]:
    """Return the verdicts that end a claim, if they don't apply to this pair.

    Only what holds now can end, and the owner is not asked twice to let an agent's claim succeed theirs.
    """
    can_end = pairs.are_current(view, *pair) and not pairs.are_events(view, *pair)
    if can_end and not any(history.challengers(view, record.id) for record in pair):
        return []
    return list(_ENDINGS)
