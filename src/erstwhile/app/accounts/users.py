"""Users, their roles, and the grants by which agents reach spaces over HTTP."""

import re
import secrets
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import get_args

from erstwhile.app.accounts import backups
from erstwhile.app.accounts.passphrases import digest, hash_passphrase
from erstwhile.model.errors import NotFound, Refused, Unavailable
from erstwhile.model.identity import name_key
from erstwhile.model.records import Grant, Mode, lesser, new_id
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import HOUR
from erstwhile.store.accounts import grants, sessions, users
from erstwhile.store.accounts.grants import Issued, Kind
from erstwhile.store.accounts.users import Role, User
from erstwhile.store.engine import Connection
from erstwhile.store.storage import storage_of
from erstwhile.system.clock import now
from erstwhile.system.settings import Settings

__all__ = ["TOKEN_PREFIX", "Accounts", "Issued", "Role", "User", "granted_spaces", "modes_of", "narrowed", "withdraw"]

TOKEN_PREFIX = "erst_"
_USE_NOTED_EVERY = HOUR
_LONGEST_ACTOR = 200
_LONGEST_EMAIL = 254


def user_name(name: str) -> str:
    """Return a user's name in lower case, or refuse an invalid one."""
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,47}", name):
        raise Refused("A user's name is up to 48 letters, digits, ., - and _. An email address goes after --email.")
    return name


def email_key(address: str) -> str:
    """Return an email address as it is compared.

    Only ASCII is lowered, or an address with the Kelvin sign would pass for one with a k.
    """
    return re.sub(r"[A-Z]+", lambda capitals: capitals[0].lower(), address.strip())


def checked_email(address: str) -> str:
    """Return an email address as it is stored, or refuse an invalid one. It may be empty."""
    address = email_key(address)
    if not address:
        return ""
    if len(address) > _LONGEST_EMAIL or not address.isprintable() or not re.fullmatch(r"[^@\s]+@[^@\s]+", address):
        raise Refused("That is not an email address. Give one such as ana@example.com.")
    return address


