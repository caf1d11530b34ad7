"""Turns an export back into its space. This is the one write that keeps positions and times, and so is no change."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from erstwhile.exporting import jsonl
from erstwhile.exporting.checking import Checker
from erstwhile.exporting.lines import NAMES
from erstwhile.exporting.redacting import Numbered, Redactor
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, filled
from erstwhile.readers.file import printable
from erstwhile.recall import indexing
from erstwhile.recall.space import Space
from erstwhile.store import dump
from erstwhile.store.engine import Connection


def restore(space: Space, path: Path) -> Reply:
    """All or nothing. `restored` counts the lines of each kind, and is empty where the space has them already."""
    with space.database.reading() as connection:
        if not dump.is_empty(connection):
            if not all(dump.holds(connection, item) for _, item in _checked(path)):
                raise _occupied(space, path)
            return {"space": space.name, "restored": {}}
    redactor = Redactor()
    with space.database.writing() as connection:
        if not dump.is_empty(connection):
            raise _occupied(space, path)
        counts = _load(connection, path, redactor.redacted(_checked(path)))
        indexing.rebuild(space.latest(connection))
    return {"space": space.name, "restored": dict(counts)} | filled(redacted=redactor.count or None)


def _occupied(space: Space, path: Path) -> Refused:
    return Refused(
        f"{printable(path)} is an export of a whole space, which can only go into an empty one, and the space "
        f"{space.name} is not empty. Nothing was imported. Add `--space NEW`, with a name that is not in use."
    )


def _checked(path: Path) -> Iterator[Numbered]:
    checker = Checker()
    for number, item in jsonl.read(path):
        with jsonl.at_line(path, number):
            checker.check(item)
        yield number, item


def _load(connection: Connection, path: Path, items: Iterator[Numbered]) -> Counter[str]:
    loader, counts = dump.Loader(connection), Counter[str]()
    for number, item in items:
        name = NAMES[type(item.row)]
        if not loader.add(item):
            raise jsonl.refusal(path, number, f"an earlier {name} line has the id {item.row.id} too.")
        counts[name] += 1
    if flaw := loader.finish():
        # Reading again is cheaper than keeping every line's number.
        alike = (numbered for numbered in jsonl.read(path) if type(numbered[1].row) is flaw.row)
        number, item = next(islice(alike, flaw.ordinal - 1, None))
        raise jsonl.refusal(path, number, f"the {NAMES[flaw.row]} {item.row.id} {flaw.problem}.")
    return counts
