"""Which records are standing rules, whatever type their writer gave them, and which are trivia."""

from dataclasses import replace

from erstwhile.model.records import Record
from erstwhile.model.text.directives import RULE_WORDS, logs_a_chore, states_a_rule
from erstwhile.recall.newest import shortlist
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

# No vocabulary declares these types, so they have no half-life. The most binding come first.
RULE_TYPES = (
    "rule",
    "constraint",
    "policy",
    "instruction",
    "correction",
    "feedback",
    "convention",
    "guideline",
    "gotcha",
    "pitfall",
    "warning",
    "procedure",
    "workflow",
)
PLAIN_TYPES = ("fact", "note")
# A record of these types is a rule if it is worded as one.
_WORDED_TYPES = [*PLAIN_TYPES, "preference", "decision", "lesson"]
_MAX_READ = 1_000
_USUAL_IMPORTANCE = 0.5
_SLIGHT_IMPORTANCE = 0.2


def is_rule(view: View, record: Record) -> bool:
    """Tell whether a record is a rule by its type or its wording. Text from outside lays down none by its wording."""
    if record.kind not in ("claim", "note"):
        return False
    if record.type in RULE_TYPES:
        return True
    return record.type in _WORDED_TYPES and states_a_rule(record.text) and not is_untrusted(view, record)


def worded_as_rules(view: View, scope: Selection) -> list[Record]:
    """Return the records that are rules by their wording alone, however old."""
    selection = replace(scope, kinds=["claim", "note"], types=_WORDED_TYPES)
    records = shortlist(view, selection, _with_rule_words, limit=_MAX_READ)
    return [record for record in records if is_rule(view, record)]


def _with_rule_words(view: View, selection: Selection, limit: int) -> list[Record]:
    return view.tables.brief.opening_with_any(view.position, selection, RULE_WORDS, limit=limit)


def is_trivia(record: Record) -> bool:
    """Tell whether a record is a chore's log entry, or was marked as slight, and nobody has said that it matters."""
    importance = _USUAL_IMPORTANCE if record.importance is None else record.importance
    if record.pinned or record.relation or importance > _USUAL_IMPORTANCE:
        return False
    return importance <= _SLIGHT_IMPORTANCE or logs_a_chore(record.text)
