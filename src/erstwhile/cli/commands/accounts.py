"""`erstwhile users` and `erstwhile tokens`: who may sign in to a server, and what agents reach it with."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args

import typer

from erstwhile.cli.options import Json, Yes
from erstwhile.cli.output import answer, confirm, line
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Mode
from erstwhile.model.replies import Reply, counted, without_empty
from erstwhile.model.time.dates import DAY, HOUR, parse_moment
from erstwhile.model.time.showing import to_the_second
from erstwhile.system.clock import now
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.sections import mode_name, space_name

if TYPE_CHECKING:
    from erstwhile.app.accounts.users import Accounts, Issued, Role, User

MODES: tuple[Mode, ...] = get_args(Mode)
_ROLES_HELP = f"A space, and their role in it: owner (the default), {', '.join(MODES)}. Repeatable."
_UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}

Name = Annotated[str, typer.Argument(metavar="NAME", help="Up to 48 letters, digits, ., - and _.")]
Roles = Annotated[list[str] | None, typer.Option("--space", metavar="NAME[:ROLE]", help=_ROLES_HELP)]
Leaked = Annotated[bool, typer.Option("--leaked", help="Also refuse, at once, every token that an older key signed.")]

commands = typer.Typer()
_users = typer.Typer(help="Add, change and remove the people who may sign in to the server.", no_args_is_help=True)
commands.add_typer(_users, name="users", epilog="Example: erstwhile users add ana")
_tokens = typer.Typer(help="Create, list and revoke the tokens of agents, devices and apps.", no_args_is_help=True)
commands.add_typer(_tokens, name="tokens", epilog="Example: erstwhile tokens create build-bot --space team:inbox")


@contextmanager
def opened() -> Iterator[tuple[Settings, "Accounts"]]:
    """Open the accounts for a command, and warn of lost ones and of backups that its change can't reach."""
    from erstwhile.app.accounts import backups
    from erstwhile.app.accounts.users import Accounts

    settings = load_settings()
    with closing(Accounts(settings)) as accounts:
        lost = backups.last_of_lost(settings)
        if lost:
            line(f"There are no users or tokens. `erstwhile backup --restore {lost}` brings back some.", stderr=True)
        before = backups.present(settings)
        yield settings, accounts
        if before.updated_by(backups.present(settings)) != before:
            for folder in backups.out_of_reach(settings):
                line(f"{folder} is out of reach. Run `erstwhile backup` once it is back, to update it.", stderr=True)


def named_user(accounts: "Accounts", name: str) -> "User":
    """Return the user of this name, or refuse with a list of the users."""
    user = accounts.user(name)
    if not user:
        names = ", ".join(other.name for other in accounts.users())
        hint = f"The users are {names}." if names else "There are none yet."
        raise NotFound(f"There is no such user. {hint}")
    return user


def parse_spaces(given: list[str], suffixes: tuple[str, ...]) -> dict[str, str]:
    """Return each space that the flags name, with what follows its colon. Commas may separate several."""
    spaces: dict[str, str] = {}
    items = [item for flag in given for item in flag.split(",")]
    for item in items:
        text, colon, suffix = item.partition(":")
        name = parse_space(text)
        suffix = mode_name(suffix)
        if colon and suffix not in suffixes:
            raise Refused(f"After {name} and a colon comes one of {', '.join(suffixes) or 'nothing here'}.")
        if spaces.setdefault(name, suffix) != suffix:
            raise Refused(f"The space {name} is named twice, in different ways. Keep one.")
    return spaces


def parse_space(name: str) -> str:
    try:
        return space_name(name)
    except ValueError as error:
        raise Refused(f"That space can't be used: {error}. Give another with --space.") from None


def create_missing(settings: Settings, names: Iterable[str]) -> Reply:
    """Create those of the spaces that don't exist, and return the reply's member that lists them."""
    from erstwhile.store.storage import storage_of
    from erstwhile.writing.spaces import open_space

    existing = storage_of(settings).names()
    missing = [name for name in names if name not in existing]
    for name in missing:
        open_space(settings, name).database.close()
    return without_empty(created_spaces=missing)


