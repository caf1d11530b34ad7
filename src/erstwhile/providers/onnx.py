"""The local embedder: a sentence model from the Hugging Face cache, run by ONNX Runtime.

Only `download` uses the network. Heavy imports wait inside functions, so that asking `is_downloaded` costs nothing.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from erstwhile.model.errors import Unavailable

if TYPE_CHECKING:
    from httpx2 import Response
    from tokenizers import CompiledTokenizer

    from erstwhile.providers.embedder import Vectors

DEFAULT_MODEL: str = "Xenova/all-MiniLM-L6-v2"

_TOKENIZER = "tokenizer.json"
_WEIGHTS = "onnx/model_quantized.onnx"
_FILES = (_TOKENIZER, _WEIGHTS)
_WINDOW = 256
_PATIENCE_SECONDS = 8
_CONTENT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class OnnxEmbedder:
    """Mean-pooled vectors from a downloaded model. Several threads may share one."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        snapshot = _snapshot(model)
        if snapshot is None:
            raise Unavailable(f"The embedding model {model} is not downloaded. Run `erstwhile setup` while online.")
        try:
            hashes = "".join(_checked_hash(snapshot / name) for name in _FILES)
            self._tokenizer = _open_tokenizer(snapshot / _TOKENIZER)
            self._session = _open_session(snapshot / _WEIGHTS)
            self._inputs = [node.name for node in self._session.get_inputs()]
            self._opening, self._closing = self._encode("", special=True)
            self._width = len(self._pool([]))
        except ImportError as error:
            raise Unavailable(f"The embedding runtime can't start ({error}). Reinstall Erstwhile.") from error
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise Unavailable(
                f"The embedding model {model} is damaged or unsupported ({error}). "
                f"Delete {_folder(model)}, then run `erstwhile setup` while online."
            ) from error
        self._fingerprint = f"{model}@{hashlib.sha256(hashes.encode()).hexdigest()[:16]}:mean-{_WINDOW}"
        _release_freed_memory()

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row of unit length for each text, however long. Queries and documents are embedded alike."""
        import numpy as np

        vectors = np.empty((len(texts), self._width), dtype=np.float32)
        try:
            # One text for each run: quantisation is scaled over a whole batch, so company would change a vector.
            for row, text in zip(vectors, texts, strict=True):
                row[:] = sum(self._pool(window) * max(len(window), 1) for window in _windows(self._encode(text)))
                row /= np.linalg.norm(row)
        except Exception as error:
            raise Unavailable(f"The embedding model failed ({error}). Run `erstwhile doctor`.") from error
        return vectors

    def _encode(self, text: str, *, special: bool = False) -> list[int]:
        text = text.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        return self._tokenizer.encode(text, add_special_tokens=special, padding=None, truncation=None).ids

    def _pool(self, tokens: list[int]) -> Vectors:
        import numpy as np

        ids = np.array([[self._opening, *tokens, self._closing]], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        mean: Vectors = states[0].mean(axis=0)
        return mean


def _windows(tokens: list[int]) -> list[list[int]]:
    """As few windows as fit, of even size, so that the last is never a scrap without context."""
    count = max(1, -(-len(tokens) // (_WINDOW - 2)))
    return [tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]


def _open_tokenizer(path: Path) -> CompiledTokenizer:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(path).compile()


def _open_session(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    # The other defaults measured best: without the arena or graph optimisation, long texts leave more memory resident,
    # and doing without prepacking saves 6 MB but makes a sentence 40% slower.
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _release_freed_memory() -> None:
    """Loading frees about 13 MB that glibc would otherwise keep. Other C libraries have no such call."""
    if sys.platform == "linux":
        with suppress(AttributeError, ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)


def is_downloaded(model: str) -> bool:
    """Whether the model's files are in the cache. Loading them is what finds damage."""
    return _snapshot(model) is not None


def _folder(model: str) -> Path:
    """Where huggingface_hub keeps the model, found without paying for its import."""
    setting = os.environ.get
    home = setting("HF_HOME") or Path(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(cache)).expanduser() / "--".join(["models", *model.split("/")])


def _snapshot(model: str) -> Path | None:
    """The main branch's snapshot if it is whole, or else any that is: another program may have moved the branch."""
    folder = _folder(model)
    try:
        main = [ref.read_text(errors="replace").strip() for ref in folder.glob("refs/main")]
        snapshots = sorted(folder.glob("snapshots/*"), key=lambda path: (path.name not in main, path.name))
        return next((path for path in snapshots if all((path / name).is_file() for name in _FILES)), None)
    except OSError:
        return None


