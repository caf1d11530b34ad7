"""A transcript that no reader knows. It is refused by name, since as a document it would lose who said what."""

import re

from erstwhile.files.readers.file import File, UnknownTranscript

_SPEAKER = r'(?<!\\)"(?:role|type|speaker|sender|author|source)"\s*+:\s*+"(?:{})(?:[._](?:message|input|response))?"'
_PERSON = re.compile(_SPEAKER.format("user|human"), re.IGNORECASE)
_MODEL = re.compile(_SPEAKER.format("assistant|agent|model|ai|gemini|planner"), re.IGNORECASE)
_WORDS = re.compile(r'"(?:content|text|message|parts)"\s*+:')
_FOLDERS = frozenset({"agent-transcripts", "chatSessions"})


def recognises(file: File) -> bool:
    head = (file.head or "").lstrip()
    if _FOLDERS.intersection(file.path.parts[-3:-1]) and file.suffix in (".json", ".jsonl", ".txt"):
        return True
    if file.suffix == ".md" or not head.startswith(("{", "[")) or not _WORDS.search(head):
        return False
    return bool(_PERSON.search(head)) and (file.suffix == ".jsonl" or bool(_MODEL.search(head)))


def refusal(file: File, supported: str) -> UnknownTranscript:
    return UnknownTranscript(
        f"Can't import {file.name}: it looks like a transcript in an unknown format. If a client wrote it, a newer "
        f"Erstwhile may read it. Otherwise convert it to a supported format: {supported}."
    )
