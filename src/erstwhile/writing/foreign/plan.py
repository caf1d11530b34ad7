"""Plans another system's memory through the ordinary planners, a chunk of entries to a change."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key
from erstwhile.model.imports import Alter, Counts, Entry, ForeignMemory, Keep, LeftOut, Ref, Say
from erstwhile.model.records import PERSONAL, Mark, Record
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Revise
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.recall.space import Space
from erstwhile.writing.commit import ChangeContext, commit, one_line
from erstwhile.writing.draft import Draft
from erstwhile.writing.foreign.entry import checked, is_vouched_for, speaking, tell, update
from erstwhile.writing.foreign.receipts import Receipts, Withheld
from erstwhile.writing.ingest import keep, redact
from erstwhile.writing.revise import revise
from erstwhile.writing.tombstones import screen

CHUNK_ENTRIES = 250
CHUNK_CHARACTERS = 2_000_000

# Other systems move these by themselves, night after night. That is nothing new.
_DRIFTING = ("confidence", "importance")
_ALTERING_NOTHING = ("confirm", "contradict", "variant")


@dataclass(slots=True)
class Tally(Counts):
    """What one chunk came to."""

    loosened: int = 0
    dangling: int = 0
    refused: list[str] = field(default_factory=list)  # each names an entry and the cause
    changed: bool = False


def bring_in(space: Space, context: ChangeContext, foreign: ForeignMemory, project: str = "") -> Iterator[Tally]:
    """Commit another system's memory a chunk at a time, as the result is iterated.

    The context's batch lets the whole be undone. A `project` beats an entry's own.
    """
    context = replace(context, author=replace(context.author, authority="import"), project=project or PERSONAL)
    for chunk in _chunks(foreign.entries):
        yield from _commit(space, context, foreign.system, chunk, project)


def _chunks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    chunk: list[Entry] = []
    size = 0
    try:
        for entry in entries:
            chunk.append(entry)
            size += len(repr(entry))
            if len(chunk) >= CHUNK_ENTRIES or size >= CHUNK_CHARACTERS:
                yield chunk
                chunk = []
                size = 0
    except Refused:  # what came before the damage in a file is kept
        yield chunk
        raise
    if chunk:
        yield chunk


def _commit(space: Space, context: ChangeContext, system: str, chunk: list[Entry], project: str) -> Iterator[Tally]:
    """Commit a chunk, in halves if its entries can't be committed together."""
    try:
        done = commit(space, context, lambda draft: _Chunk(draft, system, project).plan(chunk))
    except Refused:
        if len(chunk) <= 1:
            raise
        # Entries that pass one by one may break a rule together, as when a later one changes an endpoint's type.
        for half in (chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]):
            yield from _commit(space, context, system, half, project)
    else:
        yield replace(done.result, changed=done.change is not None)


