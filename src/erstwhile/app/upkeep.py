"""What falls due with time. Whichever process has a space open sees to it, and a failure never fails its call."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import Author
from erstwhile.recall import traces
from erstwhile.recall.space import Space
from erstwhile.store import backups
from erstwhile.store.storage import storage_of
from erstwhile.store.usage import UsageTables
from erstwhile.system.background import Task, Worker, log_failure
from erstwhile.system.logs import start_log
from erstwhile.system.settings import Settings, load_settings
from erstwhile.writing import journal
from erstwhile.writing.commit import ChangeContext, commit

EVERY_SECONDS = 3_600
_ACCOUNTS_EVERY_SECONDS = 60

# Up to this size, a backup is over about as soon as another Python would have started.
_SMALL_BYTES = 16_000_000
_PATIENCE_SECONDS = 0.05


def keep_up(space: Space, settings: Settings) -> None:
    """Expire the space's old proposals, logged queries and traces."""
    try:
        with space.view() as view:
            has_old_proposals = bool(journal.expired(view))
            has_old_queries = view.tables.usage.has_expired(view.now)
            has_old_traces = traces.kept_traces(view, settings.traces).has_lapsed()
        if has_old_traces and settings.grants.get(space.name) != "read-only":
            # Behind another writer, this goes on without the caller.
            Task("traces", partial(traces.drop_lapsed, space, settings.traces)).wait(_PATIENCE_SECONDS)
        if has_old_queries:
            with space.database.writing(durable=False) as connection:
                UsageTables(connection).expire(view.now)
        if has_old_proposals:
            commit(space, ChangeContext(Author("erstwhile", "upkeep", "import"), "expire"), journal.expire)
    except ErstwhileError as error:
        log_failure("upkeep", error, logging.WARNING)


def back_up_daily(settings: Settings, name: str) -> subprocess.Popen[bytes] | None:
    """Back a space up if that is due.

    A large space is left to a process of its own, which is returned, and outlives a command or a server that stops.
    """
    with _logging_failure(name):
        if not backups.is_due(settings, name):
            return None
        back_up_accounts(settings)
        if storage_of(settings).size(name) <= _SMALL_BYTES:
            backups.back_up_if_due(settings, name)
            return None
        # Without the caller's pipes, or whoever reads them would wait for it. -P keeps the agent's folder off the path.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "erstwhile.app.upkeep", str(settings.home), name],
            env=os.environ | {"ERSTWHILE_DATABASE_URL": settings.database_url},  # anyone can read the arguments
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    return None


def back_up_accounts(settings: Settings) -> None:
    from erstwhile.app.accounts.backups import back_up_if_due

    with _logging_failure("the accounts"):
        back_up_if_due(settings)


@contextmanager
def backing_up_every_space(settings: Settings) -> Iterator[None]:
    """Keep every space and the accounts backed up meanwhile: a server's spaces may be used only through another."""

    def back_up_spaces() -> None:
        for name in storage_of(settings).names():
            if worker.closing.is_set():
                return
            process = back_up_daily(settings, name)
            while process and process.poll() is None and not worker.closing.is_set():  # one at a time
                worker.closing.wait(1)

    def back_up_for_an_hour() -> None:
        with _logging_failure("every space"):
            back_up_spaces()
        # Another home may revoke a token, and this one's backups must soon know it.
        for _ in range(EVERY_SECONDS // _ACCOUNTS_EVERY_SECONDS - 1):
            back_up_accounts(settings)
            if worker.closing.wait(_ACCOUNTS_EVERY_SECONDS):
                return
        back_up_accounts(settings)

    worker = Worker("backups", back_up_for_an_hour, every=_ACCOUNTS_EVERY_SECONDS)
    worker.wake()
    try:
        yield
    finally:
        worker.close()
        back_up_accounts(settings)


@contextmanager
def _logging_failure(name: str) -> Iterator[None]:
    """Log a backup's failure, where a command's user sees it too."""
    try:
        yield
    except (ErstwhileError, OSError) as error:
        backups.logger.warning("The daily backup of %s failed. %s", name, error)


def _back_up_alone(home: str, name: str) -> None:
    """Back a space up, as the whole work of this process."""
    if hasattr(os, "nice"):
        os.nice(10)
    settings = load_settings(home, space=name)
    start_log(settings)
    with _logging_failure(name):
        backups.back_up_if_due(settings, name)


if __name__ == "__main__":
    _back_up_alone(*sys.argv[1:])
