"""Documents, nodes and the labelled edges among them.

What became of nodes after they were said.

Timelines, their points, and the order and recurrences on them.
"""

from collections import defaultdict
from collections.abc import Iterator

from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.files.readers.memories.epimemer.graph import WRONG, Graph, created
from erstwhile.files.readers.memories.values import date, moment, needed_first, share
from erstwhile.model import limits
from erstwhile.model.identity import name_key, slug, text_key
from erstwhile.model.imports import Alter, Entry, Keep, LeftOut, Part, Ref, Say, SourceText
from erstwhile.model.records import REAL
from erstwhile.model.replies import headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.model.text.passages import sections
from erstwhile.model.time.dates import parse_moment

_EXTRACTED = "Extracted"  # where Epimemer puts the dates that it finds in text
_RECURRENCE = ("rule", "duration", "bounds", "bound_changes", "exceptions")


def _name(graph: Graph, id: str) -> str:
    """Empty for the real timeline."""
    name = text_at(graph.timelines[id], "name") or id
    return "" if name == _EXTRACTED else name


def refs(graph: Graph, ids: list[str], world: str) -> list[Ref]:
    return [Ref(id) for id in dict.fromkeys(ids) if graph.timeline_worlds.get(id) == world and _name(graph, id)]


def entities(graph: Graph) -> Iterator[Say]:
    for id, row in graph.timelines.items():
        if name := _name(graph, id):
            memory = {"kind": "entity", "type": "timeline", "title": name, "text": text_at(row, "description")}
            fields = without_empty(now=date(row.get("reference_time")))
            yield Say(id, memory | {"fields": fields, "world": graph.timeline_worlds[id]}, created(row))


def _period(point: JsonObject) -> JsonObject:
    """A point that spans just one year, month or day is that date, at that precision."""
    start, end = date(point.get("start")), date(point.get("end"))
    if start and end:
        for unit in (parse_moment(text) for length in (4, 7, 10) if (text := date(start[:length]))):
            if (unit.earliest, unit.latest + 1) == (moment(start), moment(end)):
                return {"valid_from": unit.text}
    return without_empty(valid_from=start, valid_until=end != start and end) if start else {}


def _point_id(graph: Graph, link: JsonObject) -> str:
    id = text_at(object_at(link, "metadata"), "timepoint_id")
    return text_at(graph.points.get(id, {}), "merged_into") or id


def date_of(graph: Graph, id: str) -> JsonObject:
    """The first dated point that an event is linked to."""
    for link in graph.edges("timelink", id):
        if link["dst_id"] in graph.timelines and (period := _period(graph.points.get(_point_id(graph, link), {}))):
            return period | {"fields": without_empty(timeline=_name(graph, link["dst_id"]))}
    return {}


def contents(graph: Graph) -> Iterator[Entry]:
    linked: dict[str, list[str]] = defaultdict(list)
    for link in graph.edges("timelink"):
        if link["src_id"] in graph.nodes and graph.status(link["src_id"]) in ("active", "historical"):
            place = text_at(object_at(link, "metadata"), "recurrence_id") or _point_id(graph, link)
            linked[place].append(link["src_id"])
    for id, row in graph.timelines.items():
        events: dict[str, tuple[Ref, str]] = {}
        for point in objects_at(row, "timepoints"):
            if not point.get("merged_into"):
                yield from _point(graph, id, point, linked[text_at(point, "id")], events)
        yield from _order(graph, id, events)
        for rule in objects_at(row, "recurrences"):
            yield _recurrence(graph, id, rule, linked[text_at(rule, "id")])


def _point(
    graph: Graph, timeline: str, point: JsonObject, nodes: list[str], events: dict[str, tuple[Ref, str]]
) -> Iterator[Entry]:
    """An event for the point's label, or else for each node on it. `events` gains the one that stands for it."""
    id, label, name = text_at(point, "id"), text_at(point, "label").strip(), _name(graph, timeline)
    when = _period(point) or without_empty(valid_from=label and f"label:{label}")
    event = when | {"type": "event", "fields": without_empty(timeline=name)}
    at = created(graph.timelines[timeline])
    if label and (name or not nodes):
        world = graph.timeline_worlds[timeline]
        events[id] = Ref(id), label
        yield Say(id, event | {"text": label, "world": world, "about": graph.refs(nodes, world)[: limits.LIST]}, at)
    elif not (when and nodes):
        yield LeftOut("timepoints that say nothing")
    else:
        for node in nodes:
            is_dated = (
                graph.nodes[node].get("claim_kind") == "event" and date_of(graph, node) | {"type": "event"} == event
            )
            for world in graph.worlds(node):
                key = graph.key(node, world) if is_dated else f"{id} {graph.key(node, world)}"
                events.setdefault(id, (Ref(key), graph.text(node)))
                if not is_dated:
                    about = [] if graph.nodes[node].get("claim_kind") == "event" else graph.refs([node], world)
                    told = {"text": graph.text(node), "world": world, "about": about}
                    yield Say(key, event | told, at)


