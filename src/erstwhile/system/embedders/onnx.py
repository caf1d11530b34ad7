"""The local embedder: a sentence model from the Hugging Face cache or a folder, run by ONNX Runtime.

Only `download` uses the network. Heavy imports wait inside functions, so that asking `is_downloaded` costs nothing.

Which files an ONNX sentence model consists of, and how its sentence-transformers configuration says to run it.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders import cache
from erstwhile.system.settings.sections import DEFAULT_MODEL, EmbedderSettings

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

    from erstwhile.system.embedders.base import Vectors

TOKENIZER = "tokenizer.json"

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_POOLING, _MODULES = "1_Pooling/config.json", "modules.json"
_LENGTH, _PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
_TOKENIZER_CONFIG, _MODEL_CONFIG = "tokenizer_config.json", "config.json"
_CONFIGS = (_POOLING, _MODULES, _LENGTH, _PROMPTS, _TOKENIZER_CONFIG, _MODEL_CONFIG)
_MODES = {"mean": "mean", "cls": "cls", "max": "max", "lasttoken": "last"}
_DEFAULT_MODELS_WINDOW = 256
_USUAL_WINDOW = 512


@dataclass(frozen=True, slots=True)
class Recipe:
    pooling: str
    window: int
    query_prefix: str
    document_prefix: str
    dense: bool  # a layer follows the pooling, so only an export that includes it gives the model's vectors


def files(model: str, file: str, has: Callable[[str], bool]) -> list[str]:
    """The tokenizer, then the weights, then whatever else the model has."""
    candidates = (file,) if file else _WEIGHTS[:1] if model == DEFAULT_MODEL else _WEIGHTS
    if not has(TOKENIZER):
        raise FileNotFoundError(TOKENIZER)
    if (weights := next(filter(has, candidates), None)) is None:
        raise FileNotFoundError(" or ".join(candidates))
    others = () if model == DEFAULT_MODEL else (f"{weights}_data", f"{weights}.data", *_CONFIGS)
    return [TOKENIZER, weights, *filter(has, others)]


def shaping(names: list[str]) -> list[str]:
    """The files whose every byte may change a vector. Of the others, the recipe holds all that matters."""
    return [name for name in names if name not in _CONFIGS]


def read(folder: Path, names: list[str], chosen: EmbedderSettings) -> Recipe:
    """Settings beat the model's own configuration."""
    configs: dict[str, Any] = {name: {} for name in _CONFIGS}
    configs |= {name: json.loads((folder / name).read_bytes()) for name in _CONFIGS if name in names}
    prompts = configs[_PROMPTS].get("prompts") or {}
    query, document = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    return Recipe(
        pooling=chosen.pooling or _pooling(configs[_POOLING]),
        window=chosen.window or (_DEFAULT_MODELS_WINDOW if chosen.model == DEFAULT_MODEL else _window(configs)),
        query_prefix=query if chosen.query_prefix is None else chosen.query_prefix,
        document_prefix=document if chosen.document_prefix is None else chosen.document_prefix,
        dense=any(module["type"].endswith("Dense") for module in configs[_MODULES]),
    )


def _pooling(config: dict[str, Any]) -> str:
    """Older configurations have a flag for each mode, such as `pooling_mode_cls_token`."""
    flagged = [key.removeprefix("pooling_mode_") for key, on in config.items() if on and "pooling_mode_" in key]
    mode = config.get("pooling_mode") or "+".join(flag.removesuffix("s").removesuffix("_token") for flag in flagged)
    if known := _MODES.get(str(mode or "mean")):
        return known
    raise Unavailable(f"The model's pooling, {mode}, is not supported. Set `pooling` under [embedder] in config.toml.")


def _window(configs: dict[str, Any]) -> int:
    limits = (configs[_TOKENIZER_CONFIG].get("model_max_length"), configs[_MODEL_CONFIG].get("max_position_embeddings"))
    return int(configs[_LENGTH].get("max_seq_length") or min(filter(None, (*limits, _USUAL_WINDOW))))


