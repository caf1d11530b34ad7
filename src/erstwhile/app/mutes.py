"""Muting: the owner keeps an item out of one project's briefs and hooks. It is a change, which can be undone."""

from dataclasses import dataclass, field

from erstwhile.app.session import Session
from erstwhile.model.errors import Refused
from erstwhile.model.records import Mark, parse_citation
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline, without_empty
from erstwhile.recall.reach import Reach
from erstwhile.recall.state import merges
from erstwhile.recall.state.mutes import MUTED, Target, entry_text, marks_in
from erstwhile.recall.view import View
from erstwhile.writing.commit import commit
from erstwhile.writing.draft import Draft


@dataclass(frozen=True, slots=True)
class MutedItem(ReplyRecord):
    """Something that is muted."""

    id: str
    entry: int | None
    text: str


@dataclass(frozen=True, slots=True)
class MutedList(ReplyRecord):
    """All that is muted in a project, the latest first."""

    project: str
    muted: list[MutedItem] = field(metadata=ALWAYS_SHOWN)


def mute(session: Session, reach: Reach, target: Target) -> str:
    """Mute an item in a project, and return the change's id. There is none if it was muted already."""

    def plan(draft: Draft) -> None:
        found = _resolved(draft.view, reach, target)
        if not _marks_on(draft.view, reach, found):
            value = without_empty(project=reach.project, entry=found.entry or None)
            draft.add(Mark(kind=MUTED, name=found.id, value=value))

    done = commit(session.space(), session.change_context("mute"), plan)
    return done.change.id if done.change else ""


def unmute(session: Session, reach: Reach, target: Target) -> str:
    """Let a muted item be told again, and return the change's id."""

    def plan(draft: Draft) -> None:
        marks = _marks_on(draft.view, reach, Target(_id_of(draft.view, target.id), target.entry))
        if not marks:
            raise Refused(f"That isn't muted in {headline(reach.project)}. `erstwhile mute` lists what is.")
        draft.remove(*marks)

    done = commit(session.space(), session.change_context("unmute"), plan)
    return done.change.id if done.change else ""


def muted_in(view: View, reach: Reach) -> MutedList:
    """List what is muted in a project, without what has been erased or taken back since."""
    targets = list(dict.fromkeys(map(Target.of, reversed(marks_in(view, reach.projects)))))
    view.preload(target.id for target in targets)
    view.read_passages(target.id for target in targets)
    items = [MutedItem(target.id, target.entry or None, headline(_text_of(view, target), 200)) for target in targets]
    return MutedList(reach.project, [item for item in items if item.text])


def _marks_on(view: View, reach: Reach, target: Target) -> list[Mark]:
    return [mark for mark in marks_in(view, reach.projects) if Target.of(mark) == target]


def _id_of(view: View, reference: str) -> str:
    cited = parse_citation(reference)
    return cited[0] if cited else view.named(reference).id


def _resolved(view: View, reach: Reach, target: Target) -> Target:
    """Return a target under the id by which it is told, and refuse one that this project is never told."""
    id = _id_of(view, target.id)
    passage = view.passage(id)
    record = merges.root(view, view.record(passage.record if passage else id).id)
    if not reach.admits(record):
        raise Refused(
            f"{view.label(record)} belongs to {headline(record.project)}, so {headline(reach.project)} is never told "
            "it. Mute it in its own project."
        )
    if target.entry and not (passage and entry_text(passage, target.entry)):
        raise Refused(f"{id} is no to-do list with an open entry {target.entry}. `erstwhile show {id}` prints it.")
    return Target(passage.id if passage else record.id, target.entry)


def _text_of(view: View, target: Target) -> str:
    record = view.find(target.id)
    if record:
        return record.title or record.text
    passage = view.passage(target.id)
    if passage is None:
        return ""
    return entry_text(passage, target.entry) if target.entry else passage.text
