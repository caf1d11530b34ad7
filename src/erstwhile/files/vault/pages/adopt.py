"""Rebuilds the records of a lost database from the pages that were generated from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from erstwhile.files.vault.pages import push
from erstwhile.files.vault.pages.folder import Folder
from erstwhile.files.vault.pages.parse import MONTH, Page, from_prose
from erstwhile.files.vault.pages.pull import Found, Pull
from erstwhile.files.vault.pages.render import LINK, SAYING
from erstwhile.model.errors import Refused
from erstwhile.model.records import GLOBAL, PERSONAL, Assertion, Link, Operation, Record, parse_citation
from erstwhile.model.secrets import scrub_value
from erstwhile.recall.view import View
from erstwhile.writing import rules
from erstwhile.writing.commit import ChangeContext, commit, one_line, refuse_all
from erstwhile.writing.draft import Draft
from erstwhile.writing.records import DEFAULT_TYPE, check_text, cut_note

_RECORD, _ASSERTION, _LINK = TypeAdapter(Record), TypeAdapter(Assertion), TypeAdapter(Link)
_ORDER = {"entity": 0, "note": 1, "claim": 2}  # what a record names comes before it


def adopt(folder: Folder) -> None:
    """Adds what the ledger lacks, and alters nothing that it has."""
    found = [file for file in Pull(folder).changed_files() if file.key and not push.holds(file.path)]
    found = [file for file in found if file.page.has_its_end()]
    commit(folder.run.space, ChangeContext(folder.run.author, "adopt"), partial(_plan, folder, found))


def _plan(folder: Folder, files: list[Found], draft: Draft) -> None:
    run, view = folder.run, draft.view
    found: dict[str, tuple[str, Record, dict[str, Any]]] = {}
    for file in files:
        try:
            for record, kept in list(_records(file.page)) if file.page.own("id") else ():
                found.setdefault(record.id, (folder.full(file.path), record, kept))
        except (ValueError, TypeError, AttributeError):
            run.problems[folder.full(file.path)] = "Its closing comment is damaged. Delete that line, and adopt again."
        except Refused as error:
            run.problems[folder.full(file.path)] = str(error)
    lacking = [one for id, one in found.items() if not view.ledger.versions(Record, view.position, id=id)]
    lacking = sorted((one for one in lacking if not view.is_erased(one[1].id)), key=lambda one: _ORDER[one[1].kind])
    coming = {record.id for _, record, _ in lacking}
    for step in (partial(_create, coming=coming), _connect):
        for path, record, kept in lacking:
            try:
                with draft.attempt() as attempt:
                    step(draft, record, kept)
                    refuse_all(rules.broken_by(view, attempt.operations))
            except (Refused, ValueError, TypeError) as error:
                cause = one_line(error) if isinstance(error, Refused) else "Its closing comment is damaged"
                run.problems[path] = f"{record.id} was not adopted in full. {cause}."
    said = [saying for _, record, kept in lacking if view.find(record.id) for saying in kept["said"]]
    # They keep their order among themselves, which decides between sayings of one instant.
    in_order = enumerate(sorted(said, key=lambda saying: saying.ordinal), view.ledger.next_ordinal())
    draft.apply(
        [
            Operation(None, replace(one, ordinal=ordinal, successor=one.successor if view.find(one.successor) else ""))
            for ordinal, one in in_order
        ]
    )
    run.generated["adopted"] += sum(view.find(id) is not None for id in coming)
    run.warnings += _losses(view, [(record, kept) for _, record, kept in lacking if view.find(record.id)])
    folder.state.position = 0
    folder.save(view.tables.vault_files)


def _losses(view: View, adopted: list[tuple[Record, dict[str, Any]]]) -> list[str]:
    """Sentences that say what the pages could not bring back."""
    if not adopted:
        return []
    counts = Counter[str]()
    for record, kept in adopted:
        counts["citations of passages"] += kept["cited"]
        counts["earlier revisions"] += record.rev - 1
        counts["triples that name a record without a page"] += record.relation != view.record(record.id).relation
        counts["links to records without a page"] += sum(not view.find(link.target) for link in kept["links"])
    sentences = ["Sources, vocabularies, the log, and archived or retracted records have no page, and are not back."]
    if +counts:
        listed = ", ".join(f"{what} ({count:,})" for what, count in (+counts).items())
        sentences.append(f"The adopted records lost these: {listed}.")
    unplaced = sum(kept["is_unplaced"] for _, kept in adopted)
    if unplaced:
        sentences.append(f"Records whose page names no project ({unplaced:,}) are now in `{PERSONAL}`.")
    return sentences


def _records(page: Page) -> Iterator[tuple[Record, dict[str, Any]]]:
    kept, key = page.kept(), page.key
    has_lines = bool(MONTH.fullmatch(key)) or "## Current" in page.body
    kind = kept.get(key, {}).get("kind", "entity" if has_lines else "note")
    if kind == "note":
        own = kept.get(key, {})
        is_lesson, fields = own.get("type") == "lesson", own.get("fields", {})
        parts = page.parts(is_lesson=is_lesson, has_insight="insight" in fields)
        parts = {name: from_prose(text, is_lesson=is_lesson) for name, text in parts.items() if text}
        text = parts.pop("text", page.title)
        yield _record(key, own, kind=kind, title=page.title, text=text, fields=fields | parts)
        return
    description, lines = page.claims(has_description=not MONTH.fullmatch(key))
    if not MONTH.fullmatch(key):
        yield _record(key, kept.get(key, {}), kind="entity", title=page.title, text=description)
    for line in lines:
        if parse_citation(line.id):
            about = {"links": [["about", key, "agent"]]} if not MONTH.fullmatch(key) else {}
            yield _record(line.id, kept.get(line.id) or about, kind="claim", text=line.text)


def _record(id: str, kept: dict[str, Any], **shown: Any) -> tuple[Record, dict[str, Any]]:
    """Where the page no longer says who stood behind a record, nobody does."""
    unknown = {"type": DEFAULT_TYPE[shown["kind"]], "untrusted": "authority" not in kept}
    unknown["project"] = GLOBAL if shown["kind"] == "entity" else PERSONAL
    values = unknown | kept | scrub_value(shown)[0] | {"id": id, "status": "active"}
    values["fields"] = {name: value for name, value in values.get("fields", {}).items() if value is not None}
    said = [dict(zip(SAYING, scrub_value(one)[0], strict=False)) | {"record": id} for one in kept.get("said", ())]
    links = [dict(zip(LINK, one, strict=False)) | {"source": id} for one in kept.get("links", ())]
    rows = {
        "said": list(map(_ASSERTION.validate_python, said)),
        "links": list(map(_LINK.validate_python, links)),
        "cited": int(kept.get("cited", 0)),
        "is_unplaced": shown["kind"] != "entity" and "project" not in kept,
    }
    return _RECORD.validate_python(values), rows


def _create(draft: Draft, record: Record, _: dict[str, Any], *, coming: set[str]) -> None:
    """Sources and archived entities have no page, so a triple that named one is lost, and the sentence stays."""
    check_text(record)
    if not all(id in coming or draft.view.find(id) for id in (record.subject, record.object) if id):
        record = replace(record, subject="", relation="", object="", value="")
    draft.apply([Operation(None, record if record.at else replace(record, at=draft.now))])
    cut_note(draft, None, record)


def _connect(draft: Draft, record: Record, kept: dict[str, Any]) -> None:
    for link in kept["links"] if draft.view.find(record.id) else ():
        if target := draft.view.find(link.target):
            dated = replace(link, target_rev=link.target_rev or target.rev, at=link.at or draft.now)
            draft.apply([Operation(None, dated)])
