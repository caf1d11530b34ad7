"""The findings of the review page, in the owner's words, and the verdicts on them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from erstwhile.app.reflect.findings import CHECKS, Scope
from erstwhile.app.reflect.queue import FindingHit, finding_id, findings, reflect
from erstwhile.app.tools.search import search
from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.replies import Reply, headline
from erstwhile.model.requests import reads
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.hits import ProposalHit, ShortHit
from erstwhile.recall.projects.routes import Workplace
from erstwhile.recall.state.code_changes import project_said_in
from erstwhile.recall.state.pairs import neighbours_in_question, preload_pairs
from erstwhile.server.dashboard.request import Done, Visit, action

_SHOWN = 10
_CANDIDATES = 12
# The members of a finding that the template lays out itself. Any other becomes a row of its details.
_LAID_OUT = {"id", "check", "summary", "subjects", "verdicts", "passages", "more_passages", "parts", "reworded"}
_KEYS = {"dismiss": "d", "defer": "f"}
_LABELS = {
    "end_first": "End the first",
    "end_second": "End the second",
    "retract_first": "Retract the first",
    "retract_second": "Retract the second",
    "contradict": "Mark as disputed",
    "ask": "Keep as a question",
    "done": "Mark as read",
    "follow": "Follow the code",
}
_DISMISSALS = {
    "contradictions": "Both hold",
    "successions": "Both hold",
    "duplicate_claims": "They differ",
    "duplicate_notes": "They differ",
    "duplicate_entities": "They differ",
    "duplicate_relations": "They differ",
}
# What a summary tells an agent about its arguments. The page has buttons and fields for that.
_FOR_AGENTS = re.compile(r"`(text|reason|contradict)`|The verdict |dismiss this|answer links")
# The argument that a verdict can't do without, and what to ask for.
_NEEDS = {
    "answer": ("text", "The answer"),
    "correct": ("text", "What follows now"),
    "rename": ("text", "The new name"),
    "group": ("text", "The name of the group"),
    "split": ("text", "First part; second part"),
    "additive": ("text", "What it adds"),
    "contradictory": ("text", "The gap"),
    "redundant": ("reason", "The record that says so"),
    "unrelated": ("reason", "Why it is unrelated"),
    "resolved": ("reason", "What closed the gap"),
    "accepted": ("reason", "Why the gap is accepted"),
}


@dataclass(frozen=True, slots=True)
class Choice:
    """A verdict's button: its key, and the field to fill in if it needs one."""

    verdict: str
    label: str
    key: str
    field: str = ""
    prompt: str = ""


@dataclass(frozen=True, slots=True)
class Duplicate:
    """An earlier claim that another seems to repeat, and the finding that says so."""

    finding: str
    earlier: ShortHit


@action("/review/verdict")
def give_verdict(visit: Visit) -> Done:
    _work_in_claims_project(visit)
    reply = visit.memory.write("resolve", verdicts=[visit.arguments("id", "verdict", "text", "reason", "until")])
    if not reply.change:
        return Done("That was so already.")
    label = _label(visit.text("id").partition(":")[0], visit.text("verdict"))
    return Done(f"Your verdict is kept: {label.lower()}.", undo=visit.url("/undo", change=reply.change))


def _work_in_claims_project(visit: Visit) -> None:
    """Give a verdict on changed code from the claim's project, so that it is anchored to that project's checkout."""
    check, _, rest = visit.text("id").partition(":")
    if check != "code_changed":
        return
    with visit.session.space().view() as view:
        claim = view.find(rest.partition(":")[0])
        if claim:
            visit.session.workplace = Workplace(named=project_said_in(view, claim))


def duplicates_of(visit: Visit, ids: list[str]) -> dict[str, Duplicate]:
    """Return, for those of these records that seem to repeat an earlier claim, the finding that can merge the two."""
    check = CHECKS["duplicate_claims"]
    found = {}
    with visit.session.space().view() as view:
        preload_pairs(view, ids, in_question=True)
        pairs = [(id, near.id) for id in ids for near in neighbours_in_question(view, id) if near.label == "same"]
        among = sorted({id for pair in pairs for id in pair})
        if not among:
            return {}
        for finding in findings(Scope(view, among=among), check):
            earlier, later = finding.subjects
            if "merge" not in finding.without:
                found[later.id] = Duplicate(finding_id(view, check, finding), ShortHit.of(view, earlier))
    return found


def findings_tab(visit: Visit) -> dict[str, Any]:
    """Return the template's values for one page of findings."""
    arguments = {
        "checks": visit.texts("check"),
        "settled": bool(visit.text("settled")),
        "offset": visit.number("offset"),
        "limit": _SHOWN,
        "max_chars": REPLY_CHARS,
    }
    with visit.session.space().view(code=visit.session.code()) as view:
        result = reflect(view, validate_request(reads.Reflect, arguments))
    items = [_finding_item(visit, finding) for finding in result.findings]
    return {"items": items, "counts": result.counts, "next_offset": result.next_offset}


def _finding_item(visit: Visit, finding: FindingHit) -> Reply:
    """Return a finding for the template, with its verdicts as buttons and its details as rows."""
    item = finding.as_reply()
    rows: list[tuple[str, list[Reply]]] = []
    for name, value in item.items():
        if name not in _LAID_OUT:
            rows += _rows(name, value)
    sentences = re.split(r"(?<=\.) ", finding.summary)
    summary = " ".join(sentence for sentence in sentences if not _FOR_AGENTS.search(sentence))
    candidates = _may_say_so(visit, finding) if "redundant" in finding.verdicts else {}
    return item | {"summary": summary, "choices": _choices(finding), "details": rows, "candidates": candidates}


def _may_say_so(visit: Visit, finding: FindingHit) -> dict[str, str]:
    """Return the records closest to a signal, each with its words, from which to pick the one that it repeats."""
    signal = finding.subjects[0]
    arguments = {
        "query": headline(signal.text or signal.title, 300),
        "kinds": ["claim", "note", "entity"],
        "limit": _CANDIDATES,
        "max_chars": REPLY_CHARS,
    }
    result = search(visit.session, [visit.session.space()], validate_request(reads.Search, arguments))
    records = [hit for hit in result.results if not isinstance(hit, ProposalHit)]
    return {hit.id: headline(hit.text if hit.kind == "claim" else hit.title, 120) for hit in records}


def _choices(finding: FindingHit) -> list[Choice]:
    digits = map(str, count(1))
    choices = []
    # Those that take one key come first, so that the digits run in the order of the page.
    for verdict in sorted(finding.verdicts, key=lambda verdict: verdict in _NEEDS):
        key = _KEYS.get(verdict) or next(digits)
        field, prompt = _NEEDS.get(verdict, ("", ""))
        choices.append(Choice(verdict, _label(finding.check, verdict), key, field, prompt))
    return choices


def _rows(name: str, value: Any) -> Iterator[tuple[str, list[Reply]]]:
    """Yield one detail's labels, each with its values. A value has a `title`, and an `id` if it is a record."""
    if isinstance(value, dict) and "id" not in value:
        for inner, part in value.items():
            yield from _rows(f"{name} of" if inner == "of" else inner, part)
        return
    values = value if isinstance(value, list) else [value]
    titled = [item if isinstance(item, dict) else {"title": str(item)} for item in values]
    yield name.replace("_", " "), titled


def _label(check: str, verdict: str) -> str:
    if verdict == "dismiss" and check in _DISMISSALS:
        return _DISMISSALS[check]
    return _LABELS.get(verdict) or verdict.replace("_", " ").capitalize()
