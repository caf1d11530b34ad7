"""The whole command line, put together from `commands/`. `group.py` says how `--help` groups it."""

from typing import Annotated

import typer

from erstwhile import __version__
from erstwhile.cli.commands import (
    accounts,
    backup,
    bundle,
    check,
    doctor,
    erase,
    eval,
    files,
    judges,
    mute,
    read,
    reflect,
    rescope,
    review,
    run,
    setup,
    spaces,
    write,
)
from erstwhile.cli.group import Commands
from erstwhile.cli.options import SpaceName

app = typer.Typer(
    cls=Commands,
    help="Memory for AI agents that knows what was true, when, and who said so.",
    epilog="Example: erstwhile setup\nEvery command has a --help of its own, with an example.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for part in (
    run,
    setup,
    doctor,
    check,
    read,
    rescope,
    mute,
    review,
    reflect,
    judges,
    files,
    erase,
    write,
    spaces,
    accounts,
    backup,
    eval,
    bundle,
):
    app.add_typer(part.commands)


@app.command(epilog="Example: erstwhile hook session-start < event.json")
def hook(
    event: Annotated[
        str,
        typer.Argument(help="session-start, prompt, file, failure, subagent-start, stop, pre-compact or session-end."),
    ],
    space: SpaceName = None,
) -> None:
    """Answer a client's hook: add what the agent needs, or keep its new turns."""
    from erstwhile.clients import hooks

    arguments = [event]
    if space:
        arguments += ["--space", space]
    hooks.main(arguments)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"erstwhile {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Memory for AI agents that knows what was true, when, and who said so."""
