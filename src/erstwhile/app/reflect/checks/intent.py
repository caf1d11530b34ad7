"""Checks for gaps in declared intent.

Each starts from a type of the `intent` vocabulary, so other memories have no such findings.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from erstwhile.app.reflect.findings import Finding, Scope, check
from erstwhile.model.identity import digest, field_facet
from erstwhile.model.records import Record
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, ReplyRecord, headline
from erstwhile.recall.explore.frames import frame
from erstwhile.recall.explore.graph import Direction, Graph
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection

_MOST_RECORDS = 2_000
_WORK = 1_000  # around one record
_MOST_NAMED = 5
_TIES_TO_A_NEED = ("contains", "part_of", "scoped_to", "owns", "generated_by", "purpose")


@dataclass(frozen=True, slots=True)
class Mention(ReplyRecord):
    """A record that a finding's details name."""

    id: str
    title: str = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True)
class Overload(ReplyRecord):
    """The details of `overloaded_agents`."""

    load: float
    capacity: float = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True)
class Drift(ReplyRecord):
    """The details of `ego_drift_check`: those whom a role serves amiss."""

    serves_itself: list[Mention]
    without_need: list[Mention]


@dataclass(frozen=True, slots=True)
class BoundAgent(ReplyRecord):
    """The details of `constraint_role_analysis`."""

    agent: Mention
    roles: list[Mention]


@dataclass(frozen=True, slots=True)
class StockLevel(ReplyRecord):
    """The details of `depleting_stocks`."""

    levels: dict[str, object] = field(metadata=INLINE)  # the stock's fields `level` and `max`
    held_by: list[Mention]


@dataclass(frozen=True, slots=True)
class EmptyLayers(ReplyRecord):
    """The details of `incomplete_frames`."""

    empty: list[str]


def graph_around(view: View, record: Record) -> Graph:
    """Return the graph of a record's world, with enough work to look around one record.

    Once it is `exhausted`, what it didn't find may still be there, so no check reports an absence.
    """
    return Graph(view, worlds=[record.world], work=_WORK)


def beside(graph: Graph, record: Record, relations: Sequence[str], direction: Direction = "both") -> Iterator[Record]:
    """Yield the records that these relations join to a record."""
    return (edge.other(record.id) for edge in graph.edges(record.id, relations, direction))


def mention(record: Record) -> Mention:
    return Mention(record.id, headline(record.title or record.text, 80))


def _first_mentions(records: Iterable[Record]) -> list[Mention]:
    return [mention(record) for record in islice(records, _MOST_NAMED)]


def in_state(scope: Scope, type: str, name: str, *values: str) -> Iterator[Record]:
    """Yield the records of a type whose field `name` has one of these values.

    They are found by the field's index, so however many have left that state, they hide none that are in it.
    """
    for value in values:
        selection = Selection(types=[type], ids=[*scope.among], facets=[field_facet(name, value)])
        yield from scope.view.ledger.selected(scope.view.position, selection, limit=_MOST_RECORDS)


def _entities(scope: Scope, *types: str) -> Iterator[tuple[Record, Graph]]:
    for entity in scope.records(types=types, kinds=["entity"], most=_MOST_RECORDS):
        yield entity, graph_around(scope.view, entity)


def _roles(graph: Graph, agent: Record) -> list[Record]:
    return list({role.id: role for role in beside(graph, agent, ["fills"], "out")}.values())


@check()
def unattached_needs(scope: Scope) -> Iterator[Finding]:
    """Find open needs that nothing contains, and that are scoped to nothing."""
    for need in in_state(scope, "need", "lifecycle_state", "open", "under_review"):
        graph = graph_around(scope.view, need)
        containers = beside(graph, need, ["contains"], "in")
        scopes = beside(graph, need, ["scoped_to", "part_of"], "out")
        if not any(containers) and not any(scopes) and not graph.exhausted:
            yield Finding([need], "Nothing is responsible for this need. Remember which role `contains` it.", 0.5)


@per_view
def _covered(view: View) -> list[Scope]:
    """Return the scopes in which `missing_purpose` has looked, whose findings the narrower check would repeat."""
    return []


@check()
def missing_purpose(scope: Scope) -> Iterator[Finding]:
    """Find roles, and agents that are a root or fill roles, that serve nobody."""
    _covered(scope.view).append(scope)
    for entity, _ in _purposeless(scope):
        yield Finding([entity], "It serves nobody. Remember its `purpose`, with whom it serves as the object.", 0.55)


@check()
def entities_without_purpose(scope: Scope) -> Iterator[Finding]:
    """Find those of `missing_purpose` that nothing serves either, when asked for without that check."""
    if any(covered is scope for covered in _covered(scope.view)):
        return
    for entity, graph in _purposeless(scope):
        if not any(beside(graph, entity, ["purpose"], "in")) and not graph.exhausted:
            yield Finding([entity], "It serves nobody, and nothing serves it. Remember its `purpose`.", 0.55)


def _purposeless(scope: Scope) -> Iterator[tuple[Record, Graph]]:
    """Yield what serves nobody. An agent that is only served, or only observes, has no frame of its own to mend."""
    for entity, graph in _entities(scope, "role", "agent"):
        roles = _roles(graph, entity)
        serves = any(any(beside(graph, holder, ["purpose"], "out")) for holder in (entity, *roles))
        has_frame = entity.type == "role" or roles or entity.fields.get("is_root")
        if has_frame and not serves and not graph.exhausted:
            yield entity, graph