def when(at: int | None) -> str:
    """Format a time to the second, or return "" for none."""
    return to_the_second(at) if at else ""


def spelt(spaces: Mapping[str, Any]) -> str:
    """Format spaces with their roles or modes, as `--space` takes them."""
    return ", ".join(f"{name}:{right}" for name, right in spaces.items()) or "no space"


def say_created(reply: Reply) -> None:
    for name in reply.get("created_spaces", []):
        line(f"Created the space {name}.")


@_users.command(epilog="Example: erstwhile users add ben --space ben --space team:inbox")
def add(
    name: Name,
    roles: Roles = None,
    email: Annotated[str, typer.Option(help="The address by which a proxy in front knows them.")] = "",
    passphrase: Annotated[bool, typer.Option(help="Ask for one, or read it from standard input.")] = True,
    json: Json = False,
) -> None:
    """Add a user. Without --space, the first owns the default space, and each later one a new space."""
    from erstwhile.app.accounts import users

    name = users.user_name(name)
    email = users.checked_email(email)
    with opened() as (settings, accounts):
        if accounts.user(name):
            raise Refused(f"The user {name} exists already. `erstwhile users set {name}` changes them.")
        spaces = _roles(roles or []) or {_own_space(settings, accounts, name): "owner"}
        typed = _passphrase(name, is_optional=bool(email)) if passphrase else ""
        user = accounts.add_user(name, spaces, email=email, passphrase=typed)
    answer(_about(user) | create_missing(settings, spaces), json, lambda reply: _changed("Added", reply))


@_users.command("list", epilog="Example: erstwhile users list")
def list_users(json: Json = False) -> None:
    """Show each user, with their spaces."""
    with opened() as (_, accounts):
        answer({"users": [_about(user) for user in accounts.users()]}, json, _users_listed)


@_users.command("set", epilog="Example: erstwhile users set ben --space team:direct --passphrase")
def set_(
    name: Name,
    roles: Roles = None,
    remove_space: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Withdraw it. Repeatable.")] = None,
    email: Annotated[str | None, typer.Option(help='A new address, or "" for none.')] = None,
    passphrase: Annotated[bool | None, typer.Option(help="Set a new one, or remove it. Signs them out.")] = None,
    json: Json = False,
) -> None:
    """Change a user's spaces, email or passphrase. Spaces that you don't name stay as they are."""
    granted = _roles(roles or [])
    withdrawn = parse_spaces(remove_space or [], ())
    if not (granted or withdrawn) and email is None and passphrase is None:
        raise Refused("Say what to change: --space, --remove-space, --email or --passphrase.")
    with opened() as (settings, accounts):
        user = named_user(accounts, name)
        invalid = [space for space in withdrawn if space not in user.spaces or space in granted]
        if invalid:
            raise Refused(f"{invalid[0]} can't be withdrawn: {user.name} doesn't have it, or --space names it too.")
        if passphrase is None:
            typed = None
        elif passphrase:
            typed = _passphrase(user.name, is_optional=False)
        else:
            typed = ""
        user = accounts.set_user(name, spaces=dict.fromkeys(withdrawn) | granted, email=email, passphrase=typed)
    answer(_about(user) | create_missing(settings, granted), json, lambda reply: _changed("Changed", reply))


@_users.command(epilog="Example: erstwhile users remove ben")
def remove(name: Name, json: Json = False, yes: Yes = False) -> None:
    """Remove a user, with their tokens and connected apps. Their spaces stay."""
    with opened() as (_, accounts):
        user = named_user(accounts, name)
        theirs = [issued.id for issued in accounts.grants() if issued.user and issued.user.id == user.id]
        confirm(f"Remove {user.name}, and revoke {counted(len(theirs), 'token')}?", yes=yes)
        accounts.remove_user(user.name)
    answer(without_empty(removed=user.name, revoked=theirs, spaces=list(user.spaces)), json, _removed)


def _roles(given: list[str]) -> dict[str, "Role"]:
    return {name: cast("Role", role or "owner") for name, role in parse_spaces(given, ("owner", *MODES)).items()}


