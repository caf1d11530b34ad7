"""What became of the nodes of an Epimemer export after they were said, as revisions."""

from collections.abc import Iterator

from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.files.readers.memories.epimemer.graph import WRONG, Graph, created
from erstwhile.files.readers.memories.epimemer.records import premises
from erstwhile.files.readers.memories.values import date, moment
from erstwhile.model.identity import name_key, text_key
from erstwhile.model.imports import Alter, Ref

_KEPT = ("active", "historical")

# Of nodes that are one record here, the status that comes first prevails.
_PREVAILING = (*_KEPT, "archived", "merged", *WRONG)


def pairs(graph: Graph) -> Iterator[Alter]:
    """Yield the contradictions and variants among the nodes that are kept."""
    for edge in (*graph.edges("contradiction"), *graph.edges("variant_of")):
        source = edge["src_id"]
        target = edge["dst_id"]
        if not all(id in graph.nodes and graph.status(id) in _KEPT for id in (source, target)):
            continue
        places = [(here, there) for here in graph.worlds(source) for there in graph.worlds(target)]
        shared = [(here, there) for here, there in places if here == there]
        apart = [(here, there) for here, there in places if here != there]
        # Claims of different worlds can't dispute each other, and those of one world aren't variants.
        chosen = shared if shared and edge["type"] == "contradiction" else apart
        for here, there in chosen:
            action = "contradict" if here == there else "variant"
            others = [Ref(graph.key(target, there))]
            yield _alter(action, Ref(graph.key(source, here)), others, created(edge), graph.judge(edge))
    for id, node in graph.nodes.items():
        first, *copies = (Ref(graph.key(id, world)) for world in graph.worlds(id))
        if copies and node["type"] != "topic" and graph.status(id) in _KEPT:
            yield _alter("variant", first, copies, created(node), graph.judge(node))


def retirements(graph: Graph) -> Iterator[Alter]:
    """Yield what became of retired nodes, in order, since a successor may have been retired in its turn."""
    ranks = {status: rank for rank, status in enumerate(_PREVAILING)}
    prevailing: dict[tuple[str, ...], str] = {}
    for id in sorted(graph.nodes, key=lambda id: (ranks.get(graph.status(id), 0), -(created(graph.nodes[id]) or 0))):
        for world in graph.worlds(id):
            prevailing.setdefault(_identity(graph, id, world), id)
    retired = [id for id in graph.nodes if graph.status(id) != "active" and not graph.is_only_a_publisher(id)]
    for id in sorted(retired, key=lambda id: moment(graph.nodes[id].get("superseded_at")) or 0):
        for world in graph.worlds(graph.latest(id)):
            if graph.latest(id) != id or prevailing.get(_identity(graph, id, world)) == id:
                yield _retired(graph, id, world)


def retentions(graph: Graph) -> Iterator[Alter]:
    """Confirm the inferences that were found to hold after a premise changed, which only the journal records."""
    kept: dict[str, JsonObject] = {}
    for row in sorted(graph.sections["decisions"], key=lambda row: moment(row.get("decided_at")) or 0):
        subjects = row.get("subject_ids")
        if not isinstance(subjects, list):
            continue
        for id in map(str, subjects):
            if row.get("kind") == "retention":
                kept[id] = row
            elif row.get("kind") == "reopened":
                kept.pop(id, None)
    for id, node in graph.nodes.items():
        changed = graph.sources(id, "evidence_superseded")
        row = kept.get(id, {})
        # Without that flag, it was drawn after its premises had changed.
        is_late = any(
            graph.first(premise) != premise or graph.status(premise) == "historical" for premise in premises(graph, id)
        )
        holds = all(premise in str(row.get("covers")) for premise in changed) if changed else is_late
        if holds and graph.status(id) == "active":
            at = moment(row.get("decided_at")) or created(node)
            for world in graph.worlds(id):
                yield _alter("confirm", Ref(graph.key(id, world)), [], at, graph.judge(row or node))


def _alter(action: str, ref: Ref, others: list[Ref], at: int | None, by: str, **more: str) -> Alter:
    key = " ".join([action, ref.key, *(other.key for other in others), *more.values()])
    return Alter(key, {"id": ref, "action": action, "others": others, **more}, at, by)


def _identity(graph: Graph, id: str, world: str) -> tuple[str, ...]:
    """Return what makes nodes one record here. Epimemer keeps repeats apart, where Erstwhile adds assertions."""
    node = graph.nodes[id]
    text = graph.text(id)
    if node["type"] == "topic":
        return world, "topic", name_key(text)
    is_dated_event = node.get("claim_kind") == "event" and bool(graph.edges("timelink", id))
    return world, "claim", text_key(text), id if is_dated_event else ""


def _retired(graph: Graph, id: str, world: str) -> Alter:
    node = graph.nodes[id]
    status = graph.status(id)
    ref = Ref(graph.key(id, world))
    episode: JsonObject = next(reversed(objects_at(node, "lifecycle")), {})
    when = moment(node.get("superseded_at")), graph.judge(episode, "retired_by")
    later = graph.targets(id, "superseded_by", "merged_into", "temporally_followed_by")
    named = [text_at(episode, "counterpart")] if episode.get("counterpart") else later[-1:]
    if graph.latest(id) != id:
        return _alter("correct", ref, [], *when, text=graph.text(graph.targets(id, "superseded_by")[0]))
    successors = graph.refs(named, world)
    is_topic = node["type"] == "topic"
    if successors and (status == "merged" or (is_topic and status in WRONG)):
        return _alter("merge", successors[0], [ref], *when)
    if status == "historical" and not is_topic:
        return _alter("end", ref, successors, *when, valid_until=_stated_end(graph, id))
    return _alter("retract" if status in WRONG else "archive", ref, [], *when)


def _stated_end(graph: Graph, id: str) -> str:
    spans = [span for edge in graph.edges("sourced_from", id) for span in objects_at(edge, "validity")]
    return max(filter(None, (date(object_at(span, "end").get("at")) for span in spans)), default="")
