"""Tells from the name of a variable, field, flag or column whether it holds a credential."""

from functools import lru_cache
from typing import NamedTuple

from erstwhile.model.secrets.patterns import pattern_of
from erstwhile.model.secrets.values import Doubt, is_credential

# Every name that marks a credential holds one of these.
NEEDLES = (
    *(b"pass", b"pw", b"secret", b"token", b"key", b"auth", b"cred", b"_pat", b"pin", b"psk", b"cookie"),
    *(b"sessid", b"psw", b"pasw", b"bearer", b"kennwort", b"contrase", b"senha"),
)

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
# A generated id, such as k17h71ecb1pw, may spell a short telling word by chance.
_GENERATED = r"\b(?=[a-z\d]{10})(?![a-z\d]*(?:pass|secret|token|apikey))(?:[a-z]+\d++){2}[a-z\d]*"

# Before the telling word, these make it another sort of key, token or pass.
_OTHER_SORT = (
    r"(?:\b(?:public|pub|publishable|page|next|continuation|cursor|sync|idempotency|[be]os|pad|design|has|is|site"
    r"|existing|cancel|cancellation|resume) ?(?:key ?)?(?:token|key|password|secret)"
    r"|\b(?:cache|primary|foreign|sort|partition|range|object|s 3|row|hash|lookup|map|dedupe?|routing|project|issue"
    r"|host|gpg|unique|index|item|entity|storage|group|shard|lock|message|query|translation|bucket|blob|file) ?key"
    r"|\b(?:first|second|third|last|single|multi|one|two|next|render|compiler?|tests?|should|must|will|all|low|high"
    r"|band|by|boarding|bus|ski|day|season|mountain|forward|backward|final|lint|checks?|ci|build|on|to|did|not) pass"
    r"|\bold ?pwd)$"
)
# After the telling word, these make it a fact about the credential, and not the credential.
_ABOUT = (
    r"\b(?:file|path|dir|name|id|ids|url|uri|endpoint|type|kind|len|length|size|count|limit|ttl|expir\w+|timeout"
    r"|hash|hashed|digest|sha|fingerprint|ref|arn|env|var|header|field|label|prefix|suffix|policy|regex|pattern"
    r"|version|at|date|time|usage|used|hint|error|message|format|algorithm|address|mint|contract|stdin|command|cmd"
    r"|manager|store|provider|method|mode|index|rate|public|pub|user|username|host|domain|encoder|class)\b"
)
# After the telling word, these only say which of several it is.
_WHICH = r"(?: (?:prod|production|live|dev|development|test|stag\w+|qa|local|old|new|value|admin|root|ro|rw|\d+))*"


class Mark(NamedTuple):
    """The kind of credential that a name announces, and the doubt that it leaves about a value given literally."""

    kind: str
    doubt: Doubt

    def fits(self, value: str) -> bool:
        """Return whether the value could be a credential of this kind."""
        if self.kind == "PIN":
            return value.isdigit() and 4 <= len(value) <= 12
        return is_credential(value, self.doubt)

    def doubting(self, doubt: Doubt) -> "Mark":
        """Return the same mark, leaving at least this much doubt."""
        return Mark(self.kind, max(self.doubt, doubt))


# These patterns read a name as lowercase words with single spaces. The first that matches decides.
_MARKING_WORDS = (
    (
        r"pass ?(?:word|wd|phrase|code|wort)|\bpa?swo?r?d|kennwort|contrase a|\bsenha|\bpsk",
        Mark("password", Doubt.NONE),
    ),
    (
        r"(?:\b\w+ |\b(?:my|db|pg|user|admin|root|smtp|mail|mysql|redis|ftp|ssh|store|key|require))(?:pass|pwd?)|^pwd",
        Mark("password", Doubt.NONE),
    ),
    (r"^(?:pass|pw)|masterauth", Mark("password", Doubt.LITTLE)),
    (r"secret ?access ?key|aws ?secret(?: ?key)?", Mark("AWS secret key", Doubt.LITTLE)),
    (r"(?:account|shared ?access|subscription) ?key", Mark("Azure key", Doubt.SOME)),
    (r"api ?key", Mark("API key", Doubt.LITTLE)),
    (
        r"secret ?key(?: ?base)?|(?:client|jwt|app|session|cookie|signing|webhook|auth|api|shared|consumer) ?secret",
        Mark("secret", Doubt.LITTLE),
    ),
    (
        r"(?:access|private|encryption|signing|master|license|auth|app|client|service|role) ?key",
        Mark("key", Doubt.SOME),
    ),
    (r"token|(?<= )pat", Mark("token", Doubt.SOME)),
    (r"secret", Mark("secret", Doubt.SOME)),
    (r"(?:^|(?:card|sim|door|bank|atm|admin|user|my) )pin(?: code)?", Mark("PIN", Doubt.NONE)),
    (r"credentials?|\bcreds|\bauth|authorization|cookie|sessid|bearer|key", Mark("key", Doubt.MUCH)),
)


@lru_cache(maxsize=4096)
def mark_of(name: str) -> Mark | None:
    """Return what a name such as `DB_PASSWORD_PROD`, `apiKey` or `API key` says of its value, if anything."""
    without_ids = pattern_of(_GENERATED).sub("", name)
    words = " ".join(pattern_of(_WORD).findall(without_ids)).lower()
    for pattern, mark in _MARKING_WORDS:
        match = pattern_of(rf"(?:{pattern})\b").search(words)
        if match is None:
            continue
        rest = words[match.end() :]
        if pattern_of(_OTHER_SORT).search(words[: match.end()]) or pattern_of(_ABOUT).search(rest):
            return None
        if not pattern_of(_WHICH).fullmatch(rest):
            return mark.doubting(Doubt.SOME) if mark.kind != "PIN" else None
        if mark.doubt == Doubt.MUCH and name.isupper() and "_" in name:  # a provider's, such as SENDGRID_KEY
            return Mark(mark.kind, Doubt.SOME)
        if match[0].endswith(" pass") and not name.isupper() and " " in name:  # "a quick pass: tidying"
            return mark.doubting(Doubt.LITTLE)
        return mark
    return None
