"""Rotation never drops the only copy of a change, and a restore brings back nothing that was erased."""

import shutil

import pytest

from erstwhile import Memory
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.driving import run, run_json, store, texts
from tests.store.test_backups import claims, configure, taken, visit


@pytest.mark.slow
def test_the_state_before_the_first_of_many_restores_is_kept(home):
    configure(home, keep=2, daily="false")
    settings, tried = load_settings(), []
    for fact in ("Otters hold hands.", "Moles dig.", "Herons wade."):
        visit(fact)
        backups.back_up_to(settings, "default", path := home / f"{len(tried)}.db")
        tried.append(path)
    visit("The only copy.")

    first, *_ = [spaces.restore(settings, "default", path)["previous"] for path in tried * 3]

    assert "The only copy." in claims(first)
    assert len(taken()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("before", ["", "delete", "migration"])
def test_rotation_keeps_the_only_copy_of_what_a_wrong_restore_took_away(home, before):
    configure(home, keep=2, daily="false")
    settings = load_settings()
    visit("Otters hold hands.")
    early = backups.back_up(settings, "default", before=before)
    visit("The only copy.")
    only = backups.back_up(settings, "default", before=before)
    spaces.restore(settings, "default", early)

    for number in range(3):
        visit(f"Fact {number}.")
        backups.back_up(settings, "default", before=before)

    assert only.exists() and not early.exists()
    assert len(taken()) == 4  # with the two newest, and the one before the restore


@pytest.mark.sqlite
def test_two_homes_that_share_a_folder_each_get_and_keep_their_backups(home, tmp_path):
    other = tmp_path / "other"
    for each, fact in ((home, "Otters hold hands."), (other, "Moles dig.")):
        with Memory(home=each) as memory:
            store(memory, fact)
    for each in (home, other):
        configure(each, folder=f"'{tmp_path / 'shared'}'", keep=1)

    for each in (home, other):
        backups.back_up_if_due(load_settings(each), "default")
    backups.back_up(load_settings(other), "default")

    assert [claims(path) for path in sorted((tmp_path / "shared").iterdir())] == [
        ["Otters hold hands."],
        ["Moles dig."],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("space", ["default", "scratch"])
def test_a_backup_that_erase_could_not_reach_brings_nothing_erased_back(home, tmp_path, space):
    visit("Otters hold hands.", "The zeppelin is in hangar nine.")
    shutil.copy(run_json("backup")["backup"], by_hand := tmp_path / "mine.db")
    run("erase", "--matching", "zeppelin", "--yes")

    reply = run_json("backup", "--restore", by_hand, "--space", space, "--yes")

    assert reply["erased_again"]
    assert texts(run_json("search", "--space", space)) == ["Otters hold hands."]
    assert not [path for path in home.rglob("*.db*") if b"zeppelin" in path.read_bytes()]
