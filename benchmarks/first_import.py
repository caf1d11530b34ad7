"""Embedding a first import, against 0.1.0 in the same run. Exits with 1 if a target is missed.

0.1.0 imports the sessions, so that both versions embed the very same passages.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import apsw
import psutil

from benchmarks.client import Client, Json

MIN_RATIO = 2.0
POLL_SECONDS = 0.25
SERVER_SECONDS = 3600


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float


def command(python: str, home: Path, *arguments: str) -> Json:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
    environment["ERSTWHILE_HOME"] = str(home)
    line = [python, "-m", "erstwhile", *arguments, "--json"]
    return json.loads(subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def waiting(home: Path) -> int:
    """Count the entries without a vector in the file itself, since a call would slow a server's background."""
    database = apsw.Connection(str(home / "spaces/default.db"), flags=apsw.SQLITE_OPEN_READONLY)
    try:
        database.set_busy_timeout(5000)
        return database.execute("SELECT count(*) FROM unembedded").get
    finally:
        database.close()


def by_command(python: str, home: Path) -> None:
    command(python, home, "reindex")


def by_server(python: str, home: Path) -> float:
    """Return the processor time of the server's model process, which nobody waits for."""
    deadline = time.monotonic() + SERVER_SECONDS
    with Client(home, (python, "-m", "erstwhile", "serve")) as client:
        client.initialize()
        client.call("search", query="what did we decide?")
        while waiting(home) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process(client.process.pid).children())


WAYS = {"command": by_command, "server": by_server}


def cost_of(way: str, python: str, imported: Path) -> Cost:
    with TemporaryDirectory() as folder:
        home = shutil.copytree(imported, Path(folder, "home"))
        command(python, home, "status")  # migrates and backs up, which is not what is timed
        started = time.perf_counter()
        used_before = sum(os.times()[2:4])
        elsewhere = WAYS[way](python, home) or 0
        cost = Cost(time.perf_counter() - started, sum(os.times()[2:4]) - used_before + elsewhere)
        if waiting(home):
            raise SystemExit(f"The {way} of {python} left passages without a vector.")
        return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path, help="a folder of Claude Code transcripts")
    parser.add_argument("--released", metavar="PYTHON", required=True, help="the Python that has 0.1.0")
    parser.add_argument("--every", type=int, default=4, help="take every Nth session (default: 4)")
    parser.add_argument("--only", choices=WAYS)
    arguments = parser.parse_args()
    files = sorted(arguments.sessions.resolve().rglob("*.jsonl"))[:: max(arguments.every, 1)]
    if not files:
        parser.error(f"{arguments.sessions} holds no transcripts")

    are_met = []
    with TemporaryDirectory() as folder:
        imported = Path(folder)
        command(arguments.released, imported, "import", "--no-embed", *map(str, files))
        passages = waiting(imported)
        print(f"{passages:,} passages of {len(files)} sessions")
        for way in [arguments.only] if arguments.only else WAYS:
            old = cost_of(way, arguments.released, imported)
            new = cost_of(way, sys.executable, imported)
            for name, cost in (("0.1.0", old), ("this version", new)):
                each = 1000 * cost.processor_seconds / passages
                print(f"{way} of {name}: {passages / cost.seconds:.1f} a second, {each:.1f} ms of processor time each")
            ratio = old.seconds / new.seconds
            are_met.append(ratio >= MIN_RATIO)
            print(f"{'met' if are_met[-1] else 'MISSED'}: the {way} is {ratio:.2f} times as fast, at least {MIN_RATIO}")
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
