"""The spaces that one import writes to."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.spaces import open_space
from erstwhile.store.storage import storage_of

# After one of these, the same file may have something to add again.
_TAKING_BACK = ["undo", "revise", "erase"]


class Targets(ExitStack):
    def __init__(self, settings: Settings, *, dry_run: bool) -> None:
        super().__init__()
        self._settings, self._dry_run = settings, dry_run
        self._open: dict[str, Space] = {}
        self._taken_back_at: dict[str, int] = {}

    def space(self, name: str) -> Space:
        """A dry run plans against an empty stand-in for a space that doesn't exist yet."""
        if name not in self._open:
            settings = self._settings
            if self._dry_run and not self.exists(name):
                home = Path(self.enter_context(tempfile.TemporaryDirectory()))
                settings = settings.model_copy(update={"home": home, "database_url": ""})
            self._open[name] = open_space(settings, name)
            self.callback(self._open[name].database.close)
        return self._open[name]

    def head(self, name: str) -> str:
        with self.space(name).view() as view:
            return change.id if (change := view.ledger.head()) else ""

    def still_holds(self, name: str, change_id: str) -> bool:
        """Whether the space has that change, and has taken nothing back since."""
        if not (name in self._open or self.exists(name)):
            return False
        with self.space(name).view() as view:
            if name not in self._taken_back_at:
                positions = (change.position for change in view.ledger.changes(verb=_TAKING_BACK))
                self._taken_back_at[name] = max(positions, default=0)
            change = view.ledger.change(id=change_id)
            return change is not None and change.position >= self._taken_back_at[name]

    def exists(self, name: str) -> bool:
        return name in storage_of(self._settings).names()
