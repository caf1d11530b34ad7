"""Listing, creating and deleting spaces."""

import pytest

from erstwhile import Memory
from erstwhile.model.errors import Unavailable
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests.driving import in_store, run, run_json, store, texts


def names():
    return [space["name"] for space in run_json("spaces", "list")["spaces"]]


def test_a_space_is_created_once_and_listed_beside_a_damaged_one(home, engine):
    run("spaces", "create", "Work")
    if engine == "sqlite":
        (home / "spaces" / "old.db").write_text("Not a database. " * 100)
    else:
        in_store("DROP TABLE changes", space="old")

    assert "exists already" in run("spaces", "create", "work", check=False).stderr
    assert "48 letters" in run("spaces", "create", "../work", check=False).stderr
    old, work = run_json("spaces", "list")["spaces"]
    assert "damaged" in old["problem"] and (work["name"], work["changes"]) == ("work", 0)
    assert "--no-backup" in run("spaces", "delete", "old", "--yes", check=False).stderr
    run("spaces", "delete", "old", "--yes", "--no-backup")
    assert names() == ["work"]


@pytest.mark.parametrize("command", [["search"], ["vocabulary", "list"], ["sql", "SELECT 1"], ["backup"]])
def test_reading_a_mistyped_space_names_those_that_exist(home, command):
    with Memory(space="work") as memory:
        memory.status()

    assert "The spaces are work." in run(*command, "--space", "wrok", check=False).stderr
    assert not list(home.rglob("*wrok*")) and storage_of(load_settings()).names() == ["work"]


def test_a_process_is_told_that_its_space_was_deleted_and_goes_on_once_it_is_back(memory):
    store(memory, "Otters hold hands.")
    assert run("spaces", "delete", "default", input="n\n", check=False).returncode == 1
    store(memory, "Herons stand still.")

    last = run_json("spaces", "delete", "default", "--yes")["backup"]

    with pytest.raises(Unavailable, match="was deleted"):
        store(memory, "Lost.")
    assert names() == []
    run("backup", "--restore", last, "--yes")
    store(memory, "Moles dig.")
    assert texts(run_json("search")) == ["Moles dig.", "Herons stand still.", "Otters hold hands."]


@pytest.mark.sqlite
def test_a_write_in_flight_fails_when_its_file_goes(memory, home):
    with pytest.raises(Unavailable, match="was deleted"), memory.session.space().database.writing():
        (home / "spaces" / "default.db").unlink()


def test_a_lost_space_is_begun_anew_only_by_adopt_and_its_pages_outlive_it(tmp_path):
    vault = tmp_path / "Notes"
    vault.mkdir()
    citation = run_json("remember", "Ana rows.", "--about", "Ana")["memories"][0]["citation"]
    run("sync", "--vault", vault), run("backup")
    storage_of(load_settings()).discard("default")

    assert "though it has backups" in run("sync", "--vault", vault, check=False).stderr
    run("sync", "--adopt", "--vault", vault)
    assert run_json("show", citation)["text"] == "Ana rows."
    assert str(vault.resolve() / "Erstwhile") in run_json("spaces", "delete", "default", "--yes")["copies"]
