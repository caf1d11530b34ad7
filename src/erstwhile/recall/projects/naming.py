"""Decides the project of a checkout that is new, has moved, or has another remote than before.

A checkout keeps its project's name for as long as nothing suggests that it has become another project. Where that
is unclear it gets a name of its own, and is still told what the earlier project holds. No record is ever moved.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from erstwhile.model.errors import ErstwhileError
from erstwhile.model.remotes import remote_key
from erstwhile.recall.projects.known import Checkout, Known
from erstwhile.system.git import Repository, printable, read_repository
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import is_linked

_SECOND_NS = 1_000_000_000


def is_same(checkout: Checkout, repository: Repository) -> bool:
    """Tell whether both were made by the same `git init` or `git clone`, as a copy also is."""
    if not checkout.is_repository:
        return False
    if checkout.made_ns == repository.made_ns:
        return bool(checkout.made_ns) or checkout.root == repository.root
    # An archive keeps whole seconds only.
    return checkout.made_ns // _SECOND_NS * _SECOND_NS == repository.made_ns != 0


def is_up_to_date(checkout: Checkout, repository: Repository) -> bool:
    """Tell whether a checkout already records all that its repository says now."""
    seen = (checkout.root, checkout.remote, checkout.made_ns, checkout.first_log)
    now = (repository.root, repository.remote, repository.made_ns, repository.first_log)
    return checkout.is_repository and seen == now and set(repository.worktrees) <= set(checkout.worktrees)


class Naming:
    """Brings what a home knows up to date with one folder."""

    def __init__(self, settings: Settings, known: Known) -> None:
        self._settings = settings
        self._known = known

    def plain_folder(self, root: str) -> Checkout:
        """Return the checkout of a folder outside git, adding it if it is new."""
        checkout = self._plain_at(root)
        if not checkout:
            checkout = Checkout(root, self._unused(printable(root)), is_repository=False)
            self._known.checkouts.append(checkout)
        return checkout

    def repository(self, repository: Repository) -> Checkout:
        """Return a repository's checkout, added or brought up to date."""
        checkout = self._recognise(repository)
        self._catch_up_on_clones(repository, checkout)
        if not checkout:
            checkout = self._first_sight(repository)
            self._known.checkouts.append(checkout)
        self._update(checkout, repository)
        return checkout

    def remote(self, remote: str) -> str:
        """Return the project of a remote that no folder here has, as a transcript may name one."""
        return self._known.remotes.get(remote_key(remote)) or self._stored_as(remote) or remote

    def _recognise(self, repository: Repository) -> Checkout | None:
        """Find the repository where it was, or among those that have left their folders."""
        checkouts = self._known.checkouts[::-1]
        for checkout in checkouts:
            if checkout.root == repository.root and is_same(checkout, repository):
                return checkout
        # A plain copy has the same reflog, in files that are younger than its first entry.
        is_restored = repository.made_ns // _SECOND_NS > repository.first_log_seconds
        for checkout in checkouts:
            has_same_log = bool(repository.first_log) and repository.first_log == checkout.first_log
            is_copy = has_same_log and (is_restored or checkout.root != repository.root)
            if (is_same(checkout, repository) or is_copy) and not _on_disk(checkout):
                return checkout
        return None

    def _catch_up_on_clones(self, repository: Repository, checkout: Checkout | None) -> None:
        """Update this remote's other clones, which may have been pointed elsewhere since they were last seen."""
        if checkout and checkout.remote == repository.remote:
            return
        project = self._known.remotes.get(remote_key(repository.remote), "")
        for clone in self._known.of_project(project):
            now = _on_disk(clone)
            if now and clone is not checkout:
                self._update(clone, now)

    def _update(self, checkout: Checkout, repository: Repository) -> None:
        if checkout.root != repository.root:
            checkout.former_roots.append(checkout.root)
            checkout.root = repository.root
        if remote_key(checkout.remote) != remote_key(repository.remote):
            self._follow_remote(checkout, repository)
        checkout.remote = repository.remote
        checkout.made_ns = repository.made_ns
        checkout.first_log = repository.first_log
        checkout.worktrees = sorted({*checkout.worktrees, *repository.worktrees})

    def _first_sight(self, repository: Repository) -> Checkout:
        root = repository.root
        remote = repository.remote
        at_path = self._project_at_path(repository)
        of_remote = self._project_of_remote(remote or root)  # a clone may have named this folder as its remote
        project = of_remote or at_path or self._new_name(repository)
        if remote:
            self._known.remotes[remote_key(remote)] = project
        # Version 0.1.0 began another project for each spelling of a remote, and for a remote that was added.
        remotes = [remote] if remote else repository.other_remotes[:1]
        keys = [remote_key(name) for name in remotes]
        spellings = [name for name in self._stored if remote_key(name) in keys]
        earlier = [name for name in spellings if not self._is_taken(name)]
        if at_path:
            earlier.append(at_path)
        for clone in self._known.of_project(project):
            earlier += clone.earlier
        return Checkout(root, project, remote=remote, earlier=sorted(set(earlier) - {project}))

    def _project_at_path(self, repository: Repository) -> str:
        """Return the project that was named after the repository's folder, unless it was another occupant's."""
        folder = self._plain_at(repository.root)
        if folder:
            self._known.checkouts.remove(folder)
            return "" if repository.is_clone else folder.project
        name = printable(repository.root)
        if name not in self._stored or self._is_taken(name):
            return ""
        made_ns = repository.made_ns
        if repository.first_log_seconds:  # in a copy, the reflog is older than the files
            made_ns = min(made_ns, (repository.first_log_seconds + 1) * _SECOND_NS)
        return name if made_ns // 1_000 <= self._stored[name] else ""

    def _new_name(self, repository: Repository) -> str:
        if repository.remote:
            return self._unused(repository.remote)
        return self._unused(printable(repository.root), avoid_stored=True)

    def _follow_remote(self, checkout: Checkout, repository: Repository) -> None:
        """Decide the project of a checkout whose remote has changed."""
        old = checkout.project
        remote = repository.remote
        if self._known.remotes.get(remote_key(remote)) == old:
            return
        target = self._project_of_remote(remote) if remote else ""
        if remote and not repository.has_origin and (checkout.remote or target):
            return  # a second remote, such as `upstream`, doesn't say what this repository is
        if target:
            self._join(checkout, target)
        elif self._is_shared(checkout):
            if checkout.remote and _last_part(remote) != _last_part(checkout.remote):
                # A rename looks just like a project begun from a template, whose other clones must not hear of it.
                checkout.project = self._new_name(repository)
                checkout.earlier.append(old)
        elif remote and self._is_empty(old):
            checkout.project = self._new_name(repository)
            self._known.remotes = {key: owner for key, owner in self._known.remotes.items() if owner != old}
        if remote:
            self._known.remotes[remote_key(remote)] = checkout.project

    def _join(self, checkout: Checkout, target: str) -> None:
        """Move a checkout to a known project. What it had comes along only if it belonged to no other remote."""
        earlier = {name for clone in self._known.of_project(target) for name in clone.earlier}
        if checkout.project not in self._known.remotes.values():
            earlier.add(checkout.project)
        checkout.project = target
        for clone in self._known.of_project(target):
            clone.earlier = sorted(earlier - {target})

    def _project_of_remote(self, remote: str) -> str:
        """Return the project that a clone of this remote belongs to, or "" if it would be the first."""
        key = remote_key(remote)
        project = self._known.remotes.get(key)
        if project is None:
            at_path = [checkout for checkout in self._known.checkouts if checkout.root == remote and _on_disk(checkout)]
            return at_path[-1].project if at_path else self._stored_as(remote)
        # Once all its clones have gone on under other names, the remote was a template, and the memory is theirs.
        clones = self._known.of_project(project)
        if clones:
            return project if any(_last_part(clone.remote) == _last_part(remote) for clone in clones) else ""
        return "" if self._is_taken(project) else project

    def _stored_as(self, remote: str) -> str:
        """Return the spelling of a hosted remote under which the spaces hold records, if any."""
        if Path(remote).is_absolute():
            return ""
        return next((name for name in self._stored if remote_key(name) == remote_key(remote)), "")

    def _is_shared(self, checkout: Checkout) -> bool:
        others = (other for other in self._known.checkouts if other is not checkout)
        return any(
            checkout.project in other.earlier or (other.project == checkout.project and _on_disk(other))
            for other in others
        )

    def _is_empty(self, project: str) -> bool:
        return self._stored_if_readable is not None and project not in self._stored

    def _is_taken(self, name: str) -> bool:
        return any(name == checkout.project or name in checkout.earlier for checkout in self._known.checkouts)

    def _unused(self, name: str, *, avoid_stored: bool = False) -> str:
        """Return the name, with a number after it if it is taken."""
        candidate = name
        number = 1
        while self._is_taken(candidate) or (avoid_stored and candidate in self._stored):
            number += 1
            candidate = f"{name} ({number})"
        return candidate

    def _plain_at(self, root: str) -> Checkout | None:
        for checkout in self._known.checkouts:
            if checkout.root == root and not checkout.is_repository:
                return checkout
        return None

    @property
    def _stored(self) -> dict[str, int]:
        return self._stored_if_readable or {}

    @cached_property
    def _stored_if_readable(self) -> dict[str, int] | None:
        from erstwhile.store.storage import stored_projects

        if not is_linked(self._settings):
            with suppress(ErstwhileError):
                return stored_projects(self._settings)
        return None


def _on_disk(checkout: Checkout) -> Repository | None:
    """Return the checkout's repository, if it is still in the folder where it was seen."""
    with suppress(OSError, ValueError):
        repository = read_repository(Path(checkout.root))
        if repository and is_same(checkout, repository):
            return repository
    return None


def _last_part(remote: str) -> str:
    return Path(remote).name.casefold().removesuffix(".git")
