"""Tells a repository's own names from those of the libraries that it only imports and calls."""

import posixpath
import re

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.shapes import is_distinctive
from erstwhile.model.code.syntax import definition_of, is_definition, is_in_string, is_local, offsets_of

_DEPENDENCY_LISTS = re.compile(
    r"(requirements|constraints).*\.txt|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|Cargo\.toml|Gemfile|pom\.xml"
    r"|package\.json|.*[.-]lock(\.json|\.yaml)?"
)
_IMPORT = re.compile(
    r"""^[ \t]*(?:from\ \S+\ )?(?:import|use|using|require|\#include)\b[^\n({]*(?:\([^)]*\)|\{[^}]*\})?.*
    | ^.*=\ require\(.*""",
    re.MULTILINE | re.VERBOSE,
)
_VENDORED = re.compile(r"(?:^|/)(?:vendor|node_modules|third_party)/|[.-]min\.(?:js|css)$")
_TEST = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.")
_SET_MEMBER = re.compile(r"\s*(?::[^=\n]+)?=(?!=)")
_DECLARING = re.compile(r"\s*(?:[}|]?\s*$|(?:public|private|protected|internal|typedef|case|data|namespace)\b)")
_LONGEST_CALL = 1_000
_MINIFIED_CHARS = 2_000  # so long a file with no line break near a name is a library's bundle
_MOST_MENTIONS = 50


def introduces(path: str, code: str, name: CodeName) -> bool:
    """Whether a file gives an identifier its meaning: as a definition, a field, a parameter, a key or a string."""
    word = name.text
    if _DEPENDENCY_LISTS.fullmatch(posixpath.basename(path)) or _VENDORED.search(path):
        return False
    is_plain = not is_distinctive(word)
    # In `datetime.now`, the plain word is this file's only if what it belongs to is too.
    if is_plain and name.owner and name.owner.lower().rpartition(".")[2] not in f"{path} {code}".lower():
        return False
    if any(offsets_of(word, statement) for statement in _IMPORT.findall(code)):
        return False
    return any(_is_introduced_at(code, start, word, is_plain) for start in offsets_of(word, code)[:_MOST_MENTIONS])


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_example(word: str, said: str) -> bool:
    """Whether a text defines a name itself, as an example does. A test that has the same name is a coincidence."""
    return "test" not in word.lower() and definition_of(word, said) is not None


def _is_introduced_at(code: str, start: int, word: str, is_plain: bool) -> bool:
    end = start + len(word)
    if "\n" not in code[max(start - _LONGEST_CALL, 0) : end + _LONGEST_CALL] and len(code) > _MINIFIED_CHARS:
        return False
    if is_definition(code, start, end):
        return not (is_plain and is_local(code, start))
    before = code[max(start - 200, 0) : start].rpartition("\n")[2]
    if before.endswith((".", "::", "->")):
        is_own_member = before.endswith(("self.", "this.", "this->", "exports."))
        is_key = before.count('"') % 2 == 1 and not is_plain
        return is_key or (is_own_member and bool(_SET_MEMBER.match(code, end))) or before.endswith("env.")
    if code.startswith("(", end):
        return _has_body(code[end : end + 400].partition("\n")[0]) and not before.strip()
    if word.islower() and code.startswith("=", end) and _is_argument(code, start):
        return False
    if is_plain:
        is_quoted = before.endswith(('"', "'")) and code.startswith(('"', "'", ","), end)
        return is_quoted or not before.strip()
    if word.startswith("__") or (word[0].isupper() and not word.isupper()):
        # A type that is only mentioned, such as `UserWarning`, is the language's.
        is_key = before.rstrip().endswith(("{", ",")) and code.startswith(":", end)
        return is_key or is_in_string(code, start) or bool(_DECLARING.match(before))
    return True


def _is_argument(code: str, start: int) -> bool:
    """Whether an offset lies between the brackets of a call, and not those of a definition."""
    depth = 0
    for at in range(start - 1, max(start - _LONGEST_CALL, 0), -1):
        if code[at] == "(" and not depth:
            called = re.search(r"\w+$", code[max(at - 80, 0) : at])
            return called is not None and not is_definition(code, at - len(called[0]), at)
        if code[at] in "()":
            depth += 1 if code[at] == ")" else -1
    return False


def _has_body(rest_of_line: str) -> bool:
    """Whether what follows a name and its bracket is a signature, as in an interface, and not a call."""
    return bool(re.search(r"\)(?: \(?[\w*\[]|:)", rest_of_line))
