"""How often agents said that a record or a passage helped. The counts live outside the ledger."""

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
