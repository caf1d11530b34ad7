"""A proposal's diff in the owner's words, for the terminal and the dashboard to lay out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from erstwhile.model.records import GLOBAL, REAL, THING
from erstwhile.model.replies import Reply, compact
from erstwhile.model.text.diff import Block, Stretch, compare
from erstwhile.model.time.showing import minute_words

UNTRUSTED = "It rests on outside text. If you accept, you vouch for it."
STALE = "It can't be accepted, since the memory has moved on:"
CHANGED = "The memory has moved on since this was proposed. This is what it would do now."
NOTHING = "There is nothing to approve: it is yours already."

# What a new row has unless it says otherwise.
_USUAL = {"world": REAL, "project": GLOBAL, "status": "active", "stance": "says", "type": "fact"}
_ROWS = ("assertion", "link", "passage", "mark")
_LABELS = {"valid_from": "true from", "valid_until": "true until", "successor": "replaced by", "said_at": "said at"}
_STANCES = {"says": "saying", "ends": "ending", "confirms": "confirmation", "doubts": "doubt"}
_LINKS = {"merged": "merged into", "variant": "variant of"}


@dataclass(frozen=True, slots=True)
class Quote:
    """Remembered text."""

    label: str
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class Remark:
    """Erstwhile's own words."""

    label: str
    words: str
    warns: bool = False
    see: str = ""  # the record that holds the rest


Row = Quote | Remark


@dataclass(frozen=True, slots=True)
class Section:
    """All that happens to one record, or the names that come along."""

    heading: str
    rows: list[Row]
    id: str = ""


def sections(diff: list[Reply]) -> list[Section]:
    """Return a stored diff as one section for each record, then one for the names that come along."""
    groups: dict[Any, list[Reply]] = {}
    for place, entry in enumerate(diff):
        groups.setdefault(entry.get("id") or entry.get("new") or -place, []).append(entry)
    names: list[Row] = [_name(entries[0]) for entries in groups.values() if _is_name(entries)]
    records = [_record(entries) for entries in groups.values() if not _is_name(entries)]
    if names:
        records.append(Section("Names", names))
    return records


def _quote(label: str, text: str, sign: str = " ", marked: Sequence[Stretch] = ()) -> Quote:
    return Quote(label, [Block(text, sign, marked)])


def _is_name(entries: list[Reply]) -> bool:
    """Tell whether these entries are of an entity that only comes along, because a claim mentions it."""
    values = {name: value for name, value in _values(entries[0]).items() if _USUAL.get(name) != value}
    is_bare = values.keys() - {"authority"} == {"kind", "type", "title"}
    comes_along = "id" not in entries[0] or entries[0].get("changes", {}).keys() == {"authority"}
    return len(entries) == 1 and comes_along and is_bare and values["kind"] == "entity"


def _name(entry: Reply) -> Quote:
    values = _values(entry)
    name = values["title"]
    if values["type"] != THING:
        name += f" ({values['type']})"
    return _quote("approves" if "id" in entry else "new", name, _sign(entry))


def _record(entries: list[Reply]) -> Section:
    """Return the section for all the entries of one record."""
    own = [entry for entry in entries if entry["kind"] not in _ROWS]
    first = (own or entries)[0]
    kind = first["kind"]
    if not own:
        kind = "verdict" if kind == "mark" else "record"
    rows: list[Row] = []
    if "record" in first and not any({"text", "title"} & _values(entry).keys() for entry in own):
        rows.append(_quote("", first["record"]))
        if first["record"].endswith("…") and "id" in first:
            rows.append(Remark("", "All of it", see=first["id"]))
    for entry in own:
        rows += _attributes(entry)
    if kind == "source" and "kept" in first:
        rows.append(Remark("", "Its passages are not shown here", see=first["id"]))
    period = next((_values(entry) for entry in own if entry["op"] == "period"), {})
    for entry in entries:
        if entry["kind"] == "assertion":
            rows += _assertion(entry, period)
        elif entry["kind"] == "link":
            rows += _link(entry)
        elif entry["kind"] == "passage":
            rows += _passage(entry)
        elif entry["kind"] == "mark":
            rows += _verdict(entry)
    return Section(f"{_verb(entries, own)} {kind}", rows, first.get("id", ""))


