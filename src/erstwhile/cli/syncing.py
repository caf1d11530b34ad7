"""The command that brings the vault and the memory into step."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.flags import Actor, Json, SpaceName
from erstwhile.cli.output import answer, line
from erstwhile.cli.owner import owners_memory
from erstwhile.model.replies import Reply
from erstwhile.settings import Settings

if TYPE_CHECKING:
    from erstwhile.recall.space import Space

Vault = Annotated[str | None, typer.Option(help="The vault's folder, such as an Obsidian vault.", show_default=False)]

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile sync --vault ~/Notes")
def sync(
    vault: Vault = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Rebuild a lost database from the generated folder.")] = False,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Read the vault's notes and edits, and write what the memory has gained."""
    from erstwhile.vault.sync import sync

    with owners_memory(space, actor, vault) as memory:
        session = memory._session
        reply = sync(session.space(), session.settings, session.author, adopt=adopt, may_switch=True)
    answer(reply, json, _show)


def _show(reply: Reply) -> None:
    halves = {label: reply[key] for key, label in (("notes", "Your notes"), ("generated", "Generated")) if key in reply}
    if halves or "warning" not in reply:
        is_quiet = not (halves or reply.keys() & {"problems", "proposals"})
        line("In step with " if is_quiet else "Synced ", (reply["vault"], "bold"))
    for label, counts in halves.items():
        line(f"{label}: ", ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()), indent=2)
    for id in reply.get("proposals", ()):
        line(f"Proposal {id} waits for you: ", ("erstwhile review", "bold"), indent=2)
    for problem in reply.get("problems", ()):
        line((problem["path"], "yellow"), f": {problem['problem']}", indent=2)
    if more := reply.get("more_problems"):
        line(f"And {more:,} more files.", indent=2)


@contextmanager
def watched(settings: Settings) -> Iterator[None]:
    """A server follows its vault from the start, and not only from a client's first call."""
    if settings.has_default_vault and not settings.vault_folder.exists():
        yield
        return
    from erstwhile.vault.watching import Watcher

    opened: list[Space] = []

    def space() -> "Space":
        from erstwhile.spaces import open_space

        if not opened:
            opened.append(open_space(settings, next(iter(settings.grants))))
            databases.callback(opened[0].database.close)
        return opened[0]

    with ExitStack() as databases, closing(Watcher(settings, space)):
        yield