def _order(graph: Graph, timeline: str, events: dict[str, tuple[Ref, str]]) -> Iterator[Entry]:
    row, said = graph.timelines[timeline], set()
    for constraint in objects_at(row, "constraints"):
        ends = (text_at(constraint, name) for name in ("earlier_id", "later_id"))
        earlier, later = (events.get(text_at(graph.points.get(id, {}), "merged_into") or id) for id in ends)
        if constraint.get("retired") or not (earlier and later):
            yield LeftOut("orders that were retired, or whose points say nothing")
            continue
        memory = {"text": f'"{earlier[1]}" precedes "{later[1]}".', "relation": "precedes"}
        said.add(id := text_at(constraint, "id"))
        yield _on(graph, timeline, id, constraint, memory | {"subject": earlier[0], "object": later[0]})
    for dispute in objects_at(row, "temporal_contradictions"):
        sides = [Ref(id) for edge in objects_at(dispute, "edges") if (id := text_at(edge, "constraint_id")) in said]
        if len(sides) > 1 and (dispute.get("held") or not dispute.get("resolutions")):
            revision = {"id": sides[0], "action": "contradict", "others": sides[1:]}
            yield Alter(text_at(dispute, "id"), revision, moment(dispute.get("found_at")))


def _recurrence(graph: Graph, timeline: str, row: JsonObject, nodes: list[str]) -> Say:
    rule = object_at(row, "rule")
    how = text_at(rule, "rrule") or f"every {rule.get('period')} from {text_at(rule, 'anchor')[:10]}"
    memory = {
        "text": f'"{text_at(row, "label")}" recurs: {how}.',
        "type": "recurrence",
        "fields": {name: row[name] for name in _RECURRENCE if row.get(name)},
        "about": graph.refs(nodes, graph.timeline_worlds[timeline])[: limits.LIST - 1],
    }
    return _on(graph, timeline, text_at(row, "id"), row, memory)


def _on(graph: Graph, timeline: str, key: str, row: JsonObject, memory: JsonObject) -> Say:
    world, source = graph.timeline_worlds[timeline], text_at(row, "source_id")
    about = [*memory.get("about", ()), *refs(graph, [timeline], world)]
    placed = {"world": world, "about": about, "evidence": [{"passage": Ref(source)}] if source else []}
    return Say(key, memory | placed, moment(row.get("asserted_at")), graph.judge(row))


_ABOUT = ("extracted_under_topic", "abstracts", "tagged_with_topic")


def bound(instant: JsonObject) -> str:
    """Epimemer's `unknown` end may not have come yet, so it is open here, and not `unknown`."""
    label = text_at(instant, "label").strip()
    return date(instant.get("at")) or (label and f"label:{label}")


def _start(segment: JsonObject) -> int:
    start = str(segment.get("span_start"))
    return int(start) if start.isdecimal() and len(start) < 20 else 0


def _locator(segment: JsonObject) -> str:
    return f"from character {_start(segment)}" if segment else ""


def documents(graph: Graph) -> Iterator[Keep]:
    segments: dict[str, list[JsonObject]] = defaultdict(list)
    for segment in sorted(graph.segments.values(), key=_start):
        segments[text_at(segment, "source_id")].append(segment)
    for id, document in graph.documents.items():
        published = object_at(document, "published_at")
        at = moment(published.get("at"))
        parts = [Part(text, _locator(one), at=at) for one in segments[id] if (text := text_at(one, "text")).strip()]
        material = SourceText(
            origin="",
            type="document",
            title=text_at(document, "source"),
            parts=parts or sections(text_at(document, "content")),
            at=created(document) if at is None else at,
            publisher=next(map(graph.text, graph.targets(id, "published_by")), ""),
            fields={name: value for name, value in object_at(document, "metadata").items() if name != "segmentation"}
            | without_empty(source_type=text_at(document, "source_type"), published=text_at(published, "label")),
        )
        yield Keep(id, material, world=graph.common_world(graph.sources(id, "sourced_from")))


