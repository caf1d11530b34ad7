"""Generated Claude Code transcripts, and how fast `erstwhile import` makes them searchable by keyword."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.corpus import Corpus, word
from benchmarks.homes import furnished

Said = tuple[str, Any]  # a role, and its message's content

FOLDER = "/home/ana/shop"
_SESSIONS = 200
_CODING_SESSIONS = 300
_CODING_MESSAGES = 24
_FILES = 200


def passages_per_second(corpus: Corpus) -> float:
    """Into an empty store, from the command's start to its exit."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as throwaway:  # a backup may outlast the import
        folder = Path(throwaway, "projects")
        folder.mkdir()
        for number in range(_SESSIONS):
            _write(folder, corpus.source(number)["messages"], _answer)
        home = furnished(Path(throwaway, "home"))
        started = time.perf_counter()
        return _import(folder, home) / (time.perf_counter() - started)


def add_coding_sessions(corpus: Corpus, home: Path) -> None:
    """Import sessions of one project, in which each turn edits files, mends a failing test and commits."""
    with TemporaryDirectory() as folder:
        for number in range(_CODING_SESSIONS):
            _write(Path(folder), corpus.source(10_000 + number)["messages"][:_CODING_MESSAGES], _answer_after_work)
        _import(Path(folder), home)


def _import(folder: Path, home: Path) -> int:
    """Import a folder without vectors, and return the number of new passages."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ERSTWHILE_")}
    environment["ERSTWHILE_HOME"] = str(home)
    command = [sys.executable, "-m", "erstwhile", "import", str(folder), "--no-embed", "--json"]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)["passages"]


def _write(folder: Path, messages: list[dict[str, str]], answer: Callable[[str], list[Said]]) -> None:
    session = str(uuid.uuid4())
    shared = {"isSidechain": False, "userType": "external", "cwd": FOLDER, "sessionId": session}
    parent = None
    with (folder / f"{session}.jsonl").open("w", encoding="utf-8") as transcript:
        for place, message in enumerate(messages):
            for role, content in answer(message["text"]) if place % 2 else [("user", message["text"])]:
                id = str(uuid.uuid4())
                said = {"type": role, "message": {"role": role, "content": content}, "timestamp": message["at"]}
                print(json.dumps(shared | said | {"parentUuid": parent, "uuid": id}), file=transcript)
                parent = id


def _answer(text: str) -> list[Said]:
    """Tool calls and their output take up much of a real transcript, and have to be read past."""
    return [*_call("Read", text * 3, file_path="README.md"), ("assistant", [{"type": "text", "text": text}])]


def _answer_after_work(text: str) -> list[Said]:
    """A few files are edited in most sessions, and most files in a few."""
    chance = random.Random(text)
    names = [word(100 + int(_FILES ** chance.random())) for _ in range(3)]
    test = f"pytest tests/test_{names[0]}.py"
    work = _call("Bash", f"Exit code 1\nAssertionError: {text[:80]}", is_error=True, command=test)
    for name in names:
        work += _call("Edit", "Updated.", file_path=f"{FOLDER}/src/{name}.py", old_string="old", new_string="new")
    work += _call("Bash", "3 passed", command=test)
    committed = f"[main {chance.getrandbits(28):07x}] Mend {names[0]}"
    work += _call("Bash", committed, command=f"git commit -am 'Mend {names[0]}'")
    return [*work, ("assistant", [{"type": "text", "text": text}])]


def _call(tool: str, output: str, *, is_error: bool = False, **arguments: str) -> list[Said]:
    call = f"toolu_{uuid.uuid4().hex}"
    return [
        ("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}]),
        ("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_error}]),
    ]
