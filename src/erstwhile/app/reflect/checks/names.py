"""Checks for entities that lead nowhere, and for names that say nothing."""

import re
from collections.abc import Iterator

from erstwhile.app.reflect.checks.housekeeping import is_important
from erstwhile.app.reflect.findings import Finding, Scope, acting, check, no_change, revision
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record, Step
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.time.dates import DAY
from erstwhile.recall.view import View, per_view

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


@per_view
def _entities(view: View, *among: str) -> list[Record]:
    return view.records(id=view.tables.housekeeping.active_ids(view.position, "entity", [*among], _MOST_ENTITIES))


def _rename(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    if not verdict.text:
        raise Refused("Give the new name as `text`.")
    return [revision(finding.subjects[0].id, "amend", title=verdict.text)]


def _is_bare(entity: Record) -> bool:
    return not (entity.text or entity.fields or is_important(entity))


@check(waits=False, archive=acting("archive"), keep=no_change)
def orphans(scope: Scope) -> Iterator[Finding]:
    """Find entities that are only a name, and lead nowhere."""
    view = scope.view
    before = view.now - _GRACE_DAYS * DAY
    bare = [entity for entity in _entities(view, *scope.among) if _is_bare(entity) and entity.at < before]
    alone = view.tables.housekeeping.unconnected([entity.id for entity in bare])
    for entity in bare:
        if entity.id in alone:
            yield Finding([entity], "This is only a name: nothing is said about it. Archive it, or keep it.", 0.1)


@check(rename=_rename, archive=acting("archive"), keep=no_change)
def meaningless_names(scope: Scope) -> Iterator[Finding]:
    """Find entities whose name says nothing, such as "it" or "untitled"."""
    for entity in _entities(scope.view, *scope.among):
        if _STAND_IN.fullmatch(entity.title):
            yield Finding([entity], "This name doesn't say what it stands for. To rename it, give `text`.", 0.3)
