"""Plans assertions: who said a record, when, for which period, and on what evidence."""

from dataclasses import replace
from typing import NamedTuple

from erstwhile.model.code.narrowing import narrowed
from erstwhile.model.code.stamps import NO_STATE, CodeStamp
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Passage, Record, Stance
from erstwhile.model.requests.writes import Content, Evidence, Revision
from erstwhile.model.text.casing import sentence_key
from erstwhile.model.time.periods import UNKNOWN, Periods, check_period, dated, spans_of
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import in_force, periods_of
from erstwhile.recall.state.trust import rests_on_untrusted
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.evidence import cited_passage, copied_from
from erstwhile.writing.records import link


class _Drafted(NamedTuple):
    """An assertion that is yet to be added, and the passage that it cites."""

    assertion: Assertion
    passage: Passage | None


def say(draft: Draft, record: Record, item: Content) -> list[Assertion]:
    """Assert a record, once for each piece of evidence, since each has its own speaker and time."""
    wording = _new_wording(record, item)
    start, end = period_of(item)
    _check_begun(start, end, draft.now)
    stated = [
        _Drafted(replace(assertion, wording=wording, valid_from=start, valid_until=end), passage)
        for assertion, passage in _draft_assertions(draft, record, item.evidence, "says")
    ]
    added = [_add(draft, assertion) for assertion in _without_echoes(draft.view, stated)]
    before = draft.before.find(record.id)
    if before is None or before.wording != record.wording:
        cite_if_copied(draft, record)
    return added


def cite_if_copied(draft: Draft, record: Record) -> None:
    """Give a record that an agent has just worded the untrusted passage that it repeats, as evidence."""
    view = draft.view
    passage = copied_from(draft, record)
    if passage is None or rests_on_untrusted(view, record.id):
        return
    for assertion in view.assertions(record.id):
        if assertion.since == view.position and assertion.stance == "says" and not assertion.passage:
            draft.amend(assertion, replace(assertion, passage=passage.id))
            return
    speaker = draft.author.actor
    support = Assertion(record=record.id, speaker=speaker, said_at=draft.said_at, stance="confirms", passage=passage.id)
    _add(draft, replace(support, code=CodeStamp(draft.code_for(record))))


def weigh(draft: Draft, record: Record, stance: Stance, evidence: list[Evidence]) -> None:
    """Add support or doubt. It states no period, so it never makes a past claim current."""
    drafted = _draft_assertions(draft, record, evidence, stance)
    weighed = [assertion for assertion, _ in drafted]
    if stance == "confirms":
        weighed = _without_echoes(draft.view, drafted)
    for assertion in weighed:
        _add(draft, assertion)


def end(draft: Draft, record: Record, until: str, evidence: list[Evidence], successor: Record | None = None) -> None:
    """State that the record stopped holding, at a date or a label or else at some time before now."""
    view = draft.view
    if record.kind not in ("claim", "note"):
        raise Refused(f"Only a claim or a note can end. Archive {view.label(record)} instead.")
    own = _beginning(view, record.id)
    if own.status == "future" and not dated(until):
        raise Refused(f"{view.label(record)} hasn't begun, so it can't be over. Retract it if it was called off.")
    check_period(own.period().get("valid_from", ""), until)
    earlier = merges.assertions_of(view, record.id)
    last_said = max((old.ordinal for old in earlier if old.stance == "says"), default=0)
    successor_id = successor.id if successor else ""
    # A second word on how the same run ended takes the place of the first.
    endings = [old for old in earlier if old.stance == "ends" and old.ordinal > last_said]
    draft.remove(*(old for old in endings if old.successor == successor_id))
    for assertion, _ in _draft_assertions(draft, record, evidence, "ends"):
        _add(draft, replace(assertion, valid_until=until or UNKNOWN, successor=successor_id))


def succeed(draft: Draft, old: Record, new: Record, until: str = "", evidence: list[Evidence] | None = None) -> None:
    """Let `new` replace `old`, from its own start where that fits."""
    for record in (old, new):
        if record.status != "active":
            raise Refused(f"{draft.view.label(record)} is {record.status}, so it can't replace or be replaced.")
    start = dated(_start_given(draft, new) or _start(draft.view, new.id))
    old_start = dated(_start(draft.view, old.id))
    if not until and start and not (old_start and start.latest <= old_start.earliest):
        until = start.text
    link(draft, "replaces", new, old)
    end(draft, old, until, evidence or [], new)


def restate(draft: Draft, record: Record, item: Revision) -> None:
    """Change the period that a record was said to hold for.

    The caller sees one period, even where its end was stated later, by `end`.
    """
    view = draft.view
    chosen = [(assertion, _ending_ids(view, assertion)) for assertion in _chosen(view, record, item.assertion)]
    for assertion, ending_ids in chosen:
        start, end = period_of(item, assertion)
        if ending_ids and not assertion.valid_until:
            end = ""  # its endings state it
        draft.amend(assertion, replace(assertion, valid_from=start, valid_until=end))
        for ending in merges.assertions_of(view, record.id):
            if ending.id in ending_ids:
                _restate_ending(draft, record, ending, start, item.valid_until)


def period_of(item: Content, old: Assertion | None = None) -> tuple[str, str]:
    """Return the item's period as it is stored. What the item leaves out stays as `old` has it."""
    start = item.valid_from
    end = item.valid_until
    if old:
        start = start or old.valid_from
        end = end or old.valid_until
    if start == UNKNOWN:
        start = ""
    if end == "open":
        end = ""
    check_period(start, end)
    if old:
        _check_begun(start, end, old.said_at)
    return start, end


