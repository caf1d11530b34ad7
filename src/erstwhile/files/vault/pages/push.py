"""Writes the pages that the ledger, or the passing of time, has changed."""

import codecs
import errno
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from erstwhile.files.vault.disk import Moved, hash_of
from erstwhile.files.vault.pages import contents, header, parse, returns
from erstwhile.files.vault.pages.folder import INBOX, LAYOUT, Entry, Folder, is_generated_folder
from erstwhile.files.vault.pages.inbox import holds, waiting
from erstwhile.files.vault.pages.names import folded, free_name, slug, stem_of
from erstwhile.files.vault.pages.render import Listed, Rendered, Renderer
from erstwhile.model.errors import Refused
from erstwhile.model.records import Mark, Proposal, Record
from erstwhile.model.time.dates import day
from erstwhile.model.tombstones import ERASE, ERASED
from erstwhile.recall.state.vocabulary import MARK
from erstwhile.recall.view import View
from erstwhile.store.vault import Stamp

UNWRITTEN = Stamp(-1, 0, 0)  # of a page that has its name, but no file yet

_MOST_CHANGES = 2_000  # beyond these, rendering everything is the quicker way
_PAGES_AT_ONCE = 200  # so that no read transaction lasts long


class _Gain(NamedTuple):
    """The new claims of a page to which nothing else has happened, so that the rest needn't be rendered again."""

    claims: list[str]
    due: int  # of the page as it was


