"""The table of users."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from erstwhile.model.records import Mode
from erstwhile.store.accounts import changes
from erstwhile.store.engine import Connection

Role = Literal["owner"] | Mode

COLUMNS = "u.id, u.name, u.spaces, u.email, u.passphrase_hash, u.csrf, u.created_at"


@dataclass(frozen=True, slots=True)
class User:
    """A person who can sign in, with a role in each of their spaces."""

    id: str  # never reused, though a name may be
    name: str
    spaces: Mapping[str, Role]  # the first is the default
    email: str = ""
    passphrase_hash: str = field(default="", repr=False)
    csrf: str = field(default="", repr=False)
    created_at: int = 0


def from_row(row: tuple[Any, ...]) -> User:
    return User(row[0], row[1], json.loads(row[2]), *row[3:])


def find(connection: Connection, by: Literal["id", "name", "email"], value: str) -> User | None:
    if not value or not value.isprintable():
        return None
    return next(map(from_row, connection.run(f"SELECT {COLUMNS} FROM users u WHERE u.{by} = ?", value)), None)


def every(connection: Connection) -> list[User]:
    return sorted(map(from_row, connection.run(f"SELECT {COLUMNS} FROM users u")), key=lambda user: user.name)


def exist(connection: Connection) -> bool:
    return bool(connection.run("SELECT 1 FROM users LIMIT 1"))


def save(connection: Connection, user: User) -> None:
    connection.run(
        "INSERT INTO users (id, name, spaces, email, passphrase_hash, csrf, created_at) VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET spaces = excluded.spaces, email = excluded.email, "
        "passphrase_hash = excluded.passphrase_hash, csrf = excluded.csrf",
        user.id,
        user.name,
        json.dumps(user.spaces),
        user.email,
        user.passphrase_hash,
        user.csrf,
        user.created_at,
    )
    changes.note(connection, user.id)


def delete(connection: Connection, id: str) -> None:
    """Delete a user, with all that lets anyone act as them."""
    changes.note(connection, id)
    for (token,) in connection.run("SELECT id FROM grants WHERE user_id = ? AND kind <> 'oauth'", id):
        changes.note(connection, token)
    connection.run("DELETE FROM sessions WHERE user_id = ?", id)
    connection.run("DELETE FROM grants WHERE user_id = ?", id)
    connection.run("DELETE FROM users WHERE id = ?", id)