def checked_actor(name: str) -> str:
    """Return an actor's name as it is stored, or refuse an invalid one."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(name) <= _LONGEST_ACTOR or not name.isprintable() or scrub(name).text != name:
        raise Refused(f"An actor's name is up to {_LONGEST_ACTOR} visible characters and no secret, such as build-bot.")
    return name


def require_free(connection: Connection, name: str, user: User | None, now: int) -> None:
    """Refuse a name that another user, or a token that is not this user's, goes by.

    Whoever has an actor's name has its journal, its proposals and its record of verdicts.
    """
    holders: list[User | None] = [each for each in users.every(connection) if name_key(each.name) == name_key(name)]
    holders += [
        grant.user
        for grant in grants.every(connection)
        if name_key(grant.actor) == name_key(name) and not grant.has_expired(now)
    ]
    user_id = user.id if user else None
    for holder in holders:
        holder_id = holder.id if holder else None
        if holder_id != user_id:
            whose = f"the user {holder.name}" if holder else "a token that belongs to no user"
            raise Refused(f'The name "{name}" is taken by {whose}, and the two would act as one. Choose another.')


def modes_of(role: Role) -> tuple[Mode, ...]:
    """Return the modes that a role may hand to an agent, the widest first."""
    return tuple(mode for mode in get_args(Mode) if _within(role, mode) == mode)


def narrowed(user: User, wanted: Mapping[str, Mode]) -> dict[str, Mode]:
    """Return the part of `wanted` that the user may hand to an agent today."""
    return {name: _within(user.spaces[name], mode) for name, mode in wanted.items() if name in user.spaces}


def _within(role: Role, mode: Mode) -> Mode:
    return mode if role == "owner" else lesser(role, mode)


def granted_spaces(issued: Issued) -> Mapping[str, Mode]:
    """Return the spaces and modes of a grant that its user still has.

    Without its default space a grant has none, or writes would land elsewhere.
    """
    left = narrowed(issued.user, issued.spaces) if issued.user else issued.spaces
    return left if next(iter(issued.spaces)) in left else {}


class Accounts:
    """The users and grants of a home, in their open database."""

    def __init__(self, settings: Settings) -> None:
        outdated = backups.outdated(settings)
        if outdated:
            raise Unavailable(f"{outdated.cause} {outdated.fix}")
        self._settings = settings
        self.database = storage_of(settings).accounts()

    @contextmanager
    def changing(self) -> Iterator[Connection]:
        """Yield a write transaction on users or tokens. Their backups follow it before the block ends."""
        with self.database.writing() as connection:
            yield connection
        backups.keep_current(self._settings, self.database)

    def close(self) -> None:
        self.database.close()

    def has_users(self) -> bool:
        with self.database.reading() as connection:
            return users.exist(connection)

    def users(self) -> list[User]:
        with self.database.reading() as connection:
            return users.every(connection)

    def user(self, name: str) -> User | None:
        with self.database.reading() as connection:
            return users.find(connection, "name", email_key(name))

    def user_with_email(self, address: str) -> User | None:
        with self.database.reading() as connection:
            return users.find(connection, "email", email_key(address))

    def add_user(self, name: str, spaces: Mapping[str, Role], *, email: str = "", passphrase: str = "") -> User:
        """Add a user, unless the name or the email is taken."""
        name = user_name(name)
        email = checked_email(email)
        hashed = hash_passphrase(passphrase) if passphrase else ""
        user = User(new_id(), name, spaces, email, hashed, secrets.token_urlsafe(24), now())
        with self.changing() as connection:
            if users.find(connection, "name", name):
                raise Refused(f"The user {name} exists already. `erstwhile users set {name}` changes them.")
            require_free(connection, name, user, now())
            _save(connection, user)
        return user

    def set_user(
        self,
        name: str,
        *,
        spaces: Mapping[str, Role | None] | None = None,
        email: str | None = None,
        passphrase: str | None = None,
    ) -> User:
        """Change a user. A role of None withdraws that space, and an empty email or passphrase removes it."""
        hashed = hash_passphrase(passphrase) if passphrase else passphrase
        with self.changing() as connection:
            user = _with_roles(_required(connection, name), spaces or {})
            if email is not None:
                user = replace(user, email=checked_email(email))
            if hashed is not None:
                user = replace(user, passphrase_hash=hashed)
                sessions.delete_of(connection, user.id)
                sessions.delete_attempts_on(connection, digest(user.name))
            _save(connection, user)
        return user

    def remove_user(self, name: str) -> None:
        with self.changing() as connection:
            users.delete(connection, _required(connection, name).id)

    def create_token(
        self,
        actor: str,
        spaces: Mapping[str, Mode],
        *,
        user: User | None = None,
        is_device: bool = False,
        expires_at: int | None = None,
    ) -> tuple[Issued, str]:
        """Create a token, and return it with its secret, which is kept nowhere."""
        secret = TOKEN_PREFIX + secrets.token_hex(24)
        kind: Kind = "device" if is_device else "token"
        issued = Issued(new_id(), kind, checked_actor(actor), spaces, "", now(), expires_at, None, user)
        return self._issue(issued, digest(secret)), secret

    def create_consent(self, user: User, actor: str, spaces: Mapping[str, Mode], *, client: str) -> Issued:
        """Create the grant by which a user lets in the app named `client`.

        The actor's name must be no other person's: put the user's name in it.
        """
        issued = Issued(new_id(), "oauth", checked_actor(actor), spaces, client, now(), None, None, user)
        return self._issue(issued, None)

    def grants(self) -> list[Issued]:
        with self.database.reading() as connection:
            return grants.every(connection)

    def grant(self, id: str) -> Grant | None:
        """Return a grant, or None if it has expired or been revoked, or its user lacks its default space."""
        with self.database.reading() as connection:
            issued = grants.find(connection, "id", id)
        return self._in_force(issued)

    def grant_for(self, secret: str) -> Grant | None:
        """Return the grant of a token's secret, if it is in force."""
        if not secret.startswith(TOKEN_PREFIX):
            return None
        with self.database.reading() as connection:
            issued = grants.find(connection, "secret_hash", digest(secret))
        return self._in_force(issued)

    def revoke(self, id: str) -> Issued | None:
        """Delete a grant and return it, or None if there was no such grant."""
        with self.changing() as connection:
            issued = grants.find(connection, "id", id)
            if issued:
                grants.delete(connection, id)
        return issued

    def _issue(self, issued: Issued, secret_hash: str | None) -> Issued:
        if not issued.spaces:
            raise Refused("A grant needs a space. Name at least one.")
        with self.changing() as connection:
            if issued.user:
                _require_within(users.find(connection, "id", issued.user.id), issued.spaces)
            require_free(connection, issued.actor, issued.user, now())
            grants.add(connection, issued, secret_hash)
        return issued

    def _in_force(self, issued: Issued | None) -> Grant | None:
        at = now()
        if not issued or issued.has_expired(at):
            return None
        spaces = granted_spaces(issued)
        if not spaces:
            return None
        if abs(at - (issued.used_at or 0)) > _USE_NOTED_EVERY:
            with suppress(Unavailable), self.database.writing(durable=False) as connection:
                grants.note_use(connection, issued.id, at)
        return Grant(issued.id, issued.actor, spaces, issued.kind == "device")


def withdraw(settings: Settings, space: str) -> None:
    """Take a deleted space from every user and grant, so that a later space of that name is not theirs."""
    if not storage_of(settings).has_accounts():
        return
    with closing(Accounts(settings)) as accounts, accounts.changing() as connection:
        for user in users.every(connection):
            if space in user.spaces:
                users.save(connection, _with_roles(user, {space: None}))
        for issued in grants.every(connection):
            if space == next(iter(issued.spaces)):
                grants.delete(connection, issued.id)
            elif space in issued.spaces:
                left = {name: mode for name, mode in issued.spaces.items() if name != space}
                grants.set_spaces(connection, issued.id, left)


def _required(connection: Connection, name: str) -> User:
    user = users.find(connection, "name", user_name(name))
    if not user:
        raise NotFound(f'There is no user "{name}". `erstwhile users list` shows who there is.')
    return user


def _with_roles(user: User, changed: Mapping[str, Role | None]) -> User:
    """Return the user with these roles changed. Naming all of their spaces also sets the order, and so the default."""
    roles = changed if changed.keys() >= user.spaces.keys() else {**user.spaces, **changed}
    return replace(user, spaces={name: role for name, role in roles.items() if role})


def _save(connection: Connection, user: User) -> None:
    other = users.find(connection, "email", user.email)
    if other and other.id != user.id:
        raise Refused(f"The user {other.name} has that email already. Give another.")
    users.save(connection, user)


def _require_within(user: User | None, spaces: Mapping[str, Mode]) -> None:
    if not user:
        raise NotFound("That user has been removed.")
    allowed = narrowed(user, spaces)
    for name, mode in spaces.items():
        if allowed.get(name) != mode:
            has = f"the role {user.spaces[name]}" if name in allowed else "no role"
            raise Refused(
                f"{user.name} has {has} in the space {name}, so can't hand on {mode} mode. "
                f"`erstwhile users set {user.name} --space {name}:{mode}` changes that."
            )
