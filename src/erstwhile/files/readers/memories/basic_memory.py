"""Basic Memory: Markdown notes whose list items are observations and relations."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.memories.values import fields, moment, names, words
from erstwhile.model.identity import triple_text
from erstwhile.model.imports import Entry, ForeignMemory, Ref, Say
from erstwhile.model.time.dates import microseconds

NAME = "Basic Memory notes"

_CATEGORY = re.compile(r"\[([^\[\]()]+)\]\s+(\S.*)")
_NO_CATEGORY = re.compile(r"[ xX/>?!-]|(?=.*\d:\d)[\d:.,\s–-]++")  # a checkbox or a timecode
_TAG = re.compile(r"(?<!\S)#([^\s#()]+)")
_CONTEXT = re.compile(r"\(([^()]*)\)$")
_LINK = re.compile(r"\[\[([^\[\]]+)\]\]")
_RELATION = re.compile(r"""("[^"]+"|'[^']+'|[^\s\[\]]+)\s+\[\[([^\[\]]+)\]\](?:\s*\(([^()]*)\))?""")
_CODE = re.compile(r"`[^`]*`")
_OBSERVATIONS = re.compile(r"^#+ Observations\s+[-*] \[[^\[\]()]{2,}\] ", re.MULTILINE)
_RELATIONS = re.compile(r"^#+ Relations\s+[-*] \w+ \[\[", re.MULTILINE)
_MARKED_ITEM = re.compile(r"^[-*] (?:\[[^\W\d][\w -]+\] |[a-z]+_[a-z_]+ \[\[)", re.MULTILINE)
_KEY_AND_VALUE = re.compile(r"^([\w-]+):[ \t'\"]*(.*)", re.MULTILINE)
_OF_A_WEBSITE = frozenset({"layout", "publish", "dg-publish", "draft", "cssclasses"})


def recognises(file: File) -> bool:
    """Return whether the file is such a note, by two signs. Blogs and Obsidian have a `permalink` too."""
    header, body = front_matter.split((file.head or "").lstrip())
    values = dict(_KEY_AND_VALUE.findall(header))
    has_permalink = "permalink" in values and not values["permalink"].startswith("/")
    if file.suffix != ".md" or _OF_A_WEBSITE & values.keys():
        return False
    if has_permalink and {"title", "type"} <= values.keys():
        return values["type"].strip(" '\"") == "note" or bool(_MARKED_ITEM.search(body) or _RELATIONS.search(body))
    prose = "".join(body.split("```")[::2])
    signs = (has_permalink, _OBSERVATIONS.search(prose), _RELATIONS.search(prose))
    return sum(map(bool, signs)) >= 2


def read(file: File) -> Iterator[ForeignMemory]:
    yield ForeignMemory("basic-memory", _entries(file))


def _entries(file: File) -> Iterator[Entry]:
    header, body = front_matter.split(file.text().lstrip())
    properties = front_matter.properties(header)
    text = (body if properties is not None else header + body).strip()
    properties = properties or {}
    title = words(properties.get("title")) or printable(file.path.stem)
    type = words(properties.get("type"))
    key = words(properties.get("permalink")) or file.name
    at = _local(properties.get("modified")) or _local(properties.get("created")) or file.modified_at
    entity = Ref(f"entity {key}", title)
    note = Ref(f"note {key}")
    yield Say(entity.key, {"kind": "entity", "title": title, "type": "" if type == "note" else type}, at)
    labels = {"tags": names(properties.get("tags")), "fields": fields(properties, "title", "type", "tags", "modified")}
    yield Say(note.key, {"kind": "note", "title": title, "text": text or title, "about": [entity], **labels}, at)
    for line, is_item in _lines(body):
        evidence = {"evidence": [{"passage": note, "quote": line.partition("\n")[0][:300]}]}
        line = " ".join(line.split())
        observation = _observation(line, title) if is_item else None
        if observation:
            yield Say(f"observation {key} {line}", observation | {"about": [entity]} | evidence, at)
        for relation, target, context in _relations(line, is_item):
            triple = {"subject": entity, "relation": relation, "object": target, "fields": fields({"context": context})}
            memory = triple | {"text": triple_text(title, relation, target)} | evidence
            yield Say(f"relation {key} {relation} {target}", memory, at)


def _local(value: object) -> int | None:
    """Return the instant of a date or time. One without an offset is the writer's local time."""
    with suppress(ValueError, OverflowError, OSError):
        if ":" in words(value):
            return microseconds(datetime.fromisoformat(words(value)).astimezone())
    return moment(value)


def _lines(body: str) -> Iterator[tuple[str, bool]]:
    """Yield each run of text outside code and quotations, and whether it is a list's item."""
    from markdown_it import MarkdownIt

    quotes = 0
    items = 0
    for token in MarkdownIt().disable("inline").parse(body.replace("\N{NO-BREAK SPACE}", " ")):
        if token.type.startswith("blockquote"):
            quotes += token.nesting
        elif token.type.startswith("list_item"):
            items += token.nesting
        elif token.type == "inline" and not quotes:
            yield token.content, items > 0


def _observation(line: str, title: str) -> dict[str, Any] | None:
    """Return the memory that a list item states, if it has a category or a tag."""
    marked = _CATEGORY.fullmatch(line)
    if re.match(r"\[ \]", line) or (marked and _NO_CATEGORY.fullmatch(marked[1])):
        return None
    tags = _TAG.findall(_CODE.sub("", line))
    if not (marked or tags):
        return None
    category, text = (marked[1].strip(), marked[2]) if marked else ("", line)
    # The context stays in the sentence too: any closing parenthesis counts as one, such as that of "O(n)".
    found = _CONTEXT.search(text)
    context = found[1] if found else ""
    text = _LINK.sub(lambda link: link[1].rpartition("|")[2], _without_closing_tags(text))
    type = category.lower() if category.lower() in ("decision", "preference", "question") else ""
    labels = {"type": type, "tags": names(tags), "fields": fields({"category": category, "context": context})}
    return {"text": f"{title}: {text}", **labels} if text else None


def _without_closing_tags(text: str) -> str:
    found = _CONTEXT.search(text)
    context = found[0] if found and text[: found.start()].endswith(" ") else ""
    parts = text.removesuffix(context).split()
    while parts and parts[-1].startswith("#"):
        parts.pop()
    return " ".join([*parts, context]).strip()


def _relations(line: str, is_item: bool) -> Iterator[tuple[str, str, str]]:
    """Yield the relation, target and context of each link in a line."""
    typed = _RELATION.fullmatch(line) if is_item else None
    if typed:
        found = [(typed[1].strip("\"':"), typed[2], typed[3] or "")]
    else:
        found = [("links_to", target, "") for target in _LINK.findall(_CODE.sub("", line))]
    for relation, target, context in found:
        # A permalink ends in its title's slug, which is the same name to Erstwhile.
        name = re.split(r"\||(?<=\w)#(?=\w)", target)[0].strip()
        if name == name.lower() and " " not in name:
            name = name.rpartition("/")[2]
        if name:
            yield relation or "links_to", name, context
