"""From what the owner asked for to the rows that it names. `plan` adds all that must go with them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from erstwhile.app.erase.matching import Needle, plain, strings
from erstwhile.app.erase.projects import SaidThere, entities_named_only_there, said_there
from erstwhile.app.erase.secrets import Redaction, redaction_of
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import field_facet, name_facet, slug, tag_facet, title_facet
from erstwhile.model.records import Assertion, Kind, Passage, Record, Status, parse_citation, whole_id
from erstwhile.model.replies import headline
from erstwhile.model.requests.types import read_date
from erstwhile.model.time.dates import placed
from erstwhile.recall.filters import project_meant
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_SHORTEST_TEXT = 3
# All that `_texts` reads of a record.
_TEXT_COLUMNS = ["title", "text", "relation", "value", "publisher", "origin", "tags", "aliases", "fields"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """What the owner asked to erase."""

    ids: Sequence[str] = ()  # or names
    sources: Sequence[str] = ()
    matching: str | None = None
    kinds: Sequence[str] = ()
    types: Sequence[str] = ()
    tags: Sequence[str] = ()
    projects: Sequence[str] = ()
    worlds: Sequence[str] = ()
    after: str = ""
    before: str = ""
    secrets: bool = False
    with_passages: bool = False
    keep_copies: bool = False  # spares the messages that hold an erased claim's sentence
    keep_files: bool = False  # spares the files that can't be cleaned, and would be deleted

    @property
    def filters(self) -> list[str]:
        lists = [*self.sources, *self.kinds, *self.types, *self.tags, *self.projects, *self.worlds]
        return lists + [bound for bound in (self.after, self.before) if bound]


@dataclass(slots=True)
class Chosen:
    """The rows that a request names, and how far the erasure reaches from them."""

    records: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)  # those of the records that were meant as a whole, and stay shut out
    passages: set[str] = field(default_factory=set)
    assertions: set[str] = field(default_factory=set)
    proposals: set[str] = field(default_factory=set)
    reasons: set[str] = field(default_factory=set)  # of these changes
    ties: set[str] = field(default_factory=set)
    titled: set[str] = field(default_factory=set)  # sources that have the text in a title
    needle: Needle | None = None
    everywhere: bool = False  # no filter narrows the text, so it goes from reasons and proposals too
    keep_copies: bool = False
    projects: set[str] = field(default_factory=set)  # the filter's
    said: SaidThere = field(default_factory=SaidThere)
    takes_all_said: bool = False  # no filter but dates narrows the projects
    project_names: set[str] = field(default_factory=set)  # where whole projects go
    redaction: Redaction = field(default_factory=Redaction)

    def add_ids(self, view: View, ids: list[str]) -> None:
        """Add whichever of them this ledger holds, in any version. The records are meant as a whole."""
        self.whole |= self.add_records(view, ids)
        self.passages |= {row.id for row in view.ledger.versions(Passage, view.position, id=ids)}
        self.assertions |= {row.id for row in view.ledger.versions(Assertion, view.position, id=ids)}
        wanted = set(ids)
        proposals = (proposal.id for proposal in view.tables.eraser.proposals())
        self.proposals |= {id for id in proposals if id in wanted or whole_id(id) in wanted}

    def add_records(self, view: View, ids: list[str]) -> set[str]:
        found = {row.id for row in view.ledger.versions(Record, view.position, id=ids)}
        self.records |= found
        return found


def choose(view: View, request: Request, *, forgiving: bool = False, secrets: Mapping[str, str] = {}) -> Chosen:
    """Return the rows that a request names.

    With `forgiving`, a name that leads nowhere is passed over: an earlier run may have erased it. `secrets` are those
    that were found in another copy of the space.
    """
    _check(request)
    chosen = Chosen(keep_copies=request.keep_copies)
    try:
        if request.secrets:
            chosen.redaction = redaction_of(view, secrets)
        elif request.ids:
            chosen.add_ids(view, [id for name in request.ids for id in _named(view, name, request, forgiving)])
        else:
            if not forgiving:
                _check_projects(view, request.projects)
            _filter(view, request, chosen)
    except NotFound:
        if not forgiving:
            raise
    return chosen


def is_too_short(matching: str) -> bool:
    """Tell whether a text would match nearly everything."""
    text = plain(matching)
    return len(text) < _SHORTEST_TEXT and text.isascii()


def _check(request: Request) -> None:
    """Refuse a request that names nothing, or whose parts don't go together."""
    filters = replace(request, worlds=()).filters if request.ids else request.filters
    narrows = request.matching is not None or bool(filters)
    if request.secrets and (request.ids or narrows):
        raise Refused("--secrets covers the whole space. Leave out the ids, names and filters.")
    if not request.secrets and bool(request.ids) == narrows:
        raise Refused("Say what to erase: ids or names, or else --secrets, --source, --matching and other filters.")
    if request.matching is not None and is_too_short(request.matching):
        raise Refused(f"--matching needs at least {_SHORTEST_TEXT} characters, or it would match nearly everything.")
    if not all(value.strip() for value in request.filters):
        raise Refused("A filter is empty. Give it a value, or leave it out.")
    unknown = set(request.kinds) - {*get_args(Kind), "passage"}
    if unknown:
        raise Refused(f'"{headline(min(unknown))}" is no kind. Use {", ".join(get_args(Kind))} or passage.')


