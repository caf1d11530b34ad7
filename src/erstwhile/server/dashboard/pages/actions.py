"""The owner's revisions of a record. A form posts to the citation it showed, so a stale one is refused."""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, parse_citation
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.time.showing import local_bound
from erstwhile.recall.state.status import periods_of
from erstwhile.server.dashboard.request import Done, Visit, action


@action("/records/{id}/end")
def end(visit: Visit) -> Done:
    record = shown_record(visit)
    until = visit.text("until")
    with visit.session.space().view() as view:
        current = periods_of(view, record.id)
        stated = current.period().get("valid_until", "")
        if until and until in (stated, local_bound(stated)):
            raise Refused(f"Nothing was changed: its end is {stated} already.")
        if not until and stated and current.status == "past":
            raise Refused(f"Nothing was changed: it has ended already ({stated}). Give another date to change that.")
    revision = without_empty(action="end", valid_until=until)
    return revise(visit, record, [revision], "Ended. It stays findable as something that once held.")


@action("/records/{id}/weigh")
def weigh(visit: Visit) -> Done:
    if visit.text("stance") == "confirm":
        return revise(visit, shown_record(visit), [{"action": "confirm"}], "Confirmed.")
    if visit.text("stance") == "weaken":
        return revise(visit, shown_record(visit), [{"action": "weaken"}], "Your doubt is noted.")
    raise Refused("Choose whether it is right, or whether you doubt it.")


@action("/records/{id}/unmerge")
def unmerge(visit: Visit) -> Done:
    return replace(revise(visit, shown_record(visit), [{"action": "unmerge"}], ""), message="They stand apart again.")


@action("/records/{id}/archive")
def archive(visit: Visit) -> Done:
    return revise(visit, shown_record(visit), [{"action": "archive"}], "Archived. Search leaves it out unless asked.")


@action("/records/{id}/restore")
def restore(visit: Visit) -> Done:
    return revise(visit, shown_record(visit), [{"action": "restore"}], "Restored.")


@action("/records/{id}/retract")
def retract(visit: Visit) -> Done:
    return revise(visit, shown_record(visit), [{"action": "retract"}], "Retracted, as never true.")


def shown_record(visit: Visit) -> Record:
    """Return the record that the form showed, and refuse if it has been revised since."""
    id, rev = parse_citation(visit.parts["id"]) or ("", None)
    if rev is None:
        raise Refused("The form doesn't say which revision it showed. Reload the page, and try again.")
    with visit.session.space().view() as view:
        record = view.record(id)
    if record.rev != rev:
        raise Refused("It was revised since this page was shown, so nothing was saved. Copy your text, and reload.")
    return record


def revise(visit: Visit, record: Record, revisions: list[Reply], message: str) -> Done:
    """Make some revisions of a record as one change, and go back to its page."""
    items = [{"id": record.citation} | revision for revision in revisions]
    reply = visit.memory.write("revise", revisions=items, reason=visit.text("reason"))
    return Done(
        " ".join([message, *(made.note for made in reply.revisions if made.note)]),
        go=visit.link(record.id),
        undo=visit.url("/undo", change=reply.change) if reply.change else "",
    )
