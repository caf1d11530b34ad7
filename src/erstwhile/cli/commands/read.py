"""Commands that read, and the layout of a brief, a timeline and a walk of the graph for a person."""

import sys
from collections import defaultdict
from functools import partial
from typing import Annotated, Any

import typer

from erstwhile.cli import render, render_work
from erstwhile.cli.commands.write import declared
from erstwhile.cli.options import Json, SpaceName, flags_of, reached_memory
from erstwhile.cli.output import Styled, answer, line
from erstwhile.cli.render import period
from erstwhile.model import limits
from erstwhile.model.replies import Reply, counted
from erstwhile.model.requests import reads
from erstwhile.model.text.diff import visible
from erstwhile.recall.explore.frames import LAYERS
from erstwhile.system.settings import load_settings

_HEADINGS = {"conversations": "Where work stopped", "open": "Open questions and needs", "related": "Worth a look"}
_DETAILS = {
    "rationale": "because",
    "rejected": "rejected",
    "trigger": "when",
    "anti_trigger": "not when",
    "reason": "because",
    "replaced_by": "replaced by",
}
_MESSAGES = {
    "goal": "began with",
    "earlier_request": "earlier request",
    "request": "last request",
    "rejection": "turned down",
    "failing": "failing",
    "answer": "last answer",
}

commands = typer.Typer()


