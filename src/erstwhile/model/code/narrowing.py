"""Narrows the state of a checkout, which was taken once for a whole write, to one of that write's texts."""

from dataclasses import replace

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.sought import digests_in


def narrowed(state: CodeState, *texts: str) -> CodeState:
    """Return the state with only the digests of names in these texts, so that a name goes when its text is erased."""
    if not (state.uncommitted or state.withdrawn):
        return state
    own = {digest for text in texts if text for digest in digests_in(text)}
    return replace(
        state,
        uncommitted=tuple(digest for digest in state.uncommitted if digest in own),
        withdrawn=tuple(digest for digest in state.withdrawn if digest in own),
    )
