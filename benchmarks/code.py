"""How many real changes to named code are flagged, and a sample of flags to judge against the history.

    python -m benchmarks.code REPOSITORY [--sessions FOLDER] [--half HALF] [--sample N] [--flags N] [--misses N]

The statements are the passages of the sessions, or else the repository's commit messages and the lines of its Markdown
files at older commits. They are checked against HEAD. Real text seldom gives a constant's value, so a sentence is also
written for each constant that changed, and counted apart. The halves are split by name, so no thing is in both.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from benchmarks.code_history import Event, History, git, is_code_shaped
from erstwhile import Memory
from erstwhile.model.code.anchors import CodeChange, CodeState, Statement
from erstwhile.model.code.wording import describe
from erstwhile.recall.state.code import statement_of
from erstwhile.system.code.checkout import Checkout, open_checkout

TARGET_RECALL = 0.8

_SNAPSHOTS = 24
_MICROSECONDS = 1_000_000
_DAY = 86_400
_HALVES = {"development": (0,), "held-out": (1,), "both": (0, 1)}
_TOKEN = re.compile(r"[\w./-]*\w")
_CHANGELOG = re.compile(r"change|history|release|migrat", re.IGNORECASE)
_FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
_SENTENCES = (
    "`{name}` is {value}.",
    "We keep {name} at {value}.",
    "{name} = {value}",
    "The default is {value} (`{name}`).",
)


@dataclass(frozen=True)
class Case:
    """A statement, and the commit at which the ground truth takes it to have been made."""

    statement: Statement
    commit: str
    is_prose: bool = True  # and not a command or a list of files


@dataclass(frozen=True)
class Mention:
    """A statement's naming of something that really changed afterwards."""

    case: Case
    event: Event
    spelling: str
    flag: CodeChange | None


def session_cases(history: History, sessions: Path, home: Path) -> Iterator[Case]:
    """Yield the imported passages, as a search would have them checked."""
    if not (home / "spaces").exists():
        command = [sys.executable, "-m", "erstwhile", "import", "--no-embed", str(sessions)]
        subprocess.run(command, env=os.environ | {"ERSTWHILE_HOME": str(home)}, check=True, capture_output=True)
    with Memory(home) as memory, memory.session.space().view() as view:
        for source in sorted(view.records(kind="source"), key=lambda source: source.origin):
            for passage in view.passages(source.id):
                statement = statement_of(view, passage)
                if statement:
                    seconds = statement.said_at // _MICROSECONDS
                    commit = history.commit_at(seconds, statement.state.branch)
                    yield Case(statement, commit, is_prose=passage.step not in ("command", "files"))


