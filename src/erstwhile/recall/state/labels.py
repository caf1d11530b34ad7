"""Labels are derived on every read, so they can't drift from what they describe.

Strength is computed on read, from what was said and how long ago. Nothing rewrites it as time passes.

How many independent voices stand behind a claim, with the working shown.
"""

from collections.abc import Iterator
from itertools import combinations
from urllib.parse import urlsplit

from erstwhile.model.identity import name_key
from erstwhile.model.records import REAL, Assertion, Link, Record
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.time.dates import DAY, Moment
from erstwhile.model.time.periods import NEVER, never_together, said
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.status import family_of, standing, value_of
from erstwhile.recall.state.trust import faults_below, is_unreviewed, is_untrusted, pending
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view


def labels(view: View, record: Record, moment: Moment | None = None) -> list[str]:
    if record.status != "active":
        return ["untrusted"] * is_untrusted(view, record)
    found = {
        "disputed": disputes(view, record),
        "stale": changed_premises(view, record.id),
        "unsound": clashing_premises(view, record.id),
        "undated": _is_undated(view, record, moment),
        "unreviewed": is_unreviewed(record),
        "pending": record.id in pending(view),
        "untrusted": is_untrusted(view, record),
    }
    return [label for label, holds in found.items() if holds]


def disputes(view: View, record: Record) -> list[Record]:
    """A contradiction is settled once one side is retracted or archived, or has ended while the other goes on."""
    own = standing(view, record.id)
    found = [view.record(rival) for rival in own.rivals]
    # An agent's claim that the owner has not let succeed theirs, and is no longer being asked about.
    if own.challenger and record.id not in pending(view):
        found += history.challengers(view, record.id)
    found += overruled_by(view, record.id)
    for other in merges.partners(view, record.id, "contradicts"):
        theirs = standing(view, other.id)
        if (own.status == "past") == (theirs.status == "past") and not never_together(own.spans, theirs.spans):
            found.append(other)
    return list({other.id: other for other in found if other.status == "active"}.values())


def awaited(view: View, id: str) -> list[Record]:
    """What will stand in the place of the owner's record, if they accept the proposal that waits."""
    found = history.challengers(view, id)
    return found if found and id in pending(view) else []


def overruled_by(view: View, id: str) -> list[Record]:
    """The owner's records that it would succeed, where no proposal asks for that."""
    return [owners for owners in history.challenged(view, id) if owners.id not in pending(view)]


@per_view
def changed_premises(view: View, id: str) -> list[Record]:
    """The premises, however far down, that are no longer what the inference was drawn from."""
    return [view.record(premise) for premise in dict.fromkeys(faults_below(view, id, _own_premises))]


@per_view
def _own_premises(view: View, id: str) -> tuple[list[str], list[str]]:
    """Those that have changed, and the others."""
    links = [(link.target, _has_changed(view, link)) for link in merges.links_from(view, id, "premise")]
    return [id for id, has_changed in links if has_changed], [id for id, has_changed in links if not has_changed]


def _has_changed(view: View, link: Link) -> bool:
    premise, survivor = view.record(link.target), merges.root(view, link.target)
    if survivor.status != "active":
        return True
    if premise.rev != link.target_rev:
        # An undone correction is a new revision with the old wording.
        versions = view.ledger.versions(Record, view.position, id=premise.id, rev=link.target_rev)
        if not versions or versions[-1].wording != premise.wording:
            return True
    if standing(view, survivor.id).status != "past":
        return False
    # One may well reason from what was already over.
    then = view.at(min(view.ledger.position_at(link.at), link.since) if link.at < view.now else link.since, link.at)
    return then.find(premise.id) is None or standing(then, premise.id).status != "past"


@per_view
def clashing_premises(view: View, id: str) -> list[Record]:
    """Two premises that provably never held together."""
    premises = merges.roots(view, [link.target for link in merges.links_from(view, id, "premise")])
    standing_premises = [premise for premise in premises if premise.status != "retracted"]
    return next(([a, b] for a, b in combinations(standing_premises, 2) if _exclusive(view, a.id, b.id)), [])


