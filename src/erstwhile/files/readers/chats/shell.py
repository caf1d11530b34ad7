"""Reads a shell command line for what it did: the files that it changed, and the commit messages that it gave.

Nothing is run or expanded, so only what is written out plainly is found.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from erstwhile.model.steps import FileChange

_MAX_CHARACTERS = 20_000  # of a line without its heredocs; the rest isn't read
_MAX_WORD = 200  # a longer one is a script or a file's contents
_LEFT_OUT = "…"

_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*+\\?(['"]?)([A-Za-z_][\w.-]*+)\1""")
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*+)
    |(?P<redirection>[\d&]?+>[>|]?+&?+|<++-?+)
    |(?P<separator>&&|\|\||[;&|\n()])
    |\\\n
    |(?P<word>(?:"(?:\\.|[^"\\])*+"?|'[^']*+'?|\\.|[^\s;&|<>()"'\\])++)""",
    re.VERBOSE | re.DOTALL,
)
_PREFIX = re.compile(r"\w++=.*|sudo|time|env|command|xargs|do|then|else|if|while|[!{]", re.DOTALL)
_NOT_PLAIN = re.compile(r"[*?$`{}\[\n]|^~")
_MESSAGE_OPTION = re.compile(r"-[asnqv]*m|--message")
_ATTACHED_MESSAGE = re.compile(r"(?:-[asnqv]*m|--message=)(.+)", re.DOTALL)
_SHELLS = ("sh", "bash", "zsh")
_LOOKING = re.compile(
    r"ls|ll|cat|bat|nl|head|tail|less|[ef]?grep|rg|find|fd|tree|wc|pwd|cd|echo|printf|which|type|file|stat|sort|uniq"
    r"|cut|tr|awk|sed|jq|diff|du|date|sleep|true|test|\[\[?|for|done|fi|\}|read|basename|dirname|xxd|od|"
    r"|git (?:status|diff|log|show|blame|grep|ls-files|ls-tree|rev-parse|rev-list|cat-file|merge-base|show-ref)"
    r"|erstwhile (?:search|fetch|brief|timeline)"
)
_QUIET = ("", "cd", "echo", "printf", "sleep", "true", "for", "done", "fi", "ls", "pwd", "git status")
_QUERY = re.compile(r"--(?:format|pretty|grep)\b|-[SGL]|[^-:][^:]*+:.")
_BRANCH_LISTINGS = frozenset({"-a", "-r", "-v", "-vv", "--list", "--show-current"})


@dataclass
class _Simple:
    """One program with its arguments."""

    tokens: list[re.Match[str]] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # the files that its output goes to
    piped_to: "_Simple | None" = None
    heredoc: str = ""
    here_strings: list[re.Match[str]] = field(default_factory=list)
    program: str = ""  # with Git's subcommand
    arguments: list[str] = field(default_factory=list)
    folder: str = ""  # that of `git -C`
    feeds_file: bool = False

    def name_program(self) -> None:
        words = [_unquoted(token[0]) for token in self.tokens]
        start = next((place for place, word in enumerate(words) if not _PREFIX.fullmatch(word)), len(words))
        self.program = posixpath.basename(words[start]) if start < len(words) else ""
        self.arguments = words[start + 1 :]
        while self.program == "git" and self.arguments:
            word = self.arguments.pop(0)
            if word in ("-C", "-c") and self.arguments:
                value = self.arguments.pop(0)
                if word == "-C":
                    self.folder = value
            elif not word.startswith("-"):
                self.program = f"git {word}"
        if self.program == "tee":
            self.written += self.operands

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if not word.startswith("-")]

    @property
    def is_query(self) -> bool:
        """Whether it asks Git's history something that takes knowing how, and so may be wanted again."""
        return self.program in ("git log", "git show") and any(map(_QUERY.match, self.arguments))

    @property
    def prints_files(self) -> bool:
        if self.program == "gh":
            return self.arguments[:2] in (["pr", "diff"], ["pr", "view"], ["issue", "view"])
        return self.only_looks and self.program not in _QUIET

    @property
    def only_looks(self) -> bool:
        if self.written or (self.program == "sed" and any(word.startswith("-i") for word in self.arguments)):
            return False
        if self.program == "git branch":
            return not self.arguments or self.arguments[0] in _BRANCH_LISTINGS
        return "-delete" not in self.arguments and _LOOKING.fullmatch(self.program) is not None


