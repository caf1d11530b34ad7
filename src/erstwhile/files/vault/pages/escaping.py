"""Keeps remembered text from acting as markup. Only what could act is escaped, so that the rest stays readable."""

import json
import re
from collections.abc import Callable, Container, Iterator
from typing import Any

# A tag without attributes that follows a word or a backtick, as in `List<T>`, loads nothing and opens no block.
_TAG = r"(?<![\w`])<(?=[A-Za-z/!?%])|<(?=[A-Za-z/!?%])(?!(?!(?i:style|script))\w+>)"

_ACTIVE = rf"{_TAG}|(?<=!)\[|(?<![^\s])\^(?=[A-Za-z0-9-])|%(?=%)"

_IN_LINE = re.compile(
    rf"{_ACTIVE}|\[(?=\[)|(?<=\])\(|\\(?![A-Za-z0-9])|&(?=#?\w+;)|^[#>*+=|_-]|`(?=``)|~(?=~~)|(?P<odd>[^ -~])"
)

_ESCAPED_IN_LINE = re.compile(r"\\([!-/:-@\[-`{-~])|&#([0-9]{1,7});|<br>")

_IN_PROSE = re.compile(r"(?<!\\)(\\*+)([<\[^%])")

_ACTS = re.compile(_ACTIVE)

# These would be read as the page's own structure, inside a code block too.
_STRUCTURE = re.compile(r"\\*(?:<!-- erstwhile|<{7} |>{7} |> \[!\w+\] (?:Untrusted|Proposed))")

_LESSON_STRUCTURE = re.compile(r"\\*(?:## (?:Context|Insight|Application|Supersedes)\s*$|\*\*(?:Anti-t|T)rigger:\*\*)")

_FENCE = re.compile(r"(`{3,}|~{3,})[\w+#.-]*[ \t]*")

_DOUBTFUL = re.compile(r"```|~~~|\$\$|%%")

_BREAK = re.compile(r"\r\n?|\n")

_HARMLESS = re.compile(r'"[\w .:/@-]*"')

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def inline(text: str) -> str:
    """Return a text as one line of Markdown, whatever it holds."""

    def escape(found: re.Match[str]) -> str:
        odd = found["odd"]
        if not odd:
            return "\\" + found[0]
        if odd == "\n":
            return "<br>"
        if odd.isprintable() and odd != "·":
            return odd
        return f"&#{ord(odd)};"

    return re.sub(r"^([0-9]+)([.)]) ", r"\1\\\2 ", _IN_LINE.sub(escape, text.strip()))


def from_inline(line: str) -> str:
    """Return the text that `inline` made this line from."""

    def unescape(found: re.Match[str]) -> str:
        if not found[2]:
            return found[1] or "\n"
        code = int(found[2])
        return chr(code) if code < 0x110000 and not 0xD800 <= code < 0xE000 else found[0]

    return _ESCAPED_IN_LINE.sub(unescape, line.strip())


def lines_of(text: str) -> list[str]:
    """Return a text's lines, without the blank ones at either end."""
    lines = _BREAK.split(text.rstrip())
    first = next((number for number, line in enumerate(lines) if line.strip()), len(lines))
    return lines[first:]


def prose(text: str, *, is_lesson: bool, typed: Container[str], has_code: bool) -> list[str]:
    """Return a text as Markdown, line for line. What the owner `typed` in the file stays as they typed it."""

    def escape(line: str, is_code: bool) -> str:
        if line in typed:
            return line
        if _is_structure(line, is_lesson):
            return "\\" + line[0] + _escaped(line[1:])
        return line if is_code and has_code else _escaped(line)

    return [escape(line, is_code) for line, is_code in _with_code(lines_of(text))]


def from_prose(text: str, *, is_lesson: bool) -> str:
    """Return the text that `prose` made this Markdown from."""

    def unescape(line: str, is_code: bool) -> str:
        if line.startswith("\\") and _is_structure(line, is_lesson):
            return line[1] + _unescaped(line[2:])
        return line if is_code else _unescaped(line)

    return "\n".join(unescape(line, is_code) for line, is_code in _with_code(lines_of(text)))


def ends_cleanly(text: str) -> bool:
    """Return whether a code block that follows this text is sure to be one."""
    return [is_code for _, is_code in _with_code([*lines_of(text), "", "```"])][-2:] == [False, True]


def _is_structure(line: str, is_lesson: bool) -> bool:
    return bool(_STRUCTURE.match(line) or (is_lesson and _LESSON_STRUCTURE.match(line)))


def _escaped(line: str) -> str:
    return _with_slashes(line, lambda count: 2 * count + 1)


def _unescaped(line: str) -> str:
    return _with_slashes(line, lambda count: count // 2 if count % 2 else count)


def _with_slashes(line: str, wanted: Callable[[int], int]) -> str:
    """Set the backslashes before each sign that would act without them. Escaping doesn't change which those are."""
    bare = _IN_PROSE.sub(r"\2", line)
    dropped = 0

    def counted(found: re.Match[str]) -> str:
        nonlocal dropped
        dropped += len(found[1])
        if _ACTS.match(bare, found.start(2) - dropped):
            return "\\" * wanted(len(found[1])) + found[2]
        return found[0]

    return _IN_PROSE.sub(counted, line)


def _with_code(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is code: only while every Markdown parser would agree that it is."""
    fence = ""
    is_sure = True
    for line in lines:
        found = _FENCE.fullmatch(line) if is_sure else None
        if found and not fence:
            fence = found[1]
        elif fence and line.rstrip(" ") == fence:
            fence = ""
        elif (fence[:3] in line) if fence else _DOUBTFUL.search(line):
            fence = ""
            is_sure = False
        yield line, bool(fence)


def quoted(value: Any) -> str:
    """Return a value as JSON that is YAML too, and whose strings can't close a comment or hold a link."""

    def escape(string: re.Match[str]) -> str:
        return "".join(c if c.isprintable() and c not in "<>[%^" else _coded(c) for c in string[0])

    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _STRING.sub(lambda string: string[0] if _HARMLESS.fullmatch(string[0]) else escape(string), text)


def _coded(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else character
