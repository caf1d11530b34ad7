"""`erstwhile review`: what agents proposed, and what they wrote without anybody looking."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import diffs
from erstwhile.cli.options import Actor, Json, Reason, SpaceName, Yes, owners_session
from erstwhile.cli.output import agrees, answer, confirm, console, line, quoted
from erstwhile.model.errors import Refused
from erstwhile.model.proposal_diff import moment
from erstwhile.model.replies import Reply, counted, without_empty
from erstwhile.model.text.diff import exposed

if TYPE_CHECKING:
    from erstwhile.app.review import Action, Queue, Reviewing

By = Annotated[str, typer.Option(help="Only those of this judge.", metavar="ACTOR", show_default=False)]
Ids = Annotated[list[str] | None, typer.Argument(help="From `erstwhile review list`.")]
All = Annotated[bool, typer.Option("--all", help="All of them, in place of ids.")]
Untrusted = Annotated[bool, typer.Option("--untrusted", help="With --all: also those that rest on outside text.")]

_HELP: "dict[Action, str]" = {
    "accept": "Commit proposals. Given a record, approve it.",
    "reject": "Turn proposals down. Agents are told your reason if they ask for the same again.",
    "undo": "Take back an acceptance, a rejection or an approval. A proposal then waits again.",
    "approve": "Vouch for unreviewed or untrusted records, which makes them yours.",
}
_EMPTY: "dict[Queue, str]" = {
    "waiting": "No proposals are waiting.",
    "decided": "No proposals have been decided.",
    "unreviewed": "No records are unreviewed.",
}
_OUTCOMES = {"accepted": "green", "approved": "green", "rejected": "red", "unchanged": "dim"}
_TAKEN_BACK = {"waiting": "It waits for your decision again.", "unapproved": "You no longer vouch for it."}
_KEYS: "dict[str, Action]" = {"a": "accept", "r": "reject"}

commands = typer.Typer()
_group = typer.Typer(invoke_without_command=True)
commands.add_typer(_group, name="review")


@contextmanager
def owners_review(space: str | None, actor: str | None = None) -> "Iterator[Reviewing]":
    from erstwhile.app.review import Reviewing

    with owners_session(space, actor) as session:
        yield Reviewing(session)


@_group.callback(epilog="Example: erstwhile review")
def review(
    context: typer.Context, by: By = "", space: SpaceName = None, actor: Actor = None, json: Json = False
) -> None:
    """Decide on agents' proposals. Alone, it walks through them, one key each."""
    if context.invoked_subcommand:
        if by or space or actor or json:
            raise Refused(f"Put the options after `{context.invoked_subcommand}`. Nothing was changed.")
        return
    with owners_review(space, actor) as reviewing:
        if json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            answer(reviewing.listing(by=by), json, partial(_listing, "waiting"))
        else:
            _walk(reviewing, reviewing.everything("accept", by=by, untrusted=True)["ids"])


@_group.command("list", epilog="Example: erstwhile review list --unreviewed --by cursor")
def list_(
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Agents' records that you haven't approved.")
    ] = False,
    decided: Annotated[bool, typer.Option("--decided", help="Proposals that were decided, or lapsed.")] = False,
    by: By = "",
    limit: Annotated[int, typer.Option(help="The most to list.")] = 200,
    offset: Annotated[int, typer.Option(help="How many to skip.")] = 0,
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """List the proposals that wait."""
    if unreviewed and decided:
        raise Refused("--unreviewed lists records, and --decided lists proposals. Give one of them.")
    queue: Queue = "unreviewed" if unreviewed else "decided" if decided else "waiting"
    with owners_review(space) as reviewing:
        answer(reviewing.listing(queue, by=by, limit=limit, offset=offset), json, partial(_listing, queue))


@_group.command(epilog="Example: erstwhile review diff p4d7w2k9x1ma")
def diff(
    id: Annotated[str, typer.Argument(help="A proposal or a record.")], space: SpaceName = None, json: Json = False
) -> None:
    """Show exactly what accepting would do, with its author and evidence."""
    with owners_review(space) as reviewing:
        answer(reviewing.diff(id), json, diffs.show)


def _add_decision(action: "Action") -> None:
    @_group.command(action, help=_HELP[action], epilog=f"Example: erstwhile review {action} --all --by cursor")
    def decide(
        ids: Ids = None,
        everything: All = False,
        by: By = "",
        untrusted: Untrusted = False,
        reason: Reason = "",
        space: SpaceName = None,
        actor: Actor = None,
        json: Json = False,
        yes: Yes = False,
    ) -> None:
        if bool(ids) == everything or (by and ids):
            raise Refused("Give either ids, or --all, which --by narrows. `erstwhile review list` shows the ids.")
        with owners_review(space, actor) as reviewing:
            chosen = {"ids": ids} if ids else reviewing.everything(action, by=by, untrusted=untrusted)
            if everything and chosen["ids"] and not yes:
                _confirm(action, chosen)
            reply = reviewing.decide(action, chosen["ids"] or [], reason=reason)
            unseen = [one for one in reply["decisions"] if "unseen" in one]
            for one in unseen:
                one["proposal"] = reviewing.diff(one["id"])
            answer(reply | without_empty(left_out=chosen.get("left_out")), json, _decisions)
            failures = sum("error" in one for one in reply["decisions"])
            if not json:
                failures -= sum(_offer_again(reviewing, one["proposal"], reason) for one in unseen)
        if failures:
            raise typer.Exit(1)


