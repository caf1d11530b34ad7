"""What one process has open on behalf of one author: its spaces and its model. The one place that wires them."""

import threading
import time
from dataclasses import replace
from pathlib import Path

from erstwhile.model.changes import OFFERED, Author
from erstwhile.model.errors import Refused
from erstwhile.model.replies import headline
from erstwhile.model.writes import Decision, Write
from erstwhile.projects import current_project, project_of
from erstwhile.recall.meaning import Meaning
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.spaces import open_space
from erstwhile.upkeep import back_up_daily, keep_up
from erstwhile.vault.watching import Following
from erstwhile.writing.commit import Intent

_UPKEEP_SECONDS = 3_600


class Session:
    def __init__(self, settings: Settings, author: Author, *, project: str | None, background: bool) -> None:
        self.settings = settings
        self.author = author
        self.grants = settings.grants
        self.project = current_project() if not project else _project_or_folder(project)
        self.meaning = Meaning(settings, lambda: list(self._open.values()), background=background)
        self._open: dict[str, Space] = {}
        self._kept_up: dict[str, float] = {}
        self._opening = threading.Lock()
        self._background = background
        self._backing_up: dict[str, threading.Thread] = {}
        self._vault: Following | None = None

    def granted(self, name: str = "") -> str:
        """The first space is the default."""
        name = name.lower() or next(iter(self.grants))
        if name not in self.grants:
            raise Refused(f'The space "{headline(name)}" was not granted here. Use {", ".join(self.grants)}.')
        return name

    def space(self, name: str = "") -> Space:
        name = self.granted(name)
        with self._opening:
            if name not in self._open:
                self._open[name] = open_space(self.settings, name)
                if name == self.granted():
                    self._vault = Following(self.settings, self._open[name], background=self._background)
            if abs(time.time() - self._kept_up.get(name, 0)) > _UPKEEP_SECONDS:
                self._kept_up[name] = time.time()
                keep_up(self._open[name], self.settings)
                self._start_backup(name)
            return self._open[name]

    def _start_backup(self, name: str) -> None:
        """A command has no background: its backup is taken when it closes, after it has answered."""
        if self._background:
            self._backing_up[name] = threading.Thread(target=back_up_daily, args=(self.settings, name), name="backup")
            self._backing_up[name].start()

    def intent(self, verb: str, request: Write | None = None) -> Intent:
        intent = Intent(
            self.author, verb, self.project, mode=self.grants[self.granted(request.space if request else "")]
        )
        if not isinstance(request, Decision):
            return intent
        return replace(intent, reason=request.reason, certainty=request.certainty, model=request.model)

    def for_writing(self, tool: str, request: Write) -> Space:
        name = self.granted(request.space)
        if self.author.authority == "agent" and tool not in OFFERED[mode := self.grants[name]]:
            others = [other for other, its_mode in self.grants.items() if tool in OFFERED[its_mode]]
            fix = f"Name the `space` {' or '.join(others)}." if others else "Only the owner can change that."
            raise Refused(f"The space {name} is in {mode} mode, which has no `{tool}`. Nothing was changed. {fix}")
        return self.space(name)

    def close(self) -> None:
        if self._vault:
            self._vault.close()
        self.meaning.close()
        for thread in self._backing_up.values():
            if thread is not threading.current_thread():  # the collector may close a session from any thread
                thread.join()
        for space in self._open.values():
            back_up_daily(self.settings, space.name)
            space.database.close()


def _project_or_folder(project: str) -> str:
    return project_of(project) if (Path(project) / ".git").exists() else project
