"""The check for claims about code that has changed since, in the caller's checkout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial

from erstwhile.app.reflect.findings import Finding, Scope, acting, check, memory, revision
from erstwhile.model.code.anchors import ChangedLines, CodeChange, Evidence
from erstwhile.model.code.rewording import reworded
from erstwhile.model.identity import digest
from erstwhile.model.records import GLOBAL, Record, Step
from erstwhile.model.replies import INTERNAL, ReplyRecord, without_empty
from erstwhile.model.requests.writes import Verdict
from erstwhile.model.time.dates import iso
from erstwhile.model.time.periods import dated
from erstwhile.recall.code_lines import lines_of
from erstwhile.recall.state import merges
from erstwhile.recall.state.code import statement_of
from erstwhile.recall.state.code_changes import checked_projects, code_changes, preload_code
from erstwhile.recall.state.status import periods_of
from erstwhile.recall.state.trust import is_owners, is_untrusted
from erstwhile.recall.view import View

_CHECKED_AT_ONCE = 500
_CHANGED = "The code that it names has changed."
_FOLLOW = "The verdict follow puts the new names or values into it."
_OTHERWISE = "End it as of that change if it no longer holds, or confirm it if it does."


@dataclass(frozen=True, slots=True)
class ChangedCode(ReplyRecord):
    """The details of `code_changed`."""

    reworded: str  # the sentence that `follow` would give the claim, if that differs
    changes: tuple[CodeChange, ...] = field(metadata=INTERNAL)
    read_lines: Callable[[], list[ChangedLines]] = field(metadata=INTERNAL)


def _follow(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Return the steps that put the code's new names and values into a claim's sentence, triple and evidence.

    A new name leaves the fact what it was. A new value is another fact, and the old one was true in its time.
    """
    (claim,) = finding.subjects
    changes = _details_of(finding).changes
    outdated = [piece for piece in _evidence_of(view, claim) if _is_outdated(piece, changes)]
    evidence = [_followed_evidence(piece, _details_of(finding)) for piece in outdated]
    renewed = without_empty(evidence=evidence)
    corrected = _corrected_parts(view, claim, changes)
    new_values = [change for change in changes if change.kind == "value"]
    if new_values and _stands_alone(view, claim):
        return [_successor(view, claim, corrected, _first_time(view, claim, new_values), _details_of(finding))]
    steps = []
    withdrawn = _withdrawable_paths(view, claim, outdated)
    if withdrawn:
        steps.append(revision(claim.id, "amend", remove=withdrawn))
    steps.append(revision(claim.id, "correct" if corrected else "confirm", **corrected, **renewed))
    return steps


def _stands_alone(view: View, claim: Record) -> bool:
    """Tell whether a new claim could take its words without shedding the premises or the distrust that it carries."""
    return not (is_untrusted(view, claim) or merges.links_from(view, claim.id, "premise"))


def _successor(view: View, claim: Record, corrected: dict[str, str], start: str, details: ChangedCode) -> Step:
    """Return the step that replaces a claim with one that is like it but for the `corrected` parts."""
    kept = without_empty(
        type=claim.type,
        title=claim.title,
        text=claim.text,
        subject=claim.subject,
        relation=claim.relation,
        object=claim.object,
        value=claim.value,
        project=claim.project,
        fields=claim.fields,
        tags=list(claim.tags),
        confidence=claim.confidence,
        importance=claim.importance,
        pinned=claim.pinned or None,
        about=[link.target for link in merges.links_from(view, claim.id, "about")],
        evidence=[_followed_evidence(piece, details) for piece in _evidence_of(view, claim)],
    )
    return memory(**(kept | corrected), valid_from=start or iso(view.now), replaces=[claim.id])


def _first_time(view: View, claim: Record, changes: Sequence[CodeChange]) -> str:
    """Return when the first of these changes was committed, or "" if the claim can't have ended then."""
    at = min((change.at for change in changes if change.at is not None), default=None)
    if at is None:
        return ""
    start = dated(periods_of(view, claim.id).period().get("valid_from", ""))
    # A commit may be older than the claim, if it was merged later. The claim can't end before it began.
    is_after_start = start is None or at > start.earliest
    return iso(at) if is_after_start and at <= view.now else ""


def _end(view: View, finding: Finding, verdict: Verdict) -> list[Step]:
    """Return the step that ends a claim at the first commit that changed its code, or undated if there is none yet."""
    (claim,) = finding.subjects
    commits = [(change.at, change.commit) for change in _details_of(finding).changes if change.at is not None]
    if not commits:
        return [revision(claim.id, "end")]
    _, commit = min(commits)
    until = _first_time(view, claim, _details_of(finding).changes)
    return [revision(claim.id, "end", **without_empty(valid_until=until), evidence=[{"commit": commit}])]


