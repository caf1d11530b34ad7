"""What a space holds for a moment of need, as the text that the hook adds. It needs no index and no model."""

from collections.abc import Sequence

from erstwhile.clients.hooks.context import HookContext, brief_within, fenced, fits
from erstwhile.clients.hooks.file_rules import about_files, of_project
from erstwhile.clients.hooks.fixes import fix_for
from erstwhile.clients.hooks.need import Need
from erstwhile.model.replies import records_in
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import BriefReply, Item, Sections
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.reach import Reach
from erstwhile.recall.space import Space

_FILE_CHARS = 2_500
_RULES_CHARS = 4_000
_FILE_LEAD = "The Erstwhile memory holds these rules and decisions about the file that was just read or edited."
_RULES_LEAD = "The Erstwhile memory holds these rules for this project."
_FIX_LEAD = "The Erstwhile memory has seen this error before. This is what was done then, until the command passed."


def advice(
    space: Space,
    project: str,
    need: Need,
    told: set[str],
    max_chars: int,
    enclosing: Sequence[str] = (),
    code: CallerCode | None = None,
) -> HookContext:
    """Return what bears on a need, without what the agent was `told` before."""
    with space.view(code=code) as view:
        audience = Audience(view, Reach.of(view, project, enclosing), trusted_only=True)
        if need.paths:
            return _as_context(_FILE_LEAD, about_files(audience, need, told), min(max_chars, _FILE_CHARS))
        if not need.errors:
            return _as_context(_RULES_LEAD, of_project(audience, told), min(max_chars, _RULES_CHARS))
        fix = fix_for(audience, need)
    if fix is None or fix.id in told or not fits(fenced(_FIX_LEAD, [fix]), max_chars):
        return HookContext("", [])
    return HookContext(fenced(_FIX_LEAD, [fix]), [fix.id], [fix])


def _as_context(lead: str, sections: Sections, max_chars: int) -> HookContext:
    brief = brief_within(lead, BriefReply(), sections, max_chars) if any(sections.values()) else None
    if brief is None or not brief.sections:
        return HookContext("", [])
    citations = [part.citation for part in records_in(brief) if isinstance(part, Item)]
    return HookContext(fenced(lead, [brief]), [citation.partition("@")[0] for citation in citations], [brief])
