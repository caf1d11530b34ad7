"""Says in a few words how code changed."""

from erstwhile.model.code.anchors import CodeChange
from erstwhile.model.time.dates import day

_COMMIT_CHARS = 7


def describe(change: CodeChange) -> str:
    """Return words such as "parse_timestamp was renamed to read_time (a1b2c3d, 2026-03-04)"."""
    if change.kind == "unmerged":
        return f"said on the branch {change.name}, which is not merged here"
    if change.kind == "missing":
        return _absence(change)
    if change.at is None:
        return f"{_event(change)} (uncommitted)"
    return f"{_event(change)} ({change.commit[:_COMMIT_CHARS]}, {day(change.at)})"


def _absence(change: CodeChange) -> str:
    if change.name_kind == "path":
        return f"{change.name} is no longer there"
    if change.name_kind == "value":
        return f"{change.name} no longer has that value in {change.path}"
    subject = "the quote" if change.name_kind == "quote" else change.name
    return f"{subject} is no longer in {change.path}"


def _event(change: CodeChange) -> str:
    if change.kind == "renamed":
        return f"{change.name} was renamed to {change.now}"
    if change.kind == "moved":
        return f"{change.name} was moved to {change.now}"
    if change.kind == "value":
        return f"{change.name} is now {change.now}, not {change.old_value}"
    if change.name_kind == "quote":
        return f"the quote from {change.path} no longer stands"
    if change.has_namesake:
        return f"{change.name} is gone from {change.path}"
    return f"{change.name} is gone"
