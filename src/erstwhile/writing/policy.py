"""What an agent's mode lets it commit. It looks at operations, so no verb or argument can get around it."""

from collections.abc import Sequence

from erstwhile.model.changes import Mode, Operation
from erstwhile.model.errors import Refused
from erstwhile.model.records import Assertion, Link, Mark, Passage, Record
from erstwhile.recall import judges, merges
from erstwhile.recall.trust import is_protected, is_untrusted
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft


def admit_author(draft: Draft) -> None:
    actor, view = draft.author.actor, draft.before
    if draft.author.authority == "agent" and judges.needs_approval(view) and not judges.is_approved(view, actor):
        raise Refused(
            f'Only approved judges may write in the space {view.space}, and "{actor}" is not one. Nothing was '
            "changed. The owner can approve it with `erstwhile judges approve`."
        )


def enforce(draft: Draft, mode: Mode) -> None:
    """The last word, after a plan has held back whatever must wait for the owner."""
    if draft.author.authority != "agent":
        return
    operations = draft.operations
    allowed = {
        "direct": lambda: not (draft.overrules_owner or needs_owner(draft, operations)),
        "journal": lambda: all(_appends_to_journal(draft, operation) for operation in operations),
    }
    if mode not in allowed or not allowed[mode]():
        raise Refused(f"In {mode} mode only the owner can make this change. Nothing was changed; ask the user.")


def _appends_to_journal(draft: Draft, operation: Operation) -> bool:
    match operation.before, operation.after:
        case None, Record(id=id) | Passage(record=id) | Assertion(record=id):
            return draft.view.record(id).type == "journal" and not draft.before.find(id)
        case _:
            return False


def needs_owner(draft: Draft, operations: Sequence[Operation]) -> bool:
    return any(_alters_the_owners(draft.view, op) or _clears_taint(draft, op) for op in operations)


def _alters_the_owners(view: View, operation: Operation) -> bool:
    """Confirming, citing and linking alter nothing. Nor does a new saying: it binds the owner's only once accepted."""
    match operation.before, operation.after:
        case Record() as before, after:
            rewrites_journal = before.type == "journal" and isinstance(after, Record) and after.text != before.text
            return (
                is_protected(before)
                or rewrites_journal
                or (isinstance(after, Record) and _reverses_owner(view, before, after))
            )
        case Assertion(authority="owner") | Link(authority="owner") | Mark(authority="owner"), _:
            return True
        case (Passage(record=id), _) | (_, Passage(record=id)):
            return _protected(view, id)
        case None, Assertion(stance="doubts", record=id) | Assertion(stance="ends", successor="", record=id):
            return _protected(view, id)
        case None, Link(kind="merged", source=source, target=target):
            return _protected(view, source) or _protected(view, target)
        case _:
            return False


def _reverses_owner(view: View, before: Record, after: Record) -> bool:
    """What the owner put away stays away, though they never vouched for it."""
    if before.status == after.status or before.status == "active":
        return False
    change = view.ledger.change(position=before.since)
    return change is not None and change.authority == "owner"


def _protected(view: View, id: str) -> bool:
    return view.find(id) is not None and any(map(is_protected, merges.group(view, id)))


def _clears_taint(draft: Draft, operation: Operation) -> bool:
    match operation.before:
        case Assertion(record=id) | Link(source=id):
            before, after = draft.before.find(id), draft.view.find(id)
        case _:
            return False
    if not (before and after):
        return False
    return is_untrusted(draft.before, before) and not is_untrusted(draft.view, after)
