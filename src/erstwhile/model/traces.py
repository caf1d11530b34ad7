"""A trace, and the timing of the stages in it. Where nothing records, a stage only reads the clock."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from time import perf_counter
from typing import Self

from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply

MOST_IDS = 200


@dataclass(slots=True)
class Timing:
    """The time and the counts of one stage. A stage that runs again in the same place adds to its first timing."""

    name: str
    depth: int
    start: float  # in seconds, from the start of the pipeline
    seconds: float = 0
    runs: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    failed: bool = False


@dataclass(slots=True)
class Visit:
    """What a pipeline saw of one space."""

    first_head: int
    position: int
    changed: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Pipeline:
    """The stages of a call so far, by their paths, and the spaces that it has visited."""

    started: float = field(default_factory=perf_counter)
    path: tuple[str, ...] = ()
    timings: dict[tuple[str, ...], Timing] = field(default_factory=dict)
    visits: dict[str, Visit] = field(default_factory=dict)

    def in_order(self, parent: tuple[str, ...] = ()) -> Iterator[Timing]:
        """Yield each stage, followed by those inside it."""
        for path, timing in self.timings.items():
            if path[:-1] == parent:
                yield timing
                yield from self.in_order(path)


_current: ContextVar[Pipeline | None] = ContextVar("pipeline", default=None)


def is_recording() -> bool:
    return _current.get() is not None


@contextmanager
def recording(pipeline: Pipeline) -> Iterator[None]:
    """Record the block's stages in `pipeline`."""
    token = _current.set(pipeline)
    try:
        yield
    finally:
        _current.reset(token)


class stage:  # noqa: N801 - used like a function, as `suppress` is
    """Times a block: `with stage("rank") as ranking: ranking.count(candidates=n)`. A name is never anyone's text."""

    __slots__ = ("_name", "_pipeline", "_started", "_timing", "seconds")

    def __init__(self, name: str) -> None:
        self._name = name
        self._pipeline = _current.get()
        self._timing: Timing | None = None
        self.seconds = 0.0

    def __enter__(self) -> Self:
        self._started = perf_counter()
        pipeline = self._pipeline
        if pipeline:
            first = Timing(self._name, len(pipeline.path), self._started - pipeline.started)
            pipeline.path += (self._name,)
            self._timing = pipeline.timings.setdefault(pipeline.path, first)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.seconds = perf_counter() - self._started
        if self._pipeline and self._timing:
            self._pipeline.path = self._pipeline.path[:-1]
            self._timing.seconds += self.seconds
            self._timing.runs += 1
            if kind is not None:
                self._timing.failed = True

    def count(self, **counts: int) -> None:
        """Add to the stage's counts."""
        timing = self._timing
        if timing:
            for name, count in counts.items():
                timing.counts[name] = timing.counts.get(name, 0) + int(count)


def note_position(space: str, position: int, changed: Iterable[str] = ()) -> None:
    """Note the position at which a space was read or written. The first note is of its head."""
    pipeline = _current.get()
    if pipeline:
        visit = pipeline.visits.setdefault(space, Visit(position, position))
        visit.position = position
        visit.changed += islice(changed, MOST_IDS - len(visit.changed))


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    """What one tool call, import or dream run was asked, what it gave, and the stages in between."""

    id: str = field(default_factory=new_id)
    at: int
    expires: int
    tool: str
    actor: str
    channel: str
    position: int
    failed: bool
    seconds: float
    arguments: Reply
    reply: str  # as it was sent, unless `omitted` says otherwise
    reply_chars: int
    omitted: tuple[str, ...]  # why text is missing: setting, erasure, refusal, size, spaces, secret
    ids: tuple[str, ...]  # of records, the reply's own hits first
    stages: tuple[Timing, ...]
