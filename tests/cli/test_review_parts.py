"""Deciding a proposal's memories one by one, and many things at once."""

import pytest

from erstwhile import Memory
from erstwhile.cli.options import owners_memory
from erstwhile.clients.hooks.capture import tie_in
from erstwhile.model.errors import Refused
from erstwhile.model.records import Passage
from tests.cli.review_json import JsonReview
from tests.driving import revise, run, run_json, store, texts
from tests.writing.reviewing import lives_in

pytestmark = pytest.mark.slow_on_postgres

FACTS = ["Tabs are four wide.", "Lunch is at noon.", "We deploy on Tuesdays."]


@pytest.fixture
def owner():
    with owners_memory(actor="me") as opened:
        yield opened


@pytest.fixture
def reviewing(owner):
    return JsonReview(owner.session)


@pytest.fixture
def inbox():
    with Memory(actor="cursor", mode="inbox") as opened:
        yield opened


@pytest.fixture
def proposal(inbox):
    return inbox.remember([{"text": text} for text in FACTS])["proposal"]


def claims(memory):
    return sorted(texts(memory.search(kinds=["claim"], statuses=["current"])))


def queued(reviewing, queue="waiting", **narrowed):
    listing = reviewing.listing(queue, **narrowed)
    return [hit["id"] for hit in listing.get("proposals", listing.get("records"))]


def parts(reviewing, id):
    return [part["id"].removeprefix(id) for part in reviewing.diff(id).get("parts", [])]


def decided(reviewing, action, *ids, **more):
    reply = reviewing.decide(action, ids, **more)
    assert "error" not in reply, reply
    return reply


def test_each_memory_is_decided_by_itself_on_the_command_line(inbox, owner, proposal):
    assert f"{proposal}.3" in run("review", "list").stdout
    shown = run("review", "diff", f"{proposal}.2").stdout
    assert "Lunch" in shown and "Tabs" not in shown

    run("review", "accept", f"{proposal}.1")
    run("review", "reject", f"{proposal}.2", "--reason", "It is at one")
    assert claims(owner) == [FACTS[0]]
    assert [hit["id"] for hit in run_json("review", "list")["proposals"]] == [f"{proposal}.3"]
    assert (inbox.fetch(proposal)["status"], inbox.fetch(f"{proposal}.2")["comment"]) == ("split", "It is at one")
    with pytest.raises(Refused, match="It is at one"):
        store(inbox, FACTS[1])

    run("review", "accept", proposal)  # what is left of it
    assert claims(owner) == [FACTS[0], FACTS[2]]
    assert {(change["by"], "accepted_by" in change) for change in owner.log()["changes"]} == {("cursor", True)}


@pytest.mark.sqlite
def test_a_memory_that_rests_on_another_is_decided_with_it(inbox, owner, reviewing):
    memories = [
        {"text": FACTS[0]},
        {"text": "The build is red."},
        {"kind": "entity", "title": "Robert", "aliases": ["Bob"]},
        {"text": "So we can't release.", "premises": ["memories[1]"]},
        lives_in("Faro", who="Bob"),
        lives_in("Faro"),
    ]
    id = inbox.remember(memories)["proposal"]
    assert parts(reviewing, id) == [".1", ".2", ".3", ".6"]
    assert "rests on another" in reviewing.decide("accept", [f"{id}.4"])["decisions"][0]["error"]

    premise, inference = decided(reviewing, "accept", f"{id}.2")["decisions"][0]["memories"]

    assert claims(owner) == ["So we can't release.", "The build is red."]
    with owner.session.space().view() as view:
        assert [link.target for link in view.links_from(inference["id"])] == [premise["id"]]


@pytest.mark.sqlite
def test_revisions_of_one_record_stay_together_and_a_stale_part_stops_no_other(inbox, owner, reviewing):
    tabs, lunch = (store(owner, text)["id"] for text in FACTS[:2])
    revisions = [
        {"id": tabs, "action": "correct", "text": "Tabs are two wide."},
        {"id": lunch, "action": "retract"},
        {"id": tabs, "action": "amend", "pinned": True},
    ]
    id = inbox.revise(revisions)["proposal"]
    revise(owner, lunch, "correct", text="Lunch is at one.")
    assert parts(reviewing, id) == [".1", ".2"]

    first, second = reviewing.decide("accept", [f"{id}.1", f"{id}.2"])["decisions"]

    assert first["outcome"] == "accepted" and "stale" in second["error"]
    assert claims(owner) == ["Lunch is at one.", "Tabs are two wide."]


@pytest.mark.sqlite
def test_a_part_is_not_made_stale_by_deciding_its_fellow(inbox, owner, reviewing):
    ana = store(owner, "", kind="entity", title="Ana")["id"]
    described = {"kind": "entity", "title": "Ana", "text": "Our release manager."}
    id = inbox.remember([described, {"text": "We need a deputy.", "premises": [ana]}])["proposal"]

    decided(reviewing, "accept", f"{id}.1")
    assert "stale" not in reviewing.diff(f"{id}.2")
    decided(reviewing, "undo", f"{id}.1")
    decided(reviewing, "accept", f"{id}.2")


@pytest.mark.sqlite
def test_a_part_ends_nothing_that_was_not_shown(inbox, owner, reviewing):
    id = inbox.remember([{"text": FACTS[0]}, lives_in("Porto", valid_from="2025")])["proposal"]
    shown = {diff["id"]: diff["seen"] for diff in reviewing.diffs([f"{id}.1", f"{id}.2"])}
    store(owner, **lives_in("Faro", valid_from="2010"))

    assert [one["outcome"] for one in reviewing.decide("accept", list(shown), seen=shown)["decisions"]] == [
        "accepted",
        "failed",
    ]
    assert reviewing.decide("accept", [f"{id}.2"])["decisions"][0]["unseen"]
    assert "Ana lives in Faro" in claims(owner)

    reviewing.diff(f"{id}.2")
    decided(reviewing, "accept", f"{id}.2")
    assert claims(owner) == ["Ana lives in Porto", FACTS[0]]


