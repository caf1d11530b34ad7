"""Replies, laid out for a person."""

from erstwhile.cli.output import Styled, counted, line
from erstwhile.model.replies import Reply, compact, headline, shorten

_STATUS = {"current": "green", "future": "cyan", "retracted": "red"}


def _about(hit: Reply) -> list[Styled]:
    facts = [
        hit.get("type") or hit.get("kind"),
        f"{hit['by']}, {hit['at'][:10]}",
        hit.get("kind") == "passage" and f'in "{headline(hit["title"])}"',
        hit.get("world") and f"world {hit['world']}",
        hit.get("project"),
    ]
    status = (hit["status"], _STATUS.get(hit["status"], "yellow"))
    return [(hit["citation"], "cyan"), "  ", status, ("".join(f" · {fact}" for fact in facts if fact), "dim")]


def _brief_line(label: str, hit: Reply, indent: int = 3) -> None:
    line((f"{label}: ", "dim"), hit["text"], (f"  {hit['status']}, {hit['citation']}", "dim"), indent=indent)


def results(reply: Reply) -> None:
    if not reply["results"]:
        line("Nothing found.")
    for number, hit in enumerate(reply["results"], 1):
        text = " ".join(hit["text"].split())
        named = hit["kind"] in ("note", "entity", "source") and not text.lstrip("# ").startswith(
            hit["title"].rstrip("…")
        )
        title = [(f"{hit['title']}: ", "bold")] * named
        line((f"{number}. ", "dim"), *title, shorten(text, 400))
        line(*_about(hit), indent=3)
    if "next_offset" in reply:
        line((f"More with --offset {reply['next_offset']}.", "dim"))


def record(reply: Reply) -> None:
    if reply["kind"] != "claim":
        line((reply["title"], "bold"))
    line(*_about(reply))
    if "latest" in reply:
        line((f"This wording has been revised. The latest is {reply['latest']}.", "yellow"))
    line()
    line(reply["text"])
    line()
    if "relation" in reply:
        line(("triple: ", "dim"), f"{reply['subject']} -{reply['relation']}-> {reply.get('object') or reply['value']}")
    names = ("source", "locator", "previous", "next", "publisher", "tags", "aliases", "confidence", "next_offset")
    for name, value in [*((name, reply[name]) for name in names if name in reply), *reply.get("fields", {}).items()]:
        line((f"{name}: ", "dim"), _value(value))
    _provenance(reply)


def _value(value: object) -> str:
    words = value if isinstance(value, list) and value else [value]
    return ", ".join(map(str, words)) if all(isinstance(word, str) for word in words) else compact(value)


def _provenance(reply: Reply) -> None:
    evidence = {found["assertion"]: found for found in reply.get("evidence", [])}
    for said in reply.get("assertions", []):
        line((f"{said.get('stance', 'said')}: ", "dim"), f"{said['by']}, {said['at']}  {said.get('text', '')}")
        if found := evidence.get(said["id"]):
            where = "  ".join(found[name] for name in ("title", "passage", "url", "commit", "path") if name in found)
            line(f'"{found["quote"]}"  ' if "quote" in found else "", (where, "dim"), indent=3)
    for link in reply.get("links", []):
        _brief_line(link["kind"] + (" (incoming)" if link["direction"] == "in" else ""), link, 0)
    for hit in reply.get("cited_by", []):
        _brief_line("cited by", hit, 0)
    for old in reply.get("history", []):
        line(
            (f"{old['citation']}: ", "dim"),
            old["text"],
            (f"  {old['by']}, {old['at']}  {old.get('reason', '')}", "dim"),
        )


def written(reply: Reply) -> None:
    for item in [*reply.get("memories", []), *reply.get("revisions", [])]:
        what = item.get("outcome") or item["action"]
        line((what, "green"), " ", (item.get("citation", item["id"]), "cyan"), (f"  {item.get('status', '')}", "dim"))
        if "note" in item:
            line(item["note"], indent=3)
    if "source" in reply:
        redacted = f", {counted(reply['redacted'], 'secret')} redacted" if "redacted" in reply else ""
        line(("kept ", "green"), (reply["source"], "cyan"), f"  {counted(len(reply['passages']), 'passage')}{redacted}")
    line((f"Undo with: erstwhile undo {reply['change']}" if "change" in reply else "Nothing needed changing.", "dim"))


def changes(reply: Reply) -> None:
    if not reply["changes"]:
        line("No changes yet.")
    for change in reply["changes"]:
        who = f" by {change['by']} ({change['channel']}), {change['at'][:16].replace('T', ' ')} UTC"
        line((change["id"], "cyan"), "  ", (change["verb"], "bold"), (who, "dim"))
        extras = [
            change.get("reason") and f"because: {change['reason']}",
            change.get("more_operations") and f"and {change['more_operations']:,} more",
            change.get("passages_added") and f"{counted(change['passages_added'], 'passage')} added",
            change.get("passages_removed") and f"{counted(change['passages_removed'], 'passage')} removed",
            change.get("batch") and f"part of batch {change['batch']}",
        ]
        for op in change.get("operations", []):
            detail = "  ".join(str(op[name]) for name in ("id", "status", "link", "valid_until") if name in op)
            line((f"{op['op']} {op['kind']}: ", "dim"), op.get("text", ""), (f"  {detail}", "dim"), indent=3)
            if "was" in op:
                line((f"was: {op['was']}", "dim"), indent=6)
        for extra in filter(None, extras):
            line((extra, "dim"), indent=3)


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_plain(item)}" for name, item in value.items())
    return ", ".join(map(_plain, value)) if isinstance(value, list) else str(value)


def table(reply: Reply) -> None:
    for name, value in reply.items():
        line((f"{name.replace('_', ' '):<20}", "dim"), _plain(value))


def imported(reply: Reply) -> None:
    kept = f"{counted(reply['passages'], 'new passage')} in {counted(reply['sources'], 'source')}"
    line(f"Read {counted(reply['files'], 'file')}: ", (kept, "green"), f", {reply['unchanged']:,} unchanged.")
    if reply["redacted"]:
        line((f"Redacted {counted(reply['redacted'], 'secret')}.", "yellow"))
    if "skipped" in reply:
        line((f"Left out: {', '.join(f'{what} {count:,}' for what, count in reply['skipped'].items())}.", "dim"))
    if "batch" in reply:
        line((f"Undo with: erstwhile undo {reply['batch']}", "dim"))
