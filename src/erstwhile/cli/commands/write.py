"""Commands that write: `remember`, `ingest`, `revise`, `undo` and `vocabulary`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from erstwhile.cli import render
from erstwhile.cli.options import (
    Actor,
    Json,
    NeverAsks,
    SpaceName,
    Trust,
    flags_of,
    owners_session,
    reached_memory,
    split,
)
from erstwhile.cli.output import answer, line
from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, compact, counted, without_empty
from erstwhile.model.requests import types, writes
from erstwhile.model.requests.validation import Arguments, validate_request
from erstwhile.system.settings import read_toml

if TYPE_CHECKING:
    from erstwhile.writing.draft import Draft

_ACTIONS = f"One of {', '.join(get_args(writes.Action))}"

KnownAt = Annotated[str, typer.Option(help="As the memory held it at this date, or after this change.")]

commands = typer.Typer()
_group = typer.Typer(no_args_is_help=True, epilog="Example: erstwhile vocabulary list")
commands.add_typer(_group, name="vocabulary", help="Show, add and remove declarations of types and relations.")


def _or_input(text: str) -> str:
    """Return the text, or what is on standard input if it is "-"."""
    if text != "-":
        return text
    from erstwhile.files.readers.decoding import clean, encoding_of

    data = sys.stdin.buffer.read(limits.CALL_CHARS * 4 + 4)
    encoding = encoding_of(data)
    if encoding is None:
        raise Refused("Standard input is not text. Convert it, or use `erstwhile import`.")
    if encoding.reported_as:
        line((f"Standard input was read as {encoding.reported_as}.", "yellow"), stderr=True)
    return clean(encoding.decode(data))


@commands.command(epilog='Example: erstwhile remember "We deploy on Tuesdays." --type decision --tags ops')
@flags_of(writes.NewMemory, writes.Decision)
def remember(
    text: Annotated[str, typer.Argument(help="What to remember; - reads standard input.")],
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Store one memory."""
    item = {"text": _or_input(text), **split(arguments, writes.NewMemory)}
    with reached_memory(space, actor) as memory:
        answer(memory.remember([item], **arguments), json, render.written)


