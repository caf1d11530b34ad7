"""A program that was written for a release works with every later one."""

import json
import subprocess
import sys

import pytest

from erstwhile.system.settings import load_settings
from tests.released import surface
from tests.released.story import Story

pytestmark = pytest.mark.sqlite


def test_all_that_was_promised_is_there(home):
    promised, today = surface.promised(), surface.today(Story(home).tell())

    assert surface.gone(promised, today) == []
    assert surface.new_demands(promised, today) == []


def test_only_what_a_manual_shows_is_promised():
    manual = "Run `erstwhile sync --adopt`. Its reply has `notes`, and says how many were skipped."
    shown = {"command sync", "command sync --adopt", "command sync replies notes"}

    assert surface.shown_in([manual], {*shown, "command sync --quiet", "command sync replies skipped"}) == shown


def test_a_new_requirement_breaks_only_what_was_there_without_it():
    after = {"tool a", "tool a requires x", "tool b", "tool b requires y"}

    assert surface.new_demands({"tool a"}, after) == ["tool a requires x"]


def test_each_variable_sets_what_it_names(monkeypatch, tmp_path):
    given = {
        "home": str(tmp_path),
        "space": "work",
        "mode": "inbox",
        "actor": "ana",
        "offline": "True",
        "log_level": "debug",
        "database_url": "postgresql://db.example.com/memory",
    }
    for name, value in (given | {"vault": str(tmp_path / "notes")}).items():
        monkeypatch.setenv(f"ERSTWHILE_{name.upper()}", value)

    settings = load_settings()

    assert {name: str(getattr(settings, name)) for name in given} == given
    assert settings.vault_folder == tmp_path / "notes"


def test_a_star_import_brings_only_the_public_names():
    script = "import json; before = {*dir()}; from erstwhile import *; print(json.dumps([*{*dir()} - before]))"

    brought = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)

    assert {*brought} == {"before", "ErstwhileError", "Memory", "NotFound", "Refused", "Unavailable", "__version__"}
