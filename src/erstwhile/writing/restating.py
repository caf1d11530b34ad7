"""Changes the period that a record was said to hold for."""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.periods import check_period, spans_of
from erstwhile.model.records import Assertion, Record
from erstwhile.model.writes import Revision
from erstwhile.recall import merges
from erstwhile.recall.standing import in_force
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.saying import period_of


def restate(draft: Draft, record: Record, item: Revision) -> None:
    """The caller sees one period, even where its end was stated later, by `end`."""
    for saying, endings in [(a, _endings(draft.view, a)) for a in _chosen(draft.view, record, item.assertion)]:
        start, end = period_of(item, saying)
        draft.amend(
            saying, replace(saying, valid_from=start, valid_until=saying.valid_until and end if endings else end)
        )
        for ending in (a for a in merges.sayings(draft.view, record.id) if a.id in endings):
            if item.valid_until == "open":
                links = merges.links_to(draft.view, record.id, "replaces")
                draft.remove(ending, *(link for link in links if link.source == ending.successor))
            else:
                until = item.valid_until or ending.valid_until
                check_period(start, until)
                draft.amend(ending, replace(ending, valid_until=until))


def _chosen(view: View, record: Record, id: str) -> list[Assertion]:
    sayings = [a for a in merges.sayings(view, record.id) if a.stance == "says"]
    if not sayings:
        raise Refused(f"Nobody has said {view.label(record)}, so it has no period. Remember it with one.")
    chosen = [a for a in sayings if id in ("", a.id)]
    if len({(a.valid_from, a.valid_until) for a in chosen}) != 1:
        choices = ", ".join(f"{a.id} ({a.valid_from or 'undated'} to {a.valid_until or 'open'})" for a in sayings[-10:])
        raise Refused(f"Say whose period to change. `assertion` is one of: {choices}.")
    return chosen


def _endings(view: View, saying: Assertion) -> list[str]:
    """The ids of the endings that give this saying its end. Those of a later run don't."""
    endings = [a for a in in_force(view, merges.root(view, saying.record).id) if a.stance == "ends"]
    (span,) = spans_of(saying.record, [saying, *endings])
    return [a.id for a in endings if span.ended and a.valid_until == span.end.text]