class ShellLine:
    """What an agent gave a shell to run: one command, or several."""

    def __init__(self, line: str) -> None:
        text, heredocs = _take_heredocs(line)
        self._text = text[:_MAX_CHARACTERS]
        self._commands = _simple_commands(self._text, heredocs)

    @property
    def only_looks(self) -> bool:
        """Whether it only looks around, as `ls`, `grep` and `git status` do."""
        return all(command.only_looks and not command.is_query for command in self._commands)

    @property
    def prints_files(self) -> bool:
        """Whether its output may hold a file's contents, or other stored text."""
        piped = {id(command.piped_to) for command in self._commands}
        return any(command.prints_files and id(command) not in piped for command in self._commands)

    def without_contents(self) -> str:
        """Return the line without heredocs, long inline scripts, and text that it writes to files."""
        hidden = []
        for command in self._commands:
            hidden += [token.span() for token in command.tokens if _is_content(token[0])]
            hidden += [token.span() for token in command.here_strings]
            if command.feeds_file and command.program in ("echo", "printf") and command.arguments:
                hidden.append((command.tokens[-len(command.arguments)].start(), command.tokens[-1].end()))
        kept = []
        position = 0
        for start, end in sorted(hidden):
            if start >= position:
                kept += [self._text[position:start], _LEFT_OUT]
            position = max(position, end)
        kept.append(self._text[position:])
        return "".join(kept).strip()

    def file_changes(self) -> Iterator[FileChange]:
        """Yield what `rm`, `mv` and redirections did to the files that they name."""
        folder = ""
        for command in self._commands:
            if command.program == "cd":
                folder = posixpath.join(folder, next(iter(command.operands), "~"))
            for change in _changes(command):
                path = posixpath.join(folder, command.folder, change.path)
                if not _NOT_PLAIN.search(change.path) and "$" not in path and "~" not in path:
                    yield FileChange(change.action, path)

    def commit_messages(self) -> list[str]:
        """Return the message of each `git commit`, or "" where the line doesn't give it."""
        commits = [command for command in self._commands if command.program == "git commit"]
        return [_message(command) for command in commits if "--dry-run" not in command.arguments]


def line_of(words: list[str]) -> str:
    """Return the line for a list of arguments, without the shell that only wraps it."""
    if len(words) == 3 and posixpath.basename(words[0]) in _SHELLS and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words)


def _take_heredocs(line: str) -> tuple[str, list[str]]:
    """Return the line without the bodies of its heredocs, and those bodies."""
    kept = []
    bodies = []
    rows = iter(line.split("\n"))
    for row in rows:
        kept.append(row)
        for opening in _HEREDOC.finditer(row):
            body = []
            for inner in rows:
                if inner.strip() in (opening[2], f'{opening[2]})"'):
                    kept[-1] += inner.strip().removeprefix(opening[2])
                    break
                body.append(inner)
            bodies.append("\n".join(body))
    return "\n".join(kept), bodies


def _simple_commands(text: str, heredocs: list[str]) -> list[_Simple]:
    openings = [opening.start() for opening in _HEREDOC.finditer(text)]
    unclaimed = list(zip(openings, heredocs, strict=False))[::-1]
    commands = [_Simple()]
    redirection = ""
    for token in _TOKEN.finditer(text):
        command = commands[-1]
        while unclaimed and unclaimed[-1][0] < token.end():
            command.heredoc = unclaimed.pop()[1]
        if token.lastgroup == "separator":
            commands.append(_Simple())
            if token[0] == "|":
                command.piped_to = commands[-1]
        elif token.lastgroup == "word" and not redirection:
            command.tokens.append(token)
        elif token.lastgroup == "word" and redirection == "<<<":
            command.here_strings.append(token)
        elif token.lastgroup == "word" and redirection.endswith((">", "|")) and not token[0].startswith("/dev/"):
            command.written.append(_unquoted(token[0]))
        redirection = token[0] if token.lastgroup == "redirection" else ""
    group_is_written = False  # as in `{ echo a; echo b; } > file`
    for command in reversed(commands):
        command.name_program()
        if command.written and command.program in ("", "}", "done"):
            group_is_written = True
        pipe_is_written = command.piped_to is not None and command.piped_to.feeds_file
        command.feeds_file = bool(command.written) or pipe_is_written or group_is_written
    return commands


def _unquoted(word: str) -> str:
    if not any(mark in word for mark in "\"'\\"):
        return word
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return word


def _is_content(word: str) -> bool:
    """Say whether a word is a script or a file's text, which includes a quoted command that writes one."""
    writes_text = ">" in word and ("echo " in word or "printf " in word)
    return len(word) > _MAX_WORD or "\n" in word or writes_text


def _changes(command: _Simple) -> Iterator[FileChange]:
    operands = command.operands
    if command.program in ("rm", "git rm") and "--cached" not in command.arguments:
        yield from (FileChange("deleted", path) for path in operands)
    elif command.program in ("mv", "git mv") and len(operands) > 1:
        *sources, target = operands
        is_folder = len(sources) > 1 or target.endswith(("/", "."))
        for source in sources:
            yield FileChange("deleted", source)
            yield FileChange("created", posixpath.join(target, posixpath.basename(source)) if is_folder else target)
    yield from (FileChange("edited", path) for path in command.written)


def _message(commit: _Simple) -> str:
    if commit.heredoc:
        return commit.heredoc.strip()
    paragraphs = []
    words = iter(commit.arguments)
    for word in words:
        attached = _ATTACHED_MESSAGE.fullmatch(word)
        if _MESSAGE_OPTION.fullmatch(word):
            paragraphs.append(next(words, ""))
        elif attached:
            paragraphs.append(attached[1])
    return "\n\n".join(paragraphs).strip()
