"""The demo: a short story that a real MCP client tells a real server. All that it shows is the server's reply.

For the dashboard, the calls in `team.toml` then fill the home, so that each view shows something.
"""

import os
import signal
import sys
import tempfile
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from erstwhile.cli import render
from erstwhile.cli.commands import read
from erstwhile.cli.demo.repository import Repository
from erstwhile.cli.options import owners_memory
from erstwhile.cli.output import line
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import Reply
from erstwhile.system.embedders.loader import EmbedderLoader
from erstwhile.system.pair_judge import base_model
from erstwhile.system.settings import load_settings

Caller = Callable[..., Awaitable[Reply]]

_EDGE = ("subject", "relation", "object", "valid_from", "valid_until")


async def play(callers: Mapping[str, Caller]) -> None:
    """Make the calls in `team.toml`. Each actor's caller takes a tool's name, and its arguments by keyword."""
    story = tomllib.loads(files("erstwhile.cli.demo").joinpath("team.toml").read_text(encoding="utf-8"))
    ids: dict[str, str] = {}
    for call in story["calls"]:
        caller = callers[call.pop("by")]
        tool = call.pop("tool")
        if tool == "remember":
            entities = _entities(call.pop("entities", {}))
            edges = _edges(call.pop("edges", []), story["phrases"])
            call["memories"] = [*entities, *call.get("memories", []), *edges]
        reply = await caller(tool, **_with_ids(call, ids))
        if "as" in call:
            ids[call["as"]] = reply["source"]
        stored = zip(call.get("memories", []), reply.get("memories", []), strict=True)
        ids |= {given["as"]: made["id"] for given, made in stored if "as" in given}


def _entities(by_type: Mapping[str, list[str]]) -> Iterator[dict[str, str]]:
    for type, entries in by_type.items():
        for title, _, text in (entry.partition(": ") for entry in entries):
            yield {"kind": "entity", "type": type, "title": title, "text": text}


def _edges(rows: list[str], phrases: Mapping[str, str]) -> Iterator[dict[str, str]]:
    for row in rows:
        edge = dict(zip(_EDGE, row.split(" | "), strict=False))
        phrase = phrases.get(edge["relation"], edge["relation"].replace("_", " "))
        yield edge | {"text": f"{edge['subject']} {phrase} {edge['object']}."}


def _with_ids(value: Any, ids: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_ids(inner, ids) for key, inner in value.items() if key != "as"}
    if isinstance(value, list):
        return [_with_ids(inner, ids) for inner in value]
    return ids[value[1:]] if isinstance(value, str) and value.startswith("$") else value


class _Agent:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def call(self, tool: str, *, refusal: bool = False, **arguments: Any) -> Reply:
        result = await self._client.call_tool(tool, arguments)
        if result.is_error != refusal:
            raise Unavailable(f"The demo's call to {tool} went wrong: {result.structured_content}")
        return dict(result.structured_content)

    async def remember(self, text: str, **more: Any) -> Reply:
        line(("remember  ", "magenta"), text)
        reply = await self.call("remember", memories=[{"text": text, **more}])
        (stored,) = reply["memories"]
        ended = "".join(f", ended {id}" for id in stored.get("ended", []))
        line((f"{stored['outcome']} {stored['citation']}{ended}", "dim"), indent=10)
        for old in stored.get("similar", []):
            line(("similar: ", "yellow"), old["text"], indent=10)
        return reply | dict(stored)

    async def ask(self, query: str, limit: int = 1, **more: Any) -> None:
        options = "".join(f"  {name}={value}" for name, value in more.items())
        line(("search    ", "magenta"), query, (options, "dim"))
        reply = await self.call("search", query=query, limit=limit, detail="full", **more)
        render.results({"results": reply["results"]})


@asynccontextmanager
async def _agent(name: str, mode: str = "direct", project: str = "global") -> AsyncIterator[_Agent]:
    arguments = ["-m", "erstwhile", "serve", "--project", project, "--mode", mode]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server, client_info=Implementation(name=name, version="1")) as client:
        yield _Agent(client)