@commands.command(epilog='Example: pbpaste | erstwhile ingest - --title "Meeting notes"')
@flags_of(writes.Ingest)
def ingest(
    text: Annotated[str, typer.Argument(help="The document; - reads standard input.")] = "",
    trust: Trust = False,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Keep a text or a conversation verbatim."""
    with reached_memory(space, actor, trusts=trust) as memory:
        answer(memory.ingest(text=_or_input(text), **arguments), json, render.written)


@commands.command(epilog='Example: erstwhile revise k7m2x9q4b1cd correct --text "We deploy on Mondays."')
@flags_of(writes.Revision, writes.Decision)
def revise(
    id: Annotated[str, typer.Argument(help="An id, a citation or a name.")],
    verb: Annotated[str | None, typer.Argument(metavar="ACTION", help=f"{_ACTIONS}. Or give --action.")] = None,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Change a record. Its history is kept.

    end: it was true, but no longer. retract: it was never true. correct: reword it. amend: change anything else.
    coexist: it holds beside --others, and neither outdates the other.
    """
    item = {"id": id, "action": verb, **split(arguments, writes.Revision)}
    if not item["action"]:
        raise Refused(f"Say what to do with it, after the id. {_ACTIONS}.")
    with reached_memory(space, actor) as memory:
        answer(memory.revise([item], **arguments), json, render.written)


@commands.command(epilog="Example: erstwhile undo c3x8w1n5t0ha")
@flags_of(writes.Decision)
def undo(
    id: Annotated[str, typer.Argument(help="A change or a batch, from `erstwhile log`.")],
    others: Annotated[
        list[str] | None, typer.Argument(help="Later changes that block it, to take back in the same change.")
    ] = None,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: NeverAsks = False,
    **arguments: Any,
) -> None:
    """Take back a change or a whole import. That is a change too, so it needs no confirmation."""
    with reached_memory(space, actor) as memory:
        revision: dict[str, Any] = {"id": id, "action": "undo"}
        if others:
            revision["others"] = others
        answer(memory.revise([revision], **arguments), json, render.written)


class _Asked(Arguments):
    name: types.Name
    known_at: types.KnownAt


@_group.command("list", epilog="Example: erstwhile vocabulary list")
def list_(known_at: KnownAt = "", space: SpaceName = None, json: Json = False) -> None:
    """List the vocabularies, their types, and the relations that hold one value at a time."""
    answer(_describe("", known_at, space), json, _summary)


@_group.command(epilog="Example: erstwhile vocabulary show lesson")
def show(
    name: Annotated[str, typer.Argument(help="A vocabulary, a type or a relation.")],
    known_at: KnownAt = "",
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """Show what is declared under a name."""
    if not name.strip():
        raise Refused("The name is empty. `erstwhile vocabulary list` shows the names.")
    answer(_describe(name, known_at, space), json, declared)


@_group.command(epilog="Example: erstwhile vocabulary add kitchen.toml")
def add(
    file: Annotated[Path, typer.Argument(help="A TOML file.", readable=False)],
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: NeverAsks = False,
) -> None:
    """Add a vocabulary, or replace the one of the same name. Stored records stay as they are."""
    from erstwhile.model.vocabulary import parse_vocabulary
    from erstwhile.writing.vocabulary import add_vocabulary

    given = read_toml(file)
    try:
        parsed = parse_vocabulary({"name": file.stem} | given)
    except Refused as error:
        raise Refused(f"{file} is not a usable vocabulary. {error}") from None
    change = _commit("add_vocabulary", partial(add_vocabulary, file=parsed), space, actor)
    reply = without_empty(
        change=change, vocabulary=parsed.name, types=list(parsed.types), relations=list(parsed.relations)
    )
    sizes = f"  {counted(len(parsed.types), 'type')}, {counted(len(parsed.relations), 'relation')}"
    answer(reply, json, partial(_written, "added", sizes))


@_group.command(epilog="Example: erstwhile vocabulary remove kitchen")
def remove(
    name: Annotated[str, typer.Argument(help="A vocabulary that you added.")],
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: NeverAsks = False,
) -> None:
    """Remove a vocabulary. Records of its types stay."""
    from erstwhile.writing.vocabulary import remove_vocabulary

    change = _commit("remove_vocabulary", partial(remove_vocabulary, name=name), space, actor)
    answer(without_empty(change=change, vocabulary=name), json, partial(_written, "removed", ""))


def _describe(name: str, known_at: str, space: str | None) -> Reply:
    from erstwhile.recall.declarations import declaration_of, summarise_vocabulary

    request = validate_request(_Asked, {"name": name, "known_at": known_at})
    with owners_session(space) as session, session.space().view(request.known_at) as view:
        if request.name:
            return declaration_of(view, request.name).as_reply()
        return summarise_vocabulary(view).as_reply()


def _commit(verb: str, plan: "Callable[[Draft], None]", space: str | None, actor: str | None) -> str | None:
    from erstwhile.writing.commit import commit

    with owners_session(space, actor) as session:
        done = commit(session.space(), session.change_context(verb), plan)
    return done.change.id if done.change else None


def _written(what: str, detail: str, reply: Reply) -> None:
    if "change" in reply:
        line((what, "green"), " ", (reply["vocabulary"], "cyan"), (detail, "dim"))
    render.written(reply)


def _summary(reply: Reply) -> None:
    for key, label in {"names": "vocabularies", "types": "types", "one_at_a_time": "one at a time"}.items():
        line((f"{label}: ", "bold"), ", ".join(reply.get(key, [])))
    for relation, description in reply.get("described", {}).items():
        line((f"{relation}: ", "cyan"), description)


def declared(reply: Reply) -> None:
    """Print the vocabulary, type or relation that a reply describes."""
    for what in ("vocabulary", "type", "relation"):
        if what in reply:
            _declaration(f"{what} {reply[what]['name']}", reply[what], 0)


def _declaration(heading: str, stated: Reply, indent: int) -> None:
    line((heading, "bold"), "  ", stated.get("description", ""), indent=indent)
    tables = {"types": "type", "relations": "relation", "fields": "field"}
    for key, value in stated.items():
        if key not in ("name", "description", "endpoints", *tables):
            line((f"{key}: ", "dim"), _words(value), indent=indent + 3)
    for pair in stated.get("endpoints", []):
        line(("from ", "dim"), _words(pair["subject"]), (" to ", "dim"), _words(pair["object"]), indent=indent + 3)
    for key, what in tables.items():
        for name, inner in stated.get(key, {}).items():
            _declaration(f"{what} {name}", inner, indent + 3)


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_words(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    return value if isinstance(value, str) else compact(value).removesuffix(".0")
