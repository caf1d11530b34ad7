"""`erstwhile review`: what agents proposed, and what they wrote without anybody looking."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import diffs
from erstwhile.cli.options import Actor, Json, Reason, SpaceName, Yes, owners_session
from erstwhile.cli.output import Styled, agrees, answer, confirm, console, line, quoted
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, counted
from erstwhile.model.text.diff import exposed
from erstwhile.model.time.showing import minute_words

if TYPE_CHECKING:
    from erstwhile.app.review import Action, OwnerReview, Queue
    from erstwhile.app.review_replies import Decisions, Diff, Origins

By = Annotated[str, typer.Option(help="Only those of this judge.", metavar="ACTOR", show_default=False)]
InSession = Annotated[
    str, typer.Option("--session", help="Only those made in this session.", metavar="ID", show_default=False)
]
Ids = Annotated[list[str] | None, typer.Argument(help="From `erstwhile review list`.")]
All = Annotated[bool, typer.Option("--all", help="All of them, in place of ids.")]
Untrusted = Annotated[bool, typer.Option("--untrusted", help="With --all: also those that rest on outside text.")]

_HELP: "dict[Action, str]" = {
    "accept": "Commit proposals, or single memories of one. Given a record, approve it.",
    "reject": "Turn proposals down. Agents are told your reason if they ask for the same again.",
    "undo": "Take back a decision, or a batch of them. A proposal then waits again.",
    "approve": "Vouch for unreviewed or untrusted records, which makes them yours.",
    "retract": "Take unreviewed records out, as never true.",
}
_EMPTY: "dict[Queue, str]" = {
    "waiting": "No proposals are waiting.",
    "decided": "No proposals have been decided.",
    "unreviewed": "No records are unreviewed.",
}
_OUTCOMES = {"accepted": "green", "approved": "green", "rejected": "red", "retracted": "red", "unchanged": "dim"}
_TAKEN_BACK = {
    "waiting": "It waits for your decision again.",
    "unapproved": "You no longer vouch for it.",
    "restored": "It is in the memory again.",
    "undone": "All of them are open again.",
}
_SESSIONS_NAMED = 5
_KEYS: "dict[str, Action]" = {"a": "accept", "r": "reject"}

commands = typer.Typer()
_group = typer.Typer(invoke_without_command=True)
commands.add_typer(_group, name="review")


@contextmanager
def owners_review(space: str | None, actor: str | None = None) -> "Iterator[OwnerReview]":
    """Open the owner's review of a space."""
    from erstwhile.app.review import OwnerReview

    with owners_session(space, actor) as session:
        yield OwnerReview(session)


