"""How two similar sentences differ. Its cues are English; in other languages only numbers and names tell."""

import re
from functools import lru_cache
from operator import eq
from typing import Literal, NamedTuple

from erstwhile.model.text.casing import differ_in_case
from erstwhile.model.text.terms import is_stop_term, terms

Contrast = Literal["same", "negation", "number", "value", "later", "alike", ""]

CONFLICTS: tuple[Contrast, ...] = ("negation", "number", "value")
CLOSE = 0.6
_SAME = 0.85
_SAME_WORDS = 0.7
_LATER = 0.8
# Shares of the longer sentence's words.
_MOST = 0.6
_HALF = 0.5
_SOME = 0.3

_NEGATION = re.compile(r"\b(?:not|no|never|cannot|nobody|none|without)\b|n['’]t\b", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|these days|moved|switched|changed|replaced|stopped|quit|left(?!-)|became|"
    r"migrated|upgraded|renamed|raised|lowered|promoted)\b",
    re.IGNORECASE,
)
# After these, another value usually adds to the first.
_MANY = frozenset(terms("like love enjoy use play speak visit know own support depend need include allergic meet"))
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_SPELLED.split())}
_NUMBER = re.compile(rf"\d+(?:[.,:]\d+)*|\b(?:{'|'.join(_NUMBERS)})\b", re.IGNORECASE)
_NUMBERED_SUBJECT = re.compile(r"(?:The )?(?!The |There )[^\W\d]+[ #-]*(\d[\d.]*)")
_IDENTIFIER = re.compile(r"(?:#|\b(?:pull request|PR|issue|ticket|bug|line) )(\d+)\b", re.IGNORECASE)
_COPULA = re.compile(r".*?\b(?:is|are|was|were)\b(?! an? )")
_OPPOSING = ("un", "dis", "non")
_HEADING = re.compile(r"[^:]{1,80}: ")
_FILLERS = frozenset(terms("a an the is are be do does that which we"))
_CAPITALISED = re.compile(r"(?<!^)\b[A-ZÀ-Þ]\w+")


class _Sentence(NamedTuple):
    words: tuple[str, ...]  # the telling ones, in order, without numbers and negations
    said: frozenset[str]
    names: frozenset[str]
    numbers: frozenset[str]
    numbered: str  # the 2 of "Server 2 is down"
    is_negated: bool
    is_change: bool
    equates: str  # the "Its colour is" of "Its colour is red"


@lru_cache(maxsize=8192)
def _read(text: str) -> _Sentence:
    expanded = text.replace("n't", " not").replace("n’t", " not")
    words = _telling(_NUMBER.sub(" ", _NEGATION.sub(" ", expanded)))
    numbered = _NUMBERED_SUBJECT.match(text) or _IDENTIFIER.search(text)
    copula = _COPULA.match(text)
    return _Sentence(
        words=words,
        said=frozenset(words),
        names=frozenset(_telling(" ".join(_CAPITALISED.findall(text)))),
        numbers=frozenset(_NUMBERS.get(number.lower(), number.replace(",", "")) for number in _NUMBER.findall(text)),
        numbered=numbered[1] if numbered else "",
        is_negated=is_negated(text),
        is_change=bool(_CHANGE.search(text)),
        equates=copula[0] if copula else "",
    )


def _telling(text: str) -> tuple[str, ...]:
    return tuple(term for term in terms(text) if not is_stop_term(term))


def contrast(one_text: str, other_text: str, closeness: float) -> Contrast:
    """Return how two sentences differ. It is one answer in either order, so a pair shows under one check only."""
    one, other = map(_read, _without_heading(one_text, other_text))
    if one.words and other.words and _overlap(one, other) >= _HALF and differ_in_case(one_text, other_text):
        return "value"
    if not _share_a_subject(one, other) or _overlap(one, other) < _SOME:
        return ""
    if one.is_change != other.is_change:
        return "later"
    if closeness >= CLOSE:
        found = _conflict(one, other) or _sameness(one, other, closeness)
        if found:
            return found
    is_near = closeness >= _LATER and _overlap(one, other) >= _HALF and not one.said & other.said & _MANY
    return "later" if is_near or one.is_change else ""


def tells_of_change(one_text: str, other_text: str) -> bool:
    """Tell whether exactly one of two sentences tells of a change."""
    return is_news(one_text) != is_news(other_text)


def is_news(text: str) -> bool:
    """Tell whether a sentence has such a word as "now" or "moved"."""
    return _read(text).is_change


