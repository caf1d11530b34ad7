"""An erasure's plan, as the owner sees it before saying yes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from erstwhile.app.erase.matching import Needle, clue, plain, strings
from erstwhile.app.erase.plan import Plan
from erstwhile.app.erase.secrets import Redaction
from erstwhile.model.records import Assertion, Mark, Passage, Record
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, headline
from erstwhile.model.secrets import scrub
from erstwhile.recall.hits import locator
from erstwhile.recall.state.projects import RENAMED
from erstwhile.recall.state.vocabulary import MARK
from erstwhile.recall.view import View

_WIDTH = 100
_NOTE = "[redacted: "


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownRow(ReplyRecord):
    """One row of the ledger, in a line."""

    id: str
    kind: str
    text: str = field(metadata=ALWAYS_SHOWN)
    passages: int | None = None  # of a record
    project: str = ""  # of a record that is filed in another project than it was said in
    record: str = ""  # of an assertion
    source: str = ""  # of a passage


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownPassage(ShownRow):
    """A passage, with its place in its source."""

    locator: str = field(metadata=ALWAYS_SHOWN)


@dataclass(frozen=True, slots=True)
class Mentions(ReplyRecord):
    """An erased entity's name, and how many texts still have it."""

    name: str = field(metadata=ALWAYS_SHOWN)
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview(ReplyRecord):
    """What an erasure takes, and what it leaves."""

    counts: dict[str, int] = field(metadata=ALWAYS_SHOWN)
    # These go, or lose text.
    records: Sequence[ShownRow]
    said_there: Sequence[ShownRow]
    assertions: Sequence[ShownRow]
    descriptions: Sequence[ShownRow]
    passages: Sequence[ShownRow]
    copies: Sequence[ShownRow]
    proposals: Sequence[ShownRow]
    secrets: Sequence[ShownRow]
    # These stay.
    resting: Sequence[ShownRow]
    revised: Sequence[ShownRow]
    unplaced: Sequence[ShownRow]
    cited_passages: Sequence[ShownRow]
    spared_copies: Sequence[ShownRow]
    still_named: Sequence[Mentions]
    still_in: Sequence[str]
    your_files: Sequence[str]
    # `Erasure` adds what lies outside the ledger.
    repositories: Sequence[str] = ()
    backups: Sequence[str] = ()
    spaces: Sequence[str] = ()
    deleted_files: Sequence[str] = ()
    other_spaces: Sequence[str] = ()
    other_copies: Sequence[str] = ()
    beyond_reach: Sequence[str] = ()
    unfinished: bool = False


def preview(view: View, plan: Plan) -> Preview:
    """Return a plan as the owner sees it."""
    records = {record.id: record for record in plan.records}
    passages = {passage.id: passage for passage in plan.passages}
    assertions = {
        assertion.id: assertion
        for assertion in plan.assertions
        if assertion.id in plan.chosen.assertions and assertion.record not in records
    }
    secrets = _once_each(_redacted(plan.chosen.redaction))

    counts = Counter[str](record.kind for record in records.values())
    counts.update(passage=len(passages), proposal=len(plan.proposals), quote=len(plan.assertion_edits))
    counts.update(title=len(plan.titles), reason=len(plan.reasons) + len(plan.verdicts), tie=len(set(plan.ties)))
    counts.update(assertion=len(assertions), description=len(plan.descriptions))
    counts.update({"branch name": len(plan.branches.names)})
    counts.update({"project name": len(plan.project_names), "text with a secret": len(secrets)})

    sizes = Counter(passage.record for passage in passages.values())
    filed_here = []
    filed_elsewhere = []
    for id, record in records.items():
        row = replace(_record(record), passages=sizes[id] or None)
        if id in plan.chosen.said.records and record.project not in plan.chosen.projects:
            filed_elsewhere.append(replace(row, project=record.project))
        else:
            filed_here.append(row)
    others = [
        passage for passage in passages.values() if passage.record not in records and passage.id not in plan.copies
    ]
    return Preview(
        counts=dict(+counts),
        records=filed_here,
        said_there=filed_elsewhere,
        assertions=[_assertion(view, assertion) for assertion in assertions.values()],
        descriptions=[_row(id, "entity", "; ".join(sorted(texts))) for id, texts in plan.descriptions.items()],
        passages=[_passage(passage) for passage in others],
        copies=[_passage(passage) for passage in passages.values() if passage.id in plan.copies],
        proposals=[_row(proposal.id, proposal.state, proposal.summary) for proposal in plan.proposals],
        secrets=secrets,
        resting=[_record(view.record(id)) for id in plan.resting],
        revised=[_record(view.record(id)) for id in plan.revised],
        unplaced=[_record(record) for record in view.records(id=plan.chosen.said.unplaced) if record.id not in records],
        cited_passages=_once_each(map(_passage, plan.cited)),
        spared_copies=_once_each(
            _record(row) if isinstance(row, Record) else _passage(row) for row in plan.spared_copies
        ),
        still_named=list(_still_named(view, plan)),
        still_in=sorted(set(_still_in(view, plan.chosen.needle))) if plan.chosen.needle else [],
        your_files=_files(view, plan),
    )


