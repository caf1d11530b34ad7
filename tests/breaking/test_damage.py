"""Damaged files are named, left as they are, and mended by what the message says."""

import os
import random
import subprocess
from contextlib import closing

import apsw
import pytest

from erstwhile import Memory, Unavailable
from tests.breaking.mishaps import claims, complaints, fails, follow, hook, succeeds
from tests.clients.doctor.visiting import write_transcript
from tests.driving import in_store, run_json, store

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]

BOTH = ["Otters hold hands.", "The gate's code is quuxly."]
PAGE = 4096


def overwrite(file, start, size):
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(random.Random(1).randbytes(size))


def garble(file, table):
    with closing(apsw.Connection(str(file))) as connection:
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table])
    overwrite(file, (page - 1) * PAGE, PAGE)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.db")}


HARMS = {
    "removed": lambda file: file.unlink(),
    "emptied": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "header": lambda file: overwrite(file, 0, 100),
    "page": lambda file: garble(file, "records"),
    "text": lambda file: file.write_bytes(file.read_bytes().replace(b"Otters hold", b"Ott\xff\xfes hold")),
    "json": lambda file: in_store("UPDATE records SET fields = '{'"),
    "table": lambda file: in_store("DROP TABLE links"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_space_is_named_and_kept_and_the_doctor_leads_back(keywords_only, file, home, harm):
    (home / "config.toml").write_text("[backup]\nkeep = 1")
    HARMS[harm](file)
    before = contents(home / "spaces"), contents(home / "backups")

    for arguments in (["search", "otters"], ["remember", "Otters hold hands."], ["backup"]):
        assert "`erstwhile backup --restore" in fails(*arguments)
    assert (contents(home / "spaces"), contents(home / "backups")) == before
    told, said = hook("session-start")
    assert "`erstwhile doctor`" in told and len(said) <= 1

    follow(complaints()["store"].mend)
    assert claims() == BOTH and not complaints()


def test_a_damaged_page_of_the_index_costs_no_write_since_the_last_backup(keywords_only, file):
    succeeds("remember", "Newts swim.")
    garble(file, "fresh_postings")
    assert "`erstwhile doctor`" in fails("search", "newts")

    follow(complaints()["store"].mend)

    assert claims("newts") == ["Newts swim."] and len(claims()) == 3 and not complaints()


def test_a_space_that_is_begun_anew_never_pushes_out_the_backups_of_what_it_was(keywords_only, file, home):
    (home / "config.toml").write_text("[backup]\nkeep = 1")
    (precious,) = (home / "backups").iterdir()
    file.unlink()
    succeeds("spaces", "create", "default")
    for fact in ("Newts swim.", "Moles dig."):
        succeeds("backup")
        succeeds("remember", fact)
    newest = succeeds("backup")["backup"]

    assert sorted(map(str, (home / "backups").iterdir())) == [str(precious), newest]


def test_a_lost_space_comes_back_from_a_whole_export_and_stays_lost_after_a_cut_one(keywords_only, file, tmp_path):
    succeeds("export", whole := tmp_path / "whole.jsonl")
    (tmp_path / "cut.jsonl").write_bytes(whole.read_bytes()[:-200])
    file.unlink()

    assert "Nothing was imported" in fails("import", "cut.jsonl")
    assert "is missing" in fails("search")
    succeeds("import", whole)
    assert claims() == BOTH


def test_a_space_that_was_deleted_is_not_missed_but_its_successor_is(keywords_only, file):
    succeeds("spaces", "delete", "default", "--no-backup", "--yes")
    succeeds("remember", "Newts swim.")
    succeeds("backup")
    file.unlink()

    assert "is missing" in fails("search")


@pytest.mark.parametrize("harm", ["removed", "garbled"])
def test_the_doctor_tells_of_writes_that_went_with_the_wal(keywords_only, file, home, tmp_path, monkeypatch, harm):
    with Memory() as memory:
        change = store(memory, "Newts swim.")["change"]
        subprocess.run(["cp", "-r", home, crashed := tmp_path / "crashed"], check=True)  # as a kill leaves it
    monkeypatch.setenv("ERSTWHILE_HOME", str(crashed))
    wal = crashed / "spaces" / "default.db-wal"
    wal.unlink() if harm == "removed" else overwrite(wal, 100, PAGE)

    assert claims() == BOTH
    (found,) = complaints().values()
    assert change in found.summary
    follow(found.mend)
    assert not complaints()


def test_a_wal_that_is_removed_under_a_running_process_takes_no_write_along(keywords_only, file):
    with Memory() as memory:
        store(memory, "Newts swim.")
        with pytest.raises(Unavailable, match="Nothing was written"), memory.session.space().database.writing():
            file.with_name("default.db-wal").unlink()
        store(memory, "Moles dig.")

        assert len(run_json("search")["results"]) == 4


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE fresh_postings SET block = x'0102030405'",
        "UPDATE vectors SET vector = x'0102'",
        "UPDATE sketches SET sketch = x'0102'",
        "UPDATE entries SET traits = zeroblob(3)",
        "DELETE FROM entries WHERE key = 1",
    ],
)
def test_a_damaged_index_is_rebuilt_as_the_message_says(file, harm):
    in_store(harm)

    message = fails("search", "otters")
    assert "reindex --full" in message and "reindex --full" in complaints()["index"].mend
    follow(message)
    assert claims("otters")[0] == BOTH[0] and not complaints()


@pytest.mark.parametrize("harm", ["emptied", "header"])
def test_damaged_accounts_are_named_by_the_doctor_too(keywords_only, file, home, harm):
    succeeds("tokens", "create", "laptop")
    assert not complaints()
    HARMS[harm](home / "accounts.db")

    assert "accounts.db is damaged" in fails("tokens", "list")
    follow(complaints()["accounts"].mend)
    assert "laptop" in str(succeeds("tokens", "list")) and not complaints()


@pytest.mark.parametrize("content", [b"\0" * 300, random.Random(1).randbytes(300), b'[backup]\nfolder = "ba'])
def test_a_damaged_config_is_named_and_nothing_runs_on_guesses(keywords_only, file, home, content):
    (config := home / "config.toml").write_bytes(content)

    assert str(config) in fails("remember", "Newts swim.")
    assert str(config) in hook("prompt", prompt="What do otters hold when they sleep?")[1][0]
    assert [*complaints()] == ["config"]
    config.unlink()
    assert claims() == BOTH


@pytest.mark.parametrize("content", [b"", random.Random(1).randbytes(300), b'{"path": 1}\n[]\nnull\n{"spa'])
def test_no_other_file_in_the_home_is_needed_whole(keywords_only, file, home, tmp_path, content):
    (tmp_path / "herons.md").write_text("Herons stand still.")
    transcript = str(write_transcript(tmp_path))

    def use_everything():
        for arguments in (["import", "herons.md"], ["export", "all.jsonl", "--yes"], ["sync"], ["dream"], ["backup"]):
            succeeds(*arguments)
        assert not hook("session-start")[1] and not hook("stop", transcript_path=transcript)[1]

    use_everything()
    for path in home.rglob("*"):
        if path.is_file() and ".db" not in path.name and not path.is_relative_to(home / "vault"):
            path.write_bytes(content)
    use_everything()

    assert succeeds("erase", "--matching", "quuxly", "--yes")["erased"]
    assert len(succeeds("search", "herons")["results"]) == 1 and not complaints()
