import time

import pytest

from erstwhile import Memory, Refused
from erstwhile.model.replies import compact
from tests.driving import run, store, texts


@pytest.mark.parametrize(
    "query",
    ["blue-green AND rollout", "what's \"c++", "key: value", "NOT /", "*", "(", '""', "a" * 5000, "' OR 1=1 --"],
    ids=range(9),
)
def test_no_query_is_a_syntax_error(memory, query):
    store(memory, "We roll out blue-green.")
    assert texts(memory.search(query)) == ["We roll out blue-green."]


def test_words_of_unspaced_scripts_and_partial_matches_are_found(memory):
    facts = ["明天在北京开会", "明天在上海吃饭", "Backup runs nightly.", "Đà Nẵng is on the coast."]
    memory.remember([{"text": text} for text in facts])

    assert [texts(memory.search(query))[0] for query in ("北京", "上海", "backup timetable", "da nang")] == facts


def test_a_filter_applies_before_ranking(memory, monkeypatch):
    monkeypatch.setattr("erstwhile.recall.search.scoring._DEPTHS", (4,))
    memory.remember([{"text": f"Deploy number {n} went well."} for n in range(20)])
    store(memory, "The kettle is descaled.", tags=["Kitchen"])

    assert texts(memory.search("deploy", tags=["kitchen"])) == ["The kettle is descaled."]


def test_a_reply_keeps_to_its_budget_by_shortening_then_paging(memory):
    # Notes, because claims this alike would each carry the others as `newer`.
    memory.remember(
        [{"kind": "note", "title": f"Lighthouse {n}", "text": "It has many steps. " * 100} for n in range(12)]
    )

    shortened = memory.search("lighthouse", max_chars=6000)
    assert len(shortened["results"]) == 10 and shortened["truncated"] and len(compact(shortened)) <= 6000

    seen, reply = [], {"next_offset": 0}
    while "next_offset" in reply:
        reply = memory.search("lighthouse", max_chars=1500, offset=reply["next_offset"])
        assert len(compact(reply)) <= 1500
        seen += [hit["id"] for hit in reply["results"]]
    assert len(seen) == len(set(seen)) == 12


def test_an_entity_that_is_only_a_name_ranks_below_its_claims(memory):
    store(memory, "Ana plays the cello in a quartet on Sundays.", about=["Ana"])
    assert [hit["kind"] for hit in memory.search("Ana")["results"]] == ["claim", "entity"]


def test_unknown_arguments_and_other_spaces_are_refused(memory):
    with pytest.raises(Refused, match="`limit`"):
        memory.search("x", limt=3)
    with pytest.raises(Refused, match="not granted"):
        memory.search("x", space="../other")


def test_a_deleted_space_does_not_hold_up_the_vectors_of_another(home):
    with Memory(space=["gone", "kept"]) as memory:
        memory.status(space="gone")
        run("spaces", "delete", "gone", "--yes")
        memory.ingest(title="Otters", text="Otters hold hands.", space="kept")

        deadline = time.monotonic() + 60
        while memory.status(space="kept").get("pending_embeddings"):
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_project_goes_by_its_last_name_and_a_filter_that_names_nothing_says_so(memory):
    store(memory, "Invoices are sent as PDF.", project="github.com/acme/shop", valid_from="2024")

    assert texts(memory.search("invoices", projects=["shop"])) == ["Invoices are sent as PDF."]
    assert memory.timeline(projects=["shop"])["events"]
    assert "warning" not in memory.search(projects=["shop", "global"], types=["fact"], worlds=["real"])
    for read in (memory.search, memory.timeline, memory.reflect):
        assert read(projects=["shoop"])["warning"].endswith('"shoop". Did you mean github.com/acme/shop?')
    assert "Did you mean github.com/acme/shop?" in memory.brief("invoices", project="shoop")["hint"]
    assert 'No record has the project "shoop"' in run("search", "invoices", "--projects", "shoop").stderr
    assert "Did you mean fact?" in memory.search(types=["facts"])["warning"]


def test_what_cannot_be_placed_comes_after_every_real_match_that_can(memory):
    undated, dated = "Ana keeps bees on the roof of the library.", "Ana sold honey from her bees."
    store(memory, undated)
    store(memory, dated, valid_from="2019")
    store(memory, "The ferry timetable changed.", valid_from="2019")

    hits = memory.search("Ana keeps bees on the roof", valid_at="2020")["results"]
    assert [hit["text"] for hit in hits[:2]] == [dated, undated]
    assert hits[0]["score"] >= hits[1]["score"] >= hits[2]["score"]


def test_one_word_that_is_only_loosely_near_something_is_a_weak_match(memory):
    memory.remember([{"text": "Releases go out on Mondays."}, {"text": "All timestamps are stored in UTC."}])

    assert "weak" in memory.search("holiday")
    assert "weak" not in memory.search("timezone")
