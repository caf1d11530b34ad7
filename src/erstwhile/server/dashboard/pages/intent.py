"""The intent pages: who has a frame, and one frame in its six layers."""

from dataclasses import dataclass
from itertools import islice

from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.records import Record
from erstwhile.model.replies import Reply, headline
from erstwhile.recall.explore.frames import Frame, frame
from erstwhile.recall.explore.graph import Graph
from erstwhile.recall.hits import shown_world
from erstwhile.recall.view import View
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.store.ledger import Selection

QUESTIONS = {
    "purpose": "Whom does it serve?",
    "understanding": "What does it take to be true?",
    "priorities": "What comes first?",
    "approaches": "How does it go about things?",
    "composition": "What is it made of?",
    "mechanics": "What does it do, day to day?",
}

_UNDECIDED = "not yet weighed"
_ORDER = ["contradictory", _UNDECIDED, "additive", "redundant", "unrelated"]
_MOST_CANDIDATES = 500
_LOOKED_AT = 100  # for one page
_SHOWN = 24
_WORK = 150  # on each frame of the list
_IN_A_LAYER = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class FrameCard:
    """An entity in the list of those that have a frame."""

    id: str
    kind: str
    type: str
    title: str
    world: str
    serves: list[str]
    layers: dict[str, int]  # how many entries each has
    is_partial: bool


@page("/frames", section="frames")
def frames(visit: Visit) -> Shown:
    """List the entities that have a frame."""
    with visit.session.space().view(code=visit.session.code()) as view:
        cards, next_offset = _cards(view, visit.number("offset"))
    return Shown("frames.html", "Intent", {"frames": cards, "next_offset": next_offset})


@page("/frames/{id}", section="frames")
def one_frame(visit: Visit) -> Shown:
    """Show an entity's frame, with its signals and discrepancies."""
    reply = visit.memory.explore(id=visit.parts["id"], view="frame", limit=_IN_A_LAYER, max_chars=REPLY_CHARS)
    signals = _by_disposition(reply.get("signals", []))
    return Shown("frame.html", "Intent frame", {"frame": reply, "layers": QUESTIONS, "signals": signals})


def _cards(view: View, offset: int) -> tuple[list[FrameCard], int | None]:
    """Return one page of cards, and where the next begins."""
    candidates = _candidates(view)
    cards = []
    end = offset
    for entity in candidates[offset : offset + _LOOKED_AT]:
        end += 1
        graph = Graph(view, worlds=[entity.world], work=_WORK)
        declared = frame(graph, entity)
        if any(declared.layers.values()):
            cards.append(_card(entity, declared, is_partial=graph.exhausted))
        if len(cards) == _SHOWN:
            break
    next_offset = end if end < len(candidates) else None
    return cards, next_offset


def _candidates(view: View) -> list[Record]:
    """Return agents and roles, then whatever else has a purpose, a constraint or a role. Parts make no frame."""
    agents_and_roles = Selection(kinds=["entity"], types=["agent", "role"])
    records = list(view.ledger.selected(view.position, agents_and_roles, limit=_MOST_CANDIDATES))
    edges = Graph(view).all_edges(["purpose", "governs", "governed_by", "fills"])
    for edge in islice(edges, _MOST_CANDIDATES):
        records.append(edge.target if edge.relation == "governs" else edge.source)
    return list({record.id: record for record in records if record.kind == "entity"}.values())


def _card(entity: Record, declared: Frame, *, is_partial: bool) -> FrameCard:
    served = dict.fromkeys(headline(entry.record.title or entry.record.text) for entry in declared.layers["purpose"])
    return FrameCard(
        id=entity.id,
        kind=entity.kind,
        type=entity.type,
        title=entity.title,
        world=shown_world(entity),
        serves=list(served)[:3],
        layers={layer: len(entries) for layer, entries in declared.layers.items()},
        is_partial=is_partial,
    )


def _by_disposition(signals: list[Reply]) -> list[tuple[str, list[Reply]]]:
    """Group signals by their disposition. What goes against the frame comes first."""
    groups: dict[str, list[Reply]] = {name: [] for name in _ORDER}
    for signal in signals:
        disposition = signal.get("fields", {}).get("disposition") or _UNDECIDED
        groups.setdefault(str(disposition), []).append(signal)
    return [(name, group) for name, group in groups.items() if group]
