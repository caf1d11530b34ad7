"""`failure`: what was done when a command last failed in the same way, up to the run that passed.

The old error is never told, since any program may have written it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from erstwhile.clients.hooks.need import Need
from erstwhile.model.code.failures import Signature
from erstwhile.model.code.labels import code_labels, code_words
from erstwhile.model.records import REAL, Passage
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.steps import Command, files_in
from erstwhile.model.time.dates import day
from erstwhile.recall.audience import Audience
from erstwhile.recall.state.citations import outdating
from erstwhile.recall.state.code_changes import code_changes, preload_code
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_FAILURES_READ = 200
_FAILURES_FOLLOWED = 10
_PASSAGES_READ = 100
_STEPS_FOLLOWED = 12
# With more than these, there is no telling which of them was the fix.
_MAX_COMMANDS = 3
_MAX_FILES = 4
_ALIKE = 0.5
_QUOTED_CHARS = 20

_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_OUTPUT_HANDLING = re.compile(r"\|.*|\d?>&?\s*+\S++")
_VARIABLES = re.compile(r"^(?:\w++=\S*+\s++)++")
_ASIDE = re.compile(r"(?:cd|echo|true|sleep|pwd|ls|cat|head|tail|grep)\b")
# These look at work or file it away, and so mend nothing.
_MENDS_NOTHING = re.compile(
    r"git (?:add|commit|push|status|diff|log|show|branch)\b|gh (?:pr|issue|run|api)\b|.*\s--(?:help|version)\b"
    r"|(?:go|cargo|dotnet|make|just|mise|npm|pnpm|yarn|bun)(?: run)? (?:test|lint|vet|check|doc|list)\b"
    r"|go build\b|(?:(?:uv run|npx|python3? -m) )?(?:pytest|jest|vitest|mypy|golangci-lint)\b"
)
_CONFIGURATION = re.compile(
    r"\.(?:toml|ya?ml|json|ini|cfg|conf|properties|gradle|mod|lock)$|[ /]\.[^/]++$|[ /][A-Z]\w*file$"
    r"|\.config\.\w++$|[ /](?:conftest|settings|config)\.\w++$|requirements[\w-]*+\.txt$"
)
_LOCATED = re.compile(r"^\S+\.\w{1,4}(?::\d|\(\d)")
_TEST_FILE = re.compile(r"(?:^|/)test_[^/]++$|[._](?:test|spec)\.\w++$")


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix(ReplyRecord):
    """What a session did between a failure and the run that passed."""

    id: str  # of the run that passed
    at: str
    ran: tuple[str, ...]
    files: tuple[str, ...]
    then_passed: str
    labels: tuple[str, ...] = ()
    code: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Repair:
    """The steps of a fix."""

    commands: list[Passage]
    edits: list[Passage]
    passed: Passage

    @property
    def files(self) -> list[str]:
        changes = (change for step in self.edits for change in files_in(step.text))
        return list(dict.fromkeys(f"{change.action} {change.path}" for change in changes))


def fix_for(audience: Audience, need: Need) -> Fix | None:
    """Return the latest fix of this failure in the project's sessions, if there is one that tells anything."""
    view = audience.view
    for failure, is_same in _failures_like(audience, Signature.of(need.errors)):
        repair = _repair_after(view, failure)
        if repair is None:
            continue
        if _is_in_sight(view, need, repair.passed):
            return None
        # Edits mend one place, whereas a command mends the machine for whichever test meets the trouble.
        if repair.edits and not is_same:
            continue
        if not _tells_anything(repair, Command.of(failure.text), need.command):
            continue
        steps = [*repair.commands, *repair.edits, repair.passed]
        preload_code(view, steps)
        if all(audience.is_told_passage(step) and not outdating(view, step) for step in steps):
            changes = [change for step in steps for change in code_changes(view, step)]
            if changes and not repair.commands and repair.edits:  # the files are all that it has to tell
                continue
            return Fix(
                id=repair.passed.id,
                at=day(repair.passed.at) if repair.passed.at else "",
                ran=tuple(dict.fromkeys(Command.of(step.text).line for step in repair.commands)),
                files=tuple(repair.files),
                then_passed=Command.of(repair.passed.text).line,
                labels=code_labels(changes),
                code=code_words(changes),
            )
    return None


def _is_in_sight(view: View, need: Need, passage: Passage) -> bool:
    """Tell whether a passage is from the stretch of the session that the agent still has before it."""
    is_own = bool(need.session) and view.record(passage.record).fields.get("session") == need.session
    return is_own and (passage.at is None or passage.at >= need.since)


