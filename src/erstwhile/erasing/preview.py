"""A plan as the owner sees it before saying yes."""

from collections import Counter
from collections.abc import Iterable, Iterator

from erstwhile.erasing.echoes import Needle, plain, strings
from erstwhile.erasing.planning import Plan
from erstwhile.erasing.secrets import Redaction
from erstwhile.model.records import Assertion, Mark, Passage, Record
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.model.secrets import scrub
from erstwhile.recall.hits import locator
from erstwhile.recall.projects import RENAMED
from erstwhile.recall.view import View
from erstwhile.recall.vocabulary import MARK
from erstwhile.store.erasure import LedgerEraser

_WIDTH = 100
_NOTE = "[redacted: "


def preview(view: View, plan: Plan) -> Reply:
    records = {record.id: record for record in plan.records}
    passages = {passage.id: passage for passage in plan.passages}
    sizes = Counter(passage.record for passage in passages.values())
    assertions = {
        one.id: one for one in plan.assertions if one.id in plan.chosen.assertions and one.record not in records
    }
    secrets = list({row["id"]: row for row in _redacted(plan.chosen.redaction)}.values())
    counts = Counter[str](record.kind for record in records.values())
    counts.update(passage=len(passages), proposal=len(plan.proposals), quote=len(plan.sayings))
    counts.update(title=len(plan.titles), reason=len(plan.reasons) + len(plan.verdicts), tie=len(set(plan.ties)))
    counts.update(assertion=len(assertions), description=len(plan.descriptions))
    counts.update({"project name": len(plan.project_names), "text with a secret": len(secrets)})
    rows = {id: _record(record) | filled(passages=sizes[id] or None) for id, record in records.items()}
    filed_elsewhere = {
        id for id in plan.chosen.said.records & rows.keys() if records[id].project not in plan.chosen.projects
    }
    others = [
        passage for passage in passages.values() if passage.record not in records and passage.id not in plan.copies
    ]
    return {"counts": dict(+counts)} | filled(
        records=[row for id, row in rows.items() if id not in filed_elsewhere],
        said_there=[row | {"project": records[id].project} for id, row in rows.items() if id in filed_elsewhere],
        assertions=[_assertion(view, assertion) for assertion in assertions.values()],
        descriptions=[
            {"id": id, "kind": "entity", "text": headline("; ".join(sorted(texts)), _WIDTH)}
            for id, texts in plan.descriptions.items()
        ],
        passages=[_passage(passage) for passage in others],
        copies=[_passage(passage) for passage in passages.values() if passage.id in plan.copies],
        proposals=[{"id": one.id, "kind": one.state, "text": headline(one.summary, _WIDTH)} for one in plan.proposals],
        secrets=secrets,
        resting=[_record(view.record(id)) for id in plan.resting],
        revised=[_record(view.record(id)) for id in plan.revised],
        unplaced=[_record(record) for record in view.records(id=plan.chosen.said.unplaced) if record.id not in records],
        cited_passages=list({passage.id: _passage(passage) for passage in plan.cited}.values()),
        spared_copies=list(
            {row.id: _record(row) if isinstance(row, Record) else _passage(row) for row in plan.spared_copies}.values()
        ),
        still_named=list(_still_named(view, plan)),
        still_in=sorted(set(_still_in(view, plan.chosen.needle))) if plan.chosen.needle else [],
        your_files=_files(view, plan),
    )


def _assertion(view: View, assertion: Assertion) -> Reply:
    record = view.ledger.versions(Record, view.position, id=assertion.record)[-1]
    return _record(record) | {"id": assertion.id, "kind": assertion.stance, "record": record.id}


def _redacted(redaction: Redaction) -> Iterator[Reply]:
    """Yield each row as it will read, so that no secret is shown."""
    for _, record in redaction.records:
        if record.id in redaction.texts:  # otherwise only the hash that `ingest` knows it by has changed
            yield _around_note(record.id, record.kind, redaction.texts[record.id].values())
    for _, passage in redaction.passages:
        yield _around_note(passage.id, "passage", [passage.text, passage.locator]) | {"source": passage.record}
    for _, one in redaction.assertions:
        yield _around_note(one.id, "evidence", [one.wording, one.quote, one.url, one.path, one.commit])
    for _, mark in redaction.marks:
        yield _around_note(mark.id, mark.kind, strings(mark.value))
    for _, proposal in redaction.proposals:
        yield _around_note(proposal.id, "proposal", redaction.texts[proposal.id].values())
    for id, reason in redaction.reasons.items():
        yield _around_note(id, "reason", [reason])


def _around_note(id: str, kind: str, texts: Iterable[str]) -> Reply:
    before, note, after = next((text for text in texts if _NOTE in text), "").partition(_NOTE)
    lead = before if len(before) <= _WIDTH // 2 else "…" + before[-_WIDTH // 2 :]
    return {"id": id, "kind": kind, "text": headline(lead + note + after, _WIDTH)}


def _record(record: Record) -> Reply:
    text = record.text if record.kind == "claim" else record.title
    return {"id": record.id, "kind": record.kind, "text": headline(text, _WIDTH)}


def _passage(passage: Passage) -> Reply:
    text = headline(passage.text, _WIDTH)
    return {"id": passage.id, "kind": "passage", "text": text, "source": passage.record, "locator": locator(passage)}


def _still_named(view: View, plan: Plan) -> Iterator[Reply]:
    """Text may mention an entity without being linked to it."""
    chosen = (record for record in plan.records if record.kind == "entity" and record.id in plan.chosen.records)
    names = {name: plain(name) for record in chosen for name in (record.title, *record.aliases)}
    eraser, gone = LedgerEraser(view.ledger.connection), plan.ids
    found: dict[str, set[str]] = {}
    for row in (Record, Passage) if names else ():
        for one in eraser.every(row):
            if isinstance(one, Record | Passage) and one.id not in gone:
                text = plain(one.text)
                for name in (name for name, needle in names.items() if needle in text):
                    found.setdefault(name, set()).add(one.id)
    return ({"name": name, "count": len(ids)} for name, ids in found.items())


def _still_in(view: View, needle: Needle) -> Iterator[str]:
    yield from (what for what, name in LedgerEraser(view.ledger.connection).names() if needle.is_in(name))
    for kind, what in ((MARK, "a vocabulary"), (RENAMED, "a project's name")):
        marks = view.ledger.versions(Mark, view.position, kind=kind)
        yield from (what for mark in marks if needle.is_in(mark.name, str(mark.value)))


def _files(view: View, plan: Plan) -> list[str]:
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    holders.update(passage.record for passage, _ in plan.chosen.redaction.passages)
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    paths = {str(record.fields["path"]) for record in records if record.origin and "path" in record.fields}
    return sorted(scrub(path).text for path in paths)
