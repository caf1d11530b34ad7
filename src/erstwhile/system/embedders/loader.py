"""Holds the embedding model that the settings choose."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.system.pretrained.loader import ModelLoader
from erstwhile.system.settings import Settings
from erstwhile.system.settings.sections import EmbedderSettings

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Embedder
    from erstwhile.system.embedders.remote import Api

_RETRY_SERVICE_SECONDS = 10

NO_RUNTIME = "ONNX Runtime is not installed, as happens where it has no build for the system or the version of Python."
TO_SEARCH_BY_MEANING = (
    "To search by meaning too, install Erstwhile with `--python 3.12`, or choose a provider such as `ollama` under "
    "[embedder] in config.toml."
)


class EmbedderLoader(ModelLoader["Embedder"]):
    """The loader of the embedding model. One that a service runs is neither downloaded nor unloaded."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chosen = settings.embedder
        self.remote = self._chosen.provider != "onnx"
        self.name = f"{self._chosen.provider}:{self._chosen.model}" if self.remote else self._chosen.model
        self.fingerprint = ""  # of the model as it was last loaded
        unload_after = 0 if self.remote else self._chosen.unload_after
        super().__init__("model", offline=settings.offline, unload_after=unload_after)
        if self.remote:
            self._retry_seconds = _RETRY_SERVICE_SECONDS
            self._loading_state = "waiting for its service"
        self.lacks_runtime = not self.remote and find_spec("onnxruntime") is None
        if self.lacks_runtime:
            self._state = f"unavailable: {NO_RUNTIME}"

    def be_discreet(self) -> None:
        """Keep paths and a service's host out of the model's name and state, for callers from elsewhere."""
        super().be_discreet()
        if self._chosen.is_folder:
            self.name = Path(self.name).name

    def get(self, *, wait: float | None, download: bool = True) -> "Embedder | None":
        if self.lacks_runtime:
            return None
        if getattr(self._model, "swapped", False):
            self._unload()
        return super().get(wait=wait, download=download)

    def is_missing(self) -> bool:
        from erstwhile.system.embedders import onnx

        chosen = self._chosen
        if self.remote or self.lacks_runtime or chosen.is_folder:
            return False
        return not onnx.is_downloaded(chosen.model, chosen.file)

    def _download(self) -> None:
        from erstwhile.system.embedders import onnx

        onnx.download(self._chosen.model, self._chosen.file)

    def _open(self) -> "Embedder":
        embedder = self._chosen_embedder()
        self.fingerprint = embedder.fingerprint
        return embedder

    def _chosen_embedder(self) -> "Embedder":
        settings = self._settings
        chosen = self._chosen
        if chosen.is_default:
            return self._local_embedder()
        from erstwhile.system.embedders.calibration import Calibrated
        from erstwhile.system.embedders.remote import RemoteEmbedder

        if chosen.provider == "onnx":
            return Calibrated(self._local_embedder(), settings.home)
        # boto3 may ask other hosts for credentials, wherever the endpoint is.
        if settings.offline and (chosen.provider == "bedrock" or not chosen.is_loopback):
            raise Unavailable("`offline` forbids a provider beyond this machine. Unset it, or choose a local embedder.")
        return Calibrated(RemoteEmbedder(_api(chosen), chosen, self.closing), settings.home)

    def _local_embedder(self) -> "Embedder":
        from erstwhile.system.embedders import onnx
        from erstwhile.system.embedders.recipe import LocalModel

        chosen = LocalModel.of(self._chosen)
        open_model = partial(onnx.OnnxEmbedder, chosen)
        shared = self._shared(open_model, onnx.version(chosen))
        if shared is None:
            return open_model()
        from erstwhile.system.pretrained.shared import SharedEmbedder

        return SharedEmbedder(shared)


def _api(chosen: EmbedderSettings) -> "Api":
    from erstwhile.system.embedders.bedrock import Bedrock
    from erstwhile.system.embedders.http import Ollama, OpenAi

    if chosen.provider == "bedrock":
        return Bedrock(chosen)
    return Ollama(chosen) if chosen.provider == "ollama" else OpenAi(chosen)
