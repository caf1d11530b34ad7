import pytest

from erstwhile import Refused
from tests.driving import revise, run, store, texts

pytestmark = pytest.mark.slow_on_postgres

ON, OFF = "The cache is enabled.", "The cache is not enabled."


def claim(memory, text, **more):
    return store(memory, text, **more)["id"]


def published(memory, text, publisher, **more):
    source = memory.ingest(text=text, publisher=publisher, **more)["source"]
    return [{"passage": source, "quote": text}]


def sourced(memory, text, publisher, **more):
    return claim(memory, text, evidence=published(memory, text, publisher), **more)


def labels(memory, *ids):
    """Those about truth. Whose word a record is has tests of its own."""
    found = (label for id in ids for label in memory.fetch(id).get("labels", []))
    return [label for label in found if label not in ("unreviewed", "untrusted")]


def voices(memory, id):
    return memory.fetch(id)["corroboration"]["count"]


def home(memory, who, city, **more):
    return claim(memory, f"{who} lives in {city}.", subject=who, relation="lives_in", object=city, **more)


def disputed_pair(memory):
    on, off = sourced(memory, ON, "Ops"), sourced(memory, OFF, "Audit")
    revise(memory, on, "contradict", others=[off])
    return on, off


def test_a_fiction_neither_shows_in_nor_ends_nor_confirms_the_real_world(memory):
    real = home(memory, "Ana", "Lisbon", valid_from="2020")
    told = home(memory, "Ana", "Lisbon", valid_from="2020", world="novel")
    home(memory, "Ana", "Atlantis", valid_from="2024", world="novel")

    assert [memory.fetch(id)["status"] for id in (real, told)] == ["current", "past"]
    assert memory.fetch("Ana")["id"] != memory.fetch("Ana", world="novel")["id"]
    assert texts(memory.search("Atlantis", kinds=["claim"])) in ([], ["Ana lives in Lisbon."])
    assert texts(memory.search("Ana", kinds=["claim"], worlds=["novel"])) == ["Ana lives in Atlantis."]


@pytest.mark.parametrize("field", ["about", "premises", "replaces"])
def test_no_link_crosses_worlds(memory, field):
    real = claim(memory, ON)
    with pytest.raises(Refused, match="Only evidence and variants cross worlds"):
        store(memory, OFF, world="novel", **{field: [real]})


def test_variants_join_two_worlds_without_a_dispute(memory):
    real, told = claim(memory, ON), claim(memory, OFF, world="novel")
    revise(memory, real, "variant", others=[told])

    assert [(link["kind"], link["id"]) for link in memory.fetch(told)["links"]] == [("variant", real)]
    assert labels(memory, real, told) == []
    with pytest.raises(Refused, match=r"both are in real.*`contradict`"):
        revise(memory, real, "variant", others=[claim(memory, "The cache is warm.")])
    with pytest.raises(Refused, match="cross worlds"):
        revise(memory, real, "contradict", others=[told])


@pytest.mark.parametrize("settling", ["end", "retract"])
def test_a_contradiction_shows_on_both_sides_until_it_is_settled(memory, settling):
    on, off = disputed_pair(memory)
    hit = memory.search("Is the cache enabled?", kinds=["claim"])["results"][0]
    assert {hit["id"], hit["disputed_by"][0]["id"]} == {on, off}
    assert labels(memory, on, off) == ["disputed"] * 2

    revise(memory, off, settling)

    assert labels(memory, on, off) == []


def test_corroboration_counts_publishers_and_shows_its_working(memory):
    id = sourced(memory, ON, "Ops")
    store(memory, ON, evidence=published(memory, "Caching is on.", "OPS"))
    store(memory, ON)
    assert voices(memory, id) == 1

    store(memory, ON, evidence=[{"url": "https://www.example.org/a"}, {"url": "https://example.org/b"}])

    working = memory.fetch(id)["corroboration"]
    assert (working["count"], working["unsourced"]) == (2, 1)
    assert [(by["publisher"], len(by["assertions"])) for by in working["by"]] == [("Ops", 2), ("example.org", 2)]
    assert "corroboration: 2 (Ops, example.org)" in run("show", id).stdout


