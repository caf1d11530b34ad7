"""The half of an import that needs no store: it walks the paths, reads each file, and routes what it finds."""

import ntpath
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from erstwhile.files import readers
from erstwhile.files.export.jsonl import is_export
from erstwhile.files.importer.code import with_code_states
from erstwhile.files.importer.report import Report
from erstwhile.files.readers.chats import base, opencode_stores
from erstwhile.files.readers.file import File, UnknownFormat, UnknownTranscript, printable
from erstwhile.model.code.stamps import NO_STATE
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_key
from erstwhile.model.imports import ForeignMemory, Part, SourceText
from erstwhile.model.records import PERSONAL
from erstwhile.model.secrets import scrub
from erstwhile.model.traces import stage
from erstwhile.recall.projects import known, project_of
from erstwhile.recall.projects.routes import IGNORE, dashed_destinations, destination
from erstwhile.system.hooks_off import was_off
from erstwhile.system.settings import Settings

IGNORED = "ignored by a route"
_TURNED_OFF = "transcripts of sessions whose hooks were off"
_UNPLACED = "sessions of an unknown folder, which a route might cover"

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Found:
    """A document, or those turns of a conversation that go to one space and one project."""

    source_text: SourceText
    space: str
    project: str
    first_space: str  # where the conversation began


@dataclass(frozen=True, slots=True)
class _Place:
    space: str  # empty where no route applies
    project: str


class Routing:
    """Decides the space and the project of each file, and of each turn of a conversation."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._project_of = cache(partial(project_of, settings))

    def space(self, path: Path, directory: str = "", remote: str = "") -> str:
        """Return `destination` for a source from that file and, if it says so, that working directory."""
        if not self._settings.routes:
            return ""
        folder = directory or os.path.realpath(path if os.path.isdir(path) else path.parent)  # noqa: PTH112
        return destination(self._settings, path, directory, project=self._project_of(folder, remote))

    def first_space(self, file: Path, source_text: SourceText) -> str:
        """Return `destination` for where a source began. In doubt about its folder, it is kept out."""
        if not self._settings.routes:
            return ""
        spaces = self._possible_spaces(file, source_text)
        if IGNORE in spaces or (source_text.lacks_folder and not spaces):
            return IGNORE
        return next(iter(spaces), "")

    def why_ignored(self, file: Path, source_text: SourceText) -> str:
        """Return the reason to report for a source that is kept out."""
        is_unplaced = source_text.lacks_folder and not self._possible_spaces(file, source_text)
        return _UNPLACED if is_unplaced else IGNORED

    def wants(self, path: Path) -> bool:
        return self.space(path) != IGNORE

    def project(self, folder: str, roots: Collection[str]) -> str:
        """Return the project of a folder that was reached from one of `roots`."""
        return self._project_of(self._root(folder, roots))

    def divide(
        self, file: Path, source_text: SourceText, default: str, project: str = "", roots: Collection[str] = ()
    ) -> list[Found]:
        """Divide a source by space and project. What a route keeps out comes with the space IGNORE.

        `project` overrides the folders' own. `roots` are the folders that the import was asked for.
        """
        places = self._places(file, source_text, roots)
        start = places[source_text.directory]
        first = _Place(start.space or default, project or start.project)
        shares: dict[_Place, list[Part]] = {}
        for part in source_text.parts:
            place = _place_of_turn([places[folder] for folder in part.folders] or [start], start)
            shares.setdefault(_Place(place.space or default, project or place.project), []).append(part)
        if shares.keys() <= {first}:
            return [Found(source_text, first.space, first.project, first.space)]
        return [
            Found(_share(source_text, parts, place, first), place.space, place.project, first.space)
            for place, parts in shares.items()
        ]

    def refuse_store(self, file: Path) -> None:
        """Refuse a space's own file before anything opens it: closing it would drop this process's locks on it."""
        with suppress(OSError):  # reading it says what is wrong
            if Path(os.path.realpath(file)).parent.samefile(self._settings.spaces_folder):
                raise UnknownFormat(f"Can't import {printable(file)}: it is Erstwhile's own store. Import an export.")

    def projects_by_folder(self) -> dict[str, str]:
        """Return the known projects by the `name_key` of their folders' last names, where only one has that name."""
        projects: dict[str, set[str]] = {}
        for checkout in known.load(self._settings).checkouts:
            projects.setdefault(name_key(Path(checkout.root).name), set()).add(checkout.project)
        return {name: found.pop() for name, found in projects.items() if len(found) == 1}

    def ignores_project(self, project: object) -> bool:
        return isinstance(project, str) and destination(self._settings, project=project) == IGNORE

    def _possible_spaces(self, file: Path, source_text: SourceText) -> list[str]:
        """Return where the routes lead that may cover the folder in which a source began."""
        space = self.space(file, source_text.directory, source_text.remote)
        spaces = [space] if space else []
        if source_text.dashed_folder:
            return dashed_destinations(self._settings, source_text.dashed_folder) + spaces
        return spaces

    def _places(self, file: Path, source_text: SourceText, roots: Collection[str]) -> dict[str, _Place]:
        """Return the place of every folder that the source names."""
        start = source_text.directory
        project = self._first_project(file, source_text, roots)
        places = {start: _Place(self.first_space(file, source_text), project)}
        for folder in (folder for part in source_text.parts for folder in part.folders):
            if folder in places:
                continue
            root = self._root(folder, places)
            remote = source_text.remote if root == start else ""
            space = self.space(file, folder, remote)
            if root in places and places[root].space == space:
                places[folder] = places[root]
            else:
                places[folder] = _Place(space, self._project_of(folder, remote))
        return places

    def _first_project(self, file: Path, source_text: SourceText, roots: Collection[str]) -> str:
        """Return the project in which a source began."""
        if not source_text.directory:
            return PERSONAL
        real = Path(os.path.realpath(file))
        directory = Path(printable(source_text.directory))
        lies_there = directory.is_relative_to(printable(real.parent)) and source_text.origin.startswith("file:")
        if not lies_there:
            return self._project_of(source_text.directory, source_text.remote)
        if real.is_relative_to(os.path.realpath(self._settings.home / "dream")):  # it came through the drop folder
            return PERSONAL
        return self.project(str(real.parent), roots)

    def _root(self, folder: str, roots: Collection[str]) -> str:
        """Return the outermost of `roots` around the folder with no repository in between, or else the folder.

        Outside git, nothing else says that a subfolder is part of the same work.
        """
        root = current = folder
        while True:
            if current in roots and self._project_of(current) != PERSONAL:
                root = current
            parent = ntpath.dirname(current)  # takes either separator, as a transcript may come from Windows
            if parent == current or os.path.exists(Path(current, ".git")):  # noqa: PTH110 - Path's raises without access
                return root
            current = parent


