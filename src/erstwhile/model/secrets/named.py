"""Values that only their surroundings mark as secret: assignments, URLs and headers."""

import re
from collections.abc import Iterator
from string import ascii_letters, digits
from typing import Literal

from erstwhile.model.secrets.scanning import Hit, pattern_of, places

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


def kind_named(name: str) -> str:
    """The kind of secret that a variable or field of this name holds, or "" for none."""
    words = name[-48:].lower().replace("-", "_").replace(" ", "_")
    if not words.endswith(("key", "token", "secret", "word", "wd", "pass", "phrase", "code", "base")):
        return ""
    for kind, pattern in _NAMES:
        if pattern_of(f"(?:{pattern})$").search(words):
            return kind
    return (
        "key" if pattern_of(r"(?:OPENAI|ANTHROPIC|STRIPE|AWS|AZURE|GOOGLE|JWT|API)\w*_KEY$").search(name[-48:]) else ""
    )


def _is_stand_in(value: str) -> bool:
    value = value[:256]
    return bool(
        len(set(value)) < 2
        or pattern_of(_PLACEHOLDER).search(value)
        or pattern_of(_REFERENCE).fullmatch(value)
        # Bounded, because the words can be split in more than one way.
        or pattern_of(rf"(?i)(?:(?:{_FILLER})[ _-]?){{1,5}}(?:123)?[.!]?").fullmatch(value)
    )


def is_secret(value: str, kind: str, setting: _Setting) -> bool:
    return _could_be(value, kind, setting) and not _is_stand_in(value)


def _could_be(value: str, kind: str, setting: _Setting) -> bool:
    chosen = kind in ("password", "secret")  # made up by a person, so perhaps short and a plain word
    if len(value) < (4 if chosen else 8):
        return False
    if " " in value or "\n" in value:
        return kind == "password" and len(value) <= 80 and not pattern_of(_SENTENCE).search(value)
    value = value[:256]
    if setting == "literal" and kind == "password":
        return True
    if setting != "literal" and pattern_of(_CODE).fullmatch(value):
        return False
    if value.isdigit():
        return kind == "password" and len(value) >= 6
    return _looks_made_up(value, chosen) and len(value) >= (6 if chosen else 8)


def _looks_made_up(value: str, chosen: bool) -> bool:
    """Letters mixed with digits or symbols, or a long jumble of cases: not a word of any language."""
    if not pattern_of("[A-Za-z]").search(value):
        return False
    if pattern_of(r"\d{1,3}-[a-z-]+").fullmatch(value):  # "30-minute"
        return False
    if pattern_of(r"\d|\w[!@#$%^&*]\w" if chosen else r"\d").search(value):
        return True
    return len(value) >= 16 and len(pattern_of(r"[a-z][A-Z]").findall(value)) * 5 >= len(value)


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


def find_assignments(text: str, folded: bytes) -> Iterator[Hit]:
    done = 0
    for start, end in sorted(places(folded, b"pass", b"pwd", b"secret", b"token", b"key")):
        if start < done or not (match := pattern_of(_ASSIGNED).match(text, end)):
            continue
        if not (match["sign"] or match["verb"] or "--" in text[max(start - 24, 0) : start]):
            continue
        if hit := _assigned(text, start, match):
            done = hit.end
            yield hit


def _assigned(text: str, keyword: int, match: re.Match[str]) -> Hit | None:
    lead = text[max(keyword - 48, 0) : keyword]
    stem = lead[len(lead.rstrip(ascii_letters + digits + "_-")) :]
    tail = text[keyword : max(match.start(), match.end("rest"))]
    name, before = stem + tail, lead.removesuffix(stem)
    if not (kind := kind_named(name) or kind_named(lead + tail)):  # the second reads "API key" as one name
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
    if not is_secret(text[start:end], kind, setting):
        return None
    if end - start == 256 and not match["quote"] and (more := pattern_of(r"""[^\s"'`]+""").match(text, end)):
        end = more.end()
    return Hit(start, end, kind)


def _bare_span(text: str, start: int, end: int) -> tuple[int, int]:
    stop = pattern_of(_BARE_END).search(text, start, end)
    return start, stop.start() if stop else start + len(text[start:end].rstrip(".,;:?)]}\\"))


def _bare_setting(name: str, before: str, match: re.Match[str], after: str) -> _Setting:
    if not match["sign"]:
        return "bare"
    tight = match["sign"] == "=" and match.start("bare") == match.end("sign")
    in_shell = tight and (name.isupper() or name.startswith("--") or before.endswith((";", "?", "&")))
    alone = after in ("", "\r", "\n") and before.rstrip(" ")[-1:] in ("", "\n") and not name.istitle()
    in_config = alone and (tight or match["sign"] == ":") and match["bare"].isalpha() and match["bare"].islower()
    is_call = pattern_of(r"[(\[]|^(?:os|process|self|settings|config|env)\.").search(match["bare"])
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


def find_urls(text: str, folded: bytes) -> Iterator[Hit]:
    if "://" in text:
        for kind, pattern in (*_WEBHOOKS, ("password", _USERINFO)):
            for match in pattern_of(pattern).finditer(text):
                if not _is_stand_in(match[1]):
                    yield Hit(*match.span(1), kind)
    for _, end in places(folded, b"?", b"&"):
        if (parameter := pattern_of(_PARAMETER).match(text, end - 1)) and is_secret(parameter[1], "token", "literal"):
            yield Hit(parameter.start(1), parameter.start(1) + len(parameter[1].rstrip(".")), "URL credential")


_CREDENTIAL = (
    r"""(?i)(?:bearer|authorization[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}(?P<scheme>basic|token|bot|bearer))"""
    r" {1,4}(?P<value>[\w~+/-][\w.~+/|-]{6,}[\w~+/=-]=*)"
)


def find_headers(text: str, folded: bytes) -> Iterator[Hit]:
    for start, _ in places(folded, b"bearer ", b"authorization"):
        if match := pattern_of(_CREDENTIAL).match(text, start):
            value, basic = match["value"], (match["scheme"] or "").lower() == "basic"
            # Short base64 may have no digit, but it is never cased as a word is.
            encoded = basic and pattern_of("[a-z][A-Z]").search(value) and not _is_stand_in(value)
            if encoded or is_secret(value, "token", "literal" if match["scheme"] else "bare"):
                yield Hit(*match.span("value"), "Basic credentials" if basic else "bearer token")
