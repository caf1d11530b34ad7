"""One erasure from its preview to the last file.

A plan as the owner sees it before saying yes.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

from erstwhile.app.erase import files
from erstwhile.app.erase.copies import Copies, Erasures, copies_of, erasures_in, repeat
from erstwhile.app.erase.matching import Needle, plain, strings
from erstwhile.app.erase.plan import Plan, plan
from erstwhile.app.erase.projects import names_of
from erstwhile.app.erase.secrets import Redaction, redaction_of
from erstwhile.app.erase.select import Chosen, Request, choose
from erstwhile.app.erase.wipe import wipe
from erstwhile.app.session import Session
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.model.records import GLOBAL, Assertion, Mark, Passage, Record
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.model.tombstones import ERASE, SECRETS
from erstwhile.recall.hits import locator
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import RENAMED
from erstwhile.recall.state.vocabulary import MARK
from erstwhile.recall.view import View
from erstwhile.store import backups
from erstwhile.store.index import Index
from erstwhile.store.storage import storage_of
from erstwhile.writing.commit import commit
from erstwhile.writing.draft import Draft

_WIDTH = 100
_NOTE = "[redacted: "


def preview(view: View, plan: Plan) -> Reply:
    records = {record.id: record for record in plan.records}
    passages = {passage.id: passage for passage in plan.passages}
    sizes = Counter(passage.record for passage in passages.values())
    assertions = {
        one.id: one for one in plan.assertions if one.id in plan.chosen.assertions and one.record not in records
    }
    secrets = list({row["id"]: row for row in _redacted(plan.chosen.redaction)}.values())
    counts = Counter[str](record.kind for record in records.values())
    counts.update(passage=len(passages), proposal=len(plan.proposals), quote=len(plan.sayings))
    counts.update(title=len(plan.titles), reason=len(plan.reasons) + len(plan.verdicts), tie=len(set(plan.ties)))
    counts.update(assertion=len(assertions), description=len(plan.descriptions))
    counts.update({"project name": len(plan.project_names), "text with a secret": len(secrets)})
    rows = {id: _record(record) | without_empty(passages=sizes[id] or None) for id, record in records.items()}
    filed_elsewhere = {
        id for id in plan.chosen.said.records & rows.keys() if records[id].project not in plan.chosen.projects
    }
    others = [
        passage for passage in passages.values() if passage.record not in records and passage.id not in plan.copies
    ]
    return {"counts": dict(+counts)} | without_empty(
        records=[row for id, row in rows.items() if id not in filed_elsewhere],
        said_there=[row | {"project": records[id].project} for id, row in rows.items() if id in filed_elsewhere],
        assertions=[_assertion(view, assertion) for assertion in assertions.values()],
        descriptions=[
            {"id": id, "kind": "entity", "text": headline("; ".join(sorted(texts)), _WIDTH)}
            for id, texts in plan.descriptions.items()
        ],
        passages=[_passage(passage) for passage in others],
        copies=[_passage(passage) for passage in passages.values() if passage.id in plan.copies],
        proposals=[{"id": one.id, "kind": one.state, "text": headline(one.summary, _WIDTH)} for one in plan.proposals],
        secrets=secrets,
        resting=[_record(view.record(id)) for id in plan.resting],
        revised=[_record(view.record(id)) for id in plan.revised],
        unplaced=[_record(record) for record in view.records(id=plan.chosen.said.unplaced) if record.id not in records],
        cited_passages=list({passage.id: _passage(passage) for passage in plan.cited}.values()),
        spared_copies=list(
            {row.id: _record(row) if isinstance(row, Record) else _passage(row) for row in plan.spared_copies}.values()
        ),
        still_named=list(_still_named(view, plan)),
        still_in=sorted(set(_still_in(view, plan.chosen.needle))) if plan.chosen.needle else [],
        your_files=_files(view, plan),
    )


def _assertion(view: View, assertion: Assertion) -> Reply:
    record = view.ledger.versions(Record, view.position, id=assertion.record)[-1]
    return _record(record) | {"id": assertion.id, "kind": assertion.stance, "record": record.id}


def _redacted(redaction: Redaction) -> Iterator[Reply]:
    """Yield each row as it will read, so that no secret is shown."""
    for _, record in redaction.records:
        if record.id in redaction.texts:  # otherwise only the hash that `ingest` knows it by has changed
            yield _around_note(record.id, record.kind, redaction.texts[record.id].values())
    for _, passage in redaction.passages:
        yield _around_note(passage.id, "passage", [passage.text, passage.locator]) | {"source": passage.record}
    for _, one in redaction.assertions:
        yield _around_note(one.id, "evidence", [one.wording, one.quote, one.url, one.path, one.commit])
    for _, mark in redaction.marks:
        yield _around_note(mark.id, mark.kind, strings(mark.value))
    for _, proposal in redaction.proposals:
        yield _around_note(proposal.id, "proposal", redaction.texts[proposal.id].values())
    for id, reason in redaction.reasons.items():
        yield _around_note(id, "reason", [reason])


def _around_note(id: str, kind: str, texts: Iterable[str]) -> Reply:
    before, note, after = next((text for text in texts if _NOTE in text), "").partition(_NOTE)
    lead = before if len(before) <= _WIDTH // 2 else "…" + before[-_WIDTH // 2 :]
    return {"id": id, "kind": kind, "text": headline(lead + note + after, _WIDTH)}


def _record(record: Record) -> Reply:
    text = record.text if record.kind == "claim" else record.title
    return {"id": record.id, "kind": record.kind, "text": headline(text, _WIDTH)}


def _passage(passage: Passage) -> Reply:
    text = headline(passage.text, _WIDTH)
    return {"id": passage.id, "kind": "passage", "text": text, "source": passage.record, "locator": locator(passage)}


def _still_named(view: View, plan: Plan) -> Iterator[Reply]:
    """Text may mention an entity without being linked to it."""
    chosen = (record for record in plan.records if record.kind == "entity" and record.id in plan.chosen.records)
    names = {name: plain(name) for record in chosen for name in (record.title, *record.aliases)}
    eraser, gone = view.tables.eraser, plan.ids
    found: dict[str, set[str]] = {}
    for row in (Record, Passage) if names else ():
        for one in eraser.every(row):
            if isinstance(one, Record | Passage) and one.id not in gone:
                text = plain(one.text)
                for name in (name for name, needle in names.items() if needle in text):
                    found.setdefault(name, set()).add(one.id)
    return ({"name": name, "count": len(ids)} for name, ids in found.items())


def _still_in(view: View, needle: Needle) -> Iterator[str]:
    yield from (what for what, name in view.tables.eraser.names() if needle.is_in(name))
    for kind, what in ((MARK, "a vocabulary"), (RENAMED, "a project's name")):
        marks = view.ledger.versions(Mark, view.position, kind=kind)
        yield from (what for mark in marks if needle.is_in(mark.name, str(mark.value)))


def _files(view: View, plan: Plan) -> list[str]:
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    holders.update(passage.record for passage, _ in plan.chosen.redaction.passages)
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    paths = {str(record.fields["path"]) for record in records if record.origin and "path" in record.fields}
    return sorted(scrub(path).text for path in paths)


# Set in the change that wipes the ledger, and cleared once every file is clean. Its words are "yes", "secrets" if
# those are still to go from the copies, and the folder of each original that is still to be deleted.
_UNFINISHED = "erasure unfinished"


class Erasure:
    def __init__(
        self, session: Session, request: Request, *, shown: set[str] | None = None, owned: Collection[str] | None = None
    ) -> None:
        """`shown` holds the ids of an earlier preview: no others will go.

        `owned` names the spaces of someone who doesn't own the machine: no other space or its files will be altered.
        """
        if session.author.authority != "owner":
            raise Refused("Only the owner can erase. Ask the user to run `erstwhile erase`.")
        self._settings, self._space, self._request = session.settings, session.space(), request
        # The command may be run in the very project whose name it erases.
        self._intent = replace(session.change_context(ERASE), project=GLOBAL)
        self._owned = owned
        self._secrets: dict[str, str] = {}
        self._project_names: set[str] = set()
        self.shown = shown

    def preview(self) -> Reply:
        copies = self._copies()
        with self._space.view() as view:
            made = self._plan(view)
            self.shown = made.touched
            return self._described(view, made, copies) | without_empty(unfinished=is_unfinished(view))

    def run(self) -> Reply:
        """With nothing left to take from the ledger it still cleans the files, which finishes an interrupted run."""
        with backups.locked(self._settings, self._space.name):
            done = commit(self._space, self._intent, partial(self._wipe, self._copies()))
            cleaned = self._clean_files()
            with self._space.database.writing() as connection:
                Index(connection).set_state(_UNFINISHED, "")
        return (
            {"erased": True} | without_empty(change=done.change and done.change.id) | done.result | {"cleaned": cleaned}
        )

    def _copies(self) -> Copies:
        return copies_of(self._settings, self._space.name, self._owned)

    def _plan(self, view: View) -> Plan:
        chosen = choose(view, self._request, forgiving=is_unfinished(view))
        return plan(view, chosen, with_passages=self._request.with_passages)

    @property
    def _deletes_files(self) -> bool:
        return self._owned is None and not self._request.keep_files

    def _described(self, view: View, made: Plan, copies: Copies) -> Reply:
        reply = preview(view, made)
        yours = reply.pop("your_files", [])
        originals = list(files.originals_among(self._settings, yours))
        yours = [file for file in yours if file not in originals]
        uncleanable = originals
        if not made.is_empty or is_unfinished(view):
            schemas = map(storage_of(self._settings).place, copies.unreadable_schemas)
            uncleanable = [*originals, *map(str, copies.unreadable), *schemas]
        return reply | without_empty(
            your_files=yours,
            repositories=files.repositories(yours),
            backups=[str(file.path) for file in copies.files],
            spaces=copies.spaces,
            deleted_files=uncleanable if self._deletes_files else [],
            other_spaces=copies.other_spaces,
            other_copies=copies.other_files + ([] if self._deletes_files else uncleanable),
            beyond_reach=storage_of(self._settings).beyond_reach(),
        )

    def _wipe(self, copies: Copies, draft: Draft) -> Reply:
        view = draft.view
        made = self._plan(view)
        if self.shown is not None and not made.touched <= self.shown:
            raise Refused("The memory has changed, and more would go than you saw. Nothing was erased; run it again.")
        reply = self._described(view, made, copies)
        self._secrets = made.chosen.redaction.values
        self._project_names = made.chosen.project_names
        view.tables.clear_traces(draft.now)  # a query or a reply may hold the text in any wording
        if not made.is_empty:
            wipe(draft, made)
            owed = {"yes", *_owed(view)}
            if self._request.secrets:
                owed.add(SECRETS)
            originals = files.originals_among(self._settings, reply.get("deleted_files", []))
            owed.update(folder.name for folder in originals.values())
            view.index.set_state(_UNFINISHED, " ".join(sorted(owed)))
        return reply

    def _clean_files(self) -> list[str]:
        """One file that fails doesn't keep the others from being cleaned."""
        settings = self._settings
        with self._space.view() as view:
            erasures, owed = erasures_in(view.tables), _owed(view)
        again = partial(self._repeat, erasures, owed)
        cleaned: list[str] = []
        problems: list[str] = []

        def attempt(step: Callable[[], Iterable[object]]) -> None:
            try:
                cleaned.extend(str(place) for place in step())
            except ErstwhileError as error:
                problems.append(str(error))

        attempt(partial(files.clean_space, settings, self._space, erasures.ids))
        attempt(partial(files.delete_reports, settings, self._owned))
        for name in self._copies().spaces:
            attempt(partial(files.clean_restored_space, settings, name, erasures.ids, again))
        copies = self._copies()  # opening a space may have migrated it, which takes a backup
        for file in copies.files:
            attempt(partial(files.clean_copy, settings, file, again))
        if owed and self._deletes_files:
            originals = [folder for folder in files.originals_folder(settings).glob("*") if folder.name in owed]
            for path in (*originals, *copies.unreadable):
                attempt(partial(files.delete, path))
            for name in copies.unreadable_schemas:
                attempt(partial(files.drop_schema, settings, name))
        attempt(partial(files.forget_projects, settings, self._project_names))
        if problems:
            start = "The erasure is not finished: the memory no longer shows the text, but a file may still hold it."
            raise Unavailable("\n".join([start, *problems, "Then run the same command again."]))
        return cleaned

    def _repeat(self, erasures: Erasures, owed: list[str], copy: Space) -> None:
        def choose_in_copy(view: View) -> Chosen:
            chosen = self._chosen_in(view)
            if SECRETS in owed and not self._request.secrets:
                chosen.redaction = redaction_of(view, {})
            return chosen

        repeat(copy, self._intent, erasures, choose_in_copy)

    def _chosen_in(self, copy: View) -> Chosen:
        """A copy may hold the text in rows that the space itself doesn't have, as after a restore."""
        request = self._request
        if request.ids:
            return Chosen(keep_copies=request.keep_copies)
        chosen = choose(copy, request, forgiving=True, secrets=self._secrets)
        if request.secrets or (request.matching is not None and not request.filters):
            return chosen
        if chosen.project_names:
            chosen.project_names |= self._project_names | names_of(copy, sorted(self._project_names))
        if copy.space != self._space.name and request.matching is None:
            # What was added to a restored space since is its own, and no copy.
            chosen.records, chosen.whole, chosen.passages = set(), set(), set()
            chosen.assertions, chosen.proposals, chosen.reasons = set(), set(), set()
            return chosen
        # A record that has been moved or retagged since the backup was not meant.
        with self._space.view() as view:
            for row, ids in ((Record, chosen.records), (Passage, chosen.passages), (Assertion, chosen.assertions)):
                ids -= {one.id for one in view.ledger.versions(row, view.position, id=sorted(ids))}
        chosen.whole &= chosen.records
        return chosen


def is_unfinished(view: View) -> bool:
    return bool(_owed(view))


def _owed(view: View) -> list[str]:
    return view.index.state().get(_UNFINISHED, "").split()
