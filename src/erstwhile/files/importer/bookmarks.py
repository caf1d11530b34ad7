"""Which files were read whole, and which import was interrupted. It only saves work, so it may be deleted.

It holds hashes and ids, and no name or text that an erasure would have to reach.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from erstwhile.system.disk import append_line, make_folder

MAX_BYTES = 30_000_000


@dataclass(frozen=True, slots=True)
class Bookmark:
    """The state in which a file was read whole, or an import was interrupted."""

    heads: dict[str, str] = field(default_factory=dict)  # each space's latest change at the time
    items: int = 0
    batch: str = ""


@dataclass(frozen=True, slots=True)
class Filing:
    """How an import filed a conversation, and where its spaces stood afterwards."""

    options: str  # a hash of all that decides it
    heads: dict[str, str]


class Bookmarks:
    """The home's file of bookmarks, by key."""

    def __init__(self, home: Path) -> None:
        self._path = home / "imported.jsonl"
        self._held: dict[str, Bookmark] = {}
        with suppress(OSError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # a line that an interruption tore
                    key, values = json.loads(line)
                    self._held[key] = Bookmark(**values)

    def get(self, key: str) -> Bookmark | None:
        return self._held.get(key)

    def put(self, key: str, bookmark: Bookmark) -> None:
        with suppress(OSError):
            make_folder(self._path.parent)
            if append_line(self._path, json.dumps([key, asdict(bookmark)])) > MAX_BYTES:
                self._path.unlink()
