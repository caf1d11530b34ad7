import pytest

from erstwhile import Memory
from erstwhile.model.replies import compact
from tests.driving import revise, store, texts


def talk(memory, *turns, **more):
    return memory.ingest(messages=[{"speaker": speaker, "text": text} for speaker, text in turns], **more)


def settled(memory):
    while "warning" in memory.search("anything"):
        pass
    return memory


EXACT = {
    "ERR_CONN_RESET": ("The proxy logs ERR_CONN_RESET.", "The connection was reset with an err, a conn reset err."),
    "C++": ("The engine is in C++.", "The engine is in C#, and a little C."),
    "C#": ("The editor is in C#.", "The editor is in C++."),
    "foo.bar-baz": (
        "We pinned foo.bar-baz last week, with several other packages.",
        "foo bar baz, foo.bar and bar-baz",
    ),
    "#4417": ("The crash on start is tracked in #4417.", "Port 4417 is open, 4417 it is."),
    "src/app/main.py": (
        "Routes are set up in src/app/main.py at start.",
        "main.py imports app from src; src/main.py too",
    ),
    '"release the lock"': (
        "Workers release the lock when they are done with a job.",
        "Lock the release. Release lock.",
    ),
}


@pytest.mark.parametrize("query", EXACT)
def test_exact_things_rank_first(memory, query):
    memory.remember([{"text": text} for pair in EXACT.values() for text in pair])

    holders = [text for pair in EXACT.values() for text in pair if query.strip('"') in text.replace("#,", "# ")]
    assert texts(memory.search(query))[0] in holders
    assert texts(memory.search(f"what do we know about {query}?"))[0] in holders


def test_words_are_found_inside_sentences_of_any_script(memory):
    facts = {
        "東京": "来週は東京で会議があります",
        "서울": "내일 서울에서 회의가 있습니다",
        "กรุงเทพ": "พรุ่งนี้ไปกรุงเทพด้วยรถไฟ",
    }
    facts |= {"ZURICH": "Das Büro ist in Zürich.", "北京": "明天在北京开会"}
    memory.remember([{"text": text} for text in facts.values()])

    assert {query: texts(memory.search(query))[0] for query in facts} == facts


def test_a_short_fact_is_not_buried_by_chatter(memory):
    for day in range(1, 9):
        lines = [f"Did my staging database migration {n} run? I think the port was blocked." for n in range(8)]
        talk(memory, *(("user", text) for text in lines), at=f"2025-03-0{day}")
    store(memory, "The staging database listens on port 5433.")

    assert "The staging database listens on port 5433." in texts(settled(memory).search("my staging database port"))[:2]


def test_what_an_assistant_repeats_word_for_word_is_one_hit(memory):
    asked, recalled = "Which port does staging use?", "Staging listens on port 5433."
    for day in (1, 2, 3):
        talk(memory, ("user", asked), ("assistant", recalled), at=f"2025-03-0{day}")

    assert sorted(texts(memory.search("staging port"))) == [recalled, asked, asked, asked]


def test_one_long_source_does_not_fill_the_page(memory):
    chapters = (f"# Step {n}\n\nDeploying the service, step {n}: deploy it with care." for n in range(60))
    manual = memory.ingest(title="Manual", text="\n\n".join(chapters))["source"]
    memory.ingest(title="Retro", text="In the retro we agreed that deploying the service on Fridays hurts.")
    talk(memory, ("user", "Deploying the service took an hour today."))

    hits = settled(memory).search("deploying the service")["results"]

    assert len({hit["source"] for hit in hits}) == 3
    assert len(memory.search("deploying the service", sources=[manual])["results"]) == 10


@pytest.mark.parametrize("as_triples", [True, False])
def test_a_two_step_question_is_answered(memory, as_triples):
    def fact(text, *triple):
        return {"text": text} | (
            dict(zip(("subject", "relation", "object"), triple, strict=True)) if as_triples else {}
        )

    shops = [fact(f"Shop{n} sells item{n}.", f"Shop{n}", "sells", f"item{n}") for n in range(30)]
    memory.remember([fact("Ana works at Brightwater.", "Ana", "works_at", "Brightwater"), *shops])
    memory.remember([fact("Brightwater makes solar pumps.", "Brightwater", "makes", "solar pumps")])

    hits = memory.search("what does Ana's employer sell?", limit=5, explain=True)["results"]

    assert [hit["text"] for hit in hits if "linked" in hit["why"]] == ["Brightwater makes solar pumps."]


def test_a_store_of_three_finds_by_meaning_and_knows_when_it_has_nothing(memory):
    facts = {"when do releases go out?": "We deploy on Tuesdays.", "pets": "Bo has a dog called Rex."}
    facts |= {"which editor do I like?": "Prefers Neovim for writing code."}
    memory.remember([{"text": text} for text in facts.values()])

    assert {query: texts(memory.search(query))[0] for query in facts} == facts
    assert "weak" not in memory.search("on which day do we deploy?")
    assert "Nothing matches well" in memory.search("boiling point of mercury")["weak"]
    assert texts(memory.search("on which day do we deploy?", min_score=5)) == ["We deploy on Tuesdays."]
    assert memory.search("boiling point of mercury", min_score=5)["results"] == []


