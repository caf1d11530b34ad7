"""Backups: taken on request and by themselves, and restored."""

import random
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import apsw
import pytest

from erstwhile import Memory
from erstwhile.app import upkeep
from erstwhile.store import backups, formats
from erstwhile.store.sqlite import files
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.driving import in_store, run, run_json, store, texts
from tests.store.test_formats import next_format  # noqa: F401


def configure(home, **backup):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("[backup]\n" + "".join(f"{key} = {value}\n" for key, value in backup.items()))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def taken():
    return backups.list_backups(load_settings(), "default")


def sql(path, statement):
    with closing(apsw.Connection(str(path))) as connection:
        return connection.execute(statement).fetchall()


def claims(path):
    return [text for (text,) in sql(path, "SELECT text FROM records WHERE kind = 'claim' ORDER BY key")]


def visit(*facts):
    with Memory() as memory:
        memory.status()
        for fact in facts:
            store(memory, fact)


def days_pass():
    for path in taken():
        path.rename(path.with_name(f"default.{int(path.name[8:12]) - 1}{path.name[12:]}"))


def garble(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(random.Random(1).randbytes(path.stat().st_size - start))


def test_a_backup_during_writes_holds_all_that_was_acknowledged_before_it(memory, tmp_path):
    written, stop = [store(memory, "Fact 0.")], threading.Event()

    def write():
        while not stop.wait(0.01):
            written.append(store(memory, f"Fact {len(written)}."))

    writer = threading.Thread(target=write)
    writer.start()
    before = len(written)
    try:
        reply = run_json("backup", "elsewhere/copy.db")
    finally:
        stop.set()
        writer.join()

    assert reply["changes"] >= before
    assert names_in(tmp_path / "elsewhere") == ["copy.db"]
    assert claims(reply["backup"]) == [f"Fact {number}." for number in range(reply["changes"])]
    assert backups.known_copies(load_settings(), "default") == [tmp_path / "elsewhere" / "copy.db"]


@pytest.mark.sqlite
def test_a_file_is_replaced_only_when_asked(tmp_path):
    visit("Otters hold hands.")
    (tmp_path / "mine.db").write_text("Mine.")

    assert run("backup", "mine.db", input="", check=False).returncode == 1
    assert (tmp_path / "mine.db").read_text() == "Mine."
    run("backup", "mine.db", input="y\n")
    assert claims(tmp_path / "mine.db") == ["Otters hold hands."]


@pytest.mark.sqlite
def test_rotation_keeps_the_newest_and_touches_nothing_else(home, tmp_path):
    folder = tmp_path / "safe"
    configure(home, folder=f"'{folder}'", keep=2, daily="false")
    folder.mkdir()
    others = [
        "default.mine.db",
        "default-2.2020-01-01T000000.000000Z.db",
        "default.2020-01-01T000000.000000Z.before-delete.db",
    ]
    for name in others:
        (folder / name).write_text("Kept.")
    visit("Otters hold hands.")

    made = [backups.back_up(load_settings(), "default").name for _ in range(3)]

    assert names_in(folder) == sorted(others + made[1:])
    assert [found["path"] for found in run_json("backup", "--list")["backups"][:2]] == [
        str(folder / name) for name in (made[2], made[1])
    ]


def test_a_damaged_space_never_pushes_out_the_last_good_backup(home):
    configure(home, keep=1)
    visit("Otters hold hands.", "Herons stand still.")
    good = names_in(home / "backups")
    in_store("DELETE FROM changes WHERE position = 1")

    assert "its ledger has a gap" in run("backup", check=False).stderr
    assert names_in(home / "backups") == good


def test_a_running_process_sees_the_restored_state_and_the_restore_can_be_undone(memory):
    store(memory, "Otters hold hands.")
    backup = run_json("backup")["backup"]
    store(memory, "The invoice is overdue.")
    assert texts(memory.search("invoice"))[0] == "The invoice is overdue."

    previous = run_json("backup", "--restore", backup, "--yes")["previous"]

    assert texts(memory.search()) == ["Otters hold hands."]
    store(memory, "Volcanoes erupt.")
    assert texts(memory.search("lava"))[0] == texts(memory.search("volcanoes"))[0] == "Volcanoes erupt."
    run("backup", "--restore", previous, "--yes")
    assert texts(memory.search("unpaid bill"))[0] == "The invoice is overdue."


def test_no_acknowledged_write_falls_between_a_restore_and_its_backup(memory, home):
    store(memory, "Before.")
    backup, written, stop = run_json("backup")["backup"], [], threading.Event()

    def write():
        while not stop.wait(0.005):
            store(memory, fact := f"Fact {len(written)}.")
            written.append(fact)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        previous = run_json("backup", "--restore", backup, "--yes")["previous"]
    finally:
        stop.set()
        writer.join()

    assert claims(previous)[1:] + texts(memory.search(limit=200))[::-1][1:] == written


@pytest.mark.sqlite
@pytest.mark.parametrize("harm", ["missing", "header", "pages"])
def test_a_lost_space_is_restored_under_a_running_process(memory, home, harm):
    visit("Otters hold hands.")
    file = home / "spaces" / "default.db"
    sql(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    memory.search("otters")
    if harm == "missing":
        store(memory, "This stays behind in the WAL.")
        file.unlink()
    else:
        garble(file, 0 if harm == "header" else 40_960)

    reply = run_json("backup", "--restore", taken()[0].name, "--yes")

    assert ("set_aside" in reply) == (harm != "missing")
    store(memory, "Herons stand still.")
    assert texts(run_json("search")) == ["Herons stand still.", "Otters hold hands."]


@pytest.mark.postgres
def test_a_schema_that_has_lost_a_table_is_set_aside_and_named_by_erase(memory):
    visit("Otters hold hands.")
    memory.search("otters")
    in_store("DROP TABLE links")

    reply = run_json("backup", "--restore", taken()[0].name, "--yes")

    store(memory, "Herons stand still.")
    assert texts(run_json("search")) == ["Herons stand still.", "Otters hold hands."]
    assert [space["name"] for space in run_json("spaces", "list")["spaces"]] == ["default"]
    assert run_json("erase", "--matching", "otters", "--dry-run")["deleted_files"] == [reply["set_aside"]]


@pytest.mark.postgres
def test_an_interrupted_restore_leaves_no_empty_space_in_the_place_of_a_lost_one(monkeypatch):
    visit("Otters hold hands.")
    in_store("DROP SCHEMA erstwhile_default CASCADE")
    monkeypatch.setattr("erstwhile.store.postgres.copy.from_file", Mock(side_effect=KeyboardInterrupt))

    with pytest.raises(KeyboardInterrupt):
        spaces.restore(load_settings(), "default", taken()[0])

    assert "is missing" in run("search", "otters", check=False).stderr


@pytest.mark.postgres
def test_a_backup_crosses_to_the_other_engine_and_back_with_every_row(monkeypatch, tmp_path):
    with Memory() as memory:
        store(memory, "Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto", confidence=0.1)
        memory.ingest(title="Odd", text="A tab\there, a \\N, a back\\slash, \U0001f9a6 and\r\na line.")
    run("reindex")
    run("backup", "first.db")
    with monkeypatch.context() as on_sqlite:
        on_sqlite.delenv("ERSTWHILE_DATABASE_URL")
        run("backup", "--restore", "first.db", "--space", "moved", "--yes")
        run("backup", "second.db", "--space", "moved")
    run("backup", "--restore", "second.db", "--space", "back", "--yes")
    run("backup", "third.db", "--space", "back")

    first, third = (
        {table: set(sql(tmp_path / name, f"SELECT * FROM {table}")) for table in files.tables()}
        for name in ("first.db", "third.db")
    )
    assert first["vectors"] and {name for name, _ in first.pop("index_state") ^ third.pop("index_state")} == {"epoch"}
    assert first == third


@pytest.mark.slow_on_postgres
@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        (lambda path: garble(path, 40_960), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: sql(path, "DELETE FROM changes"), "that no change wrote"),
        (lambda path: sql(path, "UPDATE alembic_version SET version_num = '99'"), "newer Erstwhile"),
    ],
)
def test_a_bad_backup_is_refused(home, harm, complaint):
    visit("Otters hold hands.")
    harm(taken()[0])

    assert complaint in run("backup", "--restore", taken()[0], "--yes", check=False).stderr
    assert in_store("SELECT text FROM records") == [("Otters hold hands.",)]
    assert not list(home.rglob("*.partial*"))


