"""Finds the lines of a command's output that say what went wrong."""

import re

from erstwhile.model.text.private import without_private

MAX_LINES = 5

_READ_AT_EACH_END = 60_000  # characters of a long output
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
# Lines that explain a failure which is known already.
_LIKELY = re.compile(
    r"\S+\.\w{1,4}:\d++: |.*?\b(?:errors?|failed|cannot|can't|could not|couldn't|unable to|not found|no such|denied"
    r"|refused|invalid|unknown|undefined|unexpected|expected|missing|timed out|not a valid|already exists)\b",
    re.IGNORECASE,
)
# Lines that are hardly a file's own, in the output of a command that also prints files.
_OF_A_PROGRAM = re.compile(
    r"(?:--- )?FAIL|fatal: |\S+\.\w{1,4}:\d++:\d++: |\S+: .*(?:command not found|No such file|[Pp]ermission denied)"
)
_NOISE = re.compile(r"Exit code \d++$|=== (?:RUN|PAUSE|CONT|NAME)|--- (?:PASS|SKIP)|(?:ok|\?)\s|\$ |FAIL$|PASS|✓|//")
_SUCCESS = re.compile(r"(?:ok\s++\S++\s++(?:\(cached\)|[\d.]++s)|PASS$|=* ?\d++ passed)")
_TEST_FAILURE = re.compile(r"FAIL|\b\d++ failed|\.\w{1,4}:\d++:\d++: ")


def error_lines(output: str, *, has_failed: bool, may_quote_files: bool) -> list[str]:
    """Return the first lines that tell of an error. Unless the command `has_failed`, they must leave no doubt."""
    lines = _lines(output)
    if may_quote_files:
        return [line for line in lines if _OF_A_PROGRAM.match(line)][:MAX_LINES]
    certain = [line for line in lines if _CERTAIN.match(line)]
    if not has_failed and (not certain or _only_logged(certain, lines)):
        return []
    # Tests that pass log errors too, so the doubtful lines that count are those near the first certain one.
    first = lines.index(certain[0]) if certain else 0
    nearby = lines[max(first - 2, 0) : first + 8] if certain else lines
    telling = {*certain, *(line for line in nearby if _LIKELY.match(line))}
    return [line for line in lines if line in telling][:MAX_LINES]


def _only_logged(errors: list[str], lines: list[str]) -> bool:
    """Say whether the errors were printed by tests that passed."""
    return any(map(_SUCCESS.match, lines)) and not any(map(_TEST_FAILURE.search, errors))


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
