"""The embedding model: loaded as a server would load it, but never downloaded."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from erstwhile.doctor.results import Result, failure, ok
from erstwhile.model.errors import Unavailable
from erstwhile.providers import model as loading
from erstwhile.settings import Settings

_SENTENCES = ["The train to the coast leaves at noon.", "The coastal train departs at midday.", "Bake the plums."]


def check_model(settings: Settings) -> tuple[Result, str]:
    """Also the model's fingerprint, if it works."""
    with _model(settings) as model:
        if (embedder := model.get(wait=None, download=False)) is None:
            return _failure(settings, f"{model.name} is {model.state.removesuffix('.')}."), ""
        try:
            one, alike, unlike = embedder.embed(_SENTENCES)
        except Unavailable as error:
            return _failure(settings, str(error)), ""
    if not one @ alike > one @ unlike:
        return _failure(settings, f"{model.name} can't tell a rewording from an unrelated sentence."), ""
    return ok("model", f"{model.name} embeds, in {len(one)} dimensions."), embedder.fingerprint


@contextmanager
def _model(settings: Settings) -> Iterator[loading.Model]:
    """In a home of its own, since a model's first use leaves its calibration there. The result says what it logs."""
    level = loading.logger.level
    loading.logger.setLevel(logging.ERROR)
    try:
        with TemporaryDirectory() as home:
            with suppress(OSError):
                shutil.copytree(settings.home / "embedders", Path(home, "embedders"))
            with closing(loading.Model(settings.model_copy(update={"home": Path(home)}))) as model:
                yield model
    finally:
        loading.logger.setLevel(level)


def _failure(settings: Settings, summary: str) -> Result:
    table = f"[embedder] in {settings.home / 'config.toml'}"
    if settings.embedder.provider != "onnx":
        return failure("model", summary, f"Start the service, or correct {table}.")
    if settings.embedder.is_folder:
        return failure("model", summary, f"Put the model's files back, or correct {table}.")
    return failure("model", summary, "Run `erstwhile setup` while online.")
