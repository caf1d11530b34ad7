"""Takes back what was done through a page, once the file is put back as it was. What came by other means stays."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

from erstwhile.files.vault.pages.escaping import lines_of
from erstwhile.files.vault.pages.merge import merge
from erstwhile.files.vault.run import CHANNEL, removal_in_vault
from erstwhile.model.records import Change, Operation, Passage, Proposal, Record, record_id
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import cut_note, repeated_records
from erstwhile.writing.remember import remember_implied

EDIT = "edit"  # the verb of a change that pages asked for

_TRIPLE = ("subject", "relation", "object", "value")
_TRUST = ("authority", "untrusted")


def save_pages(view: View, id: str, records_by_page: dict[str, list[str]]) -> None:
    """Record which page asked for what in a change or a proposal. One claim can stand on several pages."""
    view.tables.vault_files.set_state(f"pages of {id}", json.dumps(records_by_page))


def pages_of(view: View, id: str) -> dict[str, list[str]]:
    """Return what `save_pages` recorded, or nothing where that is not known."""
    return dict(json.loads(view.tables.vault_files.state(f"pages of {id}") or "{}"))


def waiting_removals(view: View) -> list[tuple[Proposal, dict[str, list[str]]]]:
    """Return the proposals that removals in the vault made, each with its records by page."""
    waiting = view.tables.proposals.waiting(view.now)
    return [(proposal, pages_of(view, proposal.id)) for proposal in waiting if proposal.channel == CHANNEL]


class EarlierEdits:
    """What was done through one page since the version that its file was rendered from."""

    def __init__(self, draft: Draft, key: str, since: int) -> None:
        self._draft = draft
        self._key = key
        self._since = since

    def _came_from_page(self, pages: dict[str, list[str]], id: str) -> bool:
        return not pages or id in pages.get(self._key, ())

    @cached_property
    def _changes(self) -> list[Change]:
        return self._draft.before.ledger.changes(after=self._since, channel=CHANNEL, verb=EDIT)

    @cached_property
    def has_erased_record(self) -> bool:
        """Whether the edits concerned a record that was erased since, so that the file may still hold its text."""
        view = self._draft.before
        return any(
            view.is_erased(id) for change in self._changes for id in pages_of(view, change.id).get(self._key, ())
        )

    @cached_property
    def _operations(self) -> dict[str, list[Operation]]:
        """The operations of the page's edits, by record and newest first."""
        view = self._draft.before
        found = defaultdict(list)
        for change in self._changes:
            pages = pages_of(view, change.id)
            for operation in view.ledger.operations(change.position):
                id = record_id(operation.row)
                if self._came_from_page(pages, id):
                    found[id].append(operation)
        return dict(found)

    def added_claims(self) -> list[Record]:
        """Return the claims that were added to the page, as they are now."""
        operations = [operation for of_record in self._operations.values() for operation in of_record]
        ids = [op.row.id for op in operations if op.before is None and isinstance(op.row, Record)]
        return [record for record in self._draft.view.records(id=ids) if record.kind == "claim"]

    def bring_back(self, record: Record, *, from_any_page: bool = False) -> None:
        """Make a record active again, if it went with this page or with its line."""
        view = self._draft.view
        removal = removal_in_vault(view, record)
        if removal is None:
            return
        if not (from_any_page or self._came_from_page(pages_of(view, removal.id), record.id)):
            return
        # Where the same has been stored again since, that record has taken its place, whatever became of it.
        others = [
            duplicate
            for duplicate in repeated_records(view, record)
            if record.kind != "entity" and duplicate.status != "merged"
        ]
        if not any(duplicate.status == "active" or duplicate.since > removal.position for duplicate in others):
            self._draft.amend(record, replace(record, status="active"))

    def take_back(self, id: str, *, keep: Container[str] = ()) -> None:
        """Undo the page's edits of a record, apart from those of the attributes in `keep`."""
        view = self._draft.view
        record = view.find(id)
        operations = self._operations.get(id, [])
        if not operations or record is None or record.status in ("retracted", "archived"):
            return
        restored = record
        for operation in operations:
            if isinstance(operation.before, Record) and isinstance(operation.after, Record):
                restored = _reverted(restored, operation.before, operation.after, keep)
        if restored.kind == "claim" and restored.wording != view.at(self._since).record(id).wording:
            return  # someone else has reworded it
        if restored.kind != "entity" and any(
            duplicate.status == "active" for duplicate in repeated_records(view, restored)
        ):
            return  # another record says this now
        self._revert_rows(op for op in operations if not isinstance(op.row, Record | Passage))
        restored = self._draft.amend(record, restored)
        cut_note(self._draft, record, restored)
        remember_implied(self._draft, restored, record)

    def _revert_rows(self, operations: Iterable[Operation]) -> None:
        """Invert operations on assertions and links, where nothing else has changed the row since."""
        view = self._draft.view
        for operation in operations:
            rows = view.ledger.rows(type(operation.row), view.position, id=operation.row.id)
            now = rows[0] if rows else None
            if now == operation.after:
                self._draft.apply([Operation(now, operation.before)])


def _reverted(now: Record, before: Record, after: Record, keep: Container[str]) -> Record:
    """Return the record without one edit. An attribute that has changed again since keeps its later value."""
    names = [field.name for field in fields(Record) if field.compare and field.name not in keep]
    if after.status != "merged":
        names.remove("status")
    is_reworded = (now.text, now.fields) != (after.text, after.fields)
    if is_reworded:
        names = [name for name in names if name not in (*_TRIPLE, *_TRUST)]
    values: dict[str, Any] = {}
    for name in names:
        if getattr(now, name) == getattr(after, name):
            values[name] = getattr(before, name)
    if now.kind != "claim" and now.text != after.text:
        lines, has_both = merge(lines_of(after.text), lines_of(now.text), lines_of(before.text))
        if not has_both and lines != lines_of(now.text):
            values["text"] = "\n".join(lines)
    return replace(now, **values)
