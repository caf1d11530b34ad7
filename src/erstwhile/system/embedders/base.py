"""What the rest of the program needs from an embedding model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """A model that turns texts into vectors."""

    @property
    def fingerprint(self) -> str:
        """The model's identity, which differs whenever the same text would give another vector."""

    @property
    def remote(self) -> bool:
        """Whether another process does the work, so that this machine's cores don't matter."""

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """Return one row of unit length for each text. Raise `Unavailable` on failure."""


def unit(vectors: Vectors) -> Vectors:
    """Return the vectors scaled to length 1."""
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled
