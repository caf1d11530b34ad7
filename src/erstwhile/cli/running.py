"""Commands that start something."""

from typing import Annotated

import typer

from erstwhile.cli.syncing import Vault, watched
from erstwhile.settings import load_settings

commands = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@commands.command(epilog="Example: erstwhile demo")
def demo() -> None:
    """Watch a real MCP client use the memory, in a throwaway home."""
    from erstwhile.cli.demo import run_demo

    run_demo()


@commands.command(epilog="Example: claude mcp add --scope user erstwhile -- erstwhile serve")
def serve(
    space: Annotated[
        list[str] | None, typer.Option(help="NAME or NAME:MODE. Repeatable; the first is the default.")
    ] = None,
    mode: Annotated[str | None, typer.Option(help="direct (the default), inbox, journal or read-only.")] = None,
    actor: Annotated[str | None, typer.Option(help="Who is acting; default: the client's name.")] = None,
    project: Annotated[str | None, typer.Option(help="Default: the repository of the working directory.")] = None,
    vault: Vault = None,
    log_level: Annotated[str | None, typer.Option(help="debug, info, warning or error.")] = None,
) -> None:
    """Run the MCP server on standard input and output."""
    from erstwhile.mcp.stdio import serve

    settings = load_settings(space=space or None, mode=mode, actor=actor, vault=vault, log_level=log_level)
    with watched(settings):
        serve(settings, project)