@pytest.mark.sqlite
def test_a_restore_asks_first_and_goes_to_the_backups_own_space():
    run("remember", "Ship on Fridays.", "--space", "work")
    (backup,) = backups.list_backups(load_settings(), "work")

    declined = run("backup", "--restore", backup, input="n\n", check=False)

    assert declined.returncode == 1 and "Replace the space work" in declined.stderr
    assert len(backups.list_backups(load_settings(), "work")) == 1


def test_a_backup_is_taken_once_a_day_if_there_is_something_new():
    visit()
    assert taken() == []
    run("remember", "Otters hold hands.")
    assert len(taken()) == 1
    days_pass()
    visit()
    assert len(taken()) == 1
    visit("Herons stand still.")
    visit("Moles dig.")
    assert [len(claims(path)) for path in taken()] == [2, 1]


def test_a_call_does_not_wait_for_the_daily_backup(monkeypatch):
    visit("Otters hold hands.")
    taken()[0].unlink()
    answered, copy = threading.Event(), backups.back_up_to
    monkeypatch.setattr(backups, "back_up_to", lambda *given: answered.wait(60) and copy(*given))

    with Memory() as first, Memory() as second:
        store(first, "Herons stand still.")
        second.status()
        assert taken() == []
        answered.set()

    assert len(taken()) == 1


