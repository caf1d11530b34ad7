"""Records that may be one thing. Each is filed under a few keys, and compared only with its neighbours under those."""

import heapq
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from erstwhile.app.reflect import findings
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import THING, Operation, Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.text.terms import fold, terms
from erstwhile.recall.state import merges
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.state.wording import contrast
from erstwhile.recall.view import View
from erstwhile.writing.vocabulary import conform, declared_rules

_NOTES, _ENTITIES, _RELATIONS = 1_000, 20_000, 2_000
_NOTE_CHARS = 4_000
_NOTE_KEYS = 4
_SHARED_PHRASES = 0.6
_A_SENTENCE = 20  # in fewer phrases, a single word may be the whole point
_RENAMED_AT_ONCE = 200
_WORD = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+[+#]*")
_PADDING = frozenset({"the", "inc", "ltd", "llc", "gmbh", "corp", "dr", "mr", "mrs", "ms"})
_AUXILIARIES = frozenset({"is", "are", "has", "have", "a", "an", "the"})
_STEM_LETTERS, _ENDING_LETTERS = 7, 2


@check(
    merge=findings.merge, retract_second=acting("retract", 1), end_first=findings.end(0), contradict=findings.contradict
)
def duplicate_claims(scope: Scope) -> Iterator[Finding]:
    for first, second, _ in findings.claim_pairs(scope, "same"):
        without = ["merge", "end_first"] if findings.are_events(scope.view, first, second) else []
        yield Finding((first, second), "They seem to say the same.", 0.6, without=without)


@check(merge=findings.merge, end_first=findings.end(0))
def duplicate_notes(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    notes = {note.id: note for note in scope.records(kinds=["note"], most=_NOTES) if note.type != "journal"}
    phrases = {id: _phrases(note.text) for id, note in notes.items()}
    # Texts that share most of their phrases are very likely to share one of their few smallest hashes.
    filed = ((id, (notes[id].world, key)) for id in notes for key in heapq.nsmallest(_NOTE_KEYS, phrases[id]))
    for one, other in _neighbours(filed):
        is_alike = len(phrases[one] & phrases[other]) >= _SHARED_PHRASES * len(phrases[one] | phrases[other])
        if is_alike and max(len(phrases[one]), len(phrases[other])) < _A_SENTENCE:
            is_alike = contrast(notes[one].text, notes[other].text, 1) == "same"
        first, second = findings.in_order_said(view, notes[one], notes[other])
        if is_alike and findings.are_undecided(view, first, second) and not findings.are_events(view, first, second):
            yield Finding((first, second), "These notes share most of their text.", 0.55)


def _phrases(text: str) -> set[int]:
    return {zlib.crc32(f"{one} {other}".encode()) for one, other in pairwise(text[:_NOTE_CHARS].casefold().split())}


def _neighbours(filed: Iterable[tuple[str, Hashable]]) -> Iterator[tuple[str, str]]:
    """Each with the one filed before it under the same key, so that a key with many members makes few pairs."""
    last: dict[Hashable, str] = {}
    seen = set()
    for id, key in filed:
        before, last[key] = last.get(key, id), id
        if before != id and (id, before) not in seen:
            seen.add((id, before))
            yield id, before


@check(merge=findings.merge)
def duplicate_entities(scope: Scope) -> Iterator[Finding]:
    view = scope.view
    if scope.among:
        rows = [(e.id, e.world, e.type, e.title, json.dumps(e.aliases)) for e in scope.records(kinds=["entity"])]
    else:
        rows = view.tables.candidates.names(_ENTITIES)
    names = [
        (id, world, type, words)
        for id, world, type, title, aliases in rows
        for name in (title, *json.loads(aliases))
        if (words := [word for word in _WORD.findall(fold(name)) if word not in _PADDING])
    ]
    spelled = _neighbours((id, (world, key)) for id, world, _, words in names for key in _spellings(words))
    for ids in dict.fromkeys(frozenset(pair) for pair in (*spelled, *_shortened(names))):
        first, second = sorted(map(view.record, ids), key=lambda one: (one.type == THING, one.at, one.id))
        if second.type in (first.type, THING) and first.type != "event" and not _are_linked(view, first, second):
            yield Finding((first, second), "These names may mean one thing.", 0.6)


def _spellings(words: list[str]) -> list[str]:
    """Without punctuation, a plural and the order of words. Numbers keep their places: 1-2 is neither 12 nor 2-1."""
    if any(word[0].isdigit() for word in words):
        return [" ".join(words)]
    singular = [word.removesuffix("s") if len(word) > 4 else word for word in words]
    return ["".join(words), "".join(singular), "".join(sorted(singular))]


def _shortened(names: list[tuple[str, str, str, list[str]]]) -> Iterator[tuple[str, str]]:
    """Postgres for PostgreSQL, and a first name that only one person has."""
    single = {(world, words[0]): id for id, world, _, words in names if len(words) == 1 and words[0].isalpha()}
    people: dict[tuple[str, str], set[str]] = defaultdict(set)
    for id, world, type, words in names:
        if type == "person" and len(words) > 1:
            people[world, words[0]].add(id)
    for (world, word), id in single.items():
        stems = (word[:-cut] for cut in range(1, _ENDING_LETTERS + 1) if len(word) - cut >= _STEM_LETTERS)
        others = [single[world, stem] for stem in stems if (world, stem) in single]
        others += found if len(found := people.get((world, word), ())) == 1 else ()
        yield from ((id, other) for other in others if other != id)


def _are_linked(view: View, one: Record, other: Record) -> bool:
    """A claim that relates them takes them to be two."""
    ours, theirs = merges.ids(view, one.id), merges.ids(view, other.id)
    claims = [*view.records(subject=ours, object=theirs), *view.records(subject=theirs, object=ours)]
    return any(claim.status == "active" for claim in claims)


def _rename(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    kept, dropped = finding.subjects
    return [revision(claim.id, "correct", relation=kept.relation) for claim in _claims_like(view, dropped)]


@check(merge=_rename)
def duplicate_relations(scope: Scope) -> Iterator[Finding]:
    view, declared = scope.view, vocabulary(scope.view).relations
    rows = view.tables.candidates.relations(_RELATIONS)
    uses = {id: count for _, _, count, id in rows}
    for ids in _neighbours((id, (world, _stems(relation))) for world, relation, _, id in rows):
        examples = map(view.record, ids)
        kept, dropped = sorted(examples, key=lambda one: (one.relation not in declared, -uses[one.id], one.relation))
        if dropped.relation not in declared:
            fits = uses[dropped.id] <= _RENAMED_AT_ONCE and _can_rename(view, dropped, kept.relation)
            yield Finding(
                (kept, dropped),
                "Their relations may be one, spelled in two ways."
                + " Merging gives the first's to every claim that has the second's." * fits,
                0.5,
                detail={"relations": [kept.relation, dropped.relation]},
                state=digest(kept.relation, dropped.relation),
                without=["merge"] * (not fits),
            )


def _stems(relation: str) -> tuple[str, ...]:
    """Prepositions stay: works_at is not works_on, nor owns owned_by."""
    return tuple(terms(" ".join(word for word in relation.split("_") if word not in _AUXILIARIES))) or (relation,)


def _claims_like(view: View, example: Record) -> list[Record]:
    return view.records(relation=example.relation, world=example.world, status="active")


def _can_rename(view: View, example: Record, relation: str) -> bool:
    if relation not in vocabulary(view).relations:
        return True
    try:
        renamed = [
            Operation(one, conform(view, replace(one, relation=relation))) for one in _claims_like(view, example)
        ]
    except Refused:
        return False
    return not any(problem for operation in renamed for problem in declared_rules(view, operation))
