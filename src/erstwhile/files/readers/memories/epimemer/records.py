"""The documents and nodes of an Epimemer export, and the labelled edges among them."""

from collections import defaultdict
from collections.abc import Iterator

from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.files.readers.memories.epimemer.graph import WRONG, Graph, created
from erstwhile.files.readers.memories.epimemer.timelines import date_of, timeline_refs
from erstwhile.files.readers.memories.values import date, moment, needed_first, share
from erstwhile.model import limits
from erstwhile.model.identity import slug
from erstwhile.model.imports import Entry, Keep, LeftOut, Part, Ref, Say, SourceText
from erstwhile.model.records import REAL
from erstwhile.model.replies import headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import sections

_ABOUT = ("extracted_under_topic", "abstracts", "tagged_with_topic")


def bound(instant: JsonObject) -> str:
    """Return a period's start or end. Epimemer's `unknown` end may not have come yet, so here it is open."""
    label = text_at(instant, "label").strip()
    at = date(instant.get("at"))
    if at:
        return at
    return f"label:{label}" if label else ""


def documents(graph: Graph) -> Iterator[Keep]:
    """Yield a source for each document, with its segments as the parts."""
    segments: dict[str, list[JsonObject]] = defaultdict(list)
    for segment in sorted(graph.segments.values(), key=_start):
        segments[text_at(segment, "source_id")].append(segment)
    for id, document in graph.documents.items():
        published = object_at(document, "published_at")
        at = moment(published.get("at"))
        parts = [Part(text_at(segment, "text"), _locator(segment), at=at) for segment in segments[id]]
        parts = [part for part in parts if part.text.strip()]
        fields = {name: value for name, value in object_at(document, "metadata").items() if name != "segmentation"}
        fields |= without_empty(source_type=text_at(document, "source_type"), published=text_at(published, "label"))
        source = SourceText(
            origin="",
            type="document",
            title=text_at(document, "source"),
            parts=parts or sections(text_at(document, "content")),
            at=created(document) if at is None else at,
            publisher=next(map(graph.text, graph.targets(id, "published_by")), ""),
            fields=fields,
        )
        yield Keep(id, source, world=graph.common_world(graph.sources(id, "sourced_from")))


def descriptions(graph: Graph) -> Iterator[Say]:
    """Yield entities that say what the worlds and the labels of edges mean."""
    for id, row in graph.metacontexts.items():
        base = next(iter(graph.edges("based_on", id)), {})
        diverges = bound(object_at(object_at(base, "metadata"), "diverges"))
        fields = without_empty(based_on=graph.world(base["dst_id"]) if base else "", diverges=diverges)
        text = text_at(row, "description")
        if text or fields:
            memory = {"kind": "entity", "type": "world", "title": text_at(row, "content") or id, "text": text}
            yield Say(f"metacontext {id}", memory | {"fields": fields, "world": graph.world(id)}, created(row))
    for row in graph.sections["relation_labels"]:
        name = slug(text_at(row, "name"))
        text = text_at(row, "description")
        if name and text:
            memory = {"kind": "entity", "type": "relation", "title": name, "text": text}
            yield Say(f"label {name}", memory, created(row), graph.judge(row))


def premises(graph: Graph, id: str) -> list[str]:
    """Return the nodes that an inference was drawn from."""
    if graph.nodes[id]["type"] != "inference":
        return []
    found = [*graph.sources(id, "supports", "evidence_superseded"), *graph.targets(id, "derived_from")]
    return [other for other in found if other in graph.nodes and graph.first(other) != graph.first(id)]


def nodes(graph: Graph) -> Iterator[Say]:
    """Yield each assertion of each topic, fact and inference, in each of its worlds."""
    ids = [id for id in graph.nodes if graph.first(id) == id and not graph.is_only_a_publisher(id)]
    ids.sort(key=lambda id: graph.nodes[id]["type"] != "topic")
    needs = {id: [graph.first(premise) for premise in premises(graph, graph.latest(id))] for id in ids}
    for id in needed_first(needs):
        node = graph.nodes[id]
        latest = graph.latest(id)
        for world in graph.worlds(latest):
            key = graph.key(id, world)
            memory = _memory(graph, id, world)
            for number, (name, assertion, row) in enumerate(_assertions(graph, latest)):
                # An event is known by its date, so every assertion of it gives the same one.
                period = {name: memory[name] for name in ("valid_from", "valid_until") if "valid_from" in memory}
                said = memory | assertion | period
                if number:
                    yield Say(f"{key} from {name}", said, created(row), graph.judge(row) or graph.judge(node))
                else:
                    yield Say(key, said, created(node), graph.judge(node))


