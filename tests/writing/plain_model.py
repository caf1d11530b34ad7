"""The rules of time and undo, written as plainly as they can be. It shares no code with Erstwhile.

A state is one dictionary of claims, sayings, endings and replacements. Every change keeps a whole copy of it, and
every answer is worked out afresh by comparing everything with everything.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import combinations
from typing import NamedTuple

ONE_AT_A_TIME = {"lives_in"}
UNKNOWN = "unknown"
DAWN, DOOM = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Impossible(Exception):
    """The memory must refuse this."""


def require(condition):
    if not condition:
        raise Impossible


class Date(NamedTuple):
    """Some moment from `first` to `last`."""

    text: str
    first: datetime
    last: datetime


@cache
def date(text):
    if text in ("", UNKNOWN):
        return None
    if "T" in text:
        return Date(text, datetime.fromisoformat(text), datetime.fromisoformat(text))
    first = following = datetime.fromisoformat((text + "-01-01")[:10]).replace(tzinfo=UTC)
    while following.isoformat().startswith(text):
        following += timedelta(days=1)
    return Date(text, first, following - timedelta(microseconds=1))


def in_order(start, until):
    return not (date(start) and date(until)) or date(start).first < date(until).last


@dataclass(frozen=True)
class Claim:
    triple: tuple[str, str, str]
    status: str = "active"
    merged_into: str = ""


@dataclass(frozen=True)
class Saying:
    claim: str
    number: int
    said: datetime
    start: str
    until: str


@dataclass(frozen=True)
class Ending:
    claim: str
    number: int
    said: datetime
    until: str
    by: str


@dataclass(frozen=True)
class Replacement:
    claim: str
    by: str


def end_of(word):
    """`unknown` means over by the time that it was said."""
    return Date(UNKNOWN, DAWN, word.said) if word.until == UNKNOWN else date(word.until)


def soonest(ends):
    return min(ends, key=lambda end: (end.last, DOOM - end.first), default=Date("", DOOM, DOOM))


def said_before(one, other):
    return (one.said, one.number) < (other.said, other.number)


def is_ended_by(saying, ending):
    """An `end` closes what the memory held, and what is later reported of the time before it."""
    start, end = date(saying.start), end_of(ending)
    held = saying.number < ending.number or said_before(saying, ending)
    if not start:
        return held or saying.said < end.first
    return start.first <= end.last if held else start.last < end.first


def is_completed_by(saying, other):
    """Whether another saying of the same claim tells how this one's open end came out."""
    if saying.until or not other.until:
        return False
    start, their_start, end = date(saying.start), date(other.start), end_of(other)
    earlier = said_before(saying, other)
    if not their_start:
        if not start:
            return earlier or saying.said < end.first
        return start.first <= end.last if earlier else start.last < end.first
    if not start:
        within = their_start.first <= saying.said < end.first
        return within or (earlier and end.first <= saying.said <= end.last)
    if start == their_start:
        return earlier or other.until != UNKNOWN
    return their_start.first <= start.last < end.first


class Stay:
    """The stretch of time that one saying speaks of."""

    def __init__(self, claim, value, saying, sayings, endings):
        self.claim, self.value, self.saying = claim, value, saying
        self.start, self.promised = date(saying.start), date(saying.until)
        self.began = self.start or Date("", saying.said, saying.said)
        stated = [end_of(other) for other in sayings if is_completed_by(saying, other)]
        stated += [end_of(saying)] if saying.until else []
        endings = [ending for ending in endings if is_ended_by(saying, ending)]
        self.end = self.own_end = soonest(stated + [end_of(ending) for ending in endings])
        over = {ending: date(ending.until).first if date(ending.until) else ending.said for ending in endings}
        self.past_from = min([DOOM, *(end.last for end in stated), *over.values()])
        self.called_off = any(at <= max(ending.said, self.began.first) for ending, at in over.items())
        self.just_before = None

    @property
    def takes_a_turn(self):
        return self.start or not self.saying.until or end_of(self.saying).last > self.saying.said

    @property
    def at(self):
        return (self.just_before or self.began).first

    @property
    def place(self):
        vaguer_first = timedelta.min if self.just_before else self.began.first - self.began.last
        return self.at, vaguer_first, self.saying.said, self.saying.number

    def tense(self, now):
        if self.start and self.start.first > now:
            return "future"
        return "past" if self.past_from <= now else "current"

    def may_hold(self, moment):
        return self.end.last > moment.first and not (self.start and self.start.first > moment.last)


def move(stay, line):
    """An undated saying goes before what was said later with an earlier start, but not before what it repeats."""
    said = stay.saying.said
    dated = [other for other in line if other.start and other.start.first <= said]
    repeats = max((other.start.first for other in dated if other.value == stay.value), default=DAWN)
    dates = [stay.promised] if stay.promised and stay.promised.first <= said else []
    for other in dated:
        is_news = other.value != stay.value and said_before(stay.saying, other.saying) and not other.saying.until
        if is_news and other.start.last >= repeats:
            dates.append(other.start)
    stay.just_before = min(dates, key=lambda found: (found.first, found.last), default=None)


