import json

import pytest

from benchmarks.updates import score
from erstwhile import Memory
from erstwhile.system.embedders.loader import EmbedderLoader
from tests.driving import DATA, needs_data, revise, run, store

pytestmark = pytest.mark.slow_on_postgres

OLD, NEW = "The Kestrel API listens on port 8080.", "We moved the Kestrel API to port 9443."


def similar(stored):
    return [one["id"] for one in stored.get("similar", [])]


def newer(memory, stored, **more):
    """Return what a search puts above a claim: the hit that it is folded under, or else its own hit's `newer`."""
    for hit in memory.search("Kestrel API port", **more)["results"]:
        if hit["id"] == stored["id"]:
            return [one["id"] for one in hit.get("newer", [])]
        if stored["id"] in [old["id"] for old in hit.get("older", [])]:
            return [hit["id"]]
    raise AssertionError("The search does not show the claim.")


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(EmbedderLoader, "get", lambda *_, **__: None)


def test_an_update_and_the_old_sentence_name_each_other(memory):
    old, unrelated, new = store(memory, OLD), store(memory, "Noor is allergic to cats."), store(memory, NEW)

    assert [similar(one) for one in (old, unrelated, new)] == [[], [], [old["id"]]]
    assert newer(memory, old) == [new["id"]]
    assert newer(memory, new) == []


def test_an_update_needs_no_word_in_common(memory):
    old = store(memory, "I weigh 84 kilos.")
    assert similar(store(memory, "The scales said 78 kg this morning.")) == [old["id"]]


def test_news_of_a_change_need_not_say_what_changed(memory):
    store(memory, "We deploy on Tuesdays.")
    old = store(memory, "We use Jest for unit tests.")

    assert similar(store(memory, "We switched to Vitest.")) == [old["id"]]
    assert similar(store(memory, "The kitchen now has a kettle.")) == []


def test_in_one_batch_only_the_later_sentence_names_the_earlier(memory):
    old, new = memory.remember([{"text": OLD}, {"text": NEW}])["memories"]
    assert (similar(old), similar(new)) == ([], [old["id"]])


def test_at_most_three_show(memory):
    memory.session.embeddings.judging.model.is_on = False
    stored = [store(memory, f"The Kestrel API listens on port {port}.") for port in range(7000, 7006)]
    assert len(similar(stored[-1])) == len(newer(memory, stored[0])) == 3


def test_what_shares_only_a_name_does_not_come_with_the_closest(memory):
    store(memory, "The Kestrel API is written in Go.")
    store(memory, "Ben is on call for Kestrel in March.")
    old = store(memory, "Kestrel's nightly export runs at two.")

    assert similar(store(memory, "Kestrel's export is hourly.")) == [old["id"]]


def test_a_fact_that_changes_often_still_finds_its_last_value(memory):
    last = store(memory, OLD)
    for port in range(7000, 7014):
        new = store(memory, f"The Kestrel API listens on port {port}.")
        assert similar(new) == [last["id"]]
        revise(memory, last["id"], "retract", reason="a guess")
        last = new


def test_newer_follows_undo_and_known_at(memory):
    old, new = store(memory, OLD), store(memory, NEW)
    revise(memory, new["change"], "undo")

    assert newer(memory, old) == []
    assert newer(memory, old, known_at=new["change"]) == [new["id"]]
    assert newer(memory, old, known_at=old["change"]) == []


def test_a_claim_corrected_into_something_else_is_no_longer_newer(memory):
    old, new = store(memory, OLD), store(memory, NEW)
    revise(memory, new["id"], "correct", reason="wrong note", text="Noor is allergic to cats.")

    assert newer(memory, old) == []
    assert newer(memory, old, known_at=new["change"]) == [new["id"]]


def test_what_was_said_earlier_but_stored_later_is_not_newer(memory):
    new = store(memory, NEW)
    chat = memory.ingest(title="Chat", messages=[{"speaker": "Ana", "text": OLD, "at": "2020-01-01"}])
    old = store(memory, OLD, evidence=[{"passage": chat["passages"][0]["id"]}])

    assert similar(old) == []
    assert newer(memory, old) == [new["id"]]


def test_a_settled_pair_is_not_raised(memory):
    old = store(memory, OLD)
    assert similar(store(memory, NEW, replaces=[old["id"]])) == []


def test_worlds_and_projects_stay_apart_but_global_reaches_a_project(memory):
    store(memory, OLD, world="novel")
    store(memory, OLD, project="other")
    everywhere = store(memory, OLD, project="global")

    assert similar(store(memory, NEW, project="kestrel")) == [everywhere["id"]]


