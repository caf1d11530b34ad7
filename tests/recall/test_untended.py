"""After half a year in which nobody reviews anything, the memory is still useful."""

import json
import time

import pytest

from erstwhile import Memory
from erstwhile.app.dream.run import Request, dream
from erstwhile.model import limits
from erstwhile.model.replies import compact
from erstwhile.system.settings import load_settings
from tests.driving import run, run_json, store, texts
from tests.recall import half_year
from tests.recall.half_year import DECISIONS, LEDGER, PREFERENCES, SENTENCES, SHOP

pytestmark = pytest.mark.slow_on_postgres


def told(reply, section):
    return [item["text"] for item in reply.get(section, [])]


def items(reply):
    return [item for section in reply.values() if isinstance(section, list) for item in section]


@pytest.mark.slow
def test_half_a_year_without_review(home, tmp_path, monkeypatch):
    home.mkdir()
    (home / "config.toml").write_text("[backup]\ndaily = false\n")
    half_year.live(monkeypatch, tmp_path / "claude_config_dir", every=20, a_day=24, dream_every=6)
    hook = run("hook", "session-start", input=json.dumps({"cwd": SHOP})).stdout
    lines = json.loads(hook)["hookSpecificOutput"]["additionalContext"].split("\n")
    (opening,) = (line for line in lines if line.startswith('{"project"'))

    with Memory(actor="claude", project=SHOP) as memory:
        for brief in (memory.brief(), json.loads(opening)):
            assert len(compact(brief)) <= 6_000
            assert set(told(brief, "preferences")) >= set(PREFERENCES)
            assert set(told(brief, "decisions")) >= {*DECISIONS[SHOP], half_year.AGENTS_DECISION}
            assert half_year.LESSON in told(brief, "lessons")
            assert set(told(brief, "facts")) >= {half_year.OWNERS_FACT, "The shop is on Django 5.2."}
            assert max(one["at"] for one in brief["decisions"]) == brief["conversations"][0]["at"]
            assert not any(text in compact(brief) for text in (*DECISIONS[LEDGER], "Checked the queues"))
            assert not [one for one in items(brief) if one.get("by") == "ana" and "pending" in one.get("labels", ())]
            (dispute,) = brief["disputes"]
            assert told(dispute, "against") == ["The API runs on port 9443."]

        for topic, (_, (*old, latest)) in zip(
            ("staging cluster", "releases", "background jobs"), SENTENCES, strict=True
        ):
            for shown in (items(memory.brief(topic)), memory.search(topic)["results"]):
                outdated = [one for one in shown if one["text"] in old]
                folded = [text for one in shown if one["text"] == latest for text in told(one, "older")]
                assert outdated or set(folded) & set(old)
                assert all(latest in told(one, "newer") for one in outdated)
            assert next(one["text"] for one in items(memory.brief(topic)) if one["text"] in (*old, latest)) == latest
        assert [text for text in told(memory.brief("Django"), "facts") if "Django" in text] == [
            "The shop is on Django 5.2."
        ]
        assert texts(memory.search("Which port does the API run on?"))[0] == "The API runs on port 9443."

        assert memory.reflect()["findings"][0]["check"] == "disputes"
        assert len(memory.search(types=["journal"])["results"]) == 1
        waiting = run_json("review", "list")["proposals"]
        assert {one["by"] for one in waiting} == {"dream/forget", "dream/supersede"}


def test_dream_leaves_room_for_what_agents_propose(owner, memory, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSALS", 4)
    now = time.time_ns
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time_ns", lambda: now() - 200 * 86_400 * 10**9)
        memory.remember([{"text": f"Shelf {number} holds paint."} for number in range(5)])
    rule = store(owner, "We deploy on Tuesdays.")

    assert dream(load_settings(), Request(jobs=["forget"]))["stages"][-1]["stopped"] == "the inbox is full"
    assert "proposal" in memory.revise([{"id": rule["id"], "action": "retract"}], reason="never so")


def test_the_owners_word_comes_with_what_would_replace_it(owner, memory):
    store(owner, "I prefer long, detailed answers.", type="preference")
    store(memory, "Please keep your answers brief from here on.", type="preference")

    first, second = memory.brief()["preferences"]
    assert told(first, "newer") == [second["text"]]


def test_what_shares_only_a_name_casts_no_doubt_on_the_owners_word(owner, memory):
    store(owner, "Ana wants small commits with imperative subjects.", type="preference")
    store(memory, "Ana liked the review button better on the shipping page.", type="preference")

    assert "newer" not in memory.brief()["preferences"][0]


def test_a_full_section_still_shows_the_latest_and_a_project_its_own_first(owner, memory):
    owner.remember([{"text": f"Rule {number} holds.", "type": "decision", "project": "shop"} for number in range(40)])
    store(memory, "Invoices are sent as PDF.", project="shop")
    store(memory, "Refunds go to the original card.", type="decision", project="shop")
    store(owner, "The town is called Newford.", project="global")

    brief = memory.brief(project="shop")
    assert "Refunds go to the original card." in told(brief, "decisions")
    assert told(brief, "facts") == ["Invoices are sent as PDF.", "The town is called Newford."]
