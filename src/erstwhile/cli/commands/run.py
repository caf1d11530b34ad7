"""Commands that start something."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from erstwhile.cli.options import Actor, Grants, ModeName, SpaceName, Vault
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.remote import link_of, require_local

if TYPE_CHECKING:
    from erstwhile.recall.space import Space

Port = Annotated[int | None, typer.Option(min=0, max=65_535, metavar="N", help="Default: 7341, or any free port.")]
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
        from erstwhile.server.dashboard.app import serve

        serve(load_settings(actor="ana"), port=port, open_browser=open_browser, announce=announce_dashboard)

    if port is not None and not ui:
        raise typer.BadParameter("It is the dashboard's port. Add --ui.", param_hint="--port")
    run_demo(show if ui else None)


@commands.command(epilog="Example: erstwhile ui")
def ui(port: Port = None, open_browser: Open = True, space: SpaceName = None, actor: Actor = None) -> None:
    """Open the dashboard: search, the graph, time travel and review."""
    from erstwhile.cli.group import require_named
    from erstwhile.server.dashboard.app import serve

    settings = load_settings(space=space, actor=actor)
    require_named(settings)
    serve(settings, port=port, open_browser=open_browser, announce=announce_dashboard)


def announce_dashboard(address: str) -> None:
    print(f"The dashboard is at {address}\nWhoever has that address acts as you. Ctrl-C stops it.", flush=True)


@commands.command(epilog="Example: claude mcp add --scope user erstwhile -- erstwhile serve")
def serve(
    space: Grants = None,
    mode: ModeName = None,
    actor: Annotated[str | None, typer.Option(help="Who is acting; default: the client's name.")] = None,
    project: Annotated[
        str | None, typer.Option(help="A project's name or folder. Default: the working directory's.")
    ] = None,
    tools: Annotated[
        str | None, typer.Option(help="server-memory offers the reference server's nine tools instead of the twelve.")
    ] = None,
    vault: Vault = None,
    log_level: Annotated[str | None, typer.Option(help="debug, info, warning or error.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve HTTP at /mcp, with the dashboard.")] = False,
    host: Annotated[str | None, typer.Option(help="With --http: where to listen. Default: 127.0.0.1.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, metavar="N", help="With --http. Default: 7342.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(metavar="URL", help="With --http: the public address, behind a proxy.")
    ] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="With --http: ask for no token. Loopback only.")] = False,
) -> None:
    """Run the MCP server, on standard input and output or over HTTP."""
    from erstwhile.clients.hooks.pickup import picking_up
    from erstwhile.server.mcp import sdk

    if not http:
        _refuse_given("It belongs to the HTTP server. Add --http.", host=host, port=port, url=url, no_auth=no_auth)
        sdk.import_for_stdio()
    elif not no_auth:
        reason = "Over HTTP each token has its own, from `erstwhile tokens create`. Leave it out."
        _refuse_given(reason, space=space, mode=mode, actor=actor, project=project)
    given: dict[str, Any] = {"space": space or None, "mode": mode, "actor": actor, "log_level": log_level}
    settings = load_settings(vault=vault, tools=tools, http={"host": host, "port": port, "url": url}, **given)
    if http:
        require_local(settings, "`serve --http`")
    elif link := link_of(settings):
        from erstwhile.server.mcp.stdio import relay

        _refuse_given(f"That is settled on {link.url}, where the memory is. Leave it out.", actor=actor, vault=vault)
        with picking_up(settings):
            relay(settings, link, project)
        return
    with _watched(settings), picking_up(settings):
        if http:
            from erstwhile.server.http import app

            app.serve(settings, auth=not no_auth, project=project, announce=partial(print, flush=True))
        else:
            from erstwhile.server.mcp import stdio

            stdio.serve(settings, project)


@contextmanager
def _watched(settings: Settings) -> Iterator[None]:
    """Watch the vault while the block runs, so that a server follows it before any client's first call."""
    if settings.has_default_vault and not settings.vault_folder.exists():
        yield
        return
    from erstwhile.files.vault.watcher import Watcher

    opened: list[Space] = []

    def space() -> "Space":
        from erstwhile.writing.spaces import open_space

        if not opened:
            opened.append(open_space(settings, next(iter(settings.grants))))
            databases.callback(opened[0].database.close)
        return opened[0]

    with ExitStack() as databases, closing(Watcher(settings, space)):
        yield


def _refuse_given(reason: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None and value is not False and value != []:
            raise typer.BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")
