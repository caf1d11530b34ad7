"""Writes the pages that the ledger, or the passing of time, has changed.

Proposed notes, which wait in `_inbox/` for the owner to move them out.
"""

import codecs
import errno
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from erstwhile.files.vault.disk import Moved, Run, hash_of
from erstwhile.files.vault.pages import parse, render, returns
from erstwhile.files.vault.pages.folder import (
    INBOX,
    LAYOUT,
    Entry,
    Folder,
    folded,
    free_name,
    is_generated_folder,
    slug,
    stem_of,
)
from erstwhile.files.vault.pages.render import Listed, Rendered, Renderer
from erstwhile.model.errors import Refused
from erstwhile.model.records import Mark, Proposal, Record
from erstwhile.model.time.dates import day
from erstwhile.model.tombstones import ERASE, ERASED
from erstwhile.recall.state.vocabulary import MARK
from erstwhile.recall.view import View
from erstwhile.store.vault import Stamp
from erstwhile.writing.proposals import decide

_DELETED = "Its file was deleted in the vault."


def note_of(proposal: Proposal) -> Record | None:
    """Only where that note is all that was asked for: moving a file must accept nothing unseen."""
    asked = [item for step in proposal.steps for item in step["arguments"].get("memories", [None, None])]
    created = [entry for entry in proposal.diff if (entry.get("op"), entry.get("kind")) == ("create", "note")]
    if len(asked) != 1 or len(created) != 1:
        return None
    values = {name: change["to"] for name, change in created[0]["changes"].items()}
    return Record(
        id=proposal.id,
        kind="note",
        **{name: values[name] for name in ("type", "title", "text", "project", "world") if name in values},
        fields={name.removeprefix("fields."): value for name, value in values.items() if name.startswith("fields.")},
        tags=tuple(values.get("tags", ())),
        aliases=tuple(values.get("aliases", ())),
        author=proposal.actor,
        at=proposal.at,
    )


def waiting(view: View) -> dict[str, tuple[Proposal, Record]]:
    proposals = view.tables.proposals.waiting(view.now)
    return {proposal.id: (proposal, note) for proposal in proposals if (note := note_of(proposal))}


def holds(path: str) -> bool:
    return path.startswith(f"{INBOX}/")


def reject(run: Run, id: str) -> None:
    decide.reject(run.space, run.author, id, _DELETED)
    run.generated["rejected"] += 1


def reopen(run: Run, id: str) -> None:
    """Put a proposal back in the queue, if it was rejected by deleting the file that has now returned."""
    with run.space.view() as view:
        proposal = view.tables.proposals.find(id)
    if proposal and (proposal.state, proposal.comment) == ("rejected", _DELETED):
        decide.reconsider(run.space, run.author, id)
        run.generated["restored"] += 1


def accept(run: Run, id: str) -> tuple[str, int]:
    """The note's id, and the position at which it was accepted, now or by a sync that was cut short."""
    with run.space.view() as view:
        proposal = view.tables.proposals.find(id)
    if proposal is None or note_of(proposal) is None:
        raise Refused("This memory knows no such proposal. To keep the text as your own, remove `proposal` from it.")
    if proposal.state != "accepted":
        decide.accept(run.space, run.author, id)
        run.generated["accepted"] += 1
    with run.space.view() as view:
        change = view.ledger.change(id=decide.proposal_named(view, id).change)
        rows = [operation.row for operation in view.ledger.operations(change.position)] if change else []
    note = next((row for row in rows if isinstance(row, Record) and row.kind == "note"), None)
    if change is None or note is None:
        raise Refused("The memory holds this note already. Delete the file.")
    return note.id, change.position


def fetch_strays(folder: Folder) -> None:
    """One that was moved in among the owner's notes goes to where accepted notes are kept."""
    run = folder.run
    gone = [e for e in folder.entries.values() if holds(e.path) and not run.files.stamp(folder.full(e.path))]
    if not gone:
        return
    everything = dict(
        run.files.walk(enters=lambda path: not is_generated_folder(run.files.root / path), on_error=run.failed)
    )
    for entry in gone:
        name = stem_of(entry.path)
        for path in [p for p, stamp in everything.items() if stem_of(p) == name or stamp == entry.stamp]:
            content = run.files.read(path)
            if content and parse.read(content.data.decode(errors="replace").replace("\r", "")).key == entry.key:
                run.files.move(path, folder.full(f"Notes/{stem_of(path)}.md"))
                break


UNWRITTEN = Stamp(-1, 0, 0)  # of a page that has its name, but no file yet

_MOST_CHANGES = 2_000  # beyond these, rendering everything is the quicker way
_PAGES_AT_ONCE = 200  # so that no read transaction lasts long


class _Gain(NamedTuple):
    """All that has happened to a page is that these claims are new, so the rest needn't be rendered again."""

    claims: list[str]
    due: int  # of the page as it was


