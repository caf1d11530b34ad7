"""The table of when each user and token last changed. A row that outlives its user or token records a revocation."""

from erstwhile.store.engine import Connection
from erstwhile.system.clock import now


def every(connection: Connection) -> dict[str, int]:
    return dict(connection.run("SELECT id, at FROM account_changes"))


def note(connection: Connection, id: str) -> None:
    """Record a change, as later than the one before it even if the clock was set back."""
    ((last,),) = connection.run("SELECT coalesce(max(at), 0) FROM account_changes WHERE id = ?", id)
    put(connection, id, max(now(), last + 1))


def put(connection: Connection, id: str, at: int) -> None:
    connection.run(
        "INSERT INTO account_changes (id, at) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET at = excluded.at", id, at
    )
