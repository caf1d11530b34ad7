"""What only a database on a server can meet: other roles, few connections, and connections that die."""

import random
import secrets
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from erstwhile import Memory, Refused, Unavailable
from erstwhile.store import postgres
from erstwhile.store.postgres import PostgresDatabase
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests import pooler
from tests.driving import store, texts
from tests.engines import REQUIRED, SERVER, sql, url_of

pytestmark = pytest.mark.postgres

OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'erstwhile'"
ADD, ADDED = "INSERT INTO unembedded VALUES (?)", "SELECT entry FROM erstwhile_default.unembedded"


@pytest.fixture
def url(home):
    return load_settings().database_url


@pytest.fixture
def database(url):
    with closing(PostgresDatabase(url, "erstwhile_default")) as opened:
        yield opened


def name_of(url):
    return urlsplit(url).path[1:]


def cut_off(url):
    assert sql(url, f"SELECT pg_terminate_backend(pid, 10000) {OURS}")


def test_a_connection_that_died_while_idle_is_replaced_unnoticed(url, database):
    cut_off(url)
    with database.writing() as connection:
        connection.run(ADD, 1)
    assert sql(url, ADDED) == [(1,)]


def test_a_write_that_is_cut_off_says_whether_it_may_have_landed(url, database):
    with pytest.raises(Unavailable, match=r"lost\. Nothing was written"), database.writing() as connection:
        connection.run(ADD, 1)
        cut_off(url)
        connection.run(ADD, 2)
    with pytest.raises(Unavailable, match="may or may not") as doubt, database.writing() as connection:
        connection.run(ADD, 3)
        cut_off(url)
    assert "Nothing" not in str(doubt.value)
    assert sql(url, ADDED) == []


def test_a_failed_statement_is_not_quoted_and_not_committed_around(url, database):
    with pytest.raises(Unavailable, match="Nothing was written"), database.writing() as connection:
        connection.run(ADD, 1)
        with pytest.raises(Unavailable) as failure:
            connection.run(ADD, "Otters hold hands.")
    assert "Otters" not in str(failure.value)
    assert failure.value.__suppress_context__
    assert sql(url, ADDED) == []


def test_a_silent_writer_loses_its_turn(url, database, monkeypatch):
    with closing(PostgresDatabase(url, "erstwhile_default")) as other:
        monkeypatch.setattr(postgres, "_SILENCE_SECONDS", 0.1)
        with pytest.raises(Unavailable, match="Nothing was written"), database.writing() as frozen:
            frozen.run(ADD, 1)
            monkeypatch.setattr(postgres, "_SILENCE_SECONDS", 45)
            with other.writing() as connection:
                connection.run(ADD, 2)
            frozen.run(ADD, 3)
    assert sql(url, ADDED) == [(2,)]


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_a_write_is_flushed_whatever_the_servers_default(url, default, used):
    sql(url, f"ALTER DATABASE {name_of(url)} SET synchronous_commit = {default}")
    with closing(PostgresDatabase(url, "erstwhile_default")) as database, database.writing() as connection:
        assert connection.run("SHOW synchronous_commit") == [(used,)]
    with storage_of(load_settings())._transaction("default", writes=True) as restoring:
        assert restoring.run("SHOW synchronous_commit") == [(used,)]


def test_many_threads_share_few_connections_even_if_each_needs_two(url, database):
    from erstwhile.store.postgres.pool import READERS

    together = threading.Barrier(READERS, timeout=30)

    def work(number):
        with database.reading():
            together.wait()
            with database.writing() as connection:
                connection.run(ADD, number)
                return connection.run(f"SELECT count(*) {OURS}")[0][0]

    with ThreadPoolExecutor(READERS * 7) as pool:
        assert READERS < max(pool.map(work, range(READERS * 7))) <= READERS + 2
    assert len(sql(url, ADDED)) == READERS * 7


def test_a_search_of_several_spaces_takes_one_connection(url, monkeypatch):
    from erstwhile.app.tools import search

    with Memory(space="a,b,c") as memory:
        for space in "abc":
            memory.remember([{"text": f"Otters live in {space}."}], space=space)
        rank, used = search.rank, set()

        def noting(space, view, *more):
            used.update(view.tables._connection.run("SELECT pg_backend_pid()"))
            return rank(space, view, *more)

        monkeypatch.setattr(search, "rank", noting)
        hits = memory.search("otters")["results"]
    assert sorted((hit["space"], hit["text"]) for hit in hits) == [(one, f"Otters live in {one}.") for one in "abc"]
    assert len(used) == 1


