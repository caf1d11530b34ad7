"""Which files an ONNX sentence model consists of, and how its sentence-transformers configuration says to run it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erstwhile.model.errors import Unavailable
from erstwhile.system.embedders import DEFAULT_MODEL

if TYPE_CHECKING:
    from erstwhile.system.settings.sections import EmbedderSettings

TOKENIZER = "tokenizer.json"

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")

_POOLING = "1_Pooling/config.json"

_MODULES = "modules.json"

_LENGTH = "sentence_bert_config.json"

_PROMPTS = "config_sentence_transformers.json"

_TOKENIZER_CONFIG = "tokenizer_config.json"

_MODEL_CONFIG = "config.json"

_CONFIGS = (_POOLING, _MODULES, _LENGTH, _PROMPTS, _TOKENIZER_CONFIG, _MODEL_CONFIG)

_MODES = {"mean": "mean", "cls": "cls", "max": "max", "lasttoken": "last"}

_DEFAULT_MODELS_WINDOW = 256

_USUAL_WINDOW = 512


@dataclass(frozen=True, slots=True)
class LocalModel:
    """What the settings say of a local model. A model's own process takes this, and so need not import them."""

    model: str = DEFAULT_MODEL
    is_folder: bool = False
    file: str = ""
    pooling: str | None = None
    window: int | None = None
    query_prefix: str | None = None
    document_prefix: str | None = None

    @classmethod
    def of(cls, chosen: EmbedderSettings) -> LocalModel:
        return cls(**{member.name: getattr(chosen, member.name) for member in fields(cls)})


@dataclass(frozen=True, slots=True)
class Recipe:
    """How a model is to be run, by its own configuration and the settings."""

    pooling: str
    window: int
    query_prefix: str
    document_prefix: str
    dense: bool  # a layer follows the pooling, so only an export that includes it gives the model's vectors


def needed_files(model: str, file: str, has: Callable[[str], bool]) -> list[str]:
    """Return the names of the tokenizer, the weights and whatever else the model has, in that order."""
    if not has(TOKENIZER):
        raise FileNotFoundError(TOKENIZER)
    candidates: tuple[str, ...] = _WEIGHTS
    if file:
        candidates = (file,)
    elif model == DEFAULT_MODEL:
        candidates = _WEIGHTS[:1]
    weights = next(filter(has, candidates), None)
    if weights is None:
        raise FileNotFoundError(" or ".join(candidates))
    if model == DEFAULT_MODEL:
        return [TOKENIZER, weights]
    others = (f"{weights}_data", f"{weights}.data", *_CONFIGS)
    return [TOKENIZER, weights, *filter(has, others)]


def files_to_hash(names: list[str]) -> list[str]:
    """Return the files whose every byte may change a vector. Of the others, the recipe holds all that matters."""
    return [name for name in names if name not in _CONFIGS]


def read_recipe(folder: Path, names: list[str], chosen: EmbedderSettings | LocalModel) -> Recipe:
    """Return the model's recipe. Settings beat the model's own configuration."""
    configs: dict[str, Any] = {name: {} for name in _CONFIGS}
    configs |= {name: json.loads((folder / name).read_bytes()) for name in _CONFIGS if name in names}
    prompts = configs[_PROMPTS].get("prompts") or {}
    query = prompts.get("query") or ""
    document = prompts.get("document") or prompts.get("passage") or ""
    return Recipe(
        pooling=chosen.pooling or _pooling(configs[_POOLING]),
        window=chosen.window or (_DEFAULT_MODELS_WINDOW if chosen.model == DEFAULT_MODEL else _window(configs)),
        query_prefix=query if chosen.query_prefix is None else chosen.query_prefix,
        document_prefix=document if chosen.document_prefix is None else chosen.document_prefix,
        dense=any(module["type"].endswith("Dense") for module in configs[_MODULES]),
    )


def _pooling(config: dict[str, Any]) -> str:
    """Return the configured pooling. Older configurations have a flag for each, like `pooling_mode_cls_token`."""
    flagged = [key.removeprefix("pooling_mode_") for key, on in config.items() if on and "pooling_mode_" in key]
    mode = config.get("pooling_mode") or "+".join(flag.removesuffix("s").removesuffix("_token") for flag in flagged)
    known = _MODES.get(str(mode or "mean"))
    if known:
        return known
    raise Unavailable(f"The model's pooling, {mode}, is not supported. Set `pooling` under [embedder] in config.toml.")


def _window(configs: dict[str, Any]) -> int:
    limits = (configs[_TOKENIZER_CONFIG].get("model_max_length"), configs[_MODEL_CONFIG].get("max_position_embeddings"))
    return int(configs[_LENGTH].get("max_seq_length") or min(filter(None, (*limits, _USUAL_WINDOW))))
