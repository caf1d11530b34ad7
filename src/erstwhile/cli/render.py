"""Replies, laid out for a person."""

from erstwhile.cli.output import Styled, line
from erstwhile.model.records import GLOBAL
from erstwhile.model.replies import Reply, compact, counted, headline, shorten, without_empty
from erstwhile.model.time.periods import UNKNOWN

_STATUS = {"current": "green", "future": "cyan", "retracted": "red"}
_RELATED = {
    "claims": "was cited for",
    "newer": "newer",
    "history": "before",
    "disputed_by": "disputed by",
    "changed_premises": "changed premise",
    "clashing_premises": "clashing premise",
}


def _about(hit: Reply) -> list[Styled]:
    facts = [
        hit.get("type") or hit.get("kind"),
        f"{hit['by']}, {hit['at'][:10]}",
        hit.get("kind") == "passage" and f'in "{headline(hit["title"])}"',
        period(hit),
        hit.get("world") and f"world {hit['world']}",
        hit.get("project"),
    ]
    status = (hit["status"], _STATUS.get(hit["status"], "yellow"))
    labels = ("".join(f", {label}" for label in hit.get("labels", [])), "yellow")
    return [(hit["citation"], "cyan"), "  ", status, labels, ("".join(f" · {fact}" for fact in facts if fact), "dim")]


def period(hit: Reply) -> str:
    start, end = (hit.get(name, "").removeprefix("label:") for name in ("valid_from", "valid_until"))
    if hit.get("valid_until") == UNKNOWN:
        return f"from {start}, now over" if start else "now over"
    return " ".join(filter(None, [start and f"from {start}", end and f"until {end}"]))


def _brief_line(label: str, hit: Reply, indent: int = 3) -> None:
    facts = ", ".join(filter(None, [hit["status"], period(hit) or f"said {hit['at'][:10]}", hit["citation"]]))
    line((f"{label}: ", "dim"), hit["text"], (f"  {facts}", "dim"), indent=indent)


def _related(hit: Reply, indent: int) -> None:
    for name, label in _RELATED.items():
        for other in hit.get(name, []):
            if "status" in other:  # else an earlier wording, which `_provenance` shows
                _brief_line(label, other, indent)


def results(reply: Reply) -> None:
    if not reply["results"]:
        line("Nothing found.")
    elif "weak" in reply:
        line((reply["weak"], "yellow"))
    for number, hit in enumerate(reply["results"], 1):
        text = " ".join(hit["text"].split())
        named = hit["kind"] in ("note", "entity", "source") and not text.lstrip("# ").startswith(
            hit["title"].rstrip("…")
        )
        title = [(f"{hit['title']}: ", "bold")] * named
        line((f"{number}. ", "dim"), *title, shorten(text, 400))
        line(*_about(hit), indent=3)
        _related(hit, 3)
        if "why" in hit:
            parts = ", ".join(f"{name.replace('_', ' ')} {part:+}" for name, part in hit["why"].items())
            line((f"score {hit['score']}: {parts}", "dim"), indent=3)
    more(reply)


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
    names: tuple[str, ...] = ("source", "locator", "previous", "next", "publisher", "tags", "aliases", "merged_into")
    names += ("confidence", "importance", "strength", "next_offset")
    for name, value in [*((name, reply[name]) for name in names if name in reply), *reply.get("fields", {}).items()]:
        line((f"{name}: ", "dim"), _value(value))
    if voices := reply.get("corroboration", {}).get("by"):
        named = (
            next(voice[name] for name in ("publisher", "title", "path", "commit") if name in voice) for voice in voices
        )
        line(("corroboration: ", "dim"), f"{reply['corroboration']['count']} ({', '.join(named)})")
    _related(reply, 0)
    _provenance(reply)
    if "made_in" in reply:
        _made_in(reply["made_in"])


def _made_in(made: Reply) -> None:
    facts = (f"{name} {made[name]}" for name in ("source", "branch", "commit") if name in made)
    line(("made in: ", "dim"), made.get("title", "a conversation that isn't kept here"))
    line((", ".join(facts), "dim"), indent=3)
    for message in made.get("exchange", []):
        line((f"{message['by']}: ", "bold"), message["text"], (f"  {message['id']}", "dim"), indent=3)


def _value(value: object) -> str:
    words = value if isinstance(value, list) and value else [value]
    return ", ".join(map(str, words)) if all(isinstance(word, str) for word in words) else compact(value)


def _provenance(reply: Reply) -> None:
    evidence = {found["assertion"]: found for found in reply.get("evidence", [])}
    for said in reply.get("assertions", []):
        line(
            (f"{said.get('stance', 'said')}: ", "dim"),
            f"{said['by']}, {said['at']}  {period(said)}  {said.get('text', '')}",
            (f"  {said['id']}", "dim"),
        )
        if found := evidence.get(said["id"]):
            where = "  ".join(found[name] for name in ("title", "passage", "url", "commit", "path") if name in found)
            line(f'"{found["quote"]}"  ' if "quote" in found else "", (where, "dim"), indent=3)
    for link in reply.get("links", []):
        _brief_line(link["kind"] + (" (incoming)" if link["direction"] == "in" else ""), link, 0)
    for hit in reply.get("cited_by", []):
        _brief_line("cited by", hit, 0)
    for old in (old for old in reply.get("history", []) if "change" in old):
        line(
            (f"{old['citation']}: ", "dim"),
            old["text"],
            (f"  {old['by']}, {old['at']}  {old.get('reason', '')}", "dim"),
        )


