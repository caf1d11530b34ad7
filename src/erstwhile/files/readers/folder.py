"""A folder as the readers see it, whether it is on disk or in an archive."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from erstwhile.files.readers.file import File, Members, printable
from erstwhile.files.readers.ignore import is_backup, is_listed, walk


@dataclass(frozen=True)
class Folder:
    """A folder on disk or in an archive."""

    path: Path  # inside an archive, the archive's path and then the folder's
    members: Members | None = None  # those of the whole archive; None on disk
    archive: File | None = None  # set for an archive's top folder
    wanted: Callable[[Path], bool] = lambda _: True  # false of what the owner's routes ignore

    @property
    def name(self) -> str:
        return printable(self.path)

    def file(self, relative: str) -> File | None:
        """Return the regular file at a relative path, hidden or not. Nothing outside the folder is reached."""
        names = PurePosixPath(relative).parts
        path = self.path.joinpath(*names)
        if ".." in names or not path.is_relative_to(self.path):
            return None
        if self.members is not None:
            return File(path, self.members[path]) if path in self.members else None
        try:
            linked = any(self.path.joinpath(*names[: end + 1]).is_symlink() for end in range(len(names)))
            return File(path) if not linked and path.is_file() and self.wanted(path) else None
        except OSError:
            return None

    def files(self) -> Iterator[File]:
        """Yield every file at any depth, without hidden, generated and ignored ones."""
        if self.members is None:
            return (File(path) for path in walk(self.path, self.wanted) if path.is_file())
        members = self.members
        inside = sorted((file.path for file in members.under(self.path)), key=lambda path: members[path].place)
        return (File(path, members[path]) for path in inside if self._lists(path))

    def relative(self, file: File) -> str:
        return printable(file.path.relative_to(self.path).as_posix())

    def _lists(self, member: Path) -> bool:
        names = member.relative_to(self.path).parts
        folders = member.parents[: len(names) - 1]
        is_old = is_backup(member, is_folder=False) or any(is_backup(folder, is_folder=True) for folder in folders)
        return all(map(is_listed, names)) and not is_old


def beside(file: File) -> Folder:
    """Return the folder that holds a file, by which a reader opens its siblings."""
    return Folder(file.path.parent, file.member.siblings if file.member else None)
