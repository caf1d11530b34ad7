"""Finds the secrets and the private text that a space holds, and works out each row without them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from erstwhile.app.erase.matching import strings
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part
from erstwhile.model.records import Assertion, Mark, Passage, Proposal, Record
from erstwhile.model.secrets import Hit, find_secrets, scrub, scrub_value
from erstwhile.model.text.private import private_spans
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.judges import VERDICT
from erstwhile.recall.state.verdicts import FINDING
from erstwhile.recall.view import View
from erstwhile.writing.ingest import origin_once_redacted

_PRIVATE = "private"
_WORD = re.compile(r"\w+")
_CUT_OFF = re.compile(r"\b\w{6,200}(?=…)")
# A value like this is taken for the secret wherever it stands. One like `postgres` is a secret only beside its name.
_DISTINCTIVE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{8,}|(?=.*[a-z][A-Z].*[a-z][A-Z]).{12,}", re.DOTALL)
_MARKS_WITH_TEXT = [VERDICT, FINDING, TIE]


@dataclass(slots=True)
class Redaction:
    """The rows that hold a secret. Each list has a version as it is, and as it will be."""

    records: list[tuple[Record, Record]] = field(default_factory=list)
    passages: list[tuple[Passage, Passage]] = field(default_factory=list)
    assertions: list[tuple[Assertion, Assertion]] = field(default_factory=list)
    marks: list[tuple[Mark, Mark]] = field(default_factory=list)
    proposals: list[tuple[Proposal, Proposal]] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # the new one, by change
    texts: dict[str, dict[str, str]] = field(default_factory=dict)  # by record: each old text with its new one
    values: dict[str, str] = field(default_factory=dict, repr=False)  # the distinctive secrets, with their kinds

    @property
    def ids(self) -> set[str]:
        lists = (self.records, self.passages, self.assertions, self.marks, self.proposals)
        return {old.id for pairs in lists for old, _ in pairs} | set(self.reasons)


def holds_secrets(view: View) -> list[str]:
    """Return the kinds of secret that a space holds, one for each distinct value."""
    return list(_Finder(view).kinds.values())


def redaction_of(view: View, known: Mapping[str, str]) -> Redaction:
    """Return the rows that hold a secret, each with its redacted form.

    `known` has the secrets of another copy of the space, which may stand here without what marks them.
    """
    finder = _Finder(view)
    for value, kind in known.items():
        finder.note(value, kind)
    return _Redactor(view, finder).run()


class _Finder:
    """One reading of the whole ledger, which collects the secrets' values."""

    def __init__(self, view: View) -> None:
        self.kinds: dict[str, str] = {}  # by value
        self.named: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by row: those marked by a field's name
        self.distinctive: defaultdict[str, set[str]] = defaultdict(set)  # by their longest word
        self._hits: dict[str, list[Hit]] = {}
        eraser = view.tables.eraser
        for record in eraser.every(Record):
            self._read(record.title, record.text, record.value, record.publisher, record.origin)
            self._read(*record.tags, *record.aliases, *strings(record.fields), *record.fields)
            self._read_named(record.id, [record.fields, {record.relation: record.value}])
        for run in _runs(view):
            self._read(*_sections(run), *{passage.locator for passage in run}, *{passage.speaker for passage in run})
        for assertion in eraser.every(Assertion):
            self._read(assertion.wording, assertion.quote, assertion.url, assertion.path, assertion.commit)
        for mark in view.ledger.versions(Mark, view.position, kind=_MARKS_WITH_TEXT):
            self._read(*strings(mark.value))
        for proposal in eraser.proposals():
            self._read(proposal.summary, proposal.reason, proposal.comment, *strings([proposal.steps, proposal.diff]))
            self._read_named(proposal.id, proposal.steps)
        for _, reason in eraser.reasons():
            self._read(reason)

    def _read(self, *texts: str) -> None:
        for text in texts:
            if not text or text in self._hits:
                continue
            hits = find_secrets(text)
            if hits:
                self._hits[text] = hits
            for hit in hits:
                self.note(text[hit.start : hit.end], hit.kind)
            for hit in _private_hits(text):
                self.kinds[text[hit.start : hit.end]] = _PRIVATE

    def _read_named(self, id: str, value: Any) -> None:
        for name, item in _assignments(value):
            kinds = scrub_value({name: item})[1]
            if kinds and str(item) not in self._hits:
                self.named[id][str(item)] = kinds[0]
                self.note(str(item), kinds[0])

    def note(self, value: str, kind: str) -> None:
        self.kinds[value] = kind
        if _DISTINCTIVE.fullmatch(value):
            self.distinctive[max(_WORD.findall(value), key=len)].add(value)

    def secrets_in(self, text: str) -> list[Hit]:
        """Return the hits of the first reading, and every other place where a distinctive value stands."""
        hits = list(self._hits.get(text, ()))
        if not self.distinctive:
            return hits
        for word in self.distinctive.keys() & _WORD.findall(text):
            hits += _places(text, {value: self.kinds[value] for value in self.distinctive[word]})
        if "…" not in text:
            return hits
        for cut in _CUT_OFF.finditer(text):
            whole = next((word for word in self.distinctive if word.startswith(cut[0])), None)
            if whole:
                hits.append(Hit(cut.start(), cut.end(), self.kinds[min(self.distinctive[whole])]))
        return hits


