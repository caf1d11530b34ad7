"""Says what one change did to a name that stood before it, and doesn't after it."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from erstwhile.model.code.anchors import CodeName
from erstwhile.model.code.assignments import Assignment, assignments_to, canonical
from erstwhile.model.code.renames import EditedFile, most_alike, new_name_of
from erstwhile.model.code.syntax import ending_of, is_prose
from erstwhile.model.code.tasks import recipe_at, tasks_defined
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.places import Code, Place, is_task
from erstwhile.system.code.process import CannotTell

_MOST_FILES = 40  # of one change, that are compared
_SETTINGS_NAMES = re.compile(r"\.env|Dockerfile|Containerfile|Makefile")
_MOST_REMEMBERED = 10_000

_successors: dict[int, CodeName | None] = {}  # what commits did, which many statements may ask


@dataclass(frozen=True, slots=True)
class Step:
    """One commit, or the uncommitted work."""

    before: Code
    after: Code
    files: Sequence[tuple[str, str]]  # each file's old and new path, of which one is empty if it came or went
    commit: Commit | None

    @property
    def added(self) -> list[str]:
        return [new for old, new in self.files if not old]


def successor(name: CodeName, place: Place, step: Step) -> CodeName | None:
    """Return what a name became, or None if it went. Raise `CannotTell` if it neither clearly stayed nor went."""
    if not step.commit or name.kind == "quote":
        return _successor(name, place, step)
    key = hash((name, step.before.snapshot.version(place.path), step.commit.id))
    with suppress(KeyError):
        return _successors[key]
    if len(_successors) > _MOST_REMEMBERED:
        _successors.clear()
    became = _successors[key] = _successor(name, place, step)
    return became


def _successor(name: CodeName, place: Place, step: Step) -> CodeName | None:
    if name.kind == "path":
        path = _new_path(place.path, step) or _new_folder(place.path, step)
        return replace(name, text=path) if path else None
    if place.line and step.after.is_unreadable(place.path):
        raise CannotTell("The file can no longer be read.")
    if name.kind == "value":
        return _new_value(name, place, step)
    if is_task(name):
        return _new_task(name, place, step)
    moved = _moved(name, place, step) if name.path else None
    if moved or name.kind == "quote":
        return moved
    if name.path and step.after.line_in(place.path, replace(name, path="")):
        raise CannotTell("The file still uses the name, which is now defined in some other way.")
    return _renamed(name, place, step)


def _new_path(path: str, step: Step) -> str:
    """Return where a file went. Git misses a small file that was also edited, and any uncommitted move."""
    renamed = next((new for old, new in step.files if old == path), "")
    if renamed and renamed != path:
        return renamed
    text = step.before.text(path)
    if not text:
        return ""
    added = [new for new in step.added if ending_of(new) == ending_of(path)]
    added.sort(key=lambda new: _distance(new, path))
    candidates = {new: step.after.text(new) for new in added[:_MOST_FILES]}
    alike = most_alike(text, candidates)
    if not alike:
        return ""
    # Of several deleted files that are alike, only the one that is most like the new file became it.
    deleted = sorted((old for old, new in step.files if not new), key=lambda old: _distance(old, path))
    rivals = {old: step.before.text(old) for old in [path, *deleted[:_MOST_FILES]]}
    return alike if most_alike(candidates[alike], rivals) == path else ""


def _new_folder(folder: str, step: Step) -> str:
    """Return the folder to which most of a folder's files went."""
    inside = [old for old, _ in step.files if old.startswith(f"{folder}/")][:_MOST_FILES]
    votes: Counter[str] = Counter()
    for old in inside:
        rest = old.removeprefix(folder)
        new = _new_path(old, step)
        if new.endswith(rest):
            votes[new.removesuffix(rest)] += 1
    return next((new for new, count in votes.most_common(1) if 2 * count > len(inside)), "")


def _distance(path: str, other: str) -> tuple[bool, int]:
    """Sorts first the files with the same name as another, and then those that are nearest to it."""
    shared = posixpath.commonpath([path, other])
    return posixpath.basename(path) != posixpath.basename(other), -len(shared)


def _nearest_files(place: Place, step: Step) -> list[tuple[str, str]]:
    return sorted(step.files, key=lambda paths: _distance(paths[0] or paths[1], place.path))[: 3 * _MOST_FILES]


