"""The real memory and a plain model of its rules take the same changes, and must give the same answers."""

import time
from datetime import UTC, datetime, timedelta
from itertools import combinations, count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from erstwhile import Memory, Refused
from erstwhile.cli.options import owners_memory
from tests.writing.plain_model import DOOM, ONE_AT_A_TIME, Change, Claim, Impossible, Saying, State, date, in_order

pytestmark = pytest.mark.slow

EXAMPLES = 40
BEGINNING = datetime(2023, 3, 10, 12, tzinfo=UTC)
# Units that lie in each other, that touch, that hold the present, and that are yet to come.
DATES = [
    *("2019", "2020", "2020-06", "2020-06-15", "2020-06-15T12:00:00Z", "2020-12", "2021", "2022-01-01T00:00:00Z"),
    *("2022", "2023", "2023-01", "2023-03", "2023-03-10", "2023-09", "2024", "2024-02-29", "2030"),
]
MOMENTS = [*DATES, "2018", "2020-02", "2021-12-31", "2023-06", "2031"]
MESSAGES = ["2019-05-01T09:00:00Z", "2020-06-15T12:00:00Z", "2021-08-01T09:00:00Z", "2023-02-01T09:00:00Z"]
CITIES = ["Lisbon", "Porto", "Faro"]
TENSES = ["current", "past", "future"]

dates = st.sampled_from(DATES)
starts = st.just("") | dates
ends = st.sampled_from(["", "", "", "unknown", None, None]).flatmap(lambda end: dates if end is None else st.just(end))
topics = st.sampled_from([("Ana", "lives_in")] * 5 + [("Ana", "likes"), ("Ana", "likes"), ("Ben", "lives_in")])
cities = st.sampled_from(CITIES)
picks = st.integers(0, 30)


class Clock:
    def __init__(self):
        self.now = BEGINNING

    def time_ns(self):
        return int(self.now.timestamp()) * 10**9


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time_ns", clock.time_ns)
    return clock


