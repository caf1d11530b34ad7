"""Tells a repository's own names from those of the libraries that it only imports and calls."""

import posixpath
import re

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.shapes import is_distinctive
from erstwhile.model.code.syntax import is_definition, is_local, offsets_of

_DEPENDENCY_LISTS = re.compile(
    r"(requirements|constraints).*\.txt|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|Cargo\.toml|Gemfile|pom\.xml"
    r"|package\.json|.*[.-]lock(\.json|\.yaml)?"
)
_IMPORT = re.compile(
    r"""^[ \t]*(?:from\ \S+\ )?(?:import|use|using|require|\#include)\b[^\n({]*(?:\([^)]*\)|\{[^}]*\})?.*
    | ^.*=\ require\(.*""",
    re.MULTILINE | re.VERBOSE,
)
_SET_MEMBER = re.compile(r"\s*(?::[^=\n]+)?=(?!=)")
_MOST_MENTIONS = 50


def introduces(path: str, code: str, name: CodeName) -> bool:
    """Whether a file gives an identifier its meaning: as a definition, a field, a parameter, a key or a string."""
    word = name.text
    if _DEPENDENCY_LISTS.fullmatch(posixpath.basename(path)):
        return False
    is_plain = not is_distinctive(word)
    # In `datetime.now`, the plain word is this file's only if what it belongs to is too.
    if is_plain and name.owner and name.owner.lower().rpartition(".")[2] not in f"{path} {code}".lower():
        return False
    if any(offsets_of(word, statement) for statement in _IMPORT.findall(code)):
        return False
    return any(_is_introduced_at(code, start, word, is_plain) for start in offsets_of(word, code)[:_MOST_MENTIONS])


def _is_introduced_at(code: str, start: int, word: str, is_plain: bool) -> bool:
    end = start + len(word)
    if is_definition(code, start, end):
        return not (is_plain and is_local(code, start))
    before = code[max(start - 200, 0) : start].rpartition("\n")[2]
    if before.endswith((".", "::", "->")):
        is_own_member = before.endswith(("self.", "this.", "this->", "exports."))
        is_in_string = before.count('"') % 2 == 1 and not is_plain
        return is_in_string or (is_own_member and bool(_SET_MEMBER.match(code, end))) or before.endswith("env.")
    if code.startswith("(", end):
        return _has_body(code[end : end + 400].partition("\n")[0]) and not before.strip()
    if is_plain:
        is_quoted = before.endswith(('"', "'")) and code.startswith(('"', "'", ","), end)
        return is_quoted or not before.strip()
    return True


def _has_body(rest_of_line: str) -> bool:
    """Whether what follows a name and its bracket is a signature, as in an interface, and not a call."""
    return bool(re.search(r"\)(?: \(?[\w*\[]|:)", rest_of_line))
