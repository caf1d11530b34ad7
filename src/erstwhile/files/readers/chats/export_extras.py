"""The files of a chat export that are never read: account details, login addresses and second copies."""

import re
from collections.abc import Iterator

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.file import File
from erstwhile.files.readers.folder import beside
from erstwhile.model.errors import Refused
from erstwhile.model.imports import SourceText

NAME = "Claude.ai exports"

_LOGINS = re.compile(r"light_metadata(?:-\d+)?(?:\.zip)?")
_FEEDBACK = re.compile(r"feedback-\d{3}(?:\.zip)?")
_CONVERSATIONS = ("conversations.json", "conversations-000.json", "conversations-000.zip")
_EXTRAS = frozenset({
    "chat.html", "export_manifest.json", "message_feedback.json", "model_comparisons.json",
    "shared_conversations.json", "user.json", "user_settings.json", "users.json",
})  # fmt: skip


def recognises(file: File) -> bool:
    is_data = file.suffix in (".json", ".jsonl", ".zip")  # anyone may keep notes in a folder `feedback-001`
    is_feedback = is_data and any(map(_FEEDBACK.fullmatch, file.path.parts))
    if is_feedback or any(map(_LOGINS.fullmatch, file.path.parts)) or _is_manifest(file):
        return True
    return file.path.name in _EXTRAS and _is_in_export(file)


def read(file: File) -> Iterator[SourceText]:
    if _is_manifest(file) and not _is_in_export(file):
        raise Refused(
            f"{file.name} only lists the parts of a Claude.ai export. Download the zips that it links to into one "
            "folder, and import that folder."
        )
    yield SourceText("", "document", "", [], skipped={"account files": 1})


def _is_manifest(file: File) -> bool:
    return json_stream.has_key(file, "data_files") and json_stream.has_key(file, "export_url")


def _is_in_export(file: File) -> bool:
    return any(map(beside(file).file, _CONVERSATIONS))
