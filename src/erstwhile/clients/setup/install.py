"""Plans the edits of `setup`, and makes them. The home keeps what it takes to put each file back.

`Plan` writes nothing; `Receipts` applies its edits.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from erstwhile.clients import guidance
from erstwhile.clients.setup import known
from erstwhile.clients.setup.config_files import Document, content_of
from erstwhile.clients.setup.known import CLAUDE_CODE, Client, here, present
from erstwhile.clients.setup.launch import Launch
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.system import disk

_SKILL = "SKILL.md"


@dataclass(frozen=True, slots=True)
class Edit:
    """One change to a client's file."""

    client: str
    what: str
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None


class _Receipt(BaseModel):
    original: str  # the name of the backup from before the first edit; empty if there was no file
    written: str


class _Book(BaseModel):
    files: dict[str, _Receipt] = {}
    folders: list[str] = []  # those that did not exist


class Receipts:
    """The home's record of the files that `setup` wrote, with backups of what they held."""

    def __init__(self, home: Path) -> None:
        self.backups = home / "setup" / "backups"
        self._file = home / "setup" / "receipts.json"
        try:
            self._book = _Book.model_validate_json(self._file.read_bytes())
        except (OSError, ValueError):
            self._book = _Book()

    @property
    def paths(self) -> list[Path]:
        return list(map(Path, self._book.files))

    def is_as_written(self, path: Path, content: bytes | None) -> bool:
        """Tell whether this content is what `setup` last wrote to the file."""
        receipt = self._book.files.get(str(path))
        return receipt is not None and content is not None and receipt.written == _fingerprint(content)

    def earlier(self, path: Path, content: bytes | None) -> bytes | None:
        """Return the content from before `setup` if nobody has changed the file since, and else the present one."""
        if not self.is_as_written(path, content):
            return content
        original = self._book.files[str(path)].original
        if not original:
            return None
        kept = content_of(self.backups / original)
        return content if kept is None else kept

    def apply(self, edit: Edit) -> None:
        """Back the file up, make the edit, and record it."""
        try:
            self._note(edit)
            _replace(edit.path, edit.after)
            self._prune()
            _replace(self._file, self._book.model_dump_json().encode())
        except OSError as error:
            raise Unavailable(f"Can't write {error.filename or edit.path}: {error.strerror}.") from error

    def _note(self, edit: Edit) -> None:
        original = self._back_up(edit)
        book = self._book
        if self.is_as_written(edit.path, edit.before):
            original = book.files[str(edit.path)].original
        book.folders += (str(folder) for folder in edit.path.parents if not folder.exists())
        if edit.after is None:
            book.files.pop(str(edit.path), None)
        else:
            book.files[str(edit.path)] = _Receipt(original=original, written=_fingerprint(edit.after))

    def _back_up(self, edit: Edit) -> str:
        if edit.before is None:
            return ""
        owner = f"{edit.path.parent.name.lstrip('.')}-{edit.path.name.lstrip('.')}"
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{_fingerprint(edit.before)[:8]}-{owner}"
        _replace(self.backups / name, edit.before)
        return name

    def _prune(self) -> None:
        for folder in sorted(set(self._book.folders), reverse=True):
            with suppress(OSError):  # one that holds anything stays
                Path(folder).rmdir()
        self._book.folders = sorted(filter(os.path.exists, set(self._book.folders)))


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _replace(path: Path, content: bytes | None) -> None:
    """Write a file whole or not at all, or delete it for None. A symbolic link stays one, and a new file is private."""
    target = Path(os.path.realpath(path))
    if content is None:
        target.unlink(missing_ok=True)
        return
    mode = target.stat().st_mode if target.exists() else None
    disk.replace_file(target, content)
    if mode is not None:
        target.chmod(stat.S_IMODE(mode))


class Plan:
    """The edits that `setup` would make, and the reasons why it leaves other files alone."""

    def __init__(self, receipts: Receipts) -> None:
        self.receipts = receipts
        self.edits: list[Edit] = []
        self.left: list[str] = []  # why each file that is left alone is

    def install(self, launch: Launch) -> "Plan":
        """Plan to register the server with each installed client, and to give Claude Code its hooks and skills."""
        for client in present():
            if client.name == CLAUDE_CODE and known.plugin_enabled():
                self._unregister(client)
                self._change(client.name, "remove the hooks", known.settings_file(), known.remove_hooks)
                self._skills({})
                continue
            register = partial(known.register, client=client, launch=launch)
            self._change(client.name, "register the server", client.file, register)
            if client.name == CLAUDE_CODE:
                add_hooks = partial(known.add_hooks, launch=launch)
                self._change(client.name, "add the hooks", known.settings_file(), add_hooks)
                self._skills(guidance.skills())
        return self

    def allow(self, tools: Sequence[str]) -> "Plan":
        """Plan to let Claude Code call these tools without asking."""
        if any(client.name == CLAUDE_CODE for client in present()):
            allow = partial(known.allow, tools=tools)
            self._change(CLAUDE_CODE, "allow the tools that only read", known.settings_file(), allow)
        return self

    def remove(self, tools: Sequence[str]) -> "Plan":
        """Plan to take out all that `setup` puts in."""

        def clear(document: Document) -> None:
            known.remove_hooks(document)
            known.disallow(document, tools)

        for client in here():
            self._unregister(client)
        self._change(CLAUDE_CODE, "remove the hooks and allowed tools", known.settings_file(), clear, back=True)
        self._skills({})
        return self

    def _unregister(self, client: Client[Path]) -> None:
        unregister = partial(known.unregister, client=client)
        self._change(client.name, "remove the server", client.file, unregister, back=True)

    def _change(
        self, client: str, what: str, path: Path, change: Callable[[Document], None], *, back: bool = False
    ) -> None:
        with self._or_left():
            content = content_of(path)
            base = self.receipts.earlier(path, content) if back else content
            document = Document(path, base)
            change(document)
            self._add(Edit(client, what, path, content, document.content))

    def _skills(self, wanted: Mapping[str, str]) -> None:
        """Plan to install the wanted skills, and to remove the others that this or an earlier version installed."""
        folder = known.folder() / "skills"
        shipped = guidance.skills()
        earlier = {path.parent.name for path in self.receipts.paths if path.parent.parent == folder}
        for name in sorted(earlier | shipped.keys()):
            with self._or_left():
                path = folder / name / _SKILL
                content = content_of(path)
                untouched = (None, shipped.get(name, "").encode())
                if content not in untouched and not self.receipts.is_as_written(path, content):
                    raise Refused(f"{path} has been edited.")
                if name in wanted:
                    self._add(Edit(CLAUDE_CODE, "add a skill", path, content, wanted[name].encode()))
                else:
                    self._add(Edit(CLAUDE_CODE, "remove a skill", path, content, None))

    def _add(self, edit: Edit) -> None:
        if edit.before == edit.after:
            return
        if edit.before is not None and not os.access(edit.path, os.W_OK):
            raise Refused(f"{edit.path} is read-only.")
        self.edits.append(edit)

    @contextmanager
    def _or_left(self) -> Iterator[None]:
        try:
            yield
        except ErstwhileError as error:
            self.left.append(str(error))
