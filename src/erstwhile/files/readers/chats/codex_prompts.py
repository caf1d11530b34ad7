"""What the person typed in a Codex prompt, without what the CLI, the app or the editor's extension put around it."""

import json
import re
from contextlib import suppress

from erstwhile.files.readers.chats.session import within
from erstwhile.files.readers.json_stream import JsonObject, objects_in, text_at

_TAGS = (
    "environment_context|user_instructions|INSTRUCTIONS|skills?|recommended_plugins|turn_aborted|user_shell_command"
    "|subagent_notification|permissions instructions|hook_prompt|user_action"
)
_WRAPPER = re.compile(rf"\s*+<({_TAGS})(?: [^<>]*+)?>.*?(?:</\1>|\Z)", re.DOTALL)
_APP_TAGS = "in-app-browser-context|external_codex_apps_open_page|page-comment-context"
_APP_WRAPPER = re.compile(rf"\s*+<({_APP_TAGS})(?: [^<>]*+)?>.*?(?:</\1>|\Z)", re.DOTALL)
_IMAGE = re.compile(r"</?image(?: [^<>]*+)?>")
_APP_SECTION = re.compile(
    r"##? (?:Context from my IDE|(?:Files|Applications) (?:mentioned|pasted) by the user|Response annotations"
    r"|(?:Selected text|Diff comments|Browser comments|In app browser|Chrome tabs|MCP app context|Failing PR checks"
    r"|Pull request [a-z ]++|Auto resolve merge|Code review guidelines|Prior conversation with Codex"
    r"|Referenced chats with Codex|Referenced ChatGPT conversation|My request(?: for Codex)?):)"
    r"|The attached pasted text file\(s\) contain"
)
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_COMMENT = re.compile(
    r"^Comment:(.*?)(?=^## (?:User Comment|Comment|Requested annotation) |^# [^\n]*:$|^<[a-z-]+-context|\Z)",
    re.MULTILINE | re.DOTALL,
)
_CAPTION = re.compile(r"^The next image (?:shows|is untrusted) .*", re.MULTILINE)
_REPLY = "send_user_message_question_reply"


def typed(text: str) -> str:
    """Return a prompt without what the CLI adds. Its origin is made from this, so it must stay as it is."""
    if text.startswith("# AGENTS.md") or _IMAGE.fullmatch(text):
        return ""
    if text.startswith(("# Context from my IDE", "# Files mentioned by the user")):
        return text.rpartition("## My request for Codex:")[2].strip()
    return _after(_WRAPPER, text)


def request(text: str) -> str:
    """Return the request and the person's comments, without the files, tabs and selections that the app lists."""
    text = _after(_APP_WRAPPER, text)
    if text.startswith(f"<{_REPLY}>"):
        return "\n\n".join(text_at(reply, "answer") for reply in _listed(_REPLY, text)).strip() or text
    headings = list(_REQUEST.finditer(text))
    if not headings or not _APP_SECTION.match(text):
        return text
    context = text[: headings[-1].start()]  # the last, as in the app: a selection may hold the heading too
    said = [text_at(note, "annotation") for note in _listed("response-annotations", context)]
    if "# Diff comments:" in context or "# Browser comments:" in context:
        said += _COMMENT.findall(context)
    said.append(_CAPTION.sub("", text[headings[-1].end() :]))
    return "\n\n".join(words.strip() for words in said if words.strip())


def _after(wrapper: re.Pattern[str], text: str) -> str:
    start = 0
    while found := wrapper.match(text, start):
        start = found.end()
    return text[start:].strip()


def _listed(tag: str, text: str) -> list[JsonObject]:
    """Return the objects of the JSON list within a tag."""
    with suppress(ValueError, RecursionError):
        return list(objects_in(json.loads(within(tag, text))))
    return []
