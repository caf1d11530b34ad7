"""Renders every page again after an erasure, also where generation has been turned off since."""

import re
import shutil
from pathlib import Path

from erstwhile.files.vault import ownership
from erstwhile.files.vault.disk import Files
from erstwhile.files.vault.pages.folder import ASIDE, MARKER, Folder
from erstwhile.files.vault.pages.pull import Pull
from erstwhile.files.vault.pages.push import Push
from erstwhile.files.vault.run import CHANNEL, Run
from erstwhile.files.vault.sync import locked
from erstwhile.model.errors import Unavailable
from erstwhile.model.records import Author
from erstwhile.recall.space import Space
from erstwhile.store.vault import VaultFiles
from erstwhile.system.settings import Settings


def clean(space: Space, settings: Settings, erased: list[str]) -> list[Path]:
    """Clean the space's vault and those that it has left, and return the pages that were rewritten or deleted."""
    with space.database.reading() as connection:
        current = VaultFiles(connection).state(ownership.ROOT_STATE)
    deleted = []
    for vault in ownership.former_vaults(settings, space.name, current):
        deleted += _delete_stale_pages(vault, settings.home / (current or "vault"), erased)
    return deleted + _clean_current(space, settings, erased)


def _delete_stale_pages(vault: Path, current: Path, erased: list[str]) -> list[Path]:
    """Delete the generated pages that name an erased record. No sync will ever rewrite them."""
    ids = {id.encode() for id in erased}
    deleted = []
    for marker in vault.rglob(MARKER):
        # A former vault may contain the current one, or be a link to it. There, a deleted page archives its claims.
        if marker.resolve().is_relative_to(current.resolve()):
            continue
        for page in marker.parent.rglob("*.md"):
            try:
                data = page.read_bytes()
                if b"<!-- erstwhile " in data and not ids.isdisjoint(re.findall(rb"\w+", data)):
                    page.unlink()
                    deleted.append(page)
            except OSError as error:
                raise Unavailable(f"{page} may still hold it; deleting that file will do. {error.strerror}.") from error
    return deleted


def _clean_current(space: Space, settings: Settings, erased: list[str]) -> list[Path]:
    """Render the pages again in the vault that the space last used, whichever one this command was given."""
    with space.view() as view:
        table = view.tables.vault_files
        head = view.ledger.head()
        is_elsewhere = ownership.is_kept_elsewhere(settings, view.tables.vault_files)
        if is_elsewhere and table.has_any(generated=True):
            raise Unavailable(f"The vault's pages may still hold it. {ownership.kept_elsewhere(space.name)}")
        if is_elsewhere or not head:
            return []
        vault = settings.vault.model_copy(update={"path": table.state(ownership.ROOT_STATE) or "vault"})
    settings = settings.model_copy(update={"vault": vault})
    run = Run(space, settings, Author(head.actor, CHANNEL, "owner"), Files(settings.vault_folder))
    with locked(settings):
        # Only now is it known: a first sync may have been writing pages from before the erasure.
        folder = Folder(run)
        if folder.entries and not (run.files.root.is_dir() or settings.has_default_vault):
            raise Unavailable(f"The vault {run.files.root} is missing, and its pages may hold it. Bring it back.")
        if not (folder.state.path and folder.locate()):
            return []
        if folder.entries:
            Pull(folder).take_in()
        aside = run.files.place(folder.full(ASIDE))
        if aside.exists():
            shutil.rmtree(aside)
        if not folder.entries:
            return []
        folder.state.position = 0
        cleaned = [run.files.root / path for path in Push(folder).everything_due()]
        for path, problem in run.problems.items():
            content = run.files.read(path)
            if content and any(id.encode() in content.data for id in erased):
                raise Unavailable(f"{run.files.root / path} may still hold it; deleting that file will do. {problem}")
    return cleaned
