"""Actions that say what became of a record, or how far to believe it. None touches its wording."""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.periods import UNKNOWN
from erstwhile.model.records import Record
from erstwhile.model.writes import Revision
from erstwhile.recall import lineage, merges
from erstwhile.recall.labels import changed_premises
from erstwhile.recall.standing import standing
from erstwhile.recall.view import View
from erstwhile.writing import saying
from erstwhile.writing.actions import action
from erstwhile.writing.draft import Draft
from erstwhile.writing.references import existing


@action(on=("active", "archived"))
def retract(draft: Draft, record: Record, item: Revision) -> str | None:
    draft.amend(record, replace(record, status="retracted"))
    ids = merges.ids(draft.view, record.id)
    claims = [*draft.view.records(subject=ids), *draft.view.records(object=ids)]
    if standing_claims := [claim.id for claim in claims if claim.status == "active"]:
        return f"Claims that name it still stand, such as {', '.join(standing_claims[:5])}. Retract any that are wrong."
    return None


@action()
def archive(draft: Draft, record: Record, item: Revision) -> None:
    draft.amend(record, replace(record, status="archived"))


@action(on=("archived",))
def restore(draft: Draft, record: Record, item: Revision) -> None:
    draft.amend(record, replace(record, status="active"))


@action("valid_until others evidence")
def end(draft: Draft, record: Record, item: Revision) -> str | None:
    if item.valid_until == "open":
        raise Refused("An end can't be open. Remember it again if it has resumed, or undo the change that ended it.")
    known_end = _known_end(draft.view, record)
    for name in item.others:
        other = existing(draft, name, record.world)
        if record.id in [heir.id for heir in lineage.successors(draft.view, other.id)]:
            raise Refused(
                f"{draft.view.label(other)} is past: this very record replaced it. "
                f"If it holds again, remember it again with `replaces` naming {record.id}."
            )
        until = item.valid_until
        if not until and other.id in [heir.id for heir in lineage.successors(draft.view, record.id)]:
            until = known_end
        saying.succeed(draft, record, other, until, item.evidence)
    if item.others:
        return None
    if known_end and not item.valid_until and not item.evidence:
        return f'It had ended already, and its end, "{known_end}", is kept. Give `valid_until` to change that.'
    saying.end(draft, record, item.valid_until or known_end, item.evidence)
    return None


def _known_end(view: View, record: Record) -> str:
    """When a record that is past ended, if that is known. Ending it again without a date must not lose that."""
    current = standing(view, record.id)
    until = current.period().get("valid_until", "")
    return until if current.status == "past" and until != UNKNOWN else ""


@action("evidence")
def confirm(draft: Draft, record: Record, item: Revision) -> str | None:
    """For an inference this also says that it still follows from its premises as they are now."""
    saying.weigh(draft, record, "confirms", item.evidence)
    for link in merges.links_from(draft.view, record.id, "premise"):
        draft.amend(link, replace(link, target_rev=draft.view.record(link.target).rev, at=draft.now))
    if changed := changed_premises(draft.view, record.id):
        names = ", ".join(map(draft.view.label, changed[:5]))
        return f"It stays stale because of {names}. Restore that, or amend the premises that lead to it."
    return None


@action("evidence")
def weaken(draft: Draft, record: Record, item: Revision) -> None:
    saying.weigh(draft, record, "doubts", item.evidence)
