"""Just enough of every programming language to tell code from prose, and a definition from a use."""

import posixpath
import re
from functools import lru_cache

_PROSE = re.compile(
    "md|mdx|mdc|markdown|rst|txt|adoc|asciidoc|org|tex|rtf|log|jsonl|ndjson|patch|diff|orig|rej|snap|golden|cast|map"
)
_PROSE_NAMES = re.compile(r"(?i:change(s|log)|history|news|readme|todo|notes|authors|licen[sc]e)|\.\w+rules")
_CODE_AS_TEXT = re.compile(r"(CMakeLists|requirements.*|constraints.*)\.txt")

_STRING = r""""(?:[^"\\\n]|\\.)*+"|(?<!\w)[bfru]{0,2}'(?:[^'\\\n]|\\.)*+'"""
_TRIPLE = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\''''
_SLASHES = r"(?<![:\\])//.*|/\*(?s:.*?)\*/"
_HASH = r"(?<!\S)#.*"
_SENTENCE = r'"(?:(?:[^"\\\n ]|\\.)*+ ){3}(?:[^"\\\n]|\\.)*+"'
_OPENERS = r"""["'`/#<;%@({-]|[bfru]{1,2}'"""  # of any comment or string: testing for them first saves time
_MARKUP = r"<!--(?s:.*?)-->"
# For each family of languages: the endings of its files, its comments, and the strings in which no comment starts.
_FAMILIES = (
    ("py pyi pyx bzl", rf"#.*|(?<![(\[,=]\n)^[ \t]*+[rR]?(?:{_TRIPLE})", rf"{_TRIPLE}|{_STRING}"),
    ("go js jsx mjs cjs ts tsx mts cts", _SLASHES, rf"{_STRING}|`(?:[^`\\]|\\(?s:.))*+`"),
    ("rs", _SLASHES, r""""(?:[^"\\]|\\(?s:.))*+"|'\\?.'"""),
    (
        "c h cc cpp cxx hpp hh m mm java kt kts scala groovy gradle cs fs swift dart zig proto sol css scss less "
        "jsonc json5 prisma cu v sv d",
        _SLASHES,
        rf"{_TRIPLE}|{_STRING}",
    ),
    ("php tf hcl nix", rf"{_SLASHES}|(?<!\S)#(?!\[).*", _STRING),
    ("rb rake", r"(?<!\S)#(?!\{).*|^=begin(?s:.*?)^=end", _STRING),
    ("ex exs", rf"(?<!\S)#(?!\{{).*|@\w*doc\s++(?:~[sS])?(?:{_TRIPLE}|{_STRING})", _STRING),
    ("sql lua hs elm ada adb", r"--\[\[(?s:.*?)\]\]|--.*|/\*(?s:.*?)\*/|\{-(?s:.*?)-\}", _STRING),
    ("clj cljs el lisp scm rkt asm", r";.*", r'"(?:[^"\\]|\\.)*+"'),
    ("ini cfg", r"(?<!\S)[#;].*", _STRING),
    ("erl hrl", r"%.*", _STRING),
    ("ml mli pas", r"\(\*(?s:.*?)\*\)", _STRING),
    ("html htm xml svg vue svelte astro csproj", rf"{_MARKUP}|(?<!\S)(?:{_SLASHES})", _STRING),
    # A sentence in a data file, such as a saved conversation, is no code.
    ("json ipynb", _SENTENCE, r'"(?:[^"\\\n]|\\.)*+"'),
    ("po pot", rf"#.*|{_SENTENCE}", r'"(?:[^"\\\n]|\\.)*+"'),
)
_SYNTAX = {ending: (comment, string) for endings, comment, string in _FAMILIES for ending in endings.split()}
_OTHER_SYNTAX = (rf"{_HASH}|^[ \t]*+//.*", _STRING)

_KEYWORDS = (
    "def|defp|defn|defun|defmodule|func|fn|fun|function|class|type|struct|interface|enum|trait|const|let|var|val|"
    "module|sub|proc|define|record|object|protocol|union|message|macro_rules!|static|mut"
)
_BEFORE_DEFINED = re.compile(rf"(?:(?<![\w.])(?:{_KEYWORDS})\*?\s+(?:self\.)?|^func \([^()]*\) )$")
_TYPED = re.compile(r"\s*(?!(?:return|if|else|for|while|switch|new|await|throw|go|defer|case)\b)[\w<>\[\]*&:?@ \t]*")
_ASSIGNED = re.compile(r"(?:\s*:\s*[^=\n(]{1,60}|[ \t]+[\w.*\[\]]+)?\s*[:?]?=(?![=>])(?!.*,\s*$)")
_PARAMETERS = re.compile(r"\s*\([^;]*\)[\w\s:<>\[\],|]*\{.*|\s*\([^;]*\w+ [*&]?\w+[^;]*")
_METHOD = re.compile(r"[\w$]+\(")

_TOKEN = re.compile(r"[\w$]+|\S")
_COMMENT_LEADER = re.compile(r"^[ \t]*(?:#+|//+|\*|>)(?= )", re.MULTILINE)
_LAYOUT = frozenset("\"'`,;()\\")
_LONGEST_LINE = 400


def is_prose(path: str) -> bool:
    """Whether a file only speaks of code, as docs, changelogs, logs and transcripts do."""
    name = posixpath.basename(path)
    ending = ending_of(path)
    if ending in ("html", "htm"):
        return bool({"doc", "docs"} & set(path.split("/")))
    if _PROSE.fullmatch(ending):
        return not _CODE_AS_TEXT.fullmatch(name)
    return bool(_PROSE_NAMES.fullmatch(name))


def ending_of(path: str) -> str:
    return posixpath.splitext(path)[1].removeprefix(".").lower()


def without_comments(path: str, text: str) -> str:
    """Return a file's text without its comments and docstrings. Every line keeps its number."""
    if posixpath.basename(path) in ("package.json", "composer.json", "deno.json"):
        return text
    return _lexer(ending_of(path)).sub(_unless_comment, text)


@lru_cache(maxsize=64)
def _lexer(ending: str) -> re.Pattern[str]:
    comment, string = _SYNTAX.get(ending, _OTHER_SYNTAX)
    return re.compile(rf"(?:^|(?={_OPENERS}))(?:(?P<comment>{comment})|{string})", re.MULTILINE)


def _unless_comment(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n") if found["comment"] else found[0]


def offsets_of(word: str, code: str) -> list[int]:
    """Return where a word stands, and is not a part of a longer one."""
    joins = "_-" if "-" in word else "_"
    offsets = []
    start = code.find(word)
    while start >= 0:
        before = code[max(start - 1, 0) : start]
        after = code[start + len(word) : start + len(word) + 1]
        starts_here = not (_continues(word[0], joins) and _continues(before, "_"))
        ends_here = not (_continues(word[-1], joins) and _continues(after, joins))
        if starts_here and ends_here:
            offsets.append(start)
        start = code.find(word, start + len(word))
    return offsets


def _continues(character: str, joins: str) -> bool:
    return bool(character) and (character.isalnum() or character in joins)


def is_definition(code: str, start: int, end: int) -> bool:
    """Whether the word between two offsets is being defined there."""
    before = code[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")[2]
    after = code[end : end + _LONGEST_LINE].partition("\n")[0]
    if _BEFORE_DEFINED.search(before):
        return not before.lstrip().startswith(("import ", "use "))
    if not _TYPED.fullmatch(before) or before.endswith(":"):
        return False
    return bool(_ASSIGNED.match(after) or _PARAMETERS.fullmatch(after))


def definition_of(word: str, code: str) -> int | None:
    """Return where a word is first defined."""
    return next((start for start in offsets_of(word, code) if is_definition(code, start, start + len(word))), None)


def is_local(code: str, start: int) -> bool:
    """Whether what is defined at an offset is a function's own variable, whose name any other may use too."""
    before = code[code.rfind("\n", 0, start) + 1 : start]
    is_variable = before.split() in ([], ["var"], ["let"], ["let", "mut"], ["const"], ["val"])
    return before[:1].isspace() and is_variable and code[start].islower() and not _METHOD.match(code, start)


def is_in_string(code: str, start: int) -> bool:
    """Whether an offset lies between quotes that open on its line."""
    before = code[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")[2]
    return before.count('"') % 2 == 1 or before.count("'") % 2 == 1


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def tokens_of(text: str) -> list[str]:
    """Return a text's words and signs, without those that a formatter adds, drops or exchanges."""
    tokens = _TOKEN.findall(_COMMENT_LEADER.sub("", text))
    return [token.replace("_", "").lower() if token[0].isdigit() else token for token in tokens if token not in _LAYOUT]


def line_of_quote(quote: str, text: str) -> int | None:
    """Return the line at which a quote starts, however either is formatted. The quote may leave parts out."""
    parts = [tokens_of(part) for part in re.split(r"\.\.\.|…", quote)]
    wanted = [f" {' '.join(part)} " for part in parts if part]
    lines = [" ".join(tokens_of(line)) for line in text.split("\n")]
    whole = f" {' '.join(line for line in lines if line)} "
    if not wanted or not all(part in whole for part in wanted):
        return None
    left = whole.index(wanted[0])
    for number, line in enumerate(lines, 1):
        if line:
            left -= len(line) + 1
        if left < 0:
            return number
    return None
