"""Finds the untrusted passage that an agent repeats word for word, so that leaving out the citation changes nothing."""

import re
from collections.abc import Iterator
from itertools import islice

from erstwhile.model.records import Passage, Record
from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.recall.index import postings
from erstwhile.recall.state.trust import bears_out
from erstwhile.recall.view import View, per_view
from erstwhile.writing.draft import Draft

_CLAUSE_END = re.compile(r"[.!?;:](?:\s|$)|[\n。！？]")
# In terms. Fewer are in any long text by chance.
_WHOLE, _CLAUSE, _RUN = 3, 5, 8
_RUNS, _CANDIDATES = 200, 200


def copied_from(draft: Draft, record: Record) -> Passage | None:
    """None unless the author is an agent, and none where a passage of the owner's says the same."""
    if draft.author.authority != "agent" or record.kind == "source":
        return None
    view = draft.before
    for run in islice(_runs(record), _RUNS):
        holding = [passage for passage in _with_terms(view, run) if _joined(run) in _joined(terms(passage.text))]
        untrusted = [passage for passage in holding if view.record(passage.record).untrusted]
        if untrusted and not any(bears_out(view, passage, record) for passage in holding if passage not in untrusted):
            return untrusted[0]
    return None


def _runs(record: Record) -> Iterator[list[str]]:
    """The runs of terms to look for: a short text whole, and each clause of a longer one, or its overlapping parts."""
    whole = terms(record.text)
    if _WHOLE <= len(whole) <= _RUN:
        yield whole
    texts = [record.text, *(value for value in record.fields.values() if isinstance(value, str))]
    for clause in map(terms, _CLAUSE_END.split("\n".join(texts))):
        if len(clause) >= _CLAUSE:
            last = max(len(clause) - _RUN, 0)
            for start in (*range(0, last, 2), last):
                yield clause[start : start + _RUN]


def _joined(run: list[str]) -> str:
    return f" {' '.join(run)} "


def _with_terms(view: View, run: list[str]) -> list[Passage]:
    """The newest passages that have all of its telling terms."""
    holders = [_entries_with(view, term) for term in run if not is_stop_term(term)]
    keys = sorted(set.intersection(*holders))[-_CANDIDATES:] if holders else []
    if not keys:
        return []
    ids = [entry.passage for entry in view.index.entries(keys, texts=False).values() if entry.passage]
    view.preload_passages(ids)
    return [passage for passage in map(view.passage, ids) if passage]


@per_view
def _entries_with(view: View, term: str) -> set[int]:
    return postings.entries_with(view.index.blocks, *_unsealed(view), term)


@per_view
def _unsealed(view: View) -> tuple[int, bytes]:
    segments, _ = view.index.blocks.sealed()
    return segments, view.index.blocks.fresh_after(0)
