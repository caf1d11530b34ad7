"""`import` on a device: files are read, routed and scrubbed here, and the server keeps what they hold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from erstwhile.importing.finding import Finder
from erstwhile.importing.report import Report
from erstwhile.importing.routing import Found
from erstwhile.link import Link
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.holdings import Holdings
from erstwhile.model.records import new_id
from erstwhile.model.replies import Reply, counted, filled
from erstwhile.readers.file import printable
from erstwhile.relay import packing
from erstwhile.relay.calling import Server
from erstwhile.relay.messages import PARCELS, Delivery
from erstwhile.relay.outbox import Outbox
from erstwhile.settings import Settings
from erstwhile.writing.commit import one_line, refuse_secrets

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
        self, settings: Settings, link: Link, server: Server, project: str, *, trusts: bool, dry_run: bool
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
        return report.reply() | filled(batch=batch, dry_run=envelope.dry_run)

    def _file(self, file: Path, *, named: bool) -> None:
        try:
            for found in self._finder.read(file):
                if isinstance(found, Holdings):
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
        for parcel in packing.parcels(found, self._link.max_bytes) if found.material.parts else ():
            if (size := packing.size(parcel)) + len(self._envelope.model_dump_json()) > self._link.max_bytes:
                limit = f"{self._link.max_bytes / 2**20:.3g} MB"
                self._fail(source, f"it is over the server's {limit} for a request. Split it, or import it there")
                continue
            if len(self._loaded) == PARCELS or self._bytes + size > packing.request_bytes(self._link.max_bytes):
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