def test_project_strength_and_pinning_reorder_equal_matches_and_hide_none(home):
    def order(memory):
        return [hit["project"] for hit in memory.search("which linter do we use?")["results"]]

    with Memory(project="a") as memory:
        ids = {name: store(memory, "The linter is ruff.", project=name)["id"] for name in "abc"}
        assert order(memory) == ["a", "c", "b"]
        revise(memory, ids["c"], "weaken")
        assert order(memory) == ["a", "b", "c"]
        revise(memory, ids["c"], "amend", pinned=True)
        assert order(memory) == ["a", "c", "b"]


def test_a_score_is_the_sum_of_its_named_parts(memory):
    store(memory, "Ana lives in Lisbon.", subject="Ana", relation="lives_in", object="Lisbon", valid_until="2020")
    talk(memory, ("user", "Where does Ana live?"), ("assistant", "She lived in Lisbon."))

    hits = settled(memory).search("where does Ana live?", explain=True)["results"]

    assert all(sum(hit["why"].values()) == pytest.approx(hit["score"], abs=0.1) for hit in hits)
    assert {"keywords", "meaning", "strength", "time"} <= next(h for h in hits if h["kind"] == "claim")["why"].keys()
    assert "why" not in memory.search("Ana")["results"][0]


def test_the_speaker_and_the_date_in_a_question_count(memory):
    talk(memory, ("Ana", "I adopted a cat."), ("Bo", "I adopted a cat too."), at="2023-05-08")
    talk(memory, ("Bo", "I adopted a parrot yesterday."), at="2024-02-01")
    settled(memory)

    assert memory.search("Which animal did Ana adopt?")["results"][0]["by"] == "Ana"
    assert texts(memory.search("What did Bo adopt in May 2023?"))[0] == "I adopted a cat too."
    assert texts(memory.search("What did Bo adopt on 31 January 2024?"))[0] == "I adopted a parrot yesterday."


def test_a_claim_is_told_apart_by_a_name_that_is_also_a_speaker(memory):
    talk(memory, ("Ana", "Morning!"), ("Bo", "Hello."))
    memory.remember([{"text": "Ana drinks tea."}, {"text": "Cy drinks tea."}])

    assert texts(memory.search("What does Ana drink?"))[0] == "Ana drinks tea."


def test_every_filter_applies_before_ranking(memory, monkeypatch):
    monkeypatch.setattr("erstwhile.recall.search.scoring._DEPTHS", (4,))
    memory.remember([{"text": f"Deploy number {n} went well."} for n in range(20)])
    old = store(memory, "The kettle was new.", valid_until="2020")["id"]
    kettle = store(memory, "The kettle is descaled.", type="decision", project="home", fields={"Room": "Kitchen"})["id"]
    chat = talk(memory, ("user", "Buy milk."), at="2021-06-01")
    milk = chat["passages"][0]["id"]

    def found(**filters):
        return [hit["id"] for hit in memory.search("deploy", **filters)["results"]]

    settled(memory)
    assert found(types=["decision"]) == found(projects=["home"]) == found(fields={"room": "kitchen"}) == [kettle]
    assert found(kinds=["passage"]) == found(sources=[chat["source"]]) == found(after="2021", before="2022") == [milk]
    assert [hit["id"] for hit in memory.search(before="2022")["results"]] == [chat["source"]]

    # Only the ledger knows what is past, so this one takes a deeper round.
    monkeypatch.setattr("erstwhile.recall.search.scoring._DEPTHS", (4, 40))
    assert found(statuses=["past"]) == [old]


def test_a_tight_budget_shows_the_matching_part_and_pages_do_not_overlap(memory):
    filler = "Nothing of note happened in this part of the long day. " * 7
    for n in range(12):
        memory.ingest(title=f"Day {n}", text=f"{filler}The quokka ate {n} leaves. {filler}")
    settled(memory)

    reply = memory.search("quokka", limit=5, max_chars=2_600)
    rest = memory.search("quokka", offset=reply["next_offset"])

    assert len(compact(reply)) <= 2_600
    assert [("quokka" in text, text[0]) for text in texts(reply)] == [(True, "…")] * 5
    assert len({hit["id"] for hit in [*reply["results"], *rest["results"]]}) == 12


def test_what_is_folded_gives_way_before_hits_do(home, monkeypatch):
    monkeypatch.setenv("ERSTWHILE_PAIR_JUDGE", "false")  # so that each is shown with the later ones
    with Memory(actor="tester") as memory:
        for n in range(10):
            memory.remember([{"text": f"The build number {n} of the app passed."}])
        hits = memory.search("build", max_chars=6_000)["results"]

    assert len(hits) == 10
    assert sum("newer" in hit for hit in hits) == 9
