"""A part of the job `extract`: claims from the passages that nobody has read, each with its quote."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm import grounding
from erstwhile.app.dream.llm.grounding import Ungrounded
from erstwhile.app.dream.llm.model import model_of
from erstwhile.app.dream.llm.prompts import Item, Line, Question, ask
from erstwhile.app.reflect.findings import CHECKS, Scope, memory
from erstwhile.app.reflect.queue import findings
from erstwhile.app.reflect.unread import Batch, mark_read, next_batch
from erstwhile.model.records import Passage, Step, parse_citation
from erstwhile.model.replies import headline, without_empty
from erstwhile.model.requests.types import Name, Sentence, Slug
from erstwhile.model.time.dates import day
from erstwhile.model.time.mentions import dates_in
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.recall.hits import shown_world
from erstwhile.recall.state.trust import MACHINERY
from erstwhile.recall.state.vocabulary import vocabulary

_TASK = """
Take from these passages the few claims that will be worth knowing in a month. Leave out small talk, questions,
requests, passing states of work, and whatever an assistant only recalled. Each item looks like this:
{"action": "claim", "text": "...", "type": "fact", "passage": "...", "quote": "..."}
- text: one sentence that is clear by itself, in the passage's language, with names in place of pronouns.
- type: fact, decision, preference, event or outcome.
- passage: the id of the passage that says it. quote: the words that say it, copied exactly.
- Where it relates one named thing to another, add "subject", "relation", and either "object" (a name) or "value".
  Prefer the listed relations.
- Where the passage says when it happened or began, add "valid_from", and for its end "valid_until". Copy the
  passage's own words, such as "yesterday" or "March 2024". Never work out a date.
"""


class _Claim(Item):
    text: Line
    type: Literal["fact", "decision", "preference", "event", "outcome"] = "fact"
    passage: Name
    quote: Sentence
    subject: Name = ""
    relation: Slug = ""
    object: Name = ""
    value: Name = ""
    valid_from: Name = ""
    valid_until: Name = ""


@job("extract", needs_model=True)
def claims(context: Context) -> Iterator[Suggestion]:
    """Suggest the claims that the model finds in each unread source, a batch of passages at a time."""
    with context.view() as view:
        unread = [found.subjects[0] for found in findings(Scope(view), CHECKS["unread_sources"])]
        known = vocabulary(view).relations
    relations = [name for name, relation in known.items() if relation.one_at_a_time or relation.is_global]
    for source in model_of(context).setbacks.in_turn(unread, lambda source: [source.id]):
        batch = None
        while True:
            with context.view() as view:
                batch = next_batch(view, source, batch)
            if batch is None:
                break
            steps = _read(context, batch, relations)
            if steps is None:
                break
            name = f'"{headline(source.title)}" ({source.id})'
            if not steps:
                context.remarks.append(f"Found nothing to keep in {len(batch.passages)} of the passages of {name}.")
            yield Suggestion(steps, f"Read from {name}.", [mark_read(batch)], project=source.project)


def _read(context: Context, batch: Batch, relations: list[str]) -> list[Step] | None:
    """Return a step for each claim in a batch, or None if the model's answer was of no use."""
    # What a program put there is often the memory's own words coming back.
    passages = {passage.id: passage for passage in batch.passages if passage.speaker.lower() not in MACHINERY}
    if not passages:
        return []
    shown = [_shown_passage(passage) for passage in passages.values()]
    data = {"title": batch.source.title, "relations": relations, "passages": shown}
    question = Question([batch.source.id], _TASK, data)
    return ask(context, question, {"claim": _Claim}, partial(_grounded, batch, passages))


def _shown_passage(passage: Passage) -> dict[str, str]:
    said = "" if passage.at is None else day(passage.at)
    return without_empty(id=passage.id, speaker=passage.speaker, said=said, text=passage.text)


def _grounded(batch: Batch, passages: dict[str, Passage], claim: _Claim) -> Step:
    """Return the step that remembers a claim, if its passage bears it out."""
    passage = grounding.shown(passages, claim.passage)
    grounding.check_quote(claim.quote, passage.text)
    period = _period(claim, passage)
    # A pronoun's name may stand in an earlier message.
    messages = [f"{other.speaker} {other.text}" for other in passages.values()]
    triple = _triple(claim, " ".join([batch.source.title, *messages]))
    stated = " ".join([claim.text, *(triple.get(part, "") for part in ("subject", "object", "value"))])
    for date in period.values():
        stated = stated.replace(date, "")
    grounding.check_borne_out(stated, f"{passage.speaker} {passage.text}")
    return memory(
        kind="claim",
        text=claim.text,
        type=claim.type,
        project=batch.source.project,
        evidence=[{"passage": passage.id, "quote": claim.quote}],
        **triple,
        **period,
        **without_empty(world=shown_world(batch.source)),
    )


def _triple(claim: _Claim, context: str) -> dict[str, str]:
    """Return a claim's subject, relation and object or value. Half a triple is left off: the sentence stands alone."""
    if not (claim.subject and claim.relation and bool(claim.object) != bool(claim.value)):
        return {}
    names = [name for name in (claim.subject, claim.object) if name]
    if any(parse_citation(name) or re.fullmatch(r"memories\[\d+\]", name) for name in names):
        raise Ungrounded("unknown record")
    if claim.value:
        names.append(claim.value)
    grounding.check_named(names, context)
    return without_empty(subject=claim.subject, relation=claim.relation, object=claim.object, value=claim.value)


def _period(claim: _Claim, passage: Passage) -> dict[str, str]:
    """Return a claim's dates. An event whose quote names one date happened then, whether or not the model noticed."""
    start = claim.valid_from
    if not start and claim.type == "event":
        mentions = dates_in(claim.quote, passage.at or 0)
        if len(mentions) == 1:
            start = " ".join(claim.quote[mentions[0].start : mentions[0].end].split())
    text = " ".join(passage.text.split())
    period = {}
    for bound, given in (("valid_from", start), ("valid_until", claim.valid_until)):
        if given.lower() not in ("", UNKNOWN, "open"):
            period[bound] = grounding.stated_date(given, text, passage.at)
    return period
