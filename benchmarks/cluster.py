"""Two servers and many clients on one PostgreSQL, through a killed server and a crash. Exits with 1 on any fault.

    python -m benchmarks.cluster DATA [--clients N] [--seconds N] [--home FOLDER] [--against PYTHON CLONE]

It starts a PostgreSQL of its own, so `pg_ctl` and `initdb`, with pgvector, must be on PATH. DATA holds `locomo/` and
`beam/`, from which the store is grown as for benchmarks.scale, whose `--home` it can share. All clients share one
space, and never pause. `--against` first puts release 0.1.0 under the same load, and exits with 1 unless this one
answers four times as many calls. It takes a Python in which that release is installed, and its source.
"""

import argparse
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks import fleet, growing
from benchmarks.client import Json, ServerError
from benchmarks.corpus import Corpus, whole_corpus
from benchmarks.fleet import Caller, Postgres, Server
from benchmarks.scale import milliseconds, search, spread

WRITE_SHARE = 0.25
MIN_GAIN = 4
_SEARCHED_AFTERWARDS = 20
_GROW = """
import pathlib, sys
from benchmarks import corpus, growing
growing.stores(corpus.whole_corpus(pathlib.Path(sys.argv[1]), None), pathlib.Path(sys.argv[2]), [int(sys.argv[3])])
"""


@dataclass(frozen=True)
class Call:
    began: float
    ended: float
    server: int
    text: str  # of a write
    change: str
    error: str


class Load:
    """A client whose call fails turns to the other server, and sends the same again."""

    def __init__(self, servers: list[Server], tokens: list[str], questions: list[str], claim: Callable[[int], str]):
        self._servers, self._tokens, self._questions, self._claim = servers, tokens, questions, claim
        self._numbers, self._stopping = count(), threading.Event()
        self.calls: list[Call] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(len(self._tokens)) as pool:
            clients = [pool.submit(self._work, number) for number in range(len(self._tokens))]
            try:
                yield
            finally:
                self._stopping.set()
        for client in clients:
            client.result()

    def wait_for_writes(self, seconds: float, *, on: list[int]) -> None:
        """At least so long, and until each of these servers has acknowledged one that began from now on."""
        began, earlier = time.monotonic(), len(self.calls)
        time.sleep(seconds)
        while set(on) - {call.server for call in self.calls[earlier:] if call.change and call.began > began}:
            if time.monotonic() > began + seconds + 120:
                raise ServerError(f"The writes have stopped: {self.calls[-1].error}")
            time.sleep(0.1)

    def _work(self, number: int) -> None:
        chance, callers = random.Random(number), [Caller(server, self._tokens[number]) for server in self._servers]
        while not self._stopping.is_set():
            text = self._claim(next(self._numbers)) if chance.random() < WRITE_SHARE else ""
            query = chance.choice(self._questions)
            for attempt in count(number):
                self.calls.append(call := _call(callers, attempt % len(callers), text, query))
                if not call.error or self._stopping.wait(0.05):
                    break
        for caller in callers:
            caller.close()


def _call(callers: list[Caller], server: int, text: str, query: str) -> Call:
    began, reply, error = time.monotonic(), {}, ""
    try:
        tool, arguments = ("remember", {"memories": [{"text": text}]}) if text else ("search", {"query": query})
        reply = callers[server].call(tool, **arguments)
    except ServerError as failure:
        error = str(failure)
    return Call(began, time.monotonic(), server, text, reply.get("change", ""), error)


@contextmanager
def two_servers(
    folder: Path, database_url: str, clients: int, python: str = sys.executable
) -> Iterator[tuple[list[Server], list[str]]]:
    ports = [fleet.free_port(), fleet.free_port()]
    url = f"http://127.0.0.1:{ports[0]}"
    with ExitStack() as running:
        servers = [
            running.enter_context(Server(folder / f"server-{port}", database_url, port, url, python)) for port in ports
        ]
        yield servers, fleet.access_tokens(*servers, clients)


def undisturbed(load: Load, seconds: float) -> tuple[float, float]:
    """Lets a running load settle and go on. Returns when the part to measure began and ended."""
    load.wait_for_writes(seconds / 10, on=[0, 1])
    began = time.monotonic()
    load.wait_for_writes(seconds, on=[0, 1])
    return began, time.monotonic()


def through_failures(load: Load, servers: list[Server], database: Postgres, seconds: float) -> tuple[float, float]:
    """Returns when the undisturbed part began and ended. Each failure lasts a tenth as long as that."""
    with load.running():
        began, ended = undisturbed(load, seconds)
        servers[0].kill()
        load.wait_for_writes(seconds / 10, on=[1])
        servers[0].start()
        load.wait_for_writes(seconds / 10, on=[0, 1])
        database.crash()
        time.sleep(seconds / 10)
        database.start()
        load.wait_for_writes(seconds / 10, on=[0, 1])
    return began, ended


