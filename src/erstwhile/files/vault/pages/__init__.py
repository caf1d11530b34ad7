"""The generated folder: pages that follow the ledger, and whose edits flow back into it."""

from erstwhile.files.vault.disk import Run
from erstwhile.files.vault.pages.folder import Folder, is_generated_folder
from erstwhile.files.vault.pages.pull import Pull
from erstwhile.files.vault.pages.push import Push

__all__ = ["is_generated_folder", "pull", "push"]


def pull(run: Run) -> None:
    if run.settings.vault.folder and (folder := Folder(run)).locate():
        if run.adopt:
            from erstwhile.files.vault.pages.adopt import adopt

            adopt(folder)
        Pull(folder).take_in()
        if folder.entries and not folder.is_up_to_date:
            folder.mark()  # at once, or its pages would be taken for the owner's own notes


def push(run: Run) -> None:
    if run.settings.vault.folder and (folder := Folder(run)).locate():
        list(Push(folder).everything_due())
