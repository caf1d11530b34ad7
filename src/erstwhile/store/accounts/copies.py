"""A copy of the accounts: users, tokens and revocations. Sessions, apps and every key are left out."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from erstwhile.model.errors import Unavailable
from erstwhile.model.records import Mode
from erstwhile.store import formats
from erstwhile.store.accounts import changes, users
from erstwhile.store.accounts.users import User
from erstwhile.store.engine import Connection, Unusable
from erstwhile.store.sqlite import files

_MOST_CHARACTERS = 100_000_000


class Token(BaseModel):
    """A token as a copy holds it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    kind: Literal["token", "device"]
    actor: str
    user_id: str
    created_at: int
    expires_at: int | None
    secret_hash: str = Field(repr=False)
    spaces: dict[str, Mode] = Field(min_length=1)


Entry = TypeVar("Entry", User, Token)


class AccountsCopy(BaseModel):
    """Users and tokens by id, and when each last changed. An id that is only in `changed` was revoked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    erstwhile_accounts: Literal[1]  # the file's format
    users: dict[str, User] = {}
    tokens: dict[str, Token] = {}
    changed: dict[str, int] = {}

    @property
    def held(self) -> set[str]:
        return {*self.users, *self.tokens}

    @property
    def known(self) -> set[str]:
        return {*self.held, *self.changed}

    def updated_by(self, other: Self) -> Self:
        """Return this copy without what `other` knows to be revoked, and with the later version of what both hold."""
        revoked = other.known - other.held
        later = {id for id in self.held if other.changed.get(id, 0) > self.changed.get(id, 0)}
        orphaned = {token.id for token in self.tokens.values() if token.user_id in revoked}

        def updated(ours: dict[str, Entry], theirs: dict[str, Entry]) -> dict[str, Entry]:
            left = [id for id in ours if id not in revoked and id not in orphaned]
            return {id: theirs[id] if id in later else ours[id] for id in left}

        changed = self.changed | {id: other.changed[id] for id in later | (revoked & self.held)}
        changed |= {id: other.changed[self.tokens[id].user_id] for id in orphaned}
        entries = {"users": updated(self.users, other.users), "tokens": updated(self.tokens, other.tokens)}
        return self.model_copy(update=entries | {"changed": changed})


EMPTY = AccountsCopy(erstwhile_accounts=1)


def read(connection: Connection) -> AccountsCopy:
    """Copy the accounts of a database, in any format that this release knows."""
    ((version,),) = connection.run("SELECT version_num FROM alembic_version")
    is_first_format = formats.ACCOUNTS.known(version, "The list of accounts") == formats.ACCOUNTS.versions[0]
    tokens = {}
    for *values, spaces in connection.run(f"SELECT {', '.join(Token.model_fields)} FROM grants WHERE kind <> 'oauth'"):
        token = Token.model_validate(dict(zip(Token.model_fields, [*values, json.loads(spaces)], strict=True)))
        tokens[token.id] = token
    return AccountsCopy(
        erstwhile_accounts=1,
        users={user.id: replace(user, csrf="") for user in users.every(connection)},
        tokens=tokens,
        changed={} if is_first_format else changes.every(connection),
    )


def load(path: Path) -> AccountsCopy:
    """Read a backup of the accounts, or an `accounts.db`."""
    if path.suffix != ".json":
        with files.snapshot(path) as connection:
            return read(connection)
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            content = file.read(_MOST_CHARACTERS)
    except OSError as error:
        raise Unavailable(f"Can't read {path}: {error.strerror}. Check the path and its permissions.") from None
    try:
        return AccountsCopy.model_validate_json(content)
    except ValidationError:
        cause = f"{path} is damaged, from a newer Erstwhile, or no backup of the accounts."
        raise Unusable(cause, "`erstwhile backup --list` shows the others.") from None


def save_token(connection: Connection, token: Token) -> None:
    values = token.model_dump() | {"spaces": json.dumps(token.spaces), "client": ""}
    connection.run(
        f"INSERT INTO grants ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) "
        "ON CONFLICT (id) DO UPDATE SET spaces = excluded.spaces",
        *values.values(),
    )