def faults(calls: list[Call], database_url: str, callers: list[Caller]) -> dict[str, int]:
    """Counts that must all be zero. The ledger is read by SQL, and not through the servers."""
    with psycopg.connect(database_url, options="-c search_path=erstwhile_default") as connection:
        changes = connection.execute("SELECT id, position, at FROM changes ORDER BY position").fetchall()
        claims = Counter(text for (text,) in connection.execute("SELECT text FROM records WHERE until IS NULL"))
    positions = {id: position for id, position, _ in changes}
    writes = [call for call in calls if call.change]
    kept = [call for call in writes if call.change in positions and claims[call.text]]
    fleet.wait_for_vectors(callers[0])
    sample = writes[:: max(len(writes) // _SEARCHED_AFTERWARDS, 1)]
    return {
        "acknowledged writes lost": len(writes) - len(kept),
        "claims stored twice": sum(claims[call.text] > 1 for call in writes),
        "gaps in the ledger": changes[-1][1] - len(changes),
        "commit times that go back": sum(later[2] < earlier[2] for earlier, later in pairwise(changes)),
        "writes placed before one that had been acknowledged": _overtakers(kept, positions),
        "writes that a server's search misses": sum(not _finds(one, call.text) for one in callers for call in sample),
        "tokens refused": sum(call.error == "status 401" for call in calls),
    }


def _overtakers(writes: list[Call], positions: dict[str, int]) -> int:
    """Each write must stand after all that had been acknowledged when it was sent."""
    found = acknowledged = 0
    for _, is_end, position in sorted(
        (moment, is_end, positions[call.change])
        for call in writes
        for moment, is_end in ((call.began, False), (call.ended, True))
    ):
        if is_end:
            acknowledged = max(acknowledged, position)
        else:
            found += position <= acknowledged
    return found


def _finds(caller: Caller, text: str) -> bool:
    hits = caller.call("search", query=text, kinds=["claim"])["results"]
    return any(one["text"] == text for hit in hits for one in (hit, *hit.get("newer", ())))


def figures(calls: list[Call], began: float, ended: float) -> Json:
    steady = [call for call in calls if began <= call.ended <= ended]
    return {
        "calls a second": round(sum(not call.error for call in steady) / (ended - began), 1),
        "search ms": spread([(call.ended - call.began) * 1000 for call in steady if not call.text]),
        "remember ms": spread([(call.ended - call.began) * 1000 for call in steady if call.text]),
        "errors while undisturbed": sum(bool(call.error) for call in steady),
        "acknowledged writes": sum(bool(call.change) for call in calls),
        "errors in all": dict(Counter(call.error[:110] for call in calls if call.error)),
    }


def warmed_load(servers: list[Server], tokens: list[str], corpus: Corpus) -> Load:
    """Also shows how long one client's searches take."""
    questions = corpus.spread_questions(100)
    with closing(Caller(servers[0], tokens[0])) as one, closing(Caller(servers[1], tokens[0])) as other:
        for caller in (one, other):
            caller.call("search", query="What did we decide?")
        fleet.wait_for_rest([server.process.pid for server in servers])
        print("one client, search ms:", spread([milliseconds(search, other, query) for query in questions]))
    return Load(servers, tokens, questions, lambda number: corpus.claim(10**6 + number)["text"])


def earlier_release(arguments: argparse.Namespace, corpus: Corpus, database: Postgres, folder: Path) -> Json:
    """It grows a store of its own from the same text, since it can't open a later format."""
    python, clone = arguments.against
    stores = (arguments.home or folder).resolve() / "against"
    grow = [python, "-c", _GROW, arguments.data.resolve(), stores, str(arguments.passages)]
    subprocess.run(grow, cwd=clone, check=True)
    url = database.restored(stores / str(arguments.passages), "earlier", python)
    with two_servers(folder, url, arguments.clients, python) as (servers, tokens):
        load = warmed_load(servers, tokens, corpus)
        with load.running():
            steady = undisturbed(load, arguments.seconds)
    return figures(load.calls, *steady)


def this_release(
    arguments: argparse.Namespace, corpus: Corpus, database: Postgres, folder: Path
) -> tuple[Json, dict[str, int]]:
    (store,) = growing.stores(corpus, (arguments.home or folder).resolve(), [arguments.passages]).values()
    url = database.restored(store, "cluster")
    with two_servers(folder, url, arguments.clients) as (servers, tokens), ExitStack() as held:
        load = warmed_load(servers, tokens, corpus)
        steady = through_failures(load, servers, database, arguments.seconds)
        callers = [held.enter_context(closing(Caller(server, tokens[0]))) for server in servers]
        return figures(load.calls, *steady), faults(load.calls, url, callers)


def show(named: Json) -> None:
    for name, value in named.items():
        print(f"{name}: {value}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60, help="of undisturbed load, before the failures")
    parser.add_argument("--home", type=Path, help="keep the stores here")
    parser.add_argument("--against", nargs=2, metavar=("PYTHON", "CLONE"), help="release 0.1.0, by absolute paths")
    arguments = parser.parse_args()
    corpus = whole_corpus(arguments.data, parser)
    earlier = None
    with fleet.postgres() as database, TemporaryDirectory() as folder:
        if arguments.against:
            print("The earlier release:")
            earlier = earlier_release(arguments, corpus, database, Path(folder))
            show(earlier)
            print("This one:")
        measured, found = this_release(arguments, corpus, database, Path(folder))
    show(measured | found)
    is_fast = True
    if earlier:
        gain = measured["calls a second"] / earlier["calls a second"]
        is_fast = gain >= MIN_GAIN
        print(f"{'met' if is_fast else 'MISSED'}: {gain:.2f} times as many calls a second, at least {MIN_GAIN}")
    return 0 if is_fast and not any(found.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
