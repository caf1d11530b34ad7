"""The command line, through which the owner acts."""

import gc
import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typer import Typer

# Importing and searching make objects by the thousand. At Python's 700, looking for cycles takes a tenth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe gets UTF-8 under any locale; a terminal gets what it can show.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")

    if sys.argv[1:2] == ["hook"]:  # before typer loads, which is slow, and exits with 2 on a usage error
        from erstwhile import hooks

        hooks.main(sys.argv[2:])

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from erstwhile.model.errors import ErstwhileError

    try:
        _commands(sys.argv[1:])(prog_name="erstwhile")
    except ErstwhileError as error:
        from erstwhile.cli.output import fail

        fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _commands(arguments: list[str]) -> "Typer":
    """A client waits for its server to start, so that doesn't load the other commands."""
    if arguments[:1] == ["serve"] and not {"-h", "--help"} & set(arguments):
        from erstwhile.cli.running import commands

        return commands
    from erstwhile.cli.app import app

    return app
