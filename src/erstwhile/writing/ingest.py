"""Plans sources, for `ingest` and for imports. Verbatim material is redacted, never refused."""

from bisect import bisect_right
from dataclasses import dataclass, replace

from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.records import REAL, Passage, Record, Step
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.writes import Ingest, Message
from erstwhile.model.secrets import scrub, scrub_value
from erstwhile.model.text.passages import sections
from erstwhile.model.text.private import leave_out, private_spans, without_private
from erstwhile.model.time.dates import iso, parse_moment
from erstwhile.recall.hits import locator
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft
from erstwhile.writing.policy import as_given, unless_held
from erstwhile.writing.records import append_passages, cut_as_before, replace_passages, with_names
from erstwhile.writing.tombstones import hasher_of, screen, veiled

# Begins the `source` of a request that was read from a `path`. A hash of the file's name follows.
FILE_SOURCE = "file:"


@dataclass(frozen=True, slots=True)
class Kept:
    source: str
    passages: list[Passage]
    added: list[Passage]
    skipped: int = 0  # messages and sections that the owner has erased


def redact(material: SourceText) -> tuple[SourceText, int]:
    """Leave out private text and redact secrets. Return the material, and the number of secrets.

    It runs before cutting, so that no secret is split between two passages, and outside the write lock.
    """
    if material.type != "conversation":
        material = _without_private_sections(material)
    count = 0

    def clean(text: str) -> str:
        nonlocal count
        scrubbed = scrub(text)
        count += len(scrubbed.found)
        return scrubbed.text

    parts = [
        replace(part, text=clean(part.text), locator=scrub(part.locator).text, speaker=clean(part.speaker))
        for part in material.parts
        if without_private(part.text).strip() or not part.text.strip()
    ]
    fields, found = scrub_value(material.fields)
    material = replace(
        material,
        parts=parts,
        origin=scrub(material.origin).text,
        title=scrub(material.title).text,
        publisher=clean(material.publisher),
        tags=tuple(filter(None, map(clean, material.tags))),
        fields=fields,
    )
    return material, count + len(found)


def _without_private_sections(material: SourceText) -> SourceText:
    """Leave out private text that may run over several sections of a document, with the headings inside it."""
    whole = "\n".join(part.text for part in material.parts)
    spans = private_spans(whole)
    if not spans:
        return material
    span_ends = [end for _, end in spans]
    is_hidden: dict[str, bool] = {}  # by heading, as the first section under it decides
    parts = []
    start = 0
    for part in material.parts:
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
    title_is_hidden = material.title in whole and not any(material.title in part.text for part in parts)
    return replace(material, parts=parts, title="" if title_is_hidden else material.title)


def as_material(request: Ingest) -> SourceText:
    if bool(request.text.strip()) == any(message.text.strip() for message in request.messages):
        raise Refused("Give `text` (a document) or `messages` (a conversation): one of them, and not empty.")
    at = parse_moment(request.at).earliest if request.at else None
    parts = [
        Part(message.text, message.id, message.speaker, parse_moment(message.at).earliest if message.at else at)
        for message in request.messages
        if message.text.strip()
    ] or [replace(section, at=at) for section in sections(request.text)]
    return SourceText(
        origin="",
        type=request.type or ("conversation" if request.messages else "document"),
        title=request.title,
        parts=parts,
        at=parts[0].at if at is None else at,
        publisher=request.publisher,
        tags=tuple(request.tags),
    )


def as_redacted(request: Ingest, material: SourceText) -> Ingest:
    """The request as a proposal may keep it."""
    messages = [
        Message(id=part.locator, speaker=part.speaker, text=part.text, at="" if part.at is None else iso(part.at))
        for part in (material.parts if request.messages else ())
    ]
    text = "" if messages else "".join(part.text for part in material.parts)
    clean = {"title": material.title, "publisher": material.publisher, "tags": list(material.tags)}
    return request.model_copy(update=clean | {"text": text, "messages": messages})


def ingest_all(draft: Draft, request: Ingest, material: SourceText | None = None) -> Reply:
    """The request has been redacted. The material, where it is at hand already, is that of the request."""
    kept = unless_held(
        draft,
        lambda: Step("ingest", as_given(request)),
        lambda: _ingest(draft, request, material or as_material(request)),
    )
    if kept is None:
        return {}
    if kept.skipped and material is None:
        raise Refused("The owner has erased some of this text, so a proposal can't keep it. Send only what is new.")
    passages = [{"id": one.id, "locator": locator(one)} for one in kept.passages]
    note = kept.skipped > 0 and "What was skipped had been erased by the owner. Don't store it another way."
    return (
        without_empty(source=kept.source)
        | {"passages": passages}
        | without_empty(skipped=kept.skipped or None, note=note)
    )


def _ingest(draft: Draft, request: Ingest, material: SourceText) -> Kept:
    """Sending the same again, as a client does after a timeout, gives the same ids and stores nothing."""
    screened = screen(draft.view, material)
    if not screened.material.parts:
        return Kept("", [], [], screened.skipped)
    if request.source.startswith(FILE_SOURCE):
        return replace(_keep_file(draft, request, screened.material), skipped=screened.skipped)
    if request.source:
        source = draft.view.named(request.source, request.world or REAL)
        if source.kind != "source" or source.status != "active" or source.type == "signal":
            raise Refused(
                f"{draft.view.label(source)} is not a source that can grow. Leave `source` out for a new one."
            )
    else:
        world, project = request.world or REAL, project_name(draft.view, request.project) or draft.project
        origins = [_content_origin(material, world, project)]
        if hasher := hasher_of(draft.view):
            origins.append(veiled(hasher, origins[0]))
        if known := next(filter(None, (_source(draft.view, origin, "active") for origin in origins)), None):
            return Kept(known.id, draft.view.passages(known.id), [], screened.skipped)
        source = _new_source(draft, replace(screened.material, origin=origins[-1]), project, world)
    return replace(_append(draft, request, source, screened.material), skipped=screened.skipped)


