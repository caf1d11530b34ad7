"""A trace's stages as bars on one time scale."""

from dataclasses import dataclass

from erstwhile.model.traces import Timing, Trace

_THINNEST = 0.8  # per cent
_PURPOSES = {
    "check": "Checks the arguments",
    "commit": "Writes the change to disk",
    "judge": "Asks the pair judge whether the new claims replace their nearest neighbours",
    "compare": "Looks for older claims that the new ones may outdate",
    "compose": "Gathers the brief's sections",
    "describe": "Adds each hit's status, period and history",
    "embed": "Turns text into vectors",
    "filter": "Leaves out other worlds, times and kinds",
    "find": "Lists the files",
    "fit": "Cuts the reply to the agent's budget",
    "fold": "Puts old versions under the current one",
    "index": "Adds the words to the search index",
    "keywords": "Finds entries with the same words",
    "lock": "Waits for the turn to write",
    "plan": "Works out what would change",
    "rank": "Scores the candidates",
    "redact": "Takes out secrets",
    "rules": "Applies the vocabulary and the agent's mode",
    "understand": "Finds the terms, names and dates in the query",
    "vectors": "Finds entries of similar meaning",
    "weigh": "Keeps only strong matches",
}
_SINGULARS = {"entries": "entry", "matches": "match", "memories": "memory"}


@dataclass(frozen=True, slots=True)
class Bar:
    """One stage of a call."""

    name: str
    purpose: str
    depth: int
    left: float  # per cent of the whole call
    width: float
    time: str
    counts: str
    is_group: bool
    failed: bool


def bars(trace: Trace) -> list[Bar]:
    """Return a bar for each stage.

    Stages that took turns, as an import's do for each file, are drawn whole, one after the other.
    """
    scale = 100 / max(trace.seconds, 1e-9)
    found = []
    free = {0: 0.0}  # for each depth, where its next bar may begin
    for timing, after in zip(trace.stages, (*trace.stages[1:], None), strict=False):
        start = max(timing.start, free[timing.depth])
        free[timing.depth] = start + timing.seconds
        free[timing.depth + 1] = start
        width = min(max(timing.seconds * scale, _THINNEST), 100)
        found.append(
            Bar(
                name=timing.name,
                purpose=_PURPOSES.get(timing.name, ""),
                depth=timing.depth,
                left=round(min(start * scale, 100 - width), 2),
                width=round(width, 2),
                time=duration(timing.seconds),
                counts=_counts(timing),
                is_group=after is not None and after.depth > timing.depth,
                failed=timing.failed,
            )
        )
    return found


def duration(seconds: float) -> str:
    """Return a time in seconds or milliseconds, with as many digits as are worth reading."""
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    if seconds < 0.000_1:
        return "<0.1 ms"
    if seconds < 0.01:
        return f"{seconds * 1000:.1f} ms"
    return f"{seconds * 1000:.0f} ms"


def _counts(timing: Timing) -> str:
    return ", ".join(f"{count:,} {_unit(name, count)}" for name, count in timing.counts.items())


def _unit(plural: str, count: int) -> str:
    name = _SINGULARS.get(plural, plural.removesuffix("s")) if count == 1 else plural
    return name.replace("_", " ")
