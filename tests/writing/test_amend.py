from datetime import UTC, datetime, timedelta

import pytest

from erstwhile import Memory, Refused
from tests.driving import revise, run, store, texts

LISBON = {"subject": "Ana", "relation": "lives_in", "object": "Lisbon"}
WITH_OTHER = {"others": ["the other claim"]}


def links(memory, id):
    return sorted((link["kind"], link["text"]) for link in memory.fetch(id).get("links", []))


def said_long_ago(memory, text, days, **more):
    at = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    return store(memory, text, evidence=[{"passage": memory.ingest(text=text, at=at)["source"]}], **more)["id"]


def strength(memory, id):
    return memory.fetch(id)["strength"]


def test_fields_are_merged_and_the_reason_is_kept(memory):
    id = store(memory, "Which queue do we use?", type="question", fields={"owner": "Ana", "due": "May"})["id"]

    amended = revise(memory, id, "amend", reason="Settled today.", fields={"status": "resolved", "due": None})

    assert memory.fetch(id)["fields"] == {"owner": "Ana", "status": "answered"}
    assert (amended["citation"], memory.log(id)["changes"][0]["reason"]) == (f"{id}@2", "Settled today.")
    revise(memory, id, "amend", fields={"owner": "Ben"})
    assert memory.fetch(id)["fields"] == {"owner": "Ben", "status": "answered"}


def test_what_surrounds_the_wording_changes_without_a_new_revision(memory):
    stored = store(memory, "We use Redis.", tags=["old"])
    changes = {"type": "decision", "tags": ["queue"], "project": "shop", "confidence": 0, "importance": 0.9}

    revise(memory, stored["id"], "amend", **changes)

    after = memory.fetch(stored["id"])
    assert {name: after[name] for name in changes} == changes and after["citation"] == stored["citation"]
    assert texts(memory.search("Redis", types=["decision"], tags=["queue"], projects=["shop"])) == ["We use Redis."]
    revise(memory, stored["id"], "amend", tags=[])
    assert "tags" not in memory.fetch(stored["id"])


def test_a_renamed_entity_answers_to_its_old_name_too(memory):
    id = store(memory, kind="entity", title="Twitter")["id"]

    revise(memory, "Twitter", "amend", title="X")
    assert memory.fetch("Twitter")["id"] == memory.fetch("X")["id"] == id

    revise(memory, id, "amend", aliases=["Birdsite"])
    assert memory.fetch("birdsite")["aliases"] == ["Birdsite"]
    other = store(memory, kind="entity", title="Mastodon")["id"]
    assert other in revise(memory, id, "amend", title="Mastodon")["note"]


def test_a_claim_that_moves_to_another_world_stops_ending_real_ones(memory):
    lisbon = store(memory, "Ana lives in Lisbon.", **LISBON)["id"]
    dream = store(memory, "Ana lives in Atlantis.", **LISBON | {"object": "Atlantis"}, about=["Myths"])["id"]

    revise(memory, dream, "amend", world="novel")

    assert memory.fetch(lisbon)["status"] == "current"
    assert memory.fetch(dream)["subject_id"] == memory.fetch("Ana", world="novel")["id"]


def test_one_assertions_period_is_amended_by_its_id(memory):
    id = store(memory, "Ana sings.", valid_from="2010", valid_until="2012")["id"]
    store(memory, "Ana sings.", valid_from="2020")
    first, _ = memory.fetch(id)["assertions"]

    with pytest.raises(Refused, match=rf"one of: {first['id']} \(2010 to 2012\)"):
        revise(memory, id, "amend", valid_from="2009")
    revise(memory, id, "amend", assertion=first["id"], valid_from="2009")

    assert [said["valid_from"] for said in memory.fetch(id)["assertions"]] == ["2009", "2020"]


def test_amending_the_period_of_an_ended_claim_takes_its_end_into_account(memory):
    id = store(memory, "Ana sings.", valid_from="2010")["id"]
    revise(memory, id, "end", valid_until="2015")

    with pytest.raises(Refused, match="2015, is not after the start, 2020"):
        revise(memory, id, "amend", valid_from="2020")
    assert revise(memory, id, "amend", valid_until="2018")["valid_until"] == "2018"
    assert revise(memory, id, "amend", valid_until="open")["status"] == "current"


