"""The one change path. Every write, from any channel, is planned, checked and committed here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.stamps import NO_STATE
from erstwhile.model.errors import Refused
from erstwhile.model.records import PERSONAL, Author, Change, Mode, Record
from erstwhile.model.requests.validation import parse
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.private import without_private
from erstwhile.model.tombstones import ERASE
from erstwhile.model.traces import note_position, stage
from erstwhile.recall.index import update
from erstwhile.recall.index.vectors import EmbeddedTexts
from erstwhile.recall.space import Space
from erstwhile.writing import policy, rules
from erstwhile.writing.draft import Draft

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_PROBLEMS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class ChangeContext:
    """Who makes a change, where, why, and in which mode."""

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
    code: CodeState = NO_STATE  # how the checkout of `project` stands, taken before the lock

    @property
    def binding_mode(self) -> Mode:
        """The mode that applies to the author. Only agents are bound by the space's."""
        return self.mode if self.author.authority == "agent" else "direct"


@dataclass(frozen=True, slots=True)
class Committed(Generic[T]):
    """A change, and what its plan returned."""

    change: Change | None  # None where there was nothing to do
    result: T
    entries: Sequence[int]  # the index entries that it added without a vector


def commit(space: Space, context: ChangeContext, plan: Callable[[Draft], T]) -> Committed[T]:
    """Plan one change and write it: all or nothing, and on disk before this returns."""
    with transaction(space, context) as draft:
        return write(draft, context, plan)


@contextmanager
def transaction(space: Space, context: ChangeContext) -> Iterator[Draft]:
    """Take the space's write lock, yield a draft for one `write`, and commit when the block ends."""
    refuse_secrets_in(context)
    code = context.code
    if code.branch:
        code = replace(code, branch=scrub(code.branch).text)
    with ExitStack() as writing:
        with stage("lock"):
            connection = writing.enter_context(space.database.writing())
        before = space.latest(connection)
        draft = Draft(before, context.author, context.project, trusts=context.trusts, erases=context.verb == ERASE)
        draft.code = code
        policy.admit_author(draft)
        yield draft
        operations = draft.operations
        if not operations:
            return
        with stage("commit") as committing:
            writing.close()
            committing.count(changes=1)
    if context.verb == ERASE:
        space.kept_rows.clear()
    else:
        space.kept_rows.follow(draft.view.position, draft.change_id, draft.now, draft.touched())
    changed = (operation.row.id for operation in operations if isinstance(operation.row, Record))
    note_position(space.name, draft.view.position, changed)


def write(
    draft: Draft, context: ChangeContext, plan: Callable[[Draft], T], embedded: EmbeddedTexts | None = None
) -> Committed[T]:
    """Run a plan, check what it did, and add that to the ledger and the index, inside a `transaction`."""
    with stage("plan") as planning:
        result = plan(draft)
        operations = draft.operations
        planning.count(operations=len(operations))
    if not operations:
        return Committed(None, result, ())
    with stage("rules"):
        refuse_all(rules.broken_by(draft.view, operations))
        policy.enforce(draft, context.mode)
    change = _change(draft, context)
    draft.view.ledger.append(change)
    with stage("index") as indexing:
        added = update.follow(draft.view, operations, embedded)
        draft.view.known.derived.clear()  # what the plan worked out knew nothing of the new pairs
        indexing.count(entries=added.count)
    return Committed(change, result, added.unembedded)


def plan_each(name: str, items: Sequence[Any], model: type[M], plan: Callable[[M, str], T]) -> list[T]:
    """Plan every item of a batch, going on past bad ones so that the refusal names them all, each mistake once."""
    results = []
    places_by_problem: defaultdict[str, list[str]] = defaultdict(list)
    for number, given in enumerate(items):
        place = f"{name}[{number}]"
        try:
            item = parse(model, given)
            refuse_secrets(item.model_dump(exclude_unset=True))
            results.append(plan(item, place))
        except Refused as error:
            places_by_problem[str(error)].append(place)
    refuse_all([f"{_listed(places)}: {problem}" for problem, places in places_by_problem.items()])
    return results


def refuse_all(problems: list[str]) -> None:
    """Refuse the whole change if there are problems, and name them."""
    if not problems:
        return
    lines = ["Nothing was changed.", *problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"And {len(problems) - _PROBLEMS_SHOWN} more.")
    # A problem may quote the input that caused it.
    raise Refused(scrub("\n".join(lines)).text)


def one_line(error: Refused) -> str:
    """Return a refusal's cause, to be told inside another message."""
    return " ".join(str(error).removeprefix("Nothing was changed.").split()).rstrip(".")


def refuse_secrets(given: dict[str, Any]) -> None:
    """Refuse arguments that hold a credential.

    What someone chose to write is not redacted: they can say it again without the secret.
    """
    found = []
    for name, value in given.items():
        _, kinds = scrub_value(value)
        found += [f"`{name}` ({kind})" for kind in dict.fromkeys(kinds)]
    # A triple is an assignment too: relation "password", value "hunter2".
    if not found and given.get("relation") and given.get("value"):
        _, kinds = scrub_value({given["relation"]: given["value"]})
        found = [f"`value` ({kind})" for kind in kinds]
    if found:
        raise Refused(
            f"A credential is never stored: {', '.join(found)}. Leave the secret out, or say where it is kept."
        )


def refuse_secrets_in(context: ChangeContext) -> None:
    refuse_secrets({"reason": context.reason, "actor": context.author.actor, "model": context.model})


def _change(draft: Draft, context: ChangeContext) -> Change:
    return Change(
        id=draft.change_id,
        position=draft.view.position,
        at=draft.now,
        actor=context.author.actor,
        channel=context.author.channel,
        authority=context.author.authority,
        verb=context.verb,
        reason=without_private(context.reason),
        certainty=context.certainty,
        batch=context.batch,
        model=context.model,
        accepted_by=context.accepted_by,
        project=draft.project,
    )


def _listed(places: list[str]) -> str:
    listed = ", ".join(places[:_PROBLEMS_SHOWN])
    if len(places) > _PROBLEMS_SHOWN:
        listed += f" and {len(places) - _PROBLEMS_SHOWN} more"
    return listed
