"""Checks what a space holds: secrets in clear, an unfinished erasure, and records that 0.1.0 made global."""

from collections import Counter

from erstwhile.app.erase.erase import is_unfinished
from erstwhile.app.erase.secrets import holds_secrets
from erstwhile.clients.doctor.results import Result, failure, ok, warning
from erstwhile.model.replies import counted, headline
from erstwhile.recall.view import View
from erstwhile.store.ledger import Ledger
from erstwhile.store.sqlite import files
from erstwhile.store.storage import storage_of
from erstwhile.store.tables import Tables
from erstwhile.system import clock
from erstwhile.system.settings import Settings
from erstwhile.writing import rescope

_SHOWN = 5


def check_secrets(settings: Settings, name: str) -> Result:
    """Look for an unfinished erasure, and for secrets. The result has their kinds and counts, never a value."""
    with storage_of(settings).snapshot(name) as connection:
        position = files.summary_of(connection, name).changes
        view = View(Tables(connection), space=name, position=position, now=clock.now())
        if is_unfinished(view):
            summary = f"An erasure in {name} is not finished, so a file or a backup may still hold the text."
            return failure("secrets", summary, "Run the same `erstwhile erase` command again.")
        kinds = Counter(holds_secrets(view))
    if not kinds:
        return ok("secrets", f"No secret or private text was found in {name}.")
    listed = ", ".join(f"{kind}: {count:,}" for kind, count in kinds.most_common())
    summary = f"The space {name} holds {counted(kinds.total(), 'secret')} in clear ({listed})."
    return warning("secrets", summary, f"Run `erstwhile erase --secrets --space {name}`, and replace the credentials.")


def check_scopes(settings: Settings, name: str) -> Result:
    """Look for records that reach every project only because 0.1.0 made them global."""
    with storage_of(settings).snapshot(name) as connection:
        head = Ledger(connection).head()
        records = []
        if head:
            view = View(Tables(connection), space=name, position=head.position, now=head.at)
            records = rescope.undecided(view)
    if not records:
        return ok("scopes", f"Nothing in {name} is global by accident.")
    examples = "; ".join(f'"{headline(record.title or record.text, 60)}" ({record.id})' for record in records[:_SHOWN])
    summary = f"0.1.0 made {counted(len(records), 'record')} of {name} global, which reach every project: {examples}."
    mend = f"`erstwhile rescope --space {name}` lists them. Add `--to personal`, or another project, to move them."
    return warning("scopes", summary, mend)
