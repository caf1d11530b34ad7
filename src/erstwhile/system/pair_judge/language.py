"""Tells whether a sentence is English, the one language that the pair judge knows.

Names, numbers and code belong to no language, so only the plain words around them are weighed.
"""

import re
import unicodedata
from collections.abc import Callable

_CODE = re.compile(r"`[^`]*`")
_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_CONTRACTION = re.compile(r"['’](?:s|t|m|d|re|ve|ll)$")
_PUNCTUATION = ".,;:!?()[]\"'*“”‘’„«»¿¡"
_MOST_OTHER_SCRIPT = 0.25  # of the words: a name or a term in another script leaves a sentence English

# The small words of English that its neighbours lack.
_ENGLISH = """
    the and with is are were be been has have had not now this that these those from it its we our you your they their
    he she his her of to at by for or but if when should must can does did into after before instead only never always
"""
# The small words of other languages in the Latin script, without those that English text also uses. The vocabulary
# has tokens for many of them.
_FOREIGN = """
    der das den dem des ein eine einen einem einer ist sind wird werden wurde und oder nicht kein keine mit von vom auf
    aus bei nach zu zum zur im um wir ich sie er es jetzt nun noch nur auch sich statt seit uns
    el la los las una un del al en con por para que se su sus ya ahora usa muy pero como de
    le les une du au aux est sont et ou pas ne dans sur avec pour nous je il elle ce cette ses qui
    di che della nel nella gli sono ora da na em uma com foi agora
    het een van op niet naar voor zijn nu wij och att det som har inte ikke er og til av med
    jest nie na się teraz je jsou bir ve ile yang dan ini untuk ei ja az egy este
"""
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_FOREIGN_WORDS = frozenset(_FOREIGN.split())


def is_english(sentence: str, knows: Callable[[str], bool]) -> bool:
    """Return whether a sentence has text, and none that points to another language or more that points to English.

    `knows` tells whether a word in lower case is in a vocabulary of common English.
    """
    if is_in_other_script(sentence):
        return False
    words = _plain_words(sentence)
    weights = [_weight(word, knows, is_first=place == 0) for place, word in enumerate(words)]
    return bool(sentence.strip()) and (sum(weights) > 0 or not any(weights))


def is_in_other_script(sentence: str) -> bool:
    """Return whether more than a name or a term of a sentence is in another script than Latin."""
    if sentence.isascii():
        return False
    in_other_script = sum(_words_in_other_script(word) for word in _WORD.findall(_CODE.sub(" ", sentence)))
    return in_other_script > _MOST_OTHER_SCRIPT * (len(sentence.split()) + in_other_script)


def latin_words(sentence: str) -> list[str]:
    """Return the words in Latin letters that are not code."""
    return [word for word in _plain_words(sentence) if not _words_in_other_script(word)]


def _plain_words(sentence: str) -> list[str]:
    """Return the words that are not code, such as a path, a flag, or an identifier with digits or inner capitals."""
    prose = unicodedata.normalize("NFC", _CODE.sub(" ", sentence))
    bare = (piece.strip(_PUNCTUATION) for piece in prose.split())
    return [word for word in bare if _WORD.fullmatch(word) and "-" not in word and word[1:] == word[1:].lower()]


def _words_in_other_script(word: str) -> float:
    """Return how many words of another script than Latin this holds. Those without spaces have two signs to one."""
    if word.isascii():
        return 0
    letters = [letter for letter in filter(str.isalpha, word) if not unicodedata.name(letter, "").startswith("LATIN")]
    wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in letters)
    return max(wide / 2, len(letters) / 6, 1) if len(letters) > 1 else 0


def _weight(word: str, knows: Callable[[str], bool], *, is_first: bool) -> float:
    """Return how strongly a word speaks for English, or against it if negative."""
    lowered = re.split(r"['’]", word.lower())[0]
    may_be_name = word[0].isupper()
    if lowered in _ENGLISH_WORDS or _CONTRACTION.search(word):
        return 2
    if may_be_name and not is_first:
        return 0
    if lowered in _FOREIGN_WORDS:
        return -2
    if not lowered.isascii():
        return 0 if may_be_name else -2
    if knows(lowered):
        return {1: 0, 2: 0, 3: 0.5}.get(len(lowered), 1)  # short ones occur in many languages
    return 0 if may_be_name else -0.4  # English about software is full of rare words
