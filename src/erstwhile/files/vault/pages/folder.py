"""Finds the generated folder by its marker, tells whose it is, and remembers the files in it."""

import json
import os
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from erstwhile.files.vault.pages.names import stem_of
from erstwhile.files.vault.run import Run
from erstwhile.model.time.dates import day
from erstwhile.model.time.periods import NEVER
from erstwhile.recall.view import View
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles
from erstwhile.system import clock

INBOX = "_inbox"


MARKER = ".erstwhile"
ASIDE = ".set-aside"
LAYOUT = 2  # raise it when pages gain something, so that those on disk are written again


@dataclass(frozen=True, slots=True)
class Entry:
    """One file, as it was when it was last written or taken in."""

    key: str
    path: str  # from the generated folder
    stamp: Stamp
    hash: str
    title: str = ""  # the one that it is named for
    position: int = 0
    due: int = 0  # when it must be rendered again


@dataclass(slots=True)
class State:
    """What the store remembers of the generated folder as a whole."""

    identity: str = field(default_factory=lambda: secrets.token_hex(8))
    path: str = ""
    setting: str = ""  # what the config asked for when the path was chosen
    serial: int = 0  # counts the pushes that add or drop a file; the marker holds it too, and goes back with a checkout
    position: int = 0
    layout: int = 1


class Folder:
    """The generated folder and its entries, as one sync sees and updates them."""

    def __init__(self, run: Run) -> None:
        self.run = run
        with run.space.database.reading() as connection:
            table = VaultFiles(connection)
            self.state = State(**json.loads(table.state("generated") or "{}"))
            known = table.all(generated=True).values()
        cut = len(self.state.path) + 1
        self.entries = {
            file.key: Entry(file.key, file.path[cut:], file.stamp, file.hash, *json.loads(file.detail))
            for file in known
        }
        self._saved = (self.state.path, dict(self.entries))

    def full(self, path: str) -> str:
        """Return a page's path from the vault's root."""
        return f"{self.state.path}/{path}"

    def name_of(self, view: View, id: str) -> str:
        """Return the name of a record's file, generated or the owner's, or "" if it has none."""
        if id in self.entries:
            return stem_of(self.entries[id].path)
        return next(map(stem_of, view.tables.vault_files.with_keys([id], generated=False)), "")

    def make_due(self, key: str) -> None:
        if key in self.entries:
            self.entries[key] = replace(self.entries[key], due=0)

    def save(self, table: VaultFiles) -> None:
        """Write the state, and the entries that changed since they were last saved."""
        path, saved = self._saved
        same = {key for key, entry in saved.items() if path == self.state.path and self.entries.get(key) == entry}
        table.drop(f"{path}/{entry.path}" for key, entry in saved.items() if key not in same)
        changed = []
        for key, entry in self.entries.items():
            if key not in same:
                detail = json.dumps([entry.title, entry.position, min(entry.due, NEVER)])
                changed.append(KnownFile(self.full(entry.path), entry.stamp, entry.hash, key, True, detail))
        table.put(changed)
        table.set_state("generated", json.dumps({name: getattr(self.state, name) for name in State.__slots__}))
        self._saved = (self.state.path, dict(self.entries))

    def commit(self) -> None:
        with self.run.space.database.writing() as connection:
            self.save(VaultFiles(connection))

    def marker(self, path: str) -> dict[str, Any]:
        """Return what a folder's marker holds, or nothing if it is missing or damaged."""
        found = self.run.files.read(f"{path}/{MARKER}")
        try:
            return dict(json.loads(found.data)) if found else {}
        except (ValueError, TypeError):
            return {}

    @property
    def is_up_to_date(self) -> bool:
        """Whether the marker is the one last written. If not, a missing file may be newer than the folder."""
        marker = self.marker(self.state.path)
        return (marker.get("identity"), marker.get("serial")) == (self.state.identity, self.state.serial)

    def mark(self) -> None:
        """Raise the serial number, in the store and then in the marker."""
        with self.run.space.view() as view:
            head = view.ledger.head()
        change = head.id if head else ""
        self.state.serial += 1
        self.commit()
        marker = {"identity": self.state.identity, "serial": self.state.serial, "change": change}
        old = self.run.files.read(self.full(MARKER))
        self.run.files.write(self.full(MARKER), f"{json.dumps(marker)}\n".encode(), over=old.hash if old else None)

    def set_aside(self, paths: list[str]) -> str:
        """Move these files out of sight, and return where to. First record that their absence is no deletion."""
        serial = self.marker(self.state.path).get("serial")
        self.state.serial = max(self.state.serial, serial if isinstance(serial, int) else 0) + 1
        self.state.position = 0
        self.commit()
        place = self.full(f"{ASIDE}/{day(clock.now())}-{secrets.token_hex(2)}")
        for path in paths:
            self.run.files.move(self.full(path), f"{place}/{path}")
        return place

    def locate(self) -> bool:
        """Find the folder, or move it to where the settings want it. Return False if this space may use none."""
        run = self.run
        state = self.state
        wanted = run.settings.vault.folder or state.setting
        before = (state.path, state.setting)
        if not wanted:
            return False
        if not (state.path and run.files.stamp(state.path)):
            state.path = self._found(wanted) or state.path or self._free(wanted)
        if not (self._is_ours(state.path) or run.adopt):
            run.warnings.append(
                f"The folder {state.path} belongs to another memory, and was left alone. If that one is lost, run "
                "`erstwhile backup --restore`, or without a backup `erstwhile sync --adopt`. Else set another `folder` "
                "under [vault] in config.toml."
            )
            return False
        if state.setting not in ("", wanted) and state.path != wanted:
            new = self._free(wanted)
            if run.files.stamp(state.path):
                run.files.move(state.path, new)
            state.path = new
        state.setting = wanted
        if self.entries and before != (state.path, state.setting):
            self.commit()
        return True

    def _is_ours(self, path: str) -> bool:
        """Return whether a folder belongs to this space.

        A space that was restored from its export has lost its identity, but knows its changes.
        """
        marker = self.marker(path)
        if marker.get("identity", self.state.identity) == self.state.identity:
            return True
        with self.run.space.view() as view:
            return view.ledger.change(id=str(marker.get("change"))) is not None

    def _found(self, wanted: str) -> str:
        """Return the path of the marked folder, wherever the owner has moved it, or "" if there is none."""
        root = self.run.files.root
        marked = []
        for parent, folders, files in os.walk(root):
            if MARKER in files and Path(parent) != root:
                marked.append(Path(parent).relative_to(root).as_posix())
                folders.clear()
            else:
                folders[:] = sorted(name for name in folders if not name.startswith("."))
        marked.sort(key=lambda path: path != wanted)
        ours = [path for path in marked if self.marker(path) and self._is_ours(path)]
        return next(iter(ours or [path for path in marked if path == wanted or self.run.adopt]), "")

    def _free(self, wanted: str) -> str:
        """Return a path for a new folder. One that the owner already keeps files in stays theirs."""
        path = wanted
        number = 1
        while _is_taken(self.run.files.place(path)):
            number += 1
            path = f"{wanted} {number}"
        return path


def is_generated_folder(path: Path) -> bool:
    return (path / MARKER).is_file()


def _is_taken(place: Path) -> bool:
    return place.exists() and (not place.is_dir() or any(place.rglob("*.md")))
