"""How well the checks on pairs find planted cases, and how long `reflect` takes in a large store.

    python -m benchmarks.reflection DATA [--half tuning|held_out]
    python -m benchmarks.reflection DATA --claims 100000 [--home FOLDER]

DATA holds `locomo/` and `beam/`. The cases, in reflection_cases.txt, are model-labelled. The large store's claims are
generated, and paired by keywords alone: only the new ones are embedded. It exits with 1 if the time is missed.
"""

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import datasets
from benchmarks.client import Json
from benchmarks.corpus import Corpus
from benchmarks.homes import furnished
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.model.requests.writes import Remember
from erstwhile.system.settings import load_settings
from erstwhile.writing.submit import submit

MAX_SECONDS = 2.0
NEW = 100
BACKGROUND = 1_000
HALVES = ("tuning", "held_out")
CHECKS = {"duplicate": "duplicate_claims", "contradiction": "contradictions"}

_BATCH = 100


def cases(half: str) -> list[list[str]]:
    """A label and two sentences each. Lines go to the two halves in turn."""
    lines = Path(__file__).with_name("reflection_cases.txt").read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines[HALVES.index(half) :: 2]]


def background(data: Path) -> list[str]:
    turns = (turn for talk in datasets.locomo(data / "locomo") for one in talk.sources for turn in one["messages"])
    said = ((turn["speaker"], one) for turn in turns for one in re.split(r"(?<=[.!?]) ", turn["text"]))
    found = [f"{speaker}: {one}" for speaker, one in said if 50 < len(one) < 200 and one[-1] in ".!"]
    return found[:: max(len(found) // BACKGROUND, 1)][:BACKGROUND]


def all_findings(memory: LocalMemory, check: str) -> Iterator[Json]:
    offset: int | None = 0
    while offset is not None:
        page = memory.reflect(checks=[check], limit=50, offset=offset)
        yield from page["findings"]
        offset = page.get("next_offset")


def quality(data: Path, home: Path, half: str) -> None:
    planted, real = cases(half), background(data)
    labels = {frozenset(pair): label for label, *pair in planted}
    texts = [*(case[1] for case in planted), *real, *(case[2] for case in planted)]
    session = _session(furnished(home))
    with LocalMemory(session) as memory:
        session.embeddings.model.get(wait=None)
        session.embeddings.judging.model.get(wait=None)
        for start in range(0, len(texts), _BATCH):
            memory.remember([{"text": text} for text in texts[start : start + _BATCH]])
        session.embeddings.judge_all(session.space(), lambda count: True)
        print(f"{half}: {dict(Counter(labels.values()))} among {len(real)} real sentences")
        for label, check in [*CHECKS.items(), ("", "successions")]:
            pairs = [frozenset(hit["text"] for hit in one["subjects"]) for one in all_findings(memory, check)]
            found = Counter(labels.get(pair, "not planted") for pair in pairs)
            print(f"{check}: {dict(found)}")
            if label:
                right, wanted = found[label], [*labels.values()].count(label)
                print(f"  precision {right} of {len(pairs)}, recall {right} of {wanted}")


def _session(home: Path) -> Session:
    return Session(load_settings(home), Author("benchmark", "python", "agent"), project="global", background=False)


def grow(corpus: Corpus, home: Path, size: int) -> int:
    """Through the real write path, but without the model. Returns how many claims there are."""
    session = _session(home)
    with LocalMemory(session) as memory:
        held = memory.status()["counts"].get("claim", 0)
        for start in range(held, size, _BATCH):
            request = Remember(memories=[corpus.claim(number) for number in range(start, start + _BATCH)])
            submit(session.space(), session.change_context("remember"), "remember", request)
        return int(memory.status()["counts"]["claim"])


def speed(corpus: Corpus, home: Path, size: int) -> bool:
    held = grow(corpus, furnished(home), size)
    numbers = count(held)
    session = _session(home)
    with LocalMemory(session) as memory:
        session.embeddings.model.get(wait=None)
        taken, included = [], []
        for _ in range(3):
            claims = [corpus.claim(10**6 + next(numbers)) for _ in range(NEW - 2)]
            host = f"host-{next(numbers)}"
            pair = [{"text": f"The backup on {host} {verb} at night."} for verb in ("runs", "does not run")]
            new = {one["id"] for one in memory.remember([*pair, *claims])["memories"][:2]}
            started = time.perf_counter()
            memory.reflect()
            taken.append(round(time.perf_counter() - started, 2))
            findings = all_findings(memory, "contradictions")  # generated claims make many more
            included.append(any({hit["id"] for hit in one["subjects"]} == new for one in findings))
        # Before closing, which writes the vault and takes long.
        print(f"{held:,} claims: reflect took {taken} s; the new contradiction was in the queue: {included}")
    return max(taken) < MAX_SECONDS and all(included)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held_out")
    parser.add_argument("--claims", type=int, help="time `reflect` in a store of this size")
    parser.add_argument("--home", type=Path, help="keep the large store here")
    arguments = parser.parse_args()
    with TemporaryDirectory() as throwaway:
        if arguments.claims:
            return 0 if speed(Corpus(arguments.data), arguments.home or Path(throwaway), arguments.claims) else 1
        quality(arguments.data, Path(throwaway), arguments.half)
    return 0


if __name__ == "__main__":
    sys.exit(main())
