"""Two homes: the real server has one, and every command here runs in the other unless it says `at_home`."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from erstwhile import Memory
from erstwhile.clients.hooks import channel
from erstwhile.clients.hooks.invocation import Invocation
from erstwhile.clients.hooks.serving import answering_hooks
from erstwhile.clients.hooks.state import State
from erstwhile.clients.relay import outbox
from erstwhile.clients.relay.messages import VERSION, VERSION_HEADER, Delivery
from erstwhile.model.errors import Refused, Unavailable
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import link_of
from tests.clients.hooks.test_hooks import (
    ASKED,
    DEPLOYS,
    FIRST,
    Claude,
    shop,  # noqa: F401 - a fixture
)
from tests.driving import agent, run, run_json, texts
from tests.files.importer.test_places import route
from tests.server.http.conftest import new_token

pytestmark = [pytest.mark.slow, pytest.mark.slow_on_postgres]

SECRET = "ghp_" + "Zq7Lm2Xw9Rt4" * 3


class Network(ThreadingHTTPServer):
    """Stands between the laptop and the server. It sees every request, and can go down or spoil the next few."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Hop, bind_and_activate=False)
        self.target, self.seen, self.faults = server, [], []
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def up(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        """The port stays bound, and refuses connections."""
        self.shutdown()
        self.socket.close()
        self.socket = type(self.socket)()
        self.server_bind()


class Hop(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(body.decode())
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            self.answer(*fault, b"{}")
            return
        passed = {name: self.headers[name] for name in ("Authorization", VERSION_HEADER)}
        response = self.server.target.http.post(self.path, content=body, headers=passed)
        if fault != "lose the reply":
            self.answer(response.status_code, response.headers, response.content)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Team:
    def __init__(self, server, home, monkeypatch):
        self.server, self.home, self._patch = server, home, monkeypatch
        self.network = Network(server)
        self.network.up()

    def at_home(self, act, *arguments, **options):
        with self._patch.context() as patch:
            patch.setenv("ERSTWHILE_HOME", str(self.home))
            if self.server.settings.database_url:
                patch.setenv("ERSTWHILE_DATABASE_URL", self.server.settings.database_url)
            return act(*arguments, **options)

    def owner(self, *arguments):
        return self.at_home(run_json, *arguments)

    def token(self, actor, *spaces):
        self.laptop = self.home.parent / actor
        self._patch.setenv("ERSTWHILE_HOME", str(self.laptop))
        return self.at_home(new_token, actor, *spaces, flags=["--device"])

    def join(self, actor, *spaces):
        token = self.token(actor, *spaces)
        run("setup", "--url", self.network.url, "--yes", input=token)
        return token

    def said(self, *flags):
        """The messages of the one source, in order."""
        (source,) = self.owner("search", "--kinds", "source", *flags)["results"]
        return re.findall(r"(?m)^(?:user|assistant): (.*)", self.owner("show", source["id"], *flags)["text"])

    def on_the_laptop(self):
        return "".join(path.read_text() for path in self.laptop.rglob("*") if path.is_file())


@pytest.fixture
def team(served, home, tmp_path, monkeypatch):
    server = served(max_request_mb=0.05)
    monkeypatch.delenv("ERSTWHILE_DATABASE_URL", raising=False)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "GEMINI_CLI_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    for name in ("HOME", "USERPROFILE", "PATH"):  # so that `setup` finds no real client
        monkeypatch.setenv(name, str(tmp_path / "user"))
    team = Team(server, home, monkeypatch)
    with team.network:
        yield team
        team.network.shutdown()


def checks():
    return {check["check"]: check for check in run_json("doctor", check=False)["checks"]}


@pytest.mark.slow_on_postgres
def test_setup_checks_the_token_first_keeps_it_from_the_clients_and_has_a_way_back(team, tmp_path):
    agents = team.at_home(new_token, "bot")
    token, url, config = team.token("ana-laptop"), team.network.url, tmp_path / "user/.cursor/mcp.json"
    config.parent.mkdir(parents=True)
    team.network.faults = [(307, {"Location": f"{url}/elsewhere"})]
    for given, address, error in [
        (token, url, "redirects"),
        (token[:-1], url, "refuses the token"),
        (agents, url, "--device"),
        ("", url, "ERSTWHILE_TOKEN"),
    ]:
        assert error in run("setup", "--url", address, "--yes", input=given, check=False).stderr
    assert "dry run" in run("setup", "--url", url, "--dry-run", input=token).stdout
    assert (len(team.network.seen), config.exists(), team.laptop.exists()) == (4, False, False)

    Path("old.md").write_text("The old laptop kept this note.")
    run("import", "old.md", "--no-embed")
    assert "(default) stay as they are" in run("setup", "--url", f"{url}/mcp", "--yes", input=token).stdout
    assert "serve" in config.read_text()
    assert token not in config.read_text()
    assert (team.laptop / "server.json").stat().st_mode & 0o077 == 0
    assert run_json("status")["actor"] == "ana-laptop"
    assert f"memory is on {url}" in run("review", check=False).stderr
    with pytest.raises(Refused, match="memory is on"):
        Memory()

    run("export", "moved.jsonl")
    team.owner("import", "moved.jsonl", "--no-embed")
    assert run_json("import", "old.md")["unchanged"] == 1

    run("setup", "--remove", "--yes")
    assert (config.exists(), link_of(load_settings())) == (False, None)
    assert "server" not in run_json("status")


@pytest.mark.anyio
@pytest.mark.slow_on_postgres
async def test_a_client_is_relayed_within_its_flags_and_is_told_what_a_failure_left(team, shop):  # noqa: F811
    team.join("ana-laptop", "team", "playbook", "private")
    memories = [{"text": DEPLOYS}]
    team.network.down()
    async with agent("--space", "team", "--space", "playbook:inbox", cwd=shop) as claude:
        assert len((await claude.client.list_tools()).tools) == 12
        assert "Nothing was written" in await claude.refusal("remember", memories=memories)
        team.network.up()
        team.network.faults = ["lose the reply"]
        assert "may have been kept" in await claude.refusal("remember", memories=memories)
        (hit,) = (await claude.call("search", query=ASKED))["results"]
        assert (hit["by"], hit["project"], hit["labels"]) == ("ana-laptop", str(shop), ["unreviewed"])
        assert DEPLOYS in (await claude.client.read_resource(hit["url"])).contents[0].text
        assert "proposal" in await claude.call("remember", memories=memories, space="playbook")
        assert "not granted" in await claude.refusal("search", space="private")
        team.network.faults = [(409, {VERSION_HEADER: "99"})]
        assert "on this machine is too old" in await claude.refusal("status")
        team.owner("tokens", "revoke", team.owner("tokens", "list")["tokens"][0]["id"])
        assert "revoked. Nothing was written" in await claude.refusal("status")


def test_turns_are_scrubbed_wait_offline_and_arrive_once_and_in_order(team, shop):  # noqa: F811
    team.join("ana-laptop")
    claude, other = Claude(shop), Claude(shop)
    team.network.down()
    claude.turn(f"Why does {SECRET} fail?", "It has expired.")
    assert claude.hook("session-start") == claude.hook("stop") == ""
    claude.turn("And now?", "It works.")
    assert claude.hook("pre-compact") == ""
    claude.transcript.unlink()
    assert "Why does [redacted" in team.on_the_laptop()
    assert SECRET not in team.on_the_laptop()

    team.network.up()
    team.network.faults = ["lose the reply"]
    assert other.hook("stop") == ""
    assert "Not sent yet: 2" in checks()["outbox"]["summary"]
    other.hook("prompt", prompt=f"Is {SECRET} a banana smoothie recipe?")
    assert team.said() == ["Why does [redacted: GitHub token] fail?", "It has expired.", "And now?", "It works."]
    assert "banana" in "".join(team.network.seen)
    assert SECRET not in "".join(team.network.seen)
    assert "expired" not in team.on_the_laptop()


@pytest.mark.slow_on_postgres
def test_hooks_recall_from_the_server_and_tie_a_memory_to_its_turn(team, shop):  # noqa: F811
    team.join("ana-laptop")
    claude, later = Claude(shop), Claude(shop)
    made = run_json("remember", DEPLOYS, cwd=shop)
    claude.turn(f"Note it: {DEPLOYS}", "Noted.", reply=made)
    claude.hook("stop")
    made_in = run_json("show", made["memories"][0]["id"])["made_in"]
    assert (made_in["commit"], made_in["exchange"][-1]["text"]) == (FIRST, "Noted.")
    assert claude.hook("prompt", prompt=ASKED) == ""
    assert DEPLOYS in later.hook("prompt", prompt=ASKED)
    assert later.hook("prompt", prompt=ASKED) == ""
    assert DEPLOYS in later.hook("session-start", source="compact")

    settings = load_settings()
    with answering_hooks(settings, str(shop), None):  # as the laptop's relay does
        given = {"session_id": "third", "cwd": str(shop), "prompt": ASKED}
        assert DEPLOYS in channel.ask(settings.home, Invocation("prompt", given, dict(os.environ))).output


@pytest.mark.slow_on_postgres
def test_routes_apply_before_anything_leaves_and_a_refusal_blocks_nothing(team, tmp_path):
    team.join("ana-laptop")
    routes = {"payroll": "ignore", "acme": "work"}
    lines = (f"[[routes]]\nfolder = '{tmp_path / name}'\nspace = '{space}'\n" for name, space in routes.items())
    (team.laptop / "config.toml").write_text("".join(lines))
    payroll, acme, notes, blog = (Claude(tmp_path / name) for name in (*routes, "notes", "blog"))
    for claude in (payroll, acme, notes, blog):
        claude.turn(f"About {claude.folder.name}", "Done.")
    payroll.hook("stop"), payroll.hook("prompt", prompt="Raise the payroll of everyone")
    assert 'no space "work"' in acme.fire("stop").stderr
    assert run_json("import", payroll.transcript, acme.transcript, check=False)["failed"][0]["named"]
    assert not re.search("payroll|acme", "".join(team.network.seen))

    team.network.faults = [(502, {}), (413, {})]
    notes.hook("stop")
    assert "outbox/refused" in blog.fire("stop").stderr
    assert team.said() == ["About blog", "Done."]
    assert "failed lately" in blog.hook("session-start")
    assert "Set aside: 2 captures" in checks()["outbox"]["summary"]

    team.join("ana-laptop", "default", "work")
    assert team.said("--space", "work") == ["About acme", "Done."]

    team.join("ana-laptop", "shared")
    blog.turn("About the new default", "Done.")
    blog.hook("stop")
    assert team.said("--space", "shared") == ["About the new default", "Done."]


@pytest.mark.slow_on_postgres
def test_an_import_goes_in_small_requests_and_can_be_rehearsed_repeated_and_undone(team, shop):  # noqa: F811
    team.join("ana-laptop")
    claude = Claude(shop)
    for number in range(30):
        claude.turn(f"Question {number} " + "é" * 800, f"Answer {number} {SECRET * (number == 29)}")
    Path("huge.md").write_text("word " * 20_000)
    rehearsed = run_json("import", claude.transcript, "--dry-run")
    assert run_json("status")["counts"]["source"] == 0

    team.network.faults = [None, (429, {"Retry-After": "1"})]
    done = run_json("import", "huge.md", claude.transcript, check=False)
    for report in (rehearsed, done):
        assert [report[name] for name in ("sources", "passages", "redacted", "unchanged")] == [1, 60, 1, 0]
    assert "over the server's 0.05 MB" in done["failed"][0]["error"]
    assert SECRET not in "".join(team.network.seen)
    assert run_json("import", claude.transcript)["unchanged"] == 1
    assert "change" in run_json("undo", done["batch"])
    assert run_json("status")["counts"]["source"] == 0


def test_a_device_keeps_to_its_modes_and_to_its_own_sources(team):
    Path("plan.md").write_text("Ana plans the launch for May.")
    team.join("ana-laptop", "team")
    anas = run_json("import", "plan.md")["batch"]
    token = team.join("bo-laptop", "team", "a:inbox", "b:journal", "c:read-only")
    Path("plan.md").write_text("Bo plans the launch for June.")
    run("import", "plan.md")
    assert sorted(texts(run_json("search", "launch plans"))) == [
        "Ana plans the launch for May.",
        "Bo plans the launch for June.",
    ]
    assert "proposal" in run_json("undo", anas)
    team.owner("erase", run_json("search", "June")["results"][0]["source"], "--space", "team", "--yes")
    assert run_json("import", "plan.md")["sources"] == 0

    def relayed(route, version=VERSION, **message):
        headers = {"Authorization": f"Bearer {token}", VERSION_HEADER: version}
        return team.server.http.post(f"/relay/{route}", json=message, headers=headers).json()

    def delivered(batch="b0aaaaaaaaaa", **changed):
        return relayed("deliver", batch=batch, parcels=[parcel | changed])["parcels"][0]

    parcel = next(json.loads(body) for body in team.network.seen if "June" in body)["parcels"][0]
    part = parcel["parts"][0]
    team.owner("spaces", "create", "hidden")
    assert delivered(space="hidden")["error"].replace("hidden", "absent") == delivered(space="absent")["error"]
    for space, mode in zip("abc", ("inbox", "journal", "read-only"), strict=True):
        assert f"in {mode} mode" in delivered(space=space)["error"]
    assert "someone else's" in delivered(batch=anas)["error"]
    for wrong in ({"type": "signal"}, {"at": 10**30}, {"directory": "."}, {"parts": [part | {"text": "a\0"}]}):
        assert "error" in delivered(**wrong)
    assert delivered(origin="new", parts=[part | {"text": f"Unscrubbed {SECRET}"}])["redacted"] == 1
    asked = {"tool": "remember", "arguments": {"memories": [{"text": DEPLOYS}]}, "project": "", "channel": "cli"}
    assert "read-only mode" in relayed("call", spaces={"c": "direct"}, **asked)["error_description"]
    assert "Upgrade the older" in relayed("hello", version="0")["error_description"]


@pytest.mark.no_space
def test_a_full_outbox_refuses_what_is_new_and_keeps_what_it_has(monkeypatch):
    box, delivery = outbox.Outbox(load_settings()), Delivery(batch="b0aaaaaaaaaa")
    monkeypatch.setattr(outbox, "MAX_BYTES", 2 * len(delivery.model_dump_json()))
    box.put([delivery])
    with pytest.raises(Unavailable, match="is full"):
        box.put([delivery, delivery])
    assert len(box.waiting()) == 1


@pytest.mark.sqlite
def test_damaged_files_on_the_laptop_hold_up_nothing_and_a_damaged_link_is_named(team, shop):  # noqa: F811
    team.join("ana-laptop")
    team.owner("remember", DEPLOYS, "--project", "global")
    claude, waiting = Claude(shop), team.laptop / "outbox"
    State(load_settings(), claude.id).note_told(["\0" * 100, "x" * 5_000])
    (waiting / "1.json").mkdir(parents=True)
    (waiting / "2.json").write_text('{"batch": "b0aaaaaaaaaa", "parcels": [{"space": []}]}')
    (waiting / "3.json").write_text('{"batch": "b0aaa')
    claude.turn("Hello", "Hi")

    assert "damaged" in claude.fire("stop").stderr
    assert (team.said(), len(list(waiting.glob("refused/*.json")))) == (["Hello", "Hi"], 3)
    assert DEPLOYS in claude.hook("prompt", prompt=f"{ASKED}\0")

    link = json.loads((team.laptop / "server.json").read_text())
    for changed in ({"url": ""}, {"url": "http://[bad"}, {"url": "http://memory.example"}, {"max_bytes": 0}):
        (team.laptop / "server.json").write_text(json.dumps(link | changed))
        with pytest.raises(Unavailable, match=r"server\.json is damaged"):
            link_of(load_settings())


def test_nothing_of_an_ignored_folder_or_of_private_text_leaves_the_laptop(team, shop, tmp_path):  # noqa: F811
    team.join("ana-laptop", "default")
    payroll = tmp_path / "payroll"
    route(team.laptop, ignore=payroll)
    claude = Claude(shop)
    claude.turn("<private>\nZebulon\n</private>Hello", "Hi")
    claude.hook("prompt", prompt=f"{ASKED} <private>Zebulon</private>")
    claude.folder = payroll
    claude.turn("Zebulon's salary?", "Zebulon earns plenty")
    claude.hook("stop")
    for folder in ({"workspace_roots": [str(payroll)]}, {}):
        run("hook", "prompt", input=json.dumps({"conversation_id": "c", "prompt": "What Zebulon earns", **folder}))

    assert team.said() == ["Hello", "Hi"]
    assert not re.search("Zebulon|payroll", "".join(team.network.seen))
    assert "Zebulon" not in team.on_the_laptop()


def test_turns_that_the_last_release_queued_as_global_arrive_as_personal(team):
    team.join("ana-laptop", "default")
    label = {"space": "default", "project": "global", "origin": "claude-code:s", "type": "conversation", "title": "Hi"}
    part = {"text": "Hello", "locator": "m", "speaker": "user", "at": None, "origin": "m"}
    parcel = label | {"at": None, "publisher": "", "tags": [], "fields": {}, "redacted": 0, "parts": [part]}
    outbox.Outbox(load_settings()).put([Delivery(batch="a1aaaaaaaaaa", parcels=[parcel])])

    run("hook", "stop", input='{"session_id": "s"}')

    (source,) = team.owner("search", "--kinds", "source")["results"]
    assert team.owner("show", source["id"])["project"] == "personal"


def test_steps_leave_the_laptop_only_after_a_yes_and_then_take_their_places(team, shop):  # noqa: F811
    team.join("ana-laptop")
    link = team.laptop / "server.json"
    link.write_text(link_of(load_settings()).model_dump_json(exclude={"sends_steps"}))  # as the last release left it
    claude = Claude(shop)
    claude.write("user", "Run the migration.")
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": f"make migrate TOKEN={SECRET}"}}
    claude.write("assistant", [call])
    claude.write("user", [{"type": "tool_result", "tool_use_id": "call", "content": "done"}])
    claude.write("assistant", "It ran.")

    claude.hook("stop")
    assert "stay on this device" in run("import", claude.transcript).stderr
    assert team.said() == ["Run the migration.", "It ran."]
    assert "make migrate" not in "".join(team.network.seen)

    run("setup", "--yes")
    claude.turn("Thanks.", "You are welcome.")
    claude.hook("stop")

    rows = team.owner("sql", "SELECT step, outcome, origin, turn FROM passages ORDER BY ordinal")["rows"]
    assert [row[:2] for row in rows] == [["", ""], ["command", "ok"], ["", ""], ["", ""], ["", ""]]
    assert rows[1][3] == rows[0][2]
    assert SECRET not in "".join(team.network.seen)
