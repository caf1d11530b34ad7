"""Gives what an import has read the state of the code in which it was said.

Only what was said just now can have the state of the working tree. Anything older keeps what its file tells, and is
otherwise anchored by its time.
"""

from dataclasses import replace
from pathlib import Path

from erstwhile.model.code.anchors import CodeState
from erstwhile.model.code.narrowing import narrowed
from erstwhile.model.code.stamps import is_recent
from erstwhile.model.imports import Part, SourceText
from erstwhile.model.secrets import scrub
from erstwhile.model.steps import Commit, checked_text
from erstwhile.model.time.dates import HOUR
from erstwhile.recall.caller_code import CodeReader, checkout_in
from erstwhile.recall.projects import project_of
from erstwhile.system import clock
from erstwhile.system.settings import Settings

_LONGEST_TURN = 4 * HOUR


def with_code_states(settings: Settings, source_text: SourceText, project: str) -> SourceText:
    """Return a source that goes to this project, with the state of the code in each part that it is known for."""
    if source_text.type == "commits" or not source_text.parts:
        return source_text
    parts = source_text.parts
    if source_text.type == "conversation":
        parts = _after_commits(parts)
        start = _start_of_last_turn(parts)
        said_at = parts[-1].at
    else:
        start = 0
        said_at = source_text.at
    if is_recent(said_at, clock.now()):
        folder = parts[-1].folders[-1] if parts[-1].folders else source_text.directory
        checkout = checkout_of(settings, folder, project)
        if checkout:
            parts = [*parts[:start], *_as_it_stands(checkout, parts[start:])]
    return replace(source_text, parts=parts)


def checkout_of(settings: Settings, folder: str, project: str) -> CodeReader | None:
    """Return the checkout that holds a folder, if it is this project's."""
    if not (settings.check_code and Path(folder).is_absolute()) or project_of(settings, folder) != project:
        return None
    return checkout_in(settings, folder)


def _after_commits(parts: list[Part]) -> list[Part]:
    """Give a commit that a session made to what its turn says next, until a file or the branch changes."""
    placed = []
    commit = ""
    branch = ""
    for part in parts:
        if part.step == "commit":
            commit = Commit.of(part.text).hash
            branch = part.code.branch
        elif part.step == "files" or _is_prompt(part) or part.code.branch != branch:
            commit = ""
        placed.append(replace(part, code=replace(part.code, commit=commit)) if commit else part)
    return placed


def _is_prompt(part: Part) -> bool:
    return part.speaker == "user" and not part.step


def _start_of_last_turn(parts: list[Part]) -> int:
    """Return the place of the first part after the answer that came before the last prompt."""
    ended_at = parts[-1].at or 0
    has_prompt = False
    for place in reversed(range(len(parts))):
        part = parts[place]
        is_earlier_answer = has_prompt and not part.step and not _is_prompt(part)
        if is_earlier_answer or (part.at is not None and part.at < ended_at - _LONGEST_TURN):
            return place + 1
        has_prompt = has_prompt or _is_prompt(part) or part.origin == part.turn != ""
    return 0


def _as_it_stands(checkout: CodeReader, parts: list[Part]) -> list[Part]:
    """Give the parts the state of the working tree, but for commits and for what was said on another branch."""
    texts = [checked_text(scrub(part.text).text, part.step, part.outcome) for part in parts]
    state = checkout.state_for(texts)
    return [
        replace(part, code=narrowed(state, text)) if _was_said_in(part, state) else part
        for part, text in zip(parts, texts, strict=True)
    ]


def _was_said_in(part: Part, state: CodeState) -> bool:
    return bool(state.commit) and part.step != "commit" and part.code.branch in ("", state.branch)
