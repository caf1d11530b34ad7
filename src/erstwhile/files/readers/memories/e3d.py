"""An e3d-brain vault, as a folder or an archive. Where a note lies outranks the `status` that it states.

- A curated note becomes a note of its `kind`, with its author, `created` time, period, tags and pin. One that was moved
  out of `_inbox/` is current though it still says proposed. Other properties are fields.
- Its `sources` and `derived_from` become evidence (`url:`, `commit:`) and premises (`note:`, `thesis:`, `outcome:`).
- A superseded note is past, and names its successor. A merged one is merged. What is under `_archive/` or
  `journal/_archive/`, or says archived, rejected or stale, is archived.
- Nothing in `_inbox/` is imported, whatever it says of itself: proposed, rejected and applied notes are only counted.
  Accept what you want in e3d-brain, and import again.
- A journal entry becomes a note of type journal, by its principal.
- A transcript under `_raw/conversations/` becomes a conversation, with each turn's speaker and time.
- A note with `untrusted_origin` becomes a source, labelled `untrusted` like whatever rests on it.
- Evidence JSONL in the vault is read as outcomes. The text of books lies outside the vault: import the books too.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from erstwhile.files.readers.documents import front_matter
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.folder import Folder
from erstwhile.files.readers.json_stream import JsonObject, text_at
from erstwhile.files.readers.memories import outcomes
from erstwhile.files.readers.memories.values import moment, needed_first
from erstwhile.model.errors import Refused
from erstwhile.model.identity import name_key, slug
from erstwhile.model.imports import Alter, Entry, ForeignMemory, Keep, LeftOut, Part, Ref, Say, SourceText
from erstwhile.model.text.passages import sections

_TURN = re.compile(r"^## Turn (\d{1,9}): (User|Assistant)(?: \(([^)\n]*)\))? *$", re.MULTILINE)
_HEADING = re.compile(r"\s*# +(.+)")
_CITATION = re.compile(r"(?:(note|thesis|outcome):)?(\w+)(?:[@#].*)?")
_PUT_AWAY = ("archived", "rejected", "stale")
# Each of these has a place of its own here, or means nothing outside e3d-brain.
_NOT_FIELDS = (
    *("schema", "scrubVersion", "id", "title", "kind", "status", "author", "created", "pinned", "tags", "aliases"),
    *("valid_from", "valid_until", "supersedes", "superseded_by", "superseded_at", "archived_at", "merged_into"),
    "untrusted_origin",
)


NAME = "e3d-brain vaults"

_SET_UP = ("_inbox", "_raw", "references")
_WRITTEN_TO = ("_inbox", "_raw", "_archive", "journal", "notes", "lessons")
_SAMPLED = 5
_SIGNS = (re.compile(r"^schema: *1\b", re.MULTILINE), re.compile(r"^scrubVersion:", re.MULTILINE))


@dataclass(frozen=True, slots=True)
class Note:
    """One Markdown file of the vault."""

    key: str
    path: str
    title: str
    body: str
    at: int
    properties: JsonObject

    @property
    def place(self) -> list[str]:
        """The folders and the name of its path, without case."""
        return self.path.casefold().split("/")

    def word(self, name: str) -> str:
        """Return a property as a slug."""
        return slug(str(self.properties.get(name) or ""))

    def listed(self, name: str) -> list[str]:
        """Return a property as a list of texts."""
        value = self.properties.get(name)
        values = value if isinstance(value, list) else [value]
        return [str(item).strip() for item in values if item and isinstance(item, str | int)]

    def cited(self, *names: str) -> list[str]:
        """Return the keys of the notes and the evidence that these properties name."""
        found = (_CITATION.fullmatch(value) for name in names for value in self.listed(name))
        return list(dict.fromkeys(f"{match[1] or 'note'}:{match[2]}" for match in found if match))

    @property
    def is_archived(self) -> bool:
        in_archive = self.place[0] == "_archive" or self.place[:2] == ["journal", "_archive"]
        return in_archive or self.word("status") in _PUT_AWAY

    @property
    def is_superseded(self) -> bool:
        return self.word("status") == "superseded" or bool(self.listed("superseded_by"))

    @property
    def is_retired(self) -> bool:
        return self.is_archived or self.is_superseded or bool(self.listed("merged_into"))

    @property
    def is_untrusted(self) -> bool:
        return self.word("untrusted_origin") not in ("", "false", "no")

    @property
    def fields(self) -> JsonObject:
        return {name: value for name, value in self.properties.items() if name not in _NOT_FIELDS and value != []}


def parse(path: str, file: File) -> Note | None:
    """Return the note in a file, or None if it has no text."""
    header, body = front_matter.split(file.text())
    properties = front_matter.properties(header)
    if properties is None:
        # A header that can't be read may well say that the note came from outside.
        properties = {"untrusted_origin": "untrusted_origin" in header}
        body = header + body
    if not body.strip():
        return None
    heading = _HEADING.match(body)
    heading_text = heading[1].strip() if heading else ""
    title = str(properties.get("title") or "").strip() or heading_text or printable(file.path.stem)
    at = moment(properties.get("created")) or moment(properties.get("occurred")) or file.modified_at
    return Note(f"note:{properties.get('id') or path}", path, title, body.strip(), at, properties)


def transcript(note: Note) -> Keep:
    """Return a transcript as a source. A message may quote a turn's heading, so only the next number starts one."""
    turns: list[re.Match[str]] = []
    for turn in _TURN.finditer(note.body):
        if int(turn[1]) == len(turns) + 1:
            turns.append(turn)
    if not turns:
        return _document(note)
    at = moment(note.properties.get("started")) or note.at
    ends = [*(turn.start() for turn in turns[1:]), len(note.body)]
    parts = []
    for turn, end in zip(turns, ends, strict=True):
        number, speaker, time = turn.groups()
        text = note.body[turn.end() : end].strip()
        if text:
            origin = f"e3d-brain:{note.key}:{number}"
            parts.append(Part(text, f"turn {number}", speaker.lower(), moment(time) or at, origin))
    return Keep(note.key, SourceText("", "conversation", note.title, parts, at, fields=note.fields), _author(note))


