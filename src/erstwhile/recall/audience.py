"""What must come with a record or a passage that a brief or a hook gives, and when it must be left out."""

from dataclasses import dataclass
from itertools import islice

from erstwhile.model.records import Passage, Record
from erstwhile.recall.hits import newer_than_passage
from erstwhile.recall.reach import Reach
from erstwhile.recall.state import mutes, similar
from erstwhile.recall.state.citations import claims_from, outdating
from erstwhile.recall.state.code_changes import is_checked
from erstwhile.recall.state.history import successors
from erstwhile.recall.state.labels import awaited
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.state.updates import LIKELY_OUTDATED, folded_under, update_of
from erstwhile.recall.view import View

_DIFFERS = "Another project has since given another value for this name. `search` shows it."


@dataclass(frozen=True, slots=True)
class Audience:
    """Who is told: a project, through a brief or a hook. Nobody asked for a hook's text, so none may be untrusted."""

    view: View
    reach: Reach
    trusted_only: bool = False

    def may_see(self, record: Record) -> bool:
        """Tell whether a record is in reach, not muted, trusted if it has to be, and checked against the code."""
        if not self.reach.admits(record) or record.id in self._muted:
            return False
        if self.trusted_only and is_untrusted(self.view, record):
            return False
        return is_checked(self.view, record)

    def is_told(self, record: Record) -> bool:
        """Tell whether a record may be seen, and so may whatever has taken its place."""
        return self.may_see(record) and not (self._has_unseen_successor(record) or self._has_muted_update(record))

    def is_told_passage(self, passage: Passage) -> bool:
        """Tell whether a passage may be told. An outdated one is told only with what replaced each of its claims."""
        view = self.view
        if passage.id in self._muted:
            return False
        if not (self.may_see(view.record(passage.record)) and is_checked(view, passage)):
            return False
        if any(map(self._has_unseen_successor, claims_from(view, passage))):
            return False
        return not outdating(view, passage) or bool(self.newer_than_passage(passage))

    def is_told_entry(self, text: str) -> bool:
        """Tell whether an open entry of a to-do list may be told."""
        return text not in mutes.muted_entries(self.view, self.reach.projects)

    @property
    def _muted(self) -> set[str]:
        return mutes.muted_ids(self.view, self.reach.projects)

    def _has_muted_update(self, record: Record) -> bool:
        """Tell whether a claim's likely update is muted. Told alone, the old claim would pass for current."""
        if not self._muted or record.kind != "claim":
            return False
        update = update_of(self.view, record)
        return update is not None and update.id in self._muted

    def _has_unseen_successor(self, record: Record) -> bool:
        if record.kind not in ("claim", "note") or record.status == "retracted":
            return False
        # Text from outside must not be able to silence the owner's claim by proposing to end it.
        proposed = [new for new in awaited(self.view, record.id) if not is_untrusted(self.view, new)]
        replacements = successors(self.view, record.id) or proposed
        return bool(replacements) and not any(map(self.may_see, replacements))

    def newer(self, record: Record) -> list[Record]:
        """Return the one record to show with a record, if any: its successor, or else what may be its update."""
        view = self.view
        replacements = [*successors(view, record.id), *awaited(view, record.id)]
        for later in (replacements, similar.likely_updates(view, record), similar.newer(view, record)):
            found = list(islice(filter(self.may_see, later), 1))
            if found:
                return found
        return []

    def update_of(self, record: Record) -> Record | None:
        """Return the claim that a record is folded under, if that may be told."""
        update = update_of(self.view, record)
        return update if update and self.is_told(update) else None

    def older(self, record: Record) -> list[Record]:
        """Return those of the claims folded under a record that may be told, the latest first."""
        return [old for old in folded_under(self.view, record) if self.is_told(old)]

    def labels(self, record: Record, labels: tuple[str, ...]) -> tuple[str, ...]:
        """Return a record's labels for this audience, for whom an update that it can't see outdates nothing."""
        if LIKELY_OUTDATED in labels and not self.update_of(record):
            return tuple(label for label in labels if label != LIKELY_OUTDATED)
        return labels

    def newer_than_passage(self, passage: Passage) -> list[Record]:
        """Return the one record to show with a passage, if any holds in place of what was taken from it."""
        return [new for new in newer_than_passage(self.view, passage) if self.may_see(new)][:1]

    def caution(self, *records: Record) -> str:
        """Return a warning if another project has a later value for one of the records, without giving that value."""
        later = (new for record in records for new in similar.later_elsewhere(self.view, record))
        return _DIFFERS if any(not self.reach.admits(new) for new in later) else ""
