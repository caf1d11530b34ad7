"""What the store may count on from either engine, and that the two agree."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from erstwhile import Memory
from erstwhile.recall.index import arrays
from erstwhile.store.engine import next_key
from erstwhile.store.index import Index
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests.driving import revise, run, run_json, store, texts

AWKWARD = ["", "B", "NULL", "_", "a", "a b", 'a"b', "a,b", "a\\b", "{100%?}", "É", "東京", "🙂"]


@pytest.fixture
def connect(home):
    """Each call opens the space as another process would."""
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(storage_of(load_settings()).open("default")))


def test_values_come_back_as_they_went_and_text_sorts_by_its_bytes(connect):
    with connect().writing() as connection:
        run = connection.run
        connection.run_many("INSERT INTO usage VALUES (?, ?, ?)", ((id, 2**40, True) for id in reversed(AWKWARD)))

        assert [id for (id,) in run("SELECT id FROM usage WHERE +id IN (?*) ORDER BY id", AWKWARD)] == AWKWARD
        assert run("SELECT id FROM usage WHERE id = '{100%?}' AND last_at = ?", 1) == [("{100%?}",)]
        assert repr(run("SELECT sum(helped) FROM usage WHERE helped IN (?*)", [1, 2**40])) == f"[({13 * 2**40},)]"
        assert run("SELECT id FROM usage WHERE id IN (?*) OR id = ? OR id IN (?*)", [], "a\0", ["\0"]) == []


def test_a_read_is_one_snapshot_and_a_failed_write_leaves_nothing(connect):
    one, other = connect(), connect()
    with one.reading() as before:
        assert next_key(before, "unembedded", "entry") == 1
        with other.writing() as connection:
            connection.run("INSERT INTO unembedded VALUES (1)")
        with pytest.raises(ZeroDivisionError), other.writing() as connection:
            connection.run("INSERT INTO unembedded VALUES (2)")
            raise ZeroDivisionError

        assert before.run("SELECT entry FROM unembedded") == []
        with one.reading() as after:
            assert after.run("SELECT entry FROM unembedded") == [(1,)]


def test_writers_that_race_from_the_creation_on_take_turns(connect):
    def count(_):
        database = connect()
        for _ in range(10):
            with database.writing() as connection:
                connection.run(
                    "INSERT INTO last_reflection VALUES (?)", next_key(connection, "last_reflection", "position")
                )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    with connect().reading() as connection:
        assert connection.run("SELECT position FROM last_reflection ORDER BY 1") == [(n,) for n in range(1, 41)]


@pytest.mark.parametrize("dimensions", [3, 4096])
def test_vectors_of_any_size_are_kept_exactly_and_scored(connect, dimensions):
    made = np.random.default_rng(1).standard_normal((3, dimensions), np.float32)
    made /= np.linalg.norm(made, axis=1, keepdims=True)
    made[2] = 0
    rows = [(key, arrays.pack(key, vector)[0]) for key, vector in enumerate(made, 1)]
    with connect().writing() as connection:
        connection.vectors.add(rows)
        keys, cosines = arrays.cosines(Index(connection), [1, 2, 3, 4], made[0])

        assert connection.vectors.rows([3, 2, 1, 4]) == rows
        assert (keys.tolist(), cosines) == ([1, 2, 3], pytest.approx(made @ made[0], abs=0.01))
        assert (connection.vectors.misfits(dimensions), connection.vectors.misfits(384)) == (0, 3)


def _fill(memory):
    """More than a search draws by meaning, so that a filter which came after the drawing would lose hits."""
    things = ["invoice", "garden", "server", "violin", "harbour", "recipe", "election", "glacier", "puppy", "contract"]
    doings = ["was late", "needs repair", "cost too much", "looks splendid", "was forgotten", "moved north", "is loud"]
    for year in (2022, 2023):
        said = [f"The {thing} {doing}, we said in {year}." for thing in things for doing in doings]
        messages = [
            {"id": f"m{n}", "speaker": "Ana", "text": text, "at": f"{year}-05-01"} for n, text in enumerate(said)
        ]
        passage = memory.ingest(title=f"Chat {year}", messages=messages)["passages"][0]["id"]
    first = store(memory, "The bill is paid monthly.", tags=["money"], evidence=[{"passage": passage, "quote": "late"}])
    revise(memory, first["id"], "correct", text="The bill is paid weekly.")
    store(memory, "The dog sleeps outside.", project="farm")
    store(memory, "Dragons hoard their payments.", world="saga")
    revise(memory, store(memory, "Nobody pays.")["id"], "retract")
    return first


@pytest.mark.postgres
def test_a_space_moves_either_way_with_its_citations_and_gives_the_same_filtered_hits(monkeypatch):
    on_postgres = load_settings().database_url

    def on(url, space):
        monkeypatch.setenv("ERSTWHILE_DATABASE_URL", url)
        monkeypatch.setenv("ERSTWHILE_SPACE", space)

    def answers():
        run("reindex")
        filters = [
            {},
            {"kinds": ["claim"]},
            {"tags": ["money"]},
            {"projects": ["farm"]},
            {"worlds": ["saga"]},
            {"statuses": ["retracted"]},
            {"before": "2023"},
            {"sources": ["Chat 2023"]},
            {"known_at": first["change"]},
        ]
        with Memory() as memory:
            found = [memory.search(query, **one)["results"] for query in ("unpaid fees", "a pet") for one in filters]
            cited = memory.fetch(first["citation"])
        assert all(found)
        return [[hit["citation"] for hit in hits] for hits in found], cited["text"], cited["evidence"], cited["latest"]

    on("", "default")
    with Memory() as memory:
        first = _fill(memory)
    original, exported = answers(), run_json("export", "there.jsonl")["exported"]
    assert original[1] == "The bill is paid monthly."

    on(on_postgres, "default")
    assert run_json("import", "there.jsonl")["restored"] == exported
    assert answers() == original
    run("export", "back.jsonl")

    on("", "back")
    assert run_json("import", "back.jsonl")["restored"] == exported
    with Memory() as memory:
        assert memory.fetch(first["citation"])["text"] == original[1]
        assert texts(memory.search(kinds=["claim"], tags=["money"])) == ["The bill is paid weekly."]
