"""Imports files: a reader finds the material, and each source becomes one change of one batch."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from erstwhile import readers
from erstwhile.model.errors import Refused
from erstwhile.model.material import Material
from erstwhile.model.records import GLOBAL, new_id
from erstwhile.model.replies import Reply, filled
from erstwhile.model.secrets import scrub
from erstwhile.projects import project_of
from erstwhile.recall.space import Space
from erstwhile.writing.commit import Intent, commit
from erstwhile.writing.ingest import keep, redact


@dataclass
class _Report:
    files: int = 0
    sources: int = 0
    passages: int = 0
    unchanged: int = 0
    redacted: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failed: list[Reply] = field(default_factory=list)


class Import:
    def __init__(self, space: Space, intent: Intent, project: str) -> None:
        self._space = space
        self._intent = replace(intent, author=replace(intent.author, authority="import"), batch=new_id())
        self._project_of = cache(lambda directory: project or (project_of(directory) if directory else GLOBAL))
        self._report = _Report()

    def run(self, paths: Sequence[Path], progress: Callable[[int, int], None]) -> Reply:
        if missing := [str(path) for path in paths if not path.exists()]:
            raise Refused(f"No such file or folder: {', '.join(missing)}. Nothing was imported.")
        files = [(file, file in paths) for path in paths for file in readers.files_under(path)]
        for done, (file, named) in enumerate(files):
            progress(done, len(files))
            self._file(file, named=named)
        report = self._report
        counts = {name: getattr(report, name) for name in ("files", "sources", "passages", "unchanged", "redacted")}
        return counts | filled(
            batch=report.sources > 0 and self._intent.batch,
            skipped=dict(report.skipped.most_common()),
            failed=report.failed,
        )

    def _file(self, file: Path, *, named: bool) -> None:
        try:
            for material in readers.read(file):
                self._material(material)
            self._report.files += 1
        except Refused as error:
            # A folder holds all sorts of files; only one that was asked for by name must be readable.
            if isinstance(error, readers.UnknownFormat) and not named:
                self._report.skipped["files of other formats"] += 1
            else:
                self._report.failed.append({"path": str(file), "error": scrub(str(error)).text, "named": named})

    def _material(self, material: Material) -> None:
        report = self._report
        report.skipped.update(material.skipped)
        if not material.parts:
            return
        material, redacted = redact(material)
        plan = partial(keep, material=material, project=self._project_of(material.directory))
        done = commit(self._space, self._intent, plan)
        if done.change and done.result:
            report.sources += 1
            report.passages += len(done.result.added)
            report.redacted += min(redacted, sum(passage.text.count("[redacted: ") for passage in done.result.added))
        else:
            report.unchanged += 1
