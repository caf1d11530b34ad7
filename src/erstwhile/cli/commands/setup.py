"""`erstwhile setup`: connects the clients on this machine, or takes that back.

What `setup` does for the memory itself, so that the first question has an answer. A step that fails only warns.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.cli.commands.files import import_
from erstwhile.cli.commands.reflect import USUAL_TIME, show_run, show_schedule
from erstwhile.cli.options import Grants, ModeName, Vault, Yes, owners_session
from erstwhile.cli.output import agrees, answer, confirm, line
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.system import disk
from erstwhile.system.settings import Settings, load_settings, require_stored_database
from erstwhile.system.settings.remote import RemoteServer, is_linked, link_file
from erstwhile.system.settings.sections import DreamModelSettings

if TYPE_CHECKING:
    from erstwhile.clients.setup.install import Plan
    from erstwhile.clients.setup.launch import Launch


def open_spaces(settings: Settings) -> None:
    for name in settings.grants:
        with owners_session(name) as session:
            session.space()


def offer(settings: Settings, *, yes: bool) -> None:
    """`yes` agrees to nothing that sends text away or runs unattended."""
    _fetch_model(settings)
    with _warning():
        if _import_transcripts(settings, yes=yes) and not yes:
            _extract(settings)
    if yes:
        line("`erstwhile dream` tidies the memory, and `erstwhile dream --schedule` does so every night.")
        return
    with _warning():
        _schedule(settings)


def offer_import(settings: Settings, space: str, url: str, *, yes: bool) -> None:
    """On a device. Old conversations may not be meant for a server that others read, so `yes` sends none."""
    if not (found := _transcripts(settings)):
        return
    if yes or not agrees(f"Send the transcripts in {' and '.join(map(str, found))} to {space} on {url}?"):
        line(f"`erstwhile import {shlex.join(map(str, found))}` sends the earlier conversations.")
        return
    with _warning(), suppress(SystemExit):
        import_(found, space=space)


@contextmanager
def _warning() -> Iterator[None]:
    try:
        yield
    except ErstwhileError as error:
        line((str(error), "yellow"), stderr=True)


def _fetch_model(settings: Settings) -> None:
    from erstwhile.system.embedders.loader import EmbedderLoader

    with closing(EmbedderLoader(settings)) as model:
        if model.get(wait=None):
            line(f"The model {model.name} is ready.")
        else:
            state = model.state.rstrip(".")
            line((f"The embedding model is {state}. Search goes by keywords until it is there.", "yellow"), stderr=True)


def _transcripts(settings: Settings) -> list[Path]:
    from erstwhile.app.dream.imports import transcript_folders

    return [folder for folder in transcript_folders(settings) if any(folder.rglob("*.jsonl*"))]


def _import_transcripts(settings: Settings, *, yes: bool) -> bool:
    found = _transcripts(settings)
    if not found or not (yes or agrees(f"Import the transcripts in {' and '.join(map(str, found))}?", usually=True)):
        return False
    # The command has reported what it could not read.
    with suppress(SystemExit):
        import_(found, space=next(iter(settings.grants)))
    return True


def _extract(settings: Settings) -> None:
    from erstwhile.app.dream import run
    from erstwhile.system.llm import destination

    installed = (DreamModelSettings(command=(name,)) for name in ("claude", "codex") if shutil.which(name))
    model, budget = settings.dream.model or next(installed, None), settings.dream
    if model is None or (settings.offline and not model.is_loopback):
        return
    if agrees(
        f"Extract facts and decisions from them now? This sends up to {budget.max_input_chars:,} characters to "
        f"`{destination(model)}`, in up to {budget.max_calls} calls, and stores what it finds as unreviewed."
    ):
        once = budget.model_copy(update={"model": model, "direct": ("extract",), "transcripts": ()})
        request = run.Request(["extract"], consent=[destination(model)])
        show_run(run.dream(settings.model_copy(update={"dream": once}), request))


def _schedule(settings: Settings) -> None:
    from erstwhile.app.dream.run import Request
    from erstwhile.app.dream.schedule import schedule
    from erstwhile.system import scheduler
    from erstwhile.system.llm import destination

    consent = [destination(model)] if (model := settings.dream.model) else []
    question = (
        f"Run `erstwhile dream` daily at {USUAL_TIME}? It imports all transcripts and proposes what would tidy up"
    )
    question += "".join(f", and sends remembered text to `{name}`" for name in consent)
    if not scheduler.installed(settings=settings) and agrees(f"{question}."):
        answer(schedule(settings, Request(consent=consent), USUAL_TIME), False, show_schedule)


# Listed here, so that a new tool is never allowed by default.
READING_TOOLS = ("search", "fetch", "brief", "explore", "timeline", "reflect", "status")

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile setup --dry-run")
def setup(
    url: Annotated[
        str | None, typer.Option(metavar="URL", help="Use the memory on this server. It asks for a token.")
    ] = None,
    vault: Vault = None,
    mode: ModeName = None,
    space: Grants = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all back, except your data.")] = False,
    yes: Yes = False,
) -> None:
    """Connect the MCP clients on this machine, fetch the model, and offer to import your transcripts."""
    settings = load_settings(space=space or None, mode=mode, vault=vault)
    if remove:
        if url is not None:
            raise Refused("--remove takes back whichever server is set. Leave --url out.")
        sys.exit(not _remove(settings, dry_run=dry_run, yes=yes))
    link = None
    if url is not None or is_linked(settings):
        from erstwhile.cli.commands import setup_remote

        if vault:
            raise Refused("A vault belongs with the memory, on the server. Leave --vault out.")
        link = setup_remote.checked(settings, url)
    else:
        require_stored_database(settings, "A server that a client starts")
    if settings.vault_folder.is_file():
        raise Refused(f"{settings.vault_folder} is a file. Give --vault a folder.")
    launch = _launch(settings, vault=bool(vault), mode=bool(mode), space=bool(space))
    if link:
        launch = replace(launch, flags={name: value for name, value in launch.flags.items() if name != "vault"})
    sys.exit(not _install(settings, launch, link, dry_run=dry_run, yes=yes))


def _launch(settings: Settings, **given: bool) -> "Launch":
    """What config.toml says is not repeated, so that a change there still counts."""
    from erstwhile.clients.setup.launch import CARRIED, Launch

    values = {"space": settings.space, "mode": settings.mode, "vault": str(settings.vault_folder)}
    flags = {name: values[name] for name in values if given[name] or os.environ.get(f"ERSTWHILE_{name.upper()}")}
    env = {name: os.environ[name] for name in CARRIED if os.environ.get(name)}
    # Clients pass few variables on, so a home that XDG_DATA_HOME moved must be named too.
    if "ERSTWHILE_HOME" in env or os.environ.get("XDG_DATA_HOME"):
        env["ERSTWHILE_HOME"] = str(settings.home)
    return Launch(sys.executable, env, flags)


def _install(settings: Settings, launch: "Launch", link: RemoteServer | None, *, dry_run: bool, yes: bool) -> bool:
    from erstwhile.clients.setup import registrations

    found = registrations()
    line("Found ", (", ".join(dict.fromkeys(one.client for one in found)) or "no client", "bold"), ".")
    if any(one.plugin for one in found):
        line("Claude Code has the plugin, which brings the server, the hooks and the skills.")
    is_new = _preview_link(settings, link) if link else _preview_home(settings)
    pending = _preview(_plan(settings).install(launch))
    if dry_run:
        _show_snippet(launch)
        line("This was a dry run: nothing was changed.")
        return True
    if pending or is_new:
        confirm("Go ahead?", yes=yes)
    if link:
        _link(settings, link)
    else:
        if "vault" in launch.flags:
            _make_vault(settings)
        open_spaces(settings)
    done = _carry_out(settings, lambda plan: plan.install(launch))
    question = f"Let Claude Code use the tools that only read ({', '.join(READING_TOOLS)}) without asking?"
    if _plan(settings).allow(READING_TOOLS).edits and (yes or agrees(question, usually=True)):
        line("Allowing Claude Code the tools that only read.")
        done &= _carry_out(settings, lambda plan: plan.allow(READING_TOOLS))
    if link:
        offer_import(settings, next(iter(link.reach(settings))), link.url, yes=yes)
    else:
        offer(settings, yes=yes)
    _show_snippet(launch)
    line(
        "Restart your clients. " * (pending or (is_new and link is not None)),
        "`erstwhile doctor` checks that all is well.",
    )
    return done


def _preview_home(settings: Settings) -> bool:
    from erstwhile.store.storage import storage_of

    place = "PostgreSQL" if settings.database_url else settings.home
    line(f"The memory is in {place}. Space: {settings.space}. Mode: {settings.mode}.")
    return not settings.grants.keys() <= set(storage_of(settings).names())


def _preview_link(settings: Settings, link: RemoteServer) -> bool:
    from erstwhile.cli.commands import setup_remote

    setup_remote.describe(settings, link)
    _preview_unscheduling(settings)
    if is_new := setup_remote.is_new(settings, link):
        line("Keep the address and the token, ", (str(link_file(settings)), "dim"), indent=2)
    return is_new


def _link(settings: Settings, link: RemoteServer) -> None:
    from erstwhile.cli.commands import setup_remote

    _unschedule(settings)
    setup_remote.keep(settings, link)


def _make_vault(settings: Settings) -> None:
    try:
        disk.make_folder(settings.vault_folder)
    except OSError as error:
        raise Unavailable(f"Can't make the vault {settings.vault_folder}: {error.strerror}.") from error
    os.environ["ERSTWHILE_VAULT"] = str(settings.vault_folder)  # the import and the schedule take it from there


def _remove(settings: Settings, *, dry_run: bool, yes: bool) -> bool:
    is_scheduled = _preview_unscheduling(settings)
    if was_linked := is_linked(settings):
        line("Forget the server and the token, ", (str(link_file(settings)), "dim"), indent=2)
    if not (_preview(_plan(settings).remove(READING_TOOLS)) or is_scheduled or was_linked):
        return True
    if dry_run:
        line("This was a dry run: nothing was changed.")
        return True
    confirm("Go ahead?", yes=yes)
    done = _carry_out(settings, lambda plan: plan.remove(READING_TOOLS))
    _unschedule(settings)
    if was_linked:
        from erstwhile.cli.commands import setup_remote

        setup_remote.forget(settings)
    else:
        line(f"Your memory stays in {settings.home}.")
    return done


def _scheduled(settings: Settings) -> list[Settings]:
    from erstwhile.store.storage import storage_of
    from erstwhile.system import scheduler

    names = set(settings.grants)
    with suppress(Unavailable):  # a database that is gone for good must not keep Erstwhile installed
        names.update(storage_of(settings).names())
    spaces = [settings.model_copy(update={"space": name}) for name in sorted(names)]
    return [one for one in spaces if scheduler.installed(settings=one)]


def _preview_unscheduling(settings: Settings) -> bool:
    for one in (scheduled := _scheduled(settings)):
        line(f"Remove the daily dream of the space {one.space}", indent=2)
    return bool(scheduled)


def _unschedule(settings: Settings) -> None:
    from erstwhile.system import scheduler

    for one in _scheduled(settings):
        scheduler.remove(settings=one)


def _plan(settings: Settings) -> "Plan":
    from erstwhile.clients.setup.install import Plan, Receipts

    return Plan(Receipts(settings.home))


def _preview(plan: "Plan") -> bool:
    for edit in plan.edits:
        line((edit.client, "bold"), f": {edit.what}, ", (str(edit.path), "dim"), indent=2)
    for reason in plan.left:
        line((f"Left alone: {reason}", "yellow"), stderr=True)
    if not plan.edits:
        line("No client's file needs a change." if not plan.left else "No other file needs a change.")
    return bool(plan.edits)


def _carry_out(settings: Settings, fill: Callable[["Plan"], "Plan"]) -> bool:
    """Planned anew, since a running client may have rewritten its file while the question waited."""
    plan, done = fill(_plan(settings)), []
    for edit in plan.edits:
        try:
            plan.receipts.apply(edit)
            done.append(edit)
        except ErstwhileError as error:
            line((f"{error} Mend that, then run this again.", "red"), stderr=True)
    if done:
        what = done[0].path if len(done) == 1 else f"{len(done)} files"
        line(f"Changed {what}.", f" Backups are in {plan.receipts.backups}." * any(edit.before for edit in done))
    return len(done) == len(plan.edits)


def _show_snippet(launch: "Launch") -> None:
    line("For any other client:")
    # Not through `line`, which would wrap a long path.
    print(json.dumps({"mcpServers": {"erstwhile": launch.server()}}, ensure_ascii=False), flush=True)