class _Chunk:
    """Plans the entries of one change, and counts what became of them."""

    def __init__(self, draft: Draft, system: str, project: str) -> None:
        self._draft = draft
        self._view = draft.view
        self._system = system
        self._project = project
        self._receipts = Receipts(draft, system)
        self._tally = Tally()

    def plan(self, entries: list[Entry]) -> Tally:
        tally = self._tally
        for entry in entries:
            if isinstance(entry, LeftOut):
                tally.skipped += Counter({entry.reason: entry.count})
                continue
            try:
                self._entry(entry)
            except Withheld as reason:
                tally.skipped[str(reason)] += 1
            except Refused as error:
                tally.skipped["entries that were refused"] += 1
                tally.refused.append(f"{headline(scrub(entry.key).text)}: {scrub(one_line(error)).text}")
        return tally

    def _entry(self, entry: Keep | Say | Alter) -> None:
        """Plan one entry, unless an earlier import brought it as it is."""
        receipt = self._receipts.find(entry.key)
        fingerprint = self._receipts.fingerprint(_content(entry))
        if receipt and self._view.is_erased(receipt.value.get("id", "")):
            raise Withheld("entries erased since")
        if receipt and fingerprint in receipt.value["seen"]:
            self._tally.unchanged += 1
            return
        at = None if isinstance(entry, Keep) else entry.at
        with speaking(self._draft, entry.by or self._system, at), self._draft.attempt():
            match entry:
                case Keep():
                    value = self._keep(entry)
                case Say():
                    value = self._say(entry, receipt)
                case Alter():
                    value = self._alter(entry)
            self._receipts.write(entry.key, receipt, fingerprint, **value)

    def _keep(self, entry: Keep) -> dict[str, Any]:
        """Plan a source, and return what its receipt is to hold."""
        draft = self._draft
        tally = self._tally
        origin = entry.source_text.origin or f"{self._system}:{self._receipts.fingerprint(entry.key)}"
        text, redacted = redact(replace(entry.source_text, origin=origin))
        screened = screen(self._view, text)
        if not screened.source_text.parts:
            raise Withheld("entries erased since" if screened.skipped else "sources without text")
        with checked(draft):
            kept = keep(draft, screened.source_text, self._project or scrub(entry.project).text or draft.project)
            if kept and entry.world:
                source = self._view.record(kept.source)
                draft.amend(source, replace(source, world=name_key(scrub(entry.world).text)))
        if kept is None:
            raise Withheld("sources that are held already, or were put away since")
        tally.sources += 1
        tally.passages += len(kept.added)
        tally.redacted += redacted
        tally.skipped += Counter(text.skipped) + Counter({"erased messages and sections": screened.skipped})
        return {"id": kept.source}

    def _say(self, entry: Say, receipt: Mark | None) -> dict[str, Any]:
        """Plan a memory, new or changed, and return what its receipt is to hold."""
        tally = self._tally
        memory = entry.memory | {"project": self._project} if self._project else entry.memory
        item, dangling, redacted = self._prepared(memory)
        record = self._own_record(receipt)
        if record:
            steps = self._draft.steps
            told = update(self._draft, record, item)
            if self._draft.steps > steps:
                tally.revisions += 1
            else:
                tally.unchanged += 1
        else:
            earlier = []
            for wording in entry.earlier:
                scrubbed = scrub(wording.text)
                earlier.append(replace(wording, text=scrubbed.text))
                redacted += len(scrubbed.found)
            told = tell(self._draft, item, earlier)
            if not told.is_own and self._view.record(told.id).kind != "entity":
                self._receipts.share(told.id)
            tally.memories += 1
            tally.revisions += told.revisions
        if told.is_loosened:
            tally.loosened += 1
        tally.dangling += dangling
        tally.redacted += redacted
        if told.is_own:
            return {"id": told.id, "rev": self._view.record(told.id).rev}
        return {"id": told.id}

    def _own_record(self, receipt: Mark | None) -> Record | None:
        """Return the record that an earlier version of the entry made, if the other system may still rewrite it."""
        if receipt is None:
            return None
        record = self._view.find(receipt.value.get("id", ""))
        if record is None:
            return None
        if record.status != "active":
            raise Withheld("entries retracted, merged or archived since")
        if "rev" not in receipt.value or record.kind == "source" or self._receipts.is_shared(record.id):
            return None
        is_touched = record.rev != receipt.value["rev"] or is_vouched_for(self._draft, record.id)
        if is_touched and record.kind != "entity":
            raise Withheld("entries changed both there and here")
        return None if is_touched else record

    def _alter(self, entry: Alter) -> dict[str, Any]:
        """Plan a revision, unless it would alter what the owner vouched for or others said too."""
        item, dangling, redacted = self._prepared(entry.revision)
        ids = [item.get("id", "")]
        if item.get("action") == "merge":
            ids += item.get("others", ())
        vouched = (id for id in ids if self._view.find(id) and is_vouched_for(self._draft, id))
        if item.get("action") not in _ALTERING_NOTHING and any(vouched):
            raise Withheld("revisions of what the owner wrote or accepted")
        if entry.unless_shared and self._receipts.is_shared(item.get("id", "")):
            raise Withheld("removals of what was also said elsewhere")
        with checked(self._draft):
            revise(self._draft, Revise.model_construct(revisions=[item]))
        self._tally.revisions += 1
        self._tally.dangling += dangling
        self._tally.redacted += redacted
        return {}

    def _prepared(self, given: dict[str, Any]) -> tuple[dict[str, Any], int, int]:
        """Return the item as the planners take it, and how many references dangled and secrets were redacted."""
        dangling: list[Ref] = []
        item, found = scrub_value(self._receipts.resolved(given, dangling))
        relation = item.get("relation")
        if isinstance(relation, str) and "value" in item:
            # A triple is an assignment too, and its sentence repeats the value.
            assigned, more = scrub_value({relation: item["value"]})
            if more:
                (value,) = assigned.values()
                item |= {"value": value, "text": str(item.get("text", "")).replace(str(item["value"]), str(value))}
                found += more
        return item, len(dangling), len(found)


def _content(entry: Keep | Say | Alter) -> object:
    """Return what tells one version of an entry from another."""
    match entry:
        case Keep(source_text=source):
            return source.title, [(part.locator, part.text) for part in source.parts]
        case Say(memory=memory):
            return {name: value for name, value in sorted(memory.items()) if name not in _DRIFTING}
        case Alter():
            return None
