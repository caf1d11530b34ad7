"""The code that a text names. Whether a name really stood in a repository is for that repository to say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.clauses import BLOT, with_places, with_stories
from erstwhile.model.code.commands import is_command_line, names_in_command, tasks_in
from erstwhile.model.code.shapes import LONGEST_NAME, as_path, is_distinctive, names_of_word
from erstwhile.model.code.values import implied_values, values_in

_FENCE = re.compile(r"^[ \t>]{0,12}(?P<marks>`{3,}|~{3,})[ \t]*(?P<language>[\w+-]*)(?![^\n]*`)[^\n]*$", re.MULTILINE)
_SHELLS = ("sh", "bash", "zsh", "shell", "console", "powershell", "fish")
_PIECE = re.compile(
    r"""(?P<ticks>``?)(?P<code>[^`\n]{1,400}(?:\n(?![ ]{0,8}(?:[-*+|#]|\d+\.)\ )[^`\n]{1,200})?)(?P=ticks)
    | (?<![\w"])["“](?P<quoted>[^\s"”`]{3,120})["”] | (?<![\w'])'(?P<single>[^\s'`]{3,120})'
    | \]\((?P<link>[^\s()]{1,400})\)
    | (?P<address>\b(?:[a-z]{2,10}://|mailto:)[^\s`)>"']*)
    | (?<![\w$@~%./\\:#*{}<>+-])(?![A-Za-z][a-z]*(?<!\wfile)[.:]?(?:[\s,]|$))(?P<word>[\w$@~%./\\:#*{}<>+-]+)""",
    re.VERBOSE,
)
_CALL = re.compile(r"\((?!e?s\))")
_CALLED = re.compile(r"([\w$.:#>-]+)(?:\(.*\)|\[.*\]|<.*>|\{.*\});?")
_KEY = re.compile(r"[a-z]\w{2,}(?=: \S+$| ?= ?[^\s=])")
_JOINED = re.compile(r"[A-Za-z]\w*(?:[-:/]\w+)+")
_PLACEHOLDER = re.compile(r"[*{}<>]")
_FOREIGN_FLAG = re.compile(r"\b(?:git|go|npm|pip|docker|cargo|gh|curl|pytest)(?: [a-z-]{1,20}){0,3} $")


@dataclass(frozen=True, slots=True)
class _Part:
    """A stretch of prose, or the inside of a fenced block."""

    start: int
    text: str
    language: str | None = None  # None for prose


def names_in(text: str) -> list[CodeName]:
    """The paths, identifiers, commands, literals and values that `text` names, each once, in order.

    A name that the text tells a story of anywhere is a story throughout: "X was slow, so we removed X".
    """
    mentions = mentions_in(text)
    stories = {(name.kind, name.text, _owner_key(name)) for name in mentions if name.is_story}
    names: dict[tuple[str, str, str], CodeName] = {}
    for name in mentions:
        key = (name.kind, name.text, _owner_key(name))
        first = names.setdefault(key, replace(name, is_story=True) if key in stories else name)
        if name.path and not first.path:
            names[key] = replace(first, path=name.path)
    return list(names.values())


def mentions_in(text: str) -> list[CodeName]:
    """Every mention of a name in `text`, in order, each judged by its own clause."""
    mentions = []
    for part in _parts(text):
        found = _in_prose(part.text) if part.language is None else _in_block(part.text, part.language)
        if part.start:
            found = [replace(name, start=name.start + part.start) for name in found]
        mentions += found
    return mentions


def _owner_key(name: CodeName) -> str:
    return "" if name.kind == "identifier" else name.owner


def _parts(text: str) -> Iterator[_Part]:
    start = 0
    opening = None
    if "```" in text or "~~~" in text:
        for fence in _FENCE.finditer(text):
            if opening and (fence["language"] or not fence["marks"].startswith(opening["marks"])):
                continue
            yield _Part(start, text[start : fence.start()], opening["language"].lower() if opening else None)
            opening = None if opening else fence
            start = fence.end()
    yield _Part(start, text[start:], opening["language"].lower() if opening else None)


def _in_prose(text: str) -> list[CodeName]:
    names = []
    outline = []
    end = 0
    for piece in _PIECE.finditer(text):
        found = _in_piece(text, piece)
        if found or piece["code"]:
            names += found
            start, stop = _extent(piece)
            outline += [text[end:start], BLOT * (stop - start)]
            end = stop
    blotted = "".join(outline) + text[end:]
    names += tasks_in(blotted, 0, is_code=False)
    values = values_in(text, names)
    implied = implied_values(text, names + values)
    if not (names or values or implied):
        return []
    taken = {value.start for value in values}
    names = [name for name in names if name.start not in taken or name.kind == "path"]
    names = sorted(names + values + implied, key=lambda name: name.start)
    return _with_owners(with_places(with_stories(names, blotted), blotted))


def _extent(piece: re.Match[str]) -> tuple[int, int]:
    """Where a piece's content lies, without its quotes or the punctuation after it."""
    group = piece.lastgroup or 0
    start, end = piece.span(group)
    if group == "word":
        end = start + len(piece[group].rstrip(".:*"))
    return start, end


def _with_owners(names: list[CodeName]) -> list[CodeName]:
    """Put each value in the file of the name that has it, and in its story."""
    latest = {name.text: name for name in reversed(names) if name.kind != "value"}  # a value may come first
    result = []
    for name in names:
        owner = latest.get(name.owner) if name.kind == "value" else None
        if owner:
            result.append(replace(name, path=name.path or owner.path, is_story=name.is_story or owner.is_story))
        else:
            latest[name.text] = name
            result.append(name)
    return result


def _in_piece(text: str, piece: re.Match[str]) -> list[CodeName]:
    group = piece.lastgroup or "address"
    content, start = piece[group], piece.start(group)
    if group == "word":
        return _in_word(text, content, start)
    if group == "code":
        return _in_code(content.strip().replace("\n", " "), start + len(content) - len(content.lstrip()))
    if group == "link":
        path = as_path(content.replace("%20", " "), is_code=True)
        return [CodeName(kind="path", text=path, start=start)] if path else []
    if group == "address":
        return []
    return _in_quotes(content, start)


def _in_word(text: str, word: str, start: int) -> list[CodeName]:
    """The names in a word that nothing marks as code, unless brackets follow it."""
    end = start + len(word)
    bare = word.lstrip("*#>+" if word.startswith("--") else "*#>+-")
    start += len(word) - len(bare)
    bare = bare.rstrip(".:*")
    if bare.startswith("${"):
        bare, start = bare[2:].rstrip("}"), start + 2
    if bare.startswith("_") and bare.endswith("_") and not bare.startswith("__"):
        bare, start = bare[1:-1], start + 1  # emphasis
    if len(bare) < 3 or _PLACEHOLDER.search(bare.replace("->", "")):
        return []
    if bare.startswith("--") and _FOREIGN_FLAG.search(text[max(0, start - 80) : start]):
        return []
    is_call = word[-1].isalnum() and bool(_CALL.match(text, end))
    return names_of_word(bare, start, is_code=is_call and (text.startswith("()", end) or "." in bare))


def _in_quotes(content: str, start: int) -> list[CodeName]:
    """A quoted word is a name if its shape says so, and a literal if it is joined as no word of prose is."""
    names = names_of_word(content.rstrip(".,"), start, is_code=False)
    if not names and _JOINED.fullmatch(content):
        return [CodeName(kind="literal", text=content, start=start)]
    return names


def _in_code(code: str, start: int) -> list[CodeName]:
    """The names between a pair of backticks."""
    if "://" in code and " " not in code:
        return []
    if len(code) > 5 and code[0] == code[-1] and code[0] in "\"'" and code[0] not in code[1:-1]:
        return [CodeName(kind="literal", text=code[1:-1], start=start + 1)]
    if is_command_line(code):
        return names_in_command(code, start)
    if " " not in code:
        names = names_of_word(code.rstrip(":"), start, is_code=True)
        if names:
            return names
    elif "/" in code.partition(" ")[0] and " -" not in code and code.count(".") == 1 and as_path(code, is_code=False):
        return [CodeName(kind="path", text=as_path(code, is_code=False), start=start)]
    called = _CALLED.fullmatch(code) if len(code) < LONGEST_NAME else None
    if called and code[called.end(1)] == "(":
        rest = called.end(1)
        return names_of_word(called[1], start, is_code=True) + _in_source(code[rest:], start + rest)
    key = _KEY.match(code)
    if key and not is_distinctive(key[0]):
        return names_of_word(key[0], start, is_code=True) + _in_source(code, start)
    return _in_source(code, start)


def _in_source(code: str, start: int) -> list[CodeName]:
    """The names in source code. Plain words there are mostly keywords and locals, so only shapes count."""
    names = []
    for piece in _PIECE.finditer(code):
        names += [replace(name, start=name.start + start) for name in _in_piece(code, piece)]
    return names


def _in_block(block: str, language: str) -> list[CodeName]:
    """The names in a fenced block. The lines that a diff takes out are a story."""
    names = []
    start = 0
    for line in block.split("\n"):
        is_comment = line.lstrip().startswith(("#", "//"))
        if is_comment:
            found = [replace(name, start=name.start + start) for name in _in_prose(line)]
        elif _is_shell(line, language):
            found = names_in_command(line, start)
        else:
            found = _in_source(line, 0)
            is_constant = line.startswith(("const ", "export const ", "pub const "))
            found += [value for value in values_in(line, found) if is_constant or value.owner.isupper()]
            is_story = language == "diff" and line.startswith("-")
            found = [replace(name, start=name.start + start, is_story=is_story) for name in found]
        names += sorted(found, key=lambda name: name.start)
        start += len(line) + 1
    return names


def _is_shell(line: str, language: str) -> bool:
    if line.startswith("$ "):
        return True
    if language == "":
        return is_command_line(line) and bool(tasks_in(line, 0, is_code=True))
    return language in _SHELLS and language != "console"
