"""Rebuilds the records of a lost database from the pages that were generated from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from erstwhile.files.vault.pages import inbox
from erstwhile.files.vault.pages.escaping import from_prose
from erstwhile.files.vault.pages.folder import Folder
from erstwhile.files.vault.pages.footer import ASSERTION, LINK
from erstwhile.files.vault.pages.parse import MONTH, Page
from erstwhile.files.vault.pages.pull import Found, Pull
from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, PERSONAL, Assertion, Link, Operation, Record, parse_citation
from erstwhile.model.secrets import scrub_value
from erstwhile.recall.view import View
from erstwhile.writing import rules
from erstwhile.writing.commit import ChangeContext, commit, one_line, refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import DEFAULT_TYPE, check_text, cut_note

_RECORD = TypeAdapter(Record)
_ASSERTION = TypeAdapter(Assertion)
_LINK = TypeAdapter(Link)
_ORDER = {"entity": 0, "note": 1, "claim": 2}  # what a record names comes before it


@dataclass(frozen=True, slots=True)
class _Adopted:
    """A record as its page has it, with the rows that go with it."""

    record: Record
    assertions: list[Assertion]
    links: list[Link]
    cited: int  # passages, which no page holds
    is_unplaced: bool  # its page names no project


def adopt(folder: Folder) -> None:
    """Add the records that the pages have and the ledger lacks, and alter nothing that it has."""
    found = [file for file in Pull(folder).changed_files() if file.key and not inbox.holds(file.path)]
    found = [file for file in found if file.page.has_its_end()]
    commit(folder.run.space, ChangeContext(folder.run.author, "adopt"), partial(_plan, folder, found))


def _plan(folder: Folder, files: list[Found], draft: Draft) -> None:
    run = folder.run
    view = draft.view
    lacking = _lacking(folder, files, view)
    coming = {adopted.record.id for _, adopted in lacking}
    for step in (partial(_create, coming=coming), _connect):
        for path, adopted in lacking:
            try:
                with draft.attempt() as attempt:
                    step(draft, adopted)
                    refuse_all(rules.broken_by(view, attempt.operations))
            except (Refused, ValueError, TypeError) as error:
                cause = one_line(error) if isinstance(error, Refused) else "Its closing comment is damaged"
                run.problems[path] = f"{adopted.record.id} was not adopted in full. {cause}."
    created = [adopted for _, adopted in lacking if view.find(adopted.record.id)]
    _add_assertions(draft, [assertion for adopted in created for assertion in adopted.assertions])
    run.generated["adopted"] += len(created)
    run.warnings += _losses(view, created)
    folder.state.position = 0
    folder.save(view.tables.vault_files)


def _lacking(folder: Folder, files: list[Found], view: View) -> list[tuple[str, _Adopted]]:
    """Return the records that the ledger neither has nor has erased, each after its page's path."""
    found: dict[str, tuple[str, _Adopted]] = {}
    for file in files:
        if not file.page.own("id"):
            continue
        path = folder.full(file.path)
        try:
            for adopted in list(_records(file.page)):
                found.setdefault(adopted.record.id, (path, adopted))
        except (ValueError, TypeError, AttributeError):
            folder.run.problems[path] = "Its closing comment is damaged. Delete that line, and adopt again."
        except Refused as error:
            folder.run.problems[path] = str(error)
    ids = [id for id in found if not view.ledger.versions(Record, view.position, id=id) and not view.is_erased(id)]
    return sorted((found[id] for id in ids), key=lambda pair: _ORDER[pair[1].record.kind])


def _add_assertions(draft: Draft, assertions: list[Assertion]) -> None:
    """Add assertions under new ordinals. They keep their order, which decides between those of one instant."""
    view = draft.view
    in_order = sorted(assertions, key=lambda assertion: assertion.ordinal)
    operations = []
    for ordinal, assertion in enumerate(in_order, view.ledger.next_ordinal()):
        successor = assertion.successor if view.find(assertion.successor) else ""
        operations.append(Operation(None, replace(assertion, ordinal=ordinal, successor=successor)))
    draft.apply(operations)


