"""Calibration: each signal is set beside the frame that it concerns, and a contradictory one opens a discrepancy."""

import re
from collections.abc import Iterator
from itertools import islice

from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.proposals import Step
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import Verdict
from erstwhile.recall import merges
from erstwhile.recall.concerns import mentioned
from erstwhile.recall.frames import frame
from erstwhile.recall.view import View, per_view
from erstwhile.reflection.checks.intent import beside, graph_around, in_state, mention
from erstwhile.reflection.findings import Finding, Scope, check, memory, revision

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
    fields = filled(lifecycle_state="surfaced", altitude=altitude)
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
    fields = filled(status=status, disposition=verdict.verdict, disposition_note=verdict.reason or verdict.text)
    return revision(signal.id, "amend", fields=fields)


@check(redundant=_redundant, additive=_additive, contradictory=_contradictory, unrelated=_unrelated)
def unprocessed_signals(scope: Scope) -> Iterator[Finding]:
    """A signal that awaits its disposition, beside its frame: contradictions first, then by impact, then the oldest."""
    waiting = [*in_state(scope, "signal", "status", "unprocessed", "needs_classification", "under_review")]
    waiting.reverse()  # those of one change share a time, and keep their order
    for signal in sorted(waiting, key=lambda one: (-_urgency(one), one.at)):
        targets = _targets(scope.view, signal)
        detail = filled(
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
    return shown and {"of": mention(framed), **shown} | filled(more=left_out or None)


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
        detail = filled(lifecycle_state=gap.fields["lifecycle_state"], altitude=gap.fields.get("altitude"), about=about)
        yield Finding([gap], summary, 0.8, detail)
