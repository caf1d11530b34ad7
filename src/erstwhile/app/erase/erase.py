"""One erasure, from its preview to the last file."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from erstwhile.app.erase import files
from erstwhile.app.erase.copies import Copies, Erasures, copies_of, erasures_in, repeat
from erstwhile.app.erase.plan import Plan, plan
from erstwhile.app.erase.preview import Preview, preview
from erstwhile.app.erase.projects import names_of
from erstwhile.app.erase.secrets import redaction_of
from erstwhile.app.erase.select import Chosen, Request, choose
from erstwhile.app.erase.wipe import wipe
from erstwhile.app.session import Session
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.model.records import GLOBAL, Assertion, Passage, Record
from erstwhile.model.replies import ALWAYS_SHOWN, INLINE, ReplyRecord
from erstwhile.model.tombstones import ERASE, SECRETS
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store import backups
from erstwhile.store.index import Index
from erstwhile.store.storage import storage_of
from erstwhile.writing.commit import commit
from erstwhile.writing.draft import Draft

# Set in the change that wipes the ledger, and cleared once every file is clean. Its words are "yes", "secrets" if
# those are still to go from the copies, and the folder of each original that is still to be deleted.
_UNFINISHED = "erasure unfinished"


@dataclass(frozen=True, slots=True, kw_only=True)
class Erased(ReplyRecord):
    """What an erasure took, and the places that it cleaned."""

    erased: bool = True
    change: str
    taken: Preview = field(metadata=INLINE)
    cleaned: list[str] = field(metadata=ALWAYS_SHOWN)


class Erasure:
    """One request to erase, which can be previewed and then run."""

    def __init__(
        self, session: Session, request: Request, *, shown: set[str] | None = None, owned: Collection[str] | None = None
    ) -> None:
        """Refuse anyone but the owner.

        `shown` holds the ids of an earlier preview: no others will go. `owned` names the spaces of someone who doesn't
        own the machine: no other space or its files will be altered.
        """
        if session.author.authority != "owner":
            raise Refused("Only the owner can erase. Ask the user to run `erstwhile erase`.")
        self._settings = session.settings
        self._space = session.space()
        self._request = request
        # The command may be run in the very project whose name it erases.
        self._context = replace(session.change_context(ERASE), project=GLOBAL)
        self._owned = owned
        self._secrets: dict[str, str] = {}
        self._project_names: set[str] = set()
        self.shown = shown

    def preview(self) -> Preview:
        """Return what would go, and remember it as shown."""
        copies = self._copies()
        with self._space.view() as view:
            made = self._plan(view)
            self.shown = made.touched
            return replace(self._described(view, made, copies), unfinished=is_unfinished(view))

    def run(self) -> Erased:
        """Wipe the ledger, then clean every file.

        With nothing left to take from the ledger it still cleans the files, which finishes an interrupted run.
        """
        with backups.locked(self._settings, self._space.name):
            done = commit(self._space, self._context, partial(self._wipe, self._copies()))
            cleaned = self._clean_files()
            with self._space.database.writing() as connection:
                Index(connection).set_state(_UNFINISHED, "")
        return Erased(change=done.change.id if done.change else "", taken=done.result, cleaned=cleaned)

    def _copies(self) -> Copies:
        return copies_of(self._settings, self._space.name, self._owned)

    def _plan(self, view: View) -> Plan:
        chosen = choose(view, self._request, forgiving=is_unfinished(view))
        return plan(view, chosen, with_passages=self._request.with_passages)

    @property
    def _deletes_files(self) -> bool:
        return self._owned is None and not self._request.keep_files

    def _described(self, view: View, made: Plan, copies: Copies) -> Preview:
        """Return the plan's preview, with what happens to the files."""
        of_ledger = preview(view, made)
        originals = list(files.originals_among(self._settings, of_ledger.your_files))
        yours = [file for file in of_ledger.your_files if file not in originals]
        uncleanable = originals
        if not made.is_empty or is_unfinished(view):
            schemas = map(storage_of(self._settings).place, copies.unreadable_schemas)
            uncleanable = [*originals, *map(str, copies.unreadable), *schemas]
        return replace(
            of_ledger,
            your_files=yours,
            repositories=files.repositories(yours),
            backups=[str(file.path) for file in copies.files],
            spaces=copies.spaces,
            deleted_files=uncleanable if self._deletes_files else [],
            other_spaces=copies.other_spaces,
            other_copies=copies.other_files + ([] if self._deletes_files else uncleanable),
            beyond_reach=storage_of(self._settings).beyond_reach(),
        )

    def _wipe(self, copies: Copies, draft: Draft) -> Preview:
        view = draft.view
        made = self._plan(view)
        if self.shown is not None and not made.touched <= self.shown:
            raise Refused("The memory has changed, and more would go than you saw. Nothing was erased; run it again.")
        described = self._described(view, made, copies)
        self._secrets = made.chosen.redaction.values
        self._project_names = made.chosen.project_names
        view.tables.clear_traces(draft.now)  # a query or a reply may hold the text in any wording
        if not made.is_empty:
            wipe(draft, made)
            owed = {"yes", *_owed(view)}
            if self._request.secrets:
                owed.add(SECRETS)
            originals = files.originals_among(self._settings, described.deleted_files)
            owed.update(folder.name for folder in originals.values())
            view.index.set_state(_UNFINISHED, " ".join(sorted(owed)))
        return described

    def _clean_files(self) -> list[str]:
        """Clean the space's files and its copies, and return the places that were cleaned.

        One file that fails doesn't keep the others from being cleaned.
        """
        settings = self._settings
        with self._space.view() as view:
            erasures = erasures_in(view.tables)
            owed = _owed(view)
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

        repeat(copy, self._context, erasures, choose_in_copy)

    def _chosen_in(self, copy: View) -> Chosen:
        """Return what the request chooses in a copy.

        A copy may hold the text in rows that the space itself doesn't have, as after a restore.
        """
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
            for ids in (
                chosen.records,
                chosen.whole,
                chosen.passages,
                chosen.assertions,
                chosen.proposals,
                chosen.reasons,
            ):
                ids.clear()
            return chosen
        # A record that has been moved or retagged since the backup was not meant.
        with self._space.view() as view:
            for row, ids in ((Record, chosen.records), (Passage, chosen.passages), (Assertion, chosen.assertions)):
                ids -= {version.id for version in view.ledger.versions(row, view.position, id=sorted(ids))}
        chosen.whole &= chosen.records
        return chosen


def is_unfinished(view: View) -> bool:
    """Return whether an erasure has wiped the ledger but not yet cleaned every file."""
    return bool(_owed(view))


def _owed(view: View) -> list[str]:
    return view.index.state().get(_UNFINISHED, "").split()
