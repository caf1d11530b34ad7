"""Plans a note's links: `about` for each, and a claim for each that stands in a property."""

from dataclasses import replace
from functools import cached_property

from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_facet, slug
from erstwhile.model.records import Assertion, Link, Record
from erstwhile.model.replies import headline
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN, VaultFiles
from erstwhile.vault.notes import markup
from erstwhile.vault.notes.entries import Entry, slot_of
from erstwhile.vault.notes.names import Names, last_name
from erstwhile.vault.notes.scanning import Scan
from erstwhile.vault.run import CHANNEL, Run, removal_in_vault
from erstwhile.writing import rules
from erstwhile.writing.draft import Draft
from erstwhile.writing.references import referent
from erstwhile.writing.twins import twins

_MOST_LINKS = 2_000


def mention_of(path: str) -> str:
    """Stands in the entry of every note that has a link which may mean this file."""
    return digest(last_name(path))


class Linker:
    def __init__(self, run: Run, scan: Scan) -> None:
        self._run, self._scan = run, scan

    @cached_property
    def _names(self) -> Names:
        return Names(self._scan.stamps)

    def link(self, path: str, draft: Draft) -> str:
        view = draft.view
        entry = Entry.load(view.ledger.connection, slot_of(path))
        led: dict[str, str] = {}
        if note := view.find(entry.note):
            edges: dict[tuple[str, str], bool] = {}  # whether the file has only now come to say it
            links = [*markup.property_links(note.fields), *(("", link) for link in _in_text(note))]
            for name, link in [] if entry.copy_of else links:
                key = f"{mention_of(link)} {digest(name, link.casefold())}"
                target = self._target(view, note, path, link, entry.links.get(key, ""))
                if not target and name and key not in entry.links:
                    target = _entity(draft, note, link)
                led[key] = target.id if target else ""
                if target and name and target.id != note.id:
                    edge = (slug(name), target.id)
                    edges[edge] = edges.get(edge, False) or entry.links.get(key) != target.id
            _set_about(draft, note, set(led.values()) - {"", note.id})
            self._set_claims(draft, note, path, edges)
            for id in set(entry.links.values()) - set(led.values()):
                _dismiss_stand_in(draft, id)
        replace(entry, links=led, unlinked=False).save(view.ledger.connection)
        return ""

    def _target(self, view: View, note: Record, path: str, link: str, before: str) -> Record | None:
        """A link whose file was renamed or deleted goes on leading where it led."""
        file = self._names.resolve(link, path)
        rows = VaultFiles(view.ledger.connection).at([slot_of(file) if file else f"{link.removesuffix('.md')}.md"])
        ids = [*(row.key for row in rows.values()), before]
        found = next(filter(None, map(view.find, filter(None, ids))), None) or _stored(view, note, link)
        return found if found and found.world == note.world else None

    def _set_claims(self, draft: Draft, note: Record, path: str, edges: dict[tuple[str, str], bool]) -> None:
        """One that the owner has retracted or erased is not said again while its property stays as it is."""
        for claim in draft.view.records(subject=note.id):
            sayings = [a for a in draft.view.assertions(claim.id) if a.stance == "says"]
            ours = [a for a in sayings if a.authority == "import" and a.path.startswith(VAULT_ORIGIN)]
            if not ours or claim.status == "retracted":
                continue
            if edges.pop((claim.relation, claim.object), None) is not None:
                if claim.origin.startswith(VAULT_ORIGIN) and claim.authority == "import":
                    text = _sentence(note, claim.relation, draft.view.record(claim.object))
                    draft.amend(claim, replace(claim, text=text, untrusted=note.untrusted))
            elif len(ours) < len(sayings):
                draft.remove(*ours)
            elif claim.status != "merged":
                draft.amend(claim, replace(claim, status="retracted"))
        for relation, target in (edge for edge, is_new in edges.items() if is_new):
            with draft.attempt() as attempt:
                _say(draft, note, relation, draft.view.record(target))
                if broken := rules.broken_by(draft.view, attempt.operations):
                    attempt.abandon()
                    self._run.problems[path] = f"A property was kept as a plain link. {broken[0]}"


def _in_text(note: Record) -> list[str]:
    return markup.links(note.text)[:_MOST_LINKS]


def _name_in(link: str) -> str:
    return headline(link.rpartition("/")[2].removesuffix(".md"), 300)


def _stored(view: View, note: Record, link: str) -> Record | None:
    """An entity or an agent's note, whose page Obsidian would open."""
    try:
        found = view.named(_name_in(link), note.world)
    except Refused:
        return None
    return found if found.kind in ("entity", "note") and not found.origin.startswith(VAULT_ORIGIN) else None


def _entity(draft: Draft, note: Record, link: str) -> Record | None:
    """A claim needs an object, so a name stands in until a note has it."""
    namesakes = draft.view.with_facet(name_facet(note.world, _name_in(link)))
    if namesakes and all(one.status == "retracted" and removal_in_vault(draft.view, one) for one in namesakes):
        return draft.amend(namesakes[0], replace(namesakes[0], status="active"))  # it stood in before
    try:
        found = referent(draft, _name_in(link), note.world)
    except Refused:
        return None
    return found if found.world == note.world else None


def _dismiss_stand_in(draft: Draft, id: str) -> None:
    """Once nothing uses it, it would only hide the note that has taken its place."""
    view = draft.view
    entity = view.find(id)
    if not entity or (entity.kind, entity.status, entity.authority) != ("entity", "active", "import"):
        return
    change = view.ledger.change(position=entity.since)
    is_used = (
        view.links_to(id, "about", "merged", "variant")
        or view.assertions(id)
        or any(claim.status != "retracted" for claim in (*view.records(subject=id), *view.records(object=id)))
    )
    if change and change.channel == CHANNEL and not is_used:
        draft.amend(entity, replace(entity, status="retracted"))


def _set_about(draft: Draft, note: Record, targets: set[str]) -> None:
    standing = [link for link in draft.view.links_from(note.id) if link.kind == "about"]
    draft.remove(*(link for link in standing if link.authority == "import" and link.target not in targets))
    for id in sorted(targets - {link.target for link in standing}):
        draft.add(Link(kind="about", source=note.id, target=id, target_rev=draft.view.record(id).rev, at=draft.now))


def _sentence(note: Record, relation: str, target: Record) -> str:
    return f"{note.title}, {relation.replace('_', ' ')}: {target.title}"


def _say(draft: Draft, note: Record, relation: str, target: Record) -> None:
    new = Record(
        kind="claim",
        type="fact",
        text=_sentence(note, relation, target),
        subject=note.id,
        relation=relation,
        object=target.id,
        world=note.world,
        project=note.project,
        origin=VAULT_ORIGIN + note.id,
        author=draft.author.actor,
        untrusted=note.untrusted,
        at=draft.now,
    )
    found = twins(draft.view, new)
    claim = next((twin for twin in found if twin.status == "active"), None)
    former = [twin for twin in found if twin.origin == new.origin and twin.status != "merged"]
    if claim is None and former:
        # The property is back, and so is its claim, unless that was put away by other means.
        if all(removal_in_vault(draft.view, twin) for twin in former):
            draft.amend(former[0], replace(former[0], status="active", text=new.text, untrusted=new.untrusted))
        return
    claim = claim or draft.add(new)
    ordinal = draft.view.ledger.next_ordinal()
    draft.add(Assertion(record=claim.id, speaker=new.author, said_at=draft.now, ordinal=ordinal, path=new.origin))