class _Redactor:
    """A second reading, which also reaches what was copied from a secret: a title, a quote, a bare value."""

    def __init__(self, view: View, finder: _Finder) -> None:
        self._view = view
        self._finder = finder
        values = {value: finder.kinds[value] for values in finder.distinctive.values() for value in values}
        self._made = Redaction(values=values)
        self._wholes: defaultdict[str, list[tuple[str, list[Hit]]]] = defaultdict(list)  # by record

    def run(self) -> Redaction:
        view = self._view
        made = self._made
        if not self._finder.kinds:
            return made
        eraser = view.tables.eraser
        for run in _runs(view):
            made.passages += _changed(zip(run, self._passages(run), strict=True))
        sources = {old.id: old.record for old, _ in made.passages}
        made.records = _changed((record, self._record(record)) for record in eraser.every(Record))
        made.assertions = _changed(
            (assertion, self._assertion(assertion, sources.get(assertion.passage, "")))
            for assertion in eraser.every(Assertion)
        )
        marks = view.ledger.versions(Mark, view.position, kind=_MARKS_WITH_TEXT)
        made.marks = _changed((mark, replace(mark, value=self._json(mark.value, mark.id))) for mark in marks)
        made.proposals = _changed((proposal, self._proposal(proposal)) for proposal in eraser.proposals())
        for id, old in eraser.reasons():
            new = self._text(old, id)
            if new != old:
                made.reasons[id] = new
        return made

    def _passages(self, run: list[Passage]) -> Iterator[Passage]:
        """Yield the passages of one text, redacted.

        A secret may lie across a cut, and private text across a document's sections.
        """
        record = run[0].record
        whole = "".join(passage.text for passage in run)
        hits = _private_hits(whole)
        start = 0
        for section in _sections(run):
            hits += [Hit(start + hit.start, start + hit.end, hit.kind) for hit in self._finder.secrets_in(section)]
            start += len(section)
        if hits:
            self._wholes[record].append((whole, hits))
        start = 0
        for passage in run:
            end = start + len(passage.text)
            if passage.speaker:
                locator = self._text(passage.locator, record)
            else:
                locator = " > ".join(self._excerpt(name, record, record) for name in passage.locator.split(" > "))
            speaker = self._text(passage.speaker, record)
            yield replace(passage, text=_redacted(whole, hits, start, end), locator=locator, speaker=speaker)
            start = end

    def _record(self, record: Record) -> Record:
        id = record.id
        origin = self._text(record.origin, id)
        if origin != record.origin and record.kind == "source":
            origin = f"{origin} {digest(record.origin)[:6]}"  # as an import names such a file
        title = self._excerpt(record.title, id, id)
        if origin.startswith("ingest:") and (id in self._wholes or title != record.title):
            origin = self._ingest_origin(record)
        return replace(
            record,
            title=title,
            text=self._text(record.text, id),
            value=self._text(record.value, id),
            publisher=self._text(record.publisher, id),
            origin=origin,
            tags=tuple(self._excerpt(tag, id, id) for tag in record.tags),
            aliases=tuple(self._text(alias, id) for alias in record.aliases),
            fields=self._json(record.fields, id),
        )

    def _ingest_origin(self, source: Record) -> str:
        """Replace a hash of the text with its secrets by the one that `ingest` will look for if it is sent again."""
        view = self._view
        versions = sorted(view.ledger.versions(Record, view.position, id=source.id), key=lambda record: record.since)
        parts = []
        passages = view.ledger.passages(versions[0].since, source.id)
        for _, pieces in groupby(passages, lambda passage: passage.ordinal - passage.piece):
            first, *rest = pieces
            text = first.text + "".join(passage.text for passage in rest)
            parts.append(Part(text, first.locator, first.speaker, first.at))
        if not parts:
            return source.origin
        return origin_once_redacted(replace(versions[0], project=versions[-1].project), parts)

    def _assertion(self, assertion: Assertion, source: str) -> Assertion:
        id = assertion.record
        return replace(
            assertion,
            wording=self._text(assertion.wording, id),
            quote=self._excerpt(assertion.quote, source, id, start=""),
            url=self._text(assertion.url, id),
            path=self._text(assertion.path, id),
            commit=self._text(assertion.commit, id),
        )

    def _proposal(self, proposal: Proposal) -> Proposal:
        id = proposal.id
        return replace(
            proposal,
            summary=self._text(proposal.summary, id),
            reason=self._text(proposal.reason, id),
            comment=self._text(proposal.comment, id),
            steps=self._json(proposal.steps, id),
            diff=self._json(proposal.diff, id),
        )

    def _json(self, value: Any, owner: str) -> Any:
        if isinstance(value, dict):
            return {self._text(name, owner): self._json(item, owner) for name, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, owner) for item in value]
        if isinstance(value, str) or str(value) in self._finder.named.get(owner, ()):
            return self._text(str(value), owner)
        return value

    def _text(self, text: str, owner: str) -> str:
        hits = [*_private_hits(text), *self._finder.secrets_in(text), *_places(text, self._finder.named.get(owner, {}))]
        return self._noted(text, _redacted(text, hits, 0, len(text)), owner)

    def _excerpt(self, text: str, source: str, owner: str, start: str = r"(?<!\w)") -> str:
        """Clean a text that may have been cut from a source's passages, and so lack what marks the secret.

        `start` is where it can begin: a name with a word, and a quote anywhere.
        """
        words = text.rstrip("…").split()
        if not words:
            return self._text(text, owner)
        for whole, hits in self._wholes.get(source, ()):
            pattern = re.compile(start + r"\s+".join(map(re.escape, words)))
            cleaned = [(match[0], _redacted(whole, hits, *match.span())) for match in pattern.finditer(whole)]
            if cleaned and all(old != new for old, new in cleaned):
                return self._noted(text, " ".join(cleaned[0][1].split()), owner)
        return self._text(text, owner)

    def _noted(self, old: str, new: str, owner: str) -> str:
        if new != old:
            self._made.texts.setdefault(owner, {})[old] = new
        return new


