"""Where a letter's case carries meaning: in a path, a flag, a unit or an identifier, but not in a name or a word."""

import re
from collections.abc import Iterator
from functools import lru_cache

from erstwhile.model.identity import normalized, text_key
from erstwhile.model.records import Record

_TOKEN = re.compile(r"`[^`]{1,200}`|\S+")
_AROUND = "\"'“”‘’«»()[]{}<>,;:!?*"
_CODE = re.compile(
    r"""
    ^[-+$%.~@`]+[^\W\d]       # a flag, a variable, a format, a dotfile, or text in backticks
    | [/\\_=(] | ::           # a path, or a name in a program
    | \w\w\.[A-Za-z]          # a file's name, or a member
    | ^[a-z]{2,}[A-Z][A-Za-z] # camelCase
    | ^[\d.,]+[^\W\d]{1,5}$   # a number with its unit
    """,
    re.VERBOSE,
)
# Names that are written like code.
_NAME = re.compile(r"(?:(?:node|next|nuxt|vue|react|express|three|d3)\.js|(?:asp)?\.net|(?:mac|ipad|tv|watch)os)", re.I)
_NUMBER = re.compile(r"\d[\d.,]*")
_UNIT = re.compile(r"[kmgtpµμ]?(?:i?b(?:it|ps)?|w|wh|v|a|ah|hz|j|pa|s|m|l|g|ω)|[kmgt]", re.IGNORECASE)
_SENTENCE_START = re.compile(r"^\s*[A-Z](?=[a-z])")


def cased_words(text: str) -> Iterator[str]:
    """Yield the words of a text in which case matters, as they are spelt."""
    previous = ""
    for token in _TOKEN.findall(normalized("NFKC", text)):
        word = token.lstrip(_AROUND).rstrip(f"{_AROUND}.。").replace("’", "'")
        is_unit = bool(_NUMBER.fullmatch(previous) and _UNIT.fullmatch(word))
        if (is_unit or _CODE.search(word)) and not _NAME.fullmatch(word):
            yield word.strip("`")
        previous = word


def value_key(value: str) -> tuple[str, ...]:
    """Return a key that two values share only if they differ in just spacing and a case that means nothing."""
    return (text_key(value), *cased_words(value))


@lru_cache(maxsize=8192)
def sentence_key(text: str) -> tuple[str, ...]:
    """Return a sentence's `value_key`, in which the capital that begins it never counts."""
    return value_key(_SENTENCE_START.sub(lambda capital: capital[0].lower(), text))


def differ_in_case(first: str, second: str) -> bool:
    """Return whether two sentences spell the same path, flag, unit or identifier in different cases."""
    ours = set(sentence_key(first)[1:])
    theirs = set(sentence_key(second)[1:])
    only_ours = {word.casefold() for word in ours - theirs}
    return any(word.casefold() in only_ours for word in theirs - ours)


def are_told_apart(first: Record, second: Record) -> bool:
    """Return whether two claims that share a facet, which ignores case, are different claims all the same."""
    if first.kind != "claim":
        return False
    if first.relation and second.relation:
        return value_key(first.value) != value_key(second.value)
    return sentence_key(first.text) != sentence_key(second.text)


def is_path_or_flag(name: str) -> bool:
    return name.startswith(("/", "./", "../", "~/", "-", "$"))
