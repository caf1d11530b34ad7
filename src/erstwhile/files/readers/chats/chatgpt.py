"""ChatGPT's data export: conversations, their canvases, the memories written in them, and custom instructions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import base
from erstwhile.files.readers.chats.canvases import CHATGPT_CALLS, ChatGptCanvases
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at, time_at, word_at
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText

NAME = "ChatGPT exports"

_PUBLISHER = "ChatGPT"
_CITATION = re.compile(r"\ue200([^\ue200\ue201]*+)\ue201|【\d[\d:]*+†[^【】]*+】|[\ue200-\ue206]")
_ENTITY = re.compile(r'entity\ue202\["[^"]*+",\s*+"([^"]*+)"')
_CONTEXT = {
    "user_profile": "About the user",
    "user_instructions": "Custom instructions",
    "model_set_context": "Memories",
}


def recognises(file: File) -> bool:
    has_key = json_stream.has_key
    has_tree = has_key(file, "current_node") or (has_key(file, "mapping") and has_key(file, "message", "parent"))
    has_conversation = has_key(file, "mapping") and has_key(file, "conversation_id") and has_key(file, "create_time")
    is_outermost = base.has_outer_key(file, "mapping", "current_node")
    has_messages = has_tree and has_key(file, "create_time", "author", "conversation_id")
    return is_outermost and (has_conversation or has_messages)


def read(file: File) -> Iterator[SourceText | Refused]:
    contexts: set[str] = set()
    for number, item in enumerate(json_stream.objects(file, "conversations"), 1):
        if isinstance(item, Refused):
            yield item
        elif item.get("is_do_not_remember"):
            yield SourceText("", "conversation", "", [], skipped={"conversations marked not to be remembered": 1})
        elif not isinstance(item.get("mapping"), dict):
            name = text_at(item, "title") or text_at(item, "id")
            yield Refused(f'Skipped conversation {number:,} ("{name[:80]}") of {file.name}: it has no `mapping`.')
        else:
            yield from _conversation(item, file, contexts)


def _conversation(item: JsonObject, file: File, contexts: set[str]) -> Iterator[SourceText]:
    """Yield a conversation, the instructions that it brings, its canvases, and what it saved to ChatGPT's memory."""
    at = time_at(item, "create_time")
    given = text_at(item, "title")
    skipped: Counter[str] = Counter()
    messages = _shown_branch(item, skipped)
    id = text_at(item, "conversation_id") or text_at(item, "id") or digest(given, str(at), *list(messages)[:1])
    parts: list[Part] = []
    memories: list[Part] = []
    canvases = ChatGptCanvases()
    replies = dict(zip(messages, list(messages.values())[1:], strict=False))
    for key, message in messages.items():
        said_at = time_at(message, "create_time") or at
        yield from _context(object_at(message, "content"), said_at, contexts)
        canvases.add_own(message, said_at)
        if message.get("recipient") in CHATGPT_CALLS and canvases.add_call(key, message, replies.get(key, {}), said_at):
            continue
        reason = _reason_to_skip(message)
        if reason:
            skipped[reason] += 1
        elif text := _text(object_at(message, "content"), skipped):
            locator = text_at(message, "id") or clean(key)
            role = word_at(object_at(message, "author"), "role")
            part = Part(text, locator, role, said_at, base.message_origin(id, locator))
            if message.get("recipient") == "bio":
                memories.append(part)
            else:
                parts.append(part)
    title = base.title(given, parts)
    fields = {"conversation": id, "path": file.name}
    project = text_at(item, "gizmo_id")
    if project:
        fields["gizmo"] = project
    yield SourceText(
        f"chatgpt:{id}", "conversation", title, parts, at, _PUBLISHER, fields=fields, skipped=dict(skipped)
    )
    yield from canvases.sources(id, _PUBLISHER)
    if memories:
        saved = [replace(part, origin="") for part in memories]
        title = f"Saved to ChatGPT's memory: {title}"
        yield SourceText(f"chatgpt-memory:{id}", "document", title, saved, saved[0].at, _PUBLISHER, tags=("memory",))


def _shown_branch(item: JsonObject, skipped: Counter[str]) -> dict[str, JsonObject]:
    """Return the messages of the branch that was on screen, by their ids."""
    nodes = {key: node for key, node in item["mapping"].items() if isinstance(node, dict)}
    messages = {key: message for key, node in nodes.items() if (message := object_at(node, "message"))}
    parents = {key: text_at(node, "parent") for key, node in nodes.items()}
    if not any(parents.values()):
        return messages
    path = base.branch(parents, text_at(item, "current_node"), lambda id: time_at(messages.get(id, {}), "create_time"))
    shown = {key: messages[key] for key in path if key in messages}
    if len(messages) > len(shown):
        skipped["abandoned branch"] += len(messages) - len(shown)
    return shown


def _reason_to_skip(message: JsonObject) -> str:
    role = word_at(object_at(message, "author"), "role")
    kind = text_at(object_at(message, "content"), "content_type")
    if role not in ("user", "assistant"):
        return "tool output" if role == "tool" else "injected context"
    if message.get("recipient") == "bio":
        return ""
    if object_at(message, "metadata").get("is_visually_hidden_from_conversation") or kind.endswith("_context"):
        return "injected context"
    if text_at(message, "recipient") not in ("", "all"):
        return "tool call"
    if kind in ("thoughts", "reasoning_recap"):
        return "thinking"
    return "" if kind in ("", "text", "multimodal_text", "code") else "tool output"


def _text(content: JsonObject, skipped: Counter[str]) -> str:
    given = content.get("parts")
    if not isinstance(given, list):
        given = [given or text_at(content, "text")]
    texts = []
    for part in given:
        if isinstance(part, str):
            texts.append(clean(part))
        elif isinstance(part, dict) and (spoken := text_at(part, "text")):
            texts.append(spoken)
        else:
            skipped["image or file"] += 1
    return _CITATION.sub(_shown, "\n\n".join(filter(None, texts))).strip()


def _shown(marker: re.Match[str]) -> str:
    """Return what a marker shows: nothing for a citation, and for an entity the name that the sentence needs."""
    entity = _ENTITY.match(marker[1] or "")
    return entity[1] if entity else ""


def _context(content: JsonObject, at: int | None, seen: set[str]) -> Iterator[SourceText]:
    """Yield the custom instructions and memories in a message. Every conversation repeats them, so only once."""
    for key, title in _CONTEXT.items():
        text = text_at(content, key).strip()
        if not text:
            continue
        origin = f"chatgpt-context:{digest(text)}"
        if origin not in seen:
            seen.add(origin)
            yield base.document(origin, f"ChatGPT: {title}", text, at, _PUBLISHER, "memory")