def written(reply: Reply) -> None:
    for item in [*reply.get("memories", []), *reply.get("revisions", [])]:
        what = item.get("outcome") or item["action"]
        facts = ", ".join(filter(None, [_scope(item), item.get("status"), period(item), *item.get("labels", [])]))
        style = "yellow" if what == "proposed" else "green"
        line((what, style), " ", (item.get("citation", item["id"]), "cyan"), (f"  {facts}", "dim"))
        _effects(item)
    for item in reply.get("verdicts", []):
        line((item.get("verdict", "proposed"), "green"), " ", (item["id"], "cyan"))
    if "source" in reply:
        redacted = f", {counted(reply['redacted'], 'secret')} redacted" if "redacted" in reply else ""
        line(("kept ", "green"), (reply["source"], "cyan"), f"  {counted(len(reply['passages']), 'passage')}{redacted}")
    if "space" in reply:
        line((f"In the space {reply['space']}, by a route.", "dim"))
    if "suggestion" in reply:
        line(("Much was stored lately. `erstwhile reflect` lists what may need tending.", "dim"))
    if "proposal" in reply:
        line((f"A proposal waits: erstwhile review diff {reply['proposal']}", "yellow"))
    if "change" in reply:
        line((f"Undo with: erstwhile undo {reply['change']}", "dim"))
    elif "proposal" not in reply:
        line(("Nothing needed changing.", "dim"))


def _scope(item: Reply) -> str:
    if "project" not in item:
        return ""
    return "in every project" if item["project"] == GLOBAL else f"in {item['project']}"


def _effects(item: Reply) -> None:
    if "note" in item:
        line(item["note"], indent=3)
    for name in ("ended", "disputed_by"):
        if name in item:
            line((f"{name.replace('_', ' ')}: ", "dim"), ", ".join(item[name]), indent=3)
    for old in item.get("similar", []):
        line(("similar: ", "yellow"), old["text"], indent=3)
        line((f"If that is outdated: erstwhile revise {old['id']} end --others {item['id']}", "dim"), indent=6)


def changes(reply: Reply) -> None:
    if not reply["changes"]:
        line("No changes found.")
    for change in reply["changes"]:
        who = f" by {headline(change['by'], 200)} ({change['channel']}), {change['at'][:16].replace('T', ' ')} UTC"
        line((change["id"], "cyan"), "  ", (change["verb"], "bold"), (who, "dim"))
        extras = [
            change.get("reason") and f"because: {change['reason']}",
            "certainty" in change and f"certainty {change['certainty']:g}",
            change.get("unverified_model") and f"model, unverified: {headline(change['unverified_model'], 200)}",
            change.get("accepted_by") and f"accepted by {change['accepted_by']}",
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
            line((str(extra), "dim"), indent=3)
        _verdicts(change)
    more(reply)


def _verdicts(change: Reply) -> None:
    for given in change.get("verdicts", []):
        word = (given["verdict"], {"agree": "green", "dissent": "red"}.get(given["verdict"], "dim"))
        reason = f": {given['reason']}" if "reason" in given else ""
        line(word, (f" by {headline(given['by'], 200)}", "dim"), reason, indent=3)
    if "more_verdicts" in change:
        line((f"and {counted(change['more_verdicts'], 'earlier verdict')}", "dim"), indent=3)


def status(reply: Reply, home: str) -> None:
    counts = (counted(count, noun, "entities" * (noun == "entity")) for noun, count in reply["counts"].items())
    model = reply["model"]
    rows = without_empty(
        version=reply["version"],
        **{"server": reply["server"]} if "server" in reply else {"home": home},
        space=reply["space"],
        holds=", ".join(counts),
        proposals="proposals" in reply and f"{reply['proposals']:,} waiting for `erstwhile review`",
        agents_reach=", ".join(f"{space['name']} ({space['mode']})" for space in reply["spaces"]),
        you_are=reply["actor"],
        project=reply["project"],
        all_projects=", ".join(reply.get("projects", [])),
        worlds=", ".join(reply.get("worlds", [])),
        vocabularies=", ".join(reply["vocabulary"]["names"]),
        model=model["name"] + f", {model['state']}" * (model["state"] not in ("ready", "not loaded")),
        pending_embeddings=reply["pending_embeddings"],
        dashboard=reply.get("dashboard"),
    )
    for name, value in rows.items():
        line((f"{name.replace('_', ' '):<20}", "dim"), f"{value:,}" if isinstance(value, int) else value)


def imported(reply: Reply, default_space: str) -> None:
    kept = f"{counted(reply['passages'], 'new passage')} in {counted(reply['sources'], 'source')}"
    if "memories" in reply or "revisions" in reply:
        kept += f", {counted(reply.get('memories', 0), 'memory', 'memories')}"
        kept += f" and {counted(reply.get('revisions', 0), 'revision')}"
    if reply["files"] or reply["unchanged"] or "failed" not in reply:
        line(f"Read {counted(reply['files'], 'file')}: ", (kept, "green"), f", {reply['unchanged']:,} unchanged.")
    if reply["redacted"]:
        line((f"Redacted {counted(reply['redacted'], 'secret')}.", "yellow"))
    if "skipped" in reply:
        line((f"Left out: {', '.join(f'{what} {count:,}' for what, count in reply['skipped'].items())}.", "dim"))
    if "dry_run" in reply:
        line(f"This was a dry run, and wrote nothing to {', '.join(reply.get('spaces', ['any space']))}.")
    for space in reply["spaces"] if "batch" in reply else ():
        line((f"Undo with: erstwhile undo {reply['batch']}{f' --space {space}' * (space != default_space)}", "dim"))


def more(reply: Reply) -> None:
    if "next_offset" in reply:
        line((f"More with --offset {reply['next_offset']}.", "dim"))


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
