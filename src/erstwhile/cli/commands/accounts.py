"""What `users` and `tokens` share: the accounts, and spaces as flags name them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, get_args

from erstwhile.cli.output import line
from erstwhile.model.changes import Mode
from erstwhile.model.dates import SECOND, iso
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.replies import Reply, filled
from erstwhile.settings import Settings, load_settings
from erstwhile.settings.values import mode_name, space_name

if TYPE_CHECKING:
    from erstwhile.accounts import Accounts, User

MODES: tuple[Mode, ...] = get_args(Mode)


@contextmanager
def opened() -> Iterator[tuple[Settings, "Accounts"]]:
    from erstwhile.accounts import Accounts, backups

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
    if not (user := accounts.user(name)):
        names = ", ".join(user.name for user in accounts.users())
        raise NotFound(f"There is no such user. {f'The users are {names}.' if names else 'There are none yet.'}")
    return user


def parse_spaces(given: list[str], suffixes: tuple[str, ...]) -> dict[str, str]:
    """Each with what follows its colon, if anything. As in the setting `space`, commas may separate several."""
    spaces: dict[str, str] = {}
    for text, colon, suffix in (item.partition(":") for items in given for item in items.split(",")):
        name, suffix = parse_space(text), mode_name(suffix)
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
    from erstwhile.spaces import open_space
    from erstwhile.store.storage import storage_of

    existing = storage_of(settings).names()
    missing = [name for name in names if name not in existing]
    for name in missing:
        open_space(settings, name).database.close()
    return filled(created_spaces=missing)


def when(at: int | None) -> str:
    return iso(at - at % SECOND) if at else ""


def spelt(spaces: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}:{right}" for name, right in spaces.items()) or "no space"


def say_created(reply: Reply) -> None:
    for name in reply.get("created_spaces", []):
        line(f"Created the space {name}.")
