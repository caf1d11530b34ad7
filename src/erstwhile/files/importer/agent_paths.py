"""Turns an agent's `ingest` of a path into ordinary requests, so that its mode and its labels apply to each."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.files import readers
from erstwhile.files.importer.find import Routing
from erstwhile.files.readers.ignore import IgnoreRules, is_listed
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.imports import SourceText
from erstwhile.model.replies import headline
from erstwhile.model.requests.writes import Ingest, Message
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import stored_text
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system.settings import Settings
from erstwhile.writing.ingest import FILE_SOURCE
from erstwhile.writing.replies import IngestPathReply

MAX_SOURCES = 50
MAX_CHARACTERS = 10_000_000
PASSAGES_SHOWN = 50  # of a single file; `fetch` gives the others

_FAILURES_SHOWN = 10
_ASK = "Name less, or ask the owner to run `erstwhile import`."


@dataclass
class Requests:
    """The requests that a path gave, and what was left out of them."""

    requests: list[Ingest] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    failed: list[str] = field(default_factory=list)
    characters: int = 0

    def left_out(self) -> IngestPathReply:
        """Return the part of the reply that says what was skipped and what failed."""
        return IngestPathReply(left_out=dict(self.skipped), failed=tuple(self.failed[:_FAILURES_SHOWN]))

    def titles(self) -> list[str]:
        """Return each source's title as the reply shows it."""
        return [headline(scrub(request.title).text) for request in self.requests]


def requests_for(settings: Settings, asked: Ingest) -> Requests:
    """Return one request for each source at the path that an agent gave."""
    if asked.text or asked.messages or asked.source:
        raise Refused("Give `path` without `text`, `messages` or `source`.")
    try:
        return _read(settings, asked, _allowed(settings, asked.path))
    except Refused as error:  # a file's name may hold a secret
        raise Refused(scrub(str(error)).text) from None


def _allowed(settings: Settings, given: str) -> Path:
    """Resolve a path that agents may read, or refuse it: in the same words whether or not it exists."""
    roots = [_resolved(settings.home, folder) for folder in settings.ingest_folders]
    if not roots:
        raise Refused("No folder is open to `path`. Send `text`, or ask the owner to set `ingest_folders`.")
    try:
        path = _resolved(Path.cwd(), given)
    except (ValueError, OSError):
        raise Refused("`path` is not a valid path. Give a file's absolute path.") from None
    root = next((root for root in roots if path.is_relative_to(root)), None)
    if not root:
        raise Refused(f"`path` must lie in {', '.join(map(str, roots))}. Send `text` instead, or ask the owner.")
    is_folder = os.path.isdir(path)  # noqa: PTH112 - Path's raises without access
    if not all(map(is_listed, path.relative_to(root).parts)) or IgnoreRules(root).ignores(path, is_folder=is_folder):
        raise Refused("`path` is hidden or in an ignore file, so only the owner can import it.")
    return path


def _resolved(base: Path, path: str) -> Path:
    return Path(os.path.realpath(base / os.path.expanduser(path)))  # noqa: PTH111 - Path's raises for an unknown user


def _read(settings: Settings, asked: Ingest, path: Path) -> Requests:
    routing = Routing(settings)
    found = Requests()
    if not routing.wants(path):
        raise Refused("The owner's routes keep that path out of the memory. Don't store it another way.")

    def wanted(file: Path) -> bool:
        try:
            return routing.wants(file) and _allowed(settings, str(file)) == file
        except Refused:
            return False

    for file in readers.files_under(path, wanted):
        for source_text in _source_texts(routing, file, found, wanted, named=file == path):
            for share in routing.divide(file, source_text, default=""):
                if share.space == IGNORE:
                    found.skipped[routing.why_ignored(file, source_text)] += 1
                elif share.space and asked.space.lower() not in ("", share.space):
                    raise Refused(f"The owner's routes send this to the space {share.space}. Leave `space` out.")
                else:
                    found.requests.append(_request(asked, share.source_text, share.space))
        if len(found.requests) > MAX_SOURCES:
            raise Refused(f"That path holds over {MAX_SOURCES} sources. {_ASK}")
    if not found.requests:
        cause = next(iter(found.failed), ", ".join(found.skipped) or "it holds no text")
        raise Refused(f"Nothing at that path can be kept: {cause}")
    return found


def _source_texts(
    routing: Routing, file: Path, found: Requests, wanted: Callable[[Path], bool], *, named: bool
) -> list[SourceText]:
    """Return a file's sources. A file that can't be read is noted in `found`, unless it was asked for by name."""
    source_texts: list[SourceText] = []
    try:
        routing.refuse_store(file)
        for item in readers.read(file, wanted):
            if isinstance(item, Refused):
                found.failed.append(headline(scrub(str(item)).text, 300))
            elif not isinstance(item, SourceText):
                raise Refused(f"{file.name} is another system's memory. Ask the owner to run `erstwhile import`.")
            elif item.parts:
                source_texts.append(item)
                found.characters += sum(len(part.text) for part in item.parts)
            if len(source_texts) > MAX_SOURCES or found.characters > MAX_CHARACTERS:
                break
    except Refused as error:
        if named:
            raise
        found.failed.append(headline(scrub(str(error)).text, 300))
    if found.characters > MAX_CHARACTERS:
        raise Refused(f"That path holds over {MAX_CHARACTERS:,} characters. {_ASK}")
    return source_texts


def _request(asked: Ingest, source_text: SourceText, space: str) -> Ingest:
    """Return the request that stores one source.

    Parts become messages, which keep their locators, unless they are the plain sections of a document.
    """
    is_plain = source_text.type == "document" and all(part.text.endswith("\n") for part in source_text.parts[:-1])
    messages = [] if is_plain else _messages(source_text)
    given = {
        "title": asked.title or headline(scrub(source_text.title).text, 200),
        "text": "".join(part.text for part in source_text.parts) if is_plain else "",
        "publisher": asked.publisher or source_text.publisher,
        "at": asked.at or ("" if source_text.at is None else stored_text(source_text.at)),
        "type": asked.type or source_text.type,
        "tags": [*asked.tags, *source_text.tags],
        "source": FILE_SOURCE + digest(source_text.origin),
    }
    return asked.model_copy(update=given | {"path": "", "messages": messages, "space": space or asked.space})


def _messages(source_text: SourceText) -> list[Message]:
    """Return a source's parts as messages. A locator that repeats gets its part's number."""
    repeats = Counter(part.locator for part in source_text.parts)
    messages = []
    for number, part in enumerate(source_text.parts, 1):
        id = part.locator if repeats[part.locator] == 1 else f"{part.locator} ({number})".lstrip()
        at = "" if part.at is None else stored_text(part.at)
        messages.append(Message.model_construct(id=id, speaker=part.speaker, text=part.text, at=at))
    return messages
