"""Commands that start something."""

from typing import Annotated

import typer

from erstwhile.cli.flags import Actor, SpaceName
from erstwhile.cli.syncing import Vault, watched
from erstwhile.settings import load_settings

Port = Annotated[int | None, typer.Option(min=0, max=65_535, help="Default: 7341, or any free port.")]
Open = Annotated[bool, typer.Option("--open/--no-open", help="Open it in your browser.")]

commands = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@commands.command(epilog="Example: erstwhile demo --ui")
def demo(
    ui: Annotated[bool, typer.Option("--ui", help="Then show the dashboard, on more example data.")] = False,
    port: Port = None,
    open_browser: Open = True,
) -> None:
    """Watch a real MCP client use the memory, in a throwaway home."""
    from erstwhile.cli.demo import run_demo

    def show() -> None:
        from erstwhile.web.serving import serve

        serve(load_settings(actor="ana"), port=port, open_browser=open_browser, announce=announce_dashboard)

    if port is not None and not ui:
        raise typer.BadParameter("It is the dashboard's port. Add --ui.", param_hint="--port")
    run_demo(show if ui else None)


@commands.command(epilog="Example: erstwhile ui")
def ui(port: Port = None, open_browser: Open = True, space: SpaceName = None, actor: Actor = None) -> None:
    """Open the dashboard: search, the graph, time travel and review."""
    from erstwhile.cli.every_command import require_named
    from erstwhile.web.serving import serve

    settings = load_settings(space=space, actor=actor)
    require_named(settings)
    serve(settings, port=port, open_browser=open_browser, announce=announce_dashboard)


def announce_dashboard(address: str) -> None:
    print(f"The dashboard is at {address}\nWhoever has that address acts as you. Ctrl-C stops it.", flush=True)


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