def _named(view: View, name: str, request: Request, forgiving: bool) -> list[str]:
    """Return the ids that an id or a name stands for, and refuse a name that several active records have."""
    ledger = view.ledger
    cited = parse_citation(name)
    if cited:
        id = cited[0]
        proposal = view.tables.proposals.find(id)
        is_row = any(ledger.versions(row, view.position, id=id) for row in (Record, Passage))
        if is_row or view.is_erased(id) or (proposal and proposal.id == id):
            return [id]
        return [view.record(id).id]
    worlds = request.worlds or [*ledger.counts("world"), "real"]
    found = ledger.with_facet(view.position, [title_facet(name), *(name_facet(world, name) for world in worlds)])
    found = [record for record in found if not request.worlds or record.world in request.worlds]
    active = [record for record in found if record.status == "active"]
    if len(active) > 1:
        choices = ", ".join(f"{view.label(record)}, a {record.type} in {record.world}" for record in active[:10])
        raise Refused(f'"{headline(name)}" matches {len(active)} records: {choices}. Pass their ids.')
    if not (found or forgiving):
        raise NotFound(f'Nothing is named "{headline(name)}" in the space {view.space}. For text, use --matching.')
    return [record.id for record in found]


def _sources(view: View, name: str) -> list[str]:
    """Return the ids of the sources with this id or title, or that were imported from this path."""
    cited = parse_citation(name)
    if cited:
        if view.is_erased(cited[0]):
            return [cited[0]]
        found = view.ledger.rows(Record, view.position, id=cited[0])
    else:
        path = Path(os.path.expanduser(name.replace("\0", "")))  # noqa: PTH111 - Path's raises for an unknown user
        paths = {str(path.absolute()), os.path.realpath(path)}
        found = view.ledger.with_facet(view.position, [title_facet(name), *(field_facet("path", p) for p in paths)])
    ids = [record.id for record in found if record.kind == "source"]
    if not ids:
        raise NotFound(f'No source has the id, title or path "{headline(name)}". List them: search --kinds source.')
    return ids


def _selection(view: View, request: Request) -> Selection:
    """Return the request's filters. Unlike a search's, they cover every status, and every world by default."""
    return Selection(
        kinds=["source" if kind == "passage" else kind for kind in request.kinds],
        types=[slug(name) for name in request.types],
        projects=[project_name(view, project) for project in request.projects],
        ids=[id for name in request.sources for id in _sources(view, name)],
        facets=[tag_facet(tag) for tag in request.tags],
        worlds=list(request.worlds),
        statuses=list(get_args(Status)),
        after=read_date(request.after).earliest if request.after else None,
        before=read_date(request.before).earliest if request.before else None,
    )


def _filter(view: View, request: Request, chosen: Chosen) -> None:
    """Add to `chosen` all that the request's filters and text match."""
    needle = None if request.matching is None else Needle(request.matching)
    chosen.needle = needle
    chosen.everywhere = not request.filters
    selection = _selection(view, request)
    eraser = view.tables.eraser
    chosen.projects = set(selection.projects)
    records = eraser.every(Record)
    worded = set()
    among = None
    if needle:
        holding = list(eraser.maybe_holding(Record, _TEXT_COLUMNS, [needle.clue]))
        worded = _asserted_with(view, needle)
        among = worded | {record.id for record in holding}
        records = iter(holding)
    within = set(_selected(view, selection, among))
    if request.projects:
        chosen.said = said_there(view, request.projects, selection.after, selection.before)
        within.update(_selected(view, replace(selection, projects=[]), chosen.said.records))
    for record in records:
        if record.id not in within:
            continue
        is_match = needle.is_in(*_texts(record)) if needle else _goes_whole(record, request)
        if is_match:
            chosen.records.add(record.id)
            # A file whose very path holds the text can't be read again without it.
            if needle is None or needle.is_in(_path(record), str(record.fields.get("path", ""))):
                chosen.whole.add(record.id)
        elif needle and needle.is_in(record.title):
            chosen.titled.add(record.id)
    if needle:
        chosen.records |= within & worded
        for note in view.ledger.rows(Record, view.position, id=sorted(chosen.records), kind="note"):
            passages = view.ledger.versions(Passage, view.position, record=note.id)
            chosen.passages.update(passage.id for passage in _holding(passages, needle))
    _add_passages_of_sources(view, selection, chosen)
    if request.projects and needle is None and not replace(request, projects=(), after="", before="").filters:
        _add_what_was_said(view, selection, chosen)