class Push:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.run, self.entries = folder, folder.run, folder.entries
        self._proposed: dict[str, tuple[Proposal, Record]] = {}
        self._gains: dict[str, _Gain] = {}

    def everything_due(self) -> Iterator[str]:
        """Yields the paths that it wrote or removed. What is due is on record first, so a crash loses nothing."""
        while True:
            yield from self._write_due()
            if self.run.is_stopping() or not self._was_erased_meanwhile():
                return

    def _was_erased_meanwhile(self) -> bool:
        """An erasure in another home can't take this home's lock, and may have come before any page was on record."""
        with self.run.space.view() as view:
            return bool(view.ledger.changes(after=self.folder.state.position, verb=ERASE, limit=1))

    def _write_due(self) -> Iterator[str]:
        folder, self._gains = self.folder, {}
        if folder.state.layout != LAYOUT:
            folder.state.layout, folder.state.position = LAYOUT, 0
        with self.run.space.view() as view:
            before, head = dict(self.entries), view.ledger.head()
            self._proposed = waiting(view)
            self._plan(view)
        due = [key for key, entry in self.entries.items() if entry.due <= view.now]
        is_behind, folder.state.position = folder.state.position != view.position, view.position
        if self.entries.keys() - before.keys() or (self.entries and not folder.is_up_to_date):
            folder.mark()
        elif self.entries and (is_behind or self.entries != before):
            folder.commit()
        if due:
            self.run.files.sweep(folder.state.path)
        keys = iter(due)
        while not self.run.is_stopping() and (some := list(islice(keys, _PAGES_AT_ONCE))):
            with self.run.space.view() as latest:
                then = latest.at(view.position)
                pages = {key: self._rendered(then, key) for key in some}
            yield from self._write_all(pages, head.id if head else "")
            # A restored memory knows a page that has gone since, and must not take it for deleted by the owner.
            if pages.keys() - self.entries.keys():
                folder.mark()
            else:
                folder.commit()

    def _plan(self, view: View) -> None:
        touched = self._touched(view)
        whole = render.every_page(view) | self.entries.keys() if touched is None else set()
        whole |= {key for key, entry in self.entries.items() if entry.due <= view.now}
        # A deleted file stays away while its removal waits for the owner, so that it can be put back.
        undecided = {key for _, pages in returns.waiting_removals(view) for key in pages}
        whole |= {key for key, entry in self.entries.items() if entry.stamp == UNWRITTEN} - undecided
        whole |= self._proposed.keys() ^ {key for key, entry in self.entries.items() if holds(entry.path)}
        whole |= (displaced := self._displaced(view))
        keys = sorted(whole | {key for key, _ in touched or ()})
        renamed = [key for key in keys if self._place(view, key, is_displaced=key in displaced)]
        altered: dict[str, set[str]] = defaultdict(set)
        for key, id in (*(touched or ()), *render.linking_to(view, renamed)):
            altered[key].add(id)
        for key in (altered.keys() & self.entries.keys()) - whole - set(renamed):
            claims = list(altered[key] - {key})
            if claims and not view.ledger.versions(Record, self.folder.state.position, id=claims):
                self._gains[key] = _Gain(claims, self.entries[key].due)
        for key in whole | altered.keys():
            self.folder.make_due(key)

    def _touched(self, view: View) -> set[tuple[str, str]] | None:
        """None where any page may have changed."""
        since = self.folder.state.position
        if since and 0 <= view.position - since <= _MOST_CHANGES:
            operations = [op for at in range(since, view.position) for op in view.ledger.operations(at + 1)]
            if not any(isinstance(op.row, Mark) and op.row.kind in (MARK, ERASED) for op in operations):
                return render.touched(view.at(since), view, operations)
        return None

    def _displaced(self, view: View) -> set[str]:
        """Pages whose name the owner has since given to a note of their own."""
        if not +self.run.notes:
            return set()
        theirs = {folded(stem_of(path)) for path in view.tables.vault_files.all(generated=False)}
        return {key for key, entry in self.entries.items() if folded(stem_of(entry.path)) in theirs}

    @cached_property
    def _taken(self) -> set[str]:
        """A wikilink goes by the name alone, so it must be the only one in the vault."""
        files, own = self.run.files, self.folder.state.path
        found = files.walk(
            enters=lambda path: path == own or not is_generated_folder(files.root / path), on_error=lambda *_: None
        )
        paths = [*(path for path, _ in found), *(entry.path for entry in self.entries.values())]
        decided = [e.path for e in self.entries.values() if holds(e.path) and e.key not in self._proposed]
        leaving = {*decided, *map(self.folder.full, decided)}
        return {folded(stem_of(path)) for path in paths if path not in leaving}

    def _place(self, view: View, key: str, *, is_displaced: bool) -> bool:
        """Gives a page its name. True where links to it must change."""
        entry = self.entries.get(key)
        if entry and entry.title == key and not is_displaced:  # a month, which is costly to look into
            return False
        if key not in self._proposed and not render.has_page(view, key):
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
        place = INBOX if key in self._proposed else entry.path.rpartition("/")[0] if entry else place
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
        renderer = Renderer(view, partial(self.folder.name_of, view))
        if key in self._proposed:
            return renderer.proposed(*self._proposed[key])
        if (gain := self._gains.get(key)) and (page := self._as_written(self.entries[key])):
            return renderer.extended(
                key, Listed.on(page, gain.due), render.in_order(view, view.records(id=gain.claims))
            )
        return renderer.page(key) if render.has_page(view, key) else None

    def _as_written(self, entry: Entry) -> parse.Page | None:
        with suppress(OSError):  # writing it will say why
            if (found := self.run.files.read(self.folder.full(entry.path))) and found.hash == entry.hash:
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
        files, path = self.run.files, self.folder.full(entry.path)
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
    if record is None:
        return "Claims", f"Claims {key}"  # the month alone is what people call their own monthly notes
    if record.kind == "note" and record.type == "lesson":
        return "Lessons", f"{day(record.at)}-{slug(record.title) or 'lesson'}"
    return "Notes" if record.kind == "note" else "Entities", record.title


def _bytes(page: Rendered, change: str, old: bytes, earlier: parse.Page) -> bytes:
    properties = page.properties | ({"change": change} if "id" in page.properties else {})
    text = parse.merged(earlier, properties) + page.body
    text = text.replace("\n", "\r\n") if old.partition(b"\n")[0].endswith(b"\r") else text
    return codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode()
