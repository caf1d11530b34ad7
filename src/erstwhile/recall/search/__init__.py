"""Search, in five steps: parse and embed (`query`), `rank`, `load` and `present`.

`app/tools/search.py` calls them in order. `scoring`, `features` and `keywords` are the arithmetic behind `rank`,
and `fold` holds the rules by which `load` puts the old under the current.
"""

from typing import Any


def found(space: Any, view: Any, request: Any, question: Any, project: str, reach: Any = None) -> Any:
    """Return the prompt hook's matches in their former shape."""
    from functools import partial
    from types import SimpleNamespace

    from erstwhile.recall.search.load import find
    from erstwhile.recall.search.present import hit_of

    best = find(space, view, request, question, project, count=60, reach=reach)

    def show(match: Any) -> Any:
        return hit_of(best.ranking, match).as_reply()

    return SimpleNamespace(hits=[(match, partial(show, match)) for match in best.matches])
