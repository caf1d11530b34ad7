"""Keeps what a reader found. A source is one change, and another system's memory is a change for each chunk."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from erstwhile.files.importer.moves import Moves
from erstwhile.files.importer.report import Report
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import Alter, ForeignMemory, Keep, LeftOut, Say, SourceText
from erstwhile.model.records import GROWING_TYPES, PERSONAL, Record
from erstwhile.model.replies import compact
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.traces import stage
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import project_name
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.plan import bring_in
from erstwhile.writing.ingest import Kept, keep, redact, retitle, with_held_cuts
from erstwhile.writing.tombstones import screen

_REDACTION = "[redacted: "
_UNPLANNED = "Another system's memories were counted as the file has them, including any that are here already."

# Settles where a document's passages meet, and warns if it couldn't.
Cutter = Callable[[SourceText], tuple[SourceText, str]]


@dataclass
class ImportWriter:
    """Commits what an import found, and counts it in the report."""

    context: ChangeContext
    report: Report
    cutter: Cutter | None
    dry_run: bool
    _rehearsed: set[tuple[str, str]] = field(default_factory=set)  # messages that a dry run would have stored by now
    _moves: dict[str, Moves] = field(default_factory=dict)  # by space

    def write_source(self, space: Space, source_text: SourceText, project: str, *, redacted: int = 0) -> None:
        """Store one source. `redacted` counts the secrets that were taken out before it came here."""
        with stage("redact") as redacting:
            source_text, found = redact(_dated(with_distinct_origin(source_text)))
            redacted += found
            redacting.count(secrets=redacted)
        source_text = self._without_rehearsed(space, source_text) if self.dry_run else self._cut(space, source_text)
        moves = self._moves.setdefault(space.name, Moves())
        kept, is_new = commit(space, self.context, lambda draft: self._plan(draft, source_text, project, moves)).result
        report = self.report
        if not kept:
            report.unchanged += 1
            return
        report.spaces.add(space.name)
        report.sources += 1
        report.passages += len(kept.added)
        # Only what this import stored counts, and a title mostly repeats the text or the file's name.
        stored = [passage.text for passage in kept.added]
        in_title = 0
        if is_new:
            stored += [compact(source_text.fields), *source_text.tags]
            in_title = source_text.title.count(_REDACTION)
        report.redacted += max(min(redacted, sum(text.count(_REDACTION) for text in stored)), in_title)

    def _plan(self, draft: Draft, source_text: SourceText, project: str, moves: Moves) -> tuple[Kept | None, bool]:
        """Plan one source. Return what changed, if anything did, and whether the source is new."""
        with draft.attempt() as attempt:
            screened = screen(draft.view, source_text)
            self.report.skipped["erased messages and sections"] += screened.skipped
            kept = None
            if screened.source_text.parts:
                moves.follow(draft, screened.source_text, project)
                refiled = _refile(draft, source_text, project)
                kept = keep(draft, screened.source_text, project) or refiled
                if not screened.skipped:  # a new title may be made of what was erased
                    retitle(draft, screened.source_text)
            operations = attempt.operations
            if self.dry_run:
                attempt.abandon()
        is_new = any(isinstance(operation.row, Record) and operation.before is None for operation in operations)
        return (kept if operations else None), is_new

    def _without_rehearsed(self, space: Space, source_text: SourceText) -> SourceText:
        """Leave out the messages that this dry run would have stored already."""
        parts = [part for part in source_text.parts if (space.name, part.origin) not in self._rehearsed]
        self._rehearsed.update((space.name, part.origin) for part in parts if part.origin)
        return replace(source_text, parts=parts)

    def _cut(self, space: Space, source_text: SourceText) -> SourceText:
        """Return a document cut into passages by the cutter, if there is one.

        After one failure the rest is cut by paragraphs: a dead service would be waited for again at every file.
        """
        if self.cutter is None or self.report.warning or source_text.type in GROWING_TYPES:
            return source_text
        with space.view() as view:
            source_text = with_held_cuts(view, source_text)
        source_text, self.report.warning = self.cutter(source_text)
        return source_text

    def write_foreign(self, space: Space, foreign: ForeignMemory, project: str, path: str) -> None:
        """Store another system's memory, which was read from `path`."""
        report = self.report
        if self.dry_run:
            self._count(space, foreign, project)
            return
        for tally in bring_in(space, self.context, foreign, project):
            report.add(tally)
            lost = {
                "references to what is missing": tally.dangling,
                "values that a vocabulary refused (their records were kept)": tally.loosened,
            }
            report.skipped += Counter(lost)
            if tally.changed:
                report.spaces.add(space.name)
            for refusal in tally.refused:
                report.fail(path, f"Skipped an entry of {path}. {refusal}.")

    def _count(self, space: Space, foreign: ForeignMemory, project: str) -> None:
        """Count another system's entries for a dry run.

        Entries build on those that were committed before them, so a dry run can't plan them.
        """
        report = self.report
        report.warning = _UNPLANNED
        report.spaces.add(space.name)
        for entry in foreign.entries:
            match entry:
                case Keep():
                    origin = entry.source_text.origin or f"{foreign.system}:{entry.key}"
                    self.write_source(space, replace(entry.source_text, origin=origin), project or PERSONAL)
                case Say():
                    report.memories += 1
                    report.revisions += len(entry.earlier)
                    report.redacted += len(scrub_value(str(entry.memory.get("text")))[1])
                case Alter():
                    report.revisions += 1
                case LeftOut():
                    report.skipped[entry.reason] += entry.count


def _refile(draft: Draft, source_text: SourceText, project: str) -> Kept | None:
    """Move a conversation that was filed under its folder's path to the repository that it names."""
    if not source_text.remote or project == source_text.directory:
        return None
    for source in draft.view.with_facet(origin_facet(source_text.origin)):
        if source.project == source_text.directory:
            draft.amend(source, replace(source, project=project_name(draft.view, project)))
            return Kept(source.id, [], [])
    return None


def with_distinct_origin(source_text: SourceText) -> SourceText:
    """Return a source with no secret in its origin, but a short hash in its place.

    Two names that differ only in a secret are still two files. The hash is too short to stand for the secret.
    """
    origin = scrub(source_text.origin)
    return (
        replace(source_text, origin=f"{origin.text} {digest(source_text.origin)[:6]}") if origin.found else source_text
    )


def _dated(source_text: SourceText) -> SourceText:
    """Give a document's date to its sections.

    A section added by a later edit was said then, and not when the document was first imported.
    """
    if source_text.type not in ("document", "book"):
        return source_text
    return replace(source_text, parts=[replace(part, at=part.at or source_text.at) for part in source_text.parts])
