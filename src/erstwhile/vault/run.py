"""One sync: what both halves of the vault work with, and what they have to report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from erstwhile.model.changes import Author
from erstwhile.model.replies import Reply, filled
from erstwhile.model.secrets import scrub
from erstwhile.readers.file import printable
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.vault.files import Files

CHANNEL = "vault"
MOST_REMOVALS = 20  # more at once wait for the owner, as a proposal

_PROBLEMS_SHOWN = 50


@dataclass(slots=True)
class Run:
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
    warnings: list[str] = field(default_factory=list)

    def failed(self, path: str, error: OSError) -> None:
        self.problems[path] = f"It was left as it is: {error.strerror or type(error).__name__}."

    def reply(self) -> Reply:
        problems = [
            {"path": scrub(printable(path)).text, "problem": problem}
            for path, problem in sorted(self.problems.items())[:_PROBLEMS_SHOWN]
        ]
        return filled(
            vault=printable(self.files.root),
            space=self.space.name,
            notes=dict(+self.notes),
            generated=dict(+self.generated),
            proposals=list(dict.fromkeys(self.proposals)),
            problems=problems,
            more_problems=len(self.problems) - len(problems) or None,
            warning=" ".join(dict.fromkeys(self.warnings)),
        )
