"""What Erstwhile creates is for its owner alone."""

import os
import stat

import pytest

from tests.driving import agent, run, run_json

pytestmark = pytest.mark.slow_on_postgres


@pytest.fixture
def lax_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.anyio
async def test_everything_is_private_under_a_lax_umask(tmp_path, monkeypatch, lax_umask, engine):
    made = tmp_path / "made"
    monkeypatch.setenv("ERSTWHILE_HOME", str(made / "deep" / "home"))
    async with agent() as client:
        await client.call("ingest", title="Otters", text="Otters hold hands.")
        await client.call("search", query="otters")
        run("backup", "--restore", run_json("backup", f"{made}/far/away/")["backup"], "--yes")
        run("export", made / "far" / "all.jsonl")
        run("remember", "Ship on Fridays.", "--space", "work")
        run("sql", "SELECT * FROM records", "--space", "work")
        run("spaces", "delete", "work", "--yes")

        modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (made, *made.rglob("*"))}

    of_the_space = ["default.db-wal", "default.db-shm"] if engine == "sqlite" else []
    assert {*of_the_space, "audit.jsonl", "server.log", "copies.jsonl"} <= {path.name for path in modes}
    assert {path: oct(mode) for path, mode in modes.items() if mode != (0o700 if path.is_dir() else 0o600)} == {}
