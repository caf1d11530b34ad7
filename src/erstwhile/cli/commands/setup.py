"""`erstwhile setup`: connects the clients on this machine, or takes that back."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from erstwhile.app.tools import TOOLS
from erstwhile.cli.commands.setup_offers import offer_first_steps, offer_import, offer_pick_up
from erstwhile.cli.options import Grants, ModeName, Vault, Yes, owners_session
from erstwhile.cli.output import agrees, confirm, line
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.system import disk
from erstwhile.system.settings import Settings, load_settings, require_stored_database
from erstwhile.system.settings.remote import RemoteServer, is_linked, link_file

if TYPE_CHECKING:
    from erstwhile.clients.setup.install import Plan
    from erstwhile.clients.setup.launch import Launch


READING_TOOLS = tuple(tool.name for tool in TOOLS.values() if tool.may_run_unasked)

commands = typer.Typer()


@commands.command(epilog="Example: erstwhile setup --dry-run")
def setup(
    url: Annotated[
        str | None, typer.Option(metavar="URL", help="Use the memory on this server. It asks for a token.")
    ] = None,
    vault: Vault = None,
    mode: ModeName = None,
    space: Grants = None,
    pick_up: Annotated[
        bool | None,
        typer.Option("--pick-up/--no-pick-up", help="Let a running server capture the new turns that no hook does."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take it all back, except your data.")] = False,
    yes: Yes = False,
) -> None:
    """Connect the MCP clients on this machine, fetch the models, and offer to import your transcripts."""
    settings = load_settings(space=space or None, mode=mode, vault=vault)
    if remove:
        if url is not None:
            raise Refused("--remove takes back whichever server is set. Leave --url out.")
        is_removed = _remove(settings, dry_run=dry_run, yes=yes)
        sys.exit(0 if is_removed else 1)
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
    is_installed = _install(settings, launch, link, pick_up=pick_up, dry_run=dry_run, yes=yes)
    sys.exit(0 if is_installed else 1)


def _launch(settings: Settings, **given: bool) -> "Launch":
    """Return how clients start the server. What config.toml says is not repeated, so a change there still counts."""
    from erstwhile.clients.setup.launch import CARRIED, Launch

    values = {"space": settings.space, "mode": settings.mode, "vault": str(settings.vault_folder)}
    flags = {name: values[name] for name in values if given[name] or os.environ.get(f"ERSTWHILE_{name.upper()}")}
    env = {name: os.environ[name] for name in CARRIED if os.environ.get(name)}
    # Clients pass few variables on, so a home that XDG_DATA_HOME moved must be named too.
    if "ERSTWHILE_HOME" in env or os.environ.get("XDG_DATA_HOME"):
        env["ERSTWHILE_HOME"] = str(settings.home)
    return Launch(sys.executable, env, flags)


def _install(
    settings: Settings, launch: "Launch", link: RemoteServer | None, *, pick_up: bool | None, dry_run: bool, yes: bool
) -> bool:
    """Show what would change, ask, and do it. Tell whether every change was made."""
    from erstwhile.clients.setup import registrations

    found = registrations()
    clients = dict.fromkeys(registration.client for registration in found)
    line("Found ", (", ".join(clients) or "no client", "bold"), ".")
    if any(registration.plugin for registration in found):
        line("Claude Code has the plugin, which brings the server, the hooks and the skills.")
    is_new = _preview_link(settings, link) if link else _preview_home(settings)
    planned = _plan(settings).install(launch)
    pending = _preview(planned)
    if pick_up is not None:
        line(f"{'Start' if pick_up else 'Stop'} picking up the turns that no hook captures", indent=2)
    if dry_run:
        _show_snippet(launch)
        line("This was a dry run: nothing was changed.")
        return True
    if pending or is_new:
        confirm("Go ahead?", yes=yes)
    if link:
        _link(settings, link, yes=yes)
    else:
        if "vault" in launch.flags:
            _make_vault(settings)
        _open_spaces(settings)
    done = _carry_out(settings, lambda plan: plan.install(launch))
    _note_new_hooks(settings, planned)
    question = f"Let Claude Code use the tools that only read ({', '.join(READING_TOOLS)}) without asking?"
    if _plan(settings).allow(READING_TOOLS).edits and (yes or agrees(question, usually=True)):
        line("Allowing Claude Code the tools that only read.")
        done &= _carry_out(settings, lambda plan: plan.allow(READING_TOOLS))
    offer_pick_up(settings, link, pick_up, yes=yes)
    if link:
        offer_import(settings, next(iter(link.reach(settings))), link.url, yes=yes)
    else:
        offer_first_steps(settings, yes=yes)
    _show_snippet(launch)
    for advice in planned.advice:
        line((advice, "yellow"))
    needs_restart = pending or (is_new and link is not None)
    line("Restart your clients. " if needs_restart else "", "`erstwhile doctor` checks that all is well.")
    return done


def _note_new_hooks(settings: Settings, plan: "Plan") -> None:
    """Note which clients' hooks are new, so that `doctor` can tell if sessions follow and no hook runs."""
    from erstwhile.clients.hooks import activity
    from erstwhile.clients.setup import hook_states

    changed = {edit.path for edit in plan.edits}
    for state in hook_states():
        if state.installed and (state.file in changed or not activity.last_setup(settings, state.id)):
            activity.note_setup(settings, state.id)


