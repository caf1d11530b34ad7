"""Small preferences among matches that are otherwise equal. Each is a share of the score, so none can hide a match."""

from erstwhile.model.records import GLOBAL, Record
from erstwhile.recall.strength import BASE, strength
from erstwhile.recall.view import View

_ELSEWHERE, _GLOBAL = 0.92, 0.98
_UNPINNED = 0.96
_STRENGTH, _IMPORTANCE = 0.04, 0.02


def leanings(view: View, record: Record, project: str) -> dict[str, float]:
    held = BASE if record.kind == "source" else strength(view, record)
    return {
        "project": 1 if record.project == project else _GLOBAL if record.project == GLOBAL else _ELSEWHERE,
        "strength": 1 - _STRENGTH * (1 - held),
        "pinned": 1 if record.pinned else _UNPINNED,
        "importance": 1 - _IMPORTANCE * (1 - (0.5 if record.importance is None else record.importance)),
    }