_POOLED = "sentence_embedding"


class OnnxEmbedder:
    """Several threads may share one."""

    remote = False

    def __init__(self, chosen: EmbedderSettings | None = None) -> None:
        chosen = chosen or EmbedderSettings()
        folder, names = _locate(chosen)
        try:
            hashes = "".join(cache.checked_hash(folder / name) for name in shaping(names))
            self._recipe = read(folder, names, chosen)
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
        self.fingerprint = f"{'folder' if chosen.is_folder else chosen.model}@{_short(hashes)}:{self._manner()}"
        release_freed_memory()

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row of unit length for each text, however long."""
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

    def _manner(self) -> str:
        how = self._recipe
        prefixes = (how.query_prefix, how.document_prefix)
        pooling = "own" if self._output == _POOLED else how.pooling
        return f"{pooling}-{how.window}" + (f":{_short(repr(prefixes))}" if any(prefixes) else "")

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        """What the tokenizer puts before and after a text. Either may be nothing."""
        bare, wrapped = self._encode("a"), self._encode("a", special=True)
        start = next(n for n in range(len(wrapped)) if wrapped[n : n + len(bare)] == bare)
        return wrapped[:start], wrapped[start + len(bare) :]

    def _encode(self, text: str, *, special: bool = False) -> list[int]:
        text = text.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        return self._tokenizer.encode(text, add_special_tokens=special, padding=None, truncation=None).ids

    def _windows(self, prefix: str, text: str) -> list[list[int]]:
        """As few windows as fit, each with the prefix, and of even size so that the last is never a scrap."""
        room = self._recipe.window - len(self._opening) - len(self._closing)
        tokens = self._encode(prefix + text)
        if len(tokens) <= room:
            return [tokens if tokens or self._opening or self._closing else self._encode(".")]
        lead = self._encode(prefix.rstrip())
        tokens = self._encode(text) if prefix else tokens
        count = max(1, -(-len(tokens) // max(room - len(lead), 1)))
        return [lead + tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]

    def _pool(self, tokens: list[int]) -> Vectors:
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


def _pooled(states: Vectors, pooling: str) -> Vectors:
    if pooling in ("cls", "last"):
        states = states[:1] if pooling == "cls" else states[-1:]
    vector: Vectors = states.max(axis=0) if pooling == "max" else states.mean(axis=0)
    return vector


def _short(text: str) -> str:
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


def release_freed_memory() -> None:
    """Loading and unloading free memory that glibc would otherwise keep. Other C libraries have no such call."""
    if sys.platform == "linux":
        with suppress(AttributeError, ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).malloc_trim(0)


def _locate(chosen: EmbedderSettings) -> tuple[Path, list[str]]:
    if not chosen.is_folder:
        if found := _cached(chosen.model, chosen.file):
            return found
        raise Unavailable(f"The embedding model {chosen.model} is not downloaded. Run `erstwhile setup` while online.")
    folder = Path(chosen.model)
    try:
        return folder, files(chosen.model, chosen.file, lambda name: (folder / name).is_file())
    except OSError as lack:
        raise Unavailable(
            f"{folder} has no {lack}. Check `model` and `file` under [embedder] in config.toml."
        ) from None


def _cached(model: str, file: str) -> tuple[Path, list[str]] | None:
    return cache.find(model, partial(files, model, file))


def is_downloaded(model: str, file: str = "") -> bool:
    """Whether the model's files are in the cache. Loading them is what finds damage."""
    return _cached(model, file) is not None


def download(model: str, file: str = "") -> None:
    """Fetch the model into the Hugging Face cache, unless it is there and sound."""
    with suppress(OSError, ValueError):
        if (found := _cached(model, file)) and all(cache.checked_hash(found[0] / name) for name in found[1]):
            return
    from erstwhile.system.embedders.download import fetch

    fetch(model, partial(files, model, file))
