"""Finds where a name stands as code in a commit or in the working tree. Docs and comments don't count."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.assignments import assignments_to
from erstwhile.model.code.ownership import introduces, is_example, is_test
from erstwhile.model.code.shapes import is_distinctive
from erstwhile.model.code.syntax import (
    definition_of,
    ending_of,
    is_in_string,
    is_local,
    is_prose,
    line_at,
    line_of_quote,
    offsets_of,
    without_comments,
)
from erstwhile.model.code.tasks import INCLUDED_ENDINGS, TASK_FILES, TASK_FOLDERS, line_of_task
from erstwhile.model.code.versions import is_manifest, package_of
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.repository import GitRepository
from erstwhile.system.code.snapshots import Snapshot, is_plain_path

_MOST_HOLDERS = 400
_MOST_NAMESAKES = 40
_USUAL_MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "go.mod", "Cargo.toml", "Dockerfile")
_MOST_REMEMBERED = 100_000
_FLAG_CUE = re.compile(r"(?i:flag|\boption\(|\blong\b)|DEFINE_")
_without_comments = lru_cache(512)(without_comments)
_is_prose = lru_cache(8192)(is_prose)


@dataclass(frozen=True, slots=True)
class Place:
    """Where something stands. A file or a folder as a whole has no line."""

    path: str
    line: int = 0


class Code:
    """A snapshot's files, read as code. It notes the version of each file that an answer rested on."""

    def __init__(self, snapshot: Snapshot, root: Path) -> None:
        self.snapshot = snapshot
        self.versions: dict[str, str] = {}
        self._root = root

    def find(self, name: CodeName) -> Place | None:
        """Return where a name stands. An identifier with a path must be defined in that file."""
        if name.kind == "path":
            return next((Place(path) for path in self._noted(self.paths_named(name.text))), None)
        for path in self._files_for(name):
            line = self.line_in(path, name)
            if line is not None:
                return Place(path, line)
        return self._task_file(name)

    def line_in(self, path: str, name: CodeName) -> int | None:
        """Return the line at which a name stands in one file."""
        if name.kind == "path":
            return 0 if self.snapshot.has(path) else None
        if name.kind == "quote":
            return line_of_quote(name.text, self.text(path))
        code = self.code(path)
        if name.kind == "value":
            assignments = assignments_to(name.owner, code)
            return next((assignment.line for assignment in assignments if assignment.gives(name.text)), None)
        if is_task(name):
            return line_of_task(name.text, name.owner, code)
        offset = _offset_of(name, code)
        return None if offset is None else line_at(code, offset)

    def owns(self, name: CodeName, said: str) -> bool:
        """Whether a name that stands here is the repository's own: not a library's, or an example's in `said`."""
        if name.kind == "command" and name.text.startswith("--") and "_" in name.text:
            # Without its dashes, such a word is more often a setting's key.
            holders = islice(self.files_with(name.text.lstrip("-")), _MOST_NAMESAKES)
            return any(_declares_flag(name.text, self.code(path)) for path in holders)
        if name.kind != "identifier" or name.path:
            return True
        paths: Iterator[str] = islice(self.files_with(name.text), _MOST_NAMESAKES)
        if is_example(name.text, said):
            paths = (path for path in paths if not is_test(path))
        return any(introduces(path, self.code(path), name) for path in paths)

    def definitions_of(self, name: CodeName) -> Iterator[CodeName]:
        """Yield an identifier as placed in each file that defines it."""
        for path in islice(self.files_with(name.text), _MOST_NAMESAKES):
            placed = replace(name, path=path)
            if self.line_in(path, placed):
                yield placed

    def stands_outside_tests(self, name: CodeName) -> bool:
        return any(not is_test(path) and self.line_in(path, name) for path in self.files_with(name.text))

    def text(self, path: str) -> str:
        """Return a file's text, or nothing if it is absent, binary or too big."""
        self.versions[path] = self.snapshot.version(path)
        return self.snapshot.read(path) or ""

    def code(self, path: str) -> str:
        return "" if is_prose(path) else _without_comments(path, self.text(path))

    def is_unreadable(self, path: str) -> bool:
        return self.snapshot.has(path) and self.snapshot.read(path) is None

    def is_on_disk(self, path: str) -> bool:
        """Whether a path exists in the working tree, even as an ignored file, which is not opened."""
        return os.path.lexists(self._root / path)

    def only_value_of(self, owner: str) -> tuple[str, Place] | None:
        """Return the literal that a name has and its place, if it is assigned just once."""
        paths = self.files_with(owner)
        found = [(path, assignment) for path in paths for assignment in assignments_to(owner, self.code(path))]
        if len(found) != 1 or not found[0][1].literal:
            return None
        path, assignment = found[0]
        return assignment.literal, Place(path, assignment.line)

    def paths_named(self, named: str) -> list[str]:
        """Return the files and folders that a path in a text may mean, be it whole, partial or absolute."""
        named = posixpath.normpath(named.replace("\\", "/"))
        if re.match(r"/|~/|\w:/", named):
            return self._under_root(named)
        named = re.sub(r"^(\.\./)+", "", named)
        if not is_plain_path(named):
            return []
        if self.snapshot.has(named):
            return [named]
        return self.snapshot.paths_ending(named, limit=_MOST_NAMESAKES)

    def files_with(self, word: str) -> Iterator[str]:
        """Yield the files that hold a word and are not prose."""
        for count, path in enumerate(self.snapshot.holders(word, skips=_is_prose), 1):
            yield path
            if count == _MOST_HOLDERS:
                raise CannotTell("Too many files hold the word.")

    def _noted(self, paths: list[str]) -> Iterator[str]:
        for path in paths:
            self.versions[path] = self.snapshot.version(path)
            yield path

    def _under_root(self, absolute: str) -> list[str]:
        """Return what an absolute path is in this repository, which may have stood in another folder."""
        root = f"{self._root.as_posix()}/"
        parts = absolute.split("/")
        if absolute.startswith(root):
            endings = [absolute.removeprefix(root)]
        else:
            # A short ending, such as `.config/settings.json`, is as likely to be another folder's.
            starts = [at for at in range(2, len(parts)) if parts[at - 1] == self._root.name or len(parts) - at > 2]
            endings = ["/".join(parts[at:]) for at in starts]
        return [path for path in endings if is_plain_path(path) and self.snapshot.has(path)][:1]

    def _files_for(self, name: CodeName) -> Iterator[str]:
        """Yield the files in which a name may stand."""
        if name.path:
            yield from self.paths_named(name.path)
        elif name.kind == "quote":
            words = re.findall(r"\w{4,}", name.text)
            if words and re.search(r"[=({\[]", name.text):
                yield from self.files_with(max(words, key=len))
        elif name.kind == "value":
            if package_of(name.owner):
                yield from self._manifests_with(package_of(name.owner))
            elif " " not in name.owner:
                yield from self.files_with(name.owner.lstrip("-"))
        elif is_task(name):
            yield from self._task_files(name)
        elif name.kind == "command":
            if self._is_own_command(name):
                yield from self.files_with(name.text.lstrip("-"))
        else:
            yield from self.files_with(name.text)

    def _manifests_with(self, package: str) -> Iterator[str]:
        """Yield the usual manifests first, since a word such as `go` or `react` stands in too many files."""
        for file_name in _USUAL_MANIFESTS:
            yield from self.paths_named(file_name)
        yield from filter(is_manifest, self.snapshot.files_with(package, limit=_MOST_NAMESAKES))

    def _is_own_command(self, name: CodeName) -> bool:
        """Whether a subcommand or a flag may be of this repository's program."""
        program = name.owner
        return not program or program == self._root.name or bool(self.snapshot.paths_ending(program, limit=1))

    def _task_files(self, name: CodeName) -> Iterator[str]:
        for file_name in TASK_FILES[name.owner]:
            if self.snapshot.has(file_name):
                yield file_name
            yield from self.snapshot.paths_ending(file_name)
        endings = INCLUDED_ENDINGS.get(name.owner)
        if endings:
            yield from (path for path in self.files_with(name.text) if ending_of(path) in endings)

    def _task_file(self, name: CodeName) -> Place | None:
        """Return the script that is a task, for a runner that keeps each in a file."""
        folders = TASK_FOLDERS.get(name.owner, ()) if is_task(name) else ()
        task = name.text.replace(":", "/")
        paths = [f"{folder}/{task}{ending}" for folder in folders for ending in ("", ".sh")]
        standing = [path for path in paths if is_plain_path(path) and self.snapshot.has(path)]
        return next((Place(path) for path in self._noted(standing)), None)


