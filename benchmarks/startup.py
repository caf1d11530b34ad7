"""Time from spawn to `tools/list`, and the memory of five idle servers. Exits with 1 if a target is missed."""

import argparse
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.client import SERVE, Client, ServerError

BARE = (sys.executable, str(Path(__file__).resolve().with_name("bare_server.py")))
MAX_RATIO = 1.3
MAX_MEMORY_RATIO = 0.5
SERVERS = 5
SETTLING_SECONDS = 8
MODEL_SECONDS = 120
SAID = (
    "Background jobs are queued in Postgres.",
    "The blog is written in Hugo.",
    "Ana prefers short commit messages.",
    "Releases go out on Tuesdays.",
    "The staging server is in Frankfurt.",
)


def milliseconds_to_tools(command: Sequence[str]) -> float:
    with TemporaryDirectory() as home:
        started = time.perf_counter()
        with Client(Path(home), command) as client:
            client.initialize()
            client.request("tools/list")
            return (time.perf_counter() - started) * 1000


def start_times(runs: int) -> dict[Sequence[str], list[float]]:
    """Interleaved, taking turns to go first, so that other load falls on both alike. The first pair warms caches."""
    times: dict[Sequence[str], list[float]] = {BARE: [], SERVE: []}
    for run in range(runs + 1):
        for command in (BARE, SERVE) if run % 2 else (SERVE, BARE):
            times[command].append(milliseconds_to_tools(command))
    return {command: taken[1:] for command, taken in times.items()}


class Memory(NamedTuple):
    """The megabytes of some processes together."""

    resident: float  # counts a shared page in every process
    proportional: float  # counts it once. Outside Linux it is left out
    processes: int


def memory_of(clients: list[Client]) -> Memory:
    servers = [psutil.Process(client.process.pid) for client in clients]
    processes = [*servers, *(child for server in servers for child in server.children(recursive=True))]
    sizes = [process.memory_full_info() for process in processes]
    proportional = sum(getattr(size, "pss", size.uss) for size in sizes)
    return Memory(sum(size.rss for size in sizes) / 1e6, proportional / 1e6, len(processes))


def idle_memory(command: Sequence[str], unload_after: int) -> dict[str, Memory]:
    """Use five servers of one home. Measure them soon afterwards, and again once they have unloaded their models."""
    with TemporaryDirectory() as home, ExitStack() as running:
        Path(home, "config.toml").write_text(f"[embedder]\nunload_after = {unload_after}\n", encoding="utf-8")
        clients = [running.enter_context(Client(Path(home), command)) for _ in range(SERVERS)]
        for client in clients:
            client.initialize()
            client.request("tools/list")
        for client, text in zip(clients, SAID, strict=True):
            client.call("remember", memories=[{"text": text}])
            wait_for_model(client)
        for client in clients:
            # No word in common, so only the model can find it.
            if not client.call("search", query="where do async tasks wait?").get("results"):
                raise ServerError("The search by meaning found nothing.")
        time.sleep(SETTLING_SECONDS)
        loaded = memory_of(clients)
        time.sleep(unload_after)
        return {"just after use": loaded, "at rest": memory_of(clients)}


def wait_for_model(client: Client) -> None:
    deadline = time.monotonic() + MODEL_SECONDS
    while (state := client.call("status")["model"]["state"]) != "ready":
        if state.startswith("unavailable") or time.monotonic() > deadline:
            raise ServerError(f"The embedding model is {state}")
        time.sleep(0.1)


def show(label: str, values: list[float], unit: str) -> None:
    print(f"{label:<18}median {median(values):.0f} {unit} ({min(values):.0f} to {max(values):.0f}, n={len(values)})")


def start_targets(runs: int) -> dict[str, bool]:
    times = start_times(runs)
    ratio = median(times[SERVE]) / median(times[BARE])
    show("bare server", times[BARE], "ms")
    show("erstwhile serve", times[SERVE], "ms")
    return {f"start ratio {ratio:.2f}, at most {MAX_RATIO}": ratio <= MAX_RATIO}


def memory_targets(released: str | None, unload_after: int) -> dict[str, bool]:
    commands = {"this version": SERVE}
    if released:
        commands["0.1.0"] = (released, *SERVE[1:])
    found = {name: idle_memory(command, unload_after) for name, command in commands.items()}
    for name, states in found.items():
        for state, memory in states.items():
            sizes = f"{memory.resident:.0f} MB resident, {memory.proportional:.0f} MB proportional"
            print(f"five servers of {name}, {state}: {sizes}, in {memory.processes} processes")
    targets = {}
    for state, old in found.get("0.1.0", {}).items():
        for measure in ("resident", "proportional"):
            ratio = getattr(found["this version"][state], measure) / getattr(old, measure)
            targets[f"{measure} {state}: {ratio:.2f} of 0.1.0's, at most {MAX_MEMORY_RATIO}"] = (
                ratio <= MAX_MEMORY_RATIO
            )
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="spawns of each server (default: 21)")
    parser.add_argument("--released", metavar="PYTHON", help="the Python that has 0.1.0, to compare the memory with")
    parser.add_argument("--only", choices=("start", "memory"))
    parser.add_argument("--unload-after", type=int, default=20, help="in place of the usual 300 s (default: 20)")
    arguments = parser.parse_args()
    if arguments.runs < 1 or arguments.unload_after < 2 * SETTLING_SECONDS:
        parser.error(f"--runs must be at least 1, and --unload-after at least {2 * SETTLING_SECONDS}")

    targets = {}
    if arguments.only != "memory":
        targets |= start_targets(arguments.runs)
    if arguments.only != "start":
        targets |= memory_targets(arguments.released, arguments.unload_after)
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
