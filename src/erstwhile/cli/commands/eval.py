"""`erstwhile eval`: scores search on the user's own questions."""

from pathlib import Path
from typing import Annotated

import typer

from erstwhile.cli.options import Json, SpaceName, owners_memory
from erstwhile.cli.output import answer, line
from erstwhile.model import limits
from erstwhile.model.replies import Reply, counted

commands = typer.Typer()


@commands.command("eval", epilog="Example: erstwhile eval questions.jsonl --min-recall 0.8")
def evaluate(
    file: Annotated[Path, typer.Argument(help='JSON Lines of {"query": ..., "expected": [id, title or quote]}.')],
    limit: Annotated[int, typer.Option(min=1, max=limits.RESULTS, help="How many hits count.")] = 10,
    min_recall: Annotated[float, typer.Option(min=0, max=1, help="Exit with 1 below this.")] = 0,
    space: SpaceName = None,
    json: Json = False,
) -> None:
    """Score search on your own questions."""
    from erstwhile.app.evaluation import evaluate

    with owners_memory(space) as memory:
        reply = evaluate(memory, file, limit)
    answer(reply, json, _show)
    if reply["recall"] < min_recall:
        raise typer.Exit(1)


def _show(reply: Reply) -> None:
    for case in reply["cases"]:
        rank = (f"{case['rank']:>3}  ", "green") if "rank" in case else ("  -  ", "red")
        line(rank, case["query"])
        for missed in case.get("missed", []):
            line(("missed: ", "yellow"), missed, indent=5)
    figures = f"recall@{reply['limit']} {reply['recall']:.0%}, mean reciprocal rank {reply['mrr']:.2f}"
    line(f"{counted(reply['questions'], 'question')}: ", (figures, "bold"))
