"""Restores the accounts from a backup, without undoing any change that is known to have come after it."""

import secrets
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from erstwhile.app.accounts.backups import backups_in, keep_current, known_copies, note_folder, readable
from erstwhile.app.accounts.users import require_free
from erstwhile.model.errors import Refused
from erstwhile.store.accounts import changes, copies, grants, sessions, users
from erstwhile.store.accounts.copies import AccountsCopy, Token
from erstwhile.store.accounts.users import User
from erstwhile.store.engine import Connection, Database, TooNew, Unusable
from erstwhile.store.sqlite import files
from erstwhile.store.storage import storage_of
from erstwhile.system.clock import now
from erstwhile.system.settings import Settings


@dataclass(slots=True)
class Restored:
    """What a restore did."""

    users: int = 0
    tokens: int = 0
    left_out: list[str] = field(default_factory=list)  # names that someone else has by now
    set_aside: str = ""


def up_to_date(settings: Settings, path: Path) -> AccountsCopy:
    """Return the backup's users and tokens, each as the latest of all the backups within reach has it."""
    copy = copies.load(path)
    others = known_copies(settings) | readable(backups_in(path.parent))
    for other in others.values():
        copy = copy.updated_by(other)
    return copy


def restore(settings: Settings, path: Path) -> Restored:
    """Add what the accounts lack, and apply the backup's later changes. What they have gained since stays."""
    if not settings.database_url and settings.accounts_file.exists() and path.samefile(settings.accounts_file):
        raise Refused(f"{path} is the list of accounts itself. `erstwhile backup --list` shows its backups.")
    copy = up_to_date(settings, path)
    restored = Restored()
    with closing(_open_or_replace(settings, restored)) as database:
        with database.writing() as connection:
            _merge(connection, copy, restored)
        if path in backups_in(path.parent):
            note_folder(settings, path.parent)
        keep_current(settings, database)
    return restored


def _open_or_replace(settings: Settings, restored: Restored) -> Database:
    """Open the accounts. A file that is damaged is set aside for a new one."""
    file = settings.accounts_file
    if not settings.database_url and file.exists():
        try:
            with files.snapshot(file) as connection:
                files.require_integrity(connection, file)
                copies.read(connection)
        except TooNew:
            raise
        except Unusable:
            aside = file.with_name(f"accounts.{datetime.now(UTC):{files.TIME}}.unusable")
            files.move(file, aside)
            restored.set_aside = str(aside)
    return storage_of(settings).accounts()


def _merge(connection: Connection, copy: AccountsCopy, restored: Restored) -> None:
    present = copies.read(connection)
    copy = copy.updated_by(present)
    for id in copy.known - copy.held:
        users.delete(connection, id)
        grants.delete(connection, id)
    for user in copy.users.values():
        if user != present.users.get(user.id):
            _restore_user(connection, user, restored)
    for token in copy.tokens.values():
        if token != present.tokens.get(token.id):
            _restore_token(connection, token, restored)
    # A restore is no change to any of them, so each keeps the time of its last one.
    held = copies.read(connection).held
    for id in copy.known:
        is_left_out = id in copy.held and id not in held
        if not is_left_out and (id in copy.changed or id in copy.users):
            changes.put(connection, id, copy.changed.get(id, 0))


def _restore_user(connection: Connection, user: User, restored: Restored) -> None:
    present = users.find(connection, "id", user.id)
    same_email = users.find(connection, "email", user.email)
    is_email_taken = same_email is not None and same_email.id != user.id
    if present and is_email_taken:
        raise Refused(f"The backup gives {user.name} an email that another user has. Change that user's email first.")
    if not present and (is_email_taken or not _is_free(connection, user.name, user)):
        restored.left_out.append(user.name)
        return
    if present and present.passphrase_hash != user.passphrase_hash:
        sessions.delete_of(connection, user.id)
    users.save(connection, replace(user, csrf=present.csrf if present else secrets.token_urlsafe(24)))
    restored.users += 1


def _restore_token(connection: Connection, token: Token, restored: Restored) -> None:
    user = users.find(connection, "id", token.user_id)
    if not grants.find(connection, "id", token.id):
        lacks_user = bool(token.user_id) and user is None
        if lacks_user or not _is_free(connection, token.actor, user):
            restored.left_out.append(token.actor)
            return
    copies.save_token(connection, token)
    restored.tokens += 1


def _is_free(connection: Connection, name: str, holder: User | None) -> bool:
    try:
        require_free(connection, name, holder, now())
    except Refused:
        return False
    return True
