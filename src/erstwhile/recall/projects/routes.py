"""Where what is said in or read from a folder or a project goes: the list `[[routes]]` in `config.toml`."""

import os
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any, Self

from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, Mode
from erstwhile.model.remotes import remote_key
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import parse, validate_request
from erstwhile.recall.projects import (
    current_folder,
    enclosing_projects,
    known,
    named_folder,
    project_of,
    working_project,
)
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import Route

IGNORE = "ignore"


@dataclass(frozen=True, slots=True)
class Workplace:
    """Where a caller works: its folders, of which the first gives the project unless one was `named`."""

    folders: tuple[str, ...] = ()
    named: str = ""

    @classmethod
    def here(cls, project: str | None) -> Self:
        """Return this process's workplace. `project` is a flag's value: a project's name, a folder, or nothing."""
        folder = named_folder(project) if project else ""
        if folder:
            return cls((folder,))
        return cls((current_folder(),), project or "")

    @property
    def folder(self) -> str:
        return next(iter(self.folders), "")

    def project(self, settings: Settings) -> str:
        return self.named or working_project(settings, self.folder)

    def names_another_project(self, settings: Settings) -> bool:
        """Tell whether the caller works in one project's folder, and has named another."""
        if not (self.named and self.folder):
            return False
        return project_of(settings, self.folder) not in known.load(settings).names(self.named)

    def enclosing(self, settings: Settings) -> list[str]:
        return [] if self.named else enclosing_projects(settings, self.folder)

    def route(self, settings: Settings) -> str:
        """Return what `destination` does. If any of the folders is ignored, all of the work is."""
        if not settings.routes:
            return ""
        routes = [destination(settings, folder, project=project_of(settings, folder)) for folder in self.folders]
        if self.named or not self.folders:
            routes.insert(0, destination(settings, project=self.project(settings)))
        if IGNORE in routes:
            return IGNORE
        return next((route for route in routes if route), "")


def route_of_write(settings: Settings, route: str, model: type[writes.Write], arguments: Mapping[str, Any]) -> str:
    """Return the route of a write made from a workplace with that `route`, and refuse one that breaks it."""
    if not settings.routes:
        return route
    if route == IGNORE:
        raise _ignored("this folder")
    request = validate_request(model, arguments)
    named = {destination(settings, project=project) if project else "" for project in _projects_named(request)}
    if IGNORE in named:
        raise _ignored("that project")
    routes = {its_route or route for its_route in named} or {route}
    if len(routes) > 1:
        raise Refused("The owner's routes send these projects to different spaces. Make one call for each project.")
    route = routes.pop()
    if route and request.space.lower() not in ("", route):
        raise Refused(f"The owner's routes send this to the space {route}. Nothing was changed. Leave `space` out.")
    return route


def routed_grants(settings: Settings, route: str) -> dict[str, Mode]:
    """Return the grants with the routed space first. A route grants its space, unless `space` is set without it."""
    grants = settings.grants
    if route in ("", IGNORE) or ("space" in settings.model_fields_set and route not in grants):
        return grants
    return {route: settings.mode} | grants


def require_granted(route: str, grants: Mapping[str, Mode]) -> None:
    """Refuse a write whose route leads to a space that the caller lacks: it must not land in another."""
    if route and route not in grants:
        raise Refused(
            f"The owner's routes send this to the space {route}, but `space` names only {', '.join(grants)} here. "
            f"Nothing was changed. The owner can leave `space` unset, or add {route} to it."
        )


def _ignored(what: str) -> Refused:
    return Refused(
        f"The owner's routes, in config.toml, keep {what} out of the memory. Nothing was changed. "
        "Don't store it another way."
    )


def _projects_named(request: writes.Write) -> list[str]:
    """Return each item's `project`, which may be empty. An item that is not valid is left for the plan to refuse."""
    if isinstance(request, writes.Ingest):
        return [request.project]
    items: list[tuple[type[writes.Content], object]] = []
    if isinstance(request, writes.Remember):
        items = [(writes.NewMemory, item) for item in request.memories]
    elif isinstance(request, writes.Revise):
        items = [(writes.Revision, item) for item in request.revisions]
    projects = []
    for model, item in items:
        with suppress(Refused):
            projects.append(parse(model, item).project)
    return projects


