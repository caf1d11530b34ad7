"""A clock that is set back, or that was far ahead and has been set right."""

import os
import time

import pytest

from erstwhile import Memory
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.breaking.mishaps import claims, clock_off_by, complaints, succeeds
from tests.driving import store

pytestmark = [pytest.mark.slow, pytest.mark.sqlite, pytest.mark.usefixtures("keywords_only")]

YEARS = 3_650
JUMPS = {"days back": (0, -3), "years back": (0, -YEARS), "right again": (YEARS, 0)}


def move_to(city, **more):
    with Memory() as memory:
        return store(memory, f"Ana lives in {city}.", subject="Ana", relation="lives_in", object=city, **more)


def homes():
    hits = succeeds("search", "Ana lives", "--kinds", "claim")["results"]
    return [hit["text"] for hit in hits if hit["status"] == "current"]


def backed_up():
    return [spaces.contents(path)["changes"] for path in backups.list_backups(load_settings(), "default")]


@pytest.mark.parametrize(("first", "then"), JUMPS.values(), ids=JUMPS)
def test_later_writes_stay_later(first, then):
    with clock_off_by(first):
        move_to("Lisbon")
    with clock_off_by(then):
        for city, more in (("Porto", {}), ("Faro", {"valid_from": "2001"}), ("Braga", {}), ("Lisbon", {})):
            change = move_to(city, **more)["change"]
            assert homes() == [f"Ana lives in {city}."]
        succeeds("undo", change)
        assert homes() == ["Ana lives in Braga."]
        times = [change["at"] for change in succeeds("log")["changes"]]

        assert len(times) == 6 and len(set(times)) == 1
        assert [*complaints()] == ["clock"]


@pytest.mark.parametrize(("first", "then"), JUMPS.values(), ids=JUMPS)
def test_backups_stay_daily_and_in_order_and_the_newest_are_kept(home, first, then):
    home.mkdir()
    (home / "config.toml").write_text("[backup]\nkeep = 3")
    seen = set()
    for number, days in enumerate([first - 20, first, then, then, then + 1.1, then + 1.2]):
        with clock_off_by(days):
            succeeds("remember", f"Fact {number} is true.")
            for path in {*(home / "backups").iterdir()} - seen:
                os.utime(path, (time.time(), time.time()))  # the file system's clock is the true one
                seen.add(path)

    assert backed_up() == [5, 3, 2]


def test_nothing_expires_because_the_clock_went_back():
    with Memory(mode="journal") as journal, Memory(mode="inbox") as inbox:
        entry, proposal = store(journal, "I tried the gate.")["id"], store(inbox, "Newts swim.")["proposal"]
    with clock_off_by(-YEARS):
        assert succeeds("show", entry)["status"] == "current"
        succeeds("review", "accept", proposal)
    assert succeeds("show", entry)["status"] == "current" and claims() == ["Newts swim."]
    with clock_off_by(YEARS):
        assert succeeds("show", entry)["status"] == "archived"


def test_a_backup_from_before_brings_back_the_true_date(file):
    (before,) = backups.list_backups(load_settings(), "default")
    with clock_off_by(YEARS):
        succeeds("remember", "Newts swim.")
    assert "restore a backup" in complaints()["clock"].mend

    succeeds("backup", "--restore", before, "--yes")

    assert not complaints()
