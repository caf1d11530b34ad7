"""A record's labels and its strength.

Both are derived on every read, so they can't drift from what they describe, and nothing rewrites them as time passes.
"""

from itertools import combinations

from erstwhile.model.code.labels import code_labels
from erstwhile.model.records import Link, Record
from erstwhile.model.time.dates import DAY, Moment
from erstwhile.model.time.periods import NEVER, never_together, said
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.recall.state.status import family_of, periods_of, value_of
from erstwhile.recall.state.trust import faults_below, is_unreviewed, is_untrusted, pending
from erstwhile.recall.state.updates import LIKELY_OUTDATED, update_of
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view

BASE_STRENGTH = 0.7  # the strength of what was said once, just now
_CONFIRMATION = 0.15
_DOUBT = 0.3
_WEAKEST = 0.05


def labels(view: View, record: Record, moment: Moment | None = None) -> list[str]:
    """Return the warnings that a reader of this record should see, for now or for a moment."""
    if record.status != "active":
        return ["untrusted"] if is_untrusted(view, record) else []
    found = {
        LIKELY_OUTDATED: update_of(view, record, moment),
        "disputed": disputes(view, record),
        "stale": changed_premises(view, record.id),
        "unsound": clashing_premises(view, record.id),
        "undated": _is_undated(view, record, moment),
        "unreviewed": is_unreviewed(record),
        "pending": record.id in pending(view),
        "untrusted": is_untrusted(view, record),
    }
    return [*code_labels(code_changes(view, record)), *(label for label, holds in found.items() if holds)]


def disputes(view: View, record: Record) -> list[Record]:
    """Return the records that are at odds with this one.

    A contradiction is settled once one side is retracted or archived, or has ended while the other goes on.
    """
    own = periods_of(view, record.id)
    found = [view.record(rival) for rival in own.rivals]
    # An agent's claim that the owner has not let succeed theirs, and is no longer being asked about.
    if own.challenger and record.id not in pending(view):
        found += history.challengers(view, record.id)
    found += overruled_by(view, record.id)
    for other in merges.partners(view, record.id, "contradicts"):
        theirs = periods_of(view, other.id)
        if (own.status == "past") == (theirs.status == "past") and not never_together(own.spans, theirs.spans):
            found.append(other)
    return list({other.id: other for other in found if other.status == "active"}.values())


def awaited(view: View, id: str) -> list[Record]:
    """Return what will stand in the place of the owner's record, if they accept the proposal that waits."""
    found = history.challengers(view, id)
    return found if found and id in pending(view) else []


def overruled_by(view: View, id: str) -> list[Record]:
    """Return the owner's records that this one would succeed, where no proposal asks for that."""
    return [owners for owners in history.challenged(view, id) if owners.id not in pending(view)]


@per_view
def changed_premises(view: View, id: str) -> list[Record]:
    """Return the premises, however far down, that are no longer what the inference was drawn from."""
    return [view.record(premise) for premise in dict.fromkeys(faults_below(view, id, _own_premises))]


@per_view
def _own_premises(view: View, id: str) -> tuple[list[str], list[str]]:
    """Return a record's direct premises that have changed, and then the others."""
    changed = []
    unchanged = []
    for link in merges.links_from(view, id, "premise"):
        if _has_changed(view, link):
            changed.append(link.target)
        else:
            unchanged.append(link.target)
    return changed, unchanged


def _has_changed(view: View, link: Link) -> bool:
    """Tell whether a premise was reworded, withdrawn or ended after the link to it was made."""
    premise = view.record(link.target)
    survivor = merges.root(view, link.target)
    if survivor.status != "active":
        return True
    if premise.rev != link.target_rev:
        # An undone correction is a new revision with the old wording.
        versions = view.ledger.versions(Record, view.position, id=premise.id, rev=link.target_rev)
        if not versions or versions[-1].wording != premise.wording:
            return True
    if periods_of(view, survivor.id).status != "past":
        return False
    # One may well reason from what was already over.
    position = link.since
    if link.at < view.now:
        position = min(view.ledger.position_at(link.at), position)
    then = view.at(position, link.at)
    return then.find(premise.id) is None or periods_of(then, premise.id).status != "past"


@per_view
def clashing_premises(view: View, id: str) -> list[Record]:
    """Return two premises that provably never held together, or nothing."""
    premises = merges.roots(view, [link.target for link in merges.links_from(view, id, "premise")])
    unretracted = [premise for premise in premises if premise.status != "retracted"]
    for first, second in combinations(unretracted, 2):
        if _exclusive(view, first.id, second.id):
            return [first, second]
    return []


def _exclusive(view: View, one: str, other: str) -> bool:
    """Tell whether two claims can't both have held at any one time."""
    family = family_of(view, one)
    if family and family == family_of(view, other) and value_of(view, one) != value_of(view, other):
        return other not in periods_of(view, one).rivals
    return never_together(periods_of(view, one).spans, periods_of(view, other).spans)


def _is_undated(view: View, record: Record, moment: Moment | None) -> bool:
    """Tell whether nobody can know if a claim holds now, or held at a moment."""
    if record.kind != "claim":
        return False
    own = periods_of(view, record.id)
    if moment:
        return own.holds(moment) == "undated"
    # It ends with something that has no date, so nobody can tell whether it has ended yet.
    lead = own.lead()
    return lead is not None and lead.end.text != "" and lead.end.latest == NEVER


def strength(view: View, record: Record) -> float:
    """Return how firmly a record is held, from 0 to 1: by how often it was said or doubted, and how long ago."""
    base = BASE_STRENGTH
    confirmed = None
    for assertion in sorted(merges.assertions_of(view, record.id), key=said):
        if assertion.stance == "doubts":
            base = max(base - _DOUBT, _WEAKEST)  # a doubt must not make it look fresh, so the clock runs on
        elif assertion.stance != "ends":
            if confirmed is not None:
                base = min(base + _CONFIRMATION, 1.0)
            confirmed = assertion.said_at
    half_life = None if record.pinned else vocabulary(view).half_life(record)
    if not half_life:
        return base
    last_said = record.at if confirmed is None else confirmed
    age = max(view.now - last_said, 0) / DAY
    return float(base * 0.5 ** (age / half_life))
