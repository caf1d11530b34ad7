"""Streams over packed data. Nothing is unpacked to disk, where it would lie with its secrets."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from erstwhile.model.errors import Refused

_BLOCK = 1 << 18

_BLOCKS_HELD = 128

_LARGEST_READ = 100_000_000


class Unpacked(io.RawIOBase):
    """Lets a stream that only runs forwards be read at any place.

    Going back means starting again, so the latest blocks are kept: a look at a member's start and then the
    reading of it cost one pass.
    """

    def __init__(self, name: str, start: Callable[[], IO[bytes]], reached: Callable[[int], None]) -> None:
        self._name = name
        self._start = start
        self._reached = reached
        self._source: IO[bytes] | None = None
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._next = 0  # the number of the block that the source gives next
        self._position = 0
        self._size: int | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self._size is None:
            self._block(self._next)
        base = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size or 0}[whence]
        self._position = max(0, base + offset)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if size > _LARGEST_READ:  # only a forged header asks for this much
            raise Refused(f"Can't unpack {self._name}: it has a header of {size:,} bytes. Get a new copy.")
        return super().read(size) or b""

    def readinto(self, buffer: Any) -> int:
        done = 0
        while done < len(buffer):
            number, start = divmod(self._position, _BLOCK)
            data = memoryview(self._block(number))[start : start + len(buffer) - done]
            if not data:
                break
            buffer[done : done + len(data)] = data
            done += len(data)
            self._position += len(data)
        return done

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._blocks.clear()
        super().close()

    def _block(self, number: int) -> bytes:
        while number not in self._blocks:
            if self._size is not None and number * _BLOCK >= self._size:
                return b""
            with unpacking(self._name):
                self._advance(again=number < self._next)
        return self._blocks[number]

    def _advance(self, *, again: bool) -> None:
        """Read one more block, from the beginning if `again`."""
        if self._source is None or again:
            if self._source:
                self._source.close()
            self._source = self._start()
            self._next = 0
        block = b""
        while len(block) < _BLOCK and (more := self._source.read(_BLOCK - len(block))):
            block += more
        self._reached(self._next * _BLOCK + len(block))
        if len(block) < _BLOCK:
            self._size = self._next * _BLOCK + len(block)
        self._blocks[self._next] = block
        self._blocks.move_to_end(self._next)
        self._next += 1
        if len(self._blocks) > _BLOCKS_HELD:
            self._blocks.popitem(last=False)


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Turn the errors that each library has for damaged data into one refusal."""
    from zstandard import ZstdError

    damage = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, ZstdError, EOFError, OSError)
    try:
        yield
    except (*damage, ValueError, NotImplementedError, OverflowError, MemoryError) as error:
        raise Refused(f"Can't unpack {name}: it is damaged or incomplete ({error}). Get a new copy.") from error
