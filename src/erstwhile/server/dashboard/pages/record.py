"""The page of one record or passage: what it says, who said so, and what became of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, Literal

from starlette.responses import Response

from erstwhile.app.reflect.findings import CHECKS, Scope
from erstwhile.app.reflect.queue import finding_hit, findings
from erstwhile.model.errors import NotFound
from erstwhile.model.records import Passage, Record, parse_citation
from erstwhile.model.replies import Reply, compact
from erstwhile.model.requests.reads import Fetch
from erstwhile.model.requests.types import read_date
from erstwhile.recall.explore.frames import frame
from erstwhile.recall.explore.graph import Graph, in_turns
from erstwhile.recall.fetch import FetchReply, RecordDetails, ShownEvidence, ShownLink, fetch_item
from erstwhile.recall.hits import ShortHit, when
from erstwhile.recall.state import merges
from erstwhile.recall.state.code_changes import project_said_in
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.similar import similar
from erstwhile.recall.view import View
from erstwhile.server.dashboard.checkouts import CheckoutPlace
from erstwhile.server.dashboard.formatting import Run, quoted
from erstwhile.server.dashboard.pages.editing import edit_form
from erstwhile.server.dashboard.pages.pairs import undecided
from erstwhile.server.dashboard.pages.session import reading
from erstwhile.server.dashboard.period_chart import period_chart
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.server.dashboard.templating import html
from erstwhile.server.dashboard.transcript import transcript
from erstwhile.store.vault import VAULT_ORIGIN

_PAGE_CHARS = 20_000
_MAX_REVISIONS = 20
_MAX_CLAIMS = 50
_FRAME_WORK = 200
# The end of a claim at which an entity may stand, and whether the claim gives a plain value.
_ROLES: list[tuple[Literal["subject", "object"], bool]] = [("subject", False), ("subject", True), ("object", False)]
_LINK_HEADINGS = {
    ("premise", "out"): "Rests on",
    ("premise", "in"): "Is a premise of",
    ("replaces", "out"): "Replaces",
    ("replaces", "in"): "Replaced by",
    ("contradicts", "out"): "Contradicts",
    ("contradicts", "in"): "Contradicts",
    ("variant", "out"): "Variants",
    ("variant", "in"): "Variants",
    ("merged", "out"): "Merged into",
    ("merged", "in"): "Merged into this",
    ("about", "out"): "About",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class _Revision:
    """A revision, with the name, the old text and the new of each part in which it differs from the one before."""

    rev: int
    citation: str
    change: str
    at: str
    by: str
    reason: str
    differences: list[tuple[str, str, str]]


@page("/records/{id}", section="search")
def record(visit: Visit) -> Shown | Response:
    """Show a record or a passage, or say why there is none."""
    id = id_in(visit)
    with visit.view() as view:
        found = view.passage(id) or view.find(id)
        if found:
            request = Fetch(id=visit.parts["id"], offset=visit.number("offset"), max_chars=_PAGE_CHARS, around=0)
            fetched = fetch_item(view, request, actor="")
            if isinstance(found, Passage):
                return _passage_page(visit, view, found, fetched)
            return _record_page(visit, view, found, fetched)
        is_erased = view.is_erased(id)
    with visit.session.space().view() as today:
        is_later = bool(today.passage(id) or today.find(id))
    return html("record_missing.html", "No such record", 404, visit=visit, is_erased=is_erased, is_later=is_later)


def id_in(visit: Visit) -> str:
    """Return the id in a page's address. A name is refused: the browser's history would keep it after an erasure."""
    cited = parse_citation(visit.parts["id"])
    if not cited:
        raise NotFound("That is not the id of a record. Search for the record instead.")
    return cited[0]


def _passage_page(visit: Visit, view: View, passage: Passage, fetched: FetchReply) -> Shown:
    """Show a passage in its place in its conversation or document."""
    values = reading(visit, view, view.record(passage.record), passage) | {
        "hit": fetched.as_reply(),
        "checkout": _checkout(visit, view, passage, fetched),
        "finding": None,
        "is_earlier_text": not view.stands(passage),
    }
    return Shown("session.html", "Passage", values)


def _checkout(visit: Visit, view: View, said: Record | Passage, fetched: FetchReply) -> CheckoutPlace | None:
    """Return the checkout in which the code was found to have changed, if it was."""
    if visit.checkouts and {"code_changed", "unmerged"} & set(fetched.hit.labels):
        return visit.checkouts.place(project_said_in(view, said))
    return None


def _code_finding(view: View, record: Record) -> Reply | None:
    """Return the open finding that a claim's code has changed, if there is one."""
    check = CHECKS["code_changed"]
    finding = next(findings(Scope(view, among=[record.id]), check), None)
    return finding_hit(view, check, finding).as_reply() if finding else None


def _record_page(visit: Visit, view: View, record: Record, fetched: FetchReply) -> Shown:
    details = fetched.details
    assert isinstance(details, RecordDetails)
    claims, has_more_claims = _claims_about(view, record) if record.kind == "entity" else ([], False)
    moment = read_date(visit.text("valid_at")) if visit.text("valid_at") else None
    fields = {name: value for name, value in details.fields.items() if visit.is_owner or not _is_place(record, name)}
    can_act = visit.is_owner and not visit.text("known_at") and not details.latest
    can_judge = can_act and not moment and "code_changed" in fetched.hit.labels
    values = {
        "hit": fetched.as_reply(),
        "checkout": _checkout(visit, view, record, fetched),
        "finding": _code_finding(view, record) if can_judge else None,
        "undecided": undecided(view, [fetched.as_reply()]),
        "alike": _alike(view, record, fetched.as_reply()) if can_act else [],
        "form": edit_form(view, record) if can_act else None,
        "record": record,
        "fields": {name: _plainly(value) for name, value in fields.items()},
        "periods": period_chart(view, record, claims, moment),
        "assertions": _assertions(view, details),
        "revisions": _revisions(view, record),
        "links": _links_by_heading(details.links, claims),
        "claims": [ShortHit.of(view, claim).as_reply() for claim in claims],
        "has_more_claims": has_more_claims,
        "transcript": transcript(visit, view, record) if record.kind == "source" else None,
        "next_offset": fetched.next_offset,
        "has_frame": _has_frame(view, record),
        "is_file": record.kind == "note" and record.origin.startswith(VAULT_ORIGIN),
        "can_act": can_act,
    }
    return Shown("record.html", record.kind.capitalize(), values)


