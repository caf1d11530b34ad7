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
    """`erstwhile` will do for `github.com/ana/erstwhile`, if no other project ends that way."""
    name = project_name(view, name)
    if name == GLOBAL or view.tables.records.is_used("project", name):
        return name
    ending = f"/{name_key(name)}"
    ending_so = (one for one in view.ledger.ever_used("project", _KNOWN) if f"/{name_key(one)}".endswith(ending))
    found = {project_name(view, one) for one in ending_so}
    return found.pop() if len(found) == 1 else name


def projects_meant(view: View, names: Sequence[str]) -> list[str]:
    return [project_meant(view, name) for name in names]


def misnamed(view: View, **columns: Sequence[str]) -> str:
    """A warning about the first value that no record has, or nothing."""
    for column, values in columns.items():
        for value in projects_meant(view, values) if column == "project" else values:
            if value not in (GLOBAL, REAL) and not view.tables.records.is_used(column, value):
                return f'No record has the {column} "{headline(value, _NAME_CHARS)}".{_near(view, column, value)}'
    return ""


def _near(view: View, column: str, value: str) -> str:
    known = view.ledger.ever_used(column, _KNOWN)
    by_ending = {one.rpartition("/")[2]: one for one in known}
    near = [one for one in known if value.casefold() in one.casefold()][:3]
    near = near or [by_ending[one] for one in get_close_matches(value.rpartition("/")[2], by_ending)]
    return f" Did you mean {' or '.join(headline(one, _NAME_CHARS) for one in near)}?" if near else ""
