"""The owner vouches for a record, which makes it theirs."""

from dataclasses import replace

from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import Reply
from erstwhile.model.writes import Approve
from erstwhile.recall import merges
from erstwhile.writing.draft import Draft


def approve(draft: Draft, request: Approve) -> Reply:
    if draft.author.authority != "owner":
        raise Refused("Only the owner approves a record.")
    records = [merges.root(draft.view, draft.view.named(id).id) for id in request.ids]
    for record in records:
        if record.status == "retracted":
            raise Refused(f"{draft.view.label(record)} is retracted. Undo that first, if it was true after all.")
        vouch(draft, record.id)
    return {"approved": [record.id for record in records]}


def vouch(draft: Draft, id: str, *, sayings: bool = True) -> None:
    """With its sayings, what it says of other records' ends binds too. It does nothing for anyone but the owner."""
    view = draft.view
    if draft.author.authority != "owner" or not view.find(id):
        return
    members = merges.group(view, id)
    ends = merges.roots(view, [end for member in members for end in (member.subject, member.object) if end])
    # Renaming or merging a claim's entities would change what it says.
    names = [end for end in ends if end.kind == "entity" and not end.text]
    for record in (*members, *names):
        _own(draft, view.record(record.id))
    if sayings:
        links = [link for member in members for link in view.links_from(member.id)]
        replaced = (link for link in links if link.kind == "replaces")
        endings = [a for link in replaced for a in view.assertions(link.target) if a.successor == link.source]
        for assertion in (*merges.sayings(view, id), *endings):
            draft.amend(assertion, replace(assertion, authority="owner"))
        for link in links:
            draft.amend(link, replace(link, authority="owner"))


def _own(draft: Draft, record: Record) -> None:
    draft.amend(record, replace(record, authority="owner", untrusted=False))