def test_an_assistants_echo_adds_no_voice_and_revives_nothing(memory):
    lisbon = home(memory, "Ana", "Lisbon")
    porto = home(memory, "Ana", "Porto")
    revise(memory, lisbon, "archive")
    kept = memory.ingest(messages=[{"speaker": "assistant", "text": "As I recall, Ana lives in Lisbon."}])

    echo = store(memory, "Ana lives in Lisbon.", evidence=[{"passage": kept["passages"][0]["id"]}])

    assert "only repeated" in echo["note"] and "change" not in echo
    assert [memory.fetch(id)["status"] for id in (lisbon, porto)] == ["archived", "current"]
    assert voices(memory, lisbon) == 0


@pytest.mark.parametrize(("action", "more"), [("correct", {"text": "Tax fell."}), ("end", {}), ("retract", {})])
def test_a_changed_premise_makes_all_that_rests_on_it_stale_until_that_is_undone(memory, action, more):
    tax = claim(memory, "Tax rose.")
    prices = claim(memory, "Prices will climb.", premises=[tax])
    sales = claim(memory, "Sales will drop.", premises=[prices])

    change = revise(memory, tax, action, **more)["change"]
    assert labels(memory, prices, sales) == ["stale"] * 2
    assert [premise["id"] for premise in memory.fetch(sales)["changed_premises"]] == [tax]

    revise(memory, change, "undo")
    assert labels(memory, prices, sales) == []


def test_confirming_an_inference_accepts_its_premises_as_they_are_now(memory):
    tax = claim(memory, "Tax rose by 2%.")
    prices = claim(memory, "Prices will climb.", premises=[tax])
    revise(memory, tax, "correct", text="Tax rose by 3%.")
    assert revise(memory, prices, "confirm")["labels"] == ["unreviewed"]

    revise(memory, tax, "retract")
    assert "stays stale" in revise(memory, prices, "confirm")["note"]


def test_premises_that_never_held_together_make_an_inference_unsound(memory):
    lisbon = home(memory, "Ana", "Lisbon", valid_from="2010", valid_until="2015")
    job = claim(memory, "Ana works at the port.", valid_from="2020")
    walk = claim(memory, "Ana walks to work.", premises=[lisbon, job])
    assert labels(memory, walk) == ["unsound"]

    revise(memory, job, "amend", valid_from="2012")
    assert labels(memory, walk) == []


def test_nothing_rests_on_itself_or_on_what_was_never_true(memory):
    tax = claim(memory, "Tax rose.")
    prices = claim(memory, "Prices will climb.", premises=[tax])
    with pytest.raises(Refused, match="would rest on itself"):
        revise(memory, tax, "amend", premises=[prices])
    revise(memory, tax, "retract")
    with pytest.raises(Refused, match=r"is retracted.*other premises"):
        store(memory, "Sales will drop.", premises=[tax])


def test_merged_claims_keep_every_source_and_wording_and_come_apart_again(memory):
    kept, other = sourced(memory, ON, "Ops"), sourced(memory, "Memoisation is switched on.", "Audit")
    revise(memory, kept, "merge", others=[other])

    assert (voices(memory, kept), memory.fetch(other)["merged_into"]) == (2, kept)
    assert texts(memory.search("memoisation", kinds=["claim"])) == [ON]
    assert store(memory, "Memoisation is switched on.")["id"] == kept

    revise(memory, other, "unmerge")
    assert [(memory.fetch(id)["status"], voices(memory, id)) for id in (kept, other)] == [("current", 1)] * 2
    assert len(memory.fetch(other)["assertions"]) == 2


def test_merged_entities_share_one_history_until_they_are_unmerged(memory):
    lisbon = home(memory, "Ana", "Lisbon", valid_from="2020")
    home(memory, "Ana Silva", "Porto", valid_from="2025")

    revise(memory, "Ana Silva", "merge", others=["Ana"])
    assert (memory.fetch("Ana")["title"], memory.fetch(lisbon)["status"]) == ("Ana Silva", "past")
    assert home(memory, "Ana Silva", "Lisbon", valid_from="2020") == lisbon

    revise(memory, "Ana Silva", "unmerge")
    assert (memory.fetch("Ana")["title"], memory.fetch(lisbon)["status"]) == ("Ana", "current")


def test_revising_by_an_absorbed_name_reaches_the_survivor_as_fetching_does(memory):
    memory.remember([{"kind": "entity", "title": name} for name in ("Postgres", "PostgreSQL")])
    revise(memory, "PostgreSQL", "merge", others=["Postgres"])

    assert revise(memory, "Postgres", "amend", tags=["database"])["id"] == memory.fetch("PostgreSQL")["id"]
    revise(memory, "Postgres", "unmerge")
    assert "tags" not in memory.fetch("Postgres")