def entries(found: list[Note]) -> Iterator[Entry]:
    """Yield the notes, each after those that it rests on, and then what became of them."""
    notes: dict[str, Note] = {}
    wordings: set[tuple[str, str]] = set()
    # Current notes come first and so keep their titles. Retiring a copy of one would retire the note itself.
    for note in sorted(found, key=lambda note: (note.is_retired, note.at)):
        if note.is_retired and (name_key(note.title), note.body) in wordings:
            yield LeftOut("retired copies of other notes")
            continue
        wordings.add((name_key(note.title), note.body))
        key = f"note:{note.path}" if note.key in notes else note.key  # a copied file has its original's id
        notes[key] = replace(note, key=key)
    for key in needed_first({key: note.cited("sources", "derived_from") for key, note in notes.items()}):
        yield _document(notes[key]) if notes[key].is_untrusted else _note_entry(notes[key])
    successors = {old: key for key, note in notes.items() for old in note.cited("supersedes")}
    for note in sorted(notes.values(), key=lambda note: moment(note.properties.get("superseded_at")) or note.at):
        keys = note.cited("superseded_by") or [successors.get(note.key, "")]
        if note.is_superseded and not note.is_untrusted:
            yield _end_revision(note, [key for key in keys if key in notes and not notes[key].is_untrusted])
    for note in notes.values():
        yield from _put_away(note, notes)


def claims(folder: Folder) -> bool:
    if folder.members is None and all((folder.path / name).is_dir() for name in _SET_UP):
        return True
    return any(_is_signed(file) for name in _WRITTEN_TO for file in islice(_files_in(folder, name), _SAMPLED))


def read_folder(folder: Folder) -> Iterator[ForeignMemory | Refused]:
    failures: list[Refused] = []
    yield ForeignMemory(outcomes.SYSTEM, _entries(folder, failures))
    yield from failures


