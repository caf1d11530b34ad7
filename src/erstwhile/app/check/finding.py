"""Finds and reads the files that `check` looks at. None is outside the repository, or ignored by it."""

from collections.abc import Sequence
from pathlib import Path

from erstwhile.files.readers.decoding import decode
from erstwhile.model.code.documents import is_kept_by_hand, is_prose
from erstwhile.model.errors import Refused
from erstwhile.system.code.process import split_paths
from erstwhile.system.code.repository import GitRepository

MAX_DOCUMENT_BYTES = 1_000_000


def find_documents(repository: GitRepository, given: Sequence[Path]) -> list[str]:
    """Return the paths, from the root, of the given files and the given folders' documents, or of the usual ones."""
    listed = repository.git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    known = set(split_paths(listed))
    if not given:
        return [path for path in sorted(known) if is_kept_by_hand(path) and _is_plain_file(repository.root / path)]
    paths = [path for place in given for path in _documents_at(repository.root, place, known)]
    return list(dict.fromkeys(paths))


def read_document(file: Path) -> str:
    """Return a file's text, or refuse one that is too big or no text."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise Refused(f"Can't read {file}: {error.strerror}. Check its permissions.") from error
    if len(content) > MAX_DOCUMENT_BYTES:
        raise Refused(f"{file} is over 1 MB, which is too big to check. Split it, or name the other files.")
    text = decode(content)
    if text is None:
        raise Refused(f"{file} is not a text file. Save it as UTF-8, or name the other files.")
    return text


def _documents_at(root: Path, place: Path, known: set[str]) -> list[str]:
    resolved = place.resolve()
    if not resolved.is_relative_to(root):
        raise Refused(f"{place} is outside the repository {root}. Check one repository at a time.")
    path = resolved.relative_to(root).as_posix()
    if resolved.is_dir():
        prefix = "" if resolved == root else f"{path}/"
        below = [other for other in sorted(known) if other.startswith(prefix) and is_prose(other)]
        # Whatever the folder is called, its files are chosen as those of `docs` are.
        chosen = [other for other in below if is_kept_by_hand(f"docs/{other.removeprefix(prefix)}")]
        if not chosen:
            raise Refused(f"{place} holds no documents that git knows. Name the files to check.")
        return [other for other in chosen if _is_plain_file(root / other)]
    if path not in known or not resolved.is_file():
        raise Refused(f"{place} is ignored by git or in another repository, so it has no history here. Leave it out.")
    return [path]


def _is_plain_file(file: Path) -> bool:
    """Whether a file is there, and reached by no link, which could lead out of the repository."""
    return file.is_file() and file.resolve() == file
