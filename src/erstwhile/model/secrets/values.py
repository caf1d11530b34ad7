"""Judges a value by its shape alone: a stand-in, code, a name, or something that could be a credential."""

from enum import IntEnum

from erstwhile.model.secrets.patterns import pattern_of

_LONGEST = 256  # how much of a value is judged

_PLACEHOLDER = (
    r"""(?i)^<.*>$|^<[a-z_-]+$|^\[[a-z _-]*\]?$|^\([a-z ]*\)?$|^[\[{]["'\s{\[]|<[a-z][\w -]+>|^__\w+__$"""  # brackets
    r"|^[$%@:][a-z_]+%?$|^(?-i:\$[A-Z_][A-Z0-9_]*)\b|^\$[{(]|\$\{\w+[}:]|(?-i:\$\([a-z]{2,}\b)|\$env:"  # variables
    r"|\{\{ ?[.$a-z_]{2}|\{[\w.]*\}|^\{[a-z_.]+(?:![rs])?$|%\(\w+\)|\w-\w\][{+*]|\\[sdw][*+]"  # templates and patterns
    r"|\[redacted|\*\*\*|xxxx|(?:^|[\W_])xxx|\.\.\.|[…•]"
    r"|(?:^|[\W_])your|example|placeholder|change.?(?:me|this|it)|replace|dummy|[_-]here$"
)
_REFERENCE = (
    r"[~.]{0,2}/[a-z._][\w.-]*(?:/[a-z0-9._-]+)*/?|[A-Z]:\\.*|\w+://.*|(?:arn|env|vault|file):.*"  # where it is kept
    r"|[\w/.-]+\.(?:pem|key|json|txt|env|ya?ml|p12|pfx|jks|kdbx|gpg|md|py|go|[jt]sx?|rs|rb|sh|toml)(?::[\d:-]+)?"
    r"|\$(?:2[aby]|argon2\w*|[156y]|apr1)\$.*|(?:pbkdf2|scrypt)[:_$].*|(?i:sha\d+[:-]).*"  # its hash
    r"|[A-Z][A-Z0-9]*(?:_[A-Z]+\d?)+|v?\d+(?:\.\d+)+(?:[-+][\w.]+)?|\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?|[\^~<>=]+\d[\d.]*"
    r"|(?:toolu|msg|req|call|tok|pk_live|pk_test)_\w+"
    r"|(?i:sha|aes|rsa|hs|rs|es|md|base|utf|argon|pbkdf|oauth|ed|x|fido|pkcs|rfc|tls)-?\d+(?:[a-z]{0,2}|-[a-zA-Z-]+)"
    r"|\d+\+?-?(?:bits?|bytes?|char\w*|digits?)|\d{1,3}-[a-z-]+|(?i:1password|auth0|keepass2|2fa)(?:[/'’-].*)?"
    r"|[a-z-]+-v\d\d?|0x[0-9a-fA-F]{40}|id_(?:rsa|ed25519|ecdsa)\w*|required\|.*"  # names, an address, a rule
    r"|[\w.+-]+@[a-z-]+(?:\.[a-z]+)+"
)
_CODE = (
    r"[!*&$]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?|[!*&$]?[A-Za-z_][\w.?:]+[(\[<][^@#%^;]*"
    r"|_*[A-Za-z]+\d{0,2}(?:_[A-Za-z]+\d{0,2})+|[a-z]+(?:[A-Z][a-z]{2,})+\d?|[A-Z]\w*(?:Key|Token|Types?|Str)"
    r"|u?int\d+|float\d+"
)
# Words that stand where a secret would: a value made only of these describes one, or is a stock example.
_FILLER = (
    "my|the|a|an|some|new|old|test|fake|mock|sample|demo|dev|very|super|top|strong|secure|long|random|wrong|valid"
    "|invalid|correct|incorrect|current|default|plain|user|name|admin|root|guest|db|app|api|jwt|access|refresh"
    "|client|auth|password|passwd|pass|pwd|secret|token|key|value|hash|string|str|text|varchar|bytes|int|number"
    "|bool|boolean|any|none|null|nil|undefined|true|false|yes|no|empty|blank|unset|unknown|optional|missing|todo|tbd"
    "|foo|bar|baz|abc|postgres|mysql|redis|same|reset|weak|ok|input|data|pw|confirm|forgot|forgotten|hidden|phrase"
    "|(?:requir|expir|hash|encrypt|redact|mask|chang|rotat|revok|sav|stor|updat|enabl|disabl|protect|remov)ed"
)
_SENTENCE = (
    r"(?i)\b(?:is|are|was|be|in|on|at|to|of|for|and|or|not|the|a|with|from|by|see|ask|must|has|have|same|every"
    r"|enter|too|passwords?|characters)\b"
)
_SEGMENT = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_PRONOUNCEABLE = r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})(?!.*q[^ul]).{3,18}"
_HASH_OR_UUID = r"(?i)[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Doubt(IntEnum):
    """How much doubt the surroundings leave that a value is a credential. The more, the odder the value must be."""

    NONE = 0  # `PASSWORD=`: any value that is no stand-in
    LITTLE = 1  # `password is`: letters with digits or symbols, as people make them up
    SOME = 2  # `token:`: the same, but not a name such as `blue-500`
    MUCH = 3  # `key:`: only what a machine generated