def _verb(entries: list[Reply], own: list[Reply]) -> str:
    """Return the word that a section's heading begins with."""
    changed = {name: sides.get("to") for entry in own for name, sides in entry.get("changes", {}).items()}
    if "id" not in entries[0]:
        return "New"
    if any(entry["op"] == "period" for entry in own) and changed.get("valid_until", "open") != "open":
        return "Ends"
    verbs = {"retracted": "Retracts", "archived": "Archives", "merged": "Merges", "undone": "Takes back"}
    only_approves = bool(changed) and changed.keys() <= {"authority", "untrusted"}
    return verbs.get(changed.get("status") or "", "Approves" if only_approves else "Changes")


def _values(entry: Reply) -> Reply:
    """Return a row's attributes as they will be, or as they were where they go."""
    changed = {name: sides.get("to", sides.get("from")) for name, sides in entry.get("changes", {}).items()}
    return {**entry.get("kept", {}), **changed}


def _sign(entry: Reply) -> str:
    """Return "+" for a row that is added, "-" for one that is removed, and a space for one that stays."""
    if "kept" in entry:
        return " "
    return "+" if any("to" in sides for sides in entry["changes"].values()) else "-"


def _attributes(entry: Reply, *left_out: str) -> Iterator[Row]:
    """Yield a row for each attribute that is changed or unusual. `left_out` are shown elsewhere, unless they change."""
    changes = entry.get("changes", {})
    values = _values(entry)
    for name in sorted(values, key=lambda name: name not in ("title", "text")):
        sides = changes.get(name, {})
        is_usual = _USUAL.get(name, ()) == values[name]
        if name == "project" and values.get("kind") != "entity":
            is_usual = False  # what is global reaches every project, so the owner must see it
        if name in ("kind", "authority") or (len(sides) < 2 and (name in left_out or is_usual)):
            continue
        # A field's name is remembered text, so it goes behind the rule.
        field = f"{name.removeprefix('fields.')}: " if name.startswith("fields.") else ""
        label = "field" if field else _LABELS.get(name, name)
        words = {side: field + _words(value) for side, value in sides.items()}
        if len(words) == 2 and (name in ("text", "title", "value") or field):
            yield Quote(label, list(compare(words["from"], words["to"])))
        else:
            signed = [Block(text, "-" if side == "from" else "+") for side, text in words.items()]
            yield Quote(label, signed or [Block(field + _words(values[name]))])
    if changes.get("authority", {}).get("to") == "owner" and entry["kind"] not in _ROWS:
        yield Remark("", "It becomes yours: agents can then only propose changes to it.")


def _words(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def _assertion(entry: Reply, period: Reply) -> Iterator[Row]:
    """Yield who said it and when, and the passage that is its evidence."""
    values = _values(entry)
    evidence = entry.get("evidence", {})
    yield _quote(_STANCES[values["stance"]], f"{values['speaker']}, {minute_words(values['said_at'])}", _sign(entry))
    quote = r"\s+".join(map(re.escape, values.get("quote", "").split()))
    match = re.search(quote, evidence.get("text", ""), re.I)
    shown = [name for name in ("valid_from", "valid_until") if values.get(name) == period.get(name)]
    if match:
        shown.append("quote")  # it is marked in the passage
    yield from _attributes(entry, "speaker", "said_at", "stance", "passage", *shown)
    if evidence:
        origin = ", ".join(evidence[name] for name in ("title", "publisher", "by") if name in evidence)
        trust = "an untrusted" if evidence.get("untrusted") else "a trusted"
        yield Remark("evidence", f"passage {values['passage']}, of {trust} source", warns="untrusted" in evidence)
        yield _quote("from", origin)
        yield _quote("passage", evidence["text"].rstrip("\n"), marked=[match.span()] if match and match[0] else [])


def _link(entry: Reply) -> Iterator[Row]:
    values = _values(entry)
    yield _quote(_LINKS.get(values["kind"]) or values["kind"], values["target"], _sign(entry))
    yield from _attributes(entry, "source", "target")


def _passage(entry: Reply) -> Iterator[Row]:
    values = _values(entry)
    where = ", ".join(values[name] for name in ("speaker", "locator") if name in values)
    if where:
        yield _quote("from", where, _sign(entry))
    yield _quote("passage", values.get("text", "").rstrip("\n"), _sign(entry))


def _verdict(entry: Reply) -> Iterator[Row]:
    values = _values(entry)
    yield _quote(values["kind"], values["name"])
    for side, value in entry["changes"].get("value", {}).items():
        for name, part in value.items():
            yield _quote("", f"{name}: {_words(part)}", "-" if side == "from" else "+")
