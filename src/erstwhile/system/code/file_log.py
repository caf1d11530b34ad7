"""The commits that changed one file, read from a checkout."""

from dataclasses import dataclass
from pathlib import Path

from erstwhile.model.time.dates import SECOND
from erstwhile.system.code.process import CannotTell, Git

_FIELDS = ("%h", "%ct", "%an", "%s")


@dataclass(frozen=True, slots=True)
class LoggedCommit:
    """A commit in a line."""

    hash: str
    at: int
    author: str
    subject: str


def commits_since(root: str, path: str, since: int, *, limit: int) -> list[LoggedCommit] | None:
    """Return the commits after a time that changed a file, the latest first, or None if git can't tell."""
    options = ["--no-merges", "--no-follow", "-z", f"--max-count={limit}", f"--max-age={since // SECOND}"]
    try:
        output = Git(Path(root)).run("log", *options, f"--format={'%x00'.join(_FIELDS)}", "HEAD", "--", path)
    except CannotTell:
        return None
    fields = output.decode(errors="replace").split("\0")[:-1]
    rows = (fields[start : start + len(_FIELDS)] for start in range(0, len(fields), len(_FIELDS)))
    return [LoggedCommit(hash, int(at) * SECOND, author, subject) for hash, at, author, subject in rows]
