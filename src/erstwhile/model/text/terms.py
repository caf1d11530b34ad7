"""The keyword analyser: one set of terms for documents and queries, on every engine.

Text is cut by its *shape*: a string of the same length that names each character's class. That keeps the patterns
short, and gives them the classes that `re` lacks, such as marks and scripts.

    A  capital     a  other letter    0  digit    m  mark
    e  emoji       f  half a flag     u  letter of a script without spaces
"""

import re
import threading
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, pairwise
from typing import TypeVar

from erstwhile.model.identity import normalized
from erstwhile.model.text.languages import ENGLISH_WORDS, LANGUAGES, function_words_of

VERSION: int = 3
"""Raise this whenever some text would give other terms: indexes are rebuilt when it differs."""

_LONGEST_TERM = 64

# The stemmer only cuts endings, and would keep "bought" from "buy". Forms that are other words too are left out.
_IRREGULAR = {
    form: base
    for base, *forms in map(
        str.split,
        """
        become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
        child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, feel felt,
        find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
        go went gone goes, grow grew grown, hear heard, hide hid hidden, hold held, keep kept, know knew known,
        lose lost, make made, meet met, pay paid, ride rode ridden, run ran, say said, see seen, sell sold, send sent,
        show shown, sing sang sung, sleep slept, speak spoke spoken, spend spent, swim swam, take took taken,
        teach taught, tell told, think thought, throw threw thrown, wear wore worn, win won, write wrote written
        """.split(","),  # noqa: SIM905
    )
    for form in forms
}
_NOT_STOP_WORDS = frozenset({"IT", "US", "WHO", "Will"})

# Accents of the alphabets, vowel points of Hebrew and Arabic, and variation selectors. Other marks spell the word.
_DROPPED = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_RESPELLED = str.maketrans(
    dict(zip("ĐđÐðØøŁłĦħŦŧı‘’ʼ´“”„\u2010\u2212", "DdDdOoLlHhTti''''\"\"\"--", strict=True))
    | {"Æ": "Ae", "æ": "ae", "Œ": "Oe", "œ": "oe", "Þ": "Th", "þ": "th"}
    # Persian's yeh, kaf and heh, and the Arabic letters that writers exchange.
    | dict(zip("\u06cc\u0649\u06a9\u0629\u06d5\u0671", "\u064a\u064a\u0643\u0647\u0647\u0627", strict=True))
)
# Decomposing would glue "TM" to a name, and cut the Thai and Lao vowel "am" in two.
_KEPT_WHOLE = "™℠\u0e33\u0eb3"
_IDEOGRAPHS = ((0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)),  # Thai and Lao, Myanmar, Khmer
    *((0x3005, 0x31FF), (0x1100, 0x11FF), (0xAC00, 0xD7FF)),  # kana, Hangul
    *_IDEOGRAPHS,
)

_WORD = r"[Aa0_][Aa0_m]*+(?:(?<=[Aa])(?:\+\+|#(?![Aa0])|(?<![Aa0_].)#))?"
_TOKEN = re.compile(
    r"(?P<unspaced>u[um]*+)|(?P<emoji>e|ff?)"
    r"|(?:#(?=0)|(?<![Aa0_m.-])(?:[#@]|(?:\.|--)(?=[Aa])))?"
    rf"{_WORD}(?:(?:://|::|->|/\.|[-./\\:@']){_WORD})*+"
)
# Most chunks are one word and some punctuation, and need none of the cutting.
_ORDINARY = re.compile(r"""[("*]*+([A-Za-z][a-z]*+)[)"*,.:;!?]*""")
_HUMP = re.compile(r"(?<=a)(?=A)|(?<=0)(?=Aa)|(?<=A)(?=Aaa)")
_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)\b", re.IGNORECASE)
_ABBREVIATION = re.compile(r"(?:[a-z]|ph)(?:\.[a-z])+", re.IGNORECASE)
# From the widest cut to the narrowest: a path gives its segments, a version its number, and those their words.
_CUTS = (re.compile(r"[/\\:@]+"), re.compile(r"^[vV](?=\d)"), re.compile(r"[-._>']+|^#"))
_QUOTED = re.compile(r""""([^"]*)"|`([^`]+)`|«([^«»]+)»|「([^「」]+)」|(?<!\w)'([^']+)'(?!\w)""")
_IDENTIFIER = re.compile(
    r"""
      ^[#@.-] | [+#.@\\>] | ::      # a sigil, or a joint that prose lacks
    | ^__ | [Aa0]_++[Aa0]           # snake_case
    | aA | AAaa                     # camelCase
    | ^[Aa][^0]*+0 | 0[Aa]++0       # PROJ-12, or a hash; not 10am
    | /[Aa][^/]*+/                  # a path; not and/or
    """,
    re.VERBOSE,
)

