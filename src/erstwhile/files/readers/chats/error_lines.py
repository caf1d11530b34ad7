"""Finds the lines of a command's output that say what went wrong."""

import re

from erstwhile.model.text.private import without_private

MAX_LINES = 5

_READ_AT_EACH_END = 60_000  # characters of a long output
_FEW_LINES = 2  # all that a failed command printed is then taken for its error
_READ_OF_A_LINE = 1_000

_COLOUR = re.compile(r"\x1b\[[\d;?]*+[A-Za-z]")
_TASK_LABEL = re.compile(r"\[[\w:.-]++\] ")  # a task runner puts it before every line
# Lines that tools print only when they fail, so that they tell even where a pipe has hidden the exit status.
_CERTAIN = re.compile(
    r"(?:--- )?FAIL(?:ED)?\b|(?:panic|fatal|[Ee]rror|ERROR|FATAL)(?:\[\w++\])?:|ERROR |npm (?:ERR!|error)"
    r"|ERR_[A-Z_]++|CONFLICT \(|E {3}|[\w.]*(?:Error|Exception)(?: \[\w++\])?: |make(?:\[\d++\])?: \*\*\*"
    r"|\S+: (?:fatal )?error\b|\S+ (?:- )?error TS\d|thread '.*' .*panicked|! \[(?:remote )?rejected\]"
    r"|(?:vet: )?\S+\.\w{1,4}:\d++:\d++: (?!warning|note)|\S+ (?:\S+ ){0,3}command not found|.*\(HTTP [45]\d\d\)$"
)
# Words that explain a failure which is known already.
_COMPLAINT = re.compile(
    r"\b(?:errors?|failed|cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused|invalid|unknown"
    r"|undefined|unexpected|expected|should|want|got|missing|timed out|not a valid|already exists|doesn't|does not)\b",
    re.IGNORECASE,
)
_LOCATED = re.compile(r"\S+\.\w{1,4}:\d++: ")
_SOURCE_OR_LOG = re.compile(r"""\w\(["']|[{;]$|^(?:return|if|raise|throw|def|func|>|\d++ \|) |\b(?:INFO|DEBUG)\b""")
_SUMMARY = re.compile(r"ERROR task failed|make(?:\[\d++\])?: \*\*\*")  # says only that something before it failed
# Lines that are hardly a file's own, in the output of a command that also prints files.
_OF_A_PROGRAM = re.compile(
    r"(?:--- )?FAIL|fatal: |\S+\.\w{1,4}:\d++:\d++: |\S+: .*(?:command not found|No such file|[Pp]ermission denied)"
)
_NOISE = re.compile(r"Exit code \d++$|=== (?:RUN|PAUSE|CONT|NAME)|--- (?:PASS|SKIP)|(?:ok|\?)\s|\$ |FAIL$|PASS|✓|//")
_SUCCESS = re.compile(r"^(?:ok[ \t]++\S++[ \t]++(?:\(cached\)|[\d.]++s)|PASS$|=*+ ?\d++ passed)", re.MULTILINE)
_TEST_FAILURE = re.compile(r"FAIL|^panic:|^E {3}|\b\d++ failed|\.\w{1,4}:\d++:\d++: ")


def error_lines(output: str, *, has_failed: bool, may_quote_files: bool) -> list[str]:
    """Return the first lines that tell of an error. Unless the command `has_failed`, they must leave no doubt."""
    lines = _lines(output)
    if may_quote_files:
        return [line for line in lines if _OF_A_PROGRAM.match(line)][:MAX_LINES]
    certain = [line for line in lines if _CERTAIN.match(line)]
    if not has_failed and (not certain or _only_logged(certain, output)):
        return []
    specific = [line for line in certain if not _SUMMARY.match(line)]
    telling = {*specific, *_explanations(lines, specific)}
    if not telling and len(lines) <= _FEW_LINES:
        return lines
    return [line for line in lines if line in telling][:MAX_LINES] or certain[:1]


def _explanations(lines: list[str], certain: list[str]) -> list[str]:
    """Return the doubtful lines that count. Tests that pass log errors too, so they must be near a certain one."""
    if not certain:
        located = [line for line in lines if _LOCATED.match(line)]
        return located or [line for line in lines if _is_complaint(line)]
    first = lines.index(certain[0])
    close = lines[max(first - 2, 0) : first + 4]
    located = [line for line in lines[max(first - 4, 0) : first + 40] if _LOCATED.match(line)]
    complaints = [line for line in [*close, *located] if _is_complaint(line)]
    return complaints or [line for line in close if _LOCATED.match(line) and not _SOURCE_OR_LOG.search(line)]


def _is_complaint(line: str) -> bool:
    return _COMPLAINT.search(line) is not None and (bool(_LOCATED.match(line)) or not _SOURCE_OR_LOG.search(line))


def _only_logged(errors: list[str], output: str) -> bool:
    """Say whether the errors were printed by tests that passed."""
    return _SUCCESS.search(output) is not None and not any(map(_TEST_FAILURE.search, errors))


def _lines(output: str) -> list[str]:
    """Return the distinct lines that may matter, without colours and labels."""
    output = without_private(output)
    if len(output) > 2 * _READ_AT_EACH_END:
        start = output[:_READ_AT_EACH_END].rpartition("\n")[0]
        end = output[-_READ_AT_EACH_END:].partition("\n")[2]
        output = f"{start}\n{end}"
    lines: dict[str, None] = {}
    for row in _COLOUR.sub("", output).splitlines():
        label = _TASK_LABEL.match(row)
        line = row[label.end() :].strip() if label and label[0] != "[ERROR] " else row.strip()
        if line and not _NOISE.match(line):
            lines[line[:_READ_OF_A_LINE]] = None
    return list(lines)
