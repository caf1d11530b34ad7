"""Writes one snapshot of a space, in a chosen format, to a stream or a file."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from erstwhile.files.export import graphs, jsonl
from erstwhile.files.readers.file import printable
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.replies import headline
from erstwhile.recall.space import Space
from erstwhile.system.disk import replacing

FORMATS = {"jsonl": jsonl.as_jsonl, "graphml": graphs.as_graphml, "cypher": graphs.as_cypher}
_OTHER_SUFFIXES = {"": "jsonl", "json": "jsonl", "ndjson": "jsonl", "cql": "cypher", "cyp": "cypher"}


def format_of(path: Path, asked: str) -> str:
    """Return the format that was asked for, or else the one that the file's name implies."""
    name = (asked or path.suffix[1:]).lower()
    name = _OTHER_SUFFIXES.get(name, name)
    if name not in FORMATS:
        raise Refused(
            f'Erstwhile doesn\'t export "{headline(printable(name))}". '
            f"End the file's name in, or give --format, one of {', '.join(FORMATS)}."
        )
    return name


def write(space: Space, format: str, stream: BinaryIO) -> dict[str, int]:
    """Write an export to a stream, and return how many lines, nodes or edges of each kind it has."""
    counts: Counter[str] = Counter()
    with closing(_snapshot(space, format, counts)) as texts:
        stream.writelines(text.encode() for text in texts)
    return dict(counts)


def _snapshot(space: Space, format: str, counts: Counter[str]) -> Generator[str, None, None]:
    """Yield the export's text. The caller writes it, or the store would report a failed write as its own fault."""
    with space.view() as view:
        yield from FORMATS[format](view, counts)


def save(space: Space, format: str, path: Path, *, overwrite: bool) -> dict[str, int]:
    """Write an export to a file, which appears whole or not at all, and which only its owner can read."""
    try:
        _check_free(path, overwrite=overwrite)
        # Not hidden: what a kill leaves of it holds remembered text.
        with replacing(path, prefix="erstwhile-export-", suffix=".partial") as stream:
            counts = write(space, format, stream)
            _check_free(path, overwrite=overwrite)
    except OSError as error:
        raise Unavailable(
            f"Can't write {printable(path)}: {error.strerror}. Check that its folder exists, is yours and has room."
        ) from error
    return counts


def _check_free(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise Refused(f"{printable(path)} isn't a regular file. Name a file, or - for the standard output.")
    if path.exists() and not overwrite:
        raise Refused(f"{printable(path)} exists already. Choose another name, or add --yes to replace it.")
