"""Makes any model's cosines mean what the default's do, and notices a service that swaps its model.

Thresholds elsewhere take unrelated texts to have a cosine near 0. Many models put them at 0.7 or more, because all
their vectors share one direction. Subtracting the mean of some varied sentences removes it.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from erstwhile.model.errors import Unavailable
from erstwhile.system import disk
from erstwhile.system.embedders.base import Embedder, Vectors, unit

# A change to these changes the vectors of centred models: raise the version with it.
_VERSION = 1
_SENTENCES = (
    "The ferry to the islands leaves at a quarter past six.",
    "Knead the dough until it stops sticking to the bowl.",
    "Our invoice for October was paid twice by mistake.",
    "Why does the compiler reject this generic function?",
    "Her grandmother kept bees behind the old schoolhouse.",
    "Take one tablet with water, no more than three times a day.",
    "The striker missed a penalty in the last minute.",
    "Glaciers carve valleys with steep sides and flat floors.",
    "I would rather sit by the window, if nobody minds.",
    "The tenant must give two months' notice in writing.",
    "git rebase stopped with a conflict in src/parser.c",
    "A minor chord sounds darker than a major one.",
    "Parliament postponed the vote on the fishing quota.",
    "lol no way, did he really say that?!",
    "Prime numbers grow rarer, but never run out.",
    "The left rear tyre loses pressure overnight.",
    "Monks copied the chronicle in the twelfth century. Only four leaves survive, and they were found in the binding "
    "of a later account book, cut into strips.",
    "Thanks, that works.",
    "Prune the roses before the buds begin to swell.",
    "Interest rates rose, and house prices fell soon after.",
    "The telescope needs a cold, dry and very dark site.",
    "Our toddler refuses to wear shoes.",
    "Blue linen jacket, size 40",
    "The second act drags, though the lighting is superb.",
    "Could you move Thursday's interview to the afternoon?",
    "Octopuses can taste with their arms.",
    "The database ran out of disk space during the backup. We freed some by deleting old logs, and added an alert so "
    "that someone hears of it sooner next time.",
    "He felt lonely after everyone had gone home.",
    "Welding galvanised steel gives off poisonous fumes.",
    "Is it ever right to break a promise?",
    "Mañana habrá tormentas en toda la costa.",
    "Der Aufzug ist seit Montag außer Betrieb.",
    "Elle collectionne les timbres depuis son enfance.",
    "图书馆周末不开门。",
    "Шахматный турнир закончился вничью.",
    "この靴下は洗うと縮みます。",
)
_CROWDED = 0.15  # the mean cosine of unrelated texts above which vectors are centred
_SAME_MODEL = 0.99  # services round differently from call to call


class Calibrated:
    """An embedder that centres another's vectors, and checks that a service still runs the same model."""

    def __init__(self, inner: Embedder, home: Path) -> None:
        self._inner = inner
        self.remote = inner.remote
        self.swapped = False
        folder = home / "embedders" / hashlib.sha256(f"{_VERSION} {inner.fingerprint}".encode()).hexdigest()[:16]
        witness = inner.embed(_SENTENCES[:1])[0]
        rows = _load(folder, witness)
        if rows is None:
            rows = _save(folder, _measure(inner, witness))
        self._witness, self._document_mean, self._query_mean = rows
        # A local model is known by its files; a service's only by what it answers.
        behaviour = f":{_name(rows)}" if inner.remote else ""
        centring = f":centred-{_VERSION}" if self._document_mean.any() else ""
        self.fingerprint = inner.fingerprint + behaviour + centring

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        if query or not self.remote:
            vectors = self._inner.embed(texts, query=query)
        else:
            # Vectors that will be stored travel with a sentence whose vector is known.
            vectors = self._inner.embed([*texts, _SENTENCES[0]])
            if not _is_same_model(vectors[-1], self._witness):
                self.swapped = True
                raise Unavailable("The embedding service now runs another model. Run `erstwhile reindex`.")
        return unit(vectors[: len(texts)] - (self._query_mean if query else self._document_mean))


def _measure(embedder: Embedder, witness: Vectors) -> Vectors:
    """Return three rows: the witness, what to subtract from documents, and what to subtract from queries."""
    documents = embedder.embed(_SENTENCES)
    cosines = (documents @ documents.T)[np.triu_indices(len(documents), 1)]
    if cosines.mean() < _CROWDED:
        return np.stack([witness, np.zeros_like(witness), np.zeros_like(witness)])
    return np.stack([witness, documents.mean(axis=0), embedder.embed(_SENTENCES, query=True).mean(axis=0)])


def _is_same_model(first: Vectors, second: Vectors) -> bool:
    return first.shape == second.shape and float(first @ second) > _SAME_MODEL


def _name(rows: Vectors) -> str:
    return hashlib.sha256(rows.tobytes()).hexdigest()[:16]


def _load(folder: Path, witness: Vectors) -> Vectors | None:
    """Return the saved measurement of the model that gave this witness, or None.

    A file is named for its content, so one that is damaged or half-written is passed over.
    """
    for path in sorted(folder.glob("*.f32")):
        content = path.read_bytes()
        if len(content) == 3 * witness.nbytes:
            rows = np.frombuffer(content, "<f4").reshape(3, -1)
            if _name(rows) == path.stem and _is_same_model(rows[0], witness):
                return rows
    return None


def _save(folder: Path, rows: Vectors) -> Vectors:
    """Save a measurement and return the one to use: of processes that measured at once, the first one's."""
    disk.make_folder(folder)
    with FileLock(folder / "lock", mode=0o600):
        earlier = _load(folder, rows[0])
        if earlier is not None:
            return earlier
        disk.replace_file(folder / f"{_name(rows)}.f32", rows.astype("<f4").tobytes())
    return rows