@pytest.fixture
def fresh_memory(monkeypatch, tmp_path):
    """Opens an empty space each time. Without a model, since nothing here is searched by meaning."""
    monkeypatch.setenv("ERSTWHILE_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))
    spaces = count()
    return lambda: Memory(actor="tester", space=f"run-{next(spaces)}")


def sentence(triple, start="", until=""):
    parts = dict(zip(("subject", "relation", "object"), triple, strict=True))
    period = {"valid_from": start, "valid_until": until}
    return {"text": " ".join(triple), **parts, **{name: bound for name, bound in period.items() if bound}}


def listed(memory, statuses, **when):
    return memory.search(kinds=["claim"], statuses=statuses, limit=200, max_chars=500_000, **when)["results"]


def answer(hit):
    if hit["status"] == "retracted":
        return ("retracted",)
    return hit["status"], hit.get("valid_from", ""), hit.get("valid_until", ""), "disputed" in hit.get("labels", [])


def pick(choices, number):
    """Counts from the newest, which is the likeliest to matter."""
    return list(choices)[-1 - number % len(choices)]


has_claims = precondition(lambda machine: machine.state.all(Claim))


class SideBySide(RuleBasedStateMachine):
    def __init__(self, memory, clock):
        super().__init__()
        self.memory, self.clock, clock.now = memory, clock, BEGINNING
        self.numbers = count()
        self.ids = {}  # the memory's id for each of the model's claims
        self.rows = {}
        self.history = []  # each change's id, the rows before it, and the state after it
        # With these in place, undo never has to decide about an entity, and a claim can be said in the past.
        memory.remember([{"kind": "entity", "title": name} for name in ("Ana", "Ben", *CITIES)])
        messages = [{"speaker": "Ana", "text": f"Written at {at}.", "at": at} for at in MESSAGES]
        # The owner's, since an agent may not take untrusted evidence away, not even by undo.
        with owners_memory(memory.status()["space"]) as owner:
            passages = owner.ingest(title="Letters", messages=messages)["passages"]
        self.passages = {at: passage["id"] for at, passage in zip(MESSAGES, passages, strict=True)}

    def teardown(self):
        self.memory.close()

    @property
    def state(self):
        return State(self.rows, self.clock.now)

    def claim(self, number):
        return pick(self.state.all(Claim), number)

    def both(self, in_model, in_memory):
        """Makes one change to each. Either both take it or both refuse, and then the ledger hasn't grown."""
        self.clock.now += timedelta(seconds=1)
        change = Change(self.rows, self.clock.now, self.numbers)
        try:
            result = in_model(change)
            change.check()
        except Impossible:
            latest = self.memory.log(limit=1)
            with pytest.raises(Refused):
                in_memory()
            assert self.memory.log(limit=1) == latest
            return None, None
        reply = in_memory()
        assert ("change" in reply) == (change.rows != self.rows)
        if "change" in reply:
            self.history.append((reply["change"], self.rows, change))
        self.rows = change.rows
        return result, reply

    def revise(self, in_model, id, action, **more):
        revision = {"id": id, "action": action} | {name: value for name, value in more.items() if value}
        self.both(in_model, lambda: self.memory.revise([revision]))

    def say(self, triple, start, until, message="", replaces=""):
        if len(Change(self.rows, DOOM, self.numbers).twins(triple)) > 1:
            return  # the design leaves open which of two archived or merged twins is meant
        item = sentence(triple, start, until)
        item["evidence"] = [{"passage": self.passages[message]}] if message else []
        item["replaces"] = [self.ids[replaces]] if replaces else []
        said = date(message).first if message else DOOM
        claim, reply = self.both(
            lambda change: change.remember(triple, start, until, said, replaces), lambda: self.memory.remember([item])
        )
        if reply:
            (stored,) = reply["memories"]
            assert (stored["outcome"] == "created") == (claim not in self.ids)
            assert self.ids.setdefault(claim, stored["id"]) == stored["id"]

    @rule(topic=topics, city=cities, start=starts, until=ends)
    def remember(self, topic, city, start, until):
        self.say((*topic, city), start, until)

    @rule(sayings=st.lists(st.tuples(cities, starts, ends), min_size=2, max_size=4))
    def tell_of_moves(self, sayings):
        for city, start, until in sayings:
            self.say(("Ana", "lives_in", city), start, until)

    @rule(topic=topics, city=cities, start=starts, until=ends, message=st.sampled_from(MESSAGES))
    def remember_from_an_old_message(self, topic, city, start, until, message):
        self.say((*topic, city), start, until, message=message)

    @has_claims
    @rule(number=picks, start=starts, until=ends)
    def say_again(self, number, start, until):
        self.say(self.rows[self.claim(number)].triple, start, until)

    @has_claims
    @rule(number=picks, city=cities, start=starts)
    def replace(self, number, city, start):
        old = self.claim(number)
        self.say((*self.rows[old].triple[:2], city), start, "", replaces=old)

    @has_claims
    @rule(number=picks, until=starts)
    def end(self, number, until):
        id = self.claim(number)
        self.revise(lambda change: change.end(id, until), self.ids[id], "end", valid_until=until)

    @has_claims
    @rule(number=picks, action=st.sampled_from(["archive", "restore", "retract"]))
    def mark(self, number, action):
        id = pick((action == "restore" and self.state.having("archived")) or self.state.all(Claim), number)
        self.revise(lambda change: change.mark(id, action), self.ids[id], action)

    @has_claims
    @rule(number=picks, city=cities)
    def correct(self, number, city):
        id = self.claim(number)
        triple = (*self.rows[id].triple[:2], city)
        if len(Change(self.rows, DOOM, self.numbers).absorbers(id, triple)) <= 1:
            self.revise(lambda change: change.correct(id, triple), self.ids[id], "correct", **sentence(triple))

    @has_claims
    @rule(one=picks, other=picks)
    def merge(self, one, other):
        id, other = self.claim(one), self.claim(one + other + 1)
        self.revise(lambda change: change.merge(id, other), self.ids[id], "merge", others=[self.ids[other]])

    @precondition(lambda machine: machine.state.having("merged"))
    @rule(number=picks, by_survivor=st.booleans())
    def unmerge(self, number, by_survivor):
        id = pick(self.state.having("merged"), number)
        id = self.state.survivor(id) if by_survivor else id
        self.revise(lambda change: change.unmerge(id), self.ids[id], "unmerge")

    @has_claims
    @rule(number=picks, which=picks, start=starts | st.just("unknown"), until=ends | st.just("open"))
    def amend_a_period(self, number, which, start, until):
        id = self.state.survivor(self.claim(number))
        saying = pick(self.state.words(Saying, id), which)
        assertions = [found["id"] for found in self.memory.fetch(self.ids[id])["assertions"] if "stance" not in found]
        is_whole = len(assertions) == len(self.state.words(Saying, id))  # `fetch` cuts a long list short
        if is_whole and (start or until):
            period = {"valid_from": start, "valid_until": until, "assertion": pick(assertions, which)}
            self.revise(lambda change: change.amend(id, saying, start, until), self.ids[id], "amend", **period)

    @precondition(lambda machine: machine.history)
    @rule(numbers=st.lists(picks, min_size=1, max_size=3))
    def undo(self, numbers):
        for number in numbers:
            id, before, after = pick(self.history, number)
            self.revise(lambda change, before=before, after=after: change.undo(before, after.rows), id, "undo")

    @rule(days=st.sampled_from([1, 40, 200]))
    def let_time_pass(self, days):
        self.clock.now += timedelta(days=days)

    @precondition(lambda machine: machine.history)
    @rule(number=picks, by_date=st.booleans())
    def look_back(self, number, by_date):
        id, _, state = pick(self.history, number)
        known_at = state.now.isoformat() if by_date else id
        self.compare(state, known_at=known_at)
        self.compare_moments(state, MOMENTS, known_at=known_at)

    @invariant()
    def both_answer_alike(self):
        self.compare(self.state)
        self.compare_moments(self.state, MOMENTS[len(self.history) % 7 :: 7])

    @invariant()
    def two_homes_at_once_are_disputed(self):
        """Held to no model: where both could be current, only an end that may have come already excuses it."""
        answers = {id: found for id, found in self.state.answers().items() if found[0] == "current"}
        for one, other in combinations(answers, 2):
            if self.rows[one].triple[1] in ONE_AT_A_TIME and self.rows[one].triple[:2] == self.rows[other].triple[:2]:
                ends = filter(None, (date(answers[id][2]) for id in (one, other)))
                assert (answers[one][3] and answers[other][3]) or any(end.first <= self.clock.now for end in ends)

    def compare(self, state, **when):
        hits = listed(self.memory, [*TENSES, "archived", "retracted"], **when)
        expected = {self.ids[id]: (" ".join(state.rows[id].triple), *found) for id, found in state.answers().items()}
        assert {hit["id"]: (hit["text"], *answer(hit)) for hit in hits} == expected

    def compare_moments(self, state, moments, **when):
        for moment in moments:
            found = {hit["id"] for hit in listed(self.memory, TENSES, valid_at=moment, **when)}
            assert found == {self.ids[id] for id in state.valid_at(moment)}, moment


@pytest.fixture
def examples(engine, pytestconfig):
    if pytestconfig.getoption("engines") != "both":
        return EXAMPLES
    return EXAMPLES // 3 if engine == "postgres" else EXAMPLES // 2


def test_the_memory_answers_as_the_plain_model_does(fresh_memory, clock, examples):
    limits = settings(max_examples=examples, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: SideBySide(fresh_memory(), clock), settings=limits)


periods = st.tuples(dates, st.just("") | dates).filter(lambda period: in_order(*period))


def test_any_order_of_the_same_dated_claims_gives_the_same_answers(fresh_memory, clock, examples):
    def answers_after(claims):
        clock.now = BEGINNING
        with fresh_memory() as memory:
            for city, period in claims:
                clock.now += timedelta(seconds=1)
                memory.remember([sentence(("Ana", "lives_in", city), *period)])
            asked = {moment: listed(memory, TENSES, valid_at=moment) for moment in MOMENTS} | {
                "": listed(memory, TENSES)
            }
        return {
            (moment, hit["text"]): (answer(hit), hit.get("labels")) for moment, hits in asked.items() for hit in hits
        }

    @settings(max_examples=examples // 2, suppress_health_check=list(HealthCheck))
    @given(claims=st.lists(st.tuples(cities, periods), min_size=2, max_size=6), data=st.data())
    def agree(claims, data):
        assert answers_after(claims) == answers_after(data.draw(st.permutations(claims)))

    agree()
