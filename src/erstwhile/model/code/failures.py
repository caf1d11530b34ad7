"""Tells whether two commands failed in the same way, by their error lines without what differs from run to run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_WORD = re.compile(r"[^\W\d_]{2,}")
_VARYING = (
    (re.compile(r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d[:_]\d\d[:_]\d\d[\d._]*+Z?)?|\b\d\d:\d\d:\d\d[\d.]*+"), "#"),
    (re.compile(r"(?<![\w/\\.:])(?:[A-Za-z]:|~|\.{1,2})?[/\\](?:[^\s/\\:'\"]++[/\\])*+"), ""),  # a path's folders
    (re.compile(r"(\.[A-Za-z]{1,4})(?:(?::\d++)++|\(\d++,\d++\))"), r"\1"),
    (re.compile(r"^(?:\(eval\)|(?:ba|z)?sh):(?: line)? ?\d*+:? ?"), ""),
    (re.compile(r"\b(?:line|column|pid|process) \d++", re.IGNORECASE), "#"),
    (re.compile(r"\b\d[\d.]*+ ?(?:ms|s|sec|seconds)\b"), "#"),
    (re.compile(r"\b0x[\da-f]++|\b(?=[a-f-]*+\d)[\da-f][\da-f-]{6,}+\b|\d{5,}+"), "#"),
)
# Lines that sum up a run, or that stand in a run whether or not it fails.
_INCIDENTAL = re.compile(
    r"FAIL\s++\S++\s++(?:#|\[\w++ failed\])|g?make(?:\[\d++\])?: \*\*\* \[|Traceback |CONFLICT \(|(?:# )?Warning\b"
    r"|.{0,30}\bWARN\b|.*: : # |npm (?:ERR!|error) (?:A complete log|path|command|workspace|location)|cd:"
    r"|error: could not compile|.*\bcd: "
)
# Any failure may be put in these words, so a line that has no other says nothing about this one.
_COMMON_TEXT = """
    a aborted after an and argument assert assertion assertionerror at bad be build but call canceled cancelled check
    checks code command compilation context deadline directory elifecycle equal err error errors exceeded exception
    exit exited expected fail failed failing failure failures false fatal file files finished for found gh got http
    in internal interrupted invalid is issues killed lifecycle match matches message no non none not npm occurred of
    operation or out panic passed problems process received request result returned run script server signal
    something status such suite suites task terminated test tests the timed timeout to total true unexpected unknown
    want was went with wrong zero
"""
_COMMON_WORDS = frozenset(_COMMON_TEXT.split())
# A test's name, or what it expected. Neither says why it failed.
_OF_A_TEST = re.compile(r"(?:--- )?FAIL|ERROR \S++(?: - |$)|.*(?:\b[Aa]ssert|\b[Ee]xpect|\bwant\b|_test\.\w++: )")
_TEST_MARK = re.compile(r"^E\s++")


@dataclass(frozen=True, slots=True)
class Signature:
    """The lines that set a failure apart. One that has none, such as a bare exit status, is like no other."""

    lines: frozenset[str]

    @classmethod
    def of(cls, errors: Iterable[str]) -> Self:
        lines = map(_normalised, errors)
        return cls(frozenset(line for line in lines if not _INCIDENTAL.match(line) and _own_words(line)))

    @property
    def causes(self) -> frozenset[str]:
        """The lines that would be the same whichever test had met the trouble."""
        return frozenset(line for line in self.lines if not _OF_A_TEST.match(line))

    @property
    def keyword(self) -> str:
        """A word that every failure with the same lines, or the same causes, has too."""
        words = [word for line in sorted(self.causes or self.lines) for word in _own_words(line)]
        return max(words, key=len, default="")


def _normalised(line: str) -> str:
    line = _TEST_MARK.sub("", line)
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return " ".join(line.split())


def _own_words(line: str) -> list[str]:
    return [word for word in _WORD.findall(line) if word.lower() not in _COMMON_WORDS]
