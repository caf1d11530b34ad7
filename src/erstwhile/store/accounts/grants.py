"""The table of grants: tokens, and consents to apps."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from erstwhile.model.records import Mode
from erstwhile.store.accounts import changes, users
from erstwhile.store.accounts.users import User
from erstwhile.store.engine import Connection

Kind = Literal["token", "device", "oauth"]

_SELECT = (
    f"SELECT g.id, g.kind, g.actor, g.spaces, g.client, g.created_at, g.expires_at, g.used_at, {users.COLUMNS} "
    "FROM grants g LEFT JOIN users u ON u.id = g.user_id WHERE (g.user_id = '' OR u.id IS NOT NULL)"
)


@dataclass(frozen=True, slots=True)
class Issued:
    """A grant as it was given, with its user as they are now."""

    id: str
    kind: Kind
    actor: str
    spaces: Mapping[str, Mode]
    client: str
    created_at: int
    expires_at: int | None
    used_at: int | None
    user: User | None

    def has_expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now


def _from_row(row: tuple[Any, ...]) -> Issued:
    id, kind, actor, spaces, client, created_at, expires_at, used_at = row[:8]
    user = users.from_row(row[8:]) if row[8] else None
    return Issued(id, kind, actor, json.loads(spaces), client, created_at, expires_at, used_at, user)


def find(connection: Connection, by: Literal["id", "secret_hash"], value: str) -> Issued | None:
    if not value.isprintable():
        return None
    return next(map(_from_row, connection.run(f"{_SELECT} AND g.{by} = ?", value)), None)


def every(connection: Connection) -> list[Issued]:
    return [_from_row(row) for row in connection.run(f"{_SELECT} ORDER BY g.created_at")]


def add(connection: Connection, grant: Issued, secret_hash: str | None) -> None:
    connection.run(
        "INSERT INTO grants (id, kind, actor, spaces, user_id, client, created_at, expires_at, secret_hash) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        grant.id,
        grant.kind,
        grant.actor,
        json.dumps(grant.spaces),
        grant.user.id if grant.user else "",
        grant.client,
        grant.created_at,
        grant.expires_at,
        secret_hash,
    )


def set_spaces(connection: Connection, id: str, spaces: Mapping[str, Mode]) -> None:
    _note_change(connection, id)
    connection.run("UPDATE grants SET spaces = ? WHERE id = ?", json.dumps(spaces), id)


def note_use(connection: Connection, id: str, at: int) -> None:
    connection.run("UPDATE grants SET used_at = ? WHERE id = ?", at, id)


def delete(connection: Connection, id: str) -> None:
    _note_change(connection, id)
    connection.run("DELETE FROM grants WHERE id = ?", id)


def _note_change(connection: Connection, id: str) -> None:
    """Record a token's change. A consent is in no backup, so it needs no record."""
    if connection.run("SELECT 1 FROM grants WHERE id = ? AND kind <> 'oauth'", id):
        changes.note(connection, id)
