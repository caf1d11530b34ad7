"""A judge is whoever makes changes, under the name that the owner knows them by."""

from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.recall.view import View, per_view

JUDGE, RULE, VERDICT = "judge", "rule", "verdict"
NEEDS_APPROVAL = "approved judges only"


@per_view
def marks(view: View) -> dict[str, Mark]:
    """By an actor's name. A mark says whether the judge is `approved`, or `as` which other judge it counts."""
    return {name_key(mark.name): mark for mark in view.ledger.rows(Mark, view.position, kind=JUDGE)}


def judge_of(view: View, actor: str) -> str:
    mark = marks(view).get(name_key(actor))
    return str(mark.value.get("as", mark.name)) if mark else actor


def is_approved(view: View, actor: str) -> bool:
    mark = marks(view).get(name_key(judge_of(view, actor)))
    return bool(mark and mark.value.get("approved"))


def needs_approval(view: View) -> bool:
    return bool(view.ledger.rows(Mark, view.position, kind=RULE, name=NEEDS_APPROVAL))


def verdicts(view: View, change: str) -> list[Mark]:
    return view.ledger.rows(Mark, view.position, kind=VERDICT, name=change)
