"""Which project a folder belongs to. It reads git's files and doesn't run git, which may be absent or slow."""

import os
import re
from pathlib import Path

from erstwhile.model.records import GLOBAL

_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+?)"?\s*$', re.M | re.I)
_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/([^?#]+)|(?:[^/@]*@)?([^/:\\]{2,}):(?!//)(.+)", re.I)


def current_project() -> str:
    try:
        return project_of(os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd()))
    except FileNotFoundError:  # the working directory was deleted
        return GLOBAL


def project_of(directory: str) -> str:
    """The repository's remote, else its root, so that worktrees and clones agree; `global` outside one."""
    try:
        folder = Path(directory).resolve()
        for root in (folder, *folder.parents) if Path(directory).is_absolute() else ():
            if (root / ".git").exists():
                return _repository_name(root)
        # A transcript may outlive its folder, or come from another machine: the path is then the best name.
        return GLOBAL if folder.is_dir() else directory
    except (OSError, ValueError):
        return directory


def _repository_name(root: Path) -> str:
    git = root / ".git"
    if git.is_file():
        git = root / _read(git).removeprefix("gitdir:").strip()
    if (git / "commondir").is_file():
        git = (git / _read(git / "commondir").strip()).resolve()
        root = git.parent if git.name == ".git" else git
    remotes = dict(_REMOTE.findall(_read(git / "config"))) if (git / "config").is_file() else {}
    if match := _URL.match(remotes.get("origin") or next(iter(remotes.values()), "")):
        host, path = (match[1], match[2]) if match[1] else (match[3], match[4])
        return f"{host.lower()}/{path.strip('/').removesuffix('.git')}"
    return str(root)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
