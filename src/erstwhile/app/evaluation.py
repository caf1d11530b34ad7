"""Scores search on the user's own questions."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from erstwhile.app.memory import Memory
from erstwhile.files.readers.file import File
from erstwhile.model import limits
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.identity import name_key
from erstwhile.model.records import parse_citation
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.text.terms import contains, fold

_SHAPE = 'Write one for each line, like {"query": "where does Ana live?", "expected": ["ID, title or quote"]}.'


def evaluate(memory: Memory, path: Path, limit: int) -> Reply:
    scored = []
    for place, case in _cases(path):
        try:
            scored.append(_score(memory, case, limit))
        except Refused as error:
            raise Refused(f"{path}, {place}: {error}") from None
    if not scored:
        raise Refused(f"{path} holds no question. {_SHAPE}")
    return {
        "questions": len(scored),
        "limit": limit,
        "recall": round(mean(case["recall"] for case in scored), 3),
        "mrr": round(mean(1 / case["rank"] if "rank" in case else 0 for case in scored), 3),
        "cases": scored,
    }


def _cases(path: Path) -> Iterator[tuple[str, Any]]:
    """JSON Lines, or one JSON list."""
    try:
        text = File(path).text()
    except OSError as error:
        raise NotFound(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if text.lstrip().startswith("["):
        yield from ((f"item {n}", case) for n, case in enumerate(_decoded(text, str(path)), 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"line {number}", _decoded(line, f"Line {number} of {path}")


def _decoded(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused(f"{where} is not valid JSON: {error}. {_SHAPE}") from None


def _score(memory: Memory, case: Any, limit: int) -> Reply:
    arguments = {name.strip().lower(): value for name, value in case.items()} if isinstance(case, dict) else {}
    query, expected = arguments.pop("query", None) or arguments.pop("question", None), arguments.pop("expected", None)
    wanted = [expected] if isinstance(expected, str) else expected
    if not (query and wanted and isinstance(wanted, list) and all(isinstance(one, str) and one for one in wanted)):
        raise Refused(f"A question needs `query` and `expected`. {_SHAPE}")
    hits = memory.search(query, **arguments | {"limit": limit, "max_chars": limits.REPLY_CHARS})["results"]
    ranks = {one: next((rank for rank, hit in enumerate(hits, 1) if _is(one, hit)), 0) for one in wanted}
    return without_empty(
        query=query,
        recall=sum(map(bool, ranks.values())) / len(ranks),
        rank=min(filter(None, ranks.values()), default=None),
        missed=[one for one, rank in ranks.items() if not rank],
    )


def _is(expected: str, hit: Reply) -> bool:
    """By its id or its source's, its title or locator, or words that stand in its text."""
    if cited := parse_citation(expected):
        return cited[0] in (hit["id"], hit.get("source"))
    names = (name_key(hit["title"]), name_key(hit.get("locator", "")))
    return name_key(expected) in names or contains(fold(hit["text"]), fold(expected))
