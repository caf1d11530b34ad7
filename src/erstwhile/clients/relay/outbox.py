"""Captured turns that the server has yet to acknowledge: one private file for each delivery.

The server stores a message once however often it comes, and a file goes only after the one before it was answered.
So any number of processes may send at once, or die at any point, without a lock.
"""

import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from erstwhile.clients.relay.client import Failed, Server
from erstwhile.clients.relay.messages import Delivery
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.records import GLOBAL, PERSONAL
from erstwhile.system import disk
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer

MAX_BYTES = 200_000_000

_ANSWER_SECONDS = 60


class Outbox:
    """The folder of deliveries that wait to be sent, and of those that were refused."""

    def __init__(self, settings: Settings) -> None:
        self.folder = settings.home / "outbox"
        self.refused_folder = self.folder / "refused"

    def waiting(self) -> list[Path]:
        """Return the deliveries that wait, oldest first."""
        return sorted(self.folder.glob("*.json"))

    def refused(self) -> list[Path]:
        return sorted(self.refused_folder.glob("*.json"))

    def reason(self, refused: Path) -> str:
        """Return why a delivery was refused."""
        with suppress(OSError):
            return refused.with_suffix(".txt").read_text(encoding="utf-8", errors="replace")
        return ""

    def put(self, deliveries: Iterable[Delivery]) -> None:
        """Write deliveries to disk. A full outbox refuses what is new, whose transcript is still there."""
        bodies = [delivery.model_dump_json().encode() for delivery in deliveries]
        if not bodies:
            return
        held = [*self.waiting(), *self.refused()]
        if sum(map(_size, held)) + sum(map(len, bodies)) > MAX_BYTES:
            full = f"{self.folder} is full ({MAX_BYTES // 10**6} MB), so new turns stay in their transcript."
            raise Unavailable(f"{full} `erstwhile doctor` says why nothing is sent.")
        # A clock that was set back must not put later turns first.
        held_numbers = [int(path.name[:20]) for path in held if path.name[:20].isdecimal()]
        first = max([time.time_ns(), *held_numbers]) + 1
        for number, body in enumerate(bodies, first):
            try:
                disk.replace_file(self.folder / f"{number:020}-{os.getpid()}.json", body)
            except OSError as error:
                raise Unavailable(f"Can't write to {self.folder}: {error.strerror}.") from error

    def send(self, link: RemoteServer, *, seconds: float, patience: float = 0) -> list[str]:
        """Send for about `seconds`, and return why any was set aside. Raise `Unavailable` if the rest must wait."""
        deadline = time.monotonic() + seconds
        reasons: list[str] = []
        waiting = self.waiting()
        if not waiting:
            return reasons
        with closing(Server.of(link)) as server:
            for path in waiting:
                left = min(deadline - time.monotonic(), _ANSWER_SECONDS)
                if left <= 0:
                    break
                with suppress(FileNotFoundError):  # another process has sent it
                    body = _rescoped(_read(path))
                    reason = _why_unfit(link, body) or _deliver(server, body, left, patience)
                    if reason:
                        disk.replace_file(self.refused_folder / f"{path.stem}.txt", reason.encode())
                        path.replace(self.refused_folder / path.name)
                        reasons.append(reason)
                    else:
                        path.unlink()
        return reasons

    def offer_again(self) -> None:
        """Put the refused deliveries back in the queue. They may suit a new token, or a server that has changed."""
        for path in self.refused():
            path.replace(self.folder / path.name)
            path.with_suffix(".txt").unlink(missing_ok=True)


def _read(path: Path) -> bytes:
    """Return a delivery's bytes. One that can't be read counts as damaged, or it would hold up the rest for ever."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise
    except OSError:
        return b""


def _rescoped(body: bytes) -> bytes:
    """Make personal the turns that 0.1.0 queued as global, which meant only that their folder was no repository."""
    try:
        delivery = Delivery.model_validate_json(body)
    except ValueError:
        return body
    parcels = [
        parcel | {"project": PERSONAL} if parcel.get("project") == GLOBAL else parcel for parcel in delivery.parcels
    ]
    return delivery.model_copy(update={"parcels": parcels}).model_dump_json().encode()


def _why_unfit(link: RemoteServer, body: bytes) -> str:
    """Return why a delivery must not be sent, or "".

    What was routed to a space that the token lacks was not meant for this server, and stays on the machine.
    """
    try:
        spaces = {parcel["space"] for parcel in Delivery.model_validate_json(body).parcels}
    except (ValueError, KeyError, TypeError):
        return "The file is damaged, or can't be read."
    if len(body) > link.max_bytes:
        return f"A message is over the server's limit of {link.max_bytes:,} bytes. Raise `http.max_request_mb` there."
    lacking = spaces - link.spaces.keys()
    return f'This device\'s token has no space "{lacking.pop()}".' if lacking else ""


def _deliver(server: Server, body: bytes, seconds: float, patience: float) -> str:
    """Send a delivery, and return why the server refused any of it, or ""."""
    try:
        outcomes = server.ask("deliver", body, seconds=seconds, patience=patience)["parcels"]
    except (Refused, Failed) as error:
        return str(error)
    return next((str(outcome["error"]) for outcome in outcomes if "error" in outcome), "")


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