@commands.command(epilog='Example: erstwhile search "why did we drop Redis?"')
@flags_of(reads.Search)
def search(
    query: Annotated[list[str] | None, typer.Argument(help="A question or keywords; omit to list the newest.")] = None,
    space: SpaceName = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Find memories by meaning and keywords."""
    with reached_memory(space) as memory:
        answer(memory.search(" ".join(query or []), **arguments), json, render.results)


@commands.command(epilog="Example: erstwhile show k7m2x9q4b1cd@2")
@flags_of(reads.Fetch)
def show(
    id: Annotated[str, typer.Argument(help="An id, a citation or a name.")],
    ids: Annotated[list[str] | None, typer.Argument(help="Further ones.")] = None,
    space: SpaceName = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Show records with their history and evidence, or passages with the turns around them."""
    arguments = {"max_chars": limits.REPLY_CHARS} | arguments
    with reached_memory(space) as memory:
        if not ids:
            answer(memory.fetch(id, **arguments), json, render.record)
            return
        reply = memory.fetch(id, ids=ids, **arguments)
        answer(reply, json, render.records)
    sys.exit(1 if "missing" in reply else 0)


@commands.command(epilog="Example: erstwhile log --limit 5")
@flags_of(reads.Log)
def log(
    id: Annotated[str, typer.Argument(help="Only this change or batch, or the changes to this record.")] = "",
    space: SpaceName = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """List the latest changes.

    --order least_certain puts the doubtful first. --unreviewed keeps agents' changes that nobody has checked.
    """
    with reached_memory(space) as memory:
        answer(memory.log(id, **arguments), json, render.changes)


@commands.command(epilog="Example: erstwhile status --json")
@flags_of(reads.Status)
def status(space: SpaceName = None, json: Json = False, **arguments: Any) -> None:
    """Show counts, and the state of the index."""
    show = declared if arguments.get("vocabulary") else partial(render.status, home=str(load_settings().home))
    with reached_memory(space) as memory:
        answer(memory.status(**arguments), json, show)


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
        answer(memory.brief(" ".join(query or []), **arguments), json, show_brief)


@commands.command(epilog="Example: erstwhile timeline --about Ana --after 2024")
@flags_of(reads.Timeline)
def timeline(space: SpaceName = None, json: Json = False, **arguments: Any) -> None:
    """List events, coding sessions and commits by date, or with --view changes, what changed in the memory."""
    with reached_memory(space) as memory:
        answer(memory.timeline(**arguments), json, _timeline)


def show_brief(reply: Reply) -> None:
    """Print a brief, section by section, or its Markdown."""
    if "markdown" in reply:
        print(visible(reply["markdown"].rstrip()))
        if "truncated" in reply:
            line(("There are more rules; raise --max-chars to see them.", "yellow"), stderr=True)
        return
    heading = reply.get("topic") or reply.get("project")
    if not heading:  # Markdown was asked for, and there are no rules
        line(reply["hint"], stderr=True)
        return
    line((f"Brief: {heading}", "bold"))
    if "hint" in reply:
        line(reply["hint"])
    for name, items in reply.items():
        if isinstance(items, list):
            line()
            line((_HEADINGS.get(name, name.replace("_", " ").capitalize()), "bold"))
            for item in items:
                if name == "conversations":
                    _conversation(item)
                else:
                    _item(item)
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
    ]
    if "title" in item:
        facts.append(f'in "{item["title"]}"')
    facts.append(item.get("project"))
    if "world" in item:
        facts.append(f"world {item['world']}")
    for name, word in _DETAILS.items():
        values = item.get(name, [])
        if not isinstance(values, list):
            values = [values]
        for value in values:
            line((f"{word}: ", "dim"), value, indent=indent + 2)
    about = "".join(f" · {fact}" for fact in facts if fact)
    warned = f"  {warnings}" if warnings else ""
    line((item["citation"], "cyan"), (warned, "yellow"), (about, "dim"), indent=indent + 2)
    render_work.code(item, indent + 2)
    for name, word in (("outcomes", "outcome"), ("against", "against"), ("maybe_closed_by", "maybe closed by")):
        for other in item.get(name, []):
            _item(other, word, indent + 2)
    _updates(item, indent + 2)


def _updates(item: Reply, indent: int) -> None:
    for newer in item.get("newer", []):
        _item(newer, "newer", indent)
    for old in item.get("older", []):
        _item(old, "older", indent)
    if "caution" in item:
        line((item["caution"], "yellow"), indent=indent)


def _conversation(item: Reply) -> None:
    branch = f" on {item['branch']}" if "branch" in item else ""
    labels = ("".join(f"  {label}" for label in item.get("labels", [])), "yellow")
    cited = (f"  {item['citation']}", "cyan")
    line(("- ", "dim"), f"{item['at']}{branch}  ", item.get("title", ""), cited, labels, indent=2)
    for role, label in _MESSAGES.items():
        turn = item.get(role)
        if turn:
            line((f"{label}: ", "dim"), turn["text"], (f"  {turn['citation']}", "cyan"), indent=4)
    render_work.progress(item, 4)
    render_work.code(item, 4)
    _updates(item, 4)


def _timeline(reply: Reply) -> None:
    if "changes" in reply:
        render.changes(reply)
    else:
        _events(reply)
        render_work.period(reply)
        render.more(reply)


def _events(reply: Reply) -> None:
    if "timeline" in reply:
        line((reply["timeline"], "bold"), (f"  now: {reply['now']}", "dim"))
    if not (reply["events"] or "sessions" in reply or "commits" in reply):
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
    labels = list(event.get("labels", []))
    if event.get("tense") == "future":
        labels.insert(0, "future")
    notes = ", ".join(labels)
    line(
        (f"{date}  ", "green"),
        (edge, "dim"),
        event["text"],
        (f"  {event['citation']}", "cyan"),
        (f"  {notes}", "yellow"),
    )
    render_work.code(event, 4)


@commands.command(epilog="Example: erstwhile explore Ana --to Acme --valid-at 2024")
@flags_of(reads.Explore)
def explore(
    id: Annotated[str, typer.Argument(help="Where to start: a name or an id.")] = "",
    view: Annotated[str, typer.Option(help="walk, path, tree, communities or frame.")] = "walk",
    space: SpaceName = None,
    json: Json = False,
    **arguments: Any,
) -> None:
    """Walk the graph, or show a path, a tree, communities or an intent frame."""
    with reached_memory(space) as memory:
        answer(memory.explore(id, **{"view": view, "max_chars": limits.REPLY_CHARS} | arguments), json, _show)


def _show(reply: Reply) -> None:
    layouts = {"walk": _walk, "path": _path, "tree": _tree, "communities": _communities, "frame": _frame}
    show_view = layouts[reply["view"]]
    show_view(reply)
    if reply.get("truncated"):
        line(("This is only a part. Raise --limit, or narrow it with --relations.", "dim"))


def _node(node: Reply) -> list[Styled]:
    return [(node["title"], "bold"), *_marks(node), (f"  {node['type']} {node['id']}", "dim")]


def _marks(item: Reply) -> list[Styled]:
    status = item.get("status", "current")
    marks = []
    if status != "current":
        marks.append(status)
    marks += [period(item), *item.get("labels", [])]
    text = ", ".join(mark for mark in marks if mark)
    if "code" in item:
        text += f": {'; '.join(item['code'])}"
    if not text:
        return []
    return [(f"  ({text})", "yellow")]


def _fact(claim: Reply, *words: Styled) -> None:
    line(*words, *_marks(claim), (f"  {claim.get('citation', '')}", "cyan"), indent=2)


def _edges(reply: Reply) -> None:
    titles = {node["id"]: node["title"] for node in reply["nodes"]}
    for edge in reply["edges"]:
        _fact(edge, titles[edge["from"]], (f" -{edge['relation']}-> ", "green"), titles[edge["to"]])


def _walk(reply: Reply) -> None:
    for node in reply["nodes"][:1]:
        line(*_node(node))
    for claim in reply.get("values", []):
        _fact(claim, (f"{claim['relation']}: ", "green"), claim["value"])
    _edges(reply)
    if not reply["edges"] and not reply.get("truncated"):
        line("No edges lead anywhere from here.", indent=2)


def _path(reply: Reply) -> None:
    line(f"A path of {counted(reply['length'], 'step')}:" if reply["found"] else reply["note"])
    _edges(reply)


def _tree(reply: Reply) -> None:
    if not reply["nodes"] and not reply.get("truncated"):
        line("No hierarchies yet. They are made of relations such as subtopic_of, part_of and contains.")
    children = defaultdict(list)
    for node in reply["nodes"]:
        children[node.get("parent")].append(node)
    waiting = children[None][::-1]
    while waiting:
        node = waiting.pop()
        line(*_node(node), indent=2 * node["depth"])
        waiting += children[node["id"]][::-1]


def _communities(reply: Reply) -> None:
    if not reply["communities"] and not reply.get("truncated"):
        line("No edges yet, so no communities.")
    for community in reply["communities"]:
        line((", ".join(community["hubs"]), "bold"), (f"  {counted(community['size'], 'record')}", "dim"))
    for node in reply.get("nodes", []):
        line(*_node(node), indent=2)


def _frame(reply: Reply) -> None:
    line(*_node(reply))
    parts = reply | reply.get("layers", {})
    for name in ("roles", *LAYERS, "signals", "discrepancies"):
        if name in reply.get("empty", []):
            line((name.capitalize(), "green"), ("  empty", "yellow"))
        elif name in parts:
            line((name.capitalize(), "green"))
            for entry in parts[name]:
                _entry(entry)


def _entry(entry: Reply) -> None:
    via = f"  via {entry['via']}" if "via" in entry else ""
    line(*_node(entry), (via, "dim"), *_marks(entry.get("claim", {})), indent=2)
    fields = ", ".join(f"{name}: {value}" for name, value in entry.get("fields", {}).items())
    for detail in filter(None, [entry.get("text"), fields]):
        line((detail, "dim"), indent=4)
