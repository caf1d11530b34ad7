"""Gaps in declared intent. Each check starts from a type of the `intent` vocabulary, so other memories see none.

Calibration: each signal is set beside the frame that it concerns, and a contradictory one opens a discrepancy.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from erstwhile.app.reflect.findings import Finding, Scope, check, memory, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, field_facet
from erstwhile.model.records import Record, Step, parse_citation
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.explore import frame
from erstwhile.recall.explore.graph import Direction, Graph
from erstwhile.recall.state import merges
from erstwhile.recall.state.merges import mentioned
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection

_MOST = 2_000
_WORK = 1_000  # around one record
_NAMED = 5
_TIES_TO_A_NEED = ("contains", "part_of", "scoped_to", "owns", "generated_by", "purpose")


def graph_around(view: View, record: Record) -> Graph:
    """Once it is `exhausted`, what it didn't find may still be there, so no check reports an absence."""
    return Graph(view, worlds=[record.world], work=_WORK)


def beside(graph: Graph, record: Record, relations: Sequence[str], direction: Direction = "both") -> Iterator[Record]:
    return (edge.other(record.id) for edge in graph.edges(record.id, relations, direction))


def mention(record: Record) -> Reply:
    return {"id": record.id, "title": headline(record.title or record.text, 80)}


def in_state(scope: Scope, type: str, field: str, *values: str) -> Iterator[Record]:
    """Found by the field's index, so that however many have left that state, they hide none that are in it."""
    for value in values:
        selection = Selection(types=[type], ids=[*scope.among], facets=[field_facet(field, value)])
        yield from scope.view.ledger.selected(scope.view.position, selection, limit=_MOST)


def _entities(scope: Scope, *types: str) -> Iterator[tuple[Record, Graph]]:
    return ((one, graph_around(scope.view, one)) for one in scope.records(types=types, kinds=["entity"], most=_MOST))


def _roles(graph: Graph, agent: Record) -> list[Record]:
    return list({role.id: role for role in beside(graph, agent, ["fills"], "out")}.values())


@check()
def unattached_needs(scope: Scope) -> Iterator[Finding]:
    """An open need that nothing contains, and that is scoped to nothing."""
    for need in in_state(scope, "need", "lifecycle_state", "open", "under_review"):
        graph = graph_around(scope.view, need)
        holders = (beside(graph, need, ["contains"], "in"), beside(graph, need, ["scoped_to", "part_of"], "out"))
        if not any(map(any, holders)) and not graph.exhausted:
            yield Finding([need], "Nothing is responsible for this need. Remember which role `contains` it.", 0.5)


@per_view
def _covered(view: View) -> list[Scope]:
    """Where `missing_purpose` has looked. The narrower check after it would only repeat its findings."""
    return []


@check()
def missing_purpose(scope: Scope) -> Iterator[Finding]:
    """A role, or an agent that is a root or fills roles, that serves nobody."""
    _covered(scope.view).append(scope)
    for entity, _ in _purposeless(scope):
        yield Finding([entity], "It serves nobody. Remember its `purpose`, with whom it serves as the object.", 0.55)


@check()
def entities_without_purpose(scope: Scope) -> Iterator[Finding]:
    """Those of `missing_purpose` that nothing serves either; shown when asked for without that check."""
    if any(covered is scope for covered in _covered(scope.view)):
        return
    for entity, graph in _purposeless(scope):
        if not any(beside(graph, entity, ["purpose"], "in")) and not graph.exhausted:
            yield Finding([entity], "It serves nobody, and nothing serves it. Remember its `purpose`.", 0.55)


def _purposeless(scope: Scope) -> Iterator[tuple[Record, Graph]]:
    """An agent that is only served, or only observes, has no frame of its own to mend."""
    for entity, graph in _entities(scope, "role", "agent"):
        roles = _roles(graph, entity)
        serves = any(any(beside(graph, holder, ["purpose"], "out")) for holder in (entity, *roles))
        if (entity.type == "role" or roles or entity.fields.get("is_root")) and not serves and not graph.exhausted:
            yield entity, graph


@check()
def overloaded_agents(scope: Scope) -> Iterator[Finding]:
    """An agent whose commitments, with those of its roles, cost more than its capacity."""
    for agent, graph in _entities(scope, "agent"):
        capacity = agent.fields.get("capacity")
        if isinstance(capacity, int | float) and (load := _load(graph, agent)) > capacity:
            summary = "Its commitments cost more than its capacity. End one, hand it over, or amend the capacity."
            yield Finding([agent], summary, 0.7, {"load": load, "capacity": capacity}, state=str(load))


def _load(graph: Graph, agent: Record) -> float:
    """What it costs others to serve the agent is their load."""
    edges = (edge for holder in (agent, *_roles(graph, agent)) for edge in graph.edges(holder.id, direction="out"))
    costs = (edge.claim.fields.get("cost") for edge in edges if edge.claim)
    return round(sum(cost for cost in costs if isinstance(cost, int | float)), 9)


