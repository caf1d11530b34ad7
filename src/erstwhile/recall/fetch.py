"""`fetch`: one record or passage, whole, with where it came from and what became of it."""

from dataclasses import dataclass, field, replace
from typing import Any, get_args

from erstwhile.model.errors import NotFound
from erstwhile.model.records import REAL, Assertion, Link, LinkKind, Passage, Record, parse_citation
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, REFERENCE, ReplyRecord, headline
from erstwhile.model.requests.reads import Fetch
from erstwhile.model.steps import Commit, files_in
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.code_lines import ComparedLines, compared_lines
from erstwhile.recall.commits import counterparts
from erstwhile.recall.hits import Hit, PassageHit, ProposalHit, RecordHit, ShortHit, locator, newer_beside, when
from erstwhile.recall.sessions import ShownDigest, digests_of, is_session
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.corroboration import Corroboration, corroboration_of
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.labels import changed_premises, clashing_premises, disputes, strength
from erstwhile.recall.state.status import status_of
from erstwhile.recall.state.updates import folded_under
from erstwhile.recall.ties import MadeIn, made_in
from erstwhile.recall.turns import Surroundings, surroundings
from erstwhile.recall.usage import helped
from erstwhile.recall.view import View

# Of each list: a much-linked record must not flood the caller.
_MAX_ITEMS = 25
_LISTED_PASSAGES = 100
_MAX_PIECES = 200  # of one message, past the piece that was asked for
_REVISION_CHARS = 400
_SESSION_CHARS = 4_000


@dataclass(frozen=True, slots=True)
class ListedPassage(ReplyRecord):
    """A line in a source's table of contents."""

    id: str
    locator: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownAssertion(ReplyRecord):
    """One occasion on which a record was stated, confirmed or ended."""

    id: str
    by: str
    at: str
    stance: str  # empty for the usual one, "says"
    text: str
    valid_from: str
    valid_until: str
    replaced_by: str


@dataclass(frozen=True, slots=True)
class PassagePlace(ReplyRecord):
    """Where a cited passage is."""

    source: str
    title: str = field(metadata=ALWAYS_SHOWN)
    locator: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownEvidence(ReplyRecord):
    """What an assertion rests on."""

    passage: str = ""
    quote: str
    url: str
    commit: str
    path: str
    place: PassagePlace | None = field(default=None, metadata=INLINE)
    status: str = ""
    labels: tuple[str, ...] = ()
    assertion: str


