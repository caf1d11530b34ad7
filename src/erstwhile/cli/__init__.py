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
    """Run the command that the arguments name, and report any failure as one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe gets UTF-8 under any locale; a terminal gets what it can show.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")

    if sys.argv[1:2] == ["hook"]:  # before typer loads, which is slow, and exits with 2 on a usage error
        from erstwhile.clients import hooks

        hooks.main(sys.argv[2:])

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        _commands(sys.argv[1:])(prog_name="erstwhile")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:  # noqa: BLE001 - each failure is one message
        from erstwhile.cli.output import fail

        fail(_cause(error))


def _cause(error: Exception) -> str:
    import logging

    from erstwhile.model.errors import ErstwhileError
    from erstwhile.system.logs import without_message

    if isinstance(error, ErstwhileError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"Can't use {error.filename or 'a file'}: {error.strerror}. Check the disk's room and the permissions."
    # Where the command has started no log, this goes to the terminal.
    logging.getLogger(__name__).error("the command failed: %s", without_message(error))
    return (
        f"Erstwhile failed with {type(error).__name__}. `erstwhile doctor` looks for damage, and logs/server.log in "
        "the home has the details."
    )


def _commands(arguments: list[str]) -> "Typer":
    """Return the commands to parse with. A client waits for its server to start, so `serve` loads no others."""
    if arguments[:1] == ["serve"] and not {"-h", "--help"} & set(arguments):
        from erstwhile.cli.commands.run import commands

        return commands
    from erstwhile.cli.app import app

    return app
