import pytest

from erstwhile import Memory
from erstwhile.model.errors import Refused
from tests.app.reflect.test_intent import OF_INTENT, found, thing, titles
from tests.driving import agent, revise, store

CONSTRAINTS = {
    "People learn by doing": "understanding",
    "Learning before speed": "priority",
    "Pair on hard problems": "approach",
    "Weekly one-to-ones": "mechanics",
}


def edge(subject, relation, object):
    return {"text": f"{subject} {relation} {object}.", "subject": subject, "relation": relation, "object": object}


def signal(memory, text, **fields):
    return store(memory, text, kind="source", type="signal", fields={"target": "Coach"} | fields)["id"]


def judge(memory, verdict, check="unprocessed_signals", **more):
    return memory.resolve([{"id": found(memory, check)[0]["id"], "verdict": verdict, **more}])


@pytest.fixture
def coach(memory):
    return thing(memory, "role", "Coach")


@pytest.mark.slow
@pytest.mark.anyio
async def test_the_whole_cycle_from_framing_to_closing_a_discrepancy():
    async with agent() as client:

        async def remember(*memories):
            return [one["id"] for one in (await client.call("remember", memories=list(memories)))["memories"]]

        async def findings():
            return (await client.call("reflect", checks=OF_INTENT))["findings"]

        await remember(
            {"type": "agent", "title": "Ana", "fields": {"is_root": True}},
            {"type": "role", "title": "Coach"},
            {"type": "need", "title": "Feedback"},
            edge("Ana", "fills", "Coach"),
        )
        assert {one["check"] for one in await findings()} == {"missing_purpose", "unattached_needs"}
        await remember(edge("Coach", "purpose", "Juniors"), edge("Coach", "contains", "Feedback"))
        assert [one["check"] for one in await findings()] == ["incomplete_frames"]
        for title, layer in CONSTRAINTS.items():
            constraint = {"type": "constraint", "title": title, "fields": {"constraint_type": layer}}
            await remember(constraint, edge(title, "governs", "Coach"))
        assert await findings() == []

        seen = {"observer": "Ana", "target": "Learning before speed", "perceived_impact": "high"}
        [observed] = await remember({"type": "signal", "text": "I rewrote Bo's patch to ship on time.", "fields": seen})
        [waiting] = await findings()
        assert waiting["frame"]["of"]["title"] == "Coach"
        assert waiting["frame"]["priorities"] == waiting["targets"]

        verdict = {"id": waiting["id"], "verdict": "contradictory", "text": "Under a deadline, speed beats learning."}
        await client.call("resolve", verdicts=[verdict])
        [gap] = await findings()
        assert (gap["check"], gap["altitude"]) == ("open_discrepancies", "priority")
        assert {one["id"] for one in gap["about"]} == {observed, waiting["targets"][0]["id"]}
        after = await client.call("fetch", id=observed)
        assert after["text"] == "I rewrote Bo's patch to ship on time."
        assert after["fields"].items() >= {"perceived_impact": "high", "disposition": "contradictory"}.items()

        id = gap["subjects"][0]["id"]
        working = {"id": id, "action": "amend", "fields": {"lifecycle_state": "under_investigation"}}
        await client.call("revise", revisions=[working])
        [gap] = await findings()
        assert "`reason`" in await client.refusal("resolve", verdicts=[{"id": gap["id"], "verdict": "resolved"}])
        await client.call("resolve", verdicts=[{"id": gap["id"], "verdict": "resolved", "reason": "Plans have slack."}])
        assert await findings() == []
        assert (await client.call("fetch", id=id))["fields"]["lifecycle_state"] == "resolved"


def test_contradictions_come_first_then_impact_then_the_oldest(memory, coach):
    signal(memory, "Low", perceived_impact="low")
    signal(memory, "Older")
    signal(memory, "Newer", status="needs_classification")
    signal(memory, "High", perceived_impact="high")
    signal(memory, "Against", perceived_impact="low", disposition="contradictory", status="under_review")
    signal(memory, "Done", status="dismissed")
    assert titles(memory, "unprocessed_signals") == ["Against", "High", "Older", "Newer", "Low"]


@pytest.mark.parametrize("verdict", ["redundant", "additive", "contradictory", "unrelated"])
def test_no_disposition_is_given_bare(memory, coach, verdict):
    signal(memory, "Bo asks for reviews.")
    with pytest.raises(Refused, match=r"`(reason|text)`"):
        judge(memory, verdict)


def test_a_redundant_signal_names_the_record_that_says_it(memory, coach):
    id = signal(memory, "Bo asks for reviews.")
    with pytest.raises(Refused, match="already says"):
        judge(memory, "redundant", reason=f"See {id}.")
    judge(memory, "redundant", reason=f"See {store(memory, 'Bo wants reviews.')['citation']}.")
    assert memory.fetch(id)["fields"]["status"] == "resolved_into_update"


def test_an_additive_signal_becomes_a_claim_and_undo_takes_both_back(memory, coach):
    id = signal(memory, "Bo asks for reviews.")
    reply = judge(memory, "additive", text="Juniors want their work reviewed.")
    [claim] = reply["verdicts"][0]["created"]
    assert id in str(memory.fetch(claim))
    assert found(memory, "unprocessed_signals") == []
    revise(memory, reply["change"], "undo")
    assert titles(memory, "unprocessed_signals") == ["Bo asks for reviews."]


def test_a_signal_about_nothing_can_only_be_unrelated(memory):
    id = signal(memory, "It rained.", target=None)
    with pytest.raises(Refused, match="`target`"):
        judge(memory, "contradictory", text="It should be dry.")
    judge(memory, "unrelated", reason="Only weather.")
    assert memory.fetch(id)["fields"]["status"] == "dismissed"


def test_a_closed_gap_that_is_seen_again_opens_again(memory, coach):
    for text in ("I skipped Monday's review.", "I skipped Friday's review."):
        signal(memory, text)
        judge(memory, "contradictory", text="Reviews get skipped.")
        assert titles(memory, "open_discrepancies") == ["Reviews get skipped."]
        judge(memory, "resolved", "open_discrepancies", reason="They are in the calendar.")
        assert titles(memory, "open_discrepancies") == []


def test_in_inbox_mode_a_disposition_is_only_proposed(memory, coach):
    id = signal(memory, "I skipped a review.")
    with Memory(actor="guest", mode="inbox") as guest:
        assert judge(guest, "contradictory", text="Reviews get skipped.")["proposal"]
    assert memory.fetch(id)["fields"]["status"] == "unprocessed"
    assert found(memory, "open_discrepancies") == []


def test_what_the_observer_said_never_changes(memory, coach):
    id = signal(memory, "I skipped a review.", perceived_impact="high")
    judge(memory, "unrelated", reason="It was a holiday.")
    with pytest.raises(Refused, match="perceived_impact"):
        revise(memory, id, "amend", fields={"perceived_impact": "low"})
