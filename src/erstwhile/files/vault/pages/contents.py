"""Which pages there are, and which records each shows. A page's key is its record's id, or a month.

Months are those of UTC, so a claim stays on its page whichever machine syncs the vault, and wherever that is.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC

from erstwhile.files.vault.pages.parse import MONTH
from erstwhile.files.vault.run import CHANNEL
from erstwhile.model.records import Assertion, Link, Operation, Passage, Record, record_id
from erstwhile.model.time.dates import iso, parse_moment
from erstwhile.model.time.zones import in_zone
from erstwhile.recall.state import history, merges
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection
from erstwhile.store.vault import VAULT_ORIGIN


def is_shown(record: Record) -> bool:
    """Return whether a record appears on a generated page."""
    return record.status == "active" and record.kind != "source" and not record.origin.startswith(VAULT_ORIGIN)


def has_page(view: View, key: str) -> bool:
    """Return whether a record or a month has a page of its own."""
    if MONTH.fullmatch(key):
        return bool(claims_on(view, key))
    record = view.find(key)
    if record is None or record.kind == "claim" or not is_shown(record):
        return False
    if record.kind == "entity" and record.authority == "import" and not record.text:
        # A link to a note that the owner has yet to write: the name is theirs to take.
        change = view.ledger.change(position=record.since)
        return not (change and change.channel == CHANNEL and change.verb != "adopt") or bool(claims_on(view, key))
    return True


def named_by(view: View, record: Record) -> list[Record]:
    """Return a record's subject, its object, and what it is about."""
    members = merges.group(view, record.id)
    ends = [end for member in members for end in (member.subject, member.object)]
    return merges.roots(view, [*ends, *(link.target for link in merges.links_from(view, record.id, "about"))])


@per_view
def claims_on(view: View, key: str) -> list[Record]:
    """Return the claims on an entity's page, or those of a month that name no entity."""
    if not MONTH.fullmatch(key):
        return in_order(view, [claim for claim in _naming(view, key) if claim.kind == "claim"])
    with in_zone(UTC):
        month = parse_moment(key)
    said = Selection(kinds=["claim"], after=month.earliest, before=month.latest + 1)
    claims = in_order(view, view.ledger.selected(view.position, said, limit=2**31))
    return [claim for claim in claims if not _entities(view, claim)]


def in_order(view: View, claims: list[Record]) -> list[Record]:
    """Return those of the claims that are shown, oldest first."""
    view.preload(claim.id for claim in claims)
    return sorted(filter(is_shown, claims), key=lambda claim: _first_said(view, claim))


def _first_said(view: View, claim: Record) -> tuple[int, str]:
    return min((assertion.ordinal for assertion in view.assertions(claim.id)), default=0), claim.id


def _naming(view: View, id: str) -> list[Record]:
    """Return the records that name this one, as their subject, their object or what they are about."""
    ids = merges.ids(view, id)
    about = view.records(id=[link.source for link in merges.links_to(view, id, "about")])
    naming = [*view.records(subject=ids), *view.records(object=ids), *about]
    return merges.roots(view, [record.id for record in naming])


def _entities(view: View, claim: Record) -> list[str]:
    return [end.id for end in named_by(view, claim) if end.kind == "entity" and is_shown(end)]


def _pages_of(view: View, record: Record) -> list[str]:
    """Return the keys of the pages that show a record."""
    if record.kind != "claim":
        return [record.id]
    entities = _entities(view, record)
    if entities:
        return entities
    assertions = view.ledger.versions(Assertion, 2**31 - 1, record=record.id)
    return [iso(min((assertion.said_at for assertion in assertions), default=record.at))[:7]]


def every_page(view: View) -> set[str]:
    records = [record for record in view.records(kind=["entity", "note", "claim"], status="active") if is_shown(record)]
    view.preload(record.id for record in records)
    return {key for record in records for key in _pages_of(view, record)}


def touched(before: View, view: View, operations: Iterable[Operation]) -> set[tuple[str, str]]:
    """Return each page that may look different since `before`, paired with each record on it that may."""
    ids = list(dict.fromkeys(id for operation in operations for id in _concerned(before, view, operation) if id))
    pairs: set[tuple[str, str]] = set()
    for state in (before, view):
        for record in _spread(state, ids):
            pairs.update((key, record.id) for key in _pages_of(state, record))
    return pairs


def linking_to(view: View, ids: Iterable[str]) -> set[tuple[str, str]]:
    """Return each page that links to these records, paired with each record on it that does."""
    others = (other for id in ids if view.find(id) for other in (*_naming(view, id), *history.related_values(view, id)))
    return {(key, other.id) for other in others for key in _pages_of(view, other)}


def _concerned(before: View, view: View, operation: Operation) -> Iterator[str]:
    """Yield the ids of the records whose look one operation may change."""
    yield record_id(operation.row)
    old = operation.before
    new = operation.after
    if isinstance(old, Record) and isinstance(new, Record):
        if (old.title, old.status) != (new.title, new.status):
            for state in (before, view):
                if state.find(old.id):
                    yield from (other.id for other in _naming(state, old.id))
        if old.untrusted != new.untrusted:
            passages = [passage.id for passage in view.ledger.versions(Passage, view.position, record=old.id)]
            yield from (assertion.record for assertion in view.ledger.rows(Assertion, view.position, passage=passages))
    if isinstance(operation.row, Link):
        yield operation.row.target


def _spread(view: View, ids: list[str]) -> list[Record]:
    """Return these records, with those whose period or labels follow from theirs."""
    view.preload(ids)
    found = {record.id: record for record in merges.roots(view, ids) if record.kind != "source"}
    found |= {id: view.record(id) for id in history.with_related_values(view, found)}
    found |= {other.id: other for id in list(found) for other in merges.partners(view, id, "contradicts")}
    reached = list(found)
    for id in reached:
        for inference in merges.roots(view, [link.source for link in merges.links_to(view, id, "premise")]):
            if inference.id not in found:
                reached.append(inference.id)
            found[inference.id] = inference
    merged = [record for record in map(view.find, ids) if record and record.status == "merged"]
    return [*found.values(), *merged]
