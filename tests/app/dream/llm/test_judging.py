import json

import pytest

from tests.app.dream.llm.stand_in import accept, dream
from tests.driving import in_store, revise, run_json, store

pytestmark = pytest.mark.slow_on_postgres


def from_outside(memory, text, **more):
    passage = memory.ingest(title="A web page", text=text)["passages"][0]["id"]
    return store(memory, text, evidence=[{"passage": passage}], **more)["id"]


def test_a_newer_look_alike_ends_the_older_once_the_owner_agrees(chat, memory):
    old = store(memory, "The team's stand-up is in the blue room.")["id"]
    from_outside(memory, "The team's stand-up is in the green room.")
    chat.answer = lambda data: [{"action": "outdated", "older_quote": "red room", "newer_quote": "green room"}]
    assert dream("supersede")["dropped"] == {"quote not in the cited text": 1}

    chat.answer = lambda data: [{"action": "outdated", "older_quote": "blue room", "newer_quote": "green room"}]
    stage = dream("supersede")
    assert memory.fetch(old)["status"] == "current"
    assert "untrusted" in json.dumps(run_json("review"))
    accept(stage)
    assert memory.fetch(old)["status"] == "past"


def test_a_pair_that_both_hold_is_asked_about_once_and_stays_a_finding(chat, memory):
    store(memory, "The team's stand-up is in the blue room.")
    store(memory, "The team's stand-up is in the green room.")
    dream("supersede")
    dream("supersede")

    assert len(chat.prompts) == 1
    assert memory.reflect(checks=["contradictions", "successions"])["findings"]


@pytest.mark.slow
def test_a_summary_cites_its_claims_and_carries_the_taint_of_all_that_the_model_read(chat, memory):
    facts = ["is written in Go", "runs in Frankfurt", "bills by the hour", "was named by Bo"]
    ids = [store(memory, f"Kestrel {fact}.", about=["Kestrel"])["id"] for fact in facts]
    from_outside(memory, "Kestrel has a mascot.", about=["Kestrel"])
    chat.answer = lambda data: [
        {
            "action": "sentence",
            "text": "Kestrel is written in Go, runs in Frankfurt and bills hourly.",
            "cites": ids[:3],
        },
        {"action": "sentence", "text": "Kestrel runs in 4 Frankfurt zones.", "cites": ids[1:2]},
        {"action": "sentence", "text": "Kestrel runs in Frankfurt.", "cites": ["a1aaaaaaaaaa"]},
    ]
    stage = dream("consolidate")

    assert stage["dropped"] == {"number that its evidence lacks": 1, "unknown record": 1}
    assert "untrusted" in json.dumps(run_json("review"))
    accept(stage)
    (note,) = (hit for hit in memory.search()["results"] if hit["kind"] == "note")
    assert all(f"{id}@1" in note["text"] for id in ids[:3])
    assert "zones" not in note["text"]
    store(memory, "Kestrel has no dark theme.", about=["Kestrel"])
    dream("consolidate")
    assert len(chat.prompts) == 1


@pytest.mark.slow
def test_a_lesson_rests_on_a_decision_and_its_outcome(chat, memory):
    store(memory, "We pick tabs over spaces.", type="decision")
    decision = store(memory, "We deploy on Fridays.", type="decision")["id"]
    outcome = store(memory, "Friday deploys caused 2 weekend outages.", type="outcome", fields={"decision": decision})
    lesson = {"action": "lesson", "outcome": outcome["id"], "quote": "weekend outages"}
    chat.answer = lambda data: [
        lesson | {"text": "Deploying on Fridays risks weekend outages."},
        lesson | {"text": "Friday deploys cause 80% of outages."},
    ]
    stage = dream("learn")
    accept(stage)
    dream("learn")

    assert (stage["dropped"], len(chat.prompts)) == ({"number that its evidence lacks": 1}, 1)
    (found,) = (hit for hit in memory.search()["results"] if hit.get("type") == "lesson")
    for id in (decision, outcome["id"]):
        revise(memory, id, "retract")
    assert {one["id"] for one in memory.fetch(found["id"])["changed_premises"]} == {decision, outcome["id"]}


def test_a_lesson_stays_where_its_outcome_was_said(chat, memory):
    everywhere = store(memory, "We deploy on Fridays.", type="decision", project="global")["id"]
    in_web = store(memory, "We cache every page.", type="decision", project="web")["id"]
    for decision, text in ((everywhere, "Acme had outages."), (in_web, "Acme saw stale prices.")):
        store(memory, text, type="outcome", fields={"decision": decision}, project="acme")
    chat.answer = lambda data: [
        {"action": "lesson", "outcome": one["id"], "quote": one["text"], "text": f"Beware: {one['text']}"}
        for one in data["outcomes"]
    ]

    accept(dream("learn"))

    assert in_store("SELECT text, project FROM records WHERE type = 'lesson'") == [
        ("Beware: Acme had outages.", "acme")
    ]


def test_what_is_read_from_a_source_stays_in_its_project(chat, memory, home):
    memory.ingest(title="Notes", text="Ana prefers pnpm.", project="web")
    (home / "drop").mkdir()
    (home / "drop" / "note.txt").write_text("Ana prefers tea.")
    chat.answer = lambda data: [
        {"action": "claim", "type": "preference", "passage": one["id"], "quote": one["text"], "text": one["text"]}
        for one in data["passages"]
    ]

    accept(dream("extract"))

    assert sorted(in_store("SELECT text, project FROM records WHERE kind = 'claim'")) == [
        ("Ana prefers pnpm.", "web"),
        ("Ana prefers tea.", "personal"),
    ]
