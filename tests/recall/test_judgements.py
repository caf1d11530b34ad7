"""When the pair judge is asked, how its judgements are kept, and what is derived from them."""

import threading
import time
from contextlib import ExitStack

import pytest

from erstwhile import Memory
from erstwhile.recall.index import embedding, judging
from erstwhile.recall.state import similar
from erstwhile.system.background import CALLS
from erstwhile.system.pair_judge.judge import PairJudge
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from tests.driving import revise, run, store

OLD = "The Kestrel API listens on port 8080."
NEW = "We moved the Kestrel API to port 9443."
NEWEST = "The Kestrel API now listens on port 7000."
CHAT = [{"speaker": "Ana", "text": OLD, "at": "2020-01-01"}]
REMARKS = (
    "What a lovely hike that was! Did you see the view from the top of the mountain?",
    "That sounds wonderful. I love hiking in the mountains, it is so peaceful.",
    "Thanks for the photos of your hike! Which trail would you recommend?",
)


@pytest.fixture
def soon_at_leisure(monkeypatch):
    monkeypatch.setattr(embedding, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(embedding, "_POLL_SECONDS", 0.05)


@pytest.fixture
def asked(monkeypatch):
    """The pairs that the pair judge is given."""
    pairs = []
    judge = PairJudge.judge

    def watched(self, given):
        pairs.extend(given)
        return judge(self, given)

    monkeypatch.setattr(PairJudge, "judge", watched)
    return pairs


def update_of(memory, stored):
    with memory.session.space().view() as view:
        update = similar.likely_update(view, view.record(stored["id"]))
    return update.text if update else None


def newer_than(memory, stored):
    with memory.session.space().view() as view:
        return [later.text for later in similar.newer(view, view.record(stored["id"]))]


def judgements(memory):
    with memory.session.space().database.reading() as connection:
        return connection.run("SELECT earlier, later, label FROM judgements")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_write_does_not_wait_for_pairs_that_plainly_both_hold_and_reflect_judges_them(owner, asked):
    first, second = (store(owner, text) for text in REMARKS[:2])

    assert "similar" not in second
    assert newer_than(owner, first) == []
    assert asked == []
    assert owner.session.embeddings.judging.model.state != "ready"

    owner.reflect()
    owner.reflect()
    assert asked == [REMARKS[:2]]


@pytest.mark.sqlite
def test_an_update_that_the_screen_missed_is_found_later(owner, monkeypatch):
    monkeypatch.setattr(PairJudgeLoader, "is_worth_asking", lambda *_: False)
    old = store(owner, OLD)
    store(owner, NEW)
    assert update_of(owner, old) is None

    run("reindex")
    assert update_of(owner, old) == NEW


@pytest.mark.sqlite
def test_the_background_gives_way_to_a_call_after_one_pair(owner, asked, soon_at_leisure, monkeypatch):
    for text in REMARKS:
        store(owner, text)
    judge = PairJudge.judge
    call = ExitStack()

    def interrupted(self, pairs):
        if not asked:
            call.enter_context(CALLS.running())
        return judge(self, pairs)

    monkeypatch.setattr(PairJudge, "judge", interrupted)
    with Memory() as server:
        with call:
            server.search("hike")
            wait_until(lambda: judgements(owner))
            assert len(judgements(owner)) == len(asked) == 1
        wait_until(lambda: len(judgements(owner)) == 3)

    assert len(asked) == 3


def test_a_pair_is_judged_once_and_no_read_or_lone_write_asks(owner, asked):
    old = store(owner, OLD)
    store(owner, "Noor is allergic to cats.")
    assert asked == []

    store(owner, NEW)
    owner.search("Kestrel API port")
    owner.brief()
    run("reindex")

    assert asked == [(OLD, NEW)]
    assert update_of(owner, old) == NEW


@pytest.mark.sqlite
def test_others_can_write_while_a_pair_is_judged(owner, monkeypatch):
    judge = PairJudge.judge
    finished = []

    def meanwhile(self, pairs):
        writer = threading.Thread(target=store, args=(owner, "Noor is allergic to cats."))
        writer.start()
        writer.join(10)
        finished.append(not writer.is_alive())
        return judge(self, pairs)

    old = store(owner, OLD)
    monkeypatch.setattr(PairJudge, "judge", meanwhile)
    store(owner, NEW)

    assert finished == [True]
    assert update_of(owner, old) == NEW


@pytest.mark.sqlite
def test_a_write_is_kept_when_the_pair_judge_fails(owner, monkeypatch):
    old = store(owner, OLD)
    monkeypatch.setattr(PairJudge, "judge", lambda *_: 1 / 0)

    assert [one["id"] for one in store(owner, NEW)["similar"]] == [old["id"]]
    assert (update_of(owner, old), newer_than(owner, old)) == (None, [NEW])


@pytest.mark.sqlite
def test_where_both_hold_neither_names_the_other(owner):
    first = store(owner, "Maya plays basketball on Mondays.")

    assert "similar" not in store(owner, "Maya also plays football on Saturdays.")
    assert newer_than(owner, first) == []
    assert [label for _, _, label in judgements(owner)] == ["both"]


@pytest.mark.sqlite
def test_a_chain_of_updates_leads_to_the_last(owner):
    first, second, third = (store(owner, text) for text in (OLD, NEW, NEWEST))

    assert [update_of(owner, one) for one in (first, second, third)] == [NEWEST, NEWEST, None]
    with owner.session.space().view() as view:
        assert [old.text for old in similar.likely_outdated(view, view.record(third["id"]))] == [NEW, OLD]

    revise(owner, third["id"], "retract", reason="a guess")
    assert update_of(owner, first) == NEW


@pytest.mark.sqlite
def test_a_back_dated_claim_is_judged_as_the_earlier(owner, asked):
    new = store(owner, NEW)
    passage = owner.ingest(title="Chat", messages=CHAT)["passages"][0]["id"]
    old = store(owner, OLD, evidence=[{"passage": passage}])

    assert asked == [(OLD, NEW)]
    assert (update_of(owner, old), update_of(owner, new)) == (NEW, None)


@pytest.mark.sqlite
def test_what_is_said_again_is_judged_as_the_later(owner, asked):
    old = store(owner, OLD)
    store(owner, NEW)
    store(owner, OLD)

    assert asked == [(OLD, NEW), (NEW, OLD)]
    assert update_of(owner, old) is None


@pytest.mark.sqlite
def test_a_confirmation_overrules_the_judgement(owner):
    old = store(owner, OLD)
    store(owner, NEW)
    revise(owner, old["id"], "confirm")
    run("reindex", "--full")

    assert (update_of(owner, old), newer_than(owner, old)) == (None, [])


@pytest.mark.sqlite
def test_an_agent_s_claim_stands_beside_the_owner_s_until_the_owner_says_it(owner, memory):
    old = store(owner, OLD)
    store(memory, NEW)
    assert (update_of(owner, old), newer_than(owner, old)) == (None, [NEW])

    store(owner, NEWEST)
    assert update_of(owner, old) == NEWEST


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("old_fields", "new_fields"),
    [({"pinned": True}, {}), ({"type": "rule"}, {}), ({}, {"evidence": [{"url": "https://example.com/ports"}]})],
)
def test_a_guess_folds_nothing_pinned_and_no_rule_and_nothing_under_outside_text(memory, old_fields, new_fields):
    old = store(memory, OLD, **old_fields)
    store(memory, NEW, **new_fields)

    assert (update_of(memory, old), newer_than(memory, old)) == (None, [NEW])


