"""The base model in torch, with a low-rank adapter on its upper layers and a linear head. It has no padding."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

LOWER = (0, 1, 2)
UPPER = (3, 4, 5)
RANK = 16
WIDTH = 768
HEADS = 12
SENTENCE_TOKENS = 62
START = 0
END = 2
FIRST_POSITION = 2


class FrozenProduct(torch.autograd.Function):
    """States times fixed weights. It goes through numpy, whose BLAS is a third faster than torch's on some CPUs."""

    @staticmethod
    def forward(context, states: Tensor, weight: Tensor) -> Tensor:
        context.weight = weight.numpy()
        return torch.from_numpy(states.detach().numpy() @ context.weight.T)

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(gradient.contiguous().numpy() @ context.weight), None


class Network(nn.Module):
    """Scores pairs. The lower layers are frozen, so their output for a pair is worked out only once."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.base = {
            key.removeprefix("roberta."): value for key, value in load_file(folder / "model.safetensors").items()
        }
        self.down: dict[str, nn.Parameter] = {}
        self.up: dict[str, nn.Parameter] = {}
        for key, weight in sorted(self.base.items()):
            if weight.ndim == 2 and key.startswith(tuple(f"encoder.layer.{layer}." for layer in UPPER)):
                name = key.removesuffix(".weight")
                outputs, inputs = weight.shape
                self.down[name] = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
                self.up[name] = nn.Parameter(torch.zeros(outputs, RANK))
        self.adapter = nn.ParameterList([*self.down.values(), *self.up.values()])
        features = (2 * len(UPPER) - 1) * WIDTH
        self.head = nn.Linear(features, 3)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    def tokens(self, earlier: str, later: str) -> list[int]:
        """The input for a pair, as the product builds it."""
        first, second = (self.tokenizer.encode(text, add_special_tokens=False).ids for text in (earlier, later))
        return [START, *first[:SENTENCE_TOKENS], END, END, *second[:SENTENCE_TOKENS], END]

    @torch.no_grad()
    def lower(self, inputs: Sequence[list[int]]) -> list[Tensor]:
        """What the frozen layers make of each input, at half precision."""
        lengths = [len(tokens) for tokens in inputs]
        positions = torch.cat([torch.arange(length) for length in lengths]) + FIRST_POSITION
        states = self.base["embeddings.word_embeddings.weight"][[token for tokens in inputs for token in tokens]]
        states += self.base["embeddings.position_embeddings.weight"][positions]
        states += self.base["embeddings.token_type_embeddings.weight"][0]
        states = self._normalised("embeddings.LayerNorm", states)
        for layer in LOWER:
            states = self._layer(layer, states, lengths)
        return [each.half() for each in states.split(lengths)]

    def features(self, lower: Sequence[Tensor]) -> Tensor:
        """The first token and the mean of each upper layer, but of the last only the first token, which is cheaper."""
        lengths = [len(each) for each in lower]
        states = torch.cat(list(lower)).float()
        averaging = torch.block_diag(*(torch.full((1, length), 1 / length) for length in lengths))
        firsts = torch.tensor([0, *lengths[:-1]]).cumsum(0)
        pooled = []
        for layer in UPPER[:-1]:
            states = self._layer(layer, states, lengths)
            pooled += [states[firsts], averaging @ states]
        pooled.append(self._layer(UPPER[-1], states, lengths, firsts))
        return torch.cat(pooled, dim=1)

    def forward(self, lower: Sequence[Tensor]) -> Tensor:
        standardised = (self.features(lower) - self.centre) / self.spread
        return self.head(functional.dropout(standardised, 0.1, self.training))

    def _layer(self, layer: int, states: Tensor, lengths: list[int], firsts: Tensor | None = None) -> Tensor:
        """One layer's output for every token, or only for those at `firsts`."""
        name = f"encoder.layer.{layer}"
        keys = self._linear(f"{name}.attention.self.key", states)
        values = self._linear(f"{name}.attention.self.value", states)
        if firsts is not None:
            states = states[firsts]
        queries = self._linear(f"{name}.attention.self.query", states)
        states = states + self._linear(f"{name}.attention.output.dense", _attention(queries, keys, values, lengths))
        states = self._normalised(f"{name}.attention.output.LayerNorm", states)
        widened = functional.gelu(self._linear(f"{name}.intermediate.dense", states))
        states = states + self._linear(f"{name}.output.dense", widened)
        return self._normalised(f"{name}.output.LayerNorm", states)

    def _linear(self, name: str, states: Tensor) -> Tensor:
        result = FrozenProduct.apply(states, self.base[f"{name}.weight"]) + self.base[f"{name}.bias"]
        if name not in self.down:
            return result
        return result.addmm_(states @ self.down[name].T, self.up[name].T)

    def _normalised(self, name: str, states: Tensor) -> Tensor:
        return functional.layer_norm(states, [WIDTH], self.base[f"{name}.weight"], self.base[f"{name}.bias"])


def _attention(queries: Tensor, keys: Tensor, values: Tensor, lengths: list[int]) -> Tensor:
    """Attention within each input. Neighbouring inputs of one length go together."""
    runs = [(length, len(list(run))) for length, run in groupby(lengths)]
    sizes = [length * count for length, count in runs]
    counts = [count for _, count in runs]
    query_sizes = sizes if len(queries) == len(keys) else counts
    gathered = []
    for count, *parts in zip(counts, queries.split(query_sizes), keys.split(sizes), values.split(sizes), strict=True):
        by_head = [part.view(count, -1, HEADS, WIDTH // HEADS).transpose(1, 2) for part in parts]
        gathered.append(functional.scaled_dot_product_attention(*by_head).transpose(1, 2).reshape(-1, WIDTH))
    return torch.cat(gathered)