@pytest.mark.sqlite
def test_only_the_part_that_cites_outside_text_is_untrusted(inbox, memory, reviewing):
    passage = memory.ingest(title="News", text="Acme sells anvils.")["passages"][0]["id"]
    cited = {"text": "Acme sells anvils.", "evidence": [{"passage": passage}]}
    id = inbox.remember([{"text": FACTS[0]}, {"text": FACTS[1]}, cited])["proposal"]

    decided(reviewing, "reject", f"{id}.1")

    assert reviewing.everything("accept") == {"ids": [f"{id}.2"], "left_out": [f"{id}.3"]}


@pytest.mark.parametrize("action", ["accept", "reject"])
def test_many_proposals_are_decided_and_taken_back_at_once(action, inbox, owner, proposal, reviewing):
    twice = store(inbox, FACTS[0], tags=["style"], project="global")["proposal"]
    waiting = [f"{proposal}.1", f"{proposal}.2", f"{proposal}.3", twice]
    batch = decided(reviewing, action, *waiting)["batch"]
    assert queued(reviewing) == []

    assert "4 decisions" in run("review", "undo", batch).stdout

    assert (queued(reviewing), claims(owner)) == (waiting, [])
    decided(reviewing, "accept", *waiting)
    assert "error" in reviewing.decide("undo", [batch])
    assert set(claims(owner)) == set(FACTS)


@pytest.mark.sqlite
def test_a_batch_that_cannot_be_taken_back_whole_stays_whole(owner, proposal, reviewing):
    done = decided(reviewing, "accept", f"{proposal}.1", f"{proposal}.2")
    store(owner, "So indent by four.", premises=[done["decisions"][0]["memories"][0]["id"]])

    assert "Can't undo" in reviewing.decide("undo", [done["batch"]])["decisions"][0]["error"]
    assert len(claims(owner)) == 3 and queued(reviewing) == [f"{proposal}.3"]


@pytest.mark.sqlite
@pytest.mark.parametrize("action", ["approve", "retract"])
def test_many_records_are_decided_as_shown_and_taken_back_at_once(action, memory, reviewing):
    memory.remember([lives_in("Faro", who=name) for name in ("Ana", "Bo", "Cy")])
    records = queued(reviewing, "unreviewed")
    shown = {diff["id"]: diff["seen"] for diff in reviewing.diffs(records)}

    batch = decided(reviewing, action, *records, seen=shown)["batch"]
    assert queued(reviewing, "unreviewed") == []
    assert len(claims(memory)) == {"approve": 3, "retract": 0}[action]

    decided(reviewing, "undo", records[0])
    assert decided(reviewing, "undo", batch)["decisions"][0]["text"] == "2 decisions"
    assert sorted(queued(reviewing, "unreviewed")) == sorted(records)


def test_all_from_one_session_are_decided_and_keep_their_turn(inbox, memory, owner, proposal, reviewing, tmp_path):
    transcript = tmp_path / "session.jsonl"
    transcript.write_text(
        '{"type": "user", "sessionId": "s1", "uuid": "u1", "cwd": "/nowhere", "timestamp": "2026-01-05T10:00:00Z", '
        '"message": {"role": "user", "content": "Note our house rules."}}\n'
    )
    run("import", str(transcript))
    space = owner.session.space()
    with space.view() as view:
        (prompt,) = view.ledger.rows(Passage, view.position, ordinal=0)
    written = memory.remember([{"text": "Reviews take a day."}])
    ties = {made: {"turn": prompt.origin} for made in (proposal, written["change"])}
    tie_in(space, owner.session.change_context("tie"), ties)
    elsewhere = store(inbox, "The port is 80.")["proposal"]
    store(memory, "The host is blue.")
    decided(reviewing, "reject", f"{proposal}.2")
    assert [(one["id"], one["count"]) for one in reviewing.origins()["sessions"]] == [(prompt.record, 2)]
    assert f"--session {prompt.record}" in run("review", "list").stdout
    assert queued(reviewing, "unreviewed", session=prompt.record) == [written["memories"][0]["id"]]

    done = run_json("review", "accept", "--all", "--session", prompt.record, "--yes")

    assert queued(reviewing) == [elsewhere]
    accepted = done["decisions"][0]["memories"][0]["id"]
    assert owner.fetch(accepted)["made_in"]["source"] == prompt.record
    with space.view() as view:
        assert (proposal, accepted) in view.tables.ties.said_in(view.position, [proposal])


@pytest.mark.sqlite
def test_parts_are_exported_and_erased_one_by_one_or_with_their_proposal(proposal, reviewing, tmp_path):
    batch = decided(reviewing, "reject", f"{proposal}.1", f"{proposal}.2")["batch"]
    run("export", str(tmp_path / "all.jsonl"))
    run("import", str(tmp_path / "all.jsonl"), "--space", "copy")
    run("review", "undo", batch, "--space", "copy")
    assert run_json("review", "list", "--space", "copy")["total"] == 3

    run("erase", "--matching", "Tabs are four", "--yes")
    assert (queued(reviewing, "decided"), queued(reviewing)) == ([f"{proposal}.2"], [f"{proposal}.3"])
    run("erase", proposal, "--yes")
    assert (queued(reviewing, "decided"), queued(reviewing)) == ([], [])
