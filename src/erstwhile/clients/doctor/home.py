"""The doctor's checks of a home: its permissions, its vault, its models, and what runs with nobody watching."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from erstwhile.app.dream import state
from erstwhile.clients.doctor.results import Result, failure, ok, quoted, warning
from erstwhile.clients.hooks.backlog import Backlog
from erstwhile.clients.hooks.state import State
from erstwhile.clients.setup import known
from erstwhile.files.readers.chats import histories
from erstwhile.files.vault import ownership
from erstwhile.files.vault.notes.scan import Entry, is_gone
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.time.showing import local_bound
from erstwhile.store.storage import storage_of
from erstwhile.store.vault import VaultFiles
from erstwhile.system.disk import is_mounted_read_only, obstacle
from erstwhile.system.embedders.loader import NO_RUNTIME, TO_SEARCH_BY_MEANING, EmbedderLoader
from erstwhile.system.pair_judge import base_model
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.pretrained import loader as loading
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import link_file, link_of

_GROUP_AND_OTHERS = 0o077
_PASSWORD = re.compile(rb"postgres(?:ql)?://(?:[^/@\s:]*:[^/@\s]+@|\S*[?&]password=)")
# A sentence, a rewording of it, and an unrelated one.
_SENTENCES = ["The train to the coast leaves at noon.", "The coastal train departs at midday.", "Bake the plums."]
# An update, and a look-alike that changes nothing.
_PAIRS = [("Ana lives in Lisbon.", "Ana has moved to Porto."), ("Ana lives in Lisbon.", "Tom lives in Porto.")]
# An unfinished run that is younger may still be at work.
_LONGEST_DREAM = timedelta(hours=12)

KEYWORDS_ONLY = warning("model", f"Search goes by keywords alone. {NO_RUNTIME}", TO_SEARCH_BY_MEANING)
PAIR_JUDGE_OFF = ok("pairs", "The pair judge is turned off.")
PAIR_JUDGE_MISSING = warning(
    "pairs",
    f"The pair judge's model ({base_model.MEGABYTES} MB) is not downloaded. {base_model.WITHOUT_IT}",
    "Run `erstwhile setup` while online, or set `pair_judge = false`.",
)


def check_permissions(settings: Settings) -> Result:
    """Check that the user can use the home's files, and that nobody else can."""
    if os.path.lexists(settings.home) and not os.path.isdir(settings.home):  # noqa: PTH112 - Path's may raise
        return failure("permissions", f"{settings.home} is not a folder.", "Move it away, or set ERSTWHILE_HOME.")
    wanted = [settings.home, settings.home / "spaces", settings.backup_folder]
    if _is_usable(settings.home):
        wanted += settings.home.glob("spaces/*.db*")
    locked = [path for path in wanted if not _is_usable(path)]
    if locked:
        return failure("permissions", f"You can't read and write {locked[0]}.", _how_to_unlock(locked))
    fix = obstacle(*wanted)
    if fix:
        return failure("permissions", f"Nothing more can be kept in {settings.home}, or in its backup folder.", fix)
    if os.name == "nt":
        return ok("permissions", "You can read and write the home.")
    exposed = list(_exposed(settings))
    if exposed:
        mend = f"Run `chmod go-rwx {' '.join(map(quoted, exposed))}`."
        return warning("permissions", f"Other users of this machine can get into {exposed[0]}.", mend)
    if settings.database_url:
        return ok("permissions", "You can read and write the home, and no other user can. The database has its roles.")
    return ok("permissions", "You can read and write the memory, and no other user can.")


def _how_to_unlock(locked: list[Path]) -> str:
    if is_mounted_read_only(locked[0]):
        return obstacle(locked[0])
    if os.name == "nt":
        return "Give yourself full control of it."
    return f"As its owner, run `chmod u+rwX {' '.join(map(quoted, locked))}`."


