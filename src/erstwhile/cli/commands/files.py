"""Commands that move memory to and from files: `import`, `export`, `sync`, and `reindex`, which embeds."""

import os
import sys
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli import render
from erstwhile.cli.options import Actor, Json, NeverAsks, Overwrite, SpaceName, Trust, Vault, owners_session
from erstwhile.cli.output import answer, line, progress
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.replies import Reply, counted, without_empty
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import link_of, require_local

if TYPE_CHECKING:
    from erstwhile.app.session import Session
    from erstwhile.files.importer.run import Import
    from erstwhile.recall.space import Space

_FOLDERS_SHOWN = 10

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile export memory.jsonl")
def export(
    file: Annotated[str, typer.Argument(help="A .jsonl, .graphml or .cypher file, or - for the standard output.")],
    format: Annotated[str, typer.Option(help="jsonl, graphml or cypher. Default: by the file's suffix.")] = "",
    space: SpaceName = None,
    json: Json = False,
    yes: Overwrite = False,
) -> None:
    """Write the whole space to a file that `import` restores, or its graph for Gephi or Neo4j."""
    from erstwhile.files.export import save
    from erstwhile.files.readers.file import printable
    from erstwhile.store import backups

    if file == "-" and json:
        raise Refused("With -, the standard output is the export itself. Leave out --json, or name a file.")
    format = save.format_of(Path(file), format)
    with owners_session(space) as session:
        settings = session.settings
        name = session.granted()
        if file == "-":
            return _print(session.space(), format)
        path = Path(os.path.realpath(file))
        if path.parent == settings.spaces_folder.resolve():
            raise Refused(f"{printable(path.parent)} holds the spaces themselves. Export into another folder.")
        counts = save.save(session.space(), format, path, overwrite=yes)
        backups.note_copy(settings, name, path)
    return answer({"space": name, "file": printable(path), "format": format, "exported": counts}, json, _exported)


def _print(space: "Space", format: str) -> None:
    from erstwhile.files.export import save

    try:
        # A stream of its own, so that a failed write is not tried again when the program ends.
        with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as stream:
            save.write(space, format, stream)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Unavailable(f"Can't write the export: {error.strerror}. Check where the output goes.") from error


def _exported(reply: Reply) -> None:
    line(f"Exported the space {reply['space']} to {reply['file']}: ", (_listed(reply["exported"]), "green"), ".")


def show_restored(reply: Reply) -> None:
    if not reply["restored"]:
        line(f"Nothing is new: the space {reply['space']} already holds all that this export does.")
        return
    line(f"Restored the space {reply['space']}: ", (_listed(reply["restored"]), "green"), ".")
    if "redacted" in reply:
        line((f"Redacted {counted(reply['redacted'], 'secret')}.", "yellow"))


def _listed(counts: dict[str, int]) -> str:
    nouns = {"record": "record version", "usage": "usage count"}
    return ", ".join(counted(count, nouns.get(name, name)) for name, count in counts.items()) or "it is empty"


@commands.command(epilog="Example: erstwhile reindex")
def reindex(
    full: Annotated[bool, typer.Option("--full", help="Rebuild the whole index from the ledger.")] = False,
    space: SpaceName = None,
    json: Json = False,
    yes: NeverAsks = False,
) -> None:
    """Make the missing vectors, or all of them after a change of model. It resumes where it was stopped."""
    from erstwhile.recall.index import embedding, update

    with owners_session(space) as session:
        opened = session.space()
        if full:
            with opened.database.writing() as connection:
                update.rebuild(opened.latest(connection))
        embedder = session.embeddings.model.get(wait=None)
        if embedder is None:
            raise Unavailable(session.embeddings.warning())
        embedding.adopt(opened, embedder)
        reply = embed_backlog(session)
        answer(reply, json, partial(_show_reindexed, full=full))
    sys.exit(1 if "warning" in reply else 0)


