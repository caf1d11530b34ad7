import shutil
import subprocess
import uuid

import pytest

from erstwhile import Memory
from erstwhile.recall.projects import enclosing_projects, project_of
from erstwhile.system.settings import load_settings

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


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
def test_two_repositories_that_share_only_an_upstream_stay_apart(tmp_path):
    shop, blog = (repository(tmp_path / name, remote("git@example.org:a/starter", "upstream")) for name in "ab")

    assert [project_of(load_settings(), str(root)) for root in (shop, blog)] == [str(shop), str(blog)]


@pytest.mark.no_space
def test_origin_is_preferred_to_other_remotes(tmp_path):
    root = repository(tmp_path / "app", remote("git@example.org:bo/fork", "bo") + remote("git@example.org:acme/app"))

    assert project_of(load_settings(), str(root)) == "example.org/acme/app"


@pytest.mark.no_space
def test_without_a_remote_the_root_is_the_name(tmp_path):
    root = repository(tmp_path / "app")
    (root / "src").mkdir()

    assert project_of(load_settings(), str(root / "src")) == str(root)


def git(folder, *arguments):
    settings = ["user.name=Ana", "user.email=ana@example.org", "commit.gpgsign=false", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


def init(folder, url=""):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", f"Start {uuid.uuid4()}")
    if url:
        git(folder, "remote", "add", "origin", url)
    return folder


def say(folder, text, **more):
    with Memory(project=str(folder)) as memory:
        return memory.remember([{"text": text, "type": "decision", **more}])["memories"][0]["project"]


def told(folder):
    """The sentences of the projects whose memory applies in the folder."""
    settings = load_settings()
    projects = [project_of(settings, str(folder)), *enclosing_projects(settings, str(folder))]
    with Memory() as memory:
        return {hit["text"] for hit in memory.search(projects=projects, kinds=["claim"])["results"]}


APP, SHOP, TEMPLATE = (f"git@example.org:acme/{name}.git" for name in ("app", "shop", "template"))


@needs_git
def test_a_repository_keeps_its_project_whatever_happens_to_its_remote_and_folder(tmp_path):
    app = init(tmp_path / "app")
    project = say(app, "It is written in Rust.")

    for change in (
        ["add", "origin", APP],
        ["set-url", "origin", "https://example.org/Acme/App"],
        ["set-url", "origin", "git@example.org:labs/tool.git"],
        ["rename", "origin", "hub"],
        ["remove", "hub"],
    ):
        git(app, "remote", *change)
        assert project_of(load_settings(), str(app)) == project
    moved = app.rename(tmp_path / "moved")
    assert project_of(load_settings(), str(moved)) == project
    shutil.copytree(moved, tmp_path / "copied", copy_function=shutil.copy)
    shutil.rmtree(moved)
    assert told(tmp_path / "copied") == {"It is written in Rust."}


@needs_git
@pytest.mark.parametrize("url", ["https://example.org/Acme/App", "git@example.org-work:acme/app", "work:acme/app"])
def test_clones_agree_however_the_remote_is_spelt(tmp_path, monkeypatch, url):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "ana"))
    (tmp_path / "ana" / ".ssh").mkdir(parents=True)
    (tmp_path / "ana" / ".ssh" / "config").write_text("Host work\n  HostName example.org\n")
    first = init(tmp_path / "first")
    say(first, "It is written in Rust.")
    git(first, "remote", "add", "origin", APP)
    project_of(load_settings(), str(first))

    assert told(init(tmp_path / "second", url)) == {"It is written in Rust."}


@needs_git
def test_clones_of_a_folder_agree(tmp_path):
    git(tmp_path, "clone", "--bare", str(init(tmp_path / "seed")), "app.git")
    for name in ("one", "two"):
        git(tmp_path, "clone", "app.git", name)
    say(tmp_path / "one", "It is written in Rust.")

    assert told(tmp_path / "two") == {"It is written in Rust."}


@needs_git
def test_another_machine_finds_the_memory_by_the_remote_that_was_added(tmp_path):
    app = init(tmp_path / "app")
    project = say(app, "It is written in Rust.")
    git(app, "remote", "add", "origin", APP)
    say(app, "Releases are cut on Mondays.")

    with Memory(project="example.org/Acme/app") as memory:
        assert memory.status()["project"] == project


@needs_git
@pytest.mark.parametrize("leave", [shutil.rmtree, lambda folder: folder.rename(folder.with_name("moved"))])
def test_a_new_repository_at_a_used_path_starts_empty(tmp_path, leave):
    say(init(tmp_path / "app"), "It is written in Rust.")
    leave(tmp_path / "app")

    say(init(tmp_path / "app"), "It is written in Go.")

    assert told(tmp_path / "app") == {"It is written in Go."}


@pytest.mark.slow
@needs_git
@pytest.mark.parametrize("together", [True, False])
def test_two_projects_from_one_template_stay_apart(tmp_path, together):
    app = init(tmp_path / "app", TEMPLATE)
    if together:
        told(init(tmp_path / "shop", TEMPLATE))
    say(app, "It began as the template.")
    git(app, "remote", "set-url", "origin", APP)
    say(app, "It is written in Rust.")
    shop = tmp_path / "shop" if together else init(tmp_path / "shop", TEMPLATE)
    assert "It is written in Rust." not in told(shop)

    git(shop, "remote", "set-url", "origin", SHOP)
    say(shop, "It is written in Go.")

    assert told(app) == {"It began as the template.", "It is written in Rust."}
    assert told(shop) - {"It began as the template."} == {"It is written in Go."}


