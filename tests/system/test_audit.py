"""The audit log."""

import json
import subprocess
import sys

import pytest

from erstwhile import Memory
from erstwhile.model.errors import NotFound
from tests.driving import agent, run, run_json, store

pytestmark = pytest.mark.slow_on_postgres


def lines(home):
    return [json.loads(line) for line in (home / "logs" / "audit.jsonl").read_text().splitlines()]


def column(home, *names):
    return [tuple(line.get(name) for name in names) for line in lines(home)]


def test_a_library_call_has_one_line_with_its_ids_and_counts(home):
    with Memory(actor="ana", space="default,drafts:inbox") as memory:
        change = store(memory, "The quokka sleeps.")["change"]
        proposal = memory.ingest(title="quokka", text="A quokka wakes.", space="drafts")["proposal"]
        memory.search("quokka")
        with pytest.raises(NotFound):
            memory.fetch("quokka")

    assert column(home, "tool", "space", "mode", "outcome", "change", "proposal") == [
        ("remember", "default", "direct", "ok", change, None),
        ("ingest", "drafts", "inbox", "ok", None, proposal),
        ("search", "default", "direct", "ok", None, None),
        ("fetch", "default", "direct", "not_found", None, None),
    ]
    assert set(column(home, "actor", "channel")) == {("ana", "python")}
    assert lines(home)[2]["counts"]["results"] == 1
    assert "quokka" not in str(lines(home))


@pytest.mark.anyio
async def test_calls_that_the_server_refuses_have_lines_without_their_text(home):
    async with agent("--mode", "read-only") as reader:
        await reader.call("status")
        await reader.refusal("remember", memories=[{"text": "quokka"}])
        await reader.refusal("search", quokka="quokka")
        await reader.refusal("search", space="quokka")
        await reader.refusal("quokka")

    assert column(home, "tool", "outcome") == [
        ("status", "ok"),
        *((tool, "refused") for tool in ("remember", "search", "search", "unknown")),
    ]
    assert column(home, "actor", "channel", "mode")[1] == ("test-client", "mcp", "read-only")
    assert "quokka" not in str(lines(home))


def test_each_command_has_one_line(home):
    change = run_json("remember", "The quokka sleeps.", "--actor", "ana")["change"]
    run("undo", change)
    run("sql", "SELECT 'quokka'")
    run("sql", "DELETE FROM quokka", check=False)
    run("spaces", "create", "work")

    assert column(home, "tool", "space", "outcome") == [
        ("remember", "default", "ok"),
        ("revise", "default", "ok"),
        ("sql", "default", "ok"),
        ("sql", "default", "refused"),
        ("spaces create", "work", "ok"),
    ]
    assert column(home, "actor", "channel", "mode", "change")[0] == ("ana", "cli", "owner", change)
    assert "quokka" not in str(lines(home))


@pytest.mark.slow
def test_processes_that_rotate_the_log_together_lose_no_line(home):
    script = """
from erstwhile import Memory
from erstwhile.system import audit
audit._BYTES = 50_000
with Memory() as memory:
    for _ in range(250):
        memory.log()
"""
    assert [process.wait() for process in [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]] == [
        0
    ] * 3

    files = list((home / "logs").glob("audit.jsonl*"))
    assert len(files) > 1
    assert [json.loads(line)["tool"] for file in files for line in file.read_text().splitlines()] == ["log"] * 750