def _show_reindexed(reply: Reply, *, full: bool) -> None:
    if full:
        line("Rebuilt the index from the ledger.")
    if reply["embedded"]:
        line(("Embedded ", "green"), f"{counted(reply['embedded'], 'text')}.")
    left = reply["pending_embeddings"]
    if left:
        line(f"Only keywords can find {counted(left, 'text')} so far. Run this again to go on.")
    else:
        line("Every text has its vector.")


def embed_backlog(session: "Session") -> Reply:
    """Make the missing vectors behind a progress bar, and return how many were made and how many are left."""
    space = session.space()
    done = 0
    with space.view() as view:
        total = view.index.backlog()
    # Loaded first, so that a download has the terminal to itself.
    if total and session.embeddings.model.get(wait=None):
        with progress("Embedding") as report:

            def advance(more: int) -> None:
                nonlocal done
                done += more
                report(done, total)

            session.embeddings.embed_all(space, advance)
    _judge_backlog(session)
    with space.view() as view:
        left = view.index.backlog()
    warning = None
    if left > 0 and session.embeddings.model.state != "ready":
        warning = session.embeddings.warning()
    return without_empty(embedded=max(done, total - left), pending_embeddings=left, warning=warning)


def _judge_backlog(session: "Session") -> None:
    """Judge the claims that wait for the pair judge, if it is on disk, behind a progress bar."""
    space = session.space()
    with space.view() as view:
        if not session.embeddings.judging.has_work(view, space):
            return
        total = view.index.judgements.count_unfinished()
    done = 0
    with progress("Comparing claims") as report:

        def go_on(more: int) -> bool:
            nonlocal done
            done += more
            report(done, max(done, total))
            return True

        session.embeddings.judge_all(space, go_on)


@commands.command("import", epilog="Example: erstwhile import ~/.claude/projects notes/")
def import_(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Files, folders or archives. Default: every coding client's transcripts.", readable=False),
    ] = None,
    commits: Annotated[
        bool, typer.Option("--commits", help="Import the commits of these git repositories, or of this folder's.")
    ] = False,
    project: Annotated[str, typer.Option(help="A project or its folder. Default: each source's own.")] = "",
    trust: Trust = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would be kept, and write nothing.")] = False,
    embed: Annotated[bool, typer.Option(help="Make the vectors now, not later in a server.")] = True,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask whether a device may send steps.")] = False,
) -> None:
    """Import conversations and documents, or restore an export. Importing again adds only what is new."""
    from erstwhile.files.export.jsonl import is_export
    from erstwhile.files.readers.chats.histories import all_paths
    from erstwhile.files.readers.commits import repository_of
    from erstwhile.recall.projects import local_project

    if commits:
        paths = [repository_of(folder) for folder in paths or [Path.cwd()]]
    if not paths and project:
        raise typer.BadParameter("With --project, name the files, folders or archives.", param_hint="PATHS")
    paths = paths or all_paths()
    if not paths:
        message = "No coding client's transcripts were found. Name files, folders or archives, or give --commits."
        raise typer.BadParameter(message, param_hint="PATHS")
    settings = load_settings(space=space)
    if len(paths) == 1 and is_export(paths[0]):
        require_local(settings, "restoring an export")
        if project or trust or dry_run:
            raise Refused("An export is restored whole and as it was. Drop --project, --trust and --dry-run.")
        _restore(paths[0], space, embed=embed, as_json=json)
        return
    if not dry_run:
        # The folders that an import meets are noted in the home, before its first write would create that.
        with suppress(OSError):  # that write then names the cause
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if project:
        project = local_project(settings, project)
    link = link_of(settings)
    if link and link.sends_steps is None and not (commits or dry_run or yes):
        from erstwhile.cli.commands.setup_remote import ask_about_steps

        link = ask_about_steps(settings, link, yes=False)
    with ExitStack() as opened, progress("Importing") as advance:
        if link:
            from erstwhile.clients.relay.client import Server
            from erstwhile.clients.relay.upload import RelayedImport

            server = opened.enter_context(closing(Server.of(link)))
            job: Import | RelayedImport = RelayedImport(settings, link, server, project, trusts=trust, dry_run=dry_run)
        else:
            job = _import(opened.enter_context(owners_session(space, actor, trusts=trust)), project, dry_run)
        report = job.run(paths, lambda done, total, so_far: advance(done, total, counted(so_far.sources, "source")))
    reply = report.as_reply()
    if not json:
        _show_gone_folders(report.gone_folders)
        _show_encodings(reply)
        render.imported(reply, "" if space else job.default)
    for failure in report.failed:
        line((failure.error, "red"), stderr=True)
    finished = {} if dry_run or link else _finish(list(report.spaces) or [job.default], embed=embed)
    answer(reply | finished, json, lambda _: None)
    has_failed = any(failure.named for failure in report.failed)
    sys.exit(1 if has_failed else 0)


