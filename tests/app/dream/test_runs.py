import json
import os
import shlex
import sys
import time
from contextlib import contextmanager

import pytest
from filelock import FileLock

from erstwhile import Memory
from tests.app.dream.killing import dream_until
from tests.driving import bytes_of, revise, run, run_json, store, texts

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

FACTS = [f"The {thing} was left in the old shed." for thing in ("ladder", "kayak", "violin")]


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """The embedder stays in its cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def transcript(tmp_path, name, text, cwd="/srv/app"):
    line = {"parentUuid": None, "type": "user", "uuid": name, "sessionId": name, "cwd": cwd}
    line["message"] = {"role": "user", "content": text}
    return write(tmp_path / "claude_config_dir" / "projects" / "app" / f"{name}.jsonl", json.dumps(line) + "\n")


@contextmanager
def long_ago():
    now = time.time_ns
    with pytest.MonkeyPatch.context() as patch, Memory(actor="tester") as memory:
        patch.setattr(time, "time_ns", lambda: now() - 200 * 86_400 * 10**9)
        yield memory


def old(facts=FACTS):
    with long_ago() as memory:
        return [one["id"] for one in memory.remember([{"text": text} for text in facts])["memories"]]


def stage(reply, name):
    return next(one for one in reply["stages"] if one["name"] == name)


def proposed(reply, job):
    return [one["proposal"] for one in stage(reply, job).get("suggestions", ())]


def test_transcripts_come_in_once_and_by_their_routes(home, tmp_path, memory):
    write(home / "config.toml", '[[routes]]\nfolder = "/srv/secret"\nspace = "ignore"\n')
    transcript(tmp_path, "a", "We deploy on Tuesdays.")
    transcript(tmp_path, "b", "The merger is in May.", cwd="/srv/secret")

    assert stage(run_json("dream"), "transcripts")["counts"]["sources"] == 1
    assert stage(run_json("dream"), "transcripts")["counts"] == {"unchanged": 1}
    assert "We deploy on Tuesdays." in texts(memory.search("deploy"))
    assert "The merger is in May." not in texts(memory.search("merger"))


def test_dropped_files_are_archived_and_none_replaces_another(home, memory):
    write(home / "drop" / "notes.md", "The boiler was serviced in March.")
    broken = home / "drop" / "blob.bin"
    broken.write_bytes(bytes(range(256)))
    assert "blob.bin stays where it is" in run("dream").stderr
    write(home / "drop" / "notes.md", "The roof leaks near the chimney.")
    run("dream")

    kept = {"The boiler was serviced in March.", "The roof leaks near the chimney."}
    assert {path.read_text() for path in (home / "dream" / "originals").glob("*/*")} == kept
    assert kept <= set(texts(memory.search("boiler roof")))
    assert [*(home / "drop").iterdir()] == [broken]


def test_a_drop_folder_that_holds_the_memory_is_refused_and_the_jobs_still_run(home):
    old()
    config = write(home / "config.toml", '[dream]\ndrop = "."\n')
    reply = run_json("dream", check=False)

    assert "can't overlap" in stage(reply, "drop")["error"]
    assert config.exists()
    assert len(proposed(reply, "forget")) == 3
    assert run_json("dream", "report")["last_run"]["outcome"] == "failed"


def test_proposals_keep_to_the_budget_and_a_rejected_one_stays_away(home):
    ids = old()
    write(home / "config.toml", "[dream]\nmax_proposals = 2\n")
    first = run_json("dream")
    assert "budget of proposals" in stage(first, "forget")["stopped"]
    rejected, accepted = proposed(first, "forget")
    run("review", "reject", rejected, "--yes")
    run("review", "accept", accepted, "--yes")

    second = run_json("dream")
    assert len(proposed(second, "forget")) == 1
    assert stage(second, "forget")["dropped"] == {"turned down before": 1}
    assert [run_json("show", id)["status"] for id in ids] == ["current", "archived", "current"]


def test_a_direct_job_applies_and_what_is_undone_stays_undone(home):
    (id,) = old(FACTS[:1])
    write(home / "config.toml", '[dream]\ndirect = ["forget"]\n')
    (applied,) = stage(run_json("dream"), "forget")["suggestions"]
    assert run_json("show", id)["status"] == "archived"
    assert "dream/forget" in run("log", applied["change"]).stdout

    run("undo", applied["change"], "--yes")
    assert "suggestions" not in stage(run_json("dream"), "forget")
    assert run_json("show", id)["status"] == "current"


def test_a_dry_run_makes_no_space_and_moves_no_file(home, tmp_path):
    transcript(tmp_path, "a", "We deploy on Tuesdays.")
    dropped = write(home / "drop" / "notes.md", "The boiler was serviced in March.")
    reply = run_json("dream", "--dry-run")

    assert [stage(reply, name)["counts"]["sources"] for name in ("transcripts", "drop")] == [1, 1]
    files = [path for path in home.rglob("*") if path.is_file() and path.parent.name != "logs"]
    assert [path for path in files if "projects." not in path.name] == [dropped]  # the folders that it saw are noted


def test_shadow_and_replay_record_without_queueing(memory):
    ids = old()
    before = store(memory, "Today is a working day.")["change"]
    revise(memory, ids[0], "archive")
    changes = memory.status()["counts"]["change"]

    assert stage(run_json("dream", "--shadow"), "forget")["counts"] == {"recorded": 2}
    assert stage(run_json("dream", "--known-at", before), "forget")["counts"] == {"recorded": 3}
    assert "counts" not in stage(run_json("dream", "--known-at", "2001"), "forget")
    assert "proposals" not in memory.status()
    assert memory.status()["counts"]["change"] == changes


def test_reports_are_private_rotated_and_erased(home):
    ids = old()
    write(home / "config.toml", "[dream]\nkeep_reports = 2\n")
    for _ in range(3):
        run("dream", "--shadow", "--jobs", "forget")
    reports = [*(home / "dream" / "reports").glob("*/*")]
    assert len(reports) == 2
    assert all("violin" in path.read_text() for path in reports)
    assert sys.platform == "win32" or {path.stat().st_mode & 0o777 for path in reports} == {0o600}

    run("dream")
    run("erase", ids[2], "--yes")
    assert not [path for path in home.rglob("*") if path.is_file() and b"violin" in bytes_of(path)]


def test_one_run_at_a_time(home):
    (home / "dream").mkdir(parents=True)
    with FileLock(home / "dream" / "lock"):
        assert "Another dream is running" in run("dream", check=False).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGKILL")
@pytest.mark.parametrize("direct", ["[]", '["forget"]'])
def test_runs_that_are_killed_add_up_to_one(home, tmp_path, direct):
    old()
    write(home / "config.toml", f"[dream]\ndirect = {direct}\n")
    transcript(tmp_path, "a", "We deploy on Tuesdays.")
    write(home / "drop" / "notes.md", "The boiler was serviced in March.")
    endings = [dream_until(transactions) for transactions in (1, 1, 2, 1, 2, 1, 2)]
    assert endings[:3] == [-9] * 3 and set(endings) <= {0, -9}
    assert endings[-1] == 0 or run_json("dream", "report")["last_run"]["outcome"] == "unfinished"
    run("dream")

    status = run_json("status")
    assert [status["counts"][kind] for kind in ("source", "passage")] == [2, 2]
    assert (status.get("proposals", 0), status["counts"]["claim"]) == ((3, 3) if direct == "[]" else (0, 0))
    assert [path.name for path in (home / "dream" / "originals").glob("*/*")] == ["notes.md"]
    assert not [*(home / "drop").iterdir()]


def test_the_check_fails_once_ten_reviews_are_mostly_rejections():
    old([f"Shelf {number} holds paint." for number in range(10)])
    proposals = proposed(run_json("dream", "--jobs", "forget"), "forget")
    run("review", "accept", *proposals[:2], "--yes")
    run("review", "reject", *proposals[2:9], "--yes")
    run("dream", "report", "--strict")

    run("review", "reject", proposals[9], "--yes")
    failed = run("dream", "report", "--strict", check=False)
    assert failed.returncode == 3
    assert "2 of 10 accepted (20%)" in failed.stdout
    run("dream", "report")


def test_without_consent_the_model_is_not_run_and_the_rest_is(home, tmp_path):
    old()
    transcript(tmp_path, "a", "We deploy on Tuesdays.")
    command = [sys.executable, "-c", "open(__import__('os').environ['ERSTWHILE_HOME'] + '/asked', 'w')"]
    write(home / "config.toml", f"[dream.model]\ncommand = {json.dumps(command)}\n")
    reply = run_json("dream", check=False)

    assert "--send-to" in stage(reply, "model")["error"]
    assert len(proposed(reply, "forget")) == 3
    assert not (home / "asked").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for systemd")
@pytest.mark.no_space
def test_the_schedule_carries_consent(home, user):
    write(user / "bin" / "systemctl", "#!/bin/sh\n").chmod(0o755)
    env = {"PATH": f"{user / 'bin'}{os.pathsep}/bin"}
    write(home / "config.toml", '[dream.model]\ncommand = ["cat"]\n')
    assert "--send-to cat" in run("dream", "--schedule", env=env, check=False).stderr

    planned = run_json("dream", "--schedule", "--send-to", "cat", env=env)
    assert (planned["at"], planned["command"][-2:]) == ("03:30", ["dream", "--send-to=cat"])
    assert run_json("dream", "--schedule", "4:05", "--send-to", "cat", env=env)["at"] == "04:05"
    assert run_json("dream", "--unschedule", env=env)["outcome"] == "removed"


def test_without_a_model_only_what_is_plain_is_proposed(memory):
    ended = store(memory, "The billing service uses Redis for its queue.")["id"]
    store(memory, "The billing service no longer uses Redis for its queue.")
    store(memory, "Ana plays the piano.")
    store(memory, "Ana now plays the cello.")
    store(memory, "The staging cluster has 3 nodes.")
    store(memory, "The staging cluster has 5 nodes.")
    twins = [store(memory, kind="entity", title=name)["id"] for name in ("Wi-Fi", "WiFi")]
    reply = run_json("dream")
    (ending,), (merging,) = proposed(reply, "supersede"), proposed(reply, "consolidate")

    run("review", "accept", ending, merging, "--yes")
    assert memory.fetch(ended)["status"] == "past"
    assert memory.status()["counts"]["entity"] == len(twins) - 1


@pytest.mark.sqlite
def test_a_direct_job_only_proposes_what_the_pair_judge_guesses(home, memory):
    said = [
        "The shop is open.",
        "The shop is no longer open.",
        "Priya is allergic to nuts.",
        "Priya has a nut allergy.",
    ]
    ids = [store(memory, text)["id"] for text in said]
    write(home / "config.toml", '[dream]\ndirect = ["supersede", "consolidate"]\n')
    reply = run_json("dream", "--jobs", "supersede", "--jobs", "consolidate")

    assert len(proposed(reply, "supersede")) == len(proposed(reply, "consolidate")) == 1
    assert {memory.fetch(id)["status"] for id in ids} == {"current"}


def test_a_direct_extraction_is_one_unreviewed_change_that_can_be_undone_for_good(home, tmp_path, memory):
    transcript(tmp_path, "a", "We deploy on Tuesdays.")
    item = {"action": "claim", "text": "Deploys are on Tuesdays.", "passage": "ID", "quote": "deploy on Tuesdays"}
    script = write(
        tmp_path / "model.py",
        "import re, sys\n"
        'id = re.search(\'"id":"(.*?)"\', sys.stdin.read())[1]\n'
        f"print({json.dumps({'items': [item]})!r}.replace('ID', id))\n",
    )
    command = [sys.executable, str(script)]
    write(home / "config.toml", f'[dream]\ndirect = ["extract"]\n[dream.model]\ncommand = {json.dumps(command)}\n')
    dream = ("dream", "--jobs", "extract", "--send-to", shlex.join(command))
    (applied,) = stage(run_json(*dream), "extract")["suggestions"]
    (hit,) = memory.search(kinds=["claim"])["results"]
    assert "unreviewed" in hit["labels"]

    run("undo", applied["change"], "--yes")
    assert "counts" not in stage(run_json(*dream), "extract")
    assert not memory.search(kinds=["claim"])["results"]
