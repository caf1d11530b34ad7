"""The generated folder: pages that follow the ledger, and whose edits flow back into it."""

from erstwhile.model.errors import Unavailable
from erstwhile.vault.generated.folder import Folder, is_generated_folder
from erstwhile.vault.generated.pulling import Pull
from erstwhile.vault.generated.pushing import Push
from erstwhile.vault.run import Run

__all__ = ["clean", "is_generated_folder", "pull", "push"]


def pull(run: Run) -> None:
    if run.settings.vault.folder and (folder := Folder(run)).locate():
        if run.adopt:
            from erstwhile.vault.generated.adopting import adopt

            adopt(folder)
        Pull(folder).take_in()


def push(run: Run) -> None:
    if run.settings.vault.folder and (folder := Folder(run)).locate():
        list(Push(folder).everything_due())


def clean(run: Run, erased: list[str]) -> list[str]:
    """Renders every page again after an erasure, also where generation has been turned off since."""
    if not (folder := Folder(run)).state.path:
        return []
    if not run.files.root.is_dir():
        if run.settings.has_default_vault:
            return []
        raise Unavailable(f"The vault {run.files.root} is missing, and its pages may hold it. Bring it back.")
    if not folder.locate():
        return []
    Pull(folder).take_in()
    folder.state.position = 0
    cleaned = list(Push(folder).everything_due())
    for path, _ in run.files.walk(folder.state.path, on_error=run.failed) if run.problems else ():
        content = run.files.read(path) if path in run.problems else None
        if content and any(id.encode() in content.data for id in erased):
            raise Unavailable(f"{run.files.root / path} may still hold it; deleting it will do. {run.problems[path]}")
    return cleaned
