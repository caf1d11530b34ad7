"""`correct` mends what a record says. `amend` changes everything around that, and `restore` brings it back."""

from dataclasses import replace
from typing import Any

from erstwhile.model.code.stamps import CodeStamp
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_facet, name_key
from erstwhile.model.records import Assertion, Link, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Revision
from erstwhile.model.text.terms import contains, fold
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing import assertions
from erstwhile.writing.assertions import restate
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import (
    check_fields,
    check_name_is_free,
    check_text,
    cut_note,
    link,
    referent,
    repeated_records,
    with_date,
    with_names,
    with_triple,
)
from erstwhile.writing.remember import add_links, remember_implied
from erstwhile.writing.revise.actions import absorb, action
from erstwhile.writing.vocabulary import conform


@action("text title subject relation object value fields evidence valid_from valid_until assertion remove")
def correct(draft: Draft, record: Record, item: Revision) -> str | None:
    """Mend what a record says, and return a note on what that left as it was."""
    _require_correctable(draft.view, record)
    after, note = _corrected(draft, record, item)
    steps = draft.steps
    merged = _rewrite(draft, record, after, item)
    if draft.steps == steps:
        raise Refused(f"That is what {draft.view.label(record)} says already. Give the corrected text.")
    if item.evidence:
        assertions.weigh(draft, record, "confirms", item.evidence)
    assertions.cite_if_copied(draft, draft.view.record(record.id))
    return " ".join(filter(None, [note, merged]))


def _require_correctable(view: View, record: Record) -> None:
    if record.kind == "source":
        raise Refused("A source is kept verbatim. Remember a claim that sets it right, or retract the source.")
    if record.kind == "note" and record.origin.startswith(VAULT_ORIGIN):
        raise Refused(
            f"{view.label(record)} is the owner's file {record.origin.removeprefix(VAULT_ORIGIN)} in the vault, "
            "which Erstwhile never changes. Edit that file, or remember what holds now with `replaces` naming it."
        )


def _corrected(draft: Draft, record: Record, item: Revision) -> tuple[Record, str]:
    """Return the record with its new text and triple, and a note where the two no longer agree."""
    view = draft.view
    text = item.text if record.kind == "note" else item.text.strip()
    after = replace(record, text=text or record.text, title=item.title or record.title)
    gives_triple = bool(item.subject or item.relation or item.object or item.value)
    if item.remove:
        if item.remove != ["triple"] or gives_triple:
            raise Refused('`correct` removes only "triple", and then takes no part of one. Use `amend` for the rest.')
        return _without_triple(after), ""
    if gives_triple:
        after = with_triple(draft, after, item)
        if (item.object or item.value) and not text and not _spells_out(view, after):
            return after, "The text was left as it was, and doesn't name the new object or value. Correct that too."
        return after, ""
    if _loses_its_object(view, record, after):
        return _without_triple(after), _dropped_triple_note(view, record)
    if record.relation and after.text != record.text and not _spells_out(view, after):
        name = _object_names(view, record)[0]
        return after, f'Its triple still has "{name}". If that is wrong, correct `object` or `value`.'
    if _loses_its_subject(view, record, after):
        subject = view.record(record.subject).title
        note = f'Its subject is still "{subject}", which the text no longer names. If that is wrong, correct `subject`.'
        return after, note
    return after, ""


def _dropped_triple_note(view: View, claim: Record) -> str:
    name = _object_names(view, claim)[0]
    subject = view.record(claim.subject).title
    note = (
        f'The triple was dropped, since "{name}" is no longer in the text, so no later value will end it. '
        f'To give it one, correct it with subject "{subject}", relation "{claim.relation}" '
        f"and its {'value' if claim.value else 'object'}."
    )
    if history.predecessors(view, claim.id):
        note += " A value that it had ended holds again."
    return note


def _without_triple(claim: Record) -> Record:
    return replace(claim, subject="", relation="", object="", value="")


def _loses_its_object(view: View, before: Record, after: Record) -> bool:
    return bool(before.relation) and _spells_out(view, before) and not _spells_out(view, after)


def _spells_out(view: View, claim: Record) -> bool:
    """Tell whether a claim's text names its object or its value."""
    names = _object_names(view, claim)
    return not names or _has_any(claim.text, names)


def _loses_its_subject(view: View, before: Record, after: Record) -> bool:
    names = _names(view, before.subject) if before.subject else []
    return _has_any(before.text, names) and not _has_any(after.text, names)


