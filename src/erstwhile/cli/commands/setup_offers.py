"""What `setup` offers to do for the memory itself, so that the first question has an answer.

A step that fails only warns.
"""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from erstwhile.cli.commands.files import embed_backlog, import_
from erstwhile.cli.commands.reflect import USUAL_TIME, show_run, show_schedule
from erstwhile.cli.options import owners_session
from erstwhile.cli.output import agrees, answer, line
from erstwhile.model.errors import ErstwhileError
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer
from erstwhile.system.settings.sections import DreamModelSettings

# They have no hooks, or may run none at the end of a turn, as Cursor's command line does.
_PICKED_UP = {"copilot": "Copilot CLI", "qwen": "Qwen Code", "cline": "Cline", "cursor": "Cursor", "vscode": "VS Code"}


def offer_first_steps(settings: Settings, *, yes: bool) -> None:
    """Fetch the models, and offer an import, a multilingual model, an extraction and a daily dream.

    `yes` agrees to nothing that sends text away or runs unattended.
    """
    _fetch_model(settings)
    _fetch_pair_judge(settings)
    is_imported = False
    with _only_warning():
        is_imported = _import_transcripts(settings, yes=yes)
    with _only_warning():
        settings = _offer_multilingual_model(settings, yes=yes)
    if is_imported:
        _embed(settings)
    if is_imported and not yes:
        with _only_warning():
            _extract(settings)
    if yes:
        line("`erstwhile dream` tidies the memory, and `erstwhile dream --schedule` does so every night.")
        return
    with _only_warning():
        _schedule(settings)


def offer_import(settings: Settings, space: str, url: str, *, yes: bool) -> None:
    """Offer to send a device's transcripts. They may not be meant for a shared server, so `yes` sends none."""
    found = _transcripts(settings)
    if not found:
        return
    paths = [path for paths in found.values() for path in paths]
    if yes or not agrees(f"Send the transcripts in {' and '.join(map(str, found))} to {space} on {url}?"):
        named = map(str, paths) if paths == list(found) else []
        line(f"`{shlex.join(['erstwhile', 'import', *named])}` sends the earlier conversations.")
        return
    with _only_warning(), suppress(SystemExit):
        import_(paths, space=space)


def offer_pick_up(settings: Settings, link: RemoteServer | None, wanted: bool | None, *, yes: bool) -> None:
    """Offer to have a running server capture what no hook does. `wanted` is the answer, if a flag gave it.

    It runs unattended, so `yes` doesn't agree to it.
    """
    from erstwhile.clients.hooks import pickup
    from erstwhile.files.readers.chats import histories

    if wanted is not None:
        pickup.agree(settings, list(_PICKED_UP) if wanted else [])
        line("A running server picks up the new turns that no hook captures." if wanted else "Nothing is picked up.")
        return
    agreed = list(pickup.agreement(settings).since)
    unasked = [client for client in _PICKED_UP if client not in agreed and any(histories.transcripts(client))]
    names = ", ".join(_PICKED_UP[client] for client in unasked)
    sending = f", and send them to {link.url}" if link else ""
    if unasked and yes:
        line(f"`erstwhile setup --pick-up` also keeps the turns that no hook captures, in {names}.")
    elif unasked and agrees(f"Let a running server pick up the new turns that no hook captures in {names}{sending}?"):
        agreed += unasked
    pickup.agree(settings, agreed)  # also what was agreed before, which follows this run's space


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except ErstwhileError as error:
        line((str(error), "yellow"), stderr=True)


def _fetch_model(settings: Settings) -> None:
    from erstwhile.system.embedders.loader import NO_RUNTIME, TO_SEARCH_BY_MEANING, EmbedderLoader

    with closing(EmbedderLoader(settings)) as model:
        if model.lacks_runtime:
            line((f"Search goes by keywords alone. {NO_RUNTIME} {TO_SEARCH_BY_MEANING}", "yellow"), stderr=True)
        elif model.get(wait=None):
            line(f"The model {model.name} is ready.")
        else:
            state = model.state.rstrip(".")
            line((f"The embedding model is {state}. Search goes by keywords until it is there.", "yellow"), stderr=True)


