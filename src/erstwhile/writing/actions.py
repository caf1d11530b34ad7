"""The register of `revise`'s actions. Each is a small function that says which arguments it takes."""

from collections.abc import Callable
from dataclasses import dataclass

from erstwhile.model.records import Record
from erstwhile.model.writes import Revision
from erstwhile.writing.draft import Draft

Plan = Callable[[Draft, Record, Revision], str | None]


@dataclass(frozen=True, slots=True)
class Action:
    plan: Plan
    takes: frozenset[str]
    statuses: tuple[str, ...]


ACTIONS: dict[str, Action] = {}


def action(takes: str = "", *, on: tuple[str, ...] = ("active",)) -> Callable[[Plan], Plan]:
    """Registers a plan under its name. It may return a note for the reply."""

    def register(plan: Plan) -> Plan:
        ACTIONS[plan.__name__] = Action(plan, frozenset(takes.split()), on)
        return plan

    return register
