"""A file's page: the sessions, decisions and fixes that touched it, and what has changed since."""

from dataclasses import dataclass, replace

from erstwhile.model.code.labels import code_words
from erstwhile.model.errors import NotFound
from erstwhile.model.records import Passage
from erstwhile.model.secrets import scrub
from erstwhile.model.steps import Command, Commit, files_in
from erstwhile.recall.file_story import FileStory
from erstwhile.recall.hits import RecordHit
from erstwhile.recall.sessions import Digest
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.view import View
from erstwhile.server.dashboard.checkouts import CheckoutPlace
from erstwhile.server.dashboard.formatting import day_words
from erstwhile.server.dashboard.prose import plain_words
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.system.code.file_log import LoggedCommit, commits_since

_CHAPTERS = 12
_LATER_COMMITS = 5


@dataclass(frozen=True, slots=True)
class ChangedFile:
    """A file, with the step and the place in it by which its page is addressed."""

    path: str
    step: str
    place: int


def changed_files(digest: Digest, limit: int) -> list[ChangedFile]:
    """Return the files that a session changed most often, each with its last change."""
    files = []
    for path in digest.files[:limit]:
        step = digest.last_changes[path]
        paths = [change.path for change in files_in(step.text)]
        files.append(ChangedFile(path, step.id, paths.index(path)))
    return files


@page("/files/{id}", section="sessions")
def file(visit: Visit) -> Shown:
    """Show the file that stands at place `n` in a `files` step, since an address holds no remembered text."""
    offset = visit.number("offset")
    with visit.view() as view:
        step, path = _addressed(view, visit)
        source = view.record(step.record)
        story = FileStory(view, source.project, path)
        chapters = story.chapters(offset, _CHAPTERS)
        named = story.memories()
        made = [record for chapter in chapters for episode in chapter.episodes for record in episode.memories]
        view.preload(record.id for record in (*named, *made))
        preload_code(view, [*named, *made])
        hits = {record.id: RecordHit.of(view, record).as_reply() for record in (*named, *made)}
        fate = code_words(story.fate())
    is_checked = visit.checkouts and visit.session.settings.check_code
    place = visit.checkouts.place(source.project) if visit.checkouts and is_checked else None
    later = _later_commits(place, path, story.last_change)
    has_more = story.session_count + story.commit_count > offset + _CHAPTERS
    values = {
        "path": path,
        "source": source,
        "story": story,
        "chapters": chapters,
        "next_offset": offset + _CHAPTERS if has_more else 0,
        "named": named,
        "hits": hits,
        "fate": fate,
        "place": place,
        "later": later,
        "most_later": _LATER_COMMITS,
        "day_words": day_words,
        "plain_words": plain_words,
        "command_of": Command.of,
        "commit_of": Commit.of,
    }
    return Shown("file.html", "File", values)


def _addressed(view: View, visit: Visit) -> tuple[Passage, str]:
    step = view.passage(visit.parts["id"])
    changes = files_in(step.text) if step and step.step == "files" else []
    if step is None or visit.number("n") >= len(changes):
        raise NotFound("No session changed such a file. Open a file from a session or a project, under Sessions.")
    return step, changes[visit.number("n")].path


def _later_commits(place: CheckoutPlace | None, path: str, last: Passage | None) -> list[LoggedCommit] | None:
    """Return the checkout's commits to a file since its last change, and one more than are shown, if it can tell."""
    if place is None or last is None or last.at is None:
        return None
    commits = commits_since(place.folder, path, last.at, limit=_LATER_COMMITS + 1)
    if commits is None:
        return None
    return [replace(commit, subject=scrub(commit.subject).text) for commit in commits]
