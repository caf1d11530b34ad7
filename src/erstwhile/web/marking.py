"""Cuts a text into runs, so that a template can mark some of them without trusting any."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from erstwhile.model.terms import terms

# Letters of scripts without spaces are taken in overlapping pairs, as the index takes them.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]+[+#]*|[{_UNSPACED}])")


class Run(NamedTuple):
    text: str
    is_marked: bool


def matched(text: str, wanted: Collection[str]) -> list[Run]:
    """Marks the words that have one of a question's terms."""
    words = (word.span(word.lastindex or 0) for word in _WORD.finditer(text))
    return _runs(text, (span for span in words if any(term in wanted for term in terms(text[slice(*span)]))))


def quoted(text: str, quotes: Iterable[str]) -> list[Run]:
    """A quote may differ from its passage in its spaces and line breaks."""
    found = (re.search(r"\s+".join(map(re.escape, quote.split())), text) for quote in quotes if quote.strip())
    return _runs(text, sorted(match.span() for match in found if match))


def _runs(text: str, spans: Iterable[tuple[int, int]]) -> list[Run]:
    runs: list[Run] = []
    done = 0
    for start, end in spans:
        if runs and start <= done:
            runs[-1] = Run(runs[-1].text + text[done:end], True)
        else:
            runs += [Run(text[done:start], False), Run(text[start:end], True)]
        done = max(done, end)
    return [run for run in (*runs, Run(text[done:], False)) if run.text]
