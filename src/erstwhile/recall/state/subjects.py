"""Whether two projects that name the same subject mean the same thing by it."""

from erstwhile.model.identity import name_key
from erstwhile.model.records import GLOBAL, Record
from erstwhile.recall.state import merges
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.recall.view import View, per_view

_ONE_OF_A_KIND = ("person", "organization")
# Every codebase has one of its own.
_GENERIC_WORDS = """
    the our my this main local dev development staging prod production test tests admin api app application backend
    frontend web website site ui server service client database db cache queue worker proxy gateway dashboard docs
    project repo repository package library cli sdk build ci pipeline release migration schema core rest http
"""
_GENERIC = frozenset(_GENERIC_WORDS.split())


def is_generic(subject: Record) -> bool:
    """Tell whether a name is like "the API" or "dev server", which is another thing in each project."""
    return subject.kind == "entity" and set(name_key(subject.title).split("-")) <= _GENERIC


@per_view
def history_of(view: View, subject: str, relation: str, project: str) -> str:
    """Return the project whose history takes a value that was given in `project`. All share the `global` one.

    A person has one home wherever it is mentioned, and what `web` says of Payments is about the repository `payments`.
    """
    record = view.record(subject)
    if record.kind != "entity" or record.type in _ONE_OF_A_KIND or vocabulary(view).relation(relation).is_global:
        return GLOBAL
    if is_generic(record):
        return project
    names = {name_key(name) for member in merges.group(view, subject) for name in (member.title, *member.aliases)}
    projects = {claim.project for claim in values_given(view, subject, relation)}
    namesakes = [
        other for other in projects if name_key(other.rpartition("/")[2]) in names and _may_share_owner(other, project)
    ]
    return namesakes[0] if len(namesakes) == 1 else project


def _may_share_owner(one: str, other: str) -> bool:
    """Return False for repositories of two owners, such as github.com/acme/web and github.com/zenith/payments."""
    owners = {name.rpartition("/")[0] for name in (one, other) if "/" in name and "." in name.partition("/")[0]}
    return len(owners) < 2


@per_view
def values_given(view: View, subject: str, relation: str) -> list[Record]:
    """Return the claims of every project with this subject and relation."""
    subjects = merges.ids(view, subject)
    claims = (
        view.values(subjects[0], relation) if len(subjects) == 1 else view.records(subject=subjects, relation=relation)
    )
    view.preload(claim.id for claim in claims)
    return claims
