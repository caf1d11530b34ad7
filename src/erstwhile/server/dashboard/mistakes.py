"""A refused form: which field is wrong, what is wrong in a person's words, and what may have been meant.

A page raises `Mistake` where it knows the field. Any other refusal is worded for agents, and `explained` rewords it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from erstwhile.model.errors import Refused
from erstwhile.model.records import REAL
from erstwhile.model.replies import Reply, headline
from erstwhile.recall.filters import near_names
from erstwhile.recall.view import View


@dataclass(frozen=True, slots=True)
class Offer:
    """A button under a mistake. It puts values into the fields that it names."""

    label: str
    values: Mapping[str, str]


class Mistake(Refused):
    """A refusal in a person's words. Without a `field`, it is about the whole form."""

    def __init__(self, words: str, field: str = "", offers: Sequence[Offer] = ()) -> None:
        super().__init__(words)
        self.field = field
        self.offers = offers

    def as_reply(self) -> Reply:
        """Return what `mistakes.js` shows."""
        return {"error": str(self), "field": self.field, "offers": [asdict(offer) for offer in self.offers]}


def misnamed(words: str, field: str, near: Sequence[str]) -> Mistake:
    """Return the mistake of a name that means nothing, which offers the names that are near it."""
    offers = [Offer(headline(name), {field: name}) for name in near]
    return Mistake(f"{words} Did you mean:" if near else words, field, offers)


@dataclass(frozen=True, slots=True)
class _Argument:
    words: str
    fields: tuple[str, ...] = ()  # what forms call it, besides its own name


_ARGUMENTS = {
    "text": _Argument("the text"),
    "title": _Argument("the title"),
    "subject": _Argument("the subject"),
    "relation": _Argument("the relation"),
    "object": _Argument("the object", ("target",)),
    "value": _Argument("the value", ("target",)),
    "valid_from": _Argument("the start date", ("since", "from")),
    "valid_until": _Argument("the end date", ("until",)),
    "until": _Argument("the date"),
    "reason": _Argument("the reason"),
    "query": _Argument("the question"),
    "about": _Argument("what it is about"),
    "others": _Argument("the other record", ("other", "into")),
    "fields": _Argument("the fields"),
    "aliases": _Argument("the other names"),
    "kind": _Argument("the kind"),
    "kinds": _Argument("the kind", ("kind",)),
    "type": _Argument("the type"),
    "types": _Argument("the type", ("type",)),
    "tags": _Argument("the tags", ("tag",)),
    "project": _Argument("the project"),
    "projects": _Argument("the project", ("project",)),
    "world": _Argument("the world"),
    "worlds": _Argument("the world", ("world",)),
    "statuses": _Argument("the status", ("status",)),
    "sources": _Argument("the source", ("source",)),
}
_NEEDS_A_TRIPLE = "A fact needs a subject, a relation, and an object or a value. Fill in all three, or none."
# Each pattern stands for a whole phrase that only an agent could follow.
_PHRASES = {
    r"A triple needs `subject`.*? or only `text`\.": _NEEDS_A_TRIPLE,
    r"Give `object` \(an entity\) or `value` \(plain data\), not both": "Fill in the object or the value, not both",
    r"; `amend` changes a start": "",
    r"Use `restore` first": "Restore it first",
    r"Use `revise` to correct it, or another title": "Edit that note, or choose another title",
    r"Pass an id": "Type the id of the one that you mean",
    r"Write it like 2025, 2025-03, 2025-03-01 or \S+Z": "Write it like 2025, March 2025, 2025-03-01 or yesterday",
    r" `erstwhile log` lists the latest changes\.": "",
    r" If it has no date, write label:WHEN\.": " If it has no date, write something like label:after the move.",
    r"String should have at most (\d+) characters\. Split it, or send less": r"Shorten this to \1 characters or fewer",
    r"String should have at least 1 character": "Fill this in",
    r"Input should be a valid (?:integer|number)[^.]*": "Type a number",
    r"Input should be": "This must be",
    r"(?:(?<=\. )|^)[^.`]*`(?:reflect|ingest|status|timeline|log|replaces)`[^.]*\.": "",
}
# Where a tool says that a problem lies: `memories[0].valid_from`: or revisions[0]:
_PLACE = re.compile(r"(?:(?<=\. )|^)(?:`(?:\w+\[\d+\]\.)*(\w+)(?:\[\d+\])?`|\w+\[\d+\]): ", re.MULTILINE)
_NAME = re.compile(r"`(?:\w+\[\d+\]\.)*(\w+)`")
_QUOTED = re.compile(r'("[^"]*"|“[^”]*”)')
_SENTENCE_START = re.compile(r"(?:(?<=\. )|^)(?:the|what) ")
_UNKNOWN_NAME = re.compile(r'(?P<what>Nothing|No timeline) is named "')
_SHARED_NAME = re.compile(r'" matches (?P<count>\d+) records: (?P<choices>.*)\. Pass an id\.$')
_CHOICE = re.compile(r"(.+?) \((\w+)\)(?:, |$)")
_BACKWARDS = re.compile(r"The end, .*? is not after the start")


