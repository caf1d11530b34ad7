"""Works out all that goes with the chosen rows, and what is left that rested on them. It writes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

from erstwhile.app.erase.matching import Echoes, strings
from erstwhile.app.erase.projects import is_named, texts_from
from erstwhile.app.erase.select import Chosen
from erstwhile.app.erase.sentences import Sentences
from erstwhile.app.erase.stamps import Branches, branches_holding
from erstwhile.model import tombstones
from erstwhile.model.records import Assertion, Link, Mark, Passage, Proposal, Record, Row
from erstwhile.model.tombstones import BLANK
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.judges import VERDICT
from erstwhile.recall.state.verdicts import FINDING
from erstwhile.recall.ties import tie_of
from erstwhile.recall.view import View

R = TypeVar("R", bound=Row)

_WORD = re.compile(r"\w+")


@dataclass(slots=True)
class Plan:
    """All that an erasure deletes, rewrites or leaves behind. Lists of rows hold every version, oldest first."""

    chosen: Chosen
    # These go.
    records: list[Record]
    passages: list[Passage]
    assertions: list[Assertion]
    links: list[Link]
    proposals: list[Proposal] = field(default_factory=list)
    copies: set[str] = field(default_factory=set)  # the passages that go because they hold a claim's sentence
    may_return: set[str] = field(default_factory=set)  # records and passages that only go along, and get no tombstone
    project_names: set[str] = field(default_factory=set)
    # These stay, without the erased text.
    assertion_edits: dict[str, dict[str, Any]] = field(default_factory=dict)  # an assertion's new values
    titles: dict[str, set[str]] = field(default_factory=dict)  # by source
    headings: dict[str, set[str]] = field(default_factory=dict)  # by each source that loses a passage
    reasons: list[str] = field(default_factory=list)  # of these changes
    verdicts: list[str] = field(default_factory=list)
    ties: list[str] = field(default_factory=list)
    branches: Branches = field(default_factory=Branches)
    descriptions: dict[str, set[str]] = field(default_factory=dict)  # by entity
    # These stay as they are.
    spared_copies: list[Passage | Record] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)  # records of other projects with a wording from an erased one
    resting: list[str] = field(default_factory=list)
    cited: list[Passage] = field(default_factory=list)

    @property
    def ids(self) -> set[str]:
        """The ids of the rows that go."""
        proposals = (proposal.id for proposal in self.proposals)
        return {*ids_of(self.records), *ids_of(self.passages), *proposals, *self.chosen.assertions}

    @property
    def touched(self) -> set[str]:
        """The ids of the rows that go, and of those that lose a secret."""
        return self.ids | self.chosen.redaction.ids

    @property
    def is_empty(self) -> bool:
        rewritten = (self.assertion_edits, self.titles, self.reasons, self.verdicts, self.ties, self.descriptions)
        return not (self.touched or self.project_names or self.branches.names or any(rewritten))


def ids_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(row.id for row in rows))


def plan(view: View, chosen: Chosen, *, with_passages: bool = False) -> Plan:
    """Return the plan for erasing the chosen rows. `with_passages` also takes the passages that they cite."""
    records = set(chosen.records)
    passages = set(chosen.passages)
    _close(view, records, passages, with_passages=with_passages)
    before = set(passages)
    copies, spared = _copies(view, chosen, records)
    passages |= copies
    _close(view, records, passages, with_passages=with_passages)
    copies = passages - before
    records |= _orphans(view, records)
    held = _all(view, Passage, record=records)
    held_in_part = {passage.id for passage in held if passage.record not in chosen.whole}
    may_return = (records - chosen.whole) | (held_in_part - passages)
    copies -= {passage.id for passage in held if passage.record in chosen.records}
    passages.update(ids_of(held))
    made = Plan(
        chosen,
        records=_all(view, Record, id=records),
        passages=_all(view, Passage, id=passages),
        assertions=_all(view, Assertion, record=records),
        links=[*_all(view, Link, source=records), *_all(view, Link, target=records)],
        copies=copies,
        may_return=may_return,
        spared_copies=[row for row in spared if row.id not in records and row.id not in passages],
        cited=[passage for passage in _cited(view, records) if passage.id not in passages],
    )
    _add_titles(view, made, records)
    _add_assertions(view, made, records)
    _add_projects(view, made, records)
    _add_remarks(view, made)
    _add_ties(view, made)
    if chosen.needle and chosen.everywhere:
        made.branches = branches_holding(view, chosen.needle)
    return made


def _close(view: View, records: set[str], passages: set[str], *, with_passages: bool) -> None:
    """Add to both sets whatever can't stay without them."""
    size = -1
    while size < len(records) + len(passages):
        size = len(records) + len(passages)
        passages |= _whole_messages(view, passages)
        records |= _holders(view, passages)
        records |= _bound_to(view, records)
        if with_passages:
            passages.update(ids_of(_cited(view, records)))


