"""The commands. `help_pages.py` says how `--help` groups them."""

from typing import Annotated

import typer

from erstwhile import __version__
from erstwhile.cli.commands import (
    backing_up,
    briefing,
    bundling,
    doctoring,
    dreaming,
    erasing,
    evaluating,
    exploring,
    exporting,
    importing,
    indexing,
    judges,
    reading,
    reflecting,
    rescope,
    reviewing,
    running,
    setting_up,
    spaces,
    sql,
    syncing,
    tokens,
    users,
    vocabulary,
    writing,
)
from erstwhile.cli.every_command import Commands
from erstwhile.cli.flags import SpaceName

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
    running,
    setting_up,
    doctoring,
    reading,
    briefing,
    exploring,
    writing,
    rescope,
    reviewing,
    reflecting,
    judges,
    dreaming,
    importing,
    indexing,
    syncing,
    exporting,
    erasing,
    vocabulary,
    spaces,
    users,
    tokens,
    backing_up,
    sql,
    evaluating,
    bundling,
):
    app.add_typer(part.commands)


@app.command(epilog="Example: erstwhile hook session-start < event.json")
def hook(
    event: Annotated[str, typer.Argument(help="session-start, prompt, stop or pre-compact.")], space: SpaceName = None
) -> None:
    """Answer a Claude Code hook: recall for a session or a prompt, or keep its new turns."""
    from erstwhile import hooks

    hooks.main([event, *["--space", space or ""] * bool(space)])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"erstwhile {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Memory for AI agents that knows what was true, when, and who said so."""
