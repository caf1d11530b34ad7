"""The store's format version, which is the number of its last migration."""

from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable

if TYPE_CHECKING:
    import sqlalchemy

CURRENT = "1"
MIGRATIONS = Path(__file__).parent / "migrations"


def schema() -> str:
    """A new store skips the migrations: loading Alembic would cost its server 0.4 s, and memory for good."""
    tables = (Path(__file__).parent / "schema.sql").read_text(encoding="utf-8")
    return f"{tables} INSERT INTO alembic_version VALUES ('{CURRENT}');"


def known(version: str, where: str) -> str:
    if not version.isdecimal() or int(version) > int(CURRENT):
        raise Unavailable(
            f"{where} has format {version}, from a newer Erstwhile; this one reads up to format {CURRENT}. "
            "It was left untouched. Upgrade Erstwhile."
        )
    return version


def upgrade(connection: "sqlalchemy.Connection") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, CURRENT)
