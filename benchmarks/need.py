"""How often the hooks for a file, a failure and a sub-agent speak, when real sessions are replayed in order of time.

    python -m benchmarks.need SESSIONS REPOSITORY [--half earlier|later] [--spoken FILE]

SESSIONS is a folder of Claude Code's transcripts, and REPOSITORY a clone of what they worked on. A session is known
from its end on, and a rule of `need_rules.json` from the day after it was said. With `--spoken`, all that the hooks
said is written as JSON lines, each with the task and what the agent did next, to be labelled.
"""

import argparse
import json
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.homes import furnished
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.clients.hooks.advice import advice
from erstwhile.clients.hooks.need import Need
from erstwhile.files.importer.report import Report
from erstwhile.files.importer.save import ImportWriter
from erstwhile.files.readers.chats import claude_code
from erstwhile.files.readers.file import File
from erstwhile.model.code.failures import Signature
from erstwhile.model.code.mentions import short_names_of
from erstwhile.model.imports import SourceText
from erstwhile.model.records import Author
from erstwhile.model.steps import Command
from erstwhile.model.time.dates import DAY, day
from erstwhile.system.settings import load_settings
from erstwhile.writing.commit import ChangeContext

PROJECT = "replayed"
# Model-written from the earlier half of the sessions, before the later half was read.
RULES = json.loads(Path(__file__).with_name("need_rules.json").read_text(encoding="utf-8"))
FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write")
FOLLOWING = 5


@dataclass(frozen=True)
class Moment:
    """Something in a session that a hook is run for, or a compaction."""

    at: int
    hook: str
    session: str
    path: str = ""
    is_edit: bool = False
    step: str = ""  # a failed command's text, or a sub-agent's kind and task


@dataclass
class Listener:
    """The notes of one stretch of a session."""

    told: set[str] = field(default_factory=set)
    met: set[str] = field(default_factory=set)


