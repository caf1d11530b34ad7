"""Holds the pair judge, and names its version."""

import functools
import hashlib
from typing import TYPE_CHECKING

from erstwhile.model.judgements import SentencePair
from erstwhile.system.pair_judge import HEAD, base_model
from erstwhile.system.pretrained.loader import ModelLoader

if TYPE_CHECKING:
    from erstwhile.system.pair_judge.judge import PairJudge
    from erstwhile.system.pretrained.shared import SharedJudge
    from erstwhile.system.settings import Settings

# Raise this with any change to the code that can change a judgement.
_METHOD = 1
_LONGEST_RETRY_SECONDS = 6 * 3600


class PairJudgeLoader(ModelLoader["PairJudge | SharedJudge"]):
    """The loader of the pair judge. While the setting is off, it neither downloads nor loads anything."""

    def __init__(self, settings: "Settings") -> None:
        super().__init__("pair judge", offline=settings.offline, unload_after=settings.embedder.unload_after)
        self.name = base_model.NAME
        self.is_on = settings.pair_judge
        if not self.is_on:
            self._state = "turned off"

    @property
    def fingerprint(self) -> str:
        """Names all that a judgement depends on, without loading it. One made under another is out of date."""
        return _fingerprint()

    def get(self, *, wait: float | None, download: bool = True) -> "PairJudge | SharedJudge | None":
        return super().get(wait=wait, download=download) if self.is_on else None

    def is_worth_asking(self, pair: SentencePair) -> bool:
        """Tell whether a pair passes the screen, which loads no model. Otherwise both plainly hold."""
        from erstwhile.system.pair_judge.screen import trained_screen

        return trained_screen().passes(pair)

    def is_missing(self) -> bool:
        return self.is_on and not base_model.is_downloaded()

    def _download(self) -> None:
        # A server asks for it unprompted, and a download that breaks off starts over. So each try waits longer.
        self._retry_seconds = min(self._retry_seconds * 2, _LONGEST_RETRY_SECONDS)
        base_model.download()

    def _open(self) -> "PairJudge | SharedJudge":
        shared = self._shared(_open_judge, self.fingerprint)
        if shared is None:
            return _open_judge()
        from erstwhile.system.pretrained.shared import SharedJudge

        return SharedJudge(shared)


def _open_judge() -> "PairJudge":
    from erstwhile.system.pair_judge.judge import PairJudge

    return PairJudge()


@functools.cache
def _fingerprint() -> str:
    base = "".join(base_model.CHECKSUMS.values()).encode()
    return f"{_METHOD}:{hashlib.sha256(base + HEAD.read_bytes()).hexdigest()[:16]}"
