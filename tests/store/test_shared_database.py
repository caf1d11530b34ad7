"""Several homes on one PostgreSQL database."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from erstwhile import Memory
from erstwhile.recall.index import embedding
from erstwhile.store import index
from tests.app.erase.scanning import holding
from tests.driving import in_store, run, run_json, store, texts

pytestmark = pytest.mark.postgres


def test_one_home_keeps_the_vault_until_another_takes_it_over(home, tmp_path, monkeypatch):
    other = tmp_path / "other"
    run("remember", "Ana is Quokkalizing.")
    (home / "vault" / "Plan.md").write_text("Ship in May.")
    run("sync")

    monkeypatch.setenv("ERSTWHILE_HOME", str(other))
    with Memory() as memory:
        store(memory, "Herons stand still.")

    assert not (other / "vault").exists()
    assert "Another home keeps the vault" in run("sync", check=False).stderr
    assert len(texts(run_json("search"))) == 3
    assert "Another home keeps the vault" in run("erase", "--matching", "Quokkalizing", "--yes", check=False).stderr

    monkeypatch.setenv("ERSTWHILE_HOME", str(home))
    run("erase", "--matching", "Quokkalizing", "--yes")

    assert holding(home, "Quokkalizing") == []

    monkeypatch.setenv("ERSTWHILE_HOME", str(other))
    (other / "notes").mkdir()
    (home / "vault" / "Plan.md").rename(other / "notes" / "Plan.md")
    run("sync", "--vault", other / "notes")

    monkeypatch.setenv("ERSTWHILE_HOME", str(home))
    assert "Another home keeps the vault" in run("sync", check=False).stderr
    assert sorted(texts(run_json("search"))) == ["Herons stand still.", "Ship in May."]


def test_two_homes_that_embed_the_same_backlog_store_each_vector_once(owner, monkeypatch):
    owner.remember([{"text": f"Heron {number} stands still."} for number in range(3)])
    space, embedder = owner.session.space(), owner.session.embeddings.model.get(wait=None)
    with space.database.writing() as connection:
        space.latest(connection).index.clear_vectors()
    both, embed = Barrier(2), embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda texts: (both.wait(30), embed(texts))[1])

    with ThreadPoolExecutor(2) as homes:
        list(homes.map(lambda _: embedding.embed_entries(space, embedder, [1, 2, 3]), range(2)))

    assert in_store("SELECT count(*) FROM sketches") == in_store("SELECT count(*) FROM sentence_sketches") == [(3,)]
    with space.database.reading() as connection:
        assert not index.disagreements(connection)


def test_a_dream_is_not_scheduled_for_a_database_that_it_would_not_find(tmp_path, monkeypatch):
    for name in ("HOME", "PATH"):  # out of any real scheduler's reach
        monkeypatch.setenv(name, str(tmp_path))

    assert "Set `database_url` in" in run("dream", "--schedule", check=False).stderr