def _chapter(title: str) -> None:
    line()
    line((title, "bold underline"))


async def _ana(agent: _Agent) -> None:
    _chapter("The old fact never passes for the current one")
    home = {"subject": "Ana", "relation": "lives_in"}
    lisbon = await agent.remember("Ana lives in Lisbon.", object="Lisbon", valid_from="2019", **home)
    await agent.remember("Ana moved to Porto in March 2025.", object="Porto", valid_from="March 2025", **home)
    await agent.ask("where does Ana live now?")

    _chapter("What was true then, and what the memory believed before it learned of the move")
    await agent.ask("where did Ana live in 2024?")
    await agent.ask("where does Ana live now?", known_at=lisbon["change"])


async def _first_session(agent: _Agent) -> None:
    _chapter("A conversation is kept, with what was decided in it")
    messages = [
        {"speaker": "user", "text": "Redis means one more thing to run. Let's keep the job queue in Postgres."},
        {"speaker": "assistant", "text": "Done. Workers now claim jobs with SELECT ... FOR UPDATE SKIP LOCKED."},
    ]
    for message in messages:
        line(("ingest    ", "magenta"), f"{message['speaker']}: {message['text']}")
    source = await agent.call("ingest", title="Choosing a queue", at="2025-02-11", messages=messages)
    await agent.remember(
        "Background jobs are queued in Postgres.",
        type="decision",
        fields={"rationale": "One less service to run.", "rejected": ["Redis"]},
        evidence=[{"passage": source["passages"][0]["id"], "quote": "keep the job queue in Postgres"}],
    )
    await agent.remember("The staging API listens on port 8080.")

    _chapter("A secret is never stored")
    line(("remember  ", "magenta"), "The database is at postgres://app:••••••••@db.internal/app")
    secret = f"The database is at postgres://app:{os.urandom(9).hex()}@db.internal/app"
    refusal = await agent.call("remember", memories=[{"text": secret}], refusal=True)
    line((refusal["error"], "dim"), indent=10)


async def _second_session(agent: _Agent) -> None:
    _chapter("Later, another agent in another process finds it by meaning")
    await agent.ask("where do async tasks wait to be processed?")
    line(("Unreviewed: an agent wrote it. Untrusted: it rests on text that an agent brought in.", "dim"), indent=3)
    question = "why didn't we use Redis?"
    line(("brief     ", "magenta"), question)
    read.show_brief(await agent.call("brief", query=question, max_chars=1_500, detail="full"))

    _chapter("A plain sentence ends nothing by itself, but the old one never comes alone")
    port = await agent.remember("We moved the staging API to port 9009.")
    await agent.ask("which port does the staging API listen on?")
    for old in port.get("similar", []):
        line(("end       ", "magenta"), old["text"])
        await agent.call("revise", revisions=[{"id": old["id"], "action": "end", "others": [port["id"]]}])

    _chapter("A mistake is corrected; the old citation still leads somewhere")
    revision = {"id": port["id"], "action": "correct", "text": "We moved the staging API to port 9090."}
    line(("correct   ", "magenta"), revision["text"])
    await agent.call("revise", revisions=[revision], reason="misread the config")
    cited = await agent.call("fetch", id=port["citation"], detail="full")
    line(("fetch     ", "magenta"), cited["citation"])
    line((f"{cited['text']}  (since revised: {cited['latest']})", "dim"), indent=10)

    _chapter("Any change can be undone")
    wrong = await agent.remember("Ana lives in Faro.", subject="Ana", relation="lives_in", object="Faro")
    line(("undo      ", "magenta"), wrong["change"])
    await agent.call("revise", revisions=[{"id": wrong["change"], "action": "undo"}])
    await agent.ask("where does Ana live now?")