def relations(graph: Graph) -> Iterator[Entry]:
    """Yield a claim for each labelled edge and each edge of the topic tree."""
    for edge in (*graph.edges("subtopic_of"), *graph.edges("related")):
        ends = edge["src_id"], edge["dst_id"]
        relation = "subtopic_of" if edge["type"] == "subtopic_of" else slug(edge["label"]) or "related_to"
        phrase = "is a subtopic of" if relation == "subtopic_of" else relation.replace("_", " ")
        worlds = sorted({world for id in ends if id in graph.nodes for world in graph.worlds(id)}) or [REAL]
        found = {world: (_end(graph, ends[0], world), _end(graph, ends[1], world)) for world in worlds}
        if not any(map(all, found.values())):
            yield LeftOut("edges between worlds, or with an end that is no standing node or document")
        for world, (first, last) in found.items():
            if first and last:
                memory = {"text": f"{first[1]} {phrase} {last[1]}.", "relation": relation, "world": world}
                memory_ends = {"subject": first[0], "object": last[0], "fields": object_at(edge, "metadata")}
                key = f"{first[0].key} {relation} {last[0].key}"
                yield Say(key, memory | memory_ends, created(edge), graph.judge(edge))


def _start(segment: JsonObject) -> int:
    start = str(segment.get("span_start"))
    return int(start) if start.isdecimal() and len(start) < 20 else 0


def _locator(segment: JsonObject) -> str:
    return f"from character {_start(segment)}" if segment else ""


def _memory(graph: Graph, id: str, world: str) -> JsonObject:
    latest = graph.latest(id)
    node = graph.nodes[latest]
    value = object_at(node, "value")
    metadata = object_at(node, "metadata")
    fields = without_empty(confidence_basis=text_at(metadata, "confidence_basis"))
    shared = {
        "world": world,
        "confidence": share(value.get("confidence")),
        "importance": share(value.get("importance")),
    }
    if node["type"] == "topic":
        title = headline(scrub(graph.text(id)).text, 200)
        text = text_at(node, "description")
        if not text and title != graph.text(id):
            text = graph.text(id)
        names = [text_at(old, "name") for old in objects_at(metadata, "previous_names")]
        return shared | {"kind": "entity", "type": "topic", "title": title, "text": text, "aliases": names}
    tags = [graph.text(tag) for tag in graph.targets(latest, "tagged_with_topic")]
    clocks = [text_at(span, "timeline_id") for edge in graph.edges("sourced_from", latest) for span in _spans(edge)]
    about = [*graph.refs(graph.targets(latest, *_ABOUT), world), *timeline_refs(graph, clocks, world)]
    memory = shared | {
        "text": graph.text(id),
        "type": "inference" if node["type"] == "inference" else "fact",
        "fields": fields,
        "tags": [tag for tag in tags if 0 < len(tag) <= limits.NAME_CHARS][: limits.LIST],
        "about": about[: limits.LIST],
        "premises": graph.refs(premises(graph, latest), world)[: limits.LIST],
    }
    if node.get("claim_kind") != "event":
        return memory
    when = date_of(graph, latest) or next((assertion for _, assertion, _ in _assertions(graph, latest)), {})
    period = {name: when.get(name, "") for name in ("valid_from", "valid_until")}
    return memory | period | {"type": "event", "fields": fields | when.get("fields", {})}


def _spans(edge: JsonObject) -> list[JsonObject]:
    return objects_at(edge, "validity") or [{}]


def _assertions(graph: Graph, id: str) -> Iterator[tuple[str, JsonObject, JsonObject]]:
    """Yield a name, what is said and the edge, for each source and period. A node's `source_id` is a segment."""
    ids = [*graph.sources(id, "contains", "implies", "about"), text_at(graph.nodes[id], "source_id")]
    segments = {
        text_at(graph.segments[segment], "source_id"): graph.segments[segment]
        for segment in ids
        if segment in graph.segments
    }
    # A merged node has lost its source edges to the survivor.
    for edge in graph.edges("sourced_from", id) or [{"dst_id": document} for document in segments or [""]]:
        document = edge["dst_id"]
        evidence = [{"passage": Ref(document, locator=_locator(segments.get(document, {})))}] if document else []
        for number, span in enumerate(_spans(edge)):
            period = {"valid_from": bound(object_at(span, "start")), "valid_until": bound(object_at(span, "end"))}
            yield f"{document} {number}", {"evidence": evidence, **period}, edge


def _end(graph: Graph, id: str, world: str) -> tuple[Ref, str] | None:
    """Return the record at an edge's end, and the words for it."""
    id = text_at(graph.segments.get(id, {}), "source_id") or graph.latest(id)
    if id in graph.documents:
        return Ref(id), text_at(graph.documents[id], "source") or "A document"
    refs = graph.refs([id], world)
    if not refs or graph.status(id) in WRONG:
        return None
    words = headline(scrub(graph.text(id)).text, 200)
    return refs[0], words if graph.nodes[id]["type"] == "topic" else f'"{words}"'