class Commits:
    """A repository's commits, read as code. What is found at one is remembered, under the name's hash."""

    def __init__(self, repository: GitRepository) -> None:
        self._repository = repository
        self._places: dict[tuple[str, int], Place | None] = {}
        self.removals: dict[int, Commit] = {}  # by a name, and a commit at which it stood

    def at(self, commit: str) -> Code:
        return Code(self._repository.at(commit), self._repository.root)

    def find(self, commit: str, name: CodeName) -> Place | None:
        key = (commit, hash(name))
        with suppress(KeyError):
            return self._places[key]
        if len(self._places) > _MOST_REMEMBERED:
            self._places.clear()
            self.removals.clear()
        place = self._places[key] = self.at(commit).find(name)
        return place


def is_task(name: CodeName) -> bool:
    return name.kind == "command" and name.owner in TASK_FILES


def _offset_of(name: CodeName, code: str) -> int | None:
    if name.kind == "command":
        return _offset_of_argument(name.text, code)
    definition = definition_of(name.text, code) if name.kind == "identifier" else None
    if name.path:
        return None if definition is None or is_local(code, definition) else definition
    if definition is not None:
        return definition
    offsets = offsets_of(name.text, code)
    if name.kind == "identifier" and name.text.istitle() and not is_distinctive(name.text):
        return next((start for start in offsets if not is_in_string(code, start)), None)  # there it is only a word
    return next(iter(offsets), None)


def _declares_flag(flag: str, code: str) -> bool:
    bare = flag.lstrip("-")
    return any(flag in line or (bare in line and _FLAG_CUE.search(line)) for line in code.split("\n"))


def _offset_of_argument(word: str, code: str) -> int | None:
    """Return where a flag or a subcommand is spelled out, or declared in quotes without its dashes."""
    bare = re.escape(word.lstrip("-"))
    if word.startswith("-"):
        pattern = rf"""(?<![\w-]){re.escape(word)}(?![\w-])|["']{bare}["']"""
    else:
        pattern = rf"""["']{bare}(?:["']| [\[<A-Z])"""
    found = re.search(pattern, code)
    return found.start() if found else None
