"""What briefs and hooks may give to a project. Search sees the whole space; what is pushed stays where it was said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from erstwhile.model.records import GLOBAL, PERSONAL, Record
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.ledger import Share


@dataclass(frozen=True, slots=True)
class Reach:
    """A project, and those around its folder, such as a submodule's parent. The nearest comes first."""

    project: str
    enclosing: tuple[str, ...] = ()

    @classmethod
    def of(cls, view: View, project: str, enclosing: Sequence[str] = ()) -> Self:
        """Return a project's reach, with each project under its present name."""
        return cls(project_name(view, project), tuple(project_name(view, name) for name in enclosing))

    @property
    def projects(self) -> tuple[str, ...]:
        return self.project, *self.enclosing

    @property
    def shares(self) -> list[Share]:
        """Return what is in reach: the project's records, wider projects' without conversations, and preferences."""
        wider = [Share(name, except_type="conversation") for name in (*self.enclosing, GLOBAL)]
        return [Share(self.project), *wider, Share(PERSONAL, only_type="preference")]

    def admits(self, record: Record) -> bool:
        return any(share.holds(record) for share in self.shares)


def are_seen_together(first: Record, second: Record) -> bool:
    """Tell whether either is given in the other's project, where it could be taken for an update of the other."""
    return Reach(first.project).admits(second) or Reach(second.project).admits(first)
