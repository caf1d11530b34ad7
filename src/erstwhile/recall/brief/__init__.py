"""`brief`: what an agent should know about a topic, an entity or a project, within a budget."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests.reads import Brief
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.project import for_project
from erstwhile.recall.brief.sections import share
from erstwhile.recall.brief.topic import Find, for_topic
from erstwhile.recall.filters import misnamed, project_meant
from erstwhile.recall.reach import Reach
from erstwhile.recall.view import View

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors

__all__ = ["brief"]

_CHARS_OF_AN_ITEM = 400
_FEWEST, _MOST = 8, 100


def brief(
    view: View,
    request: Brief,
    *,
    project: str,
    enclosing: Sequence[str],
    find: Find,
    vector: "Vectors | None" = None,
) -> Reply:
    """`find` searches within a reach for the request's query, and `vector` is the query's, if there is a model."""
    most = min(max(request.max_chars // _CHARS_OF_AN_ITEM, _FEWEST), _MOST)
    reach = Reach.of(view, project, enclosing)
    if request.project:
        named = project_meant(view, request.project)
        reach = Reach(named, reach.enclosing if named == reach.project else ())
    audience = Audience(view, reach)
    if request.query:
        head = {"topic": headline(request.query)}
        sections = for_topic(audience, request, find, vector, most)
    else:
        head = {"project": headline(reach.project, 120)}
        sections = for_project(audience, request, most)
    doubt = misnamed(view, project=[reach.project] if request.project else [], world=request.worlds)
    if any(sections.values()):
        return share(head | without_empty(hint=doubt, notice=REFERENCE), sections, request.max_chars)
    if not view.position:
        hint = "The memory is empty. Store things with `remember`, or run `erstwhile import` on past conversations."
    elif request.query:
        hint = doubt or "Nothing remembered for this project is close to this. `search` covers every project."
    else:
        hint = f"Nothing to tell about this project yet. {doubt or '`search` covers every project.'}"
    return share(head | {"hint": hint}, {}, request.max_chars)
