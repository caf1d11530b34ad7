"""Applies the owner's routes to files and to what is found in them."""

import os
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from erstwhile.model.records import GLOBAL
from erstwhile.projects import project_of
from erstwhile.readers.file import UnknownFormat, printable
from erstwhile.routes import IGNORE, destination
from erstwhile.settings import Settings

IGNORED = "ignored by a route"


class Routing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._project_of = cache(partial(project_of, settings))

    def project(self, directory: str) -> str:
        return self._project_of(directory) if directory else GLOBAL

    def space(self, path: Path, directory: str = "") -> str:
        """As `destination` has it, for a source from that file and, if it says so, that working directory."""
        if not self._settings.routes:
            return ""
        folder = directory or os.path.realpath(path if os.path.isdir(path) else path.parent)  # noqa: PTH112
        project = self.project(folder)
        return destination(self._settings, path, directory, project="" if project == GLOBAL else project)

    def wants(self, path: Path) -> bool:
        return self.space(path) != IGNORE

    def refuse_store(self, file: Path) -> None:
        """Before anything opens the file: closing it again would drop this process's locks on a live database."""
        with suppress(OSError):  # reading it says what is wrong
            if Path(os.path.realpath(file)).parent.samefile(self._settings.spaces_folder):
                raise UnknownFormat(f"Can't import {printable(file)}: it is Erstwhile's own store. Import an export.")

    def ignores_project(self, project: object) -> bool:
        return isinstance(project, str) and destination(self._settings, project=project) == IGNORE