def unorderable(one, other):
    return one.start and other.start and one.start.first <= other.start.last and other.start.first <= one.start.last


def give_way(stay, follower):
    end = follower.start or Date(
        UNKNOWN, DAWN, min(follower.saying.said, (follower.just_before or follower.began).last)
    )
    if stay.promised and stay.end.first > end.last:
        return
    stay.past_from = min(stay.past_from, follower.at)
    if not stay.promised:
        stay.end = soonest([stay.end, end])


def may_precede(one, other):
    return max(one.at, one.own_end.first) <= other.began.last


def in_dispute(earlier, later):
    if may_precede(earlier, later) or may_precede(later, earlier):
        return False
    if unorderable(earlier, later) and not (earlier.called_off or later.called_off):
        return True
    held_when_said = later.own_end.last > later.saying.said
    if later.just_before:
        held_when_said = later.promised and later.own_end.first > later.saying.said
    return bool(earlier.promised and (later.start or held_when_said))


def succession(stays):
    """Ends each stay of one family where the next begins, and gives the pairs of claims that are in dispute."""
    line = [stay for stay in stays if stay.takes_a_turn]
    for stay in line:
        if not stay.start:
            move(stay, line)
    line.sort(key=lambda stay: stay.place)
    pairs = [(one, other) for one, other in combinations(line, 2) if one.value != other.value]
    for stay in line:
        if followers := [other for one, other in pairs if one is stay and not unorderable(one, other)]:
            give_way(stay, followers[0])
    return [{one.claim, other.claim} for one, other in pairs if in_dispute(one, other)]


class State:
    """What the memory holds, as it looks at `now`."""

    def __init__(self, rows, now):
        self.rows, self.now = dict(rows), now

    def all(self, kind):
        return {key: row for key, row in self.rows.items() if isinstance(row, kind)}

    def survivor(self, id):
        while self.rows[id].merged_into:
            id = self.rows[id].merged_into
        return id

    def words(self, kind, id):
        return sorted((w for w in self.all(kind).values() if self.survivor(w.claim) == id), key=lambda w: w.number)

    def having(self, *statuses):
        return [id for id, claim in self.all(Claim).items() if claim.status in statuses]

    def family(self, id):
        subject, relation, _ = self.rows[id].triple
        if relation not in ONE_AT_A_TIME:
            return [id]
        return [
            other for other in self.having("active", "archived") if self.rows[other].triple[:2] == (subject, relation)
        ]

    def endings(self, id):
        """What was never true replaced nothing, and nothing replaces itself."""
        real = set(self.having("active", "archived")) - {id}
        return [ending for ending in self.words(Ending, id) if not ending.by or self.survivor(ending.by) in real]

    def own_stays(self, id):
        sayings, endings = self.words(Saying, id), self.endings(id)
        return [Stay(id, self.rows[id].triple[2], saying, sayings, endings) for saying in sayings]

    def standing(self, id):
        """A claim's stays, and the active claims that dispute it."""
        stays = [stay for member in self.family(id) for stay in self.own_stays(member)]
        rivals = {other for pair in succession(stays) if id in pair for other in pair - {id}}
        return [stay for stay in stays if stay.claim == id], rivals & set(self.having("active"))

    def tense(self, id):
        tenses = {stay.tense(self.now) for stay in self.standing(id)[0]}
        return next(tense for tense in ("current", "future", "past") if tense in tenses)

    def period(self, id):
        """Of the run that its status speaks of: the next one to come, or else the one that lasts longest."""
        stays, tense = self.standing(id)[0], self.tense(id)
        fitting = [stay for stay in stays if stay.tense(self.now) == tense]
        if tense == "future":
            fitting = [stay for stay in fitting if stay.start.first == min(s.start.first for s in fitting)]
        end = max((stay.end for stay in fitting), key=lambda end: (end.last, end.first))
        run = [stay for stay in stays if stay.end == end and (tense == "future" or stay.tense(self.now) != "future")]
        starts = sorted((stay.start.first, stay.start.text) for stay in run if stay.start)
        return starts[0][1] if starts else "", end.text

    def answers(self):
        """Each claim's status, period, and whether it is disputed."""
        found = dict.fromkeys(self.having("retracted"), ("retracted",))
        found |= {id: ("archived", *self.period(id), False) for id in self.having("archived")}
        return found | {
            id: (self.tense(id), *self.period(id), bool(self.standing(id)[1])) for id in self.having("active")
        }

    def valid_at(self, text):
        return {id for id in self.having("active") if any(stay.may_hold(date(text)) for stay in self.standing(id)[0])}


