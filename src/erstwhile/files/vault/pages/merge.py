"""A three-way merge of lines that drops nothing: where both sides changed the same lines, both versions stay."""

from difflib import SequenceMatcher


def merge(base: list[str], ours: list[str], theirs: list[str]) -> tuple[list[str], bool]:
    """The merged lines, and whether two versions of some were kept."""
    if ours in (base, theirs):
        return theirs, False
    in_ours, in_theirs = _places(base, ours), _places(base, theirs)
    anchors = [(at, in_ours[at], in_theirs[at]) for at in range(len(base)) if at in in_ours and at in in_theirs]
    merged, has_both, start = [], False, (0, 0, 0)
    for end in (*anchors, (len(base), len(ours), len(theirs))):
        old, one, other = (side[a:b] for side, a, b in zip((base, ours, theirs), start, end, strict=True))
        if one == old or other == old:
            merged += other if one == old else one
        else:
            had, wanted, held = set(old), set(other), set(one)
            kept = [line for line in one if line in wanted or line not in had]
            added = [line for line in other if not (line in held or line in had)]
            has_both |= bool(added and held - wanted - had)
            merged += kept + added
        merged += base[end[0] : end[0] + 1]
        start = (end[0] + 1, end[1] + 1, end[2] + 1)
    return merged, has_both


def _places(base: list[str], side: list[str]) -> dict[int, int]:
    blocks = SequenceMatcher(None, base, side).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}
