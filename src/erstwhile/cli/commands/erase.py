"""`erase`: a preview, a question, and then no way back."""

import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.options import Actor, Json, SpaceName, Yes, owners_session
from erstwhile.cli.output import agrees, answer, line
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, counted

if TYPE_CHECKING:
    from erstwhile.app.erase.select import Request
    from erstwhile.app.session import Session

commands = typer.Typer()

_SHOWN = 20
_PLURALS = {"entity": "entities", "text with a secret": "texts with a secret"}
_Several = list[str] | None

_GOING = {
    "said_there": "These were meant for everywhere or for another project, and go since they were said only there:",
    "assertions": "These records stay, without what was said of them there:",
    "descriptions": "These descriptions, given there, go from entities that stay:",
    "copies": "These hold an erased claim's very sentence, and go unless you keep them (--keep-copies):",
}
_STAYING = {
    "resting": "These rest on it, and stay:",
    "revised": "These were worded there, and stay since they also hold elsewhere; erase them by id:",
    "unplaced": "These are global, and stay, since it is not recorded where they were said; erase them by id:",
    "cited_passages": "These cited passages stay, unless you erase them too (--with-passages):",
    "spared_copies": "These hold the same words, and stay; erase them by id, or with --matching:",
}
_CLEANED = {
    "spaces": "It goes from these spaces too, which were restored from this one:",
    "backups": "It goes from these backups and former files too:",
    "deleted_files": "These files can't be cleaned, and are deleted unless you keep them (--keep-files):",
}
_NOT_EDITED = {
    "your_files": "Your own files are not edited:",
    "repositories": "Nor is git history, in:",
    "other_spaces": "These spaces share this one's past, but were not restored from it. Erase there with --space:",
    "other_copies": "These exports and backups may hold it, and are not edited:",
    "beyond_reach": "Erase can't reach these, where it may remain:",
}