def _has_any(text: str, names: list[str]) -> bool:
    return any(contains(fold(text), fold(name)) for name in names)


def _object_names(view: View, claim: Record) -> list[str]:
    return [claim.value] if claim.value else _names(view, claim.object)


def _names(view: View, id: str) -> list[str]:
    return [name for member in merges.group(view, id) for name in (member.title, *member.aliases) if name]


@action(
    "type title tags aliases project world confidence importance pinned fields valid_from valid_until assertion "
    "about premises replaces evidence remove"
)
def amend(draft: Draft, record: Record, item: Revision) -> str | None:
    """Change what surrounds a record's wording: its type, names, place, period, fields and links."""
    if item.model_fields_set <= {"id", "action"}:
        raise Refused("`amend` needs something to change, such as fields, tags, pinned or valid_from.")
    if item.project and record.kind == "entity":
        raise Refused("Entities are shared by all projects. Amend the project of the claims about it.")
    for name in item.remove:
        _remove(draft, record, name)
    values = _amended_values(item)
    after = replace(record, project=project_name(draft.view, item.project or record.project), **values)
    if after.kind == "entity" and name_key(after.title) != name_key(record.title) and "aliases" not in values:
        after = replace(after, aliases=with_names(after.aliases, [record.title]))  # claims still use the old name
    if after.world != record.world:
        after = _in_its_world(draft, after)
    note = _rewrite(draft, record, after, item)
    add_links(draft, merges.root(draft.view, record.id), item)
    if item.evidence:
        assertions.weigh(draft, record, "confirms", item.evidence)
    return _namesakes(draft.view, after) if after.kind == "entity" else note


def _amended_values(item: Revision) -> dict[str, Any]:
    """Return the attributes that an amendment sets. An empty list of tags or aliases clears them."""
    values: dict[str, Any] = {}
    for name in ("type", "title", "world"):
        if getattr(item, name):
            values[name] = getattr(item, name)
    for name in ("confidence", "importance", "pinned"):
        if getattr(item, name) is not None:
            values[name] = getattr(item, name)
    for name in ("tags", "aliases"):
        if name in item.model_fields_set:
            values[name] = with_names((), getattr(item, name))
    return values


def _namesakes(view: View, entity: Record) -> str | None:
    """Return a note if an entity shares a name with others, since only their ids tell them apart from then on."""
    found = view.with_facet(*(name_facet(entity.world, name) for name in (entity.title, *entity.aliases)))
    others = {other.id: view.label(other) for other in found if other.status == "active" and other.id != entity.id}
    if not others:
        return None
    return f"It shares a name with {', '.join(list(others.values())[:3])}. Merge them if they are one; else use ids."


def _rewrite(draft: Draft, before: Record, after: Record, item: Revision) -> str | None:
    """Store a record's new version with the item's fields and period, and return a note if that merged it."""
    if item.assertion and not (item.valid_from or item.valid_until):
        raise Refused("`assertion` says whose period to change. Give valid_from or valid_until, or use `remove`.")
    changed = vocabulary(draft.view).spelled(replace(after, fields=item.fields))
    fields = {name: value for name, value in (before.fields | changed).items() if value is not None}
    after = replace(after, fields=fields)
    item = _with_event_date(draft.view, before, after, item)
    if item.valid_from or item.valid_until:
        restate(draft, before, item)
    after = conform(draft.view, with_date(after, item))
    if after.kind != "source":  # its text is in its passages
        check_text(after)
    check_fields(before, after)
    check_name_is_free(draft, before, after)
    if after.text != before.text:
        after = replace(after, code=CodeStamp(draft.code_for(after), draft.said_at))
    after = draft.amend(before, after)
    cut_note(draft, before, after)
    remember_implied(draft, after, before)
    return merge_if_repeated(draft, after) if after != before else None


def _with_event_date(view: View, before: Record, after: Record, item: Revision) -> Revision:
    """Return the item with an event's `date` as its start: they are one thing, whichever of the two is given."""
    if (after.kind, after.type) != ("claim", "event") or item.valid_from:
        return item
    if after.fields.get("date") != before.fields.get("date"):
        return item.model_copy(update={"valid_from": with_date(after, item).fields.get("date", UNKNOWN)})
    if before.type != "event":
        return item.model_copy(update={"valid_from": periods_of(view, before.id).period().get("valid_from", "")})
    return item


