"""Scores search on the user's own questions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from erstwhile.app.memory import LocalMemory
from erstwhile.files.readers.file import File
from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import Reply, ReplyRecord
from erstwhile.model.text.terms import contains, fold

_SHAPE = 'Write one for each line, like {"query": "where does Ana live?", "expected": ["ID, title or quote"]}.'


@dataclass(frozen=True, slots=True)
class _Score(ReplyRecord):
    """How one question fared."""

    query: str
    recall: float
    rank: int | None  # of the first hit that was expected
    missed: list[str]


def evaluate(memory: LocalMemory, path: Path, limit: int) -> Reply:
    """Search for each question in a file, and return the recall and the mean reciprocal rank."""
    scored = []
    for place, case in _cases(path):
        try:
            scored.append(_score(memory, case, limit))
        except Refused as error:
            raise Refused(f"{path}, {place}: {error}") from None
    if not scored:
        raise Refused(f"{path} holds no question. {_SHAPE}")
    reciprocal_ranks = [1 / case.rank if case.rank else 0 for case in scored]
    return {
        "questions": len(scored),
        "limit": limit,
        "recall": round(mean(case.recall for case in scored), 3),
        "mrr": round(mean(reciprocal_ranks), 3),
        "cases": [case.as_reply() for case in scored],
    }


def _cases(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each case of a file of JSON Lines or of one JSON list, after its place in the file."""
    try:
        text = File(path).text()
    except OSError as error:
        raise NotFound(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if text.lstrip().startswith("["):
        for number, case in enumerate(_decoded(text, str(path)), 1):
            yield f"item {number}", case
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", _decoded(line, f"Line {number} of {path}")


def _decoded(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{where} is not valid JSON: {error}. {_SHAPE}") from None


def _score(memory: LocalMemory, case: Any, limit: int) -> _Score:
    """Search as a user of the library would. Whatever else the case holds is passed on as arguments."""
    arguments = {name.strip().lower(): value for name, value in case.items()} if isinstance(case, dict) else {}
    query = arguments.pop("query", None) or arguments.pop("question", None)
    expected = arguments.pop("expected", None)
    if isinstance(expected, str):
        expected = [expected]
    is_list_of_texts = isinstance(expected, list) and all(isinstance(text, str) and text for text in expected)
    if not (query and expected and is_list_of_texts):
        raise Refused(f"A question needs `query` and `expected`. {_SHAPE}")
    arguments |= {"limit": limit, "max_chars": limits.REPLY_CHARS}
    hits = memory.search(query, **arguments)["results"]
    ranks = {text: _rank_of(text, hits) for text in expected}
    found = [rank for rank in ranks.values() if rank]
    return _Score(
        query=query,
        recall=len(found) / len(ranks),
        rank=min(found, default=None),
        missed=[text for text, rank in ranks.items() if not rank],
    )


def _rank_of(expected: str, hits: list[Reply]) -> int | None:
    return next((rank for rank, hit in enumerate(hits, 1) if _is_expected(expected, hit)), None)


def _is_expected(expected: str, hit: Reply) -> bool:
    """Tell whether a hit is the one meant: by its id or its source's, its title or locator, or words in its text."""
    cited = parse_citation(expected)
    if cited:
        return cited[0] in (hit["id"], hit.get("source"))
    names = (name_key(hit["title"]), name_key(hit.get("locator", "")))
    return name_key(expected) in names or contains(fold(hit["text"]), fold(expected))
