"""Hits: a record, a passage or a proposal as replies show it."""

from dataclasses import dataclass, field, replace
from typing import Self

from erstwhile.model.code.labels import CODE_LABELS, code_labels, code_words
from erstwhile.model.records import GLOBAL, REAL, Assertion, Passage, Proposal, Record
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.periods import said
from erstwhile.model.time.showing import local_bound, to_the_second
from erstwhile.recall.state import history, merges, similar
from erstwhile.recall.state.citations import claims_from, outdating
from erstwhile.recall.state.code_changes import Said, code_changes
from erstwhile.recall.state.judges import judge_of
from erstwhile.recall.state.labels import awaited, labels
from erstwhile.recall.state.status import periods_of, status_of
from erstwhile.recall.state.trust import is_outside_text, is_untrusted
from erstwhile.recall.state.updates import LIKELY_OUTDATED
from erstwhile.recall.view import View

# How many records of one kind (newer ones, older ones, rivals) are shown under a hit.
MAX_FOLDED = 3
_SHORT_TEXT_CHARS = 400


@dataclass(frozen=True, slots=True, kw_only=True)
class ShortHit(ReplyRecord):
    """A record in a line, as it is shown in a list or under another hit."""

    id: str
    text: str = field(metadata=ALWAYS_SHOWN)
    citation: str = ""
    status: str
    at: str
    by: str = ""
    valid_from: str = ""
    valid_until: str = ""
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()  # what happened to the code that it names
    # These two are set only where the reader could take the record for one from elsewhere.
    project: str = ""
    world: str = ""

    @classmethod
    def of(cls, view: View, record: Record) -> Self:
        """Return the short hit of a record. A note or a source goes by its title."""
        text = record.title if record.kind in ("note", "source") else record.text or record.title
        at, by = attribution(view, record)
        period = periods_of(view, record.id).period()
        return cls(
            id=record.id,
            text=headline(text, _SHORT_TEXT_CHARS),
            citation=record.citation,
            status=status_of(view, record),
            at=at,
            by=by,
            valid_from=local_bound(period.get("valid_from", "")),
            valid_until=local_bound(period.get("valid_until", "")),
            labels=tuple(labels(view, record)),
            code=code_of(view, record),
        )

    @classmethod
    def beside(cls, view: View, record: Record, other: Record) -> Self:
        """Return the hit of `other` to show under `record`. It names its project if that is another."""
        hit = cls.of(view, other)
        if other.project in (record.project, GLOBAL):
            return hit
        return replace(hit, project=other.project)


