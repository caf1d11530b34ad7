"""Plans assertions: who said a record, when, and on what evidence."""

from erstwhile.model.identity import text_key
from erstwhile.model.records import Assertion, Record
from erstwhile.model.writes import Content, Evidence
from erstwhile.writing.draft import Draft
from erstwhile.writing.references import cited_passage


def say(draft: Draft, record: Record, item: Content) -> None:
    """One assertion for each piece of evidence, since each has its own speaker and time."""
    differs = record.kind in ("claim", "entity") and text_key(item.text) not in (text_key(record.text), "")
    wording = item.text.strip() if differs and text_key(item.text) != text_key(record.title) else ""
    for evidence in item.evidence or [Evidence()]:
        passage = cited_passage(draft.view, evidence) if item.evidence else None
        draft.add(
            Assertion(
                record=record.id,
                speaker=(passage and passage.speaker) or draft.author.actor,
                said_at=passage.at if passage and passage.at is not None else draft.now,
                ordinal=draft.view.ledger.next_ordinal(),
                wording=wording,
                passage=passage.id if passage else "",
                quote=evidence.quote,
                url=evidence.url,
                commit=evidence.commit,
                path=evidence.path,
            )
        )
