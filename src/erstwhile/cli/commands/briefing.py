"""Commands that sum up: `brief` and `timeline`."""

from typing import Annotated, Any

import typer

from erstwhile.cli import render
from erstwhile.cli.flags import Json, SpaceName, flags_of
from erstwhile.cli.output import answer, line
from erstwhile.cli.owner import reached_memory
from erstwhile.model import reads
from erstwhile.model.replies import Reply

commands = typer.Typer()

_HEADINGS = {"conversations": "Where work stopped", "open": "Open questions and needs", "related": "Worth a look"}
_DETAILS = {
    "rationale": "because",
    "rejected": "rejected",
    "trigger": "when",
    "anti_trigger": "not when",
    "reason": "because",
    "replaced_by": "replaced by",
}


@commands.command(epilog='Example: erstwhile brief "session storage"')
@flags_of(reads.Brief)
def brief(
    query: Annotated[list[str] | None, typer.Argument(help="A topic or entity; omit for this project.")] = None,
    space: SpaceName = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Sum up what is known about a topic, or about this project."""
    with reached_memory(space) as memory:
        answer(memory.brief(" ".join(query or []), **arguments), json, show)


@commands.command(epilog="Example: erstwhile timeline --about Ana --after 2024")
@flags_of(reads.Timeline)
def timeline(space: SpaceName = None, json: Json = False, **arguments: Any) -> None:
    """List events by date, or with --view changes, what changed in the memory."""
    with reached_memory(space) as memory:
        answer(memory.timeline(**arguments), json, _timeline)


def show(reply: Reply) -> None:
    line((f"Brief: {reply.get('topic') or reply['project']}", "bold"))
    if "hint" in reply:
        line(reply["hint"])
    for name, items in reply.items():
        if isinstance(items, list):
            line()
            line((_HEADINGS.get(name, name.replace("_", " ").capitalize()), "bold"))
            for item in items:
                (_conversation if name == "conversations" else _item)(item)
    if "truncated" in reply:
        line()
        line(("There is more; raise --max-chars to see it.", "dim"))


def _item(item: Reply, label: str = "", indent: int = 2) -> None:
    line((f"{label}: " if label else "- ", "dim"), item["text"], indent=indent)
    warnings = ", ".join(filter(None, [item.get("status"), *item.get("labels", [])]))
    facts = [
        item.get("type"),
        render.period(item),
        f"{item['by']}, {item['at']}" if "by" in item else item["at"],
        "title" in item and f'in "{item["title"]}"',
        item.get("project"),
        "world" in item and f"world {item['world']}",
    ]
    for name, word in _DETAILS.items():
        values = item.get(name, [])
        for value in values if isinstance(values, list) else [values]:
            line((f"{word}: ", "dim"), value, indent=indent + 2)
    about = "".join(f" · {fact}" for fact in facts if fact)
    line((item["citation"], "cyan"), (warnings and f"  {warnings}", "yellow"), (about, "dim"), indent=indent + 2)
    for name, word in (("outcomes", "outcome"), ("against", "against")):
        for other in item.get(name, []):
            _item(other, word, indent + 2)
    _updates(item, indent + 2)


def _updates(item: Reply, indent: int) -> None:
    for newer in item.get("newer", []):
        _item(newer, "newer", indent)
    if "caution" in item:
        line((item["caution"], "yellow"), indent=indent)


def _conversation(item: Reply) -> None:
    branch = f" on {item['branch']}" if "branch" in item else ""
    labels = ("".join(f"  {label}" for label in item.get("labels", [])), "yellow")
    cited = (f"  {item['citation']}", "cyan")
    line(("- ", "dim"), f"{item['at']}{branch}  ", item.get("title", ""), cited, labels, indent=2)
    for role in ("request", "answer"):
        if said := item.get(role):
            line((f"last {role}: ", "dim"), said["text"], (f"  {said['citation']}", "cyan"), indent=4)
    _updates(item, 4)


def _timeline(reply: Reply) -> None:
    if "changes" in reply:
        render.changes(reply)
    else:
        _events(reply)
        render.more(reply)


def _events(reply: Reply) -> None:
    if "timeline" in reply:
        line((reply["timeline"], "bold"), (f"  now: {reply['now']}", "dim"))
    if not reply["events"]:
        line("No dated events found.")
    width = max((len(event["date"]) for event in reply["events"]), default=0)
    for event in reply["events"]:
        _event(event, event["date"].ljust(width))
    if "undated" in reply:
        line()
        line(("Undated", "bold"))
        for event in reply["undated"]:
            _event(event, event.get("date", "-").removeprefix("label:"))


def _event(event: Reply, date: str) -> None:
    edge = f"{event['edge']}: " if "edge" in event else ""
    notes = ", ".join([*(["future"] if event.get("tense") == "future" else []), *event.get("labels", [])])
    line(
        (f"{date}  ", "green"),
        (edge, "dim"),
        event["text"],
        (f"  {event['citation']}", "cyan"),
        (f"  {notes}", "yellow"),
    )