def test_a_large_space_is_backed_up_by_a_process_that_outlives_its_user(monkeypatch):
    monkeypatch.setattr(upkeep, "_SMALL_BYTES", 0)
    visit("Otters hold hands.")

    for _ in range(600):
        if taken():
            break
        time.sleep(0.1)
    assert claims(taken()[0]) == ["Otters hold hands."]


@pytest.mark.sqlite
def test_the_lock_holds_backups_off_and_clears_what_a_killed_one_left(home):
    (home / "backups").mkdir(parents=True)
    (home / "backups" / ".default.k7m2x9q4b1cd.partial").write_text("Half.")

    with backups.locked(load_settings(), "default"):
        run("remember", "Otters hold hands.")
        assert names_in(home / "backups") == []


@pytest.mark.sqlite
def test_a_daily_backup_that_fails_is_reported_and_fails_no_command(home):
    configure(home, folder="'config.toml/inside'")

    assert "daily backup of default failed" in run("remember", "Otters hold hands.").stderr


def test_a_backup_is_taken_before_a_migration(next_format):  # noqa: F811
    visit("Otters hold hands.")
    before = sql(taken()[0], "SELECT version_num FROM alembic_version")
    next_format(fails=True)

    for _ in range(2):
        with pytest.raises(RuntimeError):
            visit()

    (backup,) = [path for path in taken() if "before-migration" in path.name]
    assert sql(backup, "SELECT version_num FROM alembic_version") == before
    for shape in ("SELECT name, type FROM sqlite_schema", "SELECT name, pk, type FROM pragma_table_info('entries')"):
        assert sorted(sql(backup, shape)) == sorted(sql(taken()[-1], shape))


def test_an_older_backup_replaces_a_space_that_was_never_migrated(next_format, monkeypatch, tmp_path):  # noqa: F811
    visit("Otters hold hands.")
    next_format()
    tables = formats.SPACE.tables.read_text().replace(
        "accepted_by TEXT NOT NULL,", "accepted_by TEXT NOT NULL, mood TEXT,"
    )
    (tmp_path / "next.sql").write_text(tables)
    monkeypatch.setattr(formats.SPACE, "tables", tmp_path / "next.sql")
    settings = load_settings()

    spaces.restore(settings, "default", backups.back_up(settings, "default"))

    assert in_store("SELECT mood FROM changes") == [("calm",)]
    assert not [path for path in taken() if "before-migration" in path.name]
    with Memory() as memory:
        assert texts(memory.search("sea mammals")) == ["Otters hold hands."]
