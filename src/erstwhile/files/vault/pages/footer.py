"""What a page keeps in a closing comment, so that `sync --adopt` can rebuild its records. Their text is on show."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from erstwhile.model.records import REAL, Assertion, Link, Record
from erstwhile.model.replies import without_empty
from erstwhile.recall.state import merges
from erstwhile.recall.state.status import in_force, triple_of
from erstwhile.recall.state.trust import is_untrusted
from erstwhile.recall.view import View

ASSERTION = (
    "speaker", "said_at", "ordinal", "authority", "stance", "valid_from", "valid_until", "successor",
    "url", "commit", "path", "quote", "wording",
)  # fmt: skip

LINK = ("kind", "target", "authority", "target_rev", "at")

_AS_THEY_ARE = ("kind", "type", "author", "authority", "at", "tags", "origin", "confidence", "importance", "pinned")


def kept(view: View, record: Record, on_show: Container[str] = ()) -> dict[str, Any]:
    """Return what a record's closing comment keeps. `on_show` names the fields that have a section of their own."""
    group = merges.group(view, record.id)
    triple = triple_of(view, record.id) or record
    subject = merges.root(view, triple.subject).id if triple.subject else ""
    object = merges.root(view, triple.object).id if triple.object else ""
    absorbed = [name for member in group[1:] if member.kind == "entity" for name in (member.title, *member.aliases)]
    links = (link for member in group for link in view.links_from(member.id) if link.kind != "merged")
    assertions = in_force(view, record.id)
    return without_empty(
        **{name: getattr(record, name) for name in _AS_THEY_ARE},
        rev=record.rev if record.rev > 1 else None,
        title=record.title if record.kind == "claim" else "",
        subject=subject,
        relation=triple.relation,
        object=object,
        value=triple.value,
        fields={name: None if name in on_show else value for name, value in record.fields.items()},
        aliases=[*record.aliases, *absorbed],
        world=record.world if record.world != REAL else "",
        project=record.project if record.kind != "entity" else "",
        untrusted=is_untrusted(view, record),
        links=[_link_values(link, end) for link in links for end in merges.roots(view, [link.target])],
        said=[_assertion_values(assertion) for assertion in assertions],
        cited=sum(bool(assertion.passage) for assertion in assertions) or None,
    )


def _link_values(link: Link, target: Record) -> list[Any]:
    """Return a link in the order of `LINK`. A premise keeps the revision that it had, which tells if it is stale."""
    values: list[Any] = [link.kind, target.id, link.authority]
    if link.kind == "premise" and link.target == target.id:
        values += [link.target_rev, link.at]
    return values


def _assertion_values(assertion: Assertion) -> list[Any]:
    """Return an assertion in the order of `ASSERTION`. A source's words stay with the source, which has no page."""
    if assertion.passage:
        assertion = replace(assertion, quote="")
    values = [getattr(assertion, name) for name in ASSERTION]
    while values[-1] in ("", "says"):
        values.pop()
    return values
