"""What checking the code adds to searches of real sessions.

    python -m benchmarks.code_searches HOME CHECKOUT QUESTIONS [--searches 70]

HOME holds the imported sessions of the repository in CHECKOUT. Each question is asked with and without checking, in
three rounds, and the figures are the differences, in milliseconds. The first round sees most hits for the first time.
"""

import argparse
import json
import os
import time
from pathlib import Path

from benchmarks.scale import spread
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings

ROUNDS = 3


def opened(home: Path, *, checks: bool) -> LocalMemory:
    settings = load_settings(home).model_copy(update={"check_code": checks})
    return LocalMemory(Session(settings, Author("benchmark", "mcp", "agent"), project=None, background=True))


def one_round(plain: LocalMemory, checking: LocalMemory, questions: list[str]) -> dict[str, float]:
    added = []
    unfinished = 0
    for question in questions:
        plain.search(question)
        started = time.perf_counter()
        plain.search(question)
        between = time.perf_counter()
        reply = checking.search(question)
        added.append((time.perf_counter() - 2 * between + started) * 1000)
        unfinished += "still being checked" in reply.get("warning", "")
    return spread(added) | {"unfinished": unfinished}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("home", "checkout", "questions"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--searches", type=int, default=70)
    given = parser.parse_args()
    questions = [one["question"] for one in json.loads(given.questions.read_text())][: given.searches]
    os.chdir(given.checkout)
    with opened(given.home, checks=False) as plain, opened(given.home, checks=True) as checking:
        for number in range(1, ROUNDS + 1):
            print(f"round {number}: {json.dumps(one_round(plain, checking, questions))}")


if __name__ == "__main__":
    main()
