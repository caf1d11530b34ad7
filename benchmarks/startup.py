"""Time from spawn to `tools/list`, and resident memory with the model loaded. Exits with 1 if a target is missed."""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.client import SERVE, Client, ServerError

BARE = (sys.executable, str(Path(__file__).resolve().with_name("bare_server.py")))
MAX_RATIO = 1.3
MAX_MEGABYTES = 220
MEMORY_RUNS = 3
MODEL_SECONDS = 120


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


def resident_megabytes() -> float:
    with TemporaryDirectory() as home, Client(Path(home)) as client:
        client.initialize()
        client.call("remember", memories=[{"text": "Background jobs are queued in Postgres."}])
        wait_for_model(client)
        # No word in common, so only the model can find it.
        if not client.call("search", query="where do async tasks wait?").get("results"):
            raise ServerError("The search by meaning found nothing.")
        return psutil.Process(client.process.pid).memory_info().rss / 1e6


def wait_for_model(client: Client) -> None:
    deadline = time.monotonic() + MODEL_SECONDS
    while (state := client.call("status")["model"]["state"]) != "ready":
        if state.startswith("unavailable") or time.monotonic() > deadline:
            raise ServerError(f"The embedding model is {state}")
        time.sleep(0.1)


def show(label: str, values: list[float], unit: str) -> None:
    print(f"{label:<18}median {median(values):.0f} {unit} ({min(values):.0f} to {max(values):.0f}, n={len(values)})")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="spawns of each server (default: 21)")
    if (runs := parser.parse_args().runs) < 1:
        parser.error("--runs must be at least 1")

    times = start_times(runs)
    ratio = median(times[SERVE]) / median(times[BARE])
    show("bare server", times[BARE], "ms")
    show("erstwhile serve", times[SERVE], "ms")
    resident = [resident_megabytes() for _ in range(MEMORY_RUNS)]
    show("resident", resident, "MB")

    targets = {
        f"start ratio {ratio:.2f}, at most {MAX_RATIO}": ratio <= MAX_RATIO,
        f"resident {max(resident):.0f} MB, under {MAX_MEGABYTES}": max(resident) < MAX_MEGABYTES,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
