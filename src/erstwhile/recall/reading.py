"""A source as a person reads it: a page at a time, in turns, each with the memories that came from it."""

from dataclasses import dataclass

from erstwhile.model.records import Passage, Record
from erstwhile.recall.sessions import is_prompt
from erstwhile.recall.state.citations import ids_from
from erstwhile.recall.state.merges import roots
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.view import View

_PAGE = 120  # passages
_LEAD_IN = 50  # passages before the one that a page is opened at
_SLACK = 30  # passages that a page may give up at either end, so as not to cut a turn
_MOST_MEMORIES = 60  # on a page


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt and all that answered it, or a section of a document. Each message is a list of its passages."""

    messages: list[list[Passage]]
    memories: list[Record]  # those that were made in it, or cite it
    more_memories: int


@dataclass(frozen=True, slots=True)
class Page:
    """A stretch of a source's turns."""

    turns: list[Turn]
    earlier: int | None  # the ordinal before which the previous page ends
    later: int | None  # the ordinal at which the next page starts


def page_from(view: View, source: Record, start: int) -> Page:
    """Return the page that starts at an ordinal."""
    passages = view.ledger.passages(view.position, source.id, start=start, limit=_PAGE + 1)
    return _page(view, source, view.position, passages, _end_of(source, passages))


def page_before(view: View, source: Record, end: int) -> Page:
    """Return the page that ends just before an ordinal."""
    passages = _read_from_about(view, source, view.position, end - _PAGE, end)
    return _page(view, source, view.position, passages, sum(passage.ordinal < end for passage in passages))


def page_around(view: View, source: Record, passage: Passage) -> Page:
    """Return a page that has a passage. One that has since given way stands in the text that it was a part of."""
    position = view.position if view.stands(passage) else passage.since
    passages = _read_from_about(view, source, position, passage.ordinal - _LEAD_IN, passage.ordinal)
    return _page(view, source, position, passages, _end_of(source, passages))


def _read_from_about(view: View, source: Record, position: int, start: int, latest: int) -> list[Passage]:
    """Return more than a page of passages, from the best place to begin between the ordinals `start` and `latest`."""
    passages = view.ledger.passages(position, source.id, start=max(start, 0), limit=_PAGE + _SLACK + 1)
    if start <= 0:
        return passages
    places = [place for place, passage in enumerate(passages[:_SLACK]) if passage.ordinal < latest]
    first = max(places, key=lambda place: _break_before(source, passages[place]), default=0)
    return passages[first:]


def _end_of(source: Record, passages: list[Passage]) -> int:
    """Return how many of the passages make a page."""
    if len(passages) <= _PAGE:
        return len(passages)
    return max(range(_PAGE, _PAGE - _SLACK, -1), key=lambda place: _break_before(source, passages[place]))


def _break_before(source: Record, passage: Passage) -> tuple[bool, bool]:
    """Rank the place before a passage as a page's edge: between turns is best, and then between messages."""
    return _begins_turn(source, passage), not passage.piece


def _begins_turn(source: Record, passage: Passage) -> bool:
    if passage.piece:
        return False
    if source.type == "commits":
        return passage.step != "files"
    if source.type != "conversation":
        return True
    return is_prompt(passage) or (passage.step == "plan" and passage.origin == passage.turn)


def _page(view: View, source: Record, position: int, passages: list[Passage], count: int) -> Page:
    """Return the first `count` passages as a page."""
    shown = passages[:count]
    opening = view.ledger.passages(position, source.id, limit=1)
    has_earlier = bool(shown) and opening[0].ordinal < shown[0].ordinal
    return Page(
        turns=_turns(view, source, shown),
        earlier=shown[0].ordinal if has_earlier else None,
        later=passages[count].ordinal if count < len(passages) else None,
    )


def _turns(view: View, source: Record, passages: list[Passage]) -> list[Turn]:
    grouped: list[list[list[Passage]]] = []
    for passage in passages:
        if not grouped or _begins_turn(source, passage):
            grouped.append([[passage]])
        elif _message_start(passage) == _message_start(grouped[-1][-1][0]):
            grouped[-1][-1].append(passage)
        else:
            grouped[-1].append([passage])

    ids_from(view, [passage.id for passage in passages])  # reads for all the turns at once
    made = [_made_in(view, messages) for messages in grouped]
    share = max(_MOST_MEMORIES // max(sum(map(bool, made)), 1), 1)
    listed = [ids[:share] for ids in made]
    preload_state(view, [id for ids in listed for id in ids])
    return [
        Turn(messages, roots(view, some), len(ids) - len(some))
        for messages, ids, some in zip(grouped, made, listed, strict=True)
    ]


def _message_start(passage: Passage) -> int:
    """Return the ordinal of the first passage of a passage's message, even if that one was erased."""
    return passage.ordinal - passage.piece


def _made_in(view: View, messages: list[list[Passage]]) -> list[str]:
    return list(dict.fromkeys(ids_from(view, [passage.id for message in messages for passage in message])))
