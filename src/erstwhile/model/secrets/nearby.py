"""Finds generated strings by what stands near them, such as "here's my API key" or the id that they go with."""

from collections.abc import Iterator
from string import ascii_lowercase, digits

from erstwhile.model.secrets.names import mark_of
from erstwhile.model.secrets.patterns import Hit, pattern_of, places, runs
from erstwhile.model.secrets.values import Doubt, is_code, is_credential, is_hash_or_uuid

_REACH = 80  # characters between a string and the word that marks it
_CUE = (
    r"(?i)\b(?:(?:api[ _-]?)?keys?|tokens?|secrets?|pass(?:word|phrase|code)s?|credentials?|creds|(?-i:PAT)"
    r"|(?:recovery|backup) codes?|mot de passe"
    r"|log(?:ging)? ?in|sign(?:ing)?[ -]in|authenticat(?:e|es|ing)|auth)\b"
)
_CUE_NEEDLES = (b"key", b"token", b"secret", b"pass", b"cred", b"auth", b"log", b"sign", b"pat ", b"code")
_SENTENCE_END = r"[.!?;]\s|\n\s*\n(?!`)|(?<![:`\n])\n(?!`)"
# These say that the string is something else.
_OTHER = (
    r"(?i)(?:\b|_)(?:ids?|uuid|commit|commits|sha\d*|hash|digest|checksum|fingerprint|public|pub|publishable|ssh-\w+"
    r"|branch|file|page|next|cursor|cache|idempotency|primary|foreign|session|request|trace|address|contract|nonce"
    r"|revision|build|version|gpg|pgp|site|video|doc|ticket|pod|container)\b|(?-i:[a-z]I[dD]\b)"
)
# A hash or a UUID is rarely a credential, so the words must say just that.
_SAYS_BEFORE = (
    r"(?i)(?:key|token|secret|password)(?: (?:for|to|from)(?: [\w.-]+){1,3})?(?: is| was|[:,]| -)?[\s`\"'(]{1,8}\Z"
)
_SAYS_AFTER = (
    r"(?i)[`\"']? (?:(?:as|is) (?:\w+ ){1,3}(?:api key|token|secret|password)\b|to (?:log ?in|sign in|authenticate))"
)


_ASSIGNMENT = r"""(?P<name>[\w.-]{1,64})["']? ?[:=]{1,2} ?["']?(?P<value>[^\s"'`]{8,256}?)["']?[;,]?"""
_COMMENT = r"(?:#|//|--|/\*) ?(?P<label>[\w'-]{1,24}(?: [\w'-]{1,24}){0,4}?)(?: for [\w -]{1,40}|(?:,| \().{1,60})?"
_COMMENT_END = r"[.:]?(?: ?\*/)?[ \t]{0,8}\r?"
_COMMENTED = (
    rf"(?m)(?<![\w.-]){_ASSIGNMENT}[ \t]{{1,40}}{_COMMENT}{_COMMENT_END}$",
    rf"(?m)^[ \t]{{0,40}}{_COMMENT}{_COMMENT_END}\n[ \t]{{0,40}}(?:\w{{1,8}} )?{_ASSIGNMENT}\r?$",
)
_ENDS_LABEL = r"(?i)(?:key|token|secret|pass(?:word|phrase)?|credentials?)$"


_AWS_ID = r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|\[redacted: AWS access key id\]"
_AWS_SECRET = r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/=])"


def find_nearby(text: str, folded: bytes) -> Iterator[Hit]:
    """Find generated strings in the same sentence as a word such as "token" or "log in"."""
    is_mixed = pattern_of(r"[\dA-Z](?:(?<=\d)[A-Za-z]|(?<=[a-z][A-Z])[A-Z])").search
    for start, end in runs(folded, ascii_lowercase + digits + "_-+/=.~!@#$%^&*", 12):
        if not is_mixed(text, start, end):
            continue
        value = text[start:end].strip("*").rstrip(".")
        if pattern_of(r"=[^=]|^--|^_|Auth|Key|Token|Password|^//|^~?\.*/[a-z]+/").search(value):
            continue
        start = text.index(value, start)
        end = start + len(value)
        if text[start - 1 : start] == "\\" or text[end : end + 1] == "(":
            continue
        around = folded[max(start - _REACH, 0) : end + _REACH]
        if not any(map(around.__contains__, _CUE_NEEDLES)):
            continue
        if _is_marked(text, start, end) and is_credential(value, Doubt.MUCH):
            yield Hit(start, end, "credential")


def find_commented(text: str, folded: bytes) -> Iterator[Hit]:
    """Find an assigned value that only a comment names, after it or on the line above."""
    done = 0
    for start, _ in sorted(places(folded, b"key", b"token", b"secret", b"pass", b"credential")):
        if start < done or not pattern_of(r"(?:#|//|--|/\*)[\w '-]*\Z").search(text, max(start - _REACH, 0), start):
            continue
        earliest = max(start - 512, 0)
        line_start = max(text.rfind("\n", earliest, start) + 1, earliest)
        line_end = text.find("\n", start, start + 512)
        done = line_end if line_end >= 0 else start + _REACH
        for pattern in _COMMENTED:
            for match in pattern_of(pattern).finditer(text, line_start, start + 512):
                if _names_credential(match["label"], match["name"], match["value"]):
                    yield Hit(*match.span("value"), "credential")


def find_beside_ids(text: str, folded: bytes) -> Iterator[Hit]:
    """Find an AWS secret key, which has no prefix, by the key id beside it."""
    if "AWS access key id" not in text and not any(places(folded, b"akia", b"asia")):
        return
    for key_id in pattern_of(_AWS_ID).finditer(text):
        for match in pattern_of(_AWS_SECRET).finditer(text, max(key_id.start() - 160, 0), key_id.end() + 160):
            is_whole = pattern_of(_AWS_SECRET).match(text, match.start())
            if is_whole and not is_hash_or_uuid(match[0]) and is_credential("k" + match[0], Doubt.SOME):
                yield Hit(*match.span(), "AWS secret key")


def _is_marked(text: str, start: int, end: int) -> bool:
    """Return whether the words around a string call it a credential, and not an id or a hash."""
    before = pattern_of(_SENTENCE_END).split(text[max(start - _REACH, 0) : start])[-1].rpartition("[redacted")[2]
    before = before.partition("]")[2] if before.startswith(": ") else before
    after = pattern_of(_SENTENCE_END).split(text[end : end + _REACH])[0].partition("[redacted")[0]
    if not pattern_of(_CUE).search(f"{before} {after}"):
        return False
    if pattern_of(_OTHER).search(" ".join(before.split()[-3:])):
        return False
    if pattern_of(_SAYS_BEFORE).search(before) or pattern_of(_SAYS_AFTER).match(after):
        return True
    value = text[start:end]
    has_both_cases = not value.islower() and not value.isupper()
    is_object_id = pattern_of(r"[a-z]{2,8}_").match(value)  # as many services write them: cus_..., price_...
    return has_both_cases and not is_object_id and not is_hash_or_uuid(value) and not pattern_of(_OTHER).search(before)


def _names_credential(label: str, name: str, value: str) -> bool:
    mark = mark_of(label)
    if mark is None or not pattern_of(_ENDS_LABEL).search(label):
        return False
    if pattern_of(_OTHER).search(f"{name} {label}") or is_code(value):
        return False
    return mark.doubting(Doubt.SOME).fits(value)
