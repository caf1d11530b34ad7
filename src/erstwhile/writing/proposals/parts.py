"""The parts of a proposal, each of which the owner can decide by itself.

A proposal is stored whole. The first decision on one of its parts splits it into proposals that have the parts' ids.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from erstwhile.model.identity import name_key
from erstwhile.model.records import Proposal, Step, parse_citation, part_id
from erstwhile.writing import plans
from erstwhile.writing.records import EARLIER_ITEM

# The arguments in which an item can name a record.
_NAMING = ("id", "others", "subject", "object", "about", "premises", "replaces", "remove", "fields")
# What these do depends on all that comes before them.
_SWEEPING = ("undo", "rename_project")


@dataclass(frozen=True, slots=True)
class Part:
    """One item of a proposal, or several of which one rests on another."""

    id: str
    steps: list[Step]


@dataclass(frozen=True, slots=True)
class _Item:
    """One memory, revision, verdict or approval, with its place among all of its proposal's."""

    place: int
    tool: str
    given: Any

    @property
    def arguments(self) -> dict[str, Any]:
        return self.given if isinstance(self.given, dict) else {"id": self.given}


def parts_of(proposal: Proposal) -> list[Part]:
    """Return a proposal's parts, or none if it is one decision. They follow from the request alone, so ids last."""
    groups = _grouped(_items(proposal))
    if len(groups) < 2:
        return []
    return [Part(part_id(proposal.id, group[0].place + 1), _steps(group)) for group in groups]


def _items(proposal: Proposal) -> list[_Item]:
    """Return a proposal's items, or none where its steps make sense only together, as a verdict and its change do."""
    tools = [step["tool"] for step in proposal.steps]
    is_list = tools in (["remember"], ["resolve"]) or set(tools) <= {"revise", "approve"}
    if not is_list or proposal.channel == "vault":  # the vault keeps a removal's files away until all of it is decided
        return []
    given = [(step["tool"], item) for step in proposal.steps for item in step["arguments"][plans.ITEMS[step["tool"]]]]
    items = [_Item(place, tool, item) for place, (tool, item) in enumerate(given)]
    if any(item.arguments.get("action") in _SWEEPING for item in items):
        return []
    return items


def _grouped(items: list[_Item]) -> list[list[_Item]]:
    """Return the items in groups, each with all that rest on one of it or that one of it rests on."""
    leaders = list(range(len(items)))  # an earlier item of the same group, or else the item itself

    def first_of(place: int) -> int:
        while leaders[place] != place:
            place = leaders[place]
        return place

    for one, other in _dependencies(items):
        first, second = sorted((first_of(one), first_of(other)))
        leaders[second] = first
    groups: dict[int, list[_Item]] = {}
    for item in items:
        groups.setdefault(first_of(item.place), []).append(item)
    return list(groups.values())


def _dependencies(items: list[_Item]) -> Iterator[tuple[int, int]]:
    """Yield the places of each two items of which the later needs the earlier, or revises the same record."""
    names: dict[str, int] = {}  # that mean nothing, or something else, without the item at this place
    titles: dict[str, int] = {}
    for item in items:
        for argument, reference in _references(item):
            name = _comparable(reference)
            if item.tool != "remember":
                yield names.setdefault(name, item.place), item.place
            elif name in names:
                yield names[name], item.place
            elif name in titles and argument in ("premises", "replaces"):  # elsewhere, a new name makes its entity
                yield titles[name], item.place
        if item.tool == "remember":
            title = _comparable(item.arguments.get("title") or item.arguments.get("text", ""))
            titles.setdefault(title, item.place)
            brought = [f"memories[{item.place}]", *item.arguments.get("aliases", ())]
            if item.arguments.get("kind") in ("note", "source"):
                brought.append(title)
            for name in brought:
                names.setdefault(_comparable(name), item.place)


def _references(item: _Item) -> Iterator[tuple[str, str]]:
    """Yield each id or name that an item gives, with its argument."""
    for argument in _NAMING:
        if argument == "fields" and item.tool != "remember":
            continue
        for reference in _texts(item.arguments.get(argument)):
            if reference:
                yield argument, reference


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _comparable(reference: str) -> str:
    cited = parse_citation(reference)
    return cited[0] if cited else name_key(reference)


def _steps(group: list[_Item]) -> list[Step]:
    """Return the steps that ask for these items alone."""
    places = {f"memories[{item.place}]": f"memories[{number}]" for number, item in enumerate(group)}
    steps = []
    for tool, items in groupby(group, key=lambda item: item.tool):
        given = [_renumbered(item.given, places) if tool == "remember" else item.given for item in items]
        steps.append(Step(tool, {plans.ITEMS[tool]: given}))
    return steps


def _renumbered(memory: dict[str, Any], places: dict[str, str]) -> dict[str, Any]:
    """Return a memory that names the earlier ones by their new places."""

    def moved(value: Any) -> Any:
        if isinstance(value, list):
            return [moved(inner) for inner in value]
        if isinstance(value, dict):
            return {name: moved(inner) for name, inner in value.items()}
        if isinstance(value, str) and EARLIER_ITEM.fullmatch(value):
            return places.get(value, value)
        return value

    return {name: moved(value) if name in _NAMING else value for name, value in memory.items()}
