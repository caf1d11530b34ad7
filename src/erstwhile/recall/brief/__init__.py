"""`brief`: what an agent should know about a topic, an entity or a project, within a budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from erstwhile.model.replies import REFERENCE, compact, headline
from erstwhile.model.requests.reads import Brief
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.budget import fill
from erstwhile.recall.brief.items import BriefReply
from erstwhile.recall.brief.markdown import rules_as_markdown
from erstwhile.recall.brief.project import for_project
from erstwhile.recall.filters import misnamed, project_meant
from erstwhile.recall.reach import Reach
from erstwhile.recall.space import Space
from erstwhile.recall.view import View

if TYPE_CHECKING:
    from erstwhile.recall.search.query import Question

# A section gets about as many items as the whole budget could hold, within these bounds.
_CHARS_OF_AN_ITEM = 400
_MIN_ITEMS = 8
_MAX_ITEMS = 100


def compose_brief(
    space: Space, view: View, request: Brief, question: "Question", *, project: str, enclosing: Sequence[str]
) -> BriefReply:
    """Return the brief on the request's query, which `question` stands for, or without one on the project."""
    max_chars = request.max_chars
    if question.warning:
        max_chars -= len(compact({"warning": question.warning}))
    most = min(max(max_chars // _CHARS_OF_AN_ITEM, _MIN_ITEMS), _MAX_ITEMS)
    if request.markdown:
        most = _MAX_ITEMS
    reach = Reach.of(view, project, enclosing)
    if request.project:
        named = project_meant(view, request.project)
        reach = Reach(named, reach.enclosing if named == reach.project else ())
    audience = Audience(view, reach)
    if request.query:
        # The hook at a session's start imports this package, and needs no search.
        from erstwhile.recall.brief.topic import for_topic

        head = BriefReply(topic=headline(request.query))
        sections = for_topic(space, audience, request, question, most)
    else:
        head = BriefReply(project=headline(reach.project, 120))
        sections = for_project(audience, request, most)
    doubt = misnamed(view, project=[reach.project] if request.project else [], world=request.worlds)
    if request.markdown:
        rules = rules_as_markdown(audience, sections, max_chars)
        return replace(rules, warning=question.warning)
    if any(sections.values()):
        head = replace(head, hint=doubt, notice=REFERENCE)
    else:
        head = replace(head, hint=_why_empty(view, request, doubt))
    return replace(fill(head, sections, max_chars), warning=question.warning)


def _why_empty(view: View, request: Brief, doubt: str) -> str:
    """Return the hint of a brief without items. `doubt` is about a name in the request that the memory lacks."""
    if not view.position:
        return "The memory is empty. Store things with `remember`, or run `erstwhile import` on past conversations."
    if request.query:
        return doubt or "Nothing remembered for this project is close to this. `search` covers every project."
    return f"Nothing to tell about this project yet. {doubt or '`search` covers every project.'}"
