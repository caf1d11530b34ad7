"""`import` on a device: files are read, routed and scrubbed here, and the server keeps what they hold.

Makes what a reader found ready to leave the machine: scrubbed, and in parcels that a request can hold.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erstwhile.clients.relay.client import Server
from erstwhile.clients.relay.messages import PARCELS, Delivery
from erstwhile.clients.relay.outbox import Outbox
from erstwhile.files.importer.find import Finder, Found
from erstwhile.files.importer.report import Report
from erstwhile.files.importer.save import with_distinct_origin
from erstwhile.files.readers.file import printable
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.imports import ForeignMemory, Part, SourceText
from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply, compact, counted, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer
from erstwhile.writing.commit import one_line, refuse_secrets
from erstwhile.writing.ingest import redact

# Proxies often take no more than a megabyte, and give up on a request that takes long.
_USUAL_BYTES = 900_000
_ENVELOPE_BYTES = 300


def request_bytes(limit: int) -> int:
    """What to put into one request. A single document or message may be larger, up to the server's limit."""
    return min(_USUAL_BYTES, limit - _ENVELOPE_BYTES)


def size_of(value: Any) -> int:
    return len(compact(value).encode()) + 1


def part_key(material: SourceText, part: Part) -> str:
    """A message without an id of its own would be stored again whenever it is sent again."""
    return part.origin or digest(material.origin, part.locator, part.speaker, str(part.at), part.text)


def parcels(found: Found, limit: int) -> Iterator[Reply]:
    """A conversation only grows, so it can go in runs. A document is replaced whole, so it can't."""
    material, redacted = redact(with_distinct_origin(found.material))
    if not material.parts:  # all of it was private
        return
    label = {name: getattr(material, name) for name in ("origin", "type", "title", "at", "publisher", "tags", "fields")}
    label |= {"space": found.space, "project": scrub(found.project).text, "redacted": redacted}
    if material.type != "conversation":
        yield label | {"parts": [*map(_sent, material.parts)]}
        return
    messages = (_sent(replace(part, origin=part_key(material, part))) for part in material.parts)
    for run in _runs(messages, request_bytes(limit) - size_of(label | {"parts": []})):
        yield label | {"parts": run}


def _sent(part: Part) -> Reply:
    origin = scrub(part.origin).text
    return {"text": part.text, "locator": part.locator, "speaker": part.speaker, "at": part.at, "origin": origin}


def _runs(messages: Iterable[Reply], room: int) -> Iterator[list[Reply]]:
    run: list[Reply] = []
    used = 0
    for message in messages:
        if (used := used + size_of(message)) > room and run:
            yield run
            run, used = [], size_of(message)
        run.append(message)
    if run:
        yield run


_SECONDS, _PATIENCE = 300, 300


@dataclass
class _Source:
    """It counts once, in however many parcels it goes."""

    file: Path
    title: str
    is_named: bool
    is_changed: bool = False
    is_refused: bool = False


class RelayedImport:
    def __init__(
        self, settings: Settings, link: RemoteServer, server: Server, project: str, *, trusts: bool, dry_run: bool
    ) -> None:
        refuse_secrets({"project": project})
        self.default = next(iter(link.reach(settings)))
        self._server, self._outbox, self._report = server, Outbox(settings), Report()
        self._finder = Finder(settings, self._report, self.default, project.strip())
        self._envelope = Delivery(batch=new_id(), trusts=trusts, dry_run=dry_run)
        self._link = link
        self._loaded: list[tuple[_Source, Reply]] = []
        self._bytes = 0
        self._rehearsed: set[tuple[str, str]] = set()

    def run(self, paths: Sequence[Path], progress: Callable[[int, int, Report], None]) -> Reply:
        named, report, envelope = self._finder.named(paths), self._report, self._envelope
        self._link = self._link.model_copy(update=self._server.hello())
        if not envelope.dry_run and (reasons := self._outbox.send(self._link, seconds=math.inf, patience=_PATIENCE)):
            report.warning = f"Some captured turns were set aside. {reasons[0]} `erstwhile doctor` says more."
        files = self._finder.files(named)
        try:
            for done, file in enumerate(files):
                progress(done, len(files), report)
                self._file(file, named=file in named)
            self._send()
        except Unavailable as error:
            kept = f" It had kept {counted(report.sources, 'source')}, as batch {envelope.batch}."
            again = "Run the same import again: it adds only what is missing."
            raise Unavailable(f"{error}{kept * (bool(report.sources) and not envelope.dry_run)} {again}") from None
        batch = bool(report.spaces) and not envelope.dry_run and envelope.batch
        return report.reply() | without_empty(batch=batch, dry_run=envelope.dry_run)

    def _file(self, file: Path, *, named: bool) -> None:
        try:
            for found in self._finder.read(file):
                if isinstance(found, ForeignMemory):
                    raise Refused(f"{printable(file)} is another system's memory. Import it on the server.")
                self._load(_Source(file, found.material.title, named), self._without_rehearsed(found))
            self._report.files += 1
        except Refused as error:
            self._finder.refused(file, error, named=named)

    def _without_rehearsed(self, found: Found) -> Found:
        """The server forgets a dry run between requests, and would count a repeated message again."""
        if not self._envelope.dry_run:
            return found
        parts = [part for part in found.material.parts if (found.space, part.origin) not in self._rehearsed]
        self._rehearsed.update((found.space, part.origin) for part in parts if part.origin)
        return replace(found, material=replace(found.material, parts=parts))

    def _load(self, source: _Source, found: Found) -> None:
        self._report.unchanged += 1  # until the server says otherwise
        if found.space not in self._link.spaces:
            self._fail(source, f'its route names the space "{found.space}", which this device\'s token lacks')
            return
        for parcel in parcels(found, self._link.max_bytes) if found.material.parts else ():
            if (size := size_of(parcel)) + len(self._envelope.model_dump_json()) > self._link.max_bytes:
                limit = f"{self._link.max_bytes / 2**20:.3g} MB"
                self._fail(source, f"it is over the server's {limit} for a request. Split it, or import it there")
                continue
            if len(self._loaded) == PARCELS or self._bytes + size > request_bytes(self._link.max_bytes):
                self._send()
            self._loaded.append((source, parcel))
            self._bytes += size

    def _send(self) -> None:
        loaded, self._loaded, self._bytes = self._loaded, [], 0
        if not loaded:
            return
        delivery = self._envelope.model_copy(update={"parcels": [parcel for _, parcel in loaded]})
        try:
            outcomes = self._server.ask("deliver", delivery, seconds=_SECONDS, patience=_PATIENCE)["parcels"]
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
            report.unchanged -= not (source.is_changed or source.is_refused)
            report.sources += not source.is_changed
            report.passages += outcome["passages"]
            report.redacted += outcome["redacted"]
            report.spaces.update(outcome["spaces"])
            source.is_changed = True

    def _fail(self, source: _Source, cause: str) -> None:
        if not source.is_refused:
            self._report.unchanged -= not source.is_changed
            path = printable(source.file)
            self._report.fail(path, f'Skipped "{source.title}" of {path}: {cause}.', named=source.is_named)
            source.is_refused = True
