"""The values that a text gives to names: "MAX_RETRIES is 3", "timeout = 30", "the retry limit in client.py is 3"."""

import re
from bisect import bisect_left

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.versions import versions_in

_VALUE = r"""[`*]{0,2}(?:
      (?P<number>-?\d[\d_]{0,20}(?:,\d{3}){0,4}(?:\.\d{1,9}){0,3})(?:ms|[smh])?(?![\w%/]|[.:-]\d|`?\ ?[*+<×]\ ?\w|-\w)
    | (?P<word>true|false|True|False)\b
    | "(?P<double>[^"\n]{1,120})" | '(?P<single>[^'\n]{1,120})' | “(?P<curly>[^”\n]{1,120})”
    | (?<=`)(?P<code>[\w./:@-]{1,120})`
)"""
_PLACE = r"(?:\ \(?(?:in|of|from)\ `?[\w./\\:-]{1,200}(?:\(\))?`?\)?)?"
_VERB = r"""(?:(?:is|are|remains|stays)(?:\ (?:now|currently|still))?(?:\ (?:set|fixed|capped|hard-?coded)\ (?:to|at))?
    | (?:was\ )?set\ to | defaults?\ (?:to|is) | equals | has\ (?:a|the)\ (?:default|value)\ of | (?P<past>was|were))"""
_STATED = re.compile(
    rf"""[`*"']{{0,3}}(?:\ (?:constant|setting|option|variable|flag|field|default|value))?{_PLACE}(?:
          ,?\ (?:which\ )?{_VERB}\ | \ ?(?::=|=(?!=))\ ? | :\ (?:(?:int|str|float|bool|number|[ui]\d+|usize)\ =\ )?
        | \ (?P<bracket>\()(?:(?:default|currently|now)s?(?::|\ to|\ is)?\ |=\ ?)?
        | \ (?P<change>(?:(?:was|is|has\ been)\ )?(?:\w{{3,9}}ed\ )?(?:from\ \S{{1,40}}\ )?to)[ ]
    ){_VALUE}""",
    re.VERBOSE,
)
_SETTING_VERB = re.compile(r"\b(?:set|raised|lowered|changed|bumped|increased|reduced|decreased) (?:the )?`?$", re.I)
_ASSIGNED = re.compile(rf"(?<![\w.-])(?P<owner>[a-z]{{3,40}})\ =\ {_VALUE}", re.VERBOSE)
_DESCRIBED = re.compile(
    rf"""\b[Tt]he\ (?P<owner>(?:[a-z]{{2,20}}\ ){{0,2}}[a-z]{{2,20}})\ in\ `?(?P<place>[\w./\\:-]{{1,200}})`?
    \ {_VERB}\ {_VALUE}""",
    re.VERBOSE,
)
_UNPLACED = re.compile(
    rf"\b(?:[Tt]he|[Oo]ur)\ (?P<owner>(?:[a-z]{{2,20}}\ ){{1,3}}?){_VERB}\ {_VALUE}",
    re.VERBOSE,
)
_SENTENCE = re.compile(r"(?:[^.!?;\n]|[.!?;](?=\S))+")
_LITERAL = re.compile(rf"""(?<![\w.:/#$@=+`"'-])(?=[`*]{{0,2}}(?:["'“\d-]|[Tt]rue|[Ff]alse)){_VALUE}""", re.VERBOSE)
_MAY_HOLD_LITERAL = re.compile(r"""["'“\d]|[Tt]rue|[Ff]alse""")
_NOT_TODAY = re.compile(
    r"\b(?:if|when|unless|whether|until|was|were|had|used|not|never|from|than|would|could|should|try|tried|returns?"
    r"|pass(?:es|ed|ing)?|lines?|steps?|e\.g|for example)\b|n['’]t\b",
    re.IGNORECASE,
)
_COUNTED = re.compile(r" (?:cases?|callers?|arguments?|parameters?)\b")
_LONGEST_SENTENCE = 240
_BRACKET_END = re.compile(r"`?(?: ?(?:ms|seconds?|minutes?|hours?|days?|bytes|by default))?\)")
_COMMAND_FOLLOWS = re.compile(r" [a-z./][\w./ -]{0,80}`")
_NOT_ITS_VALUE = re.compile(r"`?\ (?:lines?|files?|tests?|places?|commits?|calls?|usages?|of|or|to|if|when)\b")


