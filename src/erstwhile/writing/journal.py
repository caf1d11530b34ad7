"""Journal mode: an agent only appends short entries of its own, which expire into the archive."""

from dataclasses import replace

from erstwhile.model import limits
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.requests.writes import NewMemory, Remember
from erstwhile.model.time.dates import DAY, HOUR, day
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.writing.commit import plan_each
from erstwhile.writing.draft import Draft
from erstwhile.writing.remember import remember
from erstwhile.writing.replies import StoredMemory, WriteReply

_TAKES = ("text", "title", "tags", "project", "evidence", "kind", "type")


def append(draft: Draft, request: Remember) -> WriteReply:
    """Plan each memory as an entry of the author's journal."""
    ledger = draft.view.ledger
    recent = ledger.changes(after=ledger.position_at(draft.now - HOUR), actor=draft.author.actor)
    written = draft.view.records(type="journal", since=[change.position for change in recent])
    if len(written) + len(request.memories) > limits.JOURNAL_ENTRIES_AN_HOUR:
        raise Refused(
            f"A journal takes at most {limits.JOURNAL_ENTRIES_AN_HOUR} entries an hour. Nothing was changed; "
            "write fewer, fuller entries, or try later."
        )
    entries = plan_each("memories", request.memories, NewMemory, lambda item, _: _add_entry(draft, item))
    return WriteReply(memories=tuple(entries))


def expired(view: View) -> list[Record]:
    """Return the entries that are due for the archive. One that the owner approved or pinned stays."""
    entries = view.ledger.selected(view.position, Selection(types=["journal"]), limit=2**31)
    due = (entry for entry in entries if str(entry.fields.get("expires", "9")) <= day(view.now))
    return [entry for entry in due if entry.authority == "agent" and not entry.pinned]


def expire(draft: Draft) -> None:
    for entry in expired(draft.view):
        draft.amend(entry, replace(entry, status="archived"))


def _add_entry(draft: Draft, item: NewMemory) -> StoredMemory:
    given = set(item.model_dump(exclude_defaults=True))
    extra = ", ".join(sorted(given.difference(_TAKES)))
    if extra:
        raise Refused(f"In journal mode a memory is an entry in your journal, which has no {extra}. Say it in `text`.")
    if len(item.text) > limits.JOURNAL_CHARS:
        raise Refused(f"A journal entry has at most {limits.JOURNAL_CHARS:,} characters. Shorten it.")
    expires = day(draft.now + limits.JOURNAL_DAYS * DAY)
    entry = item.model_copy(update={"kind": "note", "type": "journal", "fields": {"expires": expires}})
    record = draft.view.record(remember(draft, entry).id)
    return StoredMemory(
        id=record.id,
        citation=record.citation,
        outcome="created",
        project=record.project,
        note=f"A journal entry, kept in view until {expires}.",
    )
