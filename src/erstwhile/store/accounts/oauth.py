"""The tables of OAuth: registered clients, the credentials of each consent, and signing keys."""

import json
from dataclasses import astuple, dataclass, field, fields
from typing import Literal

from erstwhile.store.engine import Connection


@dataclass(frozen=True, slots=True)
class Client:
    """An app that has registered itself, or that a metadata document describes."""

    id: str
    name: str  # as it declared it, which nothing verifies
    redirect_uris: list[str]
    secret_hash: str  # empty for a public client


@dataclass(frozen=True, slots=True)
class Family:
    """The credentials of one consent: its code, and its rotating refresh tokens."""

    grant_id: str
    client_id: str
    redirect_uri: str
    challenge: str
    code_hash: str
    stem_hash: str | None = None
    token_hash: str = ""
    previous_hash: str = ""
    salt: str = field(default="", repr=False)
    rotated_at: int = 0


@dataclass(frozen=True, slots=True)
class Key:
    """A pair of keys that signs access tokens."""

    id: str
    public_pem: str
    private_pem: str = field(repr=False)
    created_at: int


_FAMILY = [column.name for column in fields(Family)]


def client(connection: Connection, id: str, now: int) -> Client | None:
    if not id.isprintable():
        return None
    rows = connection.run(
        "SELECT name, redirect_uris, secret_hash FROM oauth_clients WHERE id = ? AND expires_at > ?", id, now
    )
    return next((Client(id, name, json.loads(uris), secret_hash) for name, uris, secret_hash in rows), None)


def add_client(connection: Connection, added: Client, caller: str, now: int, expires_at: int) -> None:
    """Store a client, unless it is there already."""
    connection.run(
        "INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, caller, created_at, expires_at) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
        added.id,
        added.name,
        json.dumps(added.redirect_uris),
        added.secret_hash,
        caller,
        now,
        expires_at,
    )


def keep_client(connection: Connection, id: str, until: int) -> None:
    connection.run("UPDATE oauth_clients SET caller = '', expires_at = ? WHERE id = ?", until, id)


def trim_unused(connection: Connection, most: int) -> None:
    """Delete all but `most` unused clients, keeping every caller's newest, then their second newest, and so on."""
    connection.run(
        "DELETE FROM oauth_clients WHERE caller <> '' AND id NOT IN (SELECT id FROM ("
        "SELECT id, created_at, row_number() OVER (PARTITION BY caller ORDER BY created_at DESC) AS place "
        "FROM oauth_clients WHERE caller <> '') AS unused ORDER BY place, created_at DESC LIMIT ?)",
        most,
    )


def family(connection: Connection, by: Literal["grant_id", "code_hash", "stem_hash"], value: str) -> Family | None:
    rows = connection.run(f"SELECT {', '.join(_FAMILY)} FROM oauth_families WHERE {by} = ?", value)
    return next((Family(*row) for row in rows), None)


def save_family(connection: Connection, saved: Family, expires_at: int) -> None:
    connection.run("DELETE FROM oauth_families WHERE grant_id = ?", saved.grant_id)
    connection.run(
        f"INSERT INTO oauth_families ({', '.join(_FAMILY)}) VALUES ({', '.join('?' * len(_FAMILY))})", *astuple(saved)
    )
    connection.run("UPDATE grants SET expires_at = ? WHERE id = ?", expires_at, saved.grant_id)


def keys(connection: Connection, now: int) -> list[Key]:
    """Return the keys that still verify tokens, newest first."""
    rows = connection.run(
        "SELECT id, public_pem, private_pem, created_at FROM oauth_keys WHERE expires_at IS NULL OR expires_at > ? "
        "ORDER BY created_at DESC",
        now,
    )
    return [Key(*row) for row in rows]


def replace_key(connection: Connection, key: Key, old_until: int) -> None:
    """Add a signing key. The one before it can no longer sign, and verifies until `old_until`."""
    connection.run("UPDATE oauth_keys SET private_pem = '', expires_at = ? WHERE expires_at IS NULL", old_until)
    connection.run(
        "INSERT INTO oauth_keys (id, public_pem, private_pem, created_at) VALUES (?, ?, ?, ?)", *astuple(key)
    )


def delete_keys(connection: Connection) -> None:
    connection.run("DELETE FROM oauth_keys")


def delete_expired(connection: Connection, now: int) -> None:
    connection.run("DELETE FROM grants WHERE kind = 'oauth' AND expires_at <= ?", now)
    connection.run("DELETE FROM oauth_families WHERE grant_id NOT IN (SELECT id FROM grants)")
    connection.run("DELETE FROM oauth_clients WHERE expires_at <= ?", now)
    connection.run("DELETE FROM oauth_keys WHERE expires_at <= ?", now)
