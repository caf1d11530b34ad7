"""Find credentials in text and replace each with a note of its kind.

A write that holds a hit is refused whole, so a string is never condemned for looking random: it needs a
known shape, or a name beside it that says what it is.

Every imported passage comes through here. So each finder locates candidates by substring search and only
then applies a pattern, whose repeats are bounded or cannot be entered twice: time stays linear.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from string import ascii_letters, ascii_lowercase, digits
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from mnemonic import Mnemonic


@dataclass(frozen=True, slots=True)
class Scrubbed:
    text: str
    found: tuple[str, ...]  # one kind for each redaction


def scrub(text: str) -> Scrubbed:
    """Replace each secret with "[redacted: <kind>]". Scrubbing the result finds nothing."""
    found: list[str] = []
    # A redaction can uncover a secret that was glued to it, so look again until the text is clean.
    while hits := _hits(text):
        pieces, done = [], 0
        for hit in hits:
            pieces += [text[done : hit.start], _note(hit.kind)]
            found.append(hit.kind)
            done = hit.end
        text = "".join(pieces) + text[done:]
    return Scrubbed(text, tuple(found))


def scrub_value(value: Any) -> tuple[Any, tuple[str, ...]]:
    """Scrub every string and key in a JSON-like value, reading each entry of a mapping as an assignment."""
    found: list[str] = []
    return _scrub_under("", value, found), tuple(found)


def _scrub_under(name: str, value: Any, found: list[str]) -> Any:
    if isinstance(value, dict):
        entries: dict[Any, Any] = {}
        for position, (key, item) in enumerate(value.items(), start=1):
            label = _scrub_under("", key, found)
            while label in entries:  # two redacted keys must not collapse into one entry
                label = f"{label} ({position})"
            entries[label] = _scrub_under(str(label), item, found)
        return entries
    if isinstance(value, list | tuple):
        items = [_scrub_under(name, item, found) for item in value]
        return items if isinstance(value, list) else tuple(items)
    kind = _kind_named(name)
    if isinstance(value, str):
        # A header's name is all that marks its value as a credential.
        header = "Authorization: " if name.lower().endswith("authorization") else ""
        scrubbed = scrub(header + value)
        if scrubbed.found or not (kind and _is_secret(value, kind, "literal")):
            found += scrubbed.found
            return scrubbed.text.removeprefix(header)
    elif not (kind == "password" and type(value) is int and value >= 1000):
        return value
    found.append(kind)
    return _note(kind)


class _Hit(NamedTuple):
    start: int
    end: int
    kind: str


def _note(kind: str) -> str:
    return f"[redacted: {kind}]"


def _hits(text: str) -> list[_Hit]:
    # Unlike str.lower, this keeps every offset the same as in the text.
    folded = text.encode("ascii", "replace").lower()
    candidates = [hit for finder in _FINDERS for hit in finder(text, folded)]
    hits: list[_Hit] = []
    for hit in sorted(candidates, key=lambda hit: hit.start):
        if hits and hit.start < hits[-1].end:
            hits[-1] = hits[-1]._replace(end=max(hit.end, hits[-1].end))
        else:
            hits.append(hit)
    return hits


@cache
def _re(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


@cache
def _mask(members: str) -> bytes:
    return bytes(chr(byte) in members for byte in range(256))


def _runs(folded: bytes, members: str, shortest: int) -> Iterator[tuple[int, int]]:
    """Spans of the long stretches made only of the given characters."""
    return _stretches(folded.translate(_mask(members)), shortest)


def _stretches(flags: bytes, shortest: int) -> Iterator[tuple[int, int]]:
    flags, end = flags + b"\0", 0
    while (start := flags.find(b"\1" * shortest, end)) >= 0:
        end = flags.index(0, start)
        yield start, end


def _places(folded: bytes, *needles: bytes) -> Iterator[tuple[int, int]]:
    for needle in needles:
        end = 0
        while (start := folded.find(needle, end)) >= 0:
            end = start + len(needle)
            yield start, end


# Tokens with a shape of their own. To add a provider, add a row; the first row that fits names the kind.

_TOKENS = (
    ("Anthropic key", r"sk-ant-[a-z]{2,8}\d\d-[\w-]{20}|sk-ant-(?=[\w-]{0,40}[A-Z])[\w-]{20}"),
    ("OpenRouter key", r"sk-or-v1-[0-9a-f]{32}"),
    ("OpenAI key", r"sk-(?:proj|svcacct|admin|None)-[\w-]{20}|sk-[A-Za-z0-9]{20}"),
    ("AWS access key id", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"),
    ("GitHub token", r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_(?=\w{0,40}\d)\w{22}"),
    ("GitLab token", r"gl(?:pat|dt|rt|ptt|cbt|ft|imt|oas|soat|agent)-[\w-]{20,}(?:\.\w\w\.\w+)?"),
    ("Slack token", r"(?:xoxe\.)?(?:xox[abeoprs]|xapp)-\d[\w-]{14}"),
    ("Google key", r"AIza[\w-]{30}|GOCSPX-[\w-]{24}|ya29\.(?:c\.)?[\w-]{20}|1//0[\w-]{40}"),
    ("Stripe key", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16}|whsec_[A-Za-z0-9+/]{24,}"),
    ("Hugging Face token", r"(?:hf|api_org)_[A-Za-z0-9]{30}"),
    ("npm token", r"npm_[A-Za-z0-9]{30}"),
    ("PyPI token", r"pypi-AgE[\w-]{30}"),
    ("SendGrid key", r"SG\.[\w-]{20,24}\.[\w-]{39}"),
    ("Twilio key", r"SK[0-9a-f]{32}\b"),
    ("Telegram bot token", r"(?:(?<=bot)|\b)\d{8,10}:AA[\w-]{30}"),
    ("Discord token", r"[MNO][\w-]{23,27}\.[\w-]{6}\.(?=[\w-]{0,37}\d)[\w-]{27}"),
    ("Azure client secret", r"[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    ("Groq key", r"gsk_[A-Za-z0-9]{40}"),
    ("xAI key", r"xai-[A-Za-z0-9]{40}"),
    ("Perplexity key", r"pplx-[A-Za-z0-9]{40}"),
    ("Replicate token", r"r8_[A-Za-z0-9]{35}"),
    ("DigitalOcean token", r"do[opr]_v1_[0-9a-f]{64}"),
    ("Shopify token", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("Docker token", r"dckr_(?:pat|oat)_[\w-]{24}"),
    ("Databricks token", r"dapi[0-9a-f]{32}"),
    ("Linear key", r"lin_api_[A-Za-z0-9]{40}"),
    ("Notion token", r"ntn_[A-Za-z0-9]{40}"),
    ("Atlassian token", r"ATATT3[\w=-]{40,}"),
    ("Vault token", r"hv[sb]\.(?=[\w-]{0,40}[A-Z])[\w-]{24}"),
    ("Supabase key", r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{24}"),
    ("Tailscale key", r"tskey-[a-z]{3,8}-\w{8,20}-\w{20}"),
    ("Mailgun key", r"(?<![\w-])key-(?<![:/.]key-)[0-9a-f]{32}\b(?!\.\w)"),
    ("age key", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("JWT", r"(?<![\w-])eyJ[\w-]{8,}+\.(?:eyJ[\w-]{4,}+\.[\w-]*+|[\w-]*+(?:\.[\w-]{8,}+){1,3})"),
    ("wallet key", r"(?<![\w/+-])(?:5[HJK]|[KL][1-5w-z][1-9A-HJ-NP-Za-km-z])[1-9A-HJ-NP-Za-km-z]{49}(?![\w/+=-])"),
    ("wallet key", r"[xyzt]prv[1-9A-HJ-NP-Za-km-z]{100}"),
)
# A token starts a word, follows an escape in quoted text, or follows "/bot" in a Telegram address.
_TOKEN = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D|%20)|(?<=/bot))(?:"
    + "|".join(f"({pattern})" for _, pattern in _TOKENS)
    + r")[\w-]*+"
)


def _tokens(text: str, folded: bytes) -> Iterator[_Hit]:
    for start, end in _runs(folded, ascii_lowercase + digits + "_-.:/+=~", 20):
        for match in _re(_TOKEN).finditer(text, start, end):
            if not _re(r"(?i)x{12}|your[_-]?(?:api|key|token|secret)|[_-]here$").search(match[0]):
                yield _Hit(*match.span(), _TOKENS[(match.lastindex or 1) - 1][0])


_GAP = r"""(?:[\s>"'+,]|\\{1,2}[nr])"""  # a line break, perhaps escaped, quoted or inside source code
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_PRIVATE_KEY = (
    r"----[- ]BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?[- ]----"
    rf"(?:{_GAP}{{0,80}}(?:Proc-Type|DEK-Info|Version|Comment|Charset):[^\n\\]{{0,120}}){{0,5}}"
    # A header with no body is only talk about keys. Without an END, the key stops where base64 does.
    rf"{_GAP}{{0,80}}{_BASE64}{{16,}}(?:{_GAP}{{1,80}}+{_BASE64}{{16,}})*"
    rf"(?:(?:{_GAP}{{1,80}}+{_BASE64}{{1,15}}|\.\.\.){{0,3}}{_GAP}{{0,80}}----[- ]END [A-Z0-9 ]{{1,48}}-{{4,5}}"
    rf"|(?:\r?\n|\\n){_BASE64}{{1,15}}(?=[\r\n\"']|\Z))?"
)


def _private_keys(text: str, folded: bytes) -> Iterator[_Hit]:
    if b"----" in folded and "PRIVATE KEY" in text:
        for match in _re(_PRIVATE_KEY).finditer(text):
            yield _Hit(*match.span(), "private key")


# Values that only their surroundings mark as secret.

# A value is surely data when it is quoted or set in a shell. Left bare, it may be code or part of a sentence.
_Setting = Literal["literal", "bare"]

_PLACEHOLDER = (
    r"(?i)^[<\[{(]|^[$%@:][a-z_]+%?$|^(?-i:\$[A-Z_][A-Z0-9_]*)\b|\$[{(]|\$env:|\{\{|\{\w*\}|<[\w -]+>|%\(|\[redacted"
    r"|\*\*\*|xxx|\.\.\.|[…•]|(?:^|[\W_])your|example|placeholder|change.?(?:me|this|it)|replace|dummy|[_-]here$"
)
_REFERENCE = (
    r"(?:[~.]{0,2}/[a-z._][\w.-]*(?:/[a-z0-9._-]+)*/?|[A-Z]:\\.*|\w+://.*|(?:arn|env|vault|file):.*"  # where it is kept
    r"|[\w/-]+\.(?:pem|key|json|txt|env|ya?ml)|\$(?:2[aby]|argon2\w*)\$.*|(?:pbkdf2|scrypt)[:_$].*"  # or its hash
    r"|[A-Z][A-Z0-9]*(?:_[A-Z]+\d?)+|v?\d+(?:\.\d+)+|\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?|[\^~]\d[\d.]*"
    r"|(?:toolu|msg|req|call|tok)_\w+|(?i:sha|aes|rsa|hs|rs|es|md|base|utf|argon|pbkdf|oauth|ed)-?\d+[a-zA-Z-]*"
    r"|\d+\+?-?(?:bits?|bytes?|char\w*|digits?))"
)
_CODE = (
    r"[!*&$]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+!?|[!*&$]?[A-Za-z_][\w.?]*[(\[<].*"
    r"|_*[A-Za-z]+\d{0,2}(?:_[A-Za-z]+\d{0,2})+|[a-z]+(?:[A-Z][a-z]{2,})+\d?|[A-Z]\w*(?:Key|Token|Types?|Str)"
)
# Words that stand where a secret would: a value made only of these describes one, or is a stock example.
_FILLER = (
    "my|the|a|an|some|new|old|test|fake|mock|sample|demo|dev|very|super|top|strong|secure|long|random|wrong|valid"
    "|invalid|correct|incorrect|current|default|plain|user|name|admin|root|guest|db|app|api|jwt|access|refresh"
    "|client|auth|password|passwd|pass|pwd|secret|token|key|value|hash|string|str|text|varchar|bytes|int|number"
    "|bool|boolean|any|none|null|nil|undefined|true|false|yes|no|empty|blank|unset|unknown|optional|missing|todo|tbd"
    "|foo|bar|baz|abc|postgres|mysql|redis|same|reset|weak|ok|input|data|pw|confirm|forgot|forgotten|hidden"
    "|(?:requir|expir|hash|encrypt|redact|mask|chang|rotat|revok|sav|stor|updat|enabl|disabl|protect|remov)ed"
)
_SENTENCE = (
    r"(?i)\b(?:is|are|was|be|in|on|at|to|of|for|and|or|not|the|a|with|from|by|see|ask|must|has|have|same|every"
    r"|enter|too|passwords?|characters)\b"
)
# The keys that name something other than a credential far outnumber these, so "key" alone says nothing.
_NAMES = (
    ("", r"(?:public|publishable|page|next|continuation|cursor|sync|idempotency|[be]os|pad|design|has|is)_?"
         r"(?:(?:key_?)?token|key|password|secret)"),
    ("password", r"pass_?(?:word|wd|phrase|code)|(?:db|user|admin|root|smtp|mail|mysql|redis|ftp)_?(?:pass|pwd)|^pwd"),
    ("AWS secret key", r"secret_?access_?key|aws_?secret(?:_?key)?"),
    ("Azure key", r"(?:account|shared_?access|subscription)_?key"),
    ("API key", r"api_?key"),
    ("secret", r"secret(?:_?key(?:_?base)?)?"),
    ("key", r"(?:access|private|encryption|signing|master|license|auth|app|client|service|role)_?key"),
    ("token", r"token"),
)  # fmt: skip


def _kind_named(name: str) -> str:
    """The kind of secret that a variable or field of this name holds, or "" for none."""
    words = name[-48:].lower().replace("-", "_").replace(" ", "_")
    if not words.endswith(("key", "token", "secret", "word", "wd", "pass", "phrase", "code", "base")):
        return ""
    for kind, pattern in _NAMES:
        if _re(f"(?:{pattern})$").search(words):
            return kind
    return "key" if _re(r"(?:OPENAI|ANTHROPIC|STRIPE|AWS|AZURE|GOOGLE|JWT|API)\w*_KEY$").search(name[-48:]) else ""


def _is_stand_in(value: str) -> bool:
    value = value[:256]
    return bool(
        len(set(value)) < 2
        or _re(_PLACEHOLDER).search(value)
        or _re(_REFERENCE).fullmatch(value)
        # Bounded, because the words can be split in more than one way.
        or _re(rf"(?i)(?:(?:{_FILLER})[ _-]?){{1,5}}(?:123)?[.!]?").fullmatch(value)
    )


def _is_secret(value: str, kind: str, setting: _Setting) -> bool:
    return _could_be(value, kind, setting) and not _is_stand_in(value)


def _could_be(value: str, kind: str, setting: _Setting) -> bool:
    chosen = kind in ("password", "secret")  # made up by a person, so perhaps short and a plain word
    if len(value) < (4 if chosen else 8):
        return False
    if " " in value or "\n" in value:
        return kind == "password" and len(value) <= 80 and not _re(_SENTENCE).search(value)
    value = value[:256]
    if setting == "literal" and kind == "password":
        return True
    if setting != "literal" and _re(_CODE).fullmatch(value):
        return False
    if value.isdigit():
        return kind == "password" and len(value) >= 6
    return _looks_made_up(value, chosen) and len(value) >= (6 if chosen else 8)


def _looks_made_up(value: str, chosen: bool) -> bool:
    """Letters mixed with digits or symbols, or a long jumble of cases: not a word of any language."""
    if not _re("[A-Za-z]").search(value):
        return False
    if _re(r"\d{1,3}-[a-z-]+").fullmatch(value):  # "30-minute"
        return False
    if _re(r"\d|\w[!@#$%^&*]\w" if chosen else r"\d").search(value):
        return True
    return len(value) >= 16 and len(_re(r"[a-z][A-Z]").findall(value)) * 5 >= len(value)


_QUOTED = r"""[bur]?(?P<quote>\\?["'`])(?P<quoted>[^\n]{0,4096}?)(?<!\\)(?P=quote)"""
_ASSIGNED = (
    r"(?i)(?P<rest>word|wd|phrase|code|_base)?"
    r"""(?:(?:\\?["']\]?|\*\*|`)?(?:: ?(?:str|string)(?= =))?[ \t]{0,24}(?P<sign>:=|=>|=(?!=)|:(?!:))"""
    r"(?:\*\*(?= ))?[ \t]{0,24}"
    r"|(?P<verb>(?: (?:for|to|of|on)(?: [\w.@'-]{1,40}){1,4}?)?"
    r" (?:is|was|(?:(?:is|was) )?(?:set |changed |reset )?to)(?: now| still)?:? )| )"
    rf"""(?:{_QUOTED}|["']?(?P<bare>[^\s"'`]{{1,256}}))"""
)
# Where a bare value ends: at the next field of a query or connection string, an escape, or closing markup.
_BARE_END = r"[&;,][\w-]{1,32}[=:]|\\[nr]|</|\*\*[.,]?$"


def _assignments(text: str, folded: bytes) -> Iterator[_Hit]:
    done = 0
    for start, end in sorted(_places(folded, b"pass", b"pwd", b"secret", b"token", b"key")):
        if start < done or not (match := _re(_ASSIGNED).match(text, end)):
            continue
        if not (match["sign"] or match["verb"] or "--" in text[max(start - 24, 0) : start]):
            continue
        if hit := _assigned(text, start, match):
            done = hit.end
            yield hit


def _assigned(text: str, keyword: int, match: re.Match[str]) -> _Hit | None:
    lead = text[max(keyword - 48, 0) : keyword]
    stem = lead[len(lead.rstrip(ascii_letters + digits + "_-")) :]
    tail = text[keyword : max(match.start(), match.end("rest"))]
    name, before = stem + tail, lead.removesuffix(stem)
    if not (kind := _kind_named(name) or _kind_named(lead + tail)):  # the second reads "API key" as one name
        return None
    if not (match["sign"] or match["verb"] or name.startswith("--")):
        return None
    if name in ("PWD", "OLDPWD") and not before.endswith(";"):  # a directory, unless in a connection string
        return None
    if match["quote"]:
        start, end = match.span("quoted")
        setting: _Setting = "literal"
    else:
        start, end = _bare_span(text, *match.span("bare"))
        setting = _bare_setting(name, before, match, text[end : end + 1])
    if not _is_secret(text[start:end], kind, setting):
        return None
    if end - start == 256 and not match["quote"] and (more := _re(r"""[^\s"'`]+""").match(text, end)):
        end = more.end()
    return _Hit(start, end, kind)


def _bare_span(text: str, start: int, end: int) -> tuple[int, int]:
    stop = _re(_BARE_END).search(text, start, end)
    return start, stop.start() if stop else start + len(text[start:end].rstrip(".,;:?)]}\\"))


def _bare_setting(name: str, before: str, match: re.Match[str], after: str) -> _Setting:
    if not match["sign"]:
        return "bare"
    tight = match["sign"] == "=" and match.start("bare") == match.end("sign")
    in_shell = tight and (name.isupper() or name.startswith("--") or before.endswith((";", "?", "&")))
    alone = after in ("", "\r", "\n") and before.rstrip(" ")[-1:] in ("", "\n") and not name.istitle()
    in_config = alone and (tight or match["sign"] == ":") and match["bare"].isalpha() and match["bare"].islower()
    is_call = _re(r"[(\[]|^(?:os|process|self|settings|config|env)\.").search(match["bare"])
    return "literal" if (in_shell or in_config) and not is_call else "bare"


_WEBHOOKS = (
    ("Slack webhook", r"://hooks\.slack\.com/(?:services|workflows|triggers)/((?:\w{1,40}/){2,3}\w{16,})"),
    ("Discord webhook", r"://(?:\w{1,8}\.)?discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/(\d{1,24}/[\w-]{30,})"),
)
_USERINFO = r"""://[^\s:/?#"'<>\[\]]{0,128}:([^\s/"'`\[\]]{1,256})@[\w\[$<{-]"""
_PARAMETER = (
    r"(?i)[?&](?:amp;)?(?:[\w-]{0,24}[_-])?(?:(?<!page_)(?<!next_)token|(?<=[?&;])key|sig|signature|auth|appid)="
    r"([\w%+/=.~-]{8,})"
)


def _urls(text: str, folded: bytes) -> Iterator[_Hit]:
    if "://" in text:
        for kind, pattern in (*_WEBHOOKS, ("password", _USERINFO)):
            for match in _re(pattern).finditer(text):
                if not _is_stand_in(match[1]):
                    yield _Hit(*match.span(1), kind)
    for _, end in _places(folded, b"?", b"&"):
        if (parameter := _re(_PARAMETER).match(text, end - 1)) and _is_secret(parameter[1], "token", "literal"):
            yield _Hit(parameter.start(1), parameter.start(1) + len(parameter[1].rstrip(".")), "URL credential")


_CREDENTIAL = (
    r"""(?i)(?:bearer|authorization[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}(?P<scheme>basic|token|bot|bearer))"""
    r" {1,4}(?P<value>[\w~+/-][\w.~+/|-]{6,}[\w~+/=-]=*)"
)


def _headers(text: str, folded: bytes) -> Iterator[_Hit]:
    for start, _ in _places(folded, b"bearer ", b"authorization"):
        if match := _re(_CREDENTIAL).match(text, start):
            value, basic = match["value"], (match["scheme"] or "").lower() == "basic"
            # Short base64 may have no digit, but it is never cased as a word is.
            encoded = basic and _re("[a-z][A-Z]").search(value) and not _is_stand_in(value)
            if encoded or _is_secret(value, "token", "literal" if match["scheme"] else "bare"):
                yield _Hit(*match.span("value"), "Basic credentials" if basic else "bearer token")


_SEED_LENGTH = 12
_ONLY_LETTERS = bytes(byte if chr(byte) in ascii_lowercase else 32 for byte in range(256))
_SEED_GAP = r"""[\s,;|"'`*-]*(?:#?\d\d?[.):]?[\s|"'`*-]*)?"""
# The grammar words in the BIP39 list. A seed rarely has three in twelve; a sentence rarely has fewer.
_GRAMMAR = (
    r"about|above|again|all|also|always|any|because|before|below|between|can|during|either|have|into|just|more|much"
    r"|must|never|now|off|once|only|other|over|then|there|that|they|this|under|until|upon|very|what|when|where|will|you"
)


@cache
def _bip39() -> "tuple[Mnemonic, frozenset[bytes]]":
    from mnemonic import Mnemonic

    english = Mnemonic("english")
    return english, frozenset(word.encode() for word in english.wordlist)


def _seed_phrases(text: str, folded: bytes) -> Iterator[_Hit]:
    letters = folded.replace(b"\\n", b"  ").translate(_ONLY_LETTERS)
    words = letters.split()
    if len(words) < _SEED_LENGTH:
        return
    spans: list[tuple[int, int]] = []
    for first, last in _stretches(bytes(map(_bip39()[1].__contains__, words)), _SEED_LENGTH):
        spans = spans or [match.span() for match in re.finditer(rb"[a-z]+", letters)]
        for run in _unbroken(text, spans[first:last]):
            if _is_seed([text[start:end].lower() for start, end in run]):
                yield _Hit(run[0][0], run[-1][1], "seed phrase")


def _unbroken(text: str, spans: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Split words wherever anything but list punctuation comes between them."""
    runs = [spans[:1]]
    for start, end in spans[1:]:
        gap = text[runs[-1][-1][1] : start].replace("\\n", "\n")
        if len(gap) > 40 or not _re(_SEED_GAP).fullmatch(gap):
            runs.append([])
        runs[-1].append((start, end))
    return runs


def _is_seed(words: list[str]) -> bool:
    for start in range(len(words) - _SEED_LENGTH + 1):
        distinct = set(words[start : start + _SEED_LENGTH])
        if len(distinct) >= 9 and sum(bool(_re(_GRAMMAR).fullmatch(word)) for word in distinct) < 3:
            return True
    # A checksum is not required, since a mistyped seed is still a secret. It only settles the doubtful cases.
    return len(set(words)) > 1 and _bip39()[0].check(" ".join(words))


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


def _cards(text: str, folded: bytes) -> Iterator[_Hit]:
    for start, end in _runs(folded, digits + " -", 14):
        for match in _re(_CARD).finditer(text, start, end + 2):
            number = match[0].replace(" ", "").replace("-", "")
            lead = text[max(match.start() - 32, 0) : match.start()]
            # One id in ten passes the Luhn check, and microsecond times from 2040 on begin as a Mastercard does.
            doubtful = not match[1] and (number[0] == "2" or _re(r"(?:\b[iI]d|_id|I[dD])\W{1,4}$").search(lead))
            if _re(_ISSUERS).fullmatch(number) and _passes_luhn(number) and (not doubtful or "card" in lead.lower()):
                yield _Hit(*match.span(), "card number")


def _passes_luhn(number: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(number[::-1])) % 10 == 0


# Where two finders start at the same place, the earlier one names the kind.
_FINDERS: tuple[Callable[[str, bytes], Iterator[_Hit]], ...] = (
    _private_keys,
    _tokens,
    _seed_phrases,
    _cards,
    _headers,
    _urls,
    _assignments,
)
