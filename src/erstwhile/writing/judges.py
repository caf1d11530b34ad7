"""Plans what the owner decides about judges. Changes keep the actor that made them; reads follow these marks."""

from dataclasses import dataclass, field, replace
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline, without_empty
from erstwhile.recall.state import judges
from erstwhile.writing.draft import Draft


@dataclass(frozen=True, slots=True)
class JudgesApproved(ReplyRecord):
    """The judges that were approved."""

    approved: tuple[str, ...]
    unseen: tuple[str, ...]  # those that have written nothing yet


@dataclass(frozen=True, slots=True)
class JudgesRevoked(ReplyRecord):
    """The judges that lost their approval, and whether it matters in this space."""

    revoked: tuple[str, ...] = field(metadata=ALWAYS_SHOWN)
    approval_required: bool = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True)
class JudgeNamed(ReplyRecord):
    """A judge after a renaming or a fold, and the judges that it was."""

    judge: str = field(metadata=ALWAYS_SHOWN)
    was: tuple[str, ...] = field(metadata=ALWAYS_SHOWN)
    approved: bool = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True)
class ApprovalRule(ReplyRecord):
    """Whether only approved judges may write, and which those are."""

    approval_required: bool = field(metadata=ALWAYS_SHOWN)
    approved: tuple[str, ...] = field(metadata=ALWAYS_SHOWN)


def approve(draft: Draft, names: list[str]) -> JudgesApproved:
    """Approve judges, also one that has written nothing yet, as it can't where approval is required."""
    chosen = list(dict.fromkeys(judges.judge_of(draft.view, name) for name in names))
    unseen = [judge for judge in chosen if name_key(judge) not in judges.known(draft.view)]
    for judge in chosen:
        _mark(draft, judge if judge in unseen else _known_as(draft, judge), {"approved": True})
    return JudgesApproved(tuple(chosen), tuple(unseen))


def revoke(draft: Draft, names: list[str]) -> JudgesRevoked:
    """Take judges' approval back."""
    chosen = list(dict.fromkeys(_known_as(draft, name) for name in names))
    for judge in chosen:
        if judges.is_approved(draft.view, judge):
            _mark(draft, judge, {})
    return JudgesRevoked(tuple(chosen), judges.needs_approval(draft.view))


def rename(draft: Draft, old: str, new: str) -> JudgeNamed:
    """Give a judge another name, under which all its earlier ones count."""
    view = draft.view
    was = _known_as(draft, old)
    if name_key(judges.judge_of(view, new)) in judges.known(view) and not judges.is_same(view, old, new):
        raise Refused(f'"{headline(new)}" is another judge. If the two are one, use `erstwhile judges fold`.')
    names = judges.names_of(view, old)
    approved = judges.is_approved(view, old)
    _mark(draft, new, without_empty(approved=approved))
    _count_as(draft, names, new)
    return JudgeNamed(new, (was,), approved)


def fold(draft: Draft, others: list[str], into: str) -> JudgeNamed:
    """Count several judges as another. They take its name, and its approval or the lack of it."""
    view = draft.view
    judge = _known_as(draft, into)
    folded = list(dict.fromkeys(_known_as(draft, other) for other in others))
    if judge in folded:
        raise Refused(f'"{headline(judge)}" can\'t be folded into itself. `erstwhile judges list` shows its names.')
    _count_as(draft, [name for other in folded for name in judges.names_of(view, other)], judge)
    return JudgeNamed(judge, tuple(folded), judges.is_approved(view, judge))


def require(draft: Draft, wanted: bool) -> ApprovalRule:
    """Set whether only approved judges may write."""
    view = draft.view
    rules = view.ledger.rows(Mark, view.position, kind=judges.RULE, name=judges.NEEDS_APPROVAL)
    if not wanted:
        draft.remove(*rules)
    elif not rules:
        draft.add(Mark(kind=judges.RULE, name=judges.NEEDS_APPROVAL, value={}))
    approved = [mark.name for mark in judges.marks(view).values() if mark.value.get("approved")]
    return ApprovalRule(wanted, tuple(approved))


def _known_as(draft: Draft, name: str) -> str:
    """Return the name that a judge goes by, and refuse one that the space doesn't know."""
    return judges.judge_of(draft.view, judges.names_of(draft.view, name)[0])


def _count_as(draft: Draft, names: list[str], judge: str) -> None:
    first_spellings = {name_key(name): name for name in reversed(names)}
    for key, name in first_spellings.items():
        if key != name_key(judge):
            _mark(draft, name, {"as": judge})


def _mark(draft: Draft, name: str, value: dict[str, Any]) -> None:
    old = judges.marks(draft.view).get(name_key(name))
    if old:
        draft.amend(old, replace(old, name=name, value=value))
    else:
        draft.add(Mark(kind=judges.JUDGE, name=name, value=value))
