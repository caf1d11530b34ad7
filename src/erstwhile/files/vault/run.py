"""One sync: what both halves of the vault work with, and what they have to report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from erstwhile.files.readers.file import printable
from erstwhile.files.vault.disk import Files
from erstwhile.model.records import PERSONAL, Author, Change, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.recall.projects import project_of
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.system.settings import Settings

CHANNEL = "vault"

MOST_REMOVALS = 20  # more at once wait for the owner, as a proposal

_PROBLEMS_SHOWN = 50


@dataclass
class Run:
    """The means and the running report of one sync."""

    space: Space
    settings: Settings
    author: Author  # the owner, on the vault's channel
    files: Files
    adopt: bool = False
    is_stopping: Callable[[], bool] = lambda: False  # long work asks between steps, and leaves the rest for later
    notes: Counter[str] = field(default_factory=Counter)  # what became of the owner's own files
    generated: Counter[str] = field(default_factory=Counter)
    proposals: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by path
    encodings: dict[str, str] = field(default_factory=dict)  # by the path of each note that was not Unicode
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def project(self) -> str:
        """The project of what names none: the repository that the vault lies in, or else `personal`."""
        root = self.files.root.resolve()
        repositories = [folder for folder in (root, *root.parents) if (folder / ".git").exists()]
        if self.settings.has_default_vault or not repositories:
            return PERSONAL
        return project_of(self.settings, str(repositories[0]))

    def failed(self, path: str, error: OSError) -> None:
        self.problems[path] = f"It was left as it is: {error.strerror or type(error).__name__}."

    def reply(self) -> Reply:
        problems = [
            {"path": scrub(printable(path)).text, "problem": problem}
            for path, problem in sorted(self.problems.items())[:_PROBLEMS_SHOWN]
        ]
        not_unicode = [{"path": scrub(printable(path)).text, "encoding": name} for path, name in self.encodings.items()]
        return without_empty(
            vault=printable(self.files.root),
            space=self.space.name,
            notes=dict(+self.notes),
            generated=dict(+self.generated),
            proposals=list(dict.fromkeys(self.proposals)),
            not_unicode=not_unicode,
            problems=problems,
            more_problems=len(self.problems) - len(problems) or None,
            warning=" ".join(dict.fromkeys(self.warnings)),
        )


def removal_in_vault(view: View, record: Record) -> Change | None:
    """Return the change that archived or retracted a record, if it came from the vault.

    A file's return undoes only those.
    """
    if record.status not in ("archived", "retracted"):
        return None
    since = record.since
    for version in reversed(view.ledger.versions(Record, view.position, id=record.id)):
        if version.status != record.status:
            break
        since = version.since
    change = view.ledger.change(position=since)
    return change if change and change.channel == CHANNEL else None