def _is_usable(path: Path) -> bool:
    """Tell whether the user can read and write a path, or it doesn't exist yet."""
    needed = os.R_OK | os.W_OK
    if os.path.isdir(path):  # noqa: PTH112 - Path's raises without access
        needed |= os.X_OK
    return not os.path.exists(path) or os.access(path, needed)  # noqa: PTH110


def _exposed(settings: Settings) -> Iterator[Path]:
    """Yield the private files and folders that other users can get into. A shut folder protects all that is in it."""
    config = settings.home / "config.toml"
    if _is_open(settings.home) and _is_open(config) and _PASSWORD.search(config.read_bytes()):
        yield config
    for secrets in (settings.accounts_file, link_file(settings)):
        if _is_open(settings.home) and _is_open(secrets):
            yield secrets
    folders = [settings.home / name for name in ("spaces", "backups", "dream", "logs", "vault")]
    for folder in dict.fromkeys([*folders, settings.backup_folder]):
        is_sheltered = folder.is_relative_to(settings.home) and not _is_open(settings.home)
        if not is_sheltered and _is_open(folder) and any(map(_is_open, folder.iterdir())):
            yield folder


def _is_open(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & _GROUP_AND_OTHERS)


def check_vault(settings: Settings, name: str) -> Result:
    """Check that a space's vault is where it was.

    The space knows its vault, which the server may be given by a flag that the doctor lacks.
    """
    with storage_of(settings).snapshot(name) as connection:
        files = VaultFiles(connection)
        is_elsewhere = ownership.is_kept_elsewhere(settings, files)
        used = files.state(ownership.ROOT_STATE)
        had_notes = files.has_any(generated=False)
        erased = sum(bool(Entry.of(row).erased) and not is_gone(row) for row in files.flagged().values())
        had_files = had_notes or (bool(used) and files.has_any(generated=True))
    is_named = "path" in settings.vault.model_fields_set
    if is_elsewhere and is_named:
        summary = f"Another home keeps the vault of {name}, so {settings.vault_folder} is not synced."
        return warning("vault", summary, f"Remove the setting, or take it over with `erstwhile sync --space {name}`.")
    if is_elsewhere:
        return ok("vault", f"Another home keeps the vault of {name}.")
    if is_named and not ownership.may_serve(settings, name):
        summary = f"The vault {settings.vault_folder} serves the space {ownership.served_space(settings)}, not {name}."
        return warning("vault", summary, f"Give {name} its own: `erstwhile sync --space {name} --vault FOLDER`.")
    if is_named and used and used != ownership.root_of(settings):
        summary = f"The vault of {name} is {used}, but the settings name {settings.vault_folder}."
        return failure("vault", summary, f"Correct the setting, or change over with `erstwhile sync --space {name}`.")
    result = _check_folder(Path(used) if used else settings.vault_folder, had_files=had_files)
    if erased and result.status == "ok":
        summary = f"Files in the vault ({erased:,}) hold erased text, and are left out wholly or in part."
        mend = "`erstwhile sync` names them. Take that text out, or run `erstwhile erase --lift PATH`."
        return warning("vault", summary, mend)
    return result


def _check_folder(root: Path, *, had_files: bool) -> Result:
    if not _is_usable(root) or root.is_file():
        mend = "Mend its permissions, or name another folder as `path` under [vault] in config.toml."
        return failure("vault", f"{root} is not a folder that you can read and write.", mend)
    if root.is_dir() and any(not entry.name.startswith(".") for entry in root.iterdir()):
        return ok("vault", f"{root} is in place.")
    if had_files:
        summary = f"The vault {root} is {'empty' if root.is_dir() else 'missing'}, so nothing is synced."
        return failure("vault", summary, "Bring its files back, or put a note there to go on without them.")
    return ok("vault", f"{root} has nothing in it yet.")


