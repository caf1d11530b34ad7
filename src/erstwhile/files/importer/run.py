"""One import: keeps what is found in each file that is new. All its changes share one batch."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from erstwhile.files.importer.bookmarks import Bookmark, Bookmarks, Filing
from erstwhile.files.importer.find import IGNORED, Finder, Found
from erstwhile.files.importer.report import ImportReply, Report
from erstwhile.files.importer.save import Cutter, ImportWriter
from erstwhile.files.readers.file import printable
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_key
from erstwhile.model.imports import Entry, ForeignMemory, Keep, LeftOut, Say, SourceText
from erstwhile.model.records import Passage, new_id
from erstwhile.model.traces import stage
from erstwhile.recall import traces
from erstwhile.recall.space import Space
from erstwhile.recall.traces import Call
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings
from erstwhile.writing.commit import ChangeContext, one_line, refuse_secrets
from erstwhile.writing.spaces import open_space

# After one of these, the same file may have something to add again.
_TAKING_BACK = ["undo", "revise", "erase"]

# Takes the files done, their total, and the report so far.
Progress = Callable[[int, int, Report], None]

# Raise it when the same file would be filed differently, so that bookmarked files are read again.
_FILING = "4"


class Targets(ExitStack):
    """The spaces that one import writes to, each opened once and closed at the end."""

    def __init__(self, settings: Settings, *, dry_run: bool) -> None:
        super().__init__()
        self._settings = settings
        self._dry_run = dry_run
        self._open: dict[str, Space] = {}
        self._taken_back_at: dict[str, int] = {}

    def space(self, name: str) -> Space:
        """Return an open space. A dry run plans against an empty stand-in for one that doesn't exist yet."""
        if name not in self._open:
            settings = self._settings
            if self._dry_run and not self.exists(name):
                home = Path(self.enter_context(tempfile.TemporaryDirectory()))
                settings = settings.model_copy(update={"home": home, "database_url": ""})
            self._open[name] = open_space(settings, name)
            self.callback(self._close, name)
        return self._open[name]

    def _close(self, name: str) -> None:
        self._open.pop(name).database.close()

    def head(self, name: str) -> str:
        """Return the id of a space's latest change, or "" if it has none."""
        with self.space(name).view() as view:
            change = view.ledger.head()
        return change.id if change else ""

    def still_holds(self, name: str, change_id: str) -> bool:
        """Return whether the space has that change, and has taken nothing back since."""
        if not (name in self._open or self.exists(name)):
            return False
        with self.space(name).view() as view:
            if name not in self._taken_back_at:
                positions = (change.position for change in view.ledger.changes(verb=_TAKING_BACK))
                self._taken_back_at[name] = max(positions, default=0)
            change = view.ledger.change(id=change_id)
            return change is not None and change.position >= self._taken_back_at[name]

    def exists(self, name: str) -> bool:
        return name in storage_of(self._settings).names()