@check(follow=_follow, end=_end, confirm=acting("confirm"))
def code_changed(scope: Scope) -> Iterator[Finding]:
    """Find current claims whose code is gone, renamed, moved or has another value. An unmerged branch is no change."""
    view = scope.view
    if view.code is None or not (view.code.checkout_of_other or view.code.checkout):
        return
    # The oldest claims are the likeliest to be out of date, so all are read while the call has time for them.
    ids = scope.among or view.tables.candidates.claims_said_in(view.position, checked_projects(view), GLOBAL)
    for start in range(0, len(ids), _CHECKED_AT_ONCE):
        batch = list(Scope(view, among=ids[start : start + _CHECKED_AT_ONCE]).records(kinds=["claim"]))
        preload_code(view, batch)
        for claim in batch:
            changes = tuple(change for change in code_changes(view, claim) if change.kind != "unmerged")
            if changes:
                yield _finding(view, claim, changes)
        if view.code.patience == 0:
            return


def _finding(view: View, claim: Record, changes: tuple[CodeChange, ...]) -> Finding:
    state = digest(*sorted(repr(astuple(change)) for change in changes))
    can_follow = all(_can_follow(view, claim, change) for change in changes)
    text = reworded(claim.text, changes) if can_follow else claim.text
    return Finding(
        [claim],
        f"{_CHANGED} {_FOLLOW} {_OTHERWISE}" if can_follow else f"{_CHANGED} {_OTHERWISE}",
        weight=0.7,
        details=ChangedCode(text if text != claim.text else "", changes, partial(lines_of, view, claim)),
        state=state,
        without=[] if can_follow else ["follow"],
        needs_owner=is_owners(view, claim.id),
    )


def _details_of(finding: Finding) -> ChangedCode:
    assert isinstance(finding.details, ChangedCode)
    return finding.details


def _can_follow(view: View, claim: Record, change: CodeChange) -> bool:
    """Tell whether a change leads somewhere, and the claim has a place for that.

    Following anchors the claim anew, which would hide a change that it left out.
    """
    if change.kind == "gone":
        return False
    if reworded(claim.text, [change]) != claim.text:
        return True
    # A sentence may give a value in other words than the code has, and would then keep the old one.
    return change.kind != "value" and any(_is_outdated(piece, [change]) for piece in _evidence_of(view, claim))


def _corrected_parts(view: View, claim: Record, changes: Sequence[CodeChange]) -> dict[str, str]:
    """Return those of a claim's texts that the changes alter, as arguments of `correct`."""
    parts = {"text": claim.text, "title": claim.title, "value": claim.value}
    for role, id in (("subject", claim.subject), ("object", claim.object)):
        named = merges.root(view, id) if id else None
        if named and named.kind == "entity":
            parts[role] = named.title
    corrected = {}
    for name, old in parts.items():
        # A value is followed only where it is one: `30` in the name "Room 30" is not.
        applying = [change for change in changes if change.kind != "value" or name != "subject"]
        new = reworded(old, applying)
        if new != old:
            corrected[name] = new
    return corrected


def _evidence_of(view: View, claim: Record) -> tuple[Evidence, ...]:
    statement = statement_of(view, claim)
    return tuple(piece for piece in statement.evidence if piece.path) if statement else ()


def _is_outdated(piece: Evidence, changes: Sequence[CodeChange]) -> bool:
    return any(reworded(text, changes) != text for text in (piece.path, piece.quote))


def _followed_evidence(piece: Evidence, details: ChangedCode) -> dict[str, str]:
    """Return evidence at its new place. Its quote stays only if it is known to stand there."""
    changes = details.changes
    quote = reworded(piece.quote, changes)
    if quote != piece.quote:
        todays = (" ".join(" ".join(lines.new).split()) for lines in details.read_lines())
        if not any(" ".join(quote.split()) in text for text in todays):
            quote = ""
    moves = [change for change in changes if change.kind != "value"]
    return without_empty(path=reworded(piece.path, moves), quote=quote)


def _withdrawable_paths(view: View, claim: Record, outdated: Sequence[Evidence]) -> list[str]:
    """Return the paths whose old evidence can go. What also cites a passage or a page stays: trust rests on it."""
    citing = {said.path for said in merges.assertions_of(view, claim.id) if said.passage or said.url}
    return sorted({piece.path for piece in outdated} - citing)
