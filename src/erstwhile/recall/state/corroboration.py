"""How many independent voices stand behind a claim, with the working shown."""

from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from erstwhile.model.code.labels import CODE_CHANGED, code_labels
from erstwhile.model.identity import name_key
from erstwhile.model.records import REAL, Assertion, Record
from erstwhile.model.replies import INLINE, ReplyRecord, headline
from erstwhile.recall.state import merges
from erstwhile.recall.state.code_changes import code_changes, evidence_changes
from erstwhile.recall.view import View

_SHOWN = 25


@dataclass(frozen=True, slots=True)
class Voice(ReplyRecord):
    """One publisher, source or place in the code that supports a claim."""

    names: dict[str, str] = field(metadata=INLINE)  # its `publisher`, its `source` and `title`, `path` or `commit`
    assertions: tuple[str, ...]
    via: tuple[str, ...]  # the premises through which it supports an inference


@dataclass(frozen=True, slots=True)
class Corroboration(ReplyRecord):
    """The voices behind a claim. An assertion without evidence is reported, but counts for nothing."""

    count: int
    by: tuple[Voice, ...]
    unsourced: int | None


def corroboration_of(view: View, record: Record) -> Corroboration:
    """Count the distinct publishers behind a claim, or its sources where they name none."""
    names: dict[str, dict[str, str]] = {}
    assertions: dict[str, list[str]] = defaultdict(list)
    premises: dict[str, list[str]] = defaultdict(list)
    unsourced = 0
    for premise, assertion in _support(view, record):
        if _rests_on_changed_code(view, premise, assertion):
            continue
        voice = _voice(view, assertion, record.world)
        if voice is None:
            if not premise:
                unsourced += 1
            continue
        key, voice_names = voice
        names.setdefault(key, voice_names)
        assertions[key].append(assertion.id)
        if premise:
            premises[key].append(premise)
    shown = [
        Voice(names[key], tuple(assertions[key][-_SHOWN:]), tuple(dict.fromkeys(premises[key]))[:_SHOWN])
        for key in list(names)[:_SHOWN]
    ]
    return Corroboration(count=len(names), by=tuple(shown), unsourced=unsourced or None)


def _support(view: View, record: Record) -> list[tuple[str, Assertion]]:
    """Return the assertions that support a record, each with the premise that it belongs to, or "" for its own.

    An inference draws on the sources of its premises. A premise gains nothing from what rests on it.
    """
    own = merges.root(view, record.id).id
    reached = [own]
    seen = {own}
    support = []
    for id in reached:
        premise = "" if id == own else id
        assertions = merges.assertions_of(view, id)
        support += [(premise, assertion) for assertion in assertions if assertion.stance in ("says", "confirms")]
        for below in merges.roots(view, [link.target for link in merges.links_from(view, id, "premise")]):
            if below.status == "active" and below.id not in seen:
                seen.add(below.id)
                reached.append(below.id)
    return support


def _rests_on_changed_code(view: View, premise: str, assertion: Assertion) -> bool:
    """Tell whether an assertion's place in the code, or the code that it vouched for, is no longer as it was."""
    if view.code is None:
        return False
    changes = list(evidence_changes(view, assertion))
    if premise:
        changes += code_changes(view, view.record(premise))
    if assertion.passage or assertion.url:  # it vouched for the claim as the code was then
        changes += code_changes(view, merges.root(view, assertion.record))
    return CODE_CHANGED in code_labels(changes)


def _voice(view: View, assertion: Assertion, world: str) -> tuple[str, dict[str, str]] | None:
    """Return a key for whoever stands behind an assertion's evidence, and how a reply names them."""
    passage = view.passage(assertion.passage) if assertion.passage else None
    if passage:
        source = view.record(passage.record)
        # A novel may be cited for a fact, but never vouches for it.
        if source.status == "retracted" or source.world not in (world, REAL):
            return None
        if source.publisher:
            return f"publisher {name_key(source.publisher)}", {"publisher": source.publisher}
        return source.id, {"source": source.id, "title": headline(source.title)}
    if assertion.url:
        host = _host(assertion.url)
        return f"publisher {name_key(host)}", {"publisher": host}
    if assertion.path:
        return f"place {assertion.path}", {"path": assertion.path}
    if assertion.commit:
        return f"place {assertion.commit}", {"commit": assertion.commit}
    return None


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or headline(url)).removeprefix("www.")
    except ValueError:
        return headline(url)
