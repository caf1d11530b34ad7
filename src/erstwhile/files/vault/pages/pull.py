"""Takes in what the owner did in the generated folder, as one change that also records the files as seen."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial

from erstwhile.files.vault import conflicts
from erstwhile.files.vault.disk import Content
from erstwhile.files.vault.pages import contents, inbox, parse, returns
from erstwhile.files.vault.pages.edits import Edit, act, new_note
from erstwhile.files.vault.pages.folder import Entry, Folder
from erstwhile.files.vault.pages.names import stem_of
from erstwhile.files.vault.pages.parse import MONTH, Page
from erstwhile.files.vault.pages.push import UNWRITTEN
from erstwhile.files.vault.pages.render import Renderer
from erstwhile.files.vault.run import MOST_REMOVALS
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, record_id
from erstwhile.model.time.periods import NEVER
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN, Stamp
from erstwhile.writing import plans, rules
from erstwhile.writing.commit import ChangeContext, commit, one_line, refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.propose import propose

_NOTES_SHOWN = 5  # of one page
_OUTCOMES = {"retract": "retracted", "archive": "archived"}


@dataclass(slots=True)
class Found:
    """A file in the generated folder that is new or has changed."""

    path: str
    content: Content
    page: Page
    key: str
    accepted_at: int = 0


@dataclass(frozen=True, slots=True)
class _Removal:
    key: str  # of the page
    id: str
    is_line: bool  # or else the whole file went


class Pull:
    """One reading of the generated folder."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.run = folder.run
        self.entries = folder.entries
        self._context = ChangeContext(self.run.author, returns.EDIT, self.run.project)
        self._is_up_to_date = folder.is_up_to_date
        self._knew_pages = bool(folder.entries)
        self._pages: list[Page] = []  # of every changed file, also those that are refused
        self._rejected: list[str] = []
        self._on_disk: dict[str, Stamp] = {}
        self._removals: list[_Removal] = []
        self._records_by_page: dict[str, list[str]] = defaultdict(list)  # those that each page has changed
        self._returned: list[Found] = []  # pages that had no file at the last sync

    def changed_files(self) -> list[Found]:
        """Walk the folder, and return the changed files that can be read. The others are reported."""
        folder = self.folder
        cut = len(folder.state.path) + 1
        problems = len(self.run.problems)
        walked = self.run.files.walk(folder.state.path, on_error=self.run.failed)
        self._on_disk = {path[cut:]: stamp for path, stamp in walked} if self.run.files.stamp(folder.state.path) else {}
        was_read_whole = len(self.run.problems) == problems
        was_emptied = not self._on_disk and len(self.entries) >= 2
        if was_emptied or not was_read_whole:
            self._is_up_to_date = False
        known = {entry.path: entry for entry in self.entries.values()}
        changed = [path for path, stamp in self._on_disk.items() if path not in known or known[path].stamp != stamp]
        found: list[Found] = []
        for path in sorted(changed, key=lambda path: (path not in known, len(path), path)):
            try:
                file = self._read(path, known.get(path))
                if file:
                    found.append(file)
            except OSError as error:
                self.run.failed(folder.full(path), error)
            except Refused as error:
                self.run.problems[folder.full(path)] = str(error)
        return found

    def _read(self, path: str, entry: Entry | None) -> Found | None:
        """Return a file if it has something to take in, and refuse one that is unfit to be applied."""
        content = self.run.files.read(self.folder.full(path))
        if not content:
            return None
        if entry and entry.hash == content.hash:
            self.entries[entry.key] = replace(entry, stamp=content.stamp)
            return None
        page = parse.read(content.data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
        self._pages.append(page)
        if conflicts.is_copy(path):
            raise Refused(conflicts.COPY)
        text = parse.decode(content.data)
        if conflicts.is_unfinished(text):
            raise Refused(conflicts.UNFINISHED)
        if conflicts.has_markers(text):
            raise Refused(conflicts.MARKERS)
        if page.key and not self._is_whole(page):
            raise Refused(parse.HALF_WRITTEN)
        is_known = entry is not None and entry.stamp != UNWRITTEN
        if is_known and not (page.key or page.body):
            raise Refused("It is empty, and was not applied. Delete the file if its record should go.")
        key = page.key or (entry.key if entry and is_known else "")
        return Found(path, content, page, key) if key or page.body else None

    def _is_whole(self, page: Page) -> bool:
        if page.has_its_end():
            return True
        with self.run.space.view() as view:
            if page.own("proposal"):  # 0.1.0 gave these no closing comment
                shown = _as_proposed(view, page.key)
                return shown is not None and (shown.title, shown.body) == (page.title, page.body)
            change = view.ledger.change(id=page.own("change"))
            return change is not None and page.has_its_end(_ids_on(view.at(change.position), page.key))

    def take_in(self) -> None:
        """Commit the owner's edits, new files and deletions."""
        before = dict(self.entries)
        inbox.fetch_strays(self.folder)
        changed = self.changed_files()
        if not self.run.adopt:
            changed = self._without_foreign(changed)
        found = [file for file in changed if self._passes_inbox(file)]
        missing = [
            entry for entry in self.entries.values() if entry.path not in self._on_disk and entry.stamp != UNWRITTEN
        ]
        if found or missing:
            commit(self.run.space, self._context, partial(self._plan, found, missing))
            for id in self._rejected:
                inbox.reject(self.run, id)
            self._set_aside_outdated()
        elif self.entries != before:
            self.folder.commit()

    def _set_aside_outdated(self) -> None:
        """Save the returned pages that have nothing left to show from being deleted, unless they hold erased text."""
        if not self._returned:
            return
        with self.run.space.view() as view:
            waiting = inbox.waiting(view)
            outdated = [
                file
                for file in self._returned
                if not (file.key in waiting or contents.has_page(view, file.key))
                and not any(map(view.is_erased, [file.key, *file.page.block_ids()]))
            ]
        for file in outdated:
            del self.entries[file.key]
        if outdated:
            place = self.folder.set_aside([file.path for file in outdated])
            self.run.warnings.append(
                f"Pages whose records were retracted, archived, merged or moved by other means went to {place}."
            )

    def _without_foreign(self, files: list[Found]) -> list[Found]:
        """Set aside the pages from a state that the ledger doesn't have, and return the others.

        Taken for the owner's edits, they would bring back what a restore undid, and as the owner's word.
        """
        with self.run.space.view() as view:
            foreign = {file.path: file.page for file in files if _is_foreign(view, file.page)}
        if foreign:
            place = self.folder.set_aside([*foreign])
            self.run.warnings.append(
                f"Pages from a state that this memory doesn't have, as after a restore, were moved to {place}. "
                "To get their records back, move them back and run `erstwhile sync --adopt`."
            )
            self._is_up_to_date = False
            self._on_disk = {path: stamp for path, stamp in self._on_disk.items() if path not in foreign}
            moved = {id(page) for page in foreign.values()}
            self._pages = [page for page in self._pages if id(page) not in moved]
        return [file for file in files if file.path not in foreign]

    def _passes_inbox(self, file: Found) -> bool:
        """Reopen or accept the proposal whose file this is, if any. Return False if that is refused."""
        try:
            if file.page.own("proposal"):
                inbox.reopen(self.run, file.key)
            if not inbox.holds(file.path) and file.page.own("proposal"):
                proposal = file.key
                file.key, file.accepted_at = inbox.accept(self.run, proposal)
                if proposal in self.entries and self.entries[proposal].path not in self._on_disk:
                    del self.entries[proposal]
        except Refused as error:
            self._refused(file, error)
            return False
        return True

    def _refused(self, file: Found, error: Refused) -> None:
        self.run.problems[self.folder.full(file.path)] = f"It was not applied, and is left as it is. {one_line(error)}."

    def _plan(self, found: list[Found], missing: list[Entry], draft: Draft) -> None:
        keys = {entry.path: key for key, entry in self.entries.items()}
        for file in found:
            try:
                with draft.attempt() as attempt:
                    entry, removed = self._take(draft, file)
                    refuse_all(rules.broken_by(draft.view, attempt.operations))
                    changed = {record_id(operation.row) for operation in attempt.operations}
                    self.run.generated[self._outcome(file)] += bool(changed or removed)
            except Refused as error:
                self._refused(file, error)
                continue
            if keys.get(entry.path, entry.key) != entry.key and self.entries[keys[entry.path]].path == entry.path:
                del self.entries[keys[entry.path]]  # that page has been written over, and gets a new file
                self.folder.state.position = 0
            known = self.entries.get(entry.key)
            if file.key and (known is None or known.stamp == UNWRITTEN):
                self._returned.append(file)
            self.entries[entry.key] = entry
            self._removals += [_Removal(entry.key, id, is_line=True) for id in removed]
            self._records_by_page[entry.key] += changed
        for entry in missing:
            if self.entries.get(entry.key) == entry:
                self._deleted(draft.view, entry)
        self._withdraw_proposals(draft.view, found)
        self._remove(draft)
        if draft.operations:
            returns.save_pages(draft.view, draft.change_id, self._records_by_page)
        self.folder.save(draft.view.tables.vault_files)

    def _outcome(self, file: Found) -> str:
        if not file.key:
            return "added"
        return "edited" if file.key in self.entries or file.accepted_at else "restored"

    def _withdraw_proposals(self, view: View, found: list[Found]) -> None:
        """Let a proposal to remove records lapse, once one of them is back in its file."""
        for proposal, pages in returns.waiting_removals(view):
            for file in found:
                if {file.key, *file.page.block_ids()}.intersection(pages.get(file.key, ())):
                    view.tables.proposals.update(replace(proposal, expires=view.now))

    @cached_property
    def _ids_by_name(self) -> dict[str, str]:
        return {stem_of(entry.path): key for key, entry in self.entries.items() if not inbox.holds(entry.path)}

    def _take(self, draft: Draft, file: Found) -> tuple[Entry, list[str]]:
        """Plan one file, and return its new entry with the ids that were removed from it."""
        view = draft.view
        key = file.key
        known = self.entries.get(key)
        entry = Entry(key, file.path, file.content.stamp, file.content.hash, known.title if known else "")
        if known and known.path != file.path and known.path in self._on_disk:
            raise Refused(f"It is a copy of {known.path}. Delete it, or remove its `id` to make it a new note.")
        if inbox.holds(file.path):
            self._check_proposed(view, file)
            return entry, []
        if not key:
            id = new_note(draft, stem_of(file.path), file.page)
            if id in self.entries and self.entries[id].path in self._on_disk:
                raise Refused(f"It says the same as {self.entries[id].path}. Delete one of the two.")
            return replace(entry, key=id, title=view.record(id).title), []
        if view.is_erased(key):
            return entry, []
        base, is_exact = self._base(draft.before, file)
        earlier = returns.EarlierEdits(draft, key, base.position)
        record = view.find(key)
        if record:
            earlier.bring_back(record)
            if view.record(key).status in ("retracted", "archived") and not (known and known.hash):
                return entry, []  # it went by other means, and stays away
        renderer = Renderer(base, partial(self.folder.name_of, base))
        edit = Edit(draft, key, file.page, renderer, self._ids_by_name, stem_of(file.path), earlier)
        title = record.title if record else key
        self._plan_edit(edit, file)
        is_named_anew = record and base.record(key).title not in (title, view.record(key).title)
        if is_named_anew and known and known.path != file.path:
            entry = replace(entry, title=base.record(key).title)  # an old name has come back, and gives way again
        elif record and self._is_up_to_date:
            self._moved(draft, view.record(key), known, file)
        record = view.find(key)
        now = record.title if record else key
        if not known or now != title:
            entry = replace(entry, title=now)
        return entry, edit.removed if is_exact else []

    def _plan_edit(self, edit: Edit, file: Found) -> None:
        if self._knew_pages and _is_foreign(edit.view, file.page):
            edit.add_new_lines()
        else:
            edit.plan()
        self.run.warnings += edit.notes[:_NOTES_SHOWN]
        if edit.has_both:
            self.run.warnings.append(f"{file.path} was changed on both sides, and now holds both versions.")

    def _base(self, view: View, file: Found) -> tuple[View, bool]:
        """Return the view that a file was rendered from, and whether that is certain.

        Where it can't be told which version the owner saw, a missing line is no removal.
        """
        if file.accepted_at:
            return view.at(file.accepted_at), True
        record = view.find(file.key)
        if not MONTH.fullmatch(file.key) and (record is None or record.kind not in ("note", "entity")):
            raise Refused("This memory doesn't know its id. Run `erstwhile sync --adopt`, or remove the `id`.")
        if record and record.origin.startswith(VAULT_ORIGIN):
            raise Refused("Its id is that of one of your own notes. Remove the `id`.")
        change = view.ledger.change(id=file.page.own("change"))
        base = view.at(change.position, change.at) if change else None
        if base and (record is None or base.find(file.key)):
            return base, True
        known = self.entries.get(file.key)
        return view.at(known.position if known and known.position else view.position), False

    def _moved(self, draft: Draft, record: Record, known: Entry | None, file: Found) -> None:
        """Give a record the new name of its file."""
        name = stem_of(file.path)
        is_renamed = known and stem_of(known.path) != name and known.title == record.title
        if is_renamed and record.status == "active" and record.type != "lesson":
            act(draft, record, "amend", title=name)

    def _check_proposed(self, view: View, file: Found) -> None:
        """Refuse a file in the inbox, unless it is a proposed note just as it was written."""
        shown = _as_proposed(view, file.key)
        if shown is None:
            raise Refused("Only proposed notes belong in `_inbox`, and this is none. Move it out, or delete it.")
        if (shown.title, shown.body) != (file.page.title, file.page.body):
            raise Refused("It is only proposed. Move it out of `_inbox` to accept it with your edit.")

    def _deleted(self, view: View, entry: Entry) -> None:
        """Note what a missing file means: a rejection, removals, or only that it must be written again."""
        if any(page.key == entry.key for page in self._pages):
            self.run.problems[self.folder.full(entry.path)] = "It has moved to a file that could not be applied."
            return
        self.entries[entry.key] = replace(entry, stamp=UNWRITTEN, hash="", due=0)
        if not self._is_up_to_date:
            self.run.warnings.append("The generated folder was missing or older, so its files were written again.")
        elif inbox.holds(entry.path):
            proposal = view.tables.proposals.find(entry.key)
            if proposal and proposal.is_waiting(view.now):
                self._rejected.append(entry.key)
        else:
            then = view.at(entry.position or view.position)
            seen = contents.claims_on(then, entry.key) if MONTH.fullmatch(entry.key) else [then.find(entry.key)]
            for old in filter(None, seen):
                now = view.find(old.id)
                if now and now.wording == old.wording:
                    self._removals.append(_Removal(entry.key, old.id, is_line=False))

    def _remove(self, draft: Draft) -> None:
        """Apply the removals, or propose them if they are many. A line in another changed file has only moved."""
        view = draft.view
        revisions = {}
        moved = {id for page in self._pages for id in page.block_ids() - _ids_on(draft.before, page.key)}
        applied = []
        for removal in self._removals:
            record = view.find(removal.id)
            if record and record.id in moved:
                links = view.links_from(record.id) if removal.is_line else []
                draft.remove(*(link for link in links if (link.kind, link.target) == ("about", removal.key)))
            elif record and record.status == "active":
                action = "retract" if removal.is_line and record.kind == "claim" else "archive"
                revisions[record.id] = {"id": record.id, "action": action}
                applied.append(removal)
            self._records_by_page[removal.key].append(removal.id)
        asked = list(revisions.values())
        steps = plans.revising(asked)
        try:
            with draft.attempt():
                if len(asked) <= MOST_REMOVALS:
                    plans.run(draft, steps)
                    self.run.generated.update(_OUTCOMES[revision["action"]] for revision in asked)
                else:
                    proposal = propose(draft, replace(self._context, reason="Removed in the vault"), steps)
                    if proposal:
                        self._await(view, proposal.id, applied)
        except Refused as error:
            self.run.warnings.append(f"{len(asked)} removals were not applied. {one_line(error)}.")

    def _await(self, view: View, proposal: str, removals: list[_Removal]) -> None:
        """Record what a proposal would remove from each page, and leave the deleted files away meanwhile."""
        pages = defaultdict(list)
        for removal in removals:
            pages[removal.key].append(removal.id)
            if not removal.is_line:
                self.entries[removal.key] = replace(self.entries[removal.key], due=NEVER)
        returns.save_pages(view, proposal, pages)
        self.run.proposals.append(proposal)


def _as_proposed(view: View, id: str) -> Page | None:
    """Return the page of a proposed note, or None where the id is not one's."""
    proposal = view.tables.proposals.find(id) if id else None
    note = inbox.note_of(proposal) if proposal else None
    return Renderer(view, lambda _: "").proposed(proposal, note).page() if proposal and note else None


def _is_foreign(view: View, page: Page) -> bool:
    """Return whether a page is from a change that the ledger lacks, so that edits to it can't be told."""
    change = page.own("change")
    return bool(page.key and change) and view.ledger.change(id=change) is None


def _ids_on(view: View, key: str) -> set[str]:
    return {claim.id for claim in contents.claims_on(view, key)} if contents.has_page(view, key) else set()
