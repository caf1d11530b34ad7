"""The tasks that a repository defines for a runner: make targets, package scripts and their like."""

import json
import re

from erstwhile.model.code.syntax import line_at

_SCRIPTS = ("package.json",)
TASK_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "npm": _SCRIPTS,
    "pnpm": _SCRIPTS,
    "yarn": _SCRIPTS,
    "bun": _SCRIPTS,
    "deno": ("deno.json", "package.json"),
    "composer": ("composer.json",),
    "mise": ("mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml"),
    "poe": ("pyproject.toml",),
    "nox": ("noxfile.py",),
    "tox": ("tox.ini",),
    "gradle": ("build.gradle", "build.gradle.kts"),
}
# Where a runner also finds tasks: in files that its own includes, or as scripts in a folder.
INCLUDED_ENDINGS = {"make": ("mk", "mak"), "just": ("just",), "rake": ("rake",), "gradle": ("gradle", "kts")}
TASK_FOLDERS = {"mise": ("mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks")}

_TABLE = r"""^(?:\[[\w.]*tasks\.)?["']?(?P<names>[\w:-]+)["']?(?:\]|[ \t]*=)"""
_DEFINITIONS = {
    "make": r"^(?P<names>[\w%][^:=\n]*):(?!:?=)",
    "just": r"^(?:@|alias )?(?P<names>[\w-]+)[^:\n]*:",
    "task": r"""^  ["']?(?P<names>[\w:-]+)["']?:""",
    "rake": r"""\btask[ (]+[:"']?(?P<names>\w+)""",
    "mise": _TABLE,
    "poe": _TABLE,
    "nox": r"^def (?P<names>\w+)",
    "tox": r"^(?:\[testenv:|env_?list *=)(?P<names>[^\]\n]+)",
    "gradle": r"""\b(?:task |register(?:<\w+>)?\(["'])(?P<names>\w+)""",
}


def tasks_defined(runner: str, code: str) -> dict[str, int]:
    """Return the tasks in one of a runner's files, each with its line."""
    if runner not in _DEFINITIONS:
        return _scripts(code)
    tasks: dict[str, int] = {}
    for found in re.finditer(_DEFINITIONS[runner], code, re.MULTILINE):
        for name in found["names"].replace(",", " ").split():
            tasks.setdefault(name, line_at(code, found.start()))
    return tasks


def line_of_task(task: str, runner: str, code: str) -> int | None:
    """Return the line that defines a task, by its name or by a pattern such as `test-%`."""
    for name, line in tasks_defined(runner, code).items():
        start, wildcard, end = name.partition("%")
        if name == task or (wildcard and task.startswith(start) and task.endswith(end)):
            return line
    return None


def recipe_at(code: str, line: int) -> str:
    """Return what the task at a line does, without its name."""
    first, *rest = code.split("\n")[line - 1 : line + 20]
    recipe = [re.sub(r"""^\s*(?:\[.*\]|"[^"]*"|[^:=]*)""", "", first)]
    indent = len(first) - len(first.lstrip())
    for text in rest:
        is_inside = text and not text.startswith("[") if first.startswith("[") else text[: indent + 1].isspace()
        if not is_inside:
            break
        recipe.append(text)
    return "\n".join(recipe)


def _scripts(code: str) -> dict[str, int]:
    try:
        manifest = json.loads(code)
        names = list(manifest.get("scripts") or manifest.get("tasks") or ())
    except (ValueError, AttributeError, TypeError, RecursionError):
        names = re.findall(r'"([^"\n]+)"\s*:', code)  # while it is being edited, any key may be a script
    start = max(code.find('"scripts"'), 0)
    return {str(name): line_at(code, max(code.find(f'"{name}"', start), 0)) for name in names}
