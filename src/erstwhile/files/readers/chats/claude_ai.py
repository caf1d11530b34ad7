"""Claude.ai's data export: conversations, their artifacts, memories and projects."""

import re
from collections import Counter
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import base
from erstwhile.files.readers.chats.canvases import Artifacts
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at, time_at, word_at
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText

NAME = "Claude.ai exports"

_PUBLISHER = "Claude.ai"
_MEMORY_KEYS = ("conversations_memory", "project_memories", "memory_files")
_SPEAKERS = {"human": "user", "user": "user", "assistant": "assistant"}
_LEFT_OUT = {"thinking": "thinking", "tool_use": "tool call", "tool_result": "tool output"}
_PLACEHOLDER = re.compile(r"(?:```\s*)?This block is not supported on your current device yet\.(?:\s*```)?")


def recognises(file: File) -> bool:
    has_key = json_stream.has_key
    is_project = base.has_outer_key(file, "prompt_template", "is_starter_project") and has_key(file, "uuid")
    is_conversation = base.has_outer_key(file, "chat_messages") and has_key(file, "uuid", "sender")
    has_files = base.has_outer_key(file, "memory_files") and has_key(file, "account_uuid", "content")
    is_memory = has_files or base.has_outer_key(file, "conversations_memory", "project_memories")
    return is_project or is_conversation or is_memory


def read(file: File) -> Iterator[SourceText | Refused]:
    for number, item in enumerate(json_stream.objects(file, "conversations"), 1):
        if isinstance(item, Refused):
            yield item
        elif isinstance(item.get("chat_messages"), list):
            yield from _conversation(item, file)
        elif any(key in item for key in _MEMORY_KEYS):
            yield from _memories(item, file.modified_at)
        elif "docs" in item or "prompt_template" in item:
            yield from _project(item)
        else:
            name = text_at(item, "name") or text_at(item, "uuid")
            yield Refused(f'Skipped conversation {number:,} ("{name[:80]}") of {file.name}: it has no `chat_messages`.')


def _conversation(item: JsonObject, file: File) -> Iterator[SourceText]:
    at = time_at(item, "created_at")
    given = text_at(item, "name")
    id = text_at(item, "uuid") or digest(given, str(at))
    skipped: Counter[str] = Counter()
    parts = []
    attached = []
    artifacts = Artifacts()
    for key, message in _shown_branch(item, skipped).items():
        said_at = time_at(message, "created_at") or at
        speaker = _SPEAKERS.get(word_at(message, "sender"))
        if not speaker:
            skipped["injected context"] += 1
        elif text := _text(message, skipped):
            parts.append(Part(text, key, speaker, said_at, base.message_origin(id, key)))
        artifacts.add(objects_at(message, "content"), said_at)
        # A long paste is an attachment too, and the conversation makes little sense without it.
        for attachment in objects_at(message, "attachments"):
            text = text_at(attachment, "extracted_content")
            name = text_at(attachment, "file_name")
            attached.append(base.document(f"claude-ai-file:{digest(text)}", name, text, said_at, "", "attachment"))
    fields = {"conversation": id, "path": file.name}
    title = base.title(given, parts)
    yield SourceText(
        f"claude-ai:{id}", "conversation", title, parts, at, _PUBLISHER, fields=fields, skipped=dict(skipped)
    )
    yield from attached
    yield from artifacts.sources(id, _PUBLISHER)


def _shown_branch(item: JsonObject, skipped: Counter[str]) -> dict[str, JsonObject]:
    """Return the messages of the branch that was on screen, by their ids."""
    listed = enumerate(objects_at(item, "chat_messages"), 1)
    messages = {text_at(message, "uuid") or str(number): message for number, message in listed}
    parents = {key: text_at(message, "parent_message_uuid") for key, message in messages.items()}
    if not any(parent in messages for parent in parents.values()):  # older exports have no branches
        return messages
    leaf = text_at(item, "current_leaf_message_uuid")
    path = base.branch(parents, leaf, lambda key: time_at(messages[key], "created_at"))
    if len(messages) > len(path):
        skipped["abandoned branch"] += len(messages) - len(path)
    return {key: messages[key] for key in path}


def _text(message: JsonObject, skipped: Counter[str]) -> str:
    blocks = objects_at(message, "content")
    if not blocks:
        return _PLACEHOLDER.sub("", text_at(message, "text") or text_at(message, "content")).strip()
    texts = []
    for block in blocks:
        kind = text_at(block, "type")
        if kind in ("text", "voice_note"):
            texts.append(text_at(block, "text").strip())
        else:
            skipped[_LEFT_OUT.get(kind, "injected context")] += 1
    return "\n\n".join(filter(None, texts))


def _memories(item: JsonObject, at: int) -> Iterator[SourceText]:
    def memory(key: str, title: str, text: str, at: int) -> SourceText:
        origin = f"claude-ai-memory:{digest(text_at(item, 'account_uuid'), key)}"
        return base.document(origin, title, text, at, _PUBLISHER, "memory")

    yield memory("", "Claude.ai memory", text_at(item, "conversations_memory"), at)
    projects = object_at(item, "project_memories")
    for id in projects:
        yield memory(clean(id), f"Claude.ai memory of project {clean(id)}", text_at(projects, id), at)
    for entry in objects_at(item, "memory_files"):
        path = text_at(entry, "path")
        yield memory(path, f"Claude.ai memory: {path}", text_at(entry, "content"), time_at(entry, "updated_at") or at)


def _project(item: JsonObject) -> Iterator[SourceText]:
    name = text_at(item, "name")
    at = time_at(item, "created_at")
    origin = f"claude-ai-project:{text_at(item, 'uuid') or name}"
    about = {"Description": text_at(item, "description"), "Instructions": text_at(item, "prompt_template")}
    text = "\n\n".join(f"# {heading}\n\n{body}" for heading, body in about.items() if body.strip())
    yield base.document(origin, f"Project: {name}", text, at, _PUBLISHER, "project")
    for entry in objects_at(item, "docs"):
        filename = text_at(entry, "filename")
        added_at = time_at(entry, "created_at") or at
        key = f"{origin}:{text_at(entry, 'uuid') or filename}"
        yield base.document(key, f"{name}: {filename}", text_at(entry, "content"), added_at, "", "project")
