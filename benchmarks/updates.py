"""Facts that change in plain sentences: does the update come first, and is everything else left in peace?

    python -m benchmarks.updates [CASES] [--among FACTS]
    python -m benchmarks.updates --unrelated TEXTS [TEXTS ...]

CASES is a JSON list of {kind: "update" or "lookalike", first, second, question}. The default, update_cases.json, is
model-labelled and held out: nothing may be trained or tuned on it. FACTS and TEXTS are JSON lists of sentences. It
exits with 1 if a target is missed.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.client import Json
from benchmarks.homes import furnished
from erstwhile.app.memory import LocalMemory
from erstwhile.app.session import Session
from erstwhile.model.records import Author
from erstwhile.system.settings import Settings, load_settings

TARGET = 0.9
MOST_FLAGGED = 0.05
CASES = Path(__file__).with_name("update_cases.json")
MEASURES = {
    "update": "updates that rank above what they outdate",
    "lookalike": "look-alikes left in place",
    "named": "updates whose `similar` names what they outdate",
    "unnamed": "look-alikes whose `similar` does not name the first",
}

_BATCH = 100


def score(memory: LocalMemory, cases: Sequence[Json]) -> dict[str, list[bool]]:
    """Store every first sentence, then every second, and ask each question. Return each case's result, by measure."""
    firsts = [_remember(memory, case["first"]) for case in cases]
    seconds = [_remember(memory, case["second"]) for case in cases]
    results: dict[str, list[bool]] = {measure: [] for measure in MEASURES}
    for case, first, second in zip(cases, firsts, seconds, strict=True):
        hits = memory.search(case["question"])["results"]
        leader = next((hit for hit in hits if hit["id"] in (first["id"], second["id"])), None)
        is_named = any(other["id"] == first["id"] for other in second.get("similar", []))
        if case["kind"] == "update":
            results["update"].append(leader is not None and leader["id"] == second["id"])
            results["named"].append(is_named)
        else:
            results["lookalike"].append(leader is not None and leader["id"] == first["id"] and _stands(leader))
            results["unnamed"].append(not is_named)
    return results


def _stands(hit: Json) -> bool:
    return hit["status"] == "current" and "likely_outdated" not in hit.get("labels", [])


def flagged(memory: LocalMemory, texts: Sequence[str]) -> list[Json]:
    """Store the texts one at a time, and return the replies for those that got a `similar`."""
    stored = [{"text": text} | _remember(memory, text) for text in texts]
    return [one for one in stored if one.get("similar")]


def _remember(memory: LocalMemory, text: str) -> Json:
    stored: Json = memory.remember([{"text": text}])["memories"][0]
    return stored


@contextmanager
def _new_memory(facts: Sequence[str] = ()) -> Iterator[LocalMemory]:
    """Yield a memory that holds these facts. They are not judged against each other, which no figure depends on."""
    with TemporaryDirectory() as folder:
        settings = load_settings(furnished(folder))
        with _opened(settings.model_copy(update={"pair_judge": False})) as memory:
            for start in range(0, len(facts), _BATCH):
                memory.remember([{"text": text} for text in facts[start : start + _BATCH]])
        with _opened(settings) as memory:
            yield memory


@contextmanager
def _opened(settings: Settings) -> Iterator[LocalMemory]:
    """Yield a memory with its models loaded and no background work, so that no figure depends on timing."""
    session = Session(settings, Author("benchmark", "python", "agent"), project="global", background=False)
    with LocalMemory(session) as memory:
        embedder = session.embeddings.model.get(wait=None)
        session.embeddings.judging.model.get(wait=None)
        yield memory
        if embedder:
            session.embeddings.embed_all(session.space(), lambda count: None)


def _report_cases(cases: Sequence[Json], facts: Sequence[str], *, show: bool) -> bool:
    """Print the figures for the cases, and tell whether they meet the target."""
    with _new_memory(facts) as memory:
        results = score(memory, cases)
    for measure, label in MEASURES.items():
        _print_share(label, sum(results[measure]), len(results[measure]))
    kinds = ("update", "lookalike")
    if show:
        for kind in kinds:
            of_kind = [case for case in cases if case["kind"] == kind]
            for case, has_passed in zip(of_kind, results[kind], strict=True):
                if not has_passed:
                    print(f"  {kind}: {case['first']} | {case['second']}")
    return all(sum(results[kind]) >= TARGET * len(results[kind]) for kind in kinds)


def _report_unrelated(path: Path, *, show: bool) -> bool:
    """Print the share of a file's texts that get a `similar`, and tell whether it meets the target."""
    texts = json.loads(path.read_bytes())
    with _new_memory() as memory:
        found = flagged(memory, texts)
    _print_share(f"{path.stem}: got a `similar`", len(found), len(texts))
    if show:
        for one in found:
            print(f"  {one['similar'][0]['text']} | {one['text']}")
    return len(found) <= MOST_FLAGGED * len(texts)


def _print_share(label: str, count: int, total: int) -> None:
    if total:
        print(f"{label:<55}{count} of {total} ({count / total:.1%})", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, nargs="?", default=CASES)
    parser.add_argument("--among", type=Path, help="other facts to store first")
    parser.add_argument("--unrelated", type=Path, nargs="+", help="texts that update nothing, a memory for each file")
    parser.add_argument("--show", action="store_true", help="list the failures")
    arguments = parser.parse_args()
    if arguments.unrelated:
        are_met = [_report_unrelated(path, show=arguments.show) for path in arguments.unrelated]
        return 0 if all(are_met) else 1
    facts = json.loads(arguments.among.read_bytes()) if arguments.among else []
    return 0 if _report_cases(json.loads(arguments.cases.read_bytes()), facts, show=arguments.show) else 1


if __name__ == "__main__":
    sys.exit(main())
