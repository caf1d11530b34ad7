"""Stores entries' vectors, either with the change that adds the entries or later, from the backlog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from erstwhile.model.errors import Unavailable
from erstwhile.recall.space import Space
from erstwhile.store.similar import Sentence
from erstwhile.store.tables import Tables

if TYPE_CHECKING:
    from erstwhile.system.embedders.base import Vectors


@dataclass(frozen=True, slots=True)
class EmbeddedTexts:
    """The vectors of the texts that a write is expected to index, made before it takes the lock."""

    space: Space
    fingerprint: str  # of the model
    vectors: Mapping[str, "Vectors"]
    seconds_left: float  # of the time that the write may wait for the model


class VectorsNotStored(Exception):
    """A change was rolled back because its vectors couldn't be stored. It can be written again without them."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(type(cause).__name__)
        self.cause = cause


def require_model(stored: str, fingerprint: str) -> None:
    """Refuse a model other than that of the stored vectors, if there are any."""
    if stored not in ("", fingerprint):
        raise Unavailable(
            "The stored vectors are from another model. "
            "Run `erstwhile reindex`, and restart any server that was started before the change."
        )


def store_new(
    tables: Tables, embedded: EmbeddedTexts, vectors: Mapping[int, "Vectors"], sentences: Sequence[Sentence]
) -> None:
    """Store the vectors of entries that this very transaction adds, and pair the sentences among them."""
    try:
        state = tables.index.state()
        _add(tables, state, embedded.fingerprint, vectors)
        if sentences:
            embedded.space.sentence_sketches.pair(
                tables.index, state.get("epoch", ""), embedded.fingerprint, sentences, vectors, are_new=True
            )
    except Exception as error:
        raise VectorsNotStored(error) from error


def store_from_backlog(space: Space, fingerprint: str, epoch: str, vectors: Mapping[int, "Vectors"]) -> None:
    """Store the vectors of those entries that still wait for one, unless the index was rebuilt since `epoch`."""
    # Not durable: a vector that a power cut loses is simply made again.
    with space.database.writing(durable=False) as connection:
        tables = Tables(connection)
        state = tables.index.state()
        require_model(state.get("embedder", ""), fingerprint)
        if state.get("epoch", "") != epoch:
            return
        keys = tables.index.take_from_backlog(list(vectors))
        if not keys:
            return
        _add(tables, state, fingerprint, {key: vectors[key] for key in keys})
        sentences = tables.similar.sentences(keys)
        if sentences:
            space.sentence_sketches.pair(tables.index, epoch, fingerprint, sentences, vectors, are_new=False)
            tables.index.judgements.queue([sentence.entry for sentence in sentences])


def _add(tables: Tables, state: Mapping[str, str], fingerprint: str, vectors: Mapping[int, "Vectors"]) -> None:
    """Store vectors. The first ones of a space decide its model."""
    from erstwhile.recall.index import arrays

    require_model(state.get("embedder", ""), fingerprint)
    if "embedder" not in state:
        first = next(iter(vectors.values()))
        tables.index.set_state("embedder", fingerprint)
        tables.index.set_state("dimensions", str(len(first)))
    tables.index.add_vectors({key: arrays.pack(key, vector) for key, vector in vectors.items()})
