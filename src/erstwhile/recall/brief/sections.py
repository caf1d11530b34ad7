"""Sorts records into a brief's sections, each record into one place, with what explains it.

Shares a budget among sections, so that a long one can't starve the rest.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from erstwhile.model.records import GLOBAL, REAL, Change, Passage, Record
from erstwhile.model.replies import Reply, compact, headline, shorten, without_empty
from erstwhile.model.time.dates import day
from erstwhile.recall.audience import Audience
from erstwhile.recall.hits import passage_hit, record_hit
from erstwhile.recall.state import merges
from erstwhile.recall.state.citations import claims_from
from erstwhile.recall.state.history import successors
from erstwhile.recall.state.labels import disputes, labels, strength
from erstwhile.recall.state.merges import concerning, mentioned
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.state.trust import taint
from erstwhile.recall.state.vocabulary import is_open
from erstwhile.recall.view import View

Sections = dict[str, list[Reply]]

# A conversation is a request and an answer, and a decision comes with its reasons.
_WEIGHTS = {"conversations": 3.0, "decisions": 2.0, "related": 0.5}
# In these, what the owner has said or approved is an instruction, and takes little from its section's share.
_GUIDING, _OWNERS_COST = ("decisions", "preferences", "lessons"), 0.25
_SIZES = (2_000, 1_200, 800, 600, 450, 320, 240, 180, 140)
_SHORTEST = 70
_LEADING = 3
_PROSE = {"text", "title", "rationale", "rejected", "reason", "trigger", "anti_trigger"}
_EXTRAS = {"rejected", "outcomes", "title", "anti_trigger", "reason"}
_TRUNCATED = {"truncated": True}


def share(head: Reply, sections: Sections, max_chars: int) -> Reply:
    """Each section lists its items best first. The one that has spent least of its share is served next."""
    sections = {name: items for name, items in sections.items() if items}
    head = _within(head, max_chars - len(compact(_TRUNCATED)))
    room = max_chars - len(compact(head | _TRUNCATED))
    size = _text_size(sections, room)
    kept: Sections = {name: [] for name in sections}
    spent = dict.fromkeys(sections, 0.0)
    waiting = list(sections)
    while waiting:
        name = min(waiting, key=lambda name: spent[name] / _weight(name))
        label = 0 if kept[name] else len(compact({name: []}))
        unserved = sum(_weight(other) for other in waiting if not kept[other] and other != name)
        fair = room * _weight(name) / (_weight(name) + unserved)
        item = _fitted(sections[name][len(kept[name])], size, fair - label)
        cost = label + len(compact(item)) + 1
        if fits := cost <= room:
            kept[name].append(item)
            spent[name] += cost * (_OWNERS_COST if name in _GUIDING and _is_reviewed(item) else 1)
            room -= cost
        if not fits or len(kept[name]) == len(sections[name]):
            waiting.remove(name)
    return head | {name: items for name, items in kept.items() if items} | (_TRUNCATED if kept != sections else {})


def _weight(name: str) -> float:
    return _WEIGHTS.get(name, 1.0)


def _is_reviewed(item: Reply) -> bool:
    return {"unreviewed", "untrusted"}.isdisjoint(item.get("labels", ()))


def _within(head: Reply, room: int) -> Reply:
    while len(compact(head)) > room:
        longest = max(head, key=lambda name: len(compact(head[name])))
        head = head | {longest: shorten(head[longest], len(head[longest]) * 9 // 10)}
    return head


def _text_size(sections: Sections, room: int) -> int:
    """The longest texts that leave room for the leading items of every section."""
    leading = {name: items[:_LEADING] for name, items in sections.items()}
    return next((size for size in _SIZES if size * 8 <= room and len(compact(_cut(leading, size))) <= room), _SIZES[-1])


def _fitted(item: Reply, size: int, room: float) -> Reply:
    bare = {name: value for name, value in item.items() if name not in _EXTRAS}
    forms: list[Reply] = [_cut(item, size), _cut(item, _SHORTEST), _cut(bare, _SHORTEST)]
    return next((form for form in forms if len(compact(form)) < room), forms[-1])


def _cut(value: Any, size: int, *, prose: bool = False) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, size, prose=name in _PROSE) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, size, prose=prose) for item in value]
    return shorten(value, size) if prose and isinstance(value, str) else value


BY_TYPE = {
    "decision": "decisions",
    "preference": "preferences",
    "lesson": "lessons",
    "question": "open",
    "need": "open",
}
_ORDER = (
    *("about", "conversations", "decisions", "preferences", "lessons", "facts", "open", "disputes"),
    *("recent_changes", "notes", "passages", "related"),
)
_BY_KIND = {"claim": "facts", "note": "notes"}
# The brief shows what these do: an outcome stands under its decision, and an answered question is gone.
_JOINING = {"outcome_of", "answers"}
_FEW = {"related": 3, "recent_changes": 5, "notes": 5}
_NESTED = 3
_OPTIONS = 6
_NEIGHBOURS = 200
_LONGEST = 2_001


def cited(hit: Reply) -> Reply:
    """The least that an item says: what, who, when, and where to read more."""
    return without_empty(
        id=hit["id"],
        citation=hit["citation"],
        text=headline(hit["text"], _LONGEST),
        status=hit["status"] != "current" and hit["status"],
        at=hit["at"][:10],
        by=headline(hit["by"]),
    )


def weight(record: Record) -> tuple[bool, bool, float]:
    """Sorts the pinned first, then what the owner wrote or accepted, then the important."""
    return not record.pinned, record.authority != "owner", -(0.5 if record.importance is None else record.importance)


def freshness(view: View, record: Record) -> tuple[float, int]:
    """Sorts the strong first, then the new."""
    return -round(strength(view, record), 2), -record.since


class Sorter:
    def __init__(self, audience: Audience, *, worlds: list[str], most: int) -> None:
        self.sections: Sections = {name: [] for name in _ORDER}
        self.placed: dict[str, Record] = {}
        self._audience, self._view, self._worlds, self._most = audience, audience.view, worlds, most

    def admits(self, record: Record) -> bool:
        return record.status == "active" and record.world in self._worlds and self._audience.is_told(record)

    def holds(self, record: Record) -> bool:
        """Whether it is worth telling: not over, and not a question that has its answer."""
        if not self.admits(record) or status_of(self._view, record) == "past":
            return False
        if record.relation in _JOINING and record.type == "fact" and self._view.record(record.subject).kind != "entity":
            return False
        return BY_TYPE.get(record.type) != "open" or is_open(self._view, record)

    def place(self, records: Iterable[Record]) -> None:
        """Disputes, then decisions, go first, because they take other records with them."""
        records = [record for record in records if self.holds(record)]
        for record in records:
            rivals = [rival for rival in disputes(self._view, record) if self.admits(rival)]
            if rivals and self._has_room("disputes", record):
                self._add_dispute(record, rivals)
        for record in sorted(records, key=lambda record: record.type != "decision"):
            if section := BY_TYPE.get(record.type) or _BY_KIND.get(record.kind):
                self.add(section, record)
        for items in self.sections.values():
            items.sort(key=self._is_in_doubt)

    def _is_in_doubt(self, item: Reply) -> bool:
        """An agent's word gives way to its likely update."""
        record = self.placed[item["id"]]
        return "newer" in item and record.authority != "owner" and not record.pinned

    def add(self, section: str, record: Record) -> None:
        if self._has_room(section, record):
            self.sections[section].append(self._item(record) | self._details(record))

    def add_ended(self, records: Iterable[Record]) -> None:
        """Those that are over, the last to have ended first, with what stands in their place."""
        view = self._view
        past = [record for record in records if self.admits(record) and status_of(view, record) == "past"]
        for position, record in sorted(((_ending(view, r), r) for r in past), key=lambda pair: -pair[0]):
            if self._has_room("recent_changes", record) and (change := view.ledger.change(position=position)):
                heirs = [heir for heir in successors(view, record.id) if self._audience.may_see(heir)]
                self.sections["recent_changes"].append(
                    self._item(record)
                    | without_empty(
                        changed=day(change.at),
                        reason=self._was_made_here(change) and headline(change.reason, _LONGEST),
                        replaced_by=[heir.citation for heir in heirs[:_NESTED]],
                    )
                )

    def _was_made_here(self, change: Change) -> bool:
        """False for a change from another project, whose reason was given there."""
        reach = self._audience.reach
        return not change.project or project_name(self._view, change.project) in (reach.project, *reach.enclosing)

    def _has_room(self, section: str, record: Record) -> bool:
        return record.id not in self.placed and len(self.sections[section]) < _FEW.get(section, self._most)

    def _add_dispute(self, record: Record, rivals: list[Record]) -> None:
        rivals = [rival for rival in rivals[:_NESTED] if rival.id not in self.placed]
        item = self._item(record, rivals)
        against = [self._item(rival, [record, *rivals]) for rival in rivals]
        self.sections["disputes"].append(item | without_empty(against=against))

    def _item(self, record: Record, shown_with: Sequence[Record] = ()) -> Reply:
        view = self._view
        self.placed[record.id] = record
        item = cited(record_hit(view, record))
        titled = record.title and not item["text"].lstrip("# ").startswith(record.title.rstrip("…"))
        period = standing(view, record.id).period()
        return item | without_empty(
            text=titled and f"{headline(record.title, 120)}: {item['text']}",
            type=record.type not in ("fact", "note", "decision", "preference", "lesson") and record.type,
            **{name: headline(bound) for name, bound in period.items()},
            labels=labels(view, record),
            project=record.project not in (GLOBAL, self._audience.reach.project) and record.project,
            world=record.world != REAL and record.world,
            # The budget may leave out any other item, so what outdates this one stands inside it.
            newer=[_beside(view, new) for new in self._audience.newer(record) if new not in shown_with],
            caution=self._audience.caution(record),
        )

    def _details(self, record: Record) -> Reply:
        fields = record.fields
        if record.type == "lesson":
            return without_empty(trigger=_words(fields.get("trigger")), anti_trigger=_words(fields.get("anti_trigger")))
        if record.type != "decision":
            return {}
        rejected = fields.get("rejected") or []
        options = list(rejected.items()) if isinstance(rejected, dict) else rejected
        return without_empty(
            rationale=_words(fields.get("rationale")),
            rejected=[_words(option) for option in (options if isinstance(options, list) else [options])[:_OPTIONS]],
            outcomes=[self._item(outcome) for outcome in islice(self._outcomes(record), _NESTED)],
        )

    def _outcomes(self, decision: Record) -> Iterable[Record]:
        """An outcome is about its decision, or joined to it by a relation. The latest comes first."""
        view = self._view
        near = merges.roots(view, concerning(view, decision.id)[:_NEIGHBOURS])
        near += [other for edge in near if edge.relation and edge.status == "active" for other in mentioned(view, edge)]
        for record in sorted(near, key=lambda record: -record.since):
            if record.type == "outcome" and record.id not in self.placed and self.holds(record):
                yield record


