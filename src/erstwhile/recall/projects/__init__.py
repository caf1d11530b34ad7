"""Which project a folder belongs to."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path, PureWindowsPath

from erstwhile.model.records import PERSONAL
from erstwhile.model.remotes import is_hosted, remote_key
from erstwhile.recall.projects import known
from erstwhile.recall.projects.known import Checkout
from erstwhile.recall.projects.naming import Naming, is_up_to_date
from erstwhile.system.git import Repository, printable, read_repository, remote_name
from erstwhile.system.settings import Settings

_UNREADABLE = (OSError, ValueError, RuntimeError)  # the last is a loop of links
_MOST_SIBLINGS = 500
# Where desktop clients start a server when they have no folder open.
_PROGRAM_FOLDER = re.compile(
    r"\.app/Contents(/|$)|/Claude Extensions(/|$)|/AppData/Local/(Programs|AnthropicClaude)(/|$)"
    r"|^[a-z]:/(Windows|Program Files[^/]*)(/|$)",
    re.I,
)


def current_folder() -> str:
    """Return the folder that the client works in, or "" if it has none."""
    if "ERSTWHILE_FOLDER" in os.environ:
        folder = os.path.expanduser(os.environ["ERSTWHILE_FOLDER"])  # noqa: PTH111 - Path's raises for an unknown user
        return folder if Path(folder).is_absolute() else ""  # a client may leave its variable empty or unexpanded
    try:
        return os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd())
    except FileNotFoundError:  # the working directory was deleted, but its route still holds
        return os.environ.get("PWD", "")


def working_project(settings: Settings, folder: str) -> str:
    """Return the project of someone who works in the folder now. One that is gone and was never seen has none."""
    project = project_of(settings, folder)
    is_unknown = project == printable(folder) and not os.path.isdir(folder)  # noqa: PTH112 - Path's raises without access
    return PERSONAL if is_unknown and not known.load(settings).of_project(project) else project


def named_folder(given: str) -> str:
    """Return the folder that a `project` argument names, or "" if it is a project's name."""
    is_folder = given.startswith(".") or Path(given).is_absolute() or os.path.exists(Path(given, ".git"))  # noqa: PTH110
    return os.path.abspath(given) if is_folder and os.path.isdir(given) else ""  # noqa: PTH100, PTH112


def local_project(settings: Settings, given: str) -> str:
    """Return the project that a flag names, by its name or by its folder."""
    folder = named_folder(given)
    return project_of(settings, folder) if folder else given


def project_of(settings: Settings, directory: str, remote: str = "") -> str:
    """Return a folder's project: its repository's, else its own, and `personal` for the home or no folder.

    `remote` is the URL that a transcript recorded. It decides where the folder is gone, or holds another repository.
    """
    try:
        checkout = _checkout_of(settings, directory)
        if remote and not _has_remote(settings, checkout, remote):
            return Naming(settings, known.load(settings)).remote(remote_name(remote, Path(directory)))
        if checkout:
            return checkout.project
        if is_no_folder(directory):
            return PERSONAL
    except _UNREADABLE:
        pass
    return printable(directory)  # a transcript may outlive its folder, or come from another machine


def enclosing_projects(settings: Settings, directory: str) -> list[str]:
    """Return the other projects whose memory applies in a folder, nearest first.

    They are the names under which its repository's earlier memory lies, a submodule's superprojects, and the
    folders above one that is outside git.
    """
    found: list[str] = []
    with suppress(*_UNREADABLE):
        own = _checkout_of(settings, directory)
        if not own:
            return []
        found += [*own.earlier, other_name(settings, own.project)]
        if not own.is_repository:
            checkouts = known.load(settings).checkouts
            plain = {checkout.root: checkout.project for checkout in checkouts if not checkout.is_repository}
            found += [plain[parent] for parent in map(str, Path(own.root).parents) if parent in plain]
        for superproject in _superprojects(Path(directory).resolve()):
            outer = _checkout_of(settings, str(superproject))
            if outer:
                found += [outer.project, *outer.earlier]
        found = [name for name in dict.fromkeys(found) if name not in ("", own.project)]
    return found


def other_name(settings: Settings, project: str) -> str:
    """Return the name that a fresh clone on another machine would give this project, or "" if it is the same."""
    seen = known.load(settings)
    for checkout in reversed(seen.of_project(project)):
        key = remote_key(checkout.remote)
        is_numbered = remote_key(project).startswith(f"{key} (")
        if is_hosted(key) and seen.remotes.get(key) == project and key != remote_key(project) and not is_numbered:
            return checkout.remote
    return ""


