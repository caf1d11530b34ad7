"""Checks for calibration: each signal is set beside its frame, and a contradictory one opens a discrepancy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from erstwhile.app.reflect.checks.intent import Mention, beside, graph_around, in_state, mention
from erstwhile.app.reflect.findings import Finding, Scope, check, memory, revision
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import Record, Step, parse_citation
from erstwhile.model.replies import INLINE, ReplyRecord, without_empty
from erstwhile.model.requests.writes import Verdict
from erstwhile.recall.explore.frames import frame
from erstwhile.recall.state import merges
from erstwhile.recall.state.merges import mentioned
from erstwhile.recall.view import View, per_view

_MOST_TARGETS = 10
_IN_A_LAYER = 3
_IMPACT = {"high": 0.75, "medium": 0.6, "low": 0.45}
_OBSERVED = ("context", "how_observed", "confidence", "perceived_impact", "disposition")
_ASKS = (
    "Compare this signal with what is declared. It is redundant (`reason`: the id of the record that says so), "
    "additive (`text`: what it adds), contradictory (`text`: the gap) or unrelated (`reason`: why)."
)
_ASKS_FOR_A_TARGET = "This signal is about nothing yet. Amend its field `target`, or call it unrelated with a `reason`."


@dataclass(frozen=True, slots=True, kw_only=True)
class FrameOutline(ReplyRecord):
    """The first entries of each layer of a frame."""

    of: Mention
    layers: dict[str, list[Mention]] = field(metadata=INLINE)
    more: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class SignalContext(ReplyRecord):
    """The details of `unprocessed_signals`."""

    observed: dict[str, object]
    targets: list[Mention]
    frame: FrameOutline | None


@dataclass(frozen=True, slots=True, kw_only=True)
class DiscrepancyContext(ReplyRecord):
    """The details of `open_discrepancies`."""

    lifecycle_state: object
    altitude: object
    about: list[Mention]


def _redundant(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, _ = _signal_and_targets(view, finding)
    if not _cites_a_record(view, signal, verdict):
        raise Refused("Search for the record that already says this, and give its id in `reason`. In doubt: additive.")
    return [_disposition(signal, verdict)]


def _additive(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, targets = _signal_and_targets(view, finding)
    if verdict.text:
        return [_claim(view, signal, verdict.text, targets), _disposition(signal, verdict)]
    if not _cites_a_record(view, signal, verdict):
        raise Refused(
            "Give what the signal adds as `text`, or in `reason` the id of the record that you changed for it."
        )
    return [_disposition(signal, verdict)]


def _contradictory(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    signal, targets = _signal_and_targets(view, finding)
    gap = verdict.text or verdict.reason
    if not gap:
        raise Refused("Give the gap between what was intended and what was observed as `text`.")
    altitude = next(filter(None, (target.fields.get("constraint_type") for target in targets)), None)
    # Stated, so that a gap that was closed and is seen again opens again.
    fields = without_empty(lifecycle_state="surfaced", altitude=altitude)
    discrepancy = _claim(view, signal, gap, [signal, *targets], type="discrepancy", fields=fields)
    return [discrepancy, _disposition(signal, verdict)]


def _unrelated(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.reason:
        raise Refused("Say in `reason` why the signal is unrelated. If it concerns something else, amend its `target`.")
    return [_disposition(finding.subjects[0], verdict, status="dismissed")]


def _signal_and_targets(view: View, finding: Finding) -> tuple[Record, list[Record]]:
    signal = finding.subjects[0]
    targets = _targets(view, signal)
    if not targets:
        raise Refused(_ASKS_FOR_A_TARGET)
    return signal, targets


def _targets(view: View, signal: Record) -> list[Record]:
    found = islice(beside(graph_around(view, signal), signal, ["signals", "about"], "out"), _MOST_TARGETS)
    return list({target.id: target for target in found}.values())


def _cites_a_record(view: View, signal: Record, verdict: Verdict) -> bool:
    """Tell whether a verdict's words hold the id of an active record other than the signal."""
    words = re.findall(r"\w+", f"{verdict.reason} {verdict.text}")
    ids = [id for id, _ in filter(None, map(parse_citation, words))]
    return any(record.status == "active" and record.id != signal.id for record in merges.roots(view, ids))


