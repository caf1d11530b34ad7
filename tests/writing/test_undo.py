import pytest

from erstwhile import NotFound, Refused
from tests.driving import revise, store, texts


def undo(memory, done):
    return revise(memory, done["change"], "undo")


def uses(memory, what):
    return store(memory, f"The shop uses {what}.", subject="shop", relation="uses", object=what)


def test_undo_leaves_nothing_and_can_itself_be_undone(memory):
    claim = uses(memory, "Redis")
    undone = undo(memory, claim)

    assert memory.search("shop Redis")["results"] == []
    with pytest.raises(NotFound):
        memory.fetch(claim["id"])
    assert texts(memory.search("Redis", kinds=["claim"], known_at=claim["change"])) == ["The shop uses Redis."]
    with pytest.raises(Refused, match="undone already"):
        undo(memory, claim)

    undo(memory, undone)
    assert memory.fetch(claim["id"])["object"] == "Redis"
    assert memory.search("Redis")["results"][0]["id"] == claim["id"]
    undo(memory, claim)
    assert memory.search()["results"] == []


def test_undoing_a_correction_never_reuses_a_revision(memory):
    claim = store(memory, "It is red.")
    undo(memory, revise(memory, claim["id"], "correct", text="It is blue."))
    revise(memory, claim["id"], "correct", text="It is green.")

    assert [memory.fetch(f"{claim['id']}@{rev}")["text"][6:] for rev in (1, 2, 3, 4)] == [
        "red.",
        "blue.",
        "red.",
        "green.",
    ]


def test_a_later_amendment_blocks_and_is_named_until_it_is_undone(memory):
    claim = store(memory, "It is red.")
    corrected = revise(memory, claim["id"], "correct", text="It is blue.")
    with pytest.raises(Refused, match=corrected["change"]):
        undo(memory, claim)

    undo(memory, corrected)
    undo(memory, claim)
    assert memory.search()["results"] == []


def test_a_citation_a_link_or_an_appended_message_blocks(memory):
    source = memory.ingest(messages=[{"text": "We ship on Fridays."}])
    later = [
        lambda: store(memory, "Shipping is weekly.", evidence=[{"passage": source["passages"][0]["id"]}]),
        lambda: store(memory, "That chat was short.", about=[source["source"]]),
        lambda: memory.ingest(source=source["source"], messages=[{"text": "Usually."}]),
    ]
    for build in later:
        change = build()
        with pytest.raises(Refused, match=change["change"]):
            undo(memory, source)
        undo(memory, change)

    undo(memory, source)
    assert memory.search("Fridays")["results"] == []
    assert memory.status()["counts"]["passage"] == 0


def test_a_claim_that_another_also_said_stays_until_its_last_saying_goes(memory):
    first, second = store(memory, "Tests are seeded.", about=["CI"]), store(memory, "Tests are seeded.")
    undo(memory, first)
    assert len(memory.fetch(first["id"])["assertions"]) == 1

    undo(memory, second)
    assert memory.search(kinds=["claim"])["results"] == []


def test_an_entity_made_on_the_way_stays_once_it_is_used(memory):
    redis, _ = uses(memory, "Redis"), uses(memory, "Postgres")
    undo(memory, redis)

    assert sorted(texts(memory.search(kinds=["entity"]))) == ["Postgres", "shop"]


def test_undoing_a_retraction_does_not_make_twins(memory):
    retraction = revise(memory, store(memory, "It rains.")["id"], "retract")
    again = store(memory, "It rains.")
    with pytest.raises(Refused, match=again["change"]):
        undo(memory, retraction)


def test_the_log_tells_who_did_what_and_why(memory):
    claim = store(memory, "It is red.")
    store(memory, "Something else.")
    revise(memory, claim["id"], "correct", text="It is blue.", reason="looked again")

    newest, oldest = memory.log(claim["id"])["changes"]
    assert (newest["verb"], newest["by"], newest["reason"], oldest["id"]) == (
        "correct",
        "tester",
        "looked again",
        claim["change"],
    )
    assert (newest["operations"][0]["was"], newest["operations"][0]["text"]) == ("It is red.", "It is blue.")
    assert texts(memory.search("red", known_at=oldest["at"])) == ["It is red."]


def undone_changes(memory):
    return {change["id"]: change["undone_by"] for change in memory.log()["changes"] if "undone_by" in change}


def test_a_blocked_undo_names_all_that_is_in_its_way_and_takes_it_back_with_it(memory, owner):
    source = memory.ingest(messages=[{"text": "We ship on Fridays."}])
    citing = store(memory, "Shipping is weekly.", evidence=[{"passage": source["passages"][0]["id"]}])
    undo(memory, undo(memory, citing))
    corrected = revise(owner, citing["id"], "correct", text="Shipping is on Fridays.")
    store(memory, "The gate is green.")

    with pytest.raises(Refused, match="To take all 3 back") as refusal:
        undo(owner, source)
    id, *others = str(refusal.value).split("`erstwhile undo ")[1].split("`")[0].split()
    assert set(others) == {citing["change"], corrected["change"]}
    with pytest.raises(Refused, match=corrected["change"]):
        revise(owner, id, "undo", others=[citing["change"]])
    assert len(memory.search()["results"]) == 3

    together = revise(owner, id, "undo", others=others)
    assert texts(memory.search()) == ["The gate is green."]
    assert {id, *others} <= undone_changes(memory).keys()
    undo(owner, together)
    assert memory.fetch(citing["id"])["text"] == "Shipping is on Fridays."
    assert not {id, *others} & undone_changes(memory).keys()


def test_the_log_says_what_was_undone_whatever_happened_since(memory):
    claim = store(memory, "It is red.")
    blue = revise(memory, claim["id"], "correct", text="It is blue.")
    undone = undo(memory, blue)
    revise(memory, claim["id"], "correct", text="It is green.")
    revise(memory, claim["id"], "archive")
    revise(memory, claim["id"], "restore")  # which is no undo

    assert undone_changes(memory) == {blue["change"]: undone["change"]}
    with pytest.raises(Refused, match="undone already"):
        undo(memory, blue)
