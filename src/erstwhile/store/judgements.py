"""The index's table of what the pair judge said, and the sentences that still wait for it."""

from collections.abc import Iterable
from typing import NamedTuple

from erstwhile.model.judgements import Judgement
from erstwhile.store.engine import Connection

# What `sentences.judged` says of a sentence.
_WAITING = 0
_JUDGED = 1
_SCREENED = 2  # it counts as judged, until the pair judge has time for the pairs that the screen ruled out


class JudgedPair(NamedTuple):
    """Two entries in the order in which they were said, and their judgement."""

    earlier: int
    later: int
    judgement: Judgement
    part: str = ""  # names the pieces that were judged, where those were not the whole texts


class Judgements:
    """The stored judgements. `SimilarPairs.of` reads those of claims together with their pairs."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, pairs: Iterable[JudgedPair]) -> None:
        rows = (
            (earlier, later, part, judgement.label, judgement.replaces, judgement.both, judgement.same)
            for earlier, later, judgement, part in pairs
        )
        self._connection.run_many("INSERT INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def of_parts(self, earlier: list[int]) -> dict[tuple[int, int, str], Judgement]:
        """Return the judgements of the pairs in which these entries are the earlier, by both entries and the part."""
        sql = "SELECT earlier, later, part, label, replaces, both_hold, same FROM judgements WHERE earlier IN (?*)"
        return {(old, new, part): Judgement(*rest) for old, new, part, *rest in self._connection.run(sql, earlier)}

    def waiting(self, limit: int) -> list[str]:
        """Return the claims whose sentences wait for the pair judge, the newest first."""
        return self._claims(_WAITING, limit)

    def screened(self, limit: int) -> list[str]:
        """Return the claims with pairs that only the screen has seen, the newest first. It may read every sentence."""
        return self._claims(_SCREENED, limit)

    def _claims(self, state: int, limit: int) -> list[str]:
        few = f"SELECT entry FROM sentences WHERE judged = {state} ORDER BY entry DESC LIMIT ?"
        sql = f"SELECT record FROM ({few}) AS few CROSS JOIN entries WHERE key = few.entry ORDER BY key DESC"
        return list(dict.fromkeys(record for (record,) in self._connection.run(sql, limit)))

    def count_unfinished(self) -> int:
        """Return how many sentences are waiting or screened."""
        return int(self._connection.run("SELECT count(*) FROM sentences WHERE judged <> ?", _JUDGED)[0][0])

    def set_judged(self, claims: list[str], *, is_judged: bool) -> None:
        """Say whether the pair judge is done with these claims."""
        self._set(claims, _JUDGED if is_judged else _WAITING)

    def set_screened(self, claims: list[str]) -> None:
        """Say that the screen has ruled out whichever pairs of these claims have no judgement."""
        self._set(claims, _SCREENED)

    def _set(self, claims: list[str], state: int) -> None:
        if claims:
            sql = "UPDATE sentences SET judged = ? WHERE entry IN (SELECT key FROM entries WHERE record IN (?*))"
            self._connection.run(sql, state, claims)

    def queue(self, entries: list[int]) -> None:
        """Make these sentences wait for the pair judge again."""
        self._connection.run("UPDATE sentences SET judged = 0 WHERE entry IN (?*)", entries)

    def forget(self, entries: list[int]) -> None:
        """Delete every judgement of these entries."""
        self._connection.run("DELETE FROM judgements WHERE earlier IN (?*) OR later IN (?*)", entries, entries)

    def clear(self) -> None:
        """Delete all judgements, and make every sentence wait."""
        self._connection.run("DELETE FROM judgements")
        self._connection.run("UPDATE sentences SET judged = 0 WHERE judged <> 0")
