"""Tells whether a text names a file: by its path, the end of its path, a folder above it, or a glob."""

import re
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from fnmatch import fnmatchcase

_READ_CHARS = 5_000
_MAX_STARS = 6
_URL = re.compile(r"\b\w++://\S++")
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=[\w`])(.{1,200}?)(?<=[^/\s])\*\*(?![\w/])")
_NAME = re.compile(r"[\w.*@+/\[\]-]++")
_CALLED_A_FOLDER = re.compile(r"`?([\w.-]{1,80}+)`? (?:folder|directory)\b")
_LOOKS_LIKE_A_FILE = re.compile(r".*[./_].*|[A-Z]\w*file|[A-Z]{4,}")


class Nearness(IntEnum):
    """How a text names a file. The higher, the more it is about this very file."""

    NONE = 0
    PATTERN = 1
    FOLDER = 2
    FILE = 3


def names_in(text: str) -> list[str]:
    """Return the words of a text that may be paths or globs. A plain word is one only if it is called a folder."""
    text = _BOLD.sub(r"\1", _URL.sub(" ", text[:_READ_CHARS])).replace("\\", "/")
    words = (word.rstrip(".").removeprefix("./") for word in _NAME.findall(text))
    names = [word for word in words if _LOOKS_LIKE_A_FILE.fullmatch(word)]
    return names + [f"{name}/" for name in _CALLED_A_FOLDER.findall(text)]


def nearness(names: Iterable[str], path: str, short_names: Callable[[], Collection[str]]) -> Nearness:
    """Return how nearly any of the names means the file at `path`, which counts from its repository's root.

    `short_names` gives what `short_names_of` does. It is called only where the answer depends on it.
    """
    return max((_nearness(name, path, short_names) for name in names), default=Nearness.NONE)


def short_names_of(path: str, files: Iterable[str]) -> list[str]:
    """Return the ends of a file's path, and of its folders' paths, that mean nothing else among the `files`."""
    others = "\n".join(f"/{file}" for file in files) + "\n"
    names = []
    for whole in (path, *_folders_of(path)):
        ending = "" if whole.endswith("/") else "\n"
        own = others.count(f"\n/{whole}{ending}") + others.startswith(f"/{whole}{ending}")
        tails = (whole[slash.end() :] for slash in re.finditer(r"/(?=.)", whole))
        names += [tail for tail in tails if others.count(f"/{tail}{ending}") <= own]
    return names


def _nearness(name: str, path: str, short_names: Callable[[], Collection[str]]) -> Nearness:
    if "*" in name:
        return Nearness.PATTERN if _covers(name, path) else Nearness.NONE
    name = name.removeprefix("/")
    if name == path or (path.endswith(f"/{name}") and name in short_names()):
        return Nearness.FILE
    folder = name.removesuffix("/") + "/"
    if path.startswith(folder) or (f"/{folder}" in path and folder in short_names()):
        return Nearness.FOLDER
    return Nearness.NONE


def _covers(glob: str, path: str) -> bool:
    """Tell whether a glob matches the path, or an end of it. One with no letter, such as `*.*`, is about no file."""
    if glob.count("*") > _MAX_STARS or not any(map(str.isalpha, glob)):
        return False
    wanted = glob.strip("/").split("/")
    if glob.endswith("/"):
        wanted.append("**")
    return _matches(["**", *wanted], path.split("/"))


def _matches(wanted: list[str], parts: list[str]) -> bool:
    if not wanted:
        return not parts
    if wanted[0] == "**":
        return any(_matches(wanted[1:], parts[start:]) for start in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], wanted[0]) and _matches(wanted[1:], parts[1:])


def _folders_of(path: str) -> list[str]:
    return [path[: slash.end()] for slash in re.finditer("/", path)]
