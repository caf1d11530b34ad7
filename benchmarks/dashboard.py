"""Times each page of the dashboard over HTTP, on a large space. Exits with 1 if a page's p95 is over 300 ms.

    python -m benchmarks.dashboard DATA [--records N] [--home FOLDER]

DATA holds `locomo/` and `beam/`, from which the text is generated. The vectors are synthetic; the questions are real,
and embedded by the real model. With `--home` the space is kept and reused. Each page is visited once, then 20 times,
and once more after a write, which outdates what the server has cached.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape
from itertools import cycle, islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import httpx2

from benchmarks import mixture, transcripts
from benchmarks.corpus import whole_corpus
from benchmarks.homes import furnished
from benchmarks.scale import spread
from erstwhile import Memory

MAX_P95 = 300  # milliseconds
VISITS = 20


@dataclass(frozen=True)
class Posted:
    """A page that answers a form, so that no address holds its text."""

    path: str
    fields: dict[str, str]


Address = str | Posted


@contextmanager
def browser(home: Path) -> Iterator[httpx2.Client]:
    """Signed in to a new `erstwhile ui`, with addresses below its space."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
    command = [sys.executable, "-m", "erstwhile", "ui", "--port", "0", "--no-open"]
    environment["ERSTWHILE_HOME"] = str(home)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            origin, _, token = server.stdout.readline().split()[-1].partition("/?token=")
            with httpx2.Client(base_url=f"{origin}/s/default", trust_env=False, timeout=600) as client:
                client.headers["Erstwhile-Key"] = token
                yield client
        finally:
            server.terminate()