class Change(State):
    """The state, while a change is made to it."""

    def __init__(self, rows, now, numbers):
        super().__init__(rows, now)
        self.numbers = numbers

    def set(self, id, **values):
        self.rows[id] = replace(self.rows[id], **values)

    def add(self, kind, claim, *values):
        number = next(self.numbers)
        self.rows[number] = kind(claim, number, *values)

    def twins(self, triple):
        """The claims that a saying of this triple could belong to. An active one has the first right."""
        found = [id for id, claim in self.all(Claim).items() if claim.triple == triple]
        found = [id for id in found if self.rows[self.survivor(id)].status != "retracted"]
        return [id for id in found if self.rows[id].status == "active"] or found

    def remember(self, triple, start, until, said, replaces):
        require(in_order(start, until) and not (until == UNKNOWN and start and date(start).first > self.now))
        id = next(iter(self.twins(triple)), f"claim {next(self.numbers)}")
        self.rows.setdefault(id, Claim(triple))
        self.set(self.survivor(id), status="active")
        self.add(Saying, id, min(said, self.now), start, until)
        if replaces:
            self.supersede(self.survivor(replaces), self.survivor(id), start)
        return self.survivor(id)

    def supersede(self, old, new, start):
        require(old != new and self.rows[old].status == "active")
        start = start or self.period(new)[0]
        self.end(old, start if in_order(self.period(old)[0], start) else "", new)
        if Replacement(old, new) not in self.rows.values():
            self.rows[next(self.numbers)] = Replacement(old, new)

    def end(self, id, until, by=""):
        require(self.rows[id].status == "active")
        require(in_order(self.period(id)[0], until) and (date(until) or self.tense(id) != "future"))
        if not (until or by) and self.tense(id) == "past" and self.period(id)[1] not in ("", UNKNOWN):
            return  # ending it again without a date keeps the known end
        for ending in self.words(Ending, id):
            if ending.by == by and ending.number > self.words(Saying, id)[-1].number:
                del self.rows[ending.number]
        self.add(Ending, id, self.now, until or UNKNOWN, by)

    def mark(self, id, action):
        allowed, status = {
            "retract": (("active", "archived"), "retracted"),
            "archive": (("active",), "archived"),
            "restore": (("archived",), "active"),
        }[action]
        require(self.rows[id].status in allowed)
        self.set(id, status=status)

    def absorbers(self, id, triple):
        return {self.survivor(twin) for twin in self.twins(triple)} & set(self.having("active")) - {id}

    def correct(self, id, triple):
        require(self.rows[id].status == "active" and self.rows[id].triple != triple)
        for twin in self.absorbers(id, triple):
            self.set(id, status="merged", merged_into=twin)
        self.set(id, triple=triple)

    def merge(self, id, other):
        other = self.survivor(other)
        require(id != other and self.rows[id].status == self.rows[other].status == "active")
        require(other not in self.standing(id)[1])
        self.set(other, status="merged", merged_into=id)

    def unmerge(self, id):
        absorbed = [other for other, claim in self.all(Claim).items() if claim.merged_into == id]
        freed = [id] if self.rows[id].merged_into else absorbed
        require(freed)
        for other in freed:
            self.set(other, status="active", merged_into="")

    def amend(self, id, saying, start, until):
        """Where an `end` gave the saying its end, that is the one to change."""
        endings = [ending for ending in self.endings(id) if is_ended_by(saying, ending)]
        shown = soonest([end_of(word) for word in (saying, *endings) if word.until])
        endings = [ending for ending in endings if ending.until == shown.text]
        given = until
        start, until = start or saying.start, until or saying.until
        start, until = start.replace(UNKNOWN, ""), until.replace("open", "")
        require(self.rows[id].status == "active" and in_order(start, until))
        require(not (until == UNKNOWN and start and date(start).first > saying.said))
        self.set(saying.number, start=start, until=until if saying.until or not endings else "")
        for ending in endings:
            if given == "open":
                self.reopen(id, ending)
            else:
                require(in_order(start, given or ending.until))
                self.set(ending.number, until=given or ending.until)

    def reopen(self, id, ending):
        del self.rows[ending.number]
        for key, replacement in self.all(Replacement).items():
            if (self.survivor(replacement.claim), replacement.by) == (id, ending.by):
                del self.rows[key]

    def undo(self, before, after):
        """Puts back what the change altered, unless that has been altered since."""
        was = dict(self.rows)
        altered = [key for key in before | after if before.get(key) != after.get(key)]
        for key in altered:
            said_by_others = any(
                s.claim == key and s.number not in altered for s in State(was, DAWN).all(Saying).values()
            )
            if was.get(key) == before.get(key) or (key not in before and said_by_others):
                continue
            require(was.get(key) == after.get(key))
            self.rows[key] = before.get(key)
        self.rows = {key: row for key, row in self.rows.items() if row}
        for id in self.all(Claim).keys() - {saying.claim for saying in self.all(Saying).values()}:
            require(was.get(id) == after.get(id))
            del self.rows[id]
        require(self.rows != was)

    def check(self):
        """Nothing refers to what is gone, no merge goes round in a circle, and no two active claims are the same."""
        for row in self.rows.values():
            require(all(id in self.rows for name in ("claim", "by", "merged_into") if (id := getattr(row, name, ""))))
        for id in self.all(Claim):
            for _ in self.rows:
                id = self.rows[id].merged_into or id
            require(not self.rows[id].merged_into)
        triples = [self.rows[id].triple for id in self.having("active")]
        require(len(triples) == len(set(triples)))