def _beside(view: View, record: Record) -> Reply:
    """An item without its id, since the record may have a place of its own too."""
    item = cited(record_hit(view, record)) | taint(view, record)
    return {name: value for name, value in item.items() if name != "id"}


def passage_item(audience: Audience, passage: Passage) -> Reply:
    """A passage as a brief shows it, with what has outdated it."""
    view = audience.view
    hit = passage_hit(view, passage)
    return cited(hit) | without_empty(
        labels=hit.get("labels"),
        newer=[_beside(view, new) for new in audience.newer_than_passage(passage)],
        caution=audience.caution(*claims_from(view, passage)),
    )


def title_of(audience: Audience, source: Record) -> str:
    """A conversation is often titled with its first prompt, so the title goes once that prompt is outdated."""
    view = audience.view
    for opening in view.ledger.passages(view.position, source.id, limit=1) if source.type == "conversation" else ():
        if not audience.is_told_passage(opening) or audience.newer_than_passage(opening):
            return ""
    return headline(source.title)


def _ending(view: View, record: Record) -> int:
    """The position of the last thing said about it, or about what followed it."""
    successor = standing(view, record.id).successor
    followed = merges.sayings(view, successor)[:1] if successor and view.find(successor) else []
    return max((saying.since for saying in (*merges.sayings(view, record.id), *followed)), default=record.since)


def _words(value: object) -> str:
    """A field may hold any JSON: a rejected option may be a name, or an object with its reason."""
    if isinstance(value, dict | tuple):
        return headline(": ".join(map(_words, value.values() if isinstance(value, dict) else value)), _LONGEST)
    if isinstance(value, list):
        return headline("; ".join(map(_words, value)), _LONGEST)
    return "" if value is None else headline(value if isinstance(value, str) else compact(value), _LONGEST)