for _action in _HELP:
    _add_decision(_action)


def _offer_again(reviewing: "Reviewing", shown: Reply, reason: str) -> bool:
    """Show a proposal's new diff, and on a terminal offer to accept that. Returns whether it was accepted."""
    line()
    diffs.show(shown)
    line()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        line(f"To accept this diff: erstwhile review accept {shown['id']}")
        return False
    return agrees("Accept this diff?") and _succeeds(reviewing, "accept", shown["id"], shown["seen"], reason)


def _confirm(action: "Action", chosen: Reply) -> None:
    noun = {"approve": "record", "undo": "decision"}.get(action, "proposal")
    asked = f"{action} {counted(len(chosen['ids']), noun)}"
    if not sys.stdin.isatty():
        raise Refused(f"This would {asked}, and there is no terminal to confirm it on. Add --yes.")
    confirm(f"{asked.capitalize()}?", yes=False)


def _listing(queue: "Queue", reply: Reply) -> None:
    hits = reply.get("proposals") or reply.get("records", [])
    for hit in hits:
        certainty = f" · certainty {hit['certainty']:g}" if "certainty" in hit else ""
        line((hit["id"], "cyan"), "  ", *diffs.badges(hit), (f" · {moment(hit['at'])}{certainty}", "dim"))
        quoted("by", hit["by"])
        quoted("asks to" if hit["kind"] == "proposal" else hit["kind"], hit["text"])
        if "comment" in hit:
            quoted("because", hit["comment"])
    if not reply["total"]:
        line(_EMPTY[queue])
    elif "next_offset" in reply:
        line((f"{reply['total']:,} in all. More with --offset {reply['next_offset']}.", "dim"))
    else:
        line((f"{reply['total']:,} in all. See one with: erstwhile review diff ID", "dim"))


def _decisions(reply: Reply) -> None:
    for one in reply["decisions"]:
        if "error" in one:
            line(("failed ", "bold red"), (exposed(one["id"]), "cyan"), "  ", exposed(one["error"]), stderr=True)
            continue
        outcome = one["outcome"]
        if outcome in _TAKEN_BACK:
            line(("undone", "yellow"), " ", (one["id"], "cyan"), f"  {_TAKEN_BACK[outcome]}")
        else:
            line((outcome, _OUTCOMES[outcome]), " ", (one["id"], "cyan"))
        quoted("", one["text"])
        if made := [memory["citation"] for memory in one.get("memories", [])] or [*filter(None, [one.get("source")])]:
            line(("now ", "dim"), (", ".join(made), "cyan"), indent=10)
        if "diff" in one:
            line(("Its diff had changed. This is what it did:", "yellow"))
            diffs.show_entries(one["diff"])
    if not reply["decisions"]:
        line("There was nothing to decide.")
    if "left_out" in reply:
        line((f"Left out {len(reply['left_out']):,} untrusted. Name each, or add --untrusted.", "yellow"))
    if "batch" in reply:
        line((f"Undo the approvals with: erstwhile undo {reply['batch']}", "dim"))
    if "error" in reply and len(reply["decisions"]) > 1:
        line(("Error: ", "bold red"), reply["error"], stderr=True)


def _walk(reviewing: "Reviewing", ids: list[str]) -> None:
    place, shown = 0, -1
    seen = ""
    decided: list[int] = []
    while place < len(ids) or decided:
        if shown != place < len(ids):
            console().rule(f"{place + 1} of {len(ids)}", align="left", style="dim")
            current = reviewing.diff(ids[place])
            diffs.show(current)
            seen = current["seen"]
        shown = place
        key = _choose(["accept", "reject", "skip"] * (place < len(ids)) + ["undo"] * bool(decided) + ["quit"])
        if key == "q":
            break
        if key == "u":
            last = decided.pop()
            place = last if _succeeds(reviewing, "undo", ids[last]) else place
        elif key == "s" or _succeeds(reviewing, _KEYS[key], ids[place], seen):
            decided += [place] * (key != "s")
            place = next((later for later in range(place + 1, len(ids)) if later not in decided), len(ids))
        else:
            shown = -1  # it may have changed since it was shown
    _what_is_left(reviewing)


def _choose(words: list[str]) -> str:
    """Waits for one of their first letters."""
    line()
    line(*(part for word in words for part in ((f"[{word[0]}]", "bold cyan"), f"{word[1:]}  ")))
    try:
        while (key := typer.getchar()) not in [word[0] for word in words]:
            if not key:  # the terminal has gone
                return "q"
    except (KeyboardInterrupt, EOFError):
        return "q"
    return key


def _succeeds(reviewing: "Reviewing", action: "Action", id: str, seen: str = "", reason: str = "") -> bool:
    reply = reviewing.decide(action, [id], reason=reason, seen=seen)
    answer(reply, False, _decisions)
    return "error" not in reply


def _what_is_left(reviewing: "Reviewing") -> None:
    waiting = reviewing.listing(limit=1)["total"]
    line(f"{counted(waiting, 'proposal')} still waiting." if waiting else _EMPTY["waiting"])
    if unreviewed := reviewing.listing("unreviewed", limit=1)["total"]:
        line((f"{counted(unreviewed, 'unreviewed record')}: erstwhile review list --unreviewed", "dim"))
