"""Checks for entities that lead nowhere, and for names that say nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from erstwhile.app.reflect.checks.housekeeping import is_important
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, no_change, revision
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.time.dates import DAY
from erstwhile.recall.view import View

_MOST_ENTITIES = 2_000
# A new entity is often made a moment before what is said about it.
_GRACE_DAYS = 7
# In lower case or with a capital first, so that IT and US pass.
_STAND_IN = re.compile(
    r"[Ii]t|[Hh]e|[Ss]he|[Tt]hey|[Tt]hem|[Tt]his|[Tt]hat|[Tt]hese|[Tt]hose"
    r"|(?i:some(one|body|thing)|(the )?(thing|stuff|other|entity|item|topic)s?( ?\d+)?"
    r"|untitled( ?\d+)?|unknown|unnamed|undefined|null|none|n/a|tbd|misc)"
    r"|[-_?.…\s]+"
)


class _Entity(NamedTuple):
    """What both checks need to know of an entity."""

    at: int
    is_bare: bool
    is_stand_in: bool


def _summary(entity: Record) -> _Entity:
    is_bare = not (entity.text or entity.fields or is_important(entity))
    return _Entity(entity.at, is_bare, is_stand_in=bool(_STAND_IN.fullmatch(entity.title)))


def _entities(scope: Scope) -> Iterator[tuple[str, _Entity]]:
    """Yield the newest entities with their ids, in the order written."""
    return reversed([*scope.summaries("entity", _MOST_ENTITIES, _summary).items()])


def _rename(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the new name as `text`.")
    return [revision(finding.subjects[0].id, "amend", title=verdict.text)]


@check(waits=False, archive=acting("archive"), keep=no_change)
def orphans(scope: Scope) -> Iterator[Finding]:
    """Find entities that are only a name, and lead nowhere."""
    view = scope.view
    before = view.now - _GRACE_DAYS * DAY
    bare = [id for id, entity in _entities(scope) if entity.is_bare and entity.at < before]
    alone = view.tables.housekeeping.unconnected(bare)
    summary = "This is only a name: nothing is said about it. Archive it, or keep it."
    for id in bare:
        if id in alone:
            yield Finding([view.record(id)], summary, 0.1)


@check(rename=_rename, archive=acting("archive"), keep=no_change)
def meaningless_names(scope: Scope) -> Iterator[Finding]:
    """Find entities whose name says nothing, such as "it" or "untitled"."""
    summary = "This name doesn't say what it stands for. To rename it, give `text`."
    for id, entity in _entities(scope):
        if entity.is_stand_in:
            yield Finding([scope.view.record(id)], summary, 0.3)
