import shutil
import subprocess

import pytest

from erstwhile import Memory
from erstwhile.projects import project_of
from erstwhile.settings import load_settings


def repository(root, config=""):
    (root / ".git").mkdir(parents=True)
    (root / ".git" / "config").write_text(config)
    return root


def remote(url, name="origin"):
    return f'[remote "{name}"]\n\turl = {url}\n\tfetch = +refs/heads/*:refs/remotes/{name}/*\n'


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/acme/app.git",
        "https://Example.org/acme/app/",
        "https://ana:p@ss@example.org:8443/acme/app.git",
        "https://example.org/acme/app.git?access_token=abc",
        "git@example.org:acme/app.git",
        "ana@work@example.org:acme/app.git",
        "example.org:/acme/app",
        "ssh://git@example.org:2222/acme/app.git",
        '"git+ssh://git@example.org/acme/app"',
        "git@example.org:acme/app.git  # moved here in May",
    ],
)
@pytest.mark.no_space
def test_every_spelling_of_a_remote_is_one_project(tmp_path, url):
    assert project_of(load_settings(), str(repository(tmp_path / "app", remote(url)))) == "example.org/acme/app"


@pytest.mark.no_space
def test_origin_is_preferred_to_other_remotes(tmp_path):
    root = repository(tmp_path / "app", remote("git@example.org:bo/fork", "bo") + remote("git@example.org:acme/app"))

    assert project_of(load_settings(), str(root)) == "example.org/acme/app"


@pytest.mark.parametrize("config", ["", remote("/srv/git/app.git"), remote("file:///srv/app"), remote("C:/git/app")])
@pytest.mark.no_space
def test_without_a_host_the_root_is_the_name(tmp_path, config):
    root = repository(tmp_path / "app", config)
    (root / "src").mkdir()

    assert project_of(load_settings(), str(root / "src")) == str(root)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.no_space
def test_a_worktree_belongs_to_its_repository(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    git("init", "app")
    git("-C", "app", "commit", "--allow-empty", "-m", "Start")
    git("-C", "app", "worktree", "add", "../feature")
    assert project_of(load_settings(), str(tmp_path / "feature")) == str(tmp_path / "app")

    git("-C", "app", "remote", "add", "origin", "git@example.org:acme/app.git")
    assert project_of(load_settings(), str(tmp_path / "feature")) == "example.org/acme/app"


@pytest.mark.no_space
def test_a_plain_folder_is_global_and_a_vanished_one_keeps_its_path(tmp_path):
    assert project_of(load_settings(), str(tmp_path)) == "global"
    assert project_of(load_settings(), r"C:\Users\ana\app") == r"C:\Users\ana\app"


def test_the_client_may_say_where_the_agent_works(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repository(tmp_path / "app", remote("git@example.org:acme/app"))))

    with Memory() as memory:
        assert memory.status()["project"] == "example.org/acme/app"
