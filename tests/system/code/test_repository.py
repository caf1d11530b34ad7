"""What a repository's snapshots and history answer, in every kind of checkout."""

import os
import shutil

import pytest

from erstwhile.system import clock
from erstwhile.system.code import indexer, uncommitted, word_index
from erstwhile.system.code.process import CannotTell, Git
from erstwhile.system.code.repository import Head, open_repository
from tests.repositories import GitRepository, moment

pytestmark = pytest.mark.no_space


@pytest.fixture
def origin(tmp_path):
    repository = GitRepository(tmp_path / "origin")
    repository.commit({"src/a.py": "def read_time(): ...\n", "docs/b.md": "Some words\n"}, when="2026-01-01")
    return repository


def opened(repository):
    return open_repository(repository.root, repository.root.parent / "cache")


def test_a_text_is_found_whole_and_exactly(origin):
    working = opened(origin).working()
    assert working.files_with("read_time") == working.files_with("def read_time(") == ["src/a.py"]
    assert working.files_with("read") == working.files_with("Read_time") == working.files_with("read_time def") == []
    assert working.paths_ending("a.py") == ["src/a.py"]
    assert working.paths_ending("src") == ["src"]
    assert working.paths_ending("rc/a.py") == []


@pytest.mark.parametrize("is_big", [False, True])
def test_an_uncommitted_move_is_seen_at_once(origin, monkeypatch, is_big):
    monkeypatch.setattr(uncommitted, "_TICK_NS", 20_000_000 if not is_big else 0)
    if is_big:
        monkeypatch.setattr(uncommitted, "_SMALL_INDEX_BYTES", 0)
    repository = opened(origin)
    assert repository.working().files_with("brand_new") == []

    origin.write({"src/a.py": "\n", "docs/b.md": "def read_time(): ...\n"})
    assert repository.working().files_with("read_time") == ["docs/b.md"]
    origin.write({"docs/b.md": None, "new/b.md": "read_time\n"})
    assert repository.working().paths_ending("b.md") == ["new/b.md"]
    origin.write({"new/b.md": None, "new/c.py": "read_time\n"})
    assert repository.working().files_with("read_time") == ["new/c.py"]
    origin.write({"new/c.py": None})
    assert repository.working().files_with("read_time") == []
    origin.write({"new/d.py": "brand_new\n"})
    assert repository.working(since=clock.now() if is_big else 0).files_with("brand_new") == ["new/d.py"]


def test_odd_names_line_ends_and_data_files(origin):
    name = 'ä b/"c"\n.py' if os.name != "nt" else "ä b/c.py"
    (origin.root / "image.png").write_bytes(b"\0 in_binary")
    commit = origin.commit({name: "one\r\ntwo\r\n", "huge.csv": "in_huge\n" * 200_000})
    repository = opened(origin)

    for snapshot in (repository.working(), repository.at(commit)):
        assert snapshot.files_with("one\ntwo") == [name]
        assert snapshot.files_with("in_binary") == snapshot.files_with("in_huge") == []
        assert snapshot.paths_ending("huge.csv") == ["huge.csv"]
        assert snapshot.has("image.png")
        assert snapshot.read("huge.csv") is None


def test_before_the_first_commit_and_with_long_ids(tmp_path):
    (tmp_path / "new").mkdir()
    new = GitRepository(tmp_path / "new")
    shutil.rmtree(new.root / ".git")
    new.git("init", "--initial-branch=main", "--object-format=sha256")
    new.write({"a.py": "first_name\n"})
    repository = opened(new)
    assert repository.head() == Head("", "main")
    assert repository.working().files_with("first_name") == ["a.py"]

    commit = new.commit()
    new.git("checkout", "--detach")
    assert repository.head() == Head(commit, "")
    assert repository.at(commit).files_with("first_name") == ["a.py"]


def test_a_sparse_worktree_still_has_what_it_leaves_out(origin, tmp_path):
    origin.git("worktree", "add", "-b", "side", str(tmp_path / "side"))
    side = GitRepository(tmp_path / "side")
    side.git("sparse-checkout", "set", "docs")
    side.write({"docs/b.md": None})
    repository = opened(side)

    assert repository.head().branch == "side"
    assert not (side.root / "src").exists()
    assert repository.working().files_with("read_time") == ["src/a.py"]
    assert repository.working().has("src")
    assert not repository.working().has("docs/b.md")


