"""Commands on whole spaces: `spaces`, which lists, creates and deletes them, and the owner's read-only `sql`."""

import csv
import re
import sys
from contextlib import closing, suppress
from typing import Annotated, Any

import typer

from erstwhile.cli.options import Json, SpaceName, Yes
from erstwhile.cli.output import answer, confirm, line
from erstwhile.cli.render import megabytes
from erstwhile.model.errors import ErstwhileError, Refused
from erstwhile.model.replies import REFERENCE, Reply, counted, shorten, without_empty
from erstwhile.model.text.diff import visible
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.sections import space_name

_CELL_CHARS = 80
# Some spreadsheets trim a cell before they look for a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")

commands = typer.Typer()
group = typer.Typer(help="List, create and delete spaces: memories that are wholly apart.", no_args_is_help=True)
commands.add_typer(group, name="spaces", epilog="Example: erstwhile spaces list")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Up to 48 letters, digits, - and _.")]


@group.command("list", epilog="Example: erstwhile spaces list")
def list_(json: Json = False) -> None:
    """Show each space, with its size and its last backup."""
    from erstwhile.store.storage import storage_of
    from erstwhile.writing.spaces import describe

    settings = load_settings()
    answer({"spaces": [describe(settings, name) for name in storage_of(settings).names()]}, json, _listed)


@group.command(epilog="Example: erstwhile spaces create work")
def create(space: Name, json: Json = False) -> None:
    """Make an empty space."""
    from erstwhile.writing import spaces

    name = _checked(space)
    spaces.create(load_settings(), name)
    answer({"created": name}, json, lambda _: line(("Created ", "green"), f"{name}. Use it with --space {name}."))


@group.command(epilog="Example: erstwhile spaces delete scratch")
def delete(
    space: Name,
    backup: Annotated[bool, typer.Option(help="Take a last backup.")] = True,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Delete a space, and every user's and token's right to it. Its backups stay."""
    from erstwhile.app.accounts import users
    from erstwhile.store import backups
    from erstwhile.store.storage import storage_of
    from erstwhile.writing import spaces

    settings = load_settings()
    name = _checked(space)
    spaces.require(settings, name)
    confirm(f"Delete the space {name}, {'after' if backup else 'without'} a last backup?", yes=yes)
    pages = _generated_pages(settings, name)
    last = spaces.delete(settings, name, backup=backup)
    users.withdraw(settings, name)
    kept = [*backups.list_backups(settings, name), *backups.known_copies(settings, name)]
    copies = [*map(str, kept), *storage_of(settings).leftovers(name), *pages]
    answer(without_empty(deleted=name, backup=str(last) if last else None, copies=copies), json, _deleted)


def _generated_pages(settings: Settings, name: str) -> list[str]:
    """Return the folder of the space's generated pages. Only the space knows it, and a damaged one can't tell."""
    from erstwhile.files.vault.ownership import ROOT_STATE
    from erstwhile.store.storage import storage_of
    from erstwhile.store.vault import VaultFiles

    with suppress(ErstwhileError), closing(storage_of(settings).open(name)) as database, database.reading() as held:
        folder = settings.home / (VaultFiles(held).state(ROOT_STATE) or "vault") / settings.vault.folder
        if VaultFiles(held).has_any(generated=True) and folder.is_dir():
            return [str(folder)]
    return []


def _checked(name: str) -> str:
    try:
        return space_name(name)
    except ValueError as error:
        raise Refused(f"That name can't be used: {error}.") from None


def _listed(reply: Reply) -> None:
    if not reply["spaces"]:
        line("There are no spaces yet. The first write makes one.")
    width = max((len(space["name"]) for space in reply["spaces"]), default=0)
    for space in reply["spaces"]:
        state = (space["problem"], "red") if "problem" in space else counted(space["changes"], "change")
        backup = f"backed up {space['backed_up_at'][:10]}" if "backed_up_at" in space else "no backup"
        details = f", {megabytes(space['bytes'])}, {backup}"
        if "default" in space:
            details += " (the default)"
        line((f"{space['name']:<{width}}  ", "bold"), state, (details, "dim"))


def _deleted(reply: Reply) -> None:
    remaining = " These copies of it remain:" if "copies" in reply else ""
    line(("Deleted ", "green"), f"{reply['deleted']}.", remaining)
    for path in reply.get("copies", []):
        line(path, indent=2)


@commands.command(epilog='Example: erstwhile sql "SELECT actor, count(*) FROM changes GROUP BY actor"')
def sql(
    query: Annotated[str | None, typer.Argument(help="One SELECT; omit to list the views.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most rows.")] = 1_000,
    timeout: Annotated[int, typer.Option(min=1, help="The most seconds.")] = 10,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")] = False,
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """Ask a question in SQL. It can only read."""
    from erstwhile.store.storage import storage_of
    from erstwhile.system import audit
    from erstwhile.writing import spaces

    if as_csv and json:
        raise Refused("Choose one of --csv and --json.")
    settings = load_settings(space=space)
    name = next(iter(settings.grants))
    spaces.open_space(settings, name).database.close()
    console = storage_of(settings).console(name)
    if query is None:
        answer({"views": console.views()}, json, _views)
        return
    result = console.query(query, limit=limit, seconds=timeout)
    reply: Reply = {"columns": result.columns, "rows": result.rows}
    if result.truncated:
        reply["warning"] = f"Cut after {counted(limit, 'row')}. Raise --limit for more."
    reply["notice"] = REFERENCE
    audit.note(reply)
    answer(reply, json, _csv if as_csv else _table)


def _views(reply: Reply) -> None:
    for name, columns in reply["views"].items():
        line((name, "bold"))
        line(", ".join(columns), indent=2)


def _table(reply: Reply) -> None:
    from rich.cells import cell_len

    rows = [[_short(value) for value in row] for row in (reply["columns"], *reply["rows"])]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width for width in widths]
    for row in (rows[0], rule, *rows[1:]):
        cells = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print("  ".join(cells).rstrip())
    line((counted(len(reply["rows"]), "row"), "dim"), stderr=True)


def _short(value: Any) -> str:
    if value is None:
        return ""
    text = visible(str(value)[: _CELL_CHARS * 4])
    return shorten(" ".join(text.split()), _CELL_CHARS)


def _csv(reply: Reply) -> None:
    # All text is quoted, for spreadsheets that also split at semicolons or tabs.
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_defused(value) for value in row] for row in (reply["columns"], *reply["rows"]))


def _defused(value: Any) -> Any:
    """Return a cell that no spreadsheet takes for a formula."""
    if not isinstance(value, str):
        return value
    text = visible(value) if sys.stdout.isatty() else value
    return f"'{text}" if _FORMULA.match(text) else text
