"""Finds the generated folder by its marker, tells whose it is, and remembers the files in it.

File names that are safe on every disk, and that a wikilink can carry.
"""

import json
import os
import re
import secrets
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from erstwhile.files.vault import disk
from erstwhile.files.vault.disk import Run
from erstwhile.model.time.dates import day
from erstwhile.model.time.periods import NEVER
from erstwhile.recall.view import View
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles
from erstwhile.system import clock

INBOX = "_inbox"

_LONGEST_BYTES = 100
_UNSAFE = re.compile(r'[\\/:*?"<>|#^\[\]%`$·\s]+')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(?=\.|$)", re.IGNORECASE)
# Coding agents obey files of these names, wherever they lie.
_OBEYED = {"agents", "agents.override", "claude", "claude.local", "gemini", "skill"}


def stem_of(path: str) -> str:
    return path.rpartition("/")[2][:-3]


def folded(name: str) -> str:
    """Equal for names that some disk takes for one."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).upper().casefold())


def plain(title: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", title))
    return _UNSAFE.sub(" ", shown).strip()


def free_name(title: str, hint: str, taken: Container[str]) -> str:
    """`taken` holds folded names. The hint, such as a type, tells namesakes apart."""
    name = plain(title).lstrip(". ").encode()[:_LONGEST_BYTES].decode(errors="ignore").rstrip(". ") or "Untitled"
    name = _DEVICE.sub(r"\g<0>_", name, count=1) if _DEVICE.match(name) else name
    if disk.is_copy(f"{name}.md") or name.lower().endswith(".md"):
        name = re.sub(r"[().\-_]+", " ", name).strip()
    hint = re.sub(r"[\W_]+", " ", hint)[:15].strip() or "page"
    choices = chain([name, f"{name} ({hint})"], (f"{name} ({hint} {number})" for number in count(2)))
    return next(choice for choice in choices if folded(choice) not in taken and folded(choice) not in _OBEYED)


def slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:80]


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
    identity: str = field(default_factory=lambda: secrets.token_hex(8))
    path: str = ""
    setting: str = ""  # what the config asked for when the path was chosen
    serial: int = 0  # counts the pushes that add or drop a file; the marker holds it too, and goes back with a checkout
    position: int = 0
    layout: int = 1


class Folder:
    def __init__(self, run: Run) -> None:
        self.run = run
        with run.space.database.reading() as connection:
            table = VaultFiles(connection)
            self.state = State(**json.loads(table.state("generated") or "{}"))
            known = table.all(generated=True).values()
        cut = len(self.state.path) + 1
        self.entries = {f.key: Entry(f.key, f.path[cut:], f.stamp, f.hash, *json.loads(f.detail)) for f in known}
        self._saved = (self.state.path, dict(self.entries))

    def full(self, path: str) -> str:
        return f"{self.state.path}/{path}"

    def name_of(self, view: View, id: str) -> str:
        if id in self.entries:
            return stem_of(self.entries[id].path)
        return next(map(stem_of, view.tables.vault_files.with_keys([id], generated=False)), "")

    def make_due(self, key: str) -> None:
        if key in self.entries:
            self.entries[key] = replace(self.entries[key], due=0)

    def save(self, table: VaultFiles) -> None:
        path, saved = self._saved
        same = {key for key, entry in saved.items() if path == self.state.path and self.entries.get(key) == entry}
        table.drop(f"{path}/{entry.path}" for key, entry in saved.items() if key not in same)
        table.put(
            KnownFile(
                self.full(e.path), e.stamp, e.hash, key, True, json.dumps([e.title, e.position, min(e.due, NEVER)])
            )
            for key, e in self.entries.items()
            if key not in same
        )
        table.set_state("generated", json.dumps({name: getattr(self.state, name) for name in State.__slots__}))
        self._saved = (self.state.path, dict(self.entries))

    def commit(self) -> None:
        with self.run.space.database.writing() as connection:
            self.save(VaultFiles(connection))

    def marker(self, path: str) -> dict[str, Any]:
        found = self.run.files.read(f"{path}/{MARKER}")
        try:
            return dict(json.loads(found.data)) if found else {}
        except (ValueError, TypeError):
            return {}

    @property
    def is_up_to_date(self) -> bool:
        """Otherwise a missing file may be one that is newer than the folder, and was never deleted."""
        marker = self.marker(self.state.path)
        return (marker.get("identity"), marker.get("serial")) == (self.state.identity, self.state.serial)

    def mark(self) -> None:
        with self.run.space.view() as view:
            change = head.id if (head := view.ledger.head()) else ""
        self.state.serial += 1
        self.commit()
        marker = {"identity": self.state.identity, "serial": self.state.serial, "change": change}
        old = self.run.files.read(self.full(MARKER))
        self.run.files.write(self.full(MARKER), f"{json.dumps(marker)}\n".encode(), over=old.hash if old else None)

    def set_aside(self, paths: list[str]) -> str:
        """Moves these files out of sight, and says where. It first records that their absence is no deletion."""
        serial = self.marker(self.state.path).get("serial")
        self.state.serial = max(self.state.serial, serial if isinstance(serial, int) else 0) + 1
        self.state.position = 0
        self.commit()
        place = self.full(f"{ASIDE}/{day(clock.now())}-{secrets.token_hex(2)}")
        for path in paths:
            self.run.files.move(self.full(path), f"{place}/{path}")
        return place

    def locate(self) -> bool:
        """False where there is none that this space may use."""
        run, state = self.run, self.state
        wanted, before = run.settings.vault.folder or state.setting, (state.path, state.setting)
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
        """A space that was restored from its export has lost its identity, but knows its changes."""
        if (marker := self.marker(path)).get("identity", self.state.identity) == self.state.identity:
            return True
        with self.run.space.view() as view:
            return view.ledger.change(id=str(marker.get("change"))) is not None

    def _found(self, wanted: str) -> str:
        """Wherever the owner has moved it."""
        root, marked = self.run.files.root, []
        for parent, folders, files in os.walk(root):
            is_marked = MARKER in files and Path(parent) != root
            folders[:] = [] if is_marked else sorted(name for name in folders if not name.startswith("."))
            marked += [Path(parent).relative_to(root).as_posix()] * is_marked
        marked.sort(key=lambda path: path != wanted)
        ours = [path for path in marked if self.marker(path) and self._is_ours(path)]
        return next(iter(ours or [path for path in marked if path == wanted or self.run.adopt]), "")

    def _free(self, wanted: str) -> str:
        """A folder that the owner already keeps files in stays theirs."""
        path, number = wanted, 1
        while (place := self.run.files.place(path)).exists() and (not place.is_dir() or any(place.rglob("*.md"))):
            number += 1
            path = f"{wanted} {number}"
        return path


def is_generated_folder(path: Path) -> bool:
    return (path / MARKER).is_file()
