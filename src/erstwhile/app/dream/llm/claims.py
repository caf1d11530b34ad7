"""extract: claims from the passages that nobody has read, each with its quote."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from erstwhile.app.dream.jobs import Context, Suggestion, job
from erstwhile.app.dream.llm import prompts
from erstwhile.app.dream.llm.prompts import Item, Line, Question, Ungrounded, ask, model_of
from erstwhile.app.reflect.checks.housekeeping import Batch, mark_read, next_batch
from erstwhile.app.reflect.findings import CHECKS, Scope, memory
from erstwhile.app.reflect.queue import findings
from erstwhile.model.records import REAL, Passage, Step, parse_citation
from erstwhile.model.replies import headline, without_empty
from erstwhile.model.requests.types import Name, Sentence, Slug
from erstwhile.model.time.dates import day
from erstwhile.model.time.mentions import dates_in
from erstwhile.model.time.periods import UNKNOWN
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
    with context.view() as view:
        unread = [found.subjects[0] for found in findings(Scope(view), CHECKS["unread_sources"])]
        relations = [name for name, one in vocabulary(view).relations.items() if one.one_at_a_time or one.is_global]
    for source in model_of(context).setbacks.in_turn(unread, lambda source: [source.id]):
        batch = None
        while True:
            with context.view() as view:
                batch = next_batch(view, source, batch)
            if batch is None or (steps := _read(context, batch, relations)) is None:
                break
            name = f'"{headline(source.title)}" ({source.id})'
            if not steps:
                context.remarks.append(f"Found nothing to keep in {len(batch.passages)} of the passages of {name}.")
            yield Suggestion(steps, f"Read from {name}.", [mark_read(batch)], project=source.project)


def _read(context: Context, batch: Batch, relations: list[str]) -> list[Step] | None:
    # What a program put there is often the memory's own words coming back.
    passages = {one.id: one for one in batch.passages if one.speaker.lower() not in MACHINERY}
    if not passages:
        return []
    shown = [
        without_empty(id=one.id, speaker=one.speaker, said=one.at is not None and day(one.at), text=one.text)
        for one in passages.values()
    ]
    data = {"title": batch.source.title, "relations": relations, "passages": shown}
    question = Question([batch.source.id], _TASK, data)
    return ask(context, question, {"claim": _Claim}, partial(_grounded, batch, passages))


def _grounded(batch: Batch, passages: dict[str, Passage], claim: _Claim) -> Step:
    passage = prompts.shown(passages, claim.passage)
    prompts.check_quote(claim.quote, passage.text)
    period = _period(claim, passage)
    # A pronoun's name may stand in an earlier message.
    triple = _triple(claim, " ".join([batch.source.title, *(f"{p.speaker} {p.text}" for p in passages.values())]))
    stated = " ".join([claim.text, *(triple.get(part, "") for part in ("subject", "object", "value"))])
    for date in period.values():
        stated = stated.replace(date, "")
    prompts.check_borne_out(stated, f"{passage.speaker} {passage.text}")
    return memory(
        kind="claim",
        text=claim.text,
        type=claim.type,
        project=batch.source.project,
        evidence=[{"passage": passage.id, "quote": claim.quote}],
        **triple,
        **period,
        **without_empty(world=batch.source.world != REAL and batch.source.world),
    )


def _triple(claim: _Claim, context: str) -> dict[str, str]:
    """Half a triple is left off: the sentence stands without it."""
    if not (claim.subject and claim.relation and bool(claim.object) != bool(claim.value)):
        return {}
    names = [name for name in (claim.subject, claim.object) if name]
    if any(parse_citation(name) or re.fullmatch(r"memories\[\d+\]", name) for name in names):
        raise Ungrounded("unknown record")
    prompts.check_named([*names, *filter(None, [claim.value])], context)
    return without_empty(subject=claim.subject, relation=claim.relation, object=claim.object, value=claim.value)


def _period(claim: _Claim, passage: Passage) -> dict[str, str]:
    """An event whose quote names one date happened then, whether or not the model noticed."""
    start = claim.valid_from
    if not start and claim.type == "event" and len(named := dates_in(claim.quote, passage.at or 0)) == 1:
        start = " ".join(claim.quote[named[0].start : named[0].end].split())
    return {
        bound: prompts.stated_date(given, " ".join(passage.text.split()), passage.at)
        for bound, given in (("valid_from", start), ("valid_until", claim.valid_until))
        if given.lower() not in ("", UNKNOWN, "open")
    }
