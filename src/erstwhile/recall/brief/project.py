"""A project's brief: its rules, what is open, where work stopped, and more. It needs no index and no model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from erstwhile.model.records import GLOBAL, REAL, Link, Record
from erstwhile.model.replies import headline
from erstwhile.model.requests.reads import Brief
from erstwhile.model.text.directives import states_a_rule
from erstwhile.model.time.dates import DAY
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.handoff import last_turns
from erstwhile.recall.brief.items import Item, Sections, part_item
from erstwhile.recall.brief.open_work import open_work
from erstwhile.recall.brief.sections import SECTION_BY_TYPE, Sorter, freshness, standing
from erstwhile.recall.newest import shortlist
from erstwhile.recall.reach import Reach
from erstwhile.recall.standing import PLAIN_TYPES, RULE_TYPES, is_rule, is_trivia, worded_as_rules
from erstwhile.recall.state import merges
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.state.history import predecessors
from erstwhile.recall.state.merges import mentioned
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_COMMITS = 5
_READ_PER_SECTION = 500  # in case most have ended or been answered
_NEWS_EVERY = 5
_RECENT = 30 * DAY
_MAX_TRACED = 50
_CHANGES_FOR_TRIPLES = 2_000
# Records of these types are not among the facts and the notes.
_OTHER_TYPES = [*SECTION_BY_TYPE, "journal"]


def for_project(audience: Audience, request: Brief, most: int) -> Sections:
    """Return the sections of a project's brief, each with at most `most` items."""
    view = audience.view
    scope = Selection(shares=audience.reach.shares, worlds=request.worlds or [REAL])
    sorter = Sorter(audience, worlds=scope.worlds, most=most)
    candidates = _Candidates(view, audience.reach, scope, sorter, most)
    sorter.place([*candidates.in_order(), *_contradicted(view)])
    for record in list(sorter.placed.values()):
        for entity in mentioned(view, record):
            if entity.kind == "entity" and entity.text and sorter.holds(entity):
                sorter.add("related", entity)
    sorter.add_ended(_lately_touched(view, scope))
    sections = sorter.sections()
    sections["conversations"] = list(last_turns(audience, scope))
    remembered = [item for item in sections["open"] if isinstance(item, Item)]
    sections["open"] = list(open_work(audience, scope, remembered))
    sections["commits"] = list(_last_commits(audience, scope))
    return sections


