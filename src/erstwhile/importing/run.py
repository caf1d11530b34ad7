"""One import: walks the paths, reads each file, and routes what it finds. All its changes share one batch."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TypeVar

from erstwhile import readers
from erstwhile.exporting.jsonl import is_export
from erstwhile.importing.bookmarks import Bookmark, Bookmarks
from erstwhile.importing.keeping import Cutter, Keeper
from erstwhile.importing.report import Report
from erstwhile.importing.routing import IGNORED, Routing
from erstwhile.importing.targets import Targets
from erstwhile.model.errors import Refused
from erstwhile.model.holdings import Entry, Holdings, Keep, LeftOut, Say
from erstwhile.model.identity import digest
from erstwhile.model.material import Material
from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply, filled
from erstwhile.model.secrets import scrub
from erstwhile.model.stages import stage
from erstwhile.readers.file import printable
from erstwhile.recall import traces
from erstwhile.recall.tracing import Call
from erstwhile.routes import IGNORE
from erstwhile.settings import Settings
from erstwhile.writing.commit import Intent, one_line, refuse_secrets

T = TypeVar("T")

# Takes the files done, their total, and the report so far.
Progress = Callable[[int, int, Report], None]


class Import:
    def __init__(
        self, settings: Settings, intent: Intent, project: str, cutter: Cutter | None = None, *, dry_run: bool = False
    ) -> None:
        refuse_secrets({"project": project, "actor": intent.author.actor})
        self._project, self._dry_run = project.strip(), dry_run
        self._default = next(iter(settings.grants))
        self._manner = digest(
            version("erstwhile"), self._default, self._project, str(intent.trusts), repr(settings.routes)
        )
        self._tracing = settings.traces
        self._routing = Routing(settings)
        self._targets = Targets(settings, dry_run=dry_run)
        self._bookmarks = Bookmarks(settings.home)
        self._report = Report()
        intent = replace(intent, author=replace(intent.author, authority="import"), batch=new_id())
        self._keeper = Keeper(intent, self._report, cutter, dry_run)

    def run(self, paths: Sequence[Path], progress: Progress = lambda *_: None) -> Reply:
        if missing := [scrub(str(path)).text for path in paths if not os.path.lexists(path)]:
            raise Refused(f"No such file or folder: {', '.join(missing)}. Nothing was imported.")
        named = dict.fromkeys(path.absolute() for path in paths)
        author = self._keeper.intent.author
        call = Call(self._tracing, author, "import", {"paths": [*map(printable, named)]})
        # A hook imports after every turn, which would crowd out the calls.
        call.is_traced &= not self._dry_run and author.channel != "hook"
        with self._targets:
            with call.running():
                reply = self._import(named, progress)
            call.reply = {name: value for name, value in reply.items() if name == "batch" or isinstance(value, int)}
            for name, pending in call.pending().items():
                if name in self._report.spaces:
                    traces.keep(self._targets.space(name), self._tracing, [pending])
        return reply

    def _import(self, named: Collection[Path], progress: Progress) -> Reply:
        with stage("find") as finding:
            files = dict.fromkeys(file for path in named for file in readers.files_under(path, self._wants))
            finding.count(files=len(files))
        key, report = digest(self._manner, *map(printable, named)), self._report
        with stage("take in") as taking:
            noted = self._resume(key)
            for done, file in enumerate(files):
                progress(done, len(files), report)
                for _ in self._file(file, named=file in named):
                    progress(done, len(files), report)
                    if len(report.spaces) > noted:
                        noted = len(report.spaces)
                        self._note(key, report.spaces, batch=self._keeper.intent.batch)
            if report.spaces:
                self._note(key, set())
            taking.count(sources=report.sources, passages=report.passages)
        batch = bool(report.spaces) and not self._dry_run and self._keeper.intent.batch
        return report.reply() | filled(batch=batch, dry_run=self._dry_run)

    def _resume(self, key: str) -> int:
        """Goes on in the batch of the same import, if that was interrupted, so that one undo takes back both."""
        if not self._dry_run and (begun := self._standing(key)):
            self._keeper.intent = replace(self._keeper.intent, batch=begun.batch)
            self._report.spaces.update(begun.heads)
        return len(self._report.spaces)

    def _standing(self, key: str) -> Bookmark | None:
        mark = self._bookmarks.get(key)
        stands = mark and mark.heads and all(self._targets.still_holds(*head) for head in mark.heads.items())
        return mark if stands else None

    def _note(self, key: str, spaces: set[str], items: int = 0, batch: str = "") -> None:
        if not self._dry_run:
            self._bookmarks.put(key, Bookmark({name: self._targets.head(name) for name in spaces}, items, batch))

    def _wants(self, path: Path) -> bool:
        wanted = self._routing.wants(path)
        self._report.skipped[IGNORED] += not wanted
        return wanted

    def _file(self, file: Path, *, named: bool) -> Iterator[None]:
        """Yields after each source, since one file may be most of the work."""
        report = self._report
        try:
            if (key := self._fingerprint(file)) and (mark := self._standing(key)):
                report.unchanged += mark.items
            else:
                yield from self._read(file, key)
            report.files += 1
        except Refused as error:
            self._refused(file, error, named=named)

    def _fingerprint(self, file: Path) -> str:
        """The change time moves even when a tool puts the modification time back."""
        try:
            status = file.stat()
        except OSError:
            return ""
        marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        return digest(self._manner, printable(file), str(marks)) if file.is_file() else ""

    def _read(self, file: Path, key: str) -> Iterator[None]:
        self._routing.refuse_store(file)
        if is_export(file):
            raise Refused(f"{printable(file)} is an export of a whole space. Import it alone, with `--space NEW`.")
        report, failures, items, spaces = self._report, self._report.failures, 0, set()
        for found in _timed(readers.read(file, self._wants)):
            if isinstance(found, Refused):
                self._refused(file, found)
                continue
            if isinstance(found, Holdings):
                spaces.add(self._holdings(file, found))
                key = ""  # its entries may be in other files too
            elif space := self._material(file, found):
                spaces.add(space)
                items += 1
            yield
        if not spaces:
            report.skipped["files with nothing to keep"] += 1
        elif key and report.failures == failures:
            self._note(key, spaces, items)

    def _refused(self, file: Path, error: Refused, *, named: bool = False) -> None:
        """A folder holds all sorts of files; only one that was asked for by name must be readable."""
        if isinstance(error, readers.UnknownFormat) and not named:
            self._report.skipped["files of other formats"] += 1
        else:
            self._report.fail(printable(file), error, named=named)

    def _material(self, file: Path, material: Material) -> str:
        """The space that it went to, if any."""
        name = self._routing.space(file, material.directory) or self._default
        self._report.skipped.update({IGNORED: 1} if name == IGNORE else material.skipped)
        if name == IGNORE or not material.parts:
            return ""
        project = self._project or self._routing.project(material.directory)
        try:
            self._keeper.material(self._targets.space(name), material, project)
        except Refused as error:
            self._report.fail(printable(file), f'Skipped "{material.title}" of {printable(file)}: {one_line(error)}.')
        return name

    def _holdings(self, file: Path, holdings: Holdings) -> str:
        name = self._routing.space(file) or self._default
        entries = (LeftOut(IGNORED) if self._is_ignored(entry) else entry for entry in holdings.entries)
        space = self._targets.space(name)
        self._keeper.holdings(space, replace(holdings, entries=entries), self._project, printable(file))
        return name

    def _is_ignored(self, entry: Entry) -> bool:
        project = entry.memory.get("project") if isinstance(entry, Say) else isinstance(entry, Keep) and entry.project
        return self._routing.ignores_project(project)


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