def test_other_projects_do_not_crowd_out_the_one_that_matters(memory):
    old = store(memory, OLD, project="kestrel")
    memory.remember([{"text": NEW, "project": f"other-{number}"} for number in range(80)])

    assert similar(store(memory, NEW, project="kestrel")) == [old["id"]]


def test_triples_about_different_subjects_are_no_lookalikes(memory):
    def uses(subject, tool):
        return store(memory, f"{subject} uses {tool} for tests.", subject=subject, relation="uses", object=tool)

    kestrel = uses("Kestrel", "Jest")
    assert similar(uses("Petrel", "Jest")) == []
    assert similar(uses("Kestrel", "Vitest")) == [kestrel["id"]]


def test_a_triple_is_no_update_of_one_that_leads_to_its_subject(memory):
    def feeds(subject, object):
        return store(memory, f"{subject} sends its logs to {object}.", subject=subject, relation="feeds", object=object)

    first = feeds("Kestrel", "Petrel")
    assert similar(feeds("Petrel", "Heron")) == []
    assert first["id"] in similar(feeds("Petrel", "Kestrel"))


def test_an_inference_is_no_update_of_its_premise(memory):
    premise = store(memory, OLD)

    assert similar(store(memory, "The Kestrel API needs port 8080 opened.", premises=[premise["id"]])) == []
    assert newer(memory, premise) == []


def test_two_declared_relations_are_lookalikes_only_about_the_same_object(memory):
    def ana(relation, object):
        text = f"Ana {relation.replace('_', ' ')} {object}."
        return store(memory, text, subject="Ana", relation=relation, object=object)

    employed = ana("works_at", "Porto Tidewater")
    assert similar(ana("lives_in", "Porto")) == []
    assert similar(ana("works_for", "Porto Tidewater")) == [employed["id"]]


@pytest.mark.usefixtures("no_model")
def test_keywords_stand_in_for_the_model(memory):
    old, unrelated, new = store(memory, OLD), store(memory, "The cat is asleep."), store(memory, NEW)

    assert (similar(unrelated), similar(new)) == ([], [old["id"]])
    assert newer(memory, old) == [new["id"]]


def test_pairs_are_found_again_when_the_vectors_arrive(home, monkeypatch):
    with monkeypatch.context() as patch, Memory() as memory:
        patch.setattr(EmbedderLoader, "get", lambda *_, **__: None)
        store(memory, "I weigh 84 kilos.")
        new = store(memory, "The scales said 78 kg this morning.")
    assert similar(new) == []

    run("reindex")
    with Memory() as memory:
        first = memory.search("What do I weigh in kilos?")["results"][0]
    assert new["id"] in [one["id"] for one in (first, *first.get("newer", []))]


@needs_data
def test_nine_in_ten_updates_show_and_nine_in_ten_lookalikes_stay(memory):
    results = score(memory, json.loads((DATA / "updates.json").read_bytes()))
    assert all(sum(results[kind]) >= 0.9 * len(results[kind]) for kind in ("update", "lookalike"))


def test_what_is_listed_at_once_outdates_nothing_else_in_the_list(memory):
    listed = ["Testing: Unit tests implemented", "Testing: Test coverage for core functionality"]
    triple = {"subject": "CPU", "relation": "implements"}
    edges = [triple | {"text": f"The core implements CPU {part}", "object": part} for part in ("Types", "Metrics")]

    assert not any(map(similar, memory.remember([*({"text": text} for text in listed), *edges])["memories"]))
    assert memory.reflect(checks=["contradictions", "successions", "duplicate_claims"])["findings"] == []


def test_an_outcome_is_no_update_of_its_decision(memory):
    decision = store(memory, "We moved the shop hosting to Fly.io.", type="decision")["id"]

    assert similar(store(memory, "Moving to Fly halved p95.", type="outcome", fields={"decision": decision})) == []
    assert "newer" not in memory.brief()["decisions"][0]


def test_an_answer_is_no_update_of_its_question(memory):
    question = store(memory, "Should we move to pnpm?", type="question")

    assert similar(store(memory, "We will not move to pnpm.", fields={"answers": question["id"]})) == []
    assert not any("newer" in hit for hit in memory.search("pnpm")["results"])


def test_the_last_value_is_among_the_newer_however_many_came_between(memory):
    stored = [store(memory, f"The Kestrel API listens on port {port}.") for port in (7000, 7001, 7002, 7003, 443)]
    first = memory.search("Kestrel API port 7000")["results"][0]
    assert stored[-1]["id"] in [one["id"] for one in (first, *first.get("newer", []))]