def descriptions(graph: Graph) -> Iterator[Say]:
    """What the worlds and the labels of edges mean."""
    for id, row in graph.metacontexts.items():
        base = next(iter(graph.edges("based_on", id)), {})
        diverges = bound(object_at(object_at(base, "metadata"), "diverges"))
        fields = without_empty(based_on=base and graph.world(base["dst_id"]), diverges=diverges)
        if (text := text_at(row, "description")) or fields:
            memory = {"kind": "entity", "type": "world", "title": text_at(row, "content") or id, "text": text}
            yield Say(f"metacontext {id}", memory | {"fields": fields, "world": graph.world(id)}, created(row))
    for row in graph.sections["relation_labels"]:
        if (name := slug(text_at(row, "name"))) and (text := text_at(row, "description")):
            memory = {"kind": "entity", "type": "relation", "title": name, "text": text}
            yield Say(f"label {name}", memory, created(row), graph.judge(row))


def premises(graph: Graph, id: str) -> list[str]:
    if graph.nodes[id]["type"] != "inference":
        return []
    found = [*graph.sources(id, "supports", "evidence_superseded"), *graph.targets(id, "derived_from")]
    return [other for other in found if other in graph.nodes and graph.first(other) != graph.first(id)]


def nodes(graph: Graph) -> Iterator[Say]:
    ids = [id for id in graph.nodes if graph.first(id) == id and not graph.is_only_a_publisher(id)]
    ids.sort(key=lambda id: graph.nodes[id]["type"] != "topic")
    for id in needed_first({id: [graph.first(one) for one in premises(graph, graph.latest(id))] for id in ids}):
        node, latest = graph.nodes[id], graph.latest(id)
        for world in graph.worlds(latest):
            key, memory = graph.key(id, world), _memory(graph, id, world)
            for number, (name, saying, row) in enumerate(_sayings(graph, latest)):
                # An event is known by its date, so every saying of it gives the same one.
                period = {name: memory[name] for name in ("valid_from", "valid_until") if "valid_from" in memory}
                said = memory | saying | period
                if number:
                    yield Say(f"{key} from {name}", said, created(row), graph.judge(row) or graph.judge(node))
                else:
                    yield Say(key, said, created(node), graph.judge(node))


def _memory(graph: Graph, id: str, world: str) -> JsonObject:
    latest = graph.latest(id)
    node, value = graph.nodes[latest], object_at(graph.nodes[latest], "value")
    metadata = object_at(node, "metadata")
    fields = without_empty(confidence_basis=text_at(metadata, "confidence_basis"))
    shared = {
        "world": world,
        "confidence": share(value.get("confidence")),
        "importance": share(value.get("importance")),
    }
    if node["type"] == "topic":
        title = headline(scrub(graph.text(id)).text, 200)
        text = text_at(node, "description") or graph.text(id) * (title != graph.text(id))
        names = [text_at(old, "name") for old in objects_at(metadata, "previous_names")]
        return shared | {"kind": "entity", "type": "topic", "title": title, "text": text, "aliases": names}
    tags = [graph.text(tag) for tag in graph.targets(latest, "tagged_with_topic")]
    clocks = [text_at(span, "timeline_id") for edge in graph.edges("sourced_from", latest) for span in _spans(edge)]
    about = [*graph.refs(graph.targets(latest, *_ABOUT), world), *refs(graph, clocks, world)]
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
    when = date_of(graph, latest) or next((one for _, one, _ in _sayings(graph, latest)), {})
    period = {name: when.get(name, "") for name in ("valid_from", "valid_until")}
    return memory | period | {"type": "event", "fields": fields | when.get("fields", {})}


def _spans(edge: JsonObject) -> list[JsonObject]:
    return objects_at(edge, "validity") or [{}]


def _sayings(graph: Graph, id: str) -> Iterator[tuple[str, JsonObject, JsonObject]]:
    """For each source and period: a name, what is said, and the edge. A node's own `source_id` is a segment."""
    ids = [*graph.sources(id, "contains", "implies", "about"), text_at(graph.nodes[id], "source_id")]
    segments = {text_at(graph.segments[one], "source_id"): graph.segments[one] for one in ids if one in graph.segments}
    # A merged node has lost its source edges to the survivor.
    for edge in graph.edges("sourced_from", id) or [{"dst_id": document} for document in segments or [""]]:
        document = edge["dst_id"]
        evidence = [{"passage": Ref(document, locator=_locator(segments.get(document, {})))}] if document else []
        for number, span in enumerate(_spans(edge)):
            period = {"valid_from": bound(object_at(span, "start")), "valid_until": bound(object_at(span, "end"))}
            yield f"{document} {number}", {"evidence": evidence, **period}, edge