def test_an_events_date_follows_its_period_whichever_is_amended(memory):
    id = store(memory, "The site went down.", type="event", valid_from="2024-05-01")["id"]

    revise(memory, id, "amend", valid_from="2 May 2024")
    assert memory.fetch(id)["fields"]["date"] == "2024-05-02"
    assert revise(memory, id, "amend", fields={"date": "3 May 2024"})["valid_from"] == "2024-05-03"


def test_a_fact_that_becomes_an_event_keeps_its_date(memory):
    id = store(memory, "The site went down.", valid_from="2024-05-01")["id"]

    revise(memory, id, "amend", type="event")

    assert store(memory, "The site went down.", type="event", valid_from="2024-05-01")["id"] == id


def test_links_and_evidence_are_added_and_removed(owner):
    old, tax, id = (store(owner, text)["id"] for text in ("Bread is cheap.", "Tax rose.", "Food is dear."))
    url = "https://example.org/prices"

    revise(owner, id, "amend", about=["Prices"], premises=[tax], replaces=[old], evidence=[{"url": url}])
    assert links(owner, id) == [("about", "Prices"), ("premise", "Tax rose."), ("replaces", "Bread is cheap.")]
    assert (owner.fetch(old)["status"], owner.fetch(id)["evidence"][0]["url"]) == ("past", url)

    revise(owner, id, "amend", remove=["Prices", tax, old, url])
    assert links(owner, id) == [] and "evidence" not in owner.fetch(id)
    assert owner.fetch(old)["status"] == "current"


def test_evidence_is_removed_by_the_id_that_it_was_given_with(memory, owner):
    source = owner.ingest(messages=[{"speaker": "user", "text": "Tax rose."}])["source"]
    id = store(memory, "Tax rose.", evidence=[{"passage": source}])["id"]

    revise(memory, id, "amend", remove=[source])

    assert "evidence" not in memory.fetch(id) and len(memory.fetch(id)["assertions"]) == 1


def test_correcting_a_claim_into_another_merges_them(memory):
    right = store(memory, "We use Redis.", evidence=[{"url": "https://a.example"}])["id"]
    typo = store(memory, "We use Redsi.", evidence=[{"url": "https://b.example"}])["id"]

    corrected = revise(memory, typo, "correct", text="We use Redis.")

    assert corrected["status"] == "merged" and right in corrected["note"]
    assert memory.fetch(right)["corroboration"]["count"] == 2
    with pytest.raises(Refused, match="correct it in the same call"):
        revise(memory, typo, "unmerge")
    memory.revise([{"id": typo, "action": "unmerge"}, {"id": typo, "action": "correct", "text": "We use Valkey."}])
    assert sorted(texts(memory.search())) == ["We use Redis.", "We use Valkey."]


def test_correcting_the_text_alone_drops_a_triple_that_it_no_longer_says(memory):
    id = store(memory, "Ana lives in Lisbon.", **LISBON)["id"]
    assert "note" not in revise(memory, id, "correct", text="Ana has her home in Lisbon.")
    assert "triple was dropped" in revise(memory, id, "correct", text="Ana lives in Faro.")["note"]
    assert "relation" not in memory.fetch(id)


def test_correcting_a_text_that_never_named_the_object_keeps_the_triple(memory):
    id = store(memory, "Ana lives in the captial.", **LISBON)["id"]

    revise(memory, id, "correct", text="Ana lives in the capital.")

    assert memory.fetch(id)["object"] == "Lisbon"


def test_a_revision_says_what_it_left_behind(memory):
    id = store(memory, "Ana lives in Lisbon.", **LISBON)["id"]

    assert "text was left as it was" in revise(memory, id, "correct", object="Faro")["note"]
    assert id in revise(memory, "Ana", "retract")["note"]


