"""The arguments of the tools that read. Their schemas and the CLI's flags are generated from these."""

from typing import Annotated, Literal

from erstwhile.model import limits
from erstwhile.model.replies import Detail
from erstwhile.model.requests.types import (
    AnyCase,
    Boundary,
    Budget,
    Fields,
    KnownAt,
    Limit,
    Name,
    Offset,
    Sentence,
    Slug,
    ValidAt,
    World,
    described,
    optional,
    several,
)
from erstwhile.model.requests.validation import Arguments

_KNOWN_AT = "As the memory stood then: a date or a change's id"
_VALID_AT = "What was true then: a date"
_OFFSET = "Where to go on: the last reply's next_offset"
_WORLDS = "The worlds to read. Default: real"
_PROJECTS = "Only these projects"

Shown = Literal["current", "past", "future", "archived", "retracted", "proposed"]


class Read(Arguments):
    """What every request that reads takes."""

    is_stored = False

    space: Name = optional(more="The space to read. Default: the first that was granted")


class ReadHits(Read):
    """What every request whose reply holds hits takes. The MCP server asks for `concise` unless told otherwise."""

    detail: Annotated[Detail, AnyCase] = described(
        "full: every member", more="How much each hit says. Over MCP the default is concise", default="full"
    )


class Search(ReadHits):
    """The arguments of `search`."""

    space: Name = optional(more="Only this space")
    query: Sentence = optional("A question or keywords; omit to list the newest")
    wordings: list[Sentence] = several("Up to 5 further wordings of the question", most=5)
    paths: list[Name] = several("Only the work that touched or names these files or folders", most=20)
    limit: Limit = 10
    offset: Offset = described(more=_OFFSET, default=0)
    max_chars: Budget = 12_000
    valid_at: ValidAt = optional(_VALID_AT)
    known_at: KnownAt = optional(_KNOWN_AT)
    spaces: list[Name] = several("Default: all that were granted", more="Only these spaces. Default: all granted")
    worlds: list[World] = several("Default real", more=_WORLDS)
    kinds: list[Annotated[Literal["claim", "note", "entity", "source", "passage"], AnyCase]] = several(
        more="Only these kinds"
    )
    types: list[Slug] = several(more="Only these types, such as decision")
    tags: list[Name] = several(more="Only what has all of these tags")
    projects: list[Name] = several(more=_PROJECTS)
    statuses: list[Annotated[Shown, AnyCase]] = several(more="Only these. Default: current, past and future")
    sources: list[Name] = several("Only in these sessions or documents", more="Only in these sources, by id or title")
    fields: Fields = described(more="Only what has all of these values in its fields", default_factory=dict)
    after: Boundary = optional("Said from this date on, e.g. 2025-03 or last week")
    before: Boundary = optional(more="Said before this date")
    min_score: float = described(
        "Good matches score 5 or more; explain shows scores", more="Leave out lower scores; 5 is good", default=0, ge=0
    )
    explain: bool = described(more="Give the parts of each score", default=False)


class Fetch(ReadHits):
    """The arguments of `fetch`."""

    space: Name = optional(more="Only this space. Default: all that were granted")
    id: Name = optional("Id, citation (id@rev), URL or name")
    ids: list[Name] = several("Several at once")
    around: int = described("Turns to give before and after a passage", default=1, ge=0, le=10)
    known_at: KnownAt = optional(more=_KNOWN_AT)
    world: World = optional(more="The world in which to look a name up. Default: real")
    offset: Offset = described("Where to go on in a long text", default=0)
    max_chars: Budget = 60_000


class Brief(ReadHits):
    """The arguments of `brief`."""

    query: Sentence = optional("A topic or entity; omit for the project")
    project: Name = optional(more="Default: the current project")
    markdown: bool = described("Only the rules, as Markdown for an AGENTS.md", default=False)
    max_chars: Budget = 6_000
    known_at: KnownAt = optional(more=_KNOWN_AT)
    worlds: list[World] = several(more=_WORLDS)


class Explore(ReadHits):
    """The arguments of `explore`."""

    id: Name = optional("Where to start: a name or id")
    view: Annotated[Literal["walk", "path", "tree", "communities", "frame"], AnyCase] = described(
        more="What to show", default="walk"
    )
    to: Name = optional("A path's other end")
    relations: list[Slug] = several(more="Follow only these relations")
    direction: Annotated[Literal["both", "out", "in"], AnyCase] = described(
        more="Which way to follow them", default="both"
    )
    depth: int | None = described(
        f"1 to {limits.DEPTH}", more="The most steps; a walk takes 2", default=None, ge=1, le=limits.DEPTH
    )
    limit: Limit = 50
    max_chars: Budget = 12_000
    valid_at: ValidAt = optional(more=_VALID_AT)
    known_at: KnownAt = optional(more=_KNOWN_AT)
    worlds: list[World] = several(more=_WORLDS)


class Changes(Read):
    """What `timeline` and `log` both take, to choose among changes."""

    order: Annotated[Literal["newest", "least_certain"], AnyCase] = described(more="Of changes", default="newest")
    by: Name = optional("A judge", more="Only this judge's changes")
    unreviewed: bool = described(more="Only agents' changes that nobody has checked", default=False)


class Timeline(Changes, ReadHits):
    """The arguments of `timeline`."""

    view: Annotated[Literal["events", "changes"], AnyCase] = described(
        more="What happened, or what was recorded", default="events"
    )
    timeline: Name = optional("A named timeline; default the real one")
    about: Name = optional("A name, id or file path", more="Only what concerns this name, id or file path")
    after: Boundary = optional("A date, or e.g. last week", more="From this date on")
    before: Boundary = optional(more="Before this date")
    nearest: Name = optional("A date, or now", more="The events nearest to a date, or to now")
    limit: Limit = 20
    offset: Offset = described(more=_OFFSET, default=0)
    max_chars: Budget = 12_000
    known_at: KnownAt = optional(more=_KNOWN_AT)
    worlds: list[World] = several(more=_WORLDS)
    projects: list[Name] = several(more=_PROJECTS)


class Reflect(ReadHits):
    """The arguments of `reflect`."""

    checks: list[Slug] = several("Default all", more="Only these checks")
    limit: Limit = 10
    offset: Offset = described(more=_OFFSET, default=0)
    max_chars: Budget = 20_000
    projects: list[Name] = several(more=_PROJECTS)
    settled: bool = described("List those with a verdict, to reopen one", default=False)


class Status(Read):
    """The arguments of `status`."""

    vocabulary: Name = optional("Describe this vocabulary, type or relation")


class Log(Changes):
    """The arguments of `log`."""

    id: Name = optional("Only this change or batch, or the changes to this record")
    limit: Limit = 20
    offset: Offset = described(more=_OFFSET, default=0)
    known_at: KnownAt = optional(_KNOWN_AT)
