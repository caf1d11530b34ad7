"""Muting keeps an item out of one project's briefs and hooks."""

import json

import pytest

from erstwhile import Memory
from tests.driving import in_store, run, run_json
from tests.recall.pushed import EVERY_WAY, having, pushed, say
from tests.recall.test_sessions import answered, asked, keep_session

pytestmark = pytest.mark.sqlite

RULE = "Always run the database migrations with the walrus tool."
PROMPT = "run the database migrations with the walrus tool"


def test_a_global_rule_is_muted_in_one_project_only_and_is_still_found(memory):
    rule = say("global", RULE, type="rule")["id"]
    say("shop", "The shop opens at nine.")

    run("mute", rule, "--project", "shop")

    assert not having(RULE, pushed("shop", PROMPT))
    assert having(RULE, pushed("garden", PROMPT)) == EVERY_WAY
    assert RULE in json.dumps(memory.search(PROMPT))
    assert run_json("mute", "--project", "shop")["muted"] == [{"id": rule, "text": RULE}]

    run("unmute", rule, "--project", "shop")
    assert having(RULE, pushed("shop", PROMPT)) == EVERY_WAY


def test_a_mute_follows_a_renamed_project_and_an_agent_cannot_take_it_back(home):
    rule = say("shop", RULE, type="rule")["id"]
    change = run_json("mute", rule, "--project", "shop")["change"]
    run("revise", "shop", "rename_project", "--project", "store")

    with Memory(actor="claude", project="store") as agent:
        agent.revise([{"id": change, "action": "undo"}])

        assert RULE not in json.dumps(agent.brief())


def test_muting_an_update_does_not_bring_back_what_it_outdated(memory):
    say("shop", "The shop's API runs on port 8080.")
    update = say("shop", "The shop's API now runs on port 9090.")["id"]
    assert memory.brief(project="shop")["facts"][0]["older"]

    run("mute", update, "--project", "shop")

    assert "port" not in json.dumps(memory.brief(project="shop"))


def test_a_muted_session_gives_its_place_to_an_earlier_one(memory):
    ids = [
        keep_session(memory, f"Day {n}", asked("Go"), answered("Done."), day=f"2026-03-0{n}")[0] for n in (1, 2, 3, 4)
    ]

    run("mute", ids[-1], "--project", "shop")

    assert [turn["id"] for turn in memory.brief(project="shop")["conversations"]] == ids[2::-1]


def test_erasing_a_project_takes_its_name_out_of_the_mutes(home):
    rule = say("global", RULE, type="rule")["id"]
    say("shop", "The shop opens at nine.")
    run("mute", rule, "--project", "shop")

    run("erase", "--project", "shop", "--yes")

    assert not in_store("SELECT value FROM marks WHERE value LIKE '%shop%'")


def test_what_cannot_be_muted_is_refused_with_the_cause(home):
    rule = say("garden", RULE, type="rule")["id"]

    for arguments, cause in (
        (("mute", rule), "belongs to garden"),
        (("mute", rule, "--project", "gardn"), "Did you mean garden?"),
        (("mute", rule, "--project", "garden", "--entry", "1"), "no to-do list"),
        (("unmute", rule, "--project", "garden"), "isn't muted"),
    ):
        assert cause in run(*arguments, check=False).stderr
