"""No empty or outdated space stands in for one that is lost, or on the other engine."""

import pytest

from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from erstwhile.writing import spaces
from tests.driving import in_store, run, run_json, texts
from tests.store.test_backups import configure, taken, visit


@pytest.mark.postgres
def test_a_lost_space_stays_missing_until_its_restore_is_whole(monkeypatch):
    visit("Otters hold hands.")
    in_store("DROP SCHEMA erstwhile_default CASCADE")
    seen = []

    def look_and_stop(*_):
        seen.append(storage_of(load_settings()).names())  # what a kill at this moment would leave
        raise KeyboardInterrupt

    monkeypatch.setattr("erstwhile.store.postgres.copy.from_file", look_and_stop)
    with pytest.raises(KeyboardInterrupt):
        spaces.restore(load_settings(), "default", taken()[0])

    assert seen == [[]]
    assert "is missing" in run("search", "otters", check=False).stderr


@pytest.mark.postgres
def test_a_space_is_never_opened_on_the_engine_that_lacks_its_latest_state(home):
    configure(home, daily="false")
    on_sqlite, file = {"ERSTWHILE_DATABASE_URL": ""}, home / "spaces" / "default.db"
    run("remember", "Otters hold hands.", env=on_sqlite)

    assert f"backup --restore {file}" in run("remember", "Moles dig.", check=False).stderr
    run("backup", "--restore", file, "--yes")
    run("remember", "Moles dig.")

    assert "is on PostgreSQL" in run("search", env=on_sqlite, check=False).stderr
    run("backup", "--restore", run_json("backup")["backup"], "--yes", env=on_sqlite)
    run("remember", "Herons wade.", env=on_sqlite)

    assert "is still in" in run("search", check=False).stderr
    run("backup", "--restore", file, "--yes")
    assert texts(run_json("search")) == ["Herons wade.", "Moles dig.", "Otters hold hands."]


def test_an_import_that_was_killed_leaves_no_empty_space_in_use(home, tmp_path):
    visit("Otters hold hands.")
    run("export", export := tmp_path / "all.jsonl")
    settings = load_settings()
    storage_of(settings).discard("default")

    with spaces.bringing_back(settings, "default"):  # other processes see what a kill would leave
        assert "has not finished" in run("search", check=False).stderr
        run("import", export)

    assert texts(run_json("search")) == ["Otters hold hands."]
