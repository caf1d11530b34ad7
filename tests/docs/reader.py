"""Follows an example as a reader of the manual would."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

from erstwhile import Memory
from erstwhile.system.settings import load_settings
from tests.driving import COMMAND, run, run_json

_PASSPHRASE = "a passphrase for the manual"
_ID = re.compile(r"\b[a-z]\d[0-9a-z]{10}\b")
_DAY = re.compile(r"\b\d{4}-\d\d-\d\d\b")


class Reader:
    """`own` maps a page's placeholders to the reader's own values, or to functions that find them when needed."""

    def __init__(self, monkeypatch, database):
        self.own = {}
        self.typed = f"{_PASSPHRASE}\n"
        self.running = ExitStack()
        self.before = {}  # by the start of a line: what the reader does first
        self._patch = monkeypatch
        self._database = database

    def follow(self, example):
        ways = {
            "sh": self._shell,
            "console": self._console,
            "toml": self._config,
            "python": lambda text: exec(text, {}),
            "sql": lambda text: run("sql", text),
            "json": self._memories,
            "jsonl": self._import,
            "vocabulary add": lambda text: run("vocabulary", "add", _saved("example.toml", text)),
        }
        ways[example.kind](example.text)

    def _filled(self, text):
        for placeholder, value in self.own.items():
            pattern = rf"(?<![\w-]){re.escape(placeholder)}(?![\w-])"
            if re.search(pattern, text):
                text = re.sub(pattern, str(value() if callable(value) else value), text)
        return text

    def _shell(self, text):
        for line in text.splitlines():
            self._line(line)

    def _console(self, text):
        """Compare each command's output with the page's. An id on the page then stands for the one that was printed."""
        for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            printed = self._line(command)
            for shown, real in zip(_ID.findall(output), _ID.findall(printed), strict=False):
                self.own.setdefault(shown, real)
            assert _DAY.sub("", printed) == _DAY.sub("", self._filled(output)), f"$ {command}\n{printed}"

    def _line(self, line):
        for start in [start for start in self.before if line.startswith(start)]:
            self.before.pop(start)()
        line = self._filled(line)
        words = shlex.split(line, comments=True)
        if not words:
            return ""
        if words[0] == "export":
            assert words[1].startswith("ERSTWHILE_DATABASE_URL=postgresql://")
            return self._patch.setenv("ERSTWHILE_DATABASE_URL", self._database)
        if {"|", ">"} & {*words}:
            script = f'set -o pipefail; erstwhile() {{ {shlex.join(COMMAND)} "$@"; }}\n{line}'
            return subprocess.run(["/bin/bash", "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout
        assert words[0] == "erstwhile"
        arguments = [os.path.expanduser(word) for word in words[1:]]  # noqa: PTH111 - Path would drop a last slash
        if arguments[0] == "ui":
            return _first_words(*arguments, "--port", "0", "--no-open")
        if "--http" in arguments:
            return _first_words(*arguments, "--port", "0")
        if arguments[0] == "erase" or arguments[:2] == ["setup", "--url"]:
            arguments.append("--yes")  # they ask only in a terminal
        return run(*arguments, input=self._answers(arguments)).stdout

    def _answers(self, arguments):
        if arguments[:2] in (["users", "add"], ["users", "set"], ["setup", "--url"]):
            return self.typed
        return "" if arguments[0] == "serve" else "y\n" * 3

    def _config(self, text):
        home = Path.cwd() / "configured"
        _saved(home / "config.toml", text)
        load_settings(home)

    def _memories(self, text):
        with Memory(project="global") as memory:
            for one in text.split("\n\n"):
                memory.remember([json.loads(self._filled(one))])

    def _import(self, text):
        reply = run_json("import", _saved("example.jsonl", text), "--space", "example", "--no-embed")
        assert reply.get("memories") or reply["restored"]


def _saved(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")
    return path


def _first_words(*arguments):
    """Start a server, stop it again, and return the first line that it printed."""
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        said = server.stdout.readline()
        server.terminate()
    assert re.search(r"https?://", said), said
    return said
