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
_OF_ONE_CALLER, _OF_AN_ADDRESS, _OF_AN_ACCOUNT = 5, 20, 15


class TooManyTries(Refused):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many tries. Wait {counted(math.ceil(seconds / 60), 'minute')}, and try again.")
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class Opened:
    user: User
    secret: str
    mark: str  # for the browser to keep, and to show when this user signs in again


class Sessions:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self._database = accounts, accounts.database

    def user(self, secret: str) -> User | None:
        if not secret:
            return None
        with self._database.reading() as connection:
            return sessions.user_of(connection, digest(secret), now())

    def open(self, name: str, passphrase: str, *, address: str, mark: str) -> Opened | None:
        """None for a wrong name or passphrase. It is counted first, or guesses made at once would all be heard."""
        user = self._accounts.user(name)
        attempt = self._count(_limits(email_key(name), address, mark if _is_marked(user, mark) else ""))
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
        """A try that is turned away is not counted, so every wait ends when it says."""
        with self._database.writing(durable=False) as connection:
            since = now() - WINDOW_SECONDS * SECOND
            tries = [(_attempts(connection, subject, since), most) for subject, most in limits.items()]
            if waits := [times[most - 1] - since for times, most in tries if len(times) >= most]:
                raise TooManyTries(math.ceil(max(waits) / SECOND))
            sessions.delete_attempts_until(connection, since)
            sessions.add_attempt(connection, attempt := new_id(), limits, now())
        return attempt


def _attempts(connection: Connection, subject: str, since: int) -> list[int]:
    """Another server's clock may be a little ahead. What a wrong one counted must not lock anyone out for years."""
    return [at for at in sessions.attempts(connection, subject, since) if at < since + 2 * WINDOW_SECONDS * SECOND]


def _limits(name: str, address: str, mark: str) -> dict[str, int]:
    """A browser in which the person signed in before is counted apart, so strangers can't lock them out of it.

    Subjects are hashed, since people type passphrases into the wrong field.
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
    """Keyed by the salted hash, so a new passphrase voids it."""
    return f"{nonce}.{hmac.new(user.passphrase_hash.encode(), nonce.encode(), 'sha256').hexdigest()}"


def _is_marked(user: User | None, mark: str) -> bool:
    if not (user and user.passphrase_hash and mark.isascii()):
        return False
    return hmac.compare_digest(mark, _mark(user, mark.partition(".")[0]))
