"""Brings the vault and the ledger into step, one process at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from erstwhile.files.vault import notes, ownership, pages
from erstwhile.files.vault.disk import Files
from erstwhile.files.vault.run import CHANNEL, Run
from erstwhile.model.errors import Unavailable
from erstwhile.model.records import Author
from erstwhile.model.replies import Reply
from erstwhile.recall.space import Space
from erstwhile.store.vault import VaultFiles
from erstwhile.system.disk import make_folder
from erstwhile.system.settings import Settings

PATIENCE_SECONDS = 60


def sync(
    space: Space,
    settings: Settings,
    author: Author,
    *,
    adopt: bool = False,
    may_switch: bool = False,
    wait: float = PATIENCE_SECONDS,
    with_notes: bool = True,
    with_pages: bool = True,
    is_stopping: Callable[[], bool] = lambda: False,
) -> Reply:
    """Sync the vault and return the report. Every edit there is the owner's: `author` gives only their name."""
    owner = Author(author.actor, CHANNEL, "owner")
    run = Run(space, settings, owner, Files(settings.vault_folder), adopt, is_stopping)
    with locked(settings, wait):
        ownership.claim(settings, space, may_switch=may_switch)
        if _is_there(run):
            pages.pull(run)
            if with_notes:
                notes.index(run)
            if with_pages:
                pages.push(run)
    return run.reply()


@contextmanager
def locked(settings: Settings, wait: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Hold the vault's lock, which one process of this home has at a time."""
    from filelock import FileLock, Timeout

    lock = ownership.claim_file(settings).with_suffix(".lock")
    try:
        make_folder(lock.parent)
        with FileLock(lock, timeout=wait, mode=0o600):
            yield
    except Timeout:
        raise Unavailable(
            f"Another process is syncing {settings.vault_folder}. Try again when it has finished."
        ) from None
    except OSError as error:
        raise Unavailable(f"Can't sync {settings.vault_folder}: {error}. Check the disk and permissions.") from error


def _is_there(run: Run) -> bool:
    """Return whether the vault's folder can be synced, and make it if nothing would be lost by that.

    An unmounted disk or a cloud folder that is signed out looks like every file being deleted.
    """
    root = run.files.root
    if root.is_dir() and any(not entry.name.startswith(".") for entry in root.iterdir()):
        return True
    with run.space.database.reading() as connection:
        had_notes = VaultFiles(connection).has_any(generated=False)
        had_pages = VaultFiles(connection).has_any(generated=True)
    if had_notes or (had_pages and not run.settings.has_default_vault):
        state = "empty" if root.is_dir() else "missing"
        run.warnings.append(
            f"The vault {root} is {state}, so nothing was synced or archived. Bring its files back, "
            "or put a note there to go on without them."
        )
        return False
    if had_pages:
        ownership.start_afresh(run.settings, run.space)
    make_folder(root)
    return True
