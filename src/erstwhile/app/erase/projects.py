"""Finds what was said in a project, though it is filed elsewhere, and takes a project's name out of the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from erstwhile.app.erase.matching import strings
from erstwhile.model.records import GLOBAL, Assertion, Change, Link, Mark, Passage, Record
from erstwhile.model.tombstones import BLANK
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.mutes import MUTED
from erstwhile.recall.state.projects import RENAMED, project_name
from erstwhile.recall.view import View
from erstwhile.store.erasure import PROJECT_NAME


@dataclass(slots=True)
class SaidThere:
    """What the changes that were made in some projects wrote."""

    names: set[str] = field(default_factory=set)  # of the projects, former ones too
    changes: set[str] = field(default_factory=set)
    positions: set[int] = field(default_factory=set)
    elsewhere: set[int] = field(default_factory=set)  # the positions of those that are known not to be from there
    assertions: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)  # said nowhere else, whichever project they were meant for
    unplaced: list[str] = field(default_factory=list)  # global claims and notes that may have been said anywhere


def names_of(view: View, projects: Sequence[str]) -> set[str]:
    """Return every name that these projects have had."""
    names = {project_name(view, project) for project in projects} - {GLOBAL}
    marks = view.ledger.rows(Mark, view.position, kind=RENAMED)
    return names | {mark.name for mark in marks if mark.value["to"] in names}


def said_there(view: View, projects: Sequence[str], after: int | None, before: int | None) -> SaidThere:
    """Return what was said in these projects between two times."""
    said = SaidThere(names_of(view, projects))
    eraser = view.tables.eraser
    first: dict[str, Record] = {}
    latest: dict[str, Record] = {}
    for record in eraser.every(Record):
        first.setdefault(record.id, record)
        latest[record.id] = record
    filed = {record.since: record.project for record in first.values() if record.project != GLOBAL}
    unknown = set()
    for change in eraser.changes():
        place = _place_of(view, change, filed)
        is_within = (after is None or change.at >= after) and (before is None or change.at < before)
        if place in said.names and is_within:
            said.changes.add(change.id)
            said.positions.add(change.position)
        elif place or change.authority == "import":
            said.elsewhere.add(change.position)
        elif not change.project:
            unknown.add(change.position)

    assertions = list(_first_versions(eraser.every(Assertion)))
    said.assertions = {assertion.id for assertion in assertions if assertion.since in said.positions}
    said_elsewhere = {
        assertion.record
        for assertion in assertions
        if assertion.stance == "says" and assertion.id not in said.assertions
    }
    for id, record in first.items():
        # One that was moved to another project since had been filed here by mistake.
        was_moved = latest[id].project not in (GLOBAL, record.project)
        began_there = record.since in said.positions
        if began_there and record.kind != "entity" and not was_moved and id not in said_elsewhere:
            said.records.add(id)
        is_global = latest[id].project == GLOBAL and record.kind in ("claim", "note")
        if is_global and record.since in unknown:
            said.unplaced.append(id)
    return said


def _first_versions(assertions: Iterable[Assertion]) -> Iterator[Assertion]:
    seen = set()
    for assertion in assertions:
        if assertion.id not in seen:
            seen.add(assertion.id)
            yield assertion


def _place_of(view: View, change: Change, filed: dict[int, str]) -> str:
    """Return the project in which a change was said, or "" if that isn't known.

    An import, an undo and the vault only move what was said elsewhere. Format 1 didn't record the place.
    """
    if change.authority == "import" or change.verb in ("undo", "erase", "lift") or change.channel == "vault":
        return ""
    if change.project:
        return change.project
    for tie in view.ledger.rows(Mark, view.position, kind=TIE, name=change.id):
        turn = tie.value.get("turn")
        if not turn:
            continue
        passages = view.ledger.rows(Passage, view.position, origin=turn, limit=1)
        if passages:
            return view.ledger.versions(Record, view.position, id=passages[0].record)[-1].project
    return filed.get(change.position, "")


def entities_named_only_there(view: View, said: SaidThere, gone: set[str]) -> set[str]:
    """Return the entities that nothing names but the records that go, and that nobody described elsewhere."""
    eraser = view.tables.eraser
    named: set[str] = set()
    used: set[str] = set()
    entities = set()
    for record in eraser.every(Record):
        if record.id in gone:
            named.update((record.subject, record.object))
        else:
            used.update((record.subject, record.object))
        if record.kind == "entity" and record.id not in entities:
            entities.add(record.id)
            if record.since in said.positions:
                named.add(record.id)
    for assertion in eraser.every(Assertion):
        if assertion.since in said.elsewhere and assertion.id not in said.assertions:
            used.add(assertion.record)
    merged = []
    for link in eraser.every(Link):
        if link.kind == "merged":
            merged.append({link.source, link.target})
        elif link.source in gone:
            named.add(link.target)
        else:
            used.add(link.target)
    only = (entities & named) - used
    # Names that are merged go together or not at all.
    while any(pair & only and pair - only for pair in merged):
        only -= {id for pair in merged if pair - only for id in pair}
    return only


def texts_from(view: View, said: SaidThere, gone: set[str]) -> dict[str, set[str]]:
    """Return, for each record that stays, the texts and the fields' values that were first written in the projects."""
    found = defaultdict(set)
    seen = set()
    for record in view.tables.eraser.every(Record):
        if record.id in gone or record.kind == "source":
            continue
        for text in filter(None, (record.text, *strings(record.fields))):
            if (record.id, text) not in seen and record.since in said.positions:
                found[record.id].add(text)
            seen.add((record.id, text))
    return dict(found)


def without_texts(entity: Record, texts: set[str]) -> Record:
    fields = {name: value for name, value in entity.fields.items() if texts.isdisjoint(strings(value))}
    return replace(entity, text="" if entity.text in texts else entity.text, fields=fields)


def is_named(view: View, names: set[str]) -> bool:
    """Return whether the ledger holds any of these projects' names."""
    eraser = view.tables.eraser
    return bool(_marks_naming(view, names)) or any(
        name in names for what, name in eraser.names() if what == PROJECT_NAME
    )


def forget_names(view: View, names: set[str]) -> None:
    """Take the names out of the changes, renamings and mutes, and the earlier versions of records that moved."""
    eraser = view.tables.eraser
    eraser.delete(Mark, [mark.id for mark in _marks_naming(view, names)])
    eraser.rename_project_in_changes(sorted(names), BLANK)
    ids = list({record.id for record in view.ledger.versions(Record, view.position, project=sorted(names))})
    now = {record.id: record.project for record in view.ledger.versions(Record, view.position, id=ids)}
    entities = view.ledger.rows(Record, view.position, id=ids, kind="entity", project=sorted(names))
    now.update((entity.id, GLOBAL) for entity in entities)  # other projects name them too
    eraser.rewrite(
        Record, ids, lambda record: replace(record, project=now[record.id]) if record.project in names else record
    )


def _marks_naming(view: View, names: set[str]) -> list[Mark]:
    renamings = view.ledger.versions(Mark, view.position, kind=RENAMED)
    mutes = view.ledger.versions(Mark, view.position, kind=MUTED)
    return [
        *(mark for mark in renamings if mark.name in names or mark.value["to"] in names),
        *(mark for mark in mutes if mark.value["project"] in names),
    ]
