"""Finds a model's files in the Hugging Face cache, without paying for that library's import."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

_CONTENT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# Names the files that a model needs, given a way to ask whether it has one. Raises FileNotFoundError for a lack.
Needs = Callable[[Callable[[str], bool]], list[str]]


def folder(model: str) -> Path:
    """Return the model's folder in the cache, by the variables that the hub's library reads."""
    setting = os.environ.get
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(cache)).expanduser() / "--".join(["models", *model.split("/")])


def absence(snapshot: Path, name: str) -> Path:
    """Return the mark by which the cache tells a file that the model lacks from one that was never fetched."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / name


def find(model: str, needs: Needs) -> tuple[Path, list[str]] | None:
    """Return a whole snapshot of the model and the names of its files, or None.

    The main branch's comes first. Any other will do, since another program may have moved the branch.
    """
    try:
        main = [ref.read_text(errors="replace").strip() for ref in folder(model).glob("refs/main")]
        snapshots = sorted(folder(model).glob("snapshots/*"), key=lambda path: (path.name not in main, path.name))
    except OSError:
        return None
    for snapshot in snapshots:
        names = _names_if_whole(snapshot, needs)
        if names:
            return snapshot, names
    return None


def is_sound(model: str, needs: Needs) -> bool:
    """Return whether all of the model's files are cached and match their checksums."""
    found = find(model, needs)
    if found is None:
        return False
    snapshot, names = found
    try:
        for name in names:
            checked_hash(snapshot / name)
    except (OSError, ValueError):
        return False
    return True


def checked_hash(path: Path) -> str:
    """Return the file's SHA-256, or raise `ValueError` if the file is damaged.

    The cache links a file to a blob that is named for its SHA-256 or its git hash, which gives damage away.
    """
    expected = path.readlink().name if path.is_symlink() else ""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if _CONTENT_HASH.fullmatch(expected) and expected != digest and expected != _git_hash(path):
        raise ValueError(f"{path.name} does not match its checksum")
    return digest


def _names_if_whole(snapshot: Path, needs: Needs) -> list[str]:
    try:
        names = needs(lambda name: not absence(snapshot, name).exists())
        return names if all((snapshot / name).is_file() for name in names) else []
    except OSError:
        return []


def _git_hash(path: Path) -> str:
    header = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: header).hexdigest()
