"""Takes a generated file apart. An edit is the difference between two such readings.

Writes front matter, around whatever the owner has added to it.

Keeps remembered text from acting as markup. Only what could act is escaped, so that the rest stays readable.
"""

import io
import json
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from erstwhile.files.readers.documents import front_matter
from erstwhile.model.errors import Refused
from erstwhile.model.records import parse_citation

# A tag without attributes that follows a word or a backtick, as in `List<T>`, loads nothing and opens no block.
_TAG = r"(?<![\w`])<(?=[A-Za-z/!?%])|<(?=[A-Za-z/!?%])(?!(?!(?i:style|script))\w+>)"
_ACTIVE = rf"{_TAG}|(?<=!)\[|(?<![^\s])\^(?=[A-Za-z0-9-])|%(?=%)"
_IN_LINE = re.compile(
    rf"{_ACTIVE}|\[(?=\[)|(?<=\])\(|\\(?![A-Za-z0-9])|&(?=#?\w+;)|^[#>*+=|_-]|`(?=``)|~(?=~~)|(?P<odd>[^ -~])"
)
_ESCAPED_IN_LINE = re.compile(r"\\([!-/:-@\[-`{-~])|&#([0-9]{1,7});|<br>")
_IN_PROSE = re.compile(r"(?<!\\)(\\*+)([<\[^%])")
_ACTS = re.compile(_ACTIVE)
# These would be read as the page's own structure, inside a code block too.
_STRUCTURE = re.compile(r"\\*(?:<!-- erstwhile|<{7} |>{7} |> \[!\w+\] (?:Untrusted|Proposed))")
_LESSON_STRUCTURE = re.compile(r"\\*(?:## (?:Context|Insight|Application|Supersedes)\s*$|\*\*(?:Anti-t|T)rigger:\*\*)")
_FENCE = re.compile(r"(`{3,}|~{3,})[\w+#.-]*[ \t]*")
_DOUBTFUL = re.compile(r"```|~~~|\$\$|%%")
_BREAK = re.compile(r"\r\n?|\n")
_HARMLESS = re.compile(r'"[\w .:/@-]*"')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def inline(text: str) -> str:
    """One line, whatever the text holds."""

    def escape(found: re.Match[str]) -> str:
        if not (odd := found["odd"]):
            return "\\" + found[0]
        return "<br>" if odd == "\n" else odd if odd.isprintable() and odd != "·" else f"&#{ord(odd)};"

    return re.sub(r"^([0-9]+)([.)]) ", r"\1\\\2 ", _IN_LINE.sub(escape, text.strip()))


def from_inline(line: str) -> str:
    def unescape(found: re.Match[str]) -> str:
        if not found[2]:
            return found[1] or "\n"
        code = int(found[2])
        return chr(code) if code < 0x110000 and not 0xD800 <= code < 0xE000 else found[0]

    return _ESCAPED_IN_LINE.sub(unescape, line.strip())


def lines_of(text: str) -> list[str]:
    """Without the blank ones at either end."""
    lines = _BREAK.split(text.rstrip())
    return lines[next((number for number, line in enumerate(lines) if line.strip()), len(lines)) :]


def prose(text: str, *, is_lesson: bool, typed: Container[str], has_code: bool) -> list[str]:
    """Markdown, line for line. What the owner `typed` in the file stays as they typed it."""

    def escape(line: str, is_code: bool) -> str:
        if line in typed:
            return line
        if _is_structure(line, is_lesson):
            return "\\" + line[0] + _disarmed(line[1:])
        return line if is_code and has_code else _disarmed(line)

    return [escape(line, is_code) for line, is_code in _with_code(lines_of(text))]


def from_prose(text: str, *, is_lesson: bool) -> str:
    def unescape(line: str, is_code: bool) -> str:
        if line.startswith("\\") and _is_structure(line, is_lesson):
            return line[1] + _rearmed(line[2:])
        return line if is_code else _rearmed(line)

    return "\n".join(unescape(line, is_code) for line, is_code in _with_code(lines_of(text)))


