"""Says for each client whether memory arrives unasked, and when its turns were last captured."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from erstwhile.clients.doctor.results import Result, ok, warning
from erstwhile.clients.hooks import activity, pickup
from erstwhile.files.readers.chats import histories
from erstwhile.model.time.zones import current_zone
from erstwhile.system.settings import Settings

_WITHOUT_HOOKS = {"copilot": "Copilot CLI", "qwen": "Qwen Code", "cline": "Cline"}
_LONGEST_TURN = timedelta(hours=1)  # a transcript may grow for so long with no hook

_WAKING = {
    "claude-code": "Restart it, and see that `/hooks` lists them and that `disableAllHooks` is not set.",
    "codex": "Start it, and trust the hooks under `/hooks`.",
    "gemini-cli": "Restart it, trust the folder, and see that `/hooks` lists them as enabled.",
    "vscode": "Restart it. If your organisation has turned hooks off, run `erstwhile setup --pick-up`.",
}


def check_hooks(settings: Settings, client: str, name: str) -> Result:
    """Check that the hooks which a client has do run. `name` is what people call it."""
    ran = activity.last_run(settings, client)
    set_up = activity.last_setup(settings, client)
    expected_until = ran + _LONGEST_TURN if ran else set_up
    used = _last_use(client)
    captured = _captured(settings, client)
    if used and expected_until and used > max(expected_until, set_up or expected_until):
        since = f"since {_minute(ran)}" if ran else "yet"
        summary = f"{name} was used at {_minute(used)}, but no hook has run {since}, so no memory arrives. {captured}"
        return warning("hooks", summary, _WAKING.get(client, "Restart it, and see that its hooks are turned on."))
    if not ran:
        return ok("hooks", f"{name} has the hooks, and none has run yet. {captured}")
    return ok("hooks", f"Memory arrives in {name}: a hook last ran at {_minute(ran)}. {captured}")


def check_without_hooks(settings: Settings) -> Iterator[Result]:
    """Check each client that is in use and takes no hooks. It is no fault to have declined the pick-up."""
    agreed = pickup.agreement(settings).since
    for client, name in _WITHOUT_HOOKS.items():
        used = _last_use(client)
        if not used:
            continue
        summary = f"No memory arrives unasked in {name}."
        if client not in agreed:
            yield ok("pick-up", f"{summary} To have its turns captured, run `erstwhile setup --pick-up`.")
        else:
            yield ok("pick-up", f"{summary} A running server picks up its turns. {_captured(settings, client)}")


def _captured(settings: Settings, client: str) -> str:
    at = activity.last_capture(settings, client)
    return f"It was last captured at {_minute(at)}." if at else "Nothing has been captured from it yet."


def _last_use(client: str) -> datetime | None:
    """Return when the client last wrote to a transcript."""
    times = []
    for path in histories.transcripts(client):
        with suppress(OSError):
            times.append(histories.modified_at(path))
    return datetime.fromtimestamp(max(times), UTC) if times else None


def _minute(at: datetime) -> str:
    return f"{at.astimezone(current_zone()):%Y-%m-%d %H:%M}"
