"""`correct` mends what a record says. `amend` changes everything around that."""

from dataclasses import replace
from typing import Any

from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_facet, name_key
from erstwhile.model.records import Assertion, Link, Record, parse_citation
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Revision
from erstwhile.model.text.terms import contains, fold
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.state import history, merges
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.status import standing
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing import assertions
from erstwhile.writing.assertions import restate
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import (
    check_fields,
    check_text,
    cut_note,
    link,
    referent,
    twins,
    with_date,
    with_names,
    with_triple,
)
from erstwhile.writing.remember import add_links, remember_implied
from erstwhile.writing.revise.actions import absorb, action
from erstwhile.writing.vocabulary import conform


@action("text title subject relation object value fields evidence valid_from valid_until assertion remove")
def correct(draft: Draft, record: Record, item: Revision) -> str | None:
    if record.kind == "source":
        raise Refused("A source is kept verbatim. Remember a claim that sets it right, or retract the source.")
    if record.kind == "note" and record.origin.startswith(VAULT_ORIGIN):
        raise Refused(
            f"{draft.view.label(record)} is the owner's file {record.origin.removeprefix(VAULT_ORIGIN)} in the vault, "
            "which Erstwhile never changes. Edit that file, or remember what holds now with `replaces` naming it."
        )
    text = item.text if record.kind == "note" else item.text.strip()
    after = replace(record, text=text or record.text, title=item.title or record.title)
    note = None
    gives_triple = bool(item.subject or item.relation or item.object or item.value)
    if item.remove and (item.remove != ["triple"] or gives_triple):
        raise Refused('`correct` removes only "triple", and then takes no part of one. Use `amend` for the rest.')
    if item.remove:
        after = _without_triple(after)
    elif gives_triple:
        after = with_triple(draft, after, item)
        if (item.object or item.value) and not text and not _spells_out(draft.view, after):
            note = "The text was left as it was, and doesn't name the new object or value. Correct that too."
    elif _loses_its_object(draft.view, record, after):
        after = _without_triple(after)
        name = _object_names(draft.view, record)[0]
        subject = draft.view.record(record.subject).title
        note = (
            f'The triple was dropped, since "{name}" is no longer in the text, so no later value will end it. '
            f'To give it one, correct it with subject "{subject}", relation "{record.relation}" '
            f"and its {'value' if record.value else 'object'}."
        )
        note += " A value that it had ended holds again." * bool(history.predecessors(draft.view, record.id))
    elif record.relation and after.text != record.text and not _spells_out(draft.view, after):
        name = _object_names(draft.view, record)[0]
        note = f'Its triple still has "{name}". If that is wrong, correct `object` or `value`.'
    elif _loses_its_subject(draft.view, record, after):
        subject = draft.view.record(record.subject).title
        note = f'Its subject is still "{subject}", which the text no longer names. If that is wrong, correct `subject`.'
    steps = draft.steps
    merged = _rewrite(draft, record, after, item)
    if draft.steps == steps:
        raise Refused(f"That is what {draft.view.label(record)} says already. Give the corrected text.")
    if item.evidence:
        assertions.weigh(draft, record, "confirms", item.evidence)
    assertions.cite_if_copied(draft, draft.view.record(record.id))
    return " ".join(filter(None, [note, merged]))


def _without_triple(claim: Record) -> Record:
    return replace(claim, subject="", relation="", object="", value="")


def _loses_its_object(view: View, before: Record, after: Record) -> bool:
    return bool(before.relation) and _spells_out(view, before) and not _spells_out(view, after)


def _spells_out(view: View, claim: Record) -> bool:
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
    if item.model_fields_set <= {"id", "action"}:
        raise Refused("`amend` needs something to change, such as fields, tags, pinned or valid_from.")
    if item.project and record.kind == "entity":
        raise Refused("Entities are shared by all projects. Amend the project of the claims about it.")
    for name in item.remove:
        _remove(draft, record, name)
    values: dict[str, Any] = {name: getattr(item, name) for name in ("type", "title", "world") if getattr(item, name)}
    values |= {
        name: found for name in ("confidence", "importance", "pinned") if (found := getattr(item, name)) is not None
    }
    values |= {
        name: with_names((), getattr(item, name)) for name in ("tags", "aliases") if name in item.model_fields_set
    }
    after = replace(record, project=project_name(draft.view, item.project or record.project), **values)
    if after.kind == "entity" and name_key(after.title) != name_key(record.title) and "aliases" not in values:
        after = replace(after, aliases=with_names(after.aliases, [record.title]))  # claims still use the old name
    note = _rewrite(draft, record, _in_its_world(draft, after) if after.world != record.world else after, item)
    add_links(draft, merges.root(draft.view, record.id), item)
    if item.evidence:
        assertions.weigh(draft, record, "confirms", item.evidence)
    return _namesakes(draft.view, after) if after.kind == "entity" else note


