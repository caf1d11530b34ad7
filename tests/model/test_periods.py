"""Corners of the time rules, each as the shortest story that shows it. The state machine tries their combinations."""

from datetime import UTC, datetime

import pytest

from erstwhile import Refused
from tests.driving import revise, store, texts

pytestmark = pytest.mark.no_space

YEAR = str(datetime.now(UTC).year)


def lives_in(memory, city, **more):
    return store(memory, f"Ana lives in {city}", subject="Ana", relation="lives_in", object=city, **more)


def homes(memory, **when):
    """The current homes, and whether each is disputed."""
    hits = memory.search(kinds=["claim"], statuses=["current"], **when)["results"]
    return {hit["text"].split()[-1]: "disputed" in hit.get("labels", []) for hit in hits}


def test_a_late_report_of_an_older_home_leaves_a_return_in_place(memory):
    lives_in(memory, "Porto", valid_from="2021")
    lives_in(memory, "Braga", valid_from="2022")
    lives_in(memory, "Porto")
    lives_in(memory, "Faro", valid_from="2015")

    assert homes(memory) == {"Porto": False}


def test_a_repetition_still_gives_way_to_news_of_a_later_move(memory):
    lives_in(memory, "Porto", valid_from="2021")
    lives_in(memory, "Porto")
    lives_in(memory, "Faro", valid_from="2015")
    lives_in(memory, "Braga", valid_from="2022")

    assert homes(memory) == {"Braga": False}


def test_a_home_until_this_year_does_not_end_the_one_that_began_this_year(memory):
    lives_in(memory, "Porto", valid_from=f"{YEAR}-01")
    lives_in(memory, "Lisbon", valid_until=YEAR)

    assert homes(memory) == {"Porto": False}


@pytest.mark.parametrize(
    ("lisbon", "porto"),
    [({"valid_until": "2099"}, {"valid_from": "2020"}), ({"valid_from": YEAR, "valid_until": "2099"}, {})],
)
def test_a_stated_end_that_cannot_yield_is_in_dispute(memory, lisbon, porto):
    lives_in(memory, "Lisbon", **lisbon)
    lives_in(memory, "Porto", **porto)

    assert homes(memory) == {"Lisbon": True, "Porto": True}


def test_an_end_far_ahead_settles_no_dispute(memory):
    lisbon = lives_in(memory, "Lisbon", valid_from="2020")
    lives_in(memory, "Porto", valid_from="2020")

    revise(memory, lisbon["id"], "end", valid_until="2099")
    assert homes(memory) == {"Lisbon": True, "Porto": True}
    revise(memory, lisbon["id"], "end")
    assert homes(memory) == {"Porto": False}


def test_an_end_that_is_reported_later_settles_which_came_first(memory):
    lives_in(memory, "Lisbon", valid_from="2020")
    lives_in(memory, "Porto", valid_from="2020")
    lives_in(memory, "Lisbon", valid_from="2020", valid_until="2020")

    assert homes(memory) == {"Porto": False}


def test_what_was_ended_stays_past_when_a_successor_is_planned(memory):
    lisbon = lives_in(memory, "Lisbon", valid_from="2020")
    revise(memory, lisbon["id"], "end", valid_until=YEAR)
    lives_in(memory, "Porto", valid_from=f"{YEAR}-12-31T23:59:59Z")

    assert homes(memory) == {}


def test_an_undated_home_before_a_vague_move_excludes_nothing_in_that_year(memory):
    lives_in(memory, "Faro", valid_from="2015")
    lives_in(memory, "Lisbon")
    lives_in(memory, "Porto", valid_from="2020")

    assert "Ana lives in Faro" in texts(memory.search(statuses=["past"], valid_at="2020-03"))
    assert "Ana lives in Faro" not in texts(memory.search(statuses=["past"], valid_at="2021"))


def test_a_current_claim_shows_no_start_that_is_yet_to_come(memory):
    lives_in(memory, "Lisbon")

    assert "valid_from" not in lives_in(memory, "Lisbon", valid_from="2099")


def test_a_replacement_counts_from_the_start_that_it_gives(memory):
    postgres = store(memory, "We use Postgres", valid_from="2015")
    store(memory, "We use Redis", valid_from="2018")
    store(memory, "We use Redis", valid_from="2024", replaces=[postgres["id"]])

    assert memory.fetch(postgres["id"])["valid_until"] == "2024"


def test_a_plan_cannot_be_amended_into_being_over(memory):
    plan = lives_in(memory, "Porto", valid_from="2099")

    with pytest.raises(Refused, match="can't be over yet"):
        revise(memory, plan["id"], "amend", valid_until="unknown")


def test_an_end_cannot_be_brought_back_once_its_claim_is_gone(memory):
    lisbon = lives_in(memory, "Lisbon")
    reopened = revise(memory, revise(memory, lisbon["id"], "end")["change"], "undo")
    gone = revise(memory, lisbon["change"], "undo")

    with pytest.raises(Refused, match=f"{gone['change']}.* took back"):
        revise(memory, reopened["change"], "undo")


def test_a_claim_cannot_be_brought_back_once_its_subject_is_gone(memory):
    lisbon, porto = lives_in(memory, "Lisbon"), lives_in(memory, "Porto")
    without_porto = revise(memory, porto["change"], "undo")
    without_ana = revise(memory, lisbon["change"], "undo")

    with pytest.raises(Refused, match=f'{without_ana["change"]}.* took back "Ana"'):
        revise(memory, without_porto["change"], "undo")


def test_undoing_the_last_saying_does_not_swallow_a_later_correction(memory):
    first, second = store(memory, "The port is 80"), store(memory, "The port is 80")
    revise(memory, first["change"], "undo")
    corrected = revise(memory, first["id"], "correct", text="The port is 8080")

    with pytest.raises(Refused, match=corrected["change"]):
        revise(memory, second["change"], "undo")


@pytest.mark.slow
def test_the_oldest_of_a_long_line_leads_to_the_newest(memory):
    steps = [{"text": f"Plan {n}", "replaces": [f"memories[{n - 1}]"] if n else []} for n in range(210)]
    stored = memory.remember(steps)["memories"]

    assert memory.fetch(stored[0]["id"])["newer"][0]["id"] == stored[-1]["id"]
