"""Succession among the values of a one-at-a-time relation. It is computed from the spans, and never stored."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import chain

from erstwhile.model.time.dates import DAY, Moment
from erstwhile.model.time.periods import ALWAYS, NEVER, UNKNOWN, End, Span, dated, said, sooner

_RIVALS = 10
_LONGEST_UNIT = 367 * DAY  # a leap year, in which the zone may have changed its offset


def succeed(spans: Sequence[Span], values: Mapping[str, str]) -> tuple[list[Span], dict[str, list[str]]]:
    """Return the spans with each open end closed by the next value, and the rivals of each claim in dispute.

    `values` maps each claim to its value: two claims about the same value never end each other.
    """
    bystanders = [span for span in spans if not span.start and span.was_over_when_said]
    in_line = [span for span in spans if span.start or not span.was_over_when_said]
    turns = sorted(_turns(in_line, values), key=lambda turn: turn.key)
    successors = _Successors(turns)
    ended = [_ended_by(turn.span, successors.after(place)) for place, turn in enumerate(turns)]
    return [*bystanders, *ended], _rivals(turns)


@dataclass(frozen=True, slots=True)
class _Turn:
    """A span in the line of succession."""

    span: Span
    value: str
    at: int
    begun: int  # by then it had surely begun
    moved: bool = False

    @property
    def key(self) -> tuple[int, int, int, int]:
        # Of two starts with the same first moment, the vaguer one comes first, whichever arrived first.
        return (self.at, ALWAYS if self.moved else -self.begun, *said(self.span.assertion))


def _turns(spans: Sequence[Span], values: Mapping[str, str]) -> Iterator[_Turn]:
    """Yield each span's turn.

    An undated span moves just before any other value that was said later with an earlier start and no end.
    """
    starts: dict[str, list[int]] = defaultdict(list)
    for span in sorted((span for span in spans if span.start), key=lambda span: span.begins):
        starts[values[span.claim]].append(span.begins)
    same_day = _same_day_turns(spans, values)
    later_starts: list[tuple[int, int, str]] = []  # the open starts that were said later, in order, with their values
    for span in sorted(spans, key=lambda span: said(span.assertion), reverse=True):
        value = values[span.claim]
        if span.start:
            yield same_day.get(span.assertion.id) or _Turn(span, value, span.start.earliest, span.start.latest)
            if not span.assertion.valid_until:
                insort(later_starts, (span.start.earliest, span.start.latest, value))
            continue
        # What only repeats a dated assertion goes no further back than that one.
        place = bisect_right(starts[value], span.begins)
        target = _first_other(later_starts, value, starts[value][place - 1] if place else ALWAYS)
        yield _undated_turn(span, value, target, dated(span.assertion.valid_until))


def _same_day_turns(spans: Sequence[Span], values: Mapping[str, str]) -> dict[str, _Turn]:
    """Return, by assertion, the turns of different values that were said on the very day that they all began.

    Each had begun by the time that it was said, so they follow each other in that order.
    """
    by_day: dict[int, list[Span]] = defaultdict(list)
    for span in spans:
        start = span.start
        is_day = start is not None and DAY // 2 < start.latest - start.earliest < 2 * DAY  # it may have 25 hours
        if start and is_day and start.earliest <= span.assertion.said_at <= start.latest:
            by_day[start.earliest].append(span)
    turns = {}
    for midnight, of_day in by_day.items():
        if len({values[span.claim] for span in of_day}) == 1:
            continue
        first_said = min(span.assertion.said_at for span in of_day)
        for span in of_day:
            said_at = span.assertion.said_at
            at = midnight if said_at == first_said else said_at
            turns[span.assertion.id] = _Turn(span, values[span.claim], at, said_at)
    return turns


def _first_other(later_starts: Sequence[tuple[int, int, str]], value: str, since: int) -> tuple[int, int]:
    """Return the earliest and latest instant of the first start since `since` that has another value."""
    for place in range(bisect_left(later_starts, (since - _LONGEST_UNIT,)), len(later_starts)):
        first, last, other = later_starts[place]
        if other != value and last >= since:
            return first, last
    return NEVER, NEVER


def _undated_turn(span: Span, value: str, target: tuple[int, int], end: Moment | None) -> _Turn:
    """Return the turn of a span without a start.

    An "until 2026" that was said in 2026 may be over already, so it follows nothing that began in that year.
    """
    first, last = min(target, (end.earliest, end.latest)) if end else target
    if first > span.begins:
        return _Turn(span, value, span.begins, span.begins)
    return _Turn(span, value, first, min(last, span.begins), moved=True)


class _Successors:
    """Finds each turn's successor without scanning: the first later one of another value that provably follows."""

    def __init__(self, turns: Sequence[_Turn]) -> None:
        self._turns = turns
        self._starts = [turn.at for turn in turns]
        self._next = {is_dated: self._first_two(is_dated) for is_dated in (True, False)}

    def _first_two(self, is_dated: bool) -> list[tuple[int, ...]]:
        """Return for each place the first turns from there on that have two different values."""
        found: list[tuple[int, ...]] = [()]
        for place, turn in reversed(list(enumerate(self._turns))):
            if bool(turn.span.start) == is_dated:
                others = (later for later in found[-1] if self._turns[later].value != turn.value)
                found.append((place, *others)[:2])
            else:
                found.append(found[-1])
        return found[::-1]

    def after(self, place: int) -> _Turn | None:
        turn = self._turns[place]
        clear = bisect_right(self._starts, turn.begun) if turn.span.start else place + 1
        places = [*self._next[True][clear], *self._next[False][place + 1]]
        first = min((later for later in places if self._turns[later].value != turn.value), default=None)
        return None if first is None else self._turns[first]