def _once_each(rows: Iterable[ShownRow]) -> list[ShownRow]:
    """Return the last version of each row."""
    return list({row.id: row for row in rows}.values())


def _row(id: str, kind: str, text: str) -> ShownRow:
    return ShownRow(id=id, kind=kind, text=headline(text, _WIDTH))


def _record(record: Record) -> ShownRow:
    return _row(record.id, record.kind, record.text if record.kind == "claim" else record.title)


def _passage(passage: Passage) -> ShownPassage:
    text = headline(passage.text, _WIDTH)
    return ShownPassage(id=passage.id, kind="passage", text=text, source=passage.record, locator=locator(passage))


def _assertion(view: View, assertion: Assertion) -> ShownRow:
    record = view.ledger.versions(Record, view.position, id=assertion.record)[-1]
    return replace(_record(record), id=assertion.id, kind=assertion.stance, record=record.id)


def _redacted(redaction: Redaction) -> Iterator[ShownRow]:
    """Yield each row as it will read, so that no secret is shown."""
    for _, record in redaction.records:
        if record.id in redaction.texts:  # otherwise only the hash that `ingest` knows it by has changed
            yield _around_note(record.id, record.kind, redaction.texts[record.id].values())
    for _, passage in redaction.passages:
        yield replace(_around_note(passage.id, "passage", [passage.text, passage.locator]), source=passage.record)
    for _, assertion in redaction.assertions:
        texts = [assertion.wording, assertion.quote, assertion.url, assertion.path, assertion.commit]
        yield _around_note(assertion.id, "evidence", texts)
    for _, mark in redaction.marks:
        yield _around_note(mark.id, mark.kind, strings(mark.value))
    for _, proposal in redaction.proposals:
        yield _around_note(proposal.id, "proposal", redaction.texts[proposal.id].values())
    for id, reason in redaction.reasons.items():
        yield _around_note(id, "reason", [reason])


def _around_note(id: str, kind: str, texts: Iterable[str]) -> ShownRow:
    """Return a row with the text around its first redaction."""
    before, note, after = next((text for text in texts if _NOTE in text), "").partition(_NOTE)
    lead = before if len(before) <= _WIDTH // 2 else "…" + before[-_WIDTH // 2 :]
    return _row(id, kind, lead + note + after)


def _still_named(view: View, plan: Plan) -> Iterator[Mentions]:
    """Yield how often each erased entity's name stays, since text may mention an entity without a link to it."""
    chosen = (record for record in plan.records if record.kind == "entity" and record.id in plan.chosen.records)
    names = {name: plain(name) for record in chosen for name in (record.title, *record.aliases)}
    if not names:
        return
    eraser = view.tables.eraser
    gone = plan.ids
    found: dict[str, set[str]] = {}
    clues = set(map(clue, names))
    for row_type in (Record, Passage):
        for row in eraser.maybe_holding(row_type, ["text"], clues):
            if not isinstance(row, Record | Passage) or row.id in gone:
                continue
            text = plain(row.text)
            for name, needle in names.items():
                if needle in text:
                    found.setdefault(name, set()).add(row.id)
    for name, ids in found.items():
        yield Mentions(name, len(ids))


def _still_in(view: View, needle: Needle) -> Iterator[str]:
    """Yield the kinds of shared name that hold the text, which an erasure leaves."""
    yield from (what for what, name in view.tables.eraser.names() if needle.is_in(name))
    for kind, what in ((MARK, "a vocabulary"), (RENAMED, "a project's name")):
        marks = view.ledger.versions(Mark, view.position, kind=kind)
        yield from (what for mark in marks if needle.is_in(mark.name, str(mark.value)))


def _files(view: View, plan: Plan) -> list[str]:
    """Return the paths of the files that the erased text was read from."""
    holders = {*(passage.record for passage in plan.passages), *plan.titles}
    holders.update(passage.record for passage, _ in plan.chosen.redaction.passages)
    records = view.ledger.versions(Record, view.position, id=sorted(holders))
    paths = {str(record.fields["path"]) for record in records if record.origin and "path" in record.fields}
    return sorted(scrub(path).text for path in paths)
