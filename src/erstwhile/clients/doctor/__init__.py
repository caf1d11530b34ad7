"""Looks the installation over, and names the mend for whatever is wrong. It mends nothing itself."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from erstwhile.clients.doctor.accounts import check_accounts
from erstwhile.clients.doctor.contents import check_scopes, check_secrets
from erstwhile.clients.doctor.home import (
    check_capture,
    check_dream,
    check_model,
    check_pair_judge,
    check_permissions,
    check_vault,
)
from erstwhile.clients.doctor.index import check_index, check_vectors
from erstwhile.clients.doctor.results import Result, failure, ok
from erstwhile.clients.doctor.storage import check_acknowledged, check_backup, check_clock, check_store
from erstwhile.model.errors import ErstwhileError
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings, default_home, load_settings
from erstwhile.system.settings.remote import is_linked
from erstwhile.writing.spaces import is_left_behind, last_of_lost, on_other_engine


def examine() -> Iterator[Result]:
    """Yield the result of every check: the home's, and then each client's."""
    from erstwhile.clients.doctor.connections import check_clients  # it loads the MCP client

    yield from examine_home()
    settings, _ = _check_config()
    yield from check_clients(settings)


def examine_home() -> Iterator[Result]:
    """Yield the results of the home's checks, except those that an earlier failure would make misleading."""
    settings, config = _check_config()
    yield config
    yield _tried("permissions", check_permissions, settings)
    if is_linked(settings):
        from erstwhile.clients.doctor.device import check_device

        yield from check_device(settings)
    else:
        yield from _examine_memory(settings, is_configured=config.status == "ok")
    yield check_capture(settings)


def _examine_memory(settings: Settings, *, is_configured: bool) -> Iterator[Result]:
    fingerprint = ""
    if is_configured:
        model, fingerprint = check_model(settings)
        yield model
        yield check_pair_judge(settings)
    if settings.database_url:
        from erstwhile.clients.doctor.database import check_database, check_unused_files

        database = _tried("database", check_database, settings)
        yield database
        if database.status == "failure":
            return
        yield from check_unused_files(settings)
    yield from check_accounts(settings)
    yield from _examine_spaces(settings, fingerprint, is_configured=is_configured)


def _examine_spaces(settings: Settings, fingerprint: str, *, is_configured: bool) -> Iterator[Result]:
    names = _space_names(settings)
    if is_configured and not names:
        yield ok("store", "Nothing is stored yet.")
    sound = []
    for name in names:
        if is_left_behind(settings, name):  # the check of the database has named the mend
            continue
        store = _tried("store", check_store, settings, name)
        yield store
        if store.status == "ok":
            sound.append(name)
            yield from _examine_space(settings, name, fingerprint, is_configured=is_configured)
        elif store.status == "warning":  # it is sound, and not migrated yet
            yield _tried("secrets", check_secrets, settings, name)
    if is_configured and sound == names:
        with suppress(OSError):  # the log is an aid, and may be another user's
            yield from check_acknowledged(settings, names)


def _examine_space(settings: Settings, name: str, fingerprint: str, *, is_configured: bool) -> Iterator[Result]:
    yield from check_clock(settings, name)
    index = _tried("index", check_index, settings, name)
    yield index
    yield _tried("secrets", check_secrets, settings, name)
    yield _tried("scopes", check_scopes, settings, name)
    if fingerprint and index.status != "failure":  # rebuilding the index makes the vectors anew
        yield _tried("vectors", check_vectors, settings, name, fingerprint)
    if is_configured:
        yield _tried("backup", check_backup, settings, name)
        if name == next(iter(settings.grants)):
            yield _tried("vault", check_vault, settings, name)
    yield _tried("dream", check_dream, settings, name)


def _check_config() -> tuple[Settings, Result]:
    try:
        settings = load_settings()
    except ErstwhileError as error:
        home = Path(os.path.expanduser(os.environ.get("ERSTWHILE_HOME") or default_home())).absolute()  # noqa: PTH111
        mend = f"Correct it, or move {home / 'config.toml'} away to use the defaults."
        fallback = Settings(home=home)
        with suppress(ValueError):
            fallback = Settings(home=home, database_url=os.environ.get("ERSTWHILE_DATABASE_URL", ""))
        return fallback, failure("config", str(error), mend)
    return settings, ok("config", f"The settings are valid. The home is {settings.home}.")


def _space_names(settings: Settings) -> list[str]:
    try:
        lost = [name for name in settings.grants if last_of_lost(settings, name) or on_other_engine(settings, name)]
        return storage_of(settings).names() + lost
    except OSError:  # the check of permissions has said why
        return []


def _tried(name: str, check: Callable[..., Result], *arguments: object) -> Result:
    """Run a check, and report its error as a failure, so that the other checks still run."""
    try:
        return check(*arguments)
    except (ErstwhileError, OSError) as error:
        return failure(name, f"It could not be checked. {error}", "Mend that, and run `erstwhile doctor` again.")
