import sqlite3
import zipfile
from contextlib import closing

import pytest

from erstwhile import Memory
from erstwhile.files import readers
from erstwhile.model.errors import Refused
from tests.driving import run_json
from tests.files.readers.memories.stores import CLAUDE_MEM, KNOWLEDGE_GRAPH, PALACE

pytestmark = pytest.mark.sqlite


def written(path, sql):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)
    return path


def entries(path):
    return [entry for found in readers.read(path) for entry in found.entries]


def test_claude_mem_arrives_once_in_the_project_of_its_folder(tmp_path, memory):
    (tmp_path / "tides").mkdir()
    with Memory(project=str(tmp_path / "tides")) as there:
        there.remember([{"text": "The station is at the pier."}])
        project = there.session.project
    store = written(tmp_path / ".claude-mem/claude-mem.db", CLAUDE_MEM)
    (store.parent / "settings.json").write_text('{"model": "any"}')

    assert run_json("import", store.parent)["sources"] == 1
    assert "batch" not in run_json("import", store)

    (decision,) = memory.search(types=["decision"])["results"]
    assert (decision["text"], decision["project"]) == ("Keep times in UTC", project)
    assert decision["at"].startswith("2025-02-19")


def test_a_session_of_claude_mem_holds_every_text_in_order(tmp_path):
    session, _ = entries(written(tmp_path / "any.db", CLAUDE_MEM))

    assert [(part.speaker, part.text) for part in session.source_text.parts] == [
        ("user", "Why does it drift?"),
        ("assistant", "Keep times in UTC\nZones drift.\n- Twice"),
        ("assistant", "Learned: The offset was doubled"),
    ]


def test_a_store_is_read_with_its_log_and_left_as_it_was(tmp_path):
    store = tmp_path / "what? #1" / "claude-mem.db"
    store.parent.mkdir()
    with closing(sqlite3.connect(store)) as running:
        running.executescript(f"PRAGMA journal_mode = WAL; {CLAUDE_MEM}")
        assert len(entries(store)) == 2
        with zipfile.ZipFile(tmp_path / "copy.zip", "w") as archive:
            for file in store.parent.iterdir():
                archive.write(file, file.name)
    before = store.read_bytes()

    assert len(entries(store)) == 2
    assert list(store.parent.iterdir()) == [store]
    assert store.read_bytes() == before
    assert any("Unpack the archive" in str(found) for found in readers.read(tmp_path / "copy.zip"))


def test_a_damaged_store_is_refused(tmp_path):
    store = written(tmp_path / "claude-mem.db", CLAUDE_MEM)
    store.write_bytes(store.read_bytes()[:5000])

    with pytest.raises(Refused, match="copy it again"):
        entries(store)


def test_a_drawer_is_put_together_from_its_slices(tmp_path):
    (drawer,) = entries(written(tmp_path / "chroma.sqlite3", PALACE))

    assert [part.text for part in drawer.source_text.parts] == ["Ana keeps bees on the roof."]
    assert (drawer.project, drawer.source_text.tags) == ("home", ("home", "garden"))


def test_another_programs_chroma_store_is_no_palace(tmp_path):
    with pytest.raises(readers.UnknownFormat):
        entries(written(tmp_path / "chroma.sqlite3", PALACE.replace("mempalace_", "")))


def test_a_triple_that_mempalace_ends_later_becomes_past(tmp_path, memory):
    written(tmp_path / ".mempalace/palace/chroma.sqlite3", PALACE)
    graph = written(tmp_path / ".mempalace/knowledge_graph.sqlite3", KNOWLEDGE_GRAPH)
    assert run_json("import", graph.parent)["sources"] == 1
    (claim,) = memory.search(kinds=["claim"])["results"]

    written(graph, "UPDATE triples SET valid_to = '2025-06-01'")
    assert run_json("import", graph.parent)["sources"] == 0

    ended = memory.fetch(claim["id"])
    assert (ended["text"], ended["status"]) == ("Ana works on Orion", "past")
    assert (ended["valid_from"], ended["valid_until"]) == ("2025-01-01", "2025-06-01")
