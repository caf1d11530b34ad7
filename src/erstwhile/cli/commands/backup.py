"""The command that takes, lists and restores backups."""

import os
from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, SpaceName, Yes
from erstwhile.cli.output import answer, confirm, line
from erstwhile.cli.render import megabytes
from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.replies import Reply, counted, without_empty
from erstwhile.model.time.dates import microseconds
from erstwhile.model.time.showing import to_the_second
from erstwhile.system.settings import Settings, load_settings

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile backup /mnt/stick/memory/")
def backup(
    target: Annotated[
        str | None, typer.Argument(help="A file or a folder. Default: the backup folder, which is rotated.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="Show the backups, newest first.")] = False,
    restore: Annotated[str | None, typer.Option(metavar="FILE", help="Restore a space or the accounts.")] = None,
    space: SpaceName = None,
    json: Json = False,
    yes: Yes = False,
) -> None:
    """Take a verified copy of a space and of the accounts, or restore one. Servers can keep running."""
    choices = [target is not None, list_, restore is not None]
    if choices.count(True) > 1:
        raise Refused("Choose one of a FILE or FOLDER, --list and --restore.")
    settings = load_settings(space=space)
    name = next(iter(settings.grants))
    if list_:
        answer(_list(settings, name), json, _listed)
    elif restore is not None:
        path = _find(settings, restore)
        if _holds_accounts(path):
            answer(_restore_accounts(settings, path, yes=yes), json, _restored_accounts)
        else:
            answer(_restore(settings, name, path, is_named=bool(space), yes=yes), json, _restored)
    else:
        answer(_take(settings, name, target, yes=yes), json, _taken)


def _path(given: str) -> Path:
    return Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 - Path's raises for an unknown user


def _take(settings: Settings, name: str, target: str | None, *, yes: bool) -> Reply:
    from erstwhile.app.accounts import backups as account_backups
    from erstwhile.store import backups
    from erstwhile.writing import spaces

    spaces.require(settings, name)
    if not target:
        path = backups.back_up(settings, name)
    else:
        path = _path(target)
        if os.path.isdir(path) or target.endswith(("/", os.sep)):  # noqa: PTH112 - Path's raises without access
            path /= f"{backups.stamped(name)}.db"
        elif os.path.lexists(path):
            confirm(f"Replace {path}?", yes=yes)
        backups.back_up_to(settings, name, path)
    reply = {"space": name, "backup": str(path), "bytes": path.stat().st_size} | spaces.contents(path)
    # A file that the owner names is the one space, which may be meant for someone else.
    if target and path == _path(target):
        return reply
    try:
        accounts = account_backups.back_up(settings, path.parent)
    except Unavailable as error:
        raise Unavailable(f"The space is backed up in {path}, but the accounts are not. {error}") from error
    if accounts:
        reply["accounts"] = str(accounts)
    return reply


def _list(settings: Settings, name: str) -> Reply:
    from erstwhile.app.accounts import backups as account_backups
    from erstwhile.store import backups
    from erstwhile.writing import spaces

    found = []
    for path in backups.list_backups(settings, name):
        label = backups.label_of(path)
        if label:
            at = to_the_second(microseconds(label.at))
            found.append(without_empty(path=str(path), at=at, before=label.before, bytes=path.stat().st_size))
    elsewhere = [str(path) for path in backups.known_copies(settings, name)]
    if not found and not elsewhere and name not in load_settings().grants:
        spaces.require(settings, name)
    accounts = [str(path) for path in account_backups.list_backups(settings)]
    return {"space": name, "backups": found} | without_empty(elsewhere=elsewhere, accounts=accounts)


def _find(settings: Settings, given: str) -> Path:
    path = next(filter(os.path.isfile, (_path(given), settings.backup_folder / given)), None)
    if path is None:
        raise NotFound(f"There is no file {given}. `erstwhile backup --list` shows the backups.")
    return path


def _holds_accounts(path: Path) -> bool:
    from erstwhile.app.accounts.backups import readable

    return path.suffix == ".json" or bool(readable([path]))


def _restore_accounts(settings: Settings, path: Path, *, yes: bool) -> Reply:
    from erstwhile.app.accounts import restore as accounts_restore

    copy = accounts_restore.up_to_date(settings, path)
    users = ", ".join(user.name for user in copy.users.values()) or "none"
    tokens = ", ".join(token.actor for token in copy.tokens.values()) or "none"
    confirm(f"Restore the users ({users}) and tokens ({tokens}) of {path.name}, unless revoked since?", yes=yes)
    done = accounts_restore.restore(settings, path)
    reply = {"restored": str(path), "users": done.users, "tokens": done.tokens}
    return reply | without_empty(left_out=done.left_out, set_aside=done.set_aside)


def _restore(settings: Settings, name: str, path: Path, *, is_named: bool, yes: bool) -> Reply:
    from erstwhile.app.erase.copies import erase_again
    from erstwhile.store import backups
    from erstwhile.writing import spaces

    if not is_named:
        label = backups.label_of(path)
        if label:
            name = label.space
    held = _held(spaces.contents(path))
    confirm(f"Replace the space {name} with {path.name} ({held})? Its present state is backed up first.", yes=yes)
    return {"space": name, "restored": str(path)} | spaces.restore(settings, name, path, erase_again)


def _held(reply: Reply) -> str:
    last = f", the last on {reply['changed_at'][:10]}" if "changed_at" in reply else ""
    return counted(reply["changes"], "change") + last


def _taken(reply: Reply) -> None:
    line(("Backed up and verified ", "green"), f"{reply['space']} ({_held(reply)}; {megabytes(reply['bytes'])}):")
    line(reply["backup"], indent=2)
    if "accounts" in reply:
        line("The users and tokens are in a file of their own:")
        line(reply["accounts"], indent=2)


def _listed(reply: Reply) -> None:
    if not reply["backups"]:
        line(f"The backup folder has no backup of {reply['space']}. `erstwhile backup` takes one.")
    for found in reply["backups"]:
        line(found["path"], (f"  {megabytes(found['bytes'])}", "dim"))
    for path in reply.get("elsewhere", []):
        line(path, ("  a backup or an export, which is not rotated", "dim"))
    for path in reply.get("accounts", []):
        line(path, ("  users and tokens", "dim"))


def _restored_accounts(reply: Reply) -> None:
    line(("Restored ", "green"), f"{counted(reply['users'], 'user')} and {counted(reply['tokens'], 'token')}.")
    line(("Sessions and connected apps are in no backup: those that were lost sign in again.", "dim"))
    if "left_out" in reply:
        line((f"Left out, since the name or email is another's by now: {', '.join(reply['left_out'])}", "yellow"))
    if "set_aside" in reply:
        line((f"What it replaced could not be read, and is kept as {reply['set_aside']}", "yellow"))


def _restored(reply: Reply) -> None:
    line(("Restored ", "green"), f"{reply['space']} ({_held(reply)}).")
    if "erased_again" in reply:
        line(f"Left out {counted(reply['erased_again'], 'thing')} that the backup holds and that you erased since.")
    if "previous" in reply:
        line((f"Undo with: erstwhile backup --restore {reply['previous']}", "dim"))
    if "set_aside" in reply:
        line((f"What it replaced could not be read, and is kept as {reply['set_aside']}", "yellow"))
