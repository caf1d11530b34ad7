"""The formats of a space and of the accounts, and the migrations that bring an older one up to date.

A released format has a small number. One that is still being worked on has a draft number: 2001 is the first draft of
format 2. No migration starts from a draft, so a store of another draft is refused and never misread.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from erstwhile.store.engine import Connection, TooNew, damaged

_HERE = Path(__file__).parent
_FIRST_VERSION = "1"
_FIRST_DRAFT = 1_000


@dataclass(frozen=True, slots=True)
class Migration:
    """Brings the format before it to `version`, in SQL that both engines understand."""

    version: str
    apply: Callable[[Connection], None]


@dataclass(slots=True)
class Format:
    """What one kind of database holds today, and how its earlier versions get there.

    A database keeps its version in the table `alembic_version`, where every release looks for it.
    """

    what: str
    tables: Path
    migrations: list[Migration]

    @property
    def versions(self) -> list[str]:
        return [_FIRST_VERSION, *(migration.version for migration in self.migrations)]

    @property
    def current(self) -> str:
        return self.versions[-1]

    def schema(self) -> str:
        """Return the statements that make a new database of the current version."""
        return f"{self.tables.read_text(encoding='utf-8')} INSERT INTO alembic_version VALUES ('{self.current}');"

    def known(self, version: str, where: str) -> str:
        """Return `version` if this release can read or migrate it, and refuse it otherwise."""
        if version in self.versions:
            return version
        if not str(version).isdecimal():
            raise damaged(where, "it names no format")
        if int(version) >= _FIRST_DRAFT:
            raise TooNew(
                f"{where} has the draft format {version}, from an unreleased Erstwhile; this one has format "
                f"{self.current}. It was left untouched.",
                "Use the Erstwhile that wrote it, or restore the backup that was taken before its migration.",
            )
        raise TooNew(
            f"{where} has format {version}, from a newer Erstwhile; this one reads up to format {self.current}. "
            "It was left untouched.",
            "Upgrade Erstwhile.",
        )

    def upgrade(self, connection: Connection) -> None:
        """Run the migrations that the database lacks, inside the caller's write transaction."""
        # Read under the lock, since another process may have migrated it in the meantime.
        ((version,),) = connection.run("SELECT version_num FROM alembic_version")
        for migration in self.migrations[self.versions.index(version) :]:
            migration.apply(connection)
        connection.run("UPDATE alembic_version SET version_num = ?", self.current)


def _space_format_2(connection: Connection) -> None:
    connection.define("ALTER TABLE changes ADD COLUMN project TEXT NOT NULL DEFAULT ''")
    for column in ("step", "outcome", "turn"):
        connection.define(f"ALTER TABLE passages ADD COLUMN {column} TEXT NOT NULL DEFAULT ''")
    for table in ("records", "passages", "assertions", "proposals"):
        connection.define(f"ALTER TABLE {table} ADD COLUMN code TEXT NOT NULL DEFAULT ''")
    connection.define("ALTER TABLE sentences ADD COLUMN judged INTEGER NOT NULL DEFAULT 0")
    connection.define("CREATE INDEX sentences_unjudged ON sentences (entry) WHERE judged = 0")
    connection.define(
        "CREATE TABLE judgements (earlier INTEGER NOT NULL, later INTEGER NOT NULL, part TEXT NOT NULL, "
        "label TEXT NOT NULL, replaces DOUBLE PRECISION NOT NULL, both_hold DOUBLE PRECISION NOT NULL, "
        "same DOUBLE PRECISION NOT NULL, PRIMARY KEY (earlier, later, part))"
    )
    connection.define("CREATE INDEX judgements_by_later ON judgements (later, label)")


def _accounts_format_2(connection: Connection) -> None:
    connection.define("CREATE TABLE account_changes (id TEXT PRIMARY KEY, at BIGINT NOT NULL)")


SPACE = Format("space", _HERE / "schema.sql", [Migration("2004", _space_format_2)])
ACCOUNTS = Format("list of accounts", _HERE / "accounts" / "schema.sql", [Migration("2001", _accounts_format_2)])