def _alike(view: View, record: Record, hit: Reply) -> list[Reply]:
    """Return the older claims that this one may outdate or repeat, besides those that are folded under it."""
    if hit["status"] != "current":
        return []
    folded = {old["id"] for old in hit.get("older", [])}
    return [ShortHit.beside(view, record, old).as_reply() for old in similar(view, record) if old.id not in folded]


def _revisions(view: View, record: Record) -> list[_Revision]:
    """Return a record's latest revisions, the newest first."""
    versions: list[Record] = []
    for version in view.ledger.versions(Record, view.position, id=record.id):
        if not versions or version.rev != versions[-1].rev:
            versions.append(version)
    # The first is compared with itself, and so differs in nothing.
    pairs = list(pairwise([*versions[:1], *versions]))[-_MAX_REVISIONS:]
    return [_revision(view, old, new) for old, new in reversed(pairs)]


def _revision(view: View, old: Record, new: Record) -> _Revision:
    change = view.ledger.change(position=new.since)
    assert change is not None
    before = _wording(view, old)
    after = _wording(view, new)
    differing = [name for name in before | after if before.get(name) != after.get(name)]
    return _Revision(
        rev=new.rev,
        citation=new.citation,
        change=change.id,
        at=when(change.at),
        by=judge_of(view, change.actor),
        reason=change.reason,
        differences=[(name, before.get(name, ""), after.get(name, "")) for name in differing],
    )


def _wording(view: View, record: Record) -> dict[str, str]:
    """Return each part of a revision as text, under its heading."""
    target = _name(view, record.object) or record.value
    triple = f"{_name(view, record.subject)} {record.relation.replace('_', ' ')} {target}".strip()
    wording = {"Title": record.title, "Text": record.text, "Relation": triple}
    for name, value in record.fields.items():
        if not _is_place(record, name):
            wording[f"Field {name}"] = _plainly(value)
    return wording


def _name(view: View, id: str) -> str:
    found = view.find(id) if id else None
    if not found:
        return ""
    return found.title or found.text


def _is_place(record: Record, field: str) -> bool:
    """Tell whether a field says where an imported file lay, which is the owner's business."""
    return bool(record.origin) and field in ("path", "cwd")


def _plainly(value: Any) -> str:
    """Return a field's value, which may be any JSON, as plain text."""
    if isinstance(value, list):
        return "; ".join(map(_plainly, value))
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_plainly(item)}" for name, item in value.items())
    return value if isinstance(value, str) else compact(value)


def _assertions(view: View, details: RecordDetails) -> list[Reply]:
    """Return for the template each assertion, the newest first, with its evidence and the words that it cites."""
    evidence_by_assertion = {evidence.assertion: evidence for evidence in details.evidence}
    rows = []
    for assertion in reversed(details.assertions):
        evidence = evidence_by_assertion.get(assertion.id)
        row = assertion.as_reply()
        row["evidence"] = evidence.as_reply() if evidence else {}
        row["runs"] = _cited_words(view, evidence) if evidence else []
        rows.append(row)
    return rows


def _cited_words(view: View, evidence: ShownEvidence) -> list[Run]:
    """Return the cited passage with the quote marked, or else the quote alone."""
    passage = view.passage(evidence.passage)
    return quoted(passage.text.strip() if passage else evidence.quote, [evidence.quote])


def _claims_about(view: View, entity: Record) -> tuple[list[Record], bool]:
    """Return the newest claims that name an entity or are about it, and whether there may be more."""
    queries = view.tables.records
    ids = merges.ids(view, entity.id)
    streams: list[Iterator[str]] = []
    for id in ids:
        for role, valued in _ROLES:
            naming = queries.triples(view.position, worlds=[entity.world], relations=[], at=(role, id), valued=valued)
            streams.append(claim.id for claim in naming)
    for id in ids:
        streams.append(link.source for link in queries.links(view.position, kind="about", at=("target", id)))
    found = list(islice(in_turns(streams), _MAX_CLAIMS + 1))
    view.preload(found)
    records = merges.roots(view, found[:_MAX_CLAIMS])
    claims = [record for record in records if record.status == "active" and record.kind == "claim"]
    return claims, len(found) > _MAX_CLAIMS


def _links_by_heading(links: Sequence[ShownLink], listed: list[Record]) -> dict[str, list[Reply]]:
    """Group the links for the template, without the claims that the page lists already."""
    listed_ids = {claim.id for claim in listed}
    groups: dict[str, dict[str, ShownLink]] = defaultdict(dict)
    for link in links:
        heading = _LINK_HEADINGS.get((link.kind, link.direction))
        if heading or link.hit.id not in listed_ids:
            groups[heading or "Named by"][link.hit.id] = link
    return {heading: [link.as_reply() for link in group.values()] for heading, group in groups.items()}


def _has_frame(view: View, record: Record) -> bool:
    if record.kind != "entity":
        return False
    found = frame(Graph(view, worlds=[record.world], work=_FRAME_WORK), record)
    return bool(found.roles) or any(found.layers.values())
