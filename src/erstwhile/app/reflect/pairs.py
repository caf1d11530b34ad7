"""The pairs of claims that nobody has decided on, and the remedies that the checks on pairs share."""

from collections.abc import Callable, Iterator, Sequence

from erstwhile.app.reflect.findings import Finding, Remedy, Scope, revision
from erstwhile.model.judgements import JudgementLabel
from erstwhile.model.records import GLOBAL, PERSONAL, Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.state import history, merges, verdicts
from erstwhile.recall.state.pairs import is_confirmed_since, label_of, last_said, may_compete, preload_pairs, rests_on
from erstwhile.recall.state.status import periods_of, value_of
from erstwhile.recall.state.trust import is_owners
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.store.similar import LOOSE

_CLOSE = 0.6
_MOST_JUDGED_PAIRS = 3_000
_MOST_CLOSE_PAIRS = 3_000
_MOST_LOOSE_PAIRS = 1_000
_READ_AT_ONCE = 50

Pair = tuple[Record, Record]  # the one said earlier comes first
PairTest = Callable[[Record, Record], bool]


def judged(scope: Scope, check: str, label: JudgementLabel, admits: PairTest | None = None) -> Iterator[Pair]:
    """Yield the undecided pairs of claims whose judgement has this label.

    `admits` gets the two claims in any order, and spares reading more about a pair that the check would pass over.
    """
    view = scope.view
    table = view.tables.candidates
    if scope.among:
        ids = table.judged_pairs_among([label], scope.among)
    else:
        ids = table.judged_pairs([label], _MOST_JUDGED_PAIRS)
    for first, second in _undecided(view, check, ids, admits):
        if label_of(view, first, second) == label and _may_be_one_matter(view, first, second, label):
            yield first, second


def unjudged(scope: Scope, check: str) -> Iterator[Pair]:
    """Yield each claim with the closest one before it, where the pair judge has not read the two."""
    view = scope.view
    table = view.tables.candidates
    if scope.among:
        similar = table.similar_pairs_among(scope.among)
    else:
        similar = table.similar_pairs(_CLOSE, float("inf"), _MOST_CLOSE_PAIRS)
        similar += table.similar_pairs(0, _CLOSE, _MOST_LOOSE_PAIRS)
    waiting = [pair for pair in similar if pair.closeness > LOOSE and not pair.is_judged]
    closest = {pair.second: pair for pair in sorted(waiting, key=lambda pair: pair.closeness)}
    ids = [(pair.first, pair.second) for pair in waiting if closest[pair.second] is pair]
    for first, second in _undecided(view, check, ids):
        if not label_of(view, first, second) and _may_be_one_matter(view, first, second, "unsure"):
            yield first, second


def _undecided(
    view: View, check: str, ids: Sequence[tuple[str, str]], admits: PairTest | None = None
) -> Iterator[Pair]:
    """Yield those of these pairs that nobody has decided on, each once."""
    distinct = list({frozenset(pair): pair for pair in ids}.values())
    for start in range(0, len(distinct), _READ_AT_ONCE):
        batch = distinct[start : start + _READ_AT_ONCE]
        possible = _possible(view, batch, admits)
        members = [claim.id for pair in possible for claim in pair]
        view.preload(members, with_values=True)
        preload_pairs(view, members)
        for first, second in possible:
            if are_undecided(view, first, second) and not _is_dismissed_elsewhere(view, check, first, second):
                yield in_order_said(view, first, second)


def _possible(view: View, ids: Sequence[tuple[str, str]], admits: PairTest | None) -> list[Pair]:
    """Return the pairs that their claims' own rows don't rule out. Most are, and their histories are slow to read."""
    claims = view.find_all(id for pair in ids for id in pair)
    found = [(claims[one], claims[other]) for one, other in ids if one in claims and other in claims]
    view.find_all(claim.subject for pair in found if pair[0].subject and pair[1].subject for claim in pair)
    return [pair for pair in found if not _are_plainly_apart(view, *pair) and (admits is None or admits(*pair))]