@needs_git
def test_a_clone_that_dropped_its_remote_shares_nothing_with_the_next(tmp_path):
    app = init(tmp_path / "app", TEMPLATE)
    say(app, "It is written in Rust.")
    git(app, "remote", "remove", "origin")

    assert told(init(tmp_path / "shop", TEMPLATE)) == set()
    assert told(app) == {"It is written in Rust."}


@needs_git
def test_two_clones_follow_a_rename_one_after_the_other(tmp_path):
    one, two = init(tmp_path / "one", APP), init(tmp_path / "two", APP)
    say(one, "It is written in Rust.")
    told(two)

    git(two, "remote", "set-url", "origin", SHOP)
    say(two, "It is called the shop.")
    git(one, "remote", "set-url", "origin", SHOP)

    assert told(one) == told(two) == {"It is written in Rust.", "It is called the shop."}


@needs_git
def test_a_clone_pointed_at_another_project_merges_nothing(tmp_path):
    app, shop = init(tmp_path / "app", APP), init(tmp_path / "shop", SHOP)
    say(app, "It is written in Rust.")
    say(shop, "It is written in Go.")

    git(app, "remote", "set-url", "origin", SHOP)
    assert told(app) == told(shop) == {"It is written in Go."}
    git(app, "remote", "set-url", "origin", APP)
    assert told(app) == {"It is written in Rust."}


@needs_git
def test_the_names_that_were_stored_before_folders_were_known_still_hold(tmp_path):
    app = init(tmp_path / "app", APP)
    say("anywhere", "It is written in Rust.", project=str(app))
    say("anywhere", "Releases are cut on Mondays.", project="example.org/Acme/App")
    say("anywhere", "It was another repository.", project=str(tmp_path / "reused"))

    assert told(app) == {"It is written in Rust.", "Releases are cut on Mondays."}
    assert told(init(tmp_path / "reused")) == set()


@needs_git
@pytest.mark.parametrize("is_seen", [True, False])
def test_a_removed_worktree_belongs_to_its_repository(tmp_path, is_seen):
    say("anywhere", "The home exists.")
    app, feature = init(tmp_path / "app", APP), tmp_path / "feature"
    git(app, "worktree", "add", str(feature))
    if is_seen:
        assert project_of(load_settings(), str(feature)) == "example.org/acme/app"
        git(app, "worktree", "remove", str(feature))
    else:
        shutil.rmtree(feature)

    assert project_of(load_settings(), str(feature / "src")) == "example.org/acme/app"


@pytest.mark.no_space
def test_a_transcripts_remote_decides_where_its_folder_is_gone_or_reused(tmp_path):
    reused = repository(tmp_path / "app", remote(APP))

    assert project_of(load_settings(), str(tmp_path / "gone"), remote=SHOP) == "example.org/acme/shop"
    assert project_of(load_settings(), str(reused), remote=SHOP) == "example.org/acme/shop"
    assert project_of(load_settings(), r"C:\Users\ana\app") == r"C:\Users\ana\app"


@needs_git
def test_a_submodule_is_told_its_parents_memory_and_not_the_reverse(tmp_path):
    shop = init(tmp_path / "shop", SHOP)
    git(shop, "submodule", "add", str(init(tmp_path / "lib")), "vendor/lib")
    say(shop, "Invoices are numbered by year.")
    say(shop / "vendor" / "lib", "It has no dependencies.")

    assert told(shop / "vendor" / "lib") == {"Invoices are numbered by year.", "It has no dependencies."}
    assert told(shop) == {"Invoices are numbered by year."}


@needs_git
def test_a_folder_outside_git_is_a_project_and_may_become_a_repository(tmp_path):
    for name in ("thesis/one", "thesis/two"):
        (tmp_path / name).mkdir(parents=True)
    say(tmp_path / "thesis", "It is due in May.")
    say(tmp_path / "thesis" / "one", "It needs a figure.")

    assert told(tmp_path / "thesis" / "two") == {"It is due in May."}
    assert told(init(tmp_path / "thesis", APP)) == {"It is due in May."}


@pytest.mark.no_space
def test_the_home_is_personal_and_its_dotfiles_swallow_nothing(tmp_path, monkeypatch):
    home = repository(tmp_path / "ana", remote("git@example.org:ana/dotfiles"))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    (home / "notes").mkdir()

    assert project_of(load_settings(), str(home)) == "personal"
    assert project_of(load_settings(), str(home / "notes")) == str(home / "notes")


@pytest.mark.parametrize("folder", ["", "/", "${workspaceFolder}", "/Applications/Claude.app/Contents/MacOS", "/gone"])
def test_a_client_without_a_folder_is_personal(monkeypatch, folder):
    monkeypatch.setenv("ERSTWHILE_FOLDER", folder)

    with Memory() as memory:
        assert memory.status()["project"] == "personal"


def test_the_client_may_say_where_the_agent_works(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repository(tmp_path / "app", remote("git@example.org:acme/app"))))

    with Memory() as memory:
        assert memory.status()["project"] == "example.org/acme/app"
