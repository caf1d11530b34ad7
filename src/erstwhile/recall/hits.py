"""A record or a passage as replies show it."""

from erstwhile.model.dates import iso
from erstwhile.model.records import GLOBAL, REAL, Assertion, Passage, Record
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall.view import View


def status_of(view: View, record: Record) -> str:
    return "current" if record.status == "active" else record.status


def record_hit(view: View, record: Record, *, text: str | None = None) -> Reply:
    said = last_saying(view, record)
    if text is None:
        text = record.text if record.kind != "source" else _opening(view, record)
    return {
        "id": record.id,
        "citation": record.citation,
        "kind": record.kind,
        "type": record.type,
        "title": record.title or headline(record.text),
        "url": f"erstwhile://{view.space}/{record.id}",
        "text": text or record.title,
        "status": status_of(view, record),
        "at": when(said.said_at if said else record.at),
        "by": said.speaker if said else record.publisher or record.author,
    } | filled(tags=list(record.tags), **_place(record))


def passage_hit(view: View, passage: Passage, *, text: str | None = None) -> Reply:
    record = view.record(passage.record)
    return {
        "id": passage.id,
        "citation": f"{passage.id}@1",
        "kind": "passage",
        "title": record.title,
        "url": f"erstwhile://{view.space}/{passage.id}",
        "text": passage.text.strip() if text is None else text,
        "status": status_of(view, record) if view.stands(passage) else "past",
        "at": when(record.at if passage.at is None else passage.at),
        "by": passage.speaker or record.publisher or record.author,
        "source": record.id,
        "locator": locator(passage),
    } | filled(**_place(record))


def locator(passage: Passage) -> str:
    return passage.locator or f"passage {passage.ordinal + 1}"


def short_hit(view: View, record: Record) -> Reply:
    hit = record_hit(view, record)
    return {name: hit[name] for name in ("id", "citation", "status", "at", "by")} | {"text": headline(hit["text"], 400)}


def last_saying(view: View, record: Record) -> Assertion | None:
    sayings = (assertion for assertion in view.assertions(record.id) if assertion.stance == "says")
    return max(sayings, key=lambda assertion: (assertion.said_at, assertion.ordinal), default=None)


def when(at: int) -> str:
    """To the second. Only a change's time, which `known_at` may be given, needs more."""
    return iso(at - at % 1_000_000)


def _place(record: Record) -> Reply:
    return {"project": record.project != GLOBAL and record.project, "world": record.world != REAL and record.world}


def _opening(view: View, source: Record) -> str:
    return "".join(passage.text for passage in view.ledger.passages(view.position, source.id, limit=1)).strip()
