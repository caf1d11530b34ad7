"""The turns around a passage of a conversation, with each run of commands and edits folded into one entry."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from erstwhile.model.code.labels import code_words
from erstwhile.model.records import Passage
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, compact, headline, shorten
from erstwhile.model.steps import Command
from erstwhile.recall.hits import PassageHit, ShortHit
from erstwhile.recall.sessions import is_prompt
from erstwhile.recall.state.code_changes import code_changes, preload_code
from erstwhile.recall.view import View

_FOLDED_STEPS = ("command", "files")
_MOST_PASSAGES = 2_000  # on each side
_MOST_ENTRIES = 40  # on each side
_CHARS_FOR_A_TURN = 3_000  # on each side
_TEXT_CHARS = 700
_SPARING_CHARS = 4_000  # on both sides together
_SPARING_TEXT_CHARS = 300
_MOST_LINES = 6  # of a folded run
_LINE_CHARS = 110


@dataclass(frozen=True, slots=True, kw_only=True)
class Neighbour(ReplyRecord):
    """A message or a step near the fetched passage, or a run of steps, whose `id` is that of the first."""

    id: str
    by: str
    step: str
    outcome: str
    steps: int | None  # how many are folded here
    text: str = field(metadata=ALWAYS_SHOWN)
    status: str  # empty if it is current
    labels: tuple[str, ...]
    code: tuple[str, ...]
    newer: tuple[ShortHit, ...]


@dataclass(frozen=True, slots=True)
class Surroundings(ReplyRecord):
    """What came before and after a passage, each in order."""

    before: tuple[Neighbour, ...] = ()
    after: tuple[Neighbour, ...] = ()
    more_around: bool = False  # whether the budget left some of those turns out


def surroundings(view: View, pieces: list[Passage], turns: int, max_chars: int, *, is_sparing: bool) -> Surroundings:
    """Return the rest of a message's turn and `turns` more on each side. The nearest are kept if not all fit."""
    first = pieces[0]
    start = max(first.ordinal - _MOST_PASSAGES, 0)
    nearby = view.ledger.passages(view.position, first.record, start=start, limit=2 * _MOST_PASSAGES)
    earlier = _entries([passage for passage in nearby if passage.ordinal < first.ordinal])
    later = _entries([passage for passage in nearby if passage.ordinal > pieces[-1].ordinal])
    prompts_before = [place for place, entry in enumerate(earlier) if is_prompt(entry[0])]
    prompts_after = [place for place, entry in enumerate(later) if is_prompt(entry[0])]
    wanted_before = turns if is_prompt(first) else turns + 1
    if len(prompts_before) >= wanted_before:
        earlier = earlier[prompts_before[-wanted_before] :]
    if len(prompts_after) > turns:
        later = later[: prompts_after[turns]]

    room = min(max_chars, (2 * turns + 1) * _CHARS_FOR_A_TURN)
    if is_sparing:
        room = min(room, _SPARING_CHARS)
    text_chars = _SPARING_TEXT_CHARS if is_sparing else _TEXT_CHARS
    nearest_first = chain.from_iterable(zip_longest(earlier[::-1][:_MOST_ENTRIES], later[:_MOST_ENTRIES]))
    entries = [entry for entry in nearest_first if entry]
    # What was said comes before what was run, so that a long turn's steps don't crowd out its prompt.
    # A rejection makes no sense without what it turned down, which is just before it.
    fixed = 1 if first.step == "rejection" else 0
    entries[fixed:] = sorted(entries[fixed:], key=lambda entry: entry[0].step not in ("", "rejection"))
    view.preload_passages([passage.id for entry in entries for passage in _shown(entry)])
    preload_code(view, [passage for entry in entries for passage in _shown(entry)])
    kept: dict[int, Neighbour] = {}
    for entry in entries:
        neighbour = _neighbour(view, entry, text_chars)
        room -= len(compact(neighbour.as_reply())) + 1
        if room < 0:
            break
        kept[entry[0].ordinal] = neighbour
    return Surroundings(
        before=tuple(kept[ordinal] for ordinal in sorted(kept) if ordinal < first.ordinal),
        after=tuple(kept[ordinal] for ordinal in sorted(kept) if ordinal > first.ordinal),
        more_around=len(kept) < len(earlier) + len(later),
    )


def _entries(passages: list[Passage]) -> list[list[Passage]]:
    """Group passages into messages, and consecutive commands and edits into runs."""
    entries: list[list[Passage]] = []
    for passage in passages:
        if entries and (passage.piece or (passage.step in _FOLDED_STEPS and entries[-1][0].step in _FOLDED_STEPS)):
            entries[-1].append(passage)
        else:
            entries.append([passage])
    return entries


def _shown(entry: list[Passage]) -> list[Passage]:
    """Return the passages that an entry quotes: a message's first, or a run's last different steps."""
    if entry[0].step not in _FOLDED_STEPS:
        return entry[:2]
    return list({passage.text: passage for passage in reversed(entry)}.values())[:_MOST_LINES][::-1]


def _neighbour(view: View, entry: list[Passage], text_chars: int) -> Neighbour:
    hits = [PassageHit.of(view, passage).thinned() for passage in _shown(entry)]
    neighbour = Neighbour(
        id=entry[0].id,
        by=hits[0].by,
        step=entry[0].step,
        outcome=entry[0].outcome,
        steps=None,
        text=shorten("".join(passage.text for passage in _shown(entry)).strip(), text_chars),
        status=next((hit.status for hit in hits if hit.status != "current"), ""),
        labels=tuple(dict.fromkeys(label for hit in hits for label in hit.labels)),
        code=code_words([change for passage in _shown(entry) for change in code_changes(view, passage)]),
        newer=tuple(newer for hit in hits for newer in hit.newer),
    )
    if entry[0].step not in _FOLDED_STEPS or len(entry) == 1:
        return neighbour
    counts = Counter(passage.text for passage in entry)
    lines = [_line(passage, counts[passage.text]) for passage in _shown(entry)]
    if len(counts) > len(lines):
        lines.insert(0, "…")
    return replace(neighbour, step="", outcome="", steps=len(entry), text="\n".join(lines))


def _line(step: Passage, count: int) -> str:
    """Return a step of a run in one line, without its error."""
    if step.step == "files":
        line = headline(", ".join(step.text.splitlines()), _LINE_CHARS)
    else:
        line = Command(headline(Command.of(step.text).line, _LINE_CHARS)).as_text()
    if step.outcome == "failed":
        line += " (failed)"
    if count > 1:
        line += f" ({count} times)"
    return line
