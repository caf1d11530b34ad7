"""The tables of people's sessions, and of their tries to get one."""

from collections.abc import Iterable

from erstwhile.store.accounts import users
from erstwhile.store.accounts.users import User
from erstwhile.store.engine import Connection


def add(connection: Connection, secret_hash: str, user_id: str, expires_at: int) -> None:
    connection.run(
        "INSERT INTO sessions (secret_hash, user_id, expires_at) VALUES (?, ?, ?)", secret_hash, user_id, expires_at
    )


def user_of(connection: Connection, secret_hash: str, now: int) -> User | None:
    rows = connection.run(
        f"SELECT {users.COLUMNS} FROM sessions s JOIN users u ON u.id = s.user_id "
        "WHERE s.secret_hash = ? AND s.expires_at > ?",
        secret_hash,
        now,
    )
    return next(map(users.from_row, rows), None)


def delete(connection: Connection, secret_hash: str) -> None:
    connection.run("DELETE FROM sessions WHERE secret_hash = ?", secret_hash)


def delete_of(connection: Connection, user_id: str) -> None:
    connection.run("DELETE FROM sessions WHERE user_id = ?", user_id)


def delete_expired(connection: Connection, now: int) -> None:
    connection.run("DELETE FROM sessions WHERE expires_at <= ?", now)


def attempts(connection: Connection, subject: str, after: int) -> list[int]:
    """Return the times of the attempts on a subject, the latest first."""
    rows = connection.run("SELECT at FROM attempts WHERE subject = ? AND at > ? ORDER BY at DESC", subject, after)
    return [at for (at,) in rows]


def add_attempt(connection: Connection, id: str, subjects: Iterable[str], at: int) -> None:
    connection.run_many(
        "INSERT INTO attempts (id, subject, at) VALUES (?, ?, ?)", [(id, subject, at) for subject in subjects]
    )


def delete_attempt(connection: Connection, id: str) -> None:
    connection.run("DELETE FROM attempts WHERE id = ?", id)


def delete_attempts_on(connection: Connection, subject: str) -> None:
    """Delete the attempts on a subject, also under whatever else they were counted."""
    connection.run("DELETE FROM attempts WHERE id IN (SELECT id FROM attempts WHERE subject = ?)", subject)


def delete_attempts_until(connection: Connection, at: int) -> None:
    connection.run("DELETE FROM attempts WHERE at <= ?", at)
