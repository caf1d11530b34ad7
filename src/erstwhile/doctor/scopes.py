"""Finds the records that reach every project only because 0.1.0 made them global."""

from erstwhile import rescope
from erstwhile.doctor.results import Result, ok, warning
from erstwhile.model.replies import counted, headline
from erstwhile.recall.view import View
from erstwhile.settings import Settings
from erstwhile.store.ledger import Ledger
from erstwhile.store.storage import storage_of

_SHOWN = 5


def check_scopes(settings: Settings, name: str) -> Result:
    with storage_of(settings).snapshot(name) as connection:
        head = Ledger(connection).head()
        records = rescope.undecided(View(connection, space=name, position=head.position, now=head.at)) if head else []
    if not records:
        return ok("scopes", f"Nothing in {name} is global by accident.")
    examples = "; ".join(f'"{headline(record.title or record.text, 60)}" ({record.id})' for record in records[:_SHOWN])
    summary = f"0.1.0 made {counted(len(records), 'record')} of {name} global, which reach every project: {examples}."
    mend = f"`erstwhile rescope --space {name}` lists them. Add `--to personal`, or another project, to move them."
    return warning("scopes", summary, mend)
