"""The files that runs leave under the home. Light to import, so that a hook can ask how the last run went.

What each stage of a run did, and how long it took.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.model.traces import stage
from erstwhile.system import disk
from erstwhile.system.settings import Settings


def folder(settings: Settings) -> Path:
    return settings.home / "dream"


def last_run_file(settings: Settings, space: str) -> Path:
    return folder(settings) / "last" / f"{space}.json"


def last_run(settings: Settings, space: str) -> Reply:
    """Its `outcome` and its stages' counts and times, without remembered text. Empty where there was none."""
    return read_json(last_run_file(settings, space))


def reports(settings: Settings, space: str) -> list[Path]:
    """Oldest first."""
    return sorted((folder(settings) / "reports" / space).glob("*.md"))


def remove_reports(settings: Settings) -> Iterator[Path]:
    """Those of all spaces, since one run imports into several."""
    for path in sorted((folder(settings) / "reports").glob("*/*")):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise Unavailable(f"Can't remove the report {path}: {error.strerror}. Delete it yourself.") from error
        yield path


def read_json(path: Path) -> Reply:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def write_private(path: Path, text: str) -> None:
    """Whole or not at all."""
    with disk.writing_in(path.parent):
        disk.replace_file(path, text.encode(errors="replace"))


@dataclass(slots=True)
class Stage:
    name: str
    seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    stopped: str = ""  # why it did less than it could have
    error: str = ""
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    suggestions: list[Reply] = field(default_factory=list)

    @contextmanager
    def running(self) -> Iterator[None]:
        """A stage that fails doesn't keep the later ones from running."""
        timed = stage(self.name)
        try:
            with timed:
                yield
        except (ErstwhileError, OSError) as error:
            self.error = scrub(str(error)).text
        finally:
            self.seconds += timed.seconds
            timed.count(**+self.counts, **without_empty(dropped=self.dropped.total() or None))

    def figures(self) -> Reply:
        """These hold no remembered text."""
        return {"name": self.name, "seconds": round(self.seconds, 2)} | without_empty(
            counts=dict(+(self.counts + Counter(remarks=len(self.remarks)))),
            dropped=dict(+self.dropped),
            stopped=self.stopped,
            failed=bool(self.error),
        )

    def reply(self) -> Reply:
        problems = [scrub(problem).text for problem in self.problems]
        return self.figures() | without_empty(
            error=self.error, problems=problems, remarks=self.remarks, suggestions=self.suggestions
        )
