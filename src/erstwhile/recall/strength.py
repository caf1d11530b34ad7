"""Strength is computed on read, from what was said and how long ago. Nothing rewrites it as time passes."""

from erstwhile.model.dates import DAY
from erstwhile.model.periods import said
from erstwhile.model.records import Record
from erstwhile.recall import merges
from erstwhile.recall.view import View
from erstwhile.recall.vocabulary import vocabulary

BASE = 0.7
_CONFIRMED, _DOUBTED, _FLOOR = 0.15, 0.3, 0.05


def strength(view: View, record: Record) -> float:
    base, confirmed = BASE, None
    for assertion in sorted(merges.sayings(view, record.id), key=said):
        if assertion.stance == "doubts":
            base = max(base - _DOUBTED, _FLOOR)  # a doubt must not make it look fresh, so the clock runs on
        elif assertion.stance != "ends":
            base = base if confirmed is None else min(base + _CONFIRMED, 1.0)
            confirmed = assertion.said_at
    half_life = None if record.pinned else vocabulary(view).half_life(record)
    if not half_life:
        return base
    age = max(view.now - (record.at if confirmed is None else confirmed), 0) / DAY
    return float(base * 0.5 ** (age / half_life))
