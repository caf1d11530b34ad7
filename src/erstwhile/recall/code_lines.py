"""The lines of code that a record or a passage was about, beside today's."""

from dataclasses import dataclass

from erstwhile.model.code.anchors import ChangedLines
from erstwhile.model.replies import ReplyRecord
from erstwhile.recall.state.code import statement_of
from erstwhile.recall.state.code_changes import Said, checkout_for, code_changes
from erstwhile.recall.view import View

_MOST_CHANGES = 3


@dataclass(frozen=True, slots=True)
class CodeExcerpt(ReplyRecord):
    """Some consecutive lines of a file, scrubbed."""

    path: str
    first_line: int
    lines: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ComparedLines(ReplyRecord):
    """Code as it stood when something was said of it, and as it stands now, if it does."""

    old: CodeExcerpt
    new: CodeExcerpt | None


def lines_of(view: View, said: Said) -> list[ChangedLines]:
    """Return the lines of its first few changes, where the checkout has them."""
    changes = [change for change in code_changes(view, said) if change.kind != "unmerged"]
    checkout = checkout_for(view, said)
    if not (changes and checkout and view.code):
        return []
    statement = statement_of(view, said, view.code.moment)
    if statement is None:
        return []
    # A name's lines say more than its file's, which are only the first of the file.
    changes.sort(key=lambda change: change.name_kind == "path")
    shown: list[ChangedLines] = []
    for change in changes[:_MOST_CHANGES]:
        if change.name_kind == "path" and any(lines.old_path == change.path for lines in shown):
            continue
        found = checkout.lines(statement, change)
        if found and found.old and found not in shown:
            shown.append(found)
    return shown


def compared_lines(view: View, said: Said) -> tuple[ComparedLines, ...]:
    """Return those lines as a reply shows them."""
    return tuple(
        ComparedLines(
            CodeExcerpt(lines.old_path, lines.old_first_line, lines.old),
            CodeExcerpt(lines.new_path, lines.new_first_line, lines.new) if lines.new else None,
        )
        for lines in lines_of(view, said)
    )
