"""What a filter's values mean. One that names nothing must not pass for a memory that holds nothing."""

from collections.abc import Sequence
from difflib import get_close_matches

from erstwhile.model.identity import name_key
from erstwhile.model.records import GLOBAL, REAL
from erstwhile.model.replies import headline
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View, per_view

_KNOWN = 1_000
_NAME_CHARS = 80


@per_view
def project_meant(view: View, name: str) -> str:
    """Return the project that a name means: `erstwhile` does for `github.com/ana/erstwhile`, if only that ends so."""
    name = project_name(view, name)
    if name == GLOBAL or view.tables.records.is_used("project", name):
        return name
    ending = f"/{name_key(name)}"
    projects = view.ledger.ever_used("project", _KNOWN)
    found = {project_name(view, project) for project in projects if f"/{name_key(project)}".endswith(ending)}
    return found.pop() if len(found) == 1 else name


def projects_meant(view: View, names: Sequence[str]) -> list[str]:
    return [project_meant(view, name) for name in names]


def misnamed(view: View, **columns: Sequence[str]) -> str:
    """Return a warning about the first value that no record has, or nothing."""
    for column, values in columns.items():
        meant = projects_meant(view, values) if column == "project" else values
        for value in meant:
            if value not in (GLOBAL, REAL) and not view.tables.records.is_used(column, value):
                return f'No record has the {column} "{headline(value, _NAME_CHARS)}".{_suggestion(view, column, value)}'
    return ""


def _suggestion(view: View, column: str, value: str) -> str:
    """Return a question that offers the known values nearest to this one, or nothing."""
    known = view.ledger.ever_used(column, _KNOWN)
    near = [name for name in known if value.casefold() in name.casefold()][:3]
    if not near:
        by_ending = {name.rpartition("/")[2]: name for name in known}
        near = [by_ending[ending] for ending in get_close_matches(value.rpartition("/")[2], by_ending)]
    if not near:
        return ""
    return f" Did you mean {' or '.join(headline(name, _NAME_CHARS) for name in near)}?"