@check()
def phantom_sessions(scope: Scope) -> Iterator[Finding]:
    """A completed session in which nothing was produced."""
    for session in in_state(scope, "session", "status", "completed"):
        graph = graph_around(scope.view, session)
        if not any(beside(graph, session, ["produced_in"], "in")) and not graph.exhausted:
            yield Finding([session], "This session left nothing behind. Remember what was `produced_in` it.", 0.3)


@check()
def ego_drift_check(scope: Scope) -> Iterator[Finding]:
    """A role that serves whoever fills it, or serves someone with no known need."""
    for role, graph in _entities(scope, "role"):
        holders = {role.id, *(agent.id for agent in beside(graph, role, ["fills"], "in"))}
        served = list({one.id: one for one in beside(graph, role, ["purpose"], "out")}.values())
        inward = [one for one in served if one.id in holders]
        outward = [] if _has_need(graph, role) else [one for one in served if one.id not in holders]
        needless = [one for one in outward if not _has_need(graph, one) and not graph.exhausted]
        parts = [
            ("serves_itself", inward, "This role serves whoever fills it. Point its `purpose` at someone else."),
            ("without_need", needless, "No need is known behind its purpose. Remember one that the role `contains`."),
        ]
        if inward or needless:
            yield Finding(
                [role],
                " ".join(summary for _, found, summary in parts if found),
                0.6 if inward else 0.35,
                {name: [mention(one) for one in found[:_NAMED]] for name, found, _ in parts if found},
                state=digest(*sorted(name + one.id for name, found, _ in parts for one in found)),
            )


def _has_need(graph: Graph, record: Record) -> bool:
    near = (one for holder in (record, *_roles(graph, record)) for one in beside(graph, holder, _TIES_TO_A_NEED))
    return record.type == "need" or any(one.type == "need" for one in near)


@check(waits=False)
def constraint_role_analysis(scope: Scope) -> Iterator[Finding]:
    """A constraint on an agent with several roles, which may belong to only one of them."""
    found = []
    for constraint, graph in _entities(scope, "constraint"):
        bound = beside(graph, constraint, ["governs", "governed_by", "owns"])
        agent, roles = max(((one, _roles(graph, one)) for one in bound), key=lambda p: len(p[1]), default=(None, []))
        if agent and len(roles) > 1:
            found.append((constraint, agent, roles))
    for constraint, agent, roles in sorted(found, key=lambda item: -len(item[2])):
        summary = "This constraint binds an agent in all its roles. If it is meant for one, say which it `governs`."
        detail = {"agent": mention(agent), "roles": [mention(role) for role in roles[:_NAMED]]}
        yield Finding([constraint], summary, 0.25, detail, state=digest(*sorted(role.id for role in roles)))


@check()
def depleting_stocks(scope: Scope) -> Iterator[Finding]:
    """A stock whose trend is depleting."""
    for stock in in_state(scope, "stock", "trend", "depleting"):
        holders = islice(beside(graph_around(scope.view, stock), stock, ["has_stock"], "in"), _NAMED)
        detail: Reply = {name: stock.fields[name] for name in ("level", "max") if name in stock.fields}
        if held_by := [mention(holder) for holder in holders]:
            detail["held_by"] = held_by
        yield Finding(
            [stock], "This stock is running down. Record a signal about why, or amend its trend.", 0.6, detail
        )


@check(waits=False)
def incomplete_frames(scope: Scope) -> Iterator[Finding]:
    """A frame that has been begun and has empty layers: a root agent's, or that of a role which no root fills."""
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
            yield Finding([entity], summary, 0.3, {"empty": declared.empty}, state=digest(*declared.empty))


_TARGETS = 10
_IN_A_LAYER = 3
_IMPACT = {"high": 0.75, "medium": 0.6, "low": 0.45}
_OBSERVED = ("context", "how_observed", "confidence", "perceived_impact", "disposition")
_ASKS = (
    "Compare this signal with what is declared. It is redundant (`reason`: the id of the record that says so), "
    "additive (`text`: what it adds), contradictory (`text`: the gap) or unrelated (`reason`: why)."
)
_ASKS_FOR_A_TARGET = "This signal is about nothing yet. Amend its field `target`, or call it unrelated with a `reason`."


