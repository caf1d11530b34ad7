"""Brings the vault and the ledger into step, one process at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from erstwhile.model.changes import Author
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.replies import Reply
from erstwhile.private import make_folder
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.store.vault import VaultFiles
from erstwhile.vault import generated
from erstwhile.vault.files import Files
from erstwhile.vault.run import CHANNEL, Run

PATIENCE_SECONDS = 60


class Busy(Unavailable):
    """Another process is syncing."""


def sync(
    space: Space,
    settings: Settings,
    author: Author,
    *,
    adopt: bool = False,
    wait: float = PATIENCE_SECONDS,
    with_notes: bool = True,
    is_stopping: Callable[[], bool] = lambda: False,
) -> Reply:
    """Whoever runs it, an edit in the vault is the owner's: `author` gives only their name."""
    owner = Author(author.actor, CHANNEL, "owner")
    run = Run(space, settings, owner, Files(settings.vault_folder), adopt, is_stopping)
    with locked(settings, wait):
        _claim(settings, space.name)
        if _is_there(run):
            generated.pull(run)
            generated.push(run)
    return run.reply()


@contextmanager
def locked(settings: Settings, wait: float = PATIENCE_SECONDS) -> Iterator[None]:
    """The lock lies in the home, since nothing may be added among the owner's files."""
    from filelock import FileLock, Timeout

    try:
        make_folder(settings.home / "vaults")
        with FileLock(settings.home / "vaults" / f"{_name(settings)}.lock", timeout=wait, mode=0o600):
            yield
    except Timeout:
        raise Busy(f"Another process is syncing {settings.vault_folder}. Try again when it has finished.") from None
    except OSError as error:
        raise Unavailable(f"Can't sync {settings.vault_folder}: {error}. Check the disk and permissions.") from error


def served_space(settings: Settings) -> str:
    """The space that the vault belongs to, or "" while it is free."""
    try:
        name = (settings.home / "vaults" / _name(settings)).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
    return name if name in settings.space_names() else ""


def _name(settings: Settings) -> str:
    """The default vault keeps its name when the home moves."""
    return "default" if settings.has_default_vault else digest(os.path.realpath(settings.vault_folder))


def _claim(settings: Settings, space: str) -> None:
    if not (served := served_space(settings)):
        (settings.home / "vaults" / _name(settings)).write_text(space, encoding="utf-8")
    elif served != space:
        raise Refused(
            f"The vault {settings.vault_folder} serves the space {served}. Give {space} a folder of its own, "
            "with --vault or ERSTWHILE_VAULT."
        )


def _is_there(run: Run) -> bool:
    """An unmounted disk or a cloud folder that is signed out looks like every file being deleted."""
    root = run.files.root
    with run.space.database.reading() as connection:
        known = VaultFiles(connection).count()
    if not known:
        make_folder(root)
        return True
    if root.is_dir() and any(not name.startswith(".") for name in os.listdir(root)):  # noqa: PTH208
        return True
    state = "empty" if root.is_dir() else "missing"
    run.warnings.append(f"The vault {root} is {state}, so nothing was synced or archived. Bring its files back.")
    return False
