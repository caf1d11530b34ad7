"""Reading a repository runs none of its programs, opens only its own unignored files, and writes nothing."""

import os
import time
from contextlib import suppress
from pathlib import Path

import pytest

from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.repository import open_repository
from tests.repositories import GitRepository

pytestmark = [pytest.mark.no_space, pytest.mark.skipif(os.name == "nt", reason="needs a shell, links and pipes")]


@pytest.fixture
def origin(tmp_path):
    repository = GitRepository(tmp_path / "origin")
    repository.commit({"src/a.py": "old_name = 1\n", ".gitignore": "*.env\n"})
    repository.commit({"src/a.py": "new_name = 1\n"})
    return repository


def opened(repository):
    return open_repository(repository.root, repository.root.parent / "cache")


def files_of(root: Path):
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in root.rglob("*")}


def program(folder: Path) -> tuple[Path, Path]:
    """Return a program, and the file that it makes when it runs."""
    script, mark = folder / "program", folder / "ran"
    script.write_text(f"#!/bin/sh\ntouch '{mark}'\nexit 1\n")
    script.chmod(0o755)
    return script, mark


def test_no_configured_program_runs_and_nothing_is_written(origin, tmp_path):
    script, mark = program(tmp_path)
    origin.write({".gitattributes": "*.py filter=one diff=one\n*.txt filter=a.b\n", "b.txt": "→\n"})
    # A file that is no older than the index is the one whose content git compares, through its filter.
    for name in ("src/a.py", "b.txt"):
        os.utime(origin.root / name, (time.time() + 60,) * 2)
    origin.commit()
    (origin.root / ".git/hooks").mkdir()
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        (origin.root / ".git/hooks" / hook).symlink_to(script)
    with (origin.root / ".git/config").open("a") as config:
        config.write(
            f"[core]\nfsmonitor={script}\npager={script}\n[gpg]\nprogram={script}\n[log]\nshowSignature=true\n"
            f'[filter "one"]\nclean={script}\nsmudge={script}\nrequired=true\n[filter "a.b"]\nprocess={script}\n'
            f'[diff]\nexternal={script}\n[diff "one"]\ntextconv={script}\ncommand={script}\n'
        )
    before = files_of(origin.root)

    repository = opened(origin)
    history, head = repository.history, repository.head().commit
    first = history.commit(history.commit(head).parents[0]).parents[0]
    assert repository.working().files_with("old_name") == []
    assert repository.working().files_with("→") == ["b.txt"]
    assert len(history.diff(first, head)) == 3
    assert history.first_where(first, head, lambda commit: repository.at(commit).has("b.txt")).id == head
    assert history.branch_tip("main") == history.resolve(head[:8]) == head

    assert not mark.exists()
    assert files_of(origin.root) == before
    with suppress(Exception):
        origin.git("-c", "core.fsmonitor=", "diff-index", "HEAD")
    assert mark.exists(), "plain git runs the filter"


def test_a_partial_clone_fetches_nothing(origin, tmp_path):
    script, mark = program(tmp_path)
    origin.git("config", "uploadpack.allowFilter", "true")
    clone = origin.clone(tmp_path / "clone", "--filter=blob:none")
    clone.git("config", "remote.origin.uploadpack", str(script))
    before = files_of(clone.root)
    repository = opened(clone)

    with pytest.raises(CannotTell):
        repository.at(origin.git("rev-parse", "HEAD~")).files_with("old_name")
    assert repository.working().files_with("new_name") == ["src/a.py"]
    assert not mark.exists()
    assert files_of(clone.root) == before


def test_an_ignored_file_is_not_read_even_if_it_was_once_tracked(origin):
    origin.write({"old.env": "once_tracked\n", "new.env": "never_tracked\n", "draft.py": "later_ignored\n"})
    origin.git("add", "--force", "old.env")
    origin.commit({"draft.py": None})
    origin.write({"draft.py": "later_ignored\n"})
    repository = opened(origin)
    assert repository.working().files_with("once_tracked") == ["old.env"]
    assert repository.working().files_with("later_ignored") == ["draft.py"]

    origin.git("rm", "--cached", "old.env")
    origin.write({".gitignore": "*.env\ndraft.py\n"})

    for path, word in (("old.env", "once_tracked"), ("new.env", "never_tracked"), ("draft.py", "later_ignored")):
        assert repository.working().read(path) is None
        assert repository.working().files_with(word, near=[path]) == []


def test_links_pipes_and_paths_that_leave_the_tree_are_not_read(origin, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "c.py").write_text("private_word\n")
    origin.commit({"link.py": "one\n", "folder/c.py": "two\n"})
    origin.write({"link.py": None, "folder/c.py": None, "src/a.py": None})
    (origin.root / "folder").rmdir()
    (origin.root / "folder").symlink_to(outside)
    (origin.root / "link.py").symlink_to(outside / "c.py")
    os.mkfifo(origin.root / "src/a.py")
    working = opened(origin).working()

    for path in (
        "link.py",
        "src/a.py",
        "folder/c.py",
        "../outside/c.py",
        str(outside / "c.py"),
        ".git/config",
        "a\0b",
        "\ud800",
    ):
        assert working.read(path) is None
    with pytest.raises(CannotTell):
        working.has("folder/c.py")
    assert working.files_with("private_word") == []


def test_remembered_text_is_no_option_pattern_or_revision(origin):
    origin.commit({"--help": "-->\n", ":(glob)*": "a.*b\n"})
    origin.write({"*.env": "x\n"})
    origin.git("branch", "abcd")
    repository = opened(origin)
    working, history = repository.working(), repository.history

    assert working.files_with("-->") == ["--help"]
    assert working.files_with("a.*b") == working.files_with(".*") == [":(glob)*"]
    assert working.files_with("new_.*") == working.paths_ending("*.py") == []
    for text in ("HEAD", "main~1", "@{1}", ":/Change", "--all", "*", "main\nHEAD"):
        assert history.resolve(text) == history.branch_tip(text) == ""
        with pytest.raises(CannotTell):
            repository.at(text).has("src")
    assert history.resolve("abcd") == ""


def test_the_callers_git_variables_do_not_mislead(origin, tmp_path, monkeypatch):
    other = GitRepository(tmp_path / "other")
    other.commit({"b.py": "other_name\n"})
    monkeypatch.setenv("GIT_DIR", str(other.root / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other.root))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other.root / ".git/index"))
    working = opened(origin).working()

    assert working.files_with("new_name") == ["src/a.py"]
    assert working.changed_paths() == []


def test_without_git_there_is_no_repository(origin, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert opened(origin) is None