def _checked_hash(path: Path) -> str:
    """The file's SHA-256. The cache links a file to a blob named for its content, which gives damage away."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    blob = path.readlink().name if path.is_symlink() else ""
    if _CONTENT_HASH.fullmatch(blob) and blob != digest and blob != _git_hash(path.read_bytes()):
        raise ValueError(f"{path.name} does not match its checksum")
    return digest


def _git_hash(content: bytes | bytearray) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def download(model: str) -> None:
    """Fetch the model into the Hugging Face cache, unless it is there and sound.

    `hf_hub_download` would add a telemetry request and retry a dead hub for minutes, and only process-wide settings
    can stop either. Every file lands whole, by a rename, so several processes need no lock.
    """
    if _is_sound(model):
        return
    from httpx2 import HTTPError, InvalidURL

    try:
        revision = "main"
        for name in _FILES:
            revision = _download_file(model, name, revision)
        with _replacing(_folder(model) / "refs" / "main") as draft:
            draft.write_text(revision)
    except (HTTPError, InvalidURL, ImportError, OSError, ValueError) as error:
        raise Unavailable(
            f"The embedding model {model} could not be downloaded ({str(error) or type(error).__name__}). "
            f"Check the network, any proxy or HF_ENDPOINT, and that {_folder(model).parent} can be written, "
            "then run `erstwhile setup`. Keyword search works without the model."
        ) from error


def _is_sound(model: str) -> bool:
    snapshot = _snapshot(model)
    try:
        return snapshot is not None and all(_checked_hash(snapshot / name) for name in _FILES)
    except (OSError, ValueError):
        return False


def _download_file(model: str, name: str, revision: str) -> str:
    """Returns the commit that the revision stood for, so that the next file comes from the same one."""
    with _ask("HEAD", model, name, revision) as response:
        commit, etag = _identity(response)
    with _ask("GET", model, name, commit) as response:
        content = _receive(response, f"{model} {Path(name).name}")
    digest = hashlib.sha256(content).hexdigest()
    if not _CONTENT_HASH.fullmatch(etag):
        etag = digest
    elif etag != digest and etag != _git_hash(content):
        raise ValueError(f"{name} arrived damaged")
    _keep(content, blob=_folder(model) / "blobs" / etag, link=_folder(model) / "snapshots" / commit / name)
    return commit


@contextmanager
def _ask(method: str, model: str, name: str, revision: str) -> Iterator[Response]:
    with closing(_in_time(lambda: _request(method, model, name, revision))) as response:
        if response.status_code in (401, 403, 404):
            raise Unavailable(
                f"The hub has no {name} for {model}, or refuses it (HTTP {response.status_code}). "
                f"Name a model with ONNX weights, such as {DEFAULT_MODEL}, or set HF_TOKEN for a private one."
            )
        if not response.is_success:
            raise ValueError(f"the hub answered HTTP {response.status_code}")
        yield response


def _request(method: str, model: str, name: str, revision: str) -> Response:
    from huggingface_hub import get_session, hf_hub_url

    headers = {"User-Agent": "erstwhile", "Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    client, url = get_session(), hf_hub_url(model, name, revision=revision)
    request = client.build_request(method, url, headers=headers, timeout=_PATIENCE_SECONDS)
    return client.send(request, stream=True, follow_redirects=True)


def _in_time(request: Callable[[], Response]) -> Response:
    """A socket's timeout doesn't cover the name look-up, and starts again for each of the host's addresses."""
    outcomes: SimpleQueue[Response | Exception] = SimpleQueue()

    def attempt() -> None:
        try:
            outcomes.put(request())
        except Exception as error:  # noqa: BLE001 (raised again in the caller's thread)
            outcomes.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=_PATIENCE_SECONDS + 2)
    except Empty:
        raise TimeoutError("timed out") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _identity(response: Response) -> tuple[str, str]:
    """The commit and the content hash, as the hub gave them before any redirect to its file servers."""
    for hop in (*response.history, response):
        commit = hop.headers.get("X-Repo-Commit", "")
        if _CONTENT_HASH.fullmatch(commit):
            etag = hop.headers.get("X-Linked-Etag") or hop.headers.get("ETag", "")
            return commit, etag.removeprefix("W/").strip('"')
    raise ValueError("something other than a model hub answered")


def _receive(response: Response, label: str) -> bytearray:
    """Held in memory, so that a killed download leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    content = bytearray()
    columns = ("{task.description}", BarColumn(), DownloadColumn())
    # Left to itself, rich swaps sys.stdout, which may be carrying MCP.
    with Progress(*columns, console=Console(file=sys.stderr), redirect_stdout=False, redirect_stderr=False) as progress:
        task = progress.add_task(label, total=int(response.headers.get("Content-Length", 0)) or None)
        for chunk in response.iter_bytes():
            content += chunk
            progress.advance(task, len(chunk))
    return content


def _keep(content: bytearray, *, blob: Path, link: Path) -> None:
    with _replacing(link) as draft_link:
        try:
            draft_link.symlink_to(os.path.relpath(blob, link.parent))
        except OSError:  # Windows, by default: there the hub's layout has the file itself in the snapshot.
            draft_link.write_bytes(content)
        else:
            with _replacing(blob) as draft_blob:
                draft_blob.write_bytes(content)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.incomplete")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