def _new_wording(record: Record, item: Content) -> str:
    """Return the item's text, if it puts a claim or an entity in other words than the record has."""
    known = [sentence_key(text) for text in (record.text, record.title, "")]
    if record.kind in ("claim", "entity") and sentence_key(item.text) not in known:
        return item.text.strip()
    return ""


def _check_begun(start: str, end: str, at: int) -> None:
    """Refuse a period that is said to be over at a time when it hasn't begun."""
    if end != UNKNOWN:
        return
    date = dated(start)
    if date and date.earliest > at:
        raise Refused(f"It starts in {start}, so it can't be over yet. Leave `valid_until` open, or give its date.")


def _without_echoes(view: View, drafted: list[_Drafted]) -> list[Assertion]:
    """Leave out what an assistant repeats of what the memory held. It adds no voice, and must not revive a fact."""

    def was_held(new: Assertion) -> bool:
        earlier = merges.assertions_of(view, new.record)
        periods = {("", ""), *((old.valid_from, old.valid_until) for old in earlier)}
        return any(old.said_at < new.said_at for old in earlier) and (new.valid_from, new.valid_until) in periods

    kept = []
    for assertion, passage in drafted:
        is_assistants = passage is not None and passage.speaker.lower() == "assistant"
        if not (is_assistants and was_held(assertion)):
            kept.append(assertion)
    return kept


def _beginning(view: View, id: str) -> Periods:
    """Return a status that is good for when the record began.

    Succession only chooses among several assertions, so for a single one it is not worked out.
    """
    own = spans_of(id, in_force(view, id))
    return Periods(own, view.now) if len(own) == 1 else periods_of(view, id)


def _start(view: View, id: str) -> str:
    return _beginning(view, id).period().get("valid_from", "")


def _start_given(draft: Draft, record: Record) -> str:
    """Return the start that this very change states, which may be later than that of a claim that held already."""
    for assertion in merges.assertions_of(draft.view, record.id):
        if assertion.stance == "says" and assertion.since == draft.view.position:
            return assertion.valid_from
    return ""


def _draft_assertions(draft: Draft, record: Record, evidence: list[Evidence], stance: Stance) -> list[_Drafted]:
    """Return an assertion for each piece of evidence, or a single one without any."""
    drafted = []
    places = [text for piece in evidence for text in (piece.path, piece.quote)]
    code_now = draft.code_for(draft.view.record(record.id), *places)
    for piece in evidence or [Evidence()]:
        passage = cited_passage(draft, piece) if evidence else None
        speaker = draft.author.actor
        said_at = draft.said_at
        code = code_now
        if passage and passage.speaker:
            speaker = passage.speaker
        if passage and passage.at is not None:
            # A source's clock may be wrong, but nothing was said later than it was stored.
            said_at = min(passage.at, draft.now)
            is_same_project = draft.view.record(passage.record).project == record.project
            code = narrowed(passage.code.state, record.text, *places) if is_same_project else NO_STATE
        assertion = Assertion(
            record=record.id,
            speaker=speaker,
            said_at=said_at,
            stance=stance,
            passage=passage.id if passage else "",
            quote=piece.quote,
            url=piece.url,
            commit=piece.commit,
            path=piece.path,
            code=CodeStamp(code),
        )
        drafted.append(_Drafted(assertion, passage))
    return drafted


def _add(draft: Draft, assertion: Assertion) -> Assertion:
    return draft.add(replace(assertion, ordinal=draft.view.ledger.next_ordinal()))


def _restate_ending(draft: Draft, record: Record, ending: Assertion, start: str, until: str) -> None:
    """Move an ending to `until`, or take it away, with its successor's link, if that is "open"."""
    if until == "open":
        links = merges.links_to(draft.view, record.id, "replaces")
        draft.remove(ending, *(link for link in links if link.source == ending.successor))
        return
    until = until or ending.valid_until
    check_period(start, until)
    draft.amend(ending, replace(ending, valid_until=until))


def _chosen(view: View, record: Record, id: str) -> list[Assertion]:
    """Return the assertion with this id, or without one all of the record's, which must then share a period."""
    stated = [assertion for assertion in merges.assertions_of(view, record.id) if assertion.stance == "says"]
    if not stated:
        raise Refused(f"Nobody has said {view.label(record)}, so it has no period. Remember it with one.")
    chosen = [assertion for assertion in stated if id in ("", assertion.id)]
    if len({(assertion.valid_from, assertion.valid_until) for assertion in chosen}) != 1:
        choices = [f"{old.id} ({old.valid_from or 'undated'} to {old.valid_until or 'open'})" for old in stated[-10:]]
        raise Refused(f"Say whose period to change. `assertion` is one of: {', '.join(choices)}.")
    return chosen


def _ending_ids(view: View, assertion: Assertion) -> list[str]:
    """Return the ids of the endings that give this assertion its end. Those of a later run don't."""
    survivor = merges.root(view, assertion.record)
    endings = [other for other in in_force(view, survivor.id) if other.stance == "ends"]
    (span,) = spans_of(assertion.record, [assertion, *endings])
    return [ending.id for ending in endings if span.ended and ending.valid_until == span.end.text]
