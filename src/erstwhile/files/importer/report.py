"""What an import kept, skipped and redacted."""

from dataclasses import dataclass, field

from erstwhile.model.imports import Counts
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.secrets import scrub

MAX_FAILURES = 200

_COUNTS = ("files", "sources", "passages", "unchanged", "redacted")


@dataclass
class Report(Counts):
    """The running counts of one import."""

    files: int = 0
    failures: int = 0
    warning: str = ""
    spaces: set[str] = field(default_factory=set)  # those that changed
    gone_folders: set[str] = field(default_factory=set)  # projects named for a folder that no longer exists
    failed: list[Reply] = field(default_factory=list)

    def fail(self, path: str, error: object, *, named: bool = False) -> None:
        """Note a failure. Past a limit, only those of files that were asked for by name are listed."""
        self.failures += 1
        if named or len(self.failed) < MAX_FAILURES:
            self.failed.append({"path": scrub(path).text, "error": scrub(str(error)).text, "named": named})
        else:
            self.skipped["further failures"] += 1

    def reply(self) -> Reply:
        return {name: getattr(self, name) for name in _COUNTS} | without_empty(
            memories=self.memories or None,
            revisions=self.revisions or None,
            spaces=sorted(self.spaces),
            skipped=dict((+self.skipped).most_common()),
            gone_folders=sorted(self.gone_folders),
            failed=self.failed,
            warning=self.warning,
        )
