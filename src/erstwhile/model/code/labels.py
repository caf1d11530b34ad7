"""How a reply warns that the code has moved on: its labels, and a few words on each change."""

from collections.abc import Sequence

from erstwhile.model.code.anchors import CodeChange
from erstwhile.model.code.wording import describe

CODE_CHANGED = "code_changed"
UNMERGED = "unmerged"
CODE_LABELS = (CODE_CHANGED, UNMERGED)

_MOST_DESCRIBED = 3


def code_labels(changes: Sequence[CodeChange]) -> tuple[str, ...]:
    """Return the labels of a text to whose code these changes happened."""
    found = {UNMERGED if change.kind == "unmerged" else CODE_CHANGED for change in changes}
    return tuple(label for label in CODE_LABELS if label in found)


def named_in(text: str, changes: Sequence[CodeChange]) -> list[CodeChange]:
    """Return those of a text's changes that concern one part of it. An unmerged branch concerns every part."""
    return [change for change in changes if change.kind == "unmerged" or change.name in text]


def code_words(changes: Sequence[CodeChange]) -> tuple[str, ...]:
    """Return a few words on each of the first changes, and how many more there are."""
    words = list(dict.fromkeys(map(describe, changes)))
    left_out = len(words) - _MOST_DESCRIBED
    if left_out > 0:
        return (*words[:_MOST_DESCRIBED], f"and {left_out} more")
    return tuple(words)
