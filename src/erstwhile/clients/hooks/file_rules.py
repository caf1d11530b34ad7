"""`file` and `subagent-start`: the rules and decisions about a file, and the rules of the whole project."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from pathlib import PurePosixPath

from erstwhile.clients.hooks.need import Need
from erstwhile.model.code.mentions import Nearness, names_in, nearness
from erstwhile.model.identity import name_facet
from erstwhile.model.records import REAL, Record
from erstwhile.model.requests.reads import Brief
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import Item, Sections
from erstwhile.recall.brief.project import for_project
from erstwhile.recall.brief.sections import Sorter, weight
from erstwhile.recall.standing import PLAIN_TYPES, RULE_TYPES, is_rule
from erstwhile.recall.state import merges
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_GUIDING_TYPES = (*RULE_TYPES, "decision", "lesson", "preference")
_OPENING_CHARS = 500
_HANDLING = re.compile(
    r"\b(?:never|not|don['\u2019]?t|avoid|before|after|when(?:ever)?|if) (?:\w++ ){0,2}?(?:hand-)?"
    r"(?:edit|modif|chang|touch|delet|renam|reformat|overwrit)"
    r"|\b(?:re|auto-?)generate|\b(?:is|are) (?:generated|vendored|frozen|read-only|append-only)\b|\bby hand\b",
    re.IGNORECASE,
)
_ORDER = re.compile(r"(?:^|[:,] )(?:never|always|use|don['\u2019]?t|do not|avoid|keep)\b", re.IGNORECASE)
_IDENTIFIER = re.compile(r"[a-z][A-Z]|\w\(\)")
_FILE_NAME = re.compile(r"/|\w\.[a-z]{1,4}\W*+$")
_MAX_READ = 2_000
_MAX_WEIGHED = 40
_SHOWN = 6
_ITEMS_IN_A_SECTION = 15


def about_files(audience: Audience, need: Need, told: set[str]) -> Sections:
    """Return the rules and decisions about these files that were not `told`, those that name the file itself first."""
    view = audience.view
    scope = Selection(
        shares=audience.reach.shares, worlds=[REAL], kinds=["claim", "note"], types=[*_GUIDING_TYPES, *PLAIN_TYPES]
    )
    found: dict[str, tuple[Nearness, Record]] = {}
    for path in need.paths:
        for near, record in _naming(view, scope, path, cache(partial(need.short_names, path))):
            if not (_is_about_handling(record) or (need.is_edit and _is_about_whole_file(record))):
                continue
            if record.id not in found or near > found[record.id][0]:
                found[record.id] = near, record
    ranked = sorted(found.values(), key=lambda pair: (-pair[0], weight(pair[1])))
    sorter = Sorter(audience, worlds=[REAL], most=_MAX_WEIGHED)
    sorter.place([record for _, record in ranked if record.id not in told][:_MAX_WEIGHED])
    return {name: list(_untold(items, told)[:_SHOWN]) for name, items in sorter.sections().items()}


def of_project(audience: Audience, told: set[str]) -> Sections:
    """Return the part of the project's brief that lays down how to work."""
    view = audience.view
    sections: Sections = {}
    for name, items in for_project(audience, Brief(), _ITEMS_IN_A_SECTION).items():
        if name in ("rules", "preferences"):
            sections[name] = list(_untold(items, told))
        elif name in ("decisions", "lessons", "disputes"):
            sections[name] = [item for item in _untold(items, told) if is_rule(view, view.record(item.id))]
    return sections


def _naming(
    view: View, scope: Selection, path: str, short_names: Callable[[], Collection[str]]
) -> Iterable[tuple[Nearness, Record]]:
    """Yield the rules and decisions that name a file in their text, in their evidence or as their subject."""
    queries = view.tables.brief
    parts = PurePosixPath(path).parts
    for record in queries.naming_any(view.position, scope, [*parts, "*"], limit=_MAX_READ):
        near = nearness(names_in(f"{record.title}\n{record.text}"), path, short_names)
        if near and _is_guiding(view, record):
            yield near, record
    for id, cited in queries.cited_paths(view.position, scope, parts, limit=_MAX_READ):
        near = nearness(names_in(cited), path, short_names)
        if near and _is_guiding(view, view.record(id)):
            yield near, view.record(id)
    for entity in view.with_facet(name_facet(REAL, path), name_facet(REAL, parts[-1])):
        near = nearness([entity.title, *entity.aliases], path, short_names)
        concerning = merges.concerning(view, entity.id)[:_MAX_WEIGHED] if near else []
        yield from ((near, record) for record in merges.roots(view, concerning) if _is_guiding(view, record))


def _is_about_handling(record: Record) -> bool:
    """Tell whether a record says if and how a file may be changed, which is too late to hear after the first edit."""
    return bool(_HANDLING.search(record.text[:_OPENING_CHARS]))


def _is_about_whole_file(record: Record) -> bool:
    """Tell whether a record bears on any edit of a file. A remark on one function in it rarely does."""
    opening = record.text[:_OPENING_CHARS]
    words = (word for word in opening.split() if not _FILE_NAME.search(word))
    return bool(_ORDER.search(opening)) or not any(map(_IDENTIFIER.search, words))


def _is_guiding(view: View, record: Record) -> bool:
    return record.kind in ("claim", "note") and (record.type in _GUIDING_TYPES or is_rule(view, record))


def _untold(items: Iterable[object], told: set[str]) -> list[Item]:
    return [item for item in items if isinstance(item, Item) and item.id not in told]
