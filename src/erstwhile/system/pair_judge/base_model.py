"""The pretrained model under the pair judge: which it is, and its files in the Hugging Face cache.

The head suits these very weights, so the commit and each file's checksum are pinned. Only `download` uses the network.
"""

from pathlib import Path

from erstwhile.model.errors import Unavailable
from erstwhile.system.pretrained import cache

NAME = "cross-encoder/nli-MiniLM2-L6-H768"
COMMIT = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
MEGABYTES = 330
TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
CHECKSUMS = {
    TOKENIZER: "82139106e603ee4e1d5bc99d056ccbed5a92bc24848b1b5a7137c26e00d0dbf6",
    WEIGHTS: "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35",
}
WITHOUT_IT = "Without it, close claims are shown together, unlabelled."


def is_downloaded() -> bool:
    """Return whether the files are in the cache. Loading them is what finds damage."""
    return cache.find(_ON_HUB) is not None


def download() -> None:
    """Fetch the files into the cache, unless they are there and sound."""
    if cache.is_sound(_ON_HUB):
        return
    from erstwhile.system.pretrained.download import fetch

    fetch(_ON_HUB)


def checked_folder() -> Path:
    """Return the folder of the files, or raise `Unavailable` unless they are those that the head was trained on."""
    found = cache.find(_ON_HUB)
    if found is None:
        raise Unavailable(f"The pair judge's model {NAME} is not downloaded. Run `erstwhile setup` while online.")
    folder, _ = found
    for name, checksum in CHECKSUMS.items():
        if not _matches(folder / name, checksum):
            raise Unavailable(
                f"{name} of {NAME} is damaged, or not the file that the pair judge was trained on. "
                f"Delete {cache.folder(NAME)}, check any HF_ENDPOINT, then run `erstwhile setup` while online."
            )
    return folder


def _matches(path: Path, checksum: str) -> bool:
    try:
        return cache.checked_hash(path) == checksum
    except (OSError, ValueError):
        return False


def _needed_files(has: cache.Has) -> list[str]:
    for name in CHECKSUMS:
        if not has(name):
            raise FileNotFoundError(name)
    return list(CHECKSUMS)


_ON_HUB = cache.HubModel(
    NAME,
    _needed_files,
    role="The pair judge's model",
    if_refused="Check any HF_ENDPOINT and HF_TOKEN, or set `pair_judge = false` in config.toml.",
    meanwhile=WITHOUT_IT,
    commit=COMMIT,
)
