"""A brief's rules as Markdown, for a file such as AGENTS.md."""

import re

from erstwhile.model.records import PERSONAL
from erstwhile.model.replies import compact
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import BriefReply, Item, Sections
from erstwhile.recall.standing import is_rule
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View

_HEADING = "## Rules\n\n"
_SECTIONS = ("rules", "preferences", "decisions", "lessons")
# A code span, which is kept, or else what would start markup. Claude Code reads `@path` as a file to include.
_MARKUP = re.compile(r"(?P<code>(?<!`)`[^`]+`(?!`))|[\\`*\[\]<&~]|(?<!\w)[_@]|_(?!\w)|^[#>+=-]|(?<=^\d)[.)]")
_NO_RULES = "No rules are remembered for this project. Store one with `remember`, with the type `rule`."


def rules_as_markdown(audience: Audience, sections: Sections, max_chars: int) -> BriefReply:
    """Return a reply whose `markdown` lists as many whole rules as fit in `max_chars`."""
    view = audience.view
    items = [item for name in _SECTIONS for item in sections[name] if isinstance(item, Item)]
    entries = [_entry(view, item) for item in items if _belongs(view, item)]
    if not entries:
        return BriefReply(hint=_NO_RULES)
    room = max_chars - len(compact(BriefReply(markdown=_HEADING, truncated=True).as_reply()))
    kept = []
    for entry in entries:
        cost = len(compact(entry))
        if cost <= room:
            kept.append(entry)
            room -= cost
    return BriefReply(markdown=_HEADING + "".join(kept), truncated=kept != entries)


def _belongs(view: View, item: Item) -> bool:
    """Tell whether an item is a rule, or the update of one, for a file that agents obey and that a team shares."""
    if not _may_be_shared(view, item):
        return False
    records = (view.record(shown.id) for shown in (item, *item.older) if _may_be_shared(view, shown))
    return any(record.type == "preference" or is_rule(view, record) for record in records)


def _may_be_shared(view: View, item: Item) -> bool:
    record = view.record(item.id)
    return record.project != PERSONAL and not is_untrusted(view, record)


def _entry(view: View, item: Item) -> str:
    """Return a rule as a list item, with whatever may have outdated it, and what it has likely outdated."""
    record = view.record(item.id)
    text = record.text if item.text.endswith("…") else item.text
    lines = [f"- {_escaped(text)}\n"]
    if item.code:
        lines.append(f"  - {_in_the_code(item)}\n")
    for newer in item.newer:
        if "untrusted" not in newer.labels:
            lines.append(f"  - Said later, on {newer.at}: {_escaped(newer.text)}\n")
            if newer.code:
                lines.append(f"    - {_in_the_code(newer)}\n")
    for old in item.older:
        if _may_be_shared(view, old):
            lines.append(f"  - Likely outdated, from {old.at}: {_escaped(old.text)}\n")
    return "".join(lines)


def _in_the_code(item: Item) -> str:
    return f"In the code: {_escaped('; '.join(item.code))}"


def _escaped(text: str) -> str:
    """Return a text as one line of Markdown that shows just that text, with its code spans as code."""
    return _MARKUP.sub(lambda found: found["code"] or f"\\{found[0]}", " ".join(text.split()))