def has_same_values(one_text: str, other_text: str) -> bool:
    """Tell whether two sentences have the same names and numbers, and neither alone is negated."""
    one = _read(one_text)
    other = _read(other_text)
    has_same_names = one.names <= other.said and other.names <= one.said
    return has_same_names and one.numbers == other.numbers and one.is_negated == other.is_negated


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def share_a_name(one_text: str, other_text: str) -> bool:
    """Tell whether two sentences have a name in common. A first word counts, since nothing tells it from one."""
    return not _names(one_text).isdisjoint(_names(other_text))


def _names(text: str) -> frozenset[str]:
    first_word = text.partition(" ")[0]
    return _read(text).names.union(_telling(first_word))


def is_rewording(one_text: str, other_text: str) -> bool:
    """Tell whether two sentences differ only in articles and the like, or in being active and passive."""
    if differ_in_case(one_text, other_text):
        return False
    one = [term for term in terms(one_text) if term not in _FILLERS]
    other = [term for term in terms(other_text) if term not in _FILLERS]
    if ("by" in one) == ("by" in other):
        return one == other
    if "by" in one:
        return _made_active(one) == other
    return _made_active(other) == one


def _made_active(passive: list[str]) -> list[str]:
    """Turn the terms of "tests are run by CI" into those of "CI runs tests"."""
    by = passive.index("by")
    before = passive[:by]
    doer = passive[by + 1 :]
    return [*doer, *before[-1:], *before[:-1]]


def _without_heading(one: str, other: str) -> tuple[str, str]:
    """Take off a heading that both have, such as "Billing: ", which is no sign of saying the same."""
    heading = _HEADING.match(one)
    if heading and other.startswith(heading[0]):
        return one.removeprefix(heading[0]), other.removeprefix(heading[0])
    return one, other


def _share_a_subject(one: _Sentence, other: _Sentence) -> bool:
    if not (one.words and other.words) or (one.numbered and other.numbered and one.numbered != other.numbered):
        return False
    return one.words[0] in other.said or other.words[0] in one.said


def _conflict(one: _Sentence, other: _Sentence) -> Contrast:
    """Return in what two close sentences are at odds, if they are."""
    ours = one.said - other.said
    theirs = other.said - one.said
    if one.is_negated != other.is_negated and not (ours and theirs) and len(ours | theirs) <= 1:
        return "negation"
    if one.is_negated or other.is_negated:
        return ""
    if any(prefix + word in one.said ^ other.said for prefix in _OPPOSING for word in ours | theirs):
        return "negation" if _overlap(one, other) >= _HALF else ""
    if one.numbers - other.numbers and other.numbers - one.numbers:
        return "number" if _overlap(one, other) >= _MOST else ""
    if len(ours) == len(theirs) == 1 and one.words[0] == other.words[0] and not one.said & _MANY:
        is_swapped = one.words.index(min(ours)) == other.words.index(min(theirs))
        is_a_value = one.equates == other.equates != "" or (ours <= one.names and theirs <= other.names)
        return "value" if is_swapped and is_a_value else ""
    return ""


def _sameness(one: _Sentence, other: _Sentence, closeness: float) -> Contrast:
    """Return "same" if two close sentences say one thing."""
    if (one.is_negated, one.numbers) != (other.is_negated, other.numbers):
        return ""
    if not (one.names <= other.said and other.names <= one.said) or _trade_places(one, other):
        return ""
    ours = one.said - other.said
    theirs = other.said - one.said
    ends_otherwise = one.words[:-1] == other.words[:-1] and one.words != other.words
    adds_a_value = bool(one.said & other.said & _MANY and ours and theirs)
    if ends_otherwise or adds_a_value or _fill_one_form(one, other) or _overlap(one, other) < _HALF:
        return ""
    least_closeness = _SAME if ours or theirs else _SAME_WORDS
    return "same" if closeness >= least_closeness else ""


def _fill_one_form(one: _Sentence, other: _Sentence) -> bool:
    """Tell a pair like "The cart page links to the tax page" and "The login page links to the cart page"."""
    if len(one.words) != len(other.words) or one.words == other.words:
        return False
    return 2 * sum(map(eq, one.words, other.words)) >= len(one.words)


def _trade_places(one: _Sentence, other: _Sentence) -> bool:
    """Tell a pair like "Ana pays Ben" and "Ben pays Ana"."""
    return one.words[0] in other.names and other.words[0] in one.names and one.words[0] != other.words[0]


def _overlap(one: _Sentence, other: _Sentence) -> float:
    """Return the share of the longer sentence's words that both have."""
    return len(one.said & other.said) / max(len(one.said), len(other.said))
