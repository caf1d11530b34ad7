"""A part of the job `consolidate`: a summary of one thing, each sentence with the claims that it rests on."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pydantic import Field

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm import grounding
from erstwhile.app.dream.llm.model import model_of
from erstwhile.app.dream.llm.prompts import Item, Line, Question, ask, mark_asked, untrusted_among, was_asked, wording
from erstwhile.app.reflect.findings import Scope, memory
from erstwhile.model.identity import field_facet
from erstwhile.model.records import Record, Step
from erstwhile.model.replies import headline
from erstwhile.model.requests.types import Name
from erstwhile.model.time.dates import day
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.view import View

_ASKED = "model_summarised"
_MIN_CLAIMS = 5
_MAX_CLAIMS = 30
_MIN_CITED = 3
_TASK = """
Summarise these claims about one topic, in at most six sentences. Each sentence is an item:
{"action": "sentence", "text": "...", "cites": ["..."]}
- cites: the ids of the claims that say what the sentence says.
"""


class _Sentence(Item):
    text: Line
    cites: list[Name] = Field(min_length=1)


class _Topic(NamedTuple):
    entity: Record
    project: str
    claims: list[Record]


@job("consolidate", needs_model=True)
def summaries(context: Context) -> Iterator[Suggestion]:
    """Suggest a summary for each entity that has enough new claims."""
    with context.view() as view:
        topics = list(_topics(view))
    for topic in model_of(context).setbacks.in_turn(topics, _ids):
        with context.view() as view:
            if not _is_due(view, topic):
                continue
            texts = {claim.id: wording(view, claim) for claim in topic.claims}
        data = {"topic": topic.entity.title, "claims": [{"id": id, "text": text} for id, text in texts.items()]}
        ground = partial(_grounded, topic, texts)
        sentences = ask(context, Question(_ids(topic), _TASK, data), {"sentence": _Sentence}, ground)
        if sentences is None:
            continue
        steps = []
        if len({id for sentence in sentences for id in sentence.cites}) >= _MIN_CITED:
            with context.view() as view:
                steps.append(_note(view, topic, sentences))
        elif sentences:
            context.dropped["summary of too few claims"] += 1
        yield Suggestion(
            steps, f"Sums up {topic.entity.id}.", [mark_asked(_ASKED, topic.claims)], project=topic.project
        )


def _ids(topic: _Topic) -> list[str]:
    return [topic.entity.id, topic.project]


def _topics(view: View) -> Iterator[_Topic]:
    """Yield the entities that enough of the latest claims are about. A summary keeps to one project."""
    groups: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
    for claim in Scope(view).records(kinds=["claim"]):
        about = [link.target for link in view.links_from(claim.id) if link.kind == "about"]
        if claim.subject:
            about.insert(0, claim.subject)
        for entity in merges.roots(view, about):
            if entity.kind == "entity" and entity.status == "active":
                groups[entity.id, claim.project].append(claim)
    for (id, project), claims in groups.items():
        if len(claims) >= _MIN_CLAIMS:
            current = [claim for claim in claims if periods_of(view, claim.id).status == "current"]
            yield _Topic(view.record(id), project, current[:_MAX_CLAIMS])


def _earlier(view: View, topic: _Topic) -> list[Record]:
    """Return the topic's summaries that still hold."""
    notes = view.with_facet(field_facet("summary_of", topic.entity.id))
    own = (note for note in notes if (note.status, note.project) == ("active", topic.project))
    return [note for note in own if periods_of(view, note.id).status == "current"]


def _is_due(view: View, topic: _Topic) -> bool:
    """Tell whether a topic has enough new claims. One more is no reason for another summary."""
    since = max((note.at for note in _earlier(view, topic)), default=0)
    return sum(claim.at > since for claim in topic.claims) >= _MIN_CLAIMS and not was_asked(view, _ASKED, topic.claims)


def _grounded(topic: _Topic, texts: dict[str, str], sentence: _Sentence) -> _Sentence:
    cited = [grounding.shown(texts, id) for id in sentence.cites]
    grounding.check_borne_out(sentence.text, " ".join([topic.entity.title, *cited]))
    return sentence


def _note(view: View, topic: _Topic, sentences: list[_Sentence]) -> Step:
    """Return the step that remembers a summary in place of the earlier ones."""
    citations = {claim.id: claim.citation for claim in topic.claims}
    lines = []
    for sentence in sentences:
        sources = ", ".join(citations[id] for id in sentence.cites)
        lines.append(f"- {sentence.text} ({sources})")
    cited = [id for sentence in sentences for id in sentence.cites]
    return memory(
        kind="note",
        type="summary",
        title=f"{headline(topic.entity.title, 200)}, as of {day(view.now)}",
        text="\n".join(lines),
        fields={"summary_of": topic.entity.id},
        about=[topic.entity.id],
        premises=[*dict.fromkeys([*cited, *untrusted_among(view, topic.claims)])],
        replaces=[note.id for note in _earlier(view, topic)],
        world=topic.entity.world,
        project=topic.project,
    )
