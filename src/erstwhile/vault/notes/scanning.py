"""Finds the owner's notes on disk, and leaves out what their rules leave out."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field

from erstwhile.model.identity import digest
from erstwhile.projects import project_of
from erstwhile.readers.ignoring import RULE_FILES, Ignoring, spec_of
from erstwhile.routes import destination
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles
from erstwhile.vault import conflicts
from erstwhile.vault.generated import is_generated_folder
from erstwhile.vault.notes.entries import is_gone, slot_of
from erstwhile.vault.run import Run

RULES_STATE = "notes.rules"


@dataclass(slots=True)
class Scan:
    known: dict[str, KnownFile]  # by slot
    stamps: dict[str, Stamp] = field(default_factory=dict)  # by path
    changed: list[str] = field(default_factory=list)
    missing: dict[str, KnownFile] = field(default_factory=dict)  # by slot
    unreadable: list[str] = field(default_factory=list)  # folders
    new_rules: str = ""  # their digest, where they are not those of the last sync


def scan(run: Run, known: dict[str, KnownFile]) -> Scan:
    """An unchanged file under unchanged rules costs one `stat`."""
    rules, found = _Rules(run), Scan(known)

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
        row = found.missing.get(slot := slot_of(path))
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
    folders = (folder.strip("/").removeprefix("./").casefold() for folder in run.settings.vault.untrusted)
    return any(folder in ("", ".") or path.casefold().startswith(f"{folder}/") for folder in folders)


class _Rules:
    def __init__(self, run: Run) -> None:
        self._run, self._root = run, run.files.root
        self._ignoring = Ignoring(self._root)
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
        vault, routed = self._run.settings.vault, self._run.settings.routes
        return digest(repr((vault.ignore, vault.untrusted, routed, self._excluded)), *sorted(self._rule_files))

    def _note_rule_files(self, folder: str) -> None:
        for name in RULE_FILES:
            with suppress(OSError):
                status = os.lstat(f"{self._root}/{folder}/{name}")
                self._rule_files.append(f"{folder}/{name} {status.st_size} {status.st_mtime_ns}")


def _excluded_in_obsidian(run: Run) -> tuple[str, ...]:
    """The paths in its setting "Excluded files"."""
    try:
        content = run.files.read(".obsidian/app.json")
        filters = json.loads(content.data)["userIgnoreFilters"] if content else []
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ()
    return tuple(path for path in filters if path and isinstance(path, str)) if isinstance(filters, list) else ()
