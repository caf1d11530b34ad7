"""Signing in by passphrase: how often it may be tried, and the session that it gives."""

import hmac
import math
import secrets
from dataclasses import dataclass

from erstwhile.app.accounts.passphrases import digest, matches
from erstwhile.app.accounts.users import Accounts, User, email_key
from erstwhile.model.errors import Refused
from erstwhile.model.records import new_id
from erstwhile.model.replies import counted
from erstwhile.model.time.dates import SECOND
from erstwhile.store.accounts import sessions, users
from erstwhile.store.engine import Connection
from erstwhile.system.clock import now

SESSION_SECONDS = 14 * 86_400
WINDOW_SECONDS = 15 * 60
# Failures within the window. One address alone can't use up an account's.
_OF_ONE_CALLER = 5
_OF_AN_ADDRESS = 20
_OF_AN_ACCOUNT = 15


class TooManyTries(Refused):
    """Sign-in is refused for `seconds`, after too many failures."""

    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many tries. Wait {counted(math.ceil(seconds / 60), 'minute')}, and try again.")
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class Opened:
    """A session that has just been opened."""

    user: User
    secret: str
    mark: str  # for the browser to keep, and to show when this user signs in again


class Sessions:
    """The sessions of the people who signed in by passphrase."""

    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._database = accounts.database

    def user(self, secret: str) -> User | None:
        """Return the user of a session, or None if it is unknown or has expired."""
        if not secret:
            return None
        with self._database.reading() as connection:
            return sessions.user_of(connection, digest(secret), now())

    def open(self, name: str, passphrase: str, *, address: str, mark: str) -> Opened | None:
        """Open a session, or return None for a wrong name or passphrase.

        The try is counted first, or guesses made at once would all be heard.
        """
        user = self._accounts.user(name)
        valid_mark = mark if _is_marked(user, mark) else ""
        attempt = self._count(_limits(email_key(name), address, valid_mark))
        if not matches(passphrase, user.passphrase_hash if user else "") or not user:
            return None
        secret = secrets.token_urlsafe(32)
        with self._database.writing() as connection:
            present = users.find(connection, "id", user.id)
            if not present or present.passphrase_hash != user.passphrase_hash:  # changed while it was being checked
                return None
            sessions.delete_attempt(connection, attempt)
            sessions.delete_expired(connection, now())
            sessions.add(connection, digest(secret), user.id, now() + SESSION_SECONDS * SECOND)
        return Opened(user, secret, _mark(user, secrets.token_hex(12)))

    def close(self, secret: str) -> None:
        with self._database.writing() as connection:
            sessions.delete(connection, digest(secret))

    def _count(self, limits: dict[str, int]) -> str:
        """Count a try and return its id, or refuse one past a limit.

        A try that is refused is not counted, so every wait ends when it says.
        """
        with self._database.writing(durable=False) as connection:
            since = now() - WINDOW_SECONDS * SECOND
            waits = []
            for subject, most in limits.items():
                times = _attempts(connection, subject, since)
                if len(times) >= most:
                    waits.append(times[most - 1] - since)
            if waits:
                raise TooManyTries(math.ceil(max(waits) / SECOND))
            sessions.delete_attempts_until(connection, since)
            attempt = new_id()
            sessions.add_attempt(connection, attempt, limits, now())
        return attempt


def _attempts(connection: Connection, subject: str, since: int) -> list[int]:
    """Return the times of a subject's recent tries.

    Another server's clock may be a little ahead, but what a wrong one counted must not lock anyone out for years.
    """
    return [at for at in sessions.attempts(connection, subject, since) if at < since + 2 * WINDOW_SECONDS * SECOND]


def _limits(name: str, address: str, mark: str) -> dict[str, int]:
    """Return the subjects against which a try counts, each with its limit.

    A browser in which the person signed in before is counted apart, so strangers can't lock them out of it. Subjects
    are hashed, since people type passphrases into the wrong field.
    """
    if mark:
        return {f"browser {digest(mark)}": _OF_ONE_CALLER}
    account = digest(name)
    return {
        account: _OF_AN_ACCOUNT,
        f"{account} {digest(address)}": _OF_ONE_CALLER,
        f"at {digest(address)}": _OF_AN_ADDRESS,
    }


def _mark(user: User, nonce: str) -> str:
    """Return a browser's mark for a user. It is keyed by the salted hash, so a new passphrase voids it."""
    return f"{nonce}.{hmac.new(user.passphrase_hash.encode(), nonce.encode(), 'sha256').hexdigest()}"


def _is_marked(user: User | None, mark: str) -> bool:
    if not (user and user.passphrase_hash and mark.isascii()):
        return False
    return hmac.compare_digest(mark, _mark(user, mark.partition(".")[0]))
