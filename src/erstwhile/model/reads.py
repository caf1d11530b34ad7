"""The arguments of the tools that read. Their schemas and the CLI's flags are generated from these."""

from typing import Annotated, Literal

from pydantic import Field

from erstwhile.model.arguments import (
    AnyCase,
    Budget,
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


class Read(Arguments):
    space: Name = ""


class Search(Read):
    query: Sentence = optional("A question or keywords; omit to list the newest")
    limit: Limit = 10
    offset: Offset = 0
    max_chars: Budget = 12_000
    known_at: KnownAt = optional(_KNOWN_AT)
    worlds: list[World] = several("Default real")
    kinds: list[Annotated[Literal["claim", "note", "entity", "source", "passage"], AnyCase]] = several()
    types: list[Slug] = several()
    tags: list[Name] = several()
    projects: list[Name] = several()


class Fetch(Read):
    id: Name = Field(description="Id, citation (id@rev), URL or name")
    known_at: KnownAt = optional(_KNOWN_AT)
    offset: Offset = Field(default=0, description="Where to go on in a long text")
    max_chars: Budget = 60_000


class Status(Read):
    pass


class Log(Read):
    id: Name = optional("Only this change or batch, or the changes to this record")
    limit: Limit = 20
    known_at: KnownAt = optional(_KNOWN_AT)
