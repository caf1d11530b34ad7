"""Which commit was checked out at a moment. It only reads git's files."""

import re
from contextlib import suppress
from pathlib import Path

_HASH = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_MOVE = re.compile(rf"^{_HASH} ({_HASH}) [^\t\n]*> (\d+) [+-]\d+", re.M)
_LOG_BYTES = 1_000_000


def commit_at(directory: str, at: int | None) -> str:
    """Empty where it can't be told. Without a reflog, it is the commit of now."""
    with suppress(OSError, ValueError):
        if git := _git_folder(Path(directory)):
            if at is None or not (moves := _MOVE.findall(_read(git / "logs" / "HEAD", last=_LOG_BYTES))):
                return _head(git)
            return next((commit for commit, second in reversed(moves) if int(second) * 1_000_000 <= at), "")
    return ""


def _git_folder(folder: Path) -> Path | None:
    for root in (folder, *folder.parents) if folder.is_absolute() else ():
        if (git := root / ".git").exists():
            return root / _read(git).removeprefix("gitdir:").strip() if git.is_file() else git
    return None


def _head(git: Path) -> str:
    head = _read(git / "HEAD")
    if head.startswith("ref:"):
        ref, shared = head.removeprefix("ref:").strip(), git / _read(git / "commondir")
        packed = (line for line in _read(shared / "packed-refs").splitlines() if line.endswith(f" {ref}"))
        head = _read(shared / ref) or next(packed, "").partition(" ")[0]
    return head if re.fullmatch(_HASH, head) else ""


def _read(path: Path, last: int = 2**31) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - last, 0))
        return file.read().decode(errors="replace").strip()
