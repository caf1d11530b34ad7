"""The timelines of an Epimemer export: their points, and the order and recurrences on them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC

from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.files.readers.memories.epimemer.graph import Graph, created
from erstwhile.files.readers.memories.values import date, moment
from erstwhile.model import limits
from erstwhile.model.imports import Alter, Entry, LeftOut, Ref, Say
from erstwhile.model.replies import without_empty
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.time.zones import in_zone

_EXTRACTED = "Extracted"  # where Epimemer puts the dates that it finds in text

_RECURRENCE = ("rule", "duration", "bounds", "bound_changes", "exceptions")


def timeline_refs(graph: Graph, ids: list[str], world: str) -> list[Ref]:
    """Return references to those of the timelines that are in the world and have an entity."""
    return [Ref(id) for id in dict.fromkeys(ids) if graph.timeline_worlds.get(id) == world and _name(graph, id)]


def entities(graph: Graph) -> Iterator[Say]:
    """Yield an entity for each timeline but the real one."""
    for id, row in graph.timelines.items():
        name = _name(graph, id)
        if name:
            memory = {"kind": "entity", "type": "timeline", "title": name, "text": text_at(row, "description")}
            fields = without_empty(now=date(row.get("reference_time")))
            yield Say(id, memory | {"fields": fields, "world": graph.timeline_worlds[id]}, created(row))


def date_of(graph: Graph, id: str) -> JsonObject:
    """Return the period of the first dated point that an event is linked to."""
    for link in graph.edges("timelink", id):
        if link["dst_id"] not in graph.timelines:
            continue
        period = _period(graph.points.get(_point_id(graph, link), {}))
        if period:
            return period | {"fields": without_empty(timeline=_name(graph, link["dst_id"]))}
    return {}


def contents(graph: Graph) -> Iterator[Entry]:
    """Yield the events on each timeline, their order, and its recurrences."""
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


def _name(graph: Graph, id: str) -> str:
    """Return a timeline's name, or "" for the real timeline."""
    name = text_at(graph.timelines[id], "name") or id
    return "" if name == _EXTRACTED else name


def _period(point: JsonObject) -> JsonObject:
    """Return a point's period. One that spans just one year, month or day is that date, at that precision."""
    start = date(point.get("start"))
    end = date(point.get("end"))
    if not start:
        return {}
    if end:
        for length in (4, 7, 10):
            text = date(start[:length])
            if not text:
                continue
            with in_zone(UTC):  # Epimemer's days and years begin at midnight there
                unit = parse_moment(text)
                is_whole = (unit.earliest, unit.latest + 1) == (moment(start), moment(end))
            if is_whole:
                return {"valid_from": unit.text}
    return without_empty(valid_from=start, valid_until="" if end == start else end)


def _point_id(graph: Graph, link: JsonObject) -> str:
    id = text_at(object_at(link, "metadata"), "timepoint_id")
    return text_at(graph.points.get(id, {}), "merged_into") or id


def _point(
    graph: Graph, timeline: str, point: JsonObject, nodes: list[str], events: dict[str, tuple[Ref, str]]
) -> Iterator[Entry]:
    """Yield an event for the point's label, or else for each node on it. `events` gains the one that stands for it."""
    id = text_at(point, "id")
    label = text_at(point, "label").strip()
    name = _name(graph, timeline)
    when = _period(point)
    if not when and label:
        when = {"valid_from": f"label:{label}"}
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
            is_event = graph.nodes[node].get("claim_kind") == "event"
            is_dated = is_event and date_of(graph, node) | {"type": "event"} == event
            for world in graph.worlds(node):
                key = graph.key(node, world) if is_dated else f"{id} {graph.key(node, world)}"
                events.setdefault(id, (Ref(key), graph.text(node)))
                if not is_dated:
                    about = [] if is_event else graph.refs([node], world)
                    told = {"text": graph.text(node), "world": world, "about": about}
                    yield Say(key, event | told, at)


def _order(graph: Graph, timeline: str, events: dict[str, tuple[Ref, str]]) -> Iterator[Entry]:
    """Yield a `precedes` claim for each order between two points, and the contradictions among them."""
    row = graph.timelines[timeline]
    said = set()
    for constraint in objects_at(row, "constraints"):
        ends = (text_at(constraint, name) for name in ("earlier_id", "later_id"))
        earlier, later = (events.get(text_at(graph.points.get(id, {}), "merged_into") or id) for id in ends)
        if constraint.get("retired") or not (earlier and later):
            yield LeftOut("orders that were retired, or whose points say nothing")
            continue
        memory = {"text": f'"{earlier[1]}" precedes "{later[1]}".', "relation": "precedes"}
        id = text_at(constraint, "id")
        said.add(id)
        yield _on_timeline(graph, timeline, id, constraint, memory | {"subject": earlier[0], "object": later[0]})
    for dispute in objects_at(row, "temporal_contradictions"):
        disputed = [text_at(edge, "constraint_id") for edge in objects_at(dispute, "edges")]
        sides = [Ref(id) for id in disputed if id in said]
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
    return _on_timeline(graph, timeline, text_at(row, "id"), row, memory)


def _on_timeline(graph: Graph, timeline: str, key: str, row: JsonObject, memory: JsonObject) -> Say:
    world = graph.timeline_worlds[timeline]
    source = text_at(row, "source_id")
    about = [*memory.get("about", ()), *timeline_refs(graph, [timeline], world)]
    placed = {"world": world, "about": about, "evidence": [{"passage": Ref(source)}] if source else []}
    return Say(key, memory | placed, moment(row.get("asserted_at")), graph.judge(row))
