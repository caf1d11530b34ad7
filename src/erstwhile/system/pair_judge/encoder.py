"""Runs the base model, a RoBERTa encoder, in numpy. Training and judging both take a pair's features from here.

The weights are mapped and not read, so that processes share one copy, and the rows of unused words are never touched.
"""

import json
import math
import mmap
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tokenizers import CompiledTokenizer, Tokenizer

from erstwhile.model.judgements import SentencePair
from erstwhile.system.pair_judge import base_model
from erstwhile.system.pretrained.process_wide import ProcessWide

Floats = NDArray[np.float32]

SENTENCE_TOKENS = 62
SENTENCE_CHARACTERS = 1000  # more than those tokens hold of any ordinary text
_BATCH_TOKENS = 256  # more is no faster, and takes more memory

# From the base model's configuration.
_START = 0
_END = 2
_FIRST_POSITION = 2
_HEADS = 12
_EPSILON = 1e-5

# The error function to within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun, from the highest power down.
_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)

# On a busy machine, BLAS's threads wait for each other, and a pair takes three times as long.
_ONE_THREAD = ProcessWide(lambda: threadpool_limits(1, "blas"))


class Encoder:
    """The base model. Several threads may share one."""

    def __init__(self, folder: Path, adapter: Mapping[str, Floats] | None = None) -> None:
        """`adapter` may give a linear layer NAME a low-rank correction, as the matrices NAME.down and NAME.up."""
        self._adapter = adapter or {}
        self._tokenizer = _open_tokenizer(folder / base_model.TOKENIZER)
        self._weights = _mapped_tensors(folder / base_model.WEIGHTS)

    def tokens(self, text: str) -> list[int]:
        """Return the tokens of a text's first `SENTENCE_CHARACTERS`."""
        text = text[:SENTENCE_CHARACTERS].encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        # A `</s>` in the text stays text, and separates nothing.
        return self._tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        ).ids

    def read(self, sentence: str) -> list[int]:
        """Return the tokens of a sentence that count towards its features."""
        return self.tokens(sentence)[:SENTENCE_TOKENS]

    def is_read_whole(self, sentence: str) -> bool:
        """Return whether all of a sentence counts towards its features."""
        return len(sentence) <= SENTENCE_CHARACTERS and len(self.tokens(sentence)) <= SENTENCE_TOKENS

    def features(self, pairs: Sequence[SentencePair], layers: Sequence[int]) -> Floats:
        """Return a row for each pair: for each of `layers`, counted from 1, its first token and its tokens' mean."""
        inputs = [self._input(earlier, later) for earlier, later in pairs]
        with _ONE_THREAD:
            return np.concatenate([self._batch_features(batch, layers) for batch in _batches(inputs)])

    def _input(self, earlier: str, later: str) -> list[int]:
        return [_START, *self.read(earlier), _END, _END, *self.read(later), _END]

    def _batch_features(self, inputs: list[list[int]], layers: Sequence[int]) -> Floats:
        """Run inputs end to end as one matrix, which needs no padding. Only attention takes them one by one."""
        spans = [slice(start, stop) for start, stop in pairwise(accumulate(map(len, inputs), initial=0))]
        states = self._embedded(inputs)
        pooled = {}
        for layer in range(1, max(layers) + 1):
            states = self._layer(f"encoder.layer.{layer - 1}", states, spans)
            pooled[layer] = [np.concatenate([states[span][0], states[span].mean(axis=0)]) for span in spans]
        return np.concatenate([pooled[layer] for layer in layers], axis=1)

    def _embedded(self, inputs: list[list[int]]) -> Floats:
        positions = np.concatenate([np.arange(len(tokens)) for tokens in inputs]) + _FIRST_POSITION
        states = self._weights["embeddings.word_embeddings.weight"][np.concatenate(inputs)]
        states += self._weights["embeddings.position_embeddings.weight"][positions]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        return self._normalised("embeddings.LayerNorm", states)

    def _layer(self, name: str, states: Floats, spans: list[slice]) -> Floats:
        queries = self._linear(f"{name}.attention.self.query", states)
        keys = self._linear(f"{name}.attention.self.key", states)
        values = self._linear(f"{name}.attention.self.value", states)
        attended = np.concatenate([_attention(queries[span], keys[span], values[span]) for span in spans])
        states = states + self._linear(f"{name}.attention.output.dense", attended)
        states = self._normalised(f"{name}.attention.output.LayerNorm", states)
        widened = _gelu(self._linear(f"{name}.intermediate.dense", states))
        states = states + self._linear(f"{name}.output.dense", widened)
        return self._normalised(f"{name}.output.LayerNorm", states)

    def _linear(self, name: str, states: Floats) -> Floats:
        # With few tokens, BLAS is faster with the weights on the left.
        result: Floats = (self._weights[f"{name}.weight"] @ states.T).T
        result += self._weights[f"{name}.bias"]
        if f"{name}.down" in self._adapter:
            narrowed = self._adapter[f"{name}.down"] @ states.T
            result += (self._adapter[f"{name}.up"] @ narrowed).T
        return result

    def _normalised(self, name: str, states: Floats) -> Floats:
        centred: Floats = states - states.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + _EPSILON)
        return centred * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def softmax(scores: Floats) -> Floats:
    """Return the scores as probabilities along the last axis."""
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return probabilities


def _attention(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """Return what the tokens of one input gather from each other."""
    queries, keys, values = (_by_head(states) for states in (queries, keys, values))
    scores = queries @ keys.swapaxes(1, 2)
    scores /= math.sqrt(queries.shape[2])
    gathered = softmax(scores) @ values
    return gathered.swapaxes(0, 1).reshape(queries.shape[1], -1)


def _by_head(states: Floats) -> Floats:
    return np.ascontiguousarray(states).reshape(len(states), _HEADS, -1).swapaxes(0, 1)


def _gelu(states: Floats) -> Floats:
    """Return each x times the normal distribution's share below x. It works in place, which halves its time."""
    size = np.abs(states)
    step = 1 / (1 + size * (_ERF_SCALE / math.sqrt(2)))
    tail = np.zeros_like(states)  # the share above |x|
    for term in _ERF_TERMS:
        tail += term / 2
        tail *= step
    tail *= np.exp(-0.5 * np.square(size))
    tail *= size
    np.maximum(states, 0, out=states)
    states -= tail
    return states


def _batches(inputs: list[list[int]]) -> Iterator[list[list[int]]]:
    batch: list[list[int]] = []
    for tokens in inputs:
        if sum(map(len, batch)) + len(tokens) > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(tokens)
    yield batch


def _open_tokenizer(path: Path) -> CompiledTokenizer:
    return Tokenizer.from_file(path).compile()


def _mapped_tensors(path: Path) -> dict[str, Floats]:
    """Return the float tensors of a safetensors file: a header's length, the header in JSON, and then the data."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data_start = 8 + int.from_bytes(content[:8], "little")
    tensors = {}
    for name, tensor in json.loads(content[8:data_start]).items():
        if tensor.get("dtype") == "F32":
            offset = data_start + tensor["data_offsets"][0]
            values = np.frombuffer(content, "<f4", math.prod(tensor["shape"]), offset)
            tensors[name.removeprefix("roberta.")] = values.reshape(tensor["shape"])
    return tensors
