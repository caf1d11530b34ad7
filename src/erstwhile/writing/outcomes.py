"""Plans a whole `remember`, and says what each memory did once all of them are in place."""

from collections import defaultdict
from math import inf

from erstwhile.model.replies import Reply, filled
from erstwhile.model.writes import NewMemory, Remember
from erstwhile.recall import lineage, merges
from erstwhile.recall.labels import disputes, labels
from erstwhile.recall.standing import standing, status_of
from erstwhile.recall.view import View, per_view
from erstwhile.writing.approving import vouching_together
from erstwhile.writing.commit import each
from erstwhile.writing.draft import Draft
from erstwhile.writing.holding import hold_succession
from erstwhile.writing.remember import Remembered, remember


def remember_all(draft: Draft, request: Remember) -> Reply:
    def plan(item: NewMemory, place: str) -> Remembered:
        stored = remember(draft, item)
        draft.earlier_items[place] = stored.id
        return stored

    with vouching_together(draft):
        stored = each("memories", request.memories, NewMemory, plan)
    ended = _ended(draft, stored)
    hold_succession(draft, [one.id for one in stored])
    return {"memories": [_reply(draft, one, ended[one.id]) for one in stored]}


def _reply(draft: Draft, one: Remembered, ended: list[str]) -> Reply:
    view = draft.view
    record = view.record(one.id)
    status = status_of(view, record)
    return filled(
        id=record.id,
        citation=record.citation,
        outcome="created" if one.is_new else "resumed" if _resumes(draft, one) else "confirmed",
        project=record.project,
        status=status != "current" and status,
        **_period(view, record.id),
        ended=ended,
        note=one.note,
    )


@per_view
def _period(view: View, id: str) -> dict[str, str]:
    return standing(view, id).period()


def labelled(view: View, reply: Reply) -> Reply:
    """Labels come last, since they depend on whether a proposal came with the change."""

    def memory(item: Reply) -> Reply:
        record = view.record(item["id"])
        shown = [label for label in labels(view, record) if label != "unreviewed"]
        return item | filled(labels=shown, disputed_by=[rival.id for rival in disputes(view, record)])

    def revision(item: Reply) -> Reply:
        return item | filled(labels=(record := view.find(item["id"])) and labels(view, record))

    memories, revisions = reply.get("memories", ()), reply.get("revisions", ())
    return reply | filled(memories=list(map(memory, memories)), revisions=list(map(revision, revisions)))


def _resumes(draft: Draft, one: Remembered) -> bool:
    if not one.sayings or standing(draft.view, one.id).status == "past":
        return False
    first, first_unended = _first_sayings(draft.view, one.id)
    return first < one.sayings[0].ordinal <= first_unended


@per_view
def _first_sayings(view: View, id: str) -> tuple[float, float]:
    """The ordinals of its first saying, and of the first that is not over."""
    spans = standing(view, id).spans
    unended = (span for span in spans if span.tense(view.now) != "past")
    first, first_unended = (min((span.assertion.ordinal for span in some), default=inf) for some in (spans, unended))
    return first, first_unended


def _ended(draft: Draft, stored: list[Remembered]) -> dict[str, list[str]]:
    """For each stored record, those that were not past before this change and that it has now succeeded."""
    view, before = draft.view, draft.before
    affected = set(lineage.with_kin(view, (one.id for one in stored)))
    affected |= {link.target for one in stored for link in merges.links_from(view, one.id, "replaces")}
    ended: dict[str, list[str]] = defaultdict(list)
    for id in sorted(affected):
        now = standing(view, id)
        if now.status == "past" and now.successor and not (before.find(id) and standing(before, id).status == "past"):
            ended[merges.root(view, now.successor).id].append(id)
    return ended
