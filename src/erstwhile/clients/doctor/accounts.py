"""The accounts' soundness, and their backups."""

from collections.abc import Iterator

from erstwhile.app.accounts import backups
from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.model.errors import Unavailable
from erstwhile.store.accounts import copies as account_copies
from erstwhile.store.engine import TooNew, Unusable
from erstwhile.store.sqlite import files
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings


def check_accounts(settings: Settings) -> Iterator[Result]:
    """Check the accounts and their backups. A home that has never had users or tokens gets no result."""
    try:
        yield from _check(settings)
    except TooNew as error:
        yield failure("accounts", error.cause, error.fix)
    except Unusable as error:
        newest = next(iter(backups.known_copies(settings)), None)
        anew = "No backup holds them. Stop the server, move the file away, and add the users and tokens again."
        yield failure("accounts", error.cause, _restoring(newest) if newest else anew)
    except (Unavailable, OSError) as error:
        yield failure("accounts", f"They could not be checked. {error}", "Mend that, and run `erstwhile doctor` again.")


def _check(settings: Settings) -> Iterator[Result]:
    exists = storage_of(settings).has_accounts()
    if exists and not settings.database_url:
        with files.snapshot(settings.accounts_file) as connection:
            files.require_integrity(connection, settings.accounts_file)
            account_copies.read(connection)
    outdated = backups.outdated(settings)
    lost = backups.last_of_lost(settings)
    if outdated:
        yield failure("accounts", outdated.cause, outdated.fix)
    elif lost:
        yield warning("accounts", "There are no users or tokens, though a backup has some.", _restoring(lost))
    elif exists:
        yield _check_backup(settings)


def _check_backup(settings: Settings) -> Result:
    accounts = backups.present(settings)
    if not accounts.known:
        return ok("accounts", "There are no users or tokens yet.")
    if accounts not in backups.readable(backups.list_backups(settings)).values():
        return warning("accounts", "No backup has the users and tokens as they are now.", "Run `erstwhile backup`.")
    return ok("accounts", "The users and tokens are sound, and backed up as they are now.")


def _restoring(backup: object) -> str:
    return f"Restore their newest sound backup: `erstwhile backup --restore {quoted(backup)}`."
