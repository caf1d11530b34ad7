"""When a record held: a span for each assertion, closed by whatever ended it. Only what is provable counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion
from erstwhile.model.time.dates import Moment, parse_moment, placed

Tense = Literal["current", "past", "future"]
Holds = Literal["yes", "undated", "no"]

UNKNOWN = "unknown"
ALWAYS = -(2**63)
NEVER = 2**63


@dataclass(frozen=True, slots=True)
class End:
    """The end of a span: some instant from `earliest` to `latest`."""

    text: str
    earliest: int
    latest: int
    past_from: int  # from then on the span shows as past
    placed_until: int  # after that it may or may not have held


OPEN = End("", NEVER, NEVER, NEVER, NEVER)


@dataclass(frozen=True, slots=True)
class Span:
    """The period for which one assertion says that a record held."""

    assertion: Assertion
    claim: str
    start: Moment | None
    end: End
    ended: bool = False  # by someone's `end`, or by `replaces`
    called_off: bool = False  # ended with effect at once, and not only from some later date
    successor: str = ""  # the record that followed it
    cause: str = ""  # the assertion that brought the successor

    @property
    def begins(self) -> int:
        """The first instant at which it is known to hold. For an undated claim, that is when it was said."""
        return self.start.earliest if self.start else placed(self.assertion.said_at)

    @property
    def was_over_when_said(self) -> bool:
        return _stated_end(self.assertion).latest <= self.assertion.said_at

    def tense(self, now: int) -> Tense:
        if self.start and self.start.earliest > now:
            return "future"
        return "past" if now >= self.end.past_from else "current"

    def holds(self, moment: Moment) -> Holds:
        """Return whether it held at any time in the moment's unit."""
        if self.end.latest <= moment.earliest or (self.start and self.start.earliest > moment.latest):
            return "no"
        first = self.begins
        last = self.end.placed_until
        if not self.start and first >= self.end.latest:
            # It was said after its end, so all that places it is the date of that end.
            if not dated(self.end.text):
                return "undated"
            first = self.end.earliest
        else:
            witnessed = self.assertion.said_at if self.assertion.said_at < self.end.latest else ALWAYS
            last = max(last, witnessed, self.start.latest if self.start else ALWAYS)
        return "yes" if first <= moment.latest and moment.earliest <= last else "undated"


@dataclass(frozen=True)
class Periods:
    """A record's spans, as they look at `now`."""

    spans: Sequence[Span]
    now: int
    rivals: Sequence[str] = ()  # other values whose periods can't be reconciled with its own
    challenger: str = ""  # an agent's claim that would have ended this, the owner's, had they approved it

    @cached_property
    def status(self) -> Tense:
        tenses = {span.tense(self.now) for span in self.spans}
        if "current" in tenses or not tenses:
            return "current"
        return "future" if "future" in tenses else "past"

    def holds(self, moment: Moment) -> Holds:
        answers = {span.holds(moment) for span in self.spans}
        if "yes" in answers or not answers:
            return "yes"
        return "undated" if "undated" in answers else "no"

    def lead(self, moment: Moment | None = None) -> Span | None:
        """Return the span that speaks for the record: the one that holds at the moment, or else one of its status."""
        if len(self.spans) == 1:
            return self.spans[0]
        answer = self.holds(moment) if moment else "no"
        status = self.status
        if moment and answer != "no":
            fitting = [span for span in self.spans if span.holds(moment) == answer]
        else:
            fitting = [span for span in self.spans if span.tense(self.now) == status]
        if status == "future" and answer == "no":
            soonest = min(span.begins for span in fitting)
            fitting = [span for span in fitting if span.begins == soonest]
        return max(fitting, key=lambda span: (span.end.latest, span.end.earliest, said(span.assertion)), default=None)

    def period(self, moment: Moment | None = None) -> dict[str, str]:
        """Return the lead's `valid_from` and `valid_until`.

        Assertions that share an end are one run, which starts with the earliest start that any of them gives.
        """
        lead = self.lead(moment)
        if not lead:
            return {}
        end = (lead.end.text, lead.end.latest)
        run = [span for span in self.spans if (span.end.text, span.end.latest) == end and span.assertion.valid_from]
        if not lead.start:  # it held already, so a start that is yet to come can't be its own
            run = [span for span in run if span.tense(self.now) != "future"]
        first = min(run, key=lambda span: (span.start is None, span.begins, span.assertion.valid_from), default=lead)
        bounds = {"valid_from": first.assertion.valid_from, "valid_until": lead.end.text}
        return {name: bound for name, bound in bounds.items() if bound}

    @property
    def successor(self) -> str:
        lead = self.lead()
        return lead.successor if lead else ""


