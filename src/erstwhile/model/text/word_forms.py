"""The other forms under which a word is indexed and sought: stems, parts of compounds, spellings and short hashes.

A text is indexed under the forms of its own languages. A query is too short to tell its language, so its words are
sought under the forms of every language that the space holds. English stems are ordinary terms, and not forms.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from erstwhile.model.text.languages import LANGUAGES, languages_of, may_be_foreign, script_of
from erstwhile.model.text.terms import fold, is_stop_term, stem, terms, words_of

_MARK = "~"  # starts every form, and no term
_OTHER_FORM = 0.8  # what a match counts beside one of the very word
_PART = 0.5

_SCRIPTS = {(language.name, language.script) for language in LANGUAGES}
_COMPOUNDING = frozenset({"danish", "dutch", "estonian", "finnish", "german", "hungarian", "norwegian", "swedish"})
_SHORTEST_PART = 4
_SHORTEST_BASE = 3
_LONGEST_ENDING = 4
_LONGEST_WORD = 48
# Conjunctions, prepositions and articles that are written as one with their word, and Hebrew's endings, all folded.
_ARABIC_PREFIX = re.compile("[وف]?(?:[بك]?ال|لل|[بل])?")
_HEBREW_PREFIX = re.compile("ו?(?:כש|ש)?[בכלמ]?ה?")
_HEBREW_ENDING = re.compile("(?<=...)(?:ים|ות|ה|ת)$")
_HEBREW_FINALS = str.maketrans("ךםןףץ", "כמנפצ")
_ARMENIAN_ENDING = re.compile("(?<=...)(?:ում|ով|ից|ը)$")  # those that its stemmer leaves, or cuts unevenly
_PREFIXES = {"arabic": _ARABIC_PREFIX, "hebrew": _HEBREW_PREFIX}
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_CAN_BE_SPELLED_OUT = re.compile("[äöüøåÄÖÜØÅ\u0308\u030a]")

_HASH = re.compile(r"\b[0-9a-fA-F]{7,64}\b")
_SHORTEST_HASH = 7
_COMPARED_DIGITS = 12


@dataclass(frozen=True, slots=True)
class QueryForms:
    """A query's words as they were written, by term. Stemmers need the accents and endings that a term has lost."""

    words: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, query: str, wanted: Collection[str]) -> "QueryForms":
        """Return the forms of those of a query's words whose terms are wanted."""
        words: dict[str, list[str]] = {}
        for word in dict.fromkeys([*words_of(query), *_HASH.findall(query)]):
            for term in terms(word)[:1]:
                if term in wanted:
                    words.setdefault(term, []).append(word.lower())
        return cls(words)

    def alternatives(self, term: str, languages: Sequence[str]) -> dict[str, float]:
        """Return what may stand for a term in texts of these languages, each with how much it counts."""
        found: dict[str, float] = {}
        for word in self.words.get(term, ()):
            if is_hash(word):
                found |= dict.fromkeys(_hashes_like(word), 1.0)
                continue
            found |= dict.fromkeys(_spelled_out(word), 1.0)
            if not word.isascii():
                found |= dict.fromkeys(_starts_of_word(fold(word))[-1:], _PART)
            for language in languages:
                stems = _stems(word, language)
                found |= {_form(language, base): _OTHER_FORM for base in stems}
                found |= {_form("start", base): _PART for base in stems if script_of(base) == "LATIN"}
                if language in _COMPOUNDING:
                    found |= {_form(f"{language} part", base): _PART for base in stems}
        return found

    def terms_in(self, text: str) -> set[str]:
        """Return a text's terms, and the query's that it has in other forms."""
        return self.reader(text)(text)

    def reader(self, text: str) -> Callable[[str], set[str]]:
        """Return what does `terms_in` for the pieces of a text, which are too short to tell their own language."""
        languages = languages_of(text) if self.words else ()
        sought = {term: self.alternatives(term, languages).keys() for term in self.words}
        has_forms = any(sought.values()) or bool(_CAN_BE_SPELLED_OUT.search(text))

        def terms_in(piece: str) -> set[str]:
            own = set(terms(piece))
            if not has_forms:
                return own
            held = own.union(forms(piece, languages))
            return held.union(term for term, others in sought.items() if not others.isdisjoint(held))

        return terms_in


