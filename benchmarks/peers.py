"""Search and durable writes beside mempalace and mcp-memory-service, over stdio. Exits with 1 if a target is missed.

    python -m benchmarks.peers DATA FOLDER [--python PYTHON]

DATA holds `locomo/`. FOLDER keeps the peers' environments, which are made with uv if they are missing. Needs Linux:
every server runs in a throwaway home, without a network. Each runs MiniLM as it ships it: Erstwhile quantised, and the
peers at full precision.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import psutil
from huggingface_hub import constants, hf_hub_download

from benchmarks import datasets
from benchmarks.client import SERVE, Client, Json, ServerError
from benchmarks.startup import wait_for_model
from erstwhile.system.embedders.onnx import download
from erstwhile.system.settings.sections import DEFAULT_MODEL

MEMORIES = 1_000
HITS = 10
TARGETS = {"search": 4, "write": 4}
# A server that can't find what it was just given is not doing the work that is being timed.
PROBES, LEAST_FOUND = 20, 0.8
MODEL_FILES = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
)
QUIET = {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1", "ANONYMIZED_TELEMETRY": "False"}
HEADINGS = f"{'':<20}  search ms    p95   write ms    p95  resident MB  tools  characters"

Call = tuple[str, Json]


@dataclass(frozen=True)
class Server:
    name: str
    command: Sequence[str]
    write: Callable[[str], Call]
    search: Callable[[str], Call]
    environment: Mapping[str, str]  # `~` stands for the throwaway home
    requirement: str = ""
    model_cache: str = ""


ERSTWHILE = Server(
    "erstwhile",
    SERVE,
    lambda text: ("remember", {"memories": [{"text": text}]}),
    lambda query: ("search", {"query": query, "limit": HITS}),
    {"ERSTWHILE_HOME": "~", "HF_HUB_CACHE": constants.HF_HUB_CACHE},
)
PEERS = (
    Server(
        "mempalace",
        ("mempalace-mcp",),
        lambda text: ("mempalace_add_drawer", {"wing": "talk", "room": "general", "content": text}),
        lambda query: ("mempalace_search", {"query": query, "limit": HITS}),
        {"MEMPALACE_PALACE_PATH": "~/palace"},
        "mempalace==3.11.0",
        ".cache/chroma",
    ),
    Server(
        "mcp-memory-service",
        ("memory", "server"),
        # Without a conversation it refuses what resembles an earlier memory, and would hold fewer than the others.
        lambda text: ("memory_store", {"content": text, "conversation_id": "talk"}),
        lambda query: ("memory_search", {"query": query, "limit": HITS}),
        {
            "MCP_MEMORY_STORAGE_BACKEND": "sqlite_vec",
            "MCP_MEMORY_SQLITE_PATH": "~/memory.db",
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
            "MCP_MDNS_ENABLED": "false",
            "MCP_HTTP_ENABLED": "false",
        },
        "mcp-memory-service[sqlite]==12.4.0",
        ".cache/mcp_memory",
    ),
)


@dataclass
class Running:
    server: Server
    client: Client
    times: dict[str, list[float]] = field(default_factory=lambda: {kind: [] for kind in TARGETS})

    def call(self, call: Call) -> str:
        result = self.client.request("tools/call", {"name": call[0], "arguments": call[1]})
        text = "".join(part["text"] for part in result["content"])
        if result.get("isError"):
            raise ServerError(f"{self.server.name}: {text}")
        return text

    def timed(self, kind: str, text: str) -> str:
        started = time.perf_counter()
        reply = self.call(getattr(self.server, kind)(text))
        self.times[kind].append((time.perf_counter() - started) * 1000)
        return reply


def install(peer: Server, folder: Path, python: str) -> None:
    environment = folder / peer.name
    if not (environment / "bin" / peer.command[0]).exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", python, environment], check=True)
        packages = ["--compile-bytecode", peer.requirement, "tokenizers<1"]
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", environment, *packages], check=True)


@contextmanager
def started(server: Server, folder: Path) -> Iterator[Running]:
    with TemporaryDirectory(dir=folder) as name:
        home = Path(name)
        if server.model_cache:
            model = home / server.model_cache / "onnx_models" / "all-MiniLM-L6-v2" / "onnx"
            model.mkdir(parents=True)
            for file in MODEL_FILES:
                shutil.copy(hf_hub_download(DEFAULT_MODEL, file), model / Path(file).name)
        settings = {"HOME": name, "PATH": f"{folder / server.name / 'bin'}:{os.defpath}", "LANG": "C.UTF-8", **QUIET}
        settings |= {key: value.replace("~", name) for key, value in server.environment.items()}
        apart = ["unshare", "--map-root-user", "--net", "env", "-i", *map("=".join, settings.items())]
        logged = ["sh", "-c", 'exec "$@" 2>"$0"', str(folder / f"{server.name}.log")]
        with Client(home, [*apart, *logged, *server.command]) as client:
            client.initialize()
            yield Running(server, client)


def material(data: Path, rounds: int) -> tuple[list[str], list[str]]:
    """Distinct turns, and questions spread evenly over the conversations that are stored whole."""
    turns: dict[str, None] = {}
    questions: list[str] = []
    for conversation in datasets.locomo(data / "locomo"):
        messages = (message for source in conversation.sources for message in source["messages"])
        turns |= dict.fromkeys(f"{message['speaker']}: {message['text']}" for message in messages)
        questions += [question.text for question in conversation.questions if len(turns) <= MEMORIES]
    return list(turns)[: MEMORIES + rounds], [questions[len(questions) * n // rounds] for n in range(rounds)]


def holds(reply: str, turn: str) -> bool:
    opening = turn[:60].strip()
    return any(
        form in reply for form in (opening, json.dumps(opening)[1:-1], json.dumps(opening, ensure_ascii=False)[1:-1])
    )


def check_finds(running: Running, turns: list[str]) -> None:
    probes = turns[:: max(len(turns) // PROBES, 1)]
    found = sum(holds(running.call(running.server.search(turn[:200])), turn) for turn in probes)
    if found < LEAST_FOUND * len(probes):
        raise ServerError(f"{running.server.name} finds only {found} of {len(probes)} memories by their own words.")


def race(servers: list[Running], turns: list[str], questions: list[str]) -> None:
    """Taking turns to go first, so that other load, and what a server does after it replies, falls on all alike."""
    for number, (question, turn) in enumerate(zip(questions, turns[MEMORIES:], strict=True)):
        first = number % len(servers)
        in_turn = servers[first:] + servers[:first]
        replies = {running.server.name: running.timed("search", question) for running in in_turn}
        for running in in_turn:
            running.timed("write", turn)
        for name, reply in replies.items():
            if not any(holds(reply, turn) for turn in turns):
                raise ServerError(f'{name} found nothing for "{question}": {reply[:200]}')


def show(running: Running) -> None:
    process = psutil.Process(running.client.process.pid)
    resident = sum(one.memory_info().rss for one in (process, *process.children(recursive=True))) / 1e6
    tools = running.client.request("tools/list")["tools"]
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False))
    times = "".join(f"{median(taken):>11.1f}{quantiles(taken, n=20)[-1]:>7.1f}" for taken in running.times.values())
    print(f"{running.server.name:<20}{times}{resident:>13.0f}{len(tools):>7}{size:>12,}")


def meets(kind: str, ours: Running, peers: list[Running]) -> bool:
    rival = min(peers, key=lambda peer: median(peer.times[kind]))
    ratio = median(rival.times[kind]) / median(ours.times[kind])
    verdict = "met" if ratio >= TARGETS[kind] else "MISSED"
    print(f"{verdict}: {kind} {ratio:.1f} times as fast as {rival.server.name}, at least {TARGETS[kind]}")
    return verdict == "met"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable, help="for the peers: one that can load SQLite extensions")
    parser.add_argument("--rounds", type=int, default=150, help="timed searches and writes of each (default: 150)")
    arguments = parser.parse_args()
    if not 2 <= arguments.rounds <= MEMORIES:
        parser.error(f"--rounds must be from 2 to {MEMORIES}")
    folder = arguments.folder.resolve()
    turns, questions = material(arguments.data, arguments.rounds)
    download(DEFAULT_MODEL)
    for peer in PEERS:
        install(peer, folder, arguments.python)

    with ExitStack() as stack:
        ours, *peers = servers = [stack.enter_context(started(server, folder)) for server in (ERSTWHILE, *PEERS)]
        for running in servers:
            for turn in turns[:MEMORIES]:
                running.call(running.server.write(turn))
        wait_for_model(ours.client)
        for running in servers:
            check_finds(running, turns[:MEMORIES])
        race(servers, turns, questions)
        print(HEADINGS)
        for running in servers:
            check_finds(running, turns[MEMORIES:])
            show(running)
    verdicts = [meets(kind, ours, peers) for kind in TARGETS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