def _exclusive(view: View, one: str, other: str) -> bool:
    family = family_of(view, one)
    if family and family == family_of(view, other) and value_of(view, one) != value_of(view, other):
        return other not in standing(view, one).rivals
    return never_together(standing(view, one).spans, standing(view, other).spans)


def _is_undated(view: View, record: Record, moment: Moment | None) -> bool:
    if record.kind != "claim":
        return False
    own = standing(view, record.id)
    if moment:
        return own.holds(moment) == "undated"
    # It ends with something that has no date, so nobody can tell whether it has ended yet.
    lead = own.lead()
    return lead is not None and lead.end.text != "" and lead.end.latest == NEVER


BASE = 0.7
_CONFIRMED, _DOUBTED, _FLOOR = 0.15, 0.3, 0.05


def strength(view: View, record: Record) -> float:
    base, confirmed = BASE, None
    for assertion in sorted(merges.sayings(view, record.id), key=said):
        if assertion.stance == "doubts":
            base = max(base - _DOUBTED, _FLOOR)  # a doubt must not make it look fresh, so the clock runs on
        elif assertion.stance != "ends":
            base = base if confirmed is None else min(base + _CONFIRMED, 1.0)
            confirmed = assertion.said_at
    half_life = None if record.pinned else vocabulary(view).half_life(record)
    if not half_life:
        return base
    age = max(view.now - (record.at if confirmed is None else confirmed), 0) / DAY
    return float(base * 0.5 ** (age / half_life))


_SHOWN = 25


def corroboration(view: View, record: Record) -> Reply:
    """Counts distinct publishers, else sources. A saying without evidence is reported, but counts for nothing."""
    voices: dict[str, Reply] = {}
    unsourced = 0
    for via, assertion in _support(view, record):
        if not (voice := _voice(view, assertion, record.world)):
            unsourced += not via
            continue
        key, about = voice
        entry = voices.setdefault(key, about | {"assertions": []})
        entry["assertions"] = [*entry["assertions"], assertion.id][-_SHOWN:]
        if via and via not in entry.setdefault("via", []) and len(entry["via"]) < _SHOWN:
            entry["via"].append(via)
    return without_empty(count=len(voices), by=list(voices.values())[:_SHOWN], unsourced=unsourced or None)


def _support(view: View, record: Record) -> Iterator[tuple[str, Assertion]]:
    """An inference draws on the sources of its premises. A premise gains nothing from what rests on it."""
    reached = [merges.root(view, record.id).id]
    seen = set(reached)
    for id in reached:
        via = id if id != reached[0] else ""
        yield from ((via, a) for a in merges.sayings(view, id) if a.stance in ("says", "confirms"))
        premises = merges.roots(view, [link.target for link in merges.links_from(view, id, "premise")])
        reached += (new := [one.id for one in premises if one.status == "active" and one.id not in seen])
        seen.update(new)


def _voice(view: View, assertion: Assertion, world: str) -> tuple[str, Reply] | None:
    if assertion.passage and (passage := view.passage(assertion.passage)):
        source = view.record(passage.record)
        # A novel may be cited for a fact, but never vouches for it.
        if source.status == "retracted" or source.world not in (world, REAL):
            return None
        if source.publisher:
            return f"publisher {name_key(source.publisher)}", {"publisher": source.publisher}
        return source.id, {"source": source.id, "title": headline(source.title)}
    if assertion.url:
        host = _host(assertion.url)
        return f"publisher {name_key(host)}", {"publisher": host}
    if place := assertion.path or assertion.commit:
        return f"place {place}", {"path" if assertion.path else "commit": place}
    return None


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or headline(url)).removeprefix("www.")
    except ValueError:
        return headline(url)
