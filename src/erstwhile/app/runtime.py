"""What one process has open, whoever it acts for: its spaces, its model, and what follows them in the background."""

import sys
import threading
import time
from collections import defaultdict
from functools import partial

from erstwhile.app.upkeep import EVERY_SECONDS, back_up_daily, keep_up
from erstwhile.files.vault.watcher import VaultWatcher
from erstwhile.model.errors import Unavailable
from erstwhile.recall.index.embedding import EmbeddingWorker
from erstwhile.recall.space import Space
from erstwhile.recall.usage import UsageWriter
from erstwhile.system.background import Task
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import open_space


class Runtime:
    """The open spaces of a process, with the workers that embed, record usage, back up and watch the vault."""

    def __init__(self, settings: Settings, *, background: bool, dashboard: str = "") -> None:
        self.settings = settings
        self.dashboard = dashboard  # its address, if this process serves it to the callers
        self.embeddings = EmbeddingWorker(settings, lambda: list(self._open.values()), background=background)
        self.usage_writer = UsageWriter(settings)
        self._open: dict[str, Space] = {}
        self._kept_up_at: dict[str, float] = {}
        # A lock for each space, or one that is being migrated would keep every caller of the others waiting.
        self._opening: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._background = background
        self._backups: dict[str, Task] = {}
        self._vault: VaultWatcher | None = None

    def space(self, name: str) -> Space:
        """Return a space, opened and with its upkeep done. Whether the caller may have it is the session's to say."""
        with self._opening[name]:
            if name not in self._open:
                self._open[name] = open_space(self.settings, name)
                if self._background:
                    Task("read-ahead", self._open[name].database.read_ahead)
                if name == next(iter(self.settings.grants)):
                    self._vault = VaultWatcher(self.settings, self._open[name], background=self._background)
            if abs(time.time() - self._kept_up_at.get(name, 0)) > EVERY_SECONDS:
                self._kept_up_at[name] = time.time()
                keep_up(self._open[name], self.settings)
                self._start_backup(name)
            return self._open[name]

    def _start_backup(self, name: str) -> None:
        """Take the daily backup in the background. A command has none, and takes it on closing, after its answer."""
        if self._background:
            self._backups[name] = Task("backup", partial(back_up_daily, self.settings, name), delays_exit=True)

    def close(self) -> None:
        """Finish the background work, take any backup that is due, and close the spaces."""
        self.usage_writer.close()
        if self._vault:
            self._vault.close()
        self.embeddings.close()
        for backup in self._backups.values():
            backup.wait()
        for space in self._open.values():
            if not isinstance(sys.exception(), Unavailable):  # it would only fail likewise, and say so again
                back_up_daily(self.settings, space.name)
            space.database.close()
