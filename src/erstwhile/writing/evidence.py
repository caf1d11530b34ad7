"""Finds the passages that a record rests on: those that its evidence cites, and one that it repeats unasked."""

import re
from collections.abc import Iterator
from itertools import islice

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Passage, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Evidence
from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.recall.index import postings
from erstwhile.recall.state.trust import bears_out, is_outside_text
from erstwhile.recall.view import View, per_view
from erstwhile.writing.draft import Draft

_CLAUSE_END = re.compile(r"[.!?;:](?:\s|$)|[\n。！？]")
# Lengths in terms. Shorter runs are in any long text by chance.
_SHORTEST_TEXT = 3
_SHORTEST_CLAUSE = 5
_RUN = 8
_MOST_RUNS = 200
_MOST_CANDIDATES = 200


def cited_passage(draft: Draft, evidence: Evidence) -> Passage | None:
    """Return the passage that a piece of evidence cites, or None for a URL, a commit, a path or a bare quote.

    Nothing bears a bare quote out, so it stays its author's report: it changes no speaker, trust or corroboration.
    """
    view = draft.view
    if not evidence.passage:
        if not (evidence.quote or evidence.url or evidence.commit or evidence.path):
            raise Refused("Evidence needs a passage, quote, url, commit or path. Give one, or leave the evidence out.")
        return None
    id, _ = parse_citation(evidence.passage) or (evidence.passage, None)
    passage = view.passage(id)
    if passage and " ".join(evidence.quote.split()) in " ".join(passage.text.split()):
        return passage
    source = view.find(passage.record if passage else id)
    if source is None or source.kind not in ("source", "note"):
        raise NotFound(f'No passage or source has the id "{headline(id)}". Cite one that `ingest` or `search` gave.')
    holding = list(draft.quoting(source.id, evidence.quote))
    if not evidence.quote and len(holding) != 1:
        raise Refused(f"{view.label(source)} has several passages. Cite one, or add a quote.")
    for found in holding:
        # A message is shown as one hit under one id, so that id may cite any part of it.
        if passage is None or (found.speaker and found.ordinal - found.piece == passage.ordinal - passage.piece):
            return found
    where = f"It stands in passage {holding[0].id}." if holding else "Quote a short part of it word for word."
    raise Refused(f'The quote "{headline(evidence.quote)}" is not in {id}. {where}')


def copied_from(draft: Draft, record: Record) -> Passage | None:
    """Return the untrusted passage that an agent repeats word for word, so that not citing it changes nothing.

    There is none for any other author, nor where a passage of the owner's says the same.
    """
    if draft.author.authority != "agent" or record.kind == "source":
        return None
    view = draft.before
    if not view.ledger.has_passages():
        return None
    for run in islice(_runs(record), _MOST_RUNS):
        candidates = _with_terms(view, run)
        if not any(is_outside_text(view, passage) for passage in candidates):
            continue  # reading their words is most of the work, and the write lock is held
        holding = [passage for passage in candidates if _joined(run) in _joined(terms(passage.text))]
        untrusted = [passage for passage in holding if is_outside_text(view, passage)]
        if untrusted and not any(bears_out(view, passage, record) for passage in holding if passage not in untrusted):
            return untrusted[0]
    return None


def _runs(record: Record) -> Iterator[list[str]]:
    """Yield the runs of terms to look for: a short text whole, and each clause of a longer one in parts."""
    whole = terms(record.text)
    if _SHORTEST_TEXT <= len(whole) <= _RUN:
        yield whole
    texts = [record.text, *(value for value in record.fields.values() if isinstance(value, str))]
    for clause in map(terms, _CLAUSE_END.split("\n".join(texts))):
        if len(clause) >= _SHORTEST_CLAUSE:
            last = max(len(clause) - _RUN, 0)
            for start in (*range(0, last, 2), last):
                yield clause[start : start + _RUN]


def _joined(run: list[str]) -> str:
    return f" {' '.join(run)} "


def _with_terms(view: View, run: list[str]) -> list[Passage]:
    """Return the newest passages that have all of a run's terms, stop words apart."""
    holders = [_entries_with(view, term) for term in run if not is_stop_term(term)]
    if not holders:
        return []
    keys = sorted(set.intersection(*holders))[-_MOST_CANDIDATES:]
    if not keys:
        return []
    ids = [entry.passage for entry in view.index.entries(keys, texts=False).values() if entry.passage]
    view.preload_passages(ids)
    return [passage for passage in map(view.passage, ids) if passage]


@per_view
def _entries_with(view: View, term: str) -> set[int]:
    segments, fresh = _keyword_blocks(view)
    return postings.entries_with(view.index.blocks, segments, fresh, term)


@per_view
def _keyword_blocks(view: View) -> tuple[list[int], bytes]:
    """Return the numbers of the sealed segments, and the postings that are in none yet."""
    return view.index.blocks.segments(), view.index.blocks.fresh_after(0)
