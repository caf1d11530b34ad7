"""An erasure reaches every copy of the space that Erstwhile holds, and no other space."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.app.erase.copies import erase_again
from erstwhile.app.erase.erase import Erasure
from erstwhile.app.erase.select import Request
from erstwhile.cli.options import owners_session
from erstwhile.clients.doctor.contents import check_secrets
from erstwhile.model.errors import Unavailable
from erstwhile.recall.space import Space
from erstwhile.store import backups
from erstwhile.store.sqlite import SqliteDatabase, files
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import load_settings
from tests.app.erase.scanning import holding
from tests.driving import COMMAND, bytes_of, in_store, run, run_json, store, texts

CANARY = "Quokkalizing"
RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "home" / "spaces" / "default.db"


def restored(name):
    run("backup", "--restore", backups.back_up(load_settings(), "default"), "--space", name, "--yes")


def claims(space):
    return [text for (text,) in in_store("SELECT text FROM records WHERE kind = 'claim'", space=space)]


@pytest.mark.slow
def test_restored_spaces_and_the_backups_of_a_deleted_one_are_cleaned(home, memory, erase, tmp_path):
    (home / "config.toml").parent.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"[backup]\nfolder = '{tmp_path / 'nas'}'\n")
    secret = store(memory, f"Ana is {CANARY}")
    restored("scratch")
    run("spaces", "delete", "scratch", "--yes")
    run("export", tmp_path / "all.jsonl")
    run("import", tmp_path / "all.jsonl", "--space", "twin", "--no-embed")

    preview = erase(secret["id"], dry_run=True)
    erase(secret["id"])

    assert preview["spaces"] == ["twin"]
    assert any("before-delete" in path for path in preview["backups"])
    assert preview["other_copies"] == [str(tmp_path / "all.jsonl")]
    assert holding(home, CANARY) == holding(tmp_path / "nas", CANARY) == []


@pytest.mark.slow
def test_an_unrelated_space_and_the_original_of_a_copy_are_left_alone(home, memory):
    store(memory, f"Ana is {CANARY}")
    restored("scratch")
    with Memory(actor="tester", space="other") as other:
        store(other, f"Ana is {CANARY}")
    others_backup = backups.back_up(load_settings(), "other")

    done = run_json("erase", "--matching", CANARY, "--space", "scratch", "--yes")

    assert done["other_spaces"] == ["default"]
    assert [claims(name) for name in ("scratch", "default")] == [[], [f"Ana is {CANARY}"]]
    run("erase", "--matching", CANARY, "--yes")
    assert claims("other") == [f"Ana is {CANARY}"]
    assert CANARY.encode() in bytes_of(others_backup)


@pytest.mark.slow
def test_on_a_server_only_the_owners_spaces_are_altered(memory):
    secret = store(memory, f"Ana is {CANARY}")
    restored("mine")
    restored("theirs")

    with owners_session() as session:
        done = Erasure(session, Request(ids=[secret["id"]]), owned=["default", "mine"]).run().as_reply()

    assert (done["spaces"], done["other_spaces"]) == (["mine"], ["theirs"])
    assert [claims(name) for name in ("mine", "theirs")] == [[], [f"Ana is {CANARY}"]]


def test_former_files_are_cleaned_and_one_that_is_damaged_is_deleted(home, memory, erase, engine):
    secret = store(memory, f"Ana is {CANARY}")
    backup = backups.back_up(load_settings(), "default")
    sound = shutil.copy(backup, home / "spaces" / ("default.db" if engine == "postgres" else "default.1.unusable"))
    damaged = home / "spaces" / "default.2.unusable"
    damaged.write_bytes(b"junk" * 100 + bytes_of(backup))

    assert erase(secret["id"], keep_files=True, dry_run=True)["other_copies"] == [str(damaged)]
    done = erase(secret["id"])

    assert done["deleted_files"] == [str(damaged)]
    assert Path(sound).exists()
    assert holding(home, CANARY) == []


@pytest.mark.sqlite
def test_a_backup_of_the_first_format_keeps_that_format(home, erase, tmp_path):
    old = shutil.copy(RELEASED, tmp_path / "old.db")
    run("backup", "--restore", old, "--yes")
    backup = home / "backups" / "default.2026-01-01T000000.000000Z.before-migration.db"
    backup.parent.mkdir(exist_ok=True)
    shutil.copy(RELEASED, backup)
    sentence = claims("default")[0]

    def columns(path):
        with files.snapshot(path) as connection:
            return connection.run("SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c")

    erase(matching=sentence)

    assert sentence.encode() not in bytes_of(backup)
    assert files.verify(backup).format == "1"
    assert columns(backup) == columns(old)


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.parametrize(("answers", "is_left"), [("y\ny\n", False), ("n\ny\n", True)])
@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_an_archived_original_is_deleted_after_asking(home, answers, is_left):
    (home / "drop").mkdir(parents=True)
    (home / "drop" / "visit.md").write_text(f"Ana is {CANARY}.\n")
    run("dream")
    keyboard, terminal = os.openpty()
    os.write(keyboard, answers.encode())

    subprocess.run([*COMMAND, "erase", "--matching", CANARY], stdin=terminal, capture_output=True, timeout=60)

    os.close(keyboard)
    os.close(terminal)
    assert holding(home, CANARY) == (["visit.md"] if is_left else [])


def test_an_unfinished_erasure_stays_marked_until_every_file_is_clean(home, memory, erase, monkeypatch):
    secret = store(memory, f"Ana is {CANARY}")
    assert "unfinished" not in erase(secret["id"], dry_run=True)

    def refuse(*_):
        raise Unavailable("The disk is full.")

    with monkeypatch.context() as failing, pytest.raises(Unavailable, match="not finished"):
        failing.setattr(type(storage_of(load_settings())), "purge", refuse)
        erase(secret["id"])

    assert erase(secret["id"], dry_run=True)["unfinished"]
    assert check_secrets(load_settings(), "default").status == "failure"
    erase(secret["id"])
    assert "unfinished" not in erase(secret["id"], dry_run=True)
    assert check_secrets(load_settings(), "default").status == "ok"


def chat(memory, *said):
    return memory.ingest(title="Chat", messages=[{"speaker": "Ana", "text": text} for text in said])["passages"]


def test_a_claim_takes_the_messages_that_hold_its_sentence(home, memory, erase):
    said = chat(memory, f"By the way, **Ana** is\n{CANARY.lower()} on Sundays!", "The train leaves at nine")
    claim = store(memory, f"Ana is {CANARY} on Sundays.")

    assert [row["id"] for row in erase(claim["id"], keep_copies=True, dry_run=True)["spared_copies"]] == [said[0]["id"]]
    done = erase(claim["id"])

    assert [row["id"] for row in done["copies"]] == [said[0]["id"]]
    assert holding(home, CANARY) == []
    assert "The train leaves at nine" in texts(memory.search("train"))


def test_a_short_claim_takes_only_the_message_that_it_cites(memory, erase):
    said = chat(memory, "Use pnpm", "Never use pnpm for the docs", "Use pnpmfile hooks")
    claim = store(memory, "Use pnpm.", evidence=[{"passage": said[0]["id"]}])

    done = erase(claim["id"])

    assert [row["id"] for row in done["copies"]] == [said[0]["id"]]
    assert [row["id"] for row in done["spared_copies"]] == [said[1]["id"]]
    assert len(in_store("SELECT id FROM passages")) == 2


@pytest.mark.postgres
def test_a_schema_that_was_set_aside_is_dropped(home, erase):
    secret = run_json("remember", f"Ana is {CANARY}")["memories"][0]
    backup = backups.back_up(load_settings(), "default")
    aside = storage_of(load_settings()).set_aside("default")
    run("backup", "--restore", backup, "--yes")

    assert erase(secret["id"])["deleted_files"] == [aside]
    assert holding(home, CANARY) == []


def test_a_restore_does_not_bring_back_what_was_erased(memory, erase, tmp_path):
    secret = store(memory, f"Ana is {CANARY}")
    backups.back_up_to(load_settings(), "default", tmp_path / "usb.db")
    erase(secret["id"])

    with closing(SqliteDatabase(tmp_path / "usb.db")) as copy, storage_of(load_settings()).snapshot("default") as later:
        assert [erase_again(Space("default", copy), later) for _ in range(2)] == [1, 0]


def test_the_pages_left_in_former_vaults_go_too(home, memory, erase, tmp_path_factory):
    claim = store(memory, "The kiosk printer is a Zebra")
    entity = store(memory, "A name.", kind="entity", title="Quokkaville")
    store(memory, "Lunch is at noon")
    first = tmp_path_factory.mktemp("first")
    second = first / "inner"
    second.mkdir()
    run("sync")
    run("sync", "--vault", str(first))
    run("sync", "--vault", str(second))
    own = first / "Erstwhile" / "Mine.md"
    own.write_text(f"Ask about {claim['id']}", encoding="utf-8")

    erase(claim["id"], entity["id"])

    assert [holding(folder, "Zebra", "Quokkaville") for folder in (home, first, second)] == [[], [], []]
    assert own.exists()
    run("sync", "--vault", str(first))
    assert "Lunch is at noon" in texts(memory.search("lunch"))
