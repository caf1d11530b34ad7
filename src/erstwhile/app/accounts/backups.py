"""Backups of the accounts. Each one within reach follows every revocation, so none can bring a token back."""

import json
import logging
import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from shlex import quote

from erstwhile.model.errors import Unavailable
from erstwhile.store.accounts import copies
from erstwhile.store.accounts.copies import AccountsCopy
from erstwhile.store.backups import Label, stamped
from erstwhile.store.engine import Database
from erstwhile.store.sqlite.files import TIME
from erstwhile.store.storage import storage_of
from erstwhile.system.disk import append_line, replace_file, writing_in
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import Stranded

_NAME = re.compile(r"accounts\.(\d{4}-\d\d-\d\dT\d{6}\.\d{6}Z)\.json")

logger = logging.getLogger(__name__)


def backups_in(folder: Path) -> list[Path]:
    """Return the accounts' backups in a folder, newest first."""
    return sorted((path for path in folder.glob("accounts.*.json") if _NAME.fullmatch(path.name)), reverse=True)


def list_backups(settings: Settings) -> list[Path]:
    """Return the backups in the backup folder, under the home, and wherever this home wrote one, newest first."""
    folders = [settings.backup_folder, settings.home / "backups", *_noted_folders(settings)]
    found = {path.resolve(): path for folder in folders for path in backups_in(folder)}
    return sorted(found.values(), key=lambda path: path.name, reverse=True)


def _noted_folders(settings: Settings) -> list[Path]:
    folders = []
    with suppress(FileNotFoundError):
        for line in _register(settings).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                folders.append(Path(json.loads(line)))
    return folders


def _register(settings: Settings) -> Path:
    return settings.home / "accounts-copies.jsonl"


def readable(paths: Iterable[Path]) -> dict[Path, AccountsCopy]:
    """Load each of these backups that can be read, and skip the others."""
    found = {}
    for path in paths:
        with suppress(Unavailable):
            found[path] = copies.load(path)
    return found


def known_copies(settings: Settings) -> dict[Path, AccountsCopy]:
    """Return the sound backups, newest first, after the `accounts.db` that PostgreSQL has taken the place of."""
    unused = [settings.accounts_file] if settings.database_url and settings.accounts_file.exists() else []
    return readable([*unused, *list_backups(settings)])


def present(settings: Settings) -> AccountsCopy:
    """Return the accounts as they are now, without creating any."""
    storage = storage_of(settings)
    if not storage.has_accounts():
        return copies.EMPTY
    with closing(storage.accounts()) as database, database.reading() as connection:
        return copies.read(connection)


def outdated(settings: Settings) -> Stranded | None:
    """Return why the accounts may not open: they were left on SQLite, or lack a change that a backup has."""
    others = known_copies(settings)  # first, since a backup is written after the change that it holds
    accounts = present(settings)
    for path, other in others.items():
        restore = f"`erstwhile backup --restore {quote(str(path))}`"
        if accounts.updated_by(other) != accounts:
            return Stranded(
                f"The accounts are older than {path}, and may hold a token that was revoked since.",
                f"Bring them up to date with {restore}.",
            )
        if path == settings.accounts_file and other.held and not accounts.known:
            return Stranded(
                f"The users and tokens are still in {path}, and the settings name PostgreSQL.",
                f"Move them with {restore}, or move the file away to begin anew.",
            )
    return None


def last_of_lost(settings: Settings) -> Path | None:
    """Return the newest backup with users or tokens, if this home has none and never had."""
    if present(settings).known:
        return None
    return next((path for path, copy in known_copies(settings).items() if copy.held), None)


def back_up(settings: Settings, folder: Path | None = None) -> Path | None:
    """Back the accounts up, by default into the backup folder. None if there are none."""
    storage = storage_of(settings)
    if not storage.has_accounts():
        return None
    with closing(storage.accounts()) as database:
        with database.reading() as connection:
            accounts = copies.read(connection)
        if not accounts.known:
            return None
        path = _write_new(settings, folder or settings.backup_folder, accounts)
        keep_current(settings, database)  # a token may have been revoked meanwhile
    return path


def back_up_if_due(settings: Settings) -> None:
    """Catch up on changes that another home made, or that could not be backed up at the time."""
    storage = storage_of(settings)
    if storage.has_accounts():
        with closing(storage.accounts()) as database:
            keep_current(settings, database)


def keep_current(settings: Settings, database: Database) -> None:
    """Carry the accounts' changes into their backups, and take one if none is like them. A failure is logged."""
    problems = []
    try:
        # The write lock keeps an older state from being written over a later one.
        with database.writing(durable=False) as connection:
            accounts = copies.read(connection)
            problems += _update_all(settings, accounts)
            rotated = readable(backups_in(settings.backup_folder))
            if settings.backup.daily and accounts.known and accounts not in rotated.values():
                _write_new(settings, settings.backup_folder, accounts)
            _rotate(settings, accounts)
    except (Unavailable, OSError) as error:
        problems.append(str(error))
    for problem in problems:
        logger.warning("A backup of the accounts lacks their latest changes. %s", problem)


def _update_all(settings: Settings, accounts: AccountsCopy) -> list[str]:
    """Update each backup that is within reach, and return the problems with those that can't be written."""
    problems = []
    for path, old in readable(list_backups(settings)).items():
        updated = old.updated_by(accounts)
        if updated != old:
            try:
                _write(path, updated)
            except Unavailable as error:
                problems.append(str(error))
    return problems


def out_of_reach(settings: Settings) -> list[Path]:
    """Return the folders whose backup of the accounts can't be updated now, such as an unplugged stick."""
    return [folder for folder in _noted_folders(settings) if not os.path.isdir(folder)]  # noqa: PTH112


def _rotate(settings: Settings, accounts: AccountsCopy) -> None:
    """Delete backups past the newest `keep`, but none that knows a user or token which the accounts don't."""
    rotated = readable(backups_in(settings.backup_folder))
    if accounts not in rotated.values():
        return
    ours = [path for path, copy in rotated.items() if copy.known <= accounts.known]
    for path in ours[settings.backup.keep :]:
        if accounts.updated_by(rotated[path]) == accounts:
            path.unlink(missing_ok=True)


def _write_new(settings: Settings, folder: Path, accounts: AccountsCopy) -> Path:
    earlier = []
    backups = backups_in(folder)
    if backups:
        stamp = backups[0].stem.partition(".")[2]
        earlier.append(Label("accounts", datetime.strptime(stamp, TIME).replace(tzinfo=UTC), ""))
    path = folder / f"{stamped('accounts', earlier)}.json"
    _write(path, accounts)
    note_folder(settings, folder)
    return path


def note_folder(settings: Settings, folder: Path) -> None:
    """Remember that a folder has backups of the accounts, so that later revocations reach them."""
    if folder == settings.home / "backups" or folder in _noted_folders(settings):
        return
    try:
        with writing_in(settings.home):
            append_line(_register(settings), json.dumps(str(folder)))
    except Unavailable as error:
        logger.warning("Later revocations won't reach the accounts' backup in %s. %s", folder, error)


def _write(path: Path, accounts: AccountsCopy) -> None:
    with writing_in(path.parent):
        replace_file(path, accounts.model_dump_json(indent=1).encode())
