"""The one change path. Every write, from any channel, is planned, checked and committed here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from erstwhile.model.errors import Refused
from erstwhile.model.records import PERSONAL, Author, Change, Mode, Record
from erstwhile.model.requests.validation import parse
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import without_private
from erstwhile.model.traces import note_position, stage
from erstwhile.recall.index import update
from erstwhile.recall.space import Space
from erstwhile.writing import policy, rules
from erstwhile.writing.draft import Draft

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_PROBLEMS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class ChangeContext:
    author: Author
    verb: str
    project: str = PERSONAL
    reason: str = ""
    certainty: float | None = None
    batch: str = ""
    mode: Mode = "direct"
    model: str = ""
    accepted_by: str = ""
    trusts: bool = False


@dataclass(frozen=True, slots=True)
class Committed(Generic[T]):
    change: Change | None  # None where there was nothing to do
    result: T
    entries: range  # the index entries that it added


def commit(space: Space, intent: ChangeContext, plan: Callable[[Draft], T]) -> Committed[T]:
    """All or nothing, and on disk before it returns."""
    refuse_secrets({"reason": intent.reason, "actor": intent.author.actor, "model": intent.model})
    with ExitStack() as transaction:
        with stage("lock"):
            connection = transaction.enter_context(space.database.writing())
        draft = Draft(space.latest(connection), intent.author, intent.project, trusts=intent.trusts)
        policy.admit_author(draft)
        with stage("plan") as planning:
            result = plan(draft)
            planning.count(operations=len(operations := draft.operations))
        if not operations:
            return Committed(None, result, range(0))
        with stage("rules"):
            refuse_all(rules.broken_by(draft.view, operations))
            policy.enforce(draft, intent.mode)
        change = Change(
            id=draft.change_id,
            position=draft.view.position,
            at=draft.now,
            actor=intent.author.actor,
            channel=intent.author.channel,
            authority=intent.author.authority,
            verb=intent.verb,
            reason=without_private(intent.reason),
            certainty=intent.certainty,
            batch=intent.batch,
            model=intent.model,
            accepted_by=intent.accepted_by,
            project=draft.project,
        )
        draft.view.ledger.append(change)
        first = draft.view.index.next_key()
        with stage("index") as following:
            update.follow(draft.view, operations)
            following.count(entries=len(entries := range(first, draft.view.index.next_key())))
        with stage("commit") as committing:
            transaction.close()
            committing.count(changes=1)
    note_position(space.name, change.position, (op.row.id for op in operations if isinstance(op.row, Record)))
    return Committed(change, result, entries)


def each(name: str, items: Sequence[Any], model: type[M], plan: Callable[[M, str], T]) -> list[T]:
    """Plans every item of a batch, going on past bad ones so that the refusal names them all, each mistake once."""
    results, places = [], defaultdict[str, list[str]](list)
    for number, given in enumerate(items):
        try:
            item = parse(model, given)
            refuse_secrets(item.model_dump(exclude_unset=True))
            results.append(plan(item, f"{name}[{number}]"))
        except Refused as error:
            places[str(error)].append(f"{name}[{number}]")
    refuse_all([f"{_listed(some)}: {problem}" for problem, some in places.items()])
    return results


def _listed(places: list[str]) -> str:
    more = len(places) - _PROBLEMS_SHOWN
    return ", ".join(places[:_PROBLEMS_SHOWN]) + f" and {more} more" * (more > 0)


def refuse_all(problems: list[str]) -> None:
    if problems:
        rest = [f"And {len(problems) - _PROBLEMS_SHOWN} more."] * (len(problems) > _PROBLEMS_SHOWN)
        # A problem may quote the input that caused it.
        raise Refused(scrub("\n".join(["Nothing was changed.", *problems[:_PROBLEMS_SHOWN], *rest])).text)


def one_line(error: Refused) -> str:
    """A refusal's cause, to be told inside another message."""
    return " ".join(str(error).removeprefix("Nothing was changed.").split()).rstrip(".")


def refuse_secrets(given: dict[str, Any]) -> None:
    """What someone chose to write is refused and not redacted: they can say it again without the secret."""
    found = [f"`{name}` ({kind})" for name, value in given.items() for kind in dict.fromkeys(scrub_value(value)[1])]
    # A triple is an assignment too: relation "password", value "hunter2".
    if not found and given.get("relation") and given.get("value"):
        found = [f"`value` ({kind})" for kind in scrub_value({given["relation"]: given["value"]})[1]]
    if found:
        raise Refused(
            f"A credential is never stored: {', '.join(found)}. Leave the secret out, or say where it is kept."
        )
