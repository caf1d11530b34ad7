"""Every judge that a space has seen, with its record."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from erstwhile.model.identity import name_key
from erstwhile.model.replies import Reply, filled
from erstwhile.recall import judges
from erstwhile.recall.hits import when
from erstwhile.recall.view import View
from erstwhile.store import decisions

_MODELS_SHOWN = 10


@dataclass(slots=True)
class _Tally:
    made: Counter[str] = field(default_factory=Counter)
    models: Counter[str] = field(default_factory=Counter)
    received: Counter[str] = field(default_factory=Counter)
    given: Counter[str] = field(default_factory=Counter)
    last: int = 0


def roster(view: View) -> Reply:
    """The most recently active first."""
    tallies, known = _tallies(view), judges.known(view)
    listed = [_judge(view, known[key], tallies[key]) for key in sorted(known, key=lambda key: -tallies[key].last)]
    return {"judges": listed} | filled(approval_required=judges.needs_approval(view))


def _tallies(view: View) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)

    def of(actor: str) -> _Tally:
        return tallies[name_key(judges.judge_of(view, actor))]

    for actor, model, what, count, last in decisions.activity(view.ledger.connection, view.now):
        tally = of(actor)
        tally.made[what] += count
        tally.last = max(tally.last, last)
        if model:
            tally.models[model] += count
    for _, actor, _, verdict in decisions.verdicts_given(view.ledger.connection, view.position):
        if of(actor) is not of(verdict["by"]):
            of(actor).received[verdict["verdict"]] += 1
            of(verdict["by"]).given[verdict["verdict"]] += 1
    return tallies


def _judge(view: View, names: list[str], tally: _Tally) -> Reply:
    name = judges.judge_of(view, names[0])
    return {"name": name, "approved": judges.is_approved(view, name), "changes": tally.made["changes"]} | filled(
        also=[other for other in names if other != name],
        proposals={state: count for state, count in tally.made.items() if state != "changes"},
        unverified_models=[model for model, _ in tally.models.most_common(_MODELS_SHOWN)],
        more_models=len(tally.models) > _MODELS_SHOWN and len(tally.models) - _MODELS_SHOWN,
        verdicts_received=dict(tally.received),
        verdicts_given=dict(tally.given),
        last_at=bool(tally.last) and when(tally.last),
    )
