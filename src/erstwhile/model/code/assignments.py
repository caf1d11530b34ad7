"""The values that source code or a settings file gives to names."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from erstwhile.model.code.syntax import line_at
from erstwhile.model.code.versions import package_of, pins_of

ANY_NAME = r"[A-Za-z_]\w{2,80}"

_JOINED = r"""["']?(?:\[\d*\]|\])?(?:
      [ \t]*:[ \t]*[A-Za-z&][\w.<>\[\]|&' ]{0,60}=(?![=>])\s*  # with a type after a colon
    | [ \t]+[\w.]+[ \t]+=(?![=>])\s*                           # or after a space
    | [ \t]*(?:(?:[:?]|\|\|)?=(?![=>~])|=>)(?:[ \t]*\n(?=[ \t]))?[ \t]*
    | :(?!:)[ \t]*
)"""
# What stands between a setting's name and its default: `${PORT:-80}`, `getenv("PORT", 80)`, `env.PORT ?? 80`.
_DEFAULT = r""":[-=]|["'],[ ]*(?:default[=:][ ]*)?|["']?\]?[ ]*(?:\|\||\?\?)[ ]*"""
_LOOKUP = r"""\$\{|(?:[Ee]nv|environ\.get|ENV\.fetch)(?:\.|[(\[]["'])"""
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`"""
_PIECE = re.compile(rf"{_STRING}|[\s\S]")
_LITERAL = re.compile(rf"{_STRING}|(?<![\w.])-?\d[\w.]*|\b(?i:true|false)\b")
_NUMBER = re.compile(r"(-?\d+(?:\.\d*)?(?:e-?\d+)?)(?:ms|[smhlfdnu]|ul|[uif]\d+|usize)?")
_BARE = re.compile(r"[\w./:@+-]+")
_LONGEST_VALUE = 200


@dataclass(frozen=True, slots=True)
class Assignment:
    """A name, and what is written as its value, on one line."""

    name: str
    value: str
    line: int
    is_version: bool = False

    def gives(self, stated: str) -> bool:
        """Whether this is the stated value, however it is spelled. `30 * time.Second` gives 30."""
        if self.is_version:
            return f"{self.value}.".startswith(f"{stated}.") or stated.startswith(f"{self.value}.")
        spellings = [self.value, *_LITERAL.findall(self.value)]
        return canonical(stated) in map(canonical, spellings)

    @property
    def literal(self) -> str:
        """The value, if it is one literal and nothing else."""
        return unquoted(self.value) if _LITERAL.fullmatch(self.value) else ""

    @property
    def has_literal(self) -> bool:
        return bool(_LITERAL.search(self.value))

    @property
    def is_bare(self) -> bool:
        """Whether the value is a word without quotes: a string in a settings file, and in code another name."""
        return bool(_BARE.fullmatch(self.value)) and not self.literal


def assignments_to(owner: str, code: str) -> list[Assignment]:
    """Return the assignments to a name, a flag's setting, or words such as "retry limit" that are in a name."""
    package = package_of(owner)
    if package:
        pins = pins_of(package, code)
        return [Assignment(package, pin["version"], line_at(code, pin.start()), is_version=True) for pin in pins]
    if " " in owner:
        words = "[_-]?".join(map(re.escape, owner.removeprefix("the ").split()))
        return list(assignments_in(code, rf"\w{{0,40}}?(?i:{words})\w{{0,40}}"))
    return list(assignments_in(code, re.escape(owner.lstrip("-"))))


def assignments_in(code: str, name_pattern: str = ANY_NAME) -> Iterator[Assignment]:
    """Yield each assignment of a short value to a name that fits the pattern."""
    pattern = rf"""(?:(?P<lookup>{_LOOKUP})|(?<![\w-])(?P<macro>(?:define|ENV)[ ]+)?)(?P<name>{name_pattern})
        (?(lookup)(?:{_DEFAULT})|(?(macro)[ \t]+|{_JOINED}))"""
    for found in re.finditer(pattern, code, re.VERBOSE):
        value = _value_at(code, found.end())
        if value:
            yield Assignment(found["name"], value, line_at(code, found.start()))


def _value_at(code: str, start: int) -> str:
    """Return the expression that starts here, or nothing if it is long or a block."""
    depth = 0
    end = min(start + _LONGEST_VALUE, len(code))
    for piece in _PIECE.finditer(code, start, end):
        if piece[0] in ("(", "["):
            depth += 1
        elif piece[0] in (")", "]") and depth:
            depth -= 1
        elif piece[0] == "{":
            return ""
        elif piece[0] in (")", "]", "}", ",", ";", "\n") and not depth:
            end = piece.start()
            break
    if end - start == _LONGEST_VALUE:
        return ""
    value = " ".join(code[start:end].split())
    if value.startswith("(") and value.find(")") == len(value) - 1:
        return value[1:-1].strip()
    return value


def canonical(value: str) -> str:
    """Return what all spellings of a value share: `1_000`, `1000.0`, `"1000"` and `10 * 100` are one."""
    value = unquoted(value)
    plain = value.replace("_", "").lower()
    if plain in ("true", "false"):
        return plain
    factors = [_number(factor.strip()) for factor in plain.split("*")]
    numbers = [factor for factor in factors if factor is not None]
    return repr(math.prod(numbers)) if len(numbers) == len(factors) else value


def _number(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return float(int(text, 0))
    found = _NUMBER.fullmatch(text)
    return float(found[1]) if found else None


def unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(_STRING, value) else value
