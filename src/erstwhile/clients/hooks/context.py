"""The text that a hook adds to a conversation, with remembered text set apart in a tag."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from erstwhile.model.replies import REFERENCE, ReplyRecord, compact

if TYPE_CHECKING:
    from erstwhile.recall.brief.items import BriefReply, Sections

MAX_CHARS = 10_000  # Claude Code's limit

_LEAST_BRIEF_CHARS = 150
# The transcript reader leaves out whatever stands in a tag that ends in `-hook`.
_TAG = "erstwhile-hook"


class HookContext(NamedTuple):
    """What a hook adds to the conversation."""

    text: str
    told: list[str]  # the ids of what it tells
    items: Sequence[ReplyRecord] = ()  # what the text was made from


def fenced(lead: str, items: Sequence[ReplyRecord] = ()) -> str:
    """Return a sentence and some items inside the tag. Each item is a line of JSON, in which no tag can close."""
    if items:
        lead = f"{lead} {REFERENCE}"
    lines = [compact(item.as_reply()).replace("</", "<\\/") for item in items]
    return "\n".join([f"<{_TAG}>", lead, *lines, f"</{_TAG}>"])


def fits(text: str, max_chars: int) -> bool:
    """Tell whether a text is short enough, counted in UTF-16 units as the clients count it."""
    return len(text.encode("utf-16-le", "replace")) <= 2 * max_chars


def brief_within(
    lead: str, head: "BriefReply", sections: "Sections", max_chars: int, most: int = 0
) -> "BriefReply | None":
    """Return as much of a brief as fits in `max_chars` once it is fenced, and takes at most `most` itself."""
    from erstwhile.recall.brief.budget import fill

    room = min(max_chars - len(fenced(lead, [head])), most or max_chars)
    while room >= _LEAST_BRIEF_CHARS:
        brief = fill(head, sections, room)
        if fits(fenced(lead, [brief]), max_chars):
            return brief
        room //= 2  # some text doubles when it is escaped and counted
    return None


def failed_lately(*, capture: bool, dream: bool = False) -> str:
    """Return a sentence about what has been failing, if anything has."""
    failing = []
    if capture:
        failing.append("capture of conversations")
    if dream:
        failing.append("`dream`")
    if not failing:
        return ""
    return f"Erstwhile's {' and '.join(failing)} failed lately. `erstwhile doctor` checks the set-up."
