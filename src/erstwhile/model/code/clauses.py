"""What a text's clauses say of the names in them: which are only a story, and which file each is in.

These rules read an outline of the text, in which every name is blotted out, so that a name's own words are no cue.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from erstwhile.model.code.anchors import CodeName

BLOT = "\ue000"

_CLAUSE_END = re.compile(
    r"[.!?;](?=\s|$)|(?<=[`\ue000])\n(?=`?\ue000)"
    r"|\n(?=[ \t]{0,8}(?:[\n#|>]|[-*+] |\d{1,3}\. |[A-Z][a-z]{0,20} |$))| [—–] | - "
    r"|\b(?:but|because|since|so|while|whereas|although|however)\b|(?:,| and) (?=(?:we |it |they )?now\b)"
)
# What follows these is not said to be there: "we removed X", "instead of X", "don't use X".
_BEFORE_STORY = re.compile(
    r"""\b(?:remov(?:e|ed|ing|al)|delet(?:e|ed|ing|ion)|drop(?:ped|ping)?|renam(?:e|ed|ing)|replac(?:e|ed|es|ing)
    |(?:got|get)\ rid\ of|retired|deprecated|eliminated?|inlined|reverted|supersede[sd]|ripped\ out|took\ out
    |(?:mov|migrat|switch|chang|convert|port)(?:e|ed|ing)?\ (?:away\ )?from
    |instead\ of|rather\ than|in\ place\ of|no\ longer|no\ more|stopped\ using|formerly|previously|originally
    |used\ to\ (?:be|have|use|call|live)|(?:we|it|i|they)\ used\ to|(?:was|were)\ (?:called|named)|(?<=\()was
    |(?:do\ not|don['’]t|never)\ (?:use|call|run|add|import|create)|avoid|there(?:\ is|\ are|\ was|['’]s)\ no
    |(?:old|former|obsolete|not|no)(?=\ \W{0,3}\ue000))\b""",
    re.VERBOSE,
)
# And these end it: "renamed X to Y", "removed X from Y".
_TURN = re.compile(
    r"\b(?:to|with|by|into|from|in|on|for|as|now|use|uses|using|added|add|kept|keep|then)\b|→|->|=>|\)(?<!\(\))"
)
# What comes before these is not said to be there: "X was removed", "X no longer exists".
_AFTER_STORY = re.compile(
    r"""\b(?:(?:was|were|is|are|been|be|got|being)\ (?:(?:now|also|all|both|later|then|\w{3,12}ly)\ )?
        (?:removed|deleted|dropped|renamed|replaced|retired|deprecated|superseded|gone|obsolete|inlined|merged\ into
          |split\ into|folded\ into|no\ longer|called(?=\ \W?\ue000))
    |(?<=[\ue000`*]\ )(?:removed|deleted|renamed|replaced\ (?:by|with)|became|used\ to|is\ now(?=\ \W?\ue000))
    |no\ longer\ exists?|(?:does|do|did)(?:\ not|n['’]t)\ exist|any\ ?more)\b
    |\((?:removed|deleted|renamed|deprecated)\b""",
    re.VERBOSE,
)
_ARROW = re.compile(r"(?<!\ue000)(\ue000+)[`*()]{0,5} (?:→|->) (?=\W{0,3}\ue000)")
_LIST_OF_NAMES = re.compile(r"(?:[\ue000`*()/, ]|\b(?:or|and|nor)\b)*")
# The items under these are stories: "## Removed", "Deleted files:".
_STORY_LIST = re.compile(
    r"""^(?:\#{1,6}\ \W{0,4}(?:removed|deleted|deprecated)\b[^\n]{0,40}
      | [^\n\ue000]{0,40}\b(?:removed?|deleted?|dropped)\b[^\n\ue000]{0,40}:\**)
    \n{1,2}(?P<items>(?:[ \t]{0,8}[-*+]\ [^\n]*(?:\n|$))+)""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_MOVED = re.compile(r"\b(?:mov(?:e|ed|ing)|extract(?:ed)?|split|merged|consolidated)\b")
_PAST = re.compile(r"\W{0,8}(?:previously|formerly|originally|historically|before(?=[:,*])|until|back then|at first)\b")
_PURPOSE = re.compile(r"(?:is|are|be|been|being|was|were) $")

_IN_FILE = re.compile(
    r"""[`*()]{0,5}(?:\ [a-z]{1,12}){0,4}?,?\ (?:\(|\(?(?:in|from|inside|at|to)\ (?:the\ )?(?:file\ )?)[`*\[]{0,3}""",
    re.VERBOSE,
)
_FILE_HAS = re.compile(r"[`*]{0,3}(?:['’]s|:| (?:defines|declares|exports|contains|has|holds)(?: the| a)?) [`*]{0,3}")
_AND = re.compile(r"[`*()]{0,5}(?:,|,? and|,? or| /) [`*]{0,3}")
_NOT_A_PLACE = re.compile(r"\b(?:writ|read|load|sav|stor|log|output|pars|document|describ|see|pass)")


def with_stories(names: list[CodeName], outline: str) -> list[CodeName]:
    """Mark the names that their clause does not say are there. `names` are in the text's order."""
    starts = [name.start for name in names]
    told = list(names)
    for start, end in _clauses(outline):
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        if first == last:
            continue
        clause = outline[start:end].replace("İ", "I").replace("\n", " ").lower()
        is_story = _story_mask(clause)
        is_move = bool(_MOVED.search(clause))
        for index in range(first, last):
            name = names[index]
            offset = name.start - start
            was_left = is_move and name.kind == "path" and _is_origin(clause, offset)
            is_qualifier = index + 1 < last and _qualifies(name, names[index + 1])
            if (is_story[offset] and not is_qualifier) or was_left:
                told[index] = replace(name, is_story=True)
    for listed in _STORY_LIST.finditer(outline):
        for index in range(bisect_left(starts, listed.start("items")), bisect_left(starts, listed.end())):
            told[index] = replace(names[index], is_story=True)
    return told


def with_places(names: list[CodeName], outline: str) -> list[CodeName]:
    """Give each name the file that the text puts it in: "X and Y in a.py", "X (a.py)", "a.py defines X"."""
    placed = list(names)
    things = [index for index, name in enumerate(names) if name.kind != "value"]
    pairs = list(pairwise(things))
    for left, right in reversed(pairs):
        name, following = placed[left], placed[right]
        if name.kind == "path" or name.path:
            continue
        gap = _gap(outline, name, following)
        if following.kind == "path" and _is_place(gap):
            if following.is_story and right + 1 < len(names) and names[right + 1].kind == "path":
                following = names[right + 1]  # "moved X from a.py to b.py"
            if not following.is_story:
                placed[left] = replace(name, path=following.text)
        elif following.path and (not gap or _AND.fullmatch(gap)):
            placed[left] = replace(name, path=following.path)
    for left, right in pairs:
        before, name = placed[left], placed[right]
        if name.kind == "identifier" and not name.path and not before.is_story:
            gap = _gap(outline, before, name)
            if before.kind == "path" and _FILE_HAS.fullmatch(gap):
                placed[right] = replace(name, path=before.text)
    return placed


def _qualifies(name: CodeName, following: CodeName) -> bool:
    """Whether two names are written as `Cart.total`. To remove that is not to remove `Cart`."""
    is_adjacent = following.start - name.start - len(name.text) <= len("::")
    return following.kind == "identifier" and following.owner == name.text and is_adjacent


def _clauses(outline: str) -> Iterator[tuple[int, int]]:
    start = 0
    for found in _CLAUSE_END.finditer(outline):
        yield start, found.start()
        start = found.end()
    yield start, len(outline)


def _story_mask(clause: str) -> bytearray:
    """For each character of a clause, whether it lies in a story."""
    if _PAST.match(clause):
        return bytearray(b"\1" * len(clause))
    mask = bytearray(len(clause))
    subject_end = 0
    verbs = set()
    for cue in _AFTER_STORY.finditer(clause):
        subject_end = cue.start()
        verbs.add(cue.end())
    mask[:subject_end] = b"\1" * subject_end
    if clause.count("→") + clause.count("->") == 1:  # more arrows are a chain of calls or states
        for old in _ARROW.finditer(clause):
            mask[old.start() : old.end()] = b"\1" * len(old[0])
    end = 0
    for cue in _BEFORE_STORY.finditer(clause):
        if cue.end() < end or cue.end() in verbs:
            continue
        if cue[0].startswith("used to") and _PURPOSE.search(clause[max(0, cue.start() - 8) : cue.start()]):
            continue
        end = _story_end(clause, cue)
        mask[cue.end() : end] = b"\1" * (end - cue.end())
    return mask


def _story_end(clause: str, cue: re.Match[str]) -> int:
    """Where the object of a cue ends. That of "no longer uses X" goes on past its verb."""
    start = cue.end()
    if cue[0] in ("old", "former", "obsolete", "not", "no"):
        listed = _LIST_OF_NAMES.match(clause, start)
        return listed.end() if listed else start
    if cue[0].startswith(("no longer", "instead", "rather", "former", "previous")) or "used to" in cue[0]:
        start = clause.find(BLOT, start)
        if start < 0:
            return len(clause)
    turn = _TURN.search(clause, start)
    return turn.start() if turn else len(clause)


def _is_origin(clause: str, offset: int) -> bool:
    """Whether the path at `offset` is what something was moved from, or is itself what was moved."""
    before = clause[max(0, offset - 16) : offset].rstrip("`* ")
    after = clause[offset : offset + 300].lstrip(BLOT + "`* ")
    return before.endswith(("from", "out of")) or after.startswith(("to ", "into ", "was ", "moved", "has "))


def _gap(outline: str, left: CodeName, right: CodeName) -> str:
    """The words between two names."""
    return outline[left.start : right.start].strip(BLOT).replace("\n", " ")


def _is_place(gap: str) -> bool:
    if len(gap) > 80 or not _IN_FILE.fullmatch(gap) or _NOT_A_PLACE.search(gap):
        return False
    return " to " not in gap or gap.strip("`*() ") in ("to", "moved to", "was moved to")