def known_as(settings: Settings, project: str) -> str:
    """Return the name that this home's own clones have for a project that another machine names by its remote."""
    if not is_hosted(project):
        return project
    return known.load(settings).remotes.get(remote_key(project), project)


def forget(settings: Settings, projects: Collection[str]) -> None:
    """Drop what the home knows of these projects' folders and remotes."""
    with known.updating(settings) as seen:
        seen.checkouts = [checkout for checkout in seen.checkouts if checkout.project not in projects]
        seen.remotes = {key: project for key, project in seen.remotes.items() if project not in projects}
        for checkout in seen.checkouts:
            checkout.earlier = [name for name in checkout.earlier if name not in projects]


def is_no_folder(directory: str) -> bool:
    """Tell whether a working directory says nothing of the work: none, the home or above it, or a program's own."""
    if not Path(directory).is_absolute():
        return not (PureWindowsPath(directory).is_absolute() or directory.startswith("/"))
    folder = Path(os.path.realpath(directory.replace("\0", "")))
    if folder == folder.parent or _user_home().is_relative_to(folder) or _PROGRAM_FOLDER.search(folder.as_posix()):
        return True
    return os.path.exists(folder / "resources.pak")  # noqa: PTH110 - an Electron application is installed there


def checkout_root(directory: str) -> Path | None:
    """Return the top of the working tree that a folder lies in, if it lies in one."""
    with suppress(*_UNREADABLE):
        if Path(directory).is_absolute() and not is_no_folder(directory):
            return _repository_root(Path(directory).resolve())
    return None


def _user_home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 - Path's raises for an unknown user


def _checkout_of(settings: Settings, directory: str) -> Checkout | None:
    if not Path(directory).is_absolute() or is_no_folder(directory):
        return None
    folder = Path(directory).resolve()
    root = _repository_root(folder)
    repository = read_repository(root) if root else None
    if not folder.is_dir() or (root and not repository):
        former = _former_owner(settings, folder, root)
        if former:
            return former
    if repository:
        return _checkout_of_repository(settings, repository)
    for checkout in known.load(settings).checkouts:
        if _is_plain(checkout, root or folder):
            return checkout
    if not folder.is_dir():
        return None
    with known.updating(settings) as seen:
        return Naming(settings, seen).plain_folder(str(root or folder))


def _is_plain(checkout: Checkout, folder: Path) -> bool:
    return not checkout.is_repository and checkout.root == str(folder)


def _repository_root(folder: Path) -> Path | None:
    """Return the nearest folder with a `.git`. A repository of dotfiles in the home is not every folder's."""
    home = _user_home()
    for root in (folder, *folder.parents):
        if home.is_relative_to(root):
            return None
        if (root / ".git").exists():
            return root
    return None


def _superprojects(folder: Path) -> list[Path]:
    found = []
    root = _repository_root(folder)
    while root:
        root = _repository_root(root.parent)
        if not root or not (root / ".gitmodules").is_file():
            break
        found.append(root)
    return found


def _checkout_of_repository(settings: Settings, repository: Repository) -> Checkout:
    for checkout in reversed(known.load(settings).checkouts):
        if is_up_to_date(checkout, repository):
            return checkout
    with known.updating(settings) as seen:
        return Naming(settings, seen).repository(repository)


def _former_owner(settings: Settings, folder: Path, root: Path | None) -> Checkout | None:
    """Return the repository that a vanished folder was part of: one that was seen, or that lists it as a worktree."""
    seen = known.load(settings)
    held = seen.holding(folder)
    if held:
        place, checkout = held
        if root and root.is_relative_to(place) and read_repository(root):
            return None  # a repository that is still on disk is nearer
        return checkout
    if root:
        return None
    above = next(parent for parent in folder.parents if parent.is_dir())
    candidates = [*(Path(checkout.root) for checkout in seen.checkouts), *islice(above.glob("*/"), _MOST_SIBLINGS)]
    for candidate in candidates:
        with suppress(*_UNREADABLE):
            if not (candidate / ".git" / "worktrees").is_dir():
                continue
            repository = read_repository(candidate)
            if repository and any(folder.is_relative_to(worktree) for worktree in repository.worktrees):
                return _checkout_of_repository(settings, repository)
    return None


def _has_remote(settings: Settings, checkout: Checkout | None, url: str) -> bool:
    """Tell whether a recorded remote is or was the checkout's."""
    if not (checkout and checkout.is_repository):
        return False
    remote = remote_name(url, Path(checkout.root))
    repository = read_repository(Path(checkout.root))
    names = {*known.load(settings).names(checkout.project), checkout.remote}
    if repository:
        names.update(repository.other_remotes)
    return remote_key(remote) in map(remote_key, names)
