"""Afterwards the text is in no byte that Erstwhile wrote."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from erstwhile import Memory
from erstwhile.files.vault import rerender
from erstwhile.files.vault.pages.push import Push
from erstwhile.model.errors import NotFound, Unavailable
from erstwhile.store import backups, sqlite
from erstwhile.system.settings import load_settings
from tests import engines
from tests.app.erase.scanning import holding, is_posted
from tests.driving import COMMAND, agent, in_store, revise, run, run_json, store, texts
from tests.files.vault.pages import Pages

CANARY = "Quokkalizing"


@pytest.mark.slow
@pytest.mark.anyio
async def test_text_is_gone_from_every_file_while_a_server_has_the_space_open(home, memory):
    async with agent() as server:
        talk = await server.call(
            "ingest",
            messages=[
                {"id": "1", "speaker": "Zanzibella", "text": f"I have been {CANARY} since May"},
                {"id": "2", "speaker": "assistant", "text": "Noted. The train leaves at nine"},
            ],
        )
        evidence = [{"passage": talk["passages"][0]["id"], "quote": CANARY}]
        hobby = store(memory, "Ana has a rare hobby", evidence=evidence)
        old = store(memory, f"Ana is {CANARY} on Sundays")
        fixed = revise(memory, old["id"], "correct", text="Ana rests on Sundays", reason=f"not {CANARY}")
        store(memory, "She chairs the club", subject="Ana", relation="chairs", object=f"{CANARY} Club")
        store(memory, f"# Diary\nWent {CANARY}.", kind="note", title="Diary", tags=[CANARY])
        await server.call("resolve", verdicts=[{"id": fixed["change"], "verdict": "dissent", "reason": CANARY}])
        with Memory(actor="guest", mode="inbox") as guest:
            store(guest, f"Bo likes {CANARY.upper()} too")
        await server.call("report_use", ids=[old["id"]])
        run("reindex")
        assert CANARY in str(await server.call("search", query=CANARY))
        backup = backups.back_up(load_settings(), "default")
        assert backup.name in holding(home, CANARY)
        assert is_posted(CANARY)

        done = run_json("erase", "--matching", CANARY.lower(), "--yes")

        assert holding(home, CANARY, CANARY.upper(), "Zanzibella") == []
        assert not is_posted(CANARY)
        assert [row["id"] for row in done["resting"]] == [hobby["id"]]
        assert (await server.call("status"))["pending_embeddings"] == 0
        for query in (CANARY, "what does Ana do on Sundays", ""):
            assert "Sundays" not in str(await server.call("search", query=query))
        assert "train leaves" in texts(await server.call("search", query="when does the railway depart"))[0]
        assert "was erased" in await server.refusal("fetch", id=old["citation"])
        await server.call("remember", memories=[{"text": "Ana has a common hobby"}])
    assert holding(home, CANARY) == []
    blank = "SELECT key FROM entries WHERE record = ''"
    for table in ("vectors", "sentence_terms", "lookalikes"):
        assert not in_store(f"SELECT * FROM {table} WHERE entry IN ({blank})")
    assert len(in_store("SELECT * FROM sketches")) == len(in_store("SELECT * FROM vectors"))
    assert not in_store("SELECT * FROM usage WHERE helped > 0 OR id NOT IN (SELECT id FROM records)")


@pytest.mark.slow
def test_rows_that_moved_between_pages_leave_no_copy_and_sealed_keywords_go_too(home, memory, erase):
    for batch in range(12):
        said = [f"Entry {batch} {n} " + (f"{CANARY} " if n % 7 == 3 else "filler ") * (n % 9 + 1) for n in range(400)]
        memory.ingest(messages=[{"id": f"m{n}", "speaker": "user", "text": text} for n, text in enumerate(said)])
    assert in_store("SELECT * FROM segments")

    erase(matching=CANARY)

    assert holding(home, CANARY) == []
    assert not is_posted(CANARY)
    assert is_posted("filler")
    assert "filler" in texts(memory.search("filler"))[0]


def test_a_heading_leaves_the_title_and_the_sections_under_it(home, memory, erase):
    text = f"# {CANARY} plan\nIt starts in May.\n\n## Budget\nForty tickets at nine euros.\n"
    kept = memory.ingest(text=text)

    erase(kept["passages"][0]["id"])

    assert holding(home, CANARY) == []
    assert not is_posted(CANARY)
    (hit,) = memory.search("tickets")["results"]
    assert (hit["title"], hit["locator"]) == ("[erased]", "[erased] > Budget")
    again = memory.ingest(text=text)
    assert (again["source"], again["skipped"]) == (kept["source"], 1)
    assert holding(home, CANARY) == []


def test_a_text_that_a_cut_divides_is_found(home, memory, erase):
    first, second = ("word " * 170).strip(), ("other " * 140).strip()
    kept = memory.ingest(title="Log", text=f"{first} {CANARY}.\n\nWombatry {second}")
    assert len(kept["passages"]) == 2

    erase(matching=f"{CANARY}. Wombatry")

    assert holding(home, CANARY, "Wombatry") == []


@pytest.mark.sqlite
def test_a_reader_that_holds_on_makes_it_fail_and_a_second_run_finishes(home, memory, erase, monkeypatch):
    store(memory, kind="entity", title=CANARY)
    monkeypatch.setattr(sqlite, "_READER_PATIENCE_SECONDS", 0)
    with closing(apsw.Connection(str(home / "spaces" / "default.db"))) as reader:
        reader.execute("BEGIN; SELECT * FROM records").fetchall()
        with pytest.raises(Unavailable, match=r"(?s)not finished.*still reading.*again"):
            erase(CANARY)
        assert holding(home, CANARY)

    assert erase(CANARY, dry_run=True)["unfinished"]
    erase(CANARY)

    assert holding(home, CANARY) == []
    with pytest.raises(NotFound):
        erase(CANARY)


@pytest.mark.postgres
def test_an_old_snapshot_on_the_server_makes_it_fail_and_a_second_run_finishes(home, memory, erase, monkeypatch):
    import psycopg

    store(memory, kind="entity", title=CANARY)
    with psycopg.connect(load_settings().database_url, autocommit=True) as reader, monkeypatch.context() as hurried:
        hurried.setattr("erstwhile.store.postgres.purge._READER_PATIENCE_SECONDS", 0)
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        (pid,) = reader.execute("SELECT pg_backend_pid()").fetchone()
        with pytest.raises(Unavailable, match=rf"(?s)not finished.*still reading.*pid {pid}"):
            erase(CANARY)
        assert "erstwhile_default.records" in holding(home, CANARY)

    erase(CANARY)

    assert holding(home, CANARY) == []


@pytest.mark.postgres
def test_the_planners_samples_go_too_and_the_reply_says_what_is_beyond_reach(home, memory, erase):
    memory.remember([{"kind": "entity", "title": f"{CANARY} {number}"} for number in range(2)])
    engines.sql(load_settings().database_url, "ANALYZE erstwhile_default.records, erstwhile_default.entries")
    assert "pg_statistic" in holding(home, CANARY)
    assert "write-ahead log" in run("erase", "--matching", CANARY, "--dry-run").stdout

    done = erase(matching=CANARY)

    assert holding(home, CANARY) == []
    assert "write-ahead log" in done["beyond_reach"][0]


def test_a_first_sync_that_began_before_the_erasure_leaves_no_page(home, erase, monkeypatch):
    has_read, is_cleaning, plan, locked = threading.Event(), threading.Event(), Push._plan, rerender.locked

    def slowly(*arguments):
        plan(*arguments)
        has_read.set()
        is_cleaning.wait(5)

    monkeypatch.setattr(Push, "_plan", slowly)
    monkeypatch.setattr(rerender, "locked", lambda settings: is_cleaning.set() or locked(settings))
    with Pages(home, home / "vault") as vault, ThreadPoolExecutor() as server:
        secret = store(vault.agent, "A name.", kind="entity", title=CANARY)
        syncing = server.submit(vault.sync)
        has_read.wait(60)

        erase(secret["id"])

        syncing.result()
        assert holding(home, CANARY) == []


@pytest.mark.slow
def test_after_a_kill_the_same_command_finishes_the_job(home, memory):
    secret = store(memory, f"Ana is {CANARY}")
    backups.back_up(load_settings(), "default")
    dying = (
        "import os, runpy; from erstwhile.store.postgres import schemas; from erstwhile.store.sqlite import files;"
        "schemas.Schemas.purge = files.Files.purge = lambda *_: os.kill(os.getpid(), 9);"
        "runpy.run_module('erstwhile', run_name='__main__')"
    )
    assert subprocess.run([sys.executable, "-c", dying, "erase", secret["id"], "--yes"]).returncode == -9
    assert holding(home, CANARY)

    run("erase", secret["id"], "--yes")

    assert holding(home, CANARY) == []


def test_a_damaged_backup_is_named_and_the_others_are_cleaned(home, memory, erase, tmp_path):
    secret = store(memory, f"Ana is {CANARY}")
    backups.back_up(load_settings(), "default")
    damaged = backups.back_up(load_settings(), "default")
    damaged.write_bytes(b"junk" * 100 + damaged.read_bytes())
    backups.back_up_to(load_settings(), "default", tmp_path / "usb.db")

    with pytest.raises(Unavailable, match=damaged.name):
        erase(secret["id"])

    assert holding(home, CANARY) == [damaged.name]
    damaged.unlink()
    assert [Path(path).name for path in erase(secret["id"])["other_copies"]] == ["usb.db"]


@pytest.mark.sqlite
def test_without_a_terminal_or_with_dry_run_nothing_changes(memory):
    secret = store(memory, f"Ana is {CANARY}")

    unasked = run("erase", secret["id"], input="y\n", check=False)
    dry = run_json("erase", secret["id"], "--dry-run", "--yes")

    assert unasked.returncode == 1
    assert CANARY in unasked.stdout
    assert "--yes" in unasked.stderr
    assert (dry["erased"], dry["counts"]) == (False, {"claim": 1})
    assert memory.fetch(secret["id"])


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.parametrize(("answers", "is_left"), [("y\ny\n", False), ("n\ny\n", True), ("y\nn\n", True)])
@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_is_offered_the_cited_passages(home, memory, answers, is_left):
    kept = memory.ingest(title="Chat", messages=[{"speaker": "Ana", "text": f"I am {CANARY}"}])
    claim = store(memory, "Ana has a hobby", evidence=[{"passage": kept["passages"][0]["id"]}])
    keyboard, terminal = os.openpty()
    os.write(keyboard, answers.encode())

    subprocess.run([*COMMAND, "erase", claim["id"]], stdin=terminal, capture_output=True, timeout=60)

    os.close(keyboard)
    os.close(terminal)
    assert bool(holding(home, CANARY)) == is_left


def test_the_reason_for_a_verdict_on_a_finding_goes_with_its_subject(home, memory):
    premise = store(memory, "The office is in Leeds.")["id"]
    inference = store(memory, "The commute is short.", premises=[premise])["id"]
    revise(memory, premise, "retract")
    (finding,) = memory.reflect(checks=["stale_inferences"])["findings"]
    memory.resolve([{"id": finding["id"], "verdict": "dismiss", "reason": f"{CANARY} takes ten minutes"}])
    assert holding(home, CANARY)

    run("erase", inference, "--yes")

    assert not holding(home, CANARY)
