"""Imports files: a reader finds the material, and each source becomes one change of one batch."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from erstwhile import readers
from erstwhile.exporting.jsonl import is_export
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.material import Material
from erstwhile.model.records import GLOBAL, Record, new_id
from erstwhile.model.replies import Reply, compact, filled
from erstwhile.model.secrets import scrub
from erstwhile.projects import project_of
from erstwhile.readers.file import printable
from erstwhile.recall.space import Space
from erstwhile.writing.commit import Intent, commit, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.ingest import Kept, keep, redact, with_held_cuts
from erstwhile.writing.tombstones import screen

_REDACTION = "[redacted: "

# Settles where a document's passages meet, and warns if it couldn't.
Cutter = Callable[[Material], tuple[Material, str]]


@dataclass
class _Report:
    files: int = 0
    sources: int = 0
    passages: int = 0
    unchanged: int = 0
    redacted: int = 0
    warning: str = ""
    skipped: Counter[str] = field(default_factory=Counter)
    failed: list[Reply] = field(default_factory=list)


class Import:
    def __init__(self, space: Space, intent: Intent, project: str, cutter: Cutter | None = None) -> None:
        refuse_secrets({"project": project, "actor": intent.author.actor})
        project = project.strip()
        self._space = space
        self._cutter = cutter
        self._intent = replace(intent, author=replace(intent.author, authority="import"), batch=new_id())
        self._project_of = cache(lambda directory: project or (project_of(directory) if directory else GLOBAL))
        self._report = _Report()

    def run(self, paths: Sequence[Path], progress: Callable[[int, int], None]) -> Reply:
        if missing := [scrub(str(path)).text for path in paths if not os.path.lexists(path)]:
            raise Refused(f"No such file or folder: {', '.join(missing)}. Nothing was imported.")
        named = {path.absolute() for path in paths}
        files = dict.fromkeys(file for path in paths for file in readers.files_under(path.absolute()))
        for done, file in enumerate(files):
            progress(done, len(files))
            self._file(file, named=file in named)
        report = self._report
        counts = {name: getattr(report, name) for name in ("files", "sources", "passages", "unchanged", "redacted")}
        return counts | filled(
            batch=report.sources > 0 and self._intent.batch,
            skipped=dict(report.skipped.most_common()),
            failed=report.failed,
            warning=report.warning,
        )

    def _file(self, file: Path, *, named: bool) -> None:
        try:
            if is_export(file):
                raise Refused(f"{printable(file)} is an export of a whole space. Import it alone, with `--space NEW`.")
            said = False
            for material in readers.read(file):
                if isinstance(material, Refused):
                    raise material
                self._report.skipped.update(material.skipped)
                if material.parts:
                    self._material(material)
                    said = True
            self._report.files += 1
            if not said:
                self._report.skipped["files with nothing to keep"] += 1
        except Refused as error:
            # A folder holds all sorts of files; only one that was asked for by name must be readable.
            if isinstance(error, readers.UnknownFormat) and not named:
                self._report.skipped["files of other formats"] += 1
            else:
                path, message = scrub(printable(file)).text, scrub(str(error)).text
                self._report.failed.append({"path": path, "error": message, "named": named})

    def _material(self, material: Material) -> None:
        report = self._report
        material, redacted = redact(_dated(_with_distinct_origin(material)))
        material = self._cut(material)
        project = self._project_of(material.directory)

        def plan(draft: Draft) -> tuple[Kept | None, bool]:
            screened = screen(draft.view, material)
            report.skipped += Counter({"erased messages and sections": screened.skipped})
            kept = keep(draft, screened.material, project) if screened.material.parts else None
            return kept, any(isinstance(op.row, Record) and op.before is None for op in draft.operations)

        done = commit(self._space, self._intent, plan)
        kept, is_new = done.result
        if not (done.change and kept):
            report.unchanged += 1
            return
        report.sources += 1
        report.passages += len(kept.added)
        # Only what this import stored counts, and a title mostly repeats the text or the file's name.
        stored = [passage.text for passage in kept.added] + [compact(material.fields), *material.tags] * is_new
        in_title = material.title.count(_REDACTION) * is_new
        report.redacted += max(min(redacted, sum(text.count(_REDACTION) for text in stored)), in_title)

    def _cut(self, material: Material) -> Material:
        """After one failure the rest is cut by paragraphs: a dead service would be waited for again at every file."""
        if self._cutter is None or self._report.warning or material.type == "conversation":
            return material
        with self._space.view() as view:
            material = with_held_cuts(view, material)
        material, self._report.warning = self._cutter(material)
        return material


def _with_distinct_origin(material: Material) -> Material:
    """Two names that differ only in a secret are still two files. The hash is too short to stand for the secret."""
    origin = scrub(material.origin)
    return replace(material, origin=f"{origin.text} {digest(material.origin)[:6]}") if origin.found else material


def _dated(material: Material) -> Material:
    """A section added by a later edit was said then, and not when the document was first imported."""
    if material.type != "document":
        return material
    return replace(material, parts=[replace(part, at=part.at or material.at) for part in material.parts])
