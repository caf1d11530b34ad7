"""Plans sources, for `ingest` and for imports. Verbatim text is redacted, never refused."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from erstwhile.model import limits
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import GROWING_TYPES, REAL, Passage, Record, Step
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Ingest, Message
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.passages import sections
from erstwhile.model.text.private import leave_out, private_spans, without_private
from erstwhile.model.time.dates import stored_at, stored_text
from erstwhile.model.tombstones import BLANK
from erstwhile.recall.hits import locator
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.writing.conversations import merge_parts, parts_by_holder
from erstwhile.writing.draft import Draft
from erstwhile.writing.passages import append_passages, cut_as_before, redate, replace_passages, said_now
from erstwhile.writing.policy import as_given, unless_held
from erstwhile.writing.records import with_names
from erstwhile.writing.replies import StoredPassage, StoredPassages, WriteReply
from erstwhile.writing.tombstones import hasher_of, screen, veiled

# Begins the `source` of a request that was read from a `path`. A hash of the file's name follows.
FILE_SOURCE = "file:"


@dataclass(frozen=True, slots=True)
class Kept:
    """A stored source: the passages that the text came to, and those of them that are new."""

    source: str
    passages: list[Passage]
    added: list[Passage]
    skipped: int = 0  # messages and sections that the owner has erased


def redact(content: SourceText) -> tuple[SourceText, int]:
    """Leave out private text and redact secrets. Return the source, and the number of secrets.

    It runs before cutting, so that no secret is split between two passages, and outside the write lock.
    """
    if content.type not in GROWING_TYPES:
        content = _without_private_sections(content)
    count = 0

    def clean(text: str) -> str:
        nonlocal count
        scrubbed = scrub(text)
        count += len(scrubbed.found)
        return scrubbed.text

    @cache
    def clean_branch(state: CodeState) -> CodeState:
        return replace(state, branch=scrub(state.branch).text[: limits.NAME_CHARS])

    parts = [
        replace(
            part,
            text=clean(part.text),
            locator=scrub(part.locator).text,
            speaker=clean(part.speaker),
            code=clean_branch(part.code),
        )
        for part in content.parts
        if without_private(part.text).strip() or not part.text.strip()
    ]
    fields, found = scrub_value(content.fields)
    content = replace(
        content,
        parts=parts,
        origin=scrub(content.origin).text,
        title=scrub(content.title).text,
        publisher=clean(content.publisher),
        tags=tuple(filter(None, map(clean, content.tags))),
        fields=fields,
    )
    return content, count + len(found)


def _without_private_sections(content: SourceText) -> SourceText:
    """Leave out private text that may run over several sections of a document, with the headings inside it."""
    whole = "\n".join(part.text for part in content.parts)
    spans = private_spans(whole)
    if not spans:
        return content
    span_ends = [end for _, end in spans]
    is_hidden: dict[str, bool] = {}  # by heading, as the first section under it decides
    parts = []
    start = 0
    for part in content.parts:
        end = start + len(part.text)
        nearby = spans[bisect_right(span_ends, start) : bisect_right(span_ends, end) + 1]
        within = [(max(first - start, 0), min(last, end) - start) for first, last in nearby if first < end]
        text = leave_out(part.text, within)
        headings = part.locator.split(" > ")
        for heading in headings:
            is_hidden.setdefault(heading, bool(within) and heading in part.text and heading not in text)
        if text.strip():
            locator = " > ".join(heading for heading in headings if not is_hidden[heading])
            parts.append(replace(part, text=text, locator=locator))
        start = end + 1
    title_is_hidden = content.title in whole and not any(content.title in part.text for part in parts)
    return replace(content, parts=parts, title="" if title_is_hidden else content.title)


def as_source_text(request: Ingest) -> SourceText:
    """Return the document or the conversation that a request holds."""
    messages = [message for message in request.messages if message.text.strip()]
    if bool(request.text.strip()) == bool(messages):
        raise Refused("Give `text` (a document) or `messages` (a conversation): one of them, and not empty.")
    at = stored_at(request.at) if request.at else None
    parts = []
    for message in messages:
        said_at = stored_at(message.at) if message.at else at
        parts.append(Part(message.text, message.id, message.speaker, said_at))
    if not messages:
        parts = [replace(section, at=at) for section in sections(request.text)]
    return SourceText(
        origin="",
        type=request.type or ("conversation" if request.messages else "document"),
        title=request.title,
        parts=parts,
        at=parts[0].at if at is None else at,
        publisher=request.publisher,
        tags=tuple(request.tags),
    )


def as_redacted(request: Ingest, content: SourceText) -> Ingest:
    """Return the request with its redacted text, as a proposal may keep it."""
    messages = []
    text = ""
    if request.messages:
        for part in content.parts:
            at = "" if part.at is None else stored_text(part.at)
            messages.append(Message(id=part.locator, speaker=part.speaker, text=part.text, at=at))
    else:
        text = "".join(part.text for part in content.parts)
    clean = {"title": content.title, "publisher": content.publisher, "tags": list(content.tags)}
    return request.model_copy(update=clean | {"text": text, "messages": messages})


def ingest_all(draft: Draft, request: Ingest, text: SourceText | None = None) -> WriteReply:
    """Plan an `ingest` that has been redacted. `text`, where it is at hand already, is that of the request."""
    kept = unless_held(
        draft,
        lambda: Step("ingest", as_given(request)),
        lambda: _ingest(draft, request, text or as_source_text(request)),
    )
    if kept is None:
        return WriteReply()
    if kept.skipped and text is None:
        raise Refused("The owner has erased some of this text, so a proposal can't keep it. Send only what is new.")
    passages = tuple(StoredPassage(passage.id, locator(passage)) for passage in kept.passages)
    note = "What was skipped had been erased by the owner. Don't store it another way." if kept.skipped else ""
    return WriteReply(source=kept.source, stored=StoredPassages(passages), skipped=kept.skipped or None, note=note)


def _ingest(draft: Draft, request: Ingest, content: SourceText) -> Kept:
    """Store what the owner hasn't erased. Sending the same again, as after a timeout, gives the same ids."""
    view = draft.view
    screened = screen(view, content)
    left = screened.source_text
    if not left.parts:
        return Kept("", [], [], screened.skipped)
    if request.source.startswith(FILE_SOURCE):
        return replace(_keep_file(draft, request, left), skipped=screened.skipped)
    world = request.world or REAL
    if request.source:
        source = view.named(request.source, world)
        if source.kind != "source" or source.status != "active" or source.type == "signal":
            raise Refused(f"{view.label(source)} is not a source that can grow. Leave `source` out for a new one.")
    else:
        project = project_name(view, request.project) or draft.project
        origins = [_content_origin(content, world, project)]
        hasher = hasher_of(view)
        if hasher:
            origins.append(veiled(hasher, origins[0]))
        for origin in origins:
            known = _source(view, origin, "active")
            if known:
                return Kept(known.id, view.passages(known.id), [], screened.skipped)
        source = _new_source(draft, replace(left, origin=origins[-1]), project, world)
    return replace(_append(draft, request, source, left), skipped=screened.skipped)


