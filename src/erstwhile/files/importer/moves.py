"""Recognises a document that was imported from another path, and has moved since."""

import os
from dataclasses import replace
from pathlib import Path

from erstwhile.model.identity import digest, origin_facet
from erstwhile.model.imports import SourceText
from erstwhile.model.records import GLOBAL, Record
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.writing.draft import Draft

_FILE = "file:"


class Moves:
    """The documents of one space whose files are gone. They are looked up once, for the first new document."""

    def __init__(self) -> None:
        self._is_loaded = False
        self._by_text: dict[str, list[Record]] = {}
        self._by_name: dict[str, list[Record]] = {}

    def follow(self, draft: Draft, source_text: SourceText, project: str) -> None:
        """Give a document's source its new path and project, if the document has moved."""
        view = draft.view
        if not source_text.origin.startswith(_FILE) or source_text.type == "conversation":
            return
        if view.with_facet(origin_facet(source_text.origin)):
            return
        source = self._earlier(view, source_text)
        if source:
            project = GLOBAL if source.project == GLOBAL else project_name(view, project)
            draft.amend(source, replace(source, origin=source_text.origin, project=project))

    def _earlier(self, view: View, source_text: SourceText) -> Record | None:
        """Return the source with the same text, or else one with the same file name and most of the same lines."""
        self._load(view)
        text = "".join(part.text for part in source_text.parts)
        for source in self._by_text.get(_text_key(text), []):
            if _is_unclaimed(view, source):
                return view.record(source.id)
        lines = _lines(text)
        for source in self._by_name.get(Path(source_text.origin).name, []):
            before = _lines(_text_of(view, source))
            if 2 * len(lines & before) > max(len(lines), len(before)) and _is_unclaimed(view, source):
                return view.record(source.id)
        return None

    def _load(self, view: View) -> None:
        if self._is_loaded:
            return
        self._is_loaded = True
        for source in view.records(kind="source"):
            if source.origin.startswith(_FILE) and _is_gone(Path(source.origin.removeprefix(_FILE))):
                self._by_text.setdefault(_text_key(_text_of(view, source)), []).append(source)
                self._by_name.setdefault(Path(source.origin).name, []).append(source)


def _is_gone(path: Path) -> bool:
    """Return whether a document's file is gone.

    A member of an archive has no file of its own, and is there for as long as the archive is.
    """
    return not os.path.lexists(path) and not any(map(os.path.isfile, path.parents))


def _is_unclaimed(view: View, source: Record) -> bool:
    """Return whether no other file has taken the source over since it was looked up."""
    now = view.find(source.id)
    return now is not None and now.origin == source.origin


def _text_of(view: View, source: Record) -> str:
    return "".join(passage.text for passage in view.passages(source.id))


def _text_key(text: str) -> str:
    return digest("".join(text.split()))


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines() if line.strip()}
