"""Images are known only so that they are refused by name."""

import re
from collections.abc import Iterator

from erstwhile.files.readers.file import File, UnknownFormat
from erstwhile.model.imports import SourceText

NAME = "the text of an image, after OCR"

_SIGNATURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}|....ftyp(?:hei[cx]|avif|mif1)",
    re.DOTALL,
)


def recognises(file: File) -> bool:
    return bool(_SIGNATURE.match(file.head_bytes))


def read(file: File) -> Iterator[SourceText]:
    raise UnknownFormat(
        f"Can't import {file.name}: it is an image, with no text to read. Run it through OCR and import the result."
    )