def ends_cleanly(text: str) -> bool:
    """Whether a code block that follows it is sure to be one."""
    return [is_code for _, is_code in _with_code([*lines_of(text), "", "```"])][-2:] == [False, True]


def _is_structure(line: str, is_lesson: bool) -> bool:
    return bool(_STRUCTURE.match(line) or (is_lesson and _LESSON_STRUCTURE.match(line)))


def _disarmed(line: str) -> str:
    return _with_slashes(line, lambda count: 2 * count + 1)


def _rearmed(line: str) -> str:
    return _with_slashes(line, lambda count: count // 2 if count % 2 else count)


def _with_slashes(line: str, wanted: Callable[[int], int]) -> str:
    """Sets the backslashes before each sign that would act without them. Escaping doesn't change which those are."""
    bare, dropped = _IN_PROSE.sub(r"\2", line), 0

    def counted(found: re.Match[str]) -> str:
        nonlocal dropped
        dropped += len(found[1])
        return "\\" * wanted(len(found[1])) + found[2] if _ACTS.match(bare, found.start(2) - dropped) else found[0]

    return _IN_PROSE.sub(counted, line)


def _with_code(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """A line counts as code only while every Markdown parser would agree that it is."""
    fence, is_sure = "", True
    for line in lines:
        found = _FENCE.fullmatch(line) if is_sure else None
        if found and not fence:
            fence = found[1]
        elif fence and line.rstrip(" ") == fence:
            fence = ""
        elif (fence[:3] in line) if fence else _DOUBTFUL.search(line):
            fence, is_sure = "", False
        yield line, bool(fence)


def quoted(value: Any) -> str:
    """JSON that is YAML too, and whose strings can't close a comment or hold a link."""

    def escape(string: re.Match[str]) -> str:
        return "".join(c if c.isprintable() and c not in "<>[%^" else _coded(c) for c in string[0])

    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _STRING.sub(lambda string: string[0] if _HARMLESS.fullmatch(string[0]) else escape(string), text)


def _coded(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else character


SECTIONS = ("Current", "Upcoming", "Past")
MONTH = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])")
WIKILINK = re.compile(r"(?<![\\!])\[\[([^\[\]|#]+)(?:#[^\[\]|]*)?(?:\|([^\[\]]*))?\]\]")

HALF_WRITTEN = (
    "It is cut off or lacks its closing comments, and was not applied. Put the whole file back. "
    "If it is whole, add `<!-- erstwhile {} -->` as its last line."
)

_FOOTER_START = "<!-- erstwhile {"
_FOOTER = re.compile(r"^<!-- erstwhile (\{.*\}) -->", re.MULTILINE)
_NOTICE = re.compile(r"> \[!\w+\] (?:Untrusted|Proposed)\b.*")
_BULLET = re.compile(r"\s*(?:[-*+]|[0-9]+[.)])(?:\s+|$)")
_BLOCK_ID = re.compile(r"(?<!\S)\^([a-z][0-9][a-z0-9]{10})\b")
_PERIOD = re.compile(r"\b(from|until) ([^,*]+)")
_LESSON_PARTS = {
    "## Context": "context",
    "## Insight": "insight",
    "## Application": "application",
    "## Supersedes": "supersedes",
}
_TRIGGERS = {"**Trigger:**": "trigger", "**Anti-trigger:**": "anti_trigger"}


@dataclass(frozen=True, slots=True)
class Line:
    id: str  # empty where the owner added it
    text: str
    section: str
    period: dict[str, str]
    links: tuple[str, ...]
    notes: tuple[str, ...] = field(compare=False)  # the words in italics, such as its project


@dataclass(frozen=True, slots=True)
class Page:
    header: str
    title: str
    body: list[str]
    comments: list[str]  # the JSON in each closing one

    def own(self, name: str) -> str:
        """One of the properties that identify the page. They can be read even where the YAML is broken."""
        found = re.search(rf"""^{name}: *["']?([\w-]+)["']? *(?:#.*)?$""", self.header, re.MULTILINE)
        return found[1] if found and (parse_citation(found[1]) or MONTH.fullmatch(found[1])) else ""

    @property
    def key(self) -> str:
        return self.own("proposal") or self.own("id")

    def properties(self) -> dict[str, Any]:
        if (found := front_matter.properties(self.header) if self.header else {}) is None:
            raise Refused("Its front matter is not valid YAML. Mend that.")
        return found

    def block_ids(self) -> set[str]:
        return {id for line in self.body for id in _BLOCK_ID.findall(line)}

    def has_its_end(self, rendered_ids: Container[str] | None = None) -> bool:
        """Whether the closing comments are all there: one for each line, or for each that the page was written with."""
        last = self.body[-1] if self.body else ""
        if last.startswith(_FOOTER_START) or (last and _FOOTER_START.startswith(last)):
            return False
        if "{}" in self.comments:
            return True
        is_list = MONTH.fullmatch(self.key) or f"## {SECTIONS[0]}" in self.body
        kept = self.kept()
        if not is_list or kept.get(self.key, {}).get("kind") == "note":
            return bool(self.comments)
        lacking = [id for id in self.block_ids() - kept.keys() if rendered_ids is None or id in rendered_ids]
        return bool(self.comments) and not lacking

    def kept(self) -> dict[str, Any]:
        """By id, what the page holds for `sync --adopt`."""
        found: dict[str, Any] = {}
        for comment in self.comments:
            with suppress(ValueError, RecursionError):
                found |= {id: kept for id, kept in json.loads(comment).items() if isinstance(kept, dict)}
        return found

    def parts(self, *, is_lesson: bool, has_insight: bool) -> dict[str, str]:
        """A note's text, and the fields that a lesson shows as sections."""
        found: dict[str, list[str]] = {"text": []}
        name = "text"
        for line in self.body:
            label = next((label for label in _TRIGGERS if line.startswith(label)), "")
            if is_lesson and line.rstrip() in _LESSON_PARTS:
                name = _LESSON_PARTS[line.rstrip()]
            elif is_lesson and label:
                name = _TRIGGERS[label]
                found.setdefault(name, []).append(line.removeprefix(label).removeprefix(" "))
            elif name != "supersedes" or not re.fullmatch(r"None|(?:\[\[.*\]\])?", line.strip()):
                is_text = name in ("application", "supersedes") or (name == "insight" and not has_insight)
                found.setdefault("text" if is_text else name, []).append(line)
        return {name: "\n".join(lines_of("\n".join(lines))) for name, lines in found.items()}

    def claims(self, *, has_description: bool) -> tuple[str, list[Line]]:
        """What stands above the first list, and the lines from there on."""
        description, lines, section = [], [], "" if has_description else SECTIONS[0]
        for line in filter(str.strip, self.body):
            if heading := re.match(r"#+ +(.*)", line):
                if (section := heading[1].strip()) not in SECTIONS:
                    raise Refused(f"This page can't keep headings other than {', '.join(SECTIONS)}. Use a note.")
            elif section or _BULLET.match(line):
                lines.append(_line(line, section or SECTIONS[0]))
            else:
                description.append(from_inline(line))
        return "\n".join(description), [line for line in lines if line.text]


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Refused("It is not UTF-8 text. Save it as UTF-8.") from None


def read(text: str) -> Page:
    header, rest = front_matter.split(text)
    body, title = lines_of(_FOOTER.sub("", re.sub(r"\n(?=\n<!-- erstwhile \{)", "", rest))), ""
    if body and body[0].startswith("# "):
        title = from_inline(body.pop(0)[2:])
    while body and (not body[0].strip() or _NOTICE.fullmatch(body[0])):
        body.pop(0)
    return Page(header, title, body, _FOOTER.findall(rest))


def _line(line: str, section: str) -> Line:
    bullet = _BULLET.match(line)
    line, id, added = line[bullet.end() if bullet else 0 :], "", ""
    if found := _BLOCK_ID.search(line):
        line, id, added = line[: found.start()], found[1], line[found.end() :]
    pieces, notes = line.strip().split(" · "), ""
    links = [link[1].strip() for link in WIKILINK.finditer(line + added)]
    if len(pieces) > 1 and not WIKILINK.sub("", pieces[-1]).strip(", "):
        pieces.pop()
    if len(pieces) > 1 and re.fullmatch(r"\*.*\*", pieces[-1]):
        notes = pieces.pop()
    period = {f"valid_{bound}": date.strip() for bound, date in _PERIOD.findall(notes)}
    words = [from_inline(word) for word in notes.strip("*").split(",") if word.strip()]
    text = WIKILINK.sub(lambda link: link[2] or link[1], " · ".join(pieces) + added)
    return Line(id, from_inline(text), section, period, tuple(links), tuple(words))


LESSON_FIELDS = ("Category", "Durability", "Scope", "Agent", "Source")

_OURS = ("id", "proposal", "type", "tags", "aliases", "project", "world", "by", "labels", "about", "change")
_OURS_IN_A_LESSON = (*_OURS, *LESSON_FIELDS, "Tags", "Date")
_BARE = re.compile(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[^\W\d_][\w./-]*(?: [\w./-]+)*|\d{4}-\d\d-\d\d")
_ONE_PROPERTY = re.compile(r'(\w+): (?:[^#"]|"(?:[^"\\]|\\.)*+")*+')


class Wikilink(str):
    """A link that the page itself makes, unlike text that only looks like one."""

    __slots__ = ()


def written(properties: dict[str, Any]) -> str:
    return "---\n" + "".join(f"{name}: {_value(value)}\n" for name, value in properties.items()) + "---\n"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, Wikilink):
        return f'"{value}"'
    return value if isinstance(value, str) and _BARE.fullmatch(value) else quoted(value)


def merged(old: Page, properties: dict[str, Any]) -> str:
    ours = _OURS_IN_A_LESSON if "Date" in properties else _OURS
    lines = (_ONE_PROPERTY.fullmatch(line) for line in old.header.splitlines()[1:-1])
    if all(line and line[1] in ours for line in lines) and (old.key or not old.header):
        return written(properties)
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    before = old.properties()  # which also refuses what would expand without bound
    yaml, out = YAML(pure=True), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, front_matter.MAX_CHARACTERS
    yaml.indent(sequence=4, offset=2)
    source = old.header.rstrip().partition("\n")[2][:-3]
    try:
        theirs, new = yaml.load(source), yaml.load(written(properties)[4:-4])
    except (YAMLError, ValueError):
        raise Refused("Its front matter can't be rewritten safely. Look for a repeated key or a wrong date.") from None
    if theirs is None:
        return "---\n" + source + written(properties)[4:]
    for name in (name for name in ours if name in theirs and before.get(name) != properties.get(name)):
        if not old.key and name in ("id", "by", "labels", "about", "change", "proposal"):
            theirs[f"former_{name}"] = theirs[name]  # a file from elsewhere meant something else by it
        if name not in new:
            _drop(theirs, name)
    theirs.update({name: value for name, value in new.items() if before.get(name) != properties[name]})
    yaml.dump(theirs, out)
    return f"---\n{out.getvalue()}---\n"


def _drop(mapping: Any, name: str) -> None:
    """ruamel hangs a comment on the property before it, so one that carries a comment is only emptied."""
    if name in mapping.ca.items:
        mapping[name] = None
    else:
        del mapping[name]
