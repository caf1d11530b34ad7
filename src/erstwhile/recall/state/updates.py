"""Which claim a reader is shown first, where the pair judge has found a likely update. Nothing is ended by it."""

from erstwhile.model.records import Record
from erstwhile.model.time.dates import Moment
from erstwhile.recall.state import similar
from erstwhile.recall.state.code_changes import code_changes
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View

LIKELY_OUTDATED = "likely_outdated"


def update_of(view: View, record: Record, moment: Moment | None = None) -> Record | None:
    """Return the claim that this one is folded under, now or at a moment."""
    if not _is_current_claim(view, record):
        return None
    update = similar.likely_update(view, record)
    # A chain may be cut short, by a verdict or a guard. What is folded itself can't hold another.
    if update is None or similar.likely_update(view, update):
        return None
    if moment and not _had_come(view, update, moment):
        return None
    # In a checkout that bears out only the older, such as another branch, the older is the better answer.
    if code_changes(view, update) and not code_changes(view, record):
        return None
    return update


def update_labels(view: View, record: Record) -> tuple[str, ...]:
    """Return the label of a claim that is folded under another, for a reply that gives few of its labels."""
    return (LIKELY_OUTDATED,) if update_of(view, record) else ()


def folded_under(view: View, record: Record, moment: Moment | None = None) -> list[Record]:
    """Return the claims that are folded under this one, the latest first."""
    if not _is_current_claim(view, record):
        return []
    return [old for old in similar.likely_outdated(view, record) if update_of(view, old, moment) == record]


def kept_beside(view: View, record: Record) -> list[Record]:
    """Return the earlier claims that this one likely updates but may not fold, such as the owner's or a rule."""
    if not _is_current_claim(view, record):
        return []
    earlier = (old for old in similar.updated(view, record) if _is_current_claim(view, old))
    return [old for old in earlier if similar.likely_update(view, old) is None]


def _is_current_claim(view: View, record: Record) -> bool:
    return record.kind == "claim" and record.status == "active" and periods_of(view, record.id).status == "current"


def _had_come(view: View, update: Record, moment: Moment) -> bool:
    """Tell whether an update held at a moment. Without a period, it counts from when it was said."""
    holds = periods_of(view, update.id).holds(moment)
    if holds != "undated":
        return holds == "yes"
    said_at, _ = similar.last_said(view, update.id)
    return said_at <= moment.earliest or view.now <= moment.latest
