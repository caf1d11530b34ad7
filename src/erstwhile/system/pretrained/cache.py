"""Finds a model's files in the Hugging Face cache, without paying for that library's import."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_CONTENT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

Has = Callable[[str], bool]  # whether a model has the file of this name
# Names the files that a model needs, given a way to ask whether it has one. Raises FileNotFoundError for a lack.
Needs = Callable[[Has], list[str]]


@dataclass(frozen=True, slots=True)
class HubModel:
    """A model on the hub: which of its files are wanted, and what to say when they can't be had."""

    name: str
    needs: Needs
    role: str  # what a message calls it, such as "The embedding model"
    if_refused: str  # the mend when the hub lacks a file or denies it
    meanwhile: str  # what works without it
    commit: str = ""  # the only one that will do, if there is such


def folder(model: str) -> Path:
    """Return the model's folder in the cache, by the variables that the hub's library reads."""
    setting = os.environ.get
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(cache)).expanduser() / "--".join(["models", *model.split("/")])


def absence(snapshot: Path, name: str) -> Path:
    """Return the mark by which the cache tells a file that the model lacks from one that was never fetched."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / name


def find(model: HubModel) -> tuple[Path, list[str]] | None:
    """Return a whole snapshot of the model and the names of its files, or None.

    The main branch's comes first. Another program may have moved it, so any will do unless a commit is named.
    """
    cached = folder(model.name)
    try:
        main = [ref.read_text(errors="replace").strip() for ref in cached.glob("refs/main")]
        snapshots = list(cached.glob(f"snapshots/{model.commit or '*'}"))
    except OSError:
        return None
    for snapshot in sorted(snapshots, key=lambda path: (path.name not in main, path.name)):
        names = _names_if_whole(snapshot, model.needs)
        if names:
            return snapshot, names
    return None


def is_sound(model: HubModel) -> bool:
    """Return whether all of the model's files are cached and match their checksums."""
    found = find(model)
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
