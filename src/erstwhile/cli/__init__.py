"""The command line, through which the owner acts."""

import io
import os
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe gets UTF-8 under any locale; a terminal gets what it can show.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")

    if sys.argv[1:2] == ["hook"]:  # before typer loads, which is slow, and exits with 2 on a usage error
        from erstwhile import hooks

        hooks.main(sys.argv[2:])

    from erstwhile.cli.app import app
    from erstwhile.model.errors import ErstwhileError

    try:
        app(prog_name="erstwhile")
    except ErstwhileError as error:
        from erstwhile.cli.output import fail

        fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
