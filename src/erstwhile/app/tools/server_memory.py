"""The reference memory server's nine tools. Each reads the graph, and writes by an ordinary `remember` or `revise`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from erstwhile.app.session import Session
from erstwhile.app.tools.writes import answer_remember, answer_revise
from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, Reply, ReplyRecord, headline
from erstwhile.model.requests import server_memory as requests
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.secrets import scrub
from erstwhile.recall.server_memory import Graph, Node, graph_of, is_created
from erstwhile.recall.state import merges
from erstwhile.recall.view import View
from erstwhile.writing.server_memory import Additions


@dataclass(frozen=True, slots=True)
class Added(ReplyRecord):
    """What a call added, under the name that the reference server gives that list."""

    items: dict[str, list[Reply]] = field(metadata=INLINE)
    change: str = ""
    proposal: str = ""
    note: str = ""  # only where something waits for the owner


@dataclass(frozen=True, slots=True)
class Deleted(ReplyRecord):
    """The outcome of a deletion. It is no success while a part waits for the owner."""

    success: bool = field(metadata=ALWAYS_SHOWN)
    message: str
    change: str = ""
    proposal: str = ""


def read_graph(session: Session, request: requests.ReadGraph) -> Graph:
    with session.space().view() as view:
        return graph_of(view)


def search_nodes(session: Session, request: requests.SearchNodes) -> Graph:
    graph = read_graph(session, request)
    return graph.around(name for name, node in graph.nodes.items() if node.mentions(request.query))


def open_nodes(session: Session, request: requests.OpenNodes) -> Graph:
    return read_graph(session, request).around(request.names)


def create_entities(session: Session, request: requests.CreateEntities) -> Added:
    """Create the entities whose names are new, and pass over the others."""
    created: dict[str, Reply] = {}
    with session.for_writing("create_entities", request).view() as view:
        graph = graph_of(view)
        additions = Additions(view, graph, session.project)
        for entity in request.entities:
            node = graph.nodes.get(entity.name)
            if entity.name in created or (node and node.entity and is_created(view, node.entity)):
                continue
            additions.add_entity(entity.name, entity.entity_type)
            additions.add_observations(entity.name, entity.observations)
            observations = list(dict.fromkeys(entity.observations))
            created[entity.name] = {"name": entity.name, "entityType": entity.entity_type, "observations": observations}
    return _add(session, request, additions, {"entities": list(created.values())})


def create_relations(session: Session, request: requests.Relations) -> Added:
    with session.for_writing("create_relations", request).view() as view:
        graph = graph_of(view)
        additions = Additions(view, graph, session.project)
        given = dict.fromkeys(relation.edge for relation in request.relations)
        edges = [edge for edge in given if edge not in graph.edges]
        for edge in edges:
            additions.add_relation(edge)
    return _add(session, request, additions, {"relations": [edge.as_json() for edge in edges]})


def add_observations(session: Session, request: requests.AddObservations) -> Added:
    results = []
    with session.for_writing("add_observations", request).view() as view:
        graph = graph_of(view)
        additions = Additions(view, graph, session.project)
        for item in request.observations:
            if item.entity_name not in graph.nodes:
                raise NotFound(f"Entity with name {scrub(item.entity_name).text[: limits.NAME_CHARS]} not found")
            added = additions.add_observations(item.entity_name, item.contents)
            results.append({"entityName": item.entity_name, "addedObservations": added})
    return _add(session, request, additions, {"results": results})


def delete_entities(session: Session, request: requests.DeleteEntities) -> Deleted:
    """Archive the entities' observations and relations, and retract the entities, which frees their names."""
    names = set(request.entity_names)
    with session.for_writing("delete_entities", request).view() as view:
        graph = graph_of(view)
        nodes = [node for node in graph.nodes.values() if node.name in names]
        entities = [node.entity for node in nodes if node.entity]
        observed = [(node, record) for node in nodes for records in node.observations.values() for record in records]
        revisions = _without_observations(view, [pair for pair in observed if pair[1].kind == "claim"])
        related = [claim for edge, claims in graph.edges.items() if names & {edge.start, edge.end} for claim in claims]
        for entity in entities:  # also what is past, which would bring the entity back when it is next named
            ids = merges.ids(view, entity.id)
            related += view.records(subject=ids, status="active")
            related += view.records(object=ids, status="active")
    revisions |= _revisions("archive", related)
    revisions |= _revisions("retract", entities)
    return _delete(session, request, revisions, "Entities")


def delete_observations(session: Session, request: requests.DeleteObservations) -> Deleted:
    with session.for_writing("delete_observations", request).view() as view:
        nodes = graph_of(view).nodes
        observed = []
        for item in request.deletions:
            node = nodes.get(item.entity_name)
            if node:
                observed += [(node, record) for text in item.observations for record in node.observations.get(text, ())]
        revisions = _without_observations(view, observed)
    return _delete(session, request, revisions, "Observations")


def delete_relations(session: Session, request: requests.Relations) -> Deleted:
    with session.for_writing("delete_relations", request).view() as view:
        edges = graph_of(view).edges
    claims = [claim for relation in request.relations for claim in edges.get(relation.edge, ())]
    return _delete(session, request, _revisions("archive", claims), "Relations")


def _without_observations(view: View, observed: list[tuple[Node, Record]]) -> dict[str, dict[str, Any]]:
    """Return a revision for each claim. One that is about other entities too stays with those."""
    leaving: dict[str, set[str]] = defaultdict(set)
    for node, record in observed:
        if record.kind == "entity":
            raise Refused(
                f'"{headline(record.text)}" describes {view.label(record)} itself, and goes only with that entity. '
                "Nothing was changed. The user can reword it with `erstwhile revise`."
            )
        leaving[record.id].update([node.entity.id] if node.entity else [])
    revisions = _revisions("archive", (record for _, record in observed))
    for id, entities in leaving.items():
        claim = view.record(id)
        ends = merges.mentioned(view, claim)
        staying = {end.id for end in ends if end.kind == "entity" and end.status == "active"} - entities
        triple = {end.id for end in merges.roots(view, [claim.subject, claim.object])}
        if entities and staying and entities.isdisjoint(triple):
            revisions[id] = {"id": id, "action": "amend", "remove": sorted(entities)}
    return revisions


def _revisions(action: str, records: Iterable[Record]) -> dict[str, dict[str, Any]]:
    return {record.id: {"id": record.id, "action": action} for record in records}


def _add(session: Session, request: writes.Write, additions: Additions, items: dict[str, list[Reply]]) -> Added:
    memories = additions.memories
    if not memories:
        return Added(items)
    if len(memories) > limits.BATCH:
        raise Refused(f"One call adds at most {limits.BATCH:,} entities, observations and relations. Split it.")
    remember = validate_request(writes.Remember, {"memories": memories, "space": request.space})
    written = answer_remember(session, remember).written
    return Added(items, written.change, written.proposal, written.note if written.proposal else "")


def _delete(session: Session, request: writes.Write, by_id: dict[str, dict[str, Any]], what: str) -> Deleted:
    revisions = list(by_id.values())
    replies = []
    for start in range(0, len(revisions), limits.BATCH):
        arguments = {"revisions": revisions[start : start + limits.BATCH], "space": request.space}
        replies.append(answer_revise(session, validate_request(writes.Revise, arguments)))
    change = replies[-1].change if replies else ""
    waiting = next((reply for reply in replies if reply.proposal), None)
    if waiting:
        return Deleted(False, f"Not all of that is deleted yet. {waiting.note}", change, waiting.proposal)
    return Deleted(True, f"{what} deleted successfully", change)