def explained(refusal: Refused, typed: Mapping[str, str], field: str = "") -> Mistake:
    """Return any refusal as a mistake in the form whose fields hold `typed`. `field` is at fault if no other is."""
    if isinstance(refusal, Mistake):
        return refusal
    message = str(refusal)
    field = _field_at_fault(message, typed) or field
    shared = _SHARED_NAME.search(message)
    if shared and field:
        offers = [Offer(f"{name} ({id})", {field: id}) for name, id in _CHOICE.findall(shared["choices"])]
        return Mistake(f"{shared['count']} records have that name. Choose one:", field, offers)
    return Mistake(_reworded(message), field)


def with_near_names(view: View, mistake: Mistake, typed: Mapping[str, str]) -> Mistake:
    """Return a mistake with the nearest names on offer, if it is about a name that means nothing."""
    unknown = _UNKNOWN_NAME.match(str(mistake))
    if not (unknown and mistake.field) or mistake.offers:
        return mistake
    name = typed[mistake.field]
    type = "timeline" if unknown["what"] == "No timeline" else ""
    near = near_names(view, name, typed.get("world") or REAL, type)
    advice = "" if near else " Check the spelling, or find it with Search."
    return misnamed(f'{unknown["what"]} is named "{headline(name)}".{advice}', mistake.field, near)


def _field_at_fault(message: str, typed: Mapping[str, str]) -> str:
    """Return the field that a message points at, or else whose text it quotes, or else that it names first."""
    pointed_at = [name for name in _PLACE.findall(message) if name]
    if _BACKWARDS.search(message):
        pointed_at.append("valid_until")
    quoting = [name for name, text in typed.items() if text and _quotes(message, text)]
    for argument in (*pointed_at, *quoting, *_NAME.findall(message)):
        other_names = _ARGUMENTS[argument].fields if argument in _ARGUMENTS else ()
        for field in (argument, *other_names):
            if field in typed:
                return field
    return ""


def _quotes(message: str, text: str) -> bool:
    return any(quote in message for quote in (f'"{text}"', f'"{headline(text)}"', f" id {text}."))


def _reworded(message: str) -> str:
    """Put the names of arguments into words. What the message quotes is someone's own text, and stays as it is."""
    pieces = _QUOTED.split(message)
    pieces[::2] = map(_in_plain_words, pieces[::2])
    words = "".join(pieces).strip() or message
    return words[0].upper() + words[1:] if _PLACE.match(message) else words


def _in_plain_words(piece: str) -> str:
    piece = _PLACE.sub("", _PLACE.sub("", piece))  # an item's place may come before an argument's
    for pattern, words in _PHRASES.items():
        piece = re.sub(pattern, words, piece)
    piece = re.sub(r"\b(?:[Aa]n?|the|its|short) (?=`(\w+)`)", _without_article, piece)
    named = _NAME.sub(_argument_words, piece)
    if named == piece:
        return piece
    return _SENTENCE_START.sub(lambda start: start[0].capitalize(), named)


def _without_article(article: re.Match[str]) -> str:
    """Drop the article before an argument, whose words bring their own."""
    return "" if article[1] in _ARGUMENTS else article[0]


def _argument_words(name: re.Match[str]) -> str:
    return _ARGUMENTS[name[1]].words if name[1] in _ARGUMENTS else f"`{name[1]}`"
