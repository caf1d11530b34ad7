"""The text that a hook adds to a conversation, with remembered text set apart in a tag."""

from collections.abc import Sequence
from typing import NamedTuple

from erstwhile.model.replies import REFERENCE, ReplyRecord, compact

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
