"""A three-way merge of lines that drops nothing: where both sides changed the same lines, both versions stay."""

from difflib import SequenceMatcher


def merge(base: list[str], ours: list[str], theirs: list[str]) -> tuple[list[str], bool]:
    """Return the merged lines, and whether two versions of some were kept."""
    if ours in (base, theirs):
        return theirs, False
    in_ours = _places(base, ours)
    in_theirs = _places(base, theirs)
    anchors = [(at, in_ours[at], in_theirs[at]) for at in range(len(base)) if at in in_ours and at in in_theirs]
    merged = []
    has_both = False
    start = (0, 0, 0)
    for end in (*anchors, (len(base), len(ours), len(theirs))):
        old = base[start[0] : end[0]]
        our_lines = ours[start[1] : end[1]]
        their_lines = theirs[start[2] : end[2]]
        if our_lines == old:
            merged += their_lines
        elif their_lines == old:
            merged += our_lines
        else:
            had = set(old)
            wanted = set(their_lines)
            held = set(our_lines)
            kept = [line for line in our_lines if line in wanted or line not in had]
            added = [line for line in their_lines if not (line in held or line in had)]
            if added and held - wanted - had:
                has_both = True
            merged += kept + added
        merged += base[end[0] : end[0] + 1]
        start = (end[0] + 1, end[1] + 1, end[2] + 1)
    return merged, has_both


def _places(base: list[str], side: list[str]) -> dict[int, int]:
    """Return, for each line of `base` that `side` still has, its index there."""
    blocks = SequenceMatcher(None, base, side).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}
