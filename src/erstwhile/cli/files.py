"""Commands that take files in, and keep the index."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.flags import Actor, Json, SpaceName, Yes
from erstwhile.cli.output import answer, line, progress
from erstwhile.cli.owner import owners_memory
from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import Reply, filled

if TYPE_CHECKING:
    from erstwhile.session import Session

commands = typer.Typer()


@commands.command("import", epilog="Example: erstwhile import ~/.claude/projects notes/")
def import_(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders.", readable=False)],
    project: Annotated[str, typer.Option(help="Default: the repository that each source belongs to.")] = "",
    embed: Annotated[bool, typer.Option(help="Make the vectors now, not later in a server.")] = True,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Import conversations and documents. Importing again adds only what is new."""
    from erstwhile.importing import Import

    with owners_memory(space, actor) as memory:
        session = memory._session
        with progress("Importing") as report:
            reply = Import(session.space(), session.intent("import"), project).run(paths, report)
        if not json:
            render.imported(reply)
        for failure in reply.get("failed", []):
            line((failure["error"], "red"), stderr=True)
        answer(reply | (_embed(session) if embed else {}), json, lambda _: None)
    sys.exit(any(failure["named"] for failure in reply.get("failed", [])))


@commands.command(epilog="Example: erstwhile reindex")
def reindex(
    full: Annotated[bool, typer.Option("--full", help="Rebuild the whole index from the ledger.")] = False,
    space: SpaceName = None,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Make the missing vectors, or all of them after a change of model. It resumes where it was stopped."""
    from erstwhile.recall import embedding, indexing

    with owners_memory(space) as memory:
        session = memory._session
        opened = session.space()
        if full:
            with opened.database.writing() as connection:
                indexing.rebuild(opened.latest(connection))
        if (embedder := session.meaning.model.get(wait=None)) is None:
            raise Unavailable(session.meaning.warning())
        embedding.adopt(opened, embedder)
        answer(_embed(session), json, render.table)


def _embed(session: "Session") -> Reply:
    from erstwhile.recall import embedding

    space, done = session.space(), 0
    with space.view() as view:
        total = view.index.backlog()
    if total and (embedder := session.meaning.model.get(wait=None)):
        with progress("Embedding") as report:

            def go_on(more: int) -> bool:
                nonlocal done
                done += more
                report(done, total)
                return True

            embedding.catch_up(space, embedder, go_on, every_core=True)
    with space.view() as view:
        left = view.index.backlog()
    return filled(embedded=done, pending_embeddings=left, warning=left > 0 and session.meaning.warning())
