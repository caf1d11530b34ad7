"""Downloads a model into the Hugging Face cache, with `huggingface_hub` held to the files themselves."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, cast

from filelock import FileLock
from httpx2 import HTTPError, HTTPStatusError, InvalidURL
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import FileMetadataError, HfHubHTTPError
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress

from erstwhile.model.errors import Unavailable
from erstwhile.system.pretrained import cache
from erstwhile.system.pretrained.process_wide import ProcessWide

_PATIENCE_SECONDS = 8
_CHUNK_BYTES = 1 << 18


def fetch(model: cache.HubModel) -> None:
    """Download the model's files, replacing any that are cached. Raise `Unavailable` on failure."""
    folder = cache.folder(model.name)
    lock = folder.parent / ".locks" / folder.name / "download.lock"  # beside the library's own
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with _DOWNLOADING, FileLock(lock):
            if cache.is_sound(model):  # another process was first
                return
            for leftover in folder.glob("blobs/*.incomplete"):  # of a download that was killed
                leftover.unlink(missing_ok=True)
            _Download(model).run()
    except (HTTPError, InvalidURL, ImportError, OSError, ValueError) as error:
        raise Unavailable(
            f"{model.role} {model.name} could not be downloaded ({_describe(error)}). "
            f"Check the network, any proxy or HF_ENDPOINT, and that {folder.parent} can be written, "
            f"then run `erstwhile setup`. {model.meanwhile}"
        ) from error


@contextmanager
def _library_settings() -> Iterator[None]:
    """Apply the settings that the library has only for the whole process, and restore the host program's after."""
    settings = {
        "HF_HUB_DISABLE_TELEMETRY": True,  # or it asks the hub for a list of coding agents, and reports which one runs
        "HF_HUB_DISABLE_XET": True,  # a second client, with hosts and telemetry of its own
        "HF_HUB_ETAG_TIMEOUT": _PATIENCE_SECONDS,
        "HF_HUB_DOWNLOAD_TIMEOUT": _PATIENCE_SECONDS,
        "DOWNLOAD_CHUNK_SIZE": _CHUNK_BYTES,  # the step of the progress bar
    }
    previous = {name: getattr(constants, name) for name in settings}
    vars(constants).update(settings)
    try:
        yield
    finally:
        vars(constants).update(previous)


# Downloads may overlap, so that a large one holds up no other.
_DOWNLOADING = ProcessWide(_library_settings)


class _Download:
    """The download of one model's files, all from the same commit."""

    def __init__(self, model: cache.HubModel) -> None:
        self._model = model
        self._snapshot: Path | None = None  # known once the first file has arrived

    def run(self) -> None:
        try:
            self._model.needs(self._fetch_if_present)
        except FileNotFoundError as lack:
            raise self._refusal(str(lack), 404) from None

    def _fetch_if_present(self, name: str) -> bool:
        """Download one file, and return whether the model has it."""
        try:
            path = self._fetch(name)
        except (HTTPError, OSError, ValueError) as error:
            status = _status(_root_cause(error))
            if status in (401, 403):
                raise self._refusal(name, status) from None
            if status != 404:
                raise
            self._mark_absent(name)
            return False
        try:
            cache.checked_hash(path)  # the library checks only the size
        except ValueError:
            path.resolve().unlink()
            path.unlink(missing_ok=True)
            raise ValueError(f"{name} arrived damaged") from None
        self._snapshot = path.parents[name.count("/")]
        return True

    def _fetch(self, name: str) -> Path:
        path = hf_hub_download(
            self._model.name,
            name,
            revision=self._snapshot.name if self._snapshot else self._model.commit or None,
            cache_dir=cache.folder(self._model.name).parent,
            force_download=True,  # replaces a damaged file, and doesn't retry a dead hub for minutes
            token=os.environ.get("HF_TOKEN", "").strip() or False,  # never the token of a saved login
            headers={"user-agent": "erstwhile"},
            tqdm_class=cast(Any, _ProgressBar),
        )
        return Path(path)

    def _mark_absent(self, name: str) -> None:
        """Record that the model lacks a file. The library does so only if the 404 names a commit."""
        if self._snapshot:
            mark = cache.absence(self._snapshot, name)
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    def _refusal(self, name: str, status: int) -> Unavailable:
        return Unavailable(
            f"The hub has no {name} for {self._model.name}, or refuses it (HTTP {status}). {self._model.if_refused}"
        )


class _ProgressBar:
    """One file's progress on standard error, with as much of tqdm's interface as the library uses."""

    def __init__(self, *, desc: str, total: int | None, **_: object) -> None:
        columns = ("{task.description}", BarColumn(), DownloadColumn())
        console = Console(file=sys.stderr)
        # Left to itself, rich swaps sys.stdout, which may be carrying MCP.
        self._progress = Progress(*columns, console=console, redirect_stdout=False, redirect_stderr=False)
        self._task = self._progress.add_task(desc, total=total)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def update(self, size: int) -> None:
        if size < 0:  # The library would start over without end on a server that breaks off and can't resume.
            raise ConnectionError("the transfer broke off")
        self._progress.advance(self._task, size)


def _root_cause(error: BaseException) -> BaseException:
    """Return the failure of the request that the library's error wraps, or else the error itself."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, HTTPError | FileMetadataError):
            return cause
        cause = cause.__cause__ or cause.__context__
    return error


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError | HTTPStatusError) else None


def _describe(error: BaseException) -> str:
    cause = _root_cause(error)
    if isinstance(cause, FileMetadataError):
        return "something other than a model hub answered"
    status = _status(cause)
    if status:
        return f"the hub answered HTTP {status}"
    return str(cause) or type(cause).__name__