def _open_spaces(settings: Settings) -> None:
    for name in settings.grants:
        with owners_session(name) as session:
            session.space()


def _preview_home(settings: Settings) -> bool:
    """Say where the memory is, and tell whether any of its spaces is new."""
    from erstwhile.store.storage import storage_of

    place = "PostgreSQL" if settings.database_url else settings.home
    line(f"The memory is in {place}. Space: {settings.space}. Mode: {settings.mode}.")
    return not settings.grants.keys() <= set(storage_of(settings).names())


def _preview_link(settings: Settings, link: RemoteServer) -> bool:
    """Say what linking to the server would do, and tell whether the link is new."""
    from erstwhile.cli.commands import setup_remote

    setup_remote.describe(settings, link)
    _preview_unscheduling(settings)
    is_new = setup_remote.is_new(settings, link)
    if is_new:
        line("Keep the address and the token, ", (str(link_file(settings)), "dim"), indent=2)
    return is_new


def _link(settings: Settings, link: RemoteServer, *, yes: bool) -> None:
    from erstwhile.cli.commands import setup_remote

    _unschedule(settings)
    setup_remote.keep(settings, link)
    setup_remote.ask_about_steps(settings, link, yes=yes)


def _make_vault(settings: Settings) -> None:
    try:
        disk.make_folder(settings.vault_folder)
    except OSError as error:
        raise Unavailable(f"Can't make the vault {settings.vault_folder}: {error.strerror}.") from error
    os.environ["ERSTWHILE_VAULT"] = str(settings.vault_folder)  # the import and the schedule take it from there


def _remove(settings: Settings, *, dry_run: bool, yes: bool) -> bool:
    """Show what would be taken back, ask, and do it. Tell whether every change was made."""
    from erstwhile.clients.hooks import pickup

    is_scheduled = _preview_unscheduling(settings)
    picks_up = bool(pickup.agreement(settings).since)
    if picks_up:
        line("Stop picking up the turns that no hook captures", indent=2)
    was_linked = is_linked(settings)
    if was_linked:
        line("Forget the server and the token, ", (str(link_file(settings)), "dim"), indent=2)
    if not (_preview(_plan(settings).remove(READING_TOOLS)) or is_scheduled or picks_up or was_linked):
        return True
    if dry_run:
        line("This was a dry run: nothing was changed.")
        return True
    confirm("Go ahead?", yes=yes)
    done = _carry_out(settings, lambda plan: plan.remove(READING_TOOLS))
    _unschedule(settings)
    pickup.agree(settings, [])
    if was_linked:
        from erstwhile.cli.commands import setup_remote

        setup_remote.forget(settings)
    else:
        line(f"Your memory stays in {settings.home}.")
    return done


def _scheduled(settings: Settings) -> list[Settings]:
    """Return the settings of each space that has a daily dream."""
    from erstwhile.store.storage import storage_of
    from erstwhile.system import scheduler

    names = set(settings.grants)
    with suppress(Unavailable):  # a database that is gone for good must not keep Erstwhile installed
        names.update(storage_of(settings).names())
    spaces = [settings.model_copy(update={"space": name}) for name in sorted(names)]
    return [of_space for of_space in spaces if scheduler.installed(settings=of_space)]


def _preview_unscheduling(settings: Settings) -> bool:
    scheduled = _scheduled(settings)
    for of_space in scheduled:
        line(f"Remove the daily dream of the space {of_space.space}", indent=2)
    return bool(scheduled)


def _unschedule(settings: Settings) -> None:
    from erstwhile.system import scheduler

    for of_space in _scheduled(settings):
        scheduler.remove(settings=of_space)


def _plan(settings: Settings) -> "Plan":
    from erstwhile.clients.setup.install import Plan, Receipts

    return Plan(Receipts(settings.home))


def _preview(plan: "Plan") -> bool:
    """List a plan's edits, and tell whether it has any."""
    for edit in plan.edits:
        line((edit.client, "bold"), f": {edit.what}, ", (str(edit.path), "dim"), indent=2)
    for reason in plan.left:
        line((f"Left alone: {reason}", "yellow"), stderr=True)
    if not plan.edits:
        line("No client's file needs a change." if not plan.left else "No other file needs a change.")
    return bool(plan.edits)


def _carry_out(settings: Settings, fill: Callable[["Plan"], "Plan"]) -> bool:
    """Make the edits of a new plan, and tell whether all were made.

    It is planned anew, since a running client may have rewritten its file while the question waited.
    """
    plan = fill(_plan(settings))
    done = []
    for edit in plan.edits:
        try:
            plan.receipts.apply(edit)
            done.append(edit)
        except ErstwhileError as error:
            line((f"{error} Mend that, then run this again.", "red"), stderr=True)
    if done:
        what = done[0].path if len(done) == 1 else f"{len(done)} files"
        backups = f" Backups are in {plan.receipts.backups}." if any(edit.before for edit in done) else ""
        line(f"Changed {what}.", backups)
    return len(done) == len(plan.edits)


def _show_snippet(launch: "Launch") -> None:
    line("For any other client:")
    # Not through `line`, which would wrap a long path.
    print(json.dumps({"mcpServers": {"erstwhile": launch.server()}}, ensure_ascii=False), flush=True)
