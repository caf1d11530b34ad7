"""Runs each test that opens a space on SQLite and on PostgreSQL, where it has a database to itself.

A test marked `sqlite` or `postgres` runs on that engine alone, and one marked `no_space` runs once. Every run on
PostgreSQL has the marker `postgres`, so `-m` chooses them. Plain `pytest` leaves out those and the `slow` ones.
"""

import os
import secrets
import zlib
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from tests.pooler import at_port, pgbouncer

SERVER = os.environ.get("ERSTWHILE_TESTS_DATABASE_URL", "")
REQUIRED = os.environ.get("ERSTWHILE_TESTS_REQUIRE")
_ABSENT = "Set ERSTWHILE_TESTS_DATABASE_URL to a PostgreSQL server with pgvector on which tests may create databases."

_QUICK = "not slow and not postgres"
_ON_POSTGRES = pytest.param("postgres", marks=pytest.mark.postgres)
_ABOUT_STORING = ("store", "erase", "released", "test_statements.py", "test_statement_counts.py", "test_postings.py")
_SAMPLE = 4  # one in so many of the other tests
_MARKS = {
    "slow": "starts servers or a browser, needs an extra, or takes long for another reason",
    "sqlite": "is about SQLite's files, and runs on no other engine",
    "postgres": "is about PostgreSQL, and runs on no other engine",
    "no_space": "opens no space, and runs once",
    "slow_on_postgres": "runs on PostgreSQL only with --engines=all",
}

_spare = []


def pytest_addoption(parser):
    told = "`both` runs the tests of storing and a sample of the others on PostgreSQL too; `all` runs every one."
    parser.addoption("--engines", choices=["both", "all", "sqlite", "postgres"], default="both", help=told)
    parser.addoption("--all", action="store_true", help="Run the slow tests and those on PostgreSQL too.")
    parser.addoption("--pgbouncer", action="store_true", help="Reach PostgreSQL through PgBouncer in transaction mode.")


def pytest_configure(config):
    for name, meaning in _MARKS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    names_tests = config.args_source == pytest.Config.ArgsSource.ARGS
    names_engines = config.getoption("engines") != "both"
    if not (names_tests or names_engines or config.getoption("all") or config.option.markexpr):
        config.option.markexpr = _QUICK


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    marks = {mark.name for mark in test.iter_markers()}
    if "postgres" in marks:
        metafunc.parametrize("engine", ["postgres"], indirect=True)
    elif not marks & {"sqlite", "no_space"}:
        is_always_run = "slow_on_postgres" not in marks and _is_in_sample(test)
        is_left_out = not is_always_run and metafunc.config.getoption("engines") in ("both", "sqlite")
        metafunc.parametrize("engine", ["sqlite"] if is_left_out else ["sqlite", _ON_POSTGRES], indirect=True)


def _is_in_sample(test):
    """All that is about storing, and a fixed share of the logic above it, which is all that CI has time for."""
    is_about_storing = any(part in test.path.parts[-2:] for part in _ABOUT_STORING)
    return is_about_storing or zlib.crc32(test.name.encode()) % _SAMPLE == 0


def pytest_collection_modifyitems(config, items):
    if (only := config.getoption("engines")) in ("sqlite", "postgres"):
        config.hook.pytest_deselected(items=[item for item in items if _engine_of(item) != only])
        items[:] = [item for item in items if _engine_of(item) == only]


def _engine_of(item):
    return item.callspec.params.get("engine", "sqlite") if hasattr(item, "callspec") else "sqlite"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """The summary has a line for each place that skips, so all of these name one."""
    report = yield
    if report.skipped and isinstance(report.longrepr, tuple) and _ABSENT in report.longrepr[2]:
        report.longrepr = (__file__, 1, report.longrepr[2])
    return report


def pytest_sessionfinish():
    while _spare:
        sql(SERVER, f"DROP DATABASE {_spare.pop()} WITH (FORCE)")


@pytest.fixture
def engine(request):
    """`sqlite` or `postgres`."""
    name = getattr(request, "param", "sqlite")
    if name == "postgres" and not SERVER:
        pytest.fail(_ABSENT, pytrace=False) if REQUIRED else pytest.skip(_ABSENT)
    return name


@pytest.fixture(scope="session")
def pooled(pytestconfig):
    """Turns an address on the server into the one that Erstwhile gets."""
    if not pytestconfig.getoption("pgbouncer"):
        yield lambda url: url
        return
    with pgbouncer(SERVER) as port:
        yield lambda url: at_port(url, port)


@pytest.fixture
def new_database(engine, pooled):
    """Each call gives ERSTWHILE_DATABASE_URL for another home: an empty database, or '' on SQLite."""
    with ExitStack() as lent:
        yield lambda: pooled(lent.enter_context(empty_database())) if engine == "postgres" else ""


def sql(url, statements, *, schema="public"):
    """The rows of the first statement, from a connection of its own, and past any pooler."""
    import psycopg

    direct = url_of(urlsplit(url).path[1:])
    with psycopg.connect(direct, autocommit=True, options=f"-c search_path={schema}") as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else []


def url_of(database):
    return urlsplit(SERVER)._replace(path=f"/{database}").geturl()


@contextmanager
def empty_database():
    """Used databases are emptied and renamed, which is quicker than a new one, and shuts out what a test left open."""
    if not _spare:
        _spare.append(_new_name())
        sql(SERVER, f"CREATE DATABASE {_spare[-1]}")
    name = _spare.pop()
    try:
        yield url_of(name)
    finally:
        _spare.append(_emptied(name))


def _new_name():
    return f"erstwhile_test_{secrets.token_hex(6)}"


def _emptied(name):
    import psycopg

    renamed = _new_name()
    with psycopg.connect(SERVER, autocommit=True) as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        while server.execute(ending, [name]).fetchall():
            pass
        server.execute(f"ALTER DATABASE {name} RENAME TO {renamed}")
        server.execute(f"ALTER DATABASE {renamed} ALLOW_CONNECTIONS true; ALTER DATABASE {renamed} RESET ALL")
    with psycopg.connect(url_of(renamed), autocommit=True) as database:
        ours = "SELECT oid::regnamespace::text FROM pg_namespace WHERE nspname !~ '^(pg_|public$|information_schema$)'"
        for (schema,) in database.execute(ours).fetchall():
            database.execute(f"DROP SCHEMA {schema} CASCADE")
    return renamed
