"""Intent frames: who has one, and one in its six layers.

Finds the entities that have an intent frame, and sorts a frame's signals.
"""

from itertools import islice

from erstwhile.model.limits import REPLY_CHARS
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import Reply, headline
from erstwhile.recall import explore
from erstwhile.recall.explore.graph import Graph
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
_CANDIDATES, _LOOKED_AT, _SHOWN, _WORK = 500, 100, 24, 150


def framed(view: View, offset: int) -> tuple[list[Reply], int | None]:
    """One page of them, and where the next begins."""
    candidates, found, end = _candidates(view), [], offset
    for entity in candidates[offset : offset + _LOOKED_AT]:
        end += 1
        graph = Graph(view, worlds=[entity.world], work=_WORK)
        declared = explore.frame(graph, entity)
        if any(declared.layers.values()):
            found.append(_summary(entity, declared) | {"is_partial": graph.exhausted})
        if len(found) == _SHOWN:
            break
    return found, end if end < len(candidates) else None


def _candidates(view: View) -> list[Record]:
    """Agents and roles, then whatever else has a purpose, a constraint or a role. Having parts alone makes no frame."""
    typed = view.ledger.selected(view.position, Selection(kinds=["entity"], types=["agent", "role"]), limit=_CANDIDATES)
    edges = islice(Graph(view).all_edges(["purpose", "governs", "governed_by", "fills"]), _CANDIDATES)
    tied = (edge.target if edge.relation == "governs" else edge.source for edge in edges)
    return list({one.id: one for one in (*typed, *tied) if one.kind == "entity"}.values())


def _summary(entity: Record, declared: explore.Frame) -> Reply:
    served = dict.fromkeys(headline(one.record.title or one.record.text) for one in declared.layers["purpose"])
    return {
        "id": entity.id,
        "kind": entity.kind,
        "type": entity.type,
        "title": entity.title,
        "world": entity.world != REAL and entity.world,
        "serves": list(served)[:3],
        "layers": {layer: len(entries) for layer, entries in declared.layers.items()},
    }


def by_disposition(signals: list[Reply]) -> list[tuple[str, list[Reply]]]:
    """What goes against the frame comes first."""
    groups: dict[str, list[Reply]] = {name: [] for name in _ORDER}
    for signal in signals:
        groups.setdefault(str(signal.get("fields", {}).get("disposition") or _UNDECIDED), []).append(signal)
    return [(name, group) for name, group in groups.items() if group]


_IN_A_LAYER = 50


@page("/frames", section="frames")
def frames(visit: Visit) -> Shown:
    with visit.session.space().view() as view:
        found, next_offset = framed(view, visit.number("offset"))
    return Shown("frames.html", "Intent", {"frames": found, "next_offset": next_offset})


@page("/frames/{id}", section="frames")
def frame(visit: Visit) -> Shown:
    reply = visit.memory.explore(id=visit.parts["id"], view="frame", limit=_IN_A_LAYER, max_chars=REPLY_CHARS)
    signals = by_disposition(reply.get("signals", []))
    return Shown("frame.html", "Intent frame", {"frame": reply, "layers": QUESTIONS, "signals": signals})
