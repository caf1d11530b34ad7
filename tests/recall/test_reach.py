"""Briefs and hooks give a project its own records, global ones, and the person's preferences."""

import pytest

from erstwhile import Memory
from tests.driving import revise, texts
from tests.recall.pushed import EVERY_WAY, having, pushed, say

pytestmark = pytest.mark.slow_on_postgres

TEXT, ASKED = "Packages are installed with pnpm", "How are packages installed?"


@pytest.mark.parametrize(
    ("project", "type", "ways"),
    [
        ("shop", "fact", EVERY_WAY),
        ("global", "fact", EVERY_WAY),
        ("personal", "preference", EVERY_WAY),
        ("personal", "decision", set()),
        ("bank", "preference", set()),
    ],
)
def test_a_claim_is_pushed_only_within_reach_and_found_everywhere(memory, project, type, ways):
    memory.remember([{"text": TEXT, "type": type, "project": project}])

    assert having("pnpm", pushed("shop", ASKED)) == ways
    assert texts(memory.search(ASKED)) == [TEXT]


def test_no_conversation_comes_from_outside_the_project(owner):
    for project in ("global", "personal", "parent"):
        owner.ingest(messages=[{"speaker": "assistant", "text": TEXT}], project=project)

    assert not having("pnpm", pushed("shop", ASKED, ["parent"]))
    assert having("pnpm", pushed("parent", ASKED)) == EVERY_WAY


def test_a_submodule_is_told_of_its_parent(memory):
    memory.remember([{"text": TEXT, "project": "shop"}])

    assert having("pnpm", pushed("lib", ASKED, ["shop"])) >= {"start", "prompt"}


def test_nothing_of_another_project_rides_along(memory):
    ours = say("shop", "The sale starts on Monday", about=["Sale"])
    theirs = say("bank", "The sale starts on Friday", about=["Sale"])
    revise(memory, ours["id"], "contradict", others=[theirs["id"]])
    decision = say("shop", "The sale is announced by mail", type="decision")
    say("bank", "The mail about the sale bounced on Friday", type="outcome", fields={"decision": decision["id"]})
    with Memory(actor="intern", mode="inbox", project="bank") as intern:
        intern.remember([{"text": "The vault opens on Friday"}])

    given = pushed("shop", "When does the sale start?")

    assert having("Monday", given) == EVERY_WAY
    assert not having("Friday", given) | having("bank", given)


def test_an_entitys_description_stays_where_it_was_given():
    say("bank", "Owes us forty thousand", kind="entity", type="organization", title="Acme")
    say("shop", "Acme ships our parcels", about=["Acme"])

    given = pushed("shop", "Acme")

    assert having("parcels", given) >= {"start", "brief", "topic"}
    assert not having("forty", given)
    assert "topic" in having("forty", pushed("bank", "Acme"))