def _show_gone_folders(folders: tuple[str, ...]) -> None:
    """Name the projects that an import made of folders which no longer exist, and say how to merge them."""
    if not folders:
        return
    line(("These folders are gone and their repository is unknown, so each is a project of its own:", "yellow"))
    for folder in folders[:_FOLDERS_SHOWN]:
        line(f"  {folder}")
    if len(folders) > _FOLDERS_SHOWN:
        line(f"  and {len(folders) - _FOLDERS_SHOWN:,} more, which `erstwhile status` lists")
    line("To merge one into a project that `status` lists: erstwhile revise FOLDER rename_project --project PROJECT")


def _show_encodings(reply: Reply) -> None:
    """Name the files that were not Unicode, since a guess at their encoding can be wrong."""
    if "not_unicode" not in reply:
        return
    line(("These files are not Unicode. If one reads wrong, save it as UTF-8 and run this again:", "yellow"))
    for file in reply["not_unicode"]:
        line(f"{file['path']}: read as {file['encoding']}", indent=2)


def _import(session: "Session", project: str, dry_run: bool) -> "Import":
    from erstwhile.files.importer.run import Import

    return Import(
        session.settings, session.change_context("import"), project, session.embeddings.cutter, dry_run=dry_run
    )


def _finish(spaces: list[str], *, embed: bool) -> Reply:
    """Embed what was imported, and return the totals. Opening each space also sees to its upkeep and daily backup."""
    total: Reply = {}
    for name in spaces:
        with owners_session(name) as session:
            session.space()
            if not embed:
                continue
            for key, value in embed_backlog(session).items():
                if isinstance(value, str):
                    total[key] = value
                else:
                    total[key] = total.get(key, 0) + value
    return total


def _restore(path: Path, space: str | None, *, embed: bool, as_json: bool) -> None:
    from erstwhile.files.export.restore import restore
    from erstwhile.writing import rescope
    from erstwhile.writing.spaces import bringing_back

    with owners_session(space) as session:
        with bringing_back(session.settings, session.granted()), progress("Restoring"):
            reply = restore(session.space(), path)
        rescope.upgrade(session.settings, session.space())
        if not as_json:
            show_restored(reply)
        if embed:
            reply = reply | embed_backlog(session)
        answer(reply, as_json, lambda _: None)


@commands.command(epilog="Example: erstwhile sync --vault ~/Notes")
def sync(
    vault: Vault = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Rebuild a lost database from the generated folder.")] = False,
    space: SpaceName = None,
    actor: Actor = None,
    json: Json = False,
) -> None:
    """Read the vault's notes and edits, and write what the memory has gained."""
    from erstwhile.files.vault.sync import sync
    from erstwhile.writing.spaces import open_space

    with owners_session(space, actor, vault) as session:
        if adopt:  # the owner says that it is lost, so a space whose backups remain may be made anew
            open_space(session.settings, session.granted(), anew=True).database.close()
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
    more = reply.get("more_problems")
    if more:
        line(f"And {more:,} more files.", indent=2)
    _show_encodings(reply)