def test_behind_pgbouncer_all_works_and_nothing_is_left_in_a_session(url, monkeypatch):
    import psycopg

    if not pooler.PROGRAM:
        (pytest.fail if REQUIRED else pytest.skip)("PgBouncer is not installed.")
    left = (
        "SELECT name FROM pg_prepared_statements UNION ALL SELECT name FROM pg_settings WHERE source = 'session' "
        "AND name NOT IN ('application_name', 'client_encoding')"
    )
    with pooler.pgbouncer(SERVER) as port, ExitStack() as held:
        address = pooler.at_port(url, port)
        others = [held.enter_context(psycopg.connect(address)) for _ in range(3)]
        for other in others:
            other.execute("SELECT")  # each holds a session, so the pooler opens three
        for other in others:
            other.commit()
        monkeypatch.setenv("ERSTWHILE_DATABASE_URL", address)
        with Memory() as memory:
            for animal in ("Otters", "Beavers", "Herons", "Voles"):
                store(memory, f"{animal} live by the river.")
                assert texts(memory.search(animal))[0] == f"{animal} live by the river."
        storage_of(load_settings()).purge("default")
        assert [other.execute(left).fetchall() for other in others] == [[], [], []]


def test_a_space_that_was_dropped_is_missed_and_no_other_tables_stand_in(url, database):
    sql(url, "ALTER TABLE erstwhile_default.alembic_version SET SCHEMA public; DROP SCHEMA erstwhile_default CASCADE")
    try:
        for begin in (database.reading, database.writing):
            with pytest.raises(Unavailable, match="deleted or replaced"), begin():
                pass
    finally:
        sql(url, "DROP TABLE public.alembic_version")


def test_a_schema_that_is_no_space_is_left_alone(url):
    sql(url, "CREATE SCHEMA erstwhile_default CREATE TABLE orders (id integer)")
    with pytest.raises(Unavailable, match="not an Erstwhile space"):
        PostgresDatabase(url, "erstwhile_default")
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'erstwhile_default'") == [("orders",)]


def test_a_name_too_long_to_index_is_refused(memory):
    name = "".join(map(chr, random.Random(1).sample(range(0x20000, 0x2A000), 1_000)))
    with pytest.raises(Refused, match="Shorten it"):
        store(memory, "Otters hold hands.", project=name)
    assert texts(memory.search()) == []


def test_an_ordinary_role_is_told_each_thing_that_it_lacks(url, monkeypatch):
    role, address = f"erstwhile_test_{secrets.token_hex(6)}", urlsplit(url)
    sql(url, f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'; DROP EXTENSION IF EXISTS vector")
    host = address.netloc.rpartition("@")[2]
    monkeypatch.setenv("ERSTWHILE_DATABASE_URL", address._replace(netloc=f"{role}:hunter2@{host}").geturl())
    mends = {
        "Grant it CREATE on the database": f"GRANT CREATE ON DATABASE {name_of(url)} TO {role}",
        "Have a superuser run `CREATE EXTENSION vector`": (
            f"CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions; "
            f"GRANT USAGE ON SCHEMA extensions TO {role}"
        ),
    }
    try:
        for told, mend in mends.items():
            with Memory() as memory, pytest.raises(Unavailable, match=told):
                memory.status()
            assert sql(url, "SELECT 1 FROM pg_namespace WHERE nspname = 'erstwhile_default'") == []
            sql(url, mend)
        with Memory() as memory:
            store(memory, "Background jobs are queued in Redis.")
            assert texts(memory.search("where do async tasks wait?")) == ["Background jobs are queued in Redis."]
    finally:
        sql(url, f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")


def test_a_read_only_database_is_named_as_such(url):
    sql(url, f"ALTER DATABASE {name_of(url)} SET default_transaction_read_only = on")
    with pytest.raises(Unavailable, match="read-only"):
        PostgresDatabase(url, "erstwhile_default")


def test_a_server_that_is_too_old_is_refused(url, monkeypatch):
    from erstwhile.store.postgres import pool

    version = int(sql(url, "SHOW server_version_num")[0][0]) // 10_000
    monkeypatch.setattr(pool, "_OLDEST", version + 1)
    with pytest.raises(Unavailable, match=f"too old, at version {version}. Upgrade it to {version + 1}"):
        PostgresDatabase(url, "erstwhile_default")


def test_a_database_that_is_missing_or_not_in_utf8_is_refused():
    name = f"erstwhile_test_{secrets.token_hex(6)}"
    with pytest.raises(Unavailable, match="Create the database"):
        PostgresDatabase(url_of(name), "erstwhile_default")
    sql(SERVER, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0")
    try:
        with pytest.raises(Unavailable, match="encoding LATIN1"):
            PostgresDatabase(url_of(name), "erstwhile_default")
    finally:
        sql(SERVER, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("password", ["hunter2", "hunter2@hunter2", "hunter2/hunter2", "hunter2%zz", "hunter2 x"])
def test_no_error_repeats_the_password(password):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="ERSTWHILE_DATABASE_URL") as failure:
            PostgresDatabase(f"postgresql://ana:{password}@127.0.0.1:{closed.getsockname()[1]}/memory", "erstwhile_a")
    assert "hunter2" not in str(failure.value)
    assert failure.value.__context__ is None or failure.value.__suppress_context__


def test_the_missing_extra_is_named(url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "erstwhile.store.postgres.pool", raising=False)
        patch.setitem(sys.modules, "psycopg", None)
        with Memory() as memory, pytest.raises(Unavailable, match=r"erstwhile\[postgres\]"):
            memory.status()
