"""What a page keeps, in a closing comment, so that `sync --adopt` can rebuild its records. Their text is on show."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from erstwhile.model.records import REAL, Assertion, Link, Record
from erstwhile.model.replies import filled
from erstwhile.recall import merges
from erstwhile.recall.standing import in_force, triple_of
from erstwhile.recall.trust import is_untrusted
from erstwhile.recall.view import View

SAYING = (
    *("speaker", "said_at", "ordinal", "authority", "stance", "valid_from", "valid_until", "successor"),
    *("url", "commit", "path", "quote", "wording"),
)
LINK = ("kind", "target", "authority", "target_rev", "at")

_AS_THEY_ARE = ("kind", "type", "author", "authority", "at", "tags", "origin", "confidence", "importance", "pinned")


def kept(view: View, record: Record, on_show: Container[str] = ()) -> dict[str, Any]:
    """`on_show` names the fields that have a section of their own."""
    group, triple = merges.group(view, record.id), triple_of(view, record.id) or record
    subject, object = (id and merges.root(view, id).id for id in (triple.subject, triple.object))
    absorbed = [name for member in group[1:] if member.kind == "entity" for name in (member.title, *member.aliases)]
    links = (link for member in group for link in view.links_from(member.id) if link.kind != "merged")
    sayings = in_force(view, record.id)
    return filled(
        **{name: getattr(record, name) for name in _AS_THEY_ARE},
        rev=record.rev if record.rev > 1 else None,
        title=record.kind == "claim" and record.title,
        subject=subject,
        relation=triple.relation,
        object=object,
        value=triple.value,
        fields={name: None if name in on_show else value for name, value in record.fields.items()},
        aliases=[*record.aliases, *absorbed],
        world=record.world != REAL and record.world,
        project=record.project if record.kind != "entity" else "",
        untrusted=is_untrusted(view, record),
        links=[_link_values(link, end) for link in links for end in merges.roots(view, [link.target])],
        said=[_saying_values(saying) for saying in sayings],
        cited=sum(bool(saying.passage) for saying in sayings) or None,
    )


def _link_values(link: Link, target: Record) -> list[Any]:
    """A link in the order of `LINK`. A premise keeps the revision that it had, which tells whether it is stale."""
    values: list[Any] = [link.kind, target.id, link.authority]
    if link.kind == "premise" and link.target == target.id:
        values += [link.target_rev, link.at]
    return values


def _saying_values(saying: Assertion) -> list[Any]:
    """An assertion in the order of `SAYING`. A source's words stay with the source, which has no page."""
    if saying.passage:
        saying = replace(saying, quote="")
    values = [getattr(saying, name) for name in SAYING]
    while values[-1] in ("", "says"):
        values.pop()
    return values
