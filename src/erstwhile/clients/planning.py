"""Works out which files `setup` would change, and to what. It writes nothing."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from erstwhile import guidance
from erstwhile.clients import claude_code, servers
from erstwhile.clients.documents import Document, content_of
from erstwhile.clients.known import CLAUDE_CODE, Client, here, present
from erstwhile.clients.launching import Launch
from erstwhile.clients.receipts import Edit, Receipts
from erstwhile.model.errors import ErstwhileError, Refused

_SKILL = "SKILL.md"


class Plan:
    def __init__(self, receipts: Receipts) -> None:
        self.receipts = receipts
        self.edits: list[Edit] = []
        self.left: list[str] = []  # why each file that is left alone is

    def install(self, launch: Launch) -> "Plan":
        for client in present():
            if client.name == CLAUDE_CODE and claude_code.plugin_enabled():
                self._unregister(client)
                self._change(client.name, "remove the hooks", claude_code.settings_file(), claude_code.remove_hooks)
                self._skills({})
                continue
            register = partial(servers.register, client=client, launch=launch)
            self._change(client.name, "register the server", client.file, register)
            if client.name == CLAUDE_CODE:
                add_hooks = partial(claude_code.add_hooks, launch=launch)
                self._change(client.name, "add the hooks", claude_code.settings_file(), add_hooks)
                self._skills(guidance.skills())
        return self

    def allow(self, tools: Sequence[str]) -> "Plan":
        if any(client.name == CLAUDE_CODE for client in present()):
            allow = partial(claude_code.allow, tools=tools)
            self._change(CLAUDE_CODE, "allow the tools that only read", claude_code.settings_file(), allow)
        return self

    def remove(self, tools: Sequence[str]) -> "Plan":
        def clear(document: Document) -> None:
            claude_code.remove_hooks(document)
            claude_code.disallow(document, tools)

        for client in here():
            self._unregister(client)
        self._change(CLAUDE_CODE, "remove the hooks and allowed tools", claude_code.settings_file(), clear, back=True)
        self._skills({})
        return self

    def _unregister(self, client: Client[Path]) -> None:
        unregister = partial(servers.unregister, client=client)
        self._change(client.name, "remove the server", client.file, unregister, back=True)

    def _change(
        self, client: str, what: str, path: Path, change: Callable[[Document], None], *, back: bool = False
    ) -> None:
        with self._or_left():
            content = content_of(path)
            change(document := Document(path, self.receipts.earlier(path, content) if back else content))
            self._add(Edit(client, what, path, content, document.content))

    def _skills(self, wanted: Mapping[str, str]) -> None:
        """Those that an earlier version installed, and that are no longer wanted, go."""
        folder, shipped = claude_code.folder() / "skills", guidance.skills()
        earlier = {path.parent.name for path in self.receipts.paths if path.parent.parent == folder}
        for name in sorted(earlier | shipped.keys()):
            with self._or_left():
                content = content_of(path := folder / name / _SKILL)
                untouched = (None, shipped.get(name, "").encode())
                if content not in untouched and not self.receipts.is_as_written(path, content):
                    raise Refused(f"{path} has been edited.")
                what, after = ("add a skill", wanted[name].encode()) if name in wanted else ("remove a skill", None)
                self._add(Edit(CLAUDE_CODE, what, path, content, after))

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
