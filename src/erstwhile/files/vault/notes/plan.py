"""Plans what a file's arrival, edit or return does to its note.

Plans a note's links: `about` for each, and a claim for each that stands in a property.

Archives the notes whose files are gone, or asks the owner first where they are many.
"""

from dataclasses import replace
from functools import cached_property, partial

from erstwhile.files.vault.disk import CHANNEL, MOST_REMOVALS, Run, removal_in_vault
from erstwhile.files.vault.notes import parse
from erstwhile.files.vault.notes.parse import Names, last_name, path_of
from erstwhile.files.vault.notes.scan import Entry, Scan, is_gone, slot_of
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, name_facet, origin_facet, slug
from erstwhile.model.records import PERSONAL, Assertion, Link, Record
from erstwhile.model.replies import headline
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.proposals import Proposals
from erstwhile.store.vault import VAULT_ORIGIN, KnownFile, VaultFiles
from erstwhile.writing import plans, rules
from erstwhile.writing.commit import ChangeContext, commit, one_line
from erstwhile.writing.draft import Draft
from erstwhile.writing.proposals.propose import propose
from erstwhile.writing.records import cut_note, referent, twins, with_names
from erstwhile.writing.tombstones import screen_note


def keep(draft: Draft, entry: Entry, read: Record) -> str:
    """Saves the entry with the note, and returns the outcome."""
    view = draft.view
    old = view.find(entry.note) if entry.note else _left_behind(view, read)
    screened = screen_note(view, read)
    entry = replace(entry, erased="note" if screened.is_closed else "text" if screened.skipped else "")
    if (new := screened.note) is None:
        replace(entry, gone=False, unlinked=False, links={}).save(view.tables.vault_files)
        return "erased"
    tags = with_names(new.tags, parse.tags(new.text))[: limits.LIST]
    new = replace(new, tags=tags, project=project_name(view, _named_project(new) or draft.project))
    note, outcome = _update(draft, old, new, is_copy=bool(entry.copy_of)) if old else (_add(draft, new), "added")
    replace(entry, note=note.id, gone=False, unlinked=True, proposal="").save(view.tables.vault_files)
    return outcome


def _left_behind(view: View, read: Record) -> Record | None:
    """A note whose entry was lost, as it is when a space is restored from an export."""
    return next((found for found in view.with_facet(origin_facet(read.origin)) if found.kind == "note"), None)


def _named_project(note: Record) -> str:
    """What its `project` property names. A link means another note, and text from outside chooses no scope."""
    name = note.fields.get("project")
    if not isinstance(name, str) or "[[" in name or note.untrusted:
        return ""
    return name.strip()[: limits.NAME_CHARS]


def _add(draft: Draft, new: Record) -> Record:
    note = draft.add(replace(new, author=draft.author.actor, at=min(new.at, draft.now)))
    cut_note(draft, None, note)
    draft.add(Assertion(record=note.id, speaker=note.author, said_at=note.at, ordinal=draft.view.ledger.next_ordinal()))
    return note


def _update(draft: Draft, old: Record, new: Record, *, is_copy: bool) -> tuple[Record, str]:
    """It adds no saying, so a note that was superseded stays so."""
    said = {name: getattr(new, name) for name in ("title", "text", "fields", "tags", "aliases", "origin", "untrusted")}
    returns = old.status == "archived" and not is_copy and removal_in_vault(draft.view, old) is not None
    # A project that was given by other means holds until the property changes.
    is_placed_anew = _named_project(old) != _named_project(new) or (old.project == PERSONAL and old.text != new.text)
    project = new.project if is_placed_anew else old.project
    note = draft.amend(old, replace(old, status="active" if returns else old.status, project=project, **said))
    cut_note(draft, old, note)
    if project != old.project:
        for claim in draft.view.records(subject=note.id):
            if claim.origin == VAULT_ORIGIN + note.id and claim.project == old.project:
                draft.amend(claim, replace(claim, project=project))
    return note, "restored" if returns else "moved" if note.origin != old.origin else "updated" * (note != old)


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
        entry = Entry.load(view.tables.vault_files, slot_of(path))
        led: dict[str, str] = {}
        if note := view.find(entry.note):
            edges: dict[tuple[str, str], bool] = {}  # whether the file has only now come to say it
            links = [*parse.property_links(note.fields), *(("", link) for link in _in_text(note))]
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
        replace(entry, links=led, unlinked=False).save(view.tables.vault_files)
        return ""

    def _target(self, view: View, note: Record, path: str, link: str, before: str) -> Record | None:
        """A link whose file was renamed or deleted goes on leading where it led."""
        file = self._names.resolve(link, path)
        rows = view.tables.vault_files.at([slot_of(file) if file else f"{link.removesuffix('.md')}.md"])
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
    return parse.links(note.text)[:_MOST_LINKS]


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


def withdraw_overtaken(run: Run, scan: Scan, moves: dict[str, KnownFile]) -> None:
    """Once one of its files is back, a proposal lapses, and those still gone count as missing again."""
    back = [*moves.values(), *filter(None, (scan.known.get(slot_of(path)) for path in scan.changed))]
    if not (ids := {Entry.of(row).proposal for row in back if is_gone(row)} - {""}):
        return
    here = {row.path for row in back}
    with run.space.database.writing() as connection:
        table, now = Proposals(connection), run.space.latest(connection).now
        waiting = [found for found in map(table.find, ids) if found and found.is_waiting(now)]
        for proposal in waiting:
            table.update(replace(proposal, expires=now))
        for row in filter(is_gone, scan.known.values()):
            if row.path not in here and any(Entry.of(row).proposal == proposal.id for proposal in waiting):
                replace(Entry.of(row), gone=False, proposal="").save(VaultFiles(connection))
                scan.missing[row.path] = row


def remove(run: Run, scan: Scan) -> None:
    if scan.missing and "" not in scan.unreadable:
        intent = ChangeContext(
            replace(run.author, authority="import"), "archive", reason="The file has left the vault."
        )
        run.notes["archived"] += commit(run.space, intent, partial(_plan, run, scan, intent)).result


def _plan(run: Run, scan: Scan, intent: ChangeContext, draft: Draft) -> int:
    table = draft.view.tables.vault_files
    hidden = tuple(f"{folder}/" for folder in scan.unreadable)
    notes = {note.id: note for note in draft.view.records(id=[row.key for row in scan.missing.values()])}
    table.drop(slot for slot, row in scan.missing.items() if row.key not in notes)
    gone = {note.id: note for note in notes.values() if not path_of(note).startswith(hidden)}
    active = [note for note in gone.values() if note.status == "active"]
    proposal = ""
    if len(active) > MOST_REMOVALS:
        proposal, active = _ask(run, draft, intent, active), []
    for note in active:
        draft.amend(note, replace(note, status="archived"))
    for row in scan.missing.values():
        if row.key in gone:
            replace(Entry.of(row), gone=True, proposal=proposal).save(table)
    return len(active)


def _ask(run: Run, draft: Draft, intent: ChangeContext, notes: list[Record]) -> str:
    steps = plans.revising([{"id": note.id, "action": "archive"} for note in notes])
    reason = f"{len(notes):,} files left the vault at once."
    try:
        proposal = propose(draft, replace(intent, reason=reason), steps)
    except Refused as error:
        run.warnings.append(f"{reason} Their notes were kept. {one_line(error)[:300]}.")
        return ""
    run.proposals += [proposal.id] if proposal else []
    return proposal.id if proposal else ""
