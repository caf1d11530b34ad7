"""Where a statement is anchored: in uncommitted work, by its time, and on branches that were merged or were not."""

import pytest

from tests.system.code.asking import PARSER, Project, imported, started

pytestmark = pytest.mark.no_space

CACHE = "def warm_cache(keys):\n    for key in keys:\n        load(key)\n    log(len(keys))\n"
CLAIM = "warm_cache() runs first."
UNMERGED = ["said on the branch feature, which is not merged here"]


def on_feature(project):
    project.git("switch", "-c", "feature")
    project.commit({"cache.py": CACHE}, when="2026-03-01T12:00")
    said = project.say(CLAIM)
    project.git("switch", "main")
    return said


def test_uncommitted_work_anchors_only_for_the_working_tree_that_held_it(tmp_path):
    project = started(tmp_path)
    project.write({"cache.py": CACHE})
    said = project.say(CLAIM)
    assert project.told(said) == []
    assert Project(project.clone(tmp_path / "laptop").root).told(said) == []

    project.write({"cache.py": None})
    assert project.told(said) == ["warm_cache is gone (uncommitted)"]

    project.commit({"cache.py": CACHE}, when="2026-04-01")
    project.commit({"cache.py": CACHE.replace("warm_cache", "preload")}, when="2026-04-02")
    assert project.told(said) == ["warm_cache was renamed to preload"]


def test_what_uncommitted_work_had_removed_or_not_yet_written_anchors_nothing(tmp_path):
    project = started(tmp_path)
    project.write({"src/parser.py": "MAX_RETRIES = 3\n"})
    said = project.say("Neither parse_timestamp() nor warm_cache() is needed.")
    project.commit({"cache.py": CACHE}, when="2026-03-03")
    project.commit({"cache.py": None}, when="2026-03-04")

    assert project.told(said) == []


def test_imported_history_speaks_of_what_was_committed_soon_after(tmp_path):
    project = started(tmp_path)
    project.commit({"cache.py": CACHE}, when="2026-04-02")
    project.commit({"cache.py": None}, when="2026-04-20")

    assert project.told(imported(CLAIM, "deleted", when="2026-04-01")) == ["warm_cache is gone"]
    assert project.told(imported(CLAIM, when="2026-03-02")) == []
    assert project.told(imported(CLAIM, when="2026-04-21")) == []


def test_an_unmerged_branch_is_told_only_of_code_that_differs_here(tmp_path):
    project = started(tmp_path)
    said = on_feature(project)

    assert project.told(said) == UNMERGED
    assert project.told(imported(CLAIM, "feature")) == UNMERGED
    assert project.told(imported("parse_timestamp() is quick.", "feature")) == []
    project.git("switch", "feature")
    assert project.told(said) == []


@pytest.mark.parametrize("merge", [("merge", "--no-ff"), ("merge", "--squash"), ("cherry-pick",)])
def test_every_kind_of_merge_counts_even_where_the_branchs_commit_is_missing(tmp_path, merge):
    project = started(tmp_path)
    said = on_feature(project)
    project.commit({"other.py": "x = 1\n"}, when="2026-03-03")
    project.git(*merge, "--no-commit", "feature")
    project.commit(when="2026-03-04")
    project.git("branch", "-D", "feature")
    assert project.told(said) == []

    project.commit({"cache.py": None}, when="2026-03-06")
    assert project.told(said) == ["warm_cache is gone"]
    assert Project(project.clone(tmp_path / "laptop").root).told(said) == ["warm_cache is gone"]


def test_a_name_that_changed_before_its_branch_was_squashed_is_not_unmerged(tmp_path):
    project = started(tmp_path)
    said = on_feature(project)
    project.commit({"cache.py": CACHE.replace("warm_cache", "preload")}, when="2026-03-04")
    project.git("branch", "-D", "feature")

    assert project.told(said) == ["warm_cache was renamed to preload"]


def test_a_checkout_that_is_only_older_says_nothing(tmp_path):
    project = started(tmp_path)
    laptop = Project(project.clone(tmp_path / "laptop").root)
    project.commit({"cache.py": CACHE, "src/parser.py": PARSER.replace("= 3", "= 5")}, when="2026-03-01T12:00")
    said = project.say("warm_cache() is in cache.py, and MAX_RETRIES is 5.")

    assert laptop.told(said) == []
    laptop.git("fetch")
    assert laptop.told(said) == []
    project.git("switch", "--detach", "HEAD~")
    assert project.told(said) == []


def test_switching_back_clears_a_change(tmp_path):
    project = started(tmp_path)
    said = project.say("parse_timestamp() is quick.")
    project.git("switch", "-c", "cleanup")
    project.commit({"src/parser.py": "MAX_RETRIES = 3\n"}, when="2026-03-04")
    assert project.told(said) == ["parse_timestamp is gone"]

    project.git("switch", "main")
    assert project.told(said) == []


def test_a_branch_that_only_took_in_the_main_one_is_still_unmerged(tmp_path):
    project = started(tmp_path)
    said = on_feature(project)
    project.commit({"a.py": "a = 1\n", "b.py": "b = 2\n"}, when="2026-03-03")
    project.git("switch", "feature")
    project.git("merge", "--no-edit", "main", when="2026-03-04")
    project.git("switch", "main")

    assert project.told(said) == UNMERGED
