"""The files that dream runs leave under the home. It is light to import, so a hook can ask how the last run went."""

import json
from collections.abc import Iterator
from pathlib import Path

from erstwhile.model.errors import Unavailable
from erstwhile.model.replies import Reply
from erstwhile.system import disk
from erstwhile.system.settings import Settings


def folder(settings: Settings) -> Path:
    return settings.home / "dream"


def last_run_file(settings: Settings, space: str) -> Path:
    return folder(settings) / "last" / f"{space}.json"


def last_run(settings: Settings, space: str) -> Reply:
    """Return the last run's stored `outcome` and figures, without remembered text, or nothing if there was none."""
    return read_json(last_run_file(settings, space))


def reports(settings: Settings, space: str) -> list[Path]:
    """Return the paths of a space's reports, oldest first."""
    return sorted((folder(settings) / "reports" / space).glob("*.md"))


def remove_reports(settings: Settings) -> Iterator[Path]:
    """Remove the reports of all spaces, since one run imports into several, and yield their paths."""
    for path in sorted((folder(settings) / "reports").glob("*/*")):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise Unavailable(f"Can't remove the report {path}: {error.strerror}. Delete it yourself.") from error
        yield path


def read_json(path: Path) -> Reply:
    """Return the JSON object in a file, or an empty one if the file is missing or spoilt."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    with disk.writing_in(path.parent):
        disk.replace_file(path, text.encode(errors="replace"))
