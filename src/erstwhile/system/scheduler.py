"""A daily run under the system's own scheduler: systemd, launchd or Task Scheduler. One for each home and space."""

import json
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.model.identity import digest
from erstwhile.model.replies import Reply, headline
from erstwhile.system import disk
from erstwhile.system.settings import Settings

_PATIENCE = 30  # seconds
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|DATABASE_URL", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Job:
    """A command to run daily, at a local time."""

    name: str
    command: list[str]
    environment: dict[str, str]
    hour: int
    minute: int

    @property
    def at(self) -> str:
        return f"{self.hour:02}:{self.minute:02}"


@dataclass(frozen=True, slots=True)
class _Scheduler:
    """How one system keeps one job."""

    name: str
    files: list[Path]
    render: Callable[[Job], list[bytes]]
    ask: list[str]  # succeeds while the job is loaded
    load: list[list[str]]
    unload: list[str]


def install(command: list[str], environment: dict[str, str], at: str, *, settings: Settings) -> Reply:
    """Schedule a command to run daily at a local time, in place of any earlier schedule."""
    job = _checked(_name(settings), command, environment, at)
    scheduler = _scheduler(settings)
    reply = {"scheduler": scheduler.name, "name": job.name, "at": job.at, "command": job.command}
    reply["files"] = [str(path) for path in scheduler.files]
    files = dict(zip(scheduler.files, scheduler.render(job), strict=True))
    files[_record(settings)] = json.dumps(reply).encode()
    try:
        return reply | {"outcome": _put_in_place(scheduler, files)}
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"{scheduler.name} did not take the schedule: {error}. Mend that, or add this line with `crontab -e`:\n"
            f"{cron_line(job)}"
        ) from error


def remove(*, settings: Settings) -> Reply:
    """Remove this home's and space's schedule, if there is one."""
    scheduler = _scheduler(settings)
    found = [path for path in (*scheduler.files, _record(settings)) if path.exists()]
    try:
        if found:
            _unload(scheduler)
        for path in found:
            path.unlink()
    except (Unavailable, OSError) as error:
        raise Unavailable(f"The schedule {_name(settings)} is still there: {error}. Mend that, then retry.") from error
    return {"scheduler": scheduler.name, "name": _name(settings), "outcome": "removed" if found else "absent"}


