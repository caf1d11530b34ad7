"""What really happened to a repository's files, definitions and constants, read with git alone.

This is the ground truth of `benchmarks.code`, so it shares no code with the product. Its rules know Go, Python and
TypeScript, and leave out whatever they can't be sure of.
"""

import re
import subprocess
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal

SOURCES = (".go", ".py", ".ts", ".tsx", ".js")
WORD = re.compile(r"[A-Za-z_]\w*")

_DEFINITION = re.compile(
    r"^(?:func (?:\([^)\n]*\) )?|type |const |var "
    r"|[ \t]*(?:async )?def |[ \t]*class "
    r"|(?:export )?(?:default )?(?:async )?(?:function|class|interface|type|enum|const) "
    r"|(?=[A-Z][A-Z_]+ = ))([A-Za-z_]\w*)",
    re.MULTILINE,
)
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)_(?=\d)")
_CONSTANT = re.compile(
    r"^[ \t]*(?:export )?(?:const |var )?([A-Za-z_]\w*)(?:: \w+ =| *=|:) *"
    r"""(\d[\d_.]*|"[^"\n]{2,60}"|'[^'\n]{2,60}')(?: \* time\.\w+)?[,;]?[ \t]*(?:(?://|#).*)?$""",
    re.MULTILINE,
)
_COMMENT = re.compile(r'(?:^|\s)(?://|# ).*|^\s*/\*[\s\S]*?\*/|"""[\s\S]*?"""', re.MULTILINE)
_TEST = re.compile(r"(?:^|/)tests?/|_test\.go$|\.test\.")
_MERGED_BRANCH = re.compile(r"Merge pull request #\d+ from [^/]+/(\S+)")


@dataclass(frozen=True)
class Event:
    """What happened to a file or a name between some commit and HEAD."""

    kind: Literal["rename", "deletion", "value"]
    name: str
    is_file: bool = False
    old_value: str = ""
    at: int = 0  # seconds since the epoch, or 0 if unknown


@dataclass(frozen=True)
class Snapshot:
    """What one commit holds."""

    files: frozenset[str]
    definitions: frozenset[str]
    constants: dict[str, str]  # those that have one value outside the tests