def _are_plainly_apart(view: View, first: Record, second: Record) -> bool:
    """Tell whether two claims' types, dates or subjects show them to be two matters, which their wording can't."""
    if first.type == second.type == "event" and first.fields.get("date") != second.fields.get("date"):
        return True
    if (first.type == "question") != (second.type == "question"):
        return True
    if not (first.subject and second.subject):
        return False
    return merges.root(view, first.subject).id != merges.root(view, second.subject).id


def _is_dismissed_elsewhere(view: View, check: str, first: Record, second: Record) -> bool:
    """Tell whether a verdict under another check says that both hold. The check's own stays listed, to be reopened."""
    if not verdicts.both_hold(view, first.id, second.id):
        return False
    return verdicts.verdict_on(view, check, [first.id, second.id], "") is None


def are_undecided(view: View, first: Record, second: Record) -> bool:
    """Tell whether two records both hold in one place, and nothing says yet how they relate."""
    return (
        first.status == second.status == "active"
        and first.world == second.world
        and are_seen_together(first, second)
        and are_current(view, first, second)
        and not history.related(view, first.id, second.id)
        and not rests_on(view, first, second)
        and not rests_on(view, second, first)
    )


def are_current(view: View, *records: Record) -> bool:
    return all(periods_of(view, record.id).status == "current" for record in records)


def are_events(view: View, *records: Record) -> bool:
    """Tell whether each record is an event, or has absorbed one."""
    return all(any(member.type == "event" for member in merges.group(view, record.id)) for record in records)


def in_order_said(view: View, first: Record, second: Record) -> tuple[Record, Record]:
    if last_said(view, first.id) <= last_said(view, second.id):
        return first, second
    return second, first


def one_at_a_time(view: View) -> list[str]:
    """Return the relations of which a subject has one value at a time."""
    known = vocabulary(view)
    return [name for name in known.relations if known.one_at_a_time(name)]


def survivor_first(view: View, records: Sequence[Record]) -> list[Record]:
    """Order records for a merge. The first survives, unless another applies more widely or is the owner's."""

    def rank(record: Record) -> tuple[bool, bool, bool]:
        return record.project != GLOBAL, record.project != PERSONAL, not is_owners(view, record.id)

    return sorted(records, key=rank)


def merge(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Merge a finding's subjects."""
    kept, absorbed = survivor_first(view, finding.subjects)
    # An earlier verdict of the same call may have merged either of them.
    kept = merges.root(view, kept.id)
    absorbed = merges.root(view, absorbed.id)
    if kept.id == absorbed.id:
        return []
    return [revision(kept.id, "merge", others=[absorbed.citation])]


def contradict(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Mark a finding's two subjects as disputed."""
    first, second = finding.subjects
    return [revision(second.id, "contradict", others=[first.citation])]


def end(place: int) -> Remedy:
    """Return the remedy that ends the subject in that place, and lets the other succeed it."""

    def remedy(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
        ended = finding.subjects[place]
        successor = finding.subjects[1 - place]
        return [revision(ended.id, "end", others=[successor.citation])]

    return remedy


def _may_be_one_matter(view: View, first: Record, second: Record, label: JudgementLabel) -> bool:
    """Tell whether two claims' histories and values let them be about one matter."""
    if label != "same" and (is_confirmed_since(view, first, second) or not may_compete(view, first, second)):
        return False
    if not (first.subject and second.subject):
        return True
    if label == "same" and value_of(view, first.id) != value_of(view, second.id):
        return False
    if not {first.relation, second.relation} <= vocabulary(view).relations.keys():
        return True
    # The vocabulary says how a declared relation's values relate. Two relations compete only for one object.
    return first.relation != second.relation and value_of(view, first.id) == value_of(view, second.id)