def microseconds(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


def moments_in(transcript: Path, source: SourceText) -> Iterator[Moment]:
    """Yield a session's failures, its calls of file tools and of sub-agents, and its compactions."""
    for part in source.parts:
        if part.outcome == "failed" and part.at:
            yield Moment(part.at, "failure", source.origin, step=part.text)
    root = f"{source.directory}/"
    for line in transcript.read_text(encoding="utf-8").splitlines():
        if not ('"tool_use"' in line or '"compact_boundary"' in line):
            continue
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if record.get("subtype") == "compact_boundary":
            yield Moment(microseconds(record["timestamp"]), "compaction", source.origin)
        for call in record["message"]["content"] if record.get("type") == "assistant" else []:
            at = microseconds(record["timestamp"])
            given = call.get("input", {})
            if call.get("name") in FILE_TOOLS and given.get("file_path", "").startswith(root):
                path = given["file_path"].removeprefix(root)
                yield Moment(at, "file", source.origin, path, is_edit=call["name"] != "Read")
            elif call.get("name") in ("Task", "Agent"):
                task = f"{given.get('subagent_type')}: {given.get('description')}. {given.get('prompt', '')[:300]}"
                yield Moment(at, "subagent-start", source.origin, step=task)


@cache
def files_on(repository: Path, date: str) -> list[str]:
    git = ["git", "-C", str(repository)]
    commit = subprocess.check_output([*git, "rev-list", "-1", "--first-parent", f"--before={date}T23:59Z", "HEAD"])
    return subprocess.check_output([*git, "ls-tree", "-r", "--name-only", commit.strip()], text=True).splitlines()


def need_of(moment: Moment, repository: Path) -> Need | None:
    if moment.hook == "file":
        short_names = partial(short_names_of, files=files_on(repository, day(moment.at)))
        return Need((moment.path,), short_names, moment.is_edit)
    if moment.hook == "subagent-start":
        return None if moment.step.startswith(("Explore:", "Plan:")) else Need()
    failed = Command.of(moment.step)
    return Need(command=failed.line, errors=failed.errors) if Signature.of(failed.errors).lines else None


def circumstances(moment: Moment, source: SourceText) -> dict[str, Any]:
    """Return what a label rests on: the prompt that the agent was working on, and its next steps."""
    prompts = [part for part in source.parts if part.speaker == "user" and (part.at or 0) <= moment.at]
    steps = [part for part in source.parts if part.step in ("command", "files") and (part.at or 0) > moment.at]
    return {
        "hook": moment.hook,
        "is_edit": moment.is_edit,
        "day": day(moment.at),
        "about": moment.path or moment.step,
        "prompts": [part.text[:400] for part in prompts[-2:]],
        "next": [part.text[:200] for part in steps[:FOLLOWING]],
    }


class Replay:
    """A memory that learns of sessions and rules as their time comes."""

    def __init__(self, session: Session, sources: list[SourceText]) -> None:
        self.space = session.space()
        self._memory = LocalMemory(session)
        self._writer = ImportWriter(
            ChangeContext(Author("benchmark", "cli", "import"), "import"), Report(), None, dry_run=False
        )
        self._sources = sorted(sources, key=self._end_of, reverse=True)
        self._rules = sorted(RULES, key=lambda rule: rule["day"], reverse=True)

    def advance(self, now: int) -> None:
        while self._sources and self._end_of(self._sources[-1]) < now:
            source = self._sources.pop()
            steps = [part for part in source.parts if part.step in ("command", "files")]  # all that a fix is made of
            if steps:
                self._writer.write_source(self.space, replace(source, parts=steps), PROJECT)
        while self._rules and microseconds(self._rules[-1]["day"]) + DAY < now:
            rule = self._rules.pop()
            self._memory.remember([{"text": rule["text"], "type": rule["type"]}])

    @staticmethod
    def _end_of(source: SourceText) -> int:
        return max(part.at or 0 for part in source.parts)


def read_sessions(folder: Path) -> tuple[dict[str, SourceText], list[Moment]]:
    sources: dict[str, SourceText] = {}
    moments: dict[Moment, None] = {}
    for transcript in sorted(folder.glob("*.jsonl")):
        for source in claude_code.read(File(transcript)):
            if source.at:
                sources[source.origin] = source
                # A resumed session's transcript repeats the calls of the one before it.
                moments.update(dict.fromkeys(moments_in(transcript, source)))
    distinct = {replace(moment, session=""): moment for moment in moments}
    return sources, sorted(distinct.values(), key=lambda moment: moment.at)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--half", choices=["earlier", "later"], default="later")
    parser.add_argument("--spoken", type=Path)
    asked = parser.parse_args()
    sources, moments = read_sessions(asked.sessions)
    in_order = sorted(sources, key=lambda origin: sources[origin].at or 0)
    middle = len(in_order) // 2
    half = set(in_order[:middle] if asked.half == "earlier" else in_order[middle:])
    events = Counter[str]()
    seconds: dict[str, list[float]] = defaultdict(list)
    listeners: dict[str, Listener] = defaultdict(Listener)
    spoken = []
    with TemporaryDirectory() as home:
        settings = load_settings(furnished(home), pair_judge=False, check_code=False)
        session = Session(settings, Author("benchmark", "cli", "agent"), project=PROJECT, background=False)
        replay = Replay(session, list(sources.values()))
        for moment in (moment for moment in moments if moment.session in half):
            if moment.hook == "compaction":
                listeners.pop(moment.session, None)
                continue
            events[moment.hook] += 1
            listener = Listener() if moment.hook == "subagent-start" else listeners[moment.session]
            need = need_of(moment, asked.repository)
            if need is None or listener.met.intersection(need.keys):
                continue
            replay.advance(moment.at)
            started = time.process_time()
            context = advice(replay.space, PROJECT, need, listener.told, settings.hook_chars)
            seconds[moment.hook].append(time.process_time() - started)
            listener.told.update(context.told)
            if context.text or need.paths:
                listener.met.update(need.keys)
            if context.text:
                spoken.append(circumstances(moment, sources[moment.session]) | {"said": context.text})
    print(f"{len(half)} sessions, from {day(min(sources[origin].at or 0 for origin in half))}")
    for hook, count in events.items():
        sizes = [len(item["said"]) for item in spoken if item["hook"] == hook]
        cost = f"{len(seconds[hook])} looked up, in a median of {median(seconds[hook] or [0]) * 1000:.1f} ms of CPU"
        print(f"{hook}: {count} events; {cost}; spoke {len(sizes)} times, {median(sizes or [0]):.0f} characters")
    if asked.spoken:
        asked.spoken.write_text("".join(f"{json.dumps(item)}\n" for item in spoken), encoding="utf-8")


if __name__ == "__main__":
    main()
