"""The documents that people keep by hand: which files they are, and what each line of one names."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import PurePosixPath

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.names import mentions_in

_CONTEXT_WORDS = 3
_CONTEXT_CHARS = 300

_PROSE_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".rst", ".adoc", ".txt")
_GUIDE = re.compile(
    r"(?:agents?|claude|gemini|qwen|warp|readme|contributing|architecture|conventions|develop(?:ing|ment|ers)|hacking)"
    r"(?:[.].*)?"
)
_RULE_FILES = (".cursorrules", ".windsurfrules", ".clinerules", ".roorules", ".goosehints", ".rules")
_GUIDE_FOLDERS = re.compile(
    r"(?:^|/)(?:docs?|documentation|\.(?:claude|cursor|gemini|codex|windsurf|clinerules|roo|continue|kiro|junie|amazonq"
    r"|augment|opencode|agents?)|\.github/(?:instructions|prompts|agents|skills))/|^\.github/copilot-instructions"
)
_NOT_OURS = {"node_modules", "vendor", "third_party", "testdata", "fixtures", "versioned_docs", "_build"}
_HISTORY = re.compile(
    r"change-?logs?|changes|history|news|releases|release-?notes|whats-?new|upgrad(?:e|ing)(?:-.*)?|migrati(?:on|ng)"
    r"(?:-(?:guides?|from|to)\b.*)?|adrs?|decisions|rfcs?|proposals|plans|post-?mortems?|blog|archived?"
    r"|\d{4}-\d\d-\d\d.*|change-?log\W.*"
)
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_WORD = re.compile(r"[^\W_]+")
_FENCE = re.compile(r" {0,12}(?:```|~~~)")
# A sentence's words stay together when it is wrapped again or moved. Its neighbours may not.
_SENTENCE_END = re.compile(r"[.!?:](?=\s)|\||\n(?=[ \t>]{0,12}(?:[\n#]|[-*+] |\d{1,3}[.)] |```|~~~))")


@dataclass(frozen=True, slots=True)
class Mention:
    """A name on one line of a document, with the words by which older versions of that line are recognised."""

    name: CodeName
    line: int
    text: str  # the whole line
    context: str  # the name and the words next to it in its sentence, as `words_of` gives them


def is_prose(path: str) -> bool:
    """Whether a path is that of a document, by its name."""
    name = PurePosixPath(path.lower()).name
    return name.endswith(_PROSE_SUFFIXES) or name in _RULE_FILES or name == "readme"


def is_kept_by_hand(path: str) -> bool:
    """Whether a file describes the repository as it is today. A changelog or a plan is right to name what is gone."""
    file = PurePosixPath(path.lower())
    folders = file.parts[:-1]
    if not is_prose(path) or _NOT_OURS.intersection(folders) or any(map(_is_history, (*folders, file.stem))):
        return False
    if file.name.startswith("requirements") and file.suffix == ".txt":
        return False
    return file.name in _RULE_FILES or bool(_GUIDE.fullmatch(file.name) or _GUIDE_FOLDERS.search(str(file)))


def words_of(text: str) -> str:
    """A text's words between single spaces, so that wrapping and markup make no difference."""
    words = _WORD.findall(unicodedata.normalize("NFC", text))
    return f" {' '.join(words)} "


def mentions_by_line(text: str) -> list[Mention]:
    """What a document says is there. Stories are left out, and so are sections such as "Changelog"."""
    lines = text.split("\n")
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    in_history = _lines_of_history(lines)
    mentions = []
    for name in mentions_in(text):
        index = bisect_right(starts, name.start) - 1
        if not name.is_story and index not in in_history:
            mentions.append(Mention(name, index + 1, lines[index], _context(text, name)))
    return mentions


def _is_history(title: str) -> bool:
    return bool(_HISTORY.fullmatch(re.sub(r"[ _]", "-", title.lower().replace("'", ""))))


def _lines_of_history(lines: list[str]) -> set[int]:
    found = set()
    depth = 0  # of the heading of the history that the line is in
    is_fenced = False
    for index, line in enumerate(lines):
        if _FENCE.match(line):
            is_fenced = not is_fenced
        heading = None if is_fenced else _HEADING.match(line)
        if heading and (not depth or len(heading[1]) <= depth):
            depth = len(heading[1]) if _is_history(heading[2].strip()) else 0
        if depth:
            found.add(index)
    return found


def _context(text: str, name: CodeName) -> str:
    before = _SENTENCE_END.split(text[max(0, name.start - _CONTEXT_CHARS) : name.start])[-1]
    after = _SENTENCE_END.split(text[name.start : name.start + _CONTEXT_CHARS], maxsplit=1)[0]
    own_words = len(_WORD.findall(name.text))
    words = words_of(before).split()[-_CONTEXT_WORDS:] + words_of(after).split()[: own_words + _CONTEXT_WORDS]
    return words_of(" ".join(words))
