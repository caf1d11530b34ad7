"""Finds a model's files in the Hugging Face cache, without paying for that library's import."""

import hashlib
import os
import re
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

CONTENT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

# Names the files that a model needs, given a way to ask whether it has one. Raises FileNotFoundError for a lack.
Needs = Callable[[Callable[[str], bool]], list[str]]


def folder(model: str) -> Path:
    setting = os.environ.get
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(cache)).expanduser() / "--".join(["models", *model.split("/")])


def absence(snapshot: Path, name: str) -> Path:
    """The mark by which the cache tells a file that the model lacks from one that was never fetched."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / name


def find(model: str, needs: Needs) -> tuple[Path, list[str]] | None:
    """The main branch's snapshot if it is whole, or else any that is: another program may have moved the branch."""
    try:
        main = [ref.read_text(errors="replace").strip() for ref in folder(model).glob("refs/main")]
        snapshots = sorted(folder(model).glob("snapshots/*"), key=lambda path: (path.name not in main, path.name))
    except OSError:
        return None
    return next(((path, names) for path in snapshots if (names := _whole(path, needs))), None)


def _whole(snapshot: Path, needs: Needs) -> list[str]:
    try:
        names = needs(lambda name: not absence(snapshot, name).exists())
        return names if all((snapshot / name).is_file() for name in names) else []
    except OSError:
        return []


def checked_hash(path: Path) -> str:
    """The file's SHA-256. The cache links a file to a blob named for its content, which gives damage away."""
    blob = path.readlink().name if path.is_symlink() else ""
    with path.open("rb") as file:
        digest = hash_of(file, expected=blob)
    if digest is None:
        raise ValueError(f"{path.name} does not match its checksum")
    return digest


def hash_of(file: BufferedIOBase, *, expected: str) -> str | None:
    """The SHA-256, or None if `expected` is a SHA-256 or a git hash of other content."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not CONTENT_HASH.fullmatch(expected) or expected == digest:
        return digest
    git = hashlib.sha1(b"blob %d\0" % file.tell(), usedforsecurity=False)
    file.seek(0)
    return digest if hashlib.file_digest(file, lambda: git).hexdigest() == expected else None
