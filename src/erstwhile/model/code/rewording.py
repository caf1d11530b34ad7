"""Rewords a text so that it follows the code: new names, places and values stand where the old ones stood."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from erstwhile.model.code.anchors import CodeChange


class _Edit(NamedTuple):
    start: int
    end: int
    new: str


def reworded(text: str, changes: Sequence[CodeChange]) -> str:
    """Return the text with the changes made in it. All are made at once, so that one can't feed another."""
    edits = [edit for change in changes for edit in _edits(text, change)]
    edits.sort(key=lambda edit: (edit.start, -edit.end))
    pieces = []
    done = 0
    for edit in edits:
        if edit.start >= done:
            pieces += [text[done : edit.start], edit.new]
            done = edit.end
    return "".join([*pieces, text[done:]])


def _edits(text: str, change: CodeChange) -> Iterator[_Edit]:
    if not change.now:
        return
    if change.kind == "value":
        yield from _value_edits(text, change)
    elif change.name_kind == "path":
        yield from _path_edits(text, change.path or change.name, change.new_path or change.now)
    elif change.kind == "moved":
        yield from _path_edits(text, change.path, change.now)
    elif change.kind == "renamed":
        yield from _name_edits(text, change)
    if change.name_kind != "path" and change.new_path not in ("", change.path):
        yield from _path_edits(text, change.path, change.new_path)


def _name_edits(text: str, change: CodeChange) -> Iterator[_Edit]:
    """Replace a name, but not within the path of its file, which may be named after it."""
    in_paths = list(_path_edits(text, change.path, change.path))
    for found in re.finditer(rf"(?<!\w){re.escape(change.name)}(?!\w)", text):
        if not any(path.start <= found.start() < path.end for path in in_paths):
            yield _Edit(found.start(), found.end(), change.now)


def _path_edits(text: str, old: str, new: str) -> Iterator[_Edit]:
    """Replace a path, or its last parts. A bare file name stays bare if the file stayed in its folder."""
    old = old.rstrip("/")
    new = new.rstrip("/")
    if not old:
        return
    parts = old.split("/")
    for first in range(len(parts)):
        left_out = "".join(f"{part}/" for part in parts[:first])
        named = posixpath.join(*parts[first:])
        if first and not re.search(r"[./]", named):
            continue  # such as `parser` for a folder: an ordinary word
        for found in re.finditer(rf"(?:(?<![\w./-])|(?<=\./)){re.escape(named)}(?![\w-]|\.\w)", text):
            yield _Edit(found.start(), found.end(), new.removeprefix(left_out))


def _value_edits(text: str, change: CodeChange) -> Iterator[_Edit]:
    """Replace the one occurrence of the old value that is nearest to its name. Another may be another thing's."""
    old = _unquoted(change.old_value)
    if not old:
        return
    occurrences = list(re.finditer(rf"(?<!\w)(?<!\d[.,]){re.escape(old)}(?!\w|[.,]\d)", text))
    name_at = max(text.find(change.name), 0)
    following = [found for found in occurrences if found.start() >= name_at]
    if occurrences:
        nearest = following[0] if following else occurrences[-1]
        yield _Edit(nearest.start(), nearest.end(), _unquoted(change.now))


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`"
    return value[1:-1] if is_quoted else value
