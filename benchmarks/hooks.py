"""How often the prompt hook speaks, and how long each hook takes. Exits with 1 if a target is missed.

    python -m benchmarks.hooks DATA [--home FOLDER] [--size PASSAGES] [--only speaking|timing|served]

DATA holds `locomo/` and `beam/`. With `--home`, the large store is kept and reused, as by `benchmarks.scale`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks import datasets, growing
from benchmarks.corpus import PROJECTS, Corpus
from benchmarks.homes import furnished
from benchmarks.scale import milliseconds, spread
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.clients.hooks.channel import notes_folder
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.prompt import reminders
from erstwhile.model.records import Author
from erstwhile.system.settings import load_settings

MIN_SILENCE = 0.9
MAX_MILLISECONDS = 1_000
MAX_SERVED_MILLISECONDS = 200  # for every hook but `stop`

RUNS = 15
TURNS = 200
CONVERSATIONS = {"locomo": 3, "beam": 2}
# Model-labelled: what one asks of a coding assistant, without any bearing on an earlier conversation.
CHORES = Path(__file__).with_name("hook_prompts.txt").read_text(encoding="utf-8").splitlines()


def speaking(data: Path) -> dict[str, float]:
    """Each conversation is a memory. Its own questions are related, and the other data set's are not."""
    sets = {name: list(getattr(datasets, name)(data / name)) for name in CONVERSATIONS}
    asked, spoken = Counter[str](), Counter[str]()
    for name, count in CONVERSATIONS.items():
        others = [question.text for other in sets if other != name for one in sets[other] for question in one.questions]
        for conversation in sets[name][:count]:
            prompts = {
                "related": [question.text for question in conversation.questions],
                "unrelated questions": others[:: max(len(others) // 100, 1)],
                "unrelated chores": CHORES,
            }
            for kind, answers in _answers(conversation, prompts).items():
                asked[f"{name}, {kind}"] += len(answers)
                spoken[f"{name}, {kind}"] += sum(answers)
    return {f"{kind} ({count})": round(spoken[kind] / count, 3) for kind, count in asked.items()}


def _answers(conversation: datasets.Conversation, prompts: dict[str, list[str]]) -> dict[str, list[bool]]:
    with TemporaryDirectory() as home:
        settings = load_settings(furnished(home))
        session = Session(settings, Author("benchmark", "cli", "owner"), project="global", background=False)
        with LocalMemory(session) as memory:
            for source in conversation.sources:
                memory.ingest(**source)
            space = session.space()
            session.embeddings.embed_all(space, lambda _: None)
            model = session.embeddings.model.get(wait=None)
            return {
                kind: [
                    bool(reminders(space, model, Event.of(session.settings, {"cwd": home, "prompt": text}), set()))
                    for text in texts
                ]
                for kind, texts in prompts.items()
            }


def timing(corpus: Corpus, home: Path, folder: Path) -> dict[str, dict[str, float]]:
    """From spawn to exit. Each stop adds one turn to a transcript that is long already."""
    session = str(uuid4())
    transcript = folder / f"{session}.jsonl"
    processor: dict[str, list[float]] = {}

    def hook(name: str, **event: object) -> None:
        """A folder that doesn't exist is taken for a project's name."""
        before = os.times()
        given = json.dumps({"session_id": session, "transcript_path": str(transcript), "cwd": PROJECTS[0], **event})
        command, env = [sys.executable, "-m", "erstwhile", "hook", name], os.environ | {"ERSTWHILE_HOME": str(home)}
        if problem := subprocess.run(command, input=given, env=env, capture_output=True, text=True, check=True).stderr:
            raise SystemExit(problem)
        after = os.times()
        spent = after.children_user + after.children_system - before.children_user - before.children_system
        processor.setdefault(name, []).append(spent * 1000)

    def stop(turns: int) -> float:
        with transcript.open("a", encoding="utf-8") as file:
            for role in ("user", "assistant") * turns:
                message = {"role": role, "content": f"{corpus.claim(file.tell())['text']}", "stop_reason": "end_turn"}
                record = {"type": role, "sessionId": session, "uuid": str(uuid4()), "cwd": str(folder)}
                print(json.dumps(record | {"message": message}), file=file)
        return milliseconds(hook, "stop")

    def file(number: int) -> float:
        read = {"file_path": str(folder / f"module_{number}.py")}
        return milliseconds(hook, "file", tool_name="Read", tool_input=read)

    def failure(number: int) -> float:
        error = f"Exit code 1\nModuleNotFoundError: No module named 'module_{number}'"
        ran = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
        return milliseconds(hook, "failure", hook_event_name="PostToolUseFailure", error=error, **ran)

    stop(TURNS)
    hook("session-start")
    hook("prompt", prompt=CHORES[0])  # a server now holds its model and the index
    processor.clear()
    questions = [question for asked in corpus.questions.values() for question in asked[:RUNS]][::2]
    elapsed = {
        "session-start": spread([milliseconds(hook, "session-start") for _ in range(RUNS)]),
        "prompt": spread([milliseconds(hook, "prompt", prompt=question) for question in questions]),
        "file": spread([file(number) for number in range(RUNS)]),
        "failure": spread([failure(number) for number in range(RUNS)]),
        "subagent-start": spread([milliseconds(hook, "subagent-start", agent_id=str(uuid4())) for _ in range(RUNS)]),
        "stop": spread([stop(1) for _ in range(RUNS)]),
    }
    return elapsed | {f"{name}, processor time": spread(taken) for name, taken in processor.items()}


@contextmanager
def server_of(home: Path, folder: Path) -> Iterator[None]:
    """Run a server on standard input, as a client would, from when it listens for hooks."""
    command, env = [sys.executable, "-m", "erstwhile", "serve"], os.environ | {"ERSTWHILE_HOME": str(home)}
    earlier = set(notes_folder(home).glob("[!.]*.json"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env, cwd=folder) as server:
        while not set(notes_folder(home).glob("[!.]*.json")) - earlier:
            if server.poll() is not None:
                raise SystemExit("The server has stopped.")
            time.sleep(0.1)
        yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--only", choices=["speaking", "timing", "served"])
    arguments, met = parser.parse_args(), []
    if arguments.only in (None, "speaking"):
        for kind, share in speaking(arguments.data).items():
            print(f"speaks on {share:.1%} of {kind}")
            met.append("unrelated" not in kind or 1 - share >= MIN_SILENCE)
    if arguments.only != "speaking":
        with TemporaryDirectory() as throwaway:
            corpus, folder = Corpus(arguments.data), Path(throwaway)
            home = growing.stores(corpus, (arguments.home or folder).resolve(), [arguments.size])[arguments.size]
            if arguments.only != "served":
                for name, taken in timing(corpus, home, folder).items():
                    print(f"{name}: p50 {taken['p50']:.0f} ms, p95 {taken['p95']:.0f} ms")
                    met.append(taken["p95"] < MAX_MILLISECONDS)
            with server_of(home, folder):
                for name, taken in timing(corpus, home, folder).items():
                    print(f"with a server, {name}: p50 {taken['p50']:.0f} ms, p95 {taken['p95']:.0f} ms")
                    met.append(name.startswith("stop") or taken["p95"] <= MAX_SERVED_MILLISECONDS)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
