"""Finds the owner's notes on disk, and leaves out what their rules leave out."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from erstwhile.files.readers.ignore import RULE_FILES, IgnoreRules, spec_of
from erstwhile.files.vault import conflicts
from erstwhile.files.vault.pages import is_generated_folder
from erstwhile.files.vault.run import Run
from erstwhile.model.identity import digest
from erstwhile.model.replies import without_empty
from erstwhile.recall.projects import project_of
from erstwhile.recall.projects.routes import destination
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles

UNSEEN = Stamp(-1, 0, 0)

_GONE = '{"gone": true'
_UNLINKED = '"unlinked": true'
_SECOND = 10**9

RULES_STATE = "notes.rules"

# Raise it when the same file would give another note, so that every file is read again.
_READING = "2"


def slot_of(name: str) -> str:
    """Return the digest of a path, under which its entry is stored."""
    return hashlib.blake2b(os.fsencode(name), digest_size=12).hexdigest()


def settled(stamp: Stamp) -> Stamp:
    """Return a stamp to remember, spoilt if it is so fresh that the file must be read again.

    A second write within one tick of the disk's clock would leave the stamp as it is, so it can't be relied on.
    """
    tick = _SECOND // 50 if stamp.mtime_ns % _SECOND else 2 * _SECOND
    return stamp._replace(size=-1) if abs(time.time_ns() - stamp.mtime_ns) < tick else stamp


# These two spare a sync the decoding of every row.
def is_gone(row: KnownFile) -> bool:
    return row.detail.startswith(_GONE)


def is_unlinked(row: KnownFile) -> bool:
    return _UNLINKED in row.detail


@dataclass(frozen=True, slots=True)
class Entry:
    """One of the owner's files, as it was last synced. Names are kept as digests, so erasing leaves none here."""

    slot: str
    stamp: Stamp = UNSEEN
    hash: str = ""
    note: str = ""
    gone: bool = False
    unlinked: bool = False  # its links are still to be resolved
    proposal: str = ""  # the one that would archive it
    links: dict[str, str] = field(default_factory=dict)  # where each led when it was last resolved
    copy_of: str = ""  # the note whose earlier revision it repeats
    erased: str = ""  # "note" where the owner erased all of it, "text" where the file holds some erased text

    @classmethod
    def of(cls, row: KnownFile) -> Self:
        return cls(row.path, row.stamp, row.hash, row.key, **json.loads(row.detail))

    @classmethod
    def load(cls, table: VaultFiles, slot: str) -> Self:
        row = table.at([slot]).get(slot)
        return cls.of(row) if row else cls(slot)

    def save(self, table: VaultFiles) -> None:
        detail = {"gone": self.gone, "unlinked": self.unlinked, "proposal": self.proposal, "links": self.links}
        detail |= without_empty(copy_of=self.copy_of, erased=self.erased)
        table.put([KnownFile(self.slot, self.stamp, self.hash, self.note, False, json.dumps(detail))])


@dataclass(slots=True)
class Scan:
    """What one walk through the vault found."""

    known: dict[str, KnownFile]  # by slot
    stamps: dict[str, Stamp] = field(default_factory=dict)  # by path
    changed: list[str] = field(default_factory=list)
    missing: dict[str, KnownFile] = field(default_factory=dict)  # by slot
    unreadable: list[str] = field(default_factory=list)  # folders
    new_rules: str = ""  # their digest, where they are not those of the last sync


def scan(run: Run, known: dict[str, KnownFile]) -> Scan:
    """Walk the vault and compare it with what is known. An unchanged file under unchanged rules costs one `stat`."""
    rules = _Rules(run)
    found = Scan(known)

    def failed(folder: str, error: OSError) -> None:
        found.unreadable.append(folder)
        run.failed(folder or ".", error)

    files = dict(run.files.walk(enters=rules.enters, on_error=failed))
    with run.space.database.reading() as connection:
        table = VaultFiles(connection)
        generated = table.at(files)
        found.new_rules = "" if table.state(RULES_STATE) == rules.digest() else rules.digest()
    found.missing = {slot: row for slot, row in known.items() if not is_gone(row)}
    for path, stamp in files.items():
        slot = slot_of(path)
        row = found.missing.get(slot)
        if path in generated or ((not row or found.new_rules) and rules.leave_out(path)):
            continue
        if not row and conflicts.is_copy(path):
            run.problems[path] = conflicts.COPY
            continue
        found.stamps[path] = stamp
        found.missing.pop(slot, None)
        if not row or row.stamp != stamp or found.new_rules:
            found.changed.append(path)
    return found


def is_untrusted(run: Run, path: str) -> bool:
    """Return whether a file lies in a folder that the settings mark as untrusted."""
    folders = (folder.strip("/").removeprefix("./").casefold() for folder in run.settings.vault.untrusted)
    return any(folder in ("", ".") or path.casefold().startswith(f"{folder}/") for folder in folders)


class _Rules:
    """Everything that decides which of the vault's files are read."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._root = run.files.root
        self._ignoring = IgnoreRules(self._root)
        self._excluded = _excluded_in_obsidian(run)
        self._patterns = spec_of(run.settings.vault.ignore)
        self._project = project_of(run.settings, str(self._root)) if run.settings.routes else ""
        self._rule_files: list[str] = []
        self._note_rule_files("")

    def enters(self, folder: str) -> bool:
        place = self._root / folder
        if is_generated_folder(place) or self._ignoring.ignores(place, is_folder=True):
            return False
        self._note_rule_files(folder)
        return True

    def leave_out(self, path: str) -> bool:
        place = self._root / path
        return (
            path.startswith(self._excluded)
            or bool(self._patterns and self._patterns.match_file(path))
            or self._ignoring.ignores(place)
            or destination(self._run.settings, place, project=self._project) not in ("", self._run.space.name)
        )

    def digest(self) -> str:
        settings = self._run.settings
        rules = (settings.vault.ignore, settings.vault.untrusted, settings.routes, self._excluded)
        return digest(_READING, repr(rules), *sorted(self._rule_files))

    def _note_rule_files(self, folder: str) -> None:
        for name in RULE_FILES:
            with suppress(OSError):
                status = os.lstat(f"{self._root}/{folder}/{name}")
                self._rule_files.append(f"{folder}/{name} {status.st_size} {status.st_mtime_ns}")


def _excluded_in_obsidian(run: Run) -> tuple[str, ...]:
    """Return the paths that Obsidian's setting "Excluded files" lists."""
    try:
        content = run.files.read(".obsidian/app.json")
        filters = json.loads(content.data)["userIgnoreFilters"] if content else []
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ()
    if not isinstance(filters, list):
        return ()
    return tuple(path for path in filters if path and isinstance(path, str))
