"""Importing this fetches the real models into the ordinary cache, and reads their files there once for the process."""

import functools
import hashlib
import os
from pathlib import Path

import numpy as np

from erstwhile.system.embedders import onnx
from erstwhile.system.pair_judge import HEAD, base_model, encoder, judge
from erstwhile.system.pretrained import cache

if not onnx.is_downloaded(onnx.DEFAULT_MODEL):
    onnx.download(onnx.DEFAULT_MODEL)
if not base_model.is_downloaded():
    base_model.download()
_ORDINARY = cache.folder(onnx.DEFAULT_MODEL).parent
_FEATURES = Path(__file__).parents[1] / ".pytest_cache" / "pair-features"
_ENCODER = (base_model.CHECKSUMS, np.__version__, *map(cache.checked_hash, (HEAD, Path(encoder.__file__))))


class _RememberingEncoder(encoder.Encoder):
    """The real model, run once for each pair. Its features are kept in files, which workers and forks share."""

    def features(self, pairs, layers):
        keys = (ascii((_ENCODER, pair, layers)) for pair in pairs)
        files = [_FEATURES / hashlib.sha256(key.encode()).hexdigest() for key in keys]
        new = {file: pair for file, pair in zip(files, pairs, strict=True) if not file.exists()}
        if new:
            _FEATURES.mkdir(parents=True, exist_ok=True)
            for file, row in zip(new, super().features(list(new.values()), layers), strict=True):
                unfinished = file.with_suffix(f".{os.urandom(8).hex()}")
                row.tofile(unfinished)
                unfinished.replace(file)
        return np.stack([np.fromfile(file, np.float32) for file in files])


def _once(read):
    kept = functools.cache(read)
    return lambda path: kept(path) if path.is_relative_to(_ORDINARY) else read(path)


for _module, _name in (
    (onnx, "_open_session"),
    (onnx, "_open_tokenizer"),
    (encoder, "_open_tokenizer"),
    (encoder, "_mapped_tensors"),
    (cache, "checked_hash"),
):
    setattr(_module, _name, _once(getattr(_module, _name)))
judge.Encoder = _RememberingEncoder
# Neither has threads of its own, so forks can use them.
onnx.OnnxEmbedder()
judge.PairJudge()