@action(on=("archived", "retracted"))
def restore(draft: Draft, record: Record, item: Revision) -> str | None:
    """Bring a record back from the archive, or for the owner also from a retraction."""
    label = draft.view.label(record)
    if record.status == "archived":
        draft.amend(record, replace(record, status="active"))
        return None
    if draft.author.authority != "owner":
        raise Refused(f"{label} is retracted. If it was true after all, undo that change, or remember it again.")
    successors = [other for other in repeated_records(draft.view, record) if other.status == "active"]
    if successors and record.kind != "claim":
        raise Refused(f"{draft.view.label(successors[0])} has taken the name of {label}. Rename or retract that first.")
    return merge_if_repeated(draft, draft.amend(record, replace(record, status="active")))


def merge_if_repeated(draft: Draft, record: Record) -> str | None:
    """Merge a claim that has come to say what another says into that other, and return a note if so."""
    view = draft.view
    if (record.kind, record.status) != ("claim", "active"):
        return None
    survivors = merges.roots(view, [repeated.id for repeated in repeated_records(view, record)])
    same = next((other for other in survivors if other.status == "active" and other.id != record.id), None)
    if same is None:
        return None
    theirs = merges.ids(view, same.id)
    conflicts = [*merges.links_from(view, record.id, "contradicts"), *merges.links_to(view, record.id, "contradicts")]
    draft.remove(*(settled for settled in conflicts if settled.source in theirs or settled.target in theirs))
    absorb(draft, same, record)
    return f"It now says the same as {same.id}, and was merged into that."


def _in_its_world(draft: Draft, record: Record) -> Record:
    """Tie a record that moves to another world to its entities' namesakes there, as entities are named per world."""

    def namesake(id: str) -> Record:
        old = draft.view.record(id)
        return referent(draft, old.title, record.world) if old.kind == "entity" else old

    for about in [found for found in draft.view.links_from(record.id) if found.kind == "about"]:
        draft.remove(about)
        link(draft, "about", record, namesake(about.target))
    subject = namesake(record.subject).id if record.subject else ""
    object = namesake(record.object).id if record.object else ""
    return replace(record, subject=subject, object=object)


def _remove(draft: Draft, record: Record, name: str) -> None:
    """Take away an assertion, the evidence in a source or at a URL, or the links with another record."""
    view = draft.view
    id, _ = parse_citation(name) or (name, None)
    named = [assertion for assertion in merges.assertions_of(view, record.id) if id and id in _handles(view, assertion)]
    if named:
        for assertion in named:
            _withdraw(draft, record, assertion, whole=assertion.id == id)
        return
    links = _links_with(view, record, name)
    if not links:
        raise Refused(f"{view.label(record)} has no link or evidence {headline(name)}. Fetch it to see what it has.")
    endings = []
    for removed in links:
        if removed.kind == "replaces":
            endings += [said for said in view.assertions(removed.target) if said.successor == removed.source]
    draft.remove(*links, *endings)


def _handles(view: View, assertion: Assertion) -> list[str]:
    """Return everything by which `remove` may name an assertion."""
    passage = view.passage(assertion.passage) if assertion.passage else None
    cited = [passage.id, passage.record] if passage else []
    return [assertion.id, *cited, assertion.url, assertion.commit, assertion.path]


def _links_with(view: View, record: Record, name: str) -> list[Link]:
    """Return the links between a record and the named one, merges apart."""
    try:
        other = view.named(name, record.world)
    except NotFound:
        return []
    own = merges.ids(view, record.id)
    theirs = merges.ids(view, other.id)
    links = [found for member in own for found in view.links_from(member) if found.target in theirs]
    for kind in ("contradicts", "variant", "replaces"):
        links += [found for found in merges.links_to(view, record.id, kind) if found.source in theirs]
    return [found for found in links if found.kind != "merged"]


def _withdraw(draft: Draft, record: Record, assertion: Assertion, *, whole: bool) -> None:
    """Remove an assertion, or only its evidence where the record needs it or only that was named."""
    stated = [said for said in merges.assertions_of(draft.view, record.id) if said.stance == "says"]
    others = [said for said in stated if said.id != assertion.id]
    bare = replace(assertion, passage="", quote="", url="", commit="", path="")
    if assertion.stance == "says" and whole and not others and bare == assertion:
        raise Refused(f"{assertion.id} is the only saying of {draft.view.label(record)}. Retract the record instead.")
    if assertion.stance == "confirms" or (whole and (others or assertion.stance != "says")):
        draft.remove(assertion)
    else:
        draft.amend(assertion, bare)