def _redundant(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, _ = _aimed(view, finding)
    if not _cites_a_record(view, signal, verdict):
        raise Refused("Search for the record that already says this, and give its id in `reason`. In doubt: additive.")
    return [_disposed(signal, verdict)]


def _additive(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, targets = _aimed(view, finding)
    if verdict.text:
        return [_claim(view, signal, verdict.text, targets), _disposed(signal, verdict)]
    if not _cites_a_record(view, signal, verdict):
        raise Refused(
            "Give what the signal adds as `text`, or in `reason` the id of the record that you changed for it."
        )
    return [_disposed(signal, verdict)]


def _contradictory(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, targets = _aimed(view, finding)
    if not (gap := verdict.text or verdict.reason):
        raise Refused("Give the gap between what was intended and what was observed as `text`.")
    altitude = next(filter(None, (target.fields.get("constraint_type") for target in targets)), None)
    # Stated, so that a gap that was closed and is seen again opens again.
    fields = without_empty(lifecycle_state="surfaced", altitude=altitude)
    discrepancy = _claim(view, signal, gap, [signal, *targets], type="discrepancy", fields=fields)
    return [discrepancy, _disposed(signal, verdict)]


def _unrelated(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.reason:
        raise Refused("Say in `reason` why the signal is unrelated. If it concerns something else, amend its `target`.")
    return [_disposed(finding.subjects[0], verdict, status="dismissed")]


def _aimed(view: View, finding: Finding) -> tuple[Record, list[Record]]:
    signal = finding.subjects[0]
    if not (targets := _targets(view, signal)):
        raise Refused(_ASKS_FOR_A_TARGET)
    return signal, targets


def _targets(view: View, signal: Record) -> list[Record]:
    found = islice(beside(graph_around(view, signal), signal, ["signals", "about"], "out"), _TARGETS)
    return list({target.id: target for target in found}.values())


def _cites_a_record(view: View, signal: Record, verdict: Verdict) -> bool:
    cited = filter(None, map(parse_citation, re.findall(r"\w+", f"{verdict.reason} {verdict.text}")))
    return any(one.status == "active" and one.id != signal.id for one in merges.roots(view, [id for id, _ in cited]))


def _claim(view: View, signal: Record, text: str, about: list[Record], **more: object) -> Step:
    evidence = [{"passage": passage.id} for passage in view.passages(signal.id)[:1]]
    ids = [record.id for record in about]
    return memory(
        kind="claim", text=text, about=ids, evidence=evidence, world=signal.world, project=signal.project, **more
    )


def _disposed(signal: Record, verdict: Verdict, status: str = "resolved_into_update") -> Step:
    fields = without_empty(status=status, disposition=verdict.verdict, disposition_note=verdict.reason or verdict.text)
    return revision(signal.id, "amend", fields=fields)


@check(redundant=_redundant, additive=_additive, contradictory=_contradictory, unrelated=_unrelated)
def unprocessed_signals(scope: Scope) -> Iterator[Finding]:
    """A signal that awaits its disposition, beside its frame: contradictions first, then by impact, then the oldest."""
    waiting = [*in_state(scope, "signal", "status", "unprocessed", "needs_classification", "under_review")]
    waiting.reverse()  # those of one change share a time, and keep their order
    for signal in sorted(waiting, key=lambda one: (-_urgency(one), one.at)):
        targets = _targets(scope.view, signal)
        detail = without_empty(
            observed={name: signal.fields[name] for name in _OBSERVED if name in signal.fields},
            targets=[mention(target) for target in targets],
            frame=next(filter(None, (_frame_of(scope.view, target.id) for target in targets)), None),
        )
        state = digest(*sorted(target.id for target in targets))
        yield Finding([signal], _ASKS if targets else _ASKS_FOR_A_TARGET, _urgency(signal), detail, state)


def _urgency(signal: Record) -> float:
    impact = _IMPACT.get(str(signal.fields.get("perceived_impact")), _IMPACT["medium"])
    return 0.8 + impact / 5 if signal.fields.get("disposition") == "contradictory" else impact


@per_view
def _frame_of(view: View, id: str) -> Reply:
    """A constraint or a need is seen in the frame of whatever holds it."""
    framed = view.record(id)
    graph = graph_around(view, framed)
    if framed.type == "constraint":
        framed = next(beside(graph, framed, ["governs"], "out"), framed)
    if framed.type in ("constraint", "need", "resource", "output", "stock"):
        framed = next(beside(graph, framed, ["contains", "owns", "has_stock"], "in"), framed)
    layers = {name: [mention(e.record) for e in entries] for name, entries in frame(graph, framed).layers.items()}
    shown = {name: entries[:_IN_A_LAYER] for name, entries in layers.items() if entries}
    left_out = sum(len(entries[_IN_A_LAYER:]) for entries in layers.values())
    return shown and {"of": mention(framed), **shown} | without_empty(more=left_out or None)


def _closed(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.reason:
        raise Refused("Say in `reason` what closed the gap, or why it is accepted.")
    return [revision(finding.subjects[0].id, "amend", fields={"lifecycle_state": verdict.verdict})]


@check(resolved=_closed, accepted=_closed)
def open_discrepancies(scope: Scope) -> Iterator[Finding]:
    """A gap between what was intended and what was observed, until it is resolved or accepted."""
    summary = "Intent and observation differ. Change either and call it resolved, or call it accepted; give a `reason`."
    for gap in in_state(scope, "discrepancy", "lifecycle_state", "surfaced", "acknowledged", "under_investigation"):
        about = [mention(record) for record in mentioned(scope.view, gap)[: _TARGETS + 1]]
        detail = without_empty(
            lifecycle_state=gap.fields["lifecycle_state"], altitude=gap.fields.get("altitude"), about=about
        )
        yield Finding([gap], summary, 0.8, detail)