def _content_origin(material: SourceText, world: str, project: str) -> str:
    content = (f"{part.locator}\n{part.speaker}\n{part.at}\n{part.text}" for part in material.parts)
    return "ingest:" + digest(material.title, material.publisher, world, project, *content)


def origin_once_redacted(source: Record, parts: list[Part]) -> str:
    """Return the origin that `ingest` would give today to a source that was stored with these unredacted parts."""
    material = SourceText(origin="", type=source.type, title="", parts=parts, publisher=source.publisher)
    if source.title != _title(material):
        material = replace(material, title=source.title)
    return _content_origin(redact(material)[0], source.world, source.project)


def _keep_file(draft: Draft, request: Ingest, material: SourceText) -> Kept:
    """Store a file that an agent named, in place of the version that the same agent stored before."""
    world = request.world or REAL
    project = project_name(draft.view, request.project) or draft.project
    origin = "ingested:" + digest(draft.author.actor, world, project, request.source)
    source = _source(draft.view, origin, "active")
    if source is None:
        source = _new_source(draft, replace(material, origin=origin), project, world)
    else:
        source = draft.amend(source, replace(source, title=_title(material)))
    added = replace_passages(draft, source, material.parts)
    if added:
        draft.amend(source, replace(source, untrusted=_is_from_outside(draft, material)))
    return Kept(source.id, draft.view.passages(source.id), added)


def _append(draft: Draft, request: Ingest, source: Record, material: SourceText) -> Kept:
    if not request.messages:
        added = append_passages(draft, source, material.parts)
        return Kept(source.id, added, added)
    parts = [replace(part, origin=part.locator and digest(source.id, part.locator)) for part in material.parts]
    held = _held(draft, parts)
    _check_repeats(parts, held)
    added = append_passages(draft, source, _unheld(parts, held))
    return Kept(source.id, [*held, *added], added)


def keep(draft: Draft, material: SourceText, project: str) -> Kept | None:
    """Imports one conversation or document, adding only what is new. None where there is nothing to add."""
    source = _source(draft.view, material.origin, "active", "archived", "retracted")
    if source and source.status != "active":
        return None
    growing = material.type == "conversation"
    parts = _unheld(material.parts, _held(draft, material.parts)) if growing else material.parts
    if source is None and not parts:
        return None
    if source is None:
        source = _new_source(draft, material, project_name(draft.view, project), REAL)
    elif not growing:
        tags = with_names((), list(material.tags))
        source = draft.amend(source, replace(source, title=_title(material), fields=material.fields, tags=tags))
    added = (append_passages if growing else replace_passages)(draft, source, parts)
    if draft.trusts or added:  # the owner trusted the text that was there then
        draft.amend(source, replace(source, untrusted=_is_from_outside(draft, material)))
    return Kept(source.id, added, added)


def with_held_cuts(view: View, material: SourceText) -> SourceText:
    """Spares the model the sections of a document that an earlier import has cut."""
    source = _source(view, material.origin, "active")
    return replace(material, parts=cut_as_before(material.parts, view.passages(source.id))) if source else material


def _source(view: View, origin: str, *statuses: str) -> Record | None:
    return next((found for found in view.with_facet(origin_facet(origin)) if found.status in statuses), None)


def _title(material: SourceText) -> str:
    return headline(material.title, 300) or headline(material.parts[0].text.lstrip("# \n"), 80)


def _new_source(draft: Draft, material: SourceText, project: str, world: str) -> Record:
    return draft.add(
        Record(
            kind="source",
            type=material.type,
            title=_title(material),
            fields=material.fields,
            tags=with_names((), list(material.tags)),
            world=world,
            project=project,
            origin=material.origin,
            publisher=material.publisher,
            author=draft.author.actor,
            untrusted=_is_from_outside(draft, material),
            at=draft.now if material.at is None else material.at,
        )
    )


def _is_from_outside(draft: Draft, material: SourceText) -> bool:
    return draft.author.authority == "agent" or not (draft.trusts or material.type == "conversation")


def _held(draft: Draft, parts: list[Part]) -> list[Passage]:
    origins = [part.origin for part in parts if part.origin]
    return draft.view.ledger.rows(Passage, draft.view.position, origin=origins)


def _unheld(parts: list[Part], held: list[Passage]) -> list[Part]:
    seen = {passage.origin for passage in held}
    new = []
    for part in parts:
        if not part.origin or part.origin not in seen:
            new.append(part)
            seen.add(part.origin)
    return new


def _check_repeats(parts: list[Part], held: list[Passage]) -> None:
    texts: dict[str, str] = {}
    for passage in held:
        texts[passage.origin] = texts.get(passage.origin, "") + passage.text
    for part in parts:
        if part.origin and texts.setdefault(part.origin, part.text).split() != part.text.split():
            raise Refused(
                f'The message id "{headline(part.locator)}" already stands for another text in this source, and '
                "passages never change. Nothing was changed; give the message a new id."
            )