def installed(*, settings: Settings) -> Reply | None:
    """Return the schedule, if there is one. `active` says whether the scheduler has it loaded just now."""
    try:
        reply: Reply = json.loads(_record(settings).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise Unavailable(f"Can't read {_record(settings)}: {error}. Install the schedule again.") from error
    return reply | {"active": _is_loaded(_scheduler(settings))}


def systemd_service(job: Job) -> str:
    # systemd refuses a program whose own path has a quote or a backslash, so a shell starts it.
    words = [word.replace("$", "$$") for word in ("/bin/sh", "-c", 'exec "$@"', "sh", *job.command)]
    variables = "".join(f"Environment={_unit_word(f'{name}={value}')}\n" for name, value in job.environment.items())
    return (
        "[Unit]\nDescription=Erstwhile's daily dream\n\n"
        f"[Service]\nType=oneshot\nNice=10\n{variables}ExecStart={' '.join(map(_unit_word, words))}\n"
    )


def systemd_timer(job: Job) -> str:
    return (
        "[Unit]\nDescription=Erstwhile's daily dream\n\n"
        f"[Timer]\nOnCalendar=*-*-* {job.at}:00\nPersistent=true\n\n"
        "[Install]\nWantedBy=timers.target\n"
    )


def _unit_word(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def launchd_plist(job: Job) -> bytes:
    return plistlib.dumps(
        {
            "Label": job.name,
            "ProgramArguments": job.command,
            "EnvironmentVariables": job.environment,
            "StartCalendarInterval": {"Hour": job.hour, "Minute": job.minute},
            "ProcessType": "Background",
        }
    )


def windows_launcher(job: Job) -> str:
    """Return the script that a Windows task runs. A task can't set variables, and expands %NAME% in its arguments."""
    return (
        "import os, subprocess, sys\n"
        f"environment = os.environ | {job.environment!a}\n"
        "hidden = getattr(subprocess, 'CREATE_NO_WINDOW', 0)\n"
        f"sys.exit(subprocess.call({job.command!a}, env=environment, creationflags=hidden))\n"
    )


def windows_task(job: Job, python: str, launcher: str) -> bytes:
    start = f"import runpy; runpy.run_path({launcher!a})".replace("%", r"\x25")
    return f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Erstwhile's daily dream</Description></RegistrationInfo>
  <Triggers>
    <CalendarTrigger>
      <StartBoundary>2025-01-01T{job.at}:00</StartBoundary>
      <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
    </CalendarTrigger>
  </Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>"{escape(python)}"</Command>
      <Arguments>{escape(subprocess.list2cmdline(["-I", "-c", start]))}</Arguments>
    </Exec>
  </Actions>
</Task>
""".encode("utf-16")


def cron_line(job: Job) -> str:
    """Return the job as a line for crontab. It is shown, so secrets are left for the owner to fill in."""
    variables = []
    for name, value in job.environment.items():
        shown = "FILL_IN" if _SECRET.search(name) else shlex.quote(value)
        variables.append(f"{name}={shown}")
    line = " ".join([*variables, shlex.join(job.command)])
    # cron ends the command at a bare %. A backslash just before one must not cancel its escape.
    return f"{job.minute} {job.hour} * * * " + line.replace("\\%", "\\''%").replace("%", "\\%")


def _checked(name: str, command: list[str], environment: dict[str, str], at: str) -> Job:
    time = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at.strip())
    if not time:
        raise Refused(f'"{headline(at)}" is no time of day. Give hours and minutes, such as 03:30.')
    if any(re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", word) for word in (*command, *environment.values())):
        raise Refused("A scheduled command and its variables are plain UTF-8 text, without line breaks or tabs.")
    odd = [variable for variable in environment if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable)]
    if odd:
        raise Refused(f'"{headline(odd[0])}" is no name for a variable. Use letters, digits and _.')
    # A scheduler has its own PATH and working directory.
    program = shutil.which(command[0]) if command else None
    if not program:
        raise Refused(f'There is no program "{"".join(command[:1])}" to schedule. Give its full path.')
    words = [str(Path(program).absolute()), *command[1:]]
    return Job(name, words, dict(sorted(environment.items())), int(time[1]), int(time[2]))


def _name(settings: Settings) -> str:
    return f"erstwhile-dream-{next(iter(settings.grants))}-{digest(str(settings.home.resolve()))[:8]}"


def _record(settings: Settings) -> Path:
    return settings.home / "schedules" / f"{_name(settings)}.json"


def _scheduler(settings: Settings) -> _Scheduler:
    on_this_system = {"darwin": _launchd, "win32": _task_scheduler}.get(sys.platform, _systemd)
    return on_this_system(settings)


def _systemd(settings: Settings) -> _Scheduler:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    control = ["systemctl", "--user"]
    timer = f"{_name(settings)}.timer"
    return _Scheduler(
        "systemd",
        [folder / f"{_name(settings)}.service", folder / timer],
        lambda job: [systemd_service(job).encode(), systemd_timer(job).encode()],
        ask=[*control, "is-active", timer],
        load=[[*control, "daemon-reload"], [*control, "enable", "--now", timer]],
        unload=[*control, "disable", "--now", timer],
    )


def _launchd(settings: Settings) -> _Scheduler:
    plist = Path.home() / "Library" / "LaunchAgents" / f"{_name(settings)}.plist"
    domain = f"gui/{os.getuid()}"
    service = f"{domain}/{_name(settings)}"
    return _Scheduler(
        "launchd",
        [plist],
        lambda job: [launchd_plist(job)],
        ask=["launchctl", "print", service],
        load=[["launchctl", "enable", service], ["launchctl", "bootstrap", domain, str(plist)]],
        unload=["launchctl", "bootout", service],
    )


def _task_scheduler(settings: Settings) -> _Scheduler:
    task = _record(settings).with_suffix(".xml")
    launcher = _record(settings).with_suffix(".py")
    windowless = Path(sys.executable).with_name("pythonw.exe")
    python = str(windowless) if windowless.exists() else sys.executable
    named = ["/TN", _name(settings)]
    return _Scheduler(
        "Task Scheduler",
        [task, launcher],
        lambda job: [windows_task(job, python, str(launcher)), windows_launcher(job).encode()],
        ask=["schtasks", "/Query", *named],
        load=[["schtasks", "/Create", *named, "/XML", str(task), "/F"]],
        unload=["schtasks", "/Delete", *named, "/F"],
    )


def _put_in_place(scheduler: _Scheduler, files: dict[Path, bytes]) -> str:
    """Write and load the files, and return the outcome. After a failure, the earlier schedule stands, or none."""
    before = {path: path.read_bytes() for path in files if path.exists()}
    if before == files and _is_loaded(scheduler):
        return "unchanged"
    _unload(scheduler)
    try:
        _load(scheduler, files)
    except (Unavailable, OSError):
        with suppress(Unavailable, OSError):
            for path in files:
                path.unlink(missing_ok=True)
            if before:
                _load(scheduler, before)
        raise
    return "updated" if before else "installed"


def _load(scheduler: _Scheduler, files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        disk.replace_file(path, content)
    for command in scheduler.load:
        _run(command)


def _unload(scheduler: _Scheduler) -> None:
    if _is_loaded(scheduler):
        _run(scheduler.unload)


def _is_loaded(scheduler: _Scheduler) -> bool:
    try:
        _run(scheduler.ask)
    except Unavailable:
        return False
    return True


def _run(command: Sequence[str]) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PATIENCE, check=False
        )
    except OSError as error:
        raise Unavailable(f"`{command[0]}` is not installed, or can't be run ({error.strerror})") from error
    except subprocess.TimeoutExpired as error:
        raise Unavailable(f"`{command[0]}` gave no answer in {_PATIENCE} seconds") from error
    if done.returncode:
        cause = headline(done.stderr or done.stdout, 300).rstrip(".") or f"exit status {done.returncode}"
        raise Unavailable(f"`{shlex.join(command)}` failed ({cause})")
