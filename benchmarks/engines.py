"""The same searches of the same store on SQLite and on PostgreSQL, end to end over stdio. Exits with 1 on a miss.

    python -m benchmarks.engines DATA [--passages N] [--home FOLDER]

It starts a PostgreSQL of its own, so `pg_ctl` and `initdb`, with pgvector, must be on PATH. The store is grown as for
benchmarks.scale, whose `--home` it can share, and a copy is restored there.
"""

import argparse
import json
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import fleet, growing
from benchmarks.client import Client, Json
from benchmarks.corpus import whole_corpus
from benchmarks.scale import milliseconds, search, spread
from benchmarks.startup import wait_for_model

MAX_RATIO = 1.3
_QUESTIONS_OF_EACH_SET = 100


def both_homes(store: Path, folder: Path, database: fleet.Postgres) -> dict[str, Path]:
    homes = {name: folder / name for name in ("SQLite", "PostgreSQL")}
    shutil.copytree(store / "spaces", homes["SQLite"] / "spaces")
    homes["PostgreSQL"].mkdir()
    url = database.restored(store, "engines")
    (homes["PostgreSQL"] / "config.toml").write_text(f"database_url = {json.dumps(url)}\n", encoding="utf-8")
    return homes


def measure(homes: dict[str, Path], questions: list[str]) -> dict[str, Json]:
    """The engines take turns, so that other load falls on both alike."""
    taken: dict[str, list[float]] = {name: [] for name in homes}
    with ExitStack() as running:
        clients = {name: running.enter_context(Client(home)) for name, home in homes.items()}
        for client in clients.values():
            client.initialize()
            client.call("search", query="What did we decide?")
        for client in clients.values():
            wait_for_model(client)
            fleet.wait_for_rest([client.process.pid])
        for question in questions:
            for name, client in clients.items():
                taken[name].append(milliseconds(search, client, question))
    return {name: spread(times) for name, times in taken.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="keep the store here")
    arguments = parser.parse_args()
    corpus = whole_corpus(arguments.data, parser)
    with fleet.postgres() as database, TemporaryDirectory() as folder:
        (store,) = growing.stores(corpus, (arguments.home or Path(folder)).resolve(), [arguments.passages]).values()
        figures = measure(both_homes(store, Path(folder), database), corpus.spread_questions(_QUESTIONS_OF_EACH_SET))
    for name, times in figures.items():
        print(f"{name}, search ms: {times}")
    ratios = {part: figures["PostgreSQL"][part] / figures["SQLite"][part] for part in ("p50", "p95")}
    is_met = ratios["p50"] <= MAX_RATIO
    verdict = "met" if is_met else "MISSED"
    print(f"{verdict}: the median is {ratios['p50']:.2f} times SQLite's, at most {MAX_RATIO} (p95 {ratios['p95']:.2f})")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
