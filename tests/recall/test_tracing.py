"""What calls, imports and dream runs leave behind."""

import json
import time
from contextlib import closing

import pytest

from erstwhile import Memory
from erstwhile.app.dream.run import Request as Dream
from erstwhile.app.dream.run import dream
from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.cli.options import owners_memory
from erstwhile.clients.hooks.dispatch import answer
from erstwhile.clients.hooks.invocation import Invocation
from erstwhile.files.importer.run import Import
from erstwhile.model.errors import Refused
from erstwhile.model.records import Author
from erstwhile.model.replies import compact
from erstwhile.recall import traces
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.spaces import open_space
from tests.driving import agent, bytes_of, in_store, store

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def left(space="default"):
    """Oldest first."""
    settings = load_settings()
    opened = open_space(settings, space)
    with closing(opened.database), opened.view() as view:
        return traces.kept_traces(view, settings.traces).newest()[::-1]


def configure(home, *lines):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("\n".join(["[traces]", *lines]))


def holding(home, text, files="**/*"):
    return [path.name for path in home.glob(files) if path.is_file() and text.encode() in bytes_of(path)]


def counts(trace):
    return {stage.name: stage.counts for stage in trace.stages}


def test_a_call_leaves_what_it_was_asked_and_given_with_its_stages(memory, owner):
    quokka = store(memory, "The quokka sleeps by day.")
    store(memory, "Wombats dig.")
    given = memory.search("quokka", limit=1, known_at=quokka["change"])
    sent = compact(given)
    given.clear()
    owner.search("wombats")
    memory.close()
    owner.close()

    stored, _, searched = left()
    assert (searched.tool, searched.actor, searched.reply, searched.ids) == ("search", "tester", sent, (quokka["id"],))
    assert searched.arguments == {"query": "quokka", "limit": 1, "known_at": quokka["change"]}
    assert searched.position == stored.position
    assert " ".join(counts(searched)) == "understand embed filter keywords vectors rank fold describe fit"
    assert counts(searched)["keywords"] == {"matches": 1}
    assert " ".join(counts(stored)) == "check embed lock plan rules index compare commit"
    assert 0 < sum(stage.seconds for stage in searched.stages) < searched.seconds


@pytest.mark.slow
@pytest.mark.anyio
async def test_a_server_leaves_one_trace_for_each_call_also_a_refused_one():
    async with agent() as client:
        await client.call("status")
        await client.refusal("search", qeury="quokka")

    assert [(one.tool, one.channel, one.failed) for one in left()] == [
        ("status", "mcp", False),
        ("search", "mcp", True),
    ]


def test_no_secret_is_kept(memory, home):
    with pytest.raises(Refused):
        store(memory, "It is set.", subject="db", relation="password", value="hunter2-quokka")
    memory.ingest(title="Log", text=f"Used {TOKEN} today.")
    memory.brief(f"who has\n{TOKEN}")
    with pytest.raises(Refused, match=TOKEN[:16]):
        memory.fetch(f"{'x' * 39}={TOKEN}")
    memory.close()

    assert [trace.tool for trace in left()] == ["remember", "ingest", "brief", "fetch"]
    assert not holding(home, "hunter2") + holding(home, TOKEN[:16])


def test_erasing_takes_every_trace_also_one_that_is_not_yet_written(home, owner):
    with Memory() as first:
        id = store(first, "The quokka sleeps.")["id"]
    with Memory() as late:
        late.search("sleeps")
        Erasure(owner.session, Request(ids=[id])).run()
        late.search("quokka")

    assert [(trace.arguments, trace.omitted) for trace in left()] == [({}, ("erasure",))]
    assert not holding(home, "quokka")


def test_clearing_also_takes_a_trace_that_is_not_yet_written(memory, owner):
    memory.search("quokka")
    traces.clear(owner.session.space())
    memory.search("wombat")
    memory.close()

    assert [trace.arguments for trace in left()] == [{"query": "wombat"}]


def test_a_backup_holds_no_trace(memory, home):
    store(memory, "Wombats dig.")
    for number in range(30):
        memory.search(f"quokka {number} " * 20)
    memory.close()
    backups.back_up(load_settings(), "default")

    assert in_store("SELECT id FROM traces WHERE arguments LIKE '%quokka%'")
    assert not holding(home, "quokka", "backups/*")


def test_each_space_keeps_only_its_own_hits_and_a_read_only_one_none(home):
    for space in ("work", "life", "book"):
        with owners_memory(space) as owner:
            store(owner, f"A quokka in {space}.")
    with Memory(space="work,life,book:read-only") as memory:
        assert len(memory.search("quokka")["results"]) == 3

    assert [hit["text"] for hit in json.loads(left("life")[0].reply)["results"]] == ["A quokka in life."]
    assert not left("book")


def test_a_search_does_not_wait_for_the_writer(memory, owner):
    with owner.session.space().database.writing():
        assert memory.search()["results"] == []
    memory.close()

    assert len(left()) == 1


def test_settings_bound_what_is_kept(home, monkeypatch):
    configure(home, "keep = 2", "text = false")
    with Memory() as memory:
        id = store(memory, "Wombats dig.")["id"]
        memory.status()
        memory.search("wombats quokka", limit=3)
    assert [(one.arguments, one.reply, one.ids) for one in left()] == [({}, "", ()), ({"limit": 3}, "", (id,))]
    assert not holding(home, "quokka")

    tomorrow = time.time_ns() + 25 * 3_600 * 10**9
    with monkeypatch.context() as later:
        later.setattr(time, "time_ns", lambda: tomorrow)
        assert not left()

    configure(home, "enabled = false")
    monkeypatch.setattr("erstwhile.app.upkeep._PATIENCE_SECONDS", 30)
    with Memory() as memory:
        memory.search("wombats")
    configure(home)
    assert not left()


def test_a_hook_leaves_what_it_told(owner, monkeypatch, tmp_path):
    monkeypatch.setattr("erstwhile.clients.hooks.dispatch._PATIENCE_SECONDS", 30)
    id = store(owner, "The billing service deploys to Frankfurt every Tuesday")["id"]
    spoken, _silent = [
        answer(Invocation("prompt", {"session_id": "s", "cwd": str(tmp_path), "prompt": prompt}, {}))
        for prompt in ("When does the billing service deploy to Frankfurt?", "Compose a limerick about otters")
    ]

    (trace,) = left()
    assert trace.reply == json.loads(spoken.output)["hookSpecificOutput"]["additionalContext"]
    assert trace.ids == (id,)


def test_an_import_and_a_dream_each_leave_one_trace(home, tmp_path):
    (home / "drop").mkdir(parents=True)
    for path in (tmp_path / "a.md", tmp_path / "b.md", home / "drop" / "c.md"):
        path.write_text(f"Notes on {path.stem}.")
    Import(load_settings(), ChangeContext(Author("ana", "cli", "owner"), "import"), "").run(
        sorted(tmp_path.glob("*.md"))
    )
    dream(load_settings(), Dream(jobs=["forget"]))

    imported, dreamt = left()
    assert (imported.tool, len(imported.ids), counts(imported)["commit"]) == ("import", 2, {"changes": 2})
    assert [stage.name for stage in dreamt.stages if not stage.depth] == ["transcripts", "drop", "embed", "forget"]
    assert counts(dreamt)["drop"]["sources"] == 1
