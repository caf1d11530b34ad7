"""Reads the labelled pairs, splits them, and scores a judge's answers on them."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LABELS = ("replaces", "both", "same")
WRITTEN = Path(__file__).with_name("pairs")
DEVELOPMENT_PERCENT = 8


@dataclass(frozen=True)
class Example:
    """A pair. Of real text it is known only that the later sentence does not replace the earlier."""

    earlier: str
    later: str
    label: str
    source: str
    is_real: bool

    @property
    def allowed(self) -> list[bool]:
        """Which of the labels are right."""
        return [label != "replaces" if self.is_real else label == self.label for label in LABELS]

    @property
    def is_for_development(self) -> bool:
        """Whether it is kept out of training, as are then all pairs with the same earlier sentence."""
        share = DEVELOPMENT_PERCENT * (2 if self.is_real else 1)
        return zlib.crc32(self.earlier.encode()) % 100 < share


def read(paths: Iterable[Path], *, is_real: bool) -> list[Example]:
    """The pairs of some JSON lines files."""
    examples = []
    for path in paths:
        for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            source = row["source"] if is_real else path.stem
            examples.append(Example(row["earlier"], row["later"], row["label"], source, is_real))
    return examples


def report(examples: Sequence[Example], probabilities: np.ndarray, thresholds: Sequence[float]) -> None:
    """Print, for each source and true label, the share of each answer."""
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    for example, row in zip(examples, probabilities, strict=True):
        likeliest = row.argmax()
        answer = LABELS[likeliest] if row[likeliest] >= thresholds[likeliest] else "unsure"
        answers[f"{example.source} {example.label}"][answer] += 1
        answers["all real" if example.is_real else f"all {example.label}"][answer] += 1
    for group, counts in sorted(answers.items()):
        shares = "  ".join(f"{answer} {counts[answer] / counts.total():4.0%}" for answer in (*LABELS, "unsure"))
        print(f"{group:24}{counts.total():5}  {shares}", flush=True)
