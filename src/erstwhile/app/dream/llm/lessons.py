"""The job `learn`: what a decision's recorded outcome teaches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm import grounding
from erstwhile.app.dream.llm.model import model_of
from erstwhile.app.dream.llm.prompts import Item, Line, Question, ask, mark_asked, untrusted_among, was_asked, wording
from erstwhile.app.reflect.findings import memory
from erstwhile.model.records import GLOBAL, Record, Step
from erstwhile.model.requests.types import Name, Sentence
from erstwhile.recall.state import merges
from erstwhile.recall.view import View

_ASKED = "model_learned"
_MAX_OUTCOMES = 10
_MAX_LESSONS = 3
_TASK = """
Here are a decision and how it turned out. Give at most three lessons that would help with a like decision, and only
those that an outcome shows. Each is an item:
{"action": "lesson", "text": "...", "outcome": "...", "quote": "..."}
- text: one or two sentences that are clear by themselves, in the terms that the data uses.
- outcome: the id of the outcome that shows it. quote: its words that do, copied exactly.
"""


class _Lesson(Item):
    text: Line
    outcome: Name
    quote: Sentence


class _Story(NamedTuple):
    """A decision, then its latest outcomes in one project."""

    project: str
    records: list[Record]


class _Case(NamedTuple):
    """A story as the model is shown it."""

    project: str
    decision: Record
    decided: str
    outcomes: dict[str, str]
    untrusted: list[str]


@job("learn", needs_model=True)
def lessons(context: Context) -> Iterator[Suggestion]:
    """Suggest the lessons that the model draws from each decision with new outcomes."""
    with context.view() as view:
        stories = [story for story in _stories(view) if not was_asked(view, _ASKED, story.records)]
    for project, story in model_of(context).setbacks.in_turn(stories, lambda story: [story.records[0].id]):
        decision, *outcomes = story
        with context.view() as view:
            texts = {outcome.id: wording(view, outcome) for outcome in outcomes}
            case = _Case(project, decision, wording(view, decision), texts, untrusted_among(view, story))
        data = {"decision": case.decided, "outcomes": [{"id": id, "text": text} for id, text in texts.items()]}
        steps = ask(context, Question([decision.id], _TASK, data), {"lesson": _Lesson}, partial(_grounded, case))
        if steps is not None:
            reason = f"Learned from how the decision {decision.id} turned out."
            yield Suggestion(steps[:_MAX_LESSONS], reason, [mark_asked(_ASKED, story)], project=project)


def _stories(view: View) -> list[_Story]:
    """Return the stories that keep to one project. A lesson from two would carry the text of one into the other."""
    outcomes: defaultdict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for edge in sorted(view.records(relation="outcome_of", status="active"), key=lambda edge: -edge.at):
        if not edge.object:
            continue
        decision = merges.root(view, edge.object)
        outcome = merges.root(view, edge.subject)
        projects = {decision.project, outcome.project} - {GLOBAL}
        if not projects:
            projects = {edge.project}
        if decision.status == outcome.status == "active" and len(projects) == 1:
            outcomes[decision.id, projects.pop()][outcome.id] = outcome
    return [
        _Story(project, [view.record(id), *list(found.values())[:_MAX_OUTCOMES]])
        for (id, project), found in outcomes.items()
    ]


def _grounded(case: _Case, lesson: _Lesson) -> Step:
    """Return the step that remembers a lesson, if its outcome bears it out."""
    outcome = grounding.shown(case.outcomes, lesson.outcome)
    grounding.check_quote(lesson.quote, outcome)
    grounding.check_borne_out(lesson.text, f"{case.decided} {outcome}")
    premises = [*dict.fromkeys([case.decision.id, lesson.outcome, *case.untrusted])]
    world = case.decision.world
    return memory(kind="claim", type="lesson", text=lesson.text, premises=premises, world=world, project=case.project)
