"""Real git repositories for tests, with commits at chosen times."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path


def moment(when: str) -> int:
    """Return an ISO date or time in UTC as a stored time."""
    return int(datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp()) * 1_000_000


class GitRepository:
    """A new repository on the branch `main`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        if not (root / ".git").exists():
            self.git("init", "--initial-branch=main", "--template=")

    def git(self, *arguments: str, when: str = "") -> str:
        """Run git here and return what it printed. `when` is an ISO date or time in UTC, and by default now."""
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        for role in ("AUTHOR", "COMMITTER"):
            environment[f"GIT_{role}_NAME"] = "Test"
            environment[f"GIT_{role}_EMAIL"] = "test@example.com"
            if when:
                environment[f"GIT_{role}_DATE"] = f"{moment(when) // 1_000_000} +0000"
        command = ["git", "-c", "maintenance.auto=false", *arguments]
        done = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def write(self, files: dict[str, str | None]) -> None:
        """Write files into the working tree. None deletes one."""
        for name, text in files.items():
            path = self.root / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")

    def commit(self, files: dict[str, str | None] | None = None, *, when: str = "", message: str = "Change") -> str:
        """Write files, commit the whole working tree, and return the commit."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message, when=when)
        return self.git("rev-parse", "HEAD")

    def clone(self, root: Path, *options: str) -> "GitRepository":
        """Return a clone, which has only the commits that a branch or a tag reaches."""
        self.git("clone", *options, self.root.as_uri(), str(root))
        return GitRepository(root)
