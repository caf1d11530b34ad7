"""Trains the pair judge's adapter and head. README.md says how to run it."""

import argparse
import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from examples import LABELS, WRITTEN, Example, read, report
from huggingface_hub import snapshot_download
from network import UPPER, WIDTH, Network
from sklearn.linear_model import LogisticRegression
from torch import Tensor

BASE = "cross-encoder/nli-MiniLM2-L6-H768"
BASE_COMMIT = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"
SEED = 0
BATCH = 16
ADAPTER_RATE = 8e-4
HEAD_RATE = 5e-5
WARM_UP = 0.06  # of the run
PROBE_EXAMPLES = 600
LEARNT_LOSS = 0.05  # an example below this is left out of the next epoch, most of the time
LEARNT_KEPT = 0.35
SMOOTHING = 0.02
# Both are in the order of LABELS. `replaces` must be more likely than not, and the rest were chosen on the development
# pairs. Training never counts `same` as wrong for real text, so it comes out too likely and is shifted down.
THRESHOLDS = (0.5, 0.4, 0.6)
BIAS_SHIFT = (0.0, 0.0, -2.0)

States = dict[Example, Tensor]


def lower_states(network: Network, examples: Sequence[Example], cache: Path) -> States:
    """The frozen layers' output for each example. What is not in the cache folder is worked out and added to it."""
    cache.mkdir(exist_ok=True)
    parts = sorted(cache.glob("*.pt"))
    known = {tokens: states for part in parts for tokens, states in torch.load(part).items()}
    inputs = {example: tuple(network.tokens(example.earlier, example.later)) for example in examples}
    missing = sorted(set(inputs.values()) - known.keys(), key=len)
    added = {}
    for start in range(0, len(missing), BATCH):
        batch = missing[start : start + BATCH]
        added.update(zip(batch, network.lower(batch), strict=True))
    if added:
        torch.save(added, cache / f"{len(parts)}.pt")
    known |= added
    return {example: known[tokens] for example, tokens in inputs.items()}


@torch.no_grad()
def features(network: Network, states: Sequence[Tensor]) -> Tensor:
    """The head's input for many pairs."""
    return torch.cat([network.features(states[start : start + BATCH]) for start in range(0, len(states), BATCH)])


def start_head(network: Network, examples: Sequence[Example], states: States) -> None:
    """Fit the head on frozen features first, so that a random head does not mislead the adapter."""
    sample = random.sample(examples, PROBE_EXAMPLES)
    rows = features(network, [states[example] for example in sample])
    network.centre, network.spread = rows.mean(dim=0), rows.std(dim=0)
    standardised = (rows - network.centre) / network.spread
    probe = LogisticRegression(C=0.002).fit(standardised.numpy(), [LABELS.index(each.label) for each in sample])
    network.head.load_state_dict({"weight": torch.tensor(probe.coef_), "bias": torch.tensor(probe.intercept_)})


def train_epoch(
    network: Network, optimiser: torch.optim.Optimizer, examples: list[Example], states: States, shares: np.ndarray
) -> dict[Example, float]:
    """Go once through the examples and return each one's loss. `shares` has each batch's part of the full rates."""
    network.train()
    losses = {}
    for start, share in zip(range(0, len(examples), BATCH), shares, strict=True):
        batch = sorted(examples[start : start + BATCH], key=lambda example: len(states[example]))
        for group, rate in zip(optimiser.param_groups, (ADAPTER_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * float(share)
        logs = network([states[example] for example in batch]).log_softmax(dim=1)
        allowed = torch.tensor([example.allowed for example in batch])
        loss = -logs.masked_fill(~allowed, -torch.inf).logsumexp(dim=1)
        optimiser.zero_grad()
        (loss.mean() - SMOOTHING * logs.mean()).backward()
        torch.nn.utils.clip_grad_norm_(network.adapter.parameters(), 1.0)
        optimiser.step()
        losses.update(zip(batch, loss.tolist(), strict=True))
    return losses


def train(network: Network, examples: list[Example], states: States, epochs: int) -> None:
    """Train the adapter and the head together, at rates that rise briefly and then fall to nothing."""
    groups = [{"params": network.adapter.parameters()}, {"params": network.head.parameters()}]
    optimiser = torch.optim.AdamW(groups, fused=True)
    losses = dict.fromkeys(examples, np.inf)
    for epoch in range(epochs):
        chosen = [each for each in examples if losses[each] > LEARNT_LOSS or random.random() < LEARNT_KEPT]
        random.shuffle(chosen)
        progress = (epoch + np.arange(0, len(chosen), BATCH) / len(chosen)) / epochs
        shares = np.interp(progress, [0, WARM_UP, 1], [0, 1, 0])
        losses |= train_epoch(network, optimiser, chosen, states, shares)
        loss = np.mean(list(losses.values()))
        print(f"epoch {epoch + 1}: {len(chosen)} pairs, loss {loss:.3f}, {time.process_time():.0f} s", flush=True)


@torch.no_grad()
def arrays(network: Network) -> dict[str, np.ndarray]:
    """What the product reads. Standardising is folded into the head, and the last layer's mean gets no weight."""
    weights = (network.head.weight / network.spread).T
    saved = {
        "layers": np.array(UPPER) + 1,
        "weights": torch.cat([weights, torch.zeros(WIDTH, len(LABELS))]).numpy(),
        "bias": (network.head.bias - network.centre @ weights + torch.tensor(BIAS_SHIFT)).numpy(),
        "thresholds": np.array(THRESHOLDS, np.float32),
    }
    for name in network.down:
        saved[f"{name}.down"] = network.down[name].half().numpy()
        saved[f"{name}.up"] = network.up[name].half().numpy()
    return saved


def main() -> None:
    """Train, write the file, and score it on the development pairs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="what real_text.py printed")
    parser.add_argument("cache", type=Path, help="a folder for the frozen layers' output")
    parser.add_argument("head", type=Path, help="the .npz file to write")
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    random.seed(SEED)
    torch.manual_seed(SEED)
    torch.set_num_threads(1)

    files = ["tokenizer.json", "model.safetensors"]
    network = Network(Path(snapshot_download(BASE, revision=BASE_COMMIT, allow_patterns=files)))
    examples = read(sorted(WRITTEN.glob("*.jsonl")), is_real=False) + read([options.real], is_real=True)
    states = lower_states(network, examples, options.cache)
    training = [example for example in examples if not example.is_for_development]
    development = [example for example in examples if example.is_for_development]
    print(f"{len(training)} pairs to train on, {len(development)} for development", flush=True)

    start_head(network, training, states)
    train(network, training, states, options.epochs)
    saved = arrays(network)
    np.savez(options.head, **saved)

    rows = features(network, [states[example] for example in development])
    scores = rows @ torch.tensor(saved["weights"][:-WIDTH]) + torch.tensor(saved["bias"])
    probabilities = scores.softmax(dim=1).numpy()
    report(development, probabilities, THRESHOLDS)
    with (options.cache / "development.tsv").open("w", encoding="utf-8") as file:
        for each, row in zip(development, probabilities, strict=True):
            print(*row.round(3), each.source, each.label, repr(each.earlier), repr(each.later), sep="\t", file=file)


if __name__ == "__main__":
    main()
