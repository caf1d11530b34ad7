"""The calls of Erstwhile's `remember` in a transcript, each with the turn in which it was made."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from erstwhile.readers import jsonl
from erstwhile.readers.claude_code import prompts
from erstwhile.readers.claude_code.dialogue import Dialogue
from erstwhile.readers.file import File
from erstwhile.readers.jsonl import Record, object_at, text_at, time_at

_TOOL = re.compile(r"mcp__(?:plugin_[\w-]+_)?erstwhile__remember")
# Not parsed as JSON, since a long result is cut short. A quote inside remembered text is escaped, and can't match.
_MADE = re.compile(r'[{,]\s*"(?:change|proposal)":\s*"([a-z0-9]{12})"')


@dataclass(frozen=True, slots=True)
class Call:
    session: str
    turn: str  # the id of the prompt that began it
    branch: str
    directory: str
    at: int | None
    made: str = ""  # the id of a change or a proposal


def remember_calls(file: File) -> Iterator[Call]:
    if not any("erstwhile__remember" in line for line in file.lines() if line):
        return
    dialogue, asked = Dialogue(Counter()), dict[str, Call]()
    for record in jsonl.records(file, Counter()):
        dialogue.add(record)
        for block in prompts.blocks(object_at(record, "message").get("content")):
            if block.get("type") == "tool_use" and _TOOL.fullmatch(text_at(block, "name")):
                place = (text_at(record, "gitBranch"), text_at(record, "cwd"), time_at(record, "timestamp"))
                asked[text_at(block, "id")] = Call(text_at(record, "sessionId"), dialogue.last_prompt, *place)
            elif block.get("type") == "tool_result" and (call := asked.pop(text_at(block, "tool_use_id"), None)):
                yield from (replace(call, made=id) for id in _made(block))


def _made(result: Record) -> list[str]:
    text = "".join(text_at(block, "text") for block in prompts.blocks(result.get("content")))
    return [] if result.get("is_error") else _MADE.findall(text)
