"""Search, writes, memory and start-up as a store grows, end to end over stdio. Exits with 1 if a target is missed.

    python -m benchmarks.scale DATA [SIZE ...] [--home FOLDER] [--json FILE]

DATA holds `locomo/` and `beam/`. The text is generated from theirs, and the passages' vectors are synthetic. The
questions are real, and embedded by the real model. With `--home` the stores are kept and reused. For the cold
figures, the store's own files are dropped from the system's cache, which needs SQLite and Linux.
"""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle, product
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import apsw
import psutil

from benchmarks import growing, transcripts
from benchmarks.client import Client, Json, ServerError
from benchmarks.corpus import PROJECTS, TAGS, Corpus, whole_corpus
from erstwhile.app.upkeep import back_up_daily
from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.system.settings import load_settings

MAX_P95 = {100_000: 75, 1_000_000: 250}  # milliseconds, up to that many passages
MAX_SHARE_OF_FTS5 = 0.08  # of its p95, from a million passages on
MAX_COLD_TO_WARM = 1.5  # of the p95, likewise
MILLION = 1_000_000
MAX_MEGABYTES = 500
MAX_WRITE_GROWTH = 2.0
MAX_START_GROWTH = 1.2
MIN_IMPORT_RATE = 1_500

STORE_FILES = "spaces/*.db*"
QUESTIONS_OF_EACH_SET = 100
WRITES = 40
STARTS = 7
TRIES_WHILE_LOADING = 10
FILTERS = [
    {"kinds": ["claim"]},
    {"kinds": ["passage"]},
    {"projects": PROJECTS[:1]},
    {"tags": TAGS[:1]},
    {"after": "2023-03", "before": "2023-06"},
    {"known_at": "2100"},
    {"sources": ["Conversation 3"]},
]


def milliseconds(run: Callable[..., object], /, *arguments: Any, **named: Any) -> float:
    started = time.perf_counter()
    run(*arguments, **named)
    return (time.perf_counter() - started) * 1000


def spread(taken: list[float]) -> dict[str, float]:
    return {"p50": round(median(taken), 1), "p95": round(quantiles(taken, n=20, method="inclusive")[-1], 1)}


def search(client: Client, query: str, **filters: Any) -> None:
    reply = client.call("search", query=query, **filters)
    if "warning" in reply or not (reply["results"] or filters):
        raise ServerError(f"Not a full search: {reply.get('warning', 'it found nothing')}")


def first_search(client: Client) -> int:
    """Return the milliseconds until a server that has just been spawned answers a search in full.

    While its model loads, it may answer by keywords alone.
    """
    started = time.perf_counter()
    client.initialize()
    for _ in range(TRIES_WHILE_LOADING):
        reply = client.call("search", query="What did we decide?")
        if "warning" not in reply:
            return round((time.perf_counter() - started) * 1000)
    raise ServerError(f"Not a full search: {reply['warning']}")


def warm(file: Path) -> None:
    """Bring a file into the system's cache."""
    with file.open("rb") as opened:
        while opened.read(2**20):
            pass


def evict(file: Path) -> None:
    """Drop a file from the system's cache."""
    with file.open("rb") as opened:
        os.fsync(opened.fileno())  # a page that is not yet written would stay
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold_reads(home: Path, questions: list[str]) -> Json:
    """Ask a new server whose store is not in the system's cache. Return nothing where that can't be arranged."""
    files = list(home.glob(STORE_FILES))
    if not files or not hasattr(os, "posix_fadvise"):
        return {}
    for file in files:
        evict(file)
    with Client(home) as client:
        first = first_search(client)
        return {"cold_first_ms": first, "cold_ms": spread([milliseconds(search, client, query) for query in questions])}


def reads(client: Client, questions: list[str]) -> Json:
    """The client's server must just have been spawned."""
    first = first_search(client)
    counts = client.call("status")["counts"]
    narrowed = zip(questions, cycle(FILTERS))
    return {
        "passages": counts["passage"],
        "claims": counts["claim"],
        "first_search_ms": first,
        "search_ms": spread([milliseconds(search, client, query) for query in questions]),
        "filtered_ms": spread([milliseconds(search, client, query, **filters) for query, filters in narrowed]),
        "status_ms": spread([milliseconds(client.call, "status") for _ in range(10)]),
    }


def served(homes: dict[int, Path], corpus: Corpus, questions: list[str]) -> dict[int, Json]:
    with ExitStack() as stack:
        clients, rows = {}, {}
        for size, home in homes.items():
            for file in home.glob(STORE_FILES):
                warm(file)
            clients[size] = stack.enter_context(Client(home))
            rows[size] = reads(clients[size], questions)
        writes: dict[int, list[float]] = {size: [] for size in homes}
        # The sizes take turns, and use numbers that no earlier run did, so that each write makes a new claim.
        for number, size in product(range(WRITES), homes):
            claim = corpus.claim(10**6 + rows[size]["claims"] + number)
            writes[size].append(milliseconds(clients[size].call, "remember", memories=[claim]))
        return {
            size: row | {"remember_ms": spread(writes[size])} | megabytes(clients[size].process.pid)
            for size, row in rows.items()
        }