def _fetch_pair_judge(settings: Settings) -> None:
    from erstwhile.system.pair_judge import base_model
    from erstwhile.system.pair_judge.loader import PairJudgeLoader

    with closing(PairJudgeLoader(settings)) as judge:
        if not judge.is_on:
            return
        if judge.is_missing() and not settings.offline:
            line(
                f"Downloading {base_model.MEGABYTES} MB for the pair judge, which tells an update from a look-alike. "
                "`pair_judge = false` in config.toml does without it."
            )
        if judge.get(wait=None):
            line("The pair judge is ready.")
        else:
            line((f"The pair judge is {judge.state.rstrip('.')}.", "yellow"), stderr=True)


def _transcripts(settings: Settings) -> dict[Path, list[Path]]:
    """Return what there is to import, by the folder that holds it: the settings' folders, or else every client's."""
    from erstwhile.app.dream.imports import transcript_folders
    from erstwhile.files.readers.chats.histories import histories

    if settings.dream.transcripts is not None:
        return {folder: [folder] for folder in transcript_folders(settings) if any(folder.rglob("*.jsonl*"))}
    found = {history.folder: history.paths() for history in histories()}
    return {folder: paths for folder, paths in found.items() if paths}


def _import_transcripts(settings: Settings, *, yes: bool) -> bool:
    """Offer to import the transcripts, without their vectors so far, and tell whether that was done."""
    found = _transcripts(settings)
    folders = " and ".join(map(str, found))
    if not found or not (yes or agrees(f"Import every project's transcripts in {folders}?", usually=True)):
        return False
    # The command has reported what it could not read.
    with suppress(SystemExit):
        import_([path for paths in found.values() for path in paths], space=next(iter(settings.grants)), embed=False)
    return True


def _offer_multilingual_model(settings: Settings, *, yes: bool) -> Settings:
    """Offer a multilingual model if a space calls for one, and return the settings that then hold.

    It is large, so `yes` doesn't agree to it.
    """
    from erstwhile.clients.setup import multilingual
    from erstwhile.recall.index import embedding
    from erstwhile.store.storage import storage_of

    names = storage_of(settings).names()
    reasons = (multilingual.reason_to_switch(settings, name) for name in names)
    reason = next(filter(None, reasons), "")
    if not reason:
        return settings
    line(reason)
    if yes or not agrees(f"Use a multilingual model? It costs {multilingual.COST}."):
        line(multilingual.how_to_switch(settings))
        return settings
    switched = multilingual.switch(settings)
    line(f"The model {multilingual.MODEL} is set in config.toml. Restart any server that is running.")
    for name in names:
        with _only_warning(), owners_session(name) as session:
            embedder = session.embeddings.model.get(wait=None)
            if embedder:
                embedding.adopt(session.space(), embedder)
                embed_backlog(session)
    return switched


def _embed(settings: Settings) -> None:
    """Make the vectors that are missing in any space, since an import may have reached several."""
    from erstwhile.store.storage import storage_of

    for name in storage_of(settings).names():
        with _only_warning(), owners_session(name) as session:
            embed_backlog(session)


def _extract(settings: Settings) -> None:
    """Offer to have a language model extract claims from what was imported, if one is at hand."""
    from erstwhile.app.dream import run
    from erstwhile.system.llm import destination

    installed = (DreamModelSettings(command=(name,)) for name in ("claude", "codex") if shutil.which(name))
    model = settings.dream.model or next(installed, None)
    budget = settings.dream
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
    """Offer a daily dream, unless one is scheduled."""
    from erstwhile.app.dream.run import Request
    from erstwhile.app.dream.schedule import schedule
    from erstwhile.system import scheduler
    from erstwhile.system.llm import destination

    model = settings.dream.model
    consent = [destination(model)] if model else []
    question = (
        f"Run `erstwhile dream` daily at {USUAL_TIME}? It imports all transcripts and proposes what would tidy up"
    )
    question += "".join(f", and sends remembered text to `{name}`" for name in consent)
    if not scheduler.installed(settings=settings) and agrees(f"{question}."):
        answer(schedule(settings, Request(consent=consent), USUAL_TIME), False, show_schedule)
