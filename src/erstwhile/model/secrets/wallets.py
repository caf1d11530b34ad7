"""Finds seed phrases and card numbers."""

import re
from collections.abc import Iterator
from functools import cache
from string import digits
from typing import TYPE_CHECKING

from erstwhile.model.secrets.patterns import Hit, letters_of, pattern_of, runs, stretches

if TYPE_CHECKING:
    from mnemonic import Mnemonic

_SEED_LENGTH = 12

_SEED_GAP = r"""[\s,;|"'`*-]*(?:#?\d\d?[.):]?[\s|"'`*-]*)?"""

_SEED_WORDS = (
    r"(?i)seed\b(?!,)|mnemonic|bip-?39|metamask|trezor|(?:12|24)[ -]word|passphrase"
    r"|(?:wallet|ledger|recovery|backup|secret)(?: phrase| words| is|:)"
)

# The grammar words in the BIP39 list. A seed rarely has three in twelve; a sentence rarely has fewer.
_GRAMMAR = (
    r"about|above|again|all|also|always|any|because|before|below|between|can|during|either|have|into|just|more|much"
    r"|must|never|now|off|once|only|other|over|then|there|that|they|this|under|until|upon|very|what|when|where|will|you"
)


# Digits that go on into a decimal, an id, a path or a longer row of numbers are not a card.
_CARD = (
    r"(?<![\w/+-])(?<!\d[.,])(?<!\d{4} )"
    r"(?:\d{14,16}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))"
    r"(?![\w-]|\.\w| \d{4} \d{4})"
)

_ISSUERS = (
    r"4\d{15}|5[1-5]\d{14}|2(?:2[2-9]|[3-6]\d|7[0-2])\d{13}|3[47]\d{13}"  # Visa, Mastercard, American Express
    r"|(?:6011|64[4-9]\d|6[25]\d\d|35[2-8]\d)\d{12}|3(?:0[0-5]|[68]\d)\d{11}"  # Discover, UnionPay, JCB, Diners
)


def find_seed_phrases(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the rows of words from the BIP39 list that make a wallet's seed."""
    letters = letters_of(folded)
    words = letters.split()
    if len(words) < _SEED_LENGTH:
        return
    spans: list[tuple[int, int]] = []
    for first, last in stretches(bytes(map(_bip39()[1].__contains__, words)), _SEED_LENGTH):
        spans = spans or [match.span() for match in re.finditer(rb"[a-z]+", letters)]
        for run in _unbroken(text, spans[first:last]):
            is_announced = pattern_of(_SEED_WORDS).search(text, max(run[0][0] - 80, 0), run[0][1] + 16)
            is_plain = len(run) >= 18 or "," not in text[run[0][0] : run[-1][1]]
            phrase = [text[start:end].lower() for start, end in run]
            if _is_seed(phrase, is_announced=bool(is_announced), is_plain=is_plain):
                yield Hit(run[0][0], run[-1][1], "seed phrase")


def find_cards(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the numbers that have an issuer's prefix and pass the Luhn check."""
    for start, end in runs(folded, digits + " -", 14):
        for match in pattern_of(_CARD).finditer(text, start, end + 2):
            number = match[0].replace(" ", "").replace("-", "")
            lead = text[max(match.start() - 32, 0) : match.start()]
            # One id in ten passes the Luhn check, and microsecond times from 2040 on begin as a Mastercard does.
            doubtful = not match[1] and (number[0] == "2" or pattern_of(r"(?:\b[iI]d|_id|I[dD])\W{1,4}$").search(lead))
            if (
                pattern_of(_ISSUERS).fullmatch(number)
                and _passes_luhn(number)
                and (not doubtful or "card" in lead.lower())
            ):
                yield Hit(*match.span(), "card number")


@cache
def _bip39() -> "tuple[Mnemonic, frozenset[bytes]]":
    from mnemonic import Mnemonic

    english = Mnemonic("english")
    return english, frozenset(word.encode() for word in english.wordlist)


def _unbroken(text: str, spans: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Split words wherever anything but list punctuation comes between them."""
    groups = [spans[:1]]
    for start, end in spans[1:]:
        gap = text[groups[-1][-1][1] : start].replace("\\n", "\n")
        if len(gap) > 40 or not pattern_of(_SEED_GAP).fullmatch(gap):
            groups.append([])
        groups[-1].append((start, end))
    return groups


def _is_seed(words: list[str], *, is_announced: bool, is_plain: bool) -> bool:
    """Tell a seed from a list of ordinary words, of which one in sixteen passes the checksum too.

    A phrase that is announced as a seed needs no checksum, since a mistyped seed is still a secret.
    """
    if is_announced:
        for start in range(len(words) - _SEED_LENGTH + 1):
            distinct = set(words[start : start + _SEED_LENGTH])
            if len(distinct) >= 9 and sum(bool(pattern_of(_GRAMMAR).fullmatch(word)) for word in distinct) < 3:
                return True
    if not (is_announced or is_plain) or len(set(words)) == 1 or len(words) > 28:
        return False
    # A word or two of the sentence around it may be in the list as well.
    spares = range(3 if len(words) % 3 else 1)
    phrases = (words[start : len(words) - spare] for start in spares for spare in spares)
    return any(_bip39()[0].check(" ".join(phrase)) for phrase in phrases)


def _passes_luhn(number: str) -> bool:
    total = 0
    for place, digit in enumerate(reversed(number)):
        value = int(digit) * 2 if place % 2 else int(digit)
        total += value // 10 + value % 10
    return total % 10 == 0