NO_FORMS = QueryForms()


def forms(text: str, languages: Sequence[str]) -> list[str]:
    """Return what a text in these languages is indexed under beside its terms, with repeats."""
    found = [start for digits in _HASH.findall(text) for start in _starts_of_hash(digits.lower())]
    if languages or (not text.isascii() and _CAN_BE_SPELLED_OUT.search(text)):
        for word in words_of(text):
            if len(word) <= _LONGEST_WORD:
                found += _forms_of_word(word.lower(), tuple(languages))
    if may_be_foreign(text):
        found += [start for word in words_of(text) for start in _starts_of_word(fold(word))]
    return found


def is_form(term: str) -> bool:
    return term.startswith(_MARK)


def is_hash(word: str) -> bool:
    """Tell whether a word may be a commit's hash, or the start of one."""
    return bool(_HASH.fullmatch(word))


def _form(kind: str, base: str) -> str:
    return f"{_MARK}{kind} {base}"


@lru_cache(maxsize=20_000)
def _forms_of_word(word: str, languages: tuple[str, ...]) -> tuple[str, ...]:
    found = _spelled_out(word)
    for language in languages:
        stems = _stems(word, language)
        found += [_form(language, base) for base in stems]
        if stems and language in _COMPOUNDING:
            found += [_form(f"{language} part", base) for base in _parts(word, language) if base not in stems]
    return tuple(found)


def _stems(word: str, language: str) -> list[str]:
    """Return a word's stems, with its accents and without, and the word itself: a base form may be another's stem."""
    plain = fold(word)
    if not plain or (language, script_of(plain)) not in _SCRIPTS or is_stop_term(plain):
        return []
    bases = list(_without_prefixes(plain, language))
    if language == "hebrew":  # Snowball has no stemmer for it
        return list(dict.fromkeys(_HEBREW_ENDING.sub("", base).translate(_HEBREW_FINALS) for base in bases))
    if language == "armenian":
        bases.append(_ARMENIAN_ENDING.sub("", plain))
    written = unicodedata.normalize("NFC", word.replace("i\u0307", "i"))
    stems = [fold(stem(base, language)) for base in (written, *bases)]
    return list(dict.fromkeys([*bases, *filter(None, stems)]))


def _without_prefixes(word: str, language: str) -> Iterator[str]:
    """Yield a word, and what is left after each run of letters that may be prefixes."""
    yield word
    prefix = _PREFIXES.get(language)
    if prefix:
        yield from (word[cut:] for cut in range(1, len(word) - _SHORTEST_BASE + 1) if prefix.fullmatch(word[:cut]))


def _parts(word: str, language: str) -> list[str]:
    """Return the stems of every start and end of a word that may be a word itself. No dictionary says which are."""
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)
    bases = []
    for part in (part for cut in cuts for part in (word[:cut], word[cut:])):
        base = stem(part, language)
        bases.append(fold(base if len(base) >= _SHORTEST_PART else part))  # a shorter stem would match too much
    return list(dict.fromkeys(bases))


def _spelled_out(word: str) -> list[str]:
    """Return the term of a word as it is typed without its special letters: Mueller for Müller."""
    spelled = word.translate(_SPELLED_OUT)
    return terms(spelled) if spelled != word else []


def _starts_of_word(word: str) -> list[str]:
    """Return what a word's stem may be in a language that can't be told. An English space is never asked for these."""
    if not word.isascii() or len(word) > _LONGEST_WORD:
        return []
    sizes = range(max(len(word) - _LONGEST_ENDING, _SHORTEST_PART), len(word) + 1)
    return [_form("start", word[:size]) for size in sizes]


def _starts_of_hash(digits: str) -> list[str]:
    if digits.isdigit():  # a number is not found by its first digits
        return []
    return [_form("hash", digits[:size]) for size in range(_SHORTEST_HASH, min(len(digits), _COMPARED_DIGITS) + 1)]


def _hashes_like(digits: str) -> list[str]:
    """Return the form of the hashes that start with these digits, and the terms of their own shorter starts."""
    sizes = () if digits.isdigit() else range(_SHORTEST_HASH, min(len(digits), _COMPARED_DIGITS))
    return [_form("hash", digits[:_COMPARED_DIGITS]), *(term for size in sizes for term in terms(digits[:size])[:1])]