def relations(graph: Graph) -> Iterator[Entry]:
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


def _end(graph: Graph, id: str, world: str) -> tuple[Ref, str] | None:
    """What an edge joins, and the words for it."""
    id = text_at(graph.segments.get(id, {}), "source_id") or graph.latest(id)
    if id in graph.documents:
        return Ref(id), text_at(graph.documents[id], "source") or "A document"
    if not (refs := graph.refs([id], world)) or graph.status(id) in WRONG:
        return None
    words = headline(scrub(graph.text(id)).text, 200)
    return refs[0], words if graph.nodes[id]["type"] == "topic" else f'"{words}"'


_STANDING = ("active", "historical")
# Of nodes that are one record here, the status that comes first prevails.
_PREVAILING = (*_STANDING, "archived", "merged", *WRONG)


def _alter(action: str, ref: Ref, others: list[Ref], at: int | None, by: str, **more: str) -> Alter:
    key = " ".join([action, ref.key, *(other.key for other in others), *more.values()])
    return Alter(key, {"id": ref, "action": action, "others": others, **more}, at, by)


def _identity(graph: Graph, id: str, world: str) -> tuple[str, ...]:
    """Epimemer keeps repeated nodes apart, where Erstwhile has one record with several sayings."""
    node, text = graph.nodes[id], graph.text(id)
    if node["type"] == "topic":
        return world, "topic", name_key(text)
    return (
        world,
        "claim",
        text_key(text),
        id * (node.get("claim_kind") == "event" and bool(graph.edges("timelink", id))),
    )


def pairs(graph: Graph) -> Iterator[Alter]:
    for edge in (*graph.edges("contradiction"), *graph.edges("variant_of")):
        one, other = edge["src_id"], edge["dst_id"]
        if not all(id in graph.nodes and graph.status(id) in _STANDING for id in (one, other)):
            continue
        places = [(here, there) for here in graph.worlds(one) for there in graph.worlds(other)]
        shared = [(here, there) for here, there in places if here == there]
        apart = [(here, there) for here, there in places if here != there]
        # Claims of different worlds can't dispute each other, and those of one world aren't variants.
        for here, there in (shared or apart) if edge["type"] == "contradiction" else apart:
            refs = Ref(graph.key(one, here)), [Ref(graph.key(other, there))]
            yield _alter("contradict" if here == there else "variant", *refs, created(edge), graph.judge(edge))
    for id, node in graph.nodes.items():
        first, *copies = (Ref(graph.key(id, world)) for world in graph.worlds(id))
        if copies and node["type"] != "topic" and graph.status(id) in _STANDING:
            yield _alter("variant", first, copies, created(node), graph.judge(node))


def retirements(graph: Graph) -> Iterator[Alter]:
    """In the order that they happened, since a successor may have been retired in its turn."""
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


def _retired(graph: Graph, id: str, world: str) -> Alter:
    node, status, ref = graph.nodes[id], graph.status(id), Ref(graph.key(id, world))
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


def retentions(graph: Graph) -> Iterator[Alter]:
    """Only the journal says that an inference was found to hold after a premise changed."""
    kept: dict[str, JsonObject] = {}
    for row in sorted(graph.sections["decisions"], key=lambda row: moment(row.get("decided_at")) or 0):
        subjects = row.get("subject_ids")
        for id in map(str, subjects if isinstance(subjects, list) else ()):
            if row.get("kind") == "retention":
                kept[id] = row
            elif row.get("kind") == "reopened":
                kept.pop(id, None)
    for id, node in graph.nodes.items():
        changed, row = graph.sources(id, "evidence_superseded"), kept.get(id, {})
        # Without that flag, it was drawn after its premises had changed.
        is_late = any(graph.first(one) != one or graph.status(one) == "historical" for one in premises(graph, id))
        holds = all(one in str(row.get("covers")) for one in changed) if changed else is_late
        if holds and graph.status(id) == "active":
            at = moment(row.get("decided_at")) or created(node)
            for world in graph.worlds(id):
                yield _alter("confirm", Ref(graph.key(id, world)), [], at, graph.judge(row or node))