class Push:
    """One writing of the generated folder."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.run = folder.run
        self.entries = folder.entries
        self._proposed: dict[str, tuple[Proposal, Record]] = {}
        self._gains: dict[str, _Gain] = {}

    def everything_due(self) -> Iterator[str]:
        """Write what is due, and yield the paths written or removed.

        What is due is put on record first, so a crash loses nothing.
        """
        while True:
            yield from self._write_due()
            if self.run.is_stopping() or not self._was_erased_meanwhile():
                return

    def _was_erased_meanwhile(self) -> bool:
        """Return whether anything was erased since the pages were rendered.

        An erasure in another home can't take this home's lock, and may have come before any page was on record.
        """
        with self.run.space.view() as view:
            return bool(view.ledger.changes(after=self.folder.state.position, verb=ERASE, limit=1))

    def _write_due(self) -> Iterator[str]:
        folder = self.folder
        self._gains = {}
        if folder.state.layout != LAYOUT:
            folder.state.layout = LAYOUT
            folder.state.position = 0
        with self.run.space.view() as view:
            before = dict(self.entries)
            head = view.ledger.head()
            self._proposed = waiting(view)
            self._plan(view)
        due = deque(key for key, entry in self.entries.items() if entry.due <= view.now)
        is_behind = folder.state.position != view.position
        folder.state.position = view.position
        if self.entries.keys() - before.keys() or (self.entries and not folder.is_up_to_date):
            folder.mark()
        elif self.entries and (is_behind or self.entries != before):
            folder.commit()
        if due:
            self.run.files.sweep(folder.state.path)
        while due and not self.run.is_stopping():
            with self.run.space.view() as latest:
                pages = self._next_pages(latest.at(view.position), due)
            yield from self._write_all(pages, head.id if head else "")
            # A restored memory knows a page that has gone since, and must not take it for deleted by the owner.
            if pages.keys() - self.entries.keys():
                folder.mark()
            else:
                folder.commit()

    def _next_pages(self, view: View, due: deque[str]) -> dict[str, Rendered | None]:
        """Take a batch of pages from those that are due, and render it.

        A page may read a whole family of values, which their own pages need too. The batch then grows to that size,
        or every batch would read the family again.
        """
        pages: dict[str, Rendered | None] = {}
        records = view.known.rows.records
        most = _PAGES_AT_ONCE
        while due and len(pages) < most:
            read_before = len(records)
            key = due.popleft()
            pages[key] = self._rendered(view, key)
            most = max(most, len(records) - read_before)
        return pages

    def _plan(self, view: View) -> None:
        """Name the new and renamed pages, and make due every page that may have changed."""
        touched = self._touched(view)
        whole = contents.every_page(view) | self.entries.keys() if touched is None else set()
        whole |= {key for key, entry in self.entries.items() if entry.due <= view.now}
        # A deleted file stays away while its removal waits for the owner, so that it can be put back.
        undecided = {key for _, pages in returns.waiting_removals(view) for key in pages}
        whole |= {key for key, entry in self.entries.items() if entry.stamp == UNWRITTEN} - undecided
        whole |= self._proposed.keys() ^ {key for key, entry in self.entries.items() if holds(entry.path)}
        displaced = self._displaced(view)
        whole |= displaced
        keys = sorted(whole | {key for key, _ in touched or ()})
        renamed = [key for key in keys if self._place(view, key, is_displaced=key in displaced)]
        altered: dict[str, set[str]] = defaultdict(set)
        for key, id in (*(touched or ()), *contents.linking_to(view, renamed)):
            altered[key].add(id)
        for key in (altered.keys() & self.entries.keys()) - whole - set(renamed):
            claims = list(altered[key] - {key})
            if claims and not view.ledger.versions(Record, self.folder.state.position, id=claims):
                self._gains[key] = _Gain(claims, self.entries[key].due)
        for key in whole | altered.keys():
            self.folder.make_due(key)

    def _touched(self, view: View) -> set[tuple[str, str]] | None:
        """Return the pages that may have changed, each paired with a record on it, or None if any may have."""
        since = self.folder.state.position
        if since and 0 <= view.position - since <= _MOST_CHANGES:
            operations = [op for at in range(since, view.position) for op in view.ledger.operations(at + 1)]
            if not any(isinstance(op.row, Mark) and op.row.kind in (MARK, ERASED) for op in operations):
                return contents.touched(view.at(since), view, operations)
        return None

    def _displaced(self, view: View) -> set[str]:
        """Return the pages whose name the owner has since given to a note of their own."""
        if not +self.run.notes:
            return set()
        theirs = {folded(stem_of(path)) for path in view.tables.vault_files.all(generated=False)}
        return {key for key, entry in self.entries.items() if folded(stem_of(entry.path)) in theirs}

    @cached_property
    def _taken(self) -> set[str]:
        """The folded names in use anywhere in the vault, since a wikilink goes by the name alone."""
        files = self.run.files
        own = self.folder.state.path
        found = files.walk(
            enters=lambda path: path == own or not is_generated_folder(files.root / path), on_error=lambda *_: None
        )
        paths = [*(path for path, _ in found), *(entry.path for entry in self.entries.values())]
        decided = [
            entry.path for entry in self.entries.values() if holds(entry.path) and entry.key not in self._proposed
        ]
        leaving = {*decided, *map(self.folder.full, decided)}
        return {folded(stem_of(path)) for path in paths if path not in leaving}

    def _place(self, view: View, key: str, *, is_displaced: bool) -> bool:
        """Give a page its name, and return whether links to it must change."""
        entry = self.entries.get(key)
        if entry and entry.title == key and not is_displaced:  # a month, which is costly to look into
            return False
        if key not in self._proposed and not contents.has_page(view, key):
            return False
        record = self._proposed[key][1] if key in self._proposed else view.find(key)
        title = record.title if record else key
        if entry and ((entry.title == title and not is_displaced) or self.folder.full(entry.path) in self.run.problems):
            return False
        place, wanted = _wanted(record, key)
        if entry and not is_displaced:
            self._taken.discard(folded(stem_of(entry.path)))
        name = free_name(wanted, record.type if record else "claims", self._taken)
        self._taken.add(folded(name))
        if key in self._proposed:
            place = INBOX
        elif entry:
            place = entry.path.rpartition("/")[0]
        path = f"{place}/{name}.md".lstrip("/")
        try:
            if entry and entry.stamp != UNWRITTEN and path != entry.path:
                self.run.files.move(self.folder.full(entry.path), self.folder.full(path))
        except OSError as error:
            self.run.failed(self.folder.full(path), error)
            return False
        self.entries[key] = replace(entry, path=path, title=title) if entry else Entry(key, path, UNWRITTEN, "", title)
        return True

    def _rendered(self, view: View, key: str) -> Rendered | None:
        """Return a page as it should be, or None if it should go."""
        renderer = Renderer(view, partial(self.folder.name_of, view))
        if key in self._proposed:
            return renderer.proposed(*self._proposed[key])
        gain = self._gains.get(key)
        page = self._as_written(self.entries[key]) if gain else None
        if gain and page:
            listed = Listed.on(page, gain.due)
            return renderer.extended(key, listed, contents.in_order(view, view.records(id=gain.claims)))
        return renderer.page(key) if contents.has_page(view, key) else None

    def _as_written(self, entry: Entry) -> parse.Page | None:
        """Return a page from its file, if that is still as it was written."""
        with suppress(OSError):  # writing it will say why
            found = self.run.files.read(self.folder.full(entry.path))
            if found and found.hash == entry.hash:
                return parse.read(parse.decode(found.data))
        return None

    def _write_all(self, pages: dict[str, Rendered | None], change: str) -> Iterator[str]:
        for key, page in pages.items():
            path = self.folder.full(self.entries[key].path)
            try:
                if path not in self.run.problems and self._write(self.entries[key], page, change):
                    self.run.generated["written" if page else "removed"] += 1
                    yield path
            except Moved:
                continue  # the next sync takes the edit in
            except OSError as error:
                self.run.failed(path, error)
            except Refused as error:
                self.run.problems[path] = str(error)

    def _write(self, entry: Entry, page: Rendered | None, change: str) -> bool:
        """Write or remove one page's file, and return whether it changed."""
        files = self.run.files
        path = self.folder.full(entry.path)
        if page is None:
            files.remove(path, over=entry.hash)
            del self.entries[entry.key]
            return True
        found = files.read(path)
        if (found.hash if found else "") != entry.hash:
            raise Moved(errno.EAGAIN, "it changed meanwhile")
        old = found.data if found else b""
        earlier = parse.read(parse.decode(old))
        # A page that says the same as before stays as it is, where it is known which change that was.
        is_same = entry.position and old == _bytes(page, earlier.own("change"), old, earlier)
        if not is_same:
            data = _bytes(page, change, old, earlier)
            entry = replace(entry, stamp=files.write(path, data, over=entry.hash or None), hash=hash_of(data))
        self.entries[entry.key] = replace(entry, position=self.folder.state.position, due=page.due)
        return not is_same


def _wanted(record: Record | None, key: str) -> tuple[str, str]:
    """Return the subfolder and the name that a new page should have."""
    if record is None:
        return "Claims", f"Claims {key}"  # the month alone is what people call their own monthly notes
    if record.kind == "note" and record.type == "lesson":
        return "Lessons", f"{day(record.at)}-{slug(record.title) or 'lesson'}"
    return "Notes" if record.kind == "note" else "Entities", record.title


def _bytes(page: Rendered, change: str, old: bytes, earlier: parse.Page) -> bytes:
    """Return a page's bytes, with the old file's added properties, line endings and byte order mark."""
    properties = page.properties | ({"change": change} if "id" in page.properties else {})
    if "Date" in properties and earlier.key == properties.get("id"):
        properties["Date"] = header.settled_date(earlier, properties["Date"])
    text = header.merged(earlier, properties) + page.body
    if old.partition(b"\n")[0].endswith(b"\r"):
        text = text.replace("\n", "\r\n")
    if old.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8 + text.encode()
    return text.encode()
