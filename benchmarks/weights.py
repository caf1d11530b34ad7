"""Fits the ranking's weights to LoCoMo and BEAM together, and says how well they carry over to unseen conversations.

    python -m benchmarks.weights DATA --home FOLDER

The model is a softmax over each question's candidate messages, fitted by Newton's method with a small L2 penalty.
Features that these sets never vary keep their weights. It reads private modules, and changes nothing.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.quality import TARGETS, stores
from erstwhile.recall.search.features import WEIGHTS
from erstwhile.recall.search.query import embed, parse
from erstwhile.recall.search.scoring import Scorer
from erstwhile.store.ledger import Selection

FITTED = [name for name in WEIGHTS if name not in ("stated", "turn", "conclusion", "asked_for", "habit")]
SHARE = {"locomo": 0.65, "beam": 0.35}
PENALTY = 2e-3
FOLDS = 5


@dataclass(frozen=True)
class Case:
    data_set: str
    fold: int
    features: np.ndarray  # a row for each candidate passage
    messages: np.ndarray  # its message's id
    evidence: frozenset[str]

    def best(self, weights: np.ndarray) -> np.ndarray:
        """The best passage of each message, best first."""
        order = np.argsort(-(self.features @ weights))
        return order[np.sort(np.unique(self.messages[order], return_index=True)[1])]

    def recall(self, weights: np.ndarray) -> float:
        return len(self.evidence & set(self.messages[self.best(weights)[:10]])) / len(self.evidence)


def gather(data: Path, home: Path) -> list[Case]:
    cases = []
    for name in TARGETS:
        for number, (conversation, memory) in enumerate(stores(data, home, name)):
            session = memory.session
            for asked in conversation.questions:
                space = session.space()
                question = embed(session.embeddings, parse(space, asked.text))
                with space.view() as view:
                    snapshot = space.index_arrays.snapshot(view)
                    ranked = Scorer(view, snapshot, snapshot.visible(view, Selection()), question).rank(100)
                    entries = view.index.entries(ranked.keys.tolist(), texts=False)
                    messages = np.array([view.passage(entries[key].passage).locator for key in ranked.keys.tolist()])
                features = np.stack([ranked.parts[feature] / WEIGHTS[feature] for feature in FITTED], axis=1)
                cases.append(Case(name, number % FOLDS, features, messages, asked.evidence))
    return cases


def fit(cases: list[Case]) -> np.ndarray:
    sizes = {name: sum(case.data_set == name for case in cases) for name in SHARE}
    weights = np.array([WEIGHTS[name] for name in FITTED]) / 2
    for _ in range(6):
        slope, curve = PENALTY * weights, PENALTY * np.eye(len(weights))
        for case in cases:
            best = case.best(weights)
            rows, wanted = case.features[best], np.isin(case.messages[best], list(case.evidence))
            if wanted.any():
                odds = np.exp(rows @ weights - rows[0] @ weights)
                odds, share = odds / odds.sum(), SHARE[case.data_set] / sizes[case.data_set]
                expected = odds @ rows
                slope += share * (expected - rows[wanted].mean(0))
                curve += share * ((rows.T * odds) @ rows - np.outer(expected, expected))
        weights -= 0.8 * np.linalg.solve(curve, slope)
    return weights


def report(label: str, cases: list[Case], weights_of_fold: list[np.ndarray]) -> None:
    recalls = {name: [c.recall(weights_of_fold[c.fold]) for c in cases if c.data_set == name] for name in SHARE}
    print(f"{label}: " + ", ".join(f"{name} {100 * np.mean(values):.1f}" for name, values in recalls.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, required=True)
    arguments = parser.parse_args()
    cases = gather(arguments.data, arguments.home)
    weights = fit(cases)
    print({name: round(float(weight), 2) for name, weight in zip(FITTED, weights, strict=True)})
    report("the weights in use", cases, [np.array([WEIGHTS[name] for name in FITTED])] * FOLDS)
    report("fitted to all", cases, [weights] * FOLDS)
    report("each conversation left out", cases, [fit([c for c in cases if c.fold != fold]) for fold in range(FOLDS)])


if __name__ == "__main__":
    main()
