"""What the last sync saw of the vault's files. It lives outside the ledger, and a sync can rebuild it."""

from collections.abc import Iterable
from typing import NamedTuple

from erstwhile.store.engine import Connection

VAULT_ORIGIN = "vault:"  # begins the origin of whatever stands for one of the owner's own files

_NAME_IN_LEDGER = (
    f"(SELECT substr(origin, {len(VAULT_ORIGIN) + 1}) FROM records "
    "WHERE id = vault_files.key AND +until IS NULL AND +status = 'active')"
)


class Stamp(NamedTuple):
    """What one `stat` tells. A file whose stamp has not moved is not read."""

    size: int
    mtime_ns: int
    inode: int


class KnownFile(NamedTuple):
    """One of the vault's files, as the last sync saw it."""

    path: str  # from the vault's root, with forward slashes
    stamp: Stamp
    hash: str
    key: str  # the id of its record, or the key of its page
    generated: bool
    detail: str = ""  # whatever else its half of the vault must remember


class VaultFiles:
    """The tables of the vault's files and of its state."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _select(self, test: str, *values: object, by_name: bool = False) -> dict[str, KnownFile]:
        name = _NAME_IN_LEDGER if by_name else "path"
        sql = f"SELECT {name}, size, mtime_ns, inode, hash, key, generated, detail FROM vault_files WHERE {test}"
        return {
            path: KnownFile(path, Stamp(size, mtime_ns, inode), hash, key, bool(generated), detail)
            for path, size, mtime_ns, inode, hash, key, generated, detail in self._connection.run(sql, *values)
            if path
        }

    def all(self, *, generated: bool) -> dict[str, KnownFile]:
        """Return the generated pages, or else the owner's files whose notes are active, by path."""
        return self._select("generated = ?", int(generated), by_name=not generated)

    def slots(self) -> dict[str, KnownFile]:
        """Return the owner's files by slot: the digest of the path, which erasure can leave alone."""
        return self._select("generated = 0")

    def at(self, paths: Iterable[str]) -> dict[str, KnownFile]:
        """Return the files that are stored under these paths or slots."""
        return self._select("path IN (?*)", list(paths))

    def with_keys(self, keys: Iterable[str], *, generated: bool) -> dict[str, KnownFile]:
        return self._select("key IN (?*) AND generated = ?", list(keys), int(generated), by_name=not generated)

    def has_any(self, *, generated: bool) -> bool:
        return bool(self._connection.run("SELECT 1 FROM vault_files WHERE generated = ? LIMIT 1", int(generated)))

    def notes_in_ledger(self) -> list[tuple[str, str]]:
        """Return the id and origin of each note that was read from a file."""
        sql = "SELECT id, origin FROM records WHERE type = 'note' AND +until IS NULL AND origin LIKE ?"
        return self._connection.run(f"{sql} AND +status != 'undone' ORDER BY +status DESC, +key", f"{VAULT_ORIGIN}%")

    def possible_copies(self) -> list[str]:
        """Return the ids of the owner's notes that share a text or a path with another, in some earlier version."""
        versions = "SELECT id, until, origin, rtrim(text, ?) AS body FROM records WHERE type = 'note' AND origin LIKE ?"
        is_shared = "HAVING count(DISTINCT id) > 1 AND count(until) > 0"
        sql = (
            f"WITH versions AS ({versions}) SELECT DISTINCT id FROM versions "
            f"WHERE body IN (SELECT body FROM versions GROUP BY body {is_shared}) "
            f"OR origin IN (SELECT origin FROM versions GROUP BY origin {is_shared}) ORDER BY id"
        )
        return [id for (id,) in self._connection.run(sql, " \t\n", f"{VAULT_ORIGIN}%")]

    def flagged(self) -> dict[str, KnownFile]:
        """Return the owner's files that are copies or hold erased text, by slot."""
        return self._select("generated = 0 AND (detail LIKE ? OR detail LIKE ?)", '%"copy_of"%', '%"erased"%')

    def clear(self) -> None:
        self._connection.run("DELETE FROM vault_files")
        self._connection.run("DELETE FROM vault_state")

    def put(self, files: Iterable[KnownFile]) -> None:
        latest = {file.path: file for file in files}
        self.drop(latest)
        self._connection.run_many(
            "INSERT INTO vault_files VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            ((f.path, *f.stamp, f.hash, f.key, int(f.generated), f.detail) for f in latest.values()),
        )

    def drop(self, paths: Iterable[str]) -> None:
        self._connection.run_many("DELETE FROM vault_files WHERE path = ?", ((path,) for path in paths))

    def state(self, name: str) -> str:
        found = self._connection.run("SELECT value FROM vault_state WHERE name = ?", name)
        return str(found[0][0]) if found else ""

    def set_state(self, name: str, value: str) -> None:
        sql = "INSERT INTO vault_state VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self._connection.run(sql, name, value)