def _runs(view: View) -> Iterator[list[Passage]]:
    """Yield the passages that were one text: each message, and each revision of a document or a note."""
    ledger = view.ledger
    for id, type in view.tables.eraser.holders_of_passages():
        passages = ledger.versions(Passage, view.position, record=id)
        if type == "conversation":
            yield from (
                list(run)
                for _, run in groupby(passages, key=lambda passage: (passage.since, passage.ordinal - passage.piece))
            )
            continue
        shown: set[tuple[str, str]] = set()
        for position in sorted({passage.since for passage in passages}):
            run = ledger.passages(position, id)
            shown.update((passage.id, passage.text) for passage in run)
            if run:
                yield run
        # These gave way within the change that wrote them.
        yield from ([passage] for passage in passages if (passage.id, passage.text) not in shown)


def _sections(run: list[Passage]) -> list[str]:
    sections = groupby(run, key=lambda passage: passage.ordinal - passage.piece)
    return ["".join(passage.text for passage in pieces) for _, pieces in sections]


def _assignments(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value in a piece of JSON with the name that it stands under. A triple's is its relation."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _assignments(item, str(value.get("relation", key) if key == "value" else key))
    elif isinstance(value, list):
        for item in value:
            yield from _assignments(item, name)
    elif name and value:
        yield name, value


def _private_hits(text: str) -> list[Hit]:
    return [Hit(start, end, _PRIVATE) for start, end in private_spans(text)]


def _places(text: str, kinds: Mapping[str, str]) -> list[Hit]:
    return [Hit(*match.span(), kind) for value, kind in kinds.items() for match in re.finditer(re.escape(value), text)]


def _redacted(text: str, hits: list[Hit], start: int, end: int) -> str:
    """Return a slice of the text, with a note in the place of each hit that reaches into it."""
    pieces: list[str] = []
    done = start
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if hit.end <= done or hit.start >= end:
            continue
        if hit.start >= done or not pieces:
            pieces += [text[done : hit.start], f"[redacted: {hit.kind}]"]
        done = hit.end
    if not pieces:
        return text[start:end]
    # A redaction can uncover a secret that was glued to it.
    return scrub("".join(pieces) + text[done:end]).text


def _changed(pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [(old, new) for old, new in pairs if old != new]