@_group.callback(epilog="Example: erstwhile review")
def review(
    context: typer.Context,
    by: By = "",
    session: InSession = "",
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Decide on agents' proposals. Alone, it walks through them, one key each."""
    if context.invoked_subcommand:
        if by or session or space or actor or json:
            raise Refused(f"Put the options after `{context.invoked_subcommand}`. Nothing was changed.")
        return
    with owners_review(space, actor) as owner_review:
        if json or not _is_terminal():
            answer(owner_review.listing(by=by, session=session).as_reply(), json, partial(_show_listing, "waiting"))
        else:
            _walk(owner_review, owner_review.everything("accept", by=by, session=session, untrusted=True).ids)


@_group.command("list", epilog="Example: erstwhile review list --unreviewed --by cursor")
def list_(
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Agents' records that you haven't approved.")
    ] = False,
    decided: Annotated[bool, typer.Option("--decided", help="Proposals that were decided, or lapsed.")] = False,
    by: By = "",
    session: InSession = "",
    limit: Annotated[int, typer.Option(help="The most to list.")] = 200,
    offset: Annotated[int, typer.Option(help="How many to skip.")] = 0,
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """List the proposals that wait."""
    if unreviewed and decided:
        raise Refused("--unreviewed lists records, and --decided lists proposals. Give one of them.")
    queue: Queue = "waiting"
    if unreviewed:
        queue = "unreviewed"
    elif decided:
        queue = "decided"
    with owners_review(space) as owner_review:
        listing = owner_review.listing(queue, by=by, session=session, limit=limit, offset=offset)
        answer(listing.as_reply(), json, partial(_show_listing, queue))
        if listing.total and not (json or session):
            _show_sessions(owner_review.origins(queue))


@_group.command(epilog="Example: erstwhile review diff p4d7w2k9x1ma")
def diff(
    id: Annotated[str, typer.Argument(help="A proposal, a part of one, or a record.")],
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """Show exactly what accepting would do, with its author and evidence."""
    with owners_review(space) as owner_review:
        answer(owner_review.diff(id).as_reply(), json, diffs.show)


def _add_decision(action: "Action") -> None:
    """Register the command for one action. All take the same options."""

    @_group.command(action, help=_HELP[action], epilog=f"Example: erstwhile review {action} --all --by cursor")
    def decide(
        ids: Ids = None,
        everything: All = False,
        by: By = "",
        session: InSession = "",
        untrusted: Untrusted = False,
        reason: Reason = "",
        space: SpaceName = None,
        actor: Actor = None,
        json: Json = False,
        yes: Yes = False,
    ) -> None:
        if bool(ids) == everything or (ids and (by or session)):
            raise Refused(
                "Give either ids, or --all, which --by and --session narrow. `erstwhile review list` shows the ids."
            )
        with owners_review(space, actor) as owner_review:
            left_out = []
            if not ids:
                whole_queue = owner_review.everything(action, by=by, session=session, untrusted=untrusted)
                ids = whole_queue.ids
                left_out = whole_queue.left_out
                if ids and not yes:
                    _confirm(action, len(ids))
            result = _with_new_diffs(owner_review, owner_review.decide(action, ids, reason=reason))
            answer(replace(result, left_out=left_out).as_reply(), json, _show_decisions)
            has_failed = False
            for decision in result.decisions:
                if decision.proposal and not json and _offer_again(owner_review, decision.proposal, reason):
                    continue
                if decision.error:
                    has_failed = True
        if has_failed:
            raise typer.Exit(1)


for _action in _HELP:
    _add_decision(_action)


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _with_new_diffs(owner_review: "OwnerReview", result: "Decisions") -> "Decisions":
    """Add the new diff to each decision that failed because that was not shown yet."""
    decisions = [
        replace(decision, proposal=owner_review.diff(decision.id)) if decision.unseen else decision
        for decision in result.decisions
    ]
    return replace(result, decisions=decisions)


def _offer_again(owner_review: "OwnerReview", new_diff: "Diff", reason: str) -> bool:
    """Show a proposal's new diff, and on a terminal offer to accept that. Return whether it was accepted."""
    id = new_diff.subject.hit.id
    line()
    diffs.show(new_diff.as_reply())
    line()
    if not _is_terminal():
        line(f"To accept this diff: erstwhile review accept {id}")
        return False
    return agrees("Accept this diff?") and _try_decision(owner_review, "accept", id, new_diff.seen, reason)


def _confirm(action: "Action", count: int) -> None:
    noun = {"approve": "record", "retract": "record", "undo": "decision"}.get(action, "proposal")
    asked = f"{action} {counted(count, noun)}"
    if not sys.stdin.isatty():
        raise Refused(f"This would {asked}, and there is no terminal to confirm it on. Add --yes.")
    confirm(f"{asked.capitalize()}?", yes=False)


def _show_listing(queue: "Queue", reply: Reply) -> None:
    hits = reply.get("proposals") or reply.get("records", [])
    for hit in hits:
        certainty = f" · certainty {hit['certainty']:g}" if "certainty" in hit else ""
        line((hit["id"], "cyan"), "  ", *diffs.badges(hit), (f" · {minute_words(hit['at'])}{certainty}", "dim"))
        quoted("by", hit["by"])
        if "parts" not in hit:
            quoted("asks to" if hit["kind"] == "proposal" else hit["kind"], hit["text"])
        diffs.show_parts(hit)
        for words in hit.get("code", []):
            quoted("code", words)
        if "comment" in hit:
            quoted("because", hit["comment"])
    if not reply["total"]:
        line(_EMPTY[queue])
    elif "next_offset" in reply:
        line((f"{reply['total']:,} in all. More with --offset {reply['next_offset']}.", "dim"))
    else:
        line((f"{reply['total']:,} in all. See one with: erstwhile review diff ID", "dim"))


def _show_sessions(origins: "Origins") -> None:
    for session in origins.sessions[:_SESSIONS_NAMED]:
        line((f"{session.count:,} from one session: --session ", "dim"), (session.id, "cyan"))
        quoted("", session.name)


def _show_decisions(reply: Reply) -> None:
    for decision in reply["decisions"]:
        _show_decision(decision)
    if not reply["decisions"]:
        line("There was nothing to decide.")
    if "left_out" in reply:
        line((f"Left out {len(reply['left_out']):,} untrusted. Name each, or add --untrusted.", "yellow"))
    if "batch" in reply:
        line((f"Take all of these back with: erstwhile review undo {reply['batch']}", "dim"))
    if "error" in reply and len(reply["decisions"]) > 1:
        line(("Error: ", "bold red"), reply["error"], stderr=True)


def _show_decision(decision: Reply) -> None:
    if "error" in decision:
        id = exposed(decision["id"])
        line(("failed ", "bold red"), (id, "cyan"), "  ", exposed(decision["error"]), stderr=True)
        return
    outcome = decision["outcome"]
    if outcome in _TAKEN_BACK:
        line(("undone", "yellow"), " ", (decision["id"], "cyan"), f"  {_TAKEN_BACK[outcome]}")
    else:
        line((outcome, _OUTCOMES[outcome]), " ", (decision["id"], "cyan"))
    quoted("", decision.get("text", ""))
    citations = ", ".join(memory["citation"] for memory in decision.get("memories", []))
    made = citations or decision.get("source")
    if made:
        line(("now ", "dim"), (made, "cyan"), indent=10)
    if "diff" in decision:
        line(("Its diff had changed. This is what it did:", "yellow"))
        diffs.show_entries(decision["diff"])


def _walk(owner_review: "OwnerReview", ids: list[str]) -> None:
    """Show the proposals one by one, and take a key for each. Undo stays on offer after the last."""
    place = 0
    shown: Diff | None = None
    decided: list[str] = []
    while place < len(ids) or decided:
        if place == len(ids):
            shown = None
        elif shown is None or shown.subject.hit.id != ids[place]:
            console().rule(f"{place + 1} of {len(ids)}", align="left", style="dim")
            shown = owner_review.diff(ids[place])
            diffs.show(shown.as_reply())
        key = _choose(_choices(shown, can_undo=bool(decided)))
        if key == "q":
            break
        if key == "u" or shown is None:
            last = decided.pop()
            if _try_decision(owner_review, "undo", last):
                place = ids.index(last)
        elif key == "e":
            ids[place : place + 1] = [part.id for part in shown.parts]
        elif key == "s" or _try_decision(owner_review, _KEYS[key], ids[place], shown.seen):
            if key != "s":
                decided.append(ids[place])
            place = next((later for later in range(place + 1, len(ids)) if ids[later] not in decided), len(ids))
        else:
            shown = None  # it may have changed since it was shown
    _show_what_is_left(owner_review)


def _choices(shown: "Diff | None", *, can_undo: bool) -> list[str]:
    choices = []
    if shown:
        choices += ["accept", "reject", "skip"]
        if shown.parts:
            choices.append("each by itself")
    if can_undo:
        choices.append("undo")
    return [*choices, "quit"]


def _choose(words: list[str]) -> str:
    """Offer some words, and wait for the first letter of one."""
    prompt: list[Styled] = []
    for word in words:
        prompt += [(f"[{word[0]}]", "bold cyan"), f"{word[1:]}  "]
    line()
    line(*prompt)
    keys = [word[0] for word in words]
    while True:
        try:
            key = typer.getchar()
        except (KeyboardInterrupt, EOFError):
            return "q"
        if not key:  # the terminal has gone
            return "q"
        if key in keys:
            return key


def _try_decision(owner_review: "OwnerReview", action: "Action", id: str, seen: str = "", reason: str = "") -> bool:
    """Decide on one proposal, print the outcome, and return whether it succeeded."""
    result = owner_review.decide(action, [id], reason=reason, seen=seen)
    answer(result.as_reply(), False, _show_decisions)
    return not result.error


def _show_what_is_left(owner_review: "OwnerReview") -> None:
    waiting = owner_review.listing(limit=1).total
    line(f"{counted(waiting, 'proposal')} still waiting." if waiting else _EMPTY["waiting"])
    unreviewed = owner_review.listing("unreviewed", limit=1).total
    if unreviewed:
        line((f"{counted(unreviewed, 'unreviewed record')}: erstwhile review list --unreviewed", "dim"))