def pages(home: Path, questions: list[str]) -> dict[str, list[Address]]:
    """Each page's addresses. Where it takes a record or a query, they differ, so that a cache can't answer them all."""
    with Memory(home, space="default", mode="direct") as memory:
        counts = memory.status()["counts"]
        print(", ".join(f"{kind} {count:,}" for kind, count in counts.items()))

        def newest(kind: str) -> list[str]:
            return [hit["id"] for hit in memory.search(kinds=[kind], limit=VISITS, max_chars=500_000)["results"]]

        claims, sources = newest("claim"), newest("source")
        texts = [memory.fetch(id)["text"] for id in claims]
        hubs = [memory.fetch(mixture.name(hub))["id"] for hub in range(3)]
        entities = [
            memory.fetch(mixture.name(counts["entity"] * n // (VISITS + 1)))["id"] for n in range(1, VISITS + 1)
        ]
        changes = [change["id"] for change in memory.log(limit=200)["changes"]][-VISITS:]
        questions = questions[:: len(questions) // VISITS]
        passages = []
        for question in questions:  # each also leaves a call for the retrieval pages
            passages.append(memory.search(question, kinds=["source"])["results"][0]["id"])
    asked = [urlencode({"query": question}) for question in questions]
    return {
        "overview": ["/"],
        "search, no query": ["/search"],
        "search": [f"/search?{query}" for query in asked],
        "search, true on": [f"/search?{query}&valid_at=2020" for query in asked],
        "search, known on": [f"/search?{query}&known_at={changes[-1]}" for query in asked],
        "claim": [f"/records/{id}" for id in claims],
        "source": [f"/records/{id}" for id in sources],
        "passage": [f"/records/{id}?{query}" for id, query in zip(passages, asked, strict=True)],
        "entity": [f"/records/{id}" for id in entities],
        "hub": [f"/records/{id}" for id in hubs],
        "graph": ["/graph"],
        "graph of an entity": [f"/graph?id={id}" for id in entities],
        "graph of a hub": [f"/graph?id={id}" for id in hubs],
        "graph, true on": [f"/graph?id={id}&valid_at=2020" for id in entities],
        "graph of a change": [f"/graph?change={id}" for id in changes],
        "communities": ["/graph?view=communities"],
        "timeline": ["/timeline"],
        "timeline, record time": ["/timeline?clock=record"],
        "activity": ["/activity"],
        "activity of a hub": [f"/activity?record={id}" for id in hubs],
        "proposals": ["/review"],
        "findings": ["/review?tab=findings"],
        "unreviewed": ["/review?tab=unreviewed"],
        "unreviewed of an agent": [f"/review?tab=unreviewed&by={actor}" for actor in mixture.ACTORS],
        "decided": ["/review?tab=decided"],
        "retrieval": ["/calls"],
        "intent": ["/frames"],
        "frame of a hub": [f"/frames/{id}" for id in hubs],
        "sessions": ["/sessions"],
        "add": ["/add"],
        "preview of a fact": [Posted("/add/preview", {"what": "fact", "text": f"Now {text}"}) for text in texts],
        "merge or link": [f"/records/{id}/relate" for id in claims],
        "erase": ["/erase"],
        "erasure of a claim": [f"/records/{id}/erase" for id in claims],
        "erasure of a text": [Posted("/erase/preview", {"matching": text}) for text in texts],
    }


def linked_pages(client: httpx2.Client) -> dict[str, list[Address]]:
    """The addresses that only other pages give."""

    def links(address: str, section: str) -> list[Address]:
        found = re.findall(f'href="/s/default(/{section}/[^"#]+)', client.get(address).text)
        return [unescape(link) for link in dict.fromkeys(found)]

    named = f'href="/s/default(/projects/[^"]+)">[^<]*{PurePosixPath(transcripts.FOLDER).name}<'
    coding = re.search(named, client.get("/sessions").text)[1]
    return {
        "one call": [f"/calls/{id}" for id in client.get("/calls/ids").json()[:VISITS]],
        "project": links("/sessions", "projects"),
        "project with code": [coding],
        "session": links(coding, "sessions"),
        "file": links(coding, "files"),
    }


def milliseconds(client: httpx2.Client, address: Address, csrf: str) -> float:
    started = time.perf_counter()
    if isinstance(address, Posted):
        client.post(address.path, data=address.fields | {"csrf": csrf}).raise_for_status()
    else:
        client.get(address).raise_for_status()
    return (time.perf_counter() - started) * 1000


def write(memory: Memory) -> None:
    """Make a change that needs no new vector."""
    entity = memory.fetch(mixture.name(mixture.HUBS))["id"]
    memory.revise([{"id": entity, "action": "amend", "fields": {"visited": time.time_ns()}}], reason="Visited")


def measure(home: Path, addresses: dict[str, list[Address]]) -> bool:
    print(f"{'ms':<24}{'first':>9}{'p50':>9}{'p95':>9}{'written':>9}")
    missed = False
    with browser(home) as client, Memory(home, space="default", mode="direct") as memory:
        csrf = re.search(r'name="csrf" content="(.*?)"', client.get("/erase").text)[1]
        for name, its in (linked_pages(client) | addresses).items():
            first, *later = (milliseconds(client, address, csrf) for address in islice(cycle(its), VISITS + 1))
            p50, p95 = spread(later).values()
            write(memory)
            written = milliseconds(client, its[0], csrf)
            verdict = "  MISSED" if p95 > MAX_P95 else ""
            print(f"{name:<24}{first:>9.0f}{p50:>9.0f}{p95:>9.0f}{written:>9.0f}{verdict}", flush=True)
            missed |= p95 > MAX_P95
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--records", type=int, default=100_000, help="of a new space, beside its passages")
    parser.add_argument("--home", type=Path, help="keep the space here, or use the one that is")
    arguments = parser.parse_args()
    corpus = whole_corpus(arguments.data, parser)
    with TemporaryDirectory() as throwaway:
        home = (arguments.home or Path(throwaway) / "home").resolve()
        is_new = not home.exists()
        furnished(home)
        if is_new:
            mixture.grow(corpus, home, arguments.records)
        if not (home / "imported.jsonl").exists():
            transcripts.add_coding_sessions(corpus, home)
        mixture.embed(corpus, home)
        return 0 if measure(home, pages(home, corpus.questions["locomo"])) else 1


if __name__ == "__main__":
    sys.exit(main())