def _own_space(settings: Settings, accounts: "Accounts", name: str) -> str:
    from erstwhile.store.storage import storage_of

    if not accounts.has_users():
        return next(iter(settings.grants))
    space = parse_space(name.replace(".", "-"))
    if space in (*storage_of(settings).names(), *settings.grants):
        raise Refused(f"A space called {space} exists already. Add `--space {space}` to hand it over, or name another.")
    return space


def _passphrase(name: str, *, is_optional: bool) -> str:
    """Read a passphrase from the prompt or standard input. The process list and history would show an argument."""
    from erstwhile.app.accounts.passphrases import LONGEST, SHORTEST

    if sys.stdin.isatty():
        hint = f"{SHORTEST} characters or more"
        if is_optional:
            hint += "; none if a proxy signs them in"
        typed = _asked(f"Passphrase for {name} ({hint})")
        if typed and typed != _asked("Once more"):
            raise Refused("The two passphrases differ. Nothing was changed; try again.")
    else:
        typed = sys.stdin.buffer.readline(4 * LONGEST + 8).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    if not typed and not is_optional:
        raise Refused("No passphrase was given. Type it at the prompt, or send it on standard input.")
    return typed


def _asked(question: str) -> str:
    return str(typer.prompt(question, default="", hide_input=True, show_default=False, err=True))


def _about(user: "User") -> Reply:
    known = {"name": user.name, "spaces": dict(user.spaces), "has_passphrase": bool(user.passphrase_hash)}
    return known | without_empty(email=user.email, created_at=when(user.created_at))


def _changed(verb: str, reply: Reply) -> None:
    line((f"{verb} ", "green"), f"{reply['name']}, who has {spelt(reply['spaces'])}.")
    say_created(reply)


def _removed(reply: Reply) -> None:
    kept = f" These spaces stay: {', '.join(reply['spaces'])}." if "spaces" in reply else ""
    line(("Removed ", "green"), f"{reply['removed']}.{kept}")


def _users_listed(reply: Reply) -> None:
    if not reply["users"]:
        line("There are no users yet. `erstwhile users add NAME` adds one.")
    width = max((len(user["name"]) for user in reply["users"]), default=0)
    for user in reply["users"]:
        notes = []
        if user.get("email"):
            notes.append(user["email"])
        if not user["has_passphrase"]:
            notes.append("no passphrase")
        line((f"{user['name']:<{width}}  ", "bold"), spelt(user["spaces"]), (f"  {', '.join(notes)}", "dim"))


@_tokens.command(epilog="Example: erstwhile tokens create build-bot --space team:inbox --expires 90d")
def create(
    actor: Annotated[str, typer.Argument(metavar="ACTOR", help="The name that its changes will carry.")],
    modes: Annotated[
        list[str] | None,
        typer.Option(
            "--space",
            metavar="NAME[:MODE]",
            help=f"A space, and the mode in it: {', '.join(MODES)}. Repeatable; the first is the default.",
        ),
    ] = None,
    user: Annotated[str, typer.Option(metavar="NAME", help="It never has more rights than this user.")] = "",
    device: Annotated[bool, typer.Option("--device", help="For `setup --url`: it may send turns and imports.")] = False,
    expires: Annotated[str, typer.Option(metavar="WHEN", help="Such as 12h, 90d or 2030-01-31; default: never.")] = "",
    json: Json = False,
) -> None:
    """Make a token for an agent or a device. Without --space, it has its user's spaces, or else the default one."""
    wanted = parse_spaces(modes or [], MODES)
    expires_at = _expiry(expires) if expires else None
    with opened() as (settings, accounts):
        holder = named_user(accounts, user) if user else None
        spaces = _modes(settings, holder, wanted)
        issued, secret = accounts.create_token(actor, spaces, user=holder, is_device=device, expires_at=expires_at)
    answer(_described(issued) | {"token": secret} | create_missing(settings, spaces), json, _created)


@_tokens.command("list", epilog="Example: erstwhile tokens list")
def list_tokens(json: Json = False) -> None:
    """Show each token and connected app, with what it reaches now."""
    with opened() as (_, accounts):
        answer({"tokens": [_described(issued) for issued in accounts.grants()]}, json, _tokens_listed)