def _place_of_turn(visited: list[_Place], start: _Place) -> _Place:
    """Return where a turn goes.

    A route binds a turn that worked in its folder at all. The project is where it was asked or answered.
    """
    routed = [place for place in visited if place.space]
    if any(place.space == IGNORE for place in routed):
        return _Place(IGNORE, start.project)
    if routed:
        visited = [place for place in routed if place.space == routed[-1].space]
    asked = visited[0]
    answered = visited[-1]
    return asked if answered.project == start.project else answered


def _share(source_text: SourceText, parts: list[Part], place: _Place, first: _Place) -> SourceText:
    """Return some of a conversation's turns as a source that tells nothing of the others."""
    origin = source_text.origin
    fields = dict(source_text.fields)
    if place.project != first.project:
        origin = f"{origin} {digest(place.project)}"
    if place != first:
        fields.pop("branch", None)
        parts = [replace(part, code=NO_STATE) for part in parts]
    if place.space != first.space:
        fields.pop("path", None)  # a transcript's path spells out the folder in which it began
    at = next((part.at for part in parts if part.at is not None), None)
    return replace(source_text, origin=origin, title=base.title("", parts), parts=parts, at=at, fields=fields)


class Finder:
    """Finds and reads the files of one import, and notes in its report what is left out."""

    def __init__(self, settings: Settings, report: Report, default: str, project: str = "") -> None:
        self.routing = Routing(settings)
        self._settings = settings
        self._report = report
        self._default = default
        self._project = project
        self._roots: set[str] = set()

    @staticmethod
    def named(paths: Sequence[Path]) -> Collection[Path]:
        """Return the paths as absolute ones, and refuse them all if any is missing."""
        missing = [scrub(str(path)).text for path in paths if not _exists(path)]
        if missing:
            raise Refused(f"No such file or folder: {', '.join(missing)}. Nothing was imported.")
        return dict.fromkeys(path.absolute() for path in paths)

    def files(self, named: Collection[Path]) -> Collection[Path]:
        """Return the files at and under these paths that no route keeps out.

        The transcript of a session whose hooks were off is among them only if it is named itself.
        """
        self._roots = {os.path.realpath(path) for path in named}
        with stage("find") as finding:
            found = dict.fromkeys(file for path in named for file in readers.files_under(path, self._wants))
            files = dict.fromkeys(file for file in found if file in named or not was_off(self._settings.home, file))
            self._report.skipped[_TURNED_OFF] += len(found) - len(files)
            finding.count(files=len(files))
        return files

    def read(self, file: Path) -> Iterator[Found | ForeignMemory]:
        """Yield what a file holds, routed. `Refused` is raised to give up the file."""
        self.routing.refuse_store(file)
        if is_export(file):
            raise Refused(f"{printable(file)} is an export of a whole space. Import it alone, with `--space NEW`.")
        is_empty = True
        for item in _timed(readers.read(file, self._wants, self._note_encoding)):
            if isinstance(item, Refused):
                self.refused(file, item)
                continue
            kept = [item] if isinstance(item, ForeignMemory) else self.routed(file, item)
            for found in kept:
                is_empty = False
                yield found
        if is_empty:
            self._report.skipped["files with nothing to keep"] += 1

    def refused(self, file: Path, error: Refused, *, named: bool = False) -> None:
        """Note a refused file in the report.

        A folder holds all sorts of files; only one that was asked for by name must be readable.
        """
        if isinstance(error, UnknownFormat) and not isinstance(error, UnknownTranscript) and not named:
            self._report.skipped["files of other formats"] += 1
        else:
            self._report.fail(printable(file), error, named=named)

    def _note_encoding(self, file: File) -> None:
        if file.read_as:
            self._report.encodings[file.name] = ", ".join(sorted(file.read_as))

    def _wants(self, path: Path) -> bool:
        wanted = self.routing.wants(path)
        if not wanted:
            self._report.skipped[IGNORED] += 1
        return wanted

    def routed(self, file: Path, source_text: SourceText) -> list[Found]:
        """Return the shares of a file's source that no route keeps out."""
        if not self._settings.steps:
            source_text = without_steps(source_text, self._report)
        shares = self.routing.divide(file, source_text, self._default, self._project, self._roots)
        kept = [share for share in shares if share.space != IGNORE]
        if not kept:
            self._report.skipped[self.routing.why_ignored(file, source_text)] += 1
            return []
        self._report.skipped.update(source_text.skipped)
        ignored = len(source_text.parts) - sum(len(share.source_text.parts) for share in kept)
        self._report.skipped[f"messages {IGNORED}"] += ignored
        self._report.gone_folders.update(share.project for share in kept if _is_named_for_a_gone_folder(share))
        return [
            replace(share, source_text=with_code_states(self._settings, share.source_text, share.project))
            for share in kept
            if share.source_text.parts
        ]


def _exists(path: Path) -> bool:
    return os.path.lexists(path) or opencode_stores.is_session(path)


def without_steps(source_text: SourceText, report: Report) -> SourceText:
    """Return a session with only its talk: prompts, even one that is a plan, typed rejections and closing answers."""
    if source_text.type != "conversation":
        return source_text
    parts = [part for part in source_text.parts if part.step in ("", "rejection") or part.origin == part.turn]
    report.skipped["steps"] += len(source_text.parts) - len(parts)
    return replace(source_text, parts=parts)


def _is_named_for_a_gone_folder(found: Found) -> bool:
    folders = {folder for part in found.source_text.parts for folder in part.folders}
    return found.project in folders and not os.path.isdir(found.project)  # noqa: PTH112 - Path's raises without access


def _timed(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, and trace the time that each took, since a reader works while it is iterated."""
    left = iter(items)
    while True:
        with stage("read") as reading:
            taken = list(islice(left, 1))
            reading.count(items=len(taken))
        if not taken:
            return
        yield from taken
