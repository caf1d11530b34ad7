"""Sorts records into a brief's sections: each record into one place, with what explains it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from erstwhile.model.records import GLOBAL, Change, Record
from erstwhile.model.replies import compact, headline
from erstwhile.model.time.dates import day
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import LONGEST_TEXT, Item, Sections, newer_item, older_item
from erstwhile.recall.hits import RecordHit
from erstwhile.recall.standing import PLAIN_TYPES, RULE_TYPES, is_rule
from erstwhile.recall.state import merges, similar
from erstwhile.recall.state.code_changes import code_changes, preload_code
from erstwhile.recall.state.history import successors
from erstwhile.recall.state.labels import disputes, strength
from erstwhile.recall.state.merges import concerning, mentioned
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.status import periods_of, status_of
from erstwhile.recall.state.vocabulary import is_open
from erstwhile.recall.view import View

_TODO_TYPES = ("todo", "to_do", "task")
# No vocabulary declares a to-do's fields, so these are the states that writers give one that is over.
_CLOSED_STATES = ("done", "completed", "complete", "finished", "closed", "resolved", "dropped", "cancelled", "canceled")
SECTION_BY_TYPE = {
    **dict.fromkeys(RULE_TYPES, "rules"),
    **dict.fromkeys(_TODO_TYPES, "open"),
    "decision": "decisions",
    "preference": "preferences",
    "lesson": "lessons",
    "question": "open",
    "need": "open",
}
_SECTION_BY_KIND = {"claim": "facts", "note": "notes"}
_SECTION_ORDER = (
    "about",
    "rules",
    "preferences",
    "open",
    "conversations",
    "decisions",
    "lessons",
    "facts",
    "disputes",
    "recent_changes",
    "commits",
    "notes",
    "passages",
    "related",
)
# A plain fact that updates an item of these sections takes its place there.
_INHERITED_SECTIONS = ("rules", "preferences", "decisions", "lessons")
_CAPACITIES = {"rules": 200, "related": 3, "recent_changes": 5, "notes": 5}
# An item doesn't name these types, since its section does.
_EVIDENT_TYPES = ("rule", "fact", "note", "decision", "preference", "lesson")
# The brief shows what these relations do: an outcome stands under its decision, and an answered question is gone.
_JOINING_RELATIONS = {"outcome_of", "answers"}
_MAX_NESTED = 3
_MAX_OPTIONS = 6
_MAX_CONCERNING = 200


def weight(record: Record) -> tuple[bool, bool, float]:
    """Return a sort key that puts the pinned first, then what the owner wrote or accepted, then the important."""
    importance = 0.5 if record.importance is None else record.importance
    return not record.pinned, record.authority != "owner", -importance


def standing(view: View, record: Record) -> tuple[object, ...]:
    """Return a sort key by `weight`, that puts last among equals those whose code has moved on."""
    return *weight(record), bool(code_changes(view, record))


def freshness(view: View, record: Record) -> tuple[float, int]:
    """Return a sort key that puts the strong first, then the new."""
    return -round(strength(view, record), 2), -record.since


class Sorter:
    """Collects a brief's sections. No record is placed twice, and no section gets more than `most` items."""

    def __init__(self, audience: Audience, *, worlds: list[str], most: int) -> None:
        self.placed: dict[str, Record] = {}
        self._sections: dict[str, list[Item]] = {name: [] for name in _SECTION_ORDER}
        self._audience = audience
        self._view = audience.view
        self._worlds = worlds
        self._most = most

    def sections(self) -> Sections:
        """Return every section in the brief's order, the empty ones too."""
        return {name: list(items) for name, items in self._sections.items()}

    def admits(self, record: Record) -> bool:
        """Tell whether a record may be in this brief at all."""
        return record.status == "active" and record.world in self._worlds and self._audience.is_told(record)

    def holds(self, record: Record) -> bool:
        """Tell whether a record is admitted, is not over or answered, and is worth an item of its own."""
        if not self.admits(record) or status_of(self._view, record) == "past":
            return False
        is_joining = record.relation in _JOINING_RELATIONS and record.type == "fact"
        if is_joining and self._view.record(record.subject).kind != "entity":
            return False
        if record.type in _TODO_TYPES:
            return not _is_done(record)
        return SECTION_BY_TYPE.get(record.type) != "open" or is_open(self._view, record)

    def place(self, records: Iterable[Record]) -> None:
        """Put each record that holds into its section.

        Disputes, then decisions, go first, because they take other records with them.
        """
        records = list(records)
        preload_code(self._view, records)
        records = [record for record in records if self.holds(record)]
        similar.preload_newer(self._view, records)
        for record in records:
            rivals = [rival for rival in disputes(self._view, record) if self.admits(rival)]
            if rivals and self._has_room("disputes", record):
                self._add_dispute(record, rivals)
        for record in sorted(records, key=lambda record: record.type != "decision"):
            section = self._section_of(self._leader(record))
            if section:
                self.add(section, record)
        for items in self._sections.values():
            items.sort(key=self._is_in_doubt)

    def add(self, section: str, record: Record) -> None:
        """Put a record into a section, unless that is full or the record has a place already.

        A likely outdated claim gives its place to its update, and stands inside that.
        """
        leader = self._leader(record)
        if not self._has_room(section, leader):
            return
        older = [old for old in self._audience.older(leader) if self.holds(old) and old.id not in self.placed]
        older.sort(key=lambda old: old.id != record.id)
        self.placed.update((old.id, old) for old in older)
        item = self._with_details(self._item(leader), leader)
        folded = tuple(older_item(self._view, old) for old in older[:_MAX_NESTED])
        self._sections[section].append(replace(item, older=folded))

    def add_ended(self, records: Iterable[Record]) -> None:
        """Add those of the records that are over, the last to have ended first, with what replaced them."""
        view = self._view
        past = [record for record in records if self.admits(record) and status_of(view, record) == "past"]
        ended_at = {record.id: _last_position(view, record) for record in past}
        for record in sorted(past, key=lambda record: -ended_at[record.id]):
            if not self._has_room("recent_changes", record):
                continue
            change = view.ledger.change(position=ended_at[record.id])
            if change:
                self._sections["recent_changes"].append(self._ended_item(record, change))

    def _leader(self, record: Record) -> Record:
        """Return the record whose item shows this one: its likely update, or else itself."""
        update = self._audience.update_of(record)
        return update if update and self.holds(update) else record

    def _section_of(self, record: Record) -> str | None:
        section = self._own_section(record)
        if section != "facts":
            return section
        of_older = map(self._own_section, self._audience.older(record))
        return next((name for name in of_older if name in _INHERITED_SECTIONS), section)

    def _own_section(self, record: Record) -> str | None:
        if record.type in PLAIN_TYPES and is_rule(self._view, record):
            return "rules"
        return SECTION_BY_TYPE.get(record.type) or _SECTION_BY_KIND.get(record.kind)

    def _is_in_doubt(self, item: Item) -> bool:
        """Tell whether an item is an agent's word with a likely update whose code holds, to which it gives way."""
        record = self.placed[item.id]
        has_update = any(not newer.code for newer in item.newer)
        return has_update and record.authority != "owner" and not record.pinned

    def _has_room(self, section: str, record: Record) -> bool:
        capacity = _CAPACITIES.get(section, self._most)
        return record.id not in self.placed and len(self._sections[section]) < capacity

    def _ended_item(self, record: Record, change: Change) -> Item:
        replacements = [newer for newer in successors(self._view, record.id) if self._audience.may_see(newer)]
        return replace(
            self._item(record),
            changed=day(change.at),
            reason=headline(change.reason, LONGEST_TEXT) if self._was_made_here(change) else "",
            replaced_by=tuple(newer.citation for newer in replacements[:_MAX_NESTED]),
        )

    def _was_made_here(self, change: Change) -> bool:
        """Return False for a change from another project, whose reason was given there."""
        reach = self._audience.reach
        return not change.project or project_name(self._view, change.project) in (reach.project, *reach.enclosing)

    def _add_dispute(self, record: Record, rivals: list[Record]) -> None:
        rivals = [rival for rival in rivals[:_MAX_NESTED] if rival.id not in self.placed]
        item = self._item(record, rivals)
        against = tuple(self._item(rival, [record, *rivals]) for rival in rivals)
        self._sections["disputes"].append(replace(item, against=against))

    def _item(self, record: Record, shown_with: Sequence[Record] = ()) -> Item:
        """Return a record's item, and note that the record has a place."""
        view = self._view
        self.placed[record.id] = record
        hit = RecordHit.of(view, record)
        item = Item.of(hit)
        text = item.text
        if record.title and not text.lstrip("# ").startswith(record.title.rstrip("…")):
            text = f"{headline(record.title, 120)}: {text}"
        return replace(
            item,
            text=text,
            type="" if record.type in _EVIDENT_TYPES else record.type,
            valid_from=headline(hit.valid_from),
            valid_until=headline(hit.valid_until),
            labels=self._audience.labels(record, hit.labels),
            project="" if record.project in (GLOBAL, self._audience.reach.project) else record.project,
            world=hit.world,
            newer=tuple(newer_item(view, newer) for newer in self._audience.newer(record) if newer not in shown_with),
            caution=self._audience.caution(record),
        )

    def _with_details(self, item: Item, record: Record) -> Item:
        """Add a lesson's triggers to its item, or a decision's reasons and outcomes."""
        fields = record.fields
        if record.type == "lesson":
            return replace(item, trigger=_words(fields.get("trigger")), anti_trigger=_words(fields.get("anti_trigger")))
        if record.type == "decision":
            return replace(
                item,
                rationale=_words(fields.get("rationale")),
                rejected=tuple(_words(option) for option in _rejected_options(record)[:_MAX_OPTIONS]),
                outcomes=tuple(self._item(outcome) for outcome in islice(self._outcomes(record), _MAX_NESTED)),
            )
        return item

    def _outcomes(self, decision: Record) -> Iterator[Record]:
        """Yield the outcomes that are about a decision, or joined to it by a relation, the latest first."""
        view = self._view
        near = merges.roots(view, concerning(view, decision.id)[:_MAX_CONCERNING])
        edges = [record for record in near if record.relation and record.status == "active"]
        near += [end for edge in edges for end in mentioned(view, edge)]
        for record in sorted(near, key=lambda record: -record.since):
            if record.type == "outcome" and record.id not in self.placed and self.holds(record):
                yield record


