"""Two servers and many clients on one PostgreSQL, through a killed server and a crash. Exits with 1 on any fault.

    python -m benchmarks.cluster DATA [--passages N] [--clients N] [--seconds N]

It starts a PostgreSQL of its own, so `pg_ctl` and `initdb`, with pgvector, must be on PATH. DATA holds `locomo/` and
`beam/`, from which the store is grown as for benchmarks.scale. All clients share one space, and never pause.
"""

import argparse
import os
import random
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

from benchmarks import fleet, growing, homes
from benchmarks.client import Json, ServerError
from benchmarks.corpus import whole_corpus
from benchmarks.fleet import Caller, Postgres, Server
from benchmarks.scale import milliseconds, search, spread
from erstwhile.system.settings import load_settings

WRITE_SHARE = 0.25
_SEARCHED_AFTERWARDS = 20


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
def two_servers(folder: Path, database_url: str, clients: int) -> Iterator[tuple[list[Server], list[str]]]:
    ports = [fleet.free_port(), fleet.free_port()]
    with ExitStack() as running:
        servers = [
            running.enter_context(Server(folder / f"server-{port}", database_url, port, f"http://127.0.0.1:{ports[0]}"))
            for port in ports
        ]
        yield servers, fleet.access_tokens(*servers, clients)


def through_failures(load: Load, servers: list[Server], database: Postgres, seconds: float) -> tuple[float, float]:
    """Returns when the undisturbed part began and ended. Each failure lasts a tenth as long as that."""
    with load.running():
        load.wait_for_writes(seconds / 10, on=[0, 1])
        began = time.monotonic()
        load.wait_for_writes(seconds, on=[0, 1])
        ended = time.monotonic()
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60, help="of undisturbed load, before the failures")
    arguments = parser.parse_args()
    corpus = whole_corpus(arguments.data, parser)
    questions = [query for asked in corpus.questions.values() for query in asked[:: max(len(asked) // 100, 1)][:100]]
    with fleet.postgres() as database, homes.cleaned_up(), TemporaryDirectory() as folder:
        os.environ["ERSTWHILE_DATABASE_URL"] = database.url
        (home,) = growing.stores(corpus, Path(folder), [arguments.passages]).values()
        url = load_settings(home).database_url
        with two_servers(Path(folder), url, arguments.clients) as (servers, tokens), ExitStack() as held:
            callers = [held.enter_context(closing(Caller(server, tokens[0]))) for server in servers]
            for caller in callers:
                caller.call("search", query="What did we decide?")
            print("one client, search ms:", spread([milliseconds(search, callers[1], query) for query in questions]))
            load = Load(servers, tokens, questions, lambda number: corpus.claim(10**6 + number)["text"])
            steady = through_failures(load, servers, database, arguments.seconds)
            callers[0].close()
            found = faults(load.calls, url, callers)
    for name, value in (figures(load.calls, *steady) | found).items():
        print(f"{name}: {value}")
    return 1 if any(found.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
