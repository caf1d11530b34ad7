"""What is still to be erased: secrets that an earlier version let in, and an erasure that was interrupted."""

from collections import Counter

from erstwhile import clock
from erstwhile.doctor.results import Result, failure, ok, warning
from erstwhile.erasing.erasure import is_unfinished
from erstwhile.erasing.secrets import holds_secrets
from erstwhile.model.replies import counted
from erstwhile.recall.view import View
from erstwhile.settings import Settings
from erstwhile.store import copies
from erstwhile.store.storage import storage_of


def check_secrets(settings: Settings, name: str) -> Result:
    """It tells kinds and counts, and never a value."""
    with storage_of(settings).snapshot(name) as connection:
        view = View(connection, space=name, position=copies.summary_of(connection, name).changes, now=clock.now())
        if is_unfinished(view):
            summary = f"An erasure in {name} is not finished, so a file or a backup may still hold the text."
            return failure("secrets", summary, "Run the same `erstwhile erase` command again.")
        kinds = Counter(holds_secrets(view))
    if not kinds:
        return ok("secrets", f"No secret or private text was found in {name}.")
    listed = ", ".join(f"{kind}: {count:,}" for kind, count in kinds.most_common())
    summary = f"The space {name} holds {counted(kinds.total(), 'secret')} in clear ({listed})."
    return warning("secrets", summary, f"Run `erstwhile erase --secrets --space {name}`, and replace the credentials.")
