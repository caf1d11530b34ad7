"""What one process has open, whoever it acts for: its spaces, its model, and what follows them in the background."""

import sys
import threading
import time
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from erstwhile.app.upkeep import EVERY_SECONDS, back_up_daily, keep_up
from erstwhile.files.vault.watcher import VaultWatcher
from erstwhile.model.errors import Unavailable
from erstwhile.recall.index.embedding import EmbeddingWorker
from erstwhile.recall.space import Space
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import open_space

if TYPE_CHECKING:
    from erstwhile.recall.usage import UsageWriter


class Runtime:
    def __init__(self, settings: Settings, *, background: bool, dashboard: str = "") -> None:
        self.settings = settings
        self.dashboard = dashboard  # its address, if this process serves it to the callers
        self.embeddings = EmbeddingWorker(settings, lambda: list(self._open.values()), background=background)
        self._open: dict[str, Space] = {}
        self._kept_up: dict[str, float] = {}
        # One for each, or a space that is being migrated would keep every caller of the others waiting.
        self._opening: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._background = background
        self._backing_up: dict[str, threading.Thread] = {}
        self._vault: VaultWatcher | None = None

    @cached_property
    def usage_writer(self) -> "UsageWriter":
        from erstwhile.recall.usage import UsageWriter

        return UsageWriter(self.settings)

    def space(self, name: str) -> Space:
        """Any space at all. Whether the caller may have it is the session's to say."""
        with self._opening[name]:
            if name not in self._open:
                self._open[name] = open_space(self.settings, name)
                if name == next(iter(self.settings.grants)):
                    self._vault = VaultWatcher(self.settings, self._open[name], background=self._background)
            if abs(time.time() - self._kept_up.get(name, 0)) > EVERY_SECONDS:
                self._kept_up[name] = time.time()
                keep_up(self._open[name], self.settings)
                self._start_backup(name)
            return self._open[name]

    def _start_backup(self, name: str) -> None:
        """A command has no background: its backup is taken when it closes, after it has answered."""
        if self._background:
            self._backing_up[name] = threading.Thread(target=back_up_daily, args=(self.settings, name), name="backup")
            self._backing_up[name].start()

    def close(self) -> None:
        if "usage_writer" in vars(self):
            self.usage_writer.close()
        if self._vault:
            self._vault.close()
        self.embeddings.close()
        for thread in self._backing_up.values():
            if thread is not threading.current_thread():  # the collector may close a session from any thread
                thread.join()
        for space in self._open.values():
            if not isinstance(sys.exception(), Unavailable):  # it would only fail likewise, and say so again
                back_up_daily(self.settings, space.name)
            space.database.close()
