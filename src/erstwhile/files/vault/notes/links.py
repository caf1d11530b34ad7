"""Plans a note's links: `about` for each, and a claim for each that stands in a property."""

from dataclasses import replace
from functools import cached_property

from erstwhile.files.readers.documents import markdown
from erstwhile.files.readers.documents.markdown import Names, last_name
from erstwhile.files.vault.notes.scan import Entry, Scan, slot_of
from erstwhile.files.vault.run import CHANNEL, Run, removal_in_vault
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_facet, slug
from erstwhile.model.records import Assertion, Link, Record
from erstwhile.model.replies import headline
from erstwhile.recall.view import View
from erstwhile.store.vault import VAULT_ORIGIN
from erstwhile.writing import rules
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import referent, repeated_records

_MOST_LINKS = 2_000


def mention_of(path: str) -> str:
    """Return the digest that stands in the entry of every note with a link that may mean this file."""
    return digest(last_name(path))


class Linker:
    """Resolves the links of the notes that one scan found."""

    def __init__(self, run: Run, scan: Scan) -> None:
        self._run = run
        self._scan = scan

    @cached_property
    def _names(self) -> Names:
        return Names(self._scan.stamps)

    def link(self, path: str, draft: Draft) -> str:
        """Bring a note's links, and the claims that its properties make, into step with its text."""
        view = draft.view
        entry = Entry.load(view.tables.vault_files, slot_of(path))
        led: dict[str, str] = {}
        note = view.find(entry.note)
        if note:
            edges: dict[tuple[str, str], bool] = {}  # whether the file has only now come to say it
            links = [*markdown.property_links(note.fields), *(("", link) for link in _in_text(note))]
            if entry.copy_of:
                links = []
            for name, link in links:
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
        replace(entry, links=led, unlinked=False).save(view.tables.vault_files)
        return ""

    def _target(self, view: View, note: Record, path: str, link: str, before: str) -> Record | None:
        """Return the record that a link leads to. One whose file was renamed or deleted leads where it led."""
        file = self._names.resolve(link, path)
        rows = view.tables.vault_files.at([slot_of(file) if file else f"{link.removesuffix('.md')}.md"])
        ids = [*(row.key for row in rows.values()), before]
        found = next(filter(None, map(view.find, filter(None, ids))), None) or _stored(view, note, link)
        return found if found and found.world == note.world else None

    def _set_claims(self, draft: Draft, note: Record, path: str, edges: dict[tuple[str, str], bool]) -> None:
        """Keep, retract and add the claims that a note's properties make.

        One that the owner has retracted or erased is not said again while its property stays as it is.
        """
        for claim in draft.view.records(subject=note.id):
            assertions = [assertion for assertion in draft.view.assertions(claim.id) if assertion.stance == "says"]
            ours = [
                assertion
                for assertion in assertions
                if assertion.authority == "import" and assertion.path.startswith(VAULT_ORIGIN)
            ]
            if not ours or claim.status == "retracted":
                continue
            if edges.pop((claim.relation, claim.object), None) is not None:
                if claim.origin.startswith(VAULT_ORIGIN) and claim.authority == "import":
                    text = _sentence(note, claim.relation, draft.view.record(claim.object))
                    draft.amend(claim, replace(claim, text=text, untrusted=note.untrusted))
            elif len(ours) < len(assertions):
                draft.remove(*ours)
            elif claim.status != "merged":
                draft.amend(claim, replace(claim, status="retracted"))
        for relation, target in (edge for edge, is_new in edges.items() if is_new):
            with draft.attempt() as attempt:
                _add_claim(draft, note, relation, draft.view.record(target))
                broken = rules.broken_by(draft.view, attempt.operations)
                if broken:
                    attempt.abandon()
                    self._run.problems[path] = f"A property was kept as a plain link. {broken[0]}"


def _in_text(note: Record) -> list[str]:
    return markdown.links(note.text)[:_MOST_LINKS]


def _name_in(link: str) -> str:
    return headline(link.rpartition("/")[2].removesuffix(".md"), 300)


def _stored(view: View, note: Record, link: str) -> Record | None:
    """Return the entity or the agent's note whose page Obsidian would open for a link."""
    try:
        found = view.named(_name_in(link), note.world)
    except Refused:
        return None
    return found if found.kind in ("entity", "note") and not found.origin.startswith(VAULT_ORIGIN) else None


def _entity(draft: Draft, note: Record, link: str) -> Record | None:
    """Return an entity that stands in for a link until a note has that name, since a claim needs an object."""
    namesakes = draft.view.with_facet(name_facet(note.world, _name_in(link)))
    if namesakes and all(
        namesake.status == "retracted" and removal_in_vault(draft.view, namesake) for namesake in namesakes
    ):
        return draft.amend(namesakes[0], replace(namesakes[0], status="active"))  # it stood in before
    try:
        found = referent(draft, _name_in(link), note.world)
    except Refused:
        return None
    return found if found.world == note.world else None


def _dismiss_stand_in(draft: Draft, id: str) -> None:
    """Retract a stand-in that nothing uses, since it would only hide the note that has taken its place."""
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
    existing = [link for link in draft.view.links_from(note.id) if link.kind == "about"]
    draft.remove(*(link for link in existing if link.authority == "import" and link.target not in targets))
    for id in sorted(targets - {link.target for link in existing}):
        draft.add(Link(kind="about", source=note.id, target=id, target_rev=draft.view.record(id).rev, at=draft.now))


def _sentence(note: Record, relation: str, target: Record) -> str:
    return f"{note.title}, {relation.replace('_', ' ')}: {target.title}"


def _add_claim(draft: Draft, note: Record, relation: str, target: Record) -> None:
    """Assert the claim that a link in a property makes."""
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
    found = repeated_records(draft.view, new)
    claim = next((duplicate for duplicate in found if duplicate.status == "active"), None)
    former = [duplicate for duplicate in found if duplicate.origin == new.origin and duplicate.status != "merged"]
    if claim is None and former:
        # The property is back, and so is its claim, unless that was put away by other means.
        if all(removal_in_vault(draft.view, duplicate) for duplicate in former):
            draft.amend(former[0], replace(former[0], status="active", text=new.text, untrusted=new.untrusted))
        return
    claim = claim or draft.add(new)
    ordinal = draft.view.ledger.next_ordinal()
    draft.add(Assertion(record=claim.id, speaker=new.author, said_at=draft.now, ordinal=ordinal, path=new.origin))