@check()
def overloaded_agents(scope: Scope) -> Iterator[Finding]:
    """Find agents whose commitments, with those of their roles, cost more than their capacity."""
    for agent, graph in _entities(scope, "agent"):
        capacity = agent.fields.get("capacity")
        if not isinstance(capacity, int | float):
            continue
        load = _load(graph, agent)
        if load > capacity:
            summary = "Its commitments cost more than its capacity. End one, hand it over, or amend the capacity."
            yield Finding([agent], summary, 0.7, Overload(load, capacity), state=str(load))


def _load(graph: Graph, agent: Record) -> float:
    """Sum the costs of an agent's outgoing edges. What it costs others to serve the agent is their load."""
    edges = (edge for holder in (agent, *_roles(graph, agent)) for edge in graph.edges(holder.id, direction="out"))
    costs = (edge.claim.fields.get("cost") for edge in edges if edge.claim)
    return round(sum(cost for cost in costs if isinstance(cost, int | float)), 9)


@check()
def phantom_sessions(scope: Scope) -> Iterator[Finding]:
    """Find completed sessions in which nothing was produced."""
    for session in in_state(scope, "session", "status", "completed"):
        graph = graph_around(scope.view, session)
        if not any(beside(graph, session, ["produced_in"], "in")) and not graph.exhausted:
            yield Finding([session], "This session left nothing behind. Remember what was `produced_in` it.", 0.3)


@check()
def ego_drift_check(scope: Scope) -> Iterator[Finding]:
    """Find roles that serve whoever fills them, or serve someone with no known need."""
    for role, graph in _entities(scope, "role"):
        holders = {role.id, *(agent.id for agent in beside(graph, role, ["fills"], "in"))}
        served = list({record.id: record for record in beside(graph, role, ["purpose"], "out")}.values())
        inward = [record for record in served if record.id in holders]
        needless = []
        if not _has_need(graph, role):
            outward = [record for record in served if record.id not in holders]
            needless = [record for record in outward if not _has_need(graph, record) and not graph.exhausted]
        if inward or needless:
            yield _drift(role, inward, needless)


def _drift(role: Record, inward: list[Record], needless: list[Record]) -> Finding:
    sentences = []
    if inward:
        sentences.append("This role serves whoever fills it. Point its `purpose` at someone else.")
    if needless:
        sentences.append("No need is known behind its purpose. Remember one that the role `contains`.")
    faults = [f"serves_itself{record.id}" for record in inward]
    faults += [f"without_need{record.id}" for record in needless]
    return Finding(
        [role],
        " ".join(sentences),
        weight=0.6 if inward else 0.35,
        details=Drift(_first_mentions(inward), _first_mentions(needless)),
        state=digest(*sorted(faults)),
    )


def _has_need(graph: Graph, record: Record) -> bool:
    holders = [record, *_roles(graph, record)]
    near = (other for holder in holders for other in beside(graph, holder, _TIES_TO_A_NEED))
    return record.type == "need" or any(other.type == "need" for other in near)


@check(waits=False)
def constraint_role_analysis(scope: Scope) -> Iterator[Finding]:
    """Find constraints on an agent with several roles, which may belong to only one of the roles."""
    found = []
    for constraint, graph in _entities(scope, "constraint"):
        bound = beside(graph, constraint, ["governs", "governed_by", "owns"])
        with_roles = [(agent, _roles(graph, agent)) for agent in bound]
        agent, roles = max(with_roles, key=lambda pair: len(pair[1]), default=(None, []))
        if agent and len(roles) > 1:
            found.append((constraint, agent, roles))
    for constraint, agent, roles in sorted(found, key=lambda item: -len(item[2])):
        summary = "This constraint binds an agent in all its roles. If it is meant for one, say which it `governs`."
        details = BoundAgent(mention(agent), _first_mentions(roles))
        yield Finding([constraint], summary, 0.25, details, state=digest(*sorted(role.id for role in roles)))


@check()
def depleting_stocks(scope: Scope) -> Iterator[Finding]:
    """Find stocks whose trend is depleting."""
    for stock in in_state(scope, "stock", "trend", "depleting"):
        holders = beside(graph_around(scope.view, stock), stock, ["has_stock"], "in")
        levels: dict[str, object] = {name: stock.fields[name] for name in ("level", "max") if name in stock.fields}
        summary = "This stock is running down. Record a signal about why, or amend its trend."
        yield Finding([stock], summary, 0.6, StockLevel(levels, _first_mentions(holders)))


@check(waits=False)
def incomplete_frames(scope: Scope) -> Iterator[Finding]:
    """Find frames that were begun and have empty layers: a root agent's, or that of a role which no root fills."""
    for entity, graph in _entities(scope, "role", "agent"):
        # A root's frame takes in those of its roles, so it speaks for them.
        if entity.type == "role":
            is_framed = not any(agent.fields.get("is_root") for agent in beside(graph, entity, ["fills"], "in"))
        else:
            is_framed = bool(entity.fields.get("is_root"))
        if not is_framed:
            continue
        declared = frame(graph, entity)
        if declared.empty and any(declared.layers.values()) and not graph.exhausted:
            summary = "Some layers of this frame are empty. Ask about them, and remember the answers."
            yield Finding([entity], summary, 0.3, EmptyLayers(declared.empty), state=digest(*declared.empty))
