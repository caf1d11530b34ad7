"""Imports what is new: the clients' transcripts, and whatever lies in the drop folder."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from erstwhile.app.dream import state
from erstwhile.app.dream.stage import Stage
from erstwhile.files import readers
from erstwhile.files.importer.find import Routing
from erstwhile.files.importer.report import ImportReply
from erstwhile.files.importer.run import Import
from erstwhile.files.readers.file import printable
from erstwhile.files.readers.ignore import is_listed
from erstwhile.model.errors import Refused
from erstwhile.model.identity import digest
from erstwhile.model.records import Author
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system import disk
from erstwhile.system.settings import Settings
from erstwhile.writing.commit import ChangeContext

_CONTEXT = ChangeContext(Author("dream/import", "dream", "import"), "import")


def import_transcripts(settings: Settings, stage: Stage, *, dry_run: bool) -> None:
    """Import what is new in the clients' transcripts."""
    folders = transcript_folders(settings)
    if settings.dream.transcripts:
        stage.problems += (f"There is no folder {printable(folder)}." for folder in folders if not folder.exists())
    found = [folder for folder in folders if folder.exists()]
    if found:
        _count(stage, Import(settings, _CONTEXT, "", dry_run=dry_run).run(found))


def transcript_folders(settings: Settings) -> list[Path]:
    """Return the folders that the settings name, or else where Claude Code and Codex keep transcripts."""
    if settings.dream.transcripts is not None:
        return [_path_in_home(settings, name) for name in settings.dream.transcripts]
    claude = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    codex = os.environ.get("CODEX_HOME") or "~/.codex"
    folders = [Path(claude, "projects"), Path(codex, "sessions"), Path(codex, "archived_sessions")]
    return [folder.expanduser() for folder in folders]


def import_dropped(settings: Settings, stage: Stage, *, dry_run: bool) -> None:
    """Import each file in the drop folder, and move it to the archive of originals."""
    drop = _path_in_home(settings, settings.dream.drop)
    routing = Routing(settings)
    _check_apart(settings, drop)
    if not dry_run:
        disk.make_folder(drop)
    for item in list(_dropped(drop)):
        space = routing.space(item)
        if space == IGNORE:
            continue
        routed = settings.model_copy(update={"space": space or settings.space})
        try:
            if dry_run:
                _count(stage, Import(routed, _CONTEXT, "", dry_run=True).run([item]))
            else:
                _take_in(routed, stage, item)
        except (OSError, Refused) as error:
            stage.problems.append(f"{printable(item)} stays where it is. {error}")


def _path_in_home(settings: Settings, name: str) -> Path:
    return settings.home / os.path.expanduser(name)  # noqa: PTH111 - Path's raises for an unknown user


def _count(stage: Stage, reply: ImportReply) -> None:
    stage.counts.update(
        sources=reply.sources,
        passages=reply.passages,
        memories=reply.memories or 0,
        unchanged=reply.unchanged,
        redacted=reply.redacted,
    )
    stage.problems += (failure.error for failure in reply.failed)


def _check_apart(settings: Settings, drop: Path) -> None:
    """Refuse a drop folder that overlaps a folder whose files must stay."""
    kept = [state.folder(settings), settings.home / "spaces", settings.vault_folder, settings.backup_folder]
    drop = drop.resolve()
    for folder in (path.resolve() for path in (*kept, *transcript_folders(settings))):
        if folder.is_relative_to(drop) or drop.is_relative_to(folder):
            raise Refused(f"The drop folder is emptied, so it can't overlap {folder}. Set another `drop` in [dream].")


def _dropped(drop: Path) -> Iterator[Path]:
    """Yield what lies in the drop folder child by child, so that no reader takes the folder itself for an export."""
    if not drop.is_dir():
        return
    for child in sorted(drop.iterdir()):
        if is_listed(child.name) and not child.is_symlink() and (child.is_file() or child.is_dir()):
            yield from readers.files_under(child)


def _take_in(settings: Settings, stage: Stage, item: Path) -> None:
    """Archive a dropped item under a name that its content decides, import that copy, and remove the item.

    So a later file of the same name is another source and no edit of this one, and a killed run can simply be repeated.
    """
    content = _fingerprint(item)
    copy = state.folder(settings) / "originals" / content[:16] / item.name
    is_new = not copy.exists()
    if is_new:
        _copy(item, copy)
    reply = Import(settings, _CONTEXT, "").run([copy])
    failures = [failure.error.replace(printable(copy), item.name) for failure in reply.failed]
    _count(stage, replace(reply, failed=()))
    if not (reply.sources or reply.passages or reply.memories or reply.unchanged):
        if is_new:
            _remove(copy)
            if not any(copy.parent.iterdir()):
                copy.parent.rmdir()
        raise Refused(" ".join(failures) or "It holds nothing to keep.")
    if failures:
        raise Refused(" ".join(failures[:5]))
    if _fingerprint(copy) != content or _fingerprint(item) != content:
        raise Refused("It changed while it was read. The next run takes it again.")
    _remove(item)
    stage.counts["archived"] += 1


def _fingerprint(item: Path) -> str:
    if item.is_dir() and not item.is_symlink():
        return digest(*(f"{printable(Path(child.name))} {_fingerprint(child)}" for child in sorted(item.iterdir())))
    if item.is_symlink() or not item.is_file():
        return ""
    with item.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy(item: Path, copy: Path) -> None:
    """Copy a file or a folder, whole or not at all."""
    draft = copy.parent.with_name(".partial")
    disk.make_folder(copy.parent)
    if draft.exists():
        _remove(draft)
    if item.is_dir():
        shutil.copytree(item, draft, symlinks=True)
    else:
        shutil.copy2(item, draft)
    draft.rename(copy)


def _remove(item: Path) -> None:
    if item.is_dir():
        shutil.rmtree(item)
    else:
        item.unlink()