def _namesakes(view: View, entity: Record) -> str | None:
    """Two things may share a name, but from then on only their ids tell them apart."""
    found = view.with_facet(*(name_facet(entity.world, name) for name in (entity.title, *entity.aliases)))
    others = {other.id: view.label(other) for other in found if other.status == "active" and other.id != entity.id}
    if not others:
        return None
    return f"It shares a name with {', '.join(list(others.values())[:3])}. Merge them if they are one; else use ids."


def _rewrite(draft: Draft, before: Record, after: Record, item: Revision) -> str | None:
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
    after = draft.amend(before, after)
    cut_note(draft, before, after)
    remember_implied(draft, after, before)
    return join_twin(draft, after) if after != before else None


def _with_event_date(view: View, before: Record, after: Record, item: Revision) -> Revision:
    """An event's `date` and its start are one thing, whichever of the two is given."""
    if (after.kind, after.type) != ("claim", "event") or item.valid_from:
        return item
    if after.fields.get("date") != before.fields.get("date"):
        return item.model_copy(update={"valid_from": with_date(after, item).fields.get("date", UNKNOWN)})
    if before.type != "event":
        return item.model_copy(update={"valid_from": standing(view, before.id).period().get("valid_from", "")})
    return item


def join_twin(draft: Draft, record: Record) -> str | None:
    """A claim that has come to say what another says is that other claim."""
    view = draft.view
    if (record.kind, record.status) != ("claim", "active"):
        return None
    survivors = merges.roots(view, [twin.id for twin in twins(view, record)])
    if not (twin := next((twin for twin in survivors if twin.status == "active" and twin.id != record.id), None)):
        return None
    theirs = merges.ids(view, twin.id)
    conflicts = [*merges.links_from(view, record.id, "contradicts"), *merges.links_to(view, record.id, "contradicts")]
    draft.remove(*(settled for settled in conflicts if settled.source in theirs or settled.target in theirs))
    absorb(draft, twin, record)
    return f"It now says the same as {twin.id}, and was merged into that."


def _in_its_world(draft: Draft, record: Record) -> Record:
    """Entities are named per world, so a record that moves takes up with their namesakes there."""

    def namesake(id: str) -> Record:
        old = draft.view.record(id)
        return referent(draft, old.title, record.world) if old.kind == "entity" else old

    for about in [found for found in draft.view.links_from(record.id) if found.kind == "about"]:
        draft.remove(about)
        link(draft, "about", record, namesake(about.target))
    subject, object = (id and namesake(id).id for id in (record.subject, record.object))
    return replace(record, subject=subject, object=object)


def _remove(draft: Draft, record: Record, name: str) -> None:
    """Takes away an assertion, the evidence in a source or at a URL, or the links with another record."""
    view = draft.view
    id = cited[0] if (cited := parse_citation(name)) else name
    sayings = merges.sayings(view, record.id)
    if found := [a for a in sayings if id and id in _handles(view, a)]:
        for assertion in found:
            _withdraw(draft, record, assertion, whole=assertion.id == id)
    elif links := _links_with(view, record, name):
        replaced = (link for link in links if link.kind == "replaces")
        draft.remove(
            *links, *(a for link in replaced for a in view.assertions(link.target) if a.successor == link.source)
        )
    else:
        raise Refused(f"{view.label(record)} has no link or evidence {headline(name)}. Fetch it to see what it has.")


def _handles(view: View, assertion: Assertion) -> list[str]:
    passage = view.passage(assertion.passage) if assertion.passage else None
    cited = [passage.id, passage.record] if passage else []
    return [assertion.id, *cited, assertion.url, assertion.commit, assertion.path]


def _links_with(view: View, record: Record, name: str) -> list[Link]:
    try:
        other = view.named(name, record.world)
    except NotFound:
        return []
    own, theirs = merges.ids(view, record.id), merges.ids(view, other.id)
    links: list[Link] = [found for member in own for found in view.links_from(member) if found.target in theirs]
    links += [
        found
        for kind in ("contradicts", "variant", "replaces")
        for found in merges.links_to(view, record.id, kind)
        if found.source in theirs
    ]
    return [found for found in links if found.kind != "merged"]


def _withdraw(draft: Draft, record: Record, assertion: Assertion, *, whole: bool) -> None:
    others = [a for a in merges.sayings(draft.view, record.id) if a.stance == "says" and a.id != assertion.id]
    bare = replace(assertion, passage="", quote="", url="", commit="", path="")
    if assertion.stance == "says" and whole and not others and bare == assertion:
        raise Refused(f"{assertion.id} is the only saying of {draft.view.label(record)}. Retract the record instead.")
    if assertion.stance == "confirms" or (whole and (others or assertion.stance != "says")):
        draft.remove(assertion)
    else:
        draft.amend(assertion, bare)
