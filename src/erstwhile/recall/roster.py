"""Every judge that a space has seen, with what they did and how others judged it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from erstwhile.model.identity import name_key
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord
from erstwhile.recall.hits import when
from erstwhile.recall.state import judges
from erstwhile.recall.view import View

_MODELS_SHOWN = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Judge(ReplyRecord):
    """One judge's entry in the roster."""

    name: str
    approved: bool = field(metadata=ALWAYS_SHOWN)
    changes: int
    also: list[str]  # their other names
    proposals: dict[str, int]  # by state
    unverified_models: list[str]
    more_models: int | None
    verdicts_received: dict[str, int]
    verdicts_given: dict[str, int]
    last_at: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Roster(ReplyRecord):
    """A space's judges, the most recently active first."""

    judges: list[Judge] = field(metadata=ALWAYS_SHOWN)
    approval_required: bool


@dataclass(slots=True)
class _Tally:
    made: Counter[str] = field(default_factory=Counter)  # "changes", and proposals by their state
    models: Counter[str] = field(default_factory=Counter)
    received: Counter[str] = field(default_factory=Counter)
    given: Counter[str] = field(default_factory=Counter)
    last_at: int = 0


def roster(view: View) -> Roster:
    """List the judges of a space."""
    tallies = _tallies(view)
    names = judges.known(view)
    keys = sorted(names, key=lambda key: -tallies[key].last_at)
    return Roster(
        judges=[_judge(view, names[key], tallies[key]) for key in keys],
        approval_required=judges.needs_approval(view),
    )


def _tallies(view: View) -> dict[str, _Tally]:
    """Count what each judge did, under the key of their name."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)

    def tally_of(actor: str) -> _Tally:
        return tallies[name_key(judges.judge_of(view, actor))]

    for actor, model, what, count, last_at in view.tables.activity.activity(view.now):
        tally = tally_of(actor)
        tally.made[what] += count
        tally.last_at = max(tally.last_at, last_at)
        if model:
            tally.models[model] += count
    for _, actor, _, verdict in view.tables.activity.verdicts_given(view.position):
        receiver = tally_of(actor)
        giver = tally_of(verdict["by"])
        if receiver is not giver:
            receiver.received[verdict["verdict"]] += 1
            giver.given[verdict["verdict"]] += 1
    return tallies


def _judge(view: View, names: list[str], tally: _Tally) -> Judge:
    name = judges.judge_of(view, names[0])
    more_models = len(tally.models) - _MODELS_SHOWN
    return Judge(
        name=name,
        approved=judges.is_approved(view, name),
        changes=tally.made["changes"],
        also=[other for other in names if other != name],
        proposals={state: count for state, count in tally.made.items() if state not in ("changes", "split")},
        unverified_models=[model for model, _ in tally.models.most_common(_MODELS_SHOWN)],
        more_models=more_models if more_models > 0 else None,
        verdicts_received=dict(tally.received),
        verdicts_given=dict(tally.given),
        last_at=when(tally.last_at) if tally.last_at else "",
    )