def _content_origin(content: SourceText, world: str, project: str) -> str:
    """Return the digest by which the same text is known when it is sent again."""
    parts = (f"{part.locator}\n{part.speaker}\n{part.at}\n{part.text}" for part in content.parts)
    return "ingest:" + digest(content.title, content.publisher, world, project, *parts)


def origin_once_redacted(source: Record, parts: list[Part]) -> str:
    """Return the origin that `ingest` would give today to a source that was stored with these unredacted parts."""
    content = SourceText(origin="", type=source.type, title="", parts=parts, publisher=source.publisher)
    if source.title != _title(content):
        content = replace(content, title=source.title)
    return _content_origin(redact(content)[0], source.world, source.project)


def _keep_file(draft: Draft, request: Ingest, content: SourceText) -> Kept:
    """Store a file that an agent named, in place of the version that the same agent stored before."""
    world = request.world or REAL
    project = project_name(draft.view, request.project) or draft.project
    origin = "ingested:" + digest(draft.author.actor, world, project, request.source)
    source = _source(draft.view, origin, "active")
    if source is None:
        source = _new_source(draft, replace(content, origin=origin), project, world)
    else:
        source = draft.amend(source, replace(source, title=_title(content)))
    added = replace_passages(draft, source, said_now(draft, source, content.parts))
    if added:
        draft.amend(source, replace(source, untrusted=_is_from_outside(draft, content)))
    return Kept(source.id, draft.view.passages(source.id), added)


def _append(draft: Draft, request: Ingest, source: Record, content: SourceText) -> Kept:
    """Add text to the end of a source, without the messages that it has already."""
    content = replace(content, parts=said_now(draft, source, content.parts))
    if not request.messages:
        added = append_passages(draft, source, content.parts)
        return Kept(source.id, added, added)
    parts = [replace(part, origin=digest(source.id, part.locator) if part.locator else "") for part in content.parts]
    held = _held(draft, parts)
    _check_repeats(parts, held)
    added = append_passages(draft, source, _unheld(parts, held))
    return Kept(source.id, [*held, *added], added)


