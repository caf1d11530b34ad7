"""Which of this machine's checkouts the dashboard checks each project's records against."""

from dataclasses import dataclass, field
from pathlib import Path

from erstwhile.recall.caller_code import CodeReader, checkout_in
from erstwhile.recall.projects import checkout_root, known, project_of
from erstwhile.system.git import branch_in
from erstwhile.system.settings import Settings


@dataclass(frozen=True, slots=True)
class CheckoutPlace:
    """Where a checkout is, as a page says it. A detached one has no branch."""

    folder: str
    branch: str


@dataclass(frozen=True, slots=True)
class Checkouts:
    """The checkout in which the dashboard was started, and the folders that the home knows. It looks for no others."""

    settings: Settings
    started_in: str
    _found: dict[str, tuple[str, str]] = field(default_factory=dict, init=False)

    def afresh(self) -> "Checkouts":
        """Return the same for one request, which reads each folder once however many projects it shows."""
        return Checkouts(self.settings, self.started_in)

    def reader(self, project: str) -> CodeReader | None:
        folder = self._folder_of(project)
        return checkout_in(self.settings, folder) if folder else None

    def place(self, project: str) -> CheckoutPlace | None:
        folder = self._folder_of(project)
        return CheckoutPlace(folder, branch_in(folder)) if folder else None

    def working_folder(self, project: str) -> str:
        """Return where an agent works on the project: its checkout, or else its known folder outside git."""
        plain = (seen.root for seen in known.load(self.settings).of_project(project) if not seen.is_repository)
        return self._folder_of(project) or next((root for root in plain if Path(root).is_dir()), "")

    def _folder_of(self, project: str) -> str:
        """Return the root of the first checkout that is the project's today. A known folder may hold another by now."""
        seen = known.load(self.settings)
        roots = [checkout.root for checkout in seen.checkouts if project in seen.names(checkout.project)]
        for folder in (self.started_in, *roots):
            root, its_project = self._checkout_at(folder)
            if root and project in seen.names(its_project):
                return root
        return ""

    def _checkout_at(self, folder: str) -> tuple[str, str]:
        """Return the root and the project of the checkout that holds a folder. Both are empty outside git."""
        if folder not in self._found:
            root = checkout_root(folder) if folder and Path(folder).is_dir() else None
            self._found[folder] = (str(root), project_of(self.settings, str(root))) if root else ("", "")
        return self._found[folder]
