"""Who speaks in subtitles.

"Ana: Hello" and "Remember: the ferry" look alike, so a label names a speaker only if the whole file bears it out. A
label in doubt stays in the text, where it does no harm.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

_LABEL = re.compile(r"(?:[-–—] ?|>> ?)?([^\W\d_][\w.'’-]{0,30}(?:,? [\w.'’()/-]{1,30}){0,3})(?:: +|： *)(?=\S)")
_NEW_VOICE = ("-", "–", "—", ">>")
_SIGNPOST = re.compile(
    r"(?:answer|attention|caution|chapter|day|example|fact|first|hint|important|lesson|listen|look|next|note|number"
    r"|option|part|problem|question|remember|reminder|result|rule|second|solution|source|step|summary|third|tip"
    r"|title|translation|update|warning)(?: \w+)?",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?…。！？؟।♪\])][\"'”’»」]*$")
_LONGEST_BREATH = 5  # seconds
_LONGEST_SENTENCE = 3  # cues after the one that names its speaker


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a cue."""

    text: str
    speaker: str
    cue: int  # counted from 0
    start: int  # seconds
    end: int
    time: str  # the start, as it is cited


@dataclass(frozen=True, slots=True)
class _Cast:
    """The labels of a file that name speakers."""

    names: set[str]
    marks_every_turn: bool  # then a line without a label goes on with the speaker before it


def with_speakers(lines: list[Line]) -> Iterator[Line]:
    """Yield the lines, with each label that names a speaker moved out of the text."""
    if any(line.speaker for line in lines):  # a file that tags voices has no need of labels
        yield from lines
        return
    cast = _cast(lines)
    named: Line | None = None
    for index, line in enumerate(lines):
        name, words = _label(line)
        if name in cast.names:
            named = replace(line, speaker=name, text=words)
            yield named
        elif named and not _is_name(name) and _goes_on(named, lines[index - 1], line, cast):
            yield replace(line, speaker=named.speaker)
        else:
            named = None
            yield line


def _label(line: Line) -> tuple[str, str]:
    """Return what stands before a colon, if that could be a speaker, and the rest."""
    found = _LABEL.match(line.text)
    if not found or _SIGNPOST.fullmatch(found[1]):
        return "", line.text
    return found[1], line.text[found.end() :]


def _is_name(label: str) -> bool:
    return bool(label) and not label[0].islower() and not label.split()[-1][0].islower()


def _cast(lines: list[Line]) -> _Cast:
    """Return the speakers. Most cues must have a label, or names must take turns, or recur in capitals."""
    counts: Counter[str] = Counter()
    cues = set()
    before_capital = set()
    before_sentence = set()
    has_unnamed_turns = False
    for line in lines:
        name, words = _label(line)
        if not _is_name(name):
            has_unnamed_turns |= line.text.startswith(_NEW_VOICE)
            continue
        counts[name] += 1
        cues.add(line.cue)
        if words[0].isupper():
            before_capital.add(name)
        if not words[0].islower():
            before_sentence.add(name)

    recurring = {name for name, count in counts.items() if count > 2 or (count == 2 and name in before_sentence)}
    total = len({line.cue for line in lines})
    opens_with_name = bool(lines) and _label(lines[0])[0] in recurring | before_capital
    takes_turns = opens_with_name and len(recurring) > 1
    names = {name for name in recurring if takes_turns or name.isupper()}
    if len(cues) == total > 1:
        names = set(counts)
    elif opens_with_name and len(counts) > 1 and len(cues) >= total / 2:
        names = recurring | before_capital
    return _Cast(names, marks_every_turn=takes_turns and not has_unnamed_turns)


def _goes_on(named: Line, before: Line, line: Line, cast: _Cast) -> bool:
    """Return whether a line without a speaker belongs to the one who was last `named`."""
    if line.text.startswith(_NEW_VOICE):
        return False
    if line.cue == before.cue:
        return True
    if line.start - before.end > _LONGEST_BREATH or _label(line)[0]:
        return False
    is_same_sentence = not _SENTENCE_END.search(before.text[-10:]) and line.cue - named.cue <= _LONGEST_SENTENCE
    return cast.marks_every_turn or (is_same_sentence and not line.text[0].isupper())
