"""Finds the files that only repeat an earlier revision of another note, as sync services and file managers leave them.

Such a note is archived for as long as that holds, so that the old text never passes for the current.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from erstwhile.files.vault.notes.parse import path_of
from erstwhile.files.vault.notes.scan import Entry, Scan, is_gone
from erstwhile.files.vault.run import removal_in_vault
from erstwhile.model.records import Record
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft

_SHARED_WORDS = 0.5
_WORD = re.compile(r"[^\W_]+")
_YEAR = re.compile(r"(?:19|20)\d\d")


def archive_copies(scan: Scan, draft: Draft) -> str:
    """Archive the notes that have become such copies, and restore those that no longer are."""
    view = draft.view
    table = view.tables.vault_files
    rows = {row.key: row for slot, row in table.slots().items() if slot not in scan.missing and not is_gone(row)}
    sharing = [id for id in table.possible_copies() if id in rows]
    originals = _originals(view, sharing)
    for id in [*originals, *(row.key for row in table.flagged().values() if row.key in rows)]:
        entry = Entry.load(table, rows[id].path)
        note = view.find(id)
        original = originals.get(id, "")
        if note is None or original == entry.copy_of:
            continue
        if note.status == "active" or removal_in_vault(view, note):
            draft.amend(note, replace(note, status="archived" if original else "active"))
        replace(entry, copy_of=original, unlinked=True).save(table)
    return ""


def _originals(view: View, ids: list[str]) -> dict[str, str]:
    """Return, by the id of each copy among these notes, the id of the note that it was copied from."""
    histories: dict[str, list[Record]] = defaultdict(list)
    for version in view.ledger.versions(Record, view.position, id=ids):
        histories[version.id].append(version)
    former_holders: dict[str, dict[str, int]] = defaultdict(dict)  # by content: who had it, and until when
    first_holder: dict[str, int] = {}  # by content: the position at which the oldest note that has it now was made
    for id, history in histories.items():
        content = _content(history[-1])
        first_holder[content] = min(history[0].since, first_holder.get(content, history[0].since))
        for version, following in pairwise(history):
            if _content(version) != content and history[-1].status == "active":
                former_holders[_content(version)][id] = following.since
    at_path = {history[-1].origin: history[-1] for history in histories.values() if history[-1].status == "active"}
    originals = {}
    for id, history in histories.items():
        copy = history[-1]
        content = _content(copy)
        if _was_restored_by_hand(view, history):
            continue
        for holder, until in former_holders.get(content, {}).items():
            original = histories[holder][-1]
            # A template, or a note that began as another's equal, had this text before the other moved on.
            is_late = until <= first_holder[content]
            if _is_named_after(copy, original) or (is_late and _are_alike(copy, original)):
                originals[id] = holder
        # Some services rename the old file, and then write the new one in its place.
        for version in history:
            new_file = at_path.get(version.origin)
            if new_file and _content(version) == content != _content(new_file) and _is_named_after(copy, new_file):
                originals[id] = new_file.id
    return originals


def _content(note: Record) -> str:
    properties = {name: value for name, value in note.fields.items() if name != "path"}
    return repr((note.text.rstrip(), properties))


def _was_restored_by_hand(view: View, history: list[Record]) -> bool:
    for version, following in pairwise(history):
        if (version.status, following.status, following.rev) == ("archived", "active", history[-1].rev):
            change = view.ledger.change(position=following.since)
            if change and change.verb in ("restore", "undo"):
                return True
    return False


def _is_named_after(copy: Record, original: Record) -> bool:
    """Return whether a note lies beside the original, with more words in its name: `office 2`, `Kopie von office`."""
    path = PurePosixPath(path_of(copy))
    original_path = PurePosixPath(path_of(original))
    name = " ".join(_WORD.findall(path.stem.casefold()))
    original_name = " ".join(_WORD.findall(original_path.stem.casefold()))
    if path.parent != original_path.parent or name == original_name or f" {original_name} " not in f" {name} ":
        return False
    # Text that was moved out to `Journal 2025`, or whose old file is now empty, has no other home.
    was_moved_out = original.text == original.title or _YEAR.fullmatch(name.replace(original_name, "", 1).strip())
    return not was_moved_out or _are_alike(copy, original)


def _are_alike(copy: Record, original: Record) -> bool:
    old = set(_WORD.findall(copy.text.casefold()))
    new = set(_WORD.findall(original.text.casefold()))
    return len(old & new) > _SHARED_WORDS * len(old)