def values_in(text: str, names: list[CodeName]) -> list[CodeName]:
    """The values that `text` states, given the names that it holds."""
    values = []
    for name in names:
        if name.kind in ("identifier", "literal") and " " not in name.text:
            stated = _STATED.match(text, name.start + len(name.text))
            if stated and _is_its_value(text, name, stated):
                values.append(_value(stated, owner=name.text, path=name.path))
        elif name.text.startswith("--"):
            stated = _STATED.match(text, name.start + len(name.text))
            if stated and "default" in stated[0]:  # `--depth=1` only passes a value
                values.append(_value(stated, owner=name.text))
    if " = " in text:
        taken = {value.start for value in values}
        assigned = [_value(found, owner=found["owner"]) for found in _ASSIGNED.finditer(text)]
        values += [value for value in assigned if value.start not in taken]
    paths = {name.start: name.text for name in names if name.kind == "path"}
    if paths:
        for found in _DESCRIBED.finditer(text):
            if found.start("place") in paths and not _NOT_ITS_VALUE.match(text, found.end()):
                values.append(_value(found, owner=_described(found["owner"]), path=paths[found.start("place")]))
    return values


def implied_values(text: str, names: list[CodeName]) -> list[CodeName]:
    """The versions in `text`, and the pair in a sentence with one identifier and one literal: "We keep X at 10".

    Such a pair is only offered. It counts if the repository gave that name that value.
    """
    values = []
    names = sorted(names, key=lambda name: name.start)
    starts = [name.start for name in names]
    for sentence in _SENTENCE.finditer(text) if _MAY_HOLD_LITERAL.search(text) else ():
        start, end = sentence.span()
        if end - start > _LONGEST_SENTENCE or not _MAY_HOLD_LITERAL.search(text, start, end):
            continue
        inside = names[bisect_left(starts, start) : bisect_left(starts, end)]
        values += versions_in(sentence[0], start)
        if not any(name.kind == "value" for name in inside):
            values += _pair_in(text, sentence, inside)
    return values


def described_values(text: str) -> list[tuple[CodeName, ...]]:
    """The values in sentences like "the request timeout is 30", each under all its words and then under the last."""
    values = []
    for found in _UNPLACED.finditer(text):
        words = found["owner"].split()
        if not found["past"] and not _NOT_ITS_VALUE.match(text, found.end()):
            owners = dict.fromkeys(_described(" ".join(words[first:])) for first in range(len(words)))
            values.append(tuple(_value(found, owner=owner) for owner in owners))
    return values


def _described(words: str) -> str:
    """An owner with a space in it is a description, which a longer name may fit."""
    return words if " " in words else f"the {words}"


def _pair_in(text: str, sentence: re.Match[str], names: list[CodeName]) -> list[CodeName]:
    if not names or _NOT_TODAY.search(sentence[0]):
        return []
    literals = list(_LITERAL.finditer(text, *sentence.span()))
    if len(literals) != 1:
        return []
    [literal] = literals
    outside = [name for name in names if not literal.start() <= name.start < literal.end()]
    qualifiers = {name.owner for name in outside}
    owners = [name for name in outside if name.kind in ("identifier", "literal") and name.text not in qualifiers]
    if len(owners) != 1 or _NOT_ITS_VALUE.match(text, literal.end()) or _COUNTED.match(text, literal.end()):
        return []
    return [_value(literal, owner=owners[0].text)]


def _is_its_value(text: str, name: CodeName, stated: re.Match[str]) -> bool:
    """Whether what follows a name is its value, and not a count, a condition or another name."""
    if _NOT_ITS_VALUE.match(text, stated.end()):
        return False
    before = text[max(0, name.start - 20) : name.start]
    if before.lower().rstrip("`").endswith(("if ", "when ", "unless ", "whether ", "until ")):
        return False
    if name.text.isupper() and text.startswith("=", name.start + len(name.text)):
        return not _COMMAND_FOLLOWS.match(text, stated.end()) and not before.endswith("export ")
    if stated["bracket"]:
        if "default" in stated[0]:
            return True
        return not stated["code"] and bool(_BRACKET_END.match(text, stated.end()))
    if stated["change"]:
        return not stated["code"] and ("ed " in stated["change"] or bool(_SETTING_VERB.search(before)))
    is_description = bool(re.search(r"[`*]: ", stated[0]))  # "`name`: `Other` does this"
    return not (is_description and stated["code"])


def _value(found: re.Match[str], *, owner: str, path: str = "") -> CodeName:
    group = next(group for group in ("number", "word", "double", "single", "curly", "code") if found[group])
    text = found[group].replace(",", "") if group == "number" else found[group]
    is_past = bool(found.groupdict().get("past"))
    return CodeName(kind="value", text=text, start=found.start(group), owner=owner, path=path, is_story=is_past)
