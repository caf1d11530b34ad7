"""Reads git's files: a repository's remotes and worktrees, and the commit checked out at a moment.

It doesn't run git, which may be absent or slow.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from erstwhile.model import limits
from erstwhile.model.identity import digest
from erstwhile.model.remotes import hosted_name
from erstwhile.model.secrets import scrub

_SECTION = re.compile(r'\[(?:(\w++) "([^"]++)"\])?')
_SETTING = re.compile(r'(\w++)\s*+=\s*+(?:"([^"]++)"|((?:\S|[ \t]++(?![#;]))++))')
_SSH_SETTING = re.compile(r"^[ \t]*+(host|hostname|match)[ \t=]++(.*)", re.I | re.M)
_LOGGED_TIME = re.compile(r"> (\d{1,12}) [+-]\d{4}")
# These name where a repository came from, which unrelated ones may share.
_OTHERS_REMOTES = ("upstream", "template")
_MAX_CHARACTERS = 1_000_000
# Git writes these once, when it makes a repository, and a move keeps their times.
_MADE_AT_INIT = ("description", "info/exclude", "hooks/pre-commit.sample")

_HASH = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MOVE = re.compile(rf"^{_HASH} ({_HASH}) [^\t\n]*> (\d+) [+-]\d+", re.M)
_LOG_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Repository:
    """A repository as it stands on disk. A linked worktree gives the same as its main folder."""

    root: str
    remote: str  # as a project's name: `origin`, or else the first that is its own
    has_origin: bool
    other_remotes: tuple[str, ...]
    worktrees: tuple[str, ...]
    made_ns: int  # 0 where git left no sign of it
    first_log: str  # a digest of the first entry in its reflog
    first_log_seconds: int
    is_clone: bool


def read_repository(folder: Path) -> Repository | None:
    """Return the repository whose `.git` is in this very folder, if git's files for it are still there."""
    root = folder
    git = folder / ".git"
    if git.is_file():
        git = folder / _read(git).removeprefix("gitdir:").strip()
    if (git / "commondir").is_file():
        git = (git / _read(git / "commondir").strip()).resolve()
        root = git.parent if git.name == ".git" else git
    if not git.is_dir():
        return None
    remotes: dict[str, str] = {}
    for name, url in _settings(git / "config", "remote", "url"):
        remotes.setdefault(name, remote_name(url, root))
    own = [url for name, url in remotes.items() if name.lower() not in _OTHERS_REMOTES]
    remote = remotes.get("origin") or next(iter(own), "")
    first_log = _read(git / "logs" / "HEAD", 2_000).partition("\n")[0]
    logged = _LOGGED_TIME.search(first_log)
    return Repository(
        root=str(root),
        remote=remote,
        has_origin="origin" in remotes,
        other_remotes=tuple(other for other in remotes.values() if other != remote),
        worktrees=_worktrees(git),
        made_ns=_made_ns(git),
        first_log=digest(first_log) if first_log else "",
        first_log_seconds=int(logged[1]) if logged else 0,
        is_clone="\tclone: " in first_log,
    )


def remote_name(url: str, root: Path) -> str:
    """Return the project name for a remote's URL, after the user's own shorthands in git's and SSH's settings."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path's raises for an unknown user
    for config in (home / ".gitconfig", home / ".config" / "git" / "config"):
        for base, shorthand in _settings(config, "url", "insteadof"):
            # One that rewrites a whole address only picks a mirror or a protocol.
            if url.startswith(shorthand) and "." not in shorthand:
                url = base + url.removeprefix(shorthand)
    name = hosted_name(url)
    if name:
        host, _, path = name.partition("/")
        return printable(f"{_real_host(host, home)}/{path}")
    path = os.path.realpath(root / url.removeprefix("file://").replace("\0", ""))
    return printable(path.removesuffix(f"{os.sep}.git"))


def printable(name: str) -> str:
    """Return a path or an address as a project's name: valid text, without secrets."""
    return scrub(name.replace("\0", "")).text.encode("utf-8", "backslashreplace").decode()


def _real_host(host: str, home: Path) -> str:
    """Return the host that an SSH alias stands for. A real name that is only reached through another is kept."""
    applies = False
    for keyword, value in _SSH_SETTING.findall(_read(home / ".ssh" / "config")):
        names = value.lower().replace('"', "").split()
        if keyword.lower() != "hostname":
            applies = host in names
        elif applies and names and "%" not in names[0] and ("." not in host or names[0] in host):
            return str(names[0])
    return host


def _settings(config: Path, section: str, key: str) -> list[tuple[str, str]]:
    """Return the subsection and value of each `key` under a heading such as `[remote "origin"]`."""
    found = []
    subsection = ""
    for line in map(str.strip, _read(config).split("\n")):
        heading = _SECTION.match(line)
        if heading:
            subsection = heading[2] if (heading[1] or "").lower() == section else ""
        elif subsection and (setting := _SETTING.match(line)) and setting[1].lower() == key:
            found.append((subsection, (setting[2] or setting[3])[: limits.NAME_CHARS]))
    return found


def _worktrees(git: Path) -> tuple[str, ...]:
    listings = sorted((git / "worktrees").glob("*/gitdir"))
    links = (listing.parent / _read(listing).strip() for listing in listings)
    return tuple(os.path.realpath(link.parent) for link in links if link.name == ".git")


def _made_ns(git: Path) -> int:
    times = []
    for name in _MADE_AT_INIT:
        with suppress(OSError):
            times.append((git / name).stat().st_mtime_ns)
    return min(times, default=0)


def _read(path: Path, characters: int = _MAX_CHARACTERS) -> str:
    """Return the start of a regular file, or "" if there is none that can be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                return stream.read(characters)
    return ""


def commit_at(directory: str, at: int | None) -> str:
    """Return the commit that was checked out at a time, or "" if unknown. Without a reflog, it is today's."""
    with suppress(OSError, ValueError):
        git = _git_folder(Path(directory))
        if not git:
            return ""
        if at is None:
            return _head(git)
        moves = _MOVE.findall(_read_ref(git / "logs" / "HEAD", last=_LOG_BYTES))
        if not moves:
            return _head(git)
        for commit, second in reversed(moves):
            if int(second) * 1_000_000 <= at:
                return str(commit)
    return ""


def branch_in(directory: str) -> str:
    """Return the branch that is checked out, or "" if there is none."""
    with suppress(OSError, ValueError):
        git = _git_folder(Path(directory))
        head = _read_ref(git / "HEAD") if git else ""
        if head.startswith("ref:"):
            return head.removeprefix("ref:").strip().removeprefix("refs/heads/")
    return ""


def _git_folder(folder: Path) -> Path | None:
    if not folder.is_absolute():
        return None
    for root in (folder, *folder.parents):
        git = root / ".git"
        if git.is_file():
            return root / _read_ref(git).removeprefix("gitdir:").strip()
        if git.exists():
            return git
    return None


def _head(git: Path) -> str:
    head = _read_ref(git / "HEAD")
    if head.startswith("ref:"):
        ref = head.removeprefix("ref:").strip()
        shared = git / _read_ref(git / "commondir")
        packed = (line for line in _read_ref(shared / "packed-refs").splitlines() if line.endswith(f" {ref}"))
        head = _read_ref(shared / ref) or next(packed, "").partition(" ")[0]
    return head if re.fullmatch(_HASH, head) else ""


def _read_ref(path: Path, last: int = 2**31) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - last, 0))
        return file.read().decode(errors="replace").strip()
