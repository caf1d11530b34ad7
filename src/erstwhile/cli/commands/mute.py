"""`erstwhile mute` and `unmute`: what a project's agents are not told unasked."""

from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.options import Actor, Json, SpaceName, owners_session
from erstwhile.cli.output import answer, line
from erstwhile.model.replies import Reply, without_empty

if TYPE_CHECKING:
    from erstwhile.app.session import Session
    from erstwhile.recall.reach import Reach

Project = Annotated[str, typer.Option(metavar="PROJECT", help="A project or its folder. Default: this one.")]
Entry = Annotated[int, typer.Option(min=0, help="Of a session's to-do list, only this open entry, counted from 1.")]

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile mute k7m2x9q4b1cd")
def mute(
    id: Annotated[str, typer.Argument(help="An item of `erstwhile brief`. Omit it to list what is muted.")] = "",
    entry: Entry = 0,
    project: Project = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Keep an item out of a project's briefs and hooks. Search still finds it."""
    from erstwhile.app import mutes
    from erstwhile.recall.state.mutes import Target

    with owners_session(space, actor) as session:
        reach = _reach(session, project)
        if not id:
            with session.space().view() as view:
                answer(mutes.muted_in(view, reach).as_reply(), json, _show_list)
            return
        change = mutes.mute(session, reach, Target(id, entry))
    answer(without_empty(muted=id, project=reach.project, change=change), json, _show_done)


@commands.command(epilog="Example: erstwhile unmute k7m2x9q4b1cd")
def unmute(
    id: Annotated[str, typer.Argument(help="An item that `erstwhile mute` lists.")],
    entry: Entry = 0,
    project: Project = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Let briefs and hooks tell a muted item again."""
    from erstwhile.app import mutes
    from erstwhile.recall.state.mutes import Target

    with owners_session(space, actor) as session:
        reach = _reach(session, project)
        change = mutes.unmute(session, reach, Target(id, entry))
    answer(without_empty(unmuted=id, project=reach.project, change=change), json, _show_done)


def _reach(session: "Session", project: str) -> "Reach":
    """Return the reach of the project that the flag names, or else of this folder's."""
    from erstwhile.model.errors import Refused
    from erstwhile.recall.filters import misnamed, project_meant
    from erstwhile.recall.projects import local_project
    from erstwhile.recall.reach import Reach

    with session.space().view() as view:
        here = Reach.of(view, session.project, session.enclosing)
        named = project_meant(view, local_project(session.settings, project)) if project else here.project
        if named == here.project:
            return here
        doubt = misnamed(view, project=[named], world=[])
        if doubt:
            raise Refused(doubt)
        return Reach(named)


def _show_list(reply: Reply) -> None:
    if not reply["muted"]:
        line(f"Nothing is muted in {reply['project']}.")
    for item in reply["muted"]:
        entry = f" --entry {item['entry']}" if "entry" in item else ""
        line((item["id"] + entry, "cyan"), "  ", item["text"])


def _show_done(reply: Reply) -> None:
    done = "muted" if "muted" in reply else "unmuted"
    line((done, "green"), " ", (reply[done], "cyan"), f" in {reply['project']}")
    render.written(reply)