def megabytes(pid: int) -> dict[str, int]:
    """Only Linux tells another process's peak."""
    resident, status = psutil.Process(pid).memory_info().rss, Path(f"/proc/{pid}/status")
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) if status.exists() else resident
    return {"resident_mb": round(resident / 1e6), "peak_mb": round(peak / 1e6)}


def plain_fts5(home: Path, questions: list[str]) -> dict[str, float]:
    """In process, with no embedding, and without stop words, which would slow it further."""
    sql = "SELECT rowid, text FROM plain WHERE plain MATCH ? ORDER BY rank LIMIT 10"
    warm(home / growing.PLAIN)
    with closing(apsw.Connection(str(home / growing.PLAIN))) as connection:

        def run(match: str) -> object:
            return connection.execute(sql, (match,)).fetchall()

        return spread([milliseconds(run, _any_word(question)) for question in questions])


def _any_word(question: str) -> str:
    words = dict.fromkeys(re.findall(r"\w\w+", question.lower()))
    return " OR ".join(f'"{word}"' for word in words if not all(map(is_stop_term, terms(word))))


def start_times(homes: dict[int, Path]) -> dict[int, int]:
    """From spawn to `tools/list`. The sizes take turns, so that other load falls on all alike."""
    taken: dict[int, list[float]] = {size: [] for size in homes}
    for size, home in [*homes.items()] * STARTS:
        started = time.perf_counter()
        with Client(home) as client:
            client.initialize()
            client.request("tools/list")
            taken[size].append((time.perf_counter() - started) * 1000)
    return {size: round(median(values)) for size, values in taken.items()}


def finish_backup(home: Path) -> None:
    """Take the daily backup if it is due. The first server would start it, and it would run beside the timings."""
    process = back_up_daily(load_settings(home), "default")
    if process:
        process.wait()


def measure(corpus: Corpus, homes: dict[int, Path]) -> Json:
    questions = [
        asked[place * len(asked) // count]
        for asked in corpus.questions.values()
        for count in [min(len(asked), QUESTIONS_OF_EACH_SET)]
        for place in range(count)
    ]
    for home in homes.values():
        finish_backup(home)
    rows, starts, figures = [], start_times(homes), served(homes, corpus, questions)
    for size, home in homes.items():
        row = {"size": size, "start_ms": starts[size]} | figures[size]
        row["fts5_ms"] = plain_fts5(home, questions)
        row["p95_to_fts5"] = round(row["search_ms"]["p95"] / row["fts5_ms"]["p95"], 3)
        row |= cold_reads(home, questions)
        if "cold_ms" in row:
            row["cold_to_warm"] = round(row["cold_ms"]["p95"] / row["search_ms"]["p95"], 2)
        rows.append(row)
    rate = round(transcripts.passages_per_second(corpus))
    return {"vectors": "synthetic", "questions": len(questions), "sizes": rows, "import_per_second": rate}


def targets(figures: Json) -> dict[str, bool]:
    rate, smallest = figures["import_per_second"], figures["sizes"][0]
    met = {f"import of {rate:,} passages a second, at least {MIN_IMPORT_RATE:,}": rate >= MIN_IMPORT_RATE}
    for row in figures["sizes"]:
        limits = {"peak MB": (row["peak_mb"], MAX_MEGABYTES)}
        if most := next((most for size, most in MAX_P95.items() if row["size"] <= size), None):
            limits |= {f"{name} p95 ms": (row[f"{name}_ms"]["p95"], most) for name in ("search", "filtered")}
        if row["size"] >= MILLION:
            limits["p95 against plain FTS5's"] = (row["p95_to_fts5"], MAX_SHARE_OF_FTS5)
            if "cold_to_warm" in row:
                limits["cold p95 against warm"] = (row["cold_to_warm"], MAX_COLD_TO_WARM)
        if row is not smallest:
            limits["write growth"] = (row["remember_ms"]["p50"] / smallest["remember_ms"]["p50"], MAX_WRITE_GROWTH)
            limits["start growth"] = (row["start_ms"] / smallest["start_ms"], MAX_START_GROWTH)
        for name, (value, limit) in limits.items():
            met[f"at {row['size']:,}, {name} {round(value, 3)}, at most {limit}"] = value <= limit
    return met


def show(figures: Json) -> None:
    print(f"{figures['questions']} real questions; the passages' vectors are synthetic. Pairs are p50 / p95.")
    for name in figures["sizes"][0]:
        values = (row[name] for row in figures["sizes"])
        cells = (f"{value['p50']} / {value['p95']}" if isinstance(value, dict) else f"{value:,}" for value in values)
        print(f"{name:<16}" + "".join(f"{cell:>18}" for cell in cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000], help="in passages")
    parser.add_argument("--home", type=Path, help="keep the stores here (3 GB at the default sizes)")
    parser.add_argument("--json", type=Path, help="write the figures here, for benchmarks.plot")
    arguments = parser.parse_args()
    corpus = whole_corpus(arguments.data, parser)
    with TemporaryDirectory() as throwaway:
        figures = measure(
            corpus, growing.stores(corpus, (arguments.home or Path(throwaway)).resolve(), arguments.sizes)
        )
    if arguments.json:
        arguments.json.write_text(f"{json.dumps(figures, indent=2)}\n", encoding="utf-8")
    show(figures)
    met = targets(figures)
    for target, is_met in met.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    return 0 if all(met.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
