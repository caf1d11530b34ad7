"""Lays out the tools' replies for a person at a terminal. They arrive as JSON, from this home or from a server."""

from erstwhile.cli import render_code, render_work
from erstwhile.cli.output import Styled, line
from erstwhile.model.records import GLOBAL
from erstwhile.model.replies import Reply, compact, counted, headline, shorten, without_empty
from erstwhile.model.time.periods import UNKNOWN
from erstwhile.model.time.showing import minute_words

_STATUS_STYLES = {"current": "green", "future": "cyan", "retracted": "red"}
_VERDICT_STYLES = {"agree": "green", "dissent": "red"}
_RELATED = {
    "claims": "was cited for",
    "newer": "newer",
    "older": "likely outdated",
    "history": "before",
    "disputed_by": "disputed by",
    "changed_premises": "changed premise",
    "clashing_premises": "clashing premise",
}
_RECORD_MEMBERS = (
    *("source", "locator", "previous", "next", "publisher", "tags", "aliases", "merged_into"),
    *("confidence", "importance", "strength", "next_offset"),
)


def results(reply: Reply) -> None:
    """Print the reply of `search`."""
    if not reply["results"]:
        line("Nothing found.")
    elif "weak" in reply:
        line((reply["weak"], "yellow"))
    for number, hit in enumerate(reply["results"], 1):
        text = " ".join(hit["text"].split())
        if hit.get("step") == "files":
            text = ", ".join(hit["text"].splitlines())
        heading: list[Styled] = [(f"{number}. ", "dim")]
        if _needs_title(hit, text):
            heading.append((f"{hit['title']}: ", "bold"))
        line(*heading, shorten(text, 400))
        line(*_facts(hit), indent=3)
        render_work.code(hit, 3)
        _related(hit, 3)
        render_work.lead_up(hit, 3)
        render_work.sequel(hit, 3)
        if "why" in hit:
            parts = ", ".join(f"{name.replace('_', ' ')} {part:+}" for name, part in hit["why"].items())
            line((f"score {hit['score']}: {parts}", "dim"), indent=3)
    more(reply)


def records(reply: Reply) -> None:
    """Print the reply of `fetch` for several ids."""
    for result in reply["results"]:
        record(result)
        line()
    for missing in reply.get("missing", []):
        line((missing["error"], "red"), stderr=True)


def record(reply: Reply) -> None:
    """Print the reply of `fetch`."""
    if reply["kind"] != "claim":
        line((reply["title"], "bold"))
    line(*_facts(reply))
    render_work.code(reply, 0)
    if "latest" in reply:
        line((f"This wording has been revised. The latest is {reply['latest']}.", "yellow"))
    if "digest" in reply:
        render_work.digest(reply["digest"], 0)
    line()
    line(reply["text"])
    line()
    if "relation" in reply:
        line(("triple: ", "dim"), f"{reply['subject']} -{reply['relation']}-> {reply.get('object') or reply['value']}")
    members = [(name, reply[name]) for name in _RECORD_MEMBERS if name in reply]
    for name, value in [*members, *reply.get("fields", {}).items()]:
        line((f"{name}: ", "dim"), _value(value))
    corroboration = reply.get("corroboration", {})
    if corroboration.get("by"):
        names = [_present(voice, "publisher", "title", "path", "commit")[0] for voice in corroboration["by"]]
        line(("corroboration: ", "dim"), f"{corroboration['count']} ({', '.join(names)})")
    _related(reply, 0)
    render_code.code_lines(reply)
    _assertions(reply)
    _links(reply)
    _earlier_wordings(reply)
    if "made_in" in reply:
        _made_in(reply["made_in"])
    render_work.sequel(reply, 0)
    render_work.turns(reply, "before")
    render_work.turns(reply, "after")


def written(reply: Reply) -> None:
    """Print the reply of any tool that writes."""
    for item in [*reply.get("memories", []), *reply.get("revisions", [])]:
        what = item.get("outcome") or item["action"]
        facts = ", ".join(filter(None, [_scope(item), item.get("status"), period(item), *item.get("labels", [])]))
        style = "yellow" if what == "proposed" else "green"
        line((what, style), " ", (item.get("citation", item["id"]), "cyan"), (f"  {facts}", "dim"))
        _effects(item)
    for item in reply.get("verdicts", []):
        line((item.get("verdict", "proposed"), "green"), " ", (item["id"], "cyan"))
    if "source" in reply:
        kept = counted(len(reply["passages"]), "passage")
        if "redacted" in reply:
            kept += f", {counted(reply['redacted'], 'secret')} redacted"
        line(("kept ", "green"), (reply["source"], "cyan"), f"  {kept}")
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


