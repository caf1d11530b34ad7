"""The half of an import that needs no store: it walks the paths, reads each file, and routes what it finds."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from erstwhile import readers
from erstwhile.exporting.jsonl import is_export
from erstwhile.importing.report import Report
from erstwhile.importing.routing import IGNORED, Found, Routing
from erstwhile.model.errors import Refused
from erstwhile.model.holdings import Holdings
from erstwhile.model.material import Material
from erstwhile.model.secrets import scrub
from erstwhile.model.stages import stage
from erstwhile.readers.file import printable
from erstwhile.routes import IGNORE
from erstwhile.settings import Settings

T = TypeVar("T")


class Finder:
    def __init__(self, settings: Settings, report: Report, default: str, project: str = "") -> None:
        self.routing = Routing(settings)
        self._report, self._default, self._project = report, default, project
        self._roots: set[str] = set()

    @staticmethod
    def named(paths: Sequence[Path]) -> Collection[Path]:
        if missing := [scrub(str(path)).text for path in paths if not os.path.lexists(path)]:
            raise Refused(f"No such file or folder: {', '.join(missing)}. Nothing was imported.")
        return dict.fromkeys(path.absolute() for path in paths)

    def files(self, named: Collection[Path]) -> Collection[Path]:
        self._roots = {os.path.realpath(path) for path in named}
        with stage("find") as finding:
            files = dict.fromkeys(file for path in named for file in readers.files_under(path, self._wants))
            finding.count(files=len(files))
        return files

    def read(self, file: Path) -> Iterator[Found | Holdings]:
        """What is left out is noted in the report. It raises `Refused` to give up the file."""
        self.routing.refuse_store(file)
        if is_export(file):
            raise Refused(f"{printable(file)} is an export of a whole space. Import it alone, with `--space NEW`.")
        is_empty = True
        for item in _timed(readers.read(file, self._wants)):
            if isinstance(item, Refused):
                self.refused(file, item)
                continue
            kept = [item] if isinstance(item, Holdings) else self._routed(file, item)
            for found in kept:
                is_empty = False
                yield found
        self._report.skipped["files with nothing to keep"] += is_empty

    def refused(self, file: Path, error: Refused, *, named: bool = False) -> None:
        """A folder holds all sorts of files; only one that was asked for by name must be readable."""
        if isinstance(error, readers.UnknownFormat) and not named:
            self._report.skipped["files of other formats"] += 1
        else:
            self._report.fail(printable(file), error, named=named)

    def _wants(self, path: Path) -> bool:
        wanted = self.routing.wants(path)
        self._report.skipped[IGNORED] += not wanted
        return wanted

    def _routed(self, file: Path, material: Material) -> list[Found]:
        shares = self.routing.divide(file, material, self._default, self._project, self._roots)
        kept = [share for share in shares if share.space != IGNORE]
        if not kept:
            self._report.skipped[IGNORED] += 1
            return []
        self._report.skipped.update(material.skipped)
        ignored = len(material.parts) - sum(len(share.material.parts) for share in kept)
        self._report.skipped[f"messages {IGNORED}"] += ignored
        self._report.gone_folders.update(share.project for share in kept if _is_named_for_a_gone_folder(share))
        return [share for share in kept if share.material.parts]


def _is_named_for_a_gone_folder(found: Found) -> bool:
    folders = {folder for part in found.material.parts for folder in part.folders}
    return found.project in folders and not os.path.isdir(found.project)  # noqa: PTH112 - Path's raises without access


def _timed(items: Iterable[T]) -> Iterator[T]:
    """A reader works while it is iterated."""
    left = iter(items)
    while True:
        with stage("read") as reading:
            taken = list(islice(left, 1))
            reading.count(items=len(taken))
        if not taken:
            return
        yield from taken
