"""A judge is whoever makes changes, under the name that the owner knows them by."""

from erstwhile.model.errors import NotFound
from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.model.replies import headline
from erstwhile.recall.view import View, per_view

JUDGE, RULE, VERDICT = "judge", "rule", "verdict"
NEEDS_APPROVAL = "approved judges only"


@per_view
def marks(view: View) -> dict[str, Mark]:
    """By an actor's name. A mark says whether the judge is `approved`, or `as` which other judge it counts."""
    return {name_key(mark.name): mark for mark in view.marks(JUDGE)}


def judge_of(view: View, actor: str) -> str:
    # Undoing folds out of order can leave a chain of names, or even a ring.
    passed: list[Mark] = []
    while (mark := marks(view).get(name_key(actor))) and mark not in passed:
        passed.append(mark)
        actor = str(mark.value.get("as", mark.name))
    return min(ringed.name for ringed in passed[passed.index(mark) :]) if mark else actor


def is_same(view: View, actor: str, other: str) -> bool:
    return name_key(judge_of(view, actor)) == name_key(judge_of(view, other))


@per_view
def known(view: View) -> dict[str, list[str]]:
    """Each judge's names as they were spelled, under the key of the one that it goes by."""
    found: dict[str, list[str]] = {}
    seen = view.tables.activity.actors(view.position)
    for actor in dict.fromkeys([*(mark.name for mark in marks(view).values()), *seen]):
        found.setdefault(name_key(judge_of(view, actor)), []).append(actor)
    return found


def names_of(view: View, judge: str) -> list[str]:
    """Any one of a judge's names finds them all."""
    if names := known(view).get(name_key(judge_of(view, judge))):
        return names
    some = ", ".join(headline(judge_of(view, names[0])) for names in list(known(view).values())[:20])
    raise NotFound(
        f'No judge is named "{headline(judge)}". ' + (f"There are: {some}." if some else "There is none yet.")
    )


def self_judged(view: View) -> list[str]:
    """The changes whose every verdict came from a judge that has since been folded together with their author."""
    if not any("as" in mark.value for mark in marks(view).values()):
        return []
    only_own: dict[str, bool] = {}
    for change, actor, authority, verdict in view.tables.activity.verdicts_given(view.position):
        only_own[change] = only_own.get(change, True) and authority != "owner" and is_same(view, actor, verdict["by"])
    return [change for change, holds in only_own.items() if holds]


def is_approved(view: View, actor: str) -> bool:
    mark = marks(view).get(name_key(judge_of(view, actor)))
    return bool(mark and mark.value.get("approved"))


def needs_approval(view: View) -> bool:
    return bool(view.ledger.rows(Mark, view.position, kind=RULE, name=NEEDS_APPROVAL))


def verdicts(view: View, change: str) -> list[Mark]:
    return view.ledger.rows(Mark, view.position, kind=VERDICT, name=change)
