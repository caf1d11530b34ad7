"""A disk that is full or read-only. With ERSTWHILE_TESTS_MOUNT=1, root also tries a real one."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from erstwhile import Memory, Unavailable
from erstwhile.system.disk import append_line
from tests.breaking.mishaps import claims, command, complaints, fails, follow, hook, no_file_beyond, read_only, succeeds
from tests.clients.doctor.visiting import write_transcript
from tests.driving import agent, in_store, texts

pytestmark = [pytest.mark.slow, pytest.mark.sqlite, pytest.mark.usefixtures("keywords_only")]

BOTH = ["Otters hold hands.", "The gate's code is quuxly."]
CAUSES = {"limit": "quota", "some room": "quota", "forbidden": "permission"}
if os.environ.get("ERSTWHILE_TESTS_MOUNT"):
    CAUSES |= {"mount full": "is full", "mount some room": "is full", "mount read-only": "read-only"}


@pytest.fixture(params=CAUSES)
def mishap(request, home):
    """A block's trouble, and words that must name its cause. Some room is enough for SQLite's shared memory alone."""
    name = request.param
    if name.startswith("mount"):
        home.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "none", home], check=True)
        request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", home], check=True))
    room = 40_000 if "some room" in name else 0
    if name == "forbidden":
        return read_only(home), CAUSES[name]
    if name == "mount read-only":
        return remounted(home), CAUSES[name]
    return filled(home, room) if name.startswith("mount") else no_file_beyond(room + 400), CAUSES[name]


@contextmanager
def filled(disk, room):
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - room))
    yield
    (disk / "ballast").unlink()


@contextmanager
def remounted(disk):
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    yield
    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)


def test_reads_go_on_and_each_write_says_why_not_until_it_is_mended(mishap, file, home, tmp_path):
    (tmp_path / "moles.md").write_text("Moles dig.")
    (home / "vault").mkdir(exist_ok=True)
    (home / "vault" / "voles.md").write_text("Voles hide.")
    transcript, (trouble, cause) = str(write_transcript(tmp_path)), mishap
    writes = [
        ["remember", "Newts swim."],
        ["ingest", "Herons stand still."],
        ["import", "moles.md"],
        ["sync"],
        ["backup"],
        ["erase", "--matching", "quuxly", "--yes"],
    ]

    with trouble:
        for write in writes:
            assert re.search(cause, fails(*write), re.IGNORECASE), write
        assert claims() == BOTH and claims("otters") == BOTH[:1]
        assert succeeds("sql", "SELECT count(*) FROM changes")["rows"] == [[1]]
        told, said = hook("session-start")
        assert "Otters hold hands." in told and not said
        told, (said,) = hook("stop", transcript_path=transcript)
        assert cause in said and not told

    for write in writes:
        succeeds(*write)
    assert hook("stop", transcript_path=transcript) == ("", [])
    assert claims() == ["Newts swim.", "Otters hold hands."]
    assert [len(succeeds("search", word)["results"]) for word in ("herons", "moles", "voles", "redis")] == [1, 1, 1, 2]
    assert not complaints()
    assert not [path for path in home.rglob("*") if ".part" in path.name]
    assert all(map(json.loads, (home / "logs" / "audit.jsonl").read_text().splitlines()))


def test_copies_get_out_of_a_read_only_home(file, home, tmp_path, monkeypatch):
    with read_only(home):
        for copying in (["backup", "copy.db"], ["export", "copy.jsonl"]):
            reply, (said,) = command(*copying)
            assert "error" not in reply and "erase` won't know" in said
        assert "chmod" in complaints()["permissions"].mend

    for restoring in (["backup", "--restore", "copy.db", "--yes"], ["import", "copy.jsonl"]):
        monkeypatch.setenv("ERSTWHILE_HOME", str(tmp_path / restoring[0]))
        succeeds(*restoring)
        assert claims() == BOTH


def test_a_copy_that_does_not_fit_leaves_the_former_one(file, tmp_path):
    (folder := tmp_path / "out").mkdir()
    for verb in ("export", "backup"):
        (folder / verb).write_text("The former.")
        with no_file_beyond(400):
            assert str(folder) in fails(verb, folder / verb, "--yes")

    assert {path.name: path.read_text() for path in folder.iterdir()} == dict.fromkeys(
        ["export", "backup"], "The former."
    )


def test_a_restore_that_does_not_fit_leaves_no_empty_space(file, home):
    (backup,) = (home / "backups").iterdir()
    file.unlink()
    with no_file_beyond(40_000):
        fails("backup", "--restore", backup, "--yes")

    assert "is missing" in fails("search")


def test_a_line_that_does_not_fit_is_not_begun(tmp_path):
    append_line(tmp_path / "log", "first")
    with no_file_beyond(9), pytest.raises(OSError, match="No space"):
        append_line(tmp_path / "log", "second")

    assert (tmp_path / "log").read_text() == "first\n"


def test_a_process_that_read_without_a_lock_writes_again_and_never_shows_a_mix(file, home):
    with Memory() as memory:
        with read_only(home):
            database = memory.session.space().database
            with pytest.raises(Unavailable, match="was written while"), database.reading():
                os.utime(file, ns=(0, 0))
        memory.remember([{"text": "Newts swim."}])

    assert len(claims()) == 3


@pytest.mark.anyio
async def test_an_agent_hears_of_a_full_disk_and_of_damage_and_its_server_lives_on(file, home):
    newts = [{"text": "Newts swim."}]
    async with agent(env={"PYTHONDONTWRITEBYTECODE": "1"}) as client:
        await client.call("status")
        server = int((home / "logs" / "server.log").read_text().split()[2])
        with no_file_beyond(400, server):
            assert "quota" in await client.refusal("remember", memories=newts)
            assert texts(await client.call("search", query="otters")) == BOTH[:1]
        await client.call("remember", memories=newts)

        in_store("UPDATE records SET fields = '{'")
        assert "is damaged" in await client.refusal("search", query="newts")  # which the server has yet to read
        follow(complaints()["store"].mend)
        assert texts(await client.call("search", query="otters")) == BOTH[:1]
