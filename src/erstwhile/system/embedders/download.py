"""Fetches a model from the hub into the Hugging Face cache.

`hf_hub_download` would add a telemetry request and retry a dead hub for minutes, and only process-wide settings
can stop either. Every file lands whole, by a rename, so several processes need no lock.
"""

import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from httpx2 import HTTPError, InvalidURL, Response

from erstwhile.model.errors import Unavailable
from erstwhile.system.deadline import in_time
from erstwhile.system.embedders import cache

_PATIENCE_SECONDS = 8


def fetch(model: str, needs: cache.Needs) -> None:
    try:
        _Download(model).run(needs)
    except (HTTPError, InvalidURL, ImportError, OSError, ValueError) as error:
        raise Unavailable(
            f"The embedding model {model} could not be downloaded ({str(error) or type(error).__name__}). "
            f"Check the network, any proxy or HF_ENDPOINT, and that {cache.folder(model).parent} can be written, "
            "then run `erstwhile setup`. Keyword search works without the model."
        ) from error


class _Download:
    def __init__(self, model: str) -> None:
        self._model = model
        self._folder = cache.folder(model)
        self._revision = "main"  # a commit after the first answer, so that all files come from the same one
        self._etags: dict[str, str] = {}
        self._absent: list[str] = []

    def run(self, needs: cache.Needs) -> None:
        try:
            names = needs(self._has)
        except FileNotFoundError as lack:
            raise self._refusal(str(lack), 404) from None
        snapshot = self._folder / "snapshots" / self._revision
        for name in self._absent:
            with _replacing(cache.absence(snapshot, name)) as draft:
                draft.touch()
        for name in names:
            self._file(name, snapshot / name)
        with _replacing(self._folder / "refs" / "main") as draft:
            draft.write_text(self._revision)

    def _has(self, name: str) -> bool:
        with closing(self._ask("HEAD", name)) as response:
            if response.status_code == 404:
                self._absent.append(name)
                return False
            self._check(response, name)
            self._revision, self._etags[name] = _identity(response)
            return True

    def _file(self, name: str, link: Path) -> None:
        etag = self._etags[name]
        self._folder.mkdir(parents=True, exist_ok=True)
        # A file without a name, so that a killed download leaves nothing behind.
        with tempfile.TemporaryFile(dir=self._folder) as content:
            with closing(self._ask("GET", name)) as response:
                self._check(response, name)
                _receive(response, content, f"{self._model} {Path(name).name}")
            if (digest := cache.hash_of(content, expected=etag)) is None:
                raise ValueError(f"{name} arrived damaged")
            blob = etag if cache.CONTENT_HASH.fullmatch(etag) else digest
            _keep(content, blob=self._folder / "blobs" / blob, link=link)

    def _ask(self, method: str, name: str) -> Response:
        return in_time(lambda: _request(method, self._model, name, self._revision), _PATIENCE_SECONDS + 2)

    def _check(self, response: Response, name: str) -> None:
        if response.status_code in (401, 403, 404):
            raise self._refusal(name, response.status_code)
        if not response.is_success:
            raise ValueError(f"the hub answered HTTP {response.status_code}")

    def _refusal(self, name: str, status: int) -> Unavailable:
        return Unavailable(
            f"The hub has no {name} for {self._model}, or refuses it (HTTP {status}). "
            "Name a model with ONNX weights under [embedder] in config.toml, or set HF_TOKEN for a private one."
        )


def _request(method: str, model: str, name: str, revision: str) -> Response:
    from huggingface_hub import get_session, hf_hub_url

    headers = {"User-Agent": "erstwhile", "Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    client, url = get_session(), hf_hub_url(model, name, revision=revision)
    request = client.build_request(method, url, headers=headers, timeout=_PATIENCE_SECONDS)
    return client.send(request, stream=True, follow_redirects=True)


def _identity(response: Response) -> tuple[str, str]:
    """The commit and the content hash, as the hub gave them before any redirect to its file servers."""
    for hop in (*response.history, response):
        commit = hop.headers.get("X-Repo-Commit", "")
        if cache.CONTENT_HASH.fullmatch(commit):
            etag = hop.headers.get("X-Linked-Etag") or hop.headers.get("ETag", "")
            return commit, etag.removeprefix("W/").strip('"')
    raise ValueError("something other than a model hub answered")


def _receive(response: Response, content: IO[bytes], label: str) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    columns = ("{task.description}", BarColumn(), DownloadColumn())
    # Left to itself, rich swaps sys.stdout, which may be carrying MCP.
    with Progress(*columns, console=Console(file=sys.stderr), redirect_stdout=False, redirect_stderr=False) as progress:
        task = progress.add_task(label, total=int(response.headers.get("Content-Length", 0)) or None)
        for chunk in response.iter_bytes():
            progress.advance(task, content.write(chunk))


def _keep(content: IO[bytes], *, blob: Path, link: Path) -> None:
    with _replacing(link) as draft_link:
        try:
            draft_link.symlink_to(os.path.relpath(blob, link.parent))
        except OSError:  # Windows, by default: there the hub's layout has the file itself in the snapshot.
            _copy(content, draft_link)
        else:
            with _replacing(blob) as draft_blob:
                _copy(content, draft_blob)


def _copy(content: IO[bytes], path: Path) -> None:
    content.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.incomplete")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
