"""The arguments of the tools that write. Their schemas and the CLI's flags are generated from these."""

from typing import Annotated, Literal

from pydantic import Field, SkipValidation

from erstwhile.model import limits
from erstwhile.model.arguments import (
    AnyCase,
    Date,
    End,
    Fields,
    Name,
    Sentence,
    Share,
    Slug,
    Start,
    Text,
    World,
    optional,
    several,
)
from erstwhile.model.intake import Arguments
from erstwhile.model.records import Kind


class Evidence(Arguments):
    passage: Name = optional("Passage id, or a source's id with a quote")
    quote: Sentence = optional("Verbatim")
    url: Sentence = ""
    commit: Name = ""
    path: Name = ""


class Content(Arguments):
    """What `remember` and `revise` can both say about a record."""

    text: Text = optional("One self-contained sentence; Markdown for a note")
    type: Slug = optional("fact, decision, preference, question, event, inference, lesson, person, ...")
    title: Name = optional("A note's title, an entity's name")
    subject: Name = optional("Entity name or any id")
    relation: Slug = optional("lives_in, works_at, uses, ...")
    object: Name = optional("Entity name or any id")
    value: Sentence = optional("A plain value, in place of object")
    valid_from: Start = optional("Date as stated (2025, 2025-03, ...) or label:TEXT. Never invent one")
    valid_until: End = optional("The same; or unknown if it is over")
    world: World = optional("Default real; else a fiction or scenario")
    project: Name = optional("Default: this repository; or global")
    confidence: Share | None = Field(default=None, description="The source's certainty")
    importance: Share | None = None
    pinned: bool | None = None
    fields: Fields = Field(default_factory=dict, description="E.g. a decision's rationale and rejected")
    about: list[Name] = several("Entity names or ids")
    tags: list[Name] = several()
    aliases: list[Name] = several()
    premises: list[Name] = several("Ids that an inference rests on")
    replaces: list[Name] = several("Ids that this outdates")
    evidence: list[Evidence] = several()


class NewMemory(Content):
    kind: Annotated[Kind, AnyCase] = Field(default="claim", description="Default claim, or as its type says")


Action = Literal[
    "correct",
    "end",
    "retract",
    "amend",
    "merge",
    "unmerge",
    "contradict",
    "variant",
    "confirm",
    "weaken",
    "archive",
    "restore",
    "rename_project",
    "undo",
]


class Revision(Content):
    id: Name = Field(description="A record's id or citation; a change's id for undo")
    action: Annotated[Action, AnyCase]
    others: list[Name] = several("Merged into id; contradicting it; its variants; for end, what replaced it")
    assertion: Name = optional("Whose period to amend")
    remove: list[Name] = several("amend: linked ids or names, or assertions' ids")


class Write(Arguments):
    space: Name = ""


class Decision(Write):
    reason: Sentence = ""
    certainty: Share | None = Field(default=None, description="How sure you are of this change")
    model: Name = optional("Your model's name")


# Items are validated one by one while the change is planned, so that one reply names every problem.
class Remember(Decision):
    memories: list[SkipValidation[NewMemory]] = Field(min_length=1, max_length=limits.BATCH)


class Revise(Decision):
    revisions: list[SkipValidation[Revision]] = Field(min_length=1, max_length=limits.BATCH)


class Verdict(Arguments):
    id: Name = Field(description="A finding's id, or a change's")
    verdict: Slug = Field(description="One that the finding lists; for a change, agree or dissent")
    reason: Sentence = ""
    text: Sentence = optional("Where the summary asks for it")
    until: Date = optional("For defer")


class Resolve(Decision):
    verdicts: list[SkipValidation[Verdict]] = Field(min_length=1, max_length=limits.BATCH)


class Settle(Arguments):
    """What is remembered of a verdict on a finding. No tool takes it: `resolve` makes it."""

    check: Slug
    subjects: list[Name] = several()
    state: Name = ""
    verdict: Slug
    reason: Sentence = ""
    until: Date = ""


class Approve(Decision):
    """The owner's alone: no tool takes it."""

    ids: list[Name] = Field(min_length=1)


class ReportUse(Write):
    ids: list[Name] = Field(min_length=1, max_length=limits.LIST)


class Message(Arguments):
    id: Name = ""
    speaker: Name = ""
    text: str
    at: Date = ""


class Ingest(Write):
    title: Name = ""
    text: str = optional("A document; or give messages")
    path: str = optional("Or a file in a folder that the owner allows")
    messages: list[Message] = Field(default_factory=list, max_length=limits.MESSAGES)
    publisher: Name = ""
    at: Date = optional("When it was said or published")
    source: Name = optional("Id of a source to append to")
    type: Slug = ""
    world: World = ""
    project: Name = ""
    tags: list[Name] = several()
