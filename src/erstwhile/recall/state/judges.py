"""A judge is whoever makes changes, under the name that the owner knows them by."""

from erstwhile.model.errors import NotFound
from erstwhile.model.identity import name_key
from erstwhile.model.records import Mark
from erstwhile.model.replies import headline
from erstwhile.recall.view import View, per_view

JUDGE = "judge"
RULE = "rule"
VERDICT = "verdict"
NEEDS_APPROVAL = "approved judges only"


@per_view
def marks(view: View) -> dict[str, Mark]:
    """Return the marks by actor. Each says whether the judge is `approved`, or `as` which other it counts."""
    return {name_key(mark.name): mark for mark in view.marks(JUDGE)}


def judge_of(view: View, actor: str) -> str:
    """Return the name under which the owner knows an actor."""
    # Undoing folds out of order can leave a chain of names, or even a ring.
    passed: list[Mark] = []
    while (mark := marks(view).get(name_key(actor))) and mark not in passed:
        passed.append(mark)
        actor = str(mark.value.get("as", mark.name))
    if mark is None:
        return actor
    ring = passed[passed.index(mark) :]
    return min(member.name for member in ring)


def is_same(view: View, actor: str, other: str) -> bool:
    """Tell whether two actors are one judge."""
    return name_key(judge_of(view, actor)) == name_key(judge_of(view, other))


@per_view
def known(view: View) -> dict[str, list[str]]:
    """Return each judge's names as they were spelled, under the key of the one that it goes by."""
    found: dict[str, list[str]] = {}
    seen = view.tables.activity.actors(view.position)
    for actor in dict.fromkeys([*(mark.name for mark in marks(view).values()), *seen]):
        found.setdefault(name_key(judge_of(view, actor)), []).append(actor)
    return found


def names_of(view: View, judge: str) -> list[str]:
    """Return all of a judge's names, given any one of them."""
    names = known(view).get(name_key(judge_of(view, judge)))
    if names:
        return names
    some = ", ".join(headline(judge_of(view, names[0])) for names in list(known(view).values())[:20])
    choices = f"There are: {some}." if some else "There is none yet."
    raise NotFound(f'No judge is named "{headline(judge)}". {choices}')


def self_judged(view: View) -> list[str]:
    """Return the changes whose every verdict came from a judge that has since been folded into their author."""
    if not any("as" in mark.value for mark in marks(view).values()):
        return []
    only_own: dict[str, bool] = {}
    for change, actor, authority, verdict in view.tables.activity.verdicts_given(view.position):
        is_own = authority != "owner" and is_same(view, actor, verdict["by"])
        only_own[change] = only_own.get(change, True) and is_own
    return [change for change, holds in only_own.items() if holds]


def is_approved(view: View, actor: str) -> bool:
    mark = marks(view).get(name_key(judge_of(view, actor)))
    return bool(mark and mark.value.get("approved"))


def needs_approval(view: View) -> bool:
    """Tell whether only approved judges may write to this space."""
    return any(mark.name == NEEDS_APPROVAL for mark in view.marks(RULE))


def verdicts(view: View, change: str) -> list[Mark]:
    """Return the verdicts that were given on a change."""
    return view.ledger.rows(Mark, view.position, kind=VERDICT, name=change)