def _author(note: Note) -> str:
    folders = [name for name in note.path.split("/")[:-1] if name != "_archive"]
    principal = folders[1] if len(folders) > 1 and folders[0] == "journal" else ""
    return text_at(note.properties, "author") or principal


def _document(note: Note) -> Keep:
    fields = note.fields | {name: note.properties.get(name) for name in ("kind", "valid_from", "valid_until")}
    fields = {name: value for name, value in fields.items() if value is not None}
    tags = tuple(note.listed("tags"))
    source = SourceText("", "document", note.title, sections(note.body), note.at, tags=tags, fields=fields)
    return Keep(note.key, source, _author(note))


def _note_entry(note: Note) -> Say:
    is_journal = note.place[0] == "journal"
    sources = (source.partition(":") for source in note.listed("sources"))
    fields = note.fields
    if is_journal and note.word("kind"):
        fields["entry_kind"] = note.word("kind")
    memory = {
        "kind": "note",
        "type": "journal" if is_journal else note.word("kind"),
        "title": note.title,
        "text": note.body,
        "valid_from": str(note.properties.get("valid_from") or ""),
        "valid_until": str(note.properties.get("valid_until") or ""),
        "pinned": True if note.word("pinned") == "true" else None,
        "tags": [tag.strip("# ") for tags in note.listed("tags") for tag in tags.split(",")],
        "aliases": note.listed("aliases"),
        "premises": [Ref(key) for key in note.cited("sources", "derived_from") if key != note.key],
        "evidence": [{kind: rest} for kind, _, rest in sources if kind in ("url", "commit")],
        "fields": fields,
    }
    return Say(note.key, memory, note.at, _author(note))


def _end_revision(note: Note, successors: list[str]) -> Alter:
    until = note.properties.get("valid_until") or note.properties.get("superseded_at")
    revision = {"id": Ref(note.key), "action": "end", "others": [Ref(key) for key in successors]}
    revision["valid_until"] = str(until) if moment(until) else ""
    return Alter(f"{note.key} superseded", revision, moment(note.properties.get("superseded_at")))


def _put_away(note: Note, notes: dict[str, Note]) -> Iterator[Alter]:
    """Yield the merge or archiving of a retired note. A source can neither end nor merge, so it is archived."""
    at = moment(note.properties.get("archived_at"))
    survivor = next((notes[key] for key in note.cited("merged_into") if key in notes), None)
    if survivor and not (survivor.is_retired or survivor.is_untrusted or note.is_untrusted):
        yield Alter(f"{note.key} merged", {"id": Ref(survivor.key), "action": "merge", "others": [Ref(note.key)]}, at)
    elif note.is_retired and (note.is_archived or note.is_untrusted or not note.is_superseded):
        yield Alter(f"{note.key} archived", {"id": Ref(note.key), "action": "archive"}, at)


def _files_in(folder: Folder, name: str) -> Iterator[File]:
    path = folder.path / name
    if folder.members is not None:
        return folder.members.under(path)
    return Folder(path, wanted=folder.wanted).files() if path.is_dir() and not path.is_symlink() else iter(())


def _is_signed(file: File) -> bool:
    header = front_matter.split(file.head or "")[0] if file.suffix == ".md" else ""
    return all(sign.search(header) for sign in _SIGNS)


def _entries(folder: Folder, failures: list[Refused]) -> Iterator[Entry]:
    notes: list[Note] = []
    for file in folder.files():
        place = folder.relative(file).casefold().split("/")
        try:
            if place[0] == "_inbox":
                state = place[1][1:] if place[1] in ("_rejected", "_applied") else "proposed"
                yield LeftOut(f"{state} notes in _inbox")
            elif file.suffix != ".md":
                yield from outcomes.entries(file) if outcomes.recognises(file) else [LeftOut("attachments")]
            elif (note := parse(folder.relative(file), file)) is None:
                yield LeftOut("notes without text")
            elif place[0] == "_raw":
                yield transcript(note)
            else:
                notes.append(note)
        except Refused as error:
            failures.append(error)
        except OSError as error:
            failures.append(Refused(f"Can't read {file.name}: {error.strerror}. Check its permissions."))
    yield from entries(notes)