@dataclass(frozen=True, slots=True, kw_only=True)
class MatchedPassage(ReplyRecord):
    """The passage that matched a question, shown as evidence under the claim that cites it."""

    passage: str
    locator: str
    text: str = field(metadata=ALWAYS_SHOWN)
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()

    @classmethod
    def of(cls, view: View, passage: Passage) -> Self:
        return cls(
            passage=passage.id,
            locator=locator(passage),
            text=passage.text.strip(),
            labels=_passage_labels(view, passage),
            code=code_of(view, passage),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ShortPassage(ReplyRecord):
    """A passage as it is shown under another."""

    id: str
    step: str = ""
    outcome: str = ""
    by: str = ""
    text: str = field(metadata=ALWAYS_SHOWN)
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()

    @classmethod
    def of(cls, view: View, passage: Passage) -> Self:
        """Return the short form of a passage. It carries the same warnings as its own hit would."""
        hit = PassageHit.of(view, passage)
        by = "" if passage.step in ("command", "files") else hit.by
        return cls(
            id=hit.id, step=hit.step, outcome=hit.outcome, by=by, text=hit.text, labels=hit.labels, code=hit.code
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordHit(ReplyRecord):
    """A claim, an entity, a note or a source, with its status and who said it when."""

    id: str
    citation: str
    kind: str
    type: str = field(metadata=ALWAYS_SHOWN)
    title: str = field(metadata=ALWAYS_SHOWN)
    url: str
    text: str = field(metadata=ALWAYS_SHOWN)
    status: str
    at: str
    by: str = field(metadata=ALWAYS_SHOWN)
    valid_from: str = ""
    valid_until: str = ""
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    pinned: bool = False
    tags: tuple[str, ...] = ()
    project: str = ""
    world: str = ""
    # Search adds the rest.
    locator: str = ""
    history: tuple[ShortHit, ...] = ()
    more_history: int | None = None
    older: tuple[ShortHit, ...] = ()  # the current claims that it has likely outdated
    more_older: int | None = None
    newer: tuple[ShortHit, ...] = ()
    disputed_by: tuple[ShortHit, ...] = ()
    evidence: tuple[MatchedPassage, ...] = ()
    score: float | None = None
    why: dict[str, float] | None = None
    space: str = ""

    @classmethod
    def of(
        cls,
        view: View,
        record: Record,
        *,
        text: str | None = None,
        moment: Moment | None = None,
        labelled_for: bool = True,
    ) -> Self:
        """Return the hit of a record, with `text` in place of its own if that is given.

        With a `moment`, the period is the one that held then, and so are the labels if `labelled_for` is true.
        """
        if text is None:
            text = _opening(view, record) if record.kind == "source" else record.text
        at, by = attribution(view, record)
        period = periods_of(view, record.id).period(moment)
        return cls(
            id=record.id,
            citation=record.citation,
            kind=record.kind,
            type=record.type,
            title=record.title or headline(record.text),
            url=_url(view, record.id),
            text=text or record.title,
            status=status_of(view, record),
            at=at,
            by=by,
            valid_from=local_bound(period.get("valid_from", "")),
            valid_until=local_bound(period.get("valid_until", "")),
            labels=tuple(labels(view, record, moment if labelled_for else None)),
            code=code_of(view, record),
            pinned=record.pinned,
            tags=tuple(record.tags),
            project=shown_project(record),
            world=shown_world(record),
        )

    def thinned(self) -> Self:
        """Return the hit with the least that must stand under it."""
        return replace(
            self,
            history=_thinned(self.history),
            older=_thinned(self.older),
            newer=_thinned(self.newer),
            disputed_by=_thinned(self.disputed_by),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class PassageHit(ReplyRecord):
    """A passage. It never changes, so it says when what was taken from it no longer holds, or may not."""

    id: str
    citation: str
    kind: str = "passage"
    title: str = field(metadata=ALWAYS_SHOWN)
    url: str
    text: str = field(metadata=ALWAYS_SHOWN)
    status: str
    at: str
    by: str = field(metadata=ALWAYS_SHOWN)
    source: str
    locator: str
    step: str = ""  # what it is in a coding session, unless it is a prompt or a closing answer
    outcome: str = ""
    project: str = ""
    world: str = ""
    claims: tuple[ShortHit, ...] = ()  # those taken from it that are outdated
    newer: tuple[ShortHit, ...] = ()
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    # Search adds the rest.
    runs: int | None = None  # how often a command was run, if more than once
    continued: tuple[ShortPassage, ...] = ()  # more of the same long message
    before: tuple[ShortPassage, ...] = ()  # of changed files: the prompt or the commit that they were changed for
    then: tuple[ShortPassage, ...] = ()  # what came of it: after an error, the steps that fixed it and the answer
    files: tuple[str, ...] = ()  # those that its turn changed
    more_files: int | None = None
    later: tuple[ShortPassage, ...] = ()  # what likely overturns it, and where its session came back to the matter
    score: float | None = None
    why: dict[str, float] | None = None
    space: str = ""

    @classmethod
    def of(cls, view: View, passage: Passage, *, text: str | None = None) -> Self:
        """Return the hit of a passage, with `text` in place of its own if that is given."""
        record = view.record(passage.record)
        status = status_of(view, record) if view.stands(passage) else "past"
        outdated = outdating(view, passage)
        passage_labels = _passage_labels(view, passage)
        if outdated:
            passage_labels = ("outdated", *passage_labels)
            if status == "current" and len(outdated) == len(claims_from(view, passage)):
                status = "past"
        shown_claims = [claim for claim in outdated if claim.status != "archived"]
        return cls(
            id=passage.id,
            citation=f"{passage.id}@1",
            title=record.title,
            url=_url(view, passage.id),
            text=passage.text.strip() if text is None else text,
            status=status,
            at=when(record.at if passage.at is None else passage.at),
            by=passage.speaker or record.publisher or judge_of(view, record.author),
            source=record.id,
            locator=locator(passage),
            step=passage.step,
            outcome=passage.outcome,
            project=shown_project(record),
            world=shown_world(record),
            claims=tuple(ShortHit.of(view, claim) for claim in shown_claims[:MAX_FOLDED]),
            newer=tuple(ShortHit.of(view, newer) for newer in newer_than_passage(view, passage)[:MAX_FOLDED]),
            labels=passage_labels,
            code=code_of(view, passage),
        )

    def thinned(self) -> Self:
        """Return the hit with the least that must stand under it."""
        return replace(
            self, claims=_thinned(self.claims), newer=_thinned(self.newer), continued=(), files=(), more_files=None
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ProposalHit(ReplyRecord):
    """A proposal, and what became of it."""

    id: str
    citation: str
    kind: str = "proposal"
    title: str = field(metadata=ALWAYS_SHOWN)
    url: str
    text: str = field(metadata=ALWAYS_SHOWN)
    status: str
    at: str
    by: str = field(metadata=ALWAYS_SHOWN)
    unverified_model: str = ""
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()  # in a review, what happened to the code that it names
    reason: str = ""
    certainty: float | None = None
    decided_by: str = ""
    comment: str = ""
    change: str = ""
    space: str = ""  # added by a search of several spaces

    @classmethod
    def of(cls, view: View, proposal: Proposal) -> Self:
        return cls(
            id=proposal.id,
            citation=f"{proposal.id}@1",
            title=proposal.summary,
            url=_url(view, proposal.id),
            text=proposal.summary,
            status=_proposal_status(view, proposal),
            at=when(proposal.at),
            by=judge_of(view, proposal.actor),
            unverified_model=proposal.model,
            labels=("untrusted",) if proposal.untrusted else (),
            reason=proposal.reason,
            certainty=proposal.certainty,
            decided_by=proposal.decided_by,
            comment=proposal.comment,
            change=proposal.change,
        )

    def thinned(self) -> Self:
        """Return the hit as it is, since nothing stands under a proposal."""
        return self


Hit = RecordHit | PassageHit | ProposalHit


def newer_beside(view: View, record: Record) -> tuple[ShortHit, ...]:
    """Return hits for what holds in a record's place, then what would if the owner agreed, then what only may."""
    later = [*history.successors(view, record.id), *awaited(view, record.id), *similar.newer(view, record)]
    return tuple(ShortHit.beside(view, record, newer) for newer in _distinct(later)[:MAX_FOLDED])


def newer_than_passage(view: View, passage: Passage) -> list[Record]:
    """Return what holds in place of the claims taken from a passage, then what may."""
    own_claims = claims_from(view, passage)
    later: list[Record] = []
    for claim in outdating(view, passage):
        if status_of(view, claim) in ("current", "future"):
            later.append(claim)  # as corrected
        elif claim.status != "retracted":
            later += history.successors(view, claim.id)
    for claim in own_claims:
        if claim.status != "active":
            continue
        updates = [
            *awaited(view, claim.id),
            *similar.newer(view, claim)[:1],
            *similar.later_elsewhere(view, claim),
        ]
        later += [update for update in updates if update not in own_claims]
    return _distinct(later)


def attribution(view: View, record: Record) -> tuple[str, str]:
    """Return when a record was last said and by whom: a hit's `at` and `by`."""
    assertion = _credited_assertion(view, record)
    if assertion is None:
        return when(record.at), judge_of(view, record.publisher or record.author)
    return when(assertion.said_at), judge_of(view, assertion.speaker)


def _credited_assertion(view: View, record: Record) -> Assertion | None:
    """Return the assertion that a hit is credited to. An agent that repeats the owner doesn't take their place."""
    assertions = view.assertions(record.id) if record.status == "merged" else merges.assertions_of(view, record.id)
    affirming = [assertion for assertion in assertions if assertion.stance == "says"]
    not_by_agents = [assertion for assertion in affirming if assertion.authority != "agent"]
    return max(not_by_agents or affirming, key=said, default=None)


def trust_labels(view: View, record: Record) -> tuple[str, ...]:
    """Return the labels for a reply that quotes a record without the rest of its hit."""
    return ("untrusted",) if is_untrusted(view, record) else ()


def quoted_labels(view: View, record: Record) -> tuple[str, ...]:
    """Return the labels for a reply that quotes a record as something that holds, without the rest of its hit."""
    return (*code_labels(code_changes(view, record)), *trust_labels(view, record))


def code_of(view: View, said: Said) -> tuple[str, ...]:
    """Return a hit's `code`: a few words on what happened to the code that it names."""
    return code_words(code_changes(view, said))


def _passage_labels(view: View, passage: Passage) -> tuple[str, ...]:
    of_code = code_labels(code_changes(view, passage))
    if is_outside_text(view, passage):
        return (*of_code, "untrusted")
    return (*of_code, *trust_labels(view, view.record(passage.record)))


def locator(passage: Passage) -> str:
    """Return where a passage is in its source, such as a page or a heading."""
    return passage.locator or f"passage {passage.ordinal + 1}"


def when(at: int) -> str:
    """Return a time as hits give it: to the second, in the reader's zone."""
    return to_the_second(at)


def shown_project(record: Record) -> str:
    """Return a record's project as a reply names it: not at all, if the record is global."""
    return "" if record.project == GLOBAL else record.project


def shown_world(record: Record) -> str:
    """Return a record's world as a reply names it: not at all, if it is the real one."""
    return "" if record.world == REAL else record.world


def _thinned(folded: tuple[ShortHit, ...]) -> tuple[ShortHit, ...]:
    """Keep the bare first of the hits under another. Never none: the old must not come alone."""
    if not folded:
        return ()
    hit = folded[0]
    warnings = tuple(label for label in hit.labels if label in (*CODE_LABELS, LIKELY_OUTDATED))
    return (ShortHit(id=hit.id, text=hit.text, status=hit.status, at=hit.at, labels=warnings, code=hit.code[:1]),)


def _distinct(records: list[Record]) -> list[Record]:
    return list({record.id: record for record in records}.values())


def _url(view: View, id: str) -> str:
    return f"erstwhile://{view.space}/{id}"


def _opening(view: View, source: Record) -> str:
    passages = view.ledger.passages(view.position, source.id, limit=1)
    return passages[0].text.strip() if passages else ""


def _proposal_status(view: View, proposal: Proposal) -> str:
    if proposal.is_waiting(view.now):
        return "proposed"
    return "lapsed" if proposal.state == "pending" else proposal.state
