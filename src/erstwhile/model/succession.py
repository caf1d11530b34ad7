"""Succession among the values of a one-at-a-time relation. It is computed from the spans, and never stored."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from erstwhile.model.periods import ALWAYS, NEVER, UNKNOWN, End, Span, dated, said

_RIVALS = 10


@dataclass(frozen=True, slots=True)
class _Turn:
    """A span in the line of succession."""

    span: Span
    value: str
    at: int
    moved: bool = False

    @property
    def key(self) -> tuple[int, int, int, int]:
        # Of two starts with the same first moment, the vaguer one comes first, whichever arrived first.
        latest = self.span.start.latest if self.span.start else self.at
        return (self.at, ALWAYS if self.moved else -latest, *said(self.span.assertion))


def succeed(spans: Sequence[Span], values: Mapping[str, str]) -> tuple[list[Span], dict[str, list[str]]]:
    """The spans, each open end having yielded to the next value, and the rivals of each claim in dispute.

    `values` maps each claim to its value: two claims about the same value never end each other.
    """
    bystanders = [span for span in spans if not span.start and span.was_over_when_said]
    turns = sorted(_turns([s for s in spans if s.start or not s.was_over_when_said], values), key=lambda t: t.key)
    line = _Line(turns)
    turns = [replace(turn, span=_yielded(turn.span, line.after(place))) for place, turn in enumerate(turns)]
    rivals: dict[str, list[str]] = defaultdict(list)
    for pair in _disputes(turns):
        for one, other in (pair, pair[::-1]):
            if other not in rivals[one] and len(rivals[one]) < _RIVALS:
                rivals[one].append(other)
    return [*bystanders, *(turn.span for turn in turns)], rivals


def _turns(spans: Sequence[Span], values: Mapping[str, str]) -> Iterator[_Turn]:
    """An undated span moves just before any other value that was said later with an earlier start and no end."""
    starts: dict[str, list[int]] = defaultdict(list)
    for span in sorted((span for span in spans if span.start), key=lambda span: span.begins):
        starts[values[span.claim]].append(span.begins)
    earliest: dict[str, int] = {}  # the two values with the earliest open starts among those said later
    for span in sorted(spans, key=lambda span: said(span.assertion), reverse=True):
        value = values[span.claim]
        if span.start:
            yield _Turn(span, value, span.begins)
            if not span.assertion.valid_until:
                earliest[value] = min(span.begins, earliest.get(value, NEVER))
                earliest = dict(sorted(earliest.items(), key=lambda pair: pair[1])[:2])
            continue
        target = min((at for other, at in earliest.items() if other != value), default=NEVER)
        own = starts[value][: bisect_right(starts[value], span.begins)]
        if target > span.begins:
            yield _Turn(span, value, span.begins)
        elif not (own and own[-1] >= target):  # else it only repeated a dated saying, which keeps its place
            yield _Turn(span, value, target, moved=True)


class _Line:
    """Finds each turn's successor without scanning: the first later one of another value that provably follows."""

    def __init__(self, turns: Sequence[_Turn]) -> None:
        self._turns = turns
        self._starts = [turn.at for turn in turns]
        self._next = {is_dated: self._first_two(is_dated) for is_dated in (True, False)}

    def _first_two(self, is_dated: bool) -> list[tuple[int, ...]]:
        """For each place, the first turns from there on that have two different values."""
        found: list[tuple[int, ...]] = [()]
        for place, turn in reversed(list(enumerate(self._turns))):
            others = (later for later in found[-1] if self._turns[later].value != turn.value)
            found.append((place, *others)[:2] if bool(turn.span.start) == is_dated else found[-1])
        return found[::-1]

    def after(self, place: int) -> _Turn | None:
        turn = self._turns[place]
        clear = bisect_right(self._starts, turn.span.start.latest) if turn.span.start else place + 1
        places = [*self._next[True][clear], *self._next[False][place + 1]]
        first = min((later for later in places if self._turns[later].value != turn.value), default=None)
        return None if first is None else self._turns[first]


def _yielded(span: Span, following: _Turn | None) -> Span:
    if following is None:
        return span
    at, start = following.at, following.span.start
    end = End(start.text, at, start.latest, at, start.latest) if start else End(UNKNOWN, ALWAYS, at, at, at)
    if dated(span.assertion.valid_until):
        if span.end.earliest > end.latest:
            return span  # a stated end never yields: it is in dispute instead
        end = replace(span.end, past_from=min(span.end.past_from, at))
    elif span.end.latest < end.latest:
        end = replace(span.end, past_from=min(span.end.past_from, at))
    elif span.end.latest == end.latest and not start:
        end = span.end
    successor = span.successor or following.span.claim
    return replace(span, end=end, successor=successor, cause=following.span.assertion.id)


def _disputes(turns: Sequence[_Turn]) -> Iterator[tuple[str, str]]:
    distinct = {(t.span.claim, t.span.start or t.at, t.span.end, t.span.ended): t for t in turns if not t.moved}
    turns = list(distinct.values())
    for place, turn in enumerate(turns):
        reach = max(turn.span.start.latest if turn.span.start else ALWAYS, _surely_until(turn.span))
        for later in (turns[other] for other in range(place + 1, len(turns))):
            if later.at > reach:
                break
            if later.value != turn.value and (_unordered(turn.span, later.span) or _overlap(turn.span, later.span)):
                yield turn.span.claim, later.span.claim


def _unordered(one: Span, other: Span) -> bool:
    """Either may have started first, and no stated end settles it."""
    if not (one.start and other.start) or one.ended or other.ended or other.start.earliest > one.start.latest:
        return False
    return not (_may_precede(one, other.start.latest) or _may_precede(other, one.start.latest))


def _may_precede(span: Span, start: int) -> bool:
    return span.assertion.valid_until != "" and span.end.latest < NEVER and span.end.earliest <= start


def _surely_until(span: Span) -> int:
    return span.end.earliest if dated(span.assertion.valid_until) else ALWAYS


def _overlap(one: Span, other: Span) -> bool:
    """The second surely began while the first surely held."""
    if _begun(one) <= other.begins:
        return _begun(other) < _surely_until(one) and (other.start is not None or other.begins < other.end.latest)
    return max(_begun(one), _begun(other)) < min(_surely_until(one), _surely_until(other))


def _begun(span: Span) -> int:
    return span.start.latest if span.start else span.begins
