"""`fetch`: one record or passage, whole, with where it came from and what became of it."""

from dataclasses import replace
from typing import get_args

from erstwhile.model.errors import NotFound
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Passage, Record, parse_citation
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests.reads import Fetch
from erstwhile.recall import ties
from erstwhile.recall.hits import locator, newer_hits, passage_hit, proposal_hit, record_hit, short_hit, when
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.labels import changed_premises, clashing_premises, corroboration, disputes, strength
from erstwhile.recall.state.status import status_of
from erstwhile.recall.usage import helped
from erstwhile.recall.view import View

# Of each list: a much-linked record must not flood the caller.
_MOST = 25
_LISTED = 100  # of a source's passages


def fetch(view: View, request: Fetch, actor: str) -> Reply:
    id, rev = parse_citation(request.id) or ("", None)
    end = request.offset + request.max_chars
    if id and (passage := view.passage(id)):
        hit = _passage(view, passage)
    elif id and (proposal := view.tables.proposals.find(id)) and (proposal.id, proposal.actor) == (id, actor):
        hit = proposal_hit(view, proposal)
    else:
        record = view.named(request.id, request.world or REAL)
        hit = _record(view, record if id else merges.root(view, record.id), rev, end)
    text = hit["text"]
    hit["text"] = text[request.offset : end]
    return hit | without_empty(next_offset=end < len(text) and end, notice=REFERENCE)


def _passage(view: View, passage: Passage) -> Reply:
    """A long message is several passages. Its citation leads to all of it, since it was one hit."""
    record = view.record(passage.record)
    then = view.position if view.stands(passage) else passage.since
    first = passage.ordinal - passage.piece
    pieces = view.ledger.passages(then, record.id, start=first, limit=passage.piece + 200)
    whole = [piece for piece in pieces if piece.ordinal - piece.piece == first]
    text = "".join(piece.text for piece in whole) if record.type == "conversation" else passage.text
    before = view.ledger.passages(then, record.id, start=max(first - 1, 0), limit=min(first, 1))
    citing = view.ledger.rows(Assertion, view.position, passage=[piece.id for piece in whole], limit=_MOST)
    claims = filter(None, map(view.find, dict.fromkeys(assertion.record for assertion in citing)))
    return passage_hit(view, passage, text=text) | without_empty(
        publisher=record.publisher,
        fields=record.kind == "source" and record.fields,
        previous=before and before[0].id,
        next=len(pieces) > len(whole) and pieces[len(whole)].id,
        helped=helped(view, passage.id) or None,
        cited_by=[short_hit(view, claim) for claim in claims],
    )


def _record(view: View, today: Record, rev: int | None, end: int) -> Reply:
    """A source's text goes at least to just past `end`."""
    revisions: dict[int, Record] = {}
    for version in view.ledger.versions(Record, view.position, id=today.id):
        revisions.setdefault(version.rev, version)
    if rev is not None and rev not in revisions:
        raise NotFound(f"{today.id} has no revision {rev}. The latest is {today.citation}.")
    record = today if rev in (None, today.rev) else replace(revisions[rev or 0], status=today.status)
    passages = _passages_past(view, record, end) if record.kind == "source" else []
    assertions = view.assertions(record.id) if today.status == "merged" else merges.sayings(view, record.id)
    return record_hit(view, record, text=_transcript(record, passages) if passages else None) | without_empty(
        latest=record.rev != today.rev and today.citation,
        **_triple(view, record),
        fields=record.fields,
        aliases=list(record.aliases),
        publisher=record.publisher,
        confidence=record.confidence,
        importance=record.importance,
        helped=helped(view, record.id) or None,
        **_truth(view, today),
        passages=[{"id": passage.id, "locator": locator(passage)} for passage in passages[:_LISTED]],
        assertions=[_assertion(view, assertion) for assertion in assertions[-_MOST:]],
        assertion_count=len(assertions) > _MOST and len(assertions),
        evidence=[found for assertion in assertions[-_MOST:] if (found := _evidence(view, assertion))],
        made_in=ties.made_in(view, assertions[:_MOST]),
        links=_links(view, record),
        history=[
            *[_revision(view, old) for old in reversed(revisions.values()) if old.rev != record.rev][:_MOST],
            *_short(view, history.predecessors(view, today.id)),
        ],
    )