def test_a_submodule_and_a_shallow_clones_edge_cannot_be_told(origin, tmp_path):
    first = origin.git("rev-parse", "HEAD")
    origin.git("update-index", "--add", "--cacheinfo", f"160000,{first},library")
    origin.git("commit", "--message=Add a submodule", when="2026-02-01")
    repository = opened(origin.clone(tmp_path / "clone", "--depth=1"))
    head = repository.head().commit

    assert repository.is_shallow
    assert repository.working().has("library")
    for ask in (
        lambda: repository.working().has("library/a.py"),
        lambda: repository.history.commit_at(moment("2026-01-15"), head),
        lambda: repository.history.is_ancestor(first, head),
    ):
        with pytest.raises(CannotTell):
            ask()


def test_a_change_is_traced_into_the_branch_that_made_it(origin):
    origin.git("checkout", "-b", "side")
    moved = origin.commit({"src/a.py": None, "src/c.py": "def read_time(): ...\n"}, when="2026-01-02")
    side = origin.commit({"x.md": "x\n"}, when="2026-01-03")
    origin.git("checkout", "main")
    said = origin.commit({"y.md": "y\n"}, when="2026-01-04")
    origin.git("merge", "side", "--message=Merge", when="2026-01-05")
    head = origin.commit(when="2026-01-06")
    repository = opened(origin)
    history = repository.history
    first = history.commit_at(moment("2026-01-03"), head)

    assert history.commit(first).parents == ()
    assert history.commit_at(moment("2025-12-31"), head) == ""
    assert history.is_ancestor(side, head)
    assert not history.is_ancestor(side, said)
    for old in (first, said):
        assert history.first_where(old, head, lambda commit: not repository.at(commit).has("src/a.py")).id == moved
    assert [(change.old_path, change.new_path) for change in history.diff(first, moved)] == [("src/a.py", "src/c.py")]
    assert history.branch_tip("side") == side


def test_a_damaged_or_unwritable_cache_changes_no_answer(origin, tmp_path):
    assert opened(origin).working().files_with("read_time") == ["src/a.py"]
    [file] = (tmp_path / "cache").glob(f"*/*{word_index.SUFFIX}")
    assert b"read_time" not in file.read_bytes()
    file.write_bytes(file.read_bytes()[:-20])

    assert opened(origin).working().files_with("read_time") == ["src/a.py"]
    assert open_repository(origin.root, origin.root / "src/a.py").working().files_with("read_time") == ["src/a.py"]


@pytest.mark.slow
def test_a_big_commit_is_indexed_by_a_process_of_its_own(origin, monkeypatch):
    monkeypatch.setattr(word_index, "_INLINE_FILES", 1)
    assert opened(origin).working().files_with("read_time") == ["src/a.py"]


def test_the_indexer_covers_history_merges_files_and_trims_the_cache(origin, tmp_path, monkeypatch):
    commits = [origin.commit({"src/a.py": f"name_{number}\n"}) for number in range(5)]
    repository = opened(origin)
    for commit in commits[2:]:
        repository.at(commit).files_with("absent")
    [folder] = (tmp_path / "cache").iterdir()
    monkeypatch.setattr(indexer, "MAX_INDEX_FILES", 2)
    indexer.Indexer(Git(origin.root), folder).run(commits[-1])
    files = set(folder.glob(f"*{word_index.SUFFIX}"))

    later = opened(origin)
    for number, commit in enumerate(commits):
        assert later.at(commit).files_with(f"name_{number}") == ["src/a.py"]
        assert later.at(commit).files_with(f"name_{number + 1}") == []
    assert len(files) == 2
    assert set(folder.glob(f"*{word_index.SUFFIX}")) == files

    indexer.trim_cache(folder, max_bytes=1)
    assert not list(folder.glob(f"*{word_index.SUFFIX}"))
    assert opened(origin).at(commits[0]).files_with("name_0") == ["src/a.py"]


def test_a_name_in_a_file_that_grew_too_big_is_not_called_gone(origin):
    origin.write({"src/a.py": "def read_time(): ...\n" * 60_000})
    with pytest.raises(CannotTell):
        opened(origin).working().files_with("read_time")
