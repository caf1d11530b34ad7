"""What the scheduler must be given for a run to be the one that the owner asked for."""

import os
import sys

from erstwhile.app.dream.run import Request
from erstwhile.model.replies import Reply, without_empty
from erstwhile.system import scheduler
from erstwhile.system.llm import open_model
from erstwhile.system.settings import Settings, require_stored_database

# Places only. A key would end up in the scheduler's files.
_CARRIED = (
    *("PATH", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HF_HOME", "HF_HUB_CACHE"),
    *("ERSTWHILE_VAULT", "ERSTWHILE_OFFLINE"),
)


def schedule(settings: Settings, request: Request, at: str) -> Reply:
    request.chosen(settings)
    require_stored_database(settings, "A scheduled run")
    command = [sys.executable, "-P", "-m", "erstwhile", "dream"]
    command += ["--jobs", ",".join(request.jobs)] * bool(request.jobs) + ["--shadow"] * request.shadow
    command += (f"--send-to={name}" for name in request.consent)
    environment = {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
    environment |= {"ERSTWHILE_HOME": str(settings.home), "ERSTWHILE_SPACE": next(iter(settings.grants))}
    warning = _warning(settings, request)
    return scheduler.install(command, environment, at, settings=settings) | without_empty(warning=warning)


def _warning(settings: Settings, request: Request) -> str:
    """A missing consent is refused now, and not discovered after a night."""
    if not (model := settings.dream.model):
        return ""
    open_model(model, offline=settings.offline, consent=request.consent)
    variable = model.key_variable
    return variable and f"The key is not stored with the schedule. Set {variable} in your scheduler's environment."
