"""What lives outside the ledger: how often a record or a passage helped, and when it was last retrieved."""

from collections.abc import Iterable

from erstwhile.store.engine import Connection


def add_uses(connection: Connection, ids: Iterable[str], at: int) -> None:
    connection.run_many(
        "INSERT INTO usage VALUES (?, 1, ?) "
        "ON CONFLICT (id) DO UPDATE SET helped = usage.helped + 1, last_at = excluded.last_at",
        ((id, at) for id in ids),
    )


def uses(connection: Connection, ids: list[str]) -> int:
    return int(connection.run("SELECT coalesce(sum(helped), 0) FROM usage WHERE id IN (?*)", ids)[0][0])


def last_use(connection: Connection, ids: list[str]) -> int:
    """When one of these last helped or was retrieved; 0 if never."""
    return int(connection.run("SELECT coalesce(max(last_at), 0) FROM usage WHERE id IN (?*)", ids)[0][0])
