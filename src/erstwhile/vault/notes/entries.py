"""What is remembered of each of the owner's files. Names are kept as digests, so erasing a note leaves none here."""

import hashlib
import json
import os
import time
from dataclasses import dataclass, field
from typing import Self

from erstwhile.model.replies import filled
from erstwhile.store.engine import Connection
from erstwhile.store.vault import KnownFile, Stamp, VaultFiles

UNSEEN = Stamp(-1, 0, 0)

_GONE = '{"gone": true'
_UNLINKED = '"unlinked": true'
_SECOND = 10**9


def slot_of(name: str) -> str:
    return hashlib.blake2b(os.fsencode(name), digest_size=12).hexdigest()


def settled(stamp: Stamp) -> Stamp:
    """A second write within one tick of the disk's clock would leave the stamp as it is, so it can't be relied on."""
    tick = _SECOND // 50 if stamp.mtime_ns % _SECOND else 2 * _SECOND
    return stamp._replace(size=-1) if abs(time.time_ns() - stamp.mtime_ns) < tick else stamp


# These two spare a sync the decoding of every row.
def is_gone(row: KnownFile) -> bool:
    return row.detail.startswith(_GONE)


def is_unlinked(row: KnownFile) -> bool:
    return _UNLINKED in row.detail


@dataclass(frozen=True, slots=True)
class Entry:
    slot: str
    stamp: Stamp = UNSEEN
    hash: str = ""
    note: str = ""
    gone: bool = False
    unlinked: bool = False  # its links are still to be resolved
    proposal: str = ""  # the one that would archive it
    links: dict[str, str] = field(default_factory=dict)  # where each led when it was last resolved
    copy_of: str = ""  # the note whose earlier revision it repeats
    erased: str = ""  # "note" where the owner erased all of it, "text" where the file holds some erased text

    @classmethod
    def of(cls, row: KnownFile) -> Self:
        return cls(row.path, row.stamp, row.hash, row.key, **json.loads(row.detail))

    @classmethod
    def load(cls, connection: Connection, slot: str) -> Self:
        row = VaultFiles(connection).at([slot]).get(slot)
        return cls.of(row) if row else cls(slot)

    def save(self, connection: Connection) -> None:
        detail = {"gone": self.gone, "unlinked": self.unlinked, "proposal": self.proposal, "links": self.links}
        detail |= filled(copy_of=self.copy_of, erased=self.erased)
        VaultFiles(connection).put([KnownFile(self.slot, self.stamp, self.hash, self.note, False, json.dumps(detail))])