def git(repository: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", str(repository), *arguments], capture_output=True, check=False)
    return done.stdout.decode(errors="replace")


def is_code_shaped(word: str) -> bool:
    """Return whether a word could not be taken for English, as `max_size` and `readTime` can't."""
    return re.search(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w_\w", word) is not None


class History:
    """One repository, up to its HEAD."""

    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self._reader = subprocess.Popen(
            ["git", "-C", str(repository), "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._dated = cache(self._list_commits)
        self._parsed = cache(self._parse)
        self.events_since = cache(self._find_events)
        self.main = self._dated("--first-parent", "HEAD")
        self._merges = {}
        for line in git(repository, "log", "--merges", "--format=%H %s").splitlines():
            merged = _MERGED_BRANCH.search(line)
            if merged:
                self._merges[merged[1]] = line.split()[0]
        self.head = self.snapshot("HEAD")
        self._words_today = set()
        for path, blob in self.tree("HEAD").items():
            if path.endswith(SOURCES):
                self._words_today.update(WORD.findall(_COMMENT.sub("", self.text(blob))))
        self._removals = self._removed_files() | self._removed_definitions()

    def _list_commits(self, *revisions: str) -> list[tuple[int, str]]:
        lines = git(self.repository, "log", "--format=%ct %H", *revisions).splitlines()
        return sorted((int(line.split()[0]), line.split()[1]) for line in lines)

    def commit_at(self, seconds: int, branch: str) -> str:
        """Return the last commit by then of a branch that was merged later, or else of the main line."""
        commits = self.main
        if branch in self._merges:
            merge = self._merges[branch]
            commits = self._dated("--first-parent", f"{merge}^2")
        earlier = bisect_right(commits, (seconds, "z"))
        return commits[earlier - 1][1] if earlier else ""

    def tree(self, commit: str) -> dict[str, str]:
        """Return each path's blob."""
        entries = [entry.split("\t", 1) for entry in git(self.repository, "ls-tree", "-rz", commit).split("\0")[:-1]]
        return {path: about.split()[2] for about, path in entries if " blob " in about}

    def text(self, blob: str) -> str:
        assert self._reader.stdin
        assert self._reader.stdout
        self._reader.stdin.write(f"{blob}\n".encode())
        self._reader.stdin.flush()
        size = int(self._reader.stdout.readline().split()[2])
        return self._reader.stdout.read(size + 1).decode(errors="replace")

    def _parse(self, blob: str) -> tuple[list[str], list[tuple[str, str]]]:
        text = self.text(blob)
        return _DEFINITION.findall(text), _CONSTANT.findall(text)

    def snapshot(self, commit: str) -> Snapshot:
        tree = self.tree(commit)
        definitions = set()
        values = defaultdict(set)
        for path, blob in tree.items():
            if not path.endswith(SOURCES):
                continue
            names, constants = self._parsed(blob)
            definitions.update(names)
            if not _TEST.search(path):
                for name, value in constants:
                    values[name].add(value.replace("'", '"'))
        single = {name: min(found) for name, found in values.items() if len(found) == 1}
        return Snapshot(frozenset(tree), frozenset(definitions), single)

    def _find_events(self, commit: str) -> dict[str, Event]:
        """Return what happened between a commit and HEAD, by each way of writing the thing's name."""
        then = self.snapshot(commit)
        events = {}
        for name in then.definitions - self.head.definitions - self._words_today:
            events[name] = self._removals.get(name, Event("deletion", name))
        for name, value in then.constants.items():
            if self.head.constants.get(name, value) != value and not name.islower():
                events[name] = Event("value", name, old_value=value)
        spellings = Counter(ending for path in then.files for ending in _endings(path))
        spellings_today = {ending for path in self.head.files for ending in _endings(path)}
        for path in then.files - self.head.files:
            for ending in _endings(path):
                if spellings[ending] == 1 and ending not in spellings_today and "." in ending:
                    events[ending] = self._removals.get(path, Event("deletion", path, is_file=True))
        return events

    def changed_values(self) -> list[tuple[Event, str, int]]:
        """Return each constant's last change on the main line, with the commit before it and that commit's time."""
        found: dict[str, tuple[Event, str, int]] = {}
        times = {commit: seconds for seconds, commit in self.main}
        for heading, patch in self._patches("%ct %H %P", "--first-parent"):
            at, commit, *parents = heading.split()
            lines = patch.splitlines()
            removed, added = (
                dict(_CONSTANT.findall("\n".join(line[1:] for line in lines if line.startswith(sign)))) for sign in "-+"
            )
            names = {name for name, value in removed.items() if added.get(name, value) != value}
            names = {name for name in names - found.keys() if is_code_shaped(name) or name.isupper()}
            if not names:
                continue
            before, after = self.snapshot(parents[0]).constants, self.snapshot(commit).constants
            for name in sorted(names & before.keys() & after.keys()):
                if _DIGIT_SEPARATOR.sub("", before[name]) != _DIGIT_SEPARATOR.sub("", after[name]):
                    event = Event("value", name, old_value=before[name], at=int(at))
                    found[name] = (event, parents[0], times[parents[0]])
        return list(found.values())

    def _patches(self, heading: str, *options: str) -> list[list[str]]:
        """Return each commit's heading, in git's format, and its patch of the sources."""
        sources = [f"*{ending}" for ending in SOURCES]
        log = git(self.repository, "log", "-pM", "-U0", f"--format=%x00{heading}", *options, "--", *sources)
        return [commit.split("\n", 1) for commit in log.split("\0")[1:]]

    def _removed_files(self) -> dict[str, Event]:
        """Return each path's last removal, which is a rename if git takes it for one."""
        removals: dict[str, Event] = {}
        at = 0
        for line in git(self.repository, "log", "-M", "--name-status", "--diff-filter=DR", "--format=%at").splitlines():
            if line.isdecimal():
                at = int(line)
            elif line:
                status, path, *_ = line.split("\t")
                kind = "deletion" if status == "D" else "rename"
                removals.setdefault(path, Event(kind, path, is_file=True, at=at))
        return removals

    def _removed_definitions(self) -> dict[str, Event]:
        """Return each definition's last removal. It is a rename if its hunk adds the same line with another name."""
        removals: dict[str, Event] = {}
        for at, patch in self._patches("%at"):
            for hunk in patch.split("\n@@"):
                lines = hunk.splitlines()
                added = set(_definitions_in(lines, "+").values())
                for name, rest in _definitions_in(lines, "-").items():
                    kind = "rename" if rest in added else "deletion"
                    removals.setdefault(name, Event(kind, name, at=int(at)))
        return removals


def _definitions_in(lines: list[str], sign: str) -> dict[str, str]:
    """Return the names that a hunk's added or removed lines define, each with the rest of its line."""
    matches = [_DEFINITION.match(line[1:]) for line in lines if line.startswith(sign)]
    return {match[1]: match.string.replace(match[1], "", 1) for match in matches if match}


def _endings(path: str) -> list[str]:
    """Return `a/b.go` and `b.go` for the first."""
    parts = PurePosixPath(path).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]
