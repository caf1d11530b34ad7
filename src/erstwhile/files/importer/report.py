"""What an import kept, skipped and redacted."""

from dataclasses import dataclass, field, replace

from erstwhile.model.imports import Counts
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord
from erstwhile.model.secrets import scrub

MAX_FAILURES = 200


@dataclass(frozen=True, slots=True)
class Failure(ReplyRecord):
    """A file, or a part of one, that could not be kept."""

    path: str = field(metadata=ALWAYS_SHOWN)
    error: str = field(metadata=ALWAYS_SHOWN)
    named: bool = field(metadata=ALWAYS_SHOWN)  # whether the file was asked for by name


@dataclass(frozen=True, slots=True)
class Decoded(ReplyRecord):
    """A file that was not Unicode, and the encoding that it was read in."""

    path: str
    encoding: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReply(ReplyRecord):
    """What a finished import did."""

    files: int
    sources: int
    passages: int
    unchanged: int
    redacted: int
    memories: int | None
    revisions: int | None
    spaces: tuple[str, ...]
    skipped: dict[str, int]
    gone_folders: tuple[str, ...]
    not_unicode: tuple[Decoded, ...]
    failed: tuple[Failure, ...]
    warning: str
    batch: str
    dry_run: bool

    def figures(self) -> "ImportReply":
        """Return only the totals and the batch, which hold no names or text."""
        return replace(self, spaces=(), skipped={}, gone_folders=(), not_unicode=(), failed=(), warning="")


@dataclass
class Report(Counts):
    """The running counts of one import."""

    files: int = 0
    failures: int = 0
    warning: str = ""
    spaces: set[str] = field(default_factory=set)  # those that changed
    gone_folders: set[str] = field(default_factory=set)  # projects named for a folder that no longer exists
    encodings: dict[str, str] = field(default_factory=dict)  # by the path of each file that was not Unicode
    failed: list[Failure] = field(default_factory=list)

    def fail(self, path: str, error: object, *, named: bool = False) -> None:
        """Note a failure. Past a limit, only those of files that were asked for by name are listed."""
        self.failures += 1
        if named or len(self.failed) < MAX_FAILURES:
            self.failed.append(Failure(scrub(path).text, scrub(str(error)).text, named))
        else:
            self.skipped["further failures"] += 1

    def reply(self, *, batch: str = "", dry_run: bool = False) -> ImportReply:
        """Return the counts as they stand. The batch is named only if something was stored in it."""
        return ImportReply(
            files=self.files,
            sources=self.sources,
            passages=self.passages,
            unchanged=self.unchanged,
            redacted=self.redacted,
            memories=self.memories or None,
            revisions=self.revisions or None,
            spaces=tuple(sorted(self.spaces)),
            skipped=dict((+self.skipped).most_common()),
            gone_folders=tuple(sorted(self.gone_folders)),
            not_unicode=tuple(Decoded(scrub(path).text, name) for path, name in self.encodings.items()),
            failed=tuple(self.failed),
            warning=self.warning,
            batch=batch if self.spaces and not dry_run else "",
            dry_run=dry_run,
        )
