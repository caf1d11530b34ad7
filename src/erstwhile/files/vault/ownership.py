"""A vault serves one space of a home, and a space has one vault, however many homes share its database."""

import os
from contextlib import suppress
from pathlib import Path

from erstwhile.files.readers.file import printable
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import new_id
from erstwhile.recall.space import Space
from erstwhile.store.engine import Connection
from erstwhile.store.storage import storage_of
from erstwhile.store.vault import VaultFiles
from erstwhile.system.disk import append_line, replace_file
from erstwhile.system.settings import Settings

ROOT_STATE = "root"
_KEEPER_STATE = "home"


def claim_file(settings: Settings) -> Path:
    """Return the file that names the vault's space. It lies in the home: nothing is added to the owner's files."""
    root = root_of(settings)
    return settings.home / "vaults" / (digest(root) if root else "default")


def root_of(settings: Settings) -> str:
    """Return the vault's real path, or "" for the default vault, which moves with its home."""
    return "" if settings.has_default_vault else printable(os.path.realpath(settings.vault_folder))


def served_space(settings: Settings) -> str:
    """Return the space that the vault belongs to, or "" while it is free."""
    try:
        name = claim_file(settings).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
    return name if name in storage_of(settings).names() else ""


def former_vaults(settings: Settings, space: str, current: str) -> list[Path]:
    """Return the vaults that the space has left for the `current` root, and that no other space has taken since."""
    roots = {""}
    with suppress(FileNotFoundError):
        roots.update(_former_file(settings).read_text(encoding="utf-8", errors="replace").splitlines())
    folders = []
    for root in sorted(roots - {current}):
        former = settings.model_copy(update={"vault": settings.vault.model_copy(update={"path": root or "vault"})})
        if served_space(former) == space:
            folders.append(former.vault_folder)
    return folders


def _former_file(settings: Settings) -> Path:
    return settings.home / "vaults" / "former"


def may_serve(settings: Settings, space: str) -> bool:
    return served_space(settings) in ("", space)


def is_kept_elsewhere(settings: Settings, table: VaultFiles) -> bool:
    """Return whether another home keeps the space's vault.

    Paths can't tell: two machines may have the same. A SQLite space has only the home that it lies in.
    """
    return bool(settings.database_url) and table.state(_KEEPER_STATE) not in ("", _home_id(settings))


def kept_elsewhere(space: str) -> str:
    return (
        f"Another home keeps the vault of the space {space}. Run this command there, or stop that home's servers "
        "and take the vault over with `erstwhile sync --vault FOLDER`."
    )


def _home_id(settings: Settings, *, make: bool = False) -> str:
    """Return this home's id, or "" if it has none. Where two processes make one at once, the first line counts."""
    path = settings.home / "vaults" / "home"
    with suppress(OSError, IndexError):
        return path.read_text(encoding="utf-8", errors="replace").split()[0]
    if not make:
        return ""
    append_line(path, new_id())
    return _home_id(settings)


def claim(settings: Settings, space: Space, *, may_switch: bool) -> None:
    """Bind the vault and the space to each other, or refuse if either has another.

    A command that merely lacks the server's --vault must not take the space's notes for deleted.
    """
    served = served_space(settings)
    if served not in ("", space.name):
        raise Refused(
            f"The vault {settings.vault_folder} serves the space {served}. Give {space.name} a folder of its own, "
            "with --vault or ERSTWHILE_VAULT."
        )
    ours = {ROOT_STATE: root_of(settings), _KEEPER_STATE: _home_id(settings, make=True)}
    with space.database.reading() as connection:
        is_ours = all(VaultFiles(connection).state(name) == value for name, value in ours.items())
    if not is_ours:
        with space.database.writing() as connection:
            if _must_change_over(settings, space.name, connection, may_switch=may_switch):
                left = VaultFiles(connection).state(ROOT_STATE)
                if left:
                    append_line(_former_file(settings), left)
                VaultFiles(connection).clear()
            for name, value in ours.items():
                VaultFiles(connection).set_state(name, value)
    if not served:
        replace_file(claim_file(settings), space.name.encode())


def _must_change_over(settings: Settings, space: str, connection: Connection, *, may_switch: bool) -> bool:
    """Return whether the space leaves another vault for this one, and refuse a switch that wasn't asked for."""
    before = VaultFiles(connection).state(ROOT_STATE)
    is_named = "path" in settings.vault.model_fields_set
    if is_kept_elsewhere(settings, VaultFiles(connection)):
        if not (is_named and may_switch):
            raise Refused(kept_elsewhere(space))
        return True
    if before not in ("", root_of(settings)) and not (is_named and (may_switch or not Path(before).exists())):
        raise Refused(
            f"The vault of the space {space} is {before}. Name it with --vault, or as `path` under [vault] "
            "in config.toml. To change to another folder, run `erstwhile sync --vault FOLDER`."
        )
    return before != root_of(settings)


def start_afresh(settings: Settings, space: Space) -> None:
    """Forget what was seen of the vault's files, and keep the vault bound to the space."""
    with space.database.writing() as connection:
        VaultFiles(connection).clear()
        VaultFiles(connection).set_state(ROOT_STATE, root_of(settings))
        VaultFiles(connection).set_state(_KEEPER_STATE, _home_id(settings))