def test_two_values_of_an_undeclared_relation_are_judged_however_they_are_worded(owner, asked):
    texts = ("Look for its machines in Frankfurt.", "Everything was migrated to Oregon last week.")
    for text, value in zip(texts, ("Frankfurt", "Oregon"), strict=True):
        store(owner, text, subject="Kestrel", relation="hosted_in", value=value)

    assert asked == [texts]


@pytest.mark.sqlite
def test_what_a_big_write_had_no_time_for_is_caught_up(owner, soon_at_leisure, monkeypatch):
    monkeypatch.setattr(judging, "_WRITE_WAITS_ALONE", -1)
    old = store(owner, OLD)
    store(owner, NEW)
    assert (update_of(owner, old), newer_than(owner, old)) == (None, [NEW])

    with Memory() as server:
        server.search("port")
        wait_until(lambda: judgements(owner))

    assert update_of(owner, old) == NEW


def test_another_judge_does_the_work_again(owner, asked, monkeypatch):
    old = store(owner, OLD)
    store(owner, NEW)
    monkeypatch.setattr(PairJudgeLoader, "fingerprint", "another")

    with Memory() as upgraded:
        upgraded.session.embeddings.judge_now(upgraded.session.space(), 30)

    assert asked.count((OLD, NEW)) >= 2
    assert update_of(owner, old) == NEW


def test_judgements_are_rebuilt_with_the_index_and_go_with_what_is_erased(owner):
    old = store(owner, OLD)
    new = store(owner, NEW)
    run("reindex", "--full")
    assert update_of(owner, old) == NEW

    run("erase", new["id"], "--yes")
    assert judgements(owner) == []