def destination(settings: Settings, *places: str | Path, project: str = "") -> str:
    """Return a space's name, IGNORE, or "" where no route applies. The first route that matches decides.

    The places are the file's own path and, for a transcript, the folder that the session ran in. A worktree
    counts as its main folder too. A project counts under each of its names and, without places, as its folders.
    """
    if not settings.routes:
        return ""
    known_projects = known.load(settings)
    names = known_projects.names(project) if project and project != GLOBAL else set()
    folders = [os.fspath(place) for place in places if place]
    checkouts = [checkout for name in sorted(names) for checkout in known_projects.of_project(name)]
    if folders:
        real = [Path(os.path.realpath(folder.replace("\0", ""))) for folder in folders]
        for checkout in checkouts:
            if any(folder.is_relative_to(worktree) for folder in real for worktree in checkout.worktrees):
                folders.append(checkout.root)
    else:
        folders = [checkout.root for checkout in checkouts]
        if not checkouts and Path(project).is_absolute():
            folders.append(project)
    paths = [spelling for folder in folders for spelling in _spellings(folder)]
    return next((route.space for route in settings.routes if _matches(route, settings.home, paths, names)), "")


def dashed_destinations(settings: Settings, name: str) -> list[str]:
    """Return where each route leads that may cover a folder, given only its path with dashes between the words."""
    checkouts = known.load(settings).checkouts
    spaces = []
    for route in settings.routes:
        if route.project:
            routed = [checkout for checkout in checkouts if _matches(route, settings.home, [], {checkout.project})]
            folders = {PurePath(path) for checkout in routed for path in (checkout.root, *checkout.worktrees)}
        else:
            folders = _folders_of(route, settings.home)
        if any(_may_hold(folder, name) for folder in folders):
            spaces.append(route.space)
    return spaces


def _may_hold(folder: PurePath, name: str) -> bool:
    """Tell whether a dashed name can be that of this folder, whose names may be patterns, or of one inside it."""
    pattern = re.sub(r"\[[^]]+]|\?", "*", str(folder).lower())
    pattern = re.sub(r"[^a-z0-9*]+", "-", pattern).strip("-")
    pattern = re.sub(r"-?\*-?", "*", pattern)  # what a star stands for may have left no letter
    name = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return not pattern or fnmatchcase(f"{name}-", f"{pattern}-*")


def _matches(route: Route, home: Path, paths: list[PurePath], names: set[str]) -> bool:
    """Tell whether a route names one of these projects, or a folder that holds one of these paths."""
    if route.project:
        patterns = {_folded(route.project), _folded(remote_key(route.project))}
        spellings = {_folded(spelling) for name in names for spelling in (name, remote_key(name))}
        return any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in patterns)
    folders = _folders_of(route, home)
    return any(_is_within(path, folder) for path in paths for folder in folders)


def _folders_of(route: Route, home: Path) -> set[PurePath]:
    return _spellings(home / os.path.expanduser(route.folder))  # noqa: PTH111 - Path's raises for an unknown user


def _is_within(path: PurePath, folder: PurePath) -> bool:
    """Tell whether a path is inside a folder, whose names may be patterns."""
    if len(path.parts) < len(folder.parts):
        return False
    pairs = zip(path.parts, folder.parts, strict=False)
    return all(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)


def _spellings(place: str | Path) -> set[PurePath]:
    """Return a path as written and with its links followed, so that neither name gets round a route."""
    place = str(place).replace("\0", "")
    written = os.path.normpath(place)
    resolved = os.path.realpath(place) if Path(written).is_absolute() else written
    return {PurePath(_folded(written)), PurePath(_folded(resolved))}


def _folded(name: str) -> str:
    """Return a name without its case and Unicode form, which many disks ignore."""
    return unicodedata.normalize("NFC", name).casefold()