@_tokens.command(epilog="Example: erstwhile tokens revoke k7m2x9q4b1cd")
def revoke(
    id: Annotated[str, typer.Argument(metavar="ID", help="As `tokens list` shows it.")], json: Json = False
) -> None:
    """End a token, or an app's connection, at once and on every server."""
    with opened() as (_, accounts):
        issued = accounts.revoke(id.strip())
        if not issued:
            raise NotFound("No token has that id. `erstwhile tokens list` shows the ids.")
    answer({"revoked": issued.id}, json, lambda _: line(("Revoked ", "green"), f"{issued.id}, of {issued.actor}."))


@_tokens.command(epilog="Example: erstwhile tokens rotate-key --leaked")
def rotate_key(leaked: Leaked = False, json: Json = False) -> None:
    """Replace the key that signs apps' access tokens. Apps stay connected."""
    from erstwhile.server.oauth.tokens import rotate

    with opened() as (_, accounts), accounts.database.writing() as connection:
        key = rotate(connection, drop=leaked)
    older = "are refused from now on, and apps will fetch new ones" if leaked else "expire within an hour"
    answer({"key": key.id}, json, lambda _: line(("Made ", "green"), f"the key {key.id}. Older access tokens {older}."))


def _modes(settings: Settings, user: "User | None", wanted: dict[str, str]) -> dict[str, Mode]:
    """Return a new token's spaces and modes. A mode that is not named is the widest that the user may hand on."""
    from erstwhile.app.accounts.users import modes_of

    if not user:
        usual = settings.grants
        return {name: cast(Mode, mode or usual.get(name, settings.mode)) for name, mode in wanted.items()} or usual
    named = wanted or dict.fromkeys(user.spaces, "")
    return {name: cast(Mode, mode or modes_of(user.spaces.get(name, "owner"))[0]) for name, mode in named.items()}


def _expiry(text: str) -> int:
    span = re.fullmatch(r"([0-9]{1,3}) ?([hdwy])", text.strip().lower())
    if span:
        at = now() + int(span[1]) * _UNITS[span[2]]
    else:
        try:
            at = parse_moment(text).latest
        except Refused:
            raise Refused("--expires takes a span such as 12h, 90d, 6w or 1y, or a date such as 2030-01-31.") from None
    if at <= now():
        raise Refused("That token would have expired already. Give a later --expires.")
    return at


def _described(issued: "Issued") -> Reply:
    from erstwhile.app.accounts.users import granted_spaces

    return {
        "id": issued.id,
        "kind": issued.kind,
        "actor": issued.actor,
        "spaces": dict(granted_spaces(issued)),
    } | without_empty(
        user=issued.user.name if issued.user else None,
        client=issued.client,
        created_at=when(issued.created_at),
        expires_at=when(issued.expires_at),
        expired=issued.has_expired(now()),
        used_at=when(issued.used_at),
    )


def _created(reply: Reply) -> None:
    until = f", until {reply['expires_at']}" if "expires_at" in reply else ""
    line(("Created ", "green"), f"the token {reply['id']} for {reply['actor']}: {spelt(reply['spaces'])}{until}.")
    say_created(reply)
    line("Copy it now. It is not stored, and can't be shown again:")
    print(reply["token"])


def _tokens_listed(reply: Reply) -> None:
    if not reply["tokens"]:
        line("There are no tokens yet. `erstwhile tokens create ACTOR` makes one.")
    for token in reply["tokens"]:
        line((f"{token['id']}  ", "dim"), (f"{token['actor']}  ", "bold"), spelt(token["spaces"]))
        what = f"the app {token.get('client', '')}" if token["kind"] == "oauth" else token["kind"]
        ends = "expired" if "expired" in token else "expires"
        notes = [
            f"{what} of {token['user']}" if "user" in token else what,
            f"made {token['created_at'][:10]}",
            f"last used {token['used_at'][:10]}" if "used_at" in token else "never used",
        ]
        if "expires_at" in token:
            notes.append(f"{ends} {token['expires_at'][:10]}")
        line((", ".join(notes), "dim"), indent=len(token["id"]) + 2)