class Import:
    """One run of `erstwhile import`."""

    def __init__(
        self,
        settings: Settings,
        context: ChangeContext,
        project: str,
        cutter: Cutter | None = None,
        *,
        dry_run: bool = False,
    ) -> None:
        refuse_secrets({"project": project, "actor": context.author.actor})
        self._project = project.strip()
        self._dry_run = dry_run
        self.default = next(iter(settings.grants))
        options = (self.default, self._project, str(context.trusts), repr(settings.routes), str(settings.steps))
        self._home = settings.home
        self._options_digest = digest(version("erstwhile"), _FILING, *options)
        self._tracing = settings.traces
        self._targets = Targets(settings, dry_run=dry_run)
        self._report = Report()
        self._finder = Finder(settings, self._report, self.default, self._project)
        context = replace(context, author=replace(context.author, authority="import"), batch=new_id())
        self._writer = ImportWriter(context, self._report, cutter, dry_run)

    def run(self, paths: Sequence[Path], progress: Progress = lambda *_: None) -> ImportReply:
        """Import the files at these paths, and return the report."""
        named = self._finder.named(paths)
        author = self._writer.context.author
        call = Call(self._tracing, author, "import", {"paths": [*map(printable, named)]})
        # A hook imports after every turn, which would crowd out the calls.
        call.is_traced &= not self._dry_run and author.channel != "hook"
        with self._targets:
            with call.running():
                reply = self._import(named, progress)
            call.reply = reply.figures().as_reply()
            for name, pending in call.pending().items():
                if name in self._report.spaces:
                    traces.keep(self._targets.space(name), self._tracing, [pending])
        return reply

    def still_holds(self, filing: Filing) -> bool:
        """Return whether what an earlier import stored is still there, and this one would file it the same way."""
        with self._targets:
            return filing.options == self._options_digest and self._holds(filing.heads)

    def store(self, file: Path, source_text: SourceText) -> tuple[ImportReply, Filing]:
        """Import a conversation that has been read from a file already. Return the report, and how it was filed."""
        with self._targets:
            shares = self._finder.routed(file, source_text) if self._finder.routing.wants(file) else []
            for found in shares:
                self._import_source(file, found)
            heads = {found.space: self._targets.head(found.space) for found in shares}
        reply = self._report.reply(batch=self._writer.context.batch, dry_run=self._dry_run)
        return reply, Filing(self._options_digest, heads)

    @cached_property
    def _bookmarks(self) -> Bookmarks:
        return Bookmarks(self._home)

    def _import(self, named: Collection[Path], progress: Progress) -> ImportReply:
        files = self._finder.files(named)
        key = digest(self._options_digest, *map(printable, named))
        report = self._report
        with stage("take in") as taking:
            noted = self._resume(key)
            for done, file in enumerate(files):
                progress(done, len(files), report)
                for _ in self._import_file(file, named=file in named):
                    progress(done, len(files), report)
                    if len(report.spaces) > noted:
                        noted = len(report.spaces)
                        self._put_bookmark(key, report.spaces, batch=self._writer.context.batch)
            if report.spaces:
                self._put_bookmark(key, set())
            taking.count(sources=report.sources, passages=report.passages)
        return report.reply(batch=self._writer.context.batch, dry_run=self._dry_run)

    def _resume(self, key: str) -> int:
        """Go on in the batch of the same import, if that was interrupted, so that one undo takes back both.

        Return how many spaces it has changed already.
        """
        begun = None if self._dry_run else self._valid_bookmark(key)
        if begun:
            self._writer.context = replace(self._writer.context, batch=begun.batch)
            self._report.spaces.update(begun.heads)
        return len(self._report.spaces)

    def _valid_bookmark(self, key: str) -> Bookmark | None:
        """Return a bookmark, unless one of its spaces has taken something back since."""
        mark = self._bookmarks.get(key)
        return mark if mark and self._holds(mark.heads) else None

    def _holds(self, heads: dict[str, str]) -> bool:
        return bool(heads) and all(self._targets.still_holds(*head) for head in heads.items())

    def _put_bookmark(self, key: str, spaces: set[str], items: int = 0, batch: str = "") -> None:
        if not self._dry_run:
            self._bookmarks.put(key, Bookmark({name: self._targets.head(name) for name in spaces}, items, batch))

    def _import_file(self, file: Path, *, named: bool) -> Iterator[None]:
        """Import one file unless it is bookmarked. Yield after each source, since one file may be most of the work."""
        report = self._report
        try:
            key = self._fingerprint(file)
            mark = self._valid_bookmark(key) if key else None
            if mark:
                report.unchanged += mark.items
            else:
                yield from self._read(file, key)
            report.files += 1
        except Refused as error:
            self._finder.refused(file, error, named=named)

    def _fingerprint(self, file: Path) -> str:
        """Return the key of a file's bookmark, or "" if it can have none.

        It includes the change time, which moves even when a tool puts the modification time back.
        """
        if file.name == ".git":  # a linked worktree's is a file that stays the same while commits are made
            return ""
        if os.path.lexists(f"{os.path.realpath(file)}-wal"):  # a database in use grows in its log
            return ""
        try:
            status = file.stat()
        except OSError:
            return ""
        marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        return digest(self._options_digest, printable(file), str(marks)) if file.is_file() else ""

    def _read(self, file: Path, key: str) -> Iterator[None]:
        report = self._report
        failures = report.failures
        items = 0
        spaces = set()
        for found in self._finder.read(file):
            if isinstance(found, ForeignMemory):
                spaces.add(self._import_foreign(file, found))
                key = ""  # its entries may be in other files too
            else:
                self._import_source(file, found)
                spaces.add(found.space)
                items += 1
            yield
        if spaces and key and report.failures == failures:
            self._put_bookmark(key, spaces, items)

    def _import_source(self, file: Path, found: Found) -> None:
        try:
            self._writer.write_source(
                self._targets.space(found.space), self._without_stored_turns(found), found.project
            )
        except Refused as error:
            path = printable(file)
            self._report.fail(path, f'Skipped "{found.source_text.title}" of {path}: {one_line(error)}.')

    def _without_stored_turns(self, found: Found) -> SourceText:
        """Leave out turns that are stored already in the space where their conversation began."""
        source_text = found.source_text
        if found.first_space == found.space or not self._targets.exists(found.first_space):
            return source_text
        with self._targets.space(found.first_space).view() as view:
            passages = view.ledger.rows(Passage, view.position, origin=[part.origin for part in source_text.parts])
        held = {passage.origin for passage in passages}
        return replace(source_text, parts=[part for part in source_text.parts if part.origin not in held])

    def _import_foreign(self, file: Path, foreign: ForeignMemory) -> str:
        """Import another system's memory, and return the name of the space that it went to."""
        name = self._finder.routing.space(file) or self.default
        projects = self._finder.routing.projects_by_folder() if foreign.names_folders else {}
        placed = (_in_known_project(entry, projects) for entry in foreign.entries)
        entries = (LeftOut(IGNORED) if self._is_ignored(entry) else entry for entry in placed)
        space = self._targets.space(name)
        self._writer.write_foreign(space, replace(foreign, entries=entries), self._project, printable(file))
        return name

    def _is_ignored(self, entry: Entry) -> bool:
        project: object = None
        if isinstance(entry, Say):
            project = entry.memory.get("project")
        elif isinstance(entry, Keep):
            project = entry.project
        return self._finder.routing.ignores_project(project)


def _in_known_project(entry: Entry, projects: dict[str, str]) -> Entry:
    """Return an entry with the project whose folder it names, if that is among `projects`."""
    match entry:
        case Keep(project=name) | Say(memory={"project": str(name)}) if name_key(name) in projects:
            project = projects[name_key(name)]
        case _:
            return entry
    if isinstance(entry, Keep):
        return replace(entry, project=project)
    return replace(entry, memory=entry.memory | {"project": project})
