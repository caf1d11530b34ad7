"""Documents that an assistant writes beside a chat: ChatGPT's canvases and Claude.ai's artifacts.

An export holds only the calls that made and edited them, so each is rebuilt as it last stood.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from erstwhile.files.readers.chats import base
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, parse_object, text_at
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.text.private import without_private

CHATGPT_CALLS = ("canmore.create_textdoc", "canmore.update_textdoc")

_MAX_CHARACTERS = 2_000_000
_PATTERN_SECONDS = 1
_UNPLACED = "# Later edits, whose place the export doesn't show"
_PROSE = ("", "document", "text/markdown", "text/plain", ".md", ".txt")
_SHOWN_FOLDER = "/mnt/user-data/outputs/"


@dataclass
class Canvas:
    """One document, as the edits so far have left it."""

    title: str = ""
    type: str = ""
    text: str = ""
    at: int | None = None
    unplaced: list[str] = field(default_factory=list)  # new text whose place is unknown, as after an edit by hand
    is_slow: bool = False  # a pattern ran out of time, so no other is tried on this text

    def rewrite(self, text: str) -> None:
        self.text = text
        self.unplaced.clear()

    def replace_text(self, old: str, new: str) -> None:
        if old and old in self.text:
            self.text = self.text.replace(old, new, 1)
        else:
            self.unplaced.append(new)

    def replace_pattern(self, pattern: str, replacement: str, *, everywhere: bool) -> None:
        """Apply one of ChatGPT's updates, which is a Python regular expression with its replacement."""
        import regex  # `re` has no time limit, and the pattern comes from the file

        if pattern == ".*" and not regex.search(r"\\g<0>", replacement):
            self.rewrite(replacement)
            return
        growth = 0

        def expanded(match: "regex.Match[str]") -> str:
            nonlocal growth
            new = match.expand(replacement) if "\\" in replacement else replacement
            growth += len(new)
            if len(self.text) + growth > _MAX_CHARACTERS:
                raise OverflowError
            return new

        count = 0
        if not self.is_slow and _is_modest(pattern, replacement):
            try:
                most = 0 if everywhere and pattern != ".*" else 1
                self.text, count = regex.subn(
                    pattern, expanded, self.text, count=most, flags=regex.DOTALL, timeout=_PATTERN_SECONDS
                )
            except (TimeoutError, OverflowError):
                self.is_slow = True
            except (regex.error, IndexError, ValueError, KeyError, RecursionError):
                count = 0
        if not count:
            self.unplaced.append(replacement)

    def source(self, origin: str, publisher: str, tag: str, conversation: str) -> SourceText:
        edits = [edit for edit in self.unplaced if edit.strip()]
        text = "\n\n".join([self.text, _UNPLACED, *edits]) if edits else self.text
        source = base.document(origin, self.title, text, self.at, publisher, tag)
        if source.parts and self.type not in _PROSE:  # a comment in code is no heading
            source = replace(source, parts=[Part(without_private(text), at=self.at)])
        return replace(source, fields={"conversation": conversation})


def _is_modest(pattern: str, replacement: str) -> bool:
    """Tell whether an update fits in memory. Counted repeats are unrolled, and each group may be the whole text."""
    import regex

    unrolled = len(pattern)
    for repeats in regex.findall(r"(?<!\\)\{(\d{1,12})[,}]", pattern):
        unrolled = min(unrolled * max(int(repeats), 1), _MAX_CHARACTERS)
    return unrolled < _MAX_CHARACTERS and len(regex.findall(r"\\[\dg]", replacement)) <= 50