@commands.command(epilog='Example: erstwhile erase --matching "12 Alder Road" --dry-run')
def erase(
    ids: Annotated[_Several, typer.Argument(help="Records, passages or proposals: ids or names.")] = None,
    *,
    source: Annotated[
        _Several, typer.Option("--sources", "--source", help="A source's id, title or path. Repeatable.")
    ] = None,
    matching: Annotated[str | None, typer.Option(help="Whatever holds this text, in any case or revision.")] = None,
    kinds: Annotated[_Several, typer.Option("--kinds", "--kind", help="Only these kinds. Repeatable.")] = None,
    types: Annotated[_Several, typer.Option("--types", "--type", help="Only these types. Repeatable.")] = None,
    tags: Annotated[_Several, typer.Option("--tags", "--tag", help="It has all of these. Repeatable.")] = None,
    projects: Annotated[_Several, typer.Option("--projects", "--project", help="Only these. Repeatable.")] = None,
    worlds: Annotated[_Several, typer.Option("--worlds", "--world", help="Default: all. Repeatable.")] = None,
    after: Annotated[str, typer.Option(metavar="DATE", help="Said from this date on.")] = "",
    before: Annotated[str, typer.Option(metavar="DATE", help="Said before this date.")] = "",
    secrets: Annotated[bool, typer.Option("--secrets", help="Only the secrets and <private> text.")] = False,
    lift: Annotated[
        str, typer.Option(metavar="PATH", help="Erase nothing: let this file, or this erasure's text, in again.")
    ] = "",
    keep_copies: Annotated[
        bool, typer.Option("--keep-copies", help="Keep the messages that hold an erased claim's sentence.")
    ] = False,
    keep_files: Annotated[
        bool, typer.Option("--keep-files", help="Keep archived originals and damaged files, which can't be cleaned.")
    ] = False,
    with_passages: Annotated[bool, typer.Option("--with-passages", help="Erase the cited passages too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List all that would go, and change nothing.")] = False,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Erase text for good: from the history, the index, the files and the backups. It can't be undone."""
    from erstwhile.app.erase import tombstones
    from erstwhile.app.erase.erase import Erasure
    from erstwhile.app.erase.select import Request

    request = Request(
        ids=ids or (),
        sources=source or (),
        matching=matching,
        kinds=kinds or (),
        types=types or (),
        tags=tags or (),
        projects=projects or (),
        worlds=worlds or (),
        after=after,
        before=before,
        secrets=secrets,
        with_passages=with_passages,
        keep_copies=keep_copies,
        keep_files=keep_files,
    )
    if lift and request != Request():
        raise Refused("--lift erases nothing. Give it alone, with a file's path or an erasure's id.")
    with owners_session(space, actor) as session:
        if lift:
            answer(tombstones.lift(session, lift, dry_run=dry_run), json, _show_lifted)
            return
        erasure = Erasure(session, request)
        if yes and not dry_run:
            answer(erasure.run().as_reply(), json, _show)
        elif not (dry_run or json) and sys.stdin.isatty():
            _ask(session, request)
        else:
            reply = {"erased": False} | erasure.preview().as_reply()
            answer(reply, json, partial(_show, most=None if dry_run else _SHOWN))
            if not dry_run:
                line("Nothing was erased. Add --yes to erase it, or run this in a terminal.", stderr=True)
                sys.exit(1)


def _ask(session: "Session", request: "Request") -> None:
    from erstwhile.app.erase.erase import Erasure

    erasure = Erasure(session, request)
    preview = erasure.preview()
    _show(preview.as_reply())
    if preview.cited_passages and agrees("Erase the cited passages too?"):
        _ask(session, replace(request, with_passages=True))
        return
    if preview.deleted_files and not agrees("Delete those files too? There may be no other copy of them."):
        erasure = Erasure(session, replace(request, keep_files=True), shown=erasure.shown)
    question = "Erase this? It can't be undone." if preview.counts else "Clean the files all the same?"
    if not agrees(question):
        raise Refused("Nothing was erased.")
    _show_outcome(erasure.run().as_reply())


def _show(reply: Reply, most: int | None = _SHOWN) -> None:
    """Show a preview or an outcome. Erased text isn't printed again: a terminal's output may be kept, or imported."""
    if reply.get("erased"):
        _show_outcome(reply)
    elif reply["counts"]:
        line(("This would erase ", "bold"), (_total(reply), "bold red"), (":", "bold"))
        _rows([row for name in ("records", "passages", "proposals", "secrets") for row in reply.get(name, [])], most)
        _show_rows(reply, _GOING, most)
        _show_places(reply, _CLEANED, "bold", most)
    else:
        line("An earlier erasure is not finished." if "unfinished" in reply else "Nothing in the memory matches.")
    # A copy that stays would repeat the erased sentence.
    shown = dict(_STAYING)
    if reply.get("erased"):
        del shown["spared_copies"]
    _show_rows(reply, shown, most)
    _show_remains(reply, most)


def _show_rows(reply: Reply, headings: dict[str, str], most: int | None) -> None:
    for name, heading in headings.items():
        if name in reply:
            line((heading, "bold"))
            _rows(reply[name], most)


def _show_places(reply: Reply, headings: dict[str, str], style: str, most: int | None) -> None:
    for name, heading in headings.items():
        if name in reply:
            line((heading, style))
            for place in reply[name][:most]:
                line(place, indent=2)
            _rest(reply[name], most)


def _show_lifted(reply: Reply) -> None:
    total = counted(reply["tombstones"], "tombstone")
    if reply["lifted"]:
        line(("Lifted ", "green"), f"{total}, as change {reply['change']}. The next sync or import reads the text in.")
    elif reply["tombstones"]:
        line(f"This would lift {total}.")
    else:
        line("No tombstone keeps any of that out.")


def _show_outcome(reply: Reply) -> None:
    if "change" in reply:
        line(("Erased ", "green"), f"{_total(reply)}, as change {reply['change']}.")
    else:
        line("Nothing in the memory matches.")
    line(f"Cleaned the space and {counted(len(reply.get('backups', [])), 'backup')}.")
    if "spaces" in reply:
        line(f"Erased it also in {', '.join(reply['spaces'])}, restored from this space.")
    if "deleted_files" in reply:
        line(f"Deleted {counted(len(reply['deleted_files']), 'file')} that could not be cleaned.")


def _show_remains(reply: Reply, most: int | None) -> None:
    if reply.get("erased") and "spared_copies" in reply:
        line((f"The same words are still in {counted(len(reply['spared_copies']), 'other text')}.", "yellow"))
    for named in reply.get("still_named", []):
        line((f'"{named["name"]}" is still in {counted(named["count"], "other text")}: see --matching.', "yellow"))
    if "still_in" in reply:
        line((f"The text is also in {', '.join(reply['still_in'])}, which erase leaves.", "yellow"))
    _show_places(reply, _NOT_EDITED, "yellow", most)


def _total(reply: Reply) -> str:
    return ", ".join(counted(count, noun, _PLURALS.get(noun, "")) for noun, count in reply["counts"].items())


def _rows(rows: list[Reply], most: int | None) -> None:
    for row in rows[:most]:
        size = f" ({counted(row['passages'], 'passage')})" if "passages" in row else ""
        line((row["id"], "cyan"), f"  {row['kind']:<8} ", row["text"], (size, "dim"), indent=2)
    _rest(rows, most)


def _rest(rows: list[Reply] | list[str], most: int | None) -> None:
    if most and len(rows) > most:
        line((f"and {len(rows) - most:,} more, which --dry-run lists", "dim"), indent=2)
