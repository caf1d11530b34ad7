import pytest

from erstwhile.cli.demo.repository import Repository

pytestmark = pytest.mark.no_space


def test_the_demo_has_no_repository_where_git_is_absent(tmp_path, monkeypatch):
    assert Repository.create(tmp_path / "with") is not None

    monkeypatch.setenv("PATH", str(tmp_path))
    assert Repository.create(tmp_path / "without") is None