def keep(draft: Draft, content: SourceText, project: str) -> Kept | None:
    """Import one conversation or document, adding only what is new. Return None where there is nothing to add."""
    source = _source(draft.view, content.origin, "active", "archived", "retracted")
    if source and source.status != "active":
        return None
    if content.type in GROWING_TYPES:
        return _grow(draft, source, content, project)
    if source is None and not content.parts:
        return None
    if source is None:
        source = _new_source(draft, content, project_name(draft.view, project), REAL)
    else:
        tags = with_names((), list(content.tags))
        source = draft.amend(source, replace(source, title=_title(content), fields=content.fields, tags=tags))
    added = replace_passages(draft, source, content.parts)
    if content.states_date and content.at is not None:
        redate(draft, source, content.at)
    _settle_trust(draft, draft.view.record(source.id), content, added)
    return Kept(source.id, added, added)


def _grow(draft: Draft, source: Record | None, content: SourceText, project: str) -> Kept | None:
    """Add what is new of a conversation to its source, and to those that hold the turns which it repeats."""
    divided = parts_by_holder(content.parts, _held(draft, content.parts), source.id if source else "")
    if "" in divided:
        source = _new_source(draft, content, project_name(draft.view, project), REAL)
        divided[source.id] = divided.pop("")
    added = []
    for id, parts in divided.items():
        holder = draft.view.find(id)
        if holder and holder.status == "active":
            added += merge_parts(draft, holder, parts)
    if source is None:
        return Kept(added[0].record, added, added) if added else None
    _settle_trust(draft, source, content, added)
    return Kept(source.id, added, added)


def _settle_trust(draft: Draft, source: Record, content: SourceText, added: list[Passage]) -> None:
    if draft.trusts or added:  # the owner trusted the text that was there then
        draft.amend(source, replace(source, untrusted=_is_from_outside(draft, content)))


def retitle(draft: Draft, content: SourceText) -> None:
    """Give a stored conversation the title that its transcript has now, unless its own was erased or chosen."""
    source = _source(draft.view, content.origin, "active")
    if source is None or content.type != "conversation" or not content.title:
        return
    title = _title(content)
    if title == source.title or BLANK in (title, source.title) or _was_revised(draft.view, source):
        return
    draft.amend(source, replace(source, title=title))


def _was_revised(view: View, source: Record) -> bool:
    """Tell whether anything but an import has ever changed a source's title."""
    versions = sorted(view.ledger.versions(Record, view.position, id=source.id), key=lambda record: record.since)
    for older, newer in pairwise(versions):
        change = view.ledger.change(position=newer.since)
        if older.title != newer.title and change and change.verb not in ("import", "undo"):
            return True
    return False


def with_held_cuts(view: View, content: SourceText) -> SourceText:
    """Give a document's sections the cuts of an earlier import, which spares the model their work."""
    source = _source(view, content.origin, "active")
    return replace(content, parts=cut_as_before(content.parts, view.passages(source.id))) if source else content


def _source(view: View, origin: str, *statuses: str) -> Record | None:
    return next((found for found in view.with_facet(origin_facet(origin)) if found.status in statuses), None)


def _title(content: SourceText) -> str:
    return headline(content.title, 300) or headline(content.parts[0].text.lstrip("# \n"), 80)


def _new_source(draft: Draft, content: SourceText, project: str, world: str) -> Record:
    return draft.add(
        Record(
            kind="source",
            type=content.type,
            title=_title(content),
            fields=content.fields,
            tags=with_names((), list(content.tags)),
            world=world,
            project=project,
            origin=content.origin,
            publisher=content.publisher,
            author=draft.author.actor,
            untrusted=_is_from_outside(draft, content),
            at=draft.now if content.at is None else content.at,
        )
    )


def _is_from_outside(draft: Draft, content: SourceText) -> bool:
    return draft.author.authority == "agent" or not (draft.trusts or content.type == "conversation")


def _held(draft: Draft, parts: list[Part]) -> list[Passage]:
    """Return the stored passages of these messages."""
    origins = [part.origin for part in parts if part.origin]
    return draft.view.ledger.rows(Passage, draft.view.position, origin=origins)


def _unheld(parts: list[Part], held: list[Passage]) -> list[Part]:
    """Return the parts that aren't stored yet, each once."""
    seen = {passage.origin for passage in held}
    new = []
    for part in parts:
        if not part.origin or part.origin not in seen:
            new.append(part)
            seen.add(part.origin)
    return new


def _check_repeats(parts: list[Part], held: list[Passage]) -> None:
    """Refuse a message whose id stands for another text."""
    texts: dict[str, str] = {}
    for passage in held:
        texts[passage.origin] = texts.get(passage.origin, "") + passage.text
    for part in parts:
        if part.origin and texts.setdefault(part.origin, part.text).split() != part.text.split():
            raise Refused(
                f'The message id "{headline(part.locator)}" already stands for another text in this source, and '
                "passages never change. Nothing was changed; give the message a new id."
            )
