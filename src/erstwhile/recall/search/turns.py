"""The turns of coding sessions, as the index's arrays show them."""

import numpy as np

from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask
from erstwhile.recall.index.entries import FILES, MESSAGE, STEP, speaker_code


def sessions_with_steps(snapshot: IndexSnapshot) -> Keys:
    """Return the numbers of the sources that record work."""
    if not snapshot.has_any(STEP):
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.bincount(snapshot["record"][snapshot.flagged(STEP)]))


def typed_by_user(snapshot: IndexSnapshot, keys: Keys) -> Mask:
    """Return which of these entries are prompts or rejections."""
    typed: Mask = snapshot["speaker"][keys] == speaker_code("user")
    return typed


def turn_numbers(snapshot: IndexSnapshot, mask: Mask, sources: Keys) -> Keys:
    """Return a number for the turn of each entry in the mask and in these sources, and 0 for all other entries.

    A turn begins with a prompt. In a repository's history, which has none, each commit begins one.
    """
    turns = np.zeros(snapshot.size, np.int64)
    if not len(sources):
        return turns
    keys = np.flatnonzero(mask & snapshot.flagged(MESSAGE | STEP) & np.isin(snapshot["record"], sources))
    keys = keys[np.lexsort((keys, snapshot["at"][keys], snapshot["record"][keys]))]
    flags = snapshot["flags"][keys]
    is_prompt = (flags & STEP == 0) & typed_by_user(snapshot, keys) & (snapshot["piece"][keys] == 0)
    is_commit_of_history = flags & (MESSAGE | FILES) == 0
    begins_source = np.diff(snapshot["record"][keys].astype(np.int64), prepend=-1) != 0
    turns[keys] = np.cumsum(is_prompt | is_commit_of_history | begins_source)
    return turns
