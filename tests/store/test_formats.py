import stat
import sys
import time

import apsw
import pytest

from erstwhile import Memory, Unavailable
from erstwhile.store import formats
from erstwhile.system.settings import load_settings
from tests import engines
from tests.driving import store, texts


def sql(home, statement):
    if url := load_settings().database_url:
        return engines.sql(url, statement, schema="erstwhile_default")
    connection = apsw.Connection(str(home / "spaces" / "default.db"))
    try:
        return connection.execute(statement).fetchall()
    finally:
        connection.close()


@pytest.fixture
def filled(home):
    with Memory() as memory:
        store(memory, "Otters hold hands.")
        memory.ingest(text="Herons stand still.")
    return home / "spaces" / "default.db"


def test_a_store_from_a_newer_version_is_refused_untouched(home, filled, engine):
    sql(home, "UPDATE alembic_version SET version_num = '99'")
    content = filled.read_bytes if engine == "sqlite" else lambda: sql(home, "SELECT * FROM changes, alembic_version")
    before = content()

    with Memory() as memory, pytest.raises(Unavailable, match="newer Erstwhile"):
        store(memory, "More.")
    assert content() == before


def test_a_running_process_stops_writing_once_a_newer_one_has_upgraded(home, memory):
    store(memory, "Before.")
    while True:
        try:
            sql(home, "UPDATE alembic_version SET version_num = '99'")
            break
        except apsw.BusyError:
            time.sleep(0.01)
    with pytest.raises(Unavailable, match="newer Erstwhile"):
        store(memory, "After.")


@pytest.mark.sqlite
@pytest.mark.parametrize("content", [b"not a database" * 100, b""])
def test_a_file_that_is_no_space_is_named_and_left_alone(filled, content):
    filled.write_bytes(content)
    with Memory() as memory, pytest.raises(Unavailable, match=r"default\.db"):
        memory.status()
    assert filled.read_bytes() == content


def test_a_store_of_another_draft_is_refused_untouched(home, filled):
    sql(home, "UPDATE alembic_version SET version_num = '2000'")

    with Memory() as memory, pytest.raises(Unavailable, match="draft format 2000"):
        memory.status()
    assert sql(home, "SELECT version_num FROM alembic_version") == [("2000",)]


@pytest.fixture
def next_format(monkeypatch):
    """Adds a format with one more column. Its migration fills the column, or `fails` half way."""

    def add(*, fails=False):
        def migrate(connection):
            connection.define("ALTER TABLE changes ADD COLUMN mood TEXT")
            if fails:
                raise RuntimeError("half way")
            connection.run("UPDATE changes SET mood = 'calm'")

        monkeypatch.setattr(formats.SPACE, "migrations", [*formats.SPACE.migrations, formats.Migration("98", migrate)])
        return "98"

    return add


def test_an_older_store_is_migrated_on_opening(home, filled, next_format):
    number = next_format()
    with Memory() as memory:
        assert texts(memory.search("otters"))[0] == "Otters hold hands."

    assert sql(home, "SELECT DISTINCT mood, version_num FROM changes, alembic_version") == [("calm", number)]
    assert sql(home, "SELECT DISTINCT mood FROM changes WHERE mood > 'Z'") == [("calm",)]


def test_a_failed_migration_leaves_the_old_format_whole(home, filled, next_format):
    before = sql(home, "SELECT * FROM changes, alembic_version")
    next_format(fails=True)
    with Memory() as memory, pytest.raises(RuntimeError, match="half way"):
        memory.status()

    assert sql(home, "SELECT * FROM changes, alembic_version") == before


def test_an_index_of_another_version_is_rebuilt_with_its_past(home, filled):
    with Memory() as memory:
        claim = store(memory, "Moles dig.")
        memory.revise([{"id": claim["id"], "action": "correct", "text": "Voles dig."}])
    sql(home, "UPDATE index_state SET value = 'old' WHERE name = 'version'; DELETE FROM entries")

    with Memory() as memory:
        assert texts(memory.search("herons"))[0] == "Herons stand still."
        assert texts(memory.search("moles", known_at=claim["change"]))[0] == "Moles dig."
        assert "Moles dig." not in texts(memory.search("moles"))


def test_commit_times_never_decrease_when_the_clock_is_set_back(memory, monkeypatch):
    store(memory, "First.")
    monkeypatch.setattr(time, "time_ns", lambda: 10**18)
    store(memory, "Second.")

    second, first = memory.log()["changes"]
    assert second["at"] == first["at"]
    assert len(memory.search()["results"]) == 2


@pytest.mark.sqlite
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_files_are_private(home, filled):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home, filled.parent, filled)] == [0o700, 0o700, 0o600]
