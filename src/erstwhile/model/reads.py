"""The arguments of the tools that read. Their schemas and the CLI's flags are generated from these."""

from typing import Annotated, Literal

from pydantic import Field

from erstwhile.model import limits
from erstwhile.model.arguments import (
    AnyCase,
    Budget,
    Date,
    Fields,
    KnownAt,
    Limit,
    Name,
    Offset,
    Sentence,
    Slug,
    World,
    optional,
    several,
)
from erstwhile.model.intake import Arguments

_KNOWN_AT = "As the memory stood then: a date or a change's id"
_VALID_AT = "What was true then: a date"

Shown = Literal["current", "past", "future", "archived", "retracted", "proposed"]


class Read(Arguments):
    space: Name = ""


class Search(Read):
    query: Sentence = optional("A question or keywords; omit to list the newest")
    limit: Limit = 10
    offset: Offset = 0
    max_chars: Budget = 12_000
    valid_at: Date = optional(_VALID_AT)
    known_at: KnownAt = optional(_KNOWN_AT)
    spaces: list[Name] = several("Default: all that were granted")
    worlds: list[World] = several("Default real")
    kinds: list[Annotated[Literal["claim", "note", "entity", "source", "passage"], AnyCase]] = several()
    types: list[Slug] = several()
    tags: list[Name] = several()
    projects: list[Name] = several()
    statuses: list[Annotated[Shown, AnyCase]] = several()
    sources: list[Name] = several()
    fields: Fields = Field(default_factory=dict)
    after: Date = optional("Said from this date on")
    before: Date = ""
    min_score: float = Field(default=0, ge=0, description="Good matches score 5 or more")
    explain: bool = False


class Fetch(Read):
    id: Name = Field(description="Id, citation (id@rev), URL or name")
    known_at: KnownAt = ""
    world: World = ""
    offset: Offset = Field(default=0, description="Where to go on in a long text")
    max_chars: Budget = 60_000


class Brief(Read):
    query: Sentence = optional("A topic or entity; omit for the project")
    project: Name = ""
    max_chars: Budget = 6_000
    known_at: KnownAt = ""
    worlds: list[World] = several()


class Explore(Read):
    id: Name = optional("Where to start: a name or id")
    view: Annotated[Literal["walk", "path", "tree", "communities", "frame"], AnyCase] = "walk"
    to: Name = optional("A path's other end")
    relations: list[Slug] = several()
    direction: Annotated[Literal["both", "out", "in"], AnyCase] = "both"
    depth: int | None = Field(default=None, ge=1, le=limits.DEPTH, description=f"1 to {limits.DEPTH}")
    limit: Limit = 50
    max_chars: Budget = 12_000
    valid_at: Date = ""
    known_at: KnownAt = ""
    worlds: list[World] = several()


class Changes(Read):
    order: Annotated[Literal["newest", "least_certain"], AnyCase] = "newest"
    by: Name = optional("A judge")
    unreviewed: bool = False


class Timeline(Changes):
    view: Annotated[Literal["events", "changes"], AnyCase] = "events"
    timeline: Name = optional("A named timeline; default the real one")
    about: Name = optional("A name or id")
    after: Date = ""
    before: Date = ""
    nearest: Name = optional("A date, or now")
    limit: Limit = 20
    offset: Offset = 0
    max_chars: Budget = 12_000
    known_at: KnownAt = ""
    worlds: list[World] = several()
    projects: list[Name] = several()


class Reflect(Read):
    checks: list[Slug] = several("Default all")
    limit: Limit = 10
    offset: Offset = 0
    max_chars: Budget = 20_000
    projects: list[Name] = several()
    settled: bool = Field(default=False, description="List those with a verdict, to reopen one")


class Status(Read):
    vocabulary: Name = optional("Describe this vocabulary, type or relation")


class Log(Changes):
    id: Name = optional("Only this change or batch, or the changes to this record")
    limit: Limit = 20
    known_at: KnownAt = optional(_KNOWN_AT)
