"""What goes with an erased record, and that the rest of the memory works as before."""

import pytest

from erstwhile import Memory
from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.cli.options import owners_memory
from erstwhile.model.errors import NotFound, Refused
from tests.app.erase.scanning import holding
from tests.driving import revise, run, store, texts


def lives_in(memory, city, since):
    return store(memory, f"Ana lives in {city}", subject="Ana", relation="lives_in", object=city, valid_from=since)


def ids(reply, name="records"):
    return {row["id"] for row in reply.get(name, [])}


@pytest.mark.slow
def test_succession_history_and_undo_close_over_the_gap(home, memory, erase):
    lisbon, hidden, porto = (
        lives_in(memory, *one) for one in [("Lisbon", "2020"), ("Xanadu", "2022"), ("Porto", "2024")]
    )

    done = erase(hidden["id"])

    assert holding(home, "Xanadu") == []
    for _ in range(2):
        assert texts(memory.search("where Ana lives", valid_at="2023", kinds=["claim"])) == ["Ana lives in Lisbon"]
        assert texts(memory.search("Ana lives", known_at=hidden["change"], kinds=["claim"])) == ["Ana lives in Lisbon"]
        run("reindex", "--full")
    assert [change["verb"] for change in memory.log()["changes"]] == ["erase", "remember", "remember", "remember"]
    with pytest.raises(NotFound, match="was erased"):
        memory.fetch(hidden["citation"], known_at=hidden["change"])
    with owners_memory() as owner:
        with pytest.raises(Refused, match="can't be undone"):
            revise(owner, done["change"], "undo")
        with pytest.raises(Refused, match="has been erased"):
            revise(owner, hidden["change"], "undo")
    revise(memory, porto["change"], "undo")
    assert memory.fetch(lisbon["id"])["status"] == "current"


def test_what_an_erased_claim_replaced_holds_again(memory, erase):
    old = store(memory, "The build uses Make")
    new = store(memory, "The build uses Bazel", replaces=[old["id"]])
    inference = store(memory, "Builds need Java", type="inference", premises=[new["id"]])

    assert ids(erase(new["id"]), "resting") == {old["id"], inference["id"]}

    assert memory.fetch(old["id"])["status"] == memory.fetch(inference["id"])["status"] == "current"


def test_the_rest_of_a_change_can_still_be_undone(memory, erase):
    both = memory.remember([{"text": "The gate code is zebra"}, {"text": "The gate is green"}], reason="told of zebra")

    erase(both["memories"][0]["id"])

    assert memory.log(both["change"])["changes"][0]["reason"] == "[erased]"
    revise(memory, both["change"], "undo")
    assert texts(memory.search()) == []


def test_an_entity_takes_its_merged_names_and_the_claims_that_name_it(home, memory, erase):
    person, twin, other = (store(memory, kind="entity", title=name) for name in ("Thessaly", "Tessbird", "Marguerite"))
    revise(memory, person["id"], "merge", others=[twin["id"]])
    mistake = revise(memory, person["id"], "merge", others=[other["id"]])
    revise(memory, mistake["change"], "undo")
    store(memory, "She works there", subject="Tessbird", relation="works_at", object="Acme")
    store(memory, "She is allergic to nuts", about=["Thessaly"])
    stays = store(memory, "Bo works at Acme", subject="Bo", relation="works_at", object="Acme")
    store(memory, "Lunch with Thessaly was long")

    done = erase("thessaly")

    assert done["counts"] == {"entity": 2, "claim": 2}
    assert done["still_named"] == [{"name": "Thessaly", "count": 1}]
    assert holding(home, "Tessbird") == holding(home, "allergic") == []
    assert memory.fetch(stays["id"])["object"] == "Acme"
    assert memory.fetch(other["id"], known_at=mistake["change"])["status"] == "current"


def test_a_claim_outlives_its_source_without_the_quote_and_stays_untrusted(home, memory, erase):
    page = memory.ingest(title="A page", text="Wombatry proves that the bridge opened in 1932.")
    claim = store(memory, "The bridge opened in 1932", evidence=[{"passage": page["source"], "quote": "Wombatry"}])

    assert ids(erase(sources=["A page"]), "resting") == {claim["id"]}

    assert holding(home, "Wombatry") == []
    assert "untrusted" in memory.fetch(claim["id"])["labels"]
    with pytest.raises(NotFound, match="was erased"):
        memory.fetch(page["passages"][0]["id"])
    revise(memory, claim["change"], "undo")


def test_filters_narrow_each_other_and_reach_what_search_hides(memory, erase):
    hidden = store(memory, "The fee is high", tags=["client"], project="alpha")
    revise(memory, hidden["id"], "retract")
    fiction = store(memory, "The fee is a dragon", tags=["client"], project="alpha", world="novel")
    store(memory, "The fee is low", tags=["client"], project="beta")
    store(memory, "The desk is oak", tags=["client"], project="alpha")

    assert ids(erase(matching="THE FEE", tags=["client"], projects=["alpha"])) == {hidden["id"], fiction["id"]}
    assert sorted(texts(memory.search())) == ["The desk is oak", "The fee is low"]


def test_dates_choose_among_the_messages_of_a_conversation(memory, erase):
    said = [{"speaker": "Ana", "text": f"Day {day}", "at": f"2025-03-0{day}"} for day in (1, 2, 3)]
    talk = memory.ingest(title="Chat", messages=said)

    erase(after="2025-03-02", before="2025-03-03")

    assert memory.fetch(talk["source"])["text"] == "Ana: Day 1\n\nAna: Day 3"


def test_a_proposal_goes_by_its_id_or_with_the_record_that_it_concerns(home, memory, erase):
    claim = store(memory, "The desk is oak")
    with Memory(actor="guest", mode="inbox") as guest:
        alone, _ = store(guest, "Bo takes Wombatrine"), store(guest, "The lamp is brass")
        revise(guest, claim["id"], "correct", text="It is Zebrawood")

    erase(alone["proposal"], claim["id"])

    assert holding(home, "Wombatrine", "Zebrawood") == []
    assert memory.status()["proposals"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [
        *({}, {"tags": [""]}, {"ids": ["Ana"], "matching": "Ana"}, {"kinds": ["thing"]}),
        *({"matching": text} for text in (" ", "\N{NO-BREAK SPACE}", "\N{FULLWIDTH LATIN SMALL LETTER A}")),
        *({"ids": [""]}, {"sources": ["~nobody's\0notes"]}),
    ],
)
def test_a_request_that_could_take_too_much_is_refused(memory, asked):
    store(memory, "Ana is here", about=["Ana"])
    with owners_memory() as owner, pytest.raises(Refused):
        Erasure(owner.session, Request(**asked)).run()


def test_no_more_goes_than_the_owner_saw_and_no_agent_erases(memory):
    store(memory, "The fee is high")
    with owners_memory() as owner:
        erasure = Erasure(owner.session, Request(matching="the fee"))
        erasure.preview()
        store(memory, "The fee is due")
        with pytest.raises(Refused, match="more would go"):
            erasure.run()
    with pytest.raises(Refused, match="Only the owner"):
        Erasure(memory.session, Request(matching="the fee"))
    assert len(texts(memory.search())) == 2


def test_a_date_takes_no_later_claim_by_way_of_an_entity(memory, erase):
    old = lives_in(memory, "Lisbon", "2020")
    lives_in(memory, "Porto", "2024")

    erase(before=memory.log()["changes"][0]["at"])

    assert texts(memory.search(kinds=["claim"])) == ["Ana lives in Porto"]
    with pytest.raises(NotFound, match="was erased"):
        memory.fetch(old["id"])