def dated(bound: str) -> Moment | None:
    """Return a start or an end as a moment, or None if it is a label, `unknown` or absent."""
    return parse_moment(bound) if bound[:1].isdecimal() else None


def check_period(valid_from: str, valid_until: str) -> None:
    """Refuse a period whose end is not after its start."""
    start = dated(valid_from)
    end = dated(valid_until)
    if start and end and end.latest <= start.earliest:
        raise Refused(
            f"The end, {end.text}, is not after the start, {start.text}. Check both dates; `amend` changes a start."
        )


def said(assertion: Assertion) -> tuple[int, int]:
    """Return the key that orders assertions by when they were made."""
    return assertion.said_at, assertion.ordinal


def sooner(left: End, right: End) -> End:
    """Return the sooner end. Either is enough to make a span past, also where the other has the earlier deadline."""
    first = min(left, right, key=lambda end: (end.latest, -end.earliest))
    past_from = min(left.past_from, right.past_from)
    return first if first.past_from == past_from else replace(first, past_from=past_from)


def ends_before(earlier: Span, later: Span) -> bool:
    """Return whether the dates or a succession prove the order. An open end or an absent start proves nothing."""
    if earlier.cause == later.assertion.id:
        return True
    return later.start is not None and earlier.end.latest <= later.start.earliest


def never_together(first: Sequence[Span], second: Sequence[Span]) -> bool:
    """Return whether every span of one record provably lies before or after every span of the other."""
    return bool(first and second) and all(ends_before(a, b) or ends_before(b, a) for a in first for b in second)


def spans_of(claim: str, assertions: Iterable[Assertion]) -> list[Span]:
    """Return a record's own spans, before any other record succeeds it."""
    assertions = sorted(assertions, key=lambda assertion: assertion.ordinal)
    stated = [(assertion, _stated_end(assertion)) for assertion in assertions]
    closers = [(assertion, end) for assertion, end in stated if end.latest < NEVER]
    spans = []
    for assertion, own_end in stated:
        if assertion.stance != "says":
            continue
        span = Span(assertion, claim, dated(assertion.valid_from), own_end)
        for closer, end in closers:
            if closer is not assertion and _closes(closer, end, span):
                span = _closed(span, closer, end)
        spans.append(span)
    return spans


def _stated_end(assertion: Assertion) -> End:
    text = assertion.valid_until
    is_ending = assertion.stance == "ends"
    date = dated(text)
    if date:
        # "Until 2026" lasts out the year. "It ended in 2026" has happened as soon as it can have.
        return End(text, date.earliest, date.latest, date.earliest if is_ending else date.latest, date.latest)
    if text == UNKNOWN or is_ending:
        return End(text, ALWAYS, assertion.said_at, assertion.said_at, ALWAYS)
    return End(text, ALWAYS, NEVER, NEVER, ALWAYS) if text else OPEN


def _closed(span: Span, closer: Assertion, end: End) -> Span:
    if closer.stance == "ends":
        called_off = span.called_off or end.past_from <= max(closer.said_at, span.begins)
        span = replace(span, ended=True, called_off=called_off, successor=closer.successor or span.successor)
    return replace(span, end=sooner(span.end, end))


def _closes(closer: Assertion, end: End, span: Span) -> bool:
    """Return whether the end that `closer` states applies to another assertion's span."""
    assertion = span.assertion
    is_ending = closer.stance == "ends"
    if not is_ending and assertion.valid_until:
        return False  # each source keeps the period that it stated
    came_first = said(assertion) < said(closer) or (is_ending and assertion.ordinal < closer.ordinal)
    own_start = dated(closer.valid_from)
    if span.start is None:
        said_meanwhile = (own_start.earliest if own_start else ALWAYS) <= assertion.said_at < end.earliest
        return said_meanwhile or (came_first and (own_start is None or end.earliest <= assertion.said_at <= end.latest))
    if own_start and own_start.earliest > span.start.latest:
        return False
    if own_start is None and came_first:
        return span.start.earliest <= end.latest
    same_start = own_start is not None and own_start.text == span.start.text
    return span.start.latest < end.earliest or (same_start and (came_first or bool(dated(end.text))))
