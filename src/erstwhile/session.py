"""What one process has open on behalf of one author: its spaces and its model. The one place that wires them."""

import threading
from pathlib import Path

from erstwhile.model.changes import Author
from erstwhile.model.errors import Refused
from erstwhile.model.replies import headline
from erstwhile.model.writes import Decision
from erstwhile.projects import current_project, project_of
from erstwhile.recall import indexing
from erstwhile.recall.meaning import Meaning
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.store.sqlite import SqliteDatabase
from erstwhile.writing.commit import Intent


class Session:
    def __init__(self, settings: Settings, author: Author, *, project: str | None, background: bool) -> None:
        self.settings = settings
        self.author = author
        self.project = current_project() if not project else _project_or_folder(project)
        self.meaning = Meaning(settings, lambda: list(self._open.values()), background=background)
        self._open: dict[str, Space] = {}
        self._opening = threading.Lock()

    def space(self, name: str = "") -> Space:
        name = name.lower() or self.settings.space
        if name != self.settings.space:
            raise Refused(f'The space "{headline(name)}" was not granted here. Use {self.settings.space}.')
        with self._opening:
            if name not in self._open:
                space = Space(name, SqliteDatabase(self.settings.space_file(name)))
                indexing.ensure_current(space)
                self._open[name] = space
            return self._open[name]

    def intent(self, verb: str, request: Decision | None = None) -> Intent:
        if request is None:
            return Intent(self.author, verb, self.project)
        return Intent(self.author, verb, self.project, request.reason, request.certainty)

    def close(self) -> None:
        self.meaning.close()
        for space in self._open.values():
            space.database.close()


def _project_or_folder(project: str) -> str:
    return project_of(project) if (Path(project) / ".git").exists() else project