def _copies(view: View, chosen: Chosen, records: set[str]) -> tuple[set[str], list[Passage | Record]]:
    """Return the passages that go because they hold an erased claim's sentence, and the other rows that hold one."""
    claims = _all(view, Record, id=records, kind=["claim"])
    said = [assertion for assertion in _all(view, Assertion, record=ids_of(claims)) if assertion.stance == "says"]
    sentences = Sentences([*(claim.text for claim in claims), *(assertion.wording for assertion in said)])
    cited = {assertion.passage for assertion in said}
    found = list(sentences.passages(view))
    turns = {tie_of(view, assertion).get("turn") for assertion in said} if found else set()
    sources = _all(view, Record, id={passage.record for passage, _ in found})
    projects = {source.id: source.project for source in sources}
    taken = set()
    spared: list[Passage | Record] = list(sentences.records(view))
    for passage, is_distinctive in found:
        is_the_claims = is_distinctive or passage.id in cited or passage.origin in turns
        is_in_reach = not chosen.projects or projects[passage.record] in chosen.projects
        if is_the_claims and is_in_reach and not chosen.keep_copies:
            taken.add(passage.id)
        else:
            spared.append(passage)
    return taken, spared


def _all(view: View, row: type[R], **columns: Iterable[str]) -> list[R]:
    """Return every version of the rows that have one of the given values in each column."""
    return view.ledger.versions(row, view.position, **{name: sorted(values) for name, values in columns.items()})


def _by_record(passages: Iterable[Passage]) -> dict[str, list[Passage]]:
    grouped = defaultdict(list)
    for passage in passages:
        grouped[passage.record].append(passage)
    return grouped


def _whole_messages(view: View, passages: set[str]) -> set[str]:
    """Return all passages of the messages that these belong to.

    A long message is several passages, but is shown and cited as one.
    """
    found = _all(view, Passage, id=passages)
    sources = _all(view, Record, id={passage.record for passage in found})
    conversations = {source.id for source in sources if source.type == "conversation"}
    messages = {
        (passage.record, passage.since, passage.ordinal - passage.piece)
        for passage in found
        if passage.record in conversations
    }
    return {
        passage.id
        for passage in _all(view, Passage, record=conversations)
        if (passage.record, passage.since, passage.ordinal - passage.piece) in messages
    }


def _holders(view: View, passages: set[str]) -> set[str]:
    """Return the notes and sources that can't stay without these passages.

    A note holds its passages' text itself, and a source without passages is only a title.
    """
    records = _all(view, Record, id={passage.record for passage in _all(view, Passage, id=passages)})
    notes = {record.id for record in records if record.kind != "source"}
    sources = set(ids_of(records)) - notes
    with_passages_left = {
        passage.record for passage in _all(view, Passage, record=sources) if passage.id not in passages
    }
    return notes | (sources - with_passages_left)


