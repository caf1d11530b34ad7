"""What became of the code that a record or a passage names, in the checkout that the reader works in.

The answer rests on the checkout as well as on the ledger, so it lasts for one view and never for a position.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from erstwhile.model.code.anchors import CodeChange, Evidence, Statement
from erstwhile.model.records import GLOBAL, Assertion, Passage, Record
from erstwhile.recall.caller_code import CodeReader
from erstwhile.recall.state import merges
from erstwhile.recall.state.code import statement_of
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View, per_view

Said = Record | Passage
Changes = tuple[CodeChange, ...]


def code_changes(view: View, said: Said) -> Changes:
    """Return what happened to the code that it names. That is nothing wherever there is no telling."""
    return _checked(view, said) or ()


def is_checked(view: View, said: Said) -> bool:
    """Tell whether no check of it is still under way, so that it can't lack a label that it should have."""
    return _checked(view, said) is not None


def preload_code(view: View, items: Iterable[Said]) -> None:
    """Check records and passages together, which reads the repository far less than checking each."""
    if view.code is None:
        return
    results = _results(view)
    unchecked: dict[CodeReader, list[tuple[Said, Statement]]] = defaultdict(list)
    for said in items:
        if _key(said) in results:
            continue
        results[_key(said)] = ()
        checkout = checkout_for(view, said)
        statement = statement_of(view, said, view.code.moment) if checkout else None
        if checkout and statement:
            unchecked[checkout].append((said, statement))
    for checkout, pairs in unchecked.items():
        found = view.code.changes(checkout, [statement for _, statement in pairs], view.code_at)
        for (said, _), changes in zip(pairs, found, strict=True):
            results[_key(said)] = () if changes and _is_from_elsewhere(view, said) else changes


def evidence_changes(view: View, assertion: Assertion) -> Changes:
    """Return what happened to the place in the code that an assertion cites, since that assertion was made."""
    if view.code is None or not (assertion.path or assertion.commit):
        return ()
    record = merges.root(view, assertion.record)
    checkout = checkout_for(view, record)
    if checkout is None or statement_of(view, record, view.code.moment) is None:
        return ()
    evidence = Evidence(path=assertion.path, quote=assertion.quote, commit=assertion.commit)
    cited = Statement(text=record.text, said_at=assertion.said_at, state=assertion.code.state, evidence=(evidence,))
    (changes,) = view.code.changes(checkout, [cited], view.code_at)
    return changes if changes and not _is_from_elsewhere(view, record) else ()


def checkout_for(view: View, said: Said) -> CodeReader | None:
    """Return the checkout against which it is checked, if the reader has one of its project."""
    record = _record_of(view, said)
    if view.code is None or record.status != "active":
        return None
    if view.code.checkout_of_other:
        return view.code.checkout_of_other(project_said_in(view, said))
    if record.project == GLOBAL or record.project in _own_projects(view):
        return view.code.checkout
    return None


def project_said_in(view: View, said: Said) -> str:
    """Return the project whose code it is about: its own, or for a global one that in which it was last said."""
    record = _record_of(view, said)
    if record.project != GLOBAL:
        return record.project
    written = [assertion.since for assertion in view.assertions(record.id) if assertion.stance == "says"]
    position = said.since if isinstance(said, Passage) else max(written, default=record.since)
    change = view.ledger.change(position=position)
    return change.project if change else GLOBAL


def proposed_changes(view: View, project: str, statements: Sequence[Statement]) -> list[CodeChange]:
    """Return what happened to the code that texts name which were said in a project, and are no records yet."""
    if view.code is None or not statements:
        return []
    if view.code.checkout_of_other:
        checkout = view.code.checkout_of_other(project)
    else:
        checkout = view.code.checkout if project_name(view, project) in _own_projects(view) else None
    found = view.code.changes(checkout, statements, None) if checkout else []
    return [change for changes in found for change in changes or ()]


def checked_projects(view: View) -> list[str]:
    """Return the projects of which the reader has a checkout, under every name that they have had."""
    if view.code is None:
        return []
    names = view.tables.candidates.projects_ever_used()
    if view.code.checkout_of_other:
        return [name for name in names if view.code.checkout_of_other(name)]
    own = _own_projects(view)
    return [name for name in names if name in own or project_name(view, name) in own]


def _checked(view: View, said: Said) -> Changes | None:
    if view.code is None:
        return ()
    results = _results(view)
    if _key(said) not in results:
        preload_code(view, [said])
    return results[_key(said)]


@per_view
def _results(view: View) -> dict[tuple[str, int], Changes | None]:
    """Return the results of the view's checks so far. None stands for one that wasn't finished in time."""
    return {}


@per_view
def _own_projects(view: View) -> set[str]:
    """Return the names of the checkout's project, each also as it is after any renaming."""
    assert view.code is not None
    names = view.code.projects
    return {*names, *(project_name(view, name) for name in names)}


def _key(said: Said) -> tuple[str, int]:
    return said.id, said.since


def _record_of(view: View, said: Said) -> Record:
    return view.record(said.record) if isinstance(said, Passage) else said


def _is_from_elsewhere(view: View, said: Said) -> bool:
    """Tell whether it is global, and was said outside the checkout's project. This takes a statement to tell."""
    assert view.code is not None
    if view.code.checkout_of_other or _record_of(view, said).project != GLOBAL:
        return False
    return project_name(view, project_said_in(view, said)) not in _own_projects(view)
