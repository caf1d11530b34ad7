"""Trains the screen that stands before the pair judge. README.md says how to run it."""

import argparse
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from examples import WRITTEN, Example, read

from erstwhile.model.text.terms import is_stop_term, terms
from erstwhile.system.pair_judge.screen import ROLES, PairReader, Screen

SEED = 0
LEAST_TEXTS = 8  # that have a known term
HIDDEN = 32
EPOCHS = 12
BATCH = 128
RATE = 3e-3
WORD_DECAY = 1e-3
WORDS_DROPPED = 0.3  # so that no topic decides
LOOKALIKE_WEIGHT = 0.2  # telling those from updates is the pair judge's work
PASSED = 0.97  # of the development pairs that replace or repeat
# The shares of the examples that are varied in each way.
PADDED = 0.3
ELLIPTIC = 0.2
EDITED = 0.1
SPOKEN = 0.3
NAMED = 0.2
SPEAKERS = ("Ana", "Bruno", "Chidi", "Dana", "Emil", "Farah", "Gus", "Hana")

Arrays = dict[str, np.ndarray]


def rarities_in(examples: Sequence[Example]) -> dict[str, float]:
    """The terms that several texts have, and how rare each is."""
    texts = {text for example in examples for text in (example.earlier, example.later)}
    counts = Counter(term for text in texts for term in set(terms(text)))
    known = sorted(term for term, count in counts.items() if count >= LEAST_TEXTS and term.isalpha())
    return {term: math.log(len(texts) / counts[term]) / math.log(len(texts)) for term in known}


def padded(example: Example, asides: Sequence[str]) -> Example:
    """A written pair with real text around it, or the screen would learn that nothing long is an update."""
    texts = []
    for text in (example.earlier, example.later):
        parts = [text, *random.sample(asides, random.choice([0, 1, 1]))]
        random.shuffle(parts)
        texts.append(" ".join(parts))
    return replace(example, earlier=texts[0], later=texts[1], source="padded")


def spoken(example: Example) -> Example:
    """A pair with a speaker's name before each text."""
    speaker = random.choice(SPEAKERS)
    return replace(example, earlier=f"{speaker}: {example.earlier}", later=f"{speaker}: {example.later}")


def named(example: Example) -> Example:
    """A pair that shares a name, as the texts of one memory often do, whatever they say."""
    name = random.choice(SPEAKERS)
    texts = []
    for text in (example.earlier, example.later):
        words = text.split()
        words.insert(random.randint(0, max(len(words) - 1, 0)), name)
        texts.append(" ".join(words))
    return replace(example, earlier=texts[0], later=texts[1])


def elliptic(example: Example) -> Example:
    """An update that leaves out what has changed: the words that it shares with the earlier sentence."""
    shared = {term for term in terms(example.earlier) if not is_stop_term(term)}
    words = [word for word in example.later.split() if shared.isdisjoint(terms(word))]
    return replace(example, later=" ".join(words), source="elliptic")