def _bound_to(view: View, records: set[str]) -> set[str]:
    """Return what is merged with these records, and the claims that name them."""
    ids = sorted(records)
    rows = view.ledger.rows
    merged = [
        *rows(Link, view.position, source=ids, kind="merged"),
        *rows(Link, view.position, target=ids, kind="merged"),
    ]
    entities = {record.id for record in _all(view, Record, id=records) if record.kind == "entity"}
    about = _all(view, Record, id={link.source for link in _all(view, Link, target=entities, kind=["about"])})
    naming = [*_all(view, Record, subject=records), *_all(view, Record, object=records)]
    claims = ids_of(record for record in (*about, *naming) if record.kind == "claim")
    return {*claims, *(end for link in merged for end in (link.source, link.target))}


def _orphans(view: View, records: set[str]) -> set[str]:
    """Return the entities that only these records ever named, and so were made from their words."""
    named = {end for record in _all(view, Record, id=records) for end in (record.subject, record.object) if end}
    named = (named | {link.target for link in _all(view, Link, source=records, kind=["about"])}) - records
    used = {record.id for record in _all(view, Record, id=named) if record.kind != "entity" or record.text}
    used |= {assertion.record for assertion in _all(view, Assertion, record=named)}
    used |= {link.source for link in _all(view, Link, source=named)}
    used |= {link.target for link in _all(view, Link, target=named) if link.source not in records}
    used |= {claim.subject for claim in _all(view, Record, subject=named - used) if claim.id not in records}
    used |= {claim.object for claim in _all(view, Record, object=named - used) if claim.id not in records}
    return named - used


def _cited(view: View, records: set[str]) -> list[Passage]:
    return _all(view, Passage, id={assertion.passage for assertion in _all(view, Assertion, record=records)})


def _add_titles(view: View, made: Plan, records: set[str]) -> None:
    """Add the titles and headings that were taken from erased passages, or that hold the erased text."""
    lost = _by_record(passage for passage in made.passages if passage.record not in records)
    for id, passages in lost.items():
        made.headings[id] = {name for passage in passages for name in tombstones.headings_in(passage.text)}
    needle = made.chosen.needle
    for source in _all(view, Record, id={*lost, *made.chosen.titled} - records):
        is_derived = any(tombstones.is_taken_from(source.title, passage.text) for passage in lost.get(source.id, ()))
        if source.title != BLANK and (is_derived or (needle and needle.is_in(source.title))):
            made.titles.setdefault(source.id, set()).add(source.title)


def _add_assertions(view: View, made: Plan, records: set[str]) -> None:
    """Add the other records' assertions that go or lose their evidence, and the records that rest on what goes.

    An ending goes with the record that caused it, so what that had replaced holds again.
    """
    speakers = {passage.id: passage.speaker for passage in made.passages}
    needle = made.chosen.needle if made.chosen.everywhere else None
    resting = [link.source for link in made.links if link.kind in ("premise", "about")]
    concerned = view.tables.eraser.assertions_resting_on(
        ids=sorted(made.chosen.assertions),
        successors=sorted(records),
        passages=sorted(speakers),
        or_any_evidence=needle is not None,
    )
    for assertion in concerned:
        if assertion.record in records:
            continue
        if assertion.successor in records or assertion.id in made.chosen.assertions:
            made.assertions.append(assertion)
            resting.append(assertion.record)
        new = {}
        for name in ("quote", "url", "commit", "path"):
            if needle and needle.is_in(getattr(assertion, name)):
                new[name] = ""
        if assertion.passage in speakers:
            new["quote"] = ""
            resting.append(assertion.record)
        if assertion.speaker == speakers.get(assertion.passage):
            new["speaker"] = BLANK
        if new and replace(assertion, **new) != assertion:  # type: ignore[arg-type]
            made.assertion_edits.setdefault(assertion.id, {}).update(new)
    made.resting = [id for id in dict.fromkeys(resting) if id not in records and view.find(id)]


def _add_projects(view: View, made: Plan, records: set[str]) -> None:
    """Add the projects' names that go, and the texts that were written in them.

    An entity that other projects name too loses only the description that it got in an erased project.
    """
    chosen = made.chosen
    if chosen.project_names and is_named(view, chosen.project_names):
        made.project_names = chosen.project_names
    if not chosen.takes_all_said:
        return
    for id, texts in texts_from(view, chosen.said, records).items():
        record = view.ledger.versions(Record, view.position, id=id)[-1]
        if record.kind == "entity":
            made.descriptions[id] = texts
        elif record.status != "undone":
            made.revised.append(id)