def _asserted_with(view: View, needle: Needle) -> set[str]:
    """Return the ids of the records that have the text in an assertion."""
    found = view.tables.eraser.maybe_holding(Assertion, ["wording", "valid_from", "valid_until"], [needle.clue])
    return {said.record for said in found if needle.is_in(said.wording, said.valid_from, said.valid_until)}


def _selected(view: View, selection: Selection, among: set[str] | None) -> list[str]:
    """Return the ids of the selected records, or of those that are also among these."""
    if among is None:
        return view.tables.eraser.selected(view.position, selection)
    ids = among.intersection(selection.ids) if selection.ids else among
    return view.tables.eraser.selected(view.position, replace(selection, ids=sorted(ids))) if ids else []


def _add_passages_of_sources(view: View, selection: Selection, chosen: Chosen) -> None:
    """Add the passages that match. Each is judged by its own time, whenever its source began."""
    needle = chosen.needle
    ordinals = _ordinals_near(view, needle) if needle else {}
    at_any_time = _selected(view, replace(selection, after=None, before=None), set(ordinals) if needle else None)
    for source in view.ledger.rows(Record, view.position, id=at_any_time, kind="source"):
        only = {"ordinal": sorted(ordinals[source.id])} if needle else {}
        passages = view.ledger.versions(Passage, view.position, record=source.id, **only)
        passages = [
            passage for passage in passages if _is_within(source.at if passage.at is None else passage.at, selection)
        ]
        if needle:
            passages = list(_holding(passages, needle))
        chosen.passages.update(passage.id for passage in passages)


def _ordinals_near(view: View, needle: Needle) -> dict[str, set[int]]:
    """Return, by record, the places of the passages that may hold the text or a part of it, and of their neighbours."""
    found: dict[str, set[int]] = defaultdict(set)
    for passage in view.tables.eraser.maybe_holding(Passage, ["text", "speaker", "locator"], needle.clues_of_halves):
        found[passage.record].update(range(passage.ordinal - 1, passage.ordinal + 2))
    return found


def _check_projects(view: View, names: Sequence[str]) -> None:
    """Refuse a project's short name or folder, which would erase nothing. What can't be undone is never guessed."""
    for name in names:
        ending = os.path.basename(os.path.abspath(name))  # noqa: PTH100, PTH119 - resolving would follow links
        meant = project_meant(view, ending)
        is_held = view.tables.records.is_used("project", project_name(view, name))
        is_short = name == ending or name.startswith((".", "/"))
        if is_held or not is_short or not view.tables.records.is_used("project", meant):
            continue
        proposals = view.tables.eraser.proposals()
        if not said_there(view, [name], None, None).changes and all(proposal.project != name for proposal in proposals):
            raise NotFound(f'No project has the name "{headline(name)}". Nothing was erased. Did you mean {meant}?')


def _add_what_was_said(view: View, selection: Selection, chosen: Chosen) -> None:
    """Add what the projects hold besides their records."""
    said = chosen.said
    chosen.takes_all_said = True
    chosen.records |= entities_named_only_there(view, said, chosen.records)
    chosen.assertions |= said.assertions
    chosen.reasons |= said.changes
    for proposal in view.tables.eraser.proposals():
        if proposal.project in said.names and _is_within(proposal.at, selection):
            chosen.proposals.add(proposal.id)
    if selection.after is None and selection.before is None:
        chosen.project_names = said.names


def _goes_whole(record: Record, request: Request) -> bool:
    """Return whether the filters take this record as a whole.

    Dates choose among a conversation's messages. Neither they nor projects pick an entity, whose claims may be of any
    age and in any project.
    """
    is_dated = bool(request.after or request.before)
    if record.kind == "entity" and (is_dated or request.projects):
        return bool(request.kinds or request.types)
    return record.kind != "source" or not is_dated


def _path(record: Record) -> str:
    return record.origin.removeprefix("file:") if record.origin.startswith("file:") else ""


def _is_within(at: int, selection: Selection) -> bool:
    at = placed(at)
    return (selection.after is None or at >= selection.after) and (selection.before is None or at < selection.before)


def _texts(record: Record) -> list[str]:
    """Return the texts in which a match erases the whole record.

    A source's title is left out: it often repeats the first message, which is no reason to lose all the others.
    """
    title = "" if record.kind == "source" else record.title
    listed = [*record.tags, *record.aliases, *strings(record.fields)]
    if record.kind != "source":
        listed.extend(record.fields)
    return [title, record.text, record.relation, record.value, record.publisher, _path(record), *listed]


def _holding(passages: Sequence[Passage], needle: Needle) -> Iterator[Passage]:
    """Yield those of one record's passages that hold the text, also where a cut divides it."""
    by_ordinal = defaultdict(list)
    for passage in passages:
        by_ordinal[passage.ordinal].append(passage)
    for passage in passages:
        if needle.is_in(passage.text, passage.speaker, passage.locator if passage.speaker or passage.origin else ""):
            yield passage
        if not passage.piece:
            continue
        for earlier in by_ordinal[passage.ordinal - 1]:
            if needle.straddles(earlier.text, passage.text):
                yield from (earlier, passage)
