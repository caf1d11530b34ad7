"""A proposal, or the approval of a record, laid out for the owner to judge."""

import re
from typing import Any

from erstwhile.cli.margin import compared, quoted, said
from erstwhile.cli.output import Styled, line
from erstwhile.model.records import GLOBAL, REAL
from erstwhile.model.replies import Reply, compact

_STATES = {"proposed": ("waiting", "yellow"), "accepted": ("accepted", "green"), "rejected": ("rejected", "red")}
# What a new row has unless it says otherwise.
_USUAL = {"world": REAL, "project": GLOBAL, "status": "active", "stance": "says", "type": "fact"}
_ROWS = ("assertion", "link", "passage", "mark")
_LABELS = {"valid_from": "true from", "valid_until": "true until", "successor": "replaced by", "said_at": "said at"}
_STANCES = {"says": "saying", "ends": "ending", "confirms": "confirmation", "doubts": "doubt"}
_LINKS = {"merged": "merged into", "variant": "variant of"}


def badges(hit: Reply) -> list[Styled]:
    word, style = _STATES.get(hit["status"], (hit["status"], "dim"))
    labels = [*hit.get("labels", []), *["stale"] * ("stale" in hit)]
    loud = ("untrusted", "stale")
    return [(word, style), *((f", {label}", "bold red" if label in loud else "yellow") for label in labels)]


def moment(at: str) -> str:
    return f"{at[:16].replace('T', ' ')} UTC"


def show(reply: Reply) -> None:
    line((reply["kind"].capitalize(), "bold"), " ", (reply["id"], "cyan"), "  ", *badges(reply))
    _provenance(reply)
    groups: dict[Any, list[Reply]] = {}
    for place, entry in enumerate(reply["diff"]):
        groups.setdefault(entry.get("id") or entry.get("new") or -place, []).append(entry)
    for entries in (entries for entries in groups.values() if not _is_name(entries)):
        line()
        _record(entries)
    _names([entries[0] for entries in groups.values() if _is_name(entries)])
    if not groups:
        line()
        line("There is nothing to approve: it is yours already.")


def _provenance(reply: Reply) -> None:
    quoted("by", reply["by"])
    said("when", f"{moment(reply['at'])}, through {reply['channel']}")
    if "unverified_model" in reply:
        quoted("model", reply["unverified_model"])
        said("", "as it declared itself; unverified", "dim")
    if "reason" in reply:
        quoted("reason", reply["reason"])
    said("certainty", f"{reply['certainty']:g}" if "certainty" in reply else "unrated")
    if "untrusted" in reply.get("labels", []):
        said("untrusted", "It rests on outside text. If you accept, you vouch for it.", "red")
    if "stale" in reply:
        said("stale", "It can't be accepted, since the memory has moved on:", "red")
        quoted("", reply["stale"])
    if "decided_at" in reply:
        said(reply["status"], moment(reply["decided_at"]))
        quoted("decided by", reply["decided_by"])
    if "comment" in reply:
        quoted("because", reply["comment"])


def _is_name(entries: list[Reply]) -> bool:
    """An entity that only comes along, because a claim mentions it."""
    values = {name: value for name, value in _values(entries[0]).items() if _USUAL.get(name) != value}
    is_bare = values.keys() - {"authority"} == {"kind", "type", "title"}
    comes_along = "id" not in entries[0] or entries[0].get("changes", {}).keys() == {"authority"}
    return len(entries) == 1 and comes_along and is_bare and values["kind"] == "entity"


def _names(entries: list[Reply]) -> None:
    if entries:
        line()
        line(("Names", "bold"))
    for entry in entries:
        values = _values(entry)
        name = values["title"] + f" ({values['type']})" * (values["type"] != "thing")
        quoted("approves" if "id" in entry else "new", name, _sign(entry))


def _record(entries: list[Reply]) -> None:
    """All that happens to one record."""
    own = [entry for entry in entries if entry["kind"] not in _ROWS]
    first = (own or entries)[0]
    kind = first["kind"] if own else "verdict" if first["kind"] == "mark" else "record"
    line((f"{_verb(entries, own)} {kind}", "bold"), " ", (first.get("id", ""), "cyan"))
    if "record" in first and not any({"text", "title"} & _values(entry).keys() for entry in own):
        quoted("", first["record"])
        if first["record"].endswith("…") and "id" in first:
            said("", f"All of it: erstwhile show {first['id']}", "dim")
    for entry in own:
        _attributes(entry)
    if kind == "source" and "kept" in first:
        said("", f"Its passages are not shown here: erstwhile show {first['id']}", "dim")
    for entry in entries:
        if entry["kind"] in _ROWS:
            {"assertion": _saying, "link": _link, "passage": _passage, "mark": _verdict}[entry["kind"]](entry)


