"""`erstwhile rescope`: gives a project to the records that 0.1.0 made global."""

from typing import Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.options import Actor, Json, SpaceName, Yes, owners_session
from erstwhile.cli.output import answer, confirm, line
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, counted, headline

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile rescope --to personal")
def rescope(
    ids: Annotated[list[str] | None, typer.Argument(help="Default: all that it lists.")] = None,
    to: Annotated[str, typer.Option(metavar="PROJECT", help="A project, a repository's folder, or `global`.")] = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """List the records that 0.1.0 made global and whose origin is unknown, or move them to a project."""
    from erstwhile.recall.projects import local_project
    from erstwhile.writing import rescope as scopes
    from erstwhile.writing.commit import commit

    if ids and not to:
        raise Refused("Say where they belong: add `--to PROJECT`, or `--to global` to keep them everywhere.")
    with owners_session(space, actor) as session:
        with session.space().view() as view:
            records = [view.named(id) for id in ids] if ids else scopes.undecided(view)
        if not (to and records):
            rows = [
                {"id": record.id, "kind": record.kind, "text": headline(record.title or record.text)}
                for record in records
            ]
            answer({"records": rows}, json, _show_list)
            return
        project = local_project(session.settings, to)
        confirm(f"Move {counted(len(records), 'record')} to {project}?", yes=yes or bool(ids))
        projects = {record.id: project for record in records}
        context = session.change_context(scopes.VERB)
        done = commit(session.space(), context, lambda draft: scopes.move(draft, projects))
        reply = {"moved": len(records), "project": project, "change": done.change.id if done.change else None}
        answer(reply, json, _show_moved)


def _show_list(reply: Reply) -> None:
    if not reply["records"]:
        line("Nothing is global by accident.")
        return
    for row in reply["records"]:
        line((row["id"], "cyan"), f"  {row['kind']:<6} ", row["text"])
    line(
        "These reach every project. Move all with `erstwhile rescope --to personal`, or some with `ID... --to PROJECT`."
    )


def _show_moved(reply: Reply) -> None:
    line(("Moved ", "green"), f"{counted(reply['moved'], 'record')} to {reply['project']}.")
    render.written(reply)
