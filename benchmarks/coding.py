"""How many questions about real coding sessions one `search` answers over MCP, and in how many characters.

    python -m benchmarks.coding SESSIONS QUESTIONS [--home FOLDER]

SESSIONS is a folder of transcripts. QUESTIONS is a JSON list, each with a `kind`, a `question` and `must_match`:
regular expressions that must all match the strings of the reply. With `--home` the store is kept, and one that is there
is used as it is.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.client import Client, Json
from benchmarks.homes import furnished
from erstwhile.model.replies import compact

TARGET_SHARE = 0.75
TARGET_CHARS = 6_000


@dataclass(frozen=True)
class Answer:
    """How one question fared. Questions are numbered from 1."""

    number: int
    kind: str
    is_answered: bool
    chars: int


def import_sessions(sessions: Path, home: Path) -> None:
    """Import the sessions into one space, with their vectors."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
    environment["ERSTWHILE_HOME"] = str(furnished(home))
    subprocess.run([sys.executable, "-m", "erstwhile", "import", str(sessions)], env=environment, check=True)


def ask(home: Path, questions: list[Json]) -> Iterator[Answer]:
    """Search once for each question, with no other argument."""
    with Client(home) as client:
        client.initialize()
        for number, question in enumerate(questions, 1):
            reply = client.call("search", query=question["question"])
            text = "\n".join(strings_in(reply))
            is_answered = all(re.search(pattern, text, re.IGNORECASE) for pattern in question["must_match"])
            yield Answer(number, question["kind"], is_answered, len(compact(reply)))


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def report(name: str, answers: list[Answer]) -> None:
    if answers:
        answered = sum(answer.is_answered for answer in answers)
        chars = mean(answer.chars for answer in answers)
        print(f"{name}: {answered} of {len(answers)} ({answered / len(answers):.0%}), {chars:,.0f} characters")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    questions = json.loads(arguments.questions.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as throwaway:
        home = (arguments.home or Path(throwaway)).resolve()
        if not (home.is_dir() and any(home.iterdir())):
            import_sessions(arguments.sessions, home)
        answers = list(ask(home, questions))
    report("all", answers)
    report("even-numbered", answers[1::2])
    report("odd-numbered", answers[0::2])
    for kind in dict.fromkeys(answer.kind for answer in answers):
        report(f"  {kind}", [answer for answer in answers if answer.kind == kind])
    share = mean(answer.is_answered for answer in answers)
    return share < TARGET_SHARE or mean(answer.chars for answer in answers) > TARGET_CHARS


if __name__ == "__main__":
    sys.exit(main())
