"""The owner's read-only SQL."""

import csv
import re
from pathlib import Path

import pytest

from erstwhile.model.errors import Refused
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests.driving import revise, run, run_json, store

DOC = (Path(__file__).parents[2] / "docs" / "reference" / "sql.md").read_text(encoding="utf-8")


@pytest.fixture
def ask(memory):
    store(memory, "Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto")
    console = storage_of(load_settings()).console("default")
    return lambda sql, seconds=30: console.query(sql, limit=10, seconds=seconds)


def test_claims_show_names_iso_times_and_only_the_latest_wording(memory, ask):
    revise(memory, store(memory, "Moles dig.")["id"], "correct", text="Voles dig.")

    first, second = run_json("sql", "SELECT subject, object, text, at FROM claims ORDER BY position; -- all")["rows"]

    assert (first[:2], second[2]) == (["Ana", "Porto"], "Voles dig.")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", first[3])


def test_the_doc_lists_every_view_and_column_and_its_examples_run(ask, engine):
    rows = re.findall(r"^\| `(\w+)` \|.*\| `(.*)` \|$", DOC, re.MULTILINE)

    assert {name: columns.split(", ") for name, columns in rows} == run_json("sql")["views"]
    for name, columns in rows:
        assert ask(f"SELECT * FROM {name}").columns == columns.split(", ")
    on_sqlite, on_postgres = DOC.split("## On PostgreSQL")
    for example in re.findall(r"```sql\n(.*?)```", on_sqlite if engine == "sqlite" else on_postgres, re.DOTALL):
        ask(example)


REFUSED = {
    "either": [
        "DELETE FROM {0}.changes",
        "CREATE TEMP TABLE scratch (x int)",
        "DROP VIEW claims",
        "SELECT 1; DELETE FROM {0}.changes",
        "SELECT 1; SELECT 2",
        "SELECT ?",
        "SELEC 1",
        "",
    ],
    "sqlite": [
        "WITH old AS (SELECT 1) UPDATE main.records SET text = '' RETURNING id",
        "ATTACH 'other.db' AS other",
        "PRAGMA query_only = OFF",
        "SELECT * FROM pragma_database_list",
        "VACUUM INTO 'copy.db'",
        "SELECT load_extension('missing')",
        "BEGIN IMMEDIATE",
        "SELECT zeroblob(900000000)",
        "SELECT CAST(x'ff' AS TEXT)",
    ],
    "postgres": [
        "WITH gone AS (DELETE FROM changes RETURNING id) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM {0}.changes",
        "SELECT * INTO scratch FROM claims",
        "SELECT * FROM {0}.changes FOR UPDATE",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "SELECT repeat('long', 900000000)",
        "SELECT $1",
    ],
}


def test_anything_but_one_sound_select_is_refused(ask, engine):
    for sql in REFUSED["either"] + REFUSED[engine]:
        with pytest.raises(Refused):
            ask(sql.format("main" if engine == "sqlite" else "erstwhile_default"))

    assert list(Path().iterdir()) in ([], [Path("home")])
    assert ask("SELECT text FROM claims, changes").rows == [["Ana lives in Porto."]]


@pytest.mark.postgres
def test_every_type_comes_as_json_can_carry_it():
    query = "SELECT 1.5, sum(2::bigint), 'NaN'::numeric, true, 'a'::bytea, date 'infinity', ARRAY[1], '{}'::json, '%s'"

    assert run_json("sql", query)["rows"] == [[1.5, 2, "nan", True, "61", "infinity", "{1}", "{}", "%s"]]


def test_an_endless_query_is_cut_or_stopped(ask):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"

    reply = run_json("sql", endless.format("i"), "--limit", 2)

    assert reply["rows"] == [[1], [2]] and "--limit" in reply["warning"]
    with pytest.raises(Refused, match="was stopped"):
        ask(endless.format("max(i)"), seconds=0.1)


@pytest.mark.sqlite
def test_text_is_neither_a_formula_nor_a_terminal_command():
    query = """SELECT '=1+1' AS "@a", ' -2', -2, 'a;=1', char(27) || '[2J'"""

    header, row = csv.reader(run("sql", query, "--csv").stdout.splitlines())

    assert (header[0], row[:4]) == ("'@a", ["'=1+1", "' -2", "-2", "a;=1"])
    assert "<U+001B>[2J" in run("sql", query).stdout
