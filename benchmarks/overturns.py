"""How often a message's update comes first and how often the old one comes alone, without the pair judge and with it.

    python -m benchmarks.overturns DATA SESSIONS QUESTIONS [--home FOLDER]

It asks all the questions of `benchmarks.quality` and `benchmarks.coding`, to show what else changes and what judging
costs. With `--home` the stores are kept. So are their judgements, and a second run judges nothing.
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from unittest import mock

from benchmarks import datasets
from benchmarks.client import Json
from benchmarks.coding import import_sessions, strings_in
from benchmarks.quality import stores
from erstwhile import Memory
from erstwhile.system.pair_judge.judge import PairJudge


@dataclass(frozen=True)
class Search:
    """One reply's hits, and what it cost."""

    hits: list[Json]
    pairs: int
    seconds: float  # of processor time


@dataclass(frozen=True)
class Answer:
    """How one question fared. The last two are None unless it is about something that was updated."""

    search: Search
    found: float
    is_update_first: bool | None = None
    is_old_alone: bool | None = None


def search(memory: Memory, question: str, **options: str) -> Search:
    with mock.patch.object(PairJudge, "judge", autospec=True, side_effect=PairJudge.judge) as judge:
        began = time.process_time()
        hits = memory.search(question, **options)["results"]
        seconds = time.process_time() - began
    return Search(hits, sum(len(call.args[1]) for call in judge.call_args_list), seconds)


def conversation_answer(memory: Memory, question: datasets.Question) -> Answer:
    """Score a reply by the ids of its messages. An update also counts as there if it stands under a hit."""
    asked = search(memory, question.text)
    ids = [hit["locator"] for hit in asked.hits]
    recall = len(question.evidence & set(ids)) / len(question.evidence)
    if not (question.original and question.updated):
        return Answer(asked, recall)
    under = [memory.fetch(later["id"])["locator"] for hit in asked.hits for later in hit.get("later", [])]
    first = next((id for id in ids if id in question.original | question.updated), None)
    is_old_alone = first is not None and question.updated.isdisjoint([*ids, *under])
    return Answer(asked, recall, first in question.updated, is_old_alone)


def coding_answer(memory: Memory, question: Json) -> Answer:
    """Score a concise reply by the question's expressions. `stale` matches the old state."""
    asked = search(memory, question["question"], detail="concise")
    texts = ["\n".join(strings_in(hit)) for hit in asked.hits]
    is_answered = all(re.search(pattern, "\n".join(texts), re.IGNORECASE) for pattern in question["must_match"])
    if question["kind"] != "latest":
        return Answer(asked, is_answered)
    new = first_match(question["must_match"][0], texts)
    old = first_match(question["stale"], texts)
    return Answer(asked, is_answered, new < len(texts) and new <= old, old < len(texts) and new == len(texts))


def first_match(pattern: str, texts: list[str]) -> int:
    return next((place for place, text in enumerate(texts) if re.search(pattern, text, re.IGNORECASE)), len(texts))


def conversation_answers(data: Path, home: Path, name: str) -> Iterator[Answer]:
    for conversation, memory in stores(data, home, name):
        for question in conversation.questions:
            yield conversation_answer(memory, question)


def coding_answers(home: Path, questions: list[Json]) -> Iterator[Answer]:
    with Memory(home, project="global") as memory:
        for question in questions:
            yield coding_answer(memory, question)


def report(name: str, answers: list[Answer]) -> None:
    searches = [answer.search for answer in answers]
    print(f"{name}: found {100 * mean(answer.found for answer in answers):.1f} over {len(answers)} questions")
    updates = [answer for answer in answers if answer.is_update_first is not None]
    if updates:
        first = sum(bool(answer.is_update_first) for answer in updates)
        alone = sum(bool(answer.is_old_alone) for answer in updates)
        print(f"  of {len(updates)} updates, {first} come first, and the old comes alone for {alone}")
    judging = [one for one in searches if one.pairs]
    labelled = [one for one in searches if any("likely_outdated" in hit.get("labels", []) for hit in one.hits)]
    print(f"  {len(judging)} searches judge {sum(one.pairs for one in judging)} pairs, and {len(labelled)} label a hit")
    print(f"  median processor time {1000 * median(one.seconds for one in searches):.0f} ms")
    if judging:
        print(f"  of those that judge {1000 * median(one.seconds for one in judging):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    questions = json.loads(arguments.questions.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as throwaway:
        home = (arguments.home or Path(throwaway)).resolve()
        if not (home / "coding").is_dir():
            import_sessions(arguments.sessions, home / "coding")
        for setting, heading in (("false", "without the judge"), ("true", "with the judge")):
            os.environ["ERSTWHILE_PAIR_JUDGE"] = setting
            report(f"beam, {heading}", list(conversation_answers(arguments.data, home / "talks", "beam")))
            report(f"coding, {heading}", list(coding_answers(home / "coding", questions)))
            report(f"locomo, {heading}", list(conversation_answers(arguments.data, home / "talks", "locomo")))


if __name__ == "__main__":
    main()