def _claim(view: View, signal: Record, text: str, about: list[Record], **more: object) -> Step:
    """Return the step that remembers a claim with the signal as its evidence."""
    evidence = [{"passage": passage.id} for passage in view.passages(signal.id)[:1]]
    ids = [record.id for record in about]
    return memory(
        kind="claim", text=text, about=ids, evidence=evidence, world=signal.world, project=signal.project, **more
    )


def _disposition(signal: Record, verdict: Verdict, status: str = "resolved_into_update") -> Step:
    fields = without_empty(status=status, disposition=verdict.verdict, disposition_note=verdict.reason or verdict.text)
    return revision(signal.id, "amend", fields=fields)


@check(redundant=_redundant, additive=_additive, contradictory=_contradictory, unrelated=_unrelated)
def unprocessed_signals(scope: Scope) -> Iterator[Finding]:
    """Find signals that await their disposition: contradictions first, then by impact, then the oldest."""
    waiting = [*in_state(scope, "signal", "status", "unprocessed", "needs_classification", "under_review")]
    waiting.reverse()  # those of one change share a time, and keep their order
    for signal in sorted(waiting, key=lambda signal: (-_urgency(signal), signal.at)):
        targets = _targets(scope.view, signal)
        frames = (_frame_of(scope.view, target.id) for target in targets)
        details = SignalContext(
            observed={name: signal.fields[name] for name in _OBSERVED if name in signal.fields},
            targets=[mention(target) for target in targets],
            frame=next(filter(None, frames), None),
        )
        state = digest(*sorted(target.id for target in targets))
        summary = _ASKS if targets else _ASKS_FOR_A_TARGET
        yield Finding([signal], summary, _urgency(signal), details, state)


def _urgency(signal: Record) -> float:
    impact = _IMPACT.get(str(signal.fields.get("perceived_impact")), _IMPACT["medium"])
    if signal.fields.get("disposition") == "contradictory":
        return 0.8 + impact / 5
    return impact


@per_view
def _frame_of(view: View, id: str) -> FrameOutline | None:
    """Outline a record's frame, if it has one. A constraint or a need is seen in the frame of whatever holds it."""
    framed = view.record(id)
    graph = graph_around(view, framed)
    if framed.type == "constraint":
        framed = next(beside(graph, framed, ["governs"], "out"), framed)
    if framed.type in ("constraint", "need", "resource", "output", "stock"):
        framed = next(beside(graph, framed, ["contains", "owns", "has_stock"], "in"), framed)
    layers = {}
    left_out = 0
    for name, entries in frame(graph, framed).layers.items():
        if entries:
            layers[name] = [mention(entry.record) for entry in entries[:_IN_A_LAYER]]
            left_out += len(entries[_IN_A_LAYER:])
    if not layers:
        return None
    return FrameOutline(of=mention(framed), layers=layers, more=left_out or None)


def _closed(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.reason:
        raise Refused("Say in `reason` what closed the gap, or why it is accepted.")
    return [revision(finding.subjects[0].id, "amend", fields={"lifecycle_state": verdict.verdict})]


@check(resolved=_closed, accepted=_closed)
def open_discrepancies(scope: Scope) -> Iterator[Finding]:
    """Find gaps between what was intended and what was observed, until they are resolved or accepted."""
    summary = "Intent and observation differ. Change either and call it resolved, or call it accepted; give a `reason`."
    for gap in in_state(scope, "discrepancy", "lifecycle_state", "surfaced", "acknowledged", "under_investigation"):
        about = [mention(record) for record in mentioned(scope.view, gap)[: _MOST_TARGETS + 1]]
        details = DiscrepancyContext(
            lifecycle_state=gap.fields["lifecycle_state"], altitude=gap.fields.get("altitude"), about=about
        )
        yield Finding([gap], summary, 0.8, details)