def is_credential(value: str, doubt: Doubt) -> bool:
    """Say whether the value is odd enough to be a credential, where its surroundings leave this much doubt."""
    value = value[:_LONGEST]
    if len(value) < 4:
        return False
    if " " in value or "\n" in value:
        fits = doubt == Doubt.NONE and len(value) <= 80 and not pattern_of(_SENTENCE).search(value)
    elif doubt == Doubt.NONE:
        fits = True
    elif doubt == Doubt.LITTLE:
        fits = len(value) >= 6 and _looks_made_up(value)
    elif doubt == Doubt.SOME:
        fits = len(value) >= 8 and _looks_made_up(value) and not is_name(value)
    else:
        fits = len(value) >= 12 and _looks_generated(value)
    return fits and not is_stand_in(value)


def is_stand_in(value: str) -> bool:
    """Say whether the value is a placeholder, a stock example, a hash, or the place where a secret is kept."""
    value = value[:_LONGEST]
    return bool(
        len(set(value)) < 2
        or not any(map(str.isalnum, value))
        or pattern_of(_PLACEHOLDER).search(value)
        or pattern_of(_REFERENCE).fullmatch(value)
        # Bounded, because the words can be split in more than one way.
        or pattern_of(rf"(?i)(?:(?:{_FILLER})[ _-]?){{1,5}}(?:123|\d)?[.!?]?").fullmatch(value)
    )


def is_code(value: str) -> bool:
    """Say whether an unquoted value reads as a variable, an attribute, a call or a type."""
    if not pattern_of(_CODE).fullmatch(value[:_LONGEST]):
        return False
    identifiers = pattern_of(r"[(\[<]").split(value[:_LONGEST])[0]
    return is_name(pattern_of(r"\d?(?:\W+|$)").sub(".", identifiers))


def is_name(value: str) -> bool:
    """Say whether the value is words and numbers, as in `postgres-v2`, `PROJ-12345` or `Ed25519PrivateKey`."""
    return _jumbled(value) <= 0.35 * len(value)


def is_hash_or_uuid(value: str) -> bool:
    return bool(pattern_of(_HASH_OR_UUID).fullmatch(value))


def _jumbled(value: str) -> int:
    """Count the characters in those pieces of the value that are neither words nor numbers."""
    if pattern_of(r"[A-Z\d]{5}(?:-[A-Z\d]{5}){3,}").fullmatch(value):  # a licence key
        return len(value)
    pieces = pattern_of(r"[-_./:=+|,]").split(value.rstrip("!"))
    return sum(len(piece) for piece in pieces if not _is_wordy(piece))


def _is_wordy(piece: str) -> bool:
    if (
        len(piece) <= 3
        or piece.isdigit()
        or pattern_of(r"[a-z]{4,5}\d{0,3}|[A-Z]{4,5}|[a-z]\d+[a-z]+\d?").fullmatch(piece)
    ):
        return True
    if not piece.isalnum():
        return False
    segments = pattern_of(_SEGMENT).findall(piece)
    words = [segment for segment in segments if not segment.isdigit()]
    if _is_type_name(piece, words):
        return True
    if len(segments) - len(words) > 1 or len(piece) < 3 * len(segments):
        return False
    spoken = sum(len(word) for word in words if pattern_of(_PRONOUNCEABLE).fullmatch(word))
    return spoken >= 0.7 * sum(map(len, words))


def _is_type_name(piece: str, words: list[str]) -> bool:
    """Recognise capitalised words among acronyms and numbers, as in `MLDSA44Ed25519PrivateKey`."""
    spoken = [word for word in words if word.istitle() and pattern_of(_PRONOUNCEABLE).fullmatch(word)]
    odd = [word for word in words if word not in spoken and (len(word) == 1 or not word.isupper())]
    return len(spoken) >= 2 and len(odd) <= 1 and len("".join(spoken)) >= max(9, 0.35 * len(piece))


def _looks_made_up(value: str) -> bool:
    """Say whether the value mixes letters with digits or symbols, or is a long jumble of letters."""
    if not pattern_of("[A-Za-z]").search(value):
        return False
    if pattern_of(r"\d|\w[!@#$%^&*]+\w").search(value):
        return True
    return bool(pattern_of(r"[\w+/=-]{12,}").fullmatch(value)) and not is_name(value)


def _looks_generated(value: str) -> bool:
    """Say whether most of the value is a jumble, unlike a path or a name that holds one short id."""
    if is_hash_or_uuid(value):
        return len(value) >= 20 and not value.isdigit()
    if not value.isascii() or not _looks_made_up(value):
        return False
    jumbled = _jumbled(value)
    return jumbled >= 12 and jumbled >= 0.55 * len(value)
