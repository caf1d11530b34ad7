"""Checks for records that may be one thing.

Each record is filed under a few keys, and compared only with the one filed before it under each.
"""

import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from erstwhile.app.reflect import pairs
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.judgements import VERY_SURE
from erstwhile.model.records import THING, Operation, Record, Step
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.text.casing import differ_in_case
from erstwhile.model.text.terms import fold, terms
from erstwhile.recall.state import merges
from erstwhile.recall.state.pairs import neighbours
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.writing.vocabulary import conform, declared_rules

_LEAST_SAME = 0.8
_LEAST_CLOSENESS = 0.8
_MOST_NOTES = 1_000
_MOST_ENTITIES = 20_000
_MOST_RELATIONS = 2_000
_NOTE_CHARS = 4_000
_NOTE_KEYS = 4
_SHARED_PHRASES = 0.6
_SENTENCE_PHRASES = 20  # in fewer phrases, a single word may be the whole point
_RENAMED_AT_ONCE = 200
_WORD = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+[+#]*")
_PADDING = frozenset({"the", "inc", "ltd", "llc", "gmbh", "corp", "dr", "mr", "mrs", "ms"})
_AUXILIARIES = frozenset({"is", "are", "has", "have", "a", "an", "the"})
_STEM_LETTERS = 7
_ENDING_LETTERS = 2


@dataclass(frozen=True, slots=True)
class Spellings(ReplyRecord):
    """The details of `duplicate_relations`: the relation to keep, then the one to drop."""

    relations: list[str]


class _Name(NamedTuple):
    """An entity's title or one of its aliases."""

    id: str
    world: str
    type: str
    words: list[str]
    keys: list[str]


class _Phrased(NamedTuple):
    """The hashes of a note's phrases, and the keys that it is filed under."""

    phrases: Sequence[int]
    keys: list[tuple[str, int]]


@check(merge=pairs.merge, retract_second=acting("retract", 1), end_first=pairs.end(0), contradict=pairs.contradict)
def duplicate_claims(scope: Scope) -> Iterator[Finding]:
    """Find claims that the pair judge takes to say the same."""
    for first, second in pairs.judged(scope, "duplicate_claims", "same"):
        if not _are_surely_the_same(scope.view, first, second):
            continue
        without = ["merge", "end_first"] if pairs.are_events(scope.view, first, second) else []
        yield Finding((first, second), "They seem to say the same.", 0.6, without=without)


def _are_surely_the_same(view: View, first: Record, second: Record) -> bool:
    """Tell whether the judge is very sure, or fairly sure of a close pair. It often takes one topic for one meaning."""
    near = next((near for near in neighbours(view, first.id) if near.id == second.id), None)
    if near is None or near.judgement is None:
        return False
    least = _LEAST_SAME if near.closeness >= _LEAST_CLOSENESS else VERY_SURE
    return near.judgement.same >= least


@check(merge=pairs.merge, end_first=pairs.end(0))
def duplicate_notes(scope: Scope) -> Iterator[Finding]:
    """Find notes that share most of their text."""
    view = scope.view
    notes = scope.summaries("note", _MOST_NOTES, _phrased)
    for id, other in _filed_together((id, key) for id, note in notes.items() for key in note.keys):
        ours = notes[id].phrases
        theirs = notes[other].phrases
        shared = len(set(ours).intersection(theirs))
        if shared < _SHARED_PHRASES * (len(ours) + len(theirs) - shared):
            continue
        view.preload([id, other])
        are_short = max(len(ours), len(theirs)) < _SENTENCE_PHRASES
        if are_short and not _begin_alike(view.record(id).text, view.record(other).text):
            continue
        first, second = pairs.in_order_said(view, view.record(id), view.record(other))
        if pairs.are_undecided(view, first, second) and not pairs.are_events(view, first, second):
            yield Finding((first, second), "These notes share most of their text.", 0.55)


def _phrased(note: Record) -> _Phrased:
    phrases = [] if note.type == "journal" else sorted(_phrases(note.text))
    # Texts that share most of their phrases are very likely to share one of their few smallest hashes.
    return _Phrased(array("I", phrases), [(note.world, key) for key in phrases[:_NOTE_KEYS]])


def _begin_alike(one: str, other: str) -> bool:
    """Tell whether one text is the other, or its beginning, word for word."""
    shorter, longer = sorted((terms(one), terms(other)), key=len)
    return longer[: len(shorter)] == shorter and not differ_in_case(one, other)


def _phrases(text: str) -> set[int]:
    """Return a hash of each two words that follow each other."""
    words = text[:_NOTE_CHARS].casefold().split()
    return {zlib.crc32(f"{first} {second}".encode()) for first, second in pairwise(words)}


def _filed_together(filed: Iterable[tuple[str, Hashable]]) -> Iterator[tuple[str, str]]:
    """Pair each id with the one filed before it under the same key, so a key with many members makes few pairs."""
    last: dict[Hashable, str] = {}
    seen = set()
    for id, key in filed:
        before = last.get(key, id)
        last[key] = id
        if before != id and (id, before) not in seen:
            seen.add((id, before))
            yield id, before


@check(merge=pairs.merge)
def duplicate_entities(scope: Scope) -> Iterator[Finding]:
    """Find entities whose names differ only in spelling, or of which one shortens the other."""
    view = scope.view
    names = [name for its in scope.summaries("entity", _MOST_ENTITIES, _names).values() for name in its]
    filed = ((name.id, key) for name in names for key in name.keys)
    candidates = [*_filed_together(filed), *_shortened(names)]
    for ids in dict.fromkeys(map(frozenset, candidates)):
        first, second = sorted(map(view.record, ids), key=lambda entity: (entity.type == THING, entity.at, entity.id))
        if second.type in (first.type, THING) and first.type != "event" and not _are_linked(view, first, second):
            yield Finding((first, second), "These names may mean one thing.", 0.6)


def _names(entity: Record) -> list[_Name]:
    names = []
    for name in (entity.title, *entity.aliases):
        words = [word for word in _WORD.findall(fold(name)) if word not in _PADDING]
        if words:
            keys = [f"{entity.world} {key}" for key in dict.fromkeys(_spelling_keys(words))]
            names.append(_Name(entity.id, entity.world, entity.type, words, keys))
    return names


def _spelling_keys(words: list[str]) -> list[str]:
    """Return a name's keys, which ignore punctuation, a plural and the order of words.

    Numbers keep their places: 1-2 is neither 12 nor 2-1.
    """
    if any(word[0].isdigit() for word in words):
        return [" ".join(words)]
    singular = [word.removesuffix("s") if len(word) > 4 else word for word in words]
    return ["".join(words), "".join(singular), "".join(sorted(singular))]


def _shortened(names: list[_Name]) -> Iterator[tuple[str, str]]:
    """Pair a name with its short form: Postgres for PostgreSQL, or a first name that only one person has."""
    single_words = {}
    first_names: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name in names:
        if len(name.words) == 1 and name.words[0].isalpha():
            single_words[name.world, name.words[0]] = name.id
        if len(name.words) > 1 and name.type == "person":
            first_names[name.world, name.words[0]].add(name.id)
    for (world, word), id in single_words.items():
        stems = [word[:-cut] for cut in range(1, _ENDING_LETTERS + 1) if len(word) - cut >= _STEM_LETTERS]
        others = [single_words[world, stem] for stem in stems if (world, stem) in single_words]
        people = first_names.get((world, word), set())
        if len(people) == 1:
            others += people
        for other in others:
            if other != id:
                yield id, other


def _are_linked(view: View, first: Record, second: Record) -> bool:
    """Tell whether a claim relates two entities, and so takes them to be two."""
    first_ids = merges.ids(view, first.id)
    second_ids = merges.ids(view, second.id)
    claims = [*view.records(subject=first_ids, object=second_ids), *view.records(subject=second_ids, object=first_ids)]
    return any(claim.status == "active" for claim in claims)


def _rename(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    kept, dropped = finding.subjects
    return [revision(claim.id, "correct", relation=kept.relation) for claim in _claims_like(view, dropped)]


@check(merge=_rename)
def duplicate_relations(scope: Scope) -> Iterator[Finding]:
    """Find relations that may be one, spelled in two ways. The subjects are an example claim of each."""
    view = scope.view
    declared = vocabulary(view).relations
    stems = {relation: _stems(relation) for relation in view.tables.candidates.relations_ever_used()}
    spellings = Counter(stems.values())
    alike = [relation for relation in stems if spellings[stems[relation]] > 1]
    rows = view.tables.candidates.relations(alike, _MOST_RELATIONS) if alike else []
    uses = {id: count for _, _, count, id in rows}

    def preference(example: Record) -> tuple[bool, int, str]:
        return example.relation not in declared, -uses[example.id], example.relation

    for ids in _filed_together((id, (world, stems[relation])) for world, relation, _, id in rows):
        kept, dropped = sorted(map(view.record, ids), key=preference)
        if dropped.relation in declared:
            continue
        summary = "Their relations may be one, spelled in two ways."
        without = []
        if uses[dropped.id] <= _RENAMED_AT_ONCE and _can_rename(view, dropped, kept.relation):
            summary += " Merging gives the first's to every claim that has the second's."
        else:
            without.append("merge")
        relations = [kept.relation, dropped.relation]
        yield Finding((kept, dropped), summary, 0.5, Spellings(relations), state=digest(*relations), without=without)


def _stems(relation: str) -> tuple[str, ...]:
    """Return the stems of a relation's words. Prepositions stay: works_at is not works_on, nor owns owned_by."""
    words = [word for word in relation.split("_") if word not in _AUXILIARIES]
    return tuple(terms(" ".join(words))) or (relation,)


def _claims_like(view: View, example: Record) -> list[Record]:
    return view.records(relation=example.relation, world=example.world, status="active")


def _can_rename(view: View, example: Record, relation: str) -> bool:
    """Tell whether every claim with the example's relation would obey the vocabulary under another."""
    if relation not in vocabulary(view).relations:
        return True
    for claim in _claims_like(view, example):
        try:
            renamed = conform(view, replace(claim, relation=relation))
        except Refused:
            return False
        if any(declared_rules(view, Operation(claim, renamed))):
            return False
    return True