def test_strength_halves_with_the_half_life_of_the_type_unless_pinned(memory):
    fresh = strength(memory, store(memory, "Tax rose.")["id"])
    fact = said_long_ago(memory, "The office has a lift.", 173)
    preference = said_long_ago(memory, "Ana prefers tea.", 693, type="preference")
    assert strength(memory, fact) == strength(memory, preference) == pytest.approx(fresh / 2, abs=0.01)

    revise(memory, fact, "amend", pinned=True)
    assert strength(memory, fact) == fresh
    revise(memory, fact, "amend", pinned=False)
    assert strength(memory, fact) < fresh


def test_confirming_refreshes_and_weakening_lowers_but_never_hides(memory):
    id = said_long_ago(memory, "The office has a lift.", 400)
    faded = strength(memory, id)

    revise(memory, id, "weaken")
    assert strength(memory, id) < faded
    assert texts(memory.search("lift", kinds=["claim"])) == ["The office has a lift."]
    revise(memory, id, "confirm")
    assert strength(memory, id) > faded


def test_an_archived_claim_is_out_of_sight_until_it_is_restored_or_said_again(memory):
    id = store(memory, "Tax rose.")["id"]
    revise(memory, id, "archive")
    assert texts(memory.search("tax")) == []
    with pytest.raises(Refused, match=r"is archived.*`restore`"):
        revise(memory, id, "confirm")

    revise(memory, id, "restore")
    assert texts(memory.search("tax")) == ["Tax rose."]
    revise(memory, id, "archive")
    assert store(memory, "Tax rose.")["id"] == id and texts(memory.search("tax")) == ["Tax rose."]


def test_a_renamed_project_goes_on_working_under_its_old_name(memory, owner):
    store(memory, "We use Redis.", project="shop")
    run("revise", "shop", "rename_project", "--project", "store")

    with Memory(project="shop") as inside:
        assert inside.fetch(store(inside, "We use Go.")["id"])["project"] == "store"
    assert len(texts(memory.search(projects=["shop"]))) == 2
    revise(owner, "store", "rename_project", project="shop")
    assert memory.status()["projects"] == ["shop"]


def test_merging_projects_joins_what_both_said_and_can_be_undone(memory):
    for project in ("shop", "store"):
        store(memory, "We use Redis.", project=project)
        store(memory, "Run make.", kind="note", title="Build", project=project)

    change = revise(memory, "shop", "rename_project", project="store")["change"]
    assert [hit["project"] for hit in memory.search()["results"]] == ["store"] * 2

    revise(memory, change, "undo")
    assert sorted(hit["project"] for hit in memory.search()["results"]) == ["shop", "shop", "store", "store"]