def _ended_by(span: Span, following: _Turn | None) -> Span:
    """Return the span as the following turn ends it."""
    if following is None:
        return span
    at = following.at
    begun = following.begun
    start = following.span.start
    if not dated(span.assertion.valid_until):
        implied = End(start.text, at, begun, at, begun) if start else End(UNKNOWN, ALWAYS, begun, at, at)
        end = sooner(span.end, implied)
    elif span.end.earliest <= begun:
        end = replace(span.end, past_from=min(span.end.past_from, at))
    else:
        return span  # a stated end never yields: it is in dispute instead
    successor = span.successor or following.span.claim
    return replace(span, end=end, successor=successor, cause=following.span.assertion.id)


def _rivals(turns: Sequence[_Turn]) -> dict[str, list[str]]:
    """Return each claim's rivals. A turn looks only at those within its reach, and stops once it has enough."""
    starts = [turn.at for turn in turns]
    reaching: list[tuple[int, int]] = []  # a heap of the earlier turns that reach this far
    rivals: dict[str, list[str]] = defaultdict(list)
    for place, turn in enumerate(turns):
        while reaching and reaching[0][0] < turn.at:
            heappop(reaching)
        reach = _reach(turn)
        known = rivals[turn.span.claim]
        earlier = (turns[other] for _, other in reaching if _in_dispute(turns[other], turn))
        within = range(place + 1, bisect_right(starts, reach))
        later = (turns[other] for other in within if _in_dispute(turn, turns[other]))
        for rival in chain(earlier, later):
            if len(known) == _RIVALS:
                break
            if rival.span.claim not in known:
                known.append(rival.span.claim)
        heappush(reaching, (reach, place))
    return rivals


def _reach(turn: _Turn) -> int:
    """Return the last instant at which a turn that is in dispute with this one can start."""
    span = turn.span
    if dated(span.assertion.valid_until):
        return _lasts_until(turn) - 1
    return min(turn.begun, _lasts_until(turn) - 1) if span.start and not span.called_off else ALWAYS


def _in_dispute(earlier: _Turn, later: _Turn) -> bool:
    """Return whether neither can have been over before the other began, and the earlier can't simply yield."""
    if earlier.value == later.value or _may_precede(earlier, later.span) or _may_precede(later, earlier.span):
        return False
    first = earlier.span
    second = later.span
    if dated(first.assertion.valid_until):
        return second.start is not None or _held_when_said(later)
    if first.called_off or second.called_off:
        return False
    return bool(first.start and second.start) and later.at <= earlier.begun


def _lasts_until(turn: _Turn) -> int:
    """Return the first moment at which a turn can have been over by its own account. A label gives none."""
    return NEVER if turn.span.end.latest == NEVER else max(turn.at, turn.span.end.earliest)


def _may_precede(turn: _Turn, other: Span) -> bool:
    return _lasts_until(turn) <= (other.start.latest if other.start else other.begins)


def _held_when_said(turn: _Turn) -> bool:
    span = turn.span
    if turn.moved:
        return dated(span.assertion.valid_until) is not None and span.end.earliest > span.begins
    return span.end.latest > span.begins
