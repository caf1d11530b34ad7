"""What a model's words must stand on. These rules catch invention; they don't prove that a quote bears a claim out."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key, normalized
from erstwhile.model.secrets import scrub
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.model.time.dates import Moment, parse_moment
from erstwhile.model.time.mentions import dates_in

T = TypeVar("T")

_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
# Without "one", which is as often a pronoun.
_SMALL_NUMBERS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
_SPELLED = (
    {word: str(n) for n, word in enumerate(f"{_SMALL_NUMBERS} eighteen nineteen twenty".split(), 2)}
    | {word: str(n * 10) for n, word in enumerate(_TENS.split(), 3)}
    | {"thousand": "1000", "million": "1000000", "billion": "1000000000"}
)
_ADDRESS = re.compile(r"(?:\b[a-z]{2,10}://|\bwww\.)[^\s<>\"')\]]+", re.I)
_EDGE = re.compile(r"^(?:since|until|till)", re.I)
_LEAST_SHARED = 1 / 3


class Ungrounded(Exception):
    """An item that its evidence doesn't support. The message is a few fixed words, by which such items are counted."""


def shown(records: Mapping[str, T], id: str) -> T:
    """Return the record with an id that the model gave. It may name only what it was shown."""
    if id not in records:
        raise Ungrounded("unknown record")
    return records[id]


def check_quote(quote: str, text: str) -> None:
    """Require a quote to have words, and to stand in the text."""
    if not terms(quote) or " ".join(quote.split()) not in " ".join(text.split()):
        raise Ungrounded("quote not in the cited text")


def check_no_secret(text: str) -> None:
    if scrub(text).found or "[redacted:" in text:
        raise Ungrounded("holds a secret")


def check_borne_out(text: str, evidence: str) -> None:
    """Require a text's numbers and addresses, and some of its words, to stand in its evidence."""
    known_numbers = _numbers(evidence)
    if re.search(r"\bone\b", evidence, re.I):
        known_numbers.add("1")
    if not _numbers(text) <= known_numbers:
        raise Ungrounded("number that its evidence lacks")
    if any(address.rstrip(".,;:!?") not in evidence for address in _ADDRESS.findall(text)):
        raise Ungrounded("address that its evidence lacks")
    wanted = set(query_terms(text))
    if not wanted or len(wanted & set(terms(evidence))) < len(wanted) * _LEAST_SHARED:
        raise Ungrounded("little in common with its evidence")


def check_named(names: Iterable[str], evidence: str) -> None:
    """Require each name to stand in the evidence."""
    known = set(terms(evidence))
    if not all(set(query_terms(name)) <= known and name_key(name) in name_key(evidence) for name in names):
        raise Ungrounded("name that its evidence lacks")


def _numbers(text: str) -> set[str]:
    """Return the numbers in a text as digits, whether they were written so or spelled out."""
    plain = _THOUSANDS.sub("", normalized("NFKC", text).lower())
    spelled = {_SPELLED[word] for word in re.findall("[a-z]+", plain) if word in _SPELLED}
    return {number.lstrip("0") or "0" for number in _NUMBER.findall(plain)} | spelled


def stated_date(given: str, text: str, said_at: int | None) -> str:
    """Return the date in the text that the model's words, or its own reckoning, stand for.

    Relative words count from when the text was said. Where that is unknown, or where they mean no one day, month,
    quarter or year, they stay words.
    """
    start = text.lower().find(given.lower())
    for mention in dates_in(text, said_at or 0):
        words = text[mention.start : mention.end]
        # "Since March" is a stretch, of which a period needs only the edge.
        moment = next(iter(dates_in(_EDGE.sub("in", words), said_at or 0)), mention).moment
        is_placed = "/" not in moment.text and (said_at is not None or not mention.relative)
        if is_placed and _is_within(moment, given):
            return parse_moment(given).text
        if start >= 0 and start < mention.end and mention.start < start + len(given):
            return moment.text if is_placed else f"label:{words}"
    if start >= 0 and not _NUMBER.search(given):
        return f"label:{given}"
    raise Ungrounded("date that its evidence lacks")


def _is_within(moment: Moment, given: str) -> bool:
    """Tell whether the model's date holds the text's. It may be less precise than the text, and never more."""
    try:
        claimed = parse_moment(given)
    except Refused:
        return False
    return claimed.earliest <= moment.earliest and moment.latest <= claimed.latest
