"""Two laptops share a server that has no checkout. Each has a clone, and is told what became of the code in its own."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from erstwhile import Memory
from erstwhile.clients.relay.client import RelayedMemory
from erstwhile.clients.relay.messages import VERSION, VERSION_HEADER
from erstwhile.model.errors import Refused
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import link_of
from tests.clients.hooks.test_hooks import Claude
from tests.driving import in_store, revise, store
from tests.repositories import GitRepository
from tests.server.http.conftest import new_token
from tests.server.http.test_laptop import (
    SECRET,
    team,  # noqa: F401 - a fixture
)

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]

GIT = shutil.which("git")
PARSER = (
    "def {}(text):\n    cleaned = text.strip().removesuffix('Zanzibar')\n    return datetime.fromisoformat(cleaned)\n"
)
CLAIM = "Timestamps in the billing export are parsed by parse_timestamp()"
ASKED = "How are timestamps in the billing export parsed?"


class Laptop:
    """A device with a clone, and the relay that its MCP server would use."""

    def __init__(self, team, name, origin):  # noqa: F811
        self.token = team.join(name)
        self.clone = origin.clone(origin.root.parent / f"{name}-clone")
        self.clone.git("remote", "set-url", "origin", "https://example.org/acme/shop")
        settings = load_settings()
        link = link_of(settings)
        self.memory = RelayedMemory(settings, link, link.spaces, "mcp", str(self.clone.root))

    def rename(self):
        self.clone.git("switch", "--create", "tidy")
        return self.clone.commit({"parser.py": PARSER.format("read_time")})

    def hit(self, query=ASKED):
        return self.memory.search(query)["results"][0]


@pytest.fixture(autouse=True)
def _logging_queries(home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("[reflect]\nquery_log = true\n")


@pytest.fixture
def laptops(team, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "user").mkdir(exist_ok=True)
    Path(tmp_path / "user/git").symlink_to(GIT)
    monkeypatch.setattr("erstwhile.clients.relay.client.SEARCH_PATIENCE_SECONDS", 60)
    origin = GitRepository(tmp_path / "origin")
    origin.commit({"parser.py": PARSER.format("parse_timestamp")}, when="2026-03-04")
    ana = Laptop(team, "ana", origin)
    bo = Laptop(team, "bo", origin)
    yield ana, bo
    ana.memory.close()
    bo.memory.close()


def requests_for(team, act):  # noqa: F811
    before = len(team.network.seen)
    act()
    return len(team.network.seen) - before


def test_each_laptop_is_told_of_its_own_checkout_and_asks_again_only_for_news(team, laptops):  # noqa: F811
    ana, bo = laptops
    id = store(ana.memory, CLAIM)["id"]
    assert requests_for(team, bo.hit) == 1
    commit = bo.rename()

    assert [requests_for(team, bo.hit) for _ in range(2)] == [2, 1]
    assert "code_changed" in bo.hit()["labels"]
    assert f"parse_timestamp was renamed to read_time ({commit[:7]}" in bo.hit()["code"][0]
    assert "read_time" in json.dumps(bo.memory.fetch(id))
    assert "read_time" in json.dumps(bo.memory.brief())
    assert "consulted" not in bo.memory.search(ASKED)
    assert "code" not in ana.hit()
    plain = team.server.call(team.at_home(new_token, "bot"), "search", query=ASKED)
    assert "code" not in plain["results"][0]
    assert "Zanzibar" not in "".join(team.network.seen)

    for hook in ({"name": "session-start"}, {"name": "prompt", "prompt": ASKED}):
        assert "renamed to read_time" in Claude(bo.clone.root).hook(**hook)

    bo.clone.git("switch", "main")
    assert requests_for(team, lambda: bo.memory.search("Who waters the orchids?")) == 2
    bo.memory.reflect()  # which writes what was searched for
    assert team.at_home(in_store, "SELECT text FROM missed_queries") == [("Who waters the orchids?",)]
    assert "code" not in bo.hit()

    # Confirming says the stored text again, which only the server knows.
    bo.clone.write({"parser.py": PARSER.format("read_date")})
    assert "code" in bo.hit()
    revise(bo.memory, id, "confirm")
    assert "code" not in bo.hit()


def test_what_a_laptop_says_keeps_its_branch_and_a_verdict_follows_its_checkout(team, laptops):  # noqa: F811
    ana, bo = laptops
    store(ana.memory, CLAIM)
    bo.rename()
    (finding,) = bo.memory.reflect(checks=["code_changed"])["findings"]
    verdicts = [{"id": finding["id"], "verdict": "follow"}]
    with pytest.raises(Refused, match="stale"):
        ana.memory.resolve(verdicts)
    bo.memory.resolve(verdicts)

    assert "read_time()" in bo.hit()["text"]
    assert "code" not in bo.hit()
    ana.clone.git("fetch", str(bo.clone.root), "tidy:tidy")
    assert "unmerged" in ana.hit()["labels"]


def test_a_device_is_not_trusted_to_bound_or_scrub_its_report(team, laptops):  # noqa: F811
    ana, _ = laptops
    id = store(ana.memory, CLAIM)["id"]
    ana.memory.fetch(id)
    call = json.loads(team.network.seen[-1])
    headers = {"Authorization": f"Bearer {ana.token}", VERSION_HEADER: VERSION}

    def ask(**report):
        return team.server.http.post("/relay/call", json=call | {"code": report}, headers=headers)

    key = ask().json()["consulted"]["statements"][0]["key"]
    change = {"kind": "value", "name_kind": "value", "name": "TOKEN", "old_value": "1", "now": SECRET}
    change |= {"path": "", "new_path": "", "commit": "", "at": None}
    told = ask(changes={key: [change]}).text
    assert "redacted" in told
    assert SECRET not in told
    for bad in ([change] * 21, [change | {"now": "x" * 1001}], [change | {"at": 10**30}], [change | {"commit": "-p"}]):
        assert ask(changes={key: bad}).status_code == 400
    assert ask(state={"commit": "--output=x"}).status_code == 400


def test_a_server_started_in_a_checkout_does_not_check_against_it(served, tmp_path, monkeypatch):
    shop = GitRepository(tmp_path / "shop")
    shop.commit({"parser.py": PARSER.format("parse_timestamp")}, when="2026-03-04")
    monkeypatch.chdir(shop.root)
    with Memory() as local:
        id = store(local, CLAIM)["id"]
        shop.write({"parser.py": PARSER.format("read_time")})
        assert "code" in local.fetch(id)
    token = new_token("bot")
    server = served()

    fetched = server.call(token, "fetch", id=id)

    assert fetched["text"] == CLAIM and "code" not in fetched
    assert server.call(token, "reflect", checks=["code_changed"])["findings"] == []


def test_a_laptop_that_names_another_project_reports_nothing_of_its_folder(team, laptops, monkeypatch):  # noqa: F811
    _, bo = laptops
    monkeypatch.chdir(bo.clone.root)
    settings = load_settings()
    link = link_of(settings)
    with closing(RelayedMemory(settings, link, link.spaces, "mcp", "billing")) as named:
        id = store(named, CLAIM)["id"]
        bo.clone.write({"parser.py": PARSER.format("read_time")})

        assert "code" not in named.fetch(id)
