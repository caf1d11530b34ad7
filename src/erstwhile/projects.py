"""Which project a folder belongs to. It reads git's files and doesn't run git, which may be absent or slow."""

import os
import re
from pathlib import Path

from erstwhile.model import limits
from erstwhile.model.records import GLOBAL
from erstwhile.model.secrets import scrub
from erstwhile.settings import Settings

_SECTION = re.compile(r'\[(?:remote "([^"]++)"\])?', re.I)
_SETTING = re.compile(r'url\s*+=\s*+(?:"([^"]++)"|((?:\S|[ \t]++(?![#;]))++))', re.I)
_MAX_CHARACTERS = 1_000_000
_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?(\[[\da-f:]+\]|[^/:]+)(?::\d*)?/([^?#]+)", re.I)
_SSH_SHORTHAND = re.compile(r"(?![a-z+]+://)(?:[^/]*@)?([^/:\\]{2,}):(.+)", re.I)  # one letter would be a drive


def current_project(settings: Settings) -> str:
    try:
        return project_of(settings, os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd()))
    except FileNotFoundError:  # the working directory was deleted
        return GLOBAL


def local_project(settings: Settings, given: str | None) -> str:
    """From a flag, which may name a project or a repository's folder."""
    if not given:
        return current_project(settings)
    return project_of(settings, given) if (Path(given) / ".git").exists() else given


def enclosing_projects(settings: Settings, directory: str) -> list[str]:
    """The projects around the folder's own, nearest first: a submodule's superprojects."""
    parents = (parent for parent in Path(directory).parents if (parent / ".gitmodules").is_file())
    own = project_of(settings, directory)
    return [name for name in (project_of(settings, str(parent)) for parent in parents) if name != own]


def project_of(settings: Settings, directory: str, remote: str = "") -> str:
    """The repository's remote, else its root, so that worktrees and clones agree; `global` outside one."""
    match = _URL.match(remote) or _SSH_SHORTHAND.match(remote)
    if match and not Path(directory).is_dir():
        return scrub(f"{match[1].lower()}/{match[2].strip('/').removesuffix('.git')}").text
    return scrub(_name(directory).replace("\0", "")).text.encode("utf-8", "backslashreplace").decode()


def _name(directory: str) -> str:
    try:
        folder = Path(directory).resolve()
        for root in (folder, *folder.parents) if Path(directory).is_absolute() else ():
            if (root / ".git").exists():
                return _repository_name(root)
        # A transcript may outlive its folder, or come from another machine: the path is then the best name.
        return GLOBAL if folder.is_dir() else directory
    except (OSError, ValueError, RuntimeError):  # the last is a loop of links
        return directory


def _repository_name(root: Path) -> str:
    git = root / ".git"
    if git.is_file():
        git = root / _read(git).removeprefix("gitdir:").strip()
    if (git / "commondir").is_file():
        git = (git / _read(git / "commondir").strip()).resolve()
        root = git.parent if git.name == ".git" else git
    remotes = _remotes(_read(git / "config")) if (git / "config").is_file() else {}
    remote = remotes.get("origin") or next(iter(remotes.values()), "")
    if match := _URL.match(remote) or _SSH_SHORTHAND.match(remote):
        host, path = match.groups()
        return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"
    return str(root)


def _remotes(config: str) -> dict[str, str]:
    remotes: dict[str, str] = {}
    name = None
    for line in map(str.strip, config.split("\n")):
        if section := _SECTION.match(line):
            name = section[1]
        elif name and (url := _SETTING.match(line)):
            remotes.setdefault(name, (url[1] or url[2])[: limits.NAME_CHARS])
    return remotes


def _read(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_MAX_CHARACTERS)
