"""PATH holds only stand-ins here, and HOME is thrown away: no test reaches a real scheduler."""

import json
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from erstwhile.model.errors import Refused, Unavailable
from erstwhile.system import scheduler
from erstwhile.system.scheduler import Job
from erstwhile.system.settings import load_settings

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts"),
    pytest.mark.no_space,
]

ANALYZE = shutil.which("systemd-analyze")
ODD = """a b "c" 'd' %h %PATH% $HOME ${HOME} \\% <&> é \\"""
DREAM = [sys.executable, "-m", "erstwhile", "dream"]
STAND_IN = """#!/bin/sh
echo "$*" >> "$HOME/calls"
case "$*" in
  *is-active*|print*|/Query*) test -s "$HOME/loaded" ;;
  *disable*|bootout*|/Delete*) : > "$HOME/loaded" ;;
  *--now*|bootstrap*|/Create*)
    if test -s "$HOME/refuse"; then : > "$HOME/refuse"; echo "Access denied." >&2; exit 1; fi
    echo yes > "$HOME/loaded" ;;
esac
"""


def install(command, environment, at="03:30", **place):
    return scheduler.install(command, environment, at, settings=load_settings(**place))


def installed(**place):
    return scheduler.installed(settings=load_settings(**place))


def remove(**place):
    return scheduler.remove(settings=load_settings(**place))


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    folder = tmp_path / "user"
    (folder / "bin").mkdir(parents=True)
    for name in ("systemctl", "launchctl", "schtasks"):
        (folder / "bin" / name).write_text(STAND_IN)
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


@pytest.fixture(params=["linux", "darwin", "win32"])
def _every_system(request, monkeypatch):
    monkeypatch.setattr(scheduler, "sys", SimpleNamespace(platform=request.param, executable=sys.executable))


@pytest.fixture
def job(tmp_path):
    """Its program has an odd path, and prints what it was given."""
    program = tmp_path / ODD
    program.symlink_to(sys.executable)
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], os.environ['ODD']]))"
    return Job("erstwhile-dream-test", [str(program), "-c", code, ODD, ";", ""], {"ODD": ODD}, 3, 5)


def arrives_whole(command, **environment):
    return json.loads(subprocess.check_output(command, env=os.environ | environment)) == [[ODD, ";", ""], ODD]


@pytest.mark.usefixtures("_every_system")
def test_a_schedule_is_installed_once_moved_and_removed(user):
    assert installed() is None
    first = install(DREAM, {"A": "1"})
    assert (first["outcome"], first["at"]) == ("installed", "03:30")
    assert {Path(path).stat().st_mode & 0o777 for path in first["files"]} == {0o600}

    (user / "calls").write_text("")
    assert install(DREAM, {"A": "1"})["outcome"] == "unchanged"
    assert len((user / "calls").read_text().splitlines()) == 1

    assert install(DREAM, {"A": "1"}, "4:15")["outcome"] == "updated"
    assert installed().items() >= {"at": "04:15", "command": DREAM, "active": True}.items()

    assert [remove()["outcome"], remove()["outcome"], installed()] == ["removed", "absent", None]
    assert not any(map(os.path.exists, first["files"]))
    assert not (user / "loaded").read_text()


@pytest.mark.usefixtures("_every_system")
def test_a_refusal_leaves_the_earlier_schedule(user):
    install(DREAM, {})
    (user / "refuse").write_text("once")
    with pytest.raises(Unavailable, match=r"(?s)Access denied.*\n0 5 \* \* \* .* dream$"):
        install(DREAM, {}, "05:00")
    assert installed().items() >= {"at": "03:30", "active": True}.items()


@pytest.mark.usefixtures("_every_system")
def test_without_a_scheduler_the_error_gives_a_cron_line_and_no_secret(user):
    shutil.rmtree(user / "bin")
    with pytest.raises(Unavailable, match=r"(?s)is not installed.*30 3 \* \* \* OPENAI_API_KEY=FILL_IN "):
        install(DREAM, {"OPENAI_API_KEY": "hush"})
    assert installed() is None
    assert not [path for path in user.rglob("*") if path.is_file()]


def test_a_schedule_that_was_switched_off_shows_so_and_is_loaded_again(user):
    install(DREAM, {})
    (user / "loaded").unlink()
    assert not installed()["active"]
    install(DREAM, {})
    assert installed()["active"]


def test_each_home_and_space_has_its_own(tmp_path):
    places = [{}, {"space": "work"}, {"home": str(tmp_path / "other")}]
    assert len({install(DREAM, {}, **place)["name"] for place in places}) == 3
    remove(space="work")
    assert installed()
    assert not installed(space="work")


@pytest.mark.parametrize(
    ("command", "environment", "at"),
    [(DREAM, {}, "24:00"), ([], {}, "3:30"), (["nowhere"], {}, "3:30"), (DREAM, {"A": "1\n2"}, "3:30")],
)
def test_what_could_not_run_is_refused(command, environment, at):
    with pytest.raises(Refused):
        install(command, environment, at)


def test_odd_words_survive_a_unit_file(job):
    lines = dict(line.split("=", 1) for line in scheduler.systemd_service(job).splitlines() if "=" in line)
    assert not re.search("[%$]", re.sub(r"%%|\$\$", "", lines["ExecStart"]))
    command = shlex.split(lines["ExecStart"].replace("%%", "%").replace("$$", "$"))
    [variable] = shlex.split(lines["Environment"].replace("%%", "%"))
    assert arrives_whole(command, ODD=variable.removeprefix("ODD="))
    assert "OnCalendar=*-*-* 03:05:00\nPersistent=true" in scheduler.systemd_timer(job)


@pytest.mark.skipif(not ANALYZE, reason="systemd is not installed")
def test_systemd_finds_no_fault_with_the_units(job, tmp_path):
    service, timer = tmp_path / "dream.service", tmp_path / "dream.timer"
    service.write_text(scheduler.systemd_service(job), encoding="utf-8")
    timer.write_text(scheduler.systemd_timer(job))
    done = subprocess.run([ANALYZE, "verify", service, timer], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "dream." not in done.stderr


def test_odd_words_survive_a_property_list(job):
    found = plistlib.loads(scheduler.launchd_plist(job))
    assert found["StartCalendarInterval"] == {"Hour": 3, "Minute": 5}
    assert arrives_whole(found["ProgramArguments"], **found["EnvironmentVariables"])


def test_odd_words_survive_a_windows_task(job, tmp_path):
    launcher = tmp_path / "Ana's 100% %PATH% & $é.py"
    launcher.write_text(scheduler.windows_launcher(job))
    task = ElementTree.fromstring(scheduler.windows_task(job, sys.executable, str(launcher)))
    assert task.findtext(".//{*}StartBoundary").endswith("T03:05:00")
    arguments = task.findtext(".//{*}Arguments")
    assert "%" not in arguments
    *flags, code = arguments.split(" ", 2)
    assert arrives_whole([task.findtext(".//{*}Command").strip('"'), *flags, code[1:-1].replace('\\"', '"')])


def test_odd_words_survive_a_cron_line(job):
    line = scheduler.cron_line(job).removeprefix("5 3 * * * ")
    assert "%" not in re.sub(r"\\.", "", line)
    assert arrives_whole(["/bin/sh", "-c", line.replace("\\%", "%")])
