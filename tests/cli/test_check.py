import json
import os
from pathlib import Path

import pytest

from erstwhile.app.check import check_documents
from erstwhile.model.errors import Refused
from tests.driving import run
from tests.repositories import GitRepository

pytestmark = pytest.mark.no_space

GUIDE = """# Guide

Timestamps are parsed by parse_timestamp(), which takes any zone.

MAX_RETRIES is 3. Run `make lint` first, and see `keep_alive`.

We removed parse_timestamp from the hot path.
"""
BEFORE = "MAX_RETRIES = 3\n\n\ndef parse_timestamp(text):\n    return int(text)\n\n\ndef keep_alive():\n    pass\n"
AFTER = BEFORE.replace("parse_timestamp", "read_time").replace("3", "5")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = GitRepository(tmp_path / "shop")
    repository.commit({"AGENTS.md": GUIDE, "app.py": BEFORE, "Makefile": "lint:\n\truff check\n"}, when="2026-01-05")
    monkeypatch.chdir(repository.root)
    return repository


def stale(*files):
    return [(line.file, line.line, line.name) for line in check_documents([Path(file) for file in files]).stale]


@pytest.mark.slow
def test_it_prints_the_stale_lines_and_fails_without_making_a_home(repository, tmp_path):
    home = {"ERSTWHILE_HOME": str(tmp_path / "absent")}
    assert run("check", cwd=repository.root).stdout == "Found no stale line in 1 file.\n"
    commit = repository.commit({"app.py": AFTER}, when="2026-03-04")

    done = run("check", cwd=repository.root, env=home, check=False)

    assert done.returncode == 1
    assert f"AGENTS.md:3: parse_timestamp was renamed to read_time ({commit[:7]}, 2026-03-04)" in done.stdout
    assert "AGENTS.md:5: MAX_RETRIES is now 5, not 3" in done.stdout
    assert "2 stale lines" in done.stdout
    assert not (tmp_path / "absent").exists()
    assert repository.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_line_keeps_its_date_when_it_is_wrapped_again_and_moved(repository, is_committed):
    repository.commit({"app.py": AFTER})
    moved = "Timestamps are parsed\nby `parse_timestamp()`, which\ntakes any zone.\n\nNew: parse_timestamp is fast.\n"
    repository.write({"AGENTS.md": "# Guide\n", "docs/time.md": moved})
    if is_committed:
        repository.commit()

    assert stale() == [("docs/time.md", 2, "parse_timestamp")]


def test_uncommitted_code_counts_and_a_mended_line_is_not_stale(repository):
    repository.write({"app.py": AFTER, "AGENTS.md": GUIDE.replace("is 3", "is 5")})

    assert stale() == [("AGENTS.md", 3, "parse_timestamp")]


def test_a_library_name_that_the_code_stopped_using_is_not_stale(repository):
    code = 'import os\n\nwait(elapsed.total_seconds(), os.environ["shop_mode"])\n'
    repository.commit({"wait.py": code, "README.md": "Call `total_seconds()`, and set `shop_mode`.\n"})
    repository.commit({"wait.py": None})

    assert stale() == [("README.md", 1, "shop_mode")]


def test_it_finds_guides_and_leaves_histories_and_ignored_files(repository):
    guides = [".cursor/rules/time.mdc", ".github/copilot-instructions.md", "docs/time.rst", "web/CLAUDE.md"]
    others = ["CHANGELOG.md", "docs/adr/one.md", "docs/plans/time.md", "docs/local.md", "vendor/x/README.md"]
    files = dict.fromkeys(guides + others, "Call parse_timestamp.\n")
    repository.commit(files | {".gitignore": "local.md\n", "AGENTS.md": "## Changelog\n\nAdds parse_timestamp.\n"})
    repository.commit({"app.py": AFTER})

    assert [file for file, _, _ in stale()] == guides
    assert stale("CHANGELOG.md") == [("CHANGELOG.md", 1, "parse_timestamp")]
    assert stale("docs") == [("docs/time.rst", 1, "parse_timestamp")]
    with pytest.raises(Refused, match="ignored by git"):
        stale("docs/local.md")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_a_file_from_windows_is_dated_too(repository, encoding):
    Path("AGENTS.md").write_bytes("Café\r\n\r\nVoilà parse_timestamp.\r\n".encode(encoding))
    repository.commit()
    repository.commit({"app.py": AFTER})

    assert stale() == [("AGENTS.md", 3, "parse_timestamp")]


def test_another_form_of_an_accent_is_no_edit(repository):
    repository.commit({"AGENTS.md": "Voil\u00e0 parse_timestamp, caf\u00e9.\n"})
    repository.commit({"app.py": AFTER, "AGENTS.md": "Voila\u0300 parse_timestamp, cafe\u0301.\n"})

    assert stale() == [("AGENTS.md", 1, "parse_timestamp")]


def test_a_line_with_a_secret_is_not_shown(repository):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    repository.commit({"AGENTS.md": f"Call parse_timestamp with {token}\n"})
    repository.commit({"app.py": AFTER})

    reply = check_documents([]).as_reply()

    assert len(reply["stale"]) == 1
    assert token not in json.dumps(reply)


@pytest.mark.slow
def test_a_shallow_clone_says_that_it_cannot_tell(repository, tmp_path):
    repository.commit({"app.py": AFTER})
    clone = repository.clone(tmp_path / "ci", "--depth=1")

    done = run("check", cwd=clone.root)

    assert done.stdout.startswith("Can't tell")
    assert "git fetch --unshallow" in done.stderr
    assert json.loads(run("check", "--json", cwd=clone.root).stdout)["complete"] is False


@pytest.mark.slow
def test_bad_input_exits_with_2(repository, tmp_path):
    Path("logo.png").write_bytes(bytes(range(32)) * 20)
    (tmp_path / "elsewhere").mkdir()

    for arguments, folder, cause in [
        (["missing.md"], repository.root, "There is no file missing.md"),
        (["logo.png"], repository.root, "not a text file"),
        (["AGENTS.md", os.pardir], repository.root, "outside the repository"),
        ([], tmp_path / "elsewhere", "not in a repository"),
    ]:
        done = run("check", *arguments, cwd=folder, check=False)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
