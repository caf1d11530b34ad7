"""How many SQL statements a search takes, and that what is kept between searches never gives an old answer.

A statement is one call of the connection's `run` in the searching thread. Those that begin and end a snapshot are
counted apart.
"""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from erstwhile import Memory
from erstwhile.recall.index import postings
from erstwhile.system.embedders.onnx import OnnxEmbedder
from tests.driving import run, run_json, store

MOST_STATEMENTS = 15
PEOPLE = ["Ana", "Ben", "Carla", "Dev", "Elif", "Farid", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lena"]
CITIES = ["Lisbon", "Porto", "Faro", "Oslo", "Lyon", "Turin", "Graz"]
PASTIMES = ["pottery", "sailing", "chess", "climbing", "baking", "rowing"]


@dataclass
class Tally:
    statements: int = 0
    snapshots: int = 0
    open_snapshots: int = 0


@pytest.fixture
def tally(memory, monkeypatch):
    """Counts what this thread sends to the database."""
    counts, thread = Tally(), threading.get_ident()
    database = memory.session.space().database
    with database.reading() as connection:
        connection_class = type(connection)
    real_run, real_reading = connection_class.run, database.reading

    def counting_run(connection, sql, *values):
        if threading.get_ident() == thread and sql not in ("BEGIN", "COMMIT"):
            counts.statements += 1
        return real_run(connection, sql, *values)

    @contextmanager
    def counting_reading(*beside):
        step = 1 if threading.get_ident() == thread else 0
        counts.snapshots += step
        counts.open_snapshots += step
        with real_reading(*beside) as connection:
            yield connection
        counts.open_snapshots -= step

    monkeypatch.setattr(connection_class, "run", counting_run)
    monkeypatch.setattr(database, "reading", counting_reading)
    monkeypatch.setattr(postings, "SEGMENT_ENTRIES", 16)  # so that keywords are read from disk, as in a large space
    return counts


def counted_search(memory, tally, query, limit):
    """Searches for something else first, since the first search after a write loads what is kept with the space."""
    memory.session.embeddings.embed_all(memory.session.space(), lambda _: None)
    memory.search("Who moved to another city?")
    tally.statements = tally.snapshots = 0
    return memory.search(query, limit=limit, max_chars=100_000)["results"]


@pytest.mark.parametrize("limit", [3, 12])
def test_a_search_of_claims_with_histories_takes_few_statements_however_many_hits(memory, tally, limit):
    for step, year in enumerate(["2019", "2022", "2025"]):
        homes = [(person, CITIES[(place + step) % len(CITIES)]) for place, person in enumerate(PEOPLE)]
        memory.remember(
            [
                {
                    "text": f"{person} lives in {city}.",
                    "subject": person,
                    "relation": "lives_in",
                    "object": city,
                    "valid_from": year,
                }
                for person, city in homes
            ]
        )

    hits = counted_search(memory, tally, "Where does Ana live?", limit)

    assert len(hits) == limit
    assert hits[0]["text"] == "Ana lives in Faro."
    assert all(len(hit["history"]) == 2 for hit in hits if hit["kind"] == "claim")
    assert 0 < tally.statements <= MOST_STATEMENTS
    assert tally.snapshots == 2


@pytest.mark.parametrize("limit", [3, 30])
def test_a_search_of_conversations_takes_few_statements_however_many_hits(memory, tally, limit):
    for pastime in PASTIMES:
        messages = [
            {"speaker": person, "text": f"I took up {pastime} with {place} friends."}
            for place, person in enumerate(PEOPLE)
        ]
        memory.ingest(title=f"On {pastime}", messages=messages)

    hits = counted_search(memory, tally, "When did Carla take up chess?", limit)

    assert len(hits) == limit
    assert (hits[0]["by"], hits[0]["title"]) == ("Carla", "On chess")
    assert 0 < tally.statements <= MOST_STATEMENTS
    assert tally.snapshots == 2


def test_a_listing_takes_one_snapshot(memory, tally):
    store(memory, "Otters hold hands.")

    assert len(counted_search(memory, tally, "", 10)) == 1
    assert tally.snapshots == 1


def test_the_model_is_not_awaited_inside_a_snapshot(memory, tally, monkeypatch):
    store(memory, "Otters hold hands.")
    real_embed, open_at_each_query = OnnxEmbedder.embed, []

    def embed(embedder, texts, **options):
        if options.get("query"):
            open_at_each_query.append(tally.open_snapshots)
        return real_embed(embedder, texts, **options)

    monkeypatch.setattr(OnnxEmbedder, "embed", embed)
    memory.search("otters")

    assert open_at_each_query == [0]


def test_what_is_kept_between_searches_follows_writes_erasures_and_restores_from_elsewhere(memory):
    def found():
        return [(hit["text"], hit["by"]) for hit in memory.search("otters")["results"]]

    with Memory(actor="cursor") as elsewhere:
        id = store(elsewhere, "Otters hold hands.")["id"]
        store(memory, "Herons stand still.", world="novel")
    backup = run_json("backup")["backup"]
    assert found() == [("Otters hold hands.", "cursor")]

    run("judges", "fold", "cursor", "tester")
    assert found() == [("Otters hold hands.", "tester")]

    run("backup", "--restore", backup, "--yes")
    assert found() == [("Otters hold hands.", "cursor")]

    with Memory(actor="cursor") as elsewhere:
        store(elsewhere, "Otters can fly.", world="fable")
    assert found() == [("Otters hold hands.", "cursor")]

    run("erase", id, "--yes")
    assert found() == []
