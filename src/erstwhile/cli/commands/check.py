"""The command that checks hand-kept files against the code."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json
from erstwhile.cli.output import answer, fail, line
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.replies import Reply, counted

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile check AGENTS.md docs")
def check(
    files: Annotated[
        list[str] | None,
        typer.Argument(help="Files or folders; default: the repository's instructions for agents, READMEs and docs."),
    ] = None,
    json: Json = False,
) -> None:
    """List the lines of hand-kept files that name code which has changed since. It needs no memory.

    Exits with 1 if a line is stale, and with 2 if a file or the repository can't be read.
    """
    from erstwhile.app.check import check_documents

    try:
        report = check_documents([Path(file) for file in files or ()])
    except ErstwhileError as error:
        fail(str(error), status=2)
    except OSError as error:
        fail(f"Can't use {error.filename or 'a file'}: {error.strerror}. Check its permissions.", status=2)
    answer(report.as_reply(), json, _show)
    raise typer.Exit(1 if report.stale else 0)


def _show(reply: Reply) -> None:
    for stale in reply["stale"]:
        line((f"{stale['file']}:{stale['line']}: ", "bold"), stale["what"])
        if "text" in stale:
            line((stale["text"], "dim"), indent=4)
    files = counted(len(reply["files"]), "file")
    count = len({(stale["file"], stale["line"]) for stale in reply["stale"]})
    if count:
        line(f"\n{counted(count, 'stale line')} in the {files} checked.")
    elif reply["complete"]:
        line(f"Found no stale line in {files}.")
    else:
        line(f"Can't tell whether the {files} still {'holds' if len(reply['files']) == 1 else 'hold'}.")
