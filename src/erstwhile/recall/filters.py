"""What a filter's values mean. One that names nothing must not pass for a memory that holds nothing."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from erstwhile.model.identity import name_key, tag_facet
from erstwhile.model.records import GLOBAL, REAL
from erstwhile.model.replies import headline
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View, per_view
from erstwhile.store.ledger import Selection

_KNOWN = 1_000
_NAME_CHARS = 80
_NAMES = 20_000  # the newest, among which a near one is looked for
_OFFERED = 3
_LEAST_LIKENESS = 0.66  # lets two letters of three change places
_MOST_STRAY_LETTERS = 4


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
            if is_unused(view, column, value):
                return f'No record has the {column} "{headline(value, _NAME_CHARS)}".{_suggestion(view, column, value)}'
    return ""


def is_unused(view: View, column: str, value: str) -> bool:
    """Tell whether no record has this tag, type, project or world."""
    if column == "tag":
        return not view.ledger.selected(view.position, Selection(facets=[tag_facet(value)], statuses=[]), limit=1)
    meant = project_meant(view, value) if column == "project" else value
    return meant not in (GLOBAL, REAL) and not view.tables.records.is_used(column, meant)


def near_values(view: View, column: str, value: str) -> list[str]:
    """Return the tags, types, projects or worlds that are nearest to a value."""
    known = view.tables.records.tags(_NAMES) if column == "tag" else view.ledger.ever_used(column, _KNOWN)
    near = [name for name in known if value.casefold() in name.casefold()][:_OFFERED]
    if near:
        return near
    by_ending = {name.rpartition("/")[2]: name for name in known}
    return [by_ending[ending] for ending in get_close_matches(value.rpartition("/")[2], by_ending, _OFFERED)]


def near_names(view: View, name: str, world: str = REAL, type: str = "") -> list[str]:
    """Return the names and titles nearest to one that means nothing: those like it, then those with a word like it."""
    wanted = name[:_NAME_CHARS].casefold()
    names = {known.casefold(): known for known in view.tables.records.names(view.position, world, _NAMES, type)}
    near = _alike(wanted, names)
    # Shortest first, or a session's long title would come before the name of a person.
    by_length = sorted(names, key=len)
    near += islice((known for known in by_length if wanted in known), _OFFERED)
    if not near:
        by_word = {word: known for known in reversed(by_length) for word in known.split()}
        near = [by_word[word] for word in _alike(wanted, by_word)]
    return [names[known] for known in dict.fromkeys(near)][:_OFFERED]


def _alike(wanted: str, known: Iterable[str]) -> list[str]:
    """Return the texts most like one. Comparing is slow, so those of another length or other letters go first."""
    letters = set(wanted)
    slack = len(wanted) // 3 + 1
    of_its_length = (text for text in known if abs(len(text) - len(wanted)) <= slack)
    strays = {text: len(letters.symmetric_difference(text)) for text in of_its_length}
    likely = sorted((text for text in strays if strays[text] <= _MOST_STRAY_LETTERS), key=strays.__getitem__)
    return get_close_matches(wanted, likely[:_KNOWN], _OFFERED, _LEAST_LIKENESS)


def _suggestion(view: View, column: str, value: str) -> str:
    """Return a question that offers the known values nearest to this one, or nothing."""
    near = near_values(view, column, value)
    if not near:
        return ""
    return f" Did you mean {' or '.join(headline(name, _NAME_CHARS) for name in near)}?"
