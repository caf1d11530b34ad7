"""What ranking needs to know about an index entry, packed so that a million load in one read."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from erstwhile.model.errors import Unavailable
from erstwhile.model.text.terms import fold
from erstwhile.model.time.dates import DAY

# Flags.
MESSAGE = 1
SHORT = 2  # a message that leans on its neighbours for its meaning
ASKS = 4
PASSAGE = 8
CLAIM = 16
BARE = 32  # an entity that is only a name
DATED = 64  # `at` is when it was said, not merely when it was stored
STATED = 128  # of a claim or a note
TIMED = 256  # it says when something happens
OWN = 512  # a message that is more about its speaker than about the listener
STEP = 1024  # of a coding session: neither a prompt nor a closing answer
ACTION = 2048  # a step that is no prose: a command, files, a commit or a to-do list
FAILED = 4096
COMMAND = 8192
FILES = 16384
REJECTION = 32768  # what the person typed in refusing a call or a plan

LINGERS = 4 * DAY  # people tell of a thing in the days after it
LAYOUT = struct.Struct("<qIIIIHHH")  # of an `EntryInfo`


class EntryInfo(NamedTuple):
    """An entry's traits, which are stored packed beside it."""

    at: int
    record: int  # its number
    since: int
    speaker: int
    previous: int  # the key of the passage before it, or 0. Talk skips steps, and a step has only its own pieces
    piece: int  # how many passages of its message come before it
    length: int  # in terms
    flags: int


def speaker_code(name: str) -> int:
    return zlib.crc32(fold(name).encode())


@contextmanager
def decoding() -> Iterator[None]:
    """Report a wrong size or a key out of range as damage to the index, which is read as arrays."""
    try:
        yield
    except (ValueError, LookupError) as error:
        raise Unavailable(
            "The search index is damaged; the memory itself is whole. Run `erstwhile reindex --full`."
        ) from error