def _is_done(todo: Record) -> bool:
    return todo.fields.get("done") is True or str(todo.fields.get("status")).lower() in _CLOSED_STATES


def _last_position(view: View, record: Record) -> int:
    """Return the position of the last assertion about a record, or of the first about its successor."""
    assertions = list(merges.assertions_of(view, record.id))
    successor = periods_of(view, record.id).successor
    if successor and view.find(successor):
        assertions += merges.assertions_of(view, successor)[:1]
    return max((assertion.since for assertion in assertions), default=record.since)


def _rejected_options(decision: Record) -> list[object]:
    """Return a decision's rejected options, whether the field holds a list, an object of reasons, or just one."""
    rejected = decision.fields.get("rejected") or []
    if isinstance(rejected, dict):
        return list(rejected.items())
    if isinstance(rejected, list):
        return rejected
    return [rejected]


def _words(value: object) -> str:
    """Return a field's value as one line. It may be any JSON, such as an option with the reason against it."""
    if value is None:
        return ""
    if isinstance(value, str):
        text = value
    elif isinstance(value, dict):
        text = ": ".join(map(_words, value.values()))
    elif isinstance(value, tuple):
        text = ": ".join(map(_words, value))
    elif isinstance(value, list):
        text = "; ".join(map(_words, value))
    else:
        text = compact(value)
    return headline(text, LONGEST_TEXT)