@dataclass
class ChatGptCanvases:
    """The canvases of one conversation."""

    _canvases: dict[str, Canvas] = field(default_factory=dict)
    _current: str = ""

    def add_own(self, message: JsonObject, at: int | None) -> None:
        """Add the canvases that the person began, which come with their message."""
        for given in objects_at(_about(message), "user_created_textdocs"):
            self._current = text_at(given, "textdoc_id") or text_at(given, "id") or str(len(self._canvases))
            title = text_at(given, "title") or text_at(given, "name")
            self._canvases[self._current] = Canvas(title, text_at(given, "type"), text_at(given, "content"), at)

    def add_call(self, key: str, call: JsonObject, reply: JsonObject, at: int | None) -> bool:
        """Apply a call, given the message that follows it. Return whether it changed a canvas."""
        request = parse_object(_raw_text(call)) or {}
        if _has_failed(reply) or not request.keys() & {"content", "updates"}:
            return False
        named = text_at(_about(reply), "textdoc_id") or text_at(request, "textdoc_id")
        if "updates" in request:
            self._current = named or self._current or key
        else:
            self._current = named or key
        canvas = self._canvases.setdefault(self._current, Canvas())
        canvas.title = text_at(_about(reply), "title") or text_at(request, "name") or canvas.title
        canvas.type = text_at(request, "type") or canvas.type
        canvas.at = at
        if "content" in request:
            canvas.rewrite(text_at(request, "content"))
        for update in objects_at(request, "updates"):
            everywhere = update.get("multiple") is True
            canvas.replace_pattern(text_at(update, "pattern"), text_at(update, "replacement"), everywhere=everywhere)
        return True

    def sources(self, conversation: str, publisher: str) -> Iterator[SourceText]:
        for id, canvas in self._canvases.items():
            yield canvas.source(f"chatgpt-canvas:{conversation}:{id}", publisher, "canvas", conversation)


def _about(message: JsonObject) -> JsonObject:
    return object_at(object_at(message, "metadata"), "canvas")


def _raw_text(message: JsonObject) -> str:
    content = object_at(message, "content")
    parts = content.get("parts")
    if isinstance(parts, list):
        return "".join(clean(part) for part in parts if isinstance(part, str))
    return text_at(content, "text")


def _has_failed(reply: JsonObject) -> bool:
    if text_at(object_at(reply, "author"), "role") != "tool":
        return False
    said = _raw_text(reply).lower()
    is_error = text_at(object_at(reply, "content"), "content_type") == "system_error"
    return is_error or bool(_about(reply).get("is_failure")) or said.startswith(("fail", "error", '{"error"'))


@dataclass
class Artifacts:
    """The artifacts of one Claude.ai conversation, and the files that Claude wrote and handed over."""

    _canvases: dict[str, Canvas] = field(default_factory=dict)  # by id or by path
    _presented: set[str] = field(default_factory=set)  # the names of files

    def add(self, blocks: list[JsonObject], at: int | None) -> None:
        """Apply the calls among a message's blocks, but not one that an error answers."""
        for block, following in zip(blocks, [*blocks[1:], {}], strict=False):
            if block.get("type") == "tool_use" and not following.get("is_error"):
                self._add_call(text_at(block, "name"), object_at(block, "input"), at)

    def _add_call(self, name: str, given: JsonObject, at: int | None) -> None:
        if name == "present_files" and isinstance(given.get("filepaths"), list):
            self._presented.update(PurePosixPath(str(path)).name for path in given["filepaths"])
        if name == "artifacts":
            canvas = self._canvases.setdefault(text_at(given, "id"), Canvas())
            canvas.title = text_at(given, "title") or canvas.title
            canvas.type = text_at(given, "type") or canvas.type
        elif name in ("create_file", "str_replace") and text_at(given, "path"):
            path = PurePosixPath("/", text_at(given, "path"))
            canvas = self._canvases.setdefault(str(path), Canvas(path.name, path.suffix))
        else:
            return
        canvas.at = at
        whole = text_at(given, "content") or text_at(given, "file_text")
        if whole:
            canvas.rewrite(whole)
        else:
            canvas.replace_text(text_at(given, "old_str"), text_at(given, "new_str"))

    def sources(self, conversation: str, publisher: str) -> Iterator[SourceText]:
        for id, canvas in self._canvases.items():
            is_scratch = id.startswith("/") and not id.startswith(_SHOWN_FOLDER) and canvas.title not in self._presented
            if not is_scratch:
                yield canvas.source(f"claude-ai-artifact:{conversation}:{id}", publisher, "artifact", conversation)
