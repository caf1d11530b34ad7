import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.driving import run, run_json
from tests.files.vault.own_vault import OwnVault


@pytest.fixture
def vault(tmp_path, home):
    with OwnVault(tmp_path / "Notes", home) as opened:
        opened.write("Index.md", "The index.")
        for number in range(25):
            opened.write(f"Days/{number}.md", f"Day {number} links to [[Index]].")
        yield opened


def test_the_command_says_what_it_did(vault):
    vault.write("Index (conflicted copy 2025-01-01).md", "Another index.")
    said = run("sync").stdout

    assert "Your notes: 26 added" in said
    assert "conflict copy" in said


def test_many_removals_wait_for_the_owner(vault):
    vault.sync()
    shutil.rmtree(vault.root / "Days")
    (proposal,) = vault.sync()["proposals"]
    assert "proposals" not in vault.sync()
    assert vault.count() == 26

    run("review", "accept", proposal)
    assert vault.count() == 1
    vault.write("Days/3.md", "Day 3 is back.")
    assert vault.sync()["notes"] == {"restored": 1}


def test_the_proposal_lapses_when_the_files_come_back(vault, tmp_path):
    vault.sync()
    (vault.root / "Days").rename(tmp_path / "Days")
    vault.sync()
    (tmp_path / "Days/3.md").unlink()
    (tmp_path / "Days").rename(vault.root / "Days")

    assert vault.sync()["notes"] == {"archived": 1}
    assert "proposals" not in vault.memory.status()


@pytest.mark.parametrize("state", ["missing", "empty"])
def test_a_vault_that_vanishes_archives_nothing(vault, state):
    shutil.rmtree(vault.root / "Days")
    vault.sync()
    shutil.rmtree(vault.root)
    if state == "empty":
        vault.write(".obsidian/app.json", "{}")

    assert state in vault.sync()["warning"]
    assert vault.count() == 1
    assert vault.root.exists() == (state == "empty")


def test_a_vault_that_moves_keeps_its_notes(vault, tmp_path):
    vault.sync()
    id = vault.note("Index.md")["id"]
    vault.root = vault.root.rename(tmp_path / "Elsewhere")
    vault.configure("")
    vault.sync()

    assert (vault.count(), vault.note("Index.md")["id"]) == (26, id)


def test_a_command_without_the_flag_leaves_the_notes_alone(vault, home):
    (home / "config.toml").unlink()
    run("sync", "--vault", vault.root)
    run("remember", "The kiln is hot.")

    assert str(vault.root) in run("sync", check=False).stderr
    assert vault.count() == 26


def test_a_vault_serves_one_space(vault):
    vault.sync()

    assert "serves the space default" in run("sync", "--space", "work", check=False).stderr


def test_several_processes_sync_one_at_a_time(vault):
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: run_json("sync"), range(3)))

    assert [reply["notes"] for reply in replies if "notes" in reply] == [{"added": 26}]