def test_two_events_never_merge_even_by_way_of_a_fact(memory):
    first, second = (claim(memory, "The site went down.", type="event", valid_from=day) for day in ("2024", "2025"))
    fact = claim(memory, "There was an outage.")

    with pytest.raises(Refused, match="two events"):
        revise(memory, first, "merge", others=[second])
    with pytest.raises(Refused, match="two events"):
        revise(memory, fact, "merge", others=[first, second])


def test_a_disputed_pair_never_merges(memory):
    on, off = disputed_pair(memory)
    third = claim(memory, "Caching is on.")

    with pytest.raises(Refused, match=r"in dispute.*End or retract"):
        revise(memory, on, "merge", others=[off])
    with pytest.raises(Refused, match="in dispute"):
        revise(memory, third, "merge", others=[on, off])
    assert voices(memory, on) == 1


def test_merging_one_side_of_a_dispute_does_not_settle_it(memory):
    on, off = disputed_pair(memory)
    third = claim(memory, "Caching is on.")

    revise(memory, third, "merge", others=[on])

    assert labels(memory, third, off) == ["disputed"] * 2


def test_neither_a_fiction_nor_a_retracted_claim_replaces_a_fact(memory):
    real, told, wrong = claim(memory, ON), claim(memory, OFF, world="novel"), claim(memory, OFF)
    revise(memory, wrong, "retract")

    for other, cause in [(told, "cross worlds"), (wrong, "is retracted")]:
        with pytest.raises(Refused, match=cause):
            revise(memory, real, "end", others=[other])
    assert memory.fetch(real)["status"] == "current"


def test_what_was_never_true_cannot_become_history(memory):
    wrong = claim(memory, ON)
    revise(memory, wrong, "retract")

    for action, more in [("end", {}), ("correct", {"text": OFF}), ("restore", {}), ("amend", {"valid_until": "2024"})]:
        with pytest.raises(Refused, match=r"is retracted.*undo"):
            revise(memory, wrong, action, **more)
    with pytest.raises(Refused, match="is retracted"):
        store(memory, OFF, replaces=[wrong])


def test_fiction_never_corroborates_fact(memory):
    real, told = sourced(memory, ON, "Ops"), sourced(memory, ON, "Novelist", world="novel")
    revise(memory, real, "variant", others=[told])
    revise(memory, real, "confirm", evidence=published(memory, "It was on.", "Penguin", world="novel"))

    with pytest.raises(Refused, match="cross worlds"):
        revise(memory, real, "merge", others=[told])
    assert voices(memory, real) == 1


def test_an_inference_draws_on_its_premises_sources_and_not_the_reverse(memory):
    tax = sourced(memory, "Tax rose.", "Gazette")
    prices = sourced(memory, "Prices will climb.", "Analyst", premises=[tax])

    assert (voices(memory, tax), voices(memory, prices)) == (1, 2)


def test_correcting_or_ending_a_claim_keeps_its_type_confidence_and_sources(memory):
    id = sourced(memory, "We chose Redsi.", "Minutes", type="decision", confidence=0.8, fields={"rationale": "Fast."})
    revise(memory, id, "correct", text="We chose Redis.")
    revise(memory, id, "end")

    after = memory.fetch(id)
    assert (after["type"], after["confidence"], after["fields"]) == ("decision", 0.8, {"rationale": "Fast."})
    assert voices(memory, id) == 1


def test_sharing_a_passage_makes_nothing_a_premise(memory):
    evidence = published(memory, "Tax rose. Pets are nice.", "Gazette")
    tax = claim(memory, "Tax rose.", evidence=evidence)
    pets = claim(memory, "Pets are nice.", type="inference", evidence=evidence)

    revise(memory, tax, "correct", text="Tax fell.")

    assert labels(memory, pets) == []


def test_archiving_a_premise_flags_the_inference_and_restoring_it_clears_that(memory):
    tax = claim(memory, "Tax rose.")
    prices = claim(memory, "Prices will climb.", premises=[tax])

    revise(memory, tax, "archive")
    assert labels(memory, prices) == ["stale"]
    revise(memory, tax, "restore")
    assert labels(memory, prices) == []


def test_a_claim_and_its_own_successor_are_not_offered_as_look_alikes(memory):
    old = claim(memory, "The timeout is 30 seconds.")
    new = store(memory, "The timeout is 60 seconds.", replaces=[old])

    assert new["ended"] == [old] and "similar" not in new
    assert "similar" not in store(memory, "The timeout is 60 seconds.")
    assert "newer" not in memory.fetch(new["id"])
