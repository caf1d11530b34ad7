"""What is looked for in a repository on a statement's behalf, and the digests by which a state refers to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from erstwhile.model.code.anchors import CodeName, Evidence, Statement
from erstwhile.model.code.assignments import assignments_in
from erstwhile.model.code.names import names_in
from erstwhile.model.code.syntax import definition_of, is_prose, tokens_of, without_comments
from erstwhile.model.code.values import described_values
from erstwhile.model.identity import digest

MOST_NAMES = 60  # of one statement, that are checked


@dataclass(frozen=True, slots=True)
class Sought:
    """One thing that a statement says is there."""

    readings: tuple[CodeName, ...]  # in each file where it may be meant, and last in any file
    is_evidence: bool = False

    @property
    def name(self) -> CodeName:
        return self.readings[-1]


def digest_of(name: CodeName) -> str:
    owner = "" if name.kind == "identifier" else name.owner
    path = "" if name.kind == "quote" else name.path
    return digest("code", name.kind, name.text, owner, path)


def digests_in(text: str) -> set[str]:
    """Return every digest that a state may hold because of this text, which may also be a quote."""
    digests = {digest_of(reading) for name in names_in(text) for reading in readings_of(name)}
    return digests | {digest_of(CodeName(kind="quote", text=text))}


def readings_of(name: CodeName, paths: tuple[str, ...] = ()) -> tuple[CodeName, ...]:
    """Return a name as placed in the file that its text gives, in each of `paths`, and in no particular file."""
    anywhere = replace(name, start=0, path="")
    if name.kind not in ("identifier", "value"):
        return (anywhere,)
    places = dict.fromkeys(path for path in (name.path, *paths) if path)
    return (*(replace(anywhere, path=path) for path in places), anywhere)


def sought_in(statement: Statement) -> list[Sought]:
    """Return what a statement and its evidence say is there. What it tells a story of is left out."""
    names = names_in(statement.text) if statement.names is None else statement.names
    stories = {name.text for name in names if name.is_story}
    paths = tuple(evidence.path for evidence in statement.evidence if evidence.path)
    sought = [Sought(readings_of(name, paths)) for name in names if not name.is_story][:MOST_NAMES]
    # The evidence for a story is as likely to show the code before it as after it.
    if stories and not sought:
        return []
    # Plain words can only be matched to a name within one file. A quote says which name is meant.
    for evidence in statement.evidence:
        if evidence.path and not evidence.quote:
            for values in described_values(statement.text)[:MOST_NAMES]:
                readings = tuple(replace(value, start=0, path=evidence.path) for value in values)
                sought.append(Sought(readings, is_evidence=True))
        for name in _names_of(evidence):
            if not any(story in name.text or story == name.owner for story in stories):
                sought.append(Sought((name,), is_evidence=True))
    return sought


def _names_of(evidence: Evidence) -> Iterator[CodeName]:
    """Yield the file, what the quote defines and assigns, and then the quote itself."""
    if evidence.path:
        yield CodeName(kind="path", text=evidence.path)
    if not evidence.quote:
        return
    if evidence.path and not is_prose(evidence.path):
        code = without_comments(evidence.path, evidence.quote)
        for word in dict.fromkeys(tokens_of(code)[:MOST_NAMES]):
            if word.isidentifier() and definition_of(word, code) is not None:
                yield CodeName(kind="identifier", text=word, path=evidence.path)
        for assignment in assignments_in(code):
            if assignment.has_literal:
                value = assignment.literal or assignment.value
                yield CodeName(kind="value", text=value, owner=assignment.name, path=evidence.path)
    yield CodeName(kind="quote", text=evidence.quote, path=evidence.path)