def _losses(view: View, created: list[_Adopted]) -> list[str]:
    """Return sentences that say what the pages could not bring back."""
    if not created:
        return []
    counts = Counter[str]()
    for adopted in created:
        record = adopted.record
        counts["citations of passages"] += adopted.cited
        counts["earlier revisions"] += record.rev - 1
        counts["triples that name a record without a page"] += int(record.relation != view.record(record.id).relation)
        counts["links to records without a page"] += sum(not view.find(link.target) for link in adopted.links)
    sentences = ["Sources, vocabularies, the log, and archived or retracted records have no page, and are not back."]
    if +counts:
        listed = ", ".join(f"{what} ({count:,})" for what, count in (+counts).items())
        sentences.append(f"The adopted records lost these: {listed}.")
    unplaced = sum(adopted.is_unplaced for adopted in created)
    if unplaced:
        sentences.append(f"Records whose page names no project ({unplaced:,}) are now in `{PERSONAL}`.")
    return sentences


def _records(page: Page) -> Iterator[_Adopted]:
    """Yield a page's own note or entity, and the claims on its lines."""
    kept = page.kept()
    key = page.key
    own = kept.get(key, {})
    is_month = bool(MONTH.fullmatch(key))
    has_lines = is_month or "## Current" in page.body
    kind = own.get("kind", "entity" if has_lines else "note")
    if kind == "note":
        is_lesson = own.get("type") == "lesson"
        fields = own.get("fields", {})
        parts = page.parts(is_lesson=is_lesson, has_insight="insight" in fields)
        parts = {name: from_prose(text, is_lesson=is_lesson) for name, text in parts.items() if text}
        text = parts.pop("text", page.title)
        yield _record(key, own, kind=kind, title=page.title, text=text, fields=fields | parts)
        return
    description, lines = page.claims(has_description=not is_month)
    if not is_month:
        yield _record(key, own, kind="entity", title=page.title, text=description)
    about = {} if is_month else {"links": [["about", key, "agent"]]}
    for line in lines:
        if parse_citation(line.id):
            yield _record(line.id, kept.get(line.id) or about, kind="claim", text=line.text)


def _record(id: str, kept: dict[str, Any], **shown: Any) -> _Adopted:
    """Build a record from what its page shows and what its closing comment keeps.

    Where the page no longer says who stood behind a record, nobody does.
    """
    unknown = {"type": DEFAULT_TYPE[shown["kind"]], "untrusted": "authority" not in kept}
    unknown["project"] = GLOBAL if shown["kind"] == "entity" else PERSONAL
    values = unknown | kept | scrub_value(shown)[0] | {"id": id, "status": "active"}
    values["fields"] = {name: value for name, value in values.get("fields", {}).items() if value is not None}
    said = [dict(zip(ASSERTION, scrub_value(row)[0], strict=False)) | {"record": id} for row in kept.get("said", ())]
    links = [dict(zip(LINK, row, strict=False)) | {"source": id} for row in kept.get("links", ())]
    return _Adopted(
        assertions=[_ASSERTION.validate_python(row) for row in said],
        links=[_LINK.validate_python(row) for row in links],
        cited=int(kept.get("cited", 0)),
        is_unplaced=shown["kind"] != "entity" and "project" not in kept,
        record=_RECORD.validate_python(values),
    )


def _create(draft: Draft, adopted: _Adopted, *, coming: set[str]) -> None:
    """Add a record.

    Sources and archived entities have no page, so a triple that named one is lost, and the sentence stays.
    """
    record = adopted.record
    check_text(record)
    if not all(id in coming or draft.view.find(id) for id in (record.subject, record.object) if id):
        record = replace(record, subject="", relation="", object="", value="")
    draft.apply([Operation(None, record if record.at else replace(record, at=draft.now))])
    cut_note(draft, None, record)


def _connect(draft: Draft, adopted: _Adopted) -> None:
    """Add a record's links, where both their ends exist."""
    if not draft.view.find(adopted.record.id):
        return
    for link in adopted.links:
        target = draft.view.find(link.target)
        if target:
            dated = replace(link, target_rev=link.target_rev or target.rev, at=link.at or draft.now)
            draft.apply([Operation(None, dated)])
