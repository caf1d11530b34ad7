"""Gives a project to the records that 0.1.0 made `global` although nobody asked for that.

0.1.0 made global whatever was said outside a repository, every preference, and facts about people. It didn't record
where a change was made, so the origin is worked out from what it did keep.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from erstwhile.model.errors import Refused
from erstwhile.model.records import (
    GLOBAL,
    PERSONAL,
    Assertion,
    Author,
    Change,
    Mark,
    Operation,
    Passage,
    Proposal,
    Record,
    whole_id,
)
from erstwhile.recall.projects import project_of
from erstwhile.recall.space import Space
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.system.settings import Settings
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.revise.amend import merge_if_repeated

VERB = "rescope"

_EVERYWHERE = "everywhere"  # the kind of mark which says that a record is global on purpose
_UPGRADE = ChangeContext(
    Author("erstwhile", "upkeep", "import"),
    VERB,
    project=PERSONAL,
    reason="What 0.1.0 made global goes to the project where it was said.",
)
_GLOBAL_TYPES = {"preference"}
_GLOBAL_RELATIONS = {
    *("lives_in", "works_at", "job_title", "reports_to", "married_to", "headquartered_in", "works_for", "born_in"),
    *("family_of", "knows", "knows_about", "speaks", "likes", "dislikes", "prefers"),
}
_TRANSCRIPTS = ("claude-code:", "codex:")


def upgrade(settings: Settings, space: Space) -> None:
    """Move each such record whose origin is known, in one change, if 0.1.0 was the last to write in the space."""
    with space.view() as view:
        if not _is_from_first_release(view):
            return
        is_due = _waiting_without_project(view) or _Origins(settings, view).known()
    if is_due:
        commit(space, _UPGRADE, lambda draft: _plan_upgrade(settings, draft))


def undecided(view: View) -> list[Record]:
    """Return the records that 0.1.0 made global, and that nobody is known to have meant for everywhere."""
    marked = {mark.name for mark in view.ledger.rows(Mark, view.position, kind=_EVERYWHERE)}
    records = view.records(project=GLOBAL, kind=["claim", "note", "source"])
    return [record for record in records if record.id not in marked and _is_global_by_accident(view, record)]


def move(draft: Draft, projects: Mapping[str, str]) -> None:
    """Plan moving records, by id, to their projects. One that is to stay global is marked as meant so."""
    moves: list[Operation] = []
    for id, project in projects.items():
        record = draft.view.record(id)
        if record.kind == "entity" or record.project != GLOBAL:
            raise Refused(f"{id} is not a global claim, note or source. Use `erstwhile revise {id} amend --project`.")
        target = project_name(draft.view, project)
        if target == GLOBAL:
            moves.append(Operation(None, Mark(kind=_EVERYWHERE, name=id, value={}, authority=draft.author.authority)))
        else:
            moves.append(Operation(record, replace(record, project=target)))
    draft.apply(moves)
    for id in projects:
        merge_if_repeated(draft, draft.view.record(id))


def _plan_upgrade(settings: Settings, draft: Draft) -> None:
    if not _is_from_first_release(draft.before):  # another process came first
        return
    proposals = draft.view.tables.proposals
    for proposal in _waiting_without_project(draft.before):
        proposals.update(replace(proposal, project=PERSONAL))
    move(draft, _Origins(settings, draft.before).known())


def _is_from_first_release(view: View) -> bool:
    head = view.ledger.head()
    return head is None or not head.project


def _waiting_without_project(view: View) -> list[Proposal]:
    """Return the proposals that would make global records once accepted."""
    waiting = view.tables.proposals.waiting(view.now)
    return [proposal for proposal in waiting if proposal.project == GLOBAL]


def _is_global_by_accident(view: View, record: Record) -> bool:
    """Tell whether it has been global since 0.1.0 made it, and has not been said for everywhere since."""
    versions = view.ledger.versions(Record, view.position, id=record.id)
    if any(version.project != GLOBAL for version in versions):
        return False
    if record.type == "lesson" and record.fields.get("scope") == "universal":
        return False
    made = view.ledger.change(position=versions[0].since)
    if made is None or made.project:
        return False
    return not any(change.project == GLOBAL for change in _changes_that_said(view, record))


def _changes_that_said(view: View, record: Record) -> list[Change]:
    """Return the changes that first wrote each of a record's assertions."""
    stated = [assertion.id for assertion in view.assertions(record.id) if assertion.stance == "says"]
    first_positions: dict[str, int] = {}
    for version in view.ledger.versions(Assertion, view.position, id=stated):
        first_positions.setdefault(version.id, version.since)
    return view.ledger.changes(position=list(first_positions.values()))