def _truth(view: View, record: Record) -> Reply:
    """How far to believe it, and why."""
    if record.status == "merged":
        return {"merged_into": merges.root(view, record.id).id}
    if record.kind == "source" or record.status == "retracted":
        return {}
    return {
        "strength": round(strength(view, record), 2),
        "corroboration": record.kind == "claim" and corroboration(view, record),
        "newer": newer_hits(view, record),
        "disputed_by": _short(view, disputes(view, record)),
        "changed_premises": _short(view, changed_premises(view, record.id)),
        "clashing_premises": _short(view, clashing_premises(view, record.id)),
    }


def _short(view: View, records: list[Record]) -> list[Reply]:
    return [short_hit(view, record) for record in records[:_MOST]]


def _passages_past(view: View, source: Record, end: int) -> list[Passage]:
    """From the first, and always as many as are listed."""
    found: list[Passage] = []
    size, length = _LISTED, 0
    while True:
        start = found[-1].ordinal + 1 if found else 0
        found += (more := view.ledger.passages(view.position, source.id, start=start, limit=size))
        length += len(_transcript(source, more))
        if len(more) < size or length > end:
            return found
        size = len(found)


def _transcript(source: Record, passages: list[Passage]) -> str:
    if source.type != "conversation":
        return "".join(passage.text for passage in passages)
    return "".join(
        passage.text if passage.piece else f"\n\n{passage.speaker or 'unknown'}: {passage.text}" for passage in passages
    ).lstrip()


def _triple(view: View, record: Record) -> Reply:
    names: Reply = {}
    for role, id in (("subject", record.subject), ("object", record.object)):
        for found in merges.roots(view, [id] if id else []):
            names |= {role: found.title or headline(found.text), f"{role}_id": found.id}
    return names | {"relation": record.relation, "value": record.value}


def _assertion(view: View, assertion: Assertion) -> Reply:
    return without_empty(
        id=assertion.id,
        by=judge_of(view, assertion.speaker),
        at=when(assertion.said_at),
        stance=assertion.stance != "says" and assertion.stance,
        text=assertion.wording,
        valid_from=assertion.valid_from,
        valid_until=assertion.valid_until,
        replaced_by=assertion.successor,
    )


def _evidence(view: View, assertion: Assertion) -> Reply:
    found = without_empty(quote=assertion.quote, url=assertion.url, commit=assertion.commit, path=assertion.path)
    if assertion.passage and (passage := view.passage(assertion.passage)):
        hit = passage_hit(view, passage)
        found = {"passage": passage.id, **found} | {
            name: hit[name] for name in ("source", "title", "locator", "status")
        }
        found |= without_empty(labels=[label for label in hit.get("labels", ()) if label == "untrusted"])
    elif assertion.passage and view.is_erased(assertion.passage):
        found |= {"passage": assertion.passage, "status": "erased"}
    return found and found | {"assertion": assertion.id}


def _links(view: View, record: Record) -> list[Reply]:
    ids = [record.id] if record.status == "merged" else merges.ids(view, record.id)
    own = (link for id in ids for link in view.links_from(id))
    outgoing = [(link.kind, "out", link.target) for link in own if link.kind != "merged" or link.source == record.id]
    incoming: list[tuple[str, str, str]] = [
        (link.kind, "in", link.source)
        for kind in get_args(LinkKind)
        for link in view.ledger.rows(Link, view.position, target=ids, kind=kind, limit=_MOST)
    ]
    edges = [*_edges(view, ids, "subject"), *_edges(view, ids, "object")]
    return [
        {"kind": kind, "direction": direction, **short_hit(view, other)}
        for kind, direction, id in [*outgoing[:_MOST], *incoming, *edges]
        if (other := view.find(id))
    ]


def _edges(view: View, ids: list[str], end: str) -> list[tuple[str, str, str]]:
    """The latest claims with one of these ids at that end, those that hold first."""
    claims = view.records(id=view.tables.records.claims_at(view.position, end, ids, _MOST))
    view.preload(claim.id for claim in claims)
    claims.sort(key=lambda claim: (status_of(view, claim) != "current", -claim.since))
    return [(claim.relation, "out" if end == "subject" else "in", claim.id) for claim in claims]


def _revision(view: View, version: Record) -> Reply:
    change = view.ledger.change(position=version.since)
    assert change is not None
    return without_empty(
        citation=version.citation,
        text=headline(version.text or version.title, 400),
        at=when(change.at),
        by=judge_of(view, change.actor),
        change=change.id,
        reason=change.reason,
    )
