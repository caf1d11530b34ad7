"""What falls due with time. Whichever process has a space open sees to it, and a failure never fails its call."""

import logging

from erstwhile.model.changes import Author
from erstwhile.model.errors import ErstwhileError
from erstwhile.recall.space import Space
from erstwhile.settings import Settings
from erstwhile.writing import journal
from erstwhile.writing.commit import Intent, commit

logger = logging.getLogger(__name__)


def keep_up(space: Space, settings: Settings) -> None:
    try:
        with space.view() as view:
            is_due = bool(journal.expired(view))
        if is_due:
            commit(space, Intent(Author("erstwhile", "upkeep", "import"), "expire"), journal.expire)
    except ErstwhileError as error:
        logger.warning("upkeep put off: %s", type(error).__name__)
