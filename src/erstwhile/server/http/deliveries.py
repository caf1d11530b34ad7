"""Keeps what a device has read, as an import under the device's name. Nothing that it says is taken on trust."""

from collections.abc import Iterable
from dataclasses import replace

from erstwhile.app.guests import RemoteSessions
from erstwhile.app.session import Session
from erstwhile.clients.hooks.capture import tie_in
from erstwhile.clients.relay.messages import Delivery, Parcel
from erstwhile.files.importer.find import without_steps
from erstwhile.files.importer.report import Report
from erstwhile.files.importer.save import ImportWriter
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import SourceText
from erstwhile.model.records import GROWING_TYPES, PERSONAL, Author, Change, Grant, Passage
from erstwhile.model.replies import Reply, compact, without_empty
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.recall.view import View
from erstwhile.system import audit
from erstwhile.writing.commit import ChangeContext
from erstwhile.writing.tombstones import is_erased_source

CHANNEL = "device"


def _own_origin(actor: str, origin: str) -> str:
    """Return an origin that is this actor's alone: two people's files may have one path, or name one session."""
    return f"device:{digest(actor, origin)}" if origin else ""


def is_import_by(change: Change, actor: str) -> bool:
    """Tell whether a change is an import from one of this actor's devices."""
    return (change.actor, change.channel, change.verb) == (actor, CHANNEL, "import")


def keep_delivery(sessions: RemoteSessions, grant: Grant, delivery: Delivery) -> Reply:
    """Keep each parcel of a delivery, and return how each one went."""
    session = sessions.session(grant, Author(grant.actor, CHANNEL, "import"), None)
    context = ChangeContext(session.author, "import", batch=delivery.batch, trusts=delivery.trusts)
    outcomes = []
    for given in delivery.parcels:
        try:
            with audit.call(session.settings, session.author, "import", given):
                outcomes.append(
                    _keep_parcel(session, context, validate_request(Parcel, given), dry_run=delivery.dry_run)
                )
        except Refused as error:
            outcomes.append({"error": scrub(str(error)).text})
    if delivery.ties and not delivery.dry_run:
        _keep_ties(session, delivery)
    session.embeddings.wake()
    return {"parcels": outcomes}


def _keep_parcel(session: Session, context: ChangeContext, parcel: Parcel, *, dry_run: bool) -> Reply:
    name = session.granted(parcel.space)
    actor = session.author.actor
    mode = session.grants[name]
    # An import is no agent's change, so the policy wouldn't hold it to the mode.
    if mode != "direct":
        raise Refused(f"This device has the space {name} in {mode} mode, which takes no imports or conversations.")
    if len(compact(parcel.fields)) > limits.FIELDS_CHARS:
        raise Refused(f"Its fields hold over {limits.FIELDS_CHARS:,} characters. Shorten them.")
    space = session.space(name)
    report = Report()
    with space.view() as view:
        _require_own_batch(view, context.batch, actor)
        source_text = _without_stored_parts(view, parcel.source_text())
    if not session.settings.steps:
        source_text = without_steps(source_text, report)
    if source_text.parts:
        parts = [
            replace(part, origin=_own_origin(actor, part.origin), turn=_own_origin(actor, part.turn))
            for part in source_text.parts
        ]
        source_text = replace(source_text, origin=_own_origin(actor, source_text.origin), parts=parts)
        project = scrub(parcel.project).text.strip() or PERSONAL
        writer = ImportWriter(context, report, session.embeddings.cutter, dry_run)
        writer.write_source(space, source_text, project, redacted=parcel.redacted)
    return report.reply().as_reply()


def _require_own_batch(view: View, batch: str, actor: str) -> None:
    """Refuse a batch id that is someone else's, whose undo of their own import would take this one along."""
    earlier = view.ledger.changes(batch=batch, limit=1)
    if view.ledger.change(id=batch) or (earlier and not is_import_by(earlier[0], actor)):
        raise Refused("That batch is someone else's. Import it again.")


def _without_stored_parts(view: View, source_text: SourceText) -> SourceText:
    """Return the text without what the space holds already, from before it was moved here from the device."""
    source = next(iter(view.with_facet(origin_facet(source_text.origin))), None)
    if (source and source.status != "active") or is_erased_source(view, source_text.origin):
        return replace(source_text, parts=[])
    if source_text.type not in GROWING_TYPES:
        passages = view.passages(source.id) if source else []
        is_same = _without_spaces(passage.text for passage in passages) == _without_spaces(
            part.text for part in source_text.parts
        )
        return replace(source_text, parts=[]) if is_same else source_text
    origins = [part.origin for part in source_text.parts if part.origin]
    known = {passage.origin for passage in view.ledger.rows(Passage, view.position, origin=origins)}
    return replace(source_text, parts=[part for part in source_text.parts if part.origin not in known])


def _without_spaces(texts: Iterable[str]) -> str:
    return "".join(word for text in texts for word in text.split())


def _keep_ties(session: Session, delivery: Delivery) -> None:
    """Record the session, turn, branch and commit in which each of the device's changes was made."""
    actor = session.author.actor
    values = {}
    for tie in reversed(delivery.ties):
        names, _ = scrub_value(without_empty(session=tie.session, branch=tie.branch))
        values[tie.made] = names | without_empty(turn=_own_origin(actor, tie.turn), commit=tie.commit)
    for name, mode in session.grants.items():
        if mode == "direct":
            tie_in(session.space(name), ChangeContext(session.author, "tie"), values, of=actor)
