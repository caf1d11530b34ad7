"""Finds the values that follow a credential's name: in settings, code, markup, flags, tables and sentences."""

import re
from collections.abc import Iterator
from string import ascii_letters, digits

from erstwhile.model.secrets.names import NEEDLES, Mark, mark_of
from erstwhile.model.secrets.patterns import VALUE, Hit, pattern_of, places, value_span
from erstwhile.model.secrets.values import Doubt, is_code, is_name, is_stand_in

_NAME_CHARS = ascii_letters + digits + "_-ñ"
_CLOSED = r"""(?:\\?["']\]?|\*\*|`)?"""  # the quote or markup that closes a name
_NEXT_LINE = r"(?:\r?\n|\\n)[ \t]{0,40}"
# The ways in which a value is joined to its name. The first that matches decides.
_JOINS = {
    # name: X / value: Y, in YAML, JSON, XML and Terraform
    "pair": (
        rf"""{_CLOSED}(?:,|\s?\{{(?:[^{{}}]{{0,160}}?\n)?)?\s{{1,40}}\\?["']?(?:value|default)\\?["']? *[:=] *"""
        r"""|\\?",\\?"value\\?":|</(?:key|name)>\s{0,40}<(?:string|value)>|" (?:content|value)="""
    ),
    "sign": (
        rf"{_CLOSED}(?:(?:: ?| )&?(?:str|string|SecretStr)(?= ?=)| \([\w ]{{1,24}}\))?[ \t]{{0,24}}"
        rf"(?::=|=>|[?+]?=(?!=)|:-(?=\w)|:(?!:)|：|->(?= )|→)(?:\*\*(?= ))?[ \t]{{0,24}}"
        rf"(?P<below>(?:[|>]-?)?{_NEXT_LINE}(?=\S+[ \t]*(?:\r?\n|\Z)))?"
    ),
    "element": r"""(?: [\w:]{1,24}="[^"<>]{0,40}"){0,3}>(?:<!\[CDATA\[)?(?=[^<>\n]{1,256}(?:</|\]\]>))""",
    "argument": (
        r"""(?:\\?["']\)?(?:,|\]? (?:\|\||\?\?|or))"""
        r"""|(?<=[A-Z]),| \|\|| \?\?| [=!]==?| ?\() ?(?=\\?["'])"""
    ),
    "cell": rf"{_CLOSED} {{0,40}}(?:\||\t) {{0,40}}",
    "verb": (
        rf"{_CLOSED}(?: (?:for|to|of|on|in)(?: [\w.@'-]{{1,40}}){{1,4}}?)?"
        r"(?:(?: (?:is|was|(?:is |was |has been )?(?:set|changed|reset|updated) to"
        r"|will be|should be|ist|lautet|es|est)|'s)"
        r"(?: now| still| just)?:? |: ?(?![:/]))"
    ),
    "to": r"(?: (?:for|of|on)(?: [\w.@'-]{1,40}){1,4}?)? to ",
    "space": rf"{_CLOSED} {{1,24}}(?:(?:--body|--value|-b|[-–—]) )?",
}
_NAMED_VALUE = r"(?i)(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _JOINS.items()) + f"){VALUE}"
# Where a bare value ends: at the next field of a query, connection string or object, an escape, or closing markup.
_NEXT_FIELD = r"[&;,][\w -]{1,32}[=:]"
_MARKUP = r"\\[nr]|</|\]\]>|\*\*[.,]?$"
_SETS_VARIABLE = r"(?:\b(?:ENV|ARG|setx?|setenv|SetEnv)(?: -\w+)?|\blogin \S+|(?:^|\n)[ \t]*)\s+$"
_CHANGES = r"(?i)\b(?:set|reset|chang|updat|rotat)\w* (?:[\w'-]+ ){0,4}$"
_SUPPOSES = r"(?i)\b(?:if|when|whether|unless|a|each|every|no|what|that) (?:\w+ ){0,2}\Z"
# What can be said of a password, as opposed to being one.
_PREDICATE = (
    r"\w+(?:ed|ing|ly|ble|ive|ous|ful|less|al|ent|ant|ary|ory|ic|ish|ten|wn|where|thing|self)|(?:un|in|non)\w+"
    r"|\w*(?:safe|case|text)|short|shorter|longer|stronger|weaker|fine|good|okay|right|bad|easy|hard|simple|complex"
    r"|here|there|gone|lost|known|stolen|kept|sent|used|read|stale|public|private|unique|ready|done|mine|yours|ours"
    r"|that|this|these|what|which|below|above|next|enough|also|still|just|never|always|again|back|down|live|over"
    r"|clear|common|broken|given|chosen|found|left|made|held|built|both|either|neither|else|better|worse|best|fresh"
    r"|theirs|ascii|bcrypt|scrypt|unicode|binary|legacy|real|free|open|rubbish|garbage|nonsense|crap|obsolete|optional"
)


_DELIMITERS = ("|", "\t", ",", ";")
_LONGEST_HEADER = 400


