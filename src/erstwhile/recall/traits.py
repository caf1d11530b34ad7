"""What ranking needs to know about an index entry, packed so that a million load in one read."""

import struct
import zlib
from typing import NamedTuple

from erstwhile.model.terms import fold

# Flags.
MESSAGE = 1
SHORT = 2  # a message that leans on its neighbours for its meaning
ASKS = 4
PASSAGE = 8
CLAIM = 16
BARE = 32  # an entity that is only a name
DATED = 64  # `at` is when it was said, not merely when it was stored


class Traits(NamedTuple):
    at: int
    record: int  # its number
    since: int
    speaker: int
    previous: int  # the key of the passage before it, or 0
    length: int  # in terms
    flags: int


LAYOUT = struct.Struct("<qIIIIHH")


def speaker_code(name: str) -> int:
    return zlib.crc32(fold(name).encode())
