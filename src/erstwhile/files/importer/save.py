"""Keeps what a reader found. A source is one change, and another system's memory is a change for each chunk."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from erstwhile.files.importer.moves import Moves
from erstwhile.files.importer.report import Report
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import Alter, ForeignMemory, Keep, LeftOut, Say, SourceText
from erstwhile.model.records import PERSONAL, Record
from erstwhile.model.replies import compact
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.traces import stage
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import project_name
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.plan import bring_in
from erstwhile.writing.ingest import Kept, keep, redact, with_held_cuts
from erstwhile.writing.tombstones import screen

_REDACTION = "[redacted: "
_UNPLANNED = "Another system's memories were counted as the file has them, including any that are here already."

# Settles where a document's passages meet, and warns if it couldn't.
Cutter = Callable[[SourceText], tuple[SourceText, str]]


@dataclass
class Keeper:
    intent: ChangeContext
    report: Report
    cutter: Cutter | None
    dry_run: bool
    _rehearsed: set[tuple[str, str]] = field(default_factory=set)  # messages that a dry run would have stored by now
    _moves: dict[str, Moves] = field(default_factory=dict)  # by space

    def material(self, space: Space, material: SourceText, project: str, *, redacted: int = 0) -> None:
        """`redacted` counts the secrets that were taken out before it came here."""
        with stage("redact") as redacting:
            material, found = redact(_dated(with_distinct_origin(material)))
            redacting.count(secrets=(redacted := redacted + found))
        material = self._without_rehearsed(space, material) if self.dry_run else self._cut(space, material)
        moves = self._moves.setdefault(space.name, Moves())
        kept, is_new = commit(space, self.intent, lambda draft: self._plan(draft, material, project, moves)).result
        report = self.report
        if not kept:
            report.unchanged += 1
            return
        report.spaces.add(space.name)
        report.sources += 1
        report.passages += len(kept.added)
        # Only what this import stored counts, and a title mostly repeats the text or the file's name.
        stored = [passage.text for passage in kept.added] + [compact(material.fields), *material.tags] * is_new
        in_title = material.title.count(_REDACTION) * is_new
        report.redacted += max(min(redacted, sum(text.count(_REDACTION) for text in stored)), in_title)

    def _plan(self, draft: Draft, material: SourceText, project: str, moves: Moves) -> tuple[Kept | None, bool]:
        """What changed, if anything did, and whether the source is new."""
        with draft.attempt() as attempt:
            screened = screen(draft.view, material)
            self.report.skipped["erased messages and sections"] += screened.skipped
            kept = None
            if screened.material.parts:
                moves.follow(draft, screened.material, project)
                refiled = _refile(draft, material, project)
                kept = keep(draft, screened.material, project) or refiled
            operations = attempt.operations
            if self.dry_run:
                attempt.abandon()
        return kept if operations else None, any(isinstance(op.row, Record) and op.before is None for op in operations)

    def _without_rehearsed(self, space: Space, material: SourceText) -> SourceText:
        parts = [part for part in material.parts if (space.name, part.origin) not in self._rehearsed]
        self._rehearsed.update((space.name, part.origin) for part in parts if part.origin)
        return replace(material, parts=parts)

    def _cut(self, space: Space, material: SourceText) -> SourceText:
        """After one failure the rest is cut by paragraphs: a dead service would be waited for again at every file."""
        if self.cutter is None or self.report.warning or material.type == "conversation":
            return material
        with space.view() as view:
            material = with_held_cuts(view, material)
        material, self.report.warning = self.cutter(material)
        return material

    def holdings(self, space: Space, holdings: ForeignMemory, project: str, path: str) -> None:
        report = self.report
        if self.dry_run:
            self._count(space, holdings, project)
            return
        for tally in bring_in(space, self.intent, holdings, project):
            report.add(tally)
            lost = {
                "references to what is missing": tally.dangling,
                "values that a vocabulary refused (their records were kept)": tally.loosened,
            }
            report.skipped += Counter(lost)
            report.spaces.update([space.name] * tally.changed)
            for refusal in tally.refused:
                report.fail(path, f"Skipped an entry of {path}. {refusal}.")

    def _count(self, space: Space, holdings: ForeignMemory, project: str) -> None:
        """Entries build on those that were committed before them, so a dry run can't plan them."""
        report = self.report
        report.warning = _UNPLANNED
        report.spaces.add(space.name)
        for entry in holdings.entries:
            match entry:
                case Keep():
                    origin = entry.material.origin or f"{holdings.system}:{entry.key}"
                    self.material(space, replace(entry.material, origin=origin), project or PERSONAL)
                case Say():
                    report.memories += 1
                    report.revisions += len(entry.earlier)
                    report.redacted += len(scrub_value(str(entry.memory.get("text")))[1])
                case Alter():
                    report.revisions += 1
                case LeftOut():
                    report.skipped[entry.reason] += entry.count


def _refile(draft: Draft, material: SourceText, project: str) -> Kept | None:
    """Move a conversation that was filed under its folder's path to the repository that it names."""
    if not material.remote or project == material.directory:
        return None
    for source in draft.view.with_facet(origin_facet(material.origin)):
        if source.project == material.directory:
            draft.amend(source, replace(source, project=project_name(draft.view, project)))
            return Kept(source.id, [], [])
    return None


def with_distinct_origin(material: SourceText) -> SourceText:
    """Two names that differ only in a secret are still two files. The hash is too short to stand for the secret."""
    origin = scrub(material.origin)
    return replace(material, origin=f"{origin.text} {digest(material.origin)[:6]}") if origin.found else material


def _dated(material: SourceText) -> SourceText:
    """A section added by a later edit was said then, and not when the document was first imported."""
    if material.type not in ("document", "book"):
        return material
    return replace(material, parts=[replace(part, at=part.at or material.at) for part in material.parts])