_Key = TypeVar("_Key", str, int)
_Value = TypeVar("_Value")


try:
    from Stemmer import Stemmer
except ImportError:  # It has no wheel for the newest Python. These are the same algorithms, only slower.
    from snowballstemmer import stemmer as Stemmer  # noqa: N812

_stemmer = cache(Stemmer)
_STEMMER_LOCK = threading.Lock()


def terms(text: str) -> list[str]:
    """Return a document's terms, in order, with repeats and stop words."""
    return list(chain.from_iterable(map(_CHUNK_TERMS.__getitem__, text.split())))


def query_terms(text: str) -> list[str]:
    """Return a query's distinct terms, without stop words unless it has nothing else."""
    forms = list(dict.fromkeys(_forms(text, query=True)))
    foreign = set(map(fold, function_words_of(text)))
    meaningful = [form for form in forms if not _is_stop_word(form, foreign)]
    return list(dict.fromkeys(map(_term, meaningful or forms)))


def words_of(text: str) -> list[str]:
    """Return a text's runs of letters with their accents, in the scripts that have spaces."""
    text = normalized("NFKC", text).replace("\u00ad", "")
    # Persian sets prefixes and endings apart within a word by a non-joiner.
    shape = _shape(text.replace("\u200c", "\u0301"))
    return [text[found.start() : found.end()] for found in re.finditer("[Aa][Aam]*", shape)]


def stem(word: str, language: str) -> str:
    """Return a word in lower case without its ending, by one of Snowball's languages."""
    with _STEMMER_LOCK:
        return str(_stemmer(language).stemWord(word))


def is_stop_term(term: str) -> bool:
    """Tell whether a term is a function word wherever it stands: German's "die" and "war" are English words too."""
    return term in _STOP_TERMS


def fold(text: str) -> str:
    """Return the text without its differences of case, accent and Unicode form."""
    return _plain(text).casefold()


def literals(query: str) -> list[str]:
    """Return the exact things that a query asks for, folded: its quoted phrases, then its identifiers."""
    text = _plain(query)
    phrases = [" ".join("".join(groups).split()) for groups in _QUOTED.findall(text)]
    tokens = [_CLITIC.sub("", token) for kind, token in _tokens(_QUOTED.sub(" ", text)) if kind is None]
    return list(dict.fromkeys(found.casefold() for found in (*phrases, *filter(_is_identifier, tokens)) if found))


def contains(folded_text: str, literal: str) -> bool:
    """Return whether the literal stands in the text without cutting a token. All runs of white space are equal."""
    text = f"  {' '.join(folded_text.split())}  "
    literal = " ".join(literal.split())
    start = text.find(literal) if literal else -1
    while start >= 0:
        if _is_boundary(text, start) and _is_boundary(text, start + len(literal)):
            return True
        start = text.find(literal, start + 1)
    return False


def _is_stop_word(form: str, foreign: set[str]) -> bool:
    word = form.casefold()
    if word in _STOP_WORDS:
        return form not in _NOT_STOP_WORDS
    is_abbreviation = len(form) > 1 and form.isupper()
    return word in foreign and not is_abbreviation


def _is_boundary(text: str, at: int) -> bool:
    shape = _shape(text[at - 2 : at + 2])
    return not re.match(r".[a0_m][a0_]|..m|.a\+\+|.a#[^0]|a\+\+|.0\.0|0\.0", shape)


def _is_identifier(token: str) -> bool:
    return bool(_IDENTIFIER.search(_shape(token))) and not _ABBREVIATION.fullmatch(token)


def _plain(text: str) -> str:
    """Return the text folded in all but case, which still has to show where the words of camelCase meet."""
    if text.isascii():
        return text
    text = text.translate(_PLAIN).replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
    return normalized("NFC", text)


def _plain_character(code: int) -> str:
    character = chr(code)
    if character in _KEPT_WHOLE:
        return character
    if unicodedata.category(character) == "Cf":
        return ""
    if character.isdecimal():
        return str(int(character))
    return _DROPPED.sub("", unicodedata.normalize("NFKD", character.translate(_RESPELLED))).translate(_RESPELLED)


def _shape(text: str) -> str:
    return text.translate(_SHAPES)


