"""A space's soundness, and its backups."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import counted
from erstwhile.model.time.dates import DAY, day, microseconds
from erstwhile.store import backups, formats, index
from erstwhile.store.engine import TooNew, Unusable
from erstwhile.store.ledger import Ledger
from erstwhile.store.sqlite import files
from erstwhile.store.storage import storage_of
from erstwhile.system import audit, clock
from erstwhile.system.settings import Settings
from erstwhile.writing import spaces

OVERDUE = timedelta(days=7)


def check_store(settings: Settings, name: str) -> Result:
    """Check that a space is there, sound, and of the current format."""
    elsewhere = spaces.on_other_engine(settings, name)
    if elsewhere:
        return failure("store", elsewhere.cause, elsewhere.fix)
    if spaces.last_of_lost(settings, name):
        missing = f"The space {name} is missing from {storage_of(settings).place(name)}, though it has backups."
        return failure("store", missing, _restoring(settings, name) or _beginning_anew(name))
    try:
        summary = storage_of(settings).verify(name)
    except TooNew as error:
        return failure("store", error.cause, error.fix)
    except Unusable as error:
        return failure("store", error.cause, _way_back(settings, name))
    except Unavailable as error:
        return failure("store", str(error), "Mend that, and run `erstwhile doctor` again.")
    if summary.format != formats.SPACE.current:
        older = f"The space {name} has the older format {summary.format}."
        return warning("store", older, f"Run `erstwhile status --space {name}`, which backs it up and upgrades it.")
    return ok("store", f"The space {name} is sound, with no gap in its {counted(summary.changes, 'change')}.")


def _way_back(settings: Settings, name: str) -> str:
    """Say how to recover a damaged space. A backup lacks the latest changes, so it is the second choice."""
    if not settings.database_url and files.has_whole_ledger(settings.space_file(name)):
        return (
            f"Its ledger is whole, so nothing need be lost. Run `erstwhile export {name}.jsonl --space {name}`. "
            f"Once that has succeeded, run `erstwhile spaces delete {name} --no-backup`, "
            f"then `erstwhile import {name}.jsonl --space {name}`."
        )
    return _restoring(settings, name) or f"Move {storage_of(settings).place(name)} away. {_beginning_anew(name)}"


def _restoring(settings: Settings, name: str) -> str:
    for path in backups.list_backups(settings, name):
        with suppress(Unavailable):
            files.verify(path)
            return f"Restore its newest sound backup: `erstwhile backup --restore {quoted(path)}`."
    return ""


def _beginning_anew(name: str) -> str:
    return (
        f"There is no sound backup. Run `erstwhile spaces create {name}`, then bring back an export with "
        "`erstwhile import FILE`, or what the vault holds with `erstwhile sync --adopt`."
    )


def check_clock(settings: Settings, name: str) -> Iterator[Result]:
    """Warn of a last change that is dated in the future.

    Commit times never decrease, so a space takes its last change's date for today until the clock gets there.
    """
    last = storage_of(settings).summarise(name).last_at
    if last > clock.now() + DAY:
        summary = (
            f"The last change in {name} is dated {day(last)}, and this machine's clock says {day(clock.now())}. "
            "Until it catches up, new changes get that date, and nothing expires."
        )
        mend = "Set the clock right. If it is right now, and was ahead before, restore a backup from before then."
        yield warning("clock", summary, mend)


def check_acknowledged(settings: Settings, names: list[str]) -> Iterator[Result]:
    """Warn of changes that the audit log lists and no space holds.

    A file that has lost its WAL, or was put back from a copy, is sound in itself. Only the audit log knows more.
    """
    lacking = audit.acknowledged(settings)
    for name in names:
        with storage_of(settings).snapshot(name) as connection:
            held = {change.id for change in Ledger(connection).changes(id=lacking)}
        lacking = [id for id in lacking if id not in held]
    if lacking:
        summary = (
            f"No space holds {counted(len(lacking), 'change')} that logs/audit.jsonl lists as made, the last "
            f"{lacking[-1]}. A space may have been replaced by an older copy, or have lost its -wal file."
        )
        mend = "Restore a backup that has them. To go on without them, run `erstwhile backup`."
        yield warning("ledger", summary, mend)


def check_backup(settings: Settings, name: str) -> Result:
    """Check that a space has a sound, recent backup. An old one is fine while it lacks nothing."""
    mend = f"Run `erstwhile backup --space {name}`."
    storage = storage_of(settings)
    present = storage.summarise(name)
    dated = dated_backups(settings, name)
    if not dated:
        with storage.snapshot(name) as connection:
            began = datetime.fromtimestamp(index.first_change_at(connection) / 1e6, UTC)
        if present.changes and datetime.now(UTC) - began > OVERDUE:
            return warning("backup", f"The space {name} has no backup that this home knows of.", mend)
        return ok("backup", f"The space {name} is too new to need a backup.")
    for at, path in sorted(dated, key=lambda backup: backup[1].name, reverse=True):
        try:
            if backups.is_earlier_state(settings, name, path):
                return _check_last_backup(name, present, files.verify(path), at, mend)
            files.summarise(path)
        except Unavailable as error:
            return warning("backup", f"The last backup of {name} is of no use. {getattr(error, 'cause', error)}", mend)
    return warning("backup", f"The backups named {name} are another home's, or of a state that was replaced.", mend)


def _check_last_backup(name: str, present: files.Summary, kept: files.Summary, at: datetime, mend: str) -> Result:
    age = datetime.now(UTC) - at
    if age > OVERDUE and kept != present:
        return warning("backup", f"The last backup of {name} is {age.days} days old, and lacks later changes.", mend)
    return ok("backup", f"The space {name} was backed up on {day(microseconds(at))}, and that copy is sound.")


def dated_backups(settings: Settings, name: str) -> list[tuple[datetime, Path]]:
    """Return each of a space's backups that exists, with the time when it was taken."""
    paths = filter(os.path.exists, [*backups.list_backups(settings, name), *backups.known_copies(settings, name)])
    return [(backups.taken_at(path, label), path) for path in paths if (label := backups.label_of(path))]