def snapshots(history: History) -> list[tuple[int, str]]:
    """Return evenly spaced commits of the main line, with their times."""
    step = max(len(history.main) // (_SNAPSHOTS + 1), 1)
    return history.main[step::step][:_SNAPSHOTS]


def case_at(text: str, seconds: int, commit: str) -> Case:
    return Case(Statement(text=text, said_at=seconds * _MICROSECONDS, state=CodeState(commit=commit)), commit)


def document_cases(history: History) -> Iterator[Case]:
    """Yield each distinct line of prose and each example once, at the first snapshot that holds it."""
    seen = {""}
    for seconds, commit in snapshots(history):
        for path, blob in history.tree(commit).items():
            if not path.endswith(".md") or _CHANGELOG.search(path):
                continue
            document = history.text(blob)
            for text in _FENCED.sub("", document).splitlines() + _FENCED.findall(document):
                if text.strip() not in seen:
                    seen.add(text.strip())
                    yield case_at(text, seconds, commit)


def message_cases(history: History) -> Iterator[Case]:
    """Yield the main line's commit messages, each as said at its own commit."""
    for entry in git(history.repository, "log", "-z", "--first-parent", "--format=%ct %H %B").split("\0")[:-1]:
        seconds, commit, message = entry.split(" ", 2)
        yield case_at(message, int(seconds), commit)


def written_mentions(history: History, checkout: Checkout) -> Iterator[Mention]:
    """Write a sentence for each constant just before it changed, and check it as of that change."""
    for sentence, (event, commit, seconds) in zip(cycle(_SENTENCES), history.changed_values()):
        case = case_at(sentence.format(name=event.name, value=event.old_value), seconds, commit)
        (changes,) = checkout.changes([case.statement], at=event.at * _MICROSECONDS, patience=None)
        yield Mention(case, event, event.name, flag_of(event, changes or ()))


def spellings_in(text: str) -> set[str]:
    """Return the file names in a text, and the words that are marked or shaped as code."""
    found = set()
    for token in _TOKEN.findall(text):
        if "." in token:
            found.add(token.removeprefix("./"))
        if "/" not in token and not re.search(r"\.(go|py|ts|js|md|html)$", token):
            found.update(word for word in token.split(".") if is_code_shaped(word))
    found.update(re.findall(r"`(?:[\w.]*\.)?(\w+)(?:\([^`]*\))?`", text))
    return found


def mentions_in(history: History, case: Case, changes: tuple[CodeChange, ...]) -> Iterator[Mention]:
    """Yield the real changes that a statement names, but none within a day, of which it may be the story."""
    text = case.statement.text
    spellings = spellings_in(text)
    if not (case.commit and spellings):
        return
    events = history.events_since(case.commit)
    named = {events[spelling]: spelling for spelling in sorted(spellings) if spelling in events}
    for event, spelling in named.items():
        if event.at and event.at < case.statement.said_at // _MICROSECONDS + _DAY:
            continue
        if event.kind == "value" and not gives_value(text, event):
            continue
        yield Mention(case, event, spelling, flag_of(event, changes))


def names_a_change(history: History, case: Case, halves: tuple[int, ...]) -> bool:
    return any(half_of(mention.event.name) in halves for mention in mentions_in(history, case, ()))


def gives_value(text: str, event: Event) -> bool:
    bare = event.old_value.strip('"')
    value = re.compile(rf"(?<![\w.:]){re.escape(bare)}(?!\d|\.\d)")
    return any(event.name in line and value.search(line) for line in text.splitlines())


def flag_of(event: Event, changes: tuple[CodeChange, ...]) -> CodeChange | None:
    return next((change for change in changes if is_about(change, event)), None)


def is_about(change: CodeChange, event: Event) -> bool:
    if change.kind == "unmerged":
        return False
    if event.is_file:
        return f"/{event.name}".endswith("/" + change.name.removeprefix("./"))
    return event.name in re.findall(r"\w+", change.name)


def half_of(name: str) -> int:
    """Return 0 or 1, by the last part of a name, so that all its spellings fall in one half."""
    last = name.rstrip("/").rpartition("/")[2]
    stem = re.sub(r"\.(go|py|ts|js|md)$", "", last).rpartition(".")[2]
    return zlib.crc32(stem.encode()) % 2


def excerpt(text: str, name: str) -> str:
    start = max(text.find(name), 0)
    return " ".join(text[max(start - 130, 0) : start + len(name) + 110].split())


def said(case: Case) -> str:
    when = datetime.fromtimestamp(case.statement.said_at / _MICROSECONDS, UTC)
    return f"{when:%Y-%m-%d %H:%M} {case.statement.state.branch} {case.commit[:7]}"


def report_recall(title: str, mentions: list[Mention]) -> None:
    if not mentions:
        print(f"{title}: none")
        return
    flagged = [mention for mention in mentions if mention.flag]
    things = {mention.event for mention in mentions}
    found = {mention.event for mention in flagged}
    kinds = Counter(mention.flag.kind for mention in flagged if mention.flag)
    print(
        f"{title}: {len(flagged)} of {len(mentions)} mentions ({len(flagged) / len(mentions):.0%}), "
        f"{len(found)} of {len(things)} things, as {dict(kinds)}"
    )


def one_of_each(names: list[str], count: int, seed: int) -> list[int]:
    """Return the places of a seeded sample in which no name comes twice."""
    places = list(range(len(names)))
    random.Random(seed).shuffle(places)
    first: dict[str, int] = {}
    for place in places:
        first.setdefault(names[place], place)
    return list(first.values())[:count]


def print_flag(history: History, number: int, case: Case, change: CodeChange) -> None:
    """Print a flag with what git says of its name: then, today, and in the commit that it blames."""
    print(f"\n{number}. {describe(change)}\n   said {said(case)}: {excerpt(case.statement.text, change.name)}")
    if change.kind == "unmerged":
        print("   merged:", git(history.repository, "log", "--oneline", "-F", f"--grep={change.name}").strip())
        return
    is_path = change.name_kind == "path"
    word = change.name.rstrip("/").rpartition("/")[2] if is_path else change.name
    for label, commit in (("then", case.commit or "HEAD"), ("today", "HEAD")):
        if is_path:
            lines = [path for path in history.tree(commit) if f"/{word}" in f"/{path}"]
        else:
            lines = git(history.repository, "grep", "-IwF", "-e", word, commit, "--", ":!*.md").splitlines()
        print(f"   {label} ({len(lines)}):", " ".join(lines[0].removeprefix(commit).split())[:170] if lines else "")
    shape = "--name-status" if is_path else "-U0"
    patch = git(history.repository, "show", "-M", "--first-parent", "--format=%s", shape, change.commit or "HEAD")
    subject, *lines = patch.splitlines()
    print("   commit:", subject[:100])
    marks = ("R", "D") if is_path else ("-",)
    removed = [line for line in lines if line.startswith(marks) and word in line]
    added = [line for line in lines if line.startswith("+") and change.now and change.now in line]
    for candidates in (removed, added):
        defining = [line for line in candidates if re.match(r".\s*(func|def|class|type|const|export) ", line)]
        for line in (defining or candidates)[:1]:
            print("    ", " ".join(line.split())[:200])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--sessions", type=Path)
    parser.add_argument("--home", type=Path, help="keeps the import and the checkout's index")
    parser.add_argument("--values-only", action="store_true", help="check only the written sentences")
    parser.add_argument("--half", choices=_HALVES, default="both")
    parser.add_argument("--sample", type=int, default=2_000, help="how many statements to draw flags from")
    parser.add_argument("--seed", type=int, default=1, help="of the samples")
    parser.add_argument("--flags", type=int, default=0, help="how many flags to print")
    parser.add_argument("--misses", type=int, default=0, help="how many misses to print")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    history = History(arguments.repository)
    halves = _HALVES[arguments.half]
    with tempfile.TemporaryDirectory() as throwaway:
        home = (arguments.home or Path(throwaway)).resolve()
        if arguments.sessions:
            cases = list(session_cases(history, arguments.sessions, home))
        elif arguments.values_only:
            cases = []
        else:
            cases = [*document_cases(history), *message_cases(history)]
        # Flags are drawn from the sample alone, so that the ground truth has no say in them.
        sample = set(random.Random(arguments.seed).sample(cases, min(arguments.sample, len(cases))))
        cases = [case for case in cases if case in sample or names_a_change(history, case, halves)]
        checkout = open_checkout(arguments.repository.resolve(), home)
        if checkout is None:
            raise SystemExit(f"{arguments.repository} is no checkout that Erstwhile can read.")
        started = time.perf_counter()
        results = checkout.changes([case.statement for case in cases], patience=None)
        seconds = time.perf_counter() - started
        written = list(written_mentions(history, checkout))
    checked = [(case, changes or ()) for case, changes in zip(cases, results, strict=True)]
    print(f"{len(cases):,} statements checked in {seconds:.0f} s, {sum(map(bool, results)):,} flagged")

    mentions = [mention for case, changes in checked for mention in mentions_in(history, case, changes)]
    mentions = [mention for mention in mentions if half_of(mention.event.name) in halves]
    written = [mention for mention in written if half_of(mention.event.name) in halves]
    for kind in ("rename", "deletion", "value"):
        report_recall(kind, [mention for mention in mentions if mention.event.kind == kind])
    report_recall("all", mentions)
    report_recall("  in prose", [mention for mention in mentions if mention.case.is_prose])
    report_recall("value, in written sentences", written)

    misses = [mention for mention in mentions + written if not mention.flag]
    times = Counter(miss.event for miss in misses)
    for place in one_of_each([miss.event.name for miss in misses], arguments.misses, arguments.seed):
        miss = misses[place]
        print(f"\nmissed {times[miss.event]}x: {miss.event.kind} of {miss.event.name}")
        print(f"   said {said(miss.case)}: {excerpt(miss.case.statement.text, miss.spelling)}")

    flags = [(case, change) for case, changes in checked if case in sample for change in changes]
    flags = [(case, change) for case, change in flags if half_of(change.name) in halves]
    print(f"\nflags: {dict(Counter(change.kind for _, change in flags))}")
    places = one_of_each([change.name for _, change in flags], arguments.flags, arguments.seed)
    for number, place in enumerate(places, 1):
        print_flag(history, number, *flags[place])
    return sum(bool(mention.flag) for mention in mentions) < TARGET_RECALL * len(mentions)


if __name__ == "__main__":
    sys.exit(main())
