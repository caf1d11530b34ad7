"""Importing this fetches the real model into the ordinary cache, and reads its files there once for the process."""

import functools

from erstwhile.system.embedders import cache, onnx

if not onnx.is_downloaded(onnx.DEFAULT_MODEL):
    onnx.download(onnx.DEFAULT_MODEL)
_ORDINARY = cache.folder(onnx.DEFAULT_MODEL)


def _once(read):
    kept = functools.cache(read)
    return lambda path: kept(path) if path.is_relative_to(_ORDINARY) else read(path)


for _module, _name in ((onnx, "_open_session"), (onnx, "_open_tokenizer"), (cache, "checked_hash")):
    setattr(_module, _name, _once(getattr(_module, _name)))
onnx.OnnxEmbedder()  # it has no threads of its own, so forks can use it