def test_a_memory_names_an_earlier_one_of_the_same_call(memory):
    tax = {"text": "Tax rose."}
    prices = {"text": "Prices will climb.", "premises": ["memories[0]"], "about": ["memories[0]"]}

    _, inference = memory.remember([tax, prices])["memories"]

    assert links(memory, inference["id"]) == [("about", "Tax rose."), ("premise", "Tax rose.")]
    with pytest.raises(Refused, match="Put it before"):
        memory.remember([prices, tax])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "more"),
    [
        ("correct", {"text": "Ana lives in Faro.", "object": "Faro"}),
        ("amend", {"tags": ["home"], "valid_from": "2001", "about": ["Homes"], "fields": {"floor": 2}}),
        ("amend", {"world": "novel"}),
        ("end", WITH_OTHER),
        ("merge", WITH_OTHER),
        ("contradict", WITH_OTHER),
        ("confirm", {}),
        ("weaken", {}),
        ("archive", {}),
        ("retract", {}),
    ],
)
def test_every_action_is_undone_and_redone(memory, action, more):
    ids = [store(memory, "Ana lives in Lisbon.", **LISBON)["id"], store(memory, "Tax rose.")["id"]]

    def state():
        # Revisions only ever grow, so citations and the history of wordings differ after an undo.
        return [memory.fetch(id) | {"citation": "", "history": []} for id in ids]

    more = {"others": ids[1:]} if more is WITH_OTHER else more
    before = state()
    change = revise(memory, ids[0], action, **more)["change"]
    after = state()
    undone = revise(memory, change, "undo")["change"]
    assert state() == before != after
    revise(memory, undone, "undo")
    assert state() == after


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "action", "more", "cause_and_fix"),
    [
        ("Home", "amend", {}, "needs something to change, such as"),
        ("Home", "amend", {"text": "Hm."}, "doesn't take text.*`correct`"),
        ("Home", "amend", {"remove": ["nonsense"]}, "has no link or evidence nonsense. Fetch it"),
        ("Home", "amend", {"confidence": 7}, "confidence"),
        ("Home", "amend", {"assertion": "abc", "tags": ["x"]}, "`assertion`.*valid_from"),
        ("Ana", "amend", {"project": "shop"}, "shared by all projects. Amend"),
        ("Home", "correct", {"text": "Ana lives in Lisbon."}, "says already. Give"),
        ("Home", "end", {"valid_until": "2001"}, "not after the start, 2020"),
        ("Home", "end", {"valid_until": "open"}, "can't be open. Remember it again"),
        ("Home", "end", {"others": ["Ana"]}, "Only a claim or a note can replace"),
        ("Ana", "end", {}, "Only a claim or a note can end. Archive"),
        ("Home", "merge", {}, "needs `others`"),
        ("Home", "merge", {"others": ["Home"]}, "itself"),
        ("Home", "merge", {"others": ["Ana"]}, "only two claims"),
        ("Home", "unmerge", {}, "no such merge.*Fetch"),
        ("Home", "contradict", {"others": ["Ana"]}, "Only claims and notes.*Remember"),
        ("Home", "restore", {}, "is current.*only to what is archived"),
        ("Home", "weaken", {"confidence": 0.1}, "doesn't take confidence.*`amend`"),
        ("nowhere", "rename_project", {"project": "shop"}, "No record is in the project.*`status`"),
        ("global", "rename_project", {"project": "shop"}, "`global` can't be renamed"),
    ],
)
def test_a_refusal_names_the_cause_and_the_fix(memory, id, action, more, cause_and_fix):
    named = {"Home": store(memory, "Ana lives in Lisbon.", valid_from="2020", **LISBON)["id"]}
    more = more | ({"others": [named.get(name, name) for name in more["others"]]} if "others" in more else {})
    with pytest.raises(Refused, match=cause_and_fix):
        revise(memory, named.get(id, id), action, **more)


def parents(memory):
    return sorted(hit["text"] for hit in memory.search(kinds=["claim"])["results"])


def test_changing_a_field_that_is_an_edge_retracts_the_old_edge(memory, owner):
    topic = store(memory, "Caching", type="topic", fields={"parent": "Speed"})["id"]
    (old,) = parents(memory)

    change = revise(memory, topic, "amend", fields={"parent": "Storage"})["change"]
    assert parents(memory) == [old.replace("Speed", "Storage")]
    revise(memory, change, "undo")
    assert parents(memory) == [old]

    revise(owner, memory.search(kinds=["claim"])["results"][0]["id"], "confirm")
    assert "proposal" in store(memory, "Caching", type="topic", fields={"parent": "Disks"})
    assert old in parents(memory)


@pytest.mark.parametrize("retracts", ["memory", "owner"])
def test_a_retracted_name_that_claims_still_use_keeps_one_succession(memory, owner, retracts):
    store(memory, "Someone else.", kind="entity", title="Ana")
    old = store(memory, "Ana lives in Lisbon.", **LISBON)["id"]
    revise({"memory": memory, "owner": owner}[retracts], "Ana", "retract")

    assert store(memory, "Ana lives in Porto.", **LISBON | {"object": "Porto"})["ended"] == [old]
    assert "Someone else." not in texts(memory.search("Ana"))


def test_a_correction_that_leaves_the_subject_behind_says_so(memory):
    id = store(memory, "Ana lives in Lisbon.", **LISBON)["id"]

    assert 'subject is still "Ana"' in revise(memory, id, "correct", text="Mia lives in Lisbon.")["note"]