def edited(example: Example) -> Example:
    """Real text that is said again with some words changed, or the screen would go by its style alone."""
    words = example.earlier.split()
    for _ in range(random.randint(1, max(len(words) // 4, 1))):
        place = random.randrange(len(words))
        words[place : place + random.randint(0, 2)] = [random.choice(example.later.split())]
    return replace(example, later=" ".join(words), label="replaces", source="edited", is_real=False)


def varied(examples: Sequence[Example]) -> list[Example]:
    """The examples, and more updates that are made from them. Of either kind, some get a speaker or a name."""
    asides = sorted({each.later for each in examples if each.is_real and is_one_sentence(each.later)})
    updates = [example for example in examples if example.label == "replaces"]
    more = [padded(each, asides) for each in updates if random.random() < PADDED]
    more += [elliptic(each) for each in updates if random.random() < ELLIPTIC]
    more += [edited(each) for each in examples if each.is_real and random.random() < EDITED]
    found = []
    for example in (*examples, *more):
        spoken_or_not = spoken(example) if random.random() < SPOKEN else example
        found.append(named(spoken_or_not) if random.random() < NAMED else spoken_or_not)
    return found


def is_one_sentence(text: str) -> bool:
    return bool(re.fullmatch(r"[^.!?]+[.!?]", text))


def gradients(weights: Arrays, measures: np.ndarray, words: np.ndarray, truth: np.ndarray, cost: np.ndarray) -> Arrays:
    """The gradients of a batch's logistic loss."""
    hidden = np.maximum(measures @ weights["measures"] + words @ weights["words"] + weights["bias"], 0)
    scores = hidden @ weights["output"] + weights["offset"]
    errors = cost * (1 / (1 + np.exp(-scores)) - truth) / len(truth)
    back = np.outer(errors, weights["output"]) * (hidden > 0)
    return {
        "measures": measures.T @ back,
        "words": words.T @ back + WORD_DECAY * weights["words"],
        "bias": back.sum(axis=0),
        "output": errors @ hidden,
        "offset": errors.sum(keepdims=True),
    }


def train(examples: Sequence[Example]) -> Arrays:
    """Fit the network with Adam, and return what the product reads. Standardising is folded into the weights."""
    chance = np.random.default_rng(SEED)
    rarities = rarities_in(examples)
    reader = PairReader(rarities)
    examples = varied(examples)
    features = [reader.features(example.earlier, example.later) for example in examples]
    measures = np.array([each.measures for each in features], np.float32)
    centre, spread = measures.mean(axis=0), measures.std(axis=0)
    measures = (measures - centre) / spread
    truth = np.array([example.label != "both" for example in examples], np.float32)
    cost = np.array([LOOKALIKE_WEIGHT if is_lookalike(example) else 1 for example in examples], np.float32)
    shapes = {"measures": (len(centre), HIDDEN), "words": (ROLES * len(rarities), HIDDEN), "output": (HIDDEN,)}
    weights = {name: chance.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {"bias": np.zeros(HIDDEN), "offset": np.zeros(1)}
    weights = {name: values.astype(np.float32) for name, values in weights.items()}
    means = {name: np.zeros_like(values) for name, values in weights.items()}
    squares = {name: np.zeros_like(values) for name, values in weights.items()}
    batches = []
    for _ in range(EPOCHS):
        batches += np.array_split(chance.permutation(len(examples)), len(examples) // BATCH)
    for step, batch in enumerate(batches):
        words = np.zeros((len(batch), len(weights["words"])), np.float32)
        for row, place in zip(words, batch, strict=True):
            found = features[place].words
            row[found] = (chance.random(len(found)) > WORDS_DROPPED) / (1 - WORDS_DROPPED)
        rate = RATE * (1 - step / len(batches))
        for name, gradient in gradients(weights, measures[batch], words, truth[batch], cost[batch]).items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            weights[name] -= rate * means[name] / (np.sqrt(squares[name]) + 1e-8)
    folded = weights["measures"] / spread[:, None]
    return {
        "terms": np.array(list(rarities)),
        "rarities": np.array(list(rarities.values()), np.float32),
        "measures": folded,
        "words": weights["words"].astype(np.float16),
        "bias": weights["bias"] - centre @ folded,
        "output": weights["output"],
        "threshold": np.array(0.0),
    }


def is_lookalike(example: Example) -> bool:
    return example.label == "both" and not example.is_real


def report(screen: Screen, examples: Sequence[Example]) -> None:
    """Print, for each source and true label, the share that passes."""
    passed = defaultdict(list)
    for example in examples:
        passed[f"{example.source} {example.label}"].append(screen.passes((example.earlier, example.later)))
    for group, answers in sorted(passed.items()):
        print(f"{group:24}{len(answers):5}  {np.mean(answers):6.1%}")


def main() -> None:
    """Train, choose the threshold on the development pairs, and write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="what screen_text.py printed")
    parser.add_argument("screen", type=Path, help="the .npz file to write")
    options = parser.parse_args()
    random.seed(SEED)
    examples = read(sorted(WRITTEN.glob("*.jsonl")), is_real=False) + read([options.real], is_real=True)
    development = [example for example in examples if example.is_for_development]
    saved = train([example for example in examples if not example.is_for_development])
    screen = Screen(saved)
    scores = [screen.score((each.earlier, each.later)) for each in development if each.label != "both"]
    saved["threshold"] = np.quantile(scores, 1 - PASSED)
    np.savez_compressed(options.screen, **saved)
    report(Screen(saved), varied(development))


if __name__ == "__main__":
    main()