def _moved(name: CodeName, place: Place, step: Step) -> CodeName | None:
    """Return the name as placed in the file that gained it."""
    for old, new in _nearest_files(place, step):
        if not new or (is_prose(new) and not is_prose(place.path)):
            continue
        if step.after.line_in(new, name) and (old in ("", place.path) or not step.before.line_in(old, name)):
            return replace(name, path=new)
    return None


def _renamed(name: CodeName, place: Place, step: Step) -> CodeName | None:
    if " " in name.text:
        return None
    files = [
        EditedFile(new, step.before.code(old) if old else "", step.after.code(new) if new else "")
        for old, new in _nearest_files(place, step)
    ]
    files.sort(key=lambda file: name.text not in file.old)

    def was_there(word: str) -> bool:
        return step.before.find(replace(name, text=word, path="")) is not None

    new_name = new_name_of(name.text, files[:_MOST_FILES], was_there)
    if not new_name:
        return _new_package(name, step)
    # It is followed in its own file, where it can't be taken for a namesake.
    placed = replace(name, text=new_name.word, path=new_name.path)
    is_defined = name.kind == "identifier" and new_name.path and step.after.line_in(new_name.path, placed)
    return placed if is_defined else replace(placed, path="")


def _new_package(name: CodeName, step: Step) -> CodeName | None:
    """Return the new name of a package, whose folder was renamed."""
    inside = next((old for old, _ in step.files if name.text in old.split("/")[:-1]), "")
    if not inside:
        return None
    parts = inside.split("/")
    folder = _new_folder("/".join(parts[: parts.index(name.text) + 1]), step)
    word = posixpath.basename(folder)
    return replace(name, text=word, path="") if word not in ("", name.text) else None


def _new_task(name: CodeName, place: Place, step: Step) -> CodeName | None:
    """Return the new task that does what the old one did."""
    if not place.line:
        return None
    old = step.before.code(place.path)
    new = step.after.code(place.path)
    known = tasks_defined(name.owner, old)
    recipes = {task: recipe_at(new, line) for task, line in tasks_defined(name.owner, new).items() if task not in known}
    task = most_alike(recipe_at(old, place.line), recipes)
    return replace(name, text=task) if task else None


def _new_value(name: CodeName, place: Place, step: Step) -> CodeName:
    """Return the one value that took the old one's place, in its file or in the file that its name went to."""
    before = assignments_to(name.owner, step.before.code(place.path))
    stated = [assignment for assignment in before if assignment.gives(name.text)]
    path = place.path
    if not assignments_to(name.owner, step.after.code(path)):
        path = _file_that_gained(name.owner, place, step)
    after = assignments_to(name.owner, step.after.code(path))
    if any(assignment.gives(name.text) for assignment in after):
        return replace(name, path=path)
    gained = _gained(before, after)
    if len({assignment.value for assignment in gained}) != 1 or not stated:
        raise CannotTell("No one value took its place.")
    new = gained[0]
    if not new.has_literal and not (new.is_bare and (stated[0].is_bare or _is_settings(path))):
        raise CannotTell("The value now comes from elsewhere.")
    return replace(name, text=_differing_part(name.text, stated[0], new), path=path)


def _is_settings(path: str) -> bool:
    return ending_of(path) in ("yml", "yaml", "ini", "cfg", "conf", "env", "properties") or bool(
        _SETTINGS_NAMES.match(posixpath.basename(path))
    )


def _gained(before: list[Assignment], after: list[Assignment]) -> list[Assignment]:
    old = Counter(canonical(assignment.value) for assignment in before)
    gained = Counter(canonical(assignment.value) for assignment in after) - old
    return [assignment for assignment in after if canonical(assignment.value) in gained]


def _differing_part(stated: str, old: Assignment, new: Assignment) -> str:
    """Return the new value as the old one was stated: 60, where 30 stood for `30 * time.Second`."""
    start, found, end = old.value.partition(stated)
    if found and new.value.startswith(start) and new.value.endswith(end):
        part = new.value.removeprefix(start).removesuffix(end)
        if new.gives(part):
            return part
    return new.literal or new.value


def _file_that_gained(owner: str, place: Place, step: Step) -> str:
    for old, new in _nearest_files(place, step):
        had_it = old not in ("", place.path) and assignments_to(owner, step.before.code(old))
        if new and not had_it and assignments_to(owner, step.after.code(new)):
            return new
    raise CannotTell("The name that had the value went too.")