class _Origins:
    """Works out where the undecided records of one space were said."""

    def __init__(self, settings: Settings, view: View) -> None:
        self._settings = settings
        self._view = view
        self._sources: dict[str, str] = {}
        self._changes: dict[int, str] = {}

    def known(self) -> dict[str, str]:
        """Return a project for each record that has just one origin; `global` where it was meant so."""
        projects = {record.id: self._project_for(record) for record in undecided(self._view)}
        return {id: project for id, project in projects.items() if project}

    def _project_for(self, record: Record) -> str:
        """Return the project that a record belongs in, or '' if it has no origin or several."""
        if record.origin.startswith(VAULT_ORIGIN):
            return PERSONAL
        if record.kind == "source":
            return self._of_source(record)
        worked_in = {self._of_change(change) for change in _changes_that_said(self._view, record)}
        sessions = worked_in - {""}
        origins = sessions or self._of_evidence(record)
        if len(origins) != 1:
            return ""
        (origin,) = origins
        is_outside_git = origin == PERSONAL or origin in self._sources.values()
        if is_outside_git or self._was_global_by_its_kind(record):
            return origin
        # In a repository, only its writer can have made such a record global.
        return GLOBAL if sessions else ""

    def _of_change(self, change: Change) -> str:
        if change.position not in self._changes:
            self._changes[change.position] = self._where_made(change)
        return self._changes[change.position]

    def _where_made(self, change: Change) -> str:
        """Return the project that a change's author was working in, or '' if nothing tells."""
        view = self._view
        if change.channel in ("vault", "dashboard") or change.verb == "import":
            return PERSONAL
        proposal = view.tables.proposals.find(change.id)
        if proposal and proposal.project != GLOBAL:
            return proposal.project
        for tie in view.ledger.rows(
            Mark, view.position, kind=TIE, name=whole_id(proposal.id) if proposal else change.id
        ):
            conversation = self._conversation_of(tie)
            if conversation:
                return self._of_source(conversation)
        # What else the same call stored got the caller's project.
        operations = view.ledger.operations(change.position)
        created = [step.row for step in operations if isinstance(step.row, Record) and step.before is None]
        beside = {record.project for record in created} - {GLOBAL}
        return beside.pop() if len(beside) == 1 else ""

    def _conversation_of(self, tie: Mark) -> Record | None:
        """Return the conversation whose turn a change is tied to, if it was imported."""
        turn = str(tie.value.get("turn", ""))
        passages = self._view.ledger.rows(Passage, self._view.position, origin=turn, limit=1) if turn else []
        return self._view.find(passages[0].record) if passages else None

    def _of_evidence(self, record: Record) -> set[str]:
        """Return the projects of the sources that a record cites."""
        cited = [self._view.passage(assertion.passage) for assertion in self._view.assertions(record.id)]
        sources = [self._view.record(passage.record) for passage in cited if passage]
        return {self._of_source(source) for source in sources} - {""}

    def _of_source(self, source: Record) -> str:
        if source.project != GLOBAL:
            return source.project
        if source.id not in self._sources:
            self._sources[source.id] = self._where_read(source)
        return self._sources[source.id]

    def _where_read(self, source: Record) -> str:
        """Return the project that a global source would be imported into today, or '' if nothing tells."""
        if source.origin.startswith(_TRANSCRIPTS):
            folder = _working_folder(Path(str(source.fields.get("path", ""))))
            return project_of(self._settings, folder) if folder else ""
        if source.origin.startswith("file:"):
            return project_of(self._settings, str(Path(source.origin.removeprefix("file:")).parent))
        # Chat exports and other systems' memories have no folder.
        is_export = self._was_imported(source) and not source.origin.startswith("device:")
        return PERSONAL if is_export else ""

    def _was_imported(self, source: Record) -> bool:
        first = self._view.ledger.versions(Record, self._view.position, id=source.id)[0]
        change = self._view.ledger.change(position=first.since)
        return change is not None and change.verb == "import"

    def _was_global_by_its_kind(self, record: Record) -> bool:
        return record.type in self._global_names["types"] or record.relation in self._global_names["relations"]

    @cached_property
    def _global_names(self) -> dict[str, set[str]]:
        """Return the types and relations that 0.1.0 made global, with those of the space's own vocabularies."""
        names = {"types": set(_GLOBAL_TYPES), "relations": set(_GLOBAL_RELATIONS)}
        for mark in self._view.ledger.rows(Mark, self._view.position, kind="vocabulary"):
            for section, found in names.items():
                declared = mark.value.get(section, {})
                found.update(name for name, declaration in declared.items() if declaration.get("global"))
        return names


def _working_folder(transcript: Path) -> str:
    """Return the folder that a Claude Code or Codex session began in, or '' if its transcript is gone."""
    with suppress(OSError, ValueError), transcript.open("rb") as lines:
        for line in lines:
            match json.loads(line):
                case {"cwd": str(folder)} | {"payload": {"cwd": str(folder)}}:
                    return folder
    return ""
