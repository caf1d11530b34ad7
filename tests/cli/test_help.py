import functools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from erstwhile.cli.app import app

pytestmark = pytest.mark.no_space

ROOT = typer.main.get_command(app)


def walk(command, words=()):
    yield words
    for word, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, (*words, word))


def help_of(*words):
    shown = CliRunner().invoke(app, [*words, "--help"], prog_name="erstwhile", terminal_width=60)
    assert shown.exit_code == 0, shown.output
    return shown.output


def parse(arguments):
    """Returns the words that name the command, and raises on a bad flag or argument. Nothing is run."""
    command, words = ROOT, ()
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, words, arguments = command.commands[arguments[0]], (*words, arguments[0]), arguments[1:]
    assert not command.make_context("erstwhile", arguments).args
    return words


@pytest.mark.slow
@pytest.mark.parametrize("words", list(walk(ROOT)), ids=" ".join)
def test_every_command_shows_an_example_of_itself_that_parses(words):
    examples = [line for line in help_of(*words).splitlines() if line.startswith("  Example: ")]

    assert examples
    for example in examples:
        typed = shlex.split(example)
        after = typed[len(typed) - typed[::-1].index("erstwhile") :]
        end = next((place for place, word in enumerate(after) if word in ("<", ">", "|")), None)
        assert parse(after[:end])[: len(words)] == words


@pytest.mark.slow
@pytest.mark.parametrize("words", list(walk(ROOT)), ids=" ".join)
def test_no_summary_is_cut_off(words):
    listing = help_of(*words).partition("Show this message and exit.")[2]

    assert not [line for line in listing.splitlines() if line.endswith("...")]


def test_every_flag_and_argument_says_what_it_is():
    commands = (functools.reduce(lambda group, word: group.commands[word], words, ROOT) for words in walk(ROOT))

    assert [(command.name, one.name) for command in commands for one in command.params if not one.help] == []


def test_a_newcomer_sees_the_first_steps_first_and_every_command_once():
    listing = help_of().partition("Start here:\n")[2].partition("  Example")[0]
    listed = [line.split()[0] for line in listing.splitlines() if line[:2] == "  " and line[2] != " "]

    assert listed[:4] == ["setup", "demo", "doctor", "search"]
    assert sorted(listed) == sorted(name for name, command in ROOT.commands.items() if not command.hidden)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs a current bash")
def test_bash_completes_commands_and_flags_once_completion_is_installed(tmp_path, home):
    script = """
        erstwhile --install-completion >&2 && source ~/.bashrc || exit
        read -r _ _ _ _ completer _ < <(complete -p erstwhile)
        tab() { COMP_WORDS=(erstwhile "$@"); COMP_CWORD=$#; $completer erstwhile; echo "${COMPREPLY[*]}"; }
        tab doc; tab doctor --s; tab review acc; tab search --valid; tab spaces ""
    """
    env = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(["bash", "--norc", "-c", script], env=os.environ | env, capture_output=True, text=True)

    assert done.stdout.splitlines() == ["doctor", "--strict", "accept", "--valid-at", "list create delete"], done.stderr
    assert not home.exists()