def find_named(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the values that are joined to a name which marks a credential."""
    done = 0
    for start, end in sorted(places(folded, *NEEDLES)):
        if start < done:
            continue
        lead = text[max(start - 48, 0) : start]
        before = lead.rstrip(_NAME_CHARS)
        rest = text[end : end + 48]
        done = end + len(rest) - len(rest.lstrip(_NAME_CHARS))
        name = text[start - len(lead) + len(before) : done]
        if mark_of(name) is None:
            continue
        match = pattern_of(_NAMED_VALUE).match(text, done)
        if match is None or _is_plain_talk(name, match):
            continue
        hit = _named_value(text, name, before, match)
        if hit:
            done = hit.end
            yield hit


def find_columns(text: str, folded: bytes) -> Iterator[Hit]:
    """Find the cells under a heading such as "Password", in a Markdown table or in delimited lines."""
    done = 0
    for start, end in sorted(places(folded, b"pass", b"secret", b"token", b"key")):
        if start < done or not pattern_of(r"\w{0,24}+[*`\" ]{0,24}[|\t,;\r\n]").match(text, end):
            continue
        earliest = max(start - _LONGEST_HEADER, 0)
        line_start = max(text.rfind("\n", earliest, start) + 1, earliest)
        line_end = text.find("\n", end, end + _LONGEST_HEADER)
        done = line_end if line_end >= 0 else end + _LONGEST_HEADER
        header = text[line_start:done]
        delimiter = next((sign for sign in _DELIMITERS if sign in header), None)
        if line_end < 0 or delimiter is None:
            continue
        names = [cell.strip('*`" \r') for cell in header.split(delimiter)]
        if not all(pattern_of(r"(?:[\w-]+(?: [\w-]+){0,2})?").fullmatch(name) for name in names):
            continue
        marks = [mark_of(name) for name in names]
        if not any(marks):
            continue
        for row in pattern_of(r"\n([^\n]*)").finditer(text, line_end):
            cells = row[1].split(delimiter)
            if len(cells) != len(marks):
                break
            yield from _marked_cells(cells, marks, row.start(1))
            done = row.end()


def _is_plain_talk(name: str, match: re.Match[str]) -> bool:
    """Rule out the usual case quickly: a word such as "token", and then just the sentence's next word."""
    if not match["space"] or not match["bare"] or name.lower().endswith(("password", "_pass", "requirepass")):
        return False
    return match["bare"].islower() and match["bare"].rstrip(".,:)").isalpha()


def _named_value(text: str, name: str, before: str, match: re.Match[str]) -> Hit | None:
    """Return the value that follows a name, if it is odd enough for the way in which they are joined."""
    mark = _mark_in_context(name, before)
    is_directory = name in ("PWD", "OLDPWD") and "/" in match[0]
    if mark is None or is_directory:
        return None
    if match["quote"]:
        start, end = value_span(match)
        doubt = _doubt_of_quoted(name, before, match)
    else:
        start, end = _bare_span(text, name, before, match)
        value = text[start:end]
        if mark.kind == "password" and _is_plain_password(text, name, before, match, value):
            return Hit(start, end, mark.kind)
        doubt = _doubt_of_bare(text, name, before, match, end)
    if match["argument"] and before.endswith((", '", ', "')) and not name.isupper():  # one name in a list of names
        return None
    if doubt > Doubt.NONE and is_code(text[start:end]):
        return None
    if _is_another_pass(name, match):
        doubt = Doubt.MUCH
    elif doubt == Doubt.LITTLE and mark.kind != "password" and not text[start:end].isalnum():
        doubt = Doubt.SOME  # "the client secret is billing-prod-2" gives its name
    mark = mark.doubting(doubt)
    if mark.kind == "PIN" and not (match["verb"] or (match["sign"] and name != "pin")):
        return None
    if not mark.fits(text[start:end]):
        return None
    if end - start == 256 and not match["quote"]:  # as much as the pattern takes, so there may be more
        rest = pattern_of(r"""[^\s"'`]+""").match(text, end)
        end = rest.end() if rest else end
    return Hit(start, end, mark.kind)


def _is_another_pass(name: str, match: re.Match[str]) -> bool:
    """Say whether "pass" is more likely the verb, or the result of a test."""
    if name == "PASS":
        return "=" not in (match["sign"] or "")
    return name.lower() == "pass" and bool(match["space"] or match["cell"] or match["to"])


def _mark_in_context(name: str, before: str) -> Mark | None:
    """Read the name together with the word before it, as in "API key", `db.pass` or "design token"."""
    alone = mark_of(name)
    if alone is None or not name.isalpha():
        return alone
    word = pattern_of(r"[A-Za-z]\w*[ .]\Z").search(before)
    if word is None:
        return alone
    together = mark_of(word[0] + name)
    if together is None and (name.isupper() or word[0] in ("is ", "has ")) and "public" not in word[0].lower():
        return alone
    return together


def _doubt_of_quoted(name: str, before: str, match: re.Match[str]) -> Doubt:
    """Return the doubt that its surroundings leave about a value in quotes."""
    if match["argument"]:
        sets_it = name.startswith(("set", "with")) or "define(" in before or name == "PASSWORD"
        return Doubt.NONE if sets_it and "(" in before + match["argument"] else Doubt.LITTLE
    if match["to"]:
        return Doubt.NONE if pattern_of(_CHANGES).search(before) else Doubt.MUCH
    if match["space"]:
        in_sql = match["quote"] == "'" and name.lower() == "password"
        return Doubt.NONE if in_sql or _is_flag_or_variable(name, before) else Doubt.LITTLE
    return Doubt.LITTLE if match["cell"] or match["below"] else Doubt.NONE


def _doubt_of_bare(text: str, name: str, before: str, match: re.Match[str], end: int) -> Doubt:
    """Return the doubt about a bare value: data in a shell or a settings file, elsewhere maybe code or prose."""
    value = match["bare"]
    if match["pair"] and match["pair"].endswith("= ") and is_code(value):
        return Doubt.LITTLE
    if match["pair"] or match["element"]:
        return Doubt.NONE
    if match["to"]:
        return Doubt.LITTLE if pattern_of(_CHANGES).search(before) else Doubt.MUCH
    if match["space"]:
        if _is_flag_or_variable(name, before) and not value.startswith("-"):
            is_talk = before.endswith((" the ", " and ", " or ", " a "))
            return Doubt.NONE if _ends_line(text, end) and not is_talk else Doubt.LITTLE
        return Doubt.SOME if is_name(value) and not value.rstrip(".,").isalnum() else Doubt.LITTLE
    if not match["sign"] or match["below"]:
        return Doubt.LITTLE
    if is_code(value) and pattern_of(r"[(\[]|^(?:os|process|self|settings|config|env)\.").search(value):
        return Doubt.LITTLE
    if match["sign"] == "=" and (name.isupper() or name.startswith("-") or before.endswith((";", "?", "&"))):
        return Doubt.NONE
    starts_line = bool(pattern_of(r"(?:^|\n)[ \t-]*(?:\w+\.)*\Z").search(before)) and not name.istitle()
    is_setting = match["sign"] == "=" or match["sign"].startswith(":")
    if starts_line and is_setting and _ends_line(text, end) and pattern_of("[a-z-]+").fullmatch(value):
        return Doubt.NONE
    return Doubt.LITTLE


def _is_flag_or_variable(name: str, before: str) -> bool:
    if name.startswith("-") or name in ("requirepass", "masterauth"):
        return True
    return bool(pattern_of(_SETS_VARIABLE).search(before)) and (name.isupper() or "login " in before)


def _ends_line(text: str, end: int) -> bool:
    return text[end : end + 1] in ("", "\r", "\n")


def _is_plain_password(text: str, name: str, before: str, match: re.Match[str], value: str) -> bool:
    """Recognise a password that is a number, or a plain word as in "the wifi password is sunshine"."""
    if not (match["verb"] or match["sign"]) or mark_of(name) != Mark("password", Doubt.NONE) or is_stand_in(value):
        return False
    if value.isdigit():
        return len(value) >= 6
    is_said = bool(match["verb"]) or (match["sign"] == ": " and pattern_of(r"(?i)\bwi-?fi \Z").search(before))
    if not is_said or not pattern_of(r"[a-z]{5,}(?:-[a-z]+){2,}|[A-Za-z]{5,}").fullmatch(value):
        return False
    ends_clause = pattern_of(r"[.,;!)]?(?:\s*\Z|\r?\n)|[.,;!)] ").match(text, match.start("bare") + len(value))
    is_supposed = pattern_of(_SUPPOSES).search(before)
    return bool(ends_clause) and not is_supposed and not pattern_of(_PREDICATE).fullmatch(value.lower())


def _bare_span(text: str, name: str, before: str, match: re.Match[str]) -> tuple[int, int]:
    """Return where a bare value starts and ends, without the markup or the next field after it."""
    start, end = value_span(match)
    # A variable or a setting is no connection string: its value may hold any sign.
    is_variable = name.isupper() and not before.endswith((";", "?", "&")) and not text.startswith(";", end - 1)
    is_setting = match["sign"] in (": ", " = ") and _ends_line(text, end)
    stop = pattern_of(_MARKUP if is_variable or is_setting else f"{_MARKUP}|{_NEXT_FIELD}").search(text, start, end)
    if stop:
        return start, stop.start()
    return start, start + len(text[start:end].rstrip(".,;:?)]}\\|"))


def _marked_cells(cells: list[str], marks: list[Mark | None], start: int) -> Iterator[Hit]:
    for cell, mark in zip(cells, marks, strict=True):
        value = cell.strip('*`" \r')
        if mark and mark.doubting(Doubt.LITTLE).fits(value) and not is_code(value):
            first = start + cell.index(value)
            yield Hit(first, first + len(value), mark.kind)
        start += len(cell) + 1
