"""The tasks, subcommands and flags that a command line names."""
# ruff: noqa: SIM905

import re

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.shapes import names_of_word

# Programs that run a task which the repository defines.
TASK_RUNNERS = frozenset("make just task rake npm pnpm yarn bun mise deno composer poe nox tox gradle".split())

_TASK = re.compile(
    r"""(?<![\w./-])(?:
        (?P<scripts>npm|pnpm|yarn|bun|mise|composer|deno)\s{1,8}(?:run|run-script|task)
      | (?P<direct>make|just|task|rake|poe|pnpm|yarn|(?:\./)?gradlew?|npm(?=\ (?:test|start)\b))
      | (?P<sessions>nox|tox)\ -[se]
    )(?:\ (?:-j\ ?\d+|-[sBk]|--silent|[A-Z_]{1,40}=\S{0,80})){0,4}
    \s{1,8}(?P<task>[A-Za-z][\w:./-]{0,80})(?![\w=<{*])""",
    re.VERBOSE,
)
_BUILT_IN = frozenset("install add remove upgrade update exec dlx create init link publish why audit run i".split())
# Their subcommands and flags are not the repository's, even where it happens to spell one.
_COMMON_PROGRAMS = TASK_RUNNERS | frozenset(
    """apt apt-get awk aws bash brew bundle cargo cat cd chmod conda cp curl diff docker docker-compose dotnet echo
    eslint export find gcloud gem gh git go gofmt golangci-lint grep head helm java jq kubectl ln ls mkdir mv mvn mypy
    node npx pip pip3 pipx poetry prettier pytest python python3 rg rm ruby ruff rustup sed sh sort source ssh sudo
    tail tar terraform touch tsc uv uvx wc wget which xargs""".split()
)
_NOT_PROGRAMS = frozenset(
    """a an the if for in is not no func def fn class type var let const import from return package new async await
    struct interface enum use pub defer go select case raise throw with to""".split()
)
_PLAIN = re.compile(r"[a-z][a-z0-9-]*")
_SEPARATOR = re.compile(r"&&|\|\|?|;")
_ARGUMENT = re.compile(r"""\"[^"]*"|'[^']*'|<[^<>]*>|[^\s"'=\[\]()<>,]+""")
_SETTING = re.compile(r"\s*(?:\$ )?(?:[A-Z_][A-Z0-9_]*=\S* +)*")


def tasks_in(text: str, start: int, *, is_code: bool) -> list[CodeName]:
    """The tasks that are run, as in `make test`. In prose, "make sure" and "just run" are not commands."""
    names = []
    for found in _TASK.finditer(text):
        runner = (found["scripts"] or found["direct"] or found["sessions"]).removeprefix("./").removesuffix("w")
        task = found["task"].rstrip(".:")
        if runner in ("pnpm", "yarn") and found["direct"] and task in _BUILT_IN:
            continue
        if "." in task or (found["direct"] and not _is_command(text, found, is_code=is_code)):
            continue
        names.append(CodeName(kind="command", text=task, start=start + found.start("task"), owner=runner))
    return names


def is_command_line(text: str) -> bool:
    """Whether code of several words starts as a command does, and not as a declaration or an expression."""
    words = text[_settings_end(text) :].split(maxsplit=2)
    if len(words) < 2:
        return False
    if words[0] in _COMMON_PROGRAMS or words[0].startswith("./"):
        return True
    if words[0] in _NOT_PROGRAMS or words[1][0] in "=:+!*{(" or ": " in text:
        return False
    return bool(_PLAIN.fullmatch(words[0]))


def names_in_command(line: str, start: int) -> list[CodeName]:
    """What a line of shell names: its tasks and files, and the subcommands and flags of a program that may be ours."""
    line = line.partition(" #")[0]
    names = []
    offset = 0
    for command in _SEPARATOR.split(line):
        offset = line.index(command, offset)
        names += tasks_in(command, start + offset, is_code=True)
        names += _names_in_arguments(command, start + offset)
        offset += len(command)
    return names


def _settings_end(command: str) -> int:
    """Where the program starts, after any prompt and environment variables."""
    found = _SETTING.match(command)
    return found.end() if found else 0


def _is_command(text: str, found: re.Match[str], *, is_code: bool) -> bool:
    """Whether a runner that is also an ordinary word is a command here."""
    if is_code:
        return found.start() == _settings_end(text) or text.endswith("exec ", 0, found.start())
    if found["direct"] not in ("make", "just", "task"):
        return found["task"] not in ("and", "or", "is", "as", "to", "for", "with", "in", "instead")
    before = text[max(0, found.start() - 12) : found.start()].lower()
    is_introduced = before.endswith(("run ", "runs ", "running ", "ran ", "with ", "via ", "use ", "$ ", '"', "'"))
    is_usual = found["direct"] == "make" and found["task"].rstrip(".") in ("test", "lint", "build", "check", "fmt")
    return is_usual or (is_introduced and found["direct"] != "task" and found["task"] not in ("sure", "the", "a"))


def _names_in_arguments(command: str, start: int) -> list[CodeName]:
    names = []
    program = ""
    expects_subcommand = False
    first = _settings_end(command)
    for found in _ARGUMENT.finditer(command):
        word = found[0]
        at = start + found.start()
        if found.start() == first:
            program = word.rpartition("/")[2]
            expects_subcommand = program not in _COMMON_PROGRAMS and bool(_PLAIN.fullmatch(program))
        elif expects_subcommand and _PLAIN.fullmatch(word):
            names.append(CodeName(kind="command", text=word, start=at, owner=program))
            continue
        else:
            expects_subcommand = False
        for name in names_of_word(word, at, is_code=word.startswith("./")):
            if name.kind != "command":
                names.append(name)
            elif program not in _COMMON_PROGRAMS:
                names.append(CodeName(kind="command", text=name.text, start=at, owner=program))
    return names
