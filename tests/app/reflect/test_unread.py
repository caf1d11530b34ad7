import pytest

from erstwhile import Refused
from tests.driving import store


def turns(first, last):
    return [{"speaker": "Ana", "text": f"Shelf {n} holds maps.", "at": "2025-03-01"} for n in range(first, last)]


def unread(memory, **more):
    return memory.reflect(checks=["unread_sources"], **more)["findings"]


def answer(memory, finding, verdict, **more):
    return memory.resolve([{"id": finding["id"], "verdict": verdict, **more}])


def said(finding):
    return [passage["text"] for passage in finding["passages"]]


def test_a_source_is_read_batch_by_batch_and_only_its_growth_comes_back(memory):
    source = memory.ingest(title="Stocktaking", messages=turns(0, 25))["source"]

    (first,) = unread(memory)
    passage = first["passages"][0]
    assert (passage["speaker"], passage["at"][:10], first["more_passages"]) == ("Ana", "2025-03-01", True)
    store(memory, "Maps are on shelf 0.", evidence=[{"passage": passage["id"], "quote": "holds maps"}])
    answer(memory, first, "done")
    (second,) = unread(memory)
    assert said(first) + said(second) == [turn["text"] for turn in turns(0, 25)]
    done = answer(memory, second, "done")
    assert not unread(memory)

    memory.revise([{"id": done["change"], "action": "undo"}])
    answer(memory, *unread(memory), "done")
    memory.ingest(source=source, messages=turns(25, 26))
    assert said(*unread(memory)) == ["Shelf 25 holds maps."]


def test_passages_that_arrive_during_the_reading_are_not_marked_read(memory):
    source = memory.ingest(title="Stocktaking", messages=turns(0, 2))["source"]
    (finding,) = unread(memory)
    memory.ingest(source=source, messages=turns(2, 3))

    with pytest.raises(Refused, match="stale"):
        answer(memory, finding, "done")


def test_a_dismissed_source_stays_away_as_it_grows_and_reopens_where_it_was(memory):
    source = memory.ingest(title="Stocktaking", messages=turns(0, 22))["source"]
    answer(memory, *unread(memory), "done")
    answer(memory, *unread(memory), "dismiss")
    memory.ingest(source=source, messages=turns(22, 23))
    assert not unread(memory)

    answer(memory, *unread(memory, settled=True), "reopen")
    assert said(*unread(memory)) == [turn["text"] for turn in turns(20, 23)]


def test_an_untyped_capture_waits_until_it_gets_a_type(memory):
    signal = store(memory, "We go with oak shelves.", type="signal", fields={"status": "needs_classification"})
    assert not unread(memory)

    answer(memory, *memory.reflect(checks=["untyped_captures"])["findings"], "decision")

    assert [hit["text"] for hit in memory.search(types=["decision"])["results"]] == ["We go with oak shelves."]
    assert memory.fetch(signal["id"])["fields"]["status"] == "resolved_into_update"
    assert not memory.reflect(checks=["untyped_captures"])["findings"]
