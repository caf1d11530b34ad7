import json

import pytest

from erstwhile import Memory, Refused
from tests.driving import agent, revise, run, store
from tests.writing.reviewing import accept, let_pass, reject

TEXTS = ("The queue holds 100 jobs.", "The queue holds 250 jobs.")


def conflict(memory):
    return [store(memory, text)["id"] for text in TEXTS]


def found(memory, **more):
    return memory.reflect(checks=["contradictions"], **more)["findings"]


def decide(memory, verdict, **more):
    (finding,) = found(memory, settled=verdict == "reopen")
    return memory.resolve([{"id": finding["id"], "verdict": verdict, **more}])


@pytest.fixture
def inbox(home):
    with Memory(actor="careful", mode="inbox") as opened:
        yield opened


def test_the_weightier_finding_comes_first_and_pages_neither_skip_nor_repeat(memory):
    conflict(memory)
    for text in ("Ben waters the office plants.", "The office plants are watered by Ben."):
        store(memory, text)
    memory.remember([{"text": f"The retro is on {day}."} for day in ("Monday", "Friday")])
    checks = ["duplicate_claims", "contradictions"]

    whole = memory.reflect(checks=checks)
    first = memory.reflect(checks=checks, limit=2)
    rest = memory.reflect(checks=checks, offset=first["next_offset"])

    assert [one["check"] for one in whole["findings"]] == ["contradictions", "contradictions", "duplicate_claims"]
    assert first["findings"] + rest["findings"] == whole["findings"]
    assert "next_offset" not in rest


def test_a_dismissed_finding_stays_away_until_it_is_reopened_or_a_subject_changes(memory):
    old, _ = conflict(memory)
    decide(memory, "dismiss", reason="Two queues.")
    revise(memory, old, "amend", tags=["jobs"])
    assert found(memory) == []
    assert found(memory, settled=True)[0]["settled"]["reason"] == "Two queues."

    decide(memory, "reopen")
    decide(memory, "dismiss")
    revise(memory, old, "correct", text="The queue holds 120 jobs.")
    assert len(found(memory)) == 1


def test_a_deferred_finding_returns(memory, monkeypatch):
    conflict(memory)
    with pytest.raises(Refused, match="future"):
        decide(memory, "defer", until="2001")
    decide(memory, "defer")
    assert found(memory) == []

    let_pass(monkeypatch, hours=15 * 24)
    assert len(found(memory)) == 1


def test_a_stale_id_or_an_unlisted_verdict_changes_nothing(memory):
    old, _ = conflict(memory)
    (finding,) = found(memory)
    with pytest.raises(Refused, match="end_first"):
        decide(memory, "follow")
    revise(memory, old, "correct", text="The queue holds 120 jobs.")

    with pytest.raises(Refused, match="stale"):
        memory.resolve([{"id": finding["id"], "verdict": "end_first"}])
    assert memory.fetch(old)["status"] == "current"


def test_in_inbox_mode_a_verdict_is_one_readable_proposal(memory, inbox, owner):
    old, _ = conflict(memory)
    proposal = decide(inbox, "end_first")["proposal"]
    assert (memory.fetch(old)["status"], found(inbox)) == ("current", [])

    shown = run("review", "diff", proposal).stdout
    print(shown)
    assert "end first (contradictions)" in shown
    assert "pins" not in shown
    accept(owner, proposal)
    assert memory.fetch(old)["status"] == "past"


@pytest.mark.parametrize("verdict", ["dismiss", "contradict", "retract_first"])
def test_a_rejected_verdict_does_not_nag_until_a_subject_changes(memory, inbox, owner, verdict):
    old, _ = conflict(memory)
    proposal = decide(inbox, verdict)["proposal"]
    assert found(inbox) == []
    reject(owner, proposal)
    assert found(inbox) == []
    assert found(inbox, settled=True)[0]["settled"]["state"] == "rejected"

    revise(memory, old, "correct", text="The queue holds 120 jobs.")
    assert decide(inbox, verdict)["proposal"]


def test_a_waiting_dismissal_does_not_cover_a_later_wording(memory, inbox, owner):
    old, _ = conflict(memory)
    proposal = decide(inbox, "dismiss")["proposal"]
    revise(memory, old, "correct", text="The queue holds 120 jobs.")

    with pytest.raises(Refused):
        accept(owner, proposal)
    assert len(found(memory)) == 1


def test_a_verdict_on_the_owners_claim_waits_and_its_finding_returns_if_that_expires(memory, owner, monkeypatch):
    old, _ = conflict(owner)
    reply = decide(memory, "retract_first")
    assert (reply["verdicts"][0]["outcome"], "change" in reply) == ("proposed", False)
    assert (memory.fetch(old)["status"], found(memory)) == ("current", [])

    let_pass(monkeypatch, hours=365 * 24)
    assert len(found(memory)) == 1


def test_an_agent_asks_before_reopening_what_the_owner_dismissed(memory, owner):
    conflict(memory)
    decide(owner, "dismiss")
    proposal = decide(memory, "reopen")["proposal"]
    assert found(memory) == []

    accept(owner, proposal)
    assert len(found(memory)) == 1


@pytest.mark.slow
@pytest.mark.anyio
async def test_over_mcp_a_reader_reflects_and_a_writer_resolves(memory):
    old, _ = conflict(memory)
    async with agent(env={"ERSTWHILE_MODE": "read-only"}) as reader:
        (finding,) = (await reader.call("reflect", checks=["contradictions"]))["findings"]
        assert "resolve" not in [tool.name for tool in (await reader.client.list_tools()).tools]
    async with agent() as writer:
        await writer.call("resolve", verdicts=[{"id": finding["id"], "verdict": "end_first"}])
        assert (await writer.call("fetch", id=old))["status"] == "past"
        listed = (await writer.client.list_tools()).model_dump(mode="json", by_alias=True, exclude_none=True)

    assert len(listed["tools"]) == 12
    assert len(json.dumps(listed, separators=(",", ":"))) <= 16_000
