"""Schedules a daily dream run, with all that it needs to be the run that the owner asked for."""

import os
import sys

from erstwhile.app.dream.run import Request
from erstwhile.model.replies import Reply, without_empty
from erstwhile.system import scheduler
from erstwhile.system.llm import open_model
from erstwhile.system.settings import Settings, require_stored_database

# Places only. A key would end up in the scheduler's files.
_CARRIED_VARIABLES = (
    "PATH",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "ERSTWHILE_VAULT",
    "ERSTWHILE_OFFLINE",
    "ERSTWHILE_TIMEZONE",
    "TZ",
)


def schedule(settings: Settings, request: Request, at: str) -> Reply:
    """Have the system's scheduler run `request` daily at the time `at`."""
    request.chosen(settings)
    require_stored_database(settings, "A scheduled run")
    command = [sys.executable, "-P", "-m", "erstwhile", "dream"]
    if request.jobs:
        command += ["--jobs", ",".join(request.jobs)]
    if request.shadow:
        command.append("--shadow")
    command += (f"--send-to={name}" for name in request.consent)
    environment = {name: os.environ[name] for name in _CARRIED_VARIABLES if os.environ.get(name)}
    environment |= {"ERSTWHILE_HOME": str(settings.home), "ERSTWHILE_SPACE": next(iter(settings.grants))}
    warning = _warning(settings, request)
    return scheduler.install(command, environment, at, settings=settings) | without_empty(warning=warning)


def _warning(settings: Settings, request: Request) -> str:
    """Return a warning if the model needs a key. A missing consent is refused now, and not found after a night."""
    model = settings.dream.model
    if not model:
        return ""
    open_model(model, offline=settings.offline, consent=request.consent)
    if not model.key_variable:
        return ""
    return f"The key is not stored with the schedule. Set {model.key_variable} in your scheduler's environment."
