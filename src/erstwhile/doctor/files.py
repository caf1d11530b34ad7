"""Who can use the home's files, and whether the vault is where it was."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from erstwhile.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.link import link_file
from erstwhile.private import is_mounted_read_only, obstacle
from erstwhile.settings import Settings
from erstwhile.store.storage import storage_of
from erstwhile.store.vault import VaultFiles
from erstwhile.vault import belonging
from erstwhile.vault.notes.entries import Entry, is_gone

_OTHERS = 0o077
_PASSWORD = re.compile(rb"postgres(?:ql)?://(?:[^/@\s:]*:[^/@\s]+@|\S*[?&]password=)")


def check_permissions(settings: Settings) -> Result:
    if os.path.lexists(settings.home) and not os.path.isdir(settings.home):  # noqa: PTH112 - Path's may raise
        return failure("permissions", f"{settings.home} is not a folder.", "Move it away, or set ERSTWHILE_HOME.")
    wanted = [settings.home, settings.home / "spaces", settings.backup_folder]
    wanted += settings.home.glob("spaces/*.db*") if _is_usable(settings.home) else ()
    if locked := [path for path in wanted if not _is_usable(path)]:
        listed = " ".join(map(quoted, locked))
        fix = "Give yourself full control of it." if os.name == "nt" else f"As its owner, run `chmod u+rwX {listed}`."
        fix = obstacle(locked[0]) if is_mounted_read_only(locked[0]) else fix
        return failure("permissions", f"You can't read and write {locked[0]}.", fix)
    if fix := obstacle(*wanted):
        return failure("permissions", f"Nothing more can be kept in {settings.home}, or in its backup folder.", fix)
    if os.name == "nt":
        return ok("permissions", "You can read and write the home.")
    if exposed := list(_exposed(settings)):
        mend = f"Run `chmod go-rwx {' '.join(map(quoted, exposed))}`."
        return warning("permissions", f"Other users of this machine can get into {exposed[0]}.", mend)
    if settings.database_url:
        return ok("permissions", "You can read and write the home, and no other user can. The database has its roles.")
    return ok("permissions", "You can read and write the memory, and no other user can.")


def _is_usable(path: Path) -> bool:
    needed = os.R_OK | os.W_OK | os.X_OK * os.path.isdir(path)  # noqa: PTH112 - Path's raises without access
    return not os.path.exists(path) or os.access(path, needed)  # noqa: PTH110


def _exposed(settings: Settings) -> Iterator[Path]:
    """A folder that is shut protects all that is in it."""
    config = settings.home / "config.toml"
    if _is_open(settings.home) and _is_open(config) and _PASSWORD.search(config.read_bytes()):
        yield config
    for secrets in (settings.accounts_file, link_file(settings)):
        if _is_open(settings.home) and _is_open(secrets):
            yield secrets
    folders = [settings.home / name for name in ("spaces", "backups", "dream", "logs", "vault")]
    for folder in dict.fromkeys([*folders, settings.backup_folder]):
        is_sheltered = folder.is_relative_to(settings.home) and not _is_open(settings.home)
        if not is_sheltered and _is_open(folder) and any(map(_is_open, folder.iterdir())):
            yield folder


def _is_open(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & _OTHERS)


def check_vault(settings: Settings, name: str) -> Result:
    """The space knows its vault, which the server may be given by a flag that the doctor lacks."""
    with storage_of(settings).snapshot(name) as connection:
        files = VaultFiles(connection)
        is_elsewhere = belonging.is_kept_elsewhere(settings, connection)
        used, had_notes = files.state(belonging.ROOT_STATE), files.has_any(generated=False)
        erased = sum(bool(Entry.of(row).erased) and not is_gone(row) for row in files.flagged().values())
        had_files = had_notes or (bool(used) and files.has_any(generated=True))
    is_named = "path" in settings.vault.model_fields_set
    if is_elsewhere and is_named:
        summary = f"Another home keeps the vault of {name}, so {settings.vault_folder} is not synced."
        return warning("vault", summary, f"Remove the setting, or take it over with `erstwhile sync --space {name}`.")
    if is_elsewhere:
        return ok("vault", f"Another home keeps the vault of {name}.")
    if is_named and not belonging.may_serve(settings, name):
        summary = f"The vault {settings.vault_folder} serves the space {belonging.served_space(settings)}, not {name}."
        return warning("vault", summary, f"Give {name} its own: `erstwhile sync --space {name} --vault FOLDER`.")
    if is_named and used and used != belonging.root_of(settings):
        summary = f"The vault of {name} is {used}, but the settings name {settings.vault_folder}."
        return failure("vault", summary, f"Correct the setting, or change over with `erstwhile sync --space {name}`.")
    result = _check_folder(Path(used) if used else settings.vault_folder, had_files=had_files)
    if erased and result.status == "ok":
        summary = f"Files in the vault ({erased:,}) hold erased text, and are left out wholly or in part."
        mend = "`erstwhile sync` names them. Take that text out, or run `erstwhile erase --lift PATH`."
        return warning("vault", summary, mend)
    return result


def _check_folder(root: Path, *, had_files: bool) -> Result:
    if not _is_usable(root) or root.is_file():
        mend = "Mend its permissions, or name another folder as `path` under [vault] in config.toml."
        return failure("vault", f"{root} is not a folder that you can read and write.", mend)
    if root.is_dir() and any(not entry.name.startswith(".") for entry in root.iterdir()):
        return ok("vault", f"{root} is in place.")
    if had_files:
        summary = f"The vault {root} is {'empty' if root.is_dir() else 'missing'}, so nothing is synced."
        return failure("vault", summary, "Bring its files back, or put a note there to go on without them.")
    return ok("vault", f"{root} has nothing in it yet.")