def changes(reply: Reply) -> None:
    """Print the changes in a reply of `log` or `timeline`."""
    if not reply["changes"]:
        line("No changes found.")
    for change in reply["changes"]:
        at = minute_words(change["at"])
        who = f" by {headline(change['by'], 200)} ({change['channel']}), {at}"
        undone = f" · undone by {change['undone_by']}" if "undone_by" in change else ""
        line((change["id"], "cyan"), "  ", (change["verb"], "bold"), (who, "dim"), (undone, "yellow"))
        for operation in change.get("operations", []):
            _operation(operation)
        for remark in _remarks(change):
            line((remark, "dim"), indent=3)
        _verdicts(change)
    more(reply)


def status(reply: Reply, home: str) -> None:
    """Print the reply of `status`."""
    counts = []
    for noun, count in reply["counts"].items():
        plural = "entities" if noun == "entity" else ""
        counts.append(counted(count, noun, plural))
    model = reply["model"]["name"]
    if reply["model"]["state"] not in ("ready", "not loaded"):
        model += f", {reply['model']['state']}"
    place = {"server": reply["server"]} if "server" in reply else {"home": home}
    rows = without_empty(
        version=reply["version"],
        **place,
        space=reply["space"],
        holds=", ".join(counts),
        proposals=f"{reply['proposals']:,} waiting for `erstwhile review`" if "proposals" in reply else "",
        agents_reach=", ".join(f"{space['name']} ({space['mode']})" for space in reply["spaces"]),
        you_are=reply["actor"],
        project=reply["project"],
        all_projects=", ".join(reply.get("projects", [])),
        worlds=", ".join(reply.get("worlds", [])),
        vocabularies=", ".join(reply["vocabulary"]["names"]),
        model=model,
        pending_embeddings=f"{reply['pending_embeddings']:,}",
        dashboard=reply.get("dashboard"),
    )
    for name, value in rows.items():
        line((f"{name.replace('_', ' '):<20}", "dim"), value)


def imported(reply: Reply, default_space: str) -> None:
    """Print an import's report."""
    kept = f"{counted(reply['passages'], 'new passage')} in {counted(reply['sources'], 'source')}"
    if "memories" in reply or "revisions" in reply:
        kept += f", {counted(reply.get('memories', 0), 'memory', 'memories')}"
        kept += f" and {counted(reply.get('revisions', 0), 'revision')}"
    if reply["files"] or reply["unchanged"] or "failed" not in reply:
        line(f"Read {counted(reply['files'], 'file')}: ", (kept, "green"), f", {reply['unchanged']:,} unchanged.")
    if reply["redacted"]:
        line((f"Redacted {counted(reply['redacted'], 'secret')}.", "yellow"))
    if "skipped" in reply:
        skipped = ", ".join(f"{what} {count:,}" for what, count in reply["skipped"].items())
        line((f"Left out: {skipped}.", "dim"))
    if "dry_run" in reply:
        line(f"This was a dry run, and wrote nothing to {', '.join(reply.get('spaces', ['any space']))}.")
    if "batch" in reply:
        for space in reply["spaces"]:
            option = "" if space == default_space else f" --space {space}"
            line((f"Undo with: erstwhile undo {reply['batch']}{option}", "dim"))


def more(reply: Reply) -> None:
    """Print how to get the next page, if there is one."""
    if "next_offset" in reply:
        line((f"More with --offset {reply['next_offset']}.", "dim"))


def period(hit: Reply) -> str:
    """Word when a hit holds, such as "from 2020 until 2024". It is "" for one without dates."""
    start = hit.get("valid_from", "").removeprefix("label:")
    end = hit.get("valid_until", "").removeprefix("label:")
    if hit.get("valid_until") == UNKNOWN:
        return f"from {start}, now over" if start else "now over"
    words = []
    if start:
        words.append(f"from {start}")
    if end:
        words.append(f"until {end}")
    return " ".join(words)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _present(item: Reply, *names: str) -> list[str]:
    """Return the values of those of these members that an item has."""
    return [str(item[name]) for name in names if name in item]


def _needs_title(hit: Reply, text: str) -> bool:
    """Tell whether a hit has a title of its own that its text doesn't begin with."""
    if hit["kind"] not in ("note", "entity", "source"):
        return False
    return not text.lstrip("# ").startswith(hit["title"].rstrip("…"))


def _facts(hit: Reply) -> list[Styled]:
    """Return the line under a hit: its citation, status and labels, who said it when, and where it applies."""
    facts = [render_work.step_of(hit) or hit.get("type") or hit.get("kind"), f"{hit['by']}, {hit['at'][:10]}"]
    if hit.get("kind") == "passage":
        facts.append(f'in "{headline(hit["title"])}"')
    facts.append(period(hit))
    if hit.get("world"):
        facts.append(f"world {hit['world']}")
    facts.append(hit.get("project"))
    return [
        (hit["citation"], "cyan"),
        "  ",
        (hit["status"], _STATUS_STYLES.get(hit["status"], "yellow")),
        ("".join(f", {label}" for label in hit.get("labels", [])), "yellow"),
        ("".join(f" · {fact}" for fact in facts if fact), "dim"),
    ]


