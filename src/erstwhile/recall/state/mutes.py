"""What the owner has muted in a project: its briefs and hooks leave that out, and search still finds it."""

from collections.abc import Sequence
from dataclasses import dataclass

from erstwhile.model.records import Mark, Passage
from erstwhile.model.steps import open_entries
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View, per_view

MUTED = "muted"


@dataclass(frozen=True, slots=True)
class Target:
    """A record or a passage, or with `entry` one open entry of a to-do list, counted from 1."""

    id: str
    entry: int = 0

    @classmethod
    def of(cls, mark: Mark) -> "Target":
        entry = mark.value.get("entry")
        return cls(mark.name, entry if isinstance(entry, int) else 0)


def marks_in(view: View, projects: Sequence[str]) -> list[Mark]:
    """Return the mutes of these projects, in the order written. They follow a project that is renamed."""
    return [mark for mark in view.marks(MUTED) if project_name(view, mark.value["project"]) in projects]


@per_view
def muted_ids(view: View, projects: tuple[str, ...]) -> set[str]:
    """Return the ids of the records and passages that are muted whole."""
    targets = map(Target.of, marks_in(view, projects))
    return {target.id for target in targets if not target.entry}


@per_view
def muted_entries(view: View, projects: tuple[str, ...]) -> set[str]:
    """Return the texts of the muted to-dos, which stay muted in whichever session's list they come again."""
    targets = [target for target in map(Target.of, marks_in(view, projects)) if target.entry]
    lists = {passage.id: passage for passage in view.read_passages(target.id for target in targets)}
    return {entry_text(lists[target.id], target.entry) for target in targets if target.id in lists}


def entry_text(checklist: Passage, entry: int) -> str:
    """Return a to-do list's open entry by its number, or nothing if it has none of that number."""
    entries = open_entries(checklist.text) if checklist.step == "todo" else []
    return entries[entry - 1] if 0 < entry <= len(entries) else ""
