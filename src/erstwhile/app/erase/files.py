"""Cleans the files that may hold a space's text once its ledger is wiped. Each step is safe to run again."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from pathlib import Path

from erstwhile.app.dream import state
from erstwhile.app.erase.copies import CopyFile
from erstwhile.files.vault import rerender
from erstwhile.files.vault.notes.scan import RULES_STATE
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.recall import projects
from erstwhile.recall.index import update
from erstwhile.recall.space import Space
from erstwhile.store import backups
from erstwhile.store.ledger import Ledger
from erstwhile.store.sqlite.files import discard
from erstwhile.store.sqlite.unmigrated import UnmigratedDatabase
from erstwhile.store.storage import storage_of
from erstwhile.store.vault import VaultFiles
from erstwhile.system.settings import Settings
from erstwhile.writing import spaces


def clean_space(settings: Settings, space: Space, erased: list[str]) -> list[str]:
    """Clean the vault's pages and then the space's own files, which know the pages by their titles until then."""
    storage = storage_of(settings)
    try:
        pages = rerender.clean(space, settings, erased)
        _read_vault_anew(space)
    finally:
        storage.purge(space.name)
    return [*map(str, pages), storage.place(space.name)]


def clean_restored_space(
    settings: Settings, name: str, erased: list[str], repeat: Callable[[Space], None]
) -> list[str]:
    """Repeat the erasure in a space that was restored from this one, and clean its files."""
    with backups.locked(settings, name):
        space = spaces.open_space(settings, name)
        with closing(space.database):
            repeat(space)
            return clean_space(settings, space, erased)


def clean_copy(settings: Settings, file: CopyFile, repeat: Callable[[Space], None]) -> list[str]:
    """Repeat the erasure in a backup or a former file, which keeps its format."""
    try:
        with backups.locked(settings, file.space):
            if not file.path.exists():  # rotated away meanwhile
                return []
            database = UnmigratedDatabase(file.path)
            copy = Space(file.space, database)
            update.ensure_current(copy)
            repeat(copy)
            _forget_pages(copy)
            database.purge()
    except ErstwhileError as error:
        raise Unavailable(
            f"The backup {file.path} may still hold it; deleting that file will do too. {error}"
        ) from error
    return [str(file.path)]


def _forget_pages(copy: Space) -> None:
    """Drop a copy's list of pages, whose names are titles. A sync finds the files again."""
    with copy.database.writing() as connection:
        files = VaultFiles(connection)
        files.drop(files.all(generated=True))


def read_files_anew(settings: Settings, space: Space) -> None:
    """Have the next import and the next sync read every file, also one that hasn't changed."""
    delete(settings.home / "imported.jsonl")  # the import's bookmarks, which only save work
    _read_vault_anew(space)


def _read_vault_anew(space: Space) -> None:
    with space.database.writing() as connection:
        files = VaultFiles(connection)
        if files.state(RULES_STATE):
            files.set_state(RULES_STATE, "stale")


def originals_folder(settings: Settings) -> Path:
    return state.folder(settings) / "originals"


def originals_among(settings: Settings, files: Iterable[str]) -> dict[str, Path]:
    """Return those files that `dream` has archived, each with its folder, whose name is only a hash."""
    folder = originals_folder(settings)
    found = {}
    for file in files:
        with suppress(ValueError, IndexError):
            found[file] = folder / Path(file).resolve().relative_to(folder.resolve()).parts[0]
    return {file: place for file, place in found.items() if place.is_dir()}


def delete(path: Path) -> list[str]:
    """Delete a folder, or a file with any side files that SQLite has left beside it."""
    try:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            discard(path)
    except OSError as error:
        raise Unavailable(f"Can't remove {path}: {error.strerror}. Delete it yourself.") from error
    return [str(path)]


def drop_schema(settings: Settings, name: str) -> list[str]:
    storage = storage_of(settings)
    storage.discard(name)
    return [storage.place(name)]


def delete_reports(settings: Settings, owned: Collection[str] | None) -> list[Path]:
    """Delete the dream reports of all spaces, since one run imports into several, or else of the owned ones."""
    if owned is None:
        return list(state.remove_reports(settings))
    reports = [path for name in owned for path in state.reports(settings, name)]
    for path in reports:
        delete(path)
    return reports


def forget_projects(settings: Settings, names: set[str]) -> list[str]:
    """Take the names out of the home's list of repositories, unless another space has memories under them."""
    if not names:
        return []
    storage = storage_of(settings)
    for space in storage.names():
        with suppress(Unavailable), storage.snapshot(space) as connection:
            names = names - set(Ledger(connection).counts("project"))
    projects.forget(settings, names)
    return []


def repositories(files: list[str]) -> list[str]:
    """Return the repositories whose history may hold these files."""
    found = set()
    for file in files:
        for folder in Path(file).parents:
            if os.path.lexists(folder / ".git"):
                found.add(str(folder))
                break
    return sorted(found)