def _failures_like(audience: Audience, signature: Signature) -> list[tuple[Passage, bool]]:
    """Return the latest failures with the same causes, each with whether all its lines are the same."""
    view = audience.view
    own = Selection(projects=[audience.reach.project], worlds=[REAL], kinds=["source"], types=["conversation"])
    alike = []
    for failure in view.tables.sessions.failures_with(view.position, own, signature.keyword, limit=_FAILURES_READ):
        old = Signature.of(Command.of(failure.text).errors)
        if old == signature or (old.causes and old.causes == signature.causes):
            alike.append((failure, old == signature))
    return alike[:_FAILURES_FOLLOWED]


def _repair_after(view: View, failure: Passage) -> _Repair | None:
    """Return the steps up to the run that passed, unless the same error came again first."""
    failed = Command.of(failure.text)
    signature = Signature.of(failed.errors)
    checks = _programs(failed.line)
    if not checks:
        return None
    commands: list[Passage] = []
    edits: list[Passage] = []
    following = view.ledger.passages(view.position, failure.record, start=failure.ordinal + 1, limit=_PASSAGES_READ)
    for step in [step for step in following if step.step in ("command", "files")][:_STEPS_FOLLOWED]:
        if step.step == "files":
            edits.append(step)
            continue
        command = Command.of(step.text)
        if step.outcome == "failed":
            if Signature.of(command.errors) == signature:
                return None
        elif checks[-1] in _programs(command.line):
            return _Repair(commands, edits, step)
        elif not (commands or edits) and _rewords(failed, command.line):
            return _Repair([], [], step)
        elif _may_mend(command.line):
            commands.append(step)
    return None


def _rewords(failed: Command, line: str) -> bool:
    """Tell whether a line is the failed one with an option more, or without a word that the error complains of."""
    before = " ".join(_programs(failed.line)).split()
    after = " ".join(_programs(line)).split()
    if SequenceMatcher(None, before, after).ratio() < _ALIKE:
        return False
    dropped = set(before) - set(after)
    if not dropped:
        return after[0] != before[0] or any(word.startswith("-") for word in set(after) - set(before))
    complained_of = {word.strip(".") for error in failed.errors for word in re.findall(r"[\w./=-]++", error)}
    return bool(dropped & complained_of)


def _tells_anything(repair: _Repair, failed: Command, command: str) -> bool:
    """Tell whether a repair is short, quotes no error, and holds something that the agent doesn't see already."""
    files = repair.files
    if len(repair.commands) > _MAX_COMMANDS or len(files) > _MAX_FILES:
        return False
    lines = [Command.of(step.text).line for step in (*repair.commands, repair.passed)]
    if any(error in line for error in failed.errors for line in lines if len(error) >= _QUOTED_CHARS):
        return False
    if repair.commands:
        return True
    if files:
        if any(map(_CONFIGURATION.search, files)):
            return True
        return not _is_routine(failed.errors) and any(_is_news(file, failed.errors) for file in files)
    # With no step between, the run that passed must differ, or the failure was only a flaky one.
    return all(_parts_beyond(lines[-1], other) or _is_other_run(lines[-1], other) for other in (failed.line, command))


def _is_other_run(line: str, other: str) -> bool:
    return _programs(line)[-1:] != _programs(other)[-1:]


def _parts_beyond(line: str, other: str) -> list[str]:
    """Return what a line does that the other doesn't, such as installing a package or setting a variable."""
    new = set(_parts(line)) - set(_parts(other))
    return [part for part in new if _VARIABLES.match(part) or not _MENDS_NOTHING.match(part)]


def _is_routine(errors: Sequence[str]) -> bool:
    """Tell whether errors are a compiler's, a linter's or a test's, which come again for ever new reasons."""
    signature = Signature.of(errors)
    return signature.causes != signature.lines or any(map(_LOCATED.search, errors))


def _is_news(file: str, errors: Sequence[str]) -> bool:
    """Tell whether a file is neither a test nor named by the error, where the agent would look anyway."""
    name = PurePosixPath(file.partition(" ")[2]).name
    return not _TEST_FILE.search(f"/{name}") and not any(name in error for error in errors)


def _may_mend(line: str) -> bool:
    return not all(map(_MENDS_NOTHING.match, _programs(line)))


def _programs(line: str) -> list[str]:
    """Return the programs that a line runs, with their arguments and without their variables."""
    return [_VARIABLES.sub("", part) for part in _parts(line)]


def _parts(line: str) -> Iterator[str]:
    """Yield the commands of a line, without what only moves about or trims the output."""
    for part in _SEPARATOR.split(line.replace("\\\n", " ")):
        words = " ".join(_OUTPUT_HANDLING.sub("", part).split())
        if words and not _ASIDE.match(words):
            yield words