def check_model(settings: Settings) -> tuple[Result, str]:
    """Check the embedding model, loaded as a server would but never downloaded. Return its fingerprint too."""
    with _model(settings) as model:
        if model.lacks_runtime:
            return KEYWORDS_ONLY, ""
        embedder = model.get(wait=None, download=False)
        if embedder is None:
            return _failure(settings, f"{model.name} is {model.state.removesuffix('.')}."), ""
        try:
            sentence, rewording, unrelated = embedder.embed(_SENTENCES)
        except Unavailable as error:
            return _failure(settings, str(error)), ""
    if not sentence @ rewording > sentence @ unrelated:
        return _failure(settings, f"{model.name} can't tell a rewording from an unrelated sentence."), ""
    return ok("model", f"{model.name} embeds, in {len(sentence)} dimensions."), embedder.fingerprint


def check_pair_judge(settings: Settings) -> Result:
    """Check the pair judge, loaded as a server would but never downloaded."""
    with _quietly(), closing(PairJudgeLoader(settings)) as loader:
        if not loader.is_on:
            return PAIR_JUDGE_OFF
        if loader.is_missing():
            return PAIR_JUDGE_MISSING
        judge = loader.get(wait=None, download=False)
    if judge is None:
        summary = f"The pair judge is {loader.state.removesuffix('.')}."
        return failure("pairs", summary, "Run `erstwhile setup` while online.")
    update, look_alike = judge.judge(_PAIRS)
    if not update.replaces > look_alike.replaces:
        return failure("pairs", "The pair judge can't tell an update from a look-alike.", "Reinstall Erstwhile.")
    return ok("pairs", f"The pair judge works, on {loader.name}.")


@contextmanager
def _model(settings: Settings) -> Iterator[EmbedderLoader]:
    """Open the model in a home of its own, since its first use leaves its calibration there."""
    with _quietly(), TemporaryDirectory() as home:
        with suppress(OSError):
            shutil.copytree(settings.home / "embedders", Path(home, "embedders"))
        with closing(EmbedderLoader(settings.model_copy(update={"home": Path(home)}))) as model:
            yield model


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep a model's loader from logging. The check's result says what it would have."""
    level = loading.logger.level
    loading.logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        loading.logger.setLevel(level)


def _failure(settings: Settings, summary: str) -> Result:
    table = f"[embedder] in {settings.home / 'config.toml'}"
    if settings.embedder.provider != "onnx":
        return failure("model", summary, f"Start the service, or correct {table}.")
    if settings.embedder.is_folder:
        return failure("model", summary, f"Put the model's files back, or correct {table}.")
    return failure("model", summary, "Run `erstwhile setup` while online.")


def check_dream(settings: Settings, name: str) -> Result:
    """Check how the last dream run on a space went."""
    last = state.last_run(settings, name)
    if not last:
        return ok("dream", f"It has not run on the space {name}.")
    run = f"The run on {name} of {local_bound(str(last.get('started')))[:10]}"
    mend = f"Run `erstwhile dream --space {name}`, and mend any error that it shows."
    if last.get("outcome") == "succeeded":
        return ok("dream", f"{run} succeeded.")
    if last.get("outcome") != "unfinished":
        return warning("dream", f"{run} failed.", mend)
    noted = datetime.fromtimestamp(state.last_run_file(settings, name).stat().st_mtime, UTC)
    if datetime.now(UTC) - noted > _LONGEST_DREAM:
        return warning("dream", f"{run} never finished.", mend)
    return ok("dream", f"{run} has not ended yet.")


def check_capture(settings: Settings) -> Result:
    """Check that the hooks' captures of conversations finish."""
    if not State(settings, session="").is_capture_failing():
        return ok("capture", "No capture of a conversation has been failing.")
    mend = (
        f"Run `erstwhile import {quoted(_uncaptured(settings))}`, which catches up or shows the cause. "
        "This warning goes with the next capture that succeeds."
    )
    return warning("capture", "The hooks' last captures of conversations did not finish.", mend)


def _uncaptured(settings: Settings) -> Path:
    """Return the newest transcript that waits for a capture, or else the folder of Claude Code's."""
    with suppress(ErstwhileError, OSError):
        for event in Backlog(settings, link_of(settings)).grown():
            if histories.client_of(Path(event.transcript_path)):
                return Path(event.transcript_path)
    return known.folder() / "projects"