@dataclass(frozen=True, slots=True)
class ShownLink(ReplyRecord):
    """A record that is linked to the fetched one, or a claim that names it."""

    kind: str = field(metadata=ALWAYS_SHOWN)
    direction: str
    hit: ShortHit = field(metadata=INLINE)


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownRevision(ReplyRecord):
    """Another wording of the fetched record, with the change that made it."""

    citation: str
    text: str
    at: str
    by: str
    change: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Credibility(ReplyRecord):
    """How far to believe a record, and why."""

    merged_into: str = ""
    strength: float | None = None
    corroboration: Corroboration | None = None
    older: tuple[ShortHit, ...] = ()
    newer: tuple[ShortHit, ...] = ()
    disputed_by: tuple[ShortHit, ...] = ()
    changed_premises: tuple[ShortHit, ...] = ()
    clashing_premises: tuple[ShortHit, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordDetails(ReplyRecord):
    """What `fetch` adds to a record's hit."""

    latest: str  # the citation of the latest revision, if an earlier one was asked for
    subject: str
    subject_id: str
    object: str
    object_id: str
    relation: str
    value: str
    fields: dict[str, Any]
    aliases: tuple[str, ...]
    publisher: str
    confidence: float | None
    importance: float | None
    helped: int | None
    credibility: Credibility = field(metadata=INLINE)
    digest: ShownDigest | None
    passages: tuple[ListedPassage, ...]
    assertions: tuple[ShownAssertion, ...]
    assertion_count: int | None  # only if some are left out
    evidence: tuple[ShownEvidence, ...]
    made_in: MadeIn | None
    links: tuple[ShownLink, ...]
    history: tuple[ShownRevision | ShortHit, ...]


@dataclass(frozen=True, slots=True)
class SameCommit(ReplyRecord):
    """A commit's other passage: the step that made an imported commit, or the imported commit that a step made."""

    id: str
    hash: str
    source: str
    title: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PassageDetails(ReplyRecord):
    """What `fetch` adds to a passage's hit."""

    publisher: str
    fields: dict[str, Any]
    previous: str
    next: str
    helped: int | None
    cited_by: tuple[ShortHit, ...]
    files: tuple[str, ...]  # of an imported commit
    same_commit: SameCommit | None
    around: Surroundings = field(metadata=INLINE)


@dataclass(frozen=True, slots=True)
class FetchReply(ReplyRecord):
    """The reply of `fetch`. A proposal has no details."""

    hit: Hit = field(metadata=INLINE)
    details: RecordDetails | PassageDetails | None = field(default=None, metadata=INLINE)
    code_lines: tuple[ComparedLines, ...] = ()  # only in full detail: an agent can read the code itself
    next_offset: int | None = None
    notice: str = REFERENCE
    space: str = ""  # named if the caller has several


@dataclass(frozen=True, slots=True)
class Missing(ReplyRecord):
    """One of several ids that leads to nothing, and why."""

    id: str
    error: str


@dataclass(frozen=True, slots=True)
class SeveralFetched(ReplyRecord):
    """The reply of `fetch` for several ids."""

    results: list[FetchReply] = field(metadata=ALWAYS_SHOWN)
    missing: list[Missing]
    notice: str = REFERENCE


def fetch_item(view: View, request: Fetch, actor: str, shares: int = 1) -> FetchReply:
    """Return the record, passage or proposal that is asked for, with one page of its text.

    It has one of `shares` equal parts of the budget. Unless asked for more, a model gets a session's digest with only
    the start of its transcript, and little around a passage.
    """
    is_sparing = request.detail == "concise" and "max_chars" not in request.model_fields_set
    request = request.model_copy(update={"max_chars": max(request.max_chars // shares, 1)})
    end = request.offset + request.max_chars
    whole = _look_up(view, request, actor, end, is_sparing=is_sparing)
    if is_sparing and isinstance(whole.details, RecordDetails) and whole.details.digest:
        end = min(end, request.offset + _SESSION_CHARS)
        whole = replace(whole, details=replace(whole.details, passages=whole.details.passages[:_MAX_ITEMS]))
    text = whole.hit.text
    hit = replace(whole.hit, text=text[request.offset : end])
    lines = _code_lines(view, hit) if request.detail == "full" else ()
    return FetchReply(hit, whole.details, lines, next_offset=end if end < len(text) else None)


def _code_lines(view: View, hit: Hit) -> tuple[ComparedLines, ...]:
    if "code_changed" not in hit.labels:
        return ()
    return compared_lines(view, view.passage(hit.id) or view.record(hit.id))


def _look_up(view: View, request: Fetch, actor: str, end: int, *, is_sparing: bool) -> FetchReply:
    """Find what an id or a name stands for. A proposal is shown only to the actor who made it."""
    id, rev = parse_citation(request.id) or ("", None)
    if id:
        passage = view.passage(id)
        if passage:
            return _passage(view, passage, request, is_sparing=is_sparing)
        proposal = view.tables.proposals.find(id)
        if proposal and proposal.id == id and proposal.actor == actor:
            return FetchReply(ProposalHit.of(view, proposal))
    record = view.named(request.id, request.world or REAL)
    if not id:
        record = merges.root(view, record.id)
    return _record(view, record, rev, end)


def _passage(view: View, passage: Passage, request: Fetch, *, is_sparing: bool) -> FetchReply:
    """Return a passage with its neighbours and the claims that cite it.

    A long message is several passages. Its citation leads to all of it, since it was one hit.
    """
    record = view.record(passage.record)
    position = view.position if view.stands(passage) else passage.since
    first = passage.ordinal - passage.piece
    following = view.ledger.passages(position, record.id, start=first, limit=passage.piece + _MAX_PIECES)
    pieces = [piece for piece in following if piece.ordinal - piece.piece == first]
    text = "".join(piece.text for piece in pieces) if record.type in ("conversation", "commits") else passage.text
    around = Surroundings()
    if record.type == "conversation" and request.around and not request.offset and view.stands(passage):
        around = surroundings(view, pieces, request.around, request.max_chars - len(text), is_sparing=is_sparing)
    before = view.ledger.passages(position, record.id, start=first - 1, limit=1) if first else []
    citing = view.ledger.rows(Assertion, view.position, passage=[piece.id for piece in pieces], limit=_MAX_ITEMS)
    claims = [view.find(id) for id in dict.fromkeys(assertion.record for assertion in citing)]
    details = PassageDetails(
        publisher=record.publisher,
        fields=record.fields if record.kind == "source" else {},
        previous=before[0].id if before else "",
        next=following[len(pieces)].id if len(following) > len(pieces) else "",
        helped=helped(view, passage.id) or None,
        cited_by=tuple(ShortHit.of(view, claim) for claim in claims if claim),
        files=_files_of_commit(passage, following) if record.type == "commits" else (),
        same_commit=_same_commit(view, record, pieces[0]) if passage.step == "commit" else None,
        around=around,
    )
    return FetchReply(PassageHit.of(view, passage, text=text), details)


def _digest(view: View, session: Record) -> ShownDigest:
    digest = digests_of(view, [session])[session.id]
    return digest.shown(_MAX_ITEMS, digest.code_changes(view, _MAX_ITEMS))


def _files_of_commit(commit: Passage, following: list[Passage]) -> tuple[str, ...]:
    steps = [step for step in following if step.step == "files" and step.turn == commit.origin]
    return tuple(change.path for step in steps for change in files_in(step.text))


def _same_commit(view: View, source: Record, commit: Passage) -> SameCommit | None:
    other_type = "conversation" if source.type == "commits" else "commits"
    same = counterparts(view, [commit], other_type).get(commit.id)
    if same is None:
        return None
    return SameCommit(same.id, Commit.of(same.text).hash, same.record, view.record(same.record).title)


def _record(view: View, latest: Record, rev: int | None, end: int) -> FetchReply:
    """Return a record at the revision `rev`. A source's text goes at least to just past `end`."""
    revisions: dict[int, Record] = {}
    for version in view.ledger.versions(Record, view.position, id=latest.id):
        revisions.setdefault(version.rev, version)
    if rev is not None and rev not in revisions:
        raise NotFound(f"{latest.id} has no revision {rev}. The latest is {latest.citation}.")
    record = latest
    if rev is not None and rev != latest.rev:
        record = replace(revisions[rev], status=latest.status)

    passages = _passages_past(view, record, end) if record.kind == "source" else []
    hit = RecordHit.of(view, record, text=_transcript(record, passages) if passages else None)

    assertions = view.assertions(record.id) if latest.status == "merged" else merges.assertions_of(view, record.id)
    shown_assertions = assertions[-_MAX_ITEMS:]
    evidence = [_evidence(view, assertion) for assertion in shown_assertions]
    subject, subject_id = _name_and_id(view, record.subject)
    object_name, object_id = _name_and_id(view, record.object)
    other_revisions = [version for version in reversed(revisions.values()) if version.rev != record.rev]
    details = RecordDetails(
        latest=latest.citation if record.rev != latest.rev else "",
        subject=subject,
        subject_id=subject_id,
        object=object_name,
        object_id=object_id,
        relation=record.relation,
        value=record.value,
        fields=record.fields,
        aliases=record.aliases,
        publisher=record.publisher,
        confidence=record.confidence,
        importance=record.importance,
        helped=helped(view, record.id) or None,
        credibility=_credibility(view, latest),
        digest=_digest(view, record) if is_session(record) else None,
        passages=tuple(ListedPassage(passage.id, locator(passage)) for passage in passages[:_LISTED_PASSAGES]),
        assertions=tuple(_assertion(view, assertion) for assertion in shown_assertions),
        assertion_count=len(assertions) if len(assertions) > _MAX_ITEMS else None,
        evidence=tuple(item for item in evidence if item),
        made_in=made_in(view, assertions[:_MAX_ITEMS]),
        links=_links(view, record),
        history=(
            *(_revision(view, version) for version in other_revisions[:_MAX_ITEMS]),
            *_short_hits(view, history.predecessors(view, latest.id)),
        ),
    )
    return FetchReply(hit, details)


def _credibility(view: View, record: Record) -> Credibility:
    if record.status == "merged":
        return Credibility(merged_into=merges.root(view, record.id).id)
    if record.kind == "source" or record.status == "retracted":
        return Credibility()
    return Credibility(
        strength=round(strength(view, record), 2),
        corroboration=corroboration_of(view, record) if record.kind == "claim" else None,
        older=_short_hits(view, folded_under(view, record)),
        newer=newer_beside(view, record),
        disputed_by=_short_hits(view, disputes(view, record)),
        changed_premises=_short_hits(view, changed_premises(view, record.id)),
        clashing_premises=_short_hits(view, clashing_premises(view, record.id)),
    )


def _short_hits(view: View, records: list[Record]) -> tuple[ShortHit, ...]:
    return tuple(ShortHit.of(view, record) for record in records[:_MAX_ITEMS])


def _passages_past(view: View, source: Record, end: int) -> list[Passage]:
    """Return a source's passages from the first to just past the character `end`, and at least those to be listed."""
    passages: list[Passage] = []
    batch_size = _LISTED_PASSAGES
    length = 0
    while True:
        start = passages[-1].ordinal + 1 if passages else 0
        batch = view.ledger.passages(view.position, source.id, start=start, limit=batch_size)
        passages += batch
        length += len(_transcript(source, batch))
        if len(batch) < batch_size or length > end:
            return passages
        batch_size = len(passages)


def _transcript(source: Record, passages: list[Passage]) -> str:
    """Join passages into one text. In a conversation, each message begins with its speaker."""
    parts = []
    for passage in passages:
        if source.type in ("conversation", "commits") and not passage.piece:
            parts.append(f"\n\n{passage.speaker or 'unknown'}: ")
        parts.append(passage.text)
    text = "".join(parts)
    return text.lstrip() if source.type in ("conversation", "commits") else text


def _name_and_id(view: View, id: str) -> tuple[str, str]:
    """Return the name and the id of a claim's subject or object, as it is after any merges."""
    found = merges.roots(view, [id]) if id else []
    if not found:
        return "", ""
    return found[0].title or headline(found[0].text), found[0].id


def _assertion(view: View, assertion: Assertion) -> ShownAssertion:
    return ShownAssertion(
        id=assertion.id,
        by=judge_of(view, assertion.speaker),
        at=when(assertion.said_at),
        stance="" if assertion.stance == "says" else assertion.stance,
        text=assertion.wording,
        valid_from=local_bound(assertion.valid_from),
        valid_until=local_bound(assertion.valid_until),
        replaced_by=assertion.successor,
    )


def _evidence(view: View, assertion: Assertion) -> ShownEvidence | None:
    """Return what an assertion rests on, or None if it came without evidence."""
    evidence = ShownEvidence(
        quote=assertion.quote, url=assertion.url, commit=assertion.commit, path=assertion.path, assertion=assertion.id
    )
    passage = view.passage(assertion.passage) if assertion.passage else None
    if passage:
        hit = PassageHit.of(view, passage)
        place = PassagePlace(hit.source, hit.title, hit.locator)
        labels = tuple(label for label in hit.labels if label == "untrusted")
        return replace(evidence, passage=passage.id, place=place, status=hit.status, labels=labels)
    if assertion.passage and view.is_erased(assertion.passage):
        return replace(evidence, passage=assertion.passage, status="erased")
    if assertion.quote and not (assertion.url or assertion.commit or assertion.path):
        return replace(evidence, labels=("unverified",))  # only its author says that this was said
    if assertion.url or assertion.commit or assertion.path:
        return evidence
    return None


def _links(view: View, record: Record) -> tuple[ShownLink, ...]:
    """Return a record's links out, its links in, and the claims that have it as their subject or object."""
    ids = [record.id] if record.status == "merged" else merges.ids(view, record.id)
    outgoing = [link for id in ids for link in view.links_from(id) if link.kind != "merged" or link.source == record.id]
    ends: list[tuple[str, str, str]] = [(link.kind, "out", link.target) for link in outgoing[:_MAX_ITEMS]]
    for kind in get_args(LinkKind):
        incoming = view.ledger.rows(Link, view.position, target=ids, kind=kind, limit=_MAX_ITEMS)
        ends += [(link.kind, "in", link.source) for link in incoming]
    ends += [(claim.relation, "out", claim.id) for claim in _claims_at(view, ids, "subject")]
    ends += [(claim.relation, "in", claim.id) for claim in _claims_at(view, ids, "object")]
    links = []
    for kind, direction, id in ends:
        other = view.find(id)
        if other:
            links.append(ShownLink(kind, direction, ShortHit.of(view, other)))
    return tuple(links)


def _claims_at(view: View, ids: list[str], end: str) -> list[Record]:
    """Return the latest claims with one of these ids at that end, those that hold first."""
    claims = view.records(id=view.tables.records.claims_at(view.position, end, ids, _MAX_ITEMS))
    view.preload(claim.id for claim in claims)
    return sorted(claims, key=lambda claim: (status_of(view, claim) != "current", -claim.since))


def _revision(view: View, version: Record) -> ShownRevision:
    change = view.ledger.change(position=version.since)
    assert change is not None
    return ShownRevision(
        citation=version.citation,
        text=headline(version.text or version.title, _REVISION_CHARS),
        at=when(change.at),
        by=judge_of(view, change.actor),
        change=change.id,
        reason=change.reason,
    )
