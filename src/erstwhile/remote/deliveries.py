"""Keeps what a device has read, as an import under the device's name. Nothing that it says is taken on trust."""

from dataclasses import replace

from erstwhile import audit
from erstwhile.guests import Guests
from erstwhile.hooks.tying import tie_in
from erstwhile.importing.keeping import Keeper
from erstwhile.importing.report import Report
from erstwhile.model import limits
from erstwhile.model.changes import Author, Change
from erstwhile.model.errors import Refused
from erstwhile.model.grants import Grant
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.intake import admit
from erstwhile.model.material import Material
from erstwhile.model.records import PERSONAL, Passage
from erstwhile.model.replies import Reply, compact, filled
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.recall.view import View
from erstwhile.relay.messages import Delivery, Parcel
from erstwhile.session import Session
from erstwhile.writing.commit import Intent
from erstwhile.writing.tombstones import is_erased_source

CHANNEL = "device"


def owned(actor: str, origin: str) -> str:
    """Two people's files may have one path, and anyone could name another's session. Neither reaches the other's."""
    return origin and f"device:{digest(actor, origin)}"


def is_from(change: Change, actor: str) -> bool:
    return (change.actor, change.channel, change.verb) == (actor, CHANNEL, "import")


def keep(guests: Guests, grant: Grant, delivery: Delivery) -> Reply:
    session = guests.session(grant, Author(grant.actor, CHANNEL, "import"), None)
    intent = Intent(session.author, "import", batch=delivery.batch, trusts=delivery.trusts)
    outcomes = []
    for given in delivery.parcels:
        try:
            with audit.call(session.settings, session.author, "import", given):
                outcomes.append(_keep(session, intent, admit(Parcel, given), dry_run=delivery.dry_run))
        except Refused as error:
            outcomes.append({"error": scrub(str(error)).text})
    if delivery.ties and not delivery.dry_run:
        _tie(session, delivery)
    session.meaning.wake()
    return {"parcels": outcomes}


def _keep(session: Session, intent: Intent, parcel: Parcel, *, dry_run: bool) -> Reply:
    name, actor = session.granted(parcel.space), session.author.actor
    # An import is no agent's change, so the policy wouldn't hold it to the mode.
    if (mode := session.grants[name]) != "direct":
        raise Refused(f"This device has the space {name} in {mode} mode, which takes no imports or conversations.")
    if len(compact(parcel.fields)) > limits.FIELDS_CHARS:
        raise Refused(f"Its fields hold over {limits.FIELDS_CHARS:,} characters. Shorten them.")
    space, report = session.space(name), Report()
    with space.view() as view:
        _check_batch(view, intent.batch, actor)
        material = _without_held(view, parcel.material())
    if material.parts:
        parts = [replace(part, origin=owned(actor, part.origin)) for part in material.parts]
        material = replace(material, origin=owned(actor, material.origin), parts=parts)
        project = scrub(parcel.project).text.strip() or PERSONAL
        Keeper(intent, report, session.meaning.cutter, dry_run).material(
            space, material, project, redacted=parcel.redacted
        )
    return report.reply()


def _check_batch(view: View, batch: str, actor: str) -> None:
    """Or the owner's undo of their own import would take this along."""
    earlier = view.ledger.changes(batch=batch, limit=1)
    if view.ledger.change(id=batch) or (earlier and not is_from(earlier[0], actor)):
        raise Refused("That batch is someone else's. Import it again.")


def _without_held(view: View, material: Material) -> Material:
    """A space that was moved here holds much of this already, from when the device imported it by itself."""
    source = next(iter(view.with_facet(origin_facet(material.origin))), None)
    if (source and source.status != "active") or is_erased_source(view, material.origin):
        return replace(material, parts=[])
    if material.type != "conversation":
        held = [word for passage in view.passages(source.id) for word in passage.text.split()] if source else []
        is_same = "".join(held) == "".join(word for part in material.parts for word in part.text.split())
        return replace(material, parts=[]) if is_same else material
    origins = [part.origin for part in material.parts if part.origin]
    known = {passage.origin for passage in view.ledger.rows(Passage, view.position, origin=origins)}
    return replace(material, parts=[part for part in material.parts if part.origin not in known])


def _tie(session: Session, delivery: Delivery) -> None:
    actor = session.author.actor
    values = {
        tie.made: scrub_value(filled(session=tie.session, branch=tie.branch))[0]
        | filled(turn=owned(actor, tie.turn), commit=tie.commit)
        for tie in reversed(delivery.ties)
    }
    for name, mode in session.grants.items():
        if mode == "direct":
            tie_in(session.space(name), Intent(session.author, "tie"), values, of=actor)
