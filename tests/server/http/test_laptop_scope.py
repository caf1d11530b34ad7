"""Projects and routes of the tools on a second laptop."""

import pytest

from tests.driving import run, run_json
from tests.files.importer.test_places import route
from tests.recall.test_projects import APP, remote, repository
from tests.server.http.test_laptop import (
    SECRET,
    team,  # noqa: F401 - a fixture
)

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]


def test_routes_bind_a_laptops_tools_and_nothing_withheld_is_sent(team, tmp_path, monkeypatch):  # noqa: F811
    folders = {name: repository(tmp_path / name) for name in ("work", "ignore", "other")}
    team.join("ana-laptop", "default", "work")
    route(team.laptop, **folders)

    for name in ("ignore", "other"):
        monkeypatch.chdir(folders[name])
        for command in ("remember", "search"):
            assert "routes" in run(command, "Zanzibar is next.", check=False).stderr
    monkeypatch.chdir(folders["work"])
    assert "credential" in run("remember", f"The token is {SECRET}.", check=False).stderr
    reply = run_json("remember", "Use pnpm. <private>Zanzibar is next.</private>")

    assert (reply["space"], reply["memories"][0]["project"]) == ("work", str(folders["work"]))
    assert [hit["text"] for hit in team.owner("search", "pnpm", "--space", "work")["results"]] == ["Use pnpm."]
    assert not any("Zanzibar" in request or SECRET in request for request in team.network.seen)


def test_two_laptops_agree_after_one_adds_a_remote(team, tmp_path, monkeypatch):  # noqa: F811
    team.join("ana-laptop")
    app = repository(tmp_path / "app")
    monkeypatch.chdir(app)
    run("remember", "It is written in Rust.", "--type", "decision")
    (app / ".git" / "config").write_text(remote(APP))
    run("brief")

    team.join("bo-laptop")
    monkeypatch.chdir(repository(tmp_path / "clone", remote("https://example.org/Acme/App")))

    assert "It is written in Rust." in run("brief").stdout
