"""Each test breaks one thing, hears of it from the doctor, and mends it as told."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from erstwhile import Memory
from erstwhile.recall.index import postings
from erstwhile.store import backups
from erstwhile.system.settings import load_settings
from tests import engines
from tests.clients.doctor.visiting import complaint, complaints, doctor, follow, write_transcript
from tests.driving import bytes_of, in_store, revise, run, store
from tests.system.embedders.test_onnx import WEIGHTS, cached

pytestmark = pytest.mark.slow_on_postgres

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")


@pytest.fixture
def file(home):
    with Memory(actor="tester") as memory:
        store(memory, "Ana lives in Porto.", subject="Ana", relation="lives_in", object="Porto")
        memory.ingest(title="Minutes", text="We dropped Redis, since it lost sessions.")
    for daily in (home / "backups").glob("*.db"):  # its thread may have come between the two writes
        daily.unlink()
    backups.back_up(load_settings(), "default")
    return home / "spaces" / "default.db"


def contents(folder):
    return {path: bytes_of(path) for path in folder.rglob("*") if path.is_file()}


def test_a_home_that_is_not_there_yet_passes_and_is_not_made(home):
    assert "All is well." in run("doctor", "--strict").stdout
    assert not home.exists()


def test_a_visit_changes_nothing(file, home):
    before = contents(home)

    checks = {check["check"] for check in doctor("--strict")["checks"] if check["status"] == "ok"}

    assert checks >= {
        "config",
        "permissions",
        "model",
        "pairs",
        "store",
        "index",
        "vectors",
        "backup",
        "vault",
        "dream",
    }
    assert contents(home) == before


@pytest.mark.sqlite
@pytest.mark.parametrize("segment_entries", [1, 4096])
def test_other_forms_of_words_are_no_fault_of_the_index(memory, monkeypatch, segment_entries):
    monkeypatch.setattr(postings, "SEGMENT_ENTRIES", segment_entries)
    store(memory, "Die Häuser wurden mit dem Commit 3f9a2c71d0b4 verkauft.")

    assert [check["summary"] for check in complaints() if check["check"] == "index"] == []


@pytest.mark.slow
def test_ordinary_use_leaves_nothing_to_complain_of(file, monkeypatch):
    monkeypatch.setattr(postings, "SEGMENT_ENTRIES", 4)
    with Memory(actor="tester") as memory:
        wrong, gone = store(memory, "We deploy on Friday."), store(memory, "Sam likes plums.")
        revise(memory, wrong["id"], "correct", text="We deploy on Monday.")
        revise(memory, gone["change"], "undo")
        store(memory, "ha " * 100, kind="note", title="Laughter")
        store(memory, "?!")
        memory.ingest(title="Alder Road", text="The boiler is new.")
    assert not complaints()

    run("erase", "--matching", "Alder Road", "--yes")
    run("erase", wrong["id"], "--yes")

    assert not complaints()


@pytest.mark.slow
def test_a_broken_config_does_not_keep_the_store_from_being_checked(file, home):
    (home / "config.toml").write_text("mode = inbox")

    shown = run("doctor", check=False)

    assert shown.returncode == 1 and "default is sound" in shown.stdout
    assert "Put text in quotes" in complaint("config", "failure")["summary"]
    (home / "config.toml").write_text('mode = "inbox"')
    assert not complaints()


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.write_bytes(b"not a database" * 500),
        lambda file: file.write_bytes(file.read_bytes()[:20_000]),
        lambda file: file.write_bytes(b""),
    ],
    ids=["overwritten", "cut short", "emptied"],
)
def test_a_damaged_store_is_restored(file, spoil):
    spoil(file)

    follow(complaint("store", "failure"), "--yes")

    assert not complaints()


def test_a_ledger_with_a_gap_is_restored(file):
    in_store("DELETE FROM changes WHERE position = 1")

    follow(complaint("store", "failure"), "--yes")

    assert not complaints()


@pytest.mark.postgres
def test_a_database_out_of_reach_is_the_one_complaint_and_no_password_shows(monkeypatch):
    url = urlsplit(engines.url_of("missing"))
    url = url._replace(netloc=f"{url.username}:{url.password or 'hunter2'}@{url.netloc.rpartition('@')[2]}")
    monkeypatch.setenv("ERSTWHILE_DATABASE_URL", url.geturl())

    found = complaint("database", "failure")

    assert "Create the database" in found["summary"] and f":{url.password}@" not in str(found)


@pytest.mark.postgres
def test_a_file_left_in_the_home_is_brought_into_the_database(home, monkeypatch, tmp_path):
    with monkeypatch.context() as on_sqlite:
        on_sqlite.delenv("ERSTWHILE_DATABASE_URL")
        run("remember", "Sam likes plums.")
        run("remember", "Kim likes figs.")  # after the daily backup

    assert "is still in" in run("search", "fruit", check=False).stderr
    follow(complaint("database", "failure"), "--yes")

    assert "already" in complaint("database", "warning")["mend"]
    (home / "spaces" / "default.db").rename(tmp_path / "moved.db")
    found = run("search", "fruit").stdout
    assert "plums" in found and "figs" in found and not complaints()


@pytest.mark.postgres
def test_a_file_left_in_the_home_does_not_replace_a_newer_backup(home, tmp_path):
    run("remember", "Sam likes plums.")
    run("backup", tmp_path / "earlier.db")
    (home / "spaces").mkdir(mode=0o700, exist_ok=True)
    (tmp_path / "earlier.db").rename(home / "spaces" / "default.db")
    run("remember", "Kim likes figs.")
    run("backup")
    engines.sql(load_settings().database_url, "DROP SCHEMA erstwhile_default CASCADE")

    unused, lost = complaints()
    follow(lost, "--yes")

    assert "NEW-NAME" in unused["mend"] and "figs" in run("search", "fruit").stdout


@posix
@pytest.mark.postgres
def test_a_password_in_the_config_is_shut_away(home):
    home.mkdir()
    (home / "config.toml").write_text('database_url = "postgresql://ana:hunter2@localhost/overridden"')
    home.chmod(0o755)
    (home / "config.toml").chmod(0o644)

    chmod_as_told(complaint("permissions", "warning"))

    assert not complaints()


def test_a_newer_format_is_not_taken_for_damage(file):
    in_store("UPDATE alembic_version SET version_num = '99'")

    assert complaint("store", "failure")["mend"] == "Upgrade Erstwhile."


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM entries WHERE passage <> ''",
        "UPDATE entries SET until = 1 WHERE passage = ''",
        "UPDATE entries SET traits = substr(traits, 1, 1)",
        "DELETE FROM fresh_postings WHERE last_entry = (SELECT max(last_entry) FROM fresh_postings)",
        "UPDATE fresh_postings SET block = substr(block, 1, 1)",
        "DELETE FROM vectors",
        "DELETE FROM sketches",
        "UPDATE vectors SET vector = '[0]'",
    ],
)
def test_an_index_that_disagrees_with_the_ledger_is_rebuilt(file, sql):
    in_store(sql)

    follow(complaint("index", "failure"))

    assert not complaints()


def test_vectors_of_another_model_are_made_again(file, home):
    (home / "config.toml").write_text('[embedder]\npooling = "cls"')

    found = complaint("vectors", "failure")

    assert not (home / "embedders").exists()
    follow(found)
    assert not complaints()


@pytest.mark.no_space
def test_a_damaged_model_is_put_back(home, tmp_path):
    (weights := tmp_path / "model" / WEIGHTS).parent.mkdir(parents=True)
    for name in (WEIGHTS, "tokenizer.json"):
        shutil.copyfile(cached(name), tmp_path / "model" / name)
    home.mkdir()
    (home / "config.toml").write_text(f"[embedder]\nmodel = '{tmp_path / 'model'}'\npooling = 'mean'\nwindow = 256")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:1000])

    assert "Put the model's files back" in complaint("model", "failure")["mend"]
    weights.write_bytes(whole)
    assert not complaints()


def test_a_vault_that_has_gone_is_brought_back(tmp_path):
    (vault := tmp_path / "notes").mkdir()
    (vault / "Plan.md").write_text("Ship in May.")
    run("sync", "--vault", vault)
    vault.rename(tmp_path / "elsewhere")

    assert "Bring its files back" in complaint("vault", "failure")["mend"]
    (tmp_path / "elsewhere").rename(vault)
    assert not complaints()


def test_settings_that_name_another_vault_are_changed_over_to(tmp_path, monkeypatch):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "Plan.md").write_text("Ship in May.")
    run("sync", "--vault", tmp_path / "old")
    monkeypatch.setenv("ERSTWHILE_VAULT", str(tmp_path / "new"))

    follow(complaint("vault", "failure"))

    assert not complaints()


def chmod_as_told(found):
    subprocess.run(shlex.split(re.search("`(chmod .+)`", found["mend"])[1]), env={"PATH": os.defpath}, check=True)


@posix
@pytest.mark.sqlite
def test_a_memory_that_others_can_read_is_shut_and_only_strict_fails_on_it(file, home):
    home.chmod(0o755)
    assert not complaints()
    file.parent.chmod(0o755)
    file.chmod(0o644)

    assert doctor()["passed"] and not doctor("--strict")["passed"]
    chmod_as_told(complaint("permissions", "warning"))
    assert not complaints()


@posix
@pytest.mark.sqlite
def test_accounts_that_others_can_read_are_shut(file, home):
    run("tokens", "create", "nightly")
    home.chmod(0o755)
    (home / "accounts.db").chmod(0o644)

    chmod_as_told(complaint("permissions", "warning"))
    assert not complaints()


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() == 0, reason="needs modes that bind")
def test_a_folder_that_can_not_be_written_is_opened(file, home):
    (home / "backups").chmod(0o500)

    chmod_as_told(complaint("permissions", "failure"))

    assert not complaints()


def test_an_old_backup_matters_once_it_lacks_something(file, home):
    (home / "config.toml").write_text("[backup]\ndaily = false")
    (backup,) = (home / "backups").glob("*.db")
    backup.rename(backup.with_name(f"default.{datetime.now(UTC) - timedelta(days=9):%Y-%m-%dT%H%M%S.%fZ}.db"))
    assert not complaints()
    run("remember", "Sam likes plums.")

    found = complaint("backup", "warning")

    assert "9 days old" in found["summary"]
    follow(found)
    assert not complaints()


@pytest.mark.slow
@pytest.mark.slow_on_postgres
@pytest.mark.parametrize("spoil", [lambda backup: backup.write_bytes(b"torn"), os.remove], ids=["torn", "gone"])
def test_a_lost_backup_is_taken_again(file, home, spoil):
    in_store("UPDATE changes SET at = at - 30 * 86400e6")
    spoil(*(home / "backups").glob("*.db"))

    follow(complaint("backup", "warning"))

    assert not complaints()


@pytest.mark.slow
@pytest.mark.slow_on_postgres
def test_a_dream_that_failed_is_run_again(file, home):
    (home / "config.toml").write_text('[dream.model]\ncommand = ["no-such-program"]')
    run("dream", check=False)

    found = complaint("dream", "warning")

    (home / "config.toml").unlink()
    follow(found)
    assert not complaints()


@pytest.mark.slow
@pytest.mark.slow_on_postgres
def test_a_failing_capture_is_caught_up(user, tmp_path):
    def stop(path):
        run("hook", "stop", input=json.dumps({"session_id": "s1", "transcript_path": str(path), "cwd": str(user)}))

    (tmp_path / "torn.jsonl").write_text("no transcript")
    for _ in range(2):
        stop(tmp_path / "torn.jsonl")

    found = complaint("capture", "warning")

    transcript = write_transcript(user)
    follow(found)
    stop(transcript)
    assert "capture" not in [found["check"] for found in complaints()]
