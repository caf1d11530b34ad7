"""`erstwhile judges`: who makes changes, and what others think of them."""

from typing import Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.commands.review import owners_review
from erstwhile.cli.options import Actor, Json, Reason, SpaceName
from erstwhile.cli.output import answer, line, quoted, said
from erstwhile.model.replies import Reply
from erstwhile.model.text.diff import exposed
from erstwhile.model.time.showing import minute_words

Names = Annotated[list[str], typer.Argument(help="As in `erstwhile judges list`.")]

_COUNTS = {"proposals": "proposals", "verdicts_received": "others said", "verdicts_given": "it said"}

commands = typer.Typer()
_group = typer.Typer(no_args_is_help=True, epilog="Example: erstwhile judges list")
commands.add_typer(_group, name="judges", help="List, approve, rename and fold together those who make changes.")


@_group.command("list", epilog="Example: erstwhile judges list")
def list_(space: SpaceName = None, json: Json = False) -> None:
    """List every actor seen, with its counts, declared models and others' verdicts."""
    with owners_review(space) as review:
        answer(review.judges().as_reply(), json, _show_roster)


@_group.command(epilog="Example: erstwhile judges approve claude-code")
def approve(
    names: Names, reason: Reason = "", space: SpaceName = None, actor: Actor = None, json: Json = False
) -> None:
    """Let judges write where approval is required."""
    with owners_review(space, actor) as review:
        answer(review.approve_judges(names, reason=reason).as_reply(), json, _show_approved)


@_group.command(epilog="Example: erstwhile judges revoke cursor")
def revoke(names: Names, reason: Reason = "", space: SpaceName = None, actor: Actor = None, json: Json = False) -> None:
    """Withdraw approval. What they wrote stays."""
    with owners_review(space, actor) as review:
        answer(review.revoke_judges(names, reason=reason).as_reply(), json, _show_revoked)


@_group.command(epilog="Example: erstwhile judges rename cursor-vscode Cursor")
def rename(
    old: Annotated[str, typer.Argument(help="Its name now.")],
    new: Annotated[str, typer.Argument(help="The name to show.")],
    reason: Reason = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Show a judge under another name, in the past too."""
    with owners_review(space, actor) as review:
        answer(review.rename_judge(old, new, reason=reason).as_reply(), json, _show_named)


@_group.command(epilog="Example: erstwhile judges fold claude-ai claude-desktop claude-code")
def fold(
    names: Names,
    into: Annotated[str, typer.Argument(metavar="INTO", help="The judge whose name and approval they take.")],
    reason: Reason = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Count several judges as one: the last one named."""
    with owners_review(space, actor) as review:
        answer(review.fold_judges(names, into, reason=reason).as_reply(), json, _show_named)


@_group.command(epilog="Example: erstwhile judges require --space playbook")
def require(
    off: Annotated[bool, typer.Option("--off", help="Let any agent write again.")] = False,
    reason: Reason = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Let only approved judges write in this space. You always can."""
    with owners_review(space, actor) as review:
        answer(review.require_approval(not off, reason=reason).as_reply(), json, _show_rule)


def _show_roster(reply: Reply) -> None:
    for judge in reply["judges"]:
        line((exposed(judge["name"]), "bold"))
        if judge["approved"]:
            said("approved", "yes", "green")
        else:
            said("approved", "no", "none")
        if "also" in judge:
            quoted("also named", ", ".join(judge["also"]))
        said("changes", f"{judge['changes']:,}")
        for name, label in _COUNTS.items():
            if name in judge:
                said(label, ", ".join(f"{count:,} {what}" for what, count in sorted(judge[name].items())))
        if "unverified_models" in judge:
            quoted("models", ", ".join(judge["unverified_models"]))
            more = f"and {judge['more_models']:,} more, " if "more_models" in judge else ""
            said("", f"{more}as it declared itself; unverified", "dim")
        said("last seen", minute_words(judge["last_at"]) if "last_at" in judge else "never")
    if not reply["judges"]:
        line("Nobody has written here yet.")
    if "approval_required" in reply:
        line(("Only you and approved judges may write.", "dim"))
    else:
        line(("Approval is not required.", "dim"))


def _names(names: list[str]) -> str:
    return ", ".join(map(exposed, names))


def _show_approved(reply: Reply) -> None:
    line(("approved ", "green"), _names(reply["approved"]))
    if "unseen" in reply:
        line((f"Not seen here yet, so check the spelling: {_names(reply['unseen'])}", "yellow"))
    render.written(reply)


def _show_revoked(reply: Reply) -> None:
    line(("revoked ", "green"), _names(reply["revoked"]))
    if not reply["approval_required"]:
        line(("Any agent can still write here, until you run `erstwhile judges require`.", "yellow"))
    render.written(reply)


def _show_named(reply: Reply) -> None:
    approval = "approved" if reply["approved"] else "not approved"
    line(_names(reply["was"]), (" now counts as ", "dim"), exposed(reply["judge"]), (f", which is {approval}", "dim"))
    render.written(reply)


def _show_rule(reply: Reply) -> None:
    if not reply["approval_required"]:
        line("Any agent may write.")
    elif reply["approved"]:
        line("Only approved judges may write: ", _names(reply["approved"]))
    else:
        line(("No agent can write until you run `erstwhile judges approve NAME`.", "yellow"))
    render.written(reply)
