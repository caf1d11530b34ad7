"""A search that starts with the rows of earlier searches answers as one that reads everything afresh."""

import random

import pytest

from erstwhile import Memory, Refused
from erstwhile.cli.options import owners_memory
from tests.driving import run, store, texts
from tests.writing.reviewing import lives_in

pytestmark = pytest.mark.sqlite

CITIES = ["Lisbon", "Porto", "Faro", "Cork"]


def searched(memory):
    return memory.search("Where does Ana live?", limit=20)


def change_something(memory, chance, changes):
    claims = [hit["id"] for hit in memory.search(kinds=["claim"], limit=20)["results"]]
    action = chance.choice(["move", "move", "talk", "end", "retract", "confirm", "correct", "merge", "undo"])
    if action == "move" or len(claims) < 2:
        return memory.remember([lives_in(chance.choice(CITIES)) | {"valid_from": str(chance.randint(2015, 2025))}])
    if action == "talk":
        messages = [{"speaker": "Ana", "text": f"I live near {chance.choice(CITIES)}."}]
        return memory.ingest(title="A talk", source="talk", messages=messages)
    one, other = chance.sample(claims, 2)
    revision = {"id": chance.choice(changes) if action == "undo" else one, "action": action}
    if action == "correct":
        revision["text"] = f"Ana lives in flat {chance.randint(1, 99)}."
    if action == "merge":
        revision["others"] = [other]
    return memory.revise([revision])


def test_searches_follow_every_kind_of_change(monkeypatch):
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")
    chance = random.Random(1)
    changes = []
    with owners_memory() as memory, owners_memory() as fresh:
        for _ in range(60):
            try:
                change = change_something(memory, chance, changes).get("change")
            except Refused:
                continue
            changes += [change] if change else []
            fresh.session.space().kept_rows.clear()

            assert searched(memory) == searched(fresh)
    assert len(changes) > 30


def test_a_search_sees_what_another_process_changed_or_erased():
    with Memory() as memory:
        id = store(memory, "Ana lives in Lisbon.")["id"]
        searched(memory)

        run("revise", id, "correct", "--text", "Ana lives in Porto.")
        store(memory, "Lunch is at noon.")
        assert texts(searched(memory))[0] == "Ana lives in Porto."

        run("erase", id, "--yes")
        assert "Porto" not in str(searched(memory))
