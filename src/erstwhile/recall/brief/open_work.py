"""The to-dos that sessions left unfinished, and the later work that may have closed a to-do or a question."""

import re
from dataclasses import dataclass, replace

from erstwhile.model.records import Passage
from erstwhile.model.replies import headline
from erstwhile.model.steps import open_entries
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import Item, part_item
from erstwhile.recall.state.trust import ASSISTANTS
from erstwhile.store.ledger import Selection

_MAX_SOURCES = 100
_MAX_LISTS = 5
_MAX_CLOSERS = 300
_READ_CHARS = 1_000
_OFFER_CHARS = 160
# A line may close an item if it has most of the item's words.
_MOST_WORDS = 0.66
_SOME_WORDS = 2
_NOT_DONE = re.compile(r"\[ \]|\?|\b(?:to-?do|still|not yet|remain\w*|next|will|haven't|didn't|wip)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass(frozen=True, slots=True)
class _Report:
    """A line that tells of finished work."""

    passage: Passage
    line: str
    terms: frozenset[str]


def open_work(audience: Audience, scope: Selection, remembered: list[Item]) -> list[Item]:
    """Return the remembered open items and the sessions' own. Those that later work may have closed come last."""
    view = audience.view
    own = replace(scope, kinds=["source"], types=["conversation", "commits"], projects=[audience.reach.project])
    sources = view.tables.brief.last_spoken_in(view.position, own, limit=_MAX_SOURCES)
    ids = [source.id for source in sources if audience.may_see(source)]
    dated = [(item, view.record(item.id).at) for item in remembered]
    dated += _unfinished(audience, ids)
    if not (dated and ids):
        return remembered
    reports = _reports(audience, ids, after=min(at for _, at in dated))
    items = [_with_offer(audience, item, at, reports) for item, at in dated]
    return sorted(items, key=lambda item: bool(item.maybe_closed_by))


def _unfinished(audience: Audience, sources: list[str]) -> list[tuple[Item, int]]:
    """Return each unchecked entry of the sessions' last to-do lists once, with its time, the latest first."""
    view = audience.view
    entries: dict[str, tuple[Item, int]] = {}
    for checklist in view.tables.brief.unfinished_lists(view.position, sources, limit=_MAX_LISTS):
        if not audience.is_told_passage(checklist):
            continue
        for text in filter(audience.is_told_entry, open_entries(checklist.text)):
            # Several entries share one passage, so they have its citation and no id.
            item = replace(part_item(audience, checklist, text), id="", type="todo")
            entries.setdefault(text, (item, checklist.at or 0))
    return list(entries.values())


def _reports(audience: Audience, sources: list[str], *, after: int) -> list[_Report]:
    """Return the lines of the commits, checked to-dos and closing answers since a time, the commits first."""
    view = audience.view
    reports = []
    for step in ("commit", "todo", ""):
        for passage in view.tables.brief.latest_steps(view.position, sources, step, after=after, limit=_MAX_CLOSERS):
            if not step and passage.speaker.lower() not in ASSISTANTS:
                continue
            for line in _SENTENCE_END.split(passage.text[:_READ_CHARS]):
                if not _NOT_DONE.search(line):
                    reports.append(_Report(passage, line, frozenset(terms(line))))
    return reports


def _with_offer(audience: Audience, item: Item, at: int, reports: list[_Report]) -> Item:
    """Return an item with the first later report that has most of its words. That is a guess, and ends nothing."""
    wanted = set(query_terms(item.text))
    needed = max(_SOME_WORDS, _MOST_WORDS * len(wanted))
    for report in reports:
        is_later = (report.passage.at or 0) > at
        if is_later and len(wanted & report.terms) >= needed and audience.is_told_passage(report.passage):
            offer = replace(part_item(audience, report.passage, headline(report.line, _OFFER_CHARS)), id="")
            return replace(item, maybe_closed_by=(offer,))
    return item