class _Candidates:
    """Chooses the records for each section. What was settled long ago must outlast any amount of later detail."""

    def __init__(self, view: View, reach: Reach, scope: Selection, sorter: Sorter, most: int) -> None:
        self._view = view
        self._queries = view.tables.brief
        self._reach = reach
        self._scope = scope
        self._sorter = sorter
        self._most = most
        self._worded = self._holding(worded_as_rules(view, scope), _READ_PER_SECTION)

    def in_order(self) -> Iterator[Record]:
        """Yield each section's records, best first."""
        yield from self._rules()
        for section in dict.fromkeys(SECTION_BY_TYPE.values()):
            if section != "rules":
                yield from self._of_types([type for type in SECTION_BY_TYPE if SECTION_BY_TYPE[type] == section])
        yield from self._of_kind("claim")
        yield from self._of_kind("note")

    def _rules(self) -> list[Record]:
        """Return the rules, the most binding first. Age doesn't count against one, so the oldest of equals leads."""
        view = self._view
        records = [record for record in self._worded if record.type in PLAIN_TYPES]
        # The first type is read apart, so that a crowd of lesser ones can't push it out.
        for types in (RULE_TYPES[:1], RULE_TYPES[1:]):
            selection = replace(self._scope, types=list(types))
            foremost = self._queries.foremost(view.position, selection, other_than=[], limit=_READ_PER_SECTION)
            records += self._holding(foremost, _READ_PER_SECTION)

        def rank(record: Record) -> tuple[object, ...]:
            binding = RULE_TYPES.index(record.type) if record.type in RULE_TYPES else 1
            is_plain = not states_a_rule(record.text)
            return is_untrusted(view, record), standing(view, record), is_plain, binding, record.since

        return sorted(records, key=rank)

    def _of_types(self, types: list[str]) -> list[Record]:
        position = self._view.position
        selection = replace(self._scope, types=types)
        best_backed = self._queries.best_backed(position, selection, limit=_READ_PER_SECTION)
        records = self._holding(best_backed, self._most * 2)
        records += [record for record in self._worded if record.type in types and record not in records]
        backed = self._queries.backed(position, [record.id for record in records])

        def rank(record: Record) -> tuple[object, ...]:
            is_foreign = record.project != self._reach.project
            view = self._view
            is_passing = not is_rule(view, record)
            return standing(view, record), is_passing, record.id not in backed, is_foreign, freshness(view, record)

        records.sort(key=rank)
        return self._with_news(records, self._queries.newest(position, selection, other_than=[], limit=self._most))

    def _of_kind(self, kind: str) -> list[Record]:
        """Return the facts or the notes. Global ones are about anything at all, so the project's own come first."""
        position = self._view.position
        project = self._reach.project
        records = self._holding(self._triples(), self._most) if kind == "claim" else []
        for name in dict.fromkeys([project, *self._reach.enclosing, GLOBAL]):
            selection = replace(self._scope, kinds=[kind], projects=[name])
            foremost = shortlist(self._view, selection, _foremost_plain, limit=_READ_PER_SECTION)
            records += self._holding(_without_trivia(foremost), self._most * 2)

        def rank(record: Record) -> tuple[object, ...]:
            is_foreign = record.project != project
            view = self._view
            return not record.pinned, is_foreign, standing(view, record), not record.relation, freshness(view, record)

        records.sort(key=rank)
        own = replace(self._scope, kinds=[kind], projects=[project])
        newest = self._queries.newest(position, own, other_than=_OTHER_TYPES, limit=self._most)
        return self._with_news(records, _without_trivia(newest))

    def _holding(self, records: list[Record], count: int) -> list[Record]:
        """Return the first `count` of the records that hold."""
        self._view.preload(record.id for record in records[:count])
        preload_code(self._view, records[:count])
        return list(islice(filter(self._sorter.holds, self._preloaded(records, count)), count))

    def _preloaded(self, records: list[Record], at_once: int) -> Iterator[Record]:
        """Yield the records, reading ahead what their status and trust rest on."""
        view = self._view
        for start in range(0, len(records), at_once):
            batch = records[start : start + at_once]
            view.preload(record.id for record in batch)
            said = [assertion for record in batch for assertion in view.assertions(record.id)]
            view.read_passages(assertion.passage for assertion in said if assertion.passage)
            yield from batch

    def _triples(self) -> list[Record]:
        """Return the project's recent facts with a relation, which were meant to last, unlike most passing notes."""
        view = self._view
        own = replace(self._scope, kinds=["claim"], types=["fact"], projects=[self._reach.project])
        after = max(view.position - _CHANGES_FOR_TRIPLES, 0)
        ids = self._queries.lately_asserted(view.position, own, after=after, limit=_MAX_TRACED)
        view.preload(ids)
        return [record for record in map(view.record, ids) if record.relation]

    def _with_news(self, ranked: list[Record], newest: list[Record]) -> list[Record]:
        """Give every few places after the pinned to the newest, or a full section would never change again.

        What rests on text from outside comes last.
        """
        records = list(ranked)
        pinned_count = sum(record.pinned for record in ranked)
        for number, record in enumerate(self._holding(newest, self._most // _NEWS_EVERY), 1):
            place = pinned_count + number * _NEWS_EVERY - 1
            if record not in records[:place]:
                records.insert(place, record)
        distinct = {record.id: record for record in records}.values()
        return sorted(distinct, key=partial(is_untrusted, self._view))


def _foremost_plain(view: View, selection: Selection, limit: int) -> list[Record]:
    return view.tables.brief.foremost(view.position, selection, other_than=_OTHER_TYPES, limit=limit)


def _without_trivia(records: list[Record]) -> list[Record]:
    return [record for record in records if not is_trivia(record)]


def _last_commits(audience: Audience, scope: Selection) -> Iterator[Item]:
    """Yield the subjects of the project's latest imported commits."""
    view = audience.view
    own = replace(scope, kinds=["source"], types=["commits"], projects=[audience.reach.project])
    sources = [source.id for source in view.tables.brief.last_spoken_in(view.position, own, limit=_COMMITS)]
    commits = view.tables.brief.latest_steps(view.position, sources, "commit", after=0, limit=_COMMITS)
    preload_code(view, commits)
    for commit in commits:
        if audience.is_told_passage(commit):
            yield part_item(audience, commit, headline(commit.text.partition("\n")[0], 200))


def _contradicted(view: View) -> list[Record]:
    links = view.ledger.rows(Link, view.position, kind="contradicts")[-_MAX_TRACED:]
    return merges.roots(view, [link.source for link in links])


def _lately_touched(view: View, scope: Selection) -> list[Record]:
    """Return the records that may have ended lately: those asserted of late, and what each of them followed."""
    after = view.ledger.position_at(view.now - _RECENT)
    ids = view.tables.brief.lately_asserted(view.position, scope, after=after, limit=_MAX_TRACED)
    touched = merges.roots(view, ids)
    followed = [earlier for record in touched for earlier in predecessors(view, record.id)[:1]]
    return [*touched, *followed]