def _short_hit(label: str, hit: Reply, indent: int) -> None:
    time = period(hit) or f"said {hit['at'][:10]}"
    facts = ", ".join(filter(None, [hit["status"], time, hit["citation"]]))
    line((f"{label}: ", "dim"), hit["text"], (f"  {facts}", "dim"), indent=indent)
    render_work.code(hit, indent + 2)


def _related(hit: Reply, indent: int) -> None:
    for name, label in _RELATED.items():
        for other in hit.get(name, []):
            if "status" in other:  # else it is one of `_earlier_wordings`
                _short_hit(label, other, indent)


def _value(value: object) -> str:
    """Show a text, or a list of texts, as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return compact(value)


def _assertions(reply: Reply) -> None:
    evidence_of = {evidence["assertion"]: evidence for evidence in reply.get("evidence", [])}
    for assertion in reply.get("assertions", []):
        line(
            (f"{assertion.get('stance', 'said')}: ", "dim"),
            f"{assertion['by']}, {assertion['at']}  {period(assertion)}  {assertion.get('text', '')}",
            (f"  {assertion['id']}", "dim"),
        )
        evidence = evidence_of.get(assertion["id"])
        if evidence:
            quote = f'"{evidence["quote"]}"  ' if "quote" in evidence else ""
            where = "  ".join(_present(evidence, "title", "passage", "url", "commit", "path"))
            line(quote, (where, "dim"), indent=3)


def _links(reply: Reply) -> None:
    for link in reply.get("links", []):
        label = f"{link['kind']} (incoming)" if link["direction"] == "in" else link["kind"]
        _short_hit(label, link, 0)
    for hit in reply.get("cited_by", []):
        _short_hit("cited by", hit, 0)


def _earlier_wordings(reply: Reply) -> None:
    for old in reply.get("history", []):
        if "change" in old:
            facts = f"{old['by']}, {old['at']}  {old.get('reason', '')}"
            line((f"{old['citation']}: ", "dim"), old["text"], (f"  {facts}", "dim"))


def _made_in(conversation: Reply) -> None:
    facts = [f"{name} {conversation[name]}" for name in ("source", "branch", "commit") if name in conversation]
    line(("made in: ", "dim"), conversation.get("title", "a conversation that isn't kept here"))
    line((", ".join(facts), "dim"), indent=3)
    for message in conversation.get("exchange", []):
        line((f"{message['by']}: ", "bold"), message["text"], (f"  {message['id']}", "dim"), indent=3)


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
        is_likely = "likely_outdated" in old.get("labels", [])
        line(("likely outdated: " if is_likely else "similar: ", "yellow"), old["text"], indent=3)
        render_work.code(old, 6)
        line((f"If that is outdated: erstwhile revise {old['id']} end --others {item['id']}", "dim"), indent=6)
        if is_likely:
            line((f"If both hold: erstwhile revise {old['id']} coexist --others {item['id']}", "dim"), indent=6)


def _operation(operation: Reply) -> None:
    label = f"{operation['op']} {operation['kind']}: "
    facts = "  ".join(_present(operation, "id", "status", "link", "valid_until"))
    line((label, "dim"), operation.get("text", ""), (f"  {facts}", "dim"), indent=3)
    if "was" in operation:
        line((f"was: {operation['was']}", "dim"), indent=6)


def _remarks(change: Reply) -> list[str]:
    """Return the lines that follow a change's operations."""
    remarks = []
    if "reason" in change:
        remarks.append(f"because: {change['reason']}")
    if "certainty" in change:
        remarks.append(f"certainty {change['certainty']:g}")
    if "unverified_model" in change:
        remarks.append(f"model, unverified: {headline(change['unverified_model'], 200)}")
    if "accepted_by" in change:
        remarks.append(f"accepted by {change['accepted_by']}")
    if "more_operations" in change:
        remarks.append(f"and {change['more_operations']:,} more")
    if "passages_added" in change:
        remarks.append(f"{counted(change['passages_added'], 'passage')} added")
    if "passages_removed" in change:
        remarks.append(f"{counted(change['passages_removed'], 'passage')} removed")
    if "batch" in change:
        remarks.append(f"part of batch {change['batch']}")
    return remarks


def _verdicts(change: Reply) -> None:
    for given in change.get("verdicts", []):
        verdict = (given["verdict"], _VERDICT_STYLES.get(given["verdict"], "dim"))
        reason = f": {given['reason']}" if "reason" in given else ""
        line(verdict, (f" by {headline(given['by'], 200)}", "dim"), reason, indent=3)
    if "more_verdicts" in change:
        line((f"and {counted(change['more_verdicts'], 'earlier verdict')}", "dim"), indent=3)
