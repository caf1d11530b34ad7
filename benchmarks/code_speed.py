"""What checking the code adds to a search. Exits with 1 if a target is missed.

    python -m benchmarks.code_speed FOLDER [--clone REPOSITORY | --files 50000] [--searches 30]

FOLDER keeps the repository and its index between runs. Each search finds ten claims that name a function and its
file. It is timed with and without checking, and the figures are the differences, in milliseconds.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import big_repository
from benchmarks.big_repository import git
from benchmarks.homes import furnished
from benchmarks.scale import milliseconds, spread
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.system.code.repository import open_repository
from erstwhile.system.settings import load_settings

MAX_WARM_MILLISECONDS = 10
MAX_FIRST_MILLISECONDS = 200
HITS = 10
COMMITS = 5
FUNCTION = re.compile(r"^(?:def|func) (\w{12,})\(", re.M)


class Trial:
    """One memory about a repository, read by a session that checks the code and by one that doesn't."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root = root
        self.home = home
        settings = load_settings(home)
        self.checking, self.plain = (
            LocalMemory(
                Session(
                    settings.model_copy(update={"check_code": checks}),
                    Author("benchmark", "cli", "owner"),
                    project=None,
                )
            )
            for checks in (True, False)
        )
        self.added: defaultdict[str, list[float]] = defaultdict(list)
        self.processor: defaultdict[str, list[float]] = defaultdict(list)
        self.flagged: defaultdict[str, int] = defaultdict(int)
        self.untraced: defaultdict[str, int] = defaultdict(int)  # flags that don't say yet what became of the name

    def remember(self, topic: int, functions: list[tuple[str, str]]) -> None:
        claims = [
            {"text": f"`{name}()` in {path} serves area{topic}x.", "tags": [f"t{topic}"]} for path, name in functions
        ]
        self.checking.remember(claims)

    def search(self, kind: str, topic: int) -> None:
        request = {"query": f"What serves area{topic}x?", "tags": [f"t{topic}"], "limit": HITS, "max_chars": 20_000}
        self.plain.search(**request)
        taken = []
        for memory in (self.plain, self.checking):
            started = time.perf_counter(), time.process_time()
            reply = memory.search(**request)
            taken.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        if len(reply["results"]) < HITS // 2:
            raise SystemExit(f"A search found only {len(reply['results'])} hits.")
        self.flagged[kind] += sum("code_changed" in hit.get("labels", ()) for hit in reply["results"])
        self.untraced[kind] += json.dumps(reply).count("no longer in")
        self.added[kind].append((taken[1][0] - taken[0][0]) * 1000)
        self.processor[kind].append((taken[1][1] - taken[0][1]) * 1000)

    def search_in_new_process(self, topic: int) -> None:
        command = [sys.executable, "-m", "erstwhile", "search", f"What serves area{topic}x?"]
        taken = []
        for checks in ("false", "true"):
            environment = os.environ | {"ERSTWHILE_HOME": str(self.home), "ERSTWHILE_CHECK_CODE": checks}
            taken.append(milliseconds(subprocess.run, command, env=environment, capture_output=True, check=True))
        self.added["a new process"].append(taken[1] - taken[0])

    def rename(self, path: str, name: str) -> None:
        file = self.root / path
        file.write_bytes(file.read_bytes().replace(name.encode(), f"{name}_renamed".encode()))


def functions_of(root: Path, count: int) -> list[tuple[str, str]]:
    """Return functions and their files, taking each file once before any is taken again."""
    paths = git(root, "ls-files", "-z", "*.py", "*.go").split("\0")[:-1]
    random.Random(0).shuffle(paths)
    names = {path: FUNCTION.findall((root / path).read_text(errors="replace")) for path in paths[:count]}
    found = [(path, own.pop()) for _ in range(count) for path, own in names.items() if own]
    return found[:count]


def measure(trial: Trial, searches: int) -> None:
    functions = functions_of(trial.root, searches * HITS)
    for topic in range(searches):
        trial.remember(topic, functions[topic * HITS : (topic + 1) * HITS])
    trial.checking.search("What serves area0x?")
    for kind in ("hits not seen before", "hits seen before"):
        for topic in range(1, searches):
            trial.search(kind, topic)
    git(trial.root, "checkout", "-B", "renames")
    for topic in range(COMMITS):
        trial.rename(*functions[topic * HITS])
        trial.search("first after an uncommitted rename", topic)
        git(trial.root, "commit", "--all", "--message=Rename a function")
        trial.search("first after a commit", topic)
        time.sleep(1)  # what wasn't finished in time is, before the next search
        for _ in range(3):
            trial.search("hits seen before, one renamed", topic)
    for topic in range(COMMITS):
        for branch in ("start", "renames"):
            git(trial.root, "checkout", branch)
            trial.search("first after a switch of branch", topic)
            time.sleep(0.5)
    for topic in range(3):
        trial.search_in_new_process(topic)


def run(folder: Path, clone: Path | None, files: int, searches: int) -> dict[str, dict[str, float]]:
    root = folder / "repository"
    if not root.exists():
        if clone:
            git(folder, "clone", "--shared", str(clone), str(root))
        else:
            big_repository.make(root, files)
        git(root, "branch", "start")
    git(root, "checkout", "--force", "start")
    os.chdir(root)
    (folder / "cache").mkdir(exist_ok=True)
    repository = open_repository(root, folder / "cache" / "code")
    indexing = milliseconds(repository.working().paths_ending, "README.md")
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        home = furnished(temporary)
        (home / "cache").symlink_to(folder / "cache")
        trial = Trial(root, home)
        with trial.checking, trial.plain:
            measure(trial, searches)
    figures = {kind: spread(taken) for kind, taken in trial.added.items()}
    for kind, taken in trial.processor.items():
        figures[kind] |= {"processor p50": spread(taken)["p50"], "flags": trial.flagged[kind]}
        figures[kind]["untraced"] = trial.untraced[kind]
    size = sum(path.stat().st_size for path in (folder / "cache").rglob("*"))
    figures["index"] = {"seconds to open or build": round(indexing / 1000, 1), "megabytes": round(size / 1e6, 1)}
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clone", type=Path)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--searches", type=int, default=30)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    figures = run(given.folder.resolve(), given.clone and given.clone.resolve(), given.files, given.searches)
    for kind, values in figures.items():
        print(f"{kind}: {json.dumps(values)}")
    targets = {"hits": MAX_WARM_MILLISECONDS, "first after a ": MAX_FIRST_MILLISECONDS}
    missed = [
        kind
        for kind in figures
        for word, most in targets.items()
        if kind.startswith(word) and figures[kind]["p50"] > most
    ]
    missed += [f"{kind}, labels" for kind in figures if kind.startswith("first") and figures[kind]["flags"] < COMMITS]
    for kind in missed:
        print(f"Missed: {kind}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
