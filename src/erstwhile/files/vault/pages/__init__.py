"""The generated folder: pages that follow the ledger, and whose edits flow back into it."""

from erstwhile.files.vault.pages.folder import Folder, is_generated_folder
from erstwhile.files.vault.pages.pull import Pull
from erstwhile.files.vault.pages.push import Push
from erstwhile.files.vault.run import Run

__all__ = ["is_generated_folder", "pull", "push"]


def pull(run: Run) -> None:
    """Take in what the owner did in the generated folder."""
    if not run.settings.vault.folder:
        return
    folder = Folder(run)
    if not folder.locate():
        return
    if run.adopt:
        from erstwhile.files.vault.pages.adopt import adopt

        adopt(folder)
    Pull(folder).take_in()
    if folder.entries and not folder.is_up_to_date:
        folder.mark()  # at once, or its pages would be taken for the owner's own notes


def push(run: Run) -> None:
    """Write the pages that are due."""
    if not run.settings.vault.folder:
        return
    folder = Folder(run)
    if folder.locate():
        list(Push(folder).everything_due())
