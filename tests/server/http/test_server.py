import json
import re
import shutil
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import httpx2
import pytest

from erstwhile import Memory
from erstwhile.app.tools import MCP_TOOLS
from erstwhile.clients.relay.client import Server
from erstwhile.clients.relay.messages import VERSION, VERSION_HEADER, ToolCall
from erstwhile.model.errors import Unavailable
from erstwhile.model.time.zones import ZONE_HEADER, in_zone, zone_named
from erstwhile.server.http import middleware
from tests.driving import COMMAND, run, run_json, store, texts
from tests.server.http.conftest import new_token, serving

pytestmark = pytest.mark.slow_on_postgres

PUBLIC = "https://memory.example"


@pytest.mark.slow
def test_the_command_starts_without_a_user_and_admits_a_token_made_afterwards(home):
    with Memory(space="used-elsewhere") as memory:
        store(memory, "No client of this server asks for this.")
    shutil.rmtree(home / "backups")
    with subprocess.Popen([*COMMAND, "serve", "--http", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            greeting = "".join(server.stdout.readline() for _ in range(3))
            address = re.search(r"http://\S+/mcp", greeting)[0]
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            with httpx2.Client(trust_env=False, headers={"Accept": "application/json"}) as http:
                refused = http.post(address, json=ping)
                bearer = {"Authorization": f"Bearer {new_token('nightly', 'default')}"}
                assert http.post(address, json=ping, headers=bearer).json()["result"] == {}
                assert http.get(address.replace("/mcp", "/health")).json() == {"status": "ok"}
                metadata = http.get(re.search(r'resource_metadata="(.*?)"', refused.headers["WWW-Authenticate"])[1])
        finally:
            server.send_signal(signal.SIGTERM)

    assert "erstwhile users add" in greeting
    assert refused.status_code == 401
    assert metadata.json()["resource"] == address
    assert server.returncode == 0
    assert list(home.glob("backups/used-elsewhere.*.db"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--http --no-auth --host 0.0.0.0", "loopback only"),
        (f"--http --no-auth --url {PUBLIC}", "loopback only"),
        ("--http --host 0.0.0.0", "--url"),
        ("--http --url http://memory.example", "https"),
        (f"--http --url {PUBLIC}/inner", "without a path"),
        ("--http --mode read-only", "each token has its own"),
        ("--no-auth", "Add --http"),
        ("--port 0", "Add --http"),
    ],
)
@pytest.mark.no_space
def test_flags_that_would_expose_the_memory_or_do_nothing_are_refused(flags, said):
    done = run("serve", *flags.split(), check=False, input="")

    assert done.returncode != 0
    assert said in done.stderr


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_token_says_who_acts_and_the_header_where(served, mode):
    server, project = served(), "example.org/café"
    headers = {"Erstwhile-Project": quote(project)}
    async with server.agent(new_token("nightly", "default"), name="the-owner", headers=headers, mode=mode) as agent:
        await agent.call("remember", memories=[{"text": "Releases go out on Tuesdays."}])
        (hit,) = (await agent.call("search", query="when do we deploy?"))["results"]
        status = await agent.call("status")

    assert (hit["by"], hit["project"], hit["labels"]) == ("nightly", project, ["unreviewed"])
    assert status["dashboard"] == f"{server.url}/"


def test_a_token_is_offered_and_allowed_what_its_modes_say(served):
    server = served()
    reader, proposer = new_token("reader", "default:read-only"), new_token("proposer", "default:inbox")
    memories = [{"text": "Releases go out on Tuesdays."}]

    offered = {tool["name"] for tool in server.rpc(reader, "tools/list").json()["result"]["tools"]}
    assert offered == {name for name, spec in MCP_TOOLS.items() if not spec.writes}
    assert "no tool" in server.call(reader, "remember", memories=memories)["error"]
    assert server.call(proposer, "remember", memories=memories)["memories"][0]["outcome"] == "proposed"
    assert server.call(reader, "status")["counts"]["claim"] == 0


def test_a_token_learns_nothing_of_another_space(served):
    """Whatever it asks, a space or an id that exists elsewhere is answered like one that exists nowhere."""
    with Memory(space="payroll") as other:
        kept = store(other, "Salaries rise in March.", subject="Salaries", relation="rise_in", value="March")
        passage = other.ingest(title="Offer", text="The offer is ninety thousand.")["passages"][0]["id"]
    token, server = new_token("nightly", "default"), served()

    def answers(space, id, passage, change, name):
        calls = [(tool, {"space": space}) for tool in ("search", "brief", "explore", "timeline", "reflect", "status")]
        calls += [
            ("search", {"spaces": [space]}),
            ("search", {"query": name}),
            ("search", {"known_at": change}),
            ("search", {"sources": [id]}),
            ("explore", {"id": id}),
            ("report_use", {"ids": [id]}),
            ("resolve", {"verdicts": [{"id": change, "verdict": "agree"}]}),
            ("revise", {"revisions": [{"id": id, "action": "retract"}]}),
            ("revise", {"revisions": [{"id": change, "action": "undo"}]}),
            ("remember", {"memories": [{"text": "So."}], "space": space}),
            ("remember", {"memories": [{"text": "So.", "premises": [id]}]}),
            ("remember", {"memories": [{"text": "So.", "evidence": [{"passage": passage}]}]}),
            ("ingest", {"source": id, "text": "More."}),
            *(("fetch", {"id": asked}) for asked in (id, passage, name, f"erstwhile://{space}/{id}")),
        ]
        said = [server.call(token, tool, **arguments) for tool, arguments in calls]
        said.append(server.rpc(token, "resources/read", {"uri": f"erstwhile://{space}/{id}"}).json())
        return re.sub("|".join([space, id, passage, change, name]), "*", json.dumps(said))

    invented = [id[:-1] + ("1" if id[-1] == "0" else "0") for id in (kept["id"], passage, kept["change"])]
    assert answers("payroll", kept["id"], passage, kept["change"], "Salaries") == answers(
        "nowhere", *invented, "Zebras"
    )
    assert "payroll" not in json.dumps([server.call(token, "status"), server.call(token, "brief")])
    assert [space["name"] for space in run_json("spaces", "list")["spaces"]] == ["default", "payroll"]


def test_a_caller_reads_no_file_of_the_server(served, home, tmp_path):
    (tmp_path / "notes.md").write_text("The server's own notes.")
    home.mkdir()
    (home / "config.toml").write_text(f"ingest_folders = [{json.dumps(str(tmp_path))}]")

    reply = served().call(new_token("nightly", "default"), "ingest", path=str(tmp_path / "notes.md"))

    assert "No folder is open" in reply["error"]


def test_only_a_bearer_header_with_a_standing_token_admits(served):
    made = run_json("tokens", "create", "nightly", "--space", "default")
    server, token = served(), made["token"]

    assert server.rpc(token, "ping").status_code == 200
    for wrong in (None, token[:-1], f"{token}x", "a.b.c", "x" * 5_000):
        assert server.rpc(wrong, "ping").status_code == 401
    assert server.http.post(f"/mcp?access_token={token}", json={}).status_code == 401
    assert server.rpc(None, "ping", Authorization=f"Basic {token}").status_code == 401
    run("tokens", "revoke", made["id"])
    assert 'error="invalid_token"' in server.rpc(token, "ping").headers["WWW-Authenticate"]


def test_a_database_that_is_down_is_no_reason_to_sign_in_again(served, monkeypatch):
    token, server = new_token("nightly", "default"), served()

    def down(*_):
        raise Unavailable("The database at a private address is down.")

    for engine in ("sqlite.SqliteDatabase", "postgres.PostgresDatabase"):
        monkeypatch.setattr(f"erstwhile.store.{engine}.reading", down)
    replies = [server.rpc(token, "ping"), server.http.get("/health")]

    assert [reply.status_code for reply in replies] == [503, 503]
    assert not any("private" in reply.text for reply in replies)


@pytest.mark.sqlite
def test_a_broken_space_or_model_is_named_to_the_log_and_not_to_a_tokens_holder(served, home, tmp_path, caplog):
    token = new_token("laptop", "default", "team", flags=["--device"])
    (home / "spaces" / "team.db").write_text("not a database" * 100)
    (home / "config.toml").write_text(f"[embedder]\nmodel = {json.dumps(str(tmp_path / 'absent'))}")
    server, asked = served(), {"tool": "status", "arguments": {}, "project": "", "channel": "cli"}
    headers = {"Authorization": f"Bearer {token}", VERSION_HEADER: VERSION}

    failures = [
        server.call(token, "search", query="tea", space="team"),
        server.rpc(token, "resources/read", {"uri": "erstwhile://team/a0aaaaaaaaaa"}).json(),
        server.http.post("/relay/call", json=asked | {"spaces": {"team": "direct"}}, headers=headers).json(),
    ]
    warned = [server.call(token, "search", query="tea", space="default"), server.call(token, "status")]

    assert all("can't use its storage" in str(said) for said in failures)
    assert all("on the server names the cause" in str(said) for said in warned)
    assert str(tmp_path) not in str([failures, warned])
    assert "team.db is damaged" in caplog.text


def test_other_names_and_other_sites_are_refused_on_every_route(served):
    token, server = new_token("nightly", "default"), served(url=PUBLIC)

    assert server.rpc(token, "ping", Host="memory.example", Origin=PUBLIC).status_code == 200
    for path in ("/mcp", "/relay/x", "/health", "/", "/sign-in", "/static/base.css"):
        assert server.http.get(path, headers={"Host": "other.example"}).status_code == 421
        assert server.http.post(path, headers={"Origin": "https://other.example"}).status_code == 403


def test_discovery_keeps_to_the_spelling_that_the_client_used(served):
    server = served()
    named = {"Host": f"localhost:{server.port}"}

    assert (
        f'"http://localhost:{server.port}/.well-known/' in server.rpc(None, "ping", **named).headers["WWW-Authenticate"]
    )
    assert server.http.get("/.well-known/openid-configuration").status_code == 404


def test_without_tokens_a_proxy_is_refused_and_the_dashboard_keeps_its_own(served):
    server = served(auth=False)

    assert server.call(None, "status")["actor"] == "agent"
    assert server.rpc(None, "ping", **{"X-Forwarded-For": "203.0.113.9"}).status_code == 403
    assert server.http.get("/s/default/").status_code == 401
    assert server.http.get(re.search(r"http\S+token=\S+", server.greeting)[0], follow_redirects=True).status_code == 200


def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_so(served):
    token, server = new_token("nightly", "default"), served(max_request_mb=0.01)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    assert "change" in server.call(token, "ingest", title="Short", text="word " * 1_000)
    for body in (b" " * 11_000, iter([b" " * 6_000] * 2)):
        assert server.http.post("/mcp", content=body, headers=headers).status_code == 413
    assert server.http.post("/sign-in", content=b"a" * 70_000).status_code == 413


def test_each_token_and_each_stranger_has_an_allowance_of_its_own(served):
    busy, calm, server = new_token("busy", "default"), new_token("calm", "default"), served(requests_per_minute=2)

    assert [server.rpc(None, "ping").status_code for _ in range(3)] == [401, 401, 429]
    assert server.rpc(None, "ping", **{"X-Forwarded-For": "203.0.113.9"}).status_code == 401
    assert [server.rpc(busy, "ping").status_code for _ in range(3)] == [200, 200, 429]
    assert int(server.rpc(busy, "ping").headers["Retry-After"]) in range(1, 31)
    assert server.rpc(calm, "ping").status_code == 200


def test_only_a_listed_proxy_is_believed_about_the_address(served):
    server = served(requests_per_minute=1, proxies=["192.0.2.0/24"])

    codes = [server.rpc(None, "ping", **{"X-Forwarded-For": f"203.0.113.{n}"}).status_code for n in range(2)]

    assert codes == [401, 429]


def test_calls_that_wait_for_a_writer_hold_up_no_read(served, owner):
    token, server = new_token("nightly", "default"), served()
    server.call(token, "status")

    with ThreadPoolExecutor(3) as pool, owner.session.space().database.writing():
        writes = [pool.submit(server.call, token, "ingest", title="Log", text=f"Line {n}.") for n in range(3)]
        while sum(frame.f_code.co_name == "commit" for frame in frames()) < 3:
            assert not any(write.done() for write in writes)
            time.sleep(0.02)
        assert server.call(token, "status")["counts"]["source"] == 0

    assert all("change" in write.result() for write in writes)


def frames():
    return [frame for innermost in sys._current_frames().values() for frame, _ in traceback.walk_stack(innermost)]


def test_an_allowance_comes_back_evenly(monkeypatch):
    now, allowance = [0.0], middleware.Rates(60)
    monkeypatch.setattr(middleware.time, "monotonic", lambda: now[0])

    def admitted():
        return sum(allowance.refusal("one") is None for _ in range(100))

    assert admitted() == 60
    now[0] += 10
    assert admitted() == 10
    now[0] += 3_600
    assert admitted() == 60


@pytest.mark.parametrize(
    ("url", "config", "is_kept"), [(None, "", True), (PUBLIC, "", False), (PUBLIC, "text = true", True)]
)
def test_traces_hold_queries_off_loopback_only_if_asked(home, owner, url, config, is_kept):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f"[traces]\n{config}")
    store(owner, "Otters hold hands.")
    token = new_token("nightly", "default")
    with serving(url=url) as server:
        assert texts(server.call(token, "search", query="sleeping otters")) == ["Otters hold hands."]

    with owner.session.space().database.reading() as connection:
        ((arguments, reply),) = connection.run("SELECT arguments, reply FROM traces")
    assert ("sleeping" in arguments, "hold hands" in reply) == (is_kept, is_kept)


@pytest.mark.sqlite
def test_a_callers_days_are_those_of_its_own_zone(served):
    with Memory() as memory:
        memory.ingest(messages=[{"speaker": "user", "text": "We fixed the export.", "at": "2025-12-15T02:30Z"}])
    server = served()
    token = new_token("laptop", "default", flags=["--device"])
    window = {"after": "2025-12-14", "before": "2025-12-15"}

    call = ToolCall(tool="search", arguments=window, spaces={"default": "direct"}, project="shop", channel="cli")

    def over_mcp(zone):
        return server.rpc(token, "tools/call", {"name": "search", "arguments": window}, **{ZONE_HEADER: zone})

    for zone, found in [("America/Los_Angeles", 1), ("Pacific/Auckland", 0), ("", 0)]:
        assert len(over_mcp(zone).json()["result"]["structuredContent"]["results"]) == found
        with in_zone(zone_named(zone or "UTC")), closing(Server(server.url, token)) as relay:
            reply = relay.ask("call", call, seconds=60)
        assert ("We fixed the export." in json.dumps(reply)) == bool(found)
    assert "not a time zone" in over_mcp("Pacific").json()["error_description"]
