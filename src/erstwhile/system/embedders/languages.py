"""Which texts an embedding model can't read.

The default model knows English alone. To it, any two Russian texts are alike, and two German ones nearly so.
"""

from erstwhile.model.text.languages import function_words_of, languages_of
from erstwhile.system.embedders import DEFAULT_MODEL
from erstwhile.system.pair_judge.language import is_in_other_script, latin_words

_READ_CHARS = 1_000


def misreads(fingerprint: str, text: str) -> bool:
    """Tell whether the model with this fingerprint gives a text a vector that shows its language, not its meaning."""
    return fingerprint.startswith(f"{DEFAULT_MODEL}@") and is_foreign(text)


def is_foreign(text: str) -> bool:
    """Tell whether a text shows signs of another language than English. Names and code alone show none."""
    opening = text[:_READ_CHARS]
    if is_in_other_script(opening):
        return True
    words = latin_words(opening)
    prose = " ".join(words)
    if function_words_of(prose):
        return True
    # One accent may be a loan word's, and a capitalised word a name.
    accents = sum(not letter.isascii() and letter.isalpha() for word in words if word.islower() for letter in word)
    return accents > 1 and bool(languages_of(prose))
