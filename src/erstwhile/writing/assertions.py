"""Plans assertions: who said a record, when, for which period, and on what evidence.

Changes the period that a record was said to hold for.
"""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Passage, Record, Stance
from erstwhile.model.requests.writes import Content, Evidence, Revision
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.time.periods import UNKNOWN, Standing, check_period, dated, spans_of
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import in_force, standing
from erstwhile.recall.state.trust import rests_on_untrusted
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import cited_passage, link
from erstwhile.writing.repeats import copied_from


def period_of(item: Content, old: Assertion | None = None) -> tuple[str, str]:
    """The period as it is stored. What the item leaves out stays as `old` has it."""
    start = item.valid_from or (old.valid_from if old else "")
    end = item.valid_until or (old.valid_until if old else "")
    start, end = "" if start == UNKNOWN else start, "" if end == "open" else end
    check_period(start, end)
    if old:
        _check_begun(start, end, old.said_at)
    return start, end


def _check_begun(start: str, end: str, at: int) -> None:
    if end == UNKNOWN and (date := dated(start)) and date.earliest > at:
        raise Refused(f"It starts in {start}, so it can't be over yet. Leave `valid_until` open, or give its date.")


def say(draft: Draft, record: Record, item: Content) -> list[Assertion]:
    """One assertion for each piece of evidence, since each has its own speaker and time."""
    known = map(sentence_key, (record.text, record.title, ""))
    wording = item.text.strip() if record.kind in ("claim", "entity") and sentence_key(item.text) not in known else ""
    start, end = period_of(item)
    _check_begun(start, end, draft.now)
    drafted = _drafted(draft, record, item.evidence, "says")
    stated = [(replace(one, wording=wording, valid_from=start, valid_until=end), passage) for one, passage in drafted]
    sayings = [_add(draft, assertion) for assertion in _without_echoes(draft.view, stated)]
    before = draft.before.find(record.id)
    if before is None or before.wording != record.wording:
        cite_if_copied(draft, record)
    return sayings


def cite_if_copied(draft: Draft, record: Record) -> None:
    """Gives a record that an agent has just worded the untrusted passage that it repeats as evidence."""
    passage = copied_from(draft, record)
    if passage is None or rests_on_untrusted(draft.view, record.id):
        return
    new = (one for one in draft.view.assertions(record.id) if one.since == draft.view.position)
    bare = next((one for one in new if one.stance == "says" and not one.passage), None)
    if bare:
        draft.amend(bare, replace(bare, passage=passage.id))
    else:
        speaker = draft.author.actor
        _add(
            draft,
            Assertion(record=record.id, speaker=speaker, said_at=draft.said_at, stance="confirms", passage=passage.id),
        )


def _without_echoes(view: View, drafted: list[tuple[Assertion, Passage | None]]) -> list[Assertion]:
    """An assistant that repeats what the memory already held adds no voice, and must not revive an old fact."""

    def was_held(new: Assertion) -> bool:
        earlier = merges.sayings(view, new.record)
        stated = {("", ""), *((old.valid_from, old.valid_until) for old in earlier)}
        return any(old.said_at < new.said_at for old in earlier) and (new.valid_from, new.valid_until) in stated

    return [new for new, cited in drafted if not (cited and cited.speaker.lower() == "assistant" and was_held(new))]


def weigh(draft: Draft, record: Record, stance: Stance, evidence: list[Evidence]) -> None:
    """Support or doubt. It states no period, so it never makes a past claim current."""
    drafted = _drafted(draft, record, evidence, stance)
    for assertion in _without_echoes(draft.view, drafted) if stance == "confirms" else [one for one, _ in drafted]:
        _add(draft, assertion)


def _begun(view: View, id: str) -> Standing:
    """Good for when it began. Succession only chooses among several sayings, so for one it is not worked out."""
    own = spans_of(id, in_force(view, id))
    return Standing(own, view.now) if len(own) == 1 else standing(view, id)


def end(draft: Draft, record: Record, until: str, evidence: list[Evidence], successor: Record | None = None) -> None:
    """States that the record stopped holding, at a date or a label or else at some time before now."""
    view, label = draft.view, draft.view.label(record)
    if record.kind not in ("claim", "note"):
        raise Refused(f"Only a claim or a note can end. Archive {label} instead.")
    own = _begun(view, record.id)
    if own.status == "future" and not dated(until):
        raise Refused(f"{label} hasn't begun, so it can't be over. Retract it if it was called off.")
    check_period(own.period().get("valid_from", ""), until)
    sayings = merges.sayings(view, record.id)
    last = max((a.ordinal for a in sayings if a.stance == "says"), default=0)
    by = successor.id if successor else ""
    # A second word on how the same run ended takes the place of the first.
    draft.remove(*(a for a in sayings if a.stance == "ends" and a.successor == by and a.ordinal > last))
    for assertion, _ in _drafted(draft, record, evidence, "ends"):
        _add(draft, replace(assertion, valid_until=until or UNKNOWN, successor=by))


def succeed(draft: Draft, old: Record, new: Record, until: str = "", evidence: list[Evidence] | None = None) -> None:
    """`new` replaces `old`, from its own start where that fits."""
    for record in (old, new):
        if record.status != "active":
            raise Refused(f"{draft.view.label(record)} is {record.status}, so it can't replace or be replaced.")
    start = dated(_start_given(draft, new) or _begun(draft.view, new.id).period().get("valid_from", ""))
    old_start = dated(_begun(draft.view, old.id).period().get("valid_from", ""))
    if not until and start and not (old_start and start.latest <= old_start.earliest):
        until = start.text
    link(draft, "replaces", new, old)
    end(draft, old, until, evidence or [], new)


def _start_given(draft: Draft, record: Record) -> str:
    """The start that this very change states, which may be later than that of a claim that held already."""
    own = (a for a in merges.sayings(draft.view, record.id) if a.stance == "says" and a.since == draft.view.position)
    return next((assertion.valid_from for assertion in own), "")


def _drafted(
    draft: Draft, record: Record, evidence: list[Evidence], stance: Stance
) -> list[tuple[Assertion, Passage | None]]:
    found = []
    for piece in evidence or [Evidence()]:
        passage = cited_passage(draft, piece) if evidence else None
        assertion = Assertion(
            record=record.id,
            speaker=(passage and passage.speaker) or draft.author.actor,
            # A source's clock may be wrong, but nothing was said later than it was stored.
            said_at=min(passage.at, draft.now) if passage and passage.at is not None else draft.said_at,
            stance=stance,
            passage=passage.id if passage else "",
            quote=piece.quote,
            url=piece.url,
            commit=piece.commit,
            path=piece.path,
        )
        found.append((assertion, passage))
    return found


def _add(draft: Draft, assertion: Assertion) -> Assertion:
    return draft.add(replace(assertion, ordinal=draft.view.ledger.next_ordinal()))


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
