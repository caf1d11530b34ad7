"""Plans what the owner decides about judges. Changes keep the actor that made them; reads follow these marks."""

from dataclasses import replace
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall import judges
from erstwhile.writing.draft import Draft


def approve(draft: Draft, names: list[str]) -> Reply:
    """Also one that has written nothing yet, as it can't where approval is required."""
    chosen = list(dict.fromkeys(judges.judge_of(draft.view, name) for name in names))
    unseen = [judge for judge in chosen if name_key(judge) not in judges.known(draft.view)]
    for judge in chosen:
        _mark(draft, judge if judge in unseen else _known_as(draft, judge), {"approved": True})
    return filled(approved=chosen, unseen=unseen)


def revoke(draft: Draft, names: list[str]) -> Reply:
    chosen = list(dict.fromkeys(_known_as(draft, name) for name in names))
    for judge in chosen:
        if judges.is_approved(draft.view, judge):
            _mark(draft, judge, {})
    return {"revoked": chosen, "approval_required": judges.needs_approval(draft.view)}


def rename(draft: Draft, old: str, new: str) -> Reply:
    view, was = draft.view, _known_as(draft, old)
    if name_key(judges.judge_of(view, new)) in judges.known(view) and not judges.is_same(view, old, new):
        raise Refused(f'"{headline(new)}" is another judge. If the two are one, use `erstwhile judges fold`.')
    names, approved = judges.names_of(view, old), judges.is_approved(view, old)
    _mark(draft, new, filled(approved=approved))
    _count_as(draft, names, new)
    return {"judge": new, "was": [was], "approved": approved}


def fold(draft: Draft, others: list[str], into: str) -> Reply:
    """They take that judge's name, and its approval or the lack of it."""
    view, judge = draft.view, _known_as(draft, into)
    folded = list(dict.fromkeys(_known_as(draft, other) for other in others))
    if judge in folded:
        raise Refused(f'"{headline(judge)}" can\'t be folded into itself. `erstwhile judges list` shows its names.')
    _count_as(draft, [name for other in folded for name in judges.names_of(view, other)], judge)
    return {"judge": judge, "was": folded, "approved": judges.is_approved(view, judge)}


def require(draft: Draft, wanted: bool) -> Reply:
    view = draft.view
    standing = view.ledger.rows(Mark, view.position, kind=judges.RULE, name=judges.NEEDS_APPROVAL)
    if not wanted:
        draft.remove(*standing)
    elif not standing:
        draft.add(Mark(kind=judges.RULE, name=judges.NEEDS_APPROVAL, value={}))
    approved = [mark.name for mark in judges.marks(view).values() if mark.value.get("approved")]
    return {"approval_required": wanted, "approved": approved}


def _known_as(draft: Draft, name: str) -> str:
    return judges.judge_of(draft.view, judges.names_of(draft.view, name)[0])


def _count_as(draft: Draft, names: list[str], judge: str) -> None:
    for key, name in {name_key(name): name for name in reversed(names)}.items():
        if key != name_key(judge):
            _mark(draft, name, {"as": judge})


def _mark(draft: Draft, name: str, value: dict[str, Any]) -> None:
    if old := judges.marks(draft.view).get(name_key(name)):
        draft.amend(old, replace(old, name=name, value=value))
    else:
        draft.add(Mark(kind=judges.JUDGE, name=name, value=value))
