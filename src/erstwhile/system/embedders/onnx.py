"""The local embedder: a sentence model from the Hugging Face cache or a folder, run by ONNX Runtime.

Only `download` uses the network. Heavy imports wait inside functions, so that asking `is_downloaded` costs nothing.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders import DEFAULT_MODEL
from erstwhile.system.embedders.recipe import TOKENIZER, LocalModel, files_to_hash, needed_files, read_recipe
from erstwhile.system.pretrained import cache
from erstwhile.system.pretrained.loader import release_freed_memory

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

    from erstwhile.system.embedders.base import Vectors
    from erstwhile.system.settings.sections import EmbedderSettings


_POOLED = "sentence_embedding"


class OnnxEmbedder:
    """An embedder that runs in this process. Several threads may share one."""

    remote = False

    def __init__(self, chosen: EmbedderSettings | LocalModel | None = None) -> None:
        chosen = chosen or LocalModel()
        folder, names = _locate(chosen)
        try:
            hashes = "".join(cache.checked_hash(folder / name) for name in files_to_hash(names))
            self._recipe = read_recipe(folder, names, chosen)
            self._tokenizer = _open_tokenizer(folder / TOKENIZER)
            self._session = _open_session(folder / names[1])
            self._inputs = {node.name: node.type for node in self._session.get_inputs()}
            self._output = self._chosen_output(own_pooling=not chosen.pooling)
            self._opening, self._closing = self._special_tokens()
            self._width = len(self._pool(self._encode("a")))
        except Unavailable:
            raise
        except ImportError as error:
            raise Unavailable(f"The embedding runtime can't start ({error}). Reinstall Erstwhile.") from error
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            fix = f"Delete {cache.folder(chosen.model)}, then run `erstwhile setup` while online."
            raise Unavailable(
                f"The embedding model {chosen.model} is damaged or unsupported ({error}). "
                + ("Export it again, or choose another." if chosen.is_folder else fix)
            ) from error
        # A folder is known by its content, so that moving it costs no vectors.
        self.fingerprint = (
            f"{'folder' if chosen.is_folder else chosen.model}@{_short_hash(hashes)}:{self._recipe_name()}"
        )
        release_freed_memory()

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """Return one row of unit length for each text, however long."""
        import numpy as np

        prefix = self._recipe.query_prefix if query else self._recipe.document_prefix
        vectors = np.empty((len(texts), self._width), dtype=np.float32)
        try:
            # One text for each run: quantisation is scaled over a whole batch, so company would change a vector.
            for row, text in zip(vectors, texts, strict=True):
                row[:] = sum(self._pool(window) * max(len(window), 1) for window in self._windows(prefix, text))
                row /= np.linalg.norm(row) or 1
        except Exception as error:
            raise Unavailable(
                f"The embedding model failed ({error}). Check any `window` in config.toml, or run `erstwhile doctor`."
            ) from error
        return vectors

    def _chosen_output(self, *, own_pooling: bool) -> str:
        outputs: list[str] = [node.name for node in self._session.get_outputs()]
        if own_pooling and _POOLED in outputs:
            return _POOLED
        if own_pooling and self._recipe.dense:
            raise Unavailable(
                f"The model has a dense layer, and its ONNX file no `{_POOLED}` output that includes it. "
                "Use an export that has one, or set `pooling` under [embedder] to do without the layer."
            )
        return next((name for name in outputs if name in ("last_hidden_state", "token_embeddings")), outputs[0])

    def _recipe_name(self) -> str:
        """Return the part of the fingerprint that says how the model is run."""
        recipe = self._recipe
        prefixes = (recipe.query_prefix, recipe.document_prefix)
        pooling = "own" if self._output == _POOLED else recipe.pooling
        return f"{pooling}-{recipe.window}" + (f":{_short_hash(repr(prefixes))}" if any(prefixes) else "")

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        """Return what the tokenizer puts before and after a text. Either may be nothing."""
        bare = self._encode("a")
        wrapped = self._encode("a", special=True)
        start = next(n for n in range(len(wrapped)) if wrapped[n : n + len(bare)] == bare)
        return wrapped[:start], wrapped[start + len(bare) :]

    def _encode(self, text: str, *, special: bool = False) -> list[int]:
        text = text.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        return self._tokenizer.encode(text, add_special_tokens=special, padding=None, truncation=None).ids

    def _windows(self, prefix: str, text: str) -> list[list[int]]:
        """Cut a text into the fewest windows, each with the prefix, and of even size so the last is no scrap."""
        room = self._recipe.window - len(self._opening) - len(self._closing)
        tokens = self._encode(prefix + text)
        if len(tokens) <= room:
            return [tokens if tokens or self._opening or self._closing else self._encode(".")]
        lead = self._encode(prefix.rstrip())
        tokens = self._encode(text) if prefix else tokens
        count = max(1, -(-len(tokens) // max(room - len(lead), 1)))
        return [lead + tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]

    def _pool(self, tokens: list[int]) -> Vectors:
        """Run the model on one window, and return its vector."""
        import numpy as np

        ids = np.array([[*self._opening, *tokens, *self._closing]], dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        feed = {
            name: known[name].astype(np.int32) if "int32" in kind else known[name]
            for name, kind in self._inputs.items()
        }
        states: Vectors = self._session.run([self._output], feed)[0][0].astype(np.float32, copy=False)
        return states if states.ndim == 1 else _pooled(states, self._recipe.pooling)


def is_downloaded(model: str = DEFAULT_MODEL, file: str = "") -> bool:
    """Return whether the model's files are in the cache. Loading them is what finds damage."""
    return _cached(model, file) is not None


def version(chosen: LocalModel) -> str:
    """Return a hash that changes with the model's settings and files, without reading those."""
    folder, names = _locate(chosen)
    changed = [(folder / name).stat().st_mtime_ns for name in names]
    return _short_hash(repr((chosen, folder, names, changed)))


def download(model: str = DEFAULT_MODEL, file: str = "") -> None:
    """Fetch the model into the Hugging Face cache, unless it is there and sound."""
    wanted = _on_hub(model, file)
    if cache.is_sound(wanted):
        return
    from erstwhile.system.pretrained.download import fetch

    fetch(wanted)


def _on_hub(model: str, file: str) -> cache.HubModel:
    return cache.HubModel(
        model,
        partial(needed_files, model, file),
        role="The embedding model",
        if_refused="Name a model with ONNX weights under [embedder] in config.toml, or set HF_TOKEN for a private one.",
        meanwhile="Keyword search works without the model.",
    )


def _pooled(states: Vectors, pooling: str) -> Vectors:
    if pooling == "cls":
        states = states[:1]
    elif pooling == "last":
        states = states[-1:]
    vector: Vectors = states.max(axis=0) if pooling == "max" else states.mean(axis=0)
    return vector


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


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


def _locate(chosen: EmbedderSettings | LocalModel) -> tuple[Path, list[str]]:
    """Return the model's folder and the names of its files."""
    if not chosen.is_folder:
        found = _cached(chosen.model, chosen.file)
        if found:
            return found
        raise Unavailable(f"The embedding model {chosen.model} is not downloaded. Run `erstwhile setup` while online.")
    folder = Path(chosen.model)
    try:
        return folder, needed_files(chosen.model, chosen.file, lambda name: (folder / name).is_file())
    except OSError as lack:
        raise Unavailable(
            f"{folder} has no {lack}. Check `model` and `file` under [embedder] in config.toml."
        ) from None


def _cached(model: str, file: str) -> tuple[Path, list[str]] | None:
    return cache.find(_on_hub(model, file))
