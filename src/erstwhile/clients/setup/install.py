"""Plans the edits of `setup`, and makes them. The home keeps what it takes to put each file back.

`Plan` writes nothing; `Receipts` applies its edits.
"""

import hashlib
import operator
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from erstwhile.clients import guidance
from erstwhile.clients.setup import hook_entries, known
from erstwhile.clients.setup.config_files import Document, content_of
from erstwhile.clients.setup.known import CLAUDE_CODE, Client, Hooks, here, present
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
        self.advice: list[str] = []  # what the user must do after the edits

    def install(self, launch: Launch) -> "Plan":
        """Plan to register the server with each installed client, and to give each coding agent hooks and skills."""
        clients = present()
        has_plugin = [client for client in clients if client.name == CLAUDE_CODE and known.plugin_enabled()]
        clients = [client for client in clients if client not in has_plugin]
        self._take_out(has_plugin)
        if len(_skill_folders([*has_plugin, *clients])) > len(_skill_folders(clients)):  # no other client reads them
            self._skills(has_plugin, {})
        for client in clients:
            register = partial(known.register, client=client, launch=launch)
            self._change(client.name, "register the server", client.file, register)
            if client.hooks:
                self._add_hooks(client.name, client.hooks, launch)
        self._skills(clients, guidance.skills())
        return self

    def allow(self, tools: Sequence[str]) -> "Plan":
        """Plan to let Claude Code call these tools without asking."""
        if any(client.name == CLAUDE_CODE for client in present()):
            allow = partial(known.allow, tools=tools)
            self._change(CLAUDE_CODE, "allow the tools that only read", known.settings_file(), allow)
        return self

    def remove(self, tools: Sequence[str]) -> "Plan":
        """Plan to take out all that `setup` puts in."""
        self._take_out(here())
        self._skills(here(), {})
        disallow = partial(known.disallow, tools=tools)
        self._change(CLAUDE_CODE, "remove the allowed tools", known.settings_file(), disallow, back=True)
        return self

    def _take_out(self, clients: Sequence[Client[Path]]) -> None:
        for client in clients:
            unregister = partial(known.unregister, client=client)
            self._change(client.name, "remove the server", client.file, unregister, back=True)
            if client.hooks:
                self._remove_hooks(client.name, client.hooks)

    def _add_hooks(self, client: str, hooks: Hooks[Path], launch: Launch) -> None:
        if hooks.agent.layout == "plugin":
            text = hook_entries.plugin_text(hooks.agent, launch)
            self._own_file(client, "add the plugin", hooks.file, text, hook_entries.is_our_plugin)
        else:
            add = partial(hook_entries.add_hooks, agent=hooks.agent, launch=launch)
            self._change(client, "add the hooks", hooks.file, add)
        if hooks.advice and any(edit.path == hooks.file for edit in self.edits):
            self.advice.append(hooks.advice)

    def _remove_hooks(self, client: str, hooks: Hooks[Path]) -> None:
        if hooks.agent.layout == "plugin":
            self._own_file(client, "remove the plugin", hooks.file, None, hook_entries.is_our_plugin)
        else:
            remove = partial(hook_entries.remove_hooks, agent=hooks.agent)
            self._change(client, "remove the hooks", hooks.file, remove, back=True)

    def _change(
        self, client: str, what: str, path: Path, change: Callable[[Document], None], *, back: bool = False
    ) -> None:
        """Plan to change a file. A second change to the same file joins the first, so that it is written once."""
        with self._or_left():
            first = next((edit for edit in self.edits if edit.path == path), None)
            if first:
                document = Document(path, first.after)
                change(document)
                if document.content != first.after:
                    joined = replace(first, what=f"{first.what} and {what}", after=document.content)
                    self.edits[self.edits.index(first)] = joined
                return
            content = content_of(path)
            base = self.receipts.earlier(path, content) if back else content
            document = Document(path, base)
            change(document)
            self._add(Edit(client, what, path, content, document.content))

    def _skills(self, clients: Sequence[Client[Path]], wanted: Mapping[str, str]) -> None:
        """Plan to install the wanted skills, and to remove the others that this or an earlier version installed."""
        shipped = guidance.skills()
        for folder, readers in _skill_folders(clients).items():
            earlier = {path.parent.name for path in self.receipts.paths if path.parent.parent == folder}
            for name in sorted(earlier | shipped.keys()):
                what = "add a skill" if name in wanted else "remove a skill"
                is_shipped = partial(operator.eq, shipped.get(name, "").encode())
                self._own_file(", ".join(readers), what, folder / name / _SKILL, wanted.get(name), is_shipped)

    def _own_file(
        self, client: str, what: str, path: Path, text: str | None, is_shipped: Callable[[bytes], bool]
    ) -> None:
        """Plan to write or delete a file that is all Erstwhile's, unless someone has edited it."""
        with self._or_left():
            content = content_of(path)
            if content is not None and not is_shipped(content) and not self.receipts.is_as_written(path, content):
                raise Refused(f"{path} has been edited.")
            self._add(Edit(client, what, path, content, None if text is None else text.encode()))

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
            if str(error) not in self.left:
                self.left.append(str(error))


def _skill_folders(clients: Sequence[Client[Path]]) -> dict[Path, list[str]]:
    """Return the clients that read each folder of skills. A folder that is a link to another counts as that one."""
    folders: dict[str, Path] = {}
    readers: dict[Path, list[str]] = {}
    for client in clients:
        if client.hooks:
            folder = folders.setdefault(os.path.realpath(client.hooks.skills), client.hooks.skills)
            readers.setdefault(folder, []).append(client.name)
    return readers