def _shape_of_character(code: int) -> str:
    character = chr(code)
    category = unicodedata.category(character)
    if category == "Nd":
        return "0"
    if category[0] == "M":
        return "m"
    if category[0] in "LN":
        if _within(code, UNSPACED):
            return "u"
        return "A" if character.isupper() else "a"
    if 0x1F1E6 <= code <= 0x1F1FF:
        return "f"
    # Pictographs newer than Python's tables count too. Skin tones (Sk) and box drawing don't.
    if category in ("So", "Cn") and _within(code, ((0x2300, 0x23FF), (0x25A0, 0x2BFF), (0x1F000, 0x1FAFF))):
        return "e"
    return character if character.isascii() else " "


def _within(code: int, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= code <= last for first, last in ranges)


def _tokens(plain: str) -> Iterator[tuple[str | None, str]]:
    """Yield each token with its kind: "unspaced", "emoji", or None for a word."""
    for found in _TOKEN.finditer(_shape(plain)):
        yield found.lastgroup, plain[found.start() : found.end()]


def _forms(text: str, *, query: bool = False) -> Iterator[str]:
    """Yield what becomes a term, before case and endings are taken off."""
    for kind, token in _tokens(_plain(text)):
        if kind == "unspaced":
            yield from _grams(token, query=query)
        elif kind == "emoji":
            yield token
        else:
            yield from _word_forms(_CLITIC.sub("", token))


def _grams(run: str, *, query: bool) -> list[str]:
    """Return the pairs of characters that stand in for words. Documents add each character, for words of one."""
    singles = [run[found.start() : found.end()] for found in re.finditer("um*", _shape(run))]
    pairs = [first + second for first, second in pairwise(singles)]
    if not query or not pairs:
        return pairs + singles
    # A pair is asked for as one word. In a longer run, any ideograph may be a word by itself.
    return pairs + [single for single in singles if len(pairs) > 1 and _within(ord(single[0]), _IDEOGRAPHS)]


def _word_forms(token: str) -> list[str]:
    if token.isascii() and token.isalpha() and token[1:].islower():
        return [token]
    if _ABBREVIATION.fullmatch(token):
        return [token.replace(".", "")]
    if token.lower().endswith("n't"):
        return [token.replace("'", "")]
    return [form.replace("'", "") for form in _whole_and_parts(token, _CUTS) if form.strip("_'")]


def _whole_and_parts(token: str, cuts: tuple[re.Pattern[str], ...]) -> Iterator[str]:
    """Yield a token, and the parts that each of the cuts gives in turn."""
    if not cuts:
        yield from _word_and_humps(token)
        return
    parts = cuts[0].split(token)
    if len(parts) > 1:
        yield token
    for part in filter(None, parts):
        yield from _whole_and_parts(part, cuts[1:])


def _word_and_humps(word: str) -> list[str]:
    edges = [0, *(hump.start() for hump in _HUMP.finditer(_shape(word))), len(word)]
    return [word, *(word[start:end] for start, end in pairwise(edges))] if len(edges) > 2 else [word]


def _term(form: str) -> str:
    """Return a form without its case and ending."""
    term = form.casefold()
    if len(term) > _LONGEST_TERM:
        # The checksum keeps apart long paths that differ only at the end.
        return f"{term[: _LONGEST_TERM - 8]}{zlib.crc32(term.encode()):08x}"
    if term.isascii() and term.isalpha():
        return stem(_IRREGULAR.get(term, term), "english")
    return term


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    word = _ORDINARY.fullmatch(chunk)
    if word:
        return (_term(word[1]),)
    return tuple(map(_term, _forms(chunk)))


class _Memo(dict[_Key, _Value]):
    """A bounded cache whose hits cost one dictionary look-up, and which `str.translate` accepts as its table."""

    def __init__(self, compute: Callable[[_Key], _Value]) -> None:
        self._compute: Callable[[_Key], _Value] = compute

    def __missing__(self, key: _Key) -> _Value:
        value = self._compute(key)
        if len(self) >= 40_000:
            self.clear()
        if isinstance(key, int) or len(key) <= (_LONGEST_TERM if key.isascii() else 16):
            self[key] = value
        return value


_PLAIN: _Memo[int, str] = _Memo(_plain_character)
_SHAPES: _Memo[int, str] = _Memo(_shape_of_character)
_CHUNK_TERMS: _Memo[str, tuple[str, ...]] = _Memo(_chunk_terms)
_STOP_WORDS = ENGLISH_WORDS.union(
    *(fold(language.function_words).split() for language in LANGUAGES if language.script != "LATIN")
)
_STOP_TERMS = frozenset(map(_term, _STOP_WORDS))
