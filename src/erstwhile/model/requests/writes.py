"""The arguments of the tools that write. Their schemas and the CLI's flags are generated from these."""

from typing import Annotated, Literal

from pydantic import SkipValidation

from erstwhile.model import limits
from erstwhile.model.records import Kind
from erstwhile.model.requests.types import (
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
    described,
    optional,
    several,
)
from erstwhile.model.requests.validation import Arguments

_TURN = '{"speaker": "user", "text": "..."}'
_SHAPES = f'A memory is {{"text": "..."}}, in `memories`. A conversation goes to `ingest`, as "messages": [{_TURN}].'


class Evidence(Arguments):
    """Something that a memory rests on."""

    passage: Name = optional("Passage id, or a source's id with a quote")
    quote: Sentence = optional(
        "Verbatim. Alone, it is your report of what the user said",
        more="Words that stand in the passage. Without one, they are kept unchecked",
    )
    url: Sentence = optional(more="A page that says so")
    commit: Name = optional(more="A commit that shows it")
    path: Name = optional(more="A file that shows it")


class Content(Arguments):
    """What `remember` and `revise` can both say about a record."""

    text: Text = optional("One self-contained sentence; Markdown for a note")
    type: Slug = optional(
        "fact, decision, preference, rule, convention, gotcha, procedure, todo, question, event, lesson, person, ..."
    )
    title: Name = optional("A note's title, an entity's name")
    subject: Name = optional("Entity name or any id")
    relation: Slug = optional("has_version, works_at, uses, ...")
    object: Name = optional("Entity name or any id")
    value: Sentence = optional("A plain value, in place of object")
    valid_from: Start = optional("Date as stated (2025, 2025-03, today, ...) or label:TEXT. Never invent one")
    valid_until: End = optional("The same; or unknown if it is over")
    world: World = optional("Default real; else a fiction or scenario")
    project: Name = optional("Default: briefed in this one only. global: in all, for the user's lasting preferences")
    confidence: Share | None = described("The source's certainty, 0 to 1", more="The source's certainty", default=None)
    importance: Share | None = described("0 to 1", more="How much it matters", default=None)
    pinned: bool | None = described("Never fades, and leads its part of a brief; same scope", default=None)
    fields: Fields = described("E.g. a decision's rationale and rejected", default_factory=dict)
    about: list[Name] = several("Entity names or ids")
    tags: list[Name] = several(more="Words to filter by")
    aliases: list[Name] = several(more="More names for it")
    premises: list[Name] = several("Ids that an inference rests on")
    replaces: list[Name] = several("Ids that this outdates")
    evidence: list[Evidence] = several(more="What it rests on")


# One item of `remember`. A docstring would become part of the schema.
class NewMemory(Content):
    hints = dict.fromkeys(("role", "content", "speaker"), _SHAPES)

    kind: Annotated[Kind, AnyCase] = described(
        "Default claim, or as its type says", more="Its type may decide", default="claim"
    )


Action = Literal[
    "correct",
    "end",
    "retract",
    "amend",
    "merge",
    "unmerge",
    "contradict",
    "coexist",
    "variant",
    "confirm",
    "weaken",
    "archive",
    "restore",
    "rename_project",
    "undo",
]


# One item of `revise`. A docstring would become part of the schema.
class Revision(Content):
    id: Name = described("A record's id or citation; a change's id for undo")
    action: Annotated[Action, AnyCase] = described(more="What to do")
    others: list[Name] = several(
        "Merged into id; contradicting it; coexisting; its variants; for end, what replaced it"
    )
    assertion: Name = optional("Whose period to amend")
    remove: list[Name] = several("amend: linked ids or names, or assertions' ids")


class Write(Arguments):
    """What every request that writes takes."""

    space: Name = optional(more="The space to write to. Default: the first that was granted")


class Decision(Write):
    """A write that is kept with its reason, its certainty and the model that decided it."""

    reason: Sentence = optional(more="Why; it is kept with the change")
    certainty: Share | None = described(
        "How sure you are of this change, 0 to 1", more="How sure you are of this change", default=None
    )
    model: Name = optional("Your model's name", more="The language model that decided it; kept as unverified")


# Items are validated one by one while the change is planned, so that one reply names every problem.
class Remember(Decision):
    """The arguments of `remember`."""

    hints = dict.fromkeys(("content", "messages"), _SHAPES)

    memories: list[SkipValidation[NewMemory]] = described(more="What to store", min_length=1, max_length=limits.BATCH)


class Revise(Decision):
    """The arguments of `revise`."""

    revisions: list[SkipValidation[Revision]] = described(more="What to change", min_length=1, max_length=limits.BATCH)


# One item of `resolve`. A docstring would become part of the schema.
class Verdict(Arguments):
    id: Name = described("A finding's id, or a change's")
    verdict: Slug = described("One that the finding lists; for a change, agree or dissent")
    reason: Sentence = optional(more="Why; a dissent needs one")
    text: Sentence = optional("Where the summary asks for it")
    until: Date = optional("For defer")


class Resolve(Decision):
    """The arguments of `resolve`."""

    verdicts: list[SkipValidation[Verdict]] = described(more="The answers", min_length=1, max_length=limits.BATCH)


class Settle(Arguments):
    """What is remembered of a verdict on a finding. No tool takes it: `resolve` makes it."""

    check: Slug
    subjects: list[Name] = several()
    state: Name = ""
    verdict: Slug
    reason: Sentence = ""
    until: Date = ""


class Approve(Decision):
    """The owner's approval of records. No tool takes it."""

    ids: list[Name] = described(min_length=1)


class ReportUse(Write):
    """The arguments of `report_use`."""

    ids: list[Name] = described(more="The hits that helped", min_length=1, max_length=limits.LIST)


class Message(Arguments):
    """One message of a conversation."""

    hints = dict.fromkeys(("role", "content"), f"A message is {_TURN}.")

    id: Name = optional(more="Becomes its passages' locator")
    speaker: Name = optional(more="Who said it, such as user or assistant")
    text: str = described(more="What was said")
    at: Date = optional(more="When")


class Ingest(Write):
    """The arguments of `ingest`."""

    title: Name = optional(more="The source's title")
    text: str = optional("A document; or give messages")
    path: str = optional("Or a file in a folder that the owner allows")
    messages: list[Message] = described(more="A conversation", default_factory=list, max_length=limits.MESSAGES)
    publisher: Name = optional(more="Who stands behind it; corroboration counts these")
    at: Date = optional("When it was said or published")
    source: Name = optional("Id of a source to append to")
    type: Slug = optional(more="Default: document, or conversation")
    world: World = optional(more="Default: real")
    project: Name = optional(more="Default: this project; or global, for everywhere")
    tags: list[Name] = several(more="Words to filter by")