def _add_ties(view: View, made: Plan) -> None:
    """Add the ties to empty. A tie names a branch and a commit, and goes with its turn or all that its change made."""
    chosen = made.chosen
    turns = {passage.origin for passage in made.passages if passage.origin}
    gone = made.ids | {*ids_of(made.assertions), *ids_of(made.links)}
    positions = {assertion.since for assertion in made.assertions}
    for tie in view.ledger.versions(Mark, view.position, kind=TIE):
        if not tie.value:
            continue
        change = view.ledger.change(id=tie.name) if positions else None
        operations = view.ledger.operations(change.position) if change and change.position in positions else []
        said = [operation.row.id for operation in operations if isinstance(operation.row, Assertion)]
        is_emptied = tie.name in gone or (bool(said) and gone.issuperset(said))
        holds_text = chosen.everywhere and chosen.needle is not None and chosen.needle.is_in(*strings(tie.value))
        is_chosen = tie.id in chosen.ties or (chosen.takes_all_said and tie.name in chosen.said.changes)
        if is_emptied or holds_text or is_chosen or tie.value.get("turn") in turns:
            made.ties.append(tie.id)


def _add_remarks(view: View, made: Plan) -> None:
    """Add the reasons, verdicts and proposals that concern what goes, or repeat it."""
    eraser = view.tables.eraser
    names = (name for record in made.records if record.kind == "entity" for name in (record.title, *record.aliases))
    echoes = Echoes(names, _texts(made), made.chosen.needle if made.chosen.everywhere else None)
    touched = (
        eraser.positions(Record, ids_of(made.records))
        | eraser.positions(Passage, ids_of(made.passages))
        | eraser.positions(Assertion, [*ids_of(made.assertions), *made.assertion_edits])
        | eraser.positions(Link, ids_of(made.links))
    )
    gone = made.ids
    concerned = set()
    chosen_positions = set()

    @cache  # many changes give the same reason
    def repeats_erased(*texts: str) -> bool:
        return echoes.are_in(*texts) or any(not gone.isdisjoint(_WORD.findall(text)) for text in texts)

    for change in eraser.changes():
        if change.position in touched:
            concerned.add(change.id)
        is_chosen = change.id in concerned or change.id in made.chosen.reasons
        if change.id in made.chosen.reasons:
            chosen_positions.add(change.position)
        if change.reason not in ("", BLANK) and (is_chosen or repeats_erased(change.reason)):
            made.reasons.append(change.id)
    for mark in view.ledger.versions(Mark, view.position, kind=[VERDICT, FINDING]):
        reason = mark.value.get("reason", BLANK)
        subjects = mark.value.get("subjects", ())
        if reason != BLANK and (
            mark.name in concerned or mark.since in chosen_positions or repeats_erased(reason, *subjects)
        ):
            made.verdicts.append(mark.id)
    for proposal in eraser.proposals():
        said = [proposal.summary, proposal.reason, proposal.comment, *proposal.pins]
        said += strings([proposal.steps, proposal.diff])
        is_concerned = proposal.change in concerned or not concerned.isdisjoint(said)
        if proposal.id in made.chosen.proposals or is_concerned or repeats_erased(*said):
            made.proposals.append(proposal)


def _texts(made: Plan) -> Iterator[str]:
    """Yield every text that the plan erases."""
    for record in made.records:
        yield from (record.title, record.text, record.value)
        if record.kind != "source":
            yield from strings(record.fields)
    yield from (passage.text for passage in made.passages)
    yield from (text for assertion in made.assertions for text in (assertion.wording, assertion.quote))
    yield from (text for texts in made.descriptions.values() for text in texts)
    yield from (title for titles in made.titles.values() for title in titles)
