"""Opens the memory as its owner."""

from typing import TYPE_CHECKING

from erstwhile.model.changes import Author
from erstwhile.settings import load_settings, user_name

if TYPE_CHECKING:
    from erstwhile.memory import Memory


def owners_memory(space: str | None = None, actor: str | None = None, vault: str | None = None) -> "Memory":
    from erstwhile.memory import Memory
    from erstwhile.session import Session

    settings = load_settings(space=space, actor=actor, vault=vault)
    author = Author(settings.actor or user_name(), "cli", "owner")
    return Memory._over(Session(settings, author, project=None, background=False))
