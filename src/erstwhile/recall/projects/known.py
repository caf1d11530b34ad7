"""The folders and remotes that a home has seen, each with its project: `projects.json`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import PurePath

from erstwhile.model.remotes import remote_key
from erstwhile.system.disk import replace_file
from erstwhile.system.settings import Settings

_FILE = "projects.json"
_PATIENCE_SECONDS = 2


@dataclass(slots=True)
class Checkout:
    """A repository's main folder, or a folder outside git, as it was last seen."""

    root: str
    project: str
    is_repository: bool = True
    remote: str = ""
    made_ns: int = 0
    first_log: str = ""
    earlier: list[str] = field(default_factory=list)  # other projects that hold what was said here before
    worktrees: list[str] = field(default_factory=list)  # also those that have been removed
    former_roots: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Known:
    """The content of `projects.json`."""

    checkouts: list[Checkout] = field(default_factory=list)  # the one seen first comes first
    remotes: dict[str, str] = field(default_factory=dict)  # the project of each `remote_key`

    def of_project(self, project: str) -> list[Checkout]:
        return [checkout for checkout in self.checkouts if checkout.project == project]

    def holding(self, folder: PurePath) -> tuple[str, Checkout] | None:
        """Return the nearest folder at or above this one that a repository has or had, with that repository."""
        owners = {
            place: checkout
            for checkout in self.checkouts
            if checkout.is_repository
            for place in (*checkout.former_roots, *checkout.worktrees, checkout.root)
        }
        places = map(str, (folder, *folder.parents))
        return next(((place, owners[place]) for place in places if place in owners), None)

    def names(self, project: str) -> set[str]:
        """Return every name that the project goes or went by."""
        if not self.of_project(project):
            project = self.remotes.get(remote_key(project), project)
        names = {project, *(key for key, owner in self.remotes.items() if owner == project)}
        for checkout in self.of_project(project):
            names.update(checkout.earlier)
        return names


def load(settings: Settings) -> Known:
    """Read the file. Without a sound one, projects are found again by their remotes and paths."""
    try:
        stored = json.loads((settings.home / _FILE).read_bytes())
        return Known([Checkout(**checkout) for checkout in stored["checkouts"]], dict(stored["remotes"]))
    except (OSError, ValueError, TypeError, KeyError):
        return Known()


@contextmanager
def updating(settings: Settings) -> Iterator[Known]:
    """Yield the file's content, and save what the block makes of it. A missing or read-only home is left alone."""
    from filelock import FileLock

    with ExitStack() as held:
        is_locked = False
        if settings.home.is_dir():
            with suppress(OSError):  # a timeout is one too
                held.enter_context(FileLock(settings.home / ".projects.lock", timeout=_PATIENCE_SECONDS, mode=0o600))
                is_locked = True
        known = load(settings)
        yield known
        if is_locked:
            with suppress(OSError):
                replace_file(settings.home / _FILE, json.dumps(asdict(known), indent=1).encode())
