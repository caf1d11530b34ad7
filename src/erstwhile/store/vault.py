"""What the last sync saw of the vault's files. It lives outside the ledger, and a sync can rebuild it."""

from collections.abc import Iterable
from typing import NamedTuple

from erstwhile.store.engine import Connection


class Stamp(NamedTuple):
    """What one `stat` tells. A file whose stamp has not moved is not read."""

    size: int
    mtime_ns: int
    inode: int


class KnownFile(NamedTuple):
    path: str  # from the vault's root, with forward slashes
    stamp: Stamp
    hash: str
    key: str  # the id of its record, or the key of its page
    generated: bool
    detail: str = ""  # whatever else its half of the vault must remember


class VaultFiles:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _select(self, test: str, *values: object) -> dict[str, KnownFile]:
        sql = f"SELECT path, size, mtime_ns, inode, hash, key, generated, detail FROM vault_files WHERE {test}"
        return {
            path: KnownFile(path, Stamp(size, mtime_ns, inode), hash, key, bool(generated), detail)
            for path, size, mtime_ns, inode, hash, key, generated, detail in self._connection.run(sql, *values)
        }

    def all(self, *, generated: bool) -> dict[str, KnownFile]:
        """By path, as are the answers below."""
        return self._select("generated = ?", int(generated))

    def at(self, paths: Iterable[str]) -> dict[str, KnownFile]:
        return self._select("path IN (?*)", list(paths))

    def with_keys(self, keys: Iterable[str], *, generated: bool) -> dict[str, KnownFile]:
        return self._select("key IN (?*) AND generated = ?", list(keys), int(generated))

    def count(self) -> int:
        return int(self._connection.run("SELECT count(*) FROM vault_files")[0][0])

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
