"""`erstwhile import`."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.commands.exporting import show_restored
from erstwhile.cli.commands.indexing import embed_backlog
from erstwhile.cli.flags import Actor, Json, NeverAsks, SpaceName, Trust
from erstwhile.cli.output import answer, line, progress
from erstwhile.cli.owner import owners_session
from erstwhile.link import link_of, require_local
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, counted
from erstwhile.settings import load_settings

if TYPE_CHECKING:
    from erstwhile.importing.run import Import
    from erstwhile.session import Session

commands = typer.Typer()

_FOLDERS_SHOWN = 10


@commands.command("import", epilog="Example: erstwhile import ~/.claude/projects notes/")
def import_(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or archives.", readable=False)],
    project: Annotated[str, typer.Option(help="Default: the project that each source belongs to.")] = "",
    trust: Trust = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would be kept, and write nothing.")] = False,
    embed: Annotated[bool, typer.Option(help="Make the vectors now, not later in a server.")] = True,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: NeverAsks = False,
) -> None:
    """Import conversations and documents, or restore an export. Importing again adds only what is new."""
    from erstwhile.exporting.jsonl import is_export

    settings = load_settings(space=space)
    if len(paths) == 1 and is_export(paths[0]):
        require_local(settings, "restoring an export")
        if project or trust or dry_run:
            raise Refused("An export is restored whole and as it was. Drop --project, --trust and --dry-run.")
        _restore(paths[0], space, embed=embed, as_json=json)
        return
    link = link_of(settings)
    with ExitStack() as opened, progress("Importing") as advance:
        if link:
            from erstwhile.relay.calling import Server
            from erstwhile.relay.importing import RelayedImport

            server = opened.enter_context(closing(Server.of(link)))
            job: Import | RelayedImport = RelayedImport(settings, link, server, project, trusts=trust, dry_run=dry_run)
        else:
            job = _import(opened.enter_context(owners_session(space, actor, trusts=trust)), project, dry_run)
        reply = job.run(paths, lambda done, total, so_far: advance(done, total, counted(so_far.sources, "source")))
    if not json:
        _show_gone_folders(reply)
        render.imported(reply, "" if space else job.default)
    for failure in reply.get("failed", []):
        line((failure["error"], "red"), stderr=True)
    finished = {} if dry_run or link else _finish(reply.get("spaces", [job.default]), embed=embed)
    answer(reply | finished, json, lambda _: None)
    sys.exit(any(failure["named"] for failure in reply.get("failed", [])))


def _show_gone_folders(reply: Reply) -> None:
    """Name the projects that an import made of folders which no longer exist, and say how to merge them."""
    folders = reply.get("gone_folders", [])
    if not folders:
        return
    line(("These folders are gone and their repository is unknown, so each is a project of its own:", "yellow"))
    for folder in folders[:_FOLDERS_SHOWN]:
        line(f"  {folder}")
    if len(folders) > _FOLDERS_SHOWN:
        line(f"  and {len(folders) - _FOLDERS_SHOWN:,} more, which `erstwhile status` lists")
    line("To merge one into its repository: erstwhile revise FOLDER rename_project --project PROJECT")


def _import(session: "Session", project: str, dry_run: bool) -> "Import":
    from erstwhile.importing.run import Import

    return Import(session.settings, session.intent("import"), project, session.meaning.cutter, dry_run=dry_run)


def _finish(spaces: list[str], *, embed: bool) -> Reply:
    """Opening a space as its owner also sees to its upkeep and its daily backup."""
    total: Reply = {}
    for name in spaces:
        with owners_session(name) as session:
            session.space()
            for key, value in (embed_backlog(session) if embed else {}).items():
                total[key] = value if isinstance(value, str) else total.get(key, 0) + value
    return total


def _restore(path: Path, space: str | None, *, embed: bool, as_json: bool) -> None:
    from erstwhile import rescope
    from erstwhile.exporting.restoring import restore
    from erstwhile.spaces import bringing_back

    with owners_session(space) as session:
        with bringing_back(session.settings, session.granted()), progress("Restoring"):
            reply = restore(session.space(), path)
        rescope.upgrade(session.settings, session.space())
        if not as_json:
            show_restored(reply)
        answer(reply | (embed_backlog(session) if embed else {}), as_json, lambda _: None)