def _verb(entries: list[Reply], own: list[Reply]) -> str:
    changed = {name: sides.get("to") for entry in own for name, sides in entry.get("changes", {}).items()}
    if "id" not in entries[0]:
        return "New"
    if any(entry["op"] == "period" for entry in own) and changed.get("valid_until", "open") != "open":
        return "Ends"
    verbs = {"retracted": "Retracts", "archived": "Archives", "merged": "Merges", "undone": "Takes back"}
    only_approves = bool(changed) and changed.keys() <= {"authority", "untrusted"}
    return verbs.get(changed.get("status") or "", "Approves" if only_approves else "Changes")


def _values(entry: Reply) -> Reply:
    changed = {name: sides.get("to", sides.get("from")) for name, sides in entry.get("changes", {}).items()}
    return {**entry.get("kept", {}), **changed}


def _sign(entry: Reply) -> str:
    return " " if "kept" in entry else "+" if any("to" in sides for sides in entry["changes"].values()) else "-"


def _attributes(entry: Reply, *left_out: str) -> None:
    changes, values = entry.get("changes", {}), _values(entry)
    for name in sorted(values, key=lambda name: name not in ("title", "text")):
        sides = changes.get(name, {})
        if name in ("kind", "authority") or (
            len(sides) < 2 and (name in left_out or _USUAL.get(name, ()) == values[name])
        ):
            continue
        # A field's name is remembered text, so it goes behind the rule.
        field = f"{name.removeprefix('fields.')}: " * name.startswith("fields.")
        label = "field" if field else _LABELS.get(name, name)
        words = {side: field + _words(value) for side, value in sides.items()}
        if len(words) == 2 and (name in ("text", "title", "value") or field):
            compared(label, words["from"], words["to"])
            continue
        signed = [("-" if side == "from" else "+", text) for side, text in words.items()]
        for place, (sign, text) in enumerate(signed or [(" ", field + _words(values[name]))]):
            quoted("" if place else label, text, sign)
    if changes.get("authority", {}).get("to") == "owner" and entry["kind"] not in _ROWS:
        said("", "It becomes yours: agents can then only propose changes to it.", "dim")


def _words(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def _saying(entry: Reply) -> None:
    values, evidence = _values(entry), entry.get("evidence", {})
    quoted(_STANCES[values["stance"]], f"{values['speaker']}, {moment(values['said_at'])}", _sign(entry))
    match = re.search(r"\s+".join(map(re.escape, values.get("quote", "").split())), evidence.get("text", ""), re.I)
    _attributes(entry, "speaker", "said_at", "stance", "passage", *["quote"] * bool(match))
    if evidence:
        origin = ", ".join(evidence[name] for name in ("title", "publisher", "by") if name in evidence)
        trust = "an untrusted" if evidence.get("untrusted") else "a trusted"
        said("evidence", f"passage {values['passage']}, of {trust} source", "red" * ("untrusted" in evidence) or "none")
        quoted("from", origin)
        quoted("passage", evidence["text"].rstrip("\n"), marked=[match.span()] if match and match[0] else [])


def _link(entry: Reply) -> None:
    values = _values(entry)
    quoted(_LINKS.get(values["kind"]) or values["kind"], values["target"], _sign(entry))
    _attributes(entry, "source", "target")


def _passage(entry: Reply) -> None:
    values = _values(entry)
    if where := ", ".join(values[name] for name in ("speaker", "locator") if name in values):
        quoted("from", where, _sign(entry))
    quoted("passage", values.get("text", "").rstrip("\n"), _sign(entry))


def _verdict(entry: Reply) -> None:
    values = _values(entry)
    quoted(values["kind"], values["name"])
    for side, value in entry["changes"].get("value", {}).items():
        for name, part in value.items():
            quoted("", f"{name}: {_words(part)}", "-" if side == "from" else "+")
