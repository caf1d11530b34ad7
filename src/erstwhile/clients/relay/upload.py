"""`import` on a device: files are read, routed, scrubbed and packed into parcels here, and the server keeps them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erstwhile.clients.relay.client import Server
from erstwhile.clients.relay.messages import PARCELS, Delivery, SentState
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.files.importer.find import Finder, Found
from erstwhile.files.importer.report import ImportReply, Report
from erstwhile.files.importer.save import with_distinct_origin
from erstwhile.files.readers.file import printable
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.imports import ForeignMemory, Part, SourceText
from erstwhile.model.records import GROWING_TYPES, new_id
from erstwhile.model.replies import Reply, compact, counted, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer
from erstwhile.writing.commit import one_line, refuse_secrets
from erstwhile.writing.ingest import redact

# Proxies often take no more than a megabyte, and give up on a request that takes long.
_USUAL_BYTES = 900_000
_ENVELOPE_BYTES = 300
_ANSWER_SECONDS = 300
_PATIENCE_SECONDS = 300


def request_bytes(limit: int) -> int:
    """Return how much to put into one request. A single document or message may be larger, up to `limit`."""
    return min(_USUAL_BYTES, limit - _ENVELOPE_BYTES)


def size_of(value: Any) -> int:
    """Return the bytes that a value takes as an item of a JSON list."""
    return len(compact(value).encode()) + 1


def part_key(source_text: SourceText, part: Part) -> str:
    """Return what a message is known by. Without an id, it would be stored again whenever it is sent again."""
    return part.origin or digest(source_text.origin, part.locator, part.speaker, str(part.at), part.text)


def parcels(found: Found, limit: int) -> Iterator[Reply]:
    """Yield a source as scrubbed parcels. A conversation only grows, so it can go in runs. A document goes whole."""
    source_text, redacted = redact(with_distinct_origin(found.source_text))
    if not source_text.parts:  # all of it was private
        return
    label = {
        name: getattr(source_text, name) for name in ("origin", "type", "title", "at", "publisher", "tags", "fields")
    }
    label |= {"space": found.space, "project": scrub(found.project).text, "redacted": redacted}
    if source_text.type not in GROWING_TYPES:
        yield label | {"parts": [_sent(part) for part in source_text.parts]}
        return
    messages = (_sent(replace(part, origin=part_key(source_text, part))) for part in source_text.parts)
    for run in _runs(messages, request_bytes(limit) - size_of(label | {"parts": []})):
        yield label | {"parts": run}


def _sent(part: Part) -> Reply:
    origin = scrub(part.origin).text
    sent = {"text": part.text, "locator": part.locator, "speaker": part.speaker, "at": part.at, "origin": origin}
    code = SentState.of(part.code).model_dump(mode="json", exclude_defaults=True)
    return sent | without_empty(step=part.step, outcome=part.outcome, turn=scrub(part.turn).text, code=code)


def _runs(messages: Iterable[Reply], room: int) -> Iterator[list[Reply]]:
    """Yield the messages in runs of at most `room` bytes. A larger message is a run by itself."""
    run: list[Reply] = []
    used = 0
    for message in messages:
        size = size_of(message)
        if run and used + size > room:
            yield run
            run = []
            used = 0
        used += size
        run.append(message)
    if run:
        yield run


@dataclass
class _Source:
    """A source that is being sent. It counts once in the report, in however many parcels it goes."""

    file: Path
    title: str
    is_named: bool
    is_changed: bool = False
    is_refused: bool = False


class RelayedImport:
    """One run of `import` whose space is on a server."""

    def __init__(
        self, settings: Settings, link: RemoteServer, server: Server, project: str, *, trusts: bool, dry_run: bool
    ) -> None:
        refuse_secrets({"project": project})
        self.default = next(iter(link.reach(settings)))
        self._server = server
        self._outbox = Outbox(settings)
        self._report = Report()
        self._finder = Finder(link.for_reading(settings), self._report, self.default, project.strip())
        self._envelope = Delivery(batch=new_id(), trusts=trusts, dry_run=dry_run)
        self._link = link
        self._loaded: list[tuple[_Source, Reply]] = []
        self._bytes = 0
        self._rehearsed: set[tuple[str, str]] = set()

    def run(self, paths: Sequence[Path], progress: Callable[[int, int, Report], None]) -> ImportReply:
        """Send what the paths hold, after what waits in the outbox, and return the report."""
        named = self._finder.named(paths)
        report = self._report
        envelope = self._envelope
        self._link = self._link.model_copy(update=self._server.hello())
        if not envelope.dry_run:
            reasons = self._outbox.send(self._link, seconds=math.inf, patience=_PATIENCE_SECONDS)
            if reasons:
                report.warning = f"Some captured turns were set aside. {reasons[0]} `erstwhile doctor` says more."
        files = self._finder.files(named)
        try:
            for done, file in enumerate(files):
                progress(done, len(files), report)
                self._load_file(file, named=file in named)
            self._send()
        except Unavailable as error:
            kept = ""
            if report.sources and not envelope.dry_run:
                kept = f" It had kept {counted(report.sources, 'source')}, as batch {envelope.batch}."
            again = "Run the same import again: it adds only what is missing."
            raise Unavailable(f"{error}{kept} {again}") from None
        return report.reply(batch=envelope.batch, dry_run=envelope.dry_run)

    def _load_file(self, file: Path, *, named: bool) -> None:
        try:
            for found in self._finder.read(file):
                if isinstance(found, ForeignMemory):
                    raise Refused(f"{printable(file)} is another system's memory. Import it on the server.")
                self._load(_Source(file, found.source_text.title, named), self._without_rehearsed(found))
            self._report.files += 1
        except Refused as error:
            self._finder.refused(file, error, named=named)

    def _without_rehearsed(self, found: Found) -> Found:
        """Leave out the messages that this dry run has sent: the server forgets them, and would count them again."""
        if not self._envelope.dry_run:
            return found
        parts = [part for part in found.source_text.parts if (found.space, part.origin) not in self._rehearsed]
        self._rehearsed.update((found.space, part.origin) for part in parts if part.origin)
        return replace(found, source_text=replace(found.source_text, parts=parts))

    def _load(self, source: _Source, found: Found) -> None:
        """Add a source's parcels to the next delivery, which is sent whenever it is full."""
        self._report.unchanged += 1  # until the server says otherwise
        if found.space not in self._link.spaces:
            self._fail(source, f'its route names the space "{found.space}", which this device\'s token lacks')
            return
        if not found.source_text.parts:
            return
        for parcel in parcels(found, self._link.max_bytes):
            size = size_of(parcel)
            if size + len(self._envelope.model_dump_json()) > self._link.max_bytes:
                limit = f"{self._link.max_bytes / 2**20:.3g} MB"
                self._fail(source, f"it is over the server's {limit} for a request. Split it, or import it there")
                continue
            if len(self._loaded) == PARCELS or self._bytes + size > request_bytes(self._link.max_bytes):
                self._send()
            self._loaded.append((source, parcel))
            self._bytes += size

    def _send(self) -> None:
        """Send the loaded parcels, and count how each one went."""
        loaded = self._loaded
        self._loaded = []
        self._bytes = 0
        if not loaded:
            return
        delivery = self._envelope.model_copy(update={"parcels": [parcel for _, parcel in loaded]})
        try:
            outcomes = self._server.ask("deliver", delivery, seconds=_ANSWER_SECONDS, patience=_PATIENCE_SECONDS)[
                "parcels"
            ]
        except Refused as error:
            outcomes = [{"error": str(error)}] * len(loaded)
        for (source, _), outcome in zip(loaded, outcomes, strict=True):
            if "error" in outcome:
                self._fail(source, one_line(Refused(outcome["error"])))
            else:
                self._count(source, outcome)

    def _count(self, source: _Source, outcome: Reply) -> None:
        report = self._report
        report.skipped.update(outcome.get("skipped", {}))
        report.warning = report.warning or outcome.get("warning", "")
        if outcome["sources"]:
            if not (source.is_changed or source.is_refused):
                report.unchanged -= 1
            if not source.is_changed:
                report.sources += 1
            report.passages += outcome["passages"]
            report.redacted += outcome["redacted"]
            report.spaces.update(outcome["spaces"])
            source.is_changed = True

    def _fail(self, source: _Source, cause: str) -> None:
        if not source.is_refused:
            if not source.is_changed:
                self._report.unchanged -= 1
            path = printable(source.file)
            self._report.fail(path, f'Skipped "{source.title}" of {path}: {cause}.', named=source.is_named)
            source.is_refused = True
