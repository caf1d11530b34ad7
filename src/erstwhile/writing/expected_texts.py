"""Foresees the texts that a `remember` will index, so that they can be embedded before the write lock is taken.

It reads nothing from the space, so it can be wrong. A text that it misses is embedded after the commit.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Kind, Record, parse_citation
from erstwhile.model.requests.validation import parse
from erstwhile.model.requests.writes import NewMemory, Remember
from erstwhile.model.text.passages import sections
from erstwhile.recall.index.update import heading_of, record_texts
from erstwhile.writing.commit import refuse_secrets
from erstwhile.writing.passages import passages_of
from erstwhile.writing.records import EARLIER_ITEM, plain_record


def expected_texts(request: Remember, limit: int, *, as_notes: bool = False) -> list[str] | None:
    """Return up to `limit` texts, without private spans, or None if any memory is invalid or holds a secret."""
    try:
        items = [parse(NewMemory, given) for given in request.memories]
        for item in items:
            refuse_secrets(item.model_dump(exclude_unset=True))
    except Refused:
        return None
    texts = (text for item in items for text in _texts(item, "note" if as_notes else item.kind) if text)
    return list(dict.fromkeys(islice(texts, limit)))


def _texts(item: NewMemory, kind: Kind) -> Iterator[str]:
    record = replace(plain_record(item, kind), value=item.value)
    if record.kind in ("claim", "entity") and len(record.text) > limits.SENTENCE_CHARS:
        return
    end_names = [name for name in (item.subject, item.object) if item.relation and _is_name(name)]
    if record.kind != "source":
        yield from record_texts(record, end_names)
    if record.kind in ("note", "source"):
        yield from _passage_texts(record)
    # Each of these becomes an entity, unless there is one already.
    yield from (name for name in (item.subject, item.object, *item.about) if _is_name(name))


def _passage_texts(record: Record) -> Iterator[str]:
    for passage in passages_of(record, sections(record.text), 0):
        yield heading_of(record, passage) + passage.text


def _is_name(reference: str) -> bool:
    return bool(reference) and not parse_citation(reference) and not EARLIER_ITEM.fullmatch(reference)