async def _rename(agent: _Agent, repository: Repository) -> None:
    question = "what parses timestamps?"
    evidence = [{"path": "parser.py", "quote": "def parse_timestamp(text):"}]
    await agent.remember("Timestamps are parsed by parse_timestamp() in parser.py.", evidence=evidence)
    line(("git       ", "magenta"), "a commit renames the function and its file. Nobody tells the memory.")
    repository.rename()
    # First, since it waits for the repository to be read, which a search does only briefly.
    reflected = await agent.call("reflect", checks=["code_changed"])
    await agent.ask(question)
    for finding in reflected["findings"]:
        line(("resolve   ", "magenta"), "follow", ("  a verdict that `reflect` has ready", "dim"))
        await agent.call("resolve", verdicts=[{"id": finding["id"], "verdict": "follow"}])
    await agent.ask(question)


async def _story(folder: Path) -> None:
    async with _agent("claude-code") as agent:
        await _ana(agent)
        await _first_session(agent)
    async with _agent("codex") as agent:
        await _second_session(agent)
    _chapter("A memory about code knows when the code has moved on")
    repository = Repository.create(folder / "logbook")
    if repository is None:
        line(("This part needs git, which doesn't run here.", "yellow"))
        return
    async with _agent("claude-code", project=str(repository.root)) as agent:
        await _rename(agent, repository)


def _owner_calls(tool: str, arguments: dict[str, Any]) -> Reply:
    """Ingest or remember as the owner, as the commands of those names do, since no tool acts as the owner."""
    with owners_memory(actor="ana", trusts=tool == "ingest") as memory:
        if tool == "ingest":
            return memory.ingest(**arguments, project="global")
        return memory.remember([item | {"project": "global"} for item in arguments["memories"]])


async def _team_story() -> None:
    async def owner(tool: str, **arguments: Any) -> Reply:
        return await anyio.to_thread.run_sync(_owner_calls, tool, arguments)

    async with _agent("claude-code") as claude, _agent("codex") as codex, _agent("researcher", "inbox") as guest:
        await play({"claude-code": claude.call, "codex": codex.call, "researcher": guest.call, "owner": owner})
    # Only this job: others may read the user's own transcripts.
    await anyio.run_process([sys.executable, "-m", "erstwhile", "dream", "--jobs", "consolidate"])


def _move_into(home: str, *, offline: bool, pair_judge: bool) -> None:
    """Keep this process and its servers from the user's own home, vault and database, from here on."""
    for name in [name for name in os.environ if name.startswith("ERSTWHILE_")]:
        del os.environ[name]
    os.environ.update(ERSTWHILE_HOME=home, ERSTWHILE_OFFLINE=str(offline), ERSTWHILE_PAIR_JUDGE=str(pair_judge))


def run_demo(show: Callable[[], None] | None = None) -> None:
    """Run the demo in a throwaway home. `show` serves the dashboard, and returns when the user has seen enough."""
    line(("Erstwhile", "bold"), ": memory for AI agents that knows what was true, when, and who said so.")
    settings = load_settings(embedder={})
    model = EmbedderLoader(settings)
    offline = model.get(wait=None) is None
    if offline:
        line((f"The embedding model is {model.state}\nThis run searches by keyword alone.", "yellow"))
    pair_judge = settings.pair_judge and base_model.is_downloaded()  # too large to fetch for a demo
    if settings.pair_judge and not pair_judge:
        line(f"This run is without the pair judge, whose {base_model.MEGABYTES} MB `erstwhile setup` downloads.")
        line(base_model.WITHOUT_IT)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the home is removed then too
    with (
        tempfile.TemporaryDirectory(prefix="erstwhile-demo-") as home,
        tempfile.TemporaryDirectory(prefix="erstwhile-code-") as code,
    ):
        _move_into(home, offline=offline, pair_judge=pair_judge)
        anyio.run(_story, Path(code).resolve())
        if show:
            _chapter("The dashboard, with more example data: an invented team that sells ferry tickets")
            anyio.run(_team_story)
            show()
    _chapter("Try it on your own history")
    line("erstwhile setup")
